//! The `.approx` instructions of f32 with the bits of NVIDIA's special function unit, from tables that the host uploads.
//!
//! The unit interpolates in a row of a table. The steps around it, which scale operands and results that it would
//! flush, are built here.

use ptxvk_shaders::Routine;
use ptxvk_shaders::tables::{Function, ROW_BYTES};

use super::{F32, Legaliser, number};
use crate::description::LaunchValue;
use crate::ir::{Access, Builder, Float, FloatBits, FloatOp, Memory, Type, Value};
use crate::ptx::{ApproxOp, Order};
use crate::{Capability, Emulation};

/// A position has the number of its table's row from this bit up.
const ROW_SHIFT: u64 = 17;

/// The powers of two by which a division scales a subnormal divisor, and one whose reciprocal would be subnormal.
const SCALE_UP: i32 = 24;
const SCALE_DOWN: i32 = -2;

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
    let index = b.shr(position, ROW_SHIFT);
    let within = b.mul(index, ROW_BYTES);
    let offset = b.add(within, function.offset());
    let tables = b.launch(LaunchValue::TableAddress);
    let offset = b.widen(offset);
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
    let (capability, op) = match function {
        Function::Reciprocal => (Capability::NvidiaReciprocal, FloatOp::Divide),
        Function::Sqrt => (Capability::NvidiaSqrt, FloatOp::Sqrt),
        Function::ReciprocalSqrt => {
            (Capability::NvidiaInverseSqrt, FloatOp::Approx(ApproxOp::ReciprocalSqrt))
        }
        Function::Exp2 => (Capability::NvidiaExp2, FloatOp::Approx(ApproxOp::Exp2)),
        Function::Log2 => (Capability::NvidiaLog2, FloatOp::Approx(ApproxOp::Log2)),
        // The unit's angle is a product that is rounded toward zero, which no driver's is.
        Function::Sine => return None,
    };
    let highest = match function {
        Function::Reciprocal => 126,
        Function::Exp2 => 6,
        Function::Sqrt | Function::ReciprocalSqrt | Function::Log2 | Function::Sine => 127,
    };
    let takes_negatives = matches!(function, Function::Reciprocal | Function::Exp2);
    Some(Proven { capability, op, range: [-126, highest], takes_negatives })
}

impl Legaliser<'_, '_> {
    pub(super) fn approx_with_nvidias_bits(
        &mut self,
        b: &mut Builder,
        float: Float,
        op: ApproxOp,
        args: &[Value],
    ) -> Value {
        if op == ApproxOp::Tanh || !self.has_nvidias_bits(op) {
            self.needs.emulations.insert(Emulation::ApproximateFunctions);
        }
        let x = args[0];
        // The routines are shorter where they flush, which changes nothing if no subnormal can go in or come out.
        let results_are_normal = matches!(op, ApproxOp::Sqrt | ApproxOp::ReciprocalSqrt | ApproxOp::Log2);
        let flush = b.boolean(float.flush || (results_are_normal && self.is_never_subnormal(b.f, x)));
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
        let [low, high] = range.map(|power| F32.power_of_two(power));
        let size = if takes_negatives { F32.magnitude(b, args[0]) } else { args[0] };
        let is_in_range = is_between(b, size, low - 1, high);
        let on_device = |b: &mut Builder| {
            // A compiler that folds a constant would round correctly, as the unit does not.
            let x = b.hide(args[0]);
            let operands = if op == FloatOp::Divide { vec![number(b, F32, 1.0), x] } else { vec![x] };
            vec![self.native_op(b, op, F32, &operands)]
        };
        b.if_else(is_in_range, on_device, |b| vec![model(b, function, args)])[0]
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
            let factor = b.select(lowers, F32.power_of_two(SCALE_DOWN), one);
            let factor = b.select(raises, F32.power_of_two(SCALE_UP), factor);
            let scale = |&arg: &Value| {
                if factor == one { arg } else { self.native_op(b, FloatOp::Multiply, F32, &[arg, factor]) }
            };
            args.iter().map(scale).collect()
        } else {
            let scale = |b: &mut Builder| {
                let down = b.word(SCALE_DOWN as u64);
                let power = b.select(raises, SCALE_UP as u64, down);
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
        let is_tiny = is_between(b, x, bits(-126.0), bits(-152.0));
        // One less in the exponent's field.
        let half = b.sub(x, F32.smallest_normal());
        let exponent = b.select(is_tiny, half, x);
        let power = self.look_up(b, Function::Exp2, &[exponent]);
        if !self.is_native(F32) || !self.fuses(F32) {
            let square = Float::new(FloatOp::Multiply, F32);
            return b.unless(is_tiny, power, |b| self.operation(b, square, &[power, power]));
        }
        // Scaled by 2^126 and added to 1, the square is rounded where a subnormal would be.
        let raised = b.add(power, 63 << F32.fraction_bits());
        let one = number(b, F32, 1.0);
        let sum = self.native_op(b, FloatOp::Fma, F32, &[raised, raised, one]);
        let square = b.sub(sum, one);
        b.select(is_tiny, square, power)
    }

    /// 1 - 2 / (e^2x + 1), since NVIDIA's own bits are not on record.
    fn tanh(&mut self, b: &mut Builder, x: Value) -> Value {
        // Near zero the difference cancels, and x itself is closer. From 10 on the result rounds to 1.
        let magnitude = F32.magnitude(b, x);
        let is_small = b.below(magnitude, F32.power_of_two(-7));
        let size = b.umin(magnitude, bits(10.0));
        let factor = b.word(bits(2.0 * std::f32::consts::LOG2_E));
        let one = b.word(bits(1.0));

        let exponent = self.on_normals(b, FloatOp::Multiply, &[size, factor]);
        let power = self.look_up(b, Function::Exp2, &[exponent]);
        let sum = self.on_normals(b, FloatOp::Add, &[power, one]);
        let reciprocal = self.flushed_reciprocal(b, sum);
        // One more in the exponent's field.
        let doubled = b.add(reciprocal, F32.smallest_normal());
        let result = self.on_normals(b, FloatOp::Subtract, &[one, doubled]);

        let sign = b.and(x, F32.sign_bit());
        let signed = b.or(result, sign);
        let number = b.select(is_small, x, signed);
        let is_nan = F32.is_nan(b, x);
        b.select(is_nan, F32.canonical_nan(), number)
    }

    /// Arithmetic whose result matters only where it and its operands are normal.
    fn on_normals(&mut self, b: &mut Builder, op: FloatOp, args: &[Value]) -> Value {
        let float = Float::new(op, F32);
        if self.is_native(F32) { self.native(b, float, args) } else { self.operation(b, float, args) }
    }
}
