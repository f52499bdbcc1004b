//! Turns PTX's floating-point operations into the device's and into calls of integer routines.
//!
//! Exact arithmetic runs the device's instruction wherever the target says that it is right, with a short
//! test on the bits that sends the rare case that it may get wrong to the routine.

use ptxvk_shaders::Routine;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Builder, Float, FloatOp, Function, Op, Type, Value, rewrite};
use crate::ptx::{Format, Relations, Rounding};
use crate::target::Needs;
use crate::{Capability, Math, Workaround};

pub struct Floats<'a, 't> {
    pub needs: &'a mut Needs<'t>,
    pub is_fast: bool,
    /// For an f32 result whose NaN was made NVIDIA's, the result before that. Arithmetic reads this
    /// instead, so the fix survives only where the bits can be seen.
    unfixed: FxHashMap<Value, Value>,
    /// Results that cannot be subnormal.
    flushed: FxHashSet<Value>,
}

pub fn floats(f: &mut Function, math: Math, needs: &mut Needs) {
    let mut floats = Floats {
        needs,
        is_fast: math == Math::Fast,
        unfixed: FxHashMap::default(),
        flushed: FxHashSet::default(),
    };
    floats.share_tests(f);
    rewrite(f, |b, value| {
        let Op::Float(float) = b.f.op(value) else { return None };
        let args = b.f.values[value].args.clone();
        Some(vec![floats.operation(b, float, &args)])
    });
}

impl Format {
    /// The format as the routines take it.
    pub(crate) fn code(self, b: &mut Builder) -> Value {
        b.word((self.exponent_bits() << 8 | self.fraction_bits()).into())
    }

    fn choose(self, single: Capability, double: Capability) -> Capability {
        if self == Format::F64 { double } else { single }
    }
}

/// Calls a routine whose last arguments are a format and a mode.
pub fn call_routine(
    b: &mut Builder,
    routine: Routine,
    float: Float,
    floats: &[Value],
    others: &[Value],
) -> Value {
    let mut args: Vec<_> = floats.iter().map(|&value| b.widen(value)).collect();
    let mode = float.rounding as u64 | if float.flush { 4 } else { 0 };
    args.extend(others.iter().copied().chain([float.format.code(b), b.word(mode)]));
    let result = b.call(routine, Type::I64, &args);
    b.resize(result, float.result_type(), false)
}

/// Joins a test of each value with `op`, which is `And` or `Or`.
fn test_each(
    b: &mut Builder,
    op: Binary,
    values: &[Value],
    test: impl Fn(&mut Builder, Value) -> Value,
) -> Value {
    let neutral = b.boolean(op == Binary::And);
    values.iter().fold(neutral, |outcome, &value| {
        let holds = test(b, value);
        b.binary(op, outcome, holds)
    })
}

impl Floats<'_, '_> {
    pub fn operation(&mut self, b: &mut Builder, mut float: Float, args: &[Value]) -> Value {
        float.loose &= self.is_fast;
        float.flush &= !self.is_fast;
        match float.op {
            FloatOp::Add
            | FloatOp::Subtract
            | FloatOp::Multiply
            | FloatOp::Fma
            | FloatOp::Divide
            | FloatOp::Sqrt => self.arithmetic(b, float, args),
            FloatOp::Absolute | FloatOp::Negate => self.sign(b, float, args[0]),
            FloatOp::Minimum | FloatOp::Maximum => self.extreme(b, float, args),
            FloatOp::Compare(relations) => self.compare(b, float, relations, args),
            FloatOp::Approx(op) => self.approx(b, float, op, args),
            FloatOp::Convert { from } => self.convert(b, float, from, args[0]),
            FloatOp::Integral => self.integral(b, float, args[0]),
            FloatOp::FromInteger { signed } => self.of_integer(b, float, signed, args[0]),
            FloatOp::ToInteger { signed, bits } => self.integer_of(b, float, signed, bits.into(), args[0]),
        }
    }

    pub fn is_native(&mut self, format: Format) -> bool {
        match format {
            Format::F32 => self.needs.take(&[Capability::Arithmetic32]),
            Format::F64 => self.needs.take(&[Capability::Float64, Capability::Arithmetic64]),
            _ => false,
        }
    }

