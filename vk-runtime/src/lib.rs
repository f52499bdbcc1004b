//! Runs NVIDIA PTX kernels on any Vulkan device.
//!
//! Open a [`Device`], load a [`Module`], allocate [`Buffer`]s, and queue copies and launches on a [`Stream`]:
//!
//! ```
//! use ptxvk_runtime::{Device, Shape};
//!
//! let text = "
//!     .version 7.0
//!     .target sm_70
//!     .address_size 64
//!     .entry add(.param .u64 total, .param .u32 amount) {
//!         .reg .u64 %address;
//!         .reg .u32 %amount;
//!         ld.param.u64 %address, [total];
//!         ld.param.u32 %amount, [amount];
//!         red.global.add.u32 [%address], %amount;
//!     }";
//! let device = Device::open()?;
//! let kernel = device.load_ptx("add.ptx", text)?.kernel("add")?;
//! let total = device.allocate(4)?;
//! let mut stream = device.stream()?;
//! stream.launch(&kernel, Shape::linear(10, 100), &[(&total).into(), 3_u32.into()])?;
//! assert_eq!(stream.read::<u32>(&total)?, [3000]);
//! # Ok::<(), ptxvk_runtime::Error>(())
//! ```
//!
//! A stream's work starts at once, and runs while the host goes on. [`Event`]s join streams.
//!
//! Handles may be dropped in any order: memory outlives the work that was queued between its allocation and its
//! drop. What a kernel does with its pointers is not checked, and on a CPU driver a wild access hits this process.

mod adapter;
mod assumptions;
#[cfg(feature = "baseline")]
pub mod baseline;
mod bound;
mod buffer;
mod cache;
mod capacity;
mod clock;
mod context;
mod descriptors;
mod device;
mod error;
mod event;
mod extensions;
mod gpu;
mod kernel;
mod matrices;
mod memory;
mod module;
mod pacing;
mod pipeline;
mod probe;
mod queues;
mod retire;
mod rows;
mod setup;
mod shape;
mod stream;
mod subgroups;
mod swiftshader;
mod texture;
mod texture_revisions;
mod timeline;
mod transfer;
mod variant;

pub use adapter::{DeviceInfo, DeviceKind, Limits, PciAddress};
pub use buffer::Buffer;
pub use device::{Device, DeviceOptions, devices};
pub use error::{Error, Result};
pub use event::Event;
pub use kernel::{Kernel, KernelOptions};
pub use module::Module;
pub use ptxvk_translator as translator;
pub use rows::Rows;
pub use shape::Shape;
pub use stream::{Argument, Stream};
pub use texture::Texture;
