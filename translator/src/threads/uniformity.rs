//! Where differences between the threads of a block, or of a warp, come from.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::ir::{
    ALL_LANES, Binary, Builder, Class, Compare, Extent, Function, Input, Matrix, Memory, Op, Unary, Value,
    Warp, low_bits,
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
    per_warp: EntitySet<Value>,
}

impl Uniformity {
    pub fn of_block() -> Uniformity {
        Uniformity { level: Level::Block, per_warp: EntitySet::new() }
    }

    /// For a warp, this moves to the entry the values that are the same in all its lanes only by their arithmetic. They
    /// count as uniform everywhere, so all lanes must compute them.
    pub fn new(f: &mut Function, level: Level) -> Uniformity {
        let Level::Warp(width) = level else { return Uniformity::of_block() };
        let order = Cfg::new(f).order;
        let code: Vec<_> = f.code_of(&order).collect();
        let per_warp = per_warp_values(&Builder::new(f, f.entry), &code, width);

        let mut hoisted = per_warp.clone();
        for &value in code.iter().rev() {
            if hoisted.contains(value) {
                hoisted.extend(f.args(value).iter().copied());
            }
        }
        for block in order {
            f.blocks[block].code.retain(|&value| !hoisted.contains(value));
        }
        f.blocks[f.entry].code.splice(0..0, code.into_iter().filter(|&value| hoisted.contains(value)));
        Uniformity { level, per_warp }
    }

    pub fn source(&self, f: &Function, value: Value) -> Source {
        if self.per_warp.contains(value) {
            return Source::AlwaysUniform;
        }
        let op = f.op(value);
        let is_per_thread = match op {
            Op::Warp(warp) => return self.source_of_warp(f, value, warp),
            Op::Input(input) => input.is_per_thread(),
            // A plain load from one address gives all threads one value, since otherwise it would race.
            Op::Load(access) => access.order.is_strong() || access.memory == Memory::Local,
            Op::Store(access) => access.memory == Memory::Local,
            Op::Matrix(Matrix::IsWholeBlock) => false,
            _ => match op.class() {
                Class::Access | Class::Matrix | Class::Warp | Class::Subgroup => true,
                Class::Floating | Class::Move | Class::Arithmetic => false,
                Class::Synchronisation | Class::Marker => false,
            },
        };
        if is_per_thread { Source::Divergent } else { Source::AsOperands }
    }

    fn source_of_warp(&self, f: &Function, value: Value, op: Warp) -> Source {
        let is_same_in_warp = match op {
            Warp::Meet(_) | Warp::Vote(_) => true,
            Warp::Reduce(_, reduction) => {
                reduction.extent == Extent::Whole && f.as_constant(f.args(value)[0]) == Some(ALL_LANES)
            }
            Warp::Sync(_) | Warp::Peek | Warp::Yield | Warp::Await => return Source::AsOperands,
        };
        if is_same_in_warp && self.level != Level::Block {
            Source::UniformIfConverged
        } else {
            Source::Divergent
        }
    }

    pub fn divergence(&self, f: &Function, cfg: &Cfg) -> Divergence {
        Divergence::new(f, cfg, &Loops::new(cfg), |value| self.source(f, value))
    }
}

/// Where the threads of a block may differ, or have parted.
pub fn divergence_in_block(f: &Function, cfg: &Cfg) -> Divergence {
    Uniformity::of_block().divergence(f, cfg)
}

/// Where the lanes of a warp may differ, or have parted.
pub fn divergence_in_warps(f: &mut Function, warp_size: u32) -> Divergence {
    Uniformity::new(f, Level::Warp(warp_size)).divergence(f, &Cfg::new(f))
}

/// Follows, through what is computed from inputs alone, the bits that may differ between a warp's lanes.
fn per_warp_values(b: &Builder, code: &[Value], width: u32) -> EntitySet<Value> {
    let mut varying = SecondaryMap::<Value, Option<u64>>::new();
    let mut per_warp = EntitySet::new();
    for &value in code {
        let varying_in = |&arg: &Value| match b.f.op(arg) {
            Op::Input(Input::ThreadIndex) => Some(u64::from(width - 1)),
            op if op.is_floating() => Some(0),
            _ => varying[arg],
        };
        let is_integer = matches!(b.f.op(value), Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select);
        let Some(args) = b.f.args(value).iter().map(varying_in).collect::<Option<Vec<_>>>() else { continue };
        if is_integer && b.f.is_harmless(value) {
            let any_varies = args.iter().any(|&bits| bits != 0);
            let bits = if any_varies { varying_bits(b, value, &args) & b.possible_bits(value) } else { 0 };
            varying[value] = Some(bits);
            if any_varies && bits == 0 {
                per_warp.insert(value);
            }
        }
    }
    per_warp
}

/// The bits of a result that may differ between lanes, from those of its arguments.
fn varying_bits(b: &Builder, value: Value, varying: &[u64]) -> u64 {
    let args = b.f.args(value);
    let any = varying.iter().fold(0, |any, bits| any | bits);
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
        // Nothing carries out of the range, here and in the difference.
        (Op::Binary(Binary::Add), _) if b.possible_bits(args[0]) & b.possible_bits(args[1]) & range == 0 => {
            any
        }
        (Op::Binary(Binary::Subtract), _) if starts_range(1) => any,
        (Op::Binary(Binary::ShiftLeft), Some(amount @ ..64)) => any << amount,
        (Op::Binary(Binary::ShiftRight { .. }), Some(amount @ ..64)) if has_no_sign => any >> amount,
        // No multiple of such a divisor, nor such a limit, falls inside the range.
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
