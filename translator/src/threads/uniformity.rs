//! Where differences between the threads of a block, or of a warp, come from.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Anchors;
use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::ir::{
    Binary, Builder, Compare, Extent, Function, Input, Memory, Op, Reduction, Unary, Value, Warp, low_bits,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Block,
    /// With its number of lanes.
    Warp(u32),
}

pub struct Uniformity {
    level: Level,
    /// Values that are the same in a whole warp although their arguments are not, such as the warp's number.
    settled: EntitySet<Value>,
}

impl Uniformity {
    /// Moves the settled values to the entry, where all lanes compute them.
    pub fn new(f: &mut Function, level: Level) -> Uniformity {
        let mut settled = EntitySet::new();
        if let Level::Warp(width) = level {
            let order = Cfg::new(f).order;
            let code: Vec<_> = f.code_of(&order).collect();
            settled = settled_values(&Builder::new(f, f.entry), &code, width);
            let mut hoisted = settled.clone();
            for &value in code.iter().rev() {
                if hoisted.contains(value) {
                    hoisted.extend(f.args(value).iter().copied());
                }
            }
            order.iter().for_each(|&block| f.blocks[block].code.retain(|&value| !hoisted.contains(value)));
            f.blocks[f.entry].code.splice(0..0, code.into_iter().filter(|&value| hoisted.contains(value)));
        }
        Uniformity { level, settled }
    }

    /// A plain load from one address gives all threads one value, since otherwise it would race.
    pub fn source(&self, f: &Function, value: Value) -> Source {
        match f.op(value) {
            _ if self.settled.contains(value) => Source::Stops,
            Op::Warp(Warp::Meet(_) | Warp::Vote(_)) if self.level != Level::Block => Source::Gathers,
            Op::Warp(Warp::Reduce(_, Reduction { extent: Extent::Whole, .. }))
                if self.level != Level::Block && f.as_constant(f.args(value)[0]) == Some(low_bits(32)) =>
            {
                Source::Gathers
            }
            Op::Warp(Warp::Reduce(..)) | Op::Reduce(_) => Source::Starts,
            Op::Input(Input::ThreadIndex | Input::Subgroup | Input::SubgroupLane) => Source::Starts,
            Op::Atomic(..)
            | Op::Warp(Warp::Meet(_) | Warp::Vote(_))
            | Op::Shuffle
            | Op::ShuffleXor
            | Op::Ballot => Source::Starts,
            Op::Matrix(_) | Op::Cooperative(_) => Source::Starts,
            Op::Load(access) if access.order.is_strong() => Source::Starts,
            op if op.access().is_some_and(|access| access.memory == Memory::Local) => Source::Starts,
            _ => Source::Passes,
        }
    }

    pub fn divergence(&self, f: &Function, cfg: &Cfg) -> Divergence {
        Divergence::new(f, cfg, &Loops::new(cfg), |value| self.source(f, value))
    }
}

/// A barrier also counts as divergent if its number is.
pub fn anchors_are_uniform(f: &Function, cfg: &Cfg, divergence: &Divergence, which: Anchors) -> bool {
    cfg.order.iter().all(|&block| {
        let mut anchors = f.blocks[block].code.iter().filter(|&&value| which.include(f.op(value)));
        anchors.all(|&anchor| {
            !divergence.blocks.contains(block)
                && (f.op(anchor) != Op::Barrier || !divergence.values.contains(anchor))
        })
    })
}

/// Follows, through what is computed from inputs alone, the bits that may differ between a warp's lanes.
fn settled_values(b: &Builder, code: &[Value], width: u32) -> EntitySet<Value> {
    let (mut varying, mut settled) = (SecondaryMap::<Value, Option<u64>>::new(), EntitySet::new());
    for &value in code {
        let of = |&arg: &Value| match b.f.op(arg) {
            Op::Input(Input::ThreadIndex) => Some(u64::from(width - 1)),
            op if op.is_floating() => Some(0),
            _ => varying[arg],
        };
        let is_integer = matches!(b.f.op(value), Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select);
        let Some(args) = b.f.args(value).iter().map(of).collect::<Option<Vec<_>>>() else { continue };
        if is_integer && b.f.is_harmless(value) {
            let any_varies = args.iter().any(|&bits| bits != 0);
            let bits = if any_varies { varying_bits(b, value, &args) & b.possible_bits(value) } else { 0 };
            varying[value] = Some(bits);
            settled.extend((any_varies && bits == 0).then_some(value));
        }
    }
    settled
}

fn varying_bits(b: &Builder, value: Value, varying: &[u64]) -> u64 {
    let (args, any) = (b.f.args(value), varying.iter().fold(0, |any, bits| any | bits));
    // The lanes' numbers lie within one aligned range of this mask.
    let range = low_bits(u64::BITS - any.leading_zeros());
    let constant = args.get(1).and_then(|&arg| b.f.as_constant(arg));
    let starts_range = |side: usize| varying[side] == 0 && b.possible_bits(args[side]) & range == 0;
    let ends_range = |side: usize| b.f.as_constant(args[side]).is_some_and(|bits| bits & range == range);
    let has_no_sign = any >> (b.f.ty(args[0]).bits().max(1) - 1) == 0;
    match (b.f.op(value), constant) {
        (Op::Unary(Unary::Not | Unary::ZeroExtend | Unary::Truncate), _) => any,
        (Op::Unary(Unary::SignExtend), _) if has_no_sign => any,
        (Op::Binary(Binary::And | Binary::Or | Binary::Xor), _) => any,
        (Op::Binary(Binary::Add), _) if b.possible_bits(args[0]) & b.possible_bits(args[1]) & range == 0 => {
            any
        }
        (Op::Binary(Binary::Subtract), _) if starts_range(1) => any,
        (Op::Binary(Binary::ShiftLeft), Some(amount @ ..64)) => any << amount,
        (Op::Binary(Binary::ShiftRight { .. }), Some(amount @ ..64)) if has_no_sign => any >> amount,
        (Op::Binary(Binary::Remainder), _) if starts_range(1) => range,
        (Op::Binary(Binary::Divide { signed: false }), _) if starts_range(1) => 0,
        (Op::Compare(Compare::Less { .. }), _) if has_no_sign && (starts_range(1) || ends_range(0)) => 0,
        (Op::Compare(Compare::LessOrEqual { .. }), _)
            if has_no_sign && (starts_range(0) || ends_range(1)) =>
        {
            0
        }
        _ => u64::MAX,
    }
}
