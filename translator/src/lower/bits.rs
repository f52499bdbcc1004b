//! Logic, shifts, bit fields and moves.

use crate::ir::{Binary, Builder, Op, Ternary, Type, Unary, Value, low_bits};
use crate::ptx::{self, BitOp, Destination, Instruction, Logic, PermuteMode};

pub fn lower(b: &mut Builder, op: BitOp, ty: ptx::Type, sources: &[Value]) -> Vec<Value> {
    let result = first_result(b, op, ty, sources);
    let BitOp::Table { combine: Some(logic), .. } = op else { return vec![result] };
    let is_nonzero = b.ne(result, 0);
    vec![result, b.binary(binary(logic), is_nonzero, sources[3])]
}

fn first_result(b: &mut Builder, op: BitOp, ty: ptx::Type, sources: &[Value]) -> Value {
    let x = sources[0];
    let top = u64::from(ty.bits() - 1);
    match op {
        BitOp::Logic(logic) => b.binary(binary(logic), x, sources[1]),
        BitOp::Not => b.not(x),
        BitOp::IsZero => {
            let is_zero = b.eq(x, 0);
            b.bits_if(is_zero, b.f.ty(x), 1)
        }
        BitOp::Table { table, .. } => look_up(b, table, &sources[..3]),
        BitOp::ShiftLeft => shift(b, Binary::ShiftLeft, x, sources[1]),
        BitOp::ShiftRight => shift(b, Binary::ShiftRight { signed: ty.is_signed() }, x, sources[1]),
        BitOp::Funnel { left, clamp } => {
            let amount = bounded(b, clamp, sources[2]);
            b.emit(Op::Ternary(Ternary::Funnel { left }), Type::I32, &[x, sources[1], amount])
        }
        BitOp::Count => {
            let counts: Vec<_> =
                words(b, x).into_iter().map(|word| b.unary(Unary::CountOnes, word)).collect();
            counts[1..].iter().fold(counts[0], |total, &count| b.add(total, count))
        }
        BitOp::LeadingZeros => {
            let (position, top) = (top_bit(b, x), b.word(top));
            b.sub(top, position)
        }
        BitOp::FindTop { shift_amount } => {
            let sign = if ty.is_signed() { b.sar(x, top) } else { b.constant(b.f.ty(x), 0) };
            let significant = b.xor(x, sign);
            let position = top_bit(b, significant);
            let (is_none, distance) = (b.less(position, 0), b.xor(position, top));
            if shift_amount { b.select(is_none, position, distance) } else { position }
        }
        BitOp::Reverse => {
            let reversed: Vec<_> =
                words(b, x).into_iter().rev().map(|word| b.unary(Unary::Reverse, word)).collect();
            b.pack(&reversed, 32)
        }
        BitOp::Extract => extract(b, ty, x, sources[1], sources[2]),
        BitOp::Insert => {
            let (position, length) = (field_bound(b, ty, sources[2]), field_bound(b, ty, sources[3]));
            let ones = low_ones(b, b.f.ty(x), length);
            let (mask, field) =
                (shift(b, Binary::ShiftLeft, ones, position), shift(b, Binary::ShiftLeft, x, position));
            blend(b, mask, field, sources[1])
        }
        BitOp::Permute(mode) => {
            let selectors = mode.map_or(sources[2], |mode| mode_selectors(b, mode, sources[2]));
            b.emit(Op::Ternary(Ternary::Permute), Type::I32, &[x, sources[1], selectors])
        }
        BitOp::FindNth => find_nth(b, x, sources[1], sources[2]),
        BitOp::Extend { clamp } => {
            let (position, length) = (b.word(0), bounded(b, clamp, sources[1]));
            extract(b, ty, x, position, length)
        }
        BitOp::Mask { clamp } => {
            let (position, length) = (bounded(b, clamp, x), bounded(b, clamp, sources[1]));
            let ones = low_ones(b, Type::I32, length);
            shift(b, Binary::ShiftLeft, ones, position)
        }
    }
}

pub fn binary(logic: Logic) -> Binary {
    match logic {
        Logic::And => Binary::And,
        Logic::Or => Binary::Or,
        Logic::Xor => Binary::Xor,
    }
}

