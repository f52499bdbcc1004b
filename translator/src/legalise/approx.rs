//! The `.approx` instructions of f32, within the bounds of the PTX manual.

use ptxvk_shaders::Routine;

use super::float::Floats;
use crate::Capability;
use crate::ir::{Builder, Float, FloatOp, Type, Value};
use crate::ptx::{ApproxOp, Format};

impl Floats<'_, '_> {
    pub fn approx(&mut self, b: &mut Builder, float: Float, op: ApproxOp, args: &[Value]) -> Value {
        let args = self.operands(b, float, args);
        let (x, one) = (args[0], b.word(Format::F32.power_of_two(0)));
        let call = |b: &mut Builder, routine, others: &[u64]| {
            let args: Vec<_> = [x].into_iter().chain(others.iter().map(|&other| b.word(other))).collect();
            b.call(routine, Type::I32, &args)
        };
        match op {
            ApproxOp::Divide | ApproxOp::DivideFull => self.approx_divide(b, float, op, x, args[1]),
            ApproxOp::Reciprocal => self.approx_divide(b, float, ApproxOp::DivideFull, one, x),
            ApproxOp::Sqrt => self.close(b, Float { op: FloatOp::Sqrt, ..float }, &[x]),
            ApproxOp::ReciprocalSqrt if self.is_close() => self.native(b, float, &[x]),
            // Two correct roundings stay within the bound of 2^-22.9.
            ApproxOp::ReciprocalSqrt => {
                let root = self.close(b, Float { op: FloatOp::Sqrt, ..float }, &[x]);
                self.close(b, Float { op: FloatOp::Divide, ..float }, &[one, root])
            }
            ApproxOp::Exp2 => {
                let power = call(b, Routine::Exp2, &[]);
                if float.flush { self.flush(b, Format::F32, power) } else { power }
            }
            ApproxOp::Log2 => call(b, Routine::Log2, &[]),
            ApproxOp::Sin => call(b, Routine::Sine, &[0]),
            ApproxOp::Cos => call(b, Routine::Sine, &[1]),
            ApproxOp::Tanh => call(b, Routine::Tanh, &[]),
        }
    }

    /// Whether the device's own division and roots are to be used.
    fn is_close(&mut self) -> bool {
        self.is_fast && self.needs.take(&[Capability::Arithmetic32, Capability::CloseDivision32])
    }

    /// A division or a square root: the device's if that is close enough, else correctly rounded.
    fn close(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let is_fast = self.is_fast;
        self.is_fast = self.is_close();
        let result = self.operation(b, Float { loose: false, ..float }, args);
        self.is_fast = is_fast;
        result
    }

    /// Past 2^126, `div.approx` takes the divisor as infinite, and Vulkan promises nothing.
    fn approx_divide(
        &mut self,
        b: &mut Builder,
        float: Float,
        op: ApproxOp,
        mut x: Value,
        mut y: Value,
    ) -> Value {
        let (format, magnitude) = (Format::F32, Format::F32.magnitude(b, y));
        let above = b.sub(magnitude, format.power_of_two(126) + 1);
        let is_huge = b.below(above, format.infinity() - format.power_of_two(126) - 1);
        if op == ApproxOp::Divide {
            let sign = b.and(y, format.sign_bit());
            let infinite = b.or(sign, format.infinity());
            y = b.select(is_huge, infinite, y);
        } else if self.is_close() && !self.needs.take(&[Capability::ExactDivision32]) {
            let one = b.word(format.power_of_two(0));
            let scale = b.select(is_huge, format.power_of_two(-2), one);
            [x, y] = [x, y]
                .map(|operand| self.native(b, Float::new(FloatOp::Multiply, format), &[operand, scale]));
        }
        self.close(b, Float { op: FloatOp::Divide, ..float }, &[x, y])
    }
}
