//! Turns PTX's floating-point operations into the device's and into calls of integer routines.
//!
//! Afterwards there is no [`Op::Float`], only [`Op::Native`] and integer code.
//!
//! Exact arithmetic first asks the device for what PTX defines, by its float controls. Where that is not enough, it
//! runs the device's instruction with a short test, which sends the rare case that may be wrong, a *hard* one, to a
//! routine.

mod arithmetic;
mod bounded;
mod convert;
mod device;
mod directed;
mod division;
mod emulations;
mod grouping;
mod half;
mod moves;
mod multiples;
mod nans;
mod order;
mod replay;
mod runs;
mod sfu;
mod subnormals;

use ptxvk_shaders::Routine;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Math;
use crate::ir::{Builder, Float, FloatOp, Function, Op, Type, Value, rewrite};
use crate::ptx::{Format, Rounding};
use crate::target::Needs;
use convert::IntegerRange;

const F16: Format = Format::F16;
const F32: Format = Format::F32;
const F64: Format = Format::F64;

struct Legaliser<'a, 't> {
    needs: &'a mut Needs<'t>,
    is_fast: bool,
    /// Whether the module has the device flush f32 subnormals, just as `.ftz` does.
    device_flushes: bool,
    /// Values that are no subnormal f32.
    never_subnormal: FxHashSet<Value>,
    /// For a float whose sign was changed by integer instructions, the same by the device's own. A GPU does those
    /// for nothing, as modifiers of an operand.
    with_modifiers: FxHashMap<Value, Value>,
}

pub fn floats(f: &mut Function, math: Math, needs: &mut Needs) {
    let mut legaliser = Legaliser {
        needs,
        is_fast: math == Math::Fast,
        device_flushes: false,
        never_subnormal: FxHashSet::default(),
        with_modifiers: FxHashMap::default(),
    };
    legaliser.widen_bf16_arithmetic(f);
    if math == Math::Exact {
        legaliser.choose_subnormal_mode(f);
        legaliser.canonicalise_nans_where_seen(f);
        legaliser.never_subnormal = subnormals::never_subnormal(f);
    }
    legaliser.share_slow_paths(f);
    rewrite(f, |b, value| {
        let op = b.f.op(value);
        let mut args = b.f.values[value].args.clone();
        if let Op::Float(float) = op {
            let earlier = b.f.values.len();
            let result = legaliser.operation(b, float, &args);
            legaliser.note_replacement(float, &b.f.values.values().as_slice()[earlier..]);
            legaliser.inherit_facts(value, result);
            return Some(vec![result]);
        }
        // A step of a run, whose operands had not been legalised when it was.
        if let Op::Native(float) = op {
            legaliser.use_modifiers(b.f, float, &mut args);
            b.f.values[value].args = args;
        }
        None
    });
}

impl Legaliser<'_, '_> {
    /// A NaN of f32 or f16 may come out with any payload; see [`nans`].
    fn operation(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        use FloatOp::*;
        let float = self.in_this_mode(float);
        match float.op {
            Add | Subtract | Multiply | Fma | Divide | Sqrt => match float.format {
                F32 | F64 => self.arithmetic(b, float, args),
                F16 | Format::Bf16 | Format::Tf32 => self.half_arithmetic(b, float, args),
            },
            Absolute | Negate => self.abs_or_negate(b, float, args[0]),
            Minimum | Maximum => self.min_or_max(b, float, args),
            Saturate => self.saturate(b, float, args[0]),
            Canonicalise => self.canonicalise(b, float, args[0]),
            Compare(relations) => self.compare(b, float, relations, args),
            Approx(op) if self.is_fast => self.approx_within_bounds(b, float, op, args),
            Approx(op) => self.approx_with_nvidias_bits(b, float, op, args),
            Convert { from } => self.convert(b, float, from, args[0]),
            Integral => self.integral(b, float, args[0]),
            FromInteger { signed } => self.integer_to_float(b, float, signed, args[0]),
            ToInteger { signed, bits } => {
                let range = IntegerRange { signed, bits: bits.into() };
                self.float_to_integer(b, float, range, args[0])
            }
        }
    }

    /// Exact arithmetic lets no driver contract, and fast arithmetic ignores `.ftz`.
    fn in_this_mode(&self, float: Float) -> Float {
        Float { loose: float.loose && self.is_fast, flush: float.flush && !self.is_fast, ..float }
    }

    /// Builds something as exact arithmetic would, in either mode.
    fn exactly<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let was_fast = std::mem::replace(&mut self.is_fast, false);
        let built = build(self);
        self.is_fast = was_fast;
        built
    }

    fn inherit_facts(&mut self, original: Value, replacement: Value) {
        if self.never_subnormal.contains(&original) {
            self.never_subnormal.insert(replacement);
        }
    }
}

/// A format as the routines take it.
fn format_code(b: &mut Builder, format: Format) -> Value {
    let code = (format.exponent_bits() << 8) | format.fraction_bits();
    b.word(code.into())
}

/// The rounding and `.ftz`, as the routines take them. The numbers are those of `number.wgsl` and `single.wgsl`.
fn mode_code(b: &mut Builder, float: Float) -> Value {
    const FLUSH: u64 = 4;
    const STICKY: u64 = 8;

    let rounding = match float.rounding {
        Rounding::Nearest => 0,
        Rounding::Zero => 1,
        Rounding::Down => 2,
        Rounding::Up => 3,
    };
    let flush = if float.flush { FLUSH } else { 0 };
    let sticky = if float.sticky { STICKY } else { 0 };
    b.word(rounding | flush | sticky)
}

/// Calls a routine that takes floats in 64 bits, then any other arguments, and last a format and a mode.
fn call_routine(
    b: &mut Builder,
    routine: Routine,
    float: Float,
    floats: &[Value],
    others: &[Value],
) -> Value {
    let mut args: Vec<_> = floats.iter().map(|&value| b.widen(value)).collect();
    args.extend(others);
    args.push(format_code(b, float.format));
    args.push(mode_code(b, float));
    let result = b.call(routine, Type::I64, &args);
    b.resize(result, float.result_type(), false)
}

/// Whether a test holds for any of the values.
fn any(b: &mut Builder, values: &[Value], mut test: impl FnMut(&mut Builder, Value) -> Value) -> Value {
    let mut so_far = b.boolean(false);
    for &value in values {
        let holds = test(b, value);
        so_far = b.or(so_far, holds);
    }
    so_far
}

/// A constant of f32 or f64.
fn number(b: &mut Builder, format: Format, value: f64) -> Value {
    if format == F64 {
        b.constant(Type::I64, value.to_bits())
    } else {
        b.word((value as f32).to_bits().into())
    }
}

/// The bits of a constant without its sign, which order it by magnitude.
fn constant_magnitude(f: &Function, format: Format, x: Value) -> Option<u64> {
    f.as_constant(x).map(|bits| bits & !format.sign_bit())
}
