//! The device's own stream, for work that is done before a call returns, and for zeroing new memory.
//!
//! A submission for each allocation would cost far more than the allocation. So new memory is only listed, and all
//! that is listed is zeroed before any stream hands work to the device.

use std::sync::{Arc, Mutex, Weak};

use crate::Stream;
use crate::buffer::Storage;
use crate::device::Context;
use crate::error::Result;
use crate::gpu::lock;
use crate::memory::Region;

/// The most allocations that wait to be zeroed.
const LONGEST_LIST: usize = 16 << 10;

pub struct Setup {
    stream: Mutex<Stream>,
    /// What has been freed meanwhile needs no zeros.
    unzeroed: Mutex<Vec<Weak<Storage>>>,
}

impl Setup {
    pub fn new(context: &Arc<Context>) -> Result<Setup> {
        Ok(Setup { stream: Mutex::new(Stream::new(context, None)?), unzeroed: Mutex::default() })
    }

    pub fn zero_later(&self, storage: &Arc<Storage>) -> Result<()> {
        let mut unzeroed = lock(&self.unzeroed);
        unzeroed.push(Arc::downgrade(storage));
        let is_full = unzeroed.len() >= LONGEST_LIST;
        drop(unzeroed);
        if is_full { self.zero_now() } else { Ok(()) }
    }

    pub fn zero_now(&self) -> Result<()> {
        self.at_once(|_| Ok(()))
    }

    /// Zeroes what is listed, lets `work` queue more, and waits for it all.
    pub fn at_once<T>(&self, work: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        // The stream is locked first, so that whoever finds the list empty also finds the zeroing done.
        let mut stream = lock(&self.stream);
        let listed = std::mem::take(&mut *lock(&self.unzeroed));
        let alive: Vec<_> = listed.iter().filter_map(Weak::upgrade).collect();
        let regions = joined(alive.iter().map(|storage| storage.region()).collect());
        let zeroed = regions.into_iter().try_for_each(|region| stream.fill_words(region, 0));
        // These allocations have been promised zeros, and their owners would not hear of the failure.
        let zeroed = zeroed.map_err(|error| stream.context.gpu.lose(error));
        let result = zeroed.and_then(|()| work(&mut stream));
        stream.wait().and(result)
    }
}

/// The same bytes, with neighbours as one region. Those of different buffers never touch.
fn joined(mut regions: Vec<Region>) -> Vec<Region> {
    regions.sort_unstable_by_key(|region| region.address);
    regions.dedup_by(|next, kept| {
        let touches = kept.address + kept.bytes == next.address;
        if touches {
            kept.bytes += next.bytes;
        }
        touches
    });
    regions
}
