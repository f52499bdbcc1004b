//! Logic, shifts and bit fields, mostly a bit at a time, as the manual has them.
//!
//! The manual's sections are "Logic and Shift Instructions", "Integer Arithmetic Instructions" for the bit fields,
//! and "Data Movement and Conversion Instructions" for `prmt`.

use ptxvk_ptx::{BitOp, Logic, PermuteMode, Type};
use smallvec::smallvec;

use crate::words::{Values, join, low, number};

pub fn logic(op: Logic, a: u64, b: u64) -> u64 {
    match op {
        Logic::And => a & b,
        Logic::Or => a | b,
        Logic::Xor => a ^ b,
    }
}

/// A shift or a length under `.clamp` or `.wrap`.
pub fn amount(value: u64, clamp: bool) -> u64 {
    if clamp { value.min(32) } else { value % 32 }
}

pub fn compute(op: BitOp, ty: Type, sources: &[u64]) -> Values {
    let [a, b, c, d] = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(0));
    let width = u64::from(ty.bits());
    let value = number(a, ty.bits(), ty.is_signed());
    let bit = |word: u64, index: u64| index < 64 && word >> index & 1 == 1;
    let build = |is_set: &dyn Fn(u64) -> bool| join((0..width).map(|index| is_set(index).into()), 1);
    // The hardware takes only the low 8 bits of a position or a length in the 32-bit forms.
    let bound = |operand: u64| if width == 32 { operand % 256 } else { operand };
    let field = |position: u64, length: u64| {
        let sign = ty.is_signed() && length > 0 && bit(a, (position + length - 1).min(width - 1));
        build(&|i| if i < length && position + i < width { bit(a, position + i) } else { sign })
    };
    smallvec![match op {
        BitOp::Logic(op) => logic(op, a, b),
        BitOp::Not => !a,
        BitOp::IsZero => (a == 0).into(),
        BitOp::Table { table, combine } => {
            let row = |i| join([c, b, a].map(|input| bit(input, i).into()), 1);
            let result = build(&|i| bit(table.into(), row(i)));
            return smallvec![result, combine.map_or(0, |op| logic(op, (result != 0).into(), d))];
        }
        BitOp::ShiftLeft => (value << b.min(width)) as u64,
        BitOp::ShiftRight => (value >> b.min(width)) as u64,
        BitOp::Funnel { left: true, clamp } => join([a, b], 32) << amount(c, clamp) >> 32,
        BitOp::Funnel { left: false, clamp } => join([a, b], 32) >> amount(c, clamp),
        BitOp::Count => a.count_ones().into(),
        BitOp::LeadingZeros => (0..width).rev().take_while(|&i| !bit(a, i)).count() as u64,
        BitOp::FindTop { shift_amount } => match (0..width).rev().find(|&i| bit(a, i) != (value < 0)) {
            Some(position) if shift_amount => width - 1 - position,
            found => found.unwrap_or(u64::MAX),
        },
        BitOp::Reverse => build(&|i| bit(a, width - 1 - i)),
        BitOp::Extract => field(bound(b), bound(c)),
        BitOp::Extend { clamp } => field(0, amount(b, clamp)),
        BitOp::Insert => build(&|i| {
            if (bound(c)..bound(c) + bound(d)).contains(&i) { bit(a, i - bound(c)) } else { bit(b, i) }
        }),
        BitOp::Mask { clamp } => {
            build(&|i| (amount(a, clamp)..amount(a, clamp) + amount(b, clamp)).contains(&i))
        }
        BitOp::Permute(mode) => join((0..4).map(|index| permuted(mode, join([a, b], 32), c, index)), 8),
        BitOp::FindNth => find_nth(a, b, number(c, 32, true)).unwrap_or(u64::MAX),
    }]
}

/// `fns`: the place of a set bit, so many up or down from the base.
fn find_nth(mask: u64, base: u64, offset: i128) -> Option<u64> {
    // The manual leaves a base past 31 open.
    let base = base % 32;
    let is_set = |&place: &u64| mask >> place & 1 == 1;
    match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        ..0 => (0..=base).rev().filter(is_set).nth(-offset as usize - 1),
    }
}

/// Byte `index` of the result of `prmt`.
fn permuted(mode: Option<PermuteMode>, bytes: u64, control: u64, index: u64) -> u64 {
    let choice = control % 4;
    let selector = match mode {
        None => control >> (4 * index) & 15,
        Some(PermuteMode::Forward) => choice + index,
        Some(PermuteMode::Backward) => (8 + choice - index) % 8,
        Some(PermuteMode::Replicate8) => choice,
        Some(PermuteMode::ClampLeft) => index.max(choice),
        Some(PermuteMode::ClampRight) => index.min(choice),
        Some(PermuteMode::Replicate16) => 2 * (choice % 2) + index % 2,
    };
    let byte = low(bytes >> (8 * (selector % 8)), 8);
    // The top bit of a selector asks for the byte's sign in all its bits.
    if selector >= 8 { byte / 0x80 * 0xff } else { byte }
}
