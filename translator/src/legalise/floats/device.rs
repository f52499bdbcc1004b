//! What the device's own arithmetic can be trusted with, and its instructions.
//!
//! A question that is answered with yes makes the module require what it asked about, and may declare a float control.
//! So each is asked last, when nothing else stands in the way.

use super::{F16, F32, F64, Legaliser, constant_magnitude};
use crate::Capability::{self, *};
use crate::Workaround;
use crate::ir::{Builder, Float, FloatOp, Function, Op, Value};
use crate::ptx::Format;

fn of_width(format: Format, single: Capability, double: Capability) -> Capability {
    if format == F64 { double } else { single }
}

impl Legaliser<'_, '_> {
    pub(super) fn needs_workaround(&self, workaround: Workaround) -> bool {
        self.needs.target.workarounds.contains(&workaround)
    }

    /// Whether it adds, multiplies and compares f32 or f64 rightly, subnormals apart.
    pub(super) fn is_native(&mut self, format: Format) -> bool {
        match format {
            F32 => self.needs.take(&[Arithmetic32]),
            F64 => self.needs.take(&[Float64, Arithmetic64]),
            F16 | Format::Bf16 | Format::Tf32 => false,
        }
    }

    /// Whether it does so for f16, subnormals included. Those are too common to leave to the device in any mode.
    pub(super) fn has_halves(&mut self) -> bool {
        !self.needs_workaround(Workaround::FloatFolding)
            && !self.needs_workaround(Workaround::ZeroProducts)
            && (self.needs.take(&[Float16, PreserveSubnormals16])
                || self.needs.take(&[Float16, Subnormals16]))
    }

    /// Whether what it does with subnormals will do, in sums, products, comparisons and conversions.
    pub(super) fn keeps_subnormals(&mut self, format: Format) -> bool {
        if self.is_fast {
            return true;
        }
        if format == F16 {
            return self.has_halves();
        }
        if format == F32 && self.device_flushes {
            return false;
        }
        let promised = of_width(format, PreserveSubnormals32, PreserveSubnormals64);
        let probed = of_width(format, Subnormals32, Subnormals64);
        self.needs.take(&[promised]) || self.needs.take(&[probed])
    }

    /// The same for division and roots, which no float control covers.
    pub(super) fn divides_subnormals(&mut self, format: Format) -> bool {
        self.is_fast
            || (!self.device_flushes && self.needs.take(&[of_width(format, Subnormals32, Subnormals64)]))
    }

    pub(super) fn divides_exactly(&mut self, format: Format) -> bool {
        self.needs.take(&[of_width(format, ExactDivision32, ExactDivision64)])
    }

    /// Whether the core instructions respect signed zeros, infinities and NaNs.
    pub(super) fn keeps_special_values(&mut self, format: Format) -> bool {
        if format == F16 {
            return self.has_halves();
        }
        self.needs.take(&[of_width(format, SpecialValues32, SpecialValues64)])
    }

    /// Whether `FAbs`, `NMin` and the other extended instructions do too.
    pub(super) fn keeps_special_values_everywhere(&mut self, format: Format) -> bool {
        self.keeps_special_values(format) && !self.folds(format) && self.needs.take(&[FloatControls2])
    }

    /// Whether a native `Fma` rounds once.
    pub(super) fn fuses(&mut self, format: Format) -> bool {
        let promised = if format == F16 {
            FmaInstruction16
        } else {
            of_width(format, FmaInstruction32, FmaInstruction64)
        };
        let probed = if format == F16 { FusedFma16 } else { of_width(format, FusedFma32, FusedFma64) };
        // Only with these controls must `OpFmaKHR` respect special values.
        self.needs.take(&[promised, FloatControls2]) || self.needs.take(&[probed])
    }

    /// Whether the driver may fold `x + 0`, `x * 0` and `x - x`. One that is not told to keep signed zeros and
    /// infinities is free to.
    pub(super) fn folds(&self, format: Format) -> bool {
        let keeps = if format == F16 { Float16 } else { of_width(format, SpecialValues32, SpecialValues64) };
        self.needs_workaround(Workaround::FloatFolding) || !self.needs.target.capabilities.contains(&keeps)
    }

    /// The device's instruction for an operation. It ignores `.ftz`.
    pub(super) fn native(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        if float.op.is_extended() {
            // Where the target has these controls, they make this instruction respect special values too.
            self.needs.take(&[FloatControls2]);
        }
        let mut args = self.hide_operands(b, float, args);
        self.use_modifiers(b.f, float, &mut args);
        b.emit(Op::Native(Float { flush: false, ..float }), float.result_type(), &args)
    }

    /// Replaces operands by their twins in [`Legaliser::with_modifiers`].
    pub(super) fn use_modifiers(&self, f: &Function, float: Float, args: &mut [Value]) {
        for arg in args {
            // The same bits may be read as floats of another format, whose sign is elsewhere.
            if let Some(&modified) = self.with_modifiers.get(arg)
                && let Op::Native(modifier) = f.op(modified)
                && modifier.reads() == float.reads()
            {
                *arg = modified;
            }
        }
    }

    /// One of the device's instructions, rounded to nearest and contracted with no other.
    pub(super) fn native_op(
        &mut self,
        b: &mut Builder,
        op: FloatOp,
        format: Format,
        args: &[Value],
    ) -> Value {
        self.native(b, Float::new(op, format), args)
    }

    /// Keeps a faulty driver from seeing that an operand is constant, or that two terms cancel. It may also find that by
    /// unrolling a loop, or by passing a store on to a load.
    pub(super) fn hide_operands(&self, b: &mut Builder, float: Float, args: &[Value]) -> Vec<Value> {
        let mut hidden = args.to_vec();
        if self.folds(float.format) {
            self.hide_zeros(b, float, &mut hidden);
            self.hide_cancellation(b, float, args, &mut hidden);
        } else if float.op == FloatOp::Divide && self.needs_workaround(Workaround::ConstantOperands) {
            self.hide_zeros(b, float, &mut hidden);
        }
        let must_fuse = float.op == FloatOp::Fma && !self.is_fast;
        let is_factor_visible = must_fuse && hidden[1] == args[1];
        if is_factor_visible && self.needs_workaround(Workaround::ConstantOperands) {
            hidden[1] = b.hide(args[1]);
        }
        hidden
    }

    /// Fast arithmetic hides only the zeros that it can see itself.
    fn hide_zeros(&self, b: &mut Builder, float: Float, args: &mut [Value]) {
        for arg in args {
            let must_hide = match constant_magnitude(b.f, float.format, *arg) {
                Some(magnitude) => magnitude == 0,
                None => !self.is_fast,
            };
            if must_hide {
                *arg = b.hide(*arg);
            }
        }
    }

    /// The second operand is hidden in a way of its own, so that it does not look like the first.
    fn hide_cancellation(&self, b: &mut Builder, float: Float, args: &[Value], hidden: &mut [Value]) {
        use FloatOp::*;
        let may_cancel = match float.op {
            Add => !self.is_fast,
            // Even fast arithmetic keeps `x - x` and `x / x`, by which programs test for infinities.
            Subtract | Divide => !self.is_fast || args[0] == args[1],
            Multiply | Fma | Sqrt | Approx(_) => false,
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise | Compare(_) => false,
            Convert { .. } | Integral | FromInteger { .. } | ToInteger { .. } => false,
        };
        if may_cancel && b.f.as_constant(args[1]).is_none() {
            let zero = b.hidden_zero(b.f.ty(args[1]));
            hidden[1] = b.add(args[1], zero);
        }
    }
}
