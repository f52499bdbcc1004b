//! A context's limits, and what they mean for the kernels that it runs.

use std::sync::atomic::{AtomicU64, Ordering};

use abi::Status;
use abi::context::Limit;
use parking_lot::Mutex;
use ptxvk_device::{Device, KernelOptions, Memory, MemoryKind};
use ptxvk_translator::{Uses, heap, limits, printing};

use crate::error::{Error, Result, require};

/// What CUDA reports until the limit is set. Until then a kernel has as much as the translator's default gives it.
const REPORTED_STACK_BYTES: u32 = 1024;
const DEEPEST_SYNCHRONISATION: u64 = 24;
const LARGEST_FETCH: u64 = 128;

/// The limits of one context.
pub struct Limits {
    values: Mutex<Values>,
    /// Counts the changes, so that a launch sees without the lock that its kernel is still right.
    version: AtomicU64,
    device_bytes: u64,
}

struct Values {
    stack_bytes: Option<u32>,
    printf_bytes: Option<u64>,
    /// Whether a kernel that prints has been launched.
    has_printed: bool,
    heap_bytes: u64,
    /// The first launch that needs it makes it, for all modules.
    heap: Option<Memory>,
    // These three are only kept: no kernel launches another, and the last is a hint.
    synchronisation_depth: u64,
    pending_launches: u64,
    fetch_bytes: u64,
}

impl Limits {
    pub(crate) fn new(stack_bytes: Option<u32>, device_bytes: u64) -> Limits {
        let values = Values {
            stack_bytes,
            printf_bytes: None,
            has_printed: false,
            heap_bytes: limits::HEAP_BYTES,
            heap: None,
            synchronisation_depth: 2,
            pending_launches: 2048,
            fetch_bytes: 64,
        };
        Limits { values: Mutex::new(values), version: AtomicU64::new(0), device_bytes }
    }

    /// `cuCtxGetLimit`
    pub fn get(&self, limit: Limit) -> Result<u64> {
        let values = self.values.lock();
        Ok(match limit {
            Limit::StackSize => values.stack_bytes.unwrap_or(REPORTED_STACK_BYTES).into(),
            Limit::PrintfFifoSize => values.printf_bytes.unwrap_or(printing::LOG_WORDS as u64),
            Limit::MallocHeapSize => values.heap_bytes,
            Limit::DeviceRuntimeSyncDepth => values.synchronisation_depth,
            Limit::DeviceRuntimePendingLaunchCount => values.pending_launches,
            Limit::MaxL2FetchGranularity => values.fetch_bytes,
            Limit::PersistingL2CacheSize | Limit::CigEnabled => 0,
            Limit::SharedMemorySize | Limit::CigSharedMemoryFallbackEnabled => return Err(absent(limit)),
        })
    }

    /// `cuCtxSetLimit`. It holds for all launches from now on, of modules that are loaded already too.
    pub fn set(&self, limit: Limit, value: u64) -> Result {
        if limit != Limit::StackSize && value == self.get(limit)? {
            return Ok(());
        }
        let mut values = self.values.lock();
        match limit {
            Limit::StackSize => {
                require(value <= limits::LOCAL_BYTES, "a thread's stack may have 512 KiB at most")?;
                values.stack_bytes = Some(value as u32);
            }
            Limit::PrintfFifoSize => {
                require(!values.has_printed, "a kernel that prints has been launched already")?;
                values.printf_bytes = Some(value.min(printing::MOST_LOG_WORDS as u64));
            }
            Limit::MallocHeapSize => {
                require(values.heap.is_none(), "a kernel that uses the heap has been launched already")?;
                if heap_allocation_bytes(value)? > self.device_bytes {
                    return Err(heap_is_too_large(value));
                }
                values.heap_bytes = value;
            }
            Limit::DeviceRuntimeSyncDepth => {
                require(value <= DEEPEST_SYNCHRONISATION, "grids nest 24 deep at most")?;
                values.synchronisation_depth = value;
            }
            Limit::DeviceRuntimePendingLaunchCount => values.pending_launches = value,
            Limit::MaxL2FetchGranularity => values.fetch_bytes = value.min(LARGEST_FETCH),
            // A hint, which is clamped to the none that the device has.
            Limit::PersistingL2CacheSize => {}
            Limit::SharedMemorySize | Limit::CigEnabled | Limit::CigSharedMemoryFallbackEnabled => {
                return Err(absent(limit));
            }
        }
        self.version.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// The limits that concern a kernel. Leaving out the others spares it a translation when they change.
    pub(crate) fn options(&self, uses: Uses) -> KernelOptions {
        let values = self.values.lock();
        KernelOptions {
            stack_bytes: values.stack_bytes.filter(|_| uses.stack),
            printf_bytes: values.printf_bytes.filter(|_| uses.printf),
            heap: values.heap.clone().filter(|_| uses.heap),
            excerpt: None,
        }
    }

    /// Fixes the limits that cannot change once a kernel that uses them has been launched.
    pub(crate) fn fix(&self, uses: Uses, device: &dyn Device) -> Result {
        let mut values = self.values.lock();
        values.has_printed |= uses.printf;
        if uses.heap && values.heap.is_none() {
            values.heap =
                Some(device.allocate(heap_allocation_bytes(values.heap_bytes)?, MemoryKind::Device)?);
        }
        Ok(())
    }
}

/// Whether a kernel that was translated with one of these serves for the other. A context has only one heap.
pub(crate) fn are_alike(first: &KernelOptions, second: &KernelOptions) -> bool {
    first.stack_bytes == second.stack_bytes
        && first.printf_bytes == second.printf_bytes
        && first.heap.is_some() == second.heap.is_some()
}

fn heap_allocation_bytes(limit: u64) -> Result<u64> {
    heap::allocation_bytes(limit).ok_or_else(|| heap_is_too_large(limit))
}

fn heap_is_too_large(limit: u64) -> Error {
    Error::new(Status::OUT_OF_MEMORY, format_args!("the device has no room for a heap of {limit} bytes"))
}

fn absent(limit: Limit) -> Error {
    Error::quiet(Status::UNSUPPORTED_LIMIT, format_args!("the device has no limit {limit:?}"))
}
