//! Warp instructions, as meetings at which lanes vote or look at each other's words.

use super::{Lowering, memory};
use crate::ir::{Atomic, Builder, Combine, Compare, Extent, Lanes, Reduction, Type, Unary, Value, Warp};
use crate::ptx::{Instruction, ShuffleMode, Special, VoteMode, WarpOp};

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
        Group { lanes: Lanes::Aligned, mask: b.word(u64::MAX) }
    }

    pub fn sync(self, b: &mut Builder) {
        b.warp(Warp::Sync(self.lanes), &[self.mask]);
    }

    pub fn meet(self, b: &mut Builder, words: &[Value]) -> Meeting {
        Meeting(b.warp(Warp::Meet(self.lanes), &[&[self.mask], words].concat()))
    }

    fn ballot(self, b: &mut Builder, holds: Value) -> Value {
        let votes = b.warp(Warp::Vote(self.lanes), &[self.mask, holds]);
        b.and(votes, self.mask)
    }

    /// Those that have not exited.
    fn present(self, b: &mut Builder) -> Value {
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
    pub fn peek(self, b: &mut Builder, word: impl crate::ir::Operand, lane: Value) -> Value {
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
        let (lane, width) = (self.special(Special::LaneId), u64::from(self.plan.warp_size));
        let b = &mut self.b;
        let group = match masked {
            true => Group { lanes: Lanes::Masked, mask: sources[sources.len() - 1] },
            false => Group { lanes: Lanes::Converged, ..Group::whole_warp(b) },
        };
        match op {
            WarpOp::Sync => {
                group.sync(b);
                Vec::new()
            }
            WarpOp::Shuffle(mode) => {
                let (source, is_inside) = shuffle_source(b, mode, lane, width, sources[1], sources[2]);
                vec![group.meet(b, &sources[..1]).peek(b, 0, source), is_inside]
            }
            WarpOp::Vote(mode) => vec![vote(b, group, mode, sources[0])],
            WarpOp::Elect => {
                let leader = group.leader(b);
                vec![leader, b.eq(leader, lane)]
            }
            WarpOp::MatchAny | WarpOp::MatchAll => {
                let (present, equal) = (group.present(b), equal_lanes(b, group, width, sources[0]));
                let equal = b.and(equal, present);
                let are_all = b.eq(equal, present);
                vec![
                    if op == WarpOp::MatchAll { b.bits_if(are_all, Type::I32, present) } else { equal },
                    are_all,
                ]
            }
            WarpOp::Reduce(op) => {
                let Atomic::Integer(op) = memory::atomic(op, instruction.sources[0].ty) else {
                    unreachable!("`redux` takes integers")
                };
                let reduction = Reduction { op: Combine::Integer(op), extent: Extent::Whole };
                vec![b.warp(Warp::Reduce(group.lanes, reduction), &[group.mask, sources[0]])]
            }
        }
    }
}

/// The lane to read, which is this one if the lane that is named is not inside the segment.
fn shuffle_source(
    b: &mut Builder,
    mode: ShuffleMode,
    lane: Value,
    width: u64,
    operand: Value,
    control: Value,
) -> (Value, Value) {
    let (operand, clamp, above) = (b.and(operand, width - 1), b.and(control, width - 1), b.shr(control, 8));
    let segment = b.and(above, width - 1);
    let (first, within) = (b.and(lane, segment), b.not(segment));
    let reach = b.and(clamp, within);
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
        ShuffleMode::Up => b.compare(Compare::LessOrEqual { signed: true }, bound, named),
        _ => b.compare(Compare::LessOrEqual { signed: false }, named, bound),
    };
    (b.select(is_inside, named, lane), is_inside)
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
            let (none, all) = (is_absent(holds), is_absent(fails));
            b.or(none, all)
        }
    }
}

/// Written out for each lane: a loop would spend lavapipe 22's budget.
fn equal_lanes(b: &mut Builder, group: Group, width: u64, value: Value) -> Value {
    let words = super::bits::words(b, value);
    let (meeting, none) = (group.meet(b, &words), b.word(0));
    (0..width).fold(none, |lanes, other| {
        let other_lane = b.word(other);
        let theirs: Vec<_> = (0..words.len() as u64).map(|word| meeting.peek(b, word, other_lane)).collect();
        let theirs = b.pack(&theirs, 32);
        let is_equal = b.eq(theirs, value);
        let bit = b.bits_if(is_equal, Type::I32, 1 << other);
        b.or(lanes, bit)
    })
}
