//! Launch files: reads them into jobs, runs those on any device, and writes them.

mod argument;
mod command_line;
mod compile;
mod data;
mod error;
mod expect;
pub mod file;
mod fingerprint;
mod load;
mod model;
mod session;
mod texture;

pub use error::{Error, Result};
pub use expect::{Difference, Outlier, Tolerance};
pub use load::dimensions;
pub use model::{Job, Launch, Memory};
pub use session::Session;
