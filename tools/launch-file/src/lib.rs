//! Launch files: reads them into jobs, runs those on any device, and writes them.

mod argument;
mod array;
mod command_line;
mod compile;
mod data;
mod error;
mod expect;
pub mod file;
mod fingerprint;
pub mod image;
pub mod input;
mod job;
mod load;
mod number;
pub mod parallel;
mod session;
mod tensor_map;
mod texture;

pub use array::Array;
pub use error::{Error, Result};
pub use expect::{Difference, Outlier, Tolerance};
pub use job::{Job, Launch, Memory};
pub use load::dimensions;
pub use number::{Class, Element, Number};
pub use session::Session;
