//! A cheap test that a run of f32 sums and products meets no subnormal.
//!
//! None can appear while every number is a multiple of the smallest normal one. Sums of such multiples are more of
//! them, and so are products of multiples of its square root. So only some operands are tested, and no result.

use rustc_hash::FxHashMap;

use super::F32;
use crate::ir::{Builder, FloatOp, Function, Value};

/// A power of two that a number is a multiple of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grain {
    /// 2^-126
    Fine,
    /// 2^-63
    Coarse,
}

impl Grain {
    /// A number has the grain if it is zero or at least this large.
    fn least(self) -> u64 {
        let power = if self == Grain::Fine { -126 } else { -63 };
        F32.power_of_two(power + F32.fraction_bits() as i32)
    }
}

#[derive(Default)]
pub struct Grains {
    /// What is known if the tests pass.
    known: FxHashMap<Value, Grain>,
    tests: Vec<(Value, Grain)>,
}

impl Grains {
    /// Adds the tests that an operation needs. Tells whether they can pass, which a tiny constant rules out.
    pub fn cover(&mut self, f: &Function, op: FloatOp, args: &[Value], result: Value) -> bool {
        let is_sum = matches!(op, FloatOp::Add | FloatOp::Subtract);
        let needed = |index| if is_sum || index == 2 { Grain::Fine } else { Grain::Coarse };
        let is_tiny = |(index, &arg): (usize, &Value)| {
            f.as_constant(arg)
                .is_some_and(|bits| (1..needed(index).least()).contains(&(bits & !F32.sign_bit())))
        };
        if args.iter().enumerate().any(is_tiny) {
            return false;
        }
        let mut finest = if is_sum { Grain::Coarse } else { Grain::Fine };
        for (index, &arg) in args.iter().enumerate() {
            finest = finest.min(self.require(f, arg, needed(index)));
        }
        self.known.insert(result, finest);
        true
    }

    fn require(&mut self, f: &Function, x: Value, grain: Grain) -> Grain {
        if let Some(&known) = self.known.get(&x).filter(|&&known| known >= grain) {
            return known;
        }
        if f.as_constant(x).is_none() {
            self.tests.push((x, grain));
        }
        self.known.insert(x, grain);
        grain
    }

    pub fn test_count(&self) -> usize {
        self.tests.len()
    }

    /// Whether any test fails. `copy_of` gives the value that stands for an operand here.
    pub fn any_fails(&self, b: &mut Builder, copy_of: impl Fn(Value) -> Value) -> Value {
        let [fine, coarse] = [Grain::Fine, Grain::Coarse].map(|grain| {
            let mut least = None;
            for &(operand, _) in self.tests.iter().filter(|test| test.1 == grain) {
                let rank = rank(b, copy_of(operand));
                least = Some(least.map_or(rank, |least| b.umin(least, rank)));
            }
            let limit = b.word(grain.least());
            let limit = rank(b, limit);
            least.map_or(b.boolean(false), |least| b.below(least, limit))
        });
        b.or(fine, coarse)
    }
}

/// Orders floats by their magnitudes, but with zero last.
fn rank(b: &mut Builder, x: Value) -> Value {
    let doubled = b.shl(x, 1);
    b.sub(doubled, 1)
}
