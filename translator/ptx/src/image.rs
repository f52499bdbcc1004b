//! The texture and surface instructions.

use super::AtomicOp;
use super::types::keywords;

/// An access has a coordinate for each dimension, and after them a layer, which is zero unless it is named.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub dimensions: usize,
    pub has_sampler: bool,
    /// The channel that `tld4` reads from four texels.
    pub gathers: Option<u32>,
}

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
