//! One interface to all that can run PTX: a Vulkan device, the interpreter, and NVIDIA's driver.
//!
//! It knows nothing of launch files, or of CUDA's rules between streams.

mod error;
mod facts;
mod interface;
mod memory;
mod nvidia;
mod parameters;
mod reference;
mod settings;
mod vulkan;

use std::sync::Arc;

pub use error::{Error, Result};
pub use facts::{Facts, Identity};
pub use interface::{Device, Event, HostFunction, Kernel, KernelOptions, Module, Stream, Texture, Timing};
pub use memory::{Memory, MemoryKind};
pub use nvidia::Nvidia;
pub use parameters::{join_parameters, parameter_bytes};
pub use ptxvk_runtime::{DeviceKind, PciAddress, Rows, Shape};
pub use reference::Reference;
pub use settings::{LowMemory, Settings};
pub use vulkan::Vulkan;

/// The Vulkan devices that can be opened, best first.
pub fn list() -> Result<Vec<Identity>> {
    Vulkan::list()
}

/// Opens the interpreter for `reference`, and NVIDIA's driver for `cuda`. Anything else opens a Vulkan device: by its index,
/// by a part of its name, or the best.
pub fn open(selector: Option<&str>, settings: &Settings) -> Result<Arc<dyn Device>> {
    Ok(match selector {
        Some(Reference::SELECTOR) => Arc::new(Reference::open(settings)),
        Some(Nvidia::SELECTOR) => Arc::new(Nvidia::open()?),
        _ => Arc::new(Vulkan::open(selector, settings)?),
    })
}
