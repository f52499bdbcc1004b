//! The integer operations on pairs. Folding removes what a constant or an extended word makes idle.

use crate::ir::{Binary, Builder, Compare, Op, Type, Value};

#[derive(Clone, Copy)]
pub struct Pair {
    pub low: Value,
    pub high: Value,
}

impl Pair {
    pub fn of(b: &mut Builder, value: Value) -> Pair {
        match (b.f.op(value), b.f.args(value)) {
            (Op::Join, &[low, high]) => Pair { low, high },
            (Op::Const(bits), _) => Pair { low: b.word(bits), high: b.word(bits >> 32) },
            _ => {
                let vector = b.emit(Op::Split, Type::Words(2), &[value]);
                let words = b.scalars(vector);
                Pair { low: words[0], high: words[1] }
            }
        }
    }

    pub fn join(self, b: &mut Builder) -> Value {
        match b.f.as_constant(self.low).zip(b.f.as_constant(self.high)) {
            Some((low, high)) => b.constant(Type::I64, high << 32 | low),
            None => b.emit(Op::Join, Type::I64, &[self.low, self.high]),
        }
    }

    pub fn select(b: &mut Builder, condition: Value, when_true: Pair, when_false: Pair) -> Pair {
        Pair {
            low: b.select(condition, when_true.low, when_false.low),
            high: b.select(condition, when_true.high, when_false.high),
        }
    }
}

pub fn binary(b: &mut Builder, op: Binary, left: Value, right: Value) -> Pair {
    let x = Pair::of(b, left);
    match op {
        Binary::ShiftLeft => return shift_left(b, x, right),
        Binary::ShiftRight { signed } => return shift_right(b, x, right, signed),
        _ => {}
    }
    let y = Pair::of(b, right);
    match op {
        Binary::And | Binary::Or | Binary::Xor => word_by_word(b, op, x, y),
        Binary::Add | Binary::Subtract => {
            let Pair { low, high } = word_by_word(b, op, x, y);
            let wraps = if op == Binary::Add { b.below(low, x.low) } else { b.below(x.low, y.low) };
            let carry = b.bits_if(wraps, Type::I32, 1);
            Pair { low, high: b.binary(op, high, carry) }
        }
        Binary::Multiply => {
            let carry = b.binary(Binary::MultiplyHigh { signed: false }, x.low, y.low);
            let crossed = [b.mul(x.low, y.high), b.mul(x.high, y.low)];
            let high = crossed.into_iter().fold(carry, |sum, product| b.add(sum, product));
            Pair { low: b.mul(x.low, y.low), high }
        }
        Binary::Minimum { signed } | Binary::Maximum { signed } => {
            let is_less = compare(b, Compare::Less { signed }, x, y);
            let (if_less, otherwise) = if matches!(op, Binary::Minimum { .. }) { (x, y) } else { (y, x) };
            Pair::select(b, is_less, if_less, otherwise)
        }
        Binary::ShiftLeft | Binary::ShiftRight { .. } | Binary::Divide { .. } | Binary::Remainder => {
            unreachable!("{op:?} is done by now")
        }
        Binary::MultiplyHigh { .. } | Binary::Dot { .. } => unreachable!("{op:?} takes words"),
    }
}

fn word_by_word(b: &mut Builder, op: Binary, x: Pair, y: Pair) -> Pair {
    Pair { low: b.binary(op, x.low, y.low), high: b.binary(op, x.high, y.high) }
}

pub fn compare(b: &mut Builder, op: Compare, x: Pair, y: Pair) -> Value {
    let (of_low_words, signed) = match op {
        Compare::Equal | Compare::NotEqual => {
            let low = b.compare(op, x.low, y.low);
            let high = b.compare(op, x.high, y.high);
            return if op == Compare::Equal { b.and(low, high) } else { b.or(low, high) };
        }
        Compare::Less { signed } => (Compare::Less { signed: false }, signed),
        Compare::LessOrEqual { signed } => (Compare::LessOrEqual { signed: false }, signed),
    };
    let is_tied = b.eq(x.high, y.high);
    let low = b.compare(of_low_words, x.low, y.low);
    let high = b.compare(Compare::Less { signed }, x.high, y.high);
    b.select(is_tied, low, high)
}

/// A shift's amount, which is less than 64.
struct Amount {
    within_word: Value,
    is_past_word: Value,
}

impl Amount {
    fn new(b: &mut Builder, amount: Value) -> Amount {
        let words = b.and(amount, 32);
        Amount { within_word: b.and(amount, 31), is_past_word: b.ne(words, 0) }
    }

    /// The bits that a shift pushes out of a word, as its neighbour gets them. `op` shifts the other way.
    fn pushed_out(&self, b: &mut Builder, op: Binary, word: Value) -> Value {
        match b.f.as_constant(self.within_word) {
            Some(0) => b.word(0),
            Some(amount) => b.binary(op, word, 32 - amount),
            // In two steps, since one by 32 is undefined.
            None => {
                let first = b.binary(op, word, 1);
                let rest = b.xor(self.within_word, 31);
                b.binary(op, first, rest)
            }
        }
    }
}

fn shift_left(b: &mut Builder, x: Pair, amount: Value) -> Pair {
    let amount = Amount::new(b, amount);
    let low = b.shl(x.low, amount.within_word);
    let kept = b.shl(x.high, amount.within_word);
    let gained = amount.pushed_out(b, Binary::ShiftRight { signed: false }, x.low);
    let near = Pair { low, high: b.or(kept, gained) };
    let far = Pair { low: b.word(0), high: low };
    Pair::select(b, amount.is_past_word, far, near)
}

fn shift_right(b: &mut Builder, x: Pair, amount: Value, signed: bool) -> Pair {
    let amount = Amount::new(b, amount);
    let high = b.binary(Binary::ShiftRight { signed }, x.high, amount.within_word);
    let kept = b.shr(x.low, amount.within_word);
    let gained = amount.pushed_out(b, Binary::ShiftLeft, x.high);
    let near = Pair { low: b.or(kept, gained), high };
    let far = Pair { low: high, high: if signed { b.sar(x.high, 31) } else { b.word(0) } };
    Pair::select(b, amount.is_past_word, far, near)
}

/// [`Binary::MultiplyHigh`], from the products of 16-bit halves.
pub fn high_product_by_halves(b: &mut Builder, x: Value, y: Value, signed: bool) -> Value {
    let [x_low, y_low] = [x, y].map(|word| b.and(word, 0xffff));
    let [x_high, y_high] = [x, y].map(|word| b.shr(word, 16));
    // A product of halves leaves room to add two more halves.
    let multiply_add = |b: &mut Builder, x, y, addend| {
        let product = b.mul(x, y);
        b.add(product, addend)
    };
    let lowest = b.mul(x_low, y_low);
    let carry = b.shr(lowest, 16);
    let first = multiply_add(b, x_high, y_low, carry);
    let first_low = b.and(first, 0xffff);
    let second = multiply_add(b, x_low, y_high, first_low);
    let carries = [first, second].map(|sum| b.shr(sum, 16));
    let carry = b.add(carries[0], carries[1]);
    let mut high = multiply_add(b, x_high, y_high, carry);

    // Read as unsigned, a negative factor is too large by 2^32.
    for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| signed) {
        let sign = b.sar(factor, 31);
        let excess = b.and(sign, other);
        high = b.sub(high, excess);
    }
    high
}
