//! What a device is.

use ptxvk_runtime::{DeviceKind, PciAddress};

/// What is known of a device before it is opened.
#[derive(Clone, Debug)]
pub struct Identity {
    /// What [`crate::open`] takes to open it.
    pub selector: String,
    /// Its name.
    pub name: String,
    /// What tells it from other devices in any process.
    pub uuid: [u8; 16],
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// Where it is plugged in, if it is and its driver tells.
    pub pci_address: Option<PciAddress>,
}

/// What is known of an open device.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Which one it is.
    pub identity: Identity,
    /// Its own memory.
    pub memory_bytes: u64,
    /// The most threads in a block.
    pub block_threads: u32,
    /// The shared memory that a block can have at full speed.
    pub shared_bytes: u32,
    /// Its multiprocessors, or whatever it has in their place.
    pub multiprocessors: u32,
    /// Whether memory that the host can reach has one address for the host and for kernels.
    pub is_unified: bool,
    /// Whether [`crate::Device::import`] works.
    pub imports_host_memory: bool,
}
