//! A cheap test that a run of f32 sums and products meets no subnormal.
//!
//! None can appear while every number is a multiple of the smallest normal one. Sums of such multiples are more of
//! them, and so are products of multiples of its square root. So only some operands are tested, and no result.

use rustc_hash::FxHashMap;

use super::{F32, constant_magnitude};
use crate::ir::{Builder, FloatOp, Function, Value};

/// A power of two that a number is a multiple of, by its exponent. A multiple of a greater one is one of a lesser too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Multiple(i32);

/// What a term must be: a multiple of the smallest normal number.
const TERM: Multiple = Multiple(-126);
/// What a factor must be, so that a product of two is a [`TERM`].
const FACTOR: Multiple = Multiple(-63);

impl Multiple {
    /// Any number that is at least this large is such a multiple, since its last place is. So is zero.
    fn threshold(self) -> u64 {
        F32.power_of_two(self.0 + F32.fraction_bits() as i32)
    }
}

/// The tests of a run's operands.
#[derive(Default)]
pub struct MultipleTests {
    /// What is known if the tests pass.
    known: FxHashMap<Value, Multiple>,
    tests: Vec<(Value, Multiple)>,
}

impl MultipleTests {
    /// Adds the tests that an operation needs. Tells whether they can pass, which a tiny constant rules out.
    pub fn cover(&mut self, f: &Function, op: FloatOp, args: &[Value], result: Value) -> bool {
        let is_sum = matches!(op, FloatOp::Add | FloatOp::Subtract);
        let needed: &[_] = if is_sum { &[TERM, TERM] } else { &[FACTOR, FACTOR, TERM] };
        let operands = || args.iter().copied().zip(needed.iter().copied());
        let is_tiny = |(arg, needed): (Value, Multiple)| {
            constant_magnitude(f, F32, arg)
                .is_some_and(|magnitude| magnitude != 0 && magnitude < needed.threshold())
        };
        if operands().any(is_tiny) {
            return false;
        }
        // A sum is a multiple of whatever both its terms are.
        let mut of_result = if is_sum { FACTOR } else { TERM };
        for (arg, needed) in operands() {
            let of_arg = self.require(f, arg, needed);
            of_result = of_result.min(of_arg);
        }
        self.known.insert(result, of_result);
        true
    }

    /// Adds a test unless enough is known. Returns what is known then.
    fn require(&mut self, f: &Function, x: Value, needed: Multiple) -> Multiple {
        if let Some(&known) = self.known.get(&x)
            && known >= needed
        {
            return known;
        }
        if f.as_constant(x).is_none() {
            self.tests.push((x, needed));
        }
        self.known.insert(x, needed);
        needed
    }

    pub fn count(&self) -> usize {
        self.tests.len()
    }

    /// Whether any test fails. `copy_of` gives the value that stands for an operand here.
    pub fn any_fails(&self, b: &mut Builder, copy_of: impl Fn(Value) -> Value) -> Value {
        let term_fails = self.any_is_below(b, TERM, &copy_of);
        let factor_fails = self.any_is_below(b, FACTOR, &copy_of);
        b.or(term_fails, factor_fails)
    }

    /// One comparison serves all operands with the same threshold: that of the least.
    fn any_is_below(&self, b: &mut Builder, multiple: Multiple, copy_of: impl Fn(Value) -> Value) -> Value {
        let mut least = None;
        for &(operand, _) in self.tests.iter().filter(|(_, needed)| *needed == multiple) {
            let key = sort_key(b, copy_of(operand));
            least = Some(least.map_or(key, |least| b.umin(least, key)));
        }
        let threshold = b.word(multiple.threshold());
        let threshold = sort_key(b, threshold);
        let never = b.boolean(false);
        least.map_or(never, |least| b.below(least, threshold))
    }
}

/// Orders floats by their magnitudes, but with zero last.
fn sort_key(b: &mut Builder, x: Value) -> Value {
    let without_sign = b.shl(x, 1);
    b.sub(without_sign, 1)
}
