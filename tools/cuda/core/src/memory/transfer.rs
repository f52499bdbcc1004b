//! The commands that move a box, between any two kinds of memory.
//!
//! A device copies between all that it reaches, which takes in pinned and registered memory. Pageable memory
//! and the memory of other devices go through pinned staging memory and a copy by the host.

use abi::memory::copy::Extent;
use ptxvk_device::{Memory, MemoryKind, Timing};

use crate::device::Device;
use crate::error::Result;
use crate::memory::backing;
use crate::memory::host::HostBytes;
use crate::memory::layout::{Pitches, planes, volume};
use crate::memory::place::{Bytes, Place};
use crate::stream::Stream;

type Queue<'a> = &'a dyn ptxvk_device::Stream;

/// A box in memory of some kind.
#[derive(Clone)]
struct Boxed<T> {
    bytes: T,
    pitches: Pitches,
}

impl Boxed<Memory> {
    /// Room for a box, without gaps.
    fn staging(stream: &Stream, device: &Device, extent: Extent, kind: MemoryKind) -> Result<Boxed<Memory>> {
        Ok(Boxed {
            bytes: backing::allocate(stream.context().driver(), device, volume(extent), kind)?,
            pitches: Pitches::packed(extent),
        })
    }

    fn on_host(&self) -> Result<Boxed<HostBytes>> {
        Ok(Boxed { bytes: HostBytes::of_pinned(&self.bytes)?, pitches: self.pitches })
    }

    fn copy_from(&self, from: &Boxed<Memory>, extent: Extent, queue: Queue) -> ptxvk_device::Result<()> {
        planes(extent, self.pitches, from.pitches).try_for_each(|plane| {
            let target = self.bytes.part(plane.to_offset, plane.target_bytes())?;
            let source = from.bytes.part(plane.from_offset, plane.source_bytes())?;
            queue.copy_rows(&target, &source, plane.rows)
        })
    }

    fn overlaps(&self, other: &Boxed<Memory>) -> bool {
        let (low, high) =
            if self.bytes.pointer() <= other.bytes.pointer() { (self, other) } else { (other, self) };
        high.bytes.pointer() - low.bytes.pointer() < low.bytes.bytes()
    }
}

impl Boxed<HostBytes> {
    fn copy_from(&self, from: &Boxed<HostBytes>, extent: Extent) {
        for plane in planes(extent, self.pitches, from.pitches) {
            for row in 0..plane.rows.count {
                let to_offset = plane.to_offset + row * plane.rows.to_pitch;
                let from_offset = plane.from_offset + row * plane.rows.from_pitch;
                self.bytes.copy_from(to_offset, &from.bytes, from_offset, plane.rows.width);
            }
        }
    }
}

/// The box as a device reaches it, if it does.
fn on_device(place: &Place, device: &Device) -> Result<Option<Boxed<Memory>>> {
    let Bytes::Allocated(span) = &place.bytes else { return Ok(None) };
    let Some(whole) = span.allocation.mapped_on(device) else { return Ok(None) };
    Ok(Some(Boxed { bytes: whole.part(span.offset, span.bytes)?, pitches: place.pitches }))
}

/// Who can get at a box's bytes.
enum Reach<'a> {
    Host(Boxed<HostBytes>),
    Device(&'a Device, Boxed<Memory>),
}

fn reach(place: &Place) -> Result<Reach<'_>> {
    let pitches = place.pitches;
    Ok(match &place.bytes {
        Bytes::Pageable(bytes) => Reach::Host(Boxed { bytes: bytes.clone(), pitches }),
        Bytes::Allocated(span) => {
            let boxed = Boxed { bytes: span.memory()?, pitches };
            match span.allocation.host_address() {
                Some(_) => Reach::Host(boxed.on_host()?),
                None => Reach::Device(span.allocation.device(), boxed),
            }
        }
    })
}

/// Queues commands in a stream's order, for a device that may be another than the stream's.
pub(crate) fn enqueue_on(
    device: &Device,
    stream: &Stream,
    commands: impl FnOnce(Queue) -> ptxvk_device::Result<()>,
) -> Result {
    if device.ordinal() == stream.context().device().ordinal() {
        return stream.enqueue(commands);
    }
    let side = device.backend()?.stream()?;
    stream.enqueue(|queue| {
        side.wait_for(&queue.record(Timing::Untimed)?)?;
        commands(&*side)?;
        queue.wait_for(&side.record(Timing::Untimed)?)
    })
}

/// A box that is not empty, and the two places that it has been checked for.
#[derive(Clone)]
pub(crate) struct Transfer {
    pub to: Place,
    pub from: Place,
    pub extent: Extent,
}

