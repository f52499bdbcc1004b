//! Tells when two comparisons of integers are the same test, as `n >= 1` and `0 < n` are.

use crate::ir::{Binary, Compare, Function, Op, Value};

#[derive(Clone, Copy, PartialEq)]
pub struct Comparison {
    pub op: Compare,
    pub operands: [Value; 2],
}

impl Comparison {
    /// The one that holds when a condition has this outcome.
    pub fn of(f: &Function, condition: Value, outcome: bool) -> Option<Comparison> {
        let (Op::Compare(op), &[x, y]) = (f.op(condition), f.args(condition)) else { return None };
        let (op, operands) = match op {
            _ if outcome => (op, [x, y]),
            Compare::Equal => (Compare::NotEqual, [x, y]),
            Compare::NotEqual => (Compare::Equal, [x, y]),
            Compare::Less { signed } => (Compare::LessOrEqual { signed }, [y, x]),
            Compare::LessOrEqual { signed } => (Compare::Less { signed }, [y, x]),
        };
        Some(Comparison { op, operands })
    }

    pub fn is_same_as(self, other: Comparison, f: &Function) -> bool {
        let [x, y] = self.operands;
        let is_symmetric = matches!(self.op, Compare::Equal | Compare::NotEqual);
        self == other
            || (is_symmetric && Comparison { operands: [y, x], ..self } == other)
            || self.interval(f).is_some_and(|interval| other.interval(f) == Some(interval))
    }

    /// What a comparison with a constant says of the value behind its other operand.
    fn interval(self, f: &Function) -> Option<Interval> {
        let [x, y] = self.operands;
        let size = 1_u128 << f.ty(x).bits();
        let (value, constant, is_left) = match (f.as_constant(x), f.as_constant(y)) {
            (_, Some(constant)) => (x, u128::from(constant), true),
            (Some(constant), _) => (y, u128::from(constant), false),
            _ => return None,
        };
        let interval = |first, count| Interval { value, first, count, size };
        // The numbers below the constant, and the constant itself if asked for.
        let below = |signed: bool, inclusive: bool| {
            let least = if signed { size / 2 } else { 0 };
            interval(least, (constant + least) % size + u128::from(inclusive))
        };
        let found = match (self.op, is_left) {
            (Compare::Equal, _) => interval(constant, 1),
            (Compare::NotEqual, _) => interval(constant, 1).complement(),
            (Compare::Less { signed }, true) => below(signed, false),
            (Compare::LessOrEqual { signed }, true) => below(signed, true),
            (Compare::Less { signed }, false) => below(signed, true).complement(),
            (Compare::LessOrEqual { signed }, false) => below(signed, false).complement(),
        };
        std::iter::successors(Some(found), |interval| interval.of_operand(f)).take(DEPTH).last()
    }
}

/// How far the expression behind an operand is followed.
const DEPTH: usize = 4;

/// That a value is one of `count` numbers from `first` up, which wrap around at `size`.
#[derive(Clone, Copy, PartialEq)]
struct Interval {
    value: Value,
    first: u128,
    count: u128,
    size: u128,
}

impl Interval {
    fn complement(self) -> Interval {
        Interval { first: (self.first + self.count) % self.size, count: self.size - self.count, ..self }
    }

    /// The same fact, said of what the value is computed from.
    fn of_operand(self, f: &Function) -> Option<Interval> {
        let (Op::Binary(op), &[value, constant]) = (f.op(self.value), f.args(self.value)) else {
            return None;
        };
        let constant = u128::from(f.as_constant(constant)?);
        match op {
            Binary::Add => {
                Some(Interval { value, first: (self.first + self.size - constant) % self.size, ..self })
            }
            Binary::ShiftRight { signed: false } if constant < self.size.ilog2().into() => {
                let scaled = |Interval { first, count, size, .. }| {
                    let is_reached = first + count <= size >> constant;
                    is_reached.then_some(Interval {
                        value,
                        first: first << constant,
                        count: count << constant,
                        size,
                    })
                };
                scaled(self).or_else(|| scaled(self.complement()).map(Interval::complement))
            }
            _ => None,
        }
    }
}
