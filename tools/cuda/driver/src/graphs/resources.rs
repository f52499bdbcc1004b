//! What graphs keep alive: user objects, and the memory of allocation nodes.

use abi::graphs::graph::{GraphMemoryAttribute, RetainFlags, UserObjectFlags};
use abi::stream::{Callback, HostFunction};
use cuda::graphs::graph::Graph;
use cuda::graphs::heap;
use cuda::graphs::user_object::UserObject;

use crate::graphs::reading::host_call;
use crate::prelude::*;

calls!(
    #[call(since = 11030)]
    fn cuUserObjectCreate(
        call: Call,
        object: Out<Handle>,
        argument: usize,
        function: Option<HostFunction>,
        count: u32,
        flags: UserObjectFlags,
    ) -> Result {
        let destructor = host_call(Callback { function, argument })?;
        object.fill(|| Ok(UserObject::create(call.driver(), destructor, count, flags)?.handle()))
    }

    #[call(since = 11030)]
    fn cuUserObjectRetain(_: Call, object: Handle, count: u32) -> Result {
        UserObject::find(object)?.retain(count)
    }

    #[call(since = 11030)]
    fn cuUserObjectRelease(_: Call, object: Handle, count: u32) -> Result {
        UserObject::find(object)?.release(count)
    }

    #[call(since = 11030)]
    fn cuGraphRetainUserObject(
        _: Call,
        graph: Handle,
        object: Handle,
        count: u32,
        flags: RetainFlags,
    ) -> Result {
        Graph::find(graph)?.retain(&UserObject::find(object)?, count, flags)
    }

    #[call(since = 11030)]
    fn cuGraphReleaseUserObject(_: Call, graph: Handle, object: Handle, count: u32) -> Result {
        Graph::find(graph)?.release(&UserObject::find(object)?, count)
    }

    #[call(since = 11040)]
    fn cuDeviceGetGraphMemAttribute(
        call: Call,
        device: i32,
        attribute: Raw<GraphMemoryAttribute>,
        value: Out<u64>,
    ) -> Result {
        Ok(value.set(heap::attribute(call.device(device)?, attribute.known()?))?)
    }

    #[call(since = 11040)]
    fn cuDeviceSetGraphMemAttribute(
        call: Call,
        device: i32,
        attribute: Raw<GraphMemoryAttribute>,
        value: In<u64>,
    ) -> Result {
        heap::set_attribute(call.device(device)?, attribute.known()?, value.get()?)
    }

    #[call(since = 11040)]
    fn cuDeviceGraphMemTrim(call: Call, device: i32) -> Result {
        heap::trim(call.device(device)?);
        Ok(())
    }
);
