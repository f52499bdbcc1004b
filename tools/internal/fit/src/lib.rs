//! What the fitter, the sweep and their tests share.

pub mod device;
pub mod division;
pub mod recorded;

/// Any failure is shown to the person who ran the tool.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