/// An amount under `.clamp` or `.wrap`.
pub fn bounded(b: &mut Builder, clamp: bool, amount: Value) -> Value {
    if clamp { b.umin(amount, 32) } else { b.and(amount, 31) }
}

/// Counts set bits from `base`, upwards or downwards, by halving the word five times.
fn find_nth(b: &mut Builder, mask: Value, base: Value, offset: Value) -> Value {
    let (downwards, is_here, base) = (b.less(offset, 0), b.eq(offset, 0), b.and(base, 31));
    let (reversed, flip, negated) =
        (b.unary(Unary::Reverse, mask), b.bits_if(downwards, Type::I32, 31), b.negate(offset));
    let (bits, start, distance) =
        (b.select(downwards, reversed, mask), b.xor(base, flip), b.select(downwards, negated, offset));
    let (ahead, all) = (b.shr(bits, start), b.word(u64::MAX));
    let (considered, mut wanted) = (b.select(is_here, 1, all), b.select(is_here, 1, distance));
    let mut bits = b.and(ahead, considered);
    let total = b.unary(Unary::CountOnes, bits);
    let (is_missing, mut position) = (b.below(total, wanted), start);
    for half in [16, 8, 4, 2, 1] {
        let low = b.and(bits, (1 << half) - 1);
        let count = b.unary(Unary::CountOnes, low);
        let is_higher = b.below(count, wanted);
        let (step, passed) = (b.bits_if(is_higher, Type::I32, half), b.bits_if(is_higher, Type::I32, count));
        (bits, position, wanted) = (b.shr(bits, step), b.add(position, step), b.sub(wanted, passed));
    }
    let found = b.xor(position, flip);
    b.select(is_missing, all, found)
}

/// A mode of `prmt` is four sets of ordinary selectors, of which two bits choose one.
fn mode_selectors(b: &mut Builder, mode: PermuteMode, control: Value) -> Value {
    let sets = b.constant(
        Type::I64,
        match mode {
            PermuteMode::Forward => 0x6543_5432_4321_3210,
            PermuteMode::Backward => 0x0123_7012_6701_5670,
            PermuteMode::Replicate8 => 0x3333_2222_1111_0000,
            PermuteMode::ClampLeft => 0x3333_3222_3211_3210,
            PermuteMode::ClampRight => 0x3210_2210_1110_0000,
            PermuteMode::Replicate16 => 0x3232_1010_3232_1010,
        },
    );
    let choice = b.and(control, 3);
    let position = b.shl(choice, 4);
    b.field(sets, position, 16, false)
}

/// PTX clamps the amount, where Vulkan gives an undefined value.
fn shift(b: &mut Builder, op: Binary, x: Value, amount: Value) -> Value {
    let width = u64::from(b.f.ty(x).bits());
    if op == (Binary::ShiftRight { signed: true }) {
        let amount = b.umin(amount, width - 1);
        return b.sar(x, amount);
    }
    let (shifted, is_within) = (b.binary(op, x, amount), b.below(amount, width));
    b.bits_if(is_within, b.f.ty(x), shifted)
}

/// Vulkan's bit scans take 32 bits only.
pub fn words(b: &mut Builder, x: Value) -> Vec<Value> {
    if b.f.ty(x) == Type::I64 { vec![b.low_word(x), b.high_word(x)] } else { vec![x] }
}

fn top_bit(b: &mut Builder, x: Value) -> Value {
    let words = words(b, x);
    let low = b.unary(Unary::TopBit, words[0]);
    let Some(&high_word) = words.get(1) else { return low };
    let (is_low, within) = (b.eq(high_word, 0), b.unary(Unary::TopBit, high_word));
    let high = b.add(within, 32);
    b.select(is_low, low, high)
}

/// The bits of `set` where the mask has ones, and of `clear` elsewhere.
pub fn blend(b: &mut Builder, mask: Value, set: Value, clear: Value) -> Value {
    let differences = b.xor(set, clear);
    let changed = b.and(mask, differences);
    b.xor(clear, changed)
}

