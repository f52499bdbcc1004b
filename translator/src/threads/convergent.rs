//! A *convergent* operation is one that the threads of a block or a warp must reach together, unless they are
//! scheduled.

use crate::analysis::{Cfg, Divergence};
use crate::ir::{Builder, Function, Op, Value, Warp};

/// Which operations count as convergent.
#[derive(Clone, Copy, PartialEq)]
pub enum Convergent {
    /// Barriers and warp instructions.
    All,
    /// Warp instructions may lie in divergent code, since [`super::meetings::are_converged`].
    Barriers,
}

impl Convergent {
    pub(super) fn includes(self, op: Op) -> bool {
        op == Op::Barrier || (self == Convergent::All && op.is_warp())
    }

    /// Whether all threads reach each of them together. A barrier also counts as divergent if its number is.
    pub(super) fn are_uniform(self, f: &Function, cfg: &Cfg, divergence: &Divergence) -> bool {
        cfg.order.iter().all(|&block| {
            let is_divergent = |value: Value| {
                divergence.blocks.contains(block)
                    || (f.op(value) == Op::Barrier && divergence.values.contains(value))
            };
            !f.code_of(&[block]).filter(|&value| self.includes(f.op(value))).any(is_divergent)
        })
    }
}

/// For an instruction that all lanes will run: sees to it that those that take no part do not change what others get.
pub fn mask_off(b: &mut Builder, instruction: Value, takes_part: Value) {
    let Op::Warp(op) = b.f.op(instruction) else { return };
    let neutral = match op {
        Warp::Vote(_) => b.boolean(false),
        Warp::Reduce(_, reduction) => b.word(reduction.op.identity()),
        // What a lane gets from one that takes no part is undefined, and the others here give nothing.
        Warp::Meet(_) | Warp::Peek | Warp::Sync(_) | Warp::Yield | Warp::Await => return,
    };
    let operand = b.f.args(instruction)[1];
    b.f.values[instruction].args[1] = b.select(takes_part, operand, neutral);
}
