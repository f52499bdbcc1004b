//! What threads do together: warp instructions and barriers.

use super::AtomicOp;
use super::types::keywords;

/// The lanes of a warp, unless a test asks for fewer.
pub const WARP_SIZE: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum WarpOp {
    /// `shfl`, whose second result, if any, tells whether the lane was in range.
    Shuffle(ShuffleMode),
    /// `vote`, and `activemask` as a ballot on truth.
    Vote(VoteMode),
    MatchAny,
    MatchAll,
    /// `redux`
    Reduce(AtomicOp),
    /// `redux` on f32
    FloatExtreme {
        is_maximum: bool,
        absolute: bool,
        propagate_nan: bool,
    },
    Elect,
    /// `bar.warp.sync`
    Sync,
}

keywords! {
    ShuffleMode { Up = "up", Down = "down", Butterfly = "bfly", Index = "idx", }
}

keywords! {
    VoteMode { All = "all", Any = "any", Uniform = "uni", Ballot = "ballot", }
}

#[derive(Clone, Copy, PartialEq)]
pub enum BarrierOp {
    Sync,
    Arrive,
    /// The three kinds of `bar.red`, whose last source is the predicate.
    Count,
    All,
    Any,
}