    /// Whether what the device does with subnormals will do.
    pub fn keeps_subnormals(&mut self, format: Format) -> bool {
        self.is_fast || self.needs.take(&[format.choose(Capability::Subnormals32, Capability::Subnormals64)])
    }

    fn keeps_special_values(&mut self, format: Format) -> bool {
        self.needs.take(&[format.choose(Capability::SpecialValues32, Capability::SpecialValues64)])
    }

    pub fn native(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let args = self.disguise(b, float, args);
        b.emit(Op::Native(Float { flush: false, ..float }), float.result_type(), &args)
    }

    /// Keeps a driver from seeing that an operand is constant, or that two terms cancel. It may also find that by
    /// unrolling a loop, or by passing a store on to a load.
    fn disguise(&self, b: &mut Builder, Float { op, format, .. }: Float, args: &[Value]) -> Vec<Value> {
        // A driver that is not told to keep signed zeros and infinities is free to fold.
        let (target, keeps) =
            (self.needs.target, format.choose(Capability::SpecialValues32, Capability::SpecialValues64));
        let folds =
            target.workarounds.contains(&Workaround::FloatFolding) || !target.capabilities.contains(&keeps);
        let is_pair = matches!(op, FloatOp::Add | FloatOp::Subtract | FloatOp::Divide);
        let disguise = |(index, &x): (usize, &Value)| {
            let constant = b.f.as_constant(x);
            // Even fast arithmetic keeps `x - x` and `x / x`, by which programs test for infinities.
            let is_repeated = is_pair && op != FloatOp::Add && args[0] == args[1];
            let may_be_zero = constant
                .map_or(!self.is_fast || (folds && is_repeated), |bits| bits & !format.sign_bit() == 0);
            match index {
                // A disguise of its own, so that it does not look like the first.
                1 if folds && is_pair && may_be_zero && constant.is_none() => {
                    let zero = b.hidden_zero(b.f.ty(x));
                    b.add(x, zero)
                }
                // Whatever it is told, lavapipe 26 rounds a product of constants, and takes 0 / x for 0.
                1 if op == FloatOp::Fma && !self.is_fast => b.hide(x),
                _ if may_be_zero && (folds || op == FloatOp::Divide) => b.hide(x),
                _ => x,
            }
        };
        args.iter().enumerate().map(disguise).collect()
    }

    /// An operand as arithmetic reads it.
    pub fn operand(&mut self, b: &mut Builder, format: Format, flush: bool, x: Value) -> Value {
        let x = self.unfixed.get(&x).copied().filter(|_| format == Format::F32).unwrap_or(x);
        if flush && format != Format::F64 { self.flush(b, format, x) } else { x }
    }

