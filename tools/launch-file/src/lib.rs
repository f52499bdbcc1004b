//! Launch files: reads them into jobs, runs those on any device, and writes them.

mod argument;
mod array;
mod code;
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
pub mod names;
mod npy;
mod number;
pub mod parallel;
pub mod read_files;
mod session;
mod tensor_map;
mod texture;

pub use argument::{encode_number, type_of};
pub use array::Array;
pub use code::{Code, Stored};
pub use error::{Error, Result};
pub use expect::{Difference, Outlier, Tolerance};
pub use job::{Job, Launch, Memory};
pub use load::dimensions;
pub use number::{Class, Element, Number};
pub use session::Session;
pub use texture::descriptor as texture_descriptor;
