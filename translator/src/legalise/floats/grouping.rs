//! Gathers the operations of each block into [`Run`]s.
//!
//! Operations that always take a routine do not mix with those that rarely do, which would then be replayed every time.
//! So two runs are open at once, and the first goes before the second. What depends on neither goes before both.

use super::arithmetic::Method;
use super::runs::{Run, Step};
use super::{F32, F64, Floats};
use crate::analysis::Cfg;
use crate::ir::{Builder, Float, FloatOp, Function, Op, Value};
use crate::ptx::{Format, Rounding};

/// A run keeps its operands in registers to its end, and replaying it takes time in the square of its length.
const MOST_RARE_STEPS: usize = 32;
const MOST_SOFTWARE_STEPS: usize = 8;
const MOST_INSTRUCTIONS: usize = 96;

/// A kernel that would hold more routines than this, for operations that always take one, gives up some speed to be
/// compiled in good time.
const MOST_INLINED: usize = 32;

#[derive(Default)]
struct OpenRuns {
    rare: Run,
    software: Run,
}

fn is_full(run: &Run, most_steps: usize) -> bool {
    run.steps.len() == most_steps || run.code.len() == MOST_INSTRUCTIONS
}

impl Floats<'_, '_> {
    pub(super) fn share_slow_paths(&mut self, f: &mut Function) {
        let blocks = Cfg::new(f).order;
        let is_software = |step: &Step| step.method == Method::Software;
        let inlined =
            f.code_of(&blocks).filter_map(|value| self.as_step(f, value)).filter(is_software).count();
        for block in blocks {
            let code = std::mem::take(&mut f.blocks[block].code);
            let exit = std::mem::take(&mut f.blocks[block].exit);
            let (mut b, mut open) = (Builder::new(f, block), OpenRuns::default());
            for value in code {
                let step =
                    self.as_step(b.f, value).filter(|step| !is_software(step) || inlined > MOST_INLINED);
                self.place(&mut b, &mut open, value, step);
            }
            self.end_both(&mut b, &mut open);
            b.f.blocks[b.block].exit = exit;
        }
        f.resolve_aliases();
    }

    fn place(&mut self, b: &mut Builder, open: &mut OpenRuns, value: Value, step: Option<Step>) {
        let depends_on = |b: &Builder, run: &Run| b.f.args(value).iter().any(|arg| run.code.contains(arg));
        let is_software = step.is_some_and(|step| step.method == Method::Software);
        let can_join = step.is_some() || is_cheap(b.f, value);
        let can_join_software = is_software || (step.is_none() && can_join);
        if b.f.op(value) == Op::Barrier || (depends_on(b, &open.software) && !can_join_software) {
            self.end_both(b, open);
        } else if depends_on(b, &open.rare) && !can_join {
            self.end_run(b, std::mem::take(&mut open.rare));
        }

        let run = if is_software || depends_on(b, &open.software) {
            &mut open.software
        } else if step.is_some() || depends_on(b, &open.rare) {
            &mut open.rare
        } else {
            return b.f.blocks[b.block].code.push(value);
        };
        run.code.push(value);
        run.steps.extend(step.map(|step| (value, step)));

        if is_full(&open.software, MOST_SOFTWARE_STEPS) {
            self.end_both(b, open);
        } else if is_full(&open.rare, MOST_RARE_STEPS) {
            self.end_run(b, std::mem::take(&mut open.rare));
        }
    }

    fn end_both(&mut self, b: &mut Builder, open: &mut OpenRuns) {
        let OpenRuns { rare, software } = std::mem::take(open);
        self.end_run(b, rare);
        self.end_run(b, software);
    }

    fn as_step(&mut self, f: &Function, value: Value) -> Option<Step> {
        use FloatOp::*;
        let Op::Float(float @ Float { format: F32 | F64, .. }) = f.op(value) else { return None };
        let float = self.in_this_mode(float);
        let method = match float.op {
            Add | Subtract | Multiply | Fma | Divide | Sqrt => self.method(f, float, f.args(value)),
            Approx(op) if !self.is_fast && !self.has_nvidias_bits(op) => Method::Software,
            _ => return None,
        };
        let passes_payloads = float.format == F64 && !self.is_fast;
        (method != Method::Native || passes_payloads).then_some(Step { float, method })
    }
}

/// Whether an instruction is cheap enough to be copied, and may run on any operands.
fn is_cheap(f: &Function, value: Value) -> bool {
    use FloatOp::*;
    match f.op(value) {
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select => f.is_harmless(value),
        Op::Float(float) => match float.op {
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise | Compare(_) => true,
            Add | Subtract | Multiply | Fma => float.format == F32 && float.rounding == Rounding::Nearest,
            Convert { from: F32 } => float.format == Format::Bf16,
            Divide | Sqrt | Approx(_) => false,
            Convert { .. } | Integral | FromInteger { .. } | ToInteger { .. } => false,
        },
        _ => false,
    }
}
