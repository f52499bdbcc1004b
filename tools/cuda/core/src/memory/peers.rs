//! Access by kernels to another device's memory, which there is none of: Vulkan devices share no addresses.
//!
//! Copies between devices need no such access, and go through the host.

use std::sync::Arc;

use abi::Status;
use abi::memory::allocation::PeerAttribute;

use crate::context::Context;
use crate::driver::Driver;
use crate::error::{Error, Result, require};

/// `cuDeviceCanAccessPeer`
pub fn can_access(driver: &Driver, device: i32, peer: i32) -> Result<bool> {
    driver.device(device)?;
    driver.device(peer)?;
    Ok(false)
}

/// `cuDeviceGetP2PAttribute`
pub fn attribute(driver: &Driver, attribute: PeerAttribute, device: i32, peer: i32) -> Result<i32> {
    let has_access = can_access(driver, device, peer)?;
    if device == peer {
        return Err(Error::quiet(Status::INVALID_DEVICE, "a device is not its own peer"));
    }
    Ok(match attribute {
        // All pairs rank alike.
        PeerAttribute::PerformanceRank => 0,
        PeerAttribute::AccessSupported
        | PeerAttribute::NativeAtomicSupported
        | PeerAttribute::ArrayAccessSupported => has_access.into(),
    })
}

/// `cuCtxEnablePeerAccess`
pub fn enable(context: &Arc<Context>, peer: &Arc<Context>, flags: u32) -> Result {
    require(flags == 0, "the flags must be 0")?;
    if Arc::ptr_eq(context, peer) {
        return Err(Error::new(Status::INVALID_CONTEXT, "a context is not its own peer"));
    }
    Err(Error::new(Status::PEER_ACCESS_UNSUPPORTED, "no device has peer access; copies work without it"))
}

/// `cuCtxDisablePeerAccess`
pub fn disable(_context: &Arc<Context>, _peer: &Arc<Context>) -> Result {
    Err(Error::quiet(Status::PEER_ACCESS_NOT_ENABLED, "peer access has not been enabled"))
}