    pub fn operands(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Vec<Value> {
        args.iter().map(|&arg| self.operand(b, float.format, float.flush, arg)).collect()
    }

    pub fn flush(&mut self, b: &mut Builder, format: Format, x: Value) -> Value {
        if format == Format::F32 && self.flushed.contains(&x) {
            return x;
        }
        let (exponent, sign) = (b.and(x, format.infinity()), b.and(x, format.sign_bit()));
        let is_tiny = b.eq(exponent, 0);
        let flushed = b.select(is_tiny, sign, x);
        self.flushed.extend((format == Format::F32).then_some(flushed));
        flushed
    }

    /// Gives a result that is not a number the bits that NVIDIA's hardware gives it.
    pub fn fix_nan(&mut self, b: &mut Builder, format: Format, result: Value, args: &[Value]) -> Value {
        if self.is_fast {
            return result;
        }
        let is_nan = format.is_nan(b, result);
        if format == Format::F64 {
            return b.unless(is_nan, result, |b| {
                let ([x, y, z], format) = ([0, 1, 2].map(|index| args[index % args.len()]), format.code(b));
                b.call(Routine::NanResult, Type::I64, &[x, y, z, format])
            });
        }
        let fixed = b.select(is_nan, format.sign_bit() - 1, result);
        if format == Format::F32 && b.f.as_constant(fixed).is_none() {
            self.unfixed.insert(fixed, result);
        }
        fixed
    }

    /// Whether this is one of the commonest operations that the next function tests.
    pub fn has_hard_cases(&mut self, op: Op) -> bool {
        use FloatOp::*;
        let Op::Float(
            float @ Float {
                op: Add | Subtract | Multiply | Fma,
                rounding: Rounding::Nearest,
                format: Format::F32,
                ..
            },
        ) = op
        else {
            return false;
        };
        !self.is_fast
            && self.is_native(Format::F32)
            && (float.flush || !self.keeps_subnormals(Format::F32))
            && (float.op != Fma || self.needs.take(&[Capability::FusedFma32]) || self.is_native(Format::F64))
    }

    fn arithmetic(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let (format, args) = (float.format, self.operands(b, float, args));
        let Some(mut result) = self.on_device(b, float, &args) else {
            return self.through_single(b, float, &args).unwrap_or_else(|| in_software(b, float, &args));
        };
        if float.op == FloatOp::Sqrt && !self.has_roots_of_negatives(format) {
            let minus_zero = b.constant(b.f.ty(args[0]), format.sign_bit());
            let is_negative = b.below(minus_zero, args[0]);
            result = b.select(is_negative, format.sign_bit() - 1, result);
        }
        let is_sum = matches!(float.op, FloatOp::Add | FloatOp::Subtract);
        if is_sum && float.flush {
            // A tiny sum is exact, so it can be flushed afterwards.
            result = self.flush(b, format, result);
        } else if float.flush || !self.keeps_subnormals(format) {
            let is_hard =
                if is_sum { is_hard_sum(b, format, &args, result) } else { is_hard(b, float, &args, result) };
            result = b.unless(is_hard, result, |b| in_software(b, float, &args));
            self.flushed.extend(float.flush.then_some(result));
        }
        self.fix_nan(b, format, result, &args)
    }

    /// Vulkan leaves the root of a negative number undefined. The probe has seen a NaN wherever it grants one of these.
    fn has_roots_of_negatives(&mut self, format: Format) -> bool {
        (format == Format::F32 && self.is_fast && self.is_close(Capability::CloseSqrt32))
            || self.needs.take(&[format.choose(Capability::ExactDivision32, Capability::ExactDivision64)])
    }

    /// The result, if the device gets it right wherever no subnormal is involved.
    pub fn on_device(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Option<Value> {
        use Capability::*;
        if float.rounding != Rounding::Nearest {
            return None;
        }
        let needed = match float.op {
            FloatOp::Fma if !self.is_fast => Some(float.format.choose(FusedFma32, FusedFma64)),
            FloatOp::Divide | FloatOp::Sqrt if !self.is_fast => {
                Some(float.format.choose(ExactDivision32, ExactDivision64))
            }
            _ => None,
        };
        if self.is_native(float.format) && self.needs.take(needed.as_slice()) {
            return Some(self.native(b, float, args));
        }
        let through_double =
            (float.op, float.format) == (FloatOp::Fma, Format::F32) && self.is_native(Format::F64);
        through_double.then(|| {
            let args = self.disguise(b, float, args);
            b.call(Routine::FmaThroughDouble, Type::I32, &args)
        })
    }

    fn sign(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        if self.is_fast && float.op == FloatOp::Absolute && self.is_native(float.format) {
            return self.native(b, float, &[x]);
        }
        let x = if float.flush { self.flush(b, float.format, x) } else { x };
        let result = if float.op == FloatOp::Negate {
            b.xor(x, float.format.sign_bit())
        } else {
            float.format.magnitude(b, x)
        };
        self.flushed.extend((float.flush && float.format == Format::F32).then_some(result));
        result
    }

    /// A NaN loses to any number, and -0 is less than +0.
    fn extreme(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let (format, args) = (float.format, self.operands(b, float, args));
        if self.is_fast && self.is_native(format) && self.keeps_special_values(format) {
            return self.native(b, float, &args);
        }
        let (x, y) = (args[0], args[1]);
        // Flipping the other bits of negative numbers orders all floats as signed integers.
        let [x_key, y_key] = [x, y].map(|value| {
            let extended = b.extend_from(value, format.bits(), true);
            let sign = b.sar(extended, u64::from(b.f.ty(value).bits() - 1));
            let flip = b.and(sign, format.sign_bit() - 1);
            b.xor(extended, flip)
        });
        let x_wins = if float.op == FloatOp::Minimum { b.less(x_key, y_key) } else { b.less(y_key, x_key) };
        let (x_is_nan, y_is_nan) = (format.is_nan(b, x), format.is_nan(b, y));
        let prefers_x = b.or(x_wins, y_is_nan);
        let chosen = b.select(prefers_x, x, y);
        let result = b.select(x_is_nan, y, chosen);
        self.flushed.extend((float.flush && format == Format::F32).then_some(result));
        self.fix_nan(b, format, result, &[y])
    }

    fn compare(&mut self, b: &mut Builder, float: Float, relations: Relations, args: &[Value]) -> Value {
        let (format, args) = (float.format, self.operands(b, float, args));
        // No flush of the other operand changes how it compares with a number that is at least normal.
        let is_large = |&arg: &Value| b.f.as_constant(arg).is_some_and(|bits| bits & format.infinity() != 0);
        let is_plain = relations.less != relations.equal || relations.equal != relations.greater;
        if is_plain
            && self.is_native(format)
            && (float.flush || args.iter().any(is_large) || self.keeps_subnormals(format))
            && self.keeps_special_values(format)
        {
            return self.native(b, Float { loose: false, ..float }, &args);
        }
        let [x, y] = [args[0], args[1]].map(|value| {
            let (magnitude, is_positive) = (format.magnitude(b, value), b.below(value, format.sign_bit()));
            let negated = b.negate(magnitude);
            b.select(is_positive, magnitude, negated)
        });
        let (ordered, is_unordered) = (
            b.relate(relations, true, x, y),
            test_each(b, Binary::Or, &args, |b, arg| format.is_nan(b, arg)),
        );
        b.select(is_unordered, u64::from(relations.unordered), ordered)
    }
}

/// A subnormal term cannot change a sum if a quarter of its last place is still normal.
fn is_hard_sum(b: &mut Builder, format: Format, args: &[Value], result: Value) -> Value {
    let safe = format.smallest_normal() * u64::from(format.fraction_bits() + 4);
    let (magnitude, either) = (format.magnitude(b, result), b.or(args[0], args[1]));
    let (is_small, is_nonzero) = (b.below(magnitude, safe), format.is_nonzero(b, either));
    b.and(is_small, is_nonzero)
}

/// For products, quotients and roots. With `.ftz` the operands have been flushed already.
fn is_hard(b: &mut Builder, float: Float, args: &[Value], result: Value) -> Value {
    let format = float.format;
    let may_be_subnormal = if float.flush { &[] } else { args };
    let has_subnormal = test_each(b, Binary::Or, may_be_subnormal, |b, arg| format.is_subnormal(b, arg));
    let factors = match float.op {
        FloatOp::Sqrt => return has_subnormal,
        FloatOp::Divide => &args[..1],
        _ => &args[..2],
    };
    let (is_tiny, is_nonzero) =
        (format.is_tiny(b, result), test_each(b, Binary::And, factors, |b, arg| format.is_nonzero(b, arg)));
    let underflows = b.and(is_tiny, is_nonzero);
    b.or(has_subnormal, underflows)
}

fn in_software(b: &mut Builder, float: Float, args: &[Value]) -> Value {
    let mut args = args.to_vec();
    let routine = match float.op {
        FloatOp::Subtract => {
            // A NaN is passed on with the sign that it has.
            let (is_nan, negated) =
                (float.format.is_nan(b, args[1]), b.xor(args[1], float.format.sign_bit()));
            args[1] = b.select(is_nan, args[1], negated);
            Routine::Add
        }
        FloatOp::Multiply => Routine::Multiply,
        FloatOp::Fma if float.format == Format::F64 => Routine::FmaWide,
        FloatOp::Fma => Routine::FmaNarrow,
        FloatOp::Divide => Routine::Divide,
        FloatOp::Sqrt => Routine::Sqrt,
        _ => Routine::Add,
    };
    call_routine(b, routine, float, &args, &[])
}
