//! Gathers the operations of each block into [`Run`]s.
//!
//! Operations that always take a routine do not mix with those that rarely do, which would then be replayed every time.
//! So two runs are open at once, and the first goes before the second. What depends on neither goes before both.

use super::arithmetic::{Arithmetic, Method};
use super::runs::{Run, Step};
use super::{F32, F64, Legaliser};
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
    /// Its steps take a routine only in hard cases.
    rare: Run,
    /// Its steps always take one.
    software: Run,
}

fn is_full(run: &Run, most_steps: usize) -> bool {
    run.steps.len() == most_steps || run.code.len() == MOST_INSTRUCTIONS
}

impl Legaliser<'_, '_> {
    pub(super) fn share_slow_paths(&mut self, f: &mut Function) {
        let blocks = Cfg::new(f).order;
        let is_software = |step: &Step| step.method == Method::Software;
        let steps = f.code_of(&blocks).filter_map(|value| self.as_step(f, value));
        let inlines_software = steps.filter(is_software).count() <= MOST_INLINED;
        for block in blocks {
            let code = std::mem::take(&mut f.blocks[block].code);
            let exit = std::mem::take(&mut f.blocks[block].exit);
            let mut b = Builder::new(f, block);
            let mut open = OpenRuns::default();
            for value in code {
                let step = self.as_step(b.f, value).filter(|step| !(is_software(step) && inlines_software));
                self.place(&mut b, &mut open, value, step);
            }
            self.end_both(&mut b, &mut open);
            b.f.blocks[b.block].exit = exit;
        }
        f.resolve_aliases();
    }

    /// Appends an instruction to a run or to the block, after ending the runs that it must follow and cannot join.
    fn place(&mut self, b: &mut Builder, open: &mut OpenRuns, value: Value, step: Option<Step>) {
        let depends_on = |b: &Builder, run: &Run| b.f.args(value).iter().any(|arg| run.code.contains(arg));
        let is_software = step.is_some_and(|step| step.method == Method::Software);
        let is_cheap = step.is_none() && is_cheap(b.f, value);
        let can_join_rare = step.is_some() || is_cheap;
        let can_join_software = is_software || is_cheap;
        if b.f.op(value) == Op::Barrier || (depends_on(b, &open.software) && !can_join_software) {
            self.end_both(b, open);
        } else if depends_on(b, &open.rare) && !can_join_rare {
            self.end_run(b, std::mem::take(&mut open.rare));
        }

        let run = if is_software || depends_on(b, &open.software) {
            &mut open.software
        } else if step.is_some() || depends_on(b, &open.rare) {
            &mut open.rare
        } else {
            b.f.blocks[b.block].code.push(value);
            return;
        };
        run.code.push(value);
        if let Some(step) = step {
            run.steps.insert(value, step);
        }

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

    /// None unless the instruction has a slow path.
    fn as_step(&mut self, f: &Function, value: Value) -> Option<Step> {
        let Op::Float(float @ Float { format: F32 | F64, .. }) = f.op(value) else { return None };
        let float = self.in_this_mode(float);
        let is_modelled =
            matches!(float.op, FloatOp::Approx(op) if !self.is_fast && !self.has_nvidias_bits(op));
        let method = if Arithmetic::of(float.op).is_some() {
            self.method(f, float, f.args(value))
        } else if is_modelled {
            Method::Software
        } else {
            return None;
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
