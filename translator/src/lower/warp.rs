//! Warp instructions, as meetings at which lanes vote or look at each other's words.
//!
//! PTX manual: 9.7.9.6, `shfl.sync`; and from 9.7.14, "Parallel Synchronization and Communication Instructions",
//! `bar.warp.sync`, `vote.sync`, `match.sync`, `activemask`, `redux.sync` and `elect.sync`.

use super::{Lowering, bits, memory};
use crate::ir::{
    ALL_LANES, Atomic, Binary, Builder, Combine, Compare, Extent, FloatBits, Lanes, Operand, Reduction, Type,
    Unary, Value, Warp,
};
use crate::ptx::{Format, Instruction, ShuffleMode, Special, VoteMode, WarpOp};

/// The lanes that an instruction names.
#[derive(Clone, Copy)]
pub struct Group {
    lanes: Lanes,
    mask: Value,
}

/// The words that the lanes of a group have shown each other.
#[derive(Clone, Copy)]
pub struct Meeting(Value);

impl Group {
    /// For an instruction that is `.aligned`, or whose kernel is always scheduled.
    pub fn whole_warp(b: &mut Builder) -> Group {
        Group { lanes: Lanes::Aligned, mask: b.word(ALL_LANES) }
    }

    /// The lanes that come to an instruction together.
    pub fn converged(b: &mut Builder) -> Group {
        Group { lanes: Lanes::Converged, ..Group::whole_warp(b) }
    }

    /// All lanes that have not exited, which need not come by the same instruction.
    pub fn anywhere_in_warp(b: &mut Builder) -> Group {
        Group { lanes: Lanes::Masked, mask: b.word(ALL_LANES) }
    }

    pub fn sync(self, b: &mut Builder) {
        b.warp(Warp::Sync(self.lanes), &[self.mask]);
    }

    pub fn meet(self, b: &mut Builder, words: &[Value]) -> Meeting {
        Meeting(b.warp(Warp::Meet(self.lanes), &[&[self.mask], words].concat()))
    }

    pub fn ballot(self, b: &mut Builder, holds: Value) -> Value {
        let votes = b.warp(Warp::Vote(self.lanes), &[self.mask, holds]);
        b.and(votes, self.mask)
    }

    /// Those that have not exited.
    pub fn present(self, b: &mut Builder) -> Value {
        let truth = b.boolean(true);
        self.ballot(b, truth)
    }

    /// The lowest of those.
    pub fn leader(self, b: &mut Builder) -> Value {
        let present = self.present(b);
        let negated = b.negate(present);
        let lowest = b.and(present, negated);
        b.unary(Unary::TopBit, lowest)
    }
}

impl Meeting {
    pub fn peek(self, b: &mut Builder, word: impl Operand, lane: Value) -> Value {
        let word = word.value(b.f, Type::I32);
        b.warp(Warp::Peek, &[self.0, word, lane])
    }
}

impl Lowering<'_> {
    pub(super) fn warp(
        &mut self,
        op: WarpOp,
        masked: bool,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Vec<Value> {
        let lane = self.special(Special::LaneId);
        let width = u64::from(self.plan.warp_size);
        let b = &mut self.b;
        let group = if masked {
            Group { lanes: Lanes::Masked, mask: sources[sources.len() - 1] }
        } else {
            Group::converged(b)
        };
        match op {
            WarpOp::Sync => {
                group.sync(b);
                Vec::new()
            }
            WarpOp::Shuffle(mode) => {
                let source = shuffle_source(b, mode, lane, width, sources[1], sources[2]);
                let meeting = group.meet(b, &sources[..1]);
                vec![meeting.peek(b, 0, source.lane), source.is_inside]
            }
            WarpOp::Vote(mode) => vec![vote(b, group, mode, sources[0])],
            WarpOp::Elect => {
                let leader = group.leader(b);
                vec![leader, b.eq(leader, lane)]
            }
            WarpOp::MatchAny | WarpOp::MatchAll => {
                let present = group.present(b);
                let equal = equal_lanes(b, group, width, sources[0]);
                let equal = b.and(equal, present);
                let are_all = b.eq(equal, present);
                let lanes =
                    if op == WarpOp::MatchAll { b.bits_if(are_all, Type::I32, present) } else { equal };
                vec![lanes, are_all]
            }
            WarpOp::Reduce(op) => {
                let Atomic::Integer(op) = memory::atomic(op, instruction.sources[0].ty) else {
                    unreachable!("`redux` takes integers")
                };
                let reduction = Reduction { op: Combine::Integer(op), extent: Extent::Whole };
                vec![b.warp(Warp::Reduce(group.lanes, reduction), &[group.mask, sources[0]])]
            }
            WarpOp::FloatExtreme { is_maximum, absolute, propagate_nan } => {
                let x = if absolute { Format::F32.magnitude(b, sources[0]) } else { sources[0] };
                vec![float_extreme(b, group, is_maximum, propagate_nan, x)]
            }
        }
    }
}

