//! Questions about pointers, and hints about managed memory.

use abi::memory::allocation::HostAllocFlags;
use abi::memory::managed::{Advice, Attachment, RangeAttribute};
use abi::memory::pointer::{Location, PointerAttribute};
use cuda::memory::managed;
use cuda::memory::pointers::{self, Value};

use crate::prelude::*;

fn write(value: Value, place: Out<u8>) -> Result {
    Ok(match value {
        Value::Narrow(number) => place.cast().set(number),
        Value::Wide(number) => place.cast().set(number),
    }?)
}

calls!(
    #[call(since = 3020)]
    fn cuMemGetAddressRange_v2(call: Call, start: Out<u64>, bytes: Out<u64>, pointer: u64) -> Result {
        let range = pointers::address_range(&*call.context()?, pointer)?;
        start.offer(range.start);
        bytes.offer(range.end - range.start);
        Ok(())
    }

    #[call(since = 3020)]
    fn cuMemHostGetDevicePointer_v2(call: Call, address: Out<u64>, pointer: u64, flags: u32) -> Result {
        let context = call.context()?;
        address.fill(|| pointers::device_pointer(&context, pointer, flags))
    }

    #[call(since = 2030)]
    fn cuMemHostGetFlags(call: Call, flags: Out<HostAllocFlags>, pointer: u64) -> Result {
        let context = call.context()?;
        flags.fill(|| pointers::pinned_flags(&context, pointer))
    }

    #[call(since = 4000)]
    fn cuPointerGetAttribute(
        call: Call,
        value: Out<u8>,
        attribute: Raw<PointerAttribute>,
        pointer: u64,
    ) -> Result {
        write(pointers::attribute(call.driver(), attribute.known()?, pointer)?, value)
    }

    #[call(since = 7000)]
    fn cuPointerGetAttributes(
        call: Call,
        count: u32,
        attributes: In<Raw<PointerAttribute>>,
        places: In<Out<u8>>,
        pointer: u64,
    ) -> Result {
        let attributes = attributes.to_vec(count as usize)?.into_iter().map(Raw::known);
        let values =
            pointers::attributes(call.driver(), &attributes.collect::<Result<Vec<_>, _>>()?, pointer)?;
        values.into_iter().enumerate().try_for_each(|(index, value)| write(value, places.at(index)?))
    }

    #[call(since = 6000)]
    fn cuPointerSetAttribute(
        call: Call,
        value: In<u32>,
        attribute: Raw<PointerAttribute>,
        pointer: u64,
    ) -> Result {
        pointers::set_attribute(call.driver(), attribute.known()?, value.get()?, pointer)
    }

    #[call(since = 8000)]
    fn cuMemAdvise(call: Call, pointer: u64, bytes: u64, advice: Raw<Advice>, device: i32) -> Result {
        cuMemAdvise_v2(call, pointer, bytes, advice, Location::of_device(device))
    }

    #[call(since = 12020)]
    fn cuMemAdvise_v2(
        call: Call,
        pointer: u64,
        bytes: u64,
        advice: Raw<Advice>,
        location: Location,
    ) -> Result {
        managed::advise(&*call.context()?, pointer, bytes, advice.known()?, location)
    }

    #[call(since = 8000, twin = "_ptsz")]
    fn cuMemPrefetchAsync(call: Call, pointer: u64, bytes: u64, device: i32, stream: Handle) -> Result {
        cuMemPrefetchAsync_v2(call, pointer, bytes, Location::of_device(device), 0, stream)
    }

    #[call(since = 12020, twin = "_ptsz")]
    fn cuMemPrefetchAsync_v2(
        call: Call,
        pointer: u64,
        bytes: u64,
        location: Location,
        flags: u32,
        stream: Handle,
    ) -> Result {
        managed::prefetch(&call.stream(stream)?, pointer, bytes, location, flags)
    }

    #[call(since = 6000, twin = "_ptsz")]
    fn cuStreamAttachMemAsync(
        call: Call,
        stream: Handle,
        pointer: u64,
        bytes: u64,
        attachment: Raw<Attachment>,
    ) -> Result {
        managed::attach(&call.stream(stream)?, pointer, bytes, attachment.known()?)
    }

    #[call(since = 8000)]
    fn cuMemRangeGetAttribute(
        call: Call,
        place: Out<i32>,
        room: u64,
        attribute: Raw<RangeAttribute>,
        pointer: u64,
        bytes: u64,
    ) -> Result {
        let numbers = managed::range_attribute(&*call.context()?, attribute.known()?, room, pointer, bytes)?;
        Ok(numbers.enumerate().try_for_each(|(index, number)| place.set_at(index, number))?)
    }

    #[call(since = 8000)]
    fn cuMemRangeGetAttributes(
        call: Call,
        places: In<Out<i32>>,
        rooms: In<u64>,
        attributes: In<Raw<RangeAttribute>>,
        count: usize,
        pointer: u64,
        bytes: u64,
    ) -> Result {
        (0..count).try_for_each(|index| {
            cuMemRangeGetAttribute(
                call,
                places.at(index)?,
                rooms.at(index)?,
                attributes.at(index)?,
                pointer,
                bytes,
            )
        })
    }
);
