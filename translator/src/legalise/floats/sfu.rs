//! The `.approx` instructions of f32 with the bits of NVIDIA's special function unit, from tables that the host uploads.

use ptxvk_shaders::Routine;
use ptxvk_shaders::tables::{Function, ROW_BYTES};

use super::{F32, Floats, number};
use crate::Capability;
use crate::description::LaunchValue;
use crate::ir::{Access, Builder, Float, FloatBits, FloatOp, Memory, Type, Value};
use crate::ptx::{ApproxOp, Order};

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

/// The unit on integers: a routine finds the position, and another the result.
fn model(b: &mut Builder, function: Function, args: &[Value]) -> Value {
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

/// Where a device's own instruction can stand for the unit's.
struct Proven {
    capability: Capability,
    op: FloatOp,
    /// Operands between these powers of two have normal results.
    range: [i32; 2],
    takes_negatives: bool,
}

fn proven(function: Function) -> Option<Proven> {
    use Capability::*;
    let (capability, op, range) = match function {
        Function::Reciprocal => (NvidiaReciprocal, FloatOp::Divide, [-126, 126]),
        Function::Sqrt => (NvidiaSqrt, FloatOp::Sqrt, [-126, 127]),
        Function::ReciprocalSqrt => {
            (NvidiaInverseSqrt, FloatOp::Approx(ApproxOp::ReciprocalSqrt), [-126, 127])
        }
        Function::Exp2 => (NvidiaExp2, FloatOp::Approx(ApproxOp::Exp2), [-126, 6]),
        Function::Log2 => (NvidiaLog2, FloatOp::Approx(ApproxOp::Log2), [-126, 127]),
        // The unit's angle is a product that is rounded toward zero, which no driver's is.
        Function::Sine => return None,
    };
    Some(Proven {
        capability,
        op,
        range,
        takes_negatives: matches!(function, Function::Reciprocal | Function::Exp2),
    })
}

impl Floats<'_, '_> {
    pub(super) fn as_nvidia_does(
        &mut self,
        b: &mut Builder,
        float: Float,
        op: ApproxOp,
        args: &[Value],
    ) -> Value {
        // The routines flush for less, and to most of them a subnormal is as good as zero anyway.
        let x = args[0];
        let results_are_normal = matches!(op, ApproxOp::Sqrt | ApproxOp::ReciprocalSqrt | ApproxOp::Log2);
        let flush = b.boolean(float.flush || (results_are_normal && self.is_no_subnormal(b.f, x)));
        match op {
            ApproxOp::Divide | ApproxOp::DivideFull => self.times_reciprocal(b, float, op, args),
            ApproxOp::Reciprocal => self.look_up(b, Function::Reciprocal, &[x, flush]),
            ApproxOp::Sqrt => self.look_up(b, Function::Sqrt, &[x, flush]),
            ApproxOp::ReciprocalSqrt => self.look_up(b, Function::ReciprocalSqrt, &[x, flush]),
            ApproxOp::Exp2 if float.flush => self.look_up(b, Function::Exp2, &[x]),
            ApproxOp::Exp2 => self.gradual_exp2(b, x),
            ApproxOp::Log2 => self.look_up(b, Function::Log2, &[x, flush]),
            ApproxOp::Sin | ApproxOp::Cos => {
                let quarter_turns = b.word((op == ApproxOp::Cos).into());
                self.look_up(b, Function::Sine, &[x, quarter_turns])
            }
            ApproxOp::Tanh => self.tanh(b, x),
        }
    }

    /// Whether the operation runs as the device's own instruction, but for rare operands.
    pub(super) fn has_nvidias_bits(&self, op: ApproxOp) -> bool {
        let function = match op {
            ApproxOp::Reciprocal | ApproxOp::Divide | ApproxOp::DivideFull => Function::Reciprocal,
            ApproxOp::Sqrt => Function::Sqrt,
            ApproxOp::ReciprocalSqrt => Function::ReciprocalSqrt,
            ApproxOp::Exp2 | ApproxOp::Tanh => Function::Exp2,
            ApproxOp::Log2 => Function::Log2,
            ApproxOp::Sin | ApproxOp::Cos => Function::Sine,
        };
        proven(function).is_some_and(|proven| self.needs.target.capabilities.contains(&proven.capability))
    }

    /// One pass through the special function unit.
    fn look_up(&mut self, b: &mut Builder, function: Function, args: &[Value]) -> Value {
        let is_available = |proven: &Proven| self.needs.take(&[Capability::Arithmetic32, proven.capability]);
        let Some(Proven { op, range, takes_negatives, .. }) = proven(function).filter(is_available) else {
            return model(b, function, args);
        };
        let size = if takes_negatives { F32.magnitude(b, args[0]) } else { args[0] };
        let is_normal = is_between(b, size, F32.power_of_two(range[0]) - 1, F32.power_of_two(range[1]));
        let own = |b: &mut Builder| {
            // A compiler that folds a constant would round correctly, as the unit does not.
            let x = b.hide(args[0]);
            let operands = if op == FloatOp::Divide { vec![number(b, F32, 1.0), x] } else { vec![x] };
            vec![self.plain(b, op, F32, &operands)]
        };
        b.if_else(is_normal, own, |b| vec![model(b, function, args)])[0]
    }

    /// The unit's reciprocal, which takes subnormal operands and results as zero.
    fn flushed_reciprocal(&mut self, b: &mut Builder, x: Value) -> Value {
        let flush = b.boolean(true);
        self.look_up(b, Function::Reciprocal, &[x, flush])
    }

    /// Both operands are scaled first if the unit would flush the divisor or, for `div.full`, its reciprocal.
    fn times_reciprocal(&mut self, b: &mut Builder, float: Float, op: ApproxOp, args: &[Value]) -> Value {
        let args = self.operands(b, float, args);
        let never = b.boolean(false);
        let raises = if float.flush { never } else { F32.is_subnormal(b, args[1]) };
        let lowers = if op == ApproxOp::DivideFull { is_huge(b, args[1]) } else { never };
        // A dividend that vanishes when it is lowered has a quotient of zero in any case.
        let scaled = if self.is_native(F32) && (float.flush || self.keeps_subnormals(F32)) {
            let one = number(b, F32, 1.0);
            let factor = b.select(lowers, F32.power_of_two(-2), one);
            let factor = b.select(raises, F32.power_of_two(24), factor);
            let scale = |&arg: &Value| {
                if factor == one { arg } else { self.plain(b, FloatOp::Multiply, F32, &[arg, factor]) }
            };
            args.iter().map(scale).collect()
        } else {
            let scale = |b: &mut Builder| {
                let down = b.word(u64::from(-2_i32 as u32));
                let power = b.select(raises, 24, down);
                args.iter().map(|&arg| b.call(Routine::SfuScale, Type::I32, &[arg, power])).collect()
            };
            let is_outside = b.or(raises, lowers);
            b.if_else(is_outside, scale, |_| args.clone())
        };
        let reciprocal = self.flushed_reciprocal(b, scaled[1]);
        self.never_subnormal.insert(reciprocal);
        self.operation(b, Float { op: FloatOp::Multiply, loose: false, ..float }, &[scaled[0], reciprocal])
    }

    /// A subnormal power is the square of 2^(x/2). From -152 down, that is zero like the unit's own result.
    fn gradual_exp2(&mut self, b: &mut Builder, x: Value) -> Value {
        let (is_tiny, half) = (is_between(b, x, bits(-126.0), bits(-152.0)), b.sub(x, F32.smallest_normal()));
        let exponent = b.select(is_tiny, half, x);
        let power = self.look_up(b, Function::Exp2, &[exponent]);
        if !self.is_native(F32) || !self.fuses(F32) {
            let square = Float::new(FloatOp::Multiply, F32);
            return b.unless(is_tiny, power, |b| self.operation(b, square, &[power, power]));
        }
        // Scaled by 2^126 and added to 1, the square is rounded where a subnormal would be.
        let (raised, one) = (b.add(power, 63 << F32.fraction_bits()), number(b, F32, 1.0));
        let sum = self.plain(b, FloatOp::Fma, F32, &[raised, raised, one]);
        let square = b.sub(sum, one);
        b.select(is_tiny, square, power)
    }

    /// 1 - 2 / (e^2x + 1), since NVIDIA's own bits are not on record.
    fn tanh(&mut self, b: &mut Builder, x: Value) -> Value {
        // Near zero the difference cancels, and x itself is closer. From 10 on the result rounds to 1.
        let magnitude = F32.magnitude(b, x);
        let (is_small, size) = (b.below(magnitude, F32.power_of_two(-7)), b.umin(magnitude, bits(10.0)));
        let [factor, one] = [2.0 * std::f32::consts::LOG2_E, 1.0].map(|number| b.word(bits(number)));

        let exponent = self.on_normals(b, FloatOp::Multiply, &[size, factor]);
        let power = self.look_up(b, Function::Exp2, &[exponent]);
        let sum = self.on_normals(b, FloatOp::Add, &[power, one]);
        let share = self.flushed_reciprocal(b, sum);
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
}