/// `redux` on f32, as one on integers that have the same order. A NaN becomes the first or the last of those.
fn float_extreme(b: &mut Builder, group: Group, is_maximum: bool, propagate_nan: bool, x: Value) -> Value {
    // It is its own inverse.
    let flip_negatives = |b: &mut Builder, bits: Value| {
        let sign = b.sar(bits, 31);
        let flipped = b.shr(sign, 1);
        b.xor(bits, flipped)
    };
    let nan_key = if is_maximum == propagate_nan { i32::MAX as u64 } else { Format::F32.sign_bit() };
    let is_nan = Format::F32.is_nan(b, x);
    let key = flip_negatives(b, x);
    let key = b.select(is_nan, nan_key, key);

    let op = if is_maximum { Binary::Maximum { signed: true } } else { Binary::Minimum { signed: true } };
    let reduction = Reduction { op: Combine::Integer(op), extent: Extent::Whole };
    let extreme = b.warp(Warp::Reduce(group.lanes, reduction), &[group.mask, key]);
    let is_nan = b.eq(extreme, nan_key);
    let number = flip_negatives(b, extreme);
    b.select(is_nan, Format::F32.canonical_nan(), number)
}

struct ShuffleSource {
    /// The lane to read, which is this one if the lane that is named is not inside the segment.
    lane: Value,
    is_inside: Value,
}

/// The control has the clamp in its lowest byte, and in the next the mask of the bits that number a segment.
fn shuffle_source(
    b: &mut Builder,
    mode: ShuffleMode,
    lane: Value,
    width: u64,
    operand: Value,
    control: Value,
) -> ShuffleSource {
    let lane_mask = width - 1;
    let operand = b.and(operand, lane_mask);
    let clamp = b.and(control, lane_mask);
    let second_byte = b.shr(control, 8);
    let segment_mask = b.and(second_byte, lane_mask);
    let first = b.and(lane, segment_mask);
    let within = b.not(segment_mask);
    let reach = b.and(clamp, within);
    // The lowest lane that may be read upwards, and else the highest.
    let bound = b.or(first, reach);
    let named = match mode {
        ShuffleMode::Up => b.sub(lane, operand),
        ShuffleMode::Down => b.add(lane, operand),
        ShuffleMode::Butterfly => b.xor(lane, operand),
        ShuffleMode::Index => {
            let index = b.and(operand, within);
            b.or(first, index)
        }
    };
    let is_inside = match mode {
        // The lane that is named may be negative.
        ShuffleMode::Up => b.compare(Compare::LessOrEqual { signed: true }, bound, named),
        ShuffleMode::Down | ShuffleMode::Butterfly | ShuffleMode::Index => {
            b.compare(Compare::LessOrEqual { signed: false }, named, bound)
        }
    };
    ShuffleSource { lane: b.select(is_inside, named, lane), is_inside }
}

fn vote(b: &mut Builder, group: Group, mode: VoteMode, holds: Value) -> Value {
    let fails = b.not(holds);
    let mut is_absent = |case| {
        let lanes = group.ballot(b, case);
        b.eq(lanes, 0)
    };
    match mode {
        VoteMode::Ballot => group.ballot(b, holds),
        VoteMode::All => is_absent(fails),
        VoteMode::Any => {
            let none = is_absent(holds);
            b.not(none)
        }
        VoteMode::Uniform => {
            let none = is_absent(holds);
            let all = is_absent(fails);
            b.or(none, all)
        }
    }
}

/// Written out for each lane: a loop would spend lavapipe 22's budget.
fn equal_lanes(b: &mut Builder, group: Group, width: u64, value: Value) -> Value {
    let words = bits::words(b, value);
    let meeting = group.meet(b, &words);
    let mut lanes = b.word(0);
    for other in 0..width {
        let other_lane = b.word(other);
        let theirs: Vec<_> = (0..words.len() as u64).map(|word| meeting.peek(b, word, other_lane)).collect();
        let theirs = b.pack(&theirs, 32);
        let is_equal = b.eq(theirs, value);
        let bit = b.bits_if(is_equal, Type::I32, 1 << other);
        lanes = b.or(lanes, bit);
    }
    lanes
}