impl Transfer {
    /// Queues it without waiting. Pageable memory is read or written when the stream gets there.
    pub fn queue(&self, stream: &Stream) -> Result {
        let devices = [
            Some(stream.context().device()),
            self.to.allocation().map(|allocation| allocation.device()),
            self.from.allocation().map(|allocation| allocation.device()),
        ];
        for device in devices.into_iter().flatten() {
            if let Some((to, from)) = on_device(&self.to, device)?.zip(on_device(&self.from, device)?) {
                return self.queue_within(device, stream, &to, &from);
            }
        }
        self.queue_through_host(stream)
    }

    fn queue_within(
        &self,
        device: &Device,
        stream: &Stream,
        to: &Boxed<Memory>,
        from: &Boxed<Memory>,
    ) -> Result {
        let extent = self.extent;
        if !to.overlaps(from) {
            return enqueue_on(device, stream, |queue| to.copy_from(from, extent, queue));
        }
        // Vulkan forbids the overlap, and rows that only interleave are common: two halves of one image.
        let between = Boxed::staging(stream, device, extent, MemoryKind::Device)?;
        enqueue_on(device, stream, |queue| {
            between.copy_from(from, extent, queue)?;
            to.copy_from(&between, extent, queue)
        })
    }

    fn queue_through_host(&self, stream: &Stream) -> Result {
        let extent = self.extent;
        let source = self.queue_source_to_host(stream)?;
        self.queue_target_from_host(stream, |target| {
            stream.enqueue(|queue| queue.call(Box::new(move |_| target.copy_from(&source, extent))))
        })
    }

    /// Where the host will have the source, once the stream has done what it has been given.
    fn queue_source_to_host(&self, stream: &Stream) -> Result<Boxed<HostBytes>> {
        match reach(&self.from)? {
            Reach::Host(source) => Ok(source),
            Reach::Device(device, source) => {
                let staging = Boxed::staging(stream, device, self.extent, MemoryKind::Pinned)?;
                enqueue_on(device, stream, |queue| staging.copy_from(&source, self.extent, queue))?;
                staging.on_host()
            }
        }
    }

    /// Has the host's view of the target filled, and queues what takes the bytes on from there.
    fn queue_target_from_host(
        &self,
        stream: &Stream,
        fill: impl FnOnce(Boxed<HostBytes>) -> Result,
    ) -> Result {
        match reach(&self.to)? {
            Reach::Host(target) => fill(target),
            Reach::Device(device, target) => {
                let staging = Boxed::staging(stream, device, self.extent, MemoryKind::Pinned)?;
                fill(staging.on_host()?)?;
                enqueue_on(device, stream, |queue| target.copy_from(&staging, self.extent, queue))
            }
        }
    }

    /// Queues it, and is done with pageable memory when it returns. Only a pageable target makes it wait.
    pub fn queue_during_call(&self, stream: &Stream) -> Result {
        match (&self.to.bytes, &self.from.bytes) {
            (Bytes::Allocated(_), Bytes::Allocated(_)) => self.queue(stream),
            (Bytes::Allocated(to), Bytes::Pageable(from)) => {
                let target = Boxed { bytes: to.memory()?, pitches: self.to.pitches };
                self.upload(to.allocation.device(), stream, &target, from)
            }
            (Bytes::Pageable(to), _) => self.download(stream, to),
        }
    }

    fn has_no_gaps(&self) -> bool {
        let is_packed = |place: &Place| place.pitches.span(self.extent) == Some(volume(self.extent));
        is_packed(&self.to) && is_packed(&self.from)
    }

    fn upload(&self, device: &Device, stream: &Stream, to: &Boxed<Memory>, from: &HostBytes) -> Result {
        if self.has_no_gaps() {
            return enqueue_on(device, stream, |queue| from.upload(queue, &to.bytes));
        }
        let staging = Boxed::staging(stream, device, self.extent, MemoryKind::Pinned)?;
        staging.on_host()?.copy_from(&Boxed { bytes: from.clone(), pitches: self.from.pitches }, self.extent);
        enqueue_on(device, stream, |queue| to.copy_from(&staging, self.extent, queue))
    }

    fn download(&self, stream: &Stream, to: &HostBytes) -> Result {
        if self.has_no_gaps()
            && let Reach::Device(device, from) = reach(&self.from)?
        {
            enqueue_on(device, stream, |queue| to.download(queue, &from.bytes))?;
            return stream.wait();
        }
        let source = self.queue_source_to_host(stream)?;
        stream.wait()?;
        Boxed { bytes: to.clone(), pitches: self.to.pitches }.copy_from(&source, self.extent);
        Ok(())
    }
}
