//! The commands, a file each.

mod devices;
mod run;
mod translate;

pub use devices::devices;
pub use run::run;
pub use translate::translate;
