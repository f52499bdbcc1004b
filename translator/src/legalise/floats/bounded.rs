//! The `.approx` instructions of f32 for fast arithmetic, which only keeps the bounds of the PTX manual.
//!
//! Vulkan's bounds are wider, so the device's own instruction serves only where the probe has found it close.

use ptxvk_shaders::Routine;

use super::{F32, Legaliser, constant_magnitude, number};
use crate::Capability::{self, *};
use crate::Emulation;
use crate::ir::{Builder, Float, FloatOp, Type, Value};
use crate::ptx::ApproxOp;

impl Legaliser<'_, '_> {
    pub(super) fn approx_within_bounds(
        &mut self,
        b: &mut Builder,
        float: Float,
        op: ApproxOp,
        args: &[Value],
    ) -> Value {
        let x = args[0];
        let one = number(b, F32, 1.0);
        let divide = Float::new(FloatOp::Divide, F32);
        let root = Float::new(FloatOp::Sqrt, F32);
        let capability = match op {
            ApproxOp::Divide | ApproxOp::DivideFull | ApproxOp::Reciprocal => Some(CloseQuotient32),
            ApproxOp::Sqrt => Some(CloseSqrt32),
            ApproxOp::ReciprocalSqrt => Some(CloseInverseSqrt32),
            ApproxOp::Exp2 => Some(CloseExp2),
            ApproxOp::Log2 => Some(CloseLog2),
            ApproxOp::Sin | ApproxOp::Cos => Some(CloseSine),
            ApproxOp::Tanh => None,
        };
        if capability.is_some_and(|capability| self.keeps_bound(capability)) {
            return match op {
                ApproxOp::Divide => self.native(b, divide, args),
                ApproxOp::DivideFull => self.divide_in_full_range(b, x, args[1]),
                ApproxOp::Reciprocal => self.native(b, divide, &[one, x]),
                ApproxOp::Sqrt => self.native(b, root, args),
                ApproxOp::ReciprocalSqrt
                | ApproxOp::Exp2
                | ApproxOp::Log2
                | ApproxOp::Sin
                | ApproxOp::Cos => self.native(b, float, args),
                ApproxOp::Tanh => unreachable!("no capability vouches for the device's `tanh`"),
            };
        }
        self.needs.emulations.insert(Emulation::ApproximateFunctions);
        match op {
            ApproxOp::Divide | ApproxOp::DivideFull => self.correctly_rounded(b, divide, args),
            ApproxOp::Reciprocal => self.correctly_rounded(b, divide, &[one, x]),
            ApproxOp::Sqrt => self.correctly_rounded(b, root, args),
            // Two correct roundings stay within the bound of 2^-22.9.
            ApproxOp::ReciprocalSqrt => {
                let root = self.correctly_rounded(b, root, args);
                self.correctly_rounded(b, divide, &[one, root])
            }
            ApproxOp::Exp2 => b.call(Routine::Exp2, Type::I32, args),
            ApproxOp::Log2 => b.call(Routine::Log2, Type::I32, args),
            ApproxOp::Sin | ApproxOp::Cos => {
                let quarter_turns = b.word((op == ApproxOp::Cos).into());
                b.call(Routine::Sine, Type::I32, &[x, quarter_turns])
            }
            ApproxOp::Tanh => b.call(Routine::Tanh, Type::I32, args),
        }
    }

    /// Whether one of the device's own operations keeps its bound.
    pub(super) fn keeps_bound(&mut self, operation: Capability) -> bool {
        self.needs.take(&[Arithmetic32, operation])
    }

    fn correctly_rounded(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        self.exactly(|this| this.operation(b, float, args))
    }

    /// A GPU takes a divisor past 2^126 for infinite, as `div.approx` does and `div.full` does not. So both operands are
    /// then scaled down.
    fn divide_in_full_range(&mut self, b: &mut Builder, x: Value, y: Value) -> Value {
        let is_usual = self.has_magnitude_below(b, F32, y, F32.power_of_two(126));
        let [one, quarter] = [1.0, 0.25].map(|scale| number(b, F32, scale));
        let scale = b.select(is_usual, one, quarter);
        // A dividend of at most 1 needs no scaling: the quotient would be subnormal.
        let is_small =
            constant_magnitude(b.f, F32, x).is_some_and(|magnitude| magnitude <= F32.power_of_two(0));
        if is_small || scale == one || self.divides_exactly(F32) {
            return self.native_op(b, FloatOp::Divide, F32, &[x, y]);
        }
        let scaled = [x, y].map(|operand| self.native_op(b, FloatOp::Multiply, F32, &[operand, scale]));
        self.native_op(b, FloatOp::Divide, F32, &scaled)
    }
}
