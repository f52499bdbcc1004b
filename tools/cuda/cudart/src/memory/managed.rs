//! Hints about managed memory, and questions about those.

use abi::memory::managed::{Advice, Attachment, RangeAttribute};
use abi::memory::pointer::Location;

use crate::prelude::*;

forwarded! {
    #[symbols(cuda12)]
    cudaMemAdvise = cuMemAdvise(pointer: u64, bytes: u64, advice: Raw<Advice>, device: i32);
    #[symbols(cuda12, cuda13 = "cudaMemAdvise")]
    cudaMemAdvise_v2 = cuMemAdvise_v2(pointer: u64, bytes: u64, advice: Raw<Advice>, location: Location);
    #[twin = "_ptsz"]
    #[symbols(cuda12)]
    cudaMemPrefetchAsync = cuMemPrefetchAsync(pointer: u64, bytes: u64, device: i32, #[stream] stream: Handle);
    #[twin = "_ptsz"]
    #[symbols(cuda12, cuda13 = "cudaMemPrefetchAsync")]
    cudaMemPrefetchAsync_v2 = cuMemPrefetchAsync_v2(
        pointer: u64,
        bytes: u64,
        location: Location,
        flags: u32,
        #[stream] stream: Handle,
    );
    #[twin = "_ptsz"]
    cudaStreamAttachMemAsync = cuStreamAttachMemAsync(
        #[stream] stream: Handle,
        pointer: u64,
        bytes: u64,
        attachment: Raw<Attachment>,
    );
    cudaMemRangeGetAttribute = cuMemRangeGetAttribute(
        place: Out<i32>,
        room: u64,
        attribute: Raw<RangeAttribute>,
        pointer: u64,
        bytes: u64,
    );
    cudaMemRangeGetAttributes = cuMemRangeGetAttributes(
        places: In<Out<i32>>,
        rooms: In<u64>,
        attributes: In<Raw<RangeAttribute>>,
        count: usize,
        pointer: u64,
        bytes: u64,
    );
}

calls!(
    /// Each location holds from its first range up to the next one's.
    #[twin = "_ptsz"]
    #[symbols(cuda13)]
    fn cudaMemPrefetchBatchAsync(
        call: Call,
        pointers: In<u64>,
        sizes: In<u64>,
        count: usize,
        locations: In<Location>,
        firsts: In<usize>,
        location_count: usize,
        flags: u64,
        stream: Handle,
    ) -> Result {
        require(flags == 0, "the flags must be 0")?;
        let firsts = firsts.to_vec(location_count)?;
        let is_ordered = firsts.first() == Some(&0) && firsts.is_sorted_by(|first, next| first < next);
        require(is_ordered && firsts.last() < Some(&count), "the indices must rise from 0, below the count")?;
        for index in 0..count {
            let location = locations.at(firsts.partition_point(|&first| first <= index) - 1)?;
            cuMemPrefetchAsync_v2(pointers.at(index)?, sizes.at(index)?, location, 0, call.stream(stream))?;
        }
        Ok(())
    }
);
