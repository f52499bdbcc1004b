//! The `.approx` instructions of f32 for fast arithmetic, which only keeps the bounds of the PTX manual.
//!
//! Vulkan's bounds are wider, so the device's own instruction serves only where the probe has found it close.

use ptxvk_shaders::Routine;

use super::{F32, Floats, number};
use crate::Capability::{self, *};
use crate::ir::{Builder, Float, FloatOp, Type, Value};
use crate::ptx::ApproxOp;

impl Floats<'_, '_> {
    pub(super) fn within_bounds(
        &mut self,
        b: &mut Builder,
        float: Float,
        op: ApproxOp,
        args: &[Value],
    ) -> Value {
        let (x, one) = (args[0], number(b, F32, 1.0));
        let [divide, root] = [FloatOp::Divide, FloatOp::Sqrt].map(|op| Float::new(op, F32));
        let close = match op {
            ApproxOp::Divide | ApproxOp::DivideFull | ApproxOp::Reciprocal => Some(CloseQuotient32),
            ApproxOp::Sqrt => Some(CloseSqrt32),
            ApproxOp::ReciprocalSqrt => Some(CloseInverseSqrt32),
            ApproxOp::Exp2 => Some(CloseExp2),
            ApproxOp::Log2 => Some(CloseLog2),
            ApproxOp::Sin | ApproxOp::Cos => Some(CloseSine),
            ApproxOp::Tanh => None,
        };
        if close.is_some_and(|close| self.is_close(close)) {
            return match op {
                ApproxOp::Divide => self.native(b, divide, args),
                ApproxOp::DivideFull => self.divide_in_full_range(b, x, args[1]),
                ApproxOp::Reciprocal => self.native(b, divide, &[one, x]),
                ApproxOp::Sqrt => self.native(b, root, args),
                _ => self.native(b, float, args),
            };
        }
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
    pub(super) fn is_close(&mut self, operation: Capability) -> bool {
        self.needs.take(&[Arithmetic32, operation])
    }

    fn correctly_rounded(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        self.exactly(|this| this.operation(b, float, args))
    }

    /// A GPU takes a divisor past 2^126 for infinite, as `div.approx` does and `div.full` does not.
    fn divide_in_full_range(&mut self, b: &mut Builder, x: Value, y: Value) -> Value {
        let is_usual = self.is_smaller(b, F32, y, F32.power_of_two(126));
        let [one, quarter] = [1.0, 0.25].map(|scale| number(b, F32, scale));
        let scale = b.select(is_usual, one, quarter);
        // The quotient would then be subnormal.
        let is_small = b.f.as_constant(x).is_some_and(|bits| bits & !F32.sign_bit() <= F32.power_of_two(0));
        let operands = match is_small || scale == one || self.divides_exactly(F32) {
            true => [x, y],
            false => [x, y].map(|operand| self.plain(b, FloatOp::Multiply, F32, &[operand, scale])),
        };
        self.plain(b, FloatOp::Divide, F32, &operands)
    }
}
