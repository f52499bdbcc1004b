//! Why a job could not be read, or run.

/// The result of reading or running a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who is to blame.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file, or an argument.
    #[error("{0}")]
    Input(String),
    /// The PTX.
    #[error(transparent)]
    Ptx(#[from] ptxvk_translator::Error),
    /// The device, or a kernel on it.
    #[error(transparent)]
    Device(#[from] ptxvk_device::Error),
}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error::Input(message)
    }
}
