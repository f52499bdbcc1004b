//! Accesses that are misaligned, out of bounds, or to memory that has been freed.

use ptxvk_ptx::{Space, Stored};

use super::{Checker, Kind, space_name};
use crate::Memory;
use crate::access::{Effect, Location, Touch};
use crate::launch::Launch;
use crate::thread::Thread;

impl Checker {
    pub(crate) fn free(&mut self, pointer: u64, bytes: u64) {
        self.freed.insert(pointer, bytes);
    }

    /// The lines of a `wmma` matrix must be aligned to a lane's fragment. CUDA's own rule asks no more than 16 bytes.
    pub(crate) fn matrix_lines(
        &mut self,
        launch: &Launch,
        thread: &Thread,
        Stored { fragment, .. }: Stored,
        address: u64,
        stride: u64,
        effect: Effect,
    ) {
        let alignment = u64::from(fragment.elements() * fragment.element.bits() / 8).min(16);
        let stride_bits = stride * u64::from(fragment.element.bits());
        if !address.is_multiple_of(alignment) || !stride_bits.is_multiple_of(8 * alignment) {
            self.report(launch, Kind::Misaligned, &[(self.actor(launch, thread), effect.verb())], || {
                format!(
                    "the lines of a matrix at {address:#x} with a stride of {stride} elements are not aligned to {alignment} bytes"
                )
            });
        }
    }

    /// An access that is not admitted does nothing, and reads zeros.
    pub(crate) fn admits(
        &mut self,
        launch: &Launch,
        thread: &Thread,
        memory: &Memory,
        touch: Touch,
        is_aligned: bool,
    ) -> bool {
        let Touch { location: Location { space, address }, count, effect, .. } = touch;
        let (start, size) = match space {
            Space::Shared => (0, launch.shared_bytes),
            Space::Local => (0, thread.local.len() as u64),
            _ => memory.before(address).unwrap_or_default(),
        };
        let offset = address - start;
        if is_aligned && offset.saturating_add(count as u64) <= size {
            return true;
        }
        let was_freed =
            self.freed.range(..=address).next_back().is_some_and(|(start, &bytes)| address - start < bytes);
        let (kind, why) = match space {
            _ if !is_aligned => (
                Kind::Misaligned,
                format!(
                    "{count} bytes at {address:#x} in {} memory are not aligned to their size",
                    space_name(space)
                ),
            ),
            Space::Shared | Space::Local => (
                Kind::OutOfBounds,
                format!(
                    "{count} bytes at offset {} are outside the {size} of {} memory",
                    offset as i32,
                    space_name(space)
                ),
            ),
            _ if was_freed => (Kind::UseAfterFree, format!("{count} bytes at {address:#x} have been freed")),
            _ if offset < size + 128 && start != 0 => (
                Kind::OutOfBounds,
                format!("{count} bytes at offset {offset} are outside an allocation of {size}"),
            ),
            _ => (Kind::OutOfBounds, format!("{count} bytes at {address:#x} are outside every allocation")),
        };
        self.report(launch, kind, &[(self.actor(launch, thread), effect.verb())], || why);
        false
    }
}

impl Effect {
    pub(super) fn verb(self) -> &'static str {
        match self {
            Effect::Read => "reads",
            Effect::Write => "writes",
            Effect::Update => "updates",
        }
    }
}
