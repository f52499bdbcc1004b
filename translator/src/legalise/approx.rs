//! The `.approx` instructions of f32.
//!
//! Exact arithmetic imitates NVIDIA's special function unit, from tables that the host uploads. Fast
//! arithmetic only keeps the bounds of the PTX manual.

use ptxvk_shaders::Routine;
use ptxvk_shaders::tables::{Function, ROW_BYTES};

use super::float::Floats;
use crate::Capability;
use crate::description::LaunchValue;
use crate::ir::{Access, Builder, Float, FloatOp, Memory, Type, Value};
use crate::ptx::{ApproxOp, Format, Order};

const F32: Format = Format::F32;

fn bits(number: f32) -> u64 {
    number.to_bits().into()
}

/// Whether `x` lies strictly between two bit patterns.
fn is_between(b: &mut Builder, x: Value, low: u64, high: u64) -> Value {
    let above = b.sub(x, low + 1);
    b.below(above, high - low - 1)
}

/// Whether a divisor is finite and past 2^126, so that its reciprocal is subnormal.
fn is_huge(b: &mut Builder, x: Value) -> Value {
    let magnitude = F32.magnitude(b, x);
    is_between(b, magnitude, F32.power_of_two(126), F32.infinity())
}

/// One pass through the special function unit: a routine finds the position, and another the result.
fn look_up(b: &mut Builder, function: Function, args: &[Value]) -> Value {
    let (locate, finish) = match function {
        Function::Reciprocal => (Routine::SfuReciprocalPosition, Routine::SfuReciprocal),
        Function::Sqrt => (Routine::SfuRootPosition, Routine::SfuSqrt),
        Function::ReciprocalSqrt => (Routine::SfuRootPosition, Routine::SfuReciprocalSqrt),
        Function::Exp2 => (Routine::SfuExp2Position, Routine::SfuExp2),
        Function::Log2 => (Routine::SfuLog2Position, Routine::SfuLog2),
        Function::Sine => (Routine::SfuSinePosition, Routine::SfuSine),
    };
    let position = b.call(locate, Type::I32, args);
    let index = b.shr(position, 17);
    let within = b.mul(index, ROW_BYTES);
    let offset = b.add(within, function.offset());
    let (tables, offset) = (b.launch(LaunchValue::TableAddress), b.widen(offset));
    let address = b.add(tables, offset);
    let row = b.load(Access::new(Memory::Global, ROW_BYTES as u8, Order::ReadOnly), address);
    let bias = b.word(function.table().bias.into());
    b.call(finish, Type::I32, &[args, &[position, row, bias]].concat())
}

/// The unit's reciprocal, which takes subnormal operands and results as zero.
fn flushed_reciprocal(b: &mut Builder, x: Value) -> Value {
    let flush = b.boolean(true);
    look_up(b, Function::Reciprocal, &[x, flush])
}

impl Floats<'_, '_> {
    pub fn approx(&mut self, b: &mut Builder, float: Float, op: ApproxOp, args: &[Value]) -> Value {
        if self.is_fast { self.within_bounds(b, float, op, args) } else { self.imitate(b, float, op, args) }
    }

    fn imitate(&mut self, b: &mut Builder, float: Float, op: ApproxOp, args: &[Value]) -> Value {
        // The routines flush for less, and to most of them a subnormal is as good as zero anyway.
        let (x, flush) = (self.operand(b, F32, false, args[0]), b.boolean(float.flush));
        match op {
            ApproxOp::Divide | ApproxOp::DivideFull => self.times_reciprocal(b, float, op, args),
            ApproxOp::Reciprocal => look_up(b, Function::Reciprocal, &[x, flush]),
            ApproxOp::Sqrt => look_up(b, Function::Sqrt, &[x, flush]),
            ApproxOp::ReciprocalSqrt => look_up(b, Function::ReciprocalSqrt, &[x, flush]),
            ApproxOp::Exp2 if float.flush => look_up(b, Function::Exp2, &[x]),
            ApproxOp::Exp2 => self.gradual_exp2(b, x),
            ApproxOp::Log2 => look_up(b, Function::Log2, &[x, flush]),
            ApproxOp::Sin | ApproxOp::Cos => {
                let quarter_turns = b.word((op == ApproxOp::Cos).into());
                look_up(b, Function::Sine, &[x, quarter_turns])
            }
            ApproxOp::Tanh => self.tanh(b, x),
        }
    }

    /// Both operands are scaled first if the unit would flush the divisor or, for `div.full`, its reciprocal.
    fn times_reciprocal(&mut self, b: &mut Builder, float: Float, op: ApproxOp, args: &[Value]) -> Value {
        let args = self.operands(b, float, args);
        let never = b.boolean(false);
        let raises = if float.flush { never } else { F32.is_subnormal(b, args[1]) };
        let lowers = if op == ApproxOp::DivideFull { is_huge(b, args[1]) } else { never };
        let scale = |b: &mut Builder| {
            // A dividend that vanishes when it is lowered has a quotient of zero in any case.
            let down = b.word(u64::from(-2_i32 as u32));
            let power = b.select(raises, 24, down);
            args.iter().map(|&arg| b.call(Routine::SfuScale, Type::I32, &[arg, power])).collect()
        };
        let is_outside = b.or(raises, lowers);
        let scaled = b.if_else(is_outside, scale, |_| args.clone());
        let reciprocal = flushed_reciprocal(b, scaled[1]);
        self.operation(b, Float { op: FloatOp::Multiply, loose: false, ..float }, &[scaled[0], reciprocal])
    }