/// Splits the truth table on one source at a time; constants fold away what it does not need.
fn look_up(b: &mut Builder, table: u8, sources: &[Value]) -> Value {
    let Some((&first, rest)) = sources.split_first() else {
        return b.word(u64::from(table & 1).wrapping_neg());
    };
    let rows = 1 << rest.len();
    let all = low_bits(rows) as u8;
    let (when_set, when_clear) = (table >> rows & all, table & all);
    let (set, clear) = (look_up(b, when_set, rest), look_up(b, when_clear, rest));
    if when_set == when_clear {
        set
    } else if when_set ^ when_clear == all {
        b.xor(first, clear)
    } else if when_clear & !when_set == 0 {
        let added = b.and(first, set);
        b.or(added, clear)
    } else if when_set & !when_clear == 0 {
        let not_first = b.not(first);
        let added = b.and(not_first, clear);
        b.or(added, set)
    } else {
        blend(b, first, set, clear)
    }
}

fn low_ones(b: &mut Builder, ty: Type, count: Value) -> Value {
    let one = b.constant(ty, 1);
    let bit = shift(b, Binary::ShiftLeft, one, count);
    b.sub(bit, 1)
}

/// A position or a length. The manual takes its low 8 bits; the hardware does so in the 32-bit forms only.
fn field_bound(b: &mut Builder, ty: ptx::Type, value: Value) -> Value {
    if ty.bits() == 32 { b.and(value, 0xff) } else { b.umin(value, 0xff) }
}

fn extract(b: &mut Builder, ty: ptx::Type, x: Value, position: Value, length: Value) -> Value {
    let (position, length) = (field_bound(b, ty, position), field_bound(b, ty, length));
    let width = u64::from(ty.bits());
    let known = (b.f.as_constant(position), b.f.as_constant(length));
    if let (Some(position), Some(length @ 1..)) = known
        && ty.is_signed()
        && position + length <= width
    {
        let raised = b.shl(x, width - position - length);
        return b.sar(raised, width - length);
    }
    let shifted = shift(b, Binary::ShiftRight { signed: ty.is_signed() }, x, position);
    if let (_, Some(length @ 1..)) = known {
        return b.extend_from(shifted, length as u32, ty.is_signed());
    }
    let mask = low_ones(b, b.f.ty(x), length);
    let field = b.and(shifted, mask);
    if !ty.is_signed() {
        return field;
    }
    let below_sign = b.shr(mask, 1);
    let sign = b.xor(mask, below_sign);
    let biased = b.xor(field, sign);
    b.sub(biased, sign)
}

/// What `setp` and `set` write, given the outcome in each lane. Each is joined with a third predicate; with one
/// lane, a second result gets the opposite outcome.
pub fn outcomes(
    b: &mut Builder,
    holds: &[Value],
    combine: Option<(Logic, Value)>,
    results: &[Destination],
) -> Vec<Value> {
    let mut outcomes = holds.to_vec();
    if results.len() > holds.len() {
        outcomes.push(b.not(holds[0]));
    }
    if let Some((logic, other)) = combine {
        outcomes.iter_mut().for_each(|outcome| *outcome = b.binary(binary(logic), *outcome, other));
    }
    let ty = results[0].ty;
    if ty == ptx::Type::Pred {
        return outcomes;
    }
    let truth = ty.format().map_or(u64::MAX, |format| format.power_of_two(0));
    let lanes: Vec<_> = outcomes.into_iter().map(|outcome| b.bits_if(outcome, Type::I32, truth)).collect();
    vec![b.pack(&lanes, ty.bits() / holds.len() as u32)]
}

/// `mov`, which may pack or unpack.
pub fn regroup(b: &mut Builder, instruction: &Instruction, sources: &[Value]) -> Vec<Value> {
    let (count, bits) = (instruction.results.len(), instruction.results[0].ty.bits());
    if sources.len() > count {
        return sources
            .chunks(sources.len() / count)
            .map(|pieces| b.pack(pieces, instruction.sources[0].ty.bits()))
            .collect();
    }
    let each = count / sources.len();
    let piece = |index: usize| match each {
        1 => sources[index],
        _ => b.field(sources[index / each], (index % each) as u64 * u64::from(bits), bits, false),
    };
    (0..count).map(piece).collect()
}
