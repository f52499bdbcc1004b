//! Peer access.

use abi::memory::allocation::PeerAttribute;
use cuda::context::Context;
use cuda::memory::peers;

use crate::prelude::*;

calls!(
    #[call(since = 4000)]
    fn cuDeviceCanAccessPeer(call: Call, can: Out<i32>, device: i32, peer: i32) -> Result {
        can.fill(|| Ok(peers::can_access(call.driver(), device, peer)?.into()))
    }

    #[call(since = 8000)]
    fn cuDeviceGetP2PAttribute(
        call: Call,
        value: Out<i32>,
        attribute: Raw<PeerAttribute>,
        device: i32,
        peer: i32,
    ) -> Result {
        value.fill(|| peers::attribute(call.driver(), attribute.known()?, device, peer))
    }

    #[call(since = 4000)]
    fn cuCtxEnablePeerAccess(call: Call, peer: Handle, flags: u32) -> Result {
        peers::enable(&call.context()?, &Context::find(peer)?, flags)
    }

    #[call(since = 4000)]
    fn cuCtxDisablePeerAccess(call: Call, peer: Handle) -> Result {
        peers::disable(&call.context()?, &Context::find(peer)?)
    }
);
