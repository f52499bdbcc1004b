//! Logic, shifts, bit fields and moves.
//!
//! PTX manual: 9.7.8, "Logic and Shift Instructions"; from 9.7.1, `popc` to `bmsk`; and from 9.7.9, `mov` and `prmt`.

use crate::ir::{Binary, Builder, Op, Ternary, Type, Unary, Value, low_bits};
use crate::ptx::{self, BitOp, Instruction, Logic, PermuteMode};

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
        BitOp::Table { table, .. } => from_truth_table(b, table, &sources[..3]),
        BitOp::ShiftLeft => shift(b, Binary::ShiftLeft, x, sources[1]),
        BitOp::ShiftRight => shift(b, Binary::ShiftRight { signed: ty.is_signed() }, x, sources[1]),
        BitOp::Funnel { left, clamp } => {
            let amount = clamp_or_wrap(b, clamp, sources[2]);
            b.emit(Op::Ternary(Ternary::Funnel { left }), Type::I32, &[x, sources[1], amount])
        }
        BitOp::Count => {
            let counts: Vec<_> =
                words(b, x).into_iter().map(|word| b.unary(Unary::CountOnes, word)).collect();
            if let [low, high] = counts[..] { b.add(low, high) } else { counts[0] }
        }
        // Without a set bit the position is -1, so this is the width.
        BitOp::LeadingZeros => {
            let position = top_bit(b, x);
            let top = b.word(top);
            b.sub(top, position)
        }
        BitOp::FindTop { shift_amount } => {
            // In a negative number, it finds the highest zero.
            let sign = if ty.is_signed() { b.sar(x, top) } else { b.constant(b.f.ty(x), 0) };
            let significant = b.xor(x, sign);
            let position = top_bit(b, significant);
            let is_none = b.less(position, 0);
            let distance = b.xor(position, top);
            if shift_amount { b.select(is_none, position, distance) } else { position }
        }
        BitOp::Reverse => reverse(b, x),
        BitOp::Extract => extract(b, ty, x, sources[1], sources[2]),
        BitOp::Insert => {
            let position = field_bound(b, ty, sources[2]);
            let length = field_bound(b, ty, sources[3]);
            let ones = low_ones(b, b.f.ty(x), length);
            let mask = shift(b, Binary::ShiftLeft, ones, position);
            let field = shift(b, Binary::ShiftLeft, x, position);
            blend(b, mask, field, sources[1])
        }
        BitOp::Permute(mode) => {
            let selectors = mode.map_or(sources[2], |mode| mode_selectors(b, mode, sources[2]));
            b.emit(Op::Ternary(Ternary::Permute), Type::I32, &[x, sources[1], selectors])
        }
        BitOp::FindNth => find_nth(b, x, sources[1], sources[2]),
        BitOp::Extend { clamp } => {
            let position = b.word(0);
            let length = clamp_or_wrap(b, clamp, sources[1]);
            extract(b, ty, x, position, length)
        }
        BitOp::Mask { clamp } => {
            let position = clamp_or_wrap(b, clamp, x);
            let length = clamp_or_wrap(b, clamp, sources[1]);
            let ones = low_ones(b, Type::I32, length);
            shift(b, Binary::ShiftLeft, ones, position)
        }
    }
}

pub fn reverse(b: &mut Builder, x: Value) -> Value {
    let reversed: Vec<_> = words(b, x).into_iter().rev().map(|word| b.unary(Unary::Reverse, word)).collect();
    b.pack(&reversed, 32)
}

pub fn binary(logic: Logic) -> Binary {
    match logic {
        Logic::And => Binary::And,
        Logic::Or => Binary::Or,
        Logic::Xor => Binary::Xor,
    }
}

/// An amount under `.clamp` or `.wrap`.
pub fn clamp_or_wrap(b: &mut Builder, clamp: bool, amount: Value) -> Value {
    if clamp { b.umin(amount, 32) } else { b.and(amount, 31) }
}

