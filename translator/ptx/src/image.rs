//! The texture and surface instructions.

use super::AtomicOp;
use super::types::keywords;

/// `tex` and `tld4`. [`Sampling::operands`] tells their sources apart.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// How many coordinates there are. A cube has three, which are a direction.
    pub dimensions: usize,
    pub is_cube: bool,
    /// Whether the coordinates are integers.
    pub is_fetch: bool,
    pub has_sampler: bool,
    /// The channel that `tld4` reads from four texels.
    pub gathers: Option<u32>,
    pub level: Level,
}

/// How a read chooses among the levels of a mipmap.
#[derive(Clone, Copy)]
pub enum Level {
    /// `.base`, or nothing.
    Base,
    /// `.level`
    Explicit,
    /// `.grad`
    Gradients,
}

/// The sources of a [`Sampling`], or their values.
pub struct SamplingOperands<'a, T> {
    pub texture: &'a T,
    pub sampler: Option<&'a T>,
    pub coordinates: &'a [T],
    /// Zero unless it is named. In an array of cubes, it counts cubes.
    pub layer: &'a T,
    /// Nothing, the level of detail, or two gradients with an item for each coordinate.
    pub level: &'a [T],
    /// One for each coordinate, and zero unless they are named.
    pub offsets: &'a [T],
}

impl Sampling {
    pub fn operands<T>(self, sources: &[T]) -> SamplingOperands<'_, T> {
        let (handles, rest) = sources.split_at(1 + usize::from(self.has_sampler));
        let (coordinates, rest) = rest.split_at(self.dimensions);
        let (rest, offsets) = rest.split_at(rest.len() - self.dimensions);
        SamplingOperands {
            texture: &handles[0],
            sampler: handles.get(1),
            coordinates,
            layer: &rest[0],
            level: &rest[1..],
            offsets,
        }
    }
}

/// Its sources are the handle, the coordinates, a layer, which is zero unless it is named, and what it stores.
#[derive(Clone, Copy)]
pub struct SurfaceAccess {
    pub op: SurfaceOp,
    pub dimensions: usize,
    /// `.p`: the first coordinate counts samples rather than bytes.
    pub by_sample: bool,
    pub outside: Outside,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SurfaceOp {
    Load,
    Store,
    Reduce(AtomicOp),
}

keywords! {
    /// What an access outside a surface does.
    Outside { Trap = "trap", Clamp = "clamp", Zero = "zero", }
}

keywords! {
    /// What `txq` and `suq` ask.
    Query {
        Width = "width", Height = "height", Depth = "depth", Layers = "array_size",
        ChannelType = "channel_data_type", ChannelOrder = "channel_order",
        NormalizedCoordinates = "normalized_coords", ForceUnnormalized = "force_unnormalized_coords",
        Filter = "filter_mode", AddressX = "addr_mode_0", AddressY = "addr_mode_1", AddressZ = "addr_mode_2",
        Levels = "num_mipmap_levels", Samples = "num_samples", IsLinear = "memory_layout",
    }
}
