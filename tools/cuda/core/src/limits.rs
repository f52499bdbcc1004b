//! A context's limits, and what they mean for the kernels that it runs.

use std::sync::atomic::{AtomicU64, Ordering};

use abi::Status;
use abi::context::Limit;
use parking_lot::Mutex;
use ptxvk_device::KernelOptions;
use ptxvk_translator::{limits, printing};

use crate::error::{Error, Result, require, unsupported};

/// What CUDA reports until the limit is set. Until then a kernel has as much as the translator's default gives it.
const REPORTED_STACK_BYTES: u32 = 1024;

/// The limits of one context.
pub struct Limits {
    values: Mutex<Values>,
    /// Counts the changes, so that a launch sees without the lock that its kernel is still right.
    version: AtomicU64,
}

struct Values {
    stack_bytes: Option<u32>,
}

impl Limits {
    pub(crate) fn new(stack_bytes: Option<u32>) -> Limits {
        Limits { values: Mutex::new(Values { stack_bytes }), version: AtomicU64::new(0) }
    }

    /// `cuCtxGetLimit`
    pub fn get(&self, limit: Limit) -> Result<u64> {
        match limit {
            Limit::StackSize => Ok(self.values.lock().stack_bytes.unwrap_or(REPORTED_STACK_BYTES).into()),
            Limit::PrintfFifoSize => Ok(printing::LOG_WORDS as u64),
            Limit::MallocHeapSize => Ok(limits::HEAP_BYTES),
            _ => Err(Error::quiet(Status::UNSUPPORTED_LIMIT, format_args!("there is no limit {limit:?}"))),
        }
    }

    /// `cuCtxSetLimit`
    pub fn set(&self, limit: Limit, value: u64) -> Result {
        if limit == Limit::StackSize {
            require(value <= limits::LOCAL_BYTES, "a thread's stack may have 512 KiB at most")?;
            self.values.lock().stack_bytes = Some(value as u32);
            self.version.fetch_add(1, Ordering::SeqCst);
        } else if value > self.get(limit)? {
            return Err(unsupported(format_args!("raising {limit:?}")));
        }
        Ok(())
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    pub(crate) fn options(&self) -> KernelOptions {
        let mut options = KernelOptions::default();
        options.stack_bytes = self.values.lock().stack_bytes;
        options
    }
}
