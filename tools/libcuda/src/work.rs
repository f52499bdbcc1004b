//! What can be given to a stream or be a node of a graph.

use ptxvk_runtime::Shape;

use crate::driver::{Driver, in_context};
use crate::error::{INVALID_VALUE, Result, SUCCESS, Status, require};
use crate::ffi::{Callback, Handle};

#[derive(Clone)]
pub enum Work {
    Launch(Launch),
    Copy(Copy),
    Fill(Fill),
    Host(Callback),
    Nothing,
}

#[derive(Clone)]
pub struct Launch {
    pub function: Handle,
    pub shape: Shape,
    pub arguments: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    /// The device's if one of its allocations is there.
    Either,
}

/// The first byte of a box, and the bytes from one row and one slice to the next.
#[derive(Clone, Copy)]
pub struct Place {
    pub side: Side,
    pub address: u64,
    pub pitches: [u64; 2],
}

/// Bytes in a row, rows and slices.
pub type Extent = [u64; 3];

#[derive(Clone, Copy)]
pub struct Copy {
    pub to: Place,
    pub from: Place,
    pub extent: Extent,
}

#[derive(Clone, Copy)]
pub struct Fill {
    pub to: Place,
    pub extent: Extent,
    pub word: u32,
}

impl Place {
    pub fn linear(side: Side, address: u64) -> Place {
        Place { side, address, pitches: [0; 2] }
    }

    /// From the first byte to the end of the last row.
    fn span(self, [width, height, depth]: Extent) -> Option<u64> {
        let slice = (height - 1).checked_mul(self.pitches[0])?.checked_add(width)?;
        let is_apart = (height == 1 || self.pitches[0] >= width) && (depth == 1 || self.pitches[1] >= slice);
        (depth - 1).checked_mul(self.pitches[1])?.checked_add(slice).filter(|_| is_apart)
    }

    fn rows(self, [_, height, depth]: Extent) -> impl Iterator<Item = u64> {
        (0..depth).flat_map(move |z| {
            (0..height).map(move |y| self.address + z * self.pitches[1] + y * self.pitches[0])
        })
    }
}

/// Gives a stream some work; `waits` is for a call that returns only once that is done.
pub fn submit(stream: Handle, waits: bool, work: impl FnOnce(&mut Driver) -> Result<Work>) -> Status {
    let mut callback = None;
    let status = in_context(|driver| {
        let work = work(driver)?;
        if let Some(graph) = driver.capturing(stream)? {
            driver.objects.graphs.get(graph)?.append(work);
            return Ok(());
        }
        callback = driver.perform(work)?;
        if waits { driver.engine.wait() } else { Ok(()) }
    });
    callback.into_iter().filter(|_| status == SUCCESS).for_each(Callback::call);
    status
}

impl Driver {
    /// A function of the program's is handed back, to be called once the driver is unlocked.
    pub fn perform(&mut self, work: Work) -> Result<Option<Callback>> {
        match work {
            Work::Launch(mut launch) => {
                if !self.facts.is_unified {
                    launch
                        .arguments
                        .iter_mut()
                        .try_for_each(|bytes| self.allocations.translate_pointer(bytes))?;
                }
                self.capture_launch(&launch)?;
                let function = self.objects.functions.get(launch.function)?;
                self.engine.launch(function.module, &function.name, launch.shape, &launch.arguments)?;
            }
            Work::Copy(copy) if !copy.extent.contains(&0) => self.copy(copy)?,
            Work::Fill(Fill { to, extent, word }) if !extent.contains(&0) => {
                self.resolve(to, extent)?
                    .rows(extent)
                    .try_for_each(|row| self.engine.fill(row, extent[0], word))?;
            }
            Work::Host(callback) => return self.engine.wait().map(|()| Some(callback)),
            _ => {}
        }
        Ok(None)
    }

    /// Checks a box. Whatever lies in an allocation is the device's afterwards, and so keeps its place in the queue.
    fn resolve(&self, place: Place, extent: Extent) -> Result<Place> {
        let span = place
            .span(extent)
            .filter(|&span| place.address != 0 && isize::try_from(span).is_ok())
            .ok_or(INVALID_VALUE)?;
        let allocations = &self.allocations;
        let found = match place.side {
            Side::Host => allocations.on_host(place.address, span),
            Side::Either if !allocations.holds(place.address) => None,
            _ => Some(allocations.find(place.address, span)?),
        };
        let on_host = Place { side: Side::Host, ..place };
        Ok(found.map_or(on_host, |(allocation, offset)| Place {
            side: Side::Device,
            address: allocation.address + offset,
            ..place
        }))
    }

    fn copy(&mut self, Copy { to, from, mut extent }: Copy) -> Result {
        let (to, from) = (self.resolve(to, extent)?, self.resolve(from, extent)?);
        let size = extent.iter().product();
        if [to, from].iter().all(|place| place.span(extent) == Some(size)) {
            extent = [size, 1, 1];
        }
        let (width, host) = (extent[0] as usize, |address: u64| {
            std::ptr::with_exposed_provenance_mut::<u8>(address as usize)
        });
        for (target, source) in to.rows(extent).zip(from.rows(extent)) {
            require(to.side != from.side || target == source || target.abs_diff(source) >= extent[0])?;
            // SAFETY: by the API's contract, the program's own memory is valid for the whole box.
            unsafe {
                match (to.side, from.side) {
                    _ if target == source && to.side == from.side => {}
                    (Side::Device, Side::Device) => self.engine.copy(target, source, extent[0])?,
                    (Side::Device, _) => {
                        self.engine.write(target, std::slice::from_raw_parts(host(source), width))?
                    }
                    (_, Side::Device) => {
                        self.engine.read(source, std::slice::from_raw_parts_mut(host(target), width))?
                    }
                    _ => host(target).copy_from(host(source), width),
                }
            }
        }
        Ok(())
    }
}
