//! The subnormal mode that a module asks for, flushing by hand, and the analysis of which values need neither.

use rustc_hash::FxHashSet;

use super::arithmetic::Arithmetic;
use super::moves::Moves;
use super::{F32, F64, Legaliser, constant_magnitude, number};
use crate::Capability::{Arithmetic32, ExactFlush32, FlushSubnormals32};
use crate::analysis::Cfg;
use crate::ir::{Builder, Float, FloatBits, FloatOp, Function, Op, Value};
use crate::ptx::{ApproxOp, Format, Relations};

/// An operation that keeps subnormals on a flushing device costs about as much as this many that are flushed by hand.
const COST_OF_KEEPING: usize = 4;

impl Legaliser<'_, '_> {
    /// A module has one mode for f32. It is the one that makes its operations cheapest.
    pub(super) fn choose_subnormal_mode(&mut self, f: &Function) {
        use FloatOp::*;
        let mut flushing = 0;
        let mut keeping = 0;
        for value in f.code_of(&Cfg::new(f).order) {
            let Op::Float(float) = f.op(value) else { continue };
            if float.format != F32 || !matches!(float.op, Add | Subtract | Multiply | Fma) {
                continue;
            }
            if float.flush {
                flushing += 1;
            } else {
                keeping += 1;
            }
        }
        self.device_flushes = flushing > COST_OF_KEEPING * keeping
            && self.needs.take(&[Arithmetic32, FlushSubnormals32, ExactFlush32]);
    }

    /// An operand as arithmetic reads it.
    pub(super) fn operand(&mut self, b: &mut Builder, format: Format, flush: bool, x: Value) -> Value {
        if !flush || format == F64 {
            return x;
        }
        if format == F32 && self.device_flushes && !self.is_never_subnormal(b.f, x) {
            // Vulkan promises to flush only results. A driver whose hardware flushes operands too drops this product.
            let one = number(b, F32, 1.0);
            let flushed = self.native_op(b, FloatOp::Multiply, F32, &[x, one]);
            self.never_subnormal.insert(flushed);
            return flushed;
        }
        self.flush(b, format, x)
    }

    pub(super) fn operands(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Vec<Value> {
        args.iter().map(|&arg| self.operand(b, float.format, float.flush, arg)).collect()
    }

    pub(super) fn is_never_subnormal(&self, f: &Function, x: Value) -> bool {
        self.never_subnormal.contains(&x) || is_normal_constant(f, x)
    }

    /// Any other number, and any NaN, keeps its bits.
    pub(super) fn flush(&mut self, b: &mut Builder, format: Format, x: Value) -> Value {
        if format == F32 && self.is_never_subnormal(b.f, x) {
            return x;
        }
        let is_tiny = self.has_magnitude_below(b, format, x, format.smallest_normal());
        let zero = b.and(x, format.sign_bit());
        let flushed = b.select(is_tiny, zero, x);
        if format == F32 {
            self.never_subnormal.insert(flushed);
        }
        flushed
    }

    /// Whether a magnitude is below a normal number. A NaN's is not.
    pub(super) fn has_magnitude_below(
        &mut self,
        b: &mut Builder,
        format: Format,
        x: Value,
        limit: u64,
    ) -> Value {
        if b.f.as_constant(x).is_none()
            && self.is_native(format)
            && self.keeps_special_values_everywhere(format)
        {
            let less = Relations { less: true, equal: false, greater: false, unordered: false };
            let magnitude = self.native_op(b, FloatOp::Absolute, format, &[x]);
            let limit = b.constant(b.f.ty(x), limit);
            return self.native_op(b, FloatOp::Compare(less), format, &[magnitude, limit]);
        }
        let magnitude = format.magnitude(b, x);
        b.below(magnitude, limit)
    }
}

fn is_normal_constant(f: &Function, x: Value) -> bool {
    f.as_constant(x).is_some_and(|bits| !f32::from_bits(bits as u32).is_subnormal())
}

/// Whether an f32 operation on operands that are not subnormal gives zero or a normal number, before rounding.
pub fn cannot_underflow(f: &Function, op: FloatOp, args: &[Value]) -> bool {
    let is_at_least = |&arg: &Value, power| {
        constant_magnitude(f, F32, arg).is_some_and(|magnitude| magnitude >= F32.power_of_two(power))
    };
    // A term that can cancel a number this large has no bits below 2^-126, even if it is a product of 48 bits.
    let is_large_term = |arg| is_at_least(arg, -76);
    match Arithmetic::of(op) {
        Some(Arithmetic::Add | Arithmetic::Subtract) => args.iter().any(is_large_term),
        Some(Arithmetic::Fma) => is_large_term(&args[2]),
        Some(Arithmetic::Multiply) => args.iter().any(|arg| is_at_least(arg, 0)),
        Some(Arithmetic::Divide | Arithmetic::Sqrt) | None => false,
    }
}

/// The values that are no subnormal f32, as far as the operations that made them tell.
pub fn never_subnormal(f: &Function) -> FxHashSet<Value> {
    use FloatOp::*;
    let makes_no_subnormal = |value| {
        let Op::Float(Float { op, format: F32, flush, .. }) = f.op(value) else { return false };
        match op {
            Add | Subtract | Fma => flush || cannot_underflow(f, op, f.args(value)),
            Sqrt | Integral | FromInteger { .. } | Convert { from: Format::F16 } => true,
            Approx(ApproxOp::Sqrt | ApproxOp::ReciprocalSqrt | ApproxOp::Log2) => true,
            Approx(ApproxOp::Sin | ApproxOp::Cos) => true,
            Multiply | Divide | Approx(_) | Absolute | Negate | Minimum | Maximum | Saturate => flush,
            Convert { from } => flush && from.bits() >= 32,
            Canonicalise | Compare(_) | ToInteger { .. } => false,
        }
    };
    let picks_an_operand = |op| {
        let Op::Float(Float { op, format: F32, flush: false, .. }) = op else { return false };
        matches!(op, Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise)
    };
    let blocks = Cfg::new(f).order;
    let mut values: FxHashSet<_> = f.code_of(&blocks).filter(|&value| makes_no_subnormal(value)).collect();
    if !values.is_empty() {
        let moves = Moves::new(f, &blocks, picks_an_operand);
        values.extend(moves.only_of(|value| values.contains(&value) || is_normal_constant(f, value)));
    }
    values
}
