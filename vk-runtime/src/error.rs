//! What can go wrong.

use ash::vk;
use ptxvk_translator::fault::Fault;

/// The result of a call into the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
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
    /// The device has failed, and what its memory held is gone. Every later call that needs it gives this too.
    #[error("the device is lost; {0}")]
    DeviceLost(String),
    /// A Vulkan call failed.
    #[error("{0}")]
    Driver(String),
}

impl Error {
    /// Vulkan does not say why it loses a device.
    pub(crate) fn lost() -> Error {
        let causes = "a kernel may have made a wild access, or run for longer than the system allows";
        Error::DeviceLost(causes.to_owned())
    }
}

/// Names the call in the error of a Vulkan result.
pub(crate) trait During<T> {
    fn during(self, call: &str) -> Result<T>;
}

impl<T> During<T> for Result<T, vk::Result> {
    fn during(self, call: &str) -> Result<T> {
        self.map_err(|result| match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS
            | vk::Result::ERROR_MEMORY_MAP_FAILED => Error::OutOfMemory(format!("{call} ran out of memory")),
            vk::Result::ERROR_DEVICE_LOST => Error::lost(),
            _ => Error::Driver(format!("{call} failed with {result:?}")),
        })
    }
}
