//! Turns PTX's floating-point operations into the device's and into calls of integer routines.
//!
//! Exact arithmetic first asks the device for what PTX defines, by its float controls. Where that is not enough, it
//! runs the device's instruction with a short test, which sends the rare case that may be wrong, a *hard* one, to a routine.

mod arithmetic;
mod bounded;
mod convert;
mod device;
mod directed;
mod division;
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
use crate::ptx::Format;
use crate::target::Needs;

const F16: Format = Format::F16;
const F32: Format = Format::F32;
const F64: Format = Format::F64;

struct Floats<'a, 't> {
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
    let mut floats = Floats {
        needs,
        is_fast: math == Math::Fast,
        device_flushes: false,
        never_subnormal: FxHashSet::default(),
        with_modifiers: FxHashMap::default(),
    };
    floats.widen_bf16_arithmetic(f);
    if math == Math::Exact {
        floats.choose_subnormal_mode(f);
        floats.canonicalise_nans_where_seen(f);
        floats.never_subnormal = subnormals::never_subnormal(f);
    }
    floats.share_slow_paths(f);
    rewrite(f, |b, value| {
        let mut args = b.f.values[value].args.clone();
        match b.f.op(value) {
            Op::Float(float) => {
                let result = floats.operation(b, float, &args);
                floats.inherit_facts(value, result);
                Some(vec![result])
            }
            // A step of a run, whose operands had not been legalised when it was.
            Op::Native(float) => {
                floats.use_modifiers(b.f, float, &mut args);
                b.f.values[value].args = args;
                None
            }
            _ => None,
        }
    });
}

impl Floats<'_, '_> {
    /// A NaN of f32 or f16 may come out with any payload; see [`nans`].
    fn operation(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        use FloatOp::*;
        let float = self.in_this_mode(float);
        match float.op {
            Add | Subtract | Multiply | Fma | Divide | Sqrt => match float.format {
                F32 | F64 => self.arithmetic(b, float, args),
                _ => self.half_arithmetic(b, float, args),
            },
            Absolute | Negate => self.sign(b, float, args[0]),
            Minimum | Maximum => self.extreme(b, float, args),
            Saturate => self.saturate(b, float, args[0]),
            Canonicalise => self.canonicalise(b, float, args[0]),
            Compare(relations) => self.compare(b, float, relations, args),
            Approx(op) if self.is_fast => self.within_bounds(b, float, op, args),
            Approx(op) => self.as_nvidia_does(b, float, op, args),
            Convert { from } => self.convert(b, float, from, args[0]),
            Integral => self.integral(b, float, args[0]),
            FromInteger { signed } => self.of_integer(b, float, signed, args[0]),
            ToInteger { signed, bits } => self.integer_of(b, float, signed, bits.into(), args[0]),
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

/// A format, as the routines take it.
fn format_code(b: &mut Builder, format: Format) -> Value {
    b.word((format.exponent_bits() << 8 | format.fraction_bits()).into())
}

/// The rounding and `.ftz`, as the routines take them.
fn mode_code(b: &mut Builder, float: Float) -> Value {
    b.word(float.rounding as u64 | u64::from(float.flush) << 2 | u64::from(float.sticky) << 3)
}

/// Calls a routine whose last arguments are a format and a mode.
fn call_routine(
    b: &mut Builder,
    routine: Routine,
    float: Float,
    floats: &[Value],
    others: &[Value],
) -> Value {
    let mut args: Vec<_> = floats.iter().map(|&value| b.widen(value)).collect();
    args.extend(others.iter().copied().chain([format_code(b, float.format), mode_code(b, float)]));
    let result = b.call(routine, Type::I64, &args);
    b.resize(result, float.result_type(), false)
}

/// Whether a test holds for any of the values.
fn any(b: &mut Builder, values: &[Value], mut test: impl FnMut(&mut Builder, Value) -> Value) -> Value {
    let never = b.boolean(false);
    values.iter().fold(never, |so_far, &value| {
        let holds = test(b, value);
        b.or(so_far, holds)
    })
}

/// A constant of f32 or f64.
fn number(b: &mut Builder, format: Format, value: f64) -> Value {
    match format {
        F64 => b.constant(Type::I64, value.to_bits()),
        _ => b.word((value as f32).to_bits().into()),
    }
}
