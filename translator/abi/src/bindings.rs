//! Global memory as storage buffers, for a device or a host without device addresses.

use serde::{Deserialize, Serialize};

use crate::description::LaunchValue;

/// The storage buffers of a kernel. They are in set 0: first the direct ones, and then the spare ones.
///
/// A pointer's high word names a buffer, and its low word is an offset in bytes. The host chooses each buffer's high word,
/// from 1 to 65,535. Several bindings may hold one buffer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bindings {
    /// Binding `n` holds the buffer into which the `n`th of these points.
    pub direct: Vec<Pointer>,
    /// The number of further bindings, whose high words are in [`LaunchValue::SpareHighWords`].
    pub spare: u32,
    /// The buffers into which these point must be in some binding, direct or spare.
    pub selected: Vec<Pointer>,
    /// Whether the kernel follows pointers of unknown origin, such as those that it loads. Their buffers must be in some
    /// binding too.
    pub follows_pointers: bool,
}

impl Bindings {
    /// What [`LaunchValue::SpareHighWords`] has room for.
    pub const MOST_SPARE: u32 = 4;
    /// The width of each high word there.
    pub const HIGH_WORD_BITS: u32 = 16;

    /// The most of a buffer that a kernel can reach.
    pub const MOST_BYTES: u64 = 1 << 31;

    /// The high word of a pointer's buffer. A pointer may lie before the start, as that of an array which counts from 1 does.
    pub fn high_word(pointer: u64) -> u32 {
        (pointer.wrapping_add(Bindings::MOST_BYTES) >> 32) as u32
    }

    /// The direct and the spare ones together.
    pub fn count(&self) -> u32 {
        (self.direct.len() as u32).saturating_add(self.spare)
    }
}

/// A pointer that the host gives a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pointer {
    /// The eight bytes at this offset among the parameters: a parameter, or a field of one.
    ParameterAt(u32),
    /// A launch value that is an address.
    Launch(LaunchValue),
}
