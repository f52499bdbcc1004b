//! One interface to all that can run PTX: a Vulkan device, the interpreter, and NVIDIA's driver.
//!
//! It knows nothing of launch files, or of CUDA's rules between streams.

mod error;
mod facts;
mod interface;
mod memory;
mod settings;

pub use error::{Error, Result};
pub use facts::{Facts, Identity, PciAddress};
pub use interface::{Device, Event, HostFunction, Kernel, KernelOptions, Module, Stream, Texture, Timing};
pub use memory::{Memory, MemoryKind, Rows};
pub use ptxvk_runtime::{DeviceKind, Shape};
pub use settings::{LowMemory, Settings};
