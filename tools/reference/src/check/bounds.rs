//! Accesses that are misaligned, out of bounds, or to memory that has been freed.

use std::collections::BTreeMap;
use std::ops::Range;

use ptxvk_ptx::{Fragment, Space};

use super::findings::{Actor, Findings, Kind, space_name, verb};
use crate::launch::Launch;
use crate::location::{Effect, Location, Touch};
use crate::memory::{Memory, PARAMETERS};
use crate::thread::Thread;

/// An access this far past an allocation is taken to be meant for it.
const NEAR_BYTES: u64 = 128;

#[derive(Default)]
pub struct Bounds {
    /// The size of each allocation that `free` has been given.
    freed: BTreeMap<u64, u64>,
}

impl Bounds {
    pub fn free(&mut self, pointer: u64, bytes: u64) {
        self.freed.insert(pointer, bytes);
    }

    pub fn admits(
        &self,
        findings: &mut Findings,
        launch: &Launch,
        thread: &Thread,
        memory: &Memory,
        touch: Touch,
    ) -> bool {
        let Location { space, address } = touch.location;
        let extent = match space {
            Space::Shared | Space::Cluster => {
                let is_in_block = address < launch.cluster_shared_bytes();
                let start = if is_in_block { address - address % launch.shared_stride() } else { 0 };
                start..start + launch.shared_bytes
            }
            Space::Local => 0..thread.local.len() as u64,
            Space::Global | Space::Const | Space::Param if PARAMETERS.contains(&address) => {
                PARAMETERS.start..PARAMETERS.start + launch.padded_parameter_bytes()
            }
            Space::Global | Space::Const | Space::Param => {
                memory.nearest(address, touch.count).unwrap_or(0..0)
            }
        };
        if touch.is_aligned() && address.saturating_add(touch.count as u64) <= extent.end {
            return true;
        }
        let (kind, message) = self.explain(touch, extent);
        findings.report(launch, kind, &[(Actor::of(launch, thread), verb(touch.effect))], || message);
        false
    }

    /// `extent` is the memory that starts last before the access.
    fn explain(&self, touch: Touch, extent: Range<u64>) -> (Kind, String) {
        let Touch { location: Location { space, address }, count, .. } = touch;
        let name = space_name(space);
        let offset = address - extent.start;
        let size = extent.end - extent.start;
        let was_freed =
            self.freed.range(..=address).next_back().is_some_and(|(start, &bytes)| address - start < bytes);
        if !touch.is_aligned() {
            (
                Kind::Misaligned,
                format!("{count} bytes at {address:#x} in {name} memory are not aligned to their size"),
            )
        } else if matches!(space, Space::Shared | Space::Local) {
            let offset = offset as i32;
            (
                Kind::OutOfBounds,
                format!("{count} bytes at offset {offset} are outside the {size} of {name} memory"),
            )
        } else if was_freed {
            (Kind::UseAfterFree, format!("{count} bytes at {address:#x} have been freed"))
        } else if extent.start != 0 && offset < size + NEAR_BYTES {
            (
                Kind::OutOfBounds,
                format!("{count} bytes at offset {offset} are outside an allocation of {size}"),
            )
        } else {
            (Kind::OutOfBounds, format!("{count} bytes at {address:#x} are outside every allocation"))
        }
    }
}

/// The rows or the columns of a `wmma` matrix in memory.
pub struct Lines {
    pub fragment: Fragment,
    pub address: u64,
    /// In elements.
    pub stride: u64,
    pub effect: Effect,
}

/// They must be aligned to a lane's fragment. CUDA's own rule asks no more than 16 bytes.
pub fn check_lines(findings: &mut Findings, launch: &Launch, thread: &Thread, lines: Lines) {
    let Lines { fragment, address, stride, effect } = lines;
    let alignment = u64::from(fragment.elements() * fragment.element.bits() / 8).min(16);
    let stride_bits = stride * u64::from(fragment.element.bits());
    if address.is_multiple_of(alignment) && stride_bits.is_multiple_of(8 * alignment) {
        return;
    }
    findings.report(launch, Kind::Misaligned, &[(Actor::of(launch, thread), verb(effect))], || {
        format!(
            "the lines of a matrix at {address:#x} with a stride of {stride} elements are not aligned to \
             {alignment} bytes"
        )
    });
}