    /// A subnormal power is the square of 2^(x/2). From -152 down, that is zero like the unit's own result.
    fn gradual_exp2(&mut self, b: &mut Builder, x: Value) -> Value {
        let (is_tiny, half) = (is_between(b, x, bits(-126.0), bits(-152.0)), b.sub(x, F32.smallest_normal()));
        let exponent = b.select(is_tiny, half, x);
        let power = look_up(b, Function::Exp2, &[exponent]);
        b.unless(is_tiny, power, |b| self.operation(b, Float::new(FloatOp::Multiply, F32), &[power, power]))
    }

    /// 1 - 2 / (e^2x + 1), since NVIDIA's own bits are not on record.
    fn tanh(&mut self, b: &mut Builder, x: Value) -> Value {
        // Near zero the difference cancels, and x itself is closer. From 10 on the result rounds to 1.
        let magnitude = F32.magnitude(b, x);
        let (is_small, size) = (b.below(magnitude, F32.power_of_two(-7)), b.umin(magnitude, bits(10.0)));
        let [factor, one] = [2.0 * std::f32::consts::LOG2_E, 1.0].map(|number| b.word(bits(number)));

        let exponent = self.on_normals(b, FloatOp::Multiply, &[size, factor]);
        let power = look_up(b, Function::Exp2, &[exponent]);
        let sum = self.on_normals(b, FloatOp::Add, &[power, one]);
        let share = flushed_reciprocal(b, sum);
        let doubled = b.add(share, F32.smallest_normal());
        let result = self.on_normals(b, FloatOp::Subtract, &[one, doubled]);

        let sign = b.and(x, F32.sign_bit());
        let signed = b.or(result, sign);
        let (number, is_nan) = (b.select(is_small, x, signed), F32.is_nan(b, x));
        b.select(is_nan, F32.sign_bit() - 1, number)
    }

    /// Arithmetic whose result matters only where it and its operands are normal.
    fn on_normals(&mut self, b: &mut Builder, op: FloatOp, args: &[Value]) -> Value {
        let float = Float::new(op, F32);
        if self.is_native(F32) { self.native(b, float, args) } else { self.operation(b, float, args) }
    }

    fn within_bounds(&mut self, b: &mut Builder, float: Float, op: ApproxOp, args: &[Value]) -> Value {
        let (x, one) = (args[0], b.word(F32.power_of_two(0)));
        let call = |b: &mut Builder, routine, others: &[u64]| {
            let args: Vec<_> = [x].into_iter().chain(others.iter().map(|&other| b.word(other))).collect();
            b.call(routine, Type::I32, &args)
        };
        match op {
            ApproxOp::Divide | ApproxOp::DivideFull => self.close_divide(b, float, op, x, args[1]),
            ApproxOp::Reciprocal => self.close_divide(b, float, ApproxOp::DivideFull, one, x),
            ApproxOp::Sqrt => self.close(b, Float { op: FloatOp::Sqrt, ..float }, &[x]),
            ApproxOp::ReciprocalSqrt if self.is_close(Capability::CloseInverseSqrt32) => {
                self.native(b, float, &[x])
            }
            // Two correct roundings stay within the bound of 2^-22.9.
            ApproxOp::ReciprocalSqrt => {
                let root = self.rounded(b, Float { op: FloatOp::Sqrt, ..float }, &[x]);
                self.rounded(b, Float { op: FloatOp::Divide, ..float }, &[one, root])
            }
            ApproxOp::Exp2 => call(b, Routine::Exp2, &[]),
            ApproxOp::Log2 => call(b, Routine::Log2, &[]),
            ApproxOp::Sin => call(b, Routine::Sine, &[0]),
            ApproxOp::Cos => call(b, Routine::Sine, &[1]),
            ApproxOp::Tanh => call(b, Routine::Tanh, &[]),
        }
    }

    /// Whether one of the device's own operations keeps its bound.
    pub fn is_close(&mut self, operation: Capability) -> bool {
        let takes = |capability| self.needs.take(&[Capability::Arithmetic32, capability]);
        [operation, Capability::CloseDivision32].into_iter().any(takes)
    }

    /// A division or a square root: the device's if that is close enough, else correctly rounded.
    fn close(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let needed =
            if float.op == FloatOp::Sqrt { Capability::CloseSqrt32 } else { Capability::CloseQuotient32 };
        if self.is_close(needed) {
            self.operation(b, Float { loose: false, ..float }, args)
        } else {
            self.rounded(b, float, args)
        }
    }

    /// An operation as exact arithmetic has it, within fast arithmetic.
    fn rounded(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        self.is_fast = false;
        let result = self.operation(b, float, args);
        self.is_fast = true;
        result
    }

    /// Past 2^126, `div.approx` takes the divisor as infinite, and Vulkan promises nothing.
    fn close_divide(
        &mut self,
        b: &mut Builder,
        float: Float,
        op: ApproxOp,
        mut x: Value,
        mut y: Value,
    ) -> Value {
        let is_huge = is_huge(b, y);
        if op == ApproxOp::Divide {
            let sign = b.and(y, F32.sign_bit());
            let infinite = b.or(sign, F32.infinity());
            y = b.select(is_huge, infinite, y);
        } else if self.is_close(Capability::CloseQuotient32)
            && !self.needs.take(&[Capability::ExactDivision32])
        {
            let one = b.word(F32.power_of_two(0));
            let scale = b.select(is_huge, F32.power_of_two(-2), one);
            [x, y] =
                [x, y].map(|operand| self.native(b, Float::new(FloatOp::Multiply, F32), &[operand, scale]));
        }
        self.close(b, Float { op: FloatOp::Divide, ..float }, &[x, y])
    }
}
