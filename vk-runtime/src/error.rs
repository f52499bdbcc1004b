//! What can go wrong.

use ash::vk;
use ptxvk_translator::fault::Fault;

/// The result of a call into the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no Vulkan loader or driver. The text says what to install.
    #[error("{0}")]
    NoVulkan(String),
    /// The device lacks something that ptxvk or the kernel needs.
    #[error("{0}")]
    Unsupported(String),
    /// The PTX could not be read or translated.
    #[error(transparent)]
    Translation(#[from] ptxvk_translator::Error),
    /// The call does not fit the kernel, the buffer or the device's limits.
    #[error("{0}")]
    Invalid(String),
    /// The device or the low arena has too little memory left.
    #[error("{0}")]
    OutOfMemory(String),
    /// A kernel went wrong while it ran, and its results are not to be trusted.
    #[error("in the kernel `{kernel}`, {fault}")]
    #[non_exhaustive]
    Fault {
        /// Its name.
        kernel: String,
        /// What happened.
        fault: Box<Fault>,
    },
    /// A Vulkan call failed.
    #[error("{0}")]
    Driver(String),
}

/// Names the call in the error of a Vulkan result.
pub(crate) trait During<T> {
    fn during(self, call: &str) -> Result<T>;
}

impl<T> During<T> for Result<T, vk::Result> {
    fn during(self, call: &str) -> Result<T> {
        self.map_err(|result| match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                Error::OutOfMemory(format!("{call} ran out of memory"))
            }
vk::Result::ERROR_DEVICE_LOST => Error::Driver("the device is lost; a kernel may have made a wild access, or run for longer than the system allows".to_owned()),
            _ => Error::Driver(format!("{call} failed with {result:?}")),
        })
    }
}
