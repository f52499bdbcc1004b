//! Constant folding and the identities of integer arithmetic.
//!
//! Drivers do all this again. It is done here so that later passes see constant addresses and plain
//! conditions, and so that the masks and guards that PTX's rules call for vanish where they are idle.

use super::*;

/// How far a rule looks into the expression behind a value.
const DEPTH: u32 = 6;
/// The most lanes that Vulkan allows in a subgroup.
const WIDEST_SUBGROUP: u32 = 128;

impl Builder<'_> {
    /// A simpler value that equals the operation, if one is known.
    pub fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Unary(op), &[a]) => self.fold_unary(op, ty, a),
            (Op::Binary(op), &[a, b]) => self.fold_binary(op, ty, a, b),
            (Op::Compare(op), &[a, b]) => self.fold_compare(op, a, b).map(|holds| self.boolean(holds)),
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b),
            _ => None,
        }
    }

    /// The operation and the arguments of a value, for matching.
    fn shape(&self, value: Value) -> (Op, Values) {
        (self.f.op(value), self.f.args(value).iter().map(|&arg| self.f.resolve(arg)).collect())
    }

    /// `(op, x, c)` if the value is a binary operation whose right side is a constant.
    pub fn with_constant(&self, value: Value) -> Option<(Binary, Value, u64)> {
        let (Op::Binary(op), args) = self.shape(value) else { return None };
        Some((op, args[0], self.f.as_constant(args[1])?))
    }

    fn fold_unary(&mut self, op: Unary, ty: Type, a: Value) -> Option<Value> {
        if let Some(bits) = self.f.as_constant(a) {
            let word = bits as u32;
            return Some(self.constant(
                ty,
                match op {
                    Unary::Not => !bits,
                    Unary::CountOnes => word.count_ones().into(),
                    Unary::TopBit => word.checked_ilog2().unwrap_or(u32::MAX).into(),
                    Unary::Reverse => word.reverse_bits().into(),
                    Unary::SignExtend => word as i32 as u64,
                    Unary::ZeroExtend | Unary::Truncate => bits,
                },
            ));
        }
        match (op, self.shape(a)) {
            (Unary::Not, (Op::Unary(Unary::Not), args)) => Some(args[0]),
            (Unary::Not, (Op::Compare(compare), args)) => Some(match compare {
                Compare::Equal => self.ne(args[0], args[1]),
                Compare::NotEqual => self.eq(args[0], args[1]),
                Compare::Less { signed } => self.compare(Compare::LessOrEqual { signed }, args[1], args[0]),
                Compare::LessOrEqual { signed } => self.compare(Compare::Less { signed }, args[1], args[0]),
            }),
            (Unary::SignExtend, _) if self.possible_bits(a) >> 31 == 0 => Some(self.widen(a)),
            (Unary::Truncate, _) if self.narrows(a, DEPTH) => Some(self.narrow(a)),
            _ => None,
        }
    }

    /// Whether the low word of a 64-bit value follows from 32-bit values alone. Compilers compute the
    /// addresses of shared and local memory in 64 bits.
    fn narrows(&self, value: Value, depth: u32) -> bool {
        match self.shape(value) {
            (Op::Const(_) | Op::Unary(Unary::ZeroExtend | Unary::SignExtend), _) => true,
            _ if depth == 0 => false,
            (
                Op::Binary(Binary::Add | Binary::Subtract | Binary::Multiply | Binary::And | Binary::Or),
                args,
            ) => args.iter().all(|&arg| self.narrows(arg, depth - 1)),
            (Op::Binary(Binary::ShiftLeft), args) => self
                .f
                .as_constant(args[1])
                .is_some_and(|amount| amount >= 32 || self.narrows(args[0], depth - 1)),
            _ => false,
        }
    }

    fn narrow(&mut self, value: Value) -> Value {
        match self.shape(value) {
            (Op::Const(bits), _) => self.word(bits),
            (Op::Binary(Binary::ShiftLeft), args) if self.f.as_constant(args[1]) >= Some(32) => self.word(0),
            (Op::Binary(op), args) => {
                let left = self.narrow(args[0]);
                let right = if op == Binary::ShiftLeft { args[1] } else { self.narrow(args[1]) };
                self.binary(op, left, right)
            }
            (_, args) => args[0],
        }
    }

    fn fold_binary(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let constant = match (self.f.as_constant(a), self.f.as_constant(b)) {
            (Some(a), Some(b)) => return evaluate(op, ty, a, b).map(|bits| self.constant(ty, bits)),
            (Some(_), None) if matches!(op, Add | Multiply | And | Or | Xor) => {
                return Some(self.binary(op, b, a));
            }
            (None, Some(constant)) => constant,
            _ if a == b && matches!(op, And | Or) => return Some(a),
            _ if a == b && matches!(op, Subtract | Xor) => return Some(self.constant(ty, 0)),
            _ if op == Or => return self.rejoin(a, b),
            _ => return None,
        };
        if matches!(op, And | ShiftRight { .. })
            && let Some(chosen) = self.in_both_arms(op, a, b)
        {
            return Some(chosen);
        }
        let possible = self.possible_bits(a);
        match (op, constant) {
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight { .. }, 0)
            | (Multiply | Divide { .. }, 1) => Some(a),
            (Multiply, 0) | (Remainder, 1) => Some(self.constant(ty, 0)),
            (And, _) if possible & constant == 0 => Some(self.constant(ty, 0)),
            (And, _) if possible & !constant == 0 => Some(a),
            (Minimum { signed: false }, _) if possible <= constant => Some(a),
            (Or, _) if constant == ty.all_ones() => Some(b),
            (Xor, _) if constant == ty.all_ones() => Some(self.not(a)),
            (Subtract, _) => Some(self.add(a, constant.wrapping_neg())),
            (Multiply, _) if constant.is_power_of_two() => Some(self.shl(a, u64::from(constant.ilog2()))),
            (Remainder, _) if possible < constant => Some(a),
            (Remainder, _) if constant.is_power_of_two() => Some(self.and(a, constant - 1)),
            (Divide { signed: false }, _) if constant.is_power_of_two() => {
                Some(self.shr(a, u64::from(constant.ilog2())))
            }
            (ShiftRight { signed: true }, _) if possible >> (ty.bits() - 1) == 0 => {
                Some(self.shr(a, constant))
            }
            (ShiftRight { signed: false }, ..64) if possible >> constant == 0 => Some(self.constant(ty, 0)),
            (ShiftRight { signed: false }, ..64)
                if let Some(term) = self.only_term_in(a, u64::MAX << constant) =>
            {
                Some(self.shr(term, constant))
            }
            (ShiftRight { signed: false }, ..64) => match self.with_constant(a)? {
                (ShiftLeft, x, amount)
                    if amount == constant && self.possible_bits(x) <= ty.all_ones() >> amount =>
                {
                    Some(x)
                }
                _ => None,
            },
            (ShiftLeft, ..32) if possible <= low_bits(32) >> constant => self.in_low_word(op, a, constant),
            (Multiply, _) if possible <= low_bits(32) / constant => self.in_low_word(op, a, constant),
            (And, _) if let Some(term) = self.only_term_in(a, constant) => Some(self.and(term, constant)),
            (Add | And | Or | Xor, _) => match self.with_constant(a)? {
                (inner, x, first) if inner == op => {
                    Some(self.binary(op, x, evaluate(op, ty, first, constant)?))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// `%tid` is a choice by the block's size, which the driver makes. Folding its usual arm shows that driver that
    /// `%tid.x / 32` is the subgroup's number, and so the same in all lanes.
    fn in_both_arms(&mut self, op: Binary, choice: Value, operand: Value) -> Option<Value> {
        let (Op::Select, args) = self.shape(choice) else { return None };
        let is_nested = args[1..].iter().any(|&arm| self.f.op(arm) == Op::Select);
        if is_nested || !self.follows_from_block_size(args[0], DEPTH) {
            return None;
        }
        let usual = self.fold_binary(op, self.f.ty(choice), args[1], operand)?;
        let other = self.binary(op, args[2], operand);
        Some(self.select(args[0], usual, other))
    }

    fn follows_from_block_size(&self, value: Value, depth: u32) -> bool {
        match self.shape(value) {
            (Op::Const(_) | Op::Input(Input::BlockSize(_)), _) => true,
            (Op::Binary(_) | Op::Compare(_), args) if depth > 0 => {
                args.iter().all(|&arg| self.follows_from_block_size(arg, depth - 1))
            }
            _ => false,
        }
    }

    /// Scales an extended word before it is extended, for a result that fits. A GPU adds such an offset to a base
    /// for nothing.
    fn in_low_word(&mut self, op: Binary, a: Value, constant: u64) -> Option<Value> {
        let (Op::Unary(Unary::ZeroExtend), args) = self.shape(a) else { return None };
        let scaled = self.binary(op, args[0], constant);
        Some(self.widen(scaled))
    }

    /// The one side of an `Or` that has any of these bits.
    fn only_term_in(&self, value: Value, bits: u64) -> Option<Value> {
        let (Op::Binary(Binary::Or), args) = self.shape(value) else { return None };
        (0..2).find(|&side| self.possible_bits(args[1 - side]) & bits == 0).map(|side| args[side])
    }

    /// The value whose two words are joined again here, as after passing through a variable of words.
    fn rejoin(&self, low: Value, high: Value) -> Option<Value> {
        let under = |value, op| {
            Some(self.shape(value)).filter(|shape| shape.0 == Op::Unary(op)).map(|shape| shape.1[0])
        };
        let whole = |word| under(under(word, Unary::ZeroExtend)?, Unary::Truncate);
        let (Binary::ShiftLeft, high, 32) = self.with_constant(high)? else { return None };
        let (Binary::ShiftRight { .. }, source, 32) = self.with_constant(whole(high)?)? else { return None };
        whole(low).filter(|&other| other == source)
    }

    /// The bits that may be set in a value.
    pub fn possible_bits(&self, value: Value) -> u64 {
        self.bits_within(value, DEPTH)
    }

    fn bits_within(&self, value: Value, depth: u32) -> u64 {
        let all = self.f.ty(value).all_ones();
        let (op, args) = self.shape(value);
        let of = |index: usize| self.bits_within(args[index], depth - 1);
        let amount = || self.f.as_constant(args[1]).filter(|&amount| amount < 64);
        match op {
            Op::Const(bits) => bits,
            Op::Load(access) => low_bits(8 * u32::from(access.bytes)),
            Op::Input(Input::ThreadIndex) => {
                // The lanes that pad a block to whole subgroups have indices too.
                let threads = self.f.threads().unwrap_or(crate::limits::BLOCK_THREADS);
                up_to(u64::from(threads.max(WIDEST_SUBGROUP) - 1))
            }
            Op::Input(Input::Workgroup(_)) if self.f.small_grid => u64::from(crate::limits::SMALL_GRID - 1),
            _ if depth == 0 => all,
            Op::Unary(Unary::ZeroExtend | Unary::Truncate) => of(0) & all,
            Op::Binary(Binary::And) => of(0) & of(1),
            Op::Binary(Binary::Or | Binary::Xor) => of(0) | of(1),
            Op::Binary(Binary::ShiftLeft) => amount().map_or(all, |amount| (of(0) << amount) & all),
            Op::Binary(Binary::ShiftRight { signed: false }) => {
                amount().map_or(all, |amount| of(0) >> amount)
            }
            Op::Binary(Binary::Add) => {
                let a = of(0);
                let b = of(1);
                let top = a.checked_add(b).map_or(64, |sum| 64 - sum.leading_zeros());
                let bottom = (a | b).trailing_zeros();
                if a & b == 0 { a | b } else { low_bits(top) & !low_bits(bottom) & all }
            }
            Op::Binary(Binary::Multiply) => {
                let a = of(0);
                let b = of(1);
                low_bits(128 - a.leading_zeros() - b.leading_zeros())
                    & !low_bits(a.trailing_zeros() + b.trailing_zeros())
                    & all
            }
            Op::Binary(Binary::Remainder) => up_to(of(0).min(of(1))),
            Op::Binary(Binary::Divide { signed: false }) => up_to(of(0)),
            Op::Unary(Unary::SignExtend) => of(0) as i32 as u64,
            Op::Select => of(1) | of(2),
            Op::Unary(Unary::CountOnes) => low_bits(6),
            Op::Binary(Binary::Minimum { signed: false }) => up_to(of(0).min(of(1))),
            Op::Binary(Binary::Minimum { .. } | Binary::Maximum { .. }) => of(0) | of(1),
            Op::Binary(Binary::Subtract) => match self.f.as_constant(args[0]) {
                Some(minuend) if of(1) <= minuend => {
                    up_to(minuend) & !low_bits((minuend | of(1)).trailing_zeros())
                }
                _ => all,
            },
            _ => all,
        }
    }

    fn fold_compare(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let ty = self.f.ty(a);
        match (op, self.f.as_constant(a), self.f.as_constant(b)) {
            _ if a == b => Some(matches!(op, Compare::Equal | Compare::LessOrEqual { .. })),
            (_, Some(a), Some(b)) => Some(op.holds(ty, a, b)),
            // An unrolled loop over a tile tests `%tid + constant` against the tile's size in each copy.
            (Compare::Less { signed } | Compare::LessOrEqual { signed }, _, Some(limit)) => {
                op.holds(ty, self.greatest(a, signed)?, limit).then_some(true)
            }
            (Compare::Less { signed } | Compare::LessOrEqual { signed }, Some(limit), _) => {
                (!op.holds(ty, limit, self.greatest(b, signed)?)).then_some(false)
            }
            _ => None,
        }
    }

    /// A bound from above, unless the value may be negative.
    fn greatest(&self, value: Value, signed: bool) -> Option<u64> {
        let possible = self.possible_bits(value);
        (!signed || possible >> (self.f.ty(value).bits() - 1) == 0).then_some(possible)
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let is_boolean = self.f.ty(a) == Type::Bool;
        match (self.shape(condition), self.f.as_constant(a), self.f.as_constant(b)) {
            _ if a == b => Some(a),
            ((Op::Const(holds), _), ..) => Some(if holds != 0 { a } else { b }),
            ((Op::Unary(Unary::Not), args), ..) => Some(self.select(args[0], b, a)),
            (_, _, Some(0)) if is_boolean => Some(self.and(condition, a)),
            (_, Some(1), _) if is_boolean => Some(self.or(condition, b)),
            _ => None,
        }
    }
}

/// The bits that may be set in a number that is at most this.
fn up_to(most: u64) -> u64 {
    low_bits(u64::BITS - most.leading_zeros())
}

impl Compare {
    pub fn holds(self, ty: Type, a: u64, b: u64) -> bool {
        match self {
            Compare::Equal => a == b,
            Compare::NotEqual => a != b,
            Compare::Less { signed } => number(a, ty, signed) < number(b, ty, signed),
            Compare::LessOrEqual { signed } => number(a, ty, signed) <= number(b, ty, signed),
        }
    }
}

fn number(bits: u64, ty: Type, signed: bool) -> i128 {
    let spare = 128 - ty.bits();
    if signed { i128::from(bits) << spare >> spare } else { i128::from(bits) }
}

/// The bits above the type's width may be anything.
pub fn evaluate(op: Binary, ty: Type, a: u64, b: u64) -> Option<u64> {
    let both = |signed| (number(a, ty, signed), number(b, ty, signed));
    let amount = b % u64::from(ty.bits());
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::MultiplyHigh { signed } => ((both(signed).0 * both(signed).1) >> 32) as u64,
        Binary::Dot { left_signed, right_signed } => {
            let byte = |word: u64, index: u32, signed: bool| {
                let bits = (word >> (8 * index)) as u8;
                if signed { i64::from(bits as i8) } else { i64::from(bits) }
            };
            (0..4).map(|index| byte(a, index, left_signed) * byte(b, index, right_signed)).sum::<i64>() as u64
        }
        Binary::Divide { signed } => both(signed).0.checked_div(both(signed).1)? as u64,
        Binary::Remainder => a.checked_rem(b)?,
        Binary::Minimum { signed } => both(signed).0.min(both(signed).1) as u64,
        Binary::Maximum { signed } => both(signed).0.max(both(signed).1) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << amount,
        Binary::ShiftRight { signed } => (both(signed).0 >> amount) as u64,
    })
}
