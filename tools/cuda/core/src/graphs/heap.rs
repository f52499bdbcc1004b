//! The memory of allocation nodes. See "Graph Memory Nodes" in CUDA's programming guide.
//!
//! A node's address never changes, and Vulkan cannot promise to put other memory behind an address. So a block is
//! allocated with its node, and a launch only notes that it is live. It is released when no node has it and it is not
//! live. Both changes count from the call that queues them, since the device keeps what queued work uses.

use std::sync::{Arc, Weak};

use abi::Handle;
use abi::graphs::graph::GraphMemoryAttribute;
use abi::memory::pool::{AccessDescription, PoolProperties};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, invalid, require, unsupported};
use crate::memory::owned::Owned;
use crate::memory::pool::{Home, check_properties};

/// What an allocation node asks for.
#[derive(Clone)]
pub struct Request {
    /// Where the memory lies.
    pub properties: PoolProperties,
    /// Other devices that will use it.
    pub access: Arc<[AccessDescription]>,
    /// Its size.
    pub bytes: u64,
}

impl Request {
    /// Checks it, and gives the device that it names.
    pub(super) fn device(&self, context: &Context) -> Result<Arc<Device>> {
        require(self.bytes > 0, "an allocation node needs a size")?;
        let Home::Device(device) = check_properties(context.driver(), &self.properties)? else {
            return Err(unsupported("an allocation node in host memory"));
        };
        for description in &*self.access {
            description.access.known()?;
            let ordinal = description.location.id;
            context.driver().device(ordinal).map_err(|error| invalid(error.message))?;
            if ordinal != device.ordinal() {
                return Err(unsupported("an allocation node that kernels of another device can reach"));
            }
        }
        Ok(device)
    }
}

/// The work of an allocation node.
#[derive(Clone)]
pub struct Allocation {
    pub(super) request: Arc<Request>,
    pub(super) block: Arc<Block>,
}

impl Allocation {
    /// Finds the memory for a node.
    pub fn new(context: &Context, request: Request) -> Result<Allocation> {
        let device = request.device(context)?;
        let memory = Owned::graph(context, &device, request.bytes)?;
        let heap = device.attached::<Heap>();
        let block = Arc::new(Block { heap: heap.clone(), address: memory.address(), bytes: request.bytes });
        let record = Record {
            _memory: memory,
            bytes: request.bytes,
            block: Arc::downgrade(&block),
            context: context.handle(),
            graph: Handle::NULL,
            freed_in: Vec::new(),
            is_live: false,
            is_used: false,
        };
        let mut ledger = heap.0.lock();
        ledger.reserved.add(request.bytes);
        ledger.records.insert(block.address, record);
        Ok(Allocation { request: Arc::new(request), block })
    }

    /// What it was made from.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Where it is in every launch.
    pub fn address(&self) -> u64 {
        self.block.address
    }
}

/// Memory as allocation and free nodes hold it. Nodes whose lifetimes are ordered may share one.
pub struct Block {
    heap: Arc<Heap>,
    address: u64,
    bytes: u64,
}

/// A device's blocks.
#[derive(Default)]
struct Heap(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    records: FxHashMap<u64, Record>,
    reserved: Gauge,
    used: Gauge,
}

struct Record {
    _memory: Owned,
    bytes: u64,
    block: Weak<Block>,
    context: Handle,
    /// The graph of its allocation node.
    graph: Handle,
    /// The graphs that have a free node for it.
    freed_in: Vec<Handle>,
    /// Whether a launch has allocated it, and nothing has freed it since.
    is_live: bool,
    /// Whether it has been launched or uploaded since the last trim.
    is_used: bool,
}

#[derive(Default)]
struct Gauge {
    bytes: u64,
    high: u64,
}

impl Gauge {
    fn add(&mut self, bytes: u64) {
        self.bytes += bytes;
        self.high = self.high.max(self.bytes);
    }
}

impl Ledger {
    fn release_if_unneeded(&mut self, address: u64) {
        let is_unneeded = |record: &Record| !record.is_live && record.block.strong_count() == 0;
        if self.records.get(&address).is_some_and(is_unneeded) {
            let record = self.records.remove(&address).expect("it was just found");
            self.reserved.bytes -= record.bytes;
            self.used.bytes -= if record.is_used { record.bytes } else { 0 };
        }
    }
}

/// The heaps in which a context's pointer may lie. Two devices may have one address, so its own comes first.
fn heaps(context: &Context) -> impl Iterator<Item = Arc<Heap>> {
    std::iter::once(context.device()).chain(context.driver().devices()).map(|device| device.attached())
}