/// `fns`, which counts set bits from `base`, upwards or downwards.
fn find_nth(b: &mut Builder, mask: Value, base: Value, offset: Value) -> Value {
    let downwards = b.less(offset, 0);
    let is_here = b.eq(offset, 0);
    let base = b.and(base, 31);

    // Counting downwards is counting upwards in the reversed word, where a position is 31 less its own.
    let reversed = b.unary(Unary::Reverse, mask);
    let flip = b.bits_if(downwards, Type::I32, 31);
    let negated = b.negate(offset);
    let bits = b.select(downwards, reversed, mask);
    let start = b.xor(base, flip);
    let distance = b.select(downwards, negated, offset);

    // An offset of zero asks for the first set bit among one: that at the base.
    let ahead = b.shr(bits, start);
    let all = b.word(u64::MAX);
    let considered = b.select(is_here, 1, all);
    let mut wanted = b.select(is_here, 1, distance);
    let mut bits = b.and(ahead, considered);
    let total = b.unary(Unary::CountOnes, bits);
    let is_missing = b.below(total, wanted);

    // A binary search, which skips the lower half if that has too few.
    let mut position = start;
    for half in [16, 8, 4, 2, 1] {
        let low = b.and(bits, (1 << half) - 1);
        let count = b.unary(Unary::CountOnes, low);
        let is_higher = b.below(count, wanted);
        let step = b.bits_if(is_higher, Type::I32, half);
        let passed = b.bits_if(is_higher, Type::I32, count);
        bits = b.shr(bits, step);
        position = b.add(position, step);
        wanted = b.sub(wanted, passed);
    }
    let found = b.xor(position, flip);
    b.select(is_missing, all, found)
}

/// A mode of `prmt` is four sets of ordinary selectors, of which two bits choose one.
fn mode_selectors(b: &mut Builder, mode: PermuteMode, control: Value) -> Value {
    let sets = match mode {
        PermuteMode::Forward => 0x6543_5432_4321_3210,
        PermuteMode::Backward => 0x0123_7012_6701_5670,
        PermuteMode::Replicate8 => 0x3333_2222_1111_0000,
        PermuteMode::ClampLeft => 0x3333_3222_3211_3210,
        PermuteMode::ClampRight => 0x3210_2210_1110_0000,
        PermuteMode::Replicate16 => 0x3232_1010_3232_1010,
    };
    let sets = b.constant(Type::I64, sets);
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
    let shifted = b.binary(op, x, amount);
    let is_within = b.below(amount, width);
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
    let is_low = b.eq(high_word, 0);
    let within = b.unary(Unary::TopBit, high_word);
    let high = b.add(within, 32);
    b.select(is_low, low, high)
}

/// The bits of `set` where the mask has ones, and of `clear` elsewhere.
pub fn blend(b: &mut Builder, mask: Value, set: Value, clear: Value) -> Value {
    let differences = b.xor(set, clear);
    let changed = b.and(mask, differences);
    b.xor(clear, changed)
}

/// `lop3`. Splits the truth table on one source at a time; constants fold away what it does not need.
fn from_truth_table(b: &mut Builder, table: u8, sources: &[Value]) -> Value {
    let Some((&first, rest)) = sources.split_first() else {
        return b.word(u64::from(table & 1).wrapping_neg());
    };
    let rows = 1 << rest.len();
    let all = low_bits(rows) as u8;
    let when_set = (table >> rows) & all;
    let when_clear = table & all;
    let set = from_truth_table(b, when_set, rest);
    let clear = from_truth_table(b, when_clear, rest);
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

/// `bfe`
fn extract(b: &mut Builder, ty: ptx::Type, x: Value, position: Value, length: Value) -> Value {
    let position = field_bound(b, ty, position);
    let length = field_bound(b, ty, length);
    let width = u64::from(ty.bits());
    let known_position = b.f.as_constant(position);
    let known_length = b.f.as_constant(length).filter(|&length| length > 0);
    if let Some(position) = known_position
        && let Some(length) = known_length
        && ty.is_signed()
        && position + length <= width
    {
        let raised = b.shl(x, width - position - length);
        return b.sar(raised, width - length);
    }
    let shifted = shift(b, Binary::ShiftRight { signed: ty.is_signed() }, x, position);
    if let Some(length) = known_length {
        return b.extend_from(shifted, length as u32, ty.is_signed());
    }
    let mask = low_ones(b, b.f.ty(x), length);
    let field = b.and(shifted, mask);
    if !ty.is_signed() {
        return field;
    }
    // Flipping the field's sign bit and then subtracting it extends the sign.
    let below_sign = b.shr(mask, 1);
    let sign = b.xor(mask, below_sign);
    let biased = b.xor(field, sign);
    b.sub(biased, sign)
}

/// `mov`, which may pack or unpack.
pub fn regroup(b: &mut Builder, instruction: &Instruction, sources: &[Value]) -> Vec<Value> {
    let results = instruction.results.len();
    if sources.len() > results {
        let piece_bits = instruction.sources[0].ty.bits();
        return sources.chunks(sources.len() / results).map(|pieces| b.pack(pieces, piece_bits)).collect();
    }
    let pieces_per_source = results / sources.len();
    if pieces_per_source == 1 {
        return sources.to_vec();
    }
    let piece_bits = instruction.results[0].ty.bits();
    let mut pieces = Vec::new();
    for &source in sources {
        for index in 0..pieces_per_source as u64 {
            pieces.push(b.field(source, index * u64::from(piece_bits), piece_bits, false));
        }
    }
    pieces
}