impl Block {
    /// The block that a free node is to free.
    pub fn at(context: &Context, address: u64) -> Result<Arc<Block>> {
        for heap in heaps(context) {
            let mut ledger = heap.0.lock();
            let Some(record) = ledger.records.get_mut(&address) else { continue };
            // A live block outlasts its graph.
            return Ok(record.block.upgrade().unwrap_or_else(|| {
                let block = Arc::new(Block { heap: heap.clone(), address, bytes: record.bytes });
                record.block = Arc::downgrade(&block);
                block
            }));
        }
        Err(invalid(format_args!("no allocation node gave the address {address:#x}")))
    }

    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn lies_on(&self, device: &Device) -> bool {
        Arc::ptr_eq(&self.heap, &device.attached())
    }

    fn with_record<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        change(self.heap.0.lock().records.get_mut(&self.address).expect("a block keeps its record"))
    }

    /// Notes an allocation node.
    pub(super) fn allocate_in(&self, graph: Handle) {
        self.with_record(|record| {
            record.graph = graph;
            record.freed_in.clear();
        });
    }

    pub(super) fn is_allocated_in(&self, graph: Handle) -> bool {
        self.with_record(|record| record.graph == graph)
    }

    /// Notes a free node. Either the graph that allocates has one, or any number of other graphs have one each.
    pub(super) fn free_in(&self, graph: Handle) -> Result {
        self.with_record(|record| {
            let is_free = if graph == record.graph {
                !record.freed_in.is_empty()
            } else {
                record.freed_in.contains(&graph) || record.freed_in.contains(&record.graph)
            };
            require(!is_free, "the allocation has a free node already")?;
            record.freed_in.push(graph);
            Ok(())
        })
    }

    pub(super) fn is_live(&self) -> bool {
        self.with_record(|record| record.is_live)
    }

    pub(super) fn set_live(&self, is_live: bool) {
        self.with_record(|record| record.is_live = is_live);
    }

    /// Counts it as used, from a launch or an upload until a trim.
    pub(super) fn note_use(&self) {
        if !self.with_record(|record| std::mem::replace(&mut record.is_used, true)) {
            self.heap.0.lock().used.add(self.bytes);
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.heap.0.lock().release_if_unneeded(self.address);
    }
}

/// Frees a live block outside any graph. False if the address is no block's.
pub(super) fn free(context: &Context, address: u64) -> Result<bool> {
    for heap in heaps(context) {
        let mut ledger = heap.0.lock();
        let Some(record) = ledger.records.get_mut(&address) else { continue };
        require(record.is_live, "no launch has left that address allocated")?;
        record.is_live = false;
        ledger.release_if_unneeded(address);
        return Ok(true);
    }
    Ok(false)
}

/// Frees the live blocks of a context that has ended.
pub(super) fn free_all(context: &Context) {
    for heap in heaps(context) {
        let mut ledger = heap.0.lock();
        let mut freed = Vec::new();
        for (&address, record) in &mut ledger.records {
            if record.context == context.handle() {
                record.is_live = false;
                freed.push(address);
            }
        }
        freed.into_iter().for_each(|address| ledger.release_if_unneeded(address));
    }
}

/// `cuDeviceGetGraphMemAttribute`
pub fn attribute(device: &Device, attribute: GraphMemoryAttribute) -> u64 {
    let heap = device.attached::<Heap>();
    let ledger = heap.0.lock();
    match attribute {
        GraphMemoryAttribute::UsedCurrent => ledger.used.bytes,
        GraphMemoryAttribute::UsedHigh => ledger.used.high,
        GraphMemoryAttribute::ReservedCurrent => ledger.reserved.bytes,
        GraphMemoryAttribute::ReservedHigh => ledger.reserved.high,
    }
}

/// `cuDeviceSetGraphMemAttribute`
pub fn set_attribute(device: &Device, attribute: GraphMemoryAttribute, value: u64) -> Result {
    require(value == 0, "a high watermark can only be set to zero")?;
    let heap = device.attached::<Heap>();
    let mut ledger = heap.0.lock();
    let gauge = match attribute {
        GraphMemoryAttribute::UsedHigh => &mut ledger.used,
        GraphMemoryAttribute::ReservedHigh => &mut ledger.reserved,
        GraphMemoryAttribute::UsedCurrent | GraphMemoryAttribute::ReservedCurrent => {
            return Err(invalid("only the high watermarks can be set"));
        }
    };
    gauge.high = gauge.bytes;
    Ok(())
}

/// `cuDeviceGraphMemTrim`. A block that is not live no longer counts as used, but stays reserved for its node.
pub fn trim(device: &Device) {
    let heap = device.attached::<Heap>();
    let ledger = &mut *heap.0.lock();
    for record in ledger.records.values_mut().filter(|record| record.is_used && !record.is_live) {
        record.is_used = false;
        ledger.used.bytes -= record.bytes;
    }
}
