//! Correctly rounded sums, products, quotients and roots in f32 and f64 (PTX ISA 9.3, section 9.7.3, "Floating-Point
//! Instructions").
//!
//! [`Legaliser::method`] picks the cheapest way that the device allows, and [`Legaliser::attempt`] builds it.

use ptxvk_shaders::{Routine, Single};

use super::subnormals::cannot_underflow;
use super::{F32, F64, Legaliser, any, call_routine, mode_code, number};
use crate::ir::{Builder, Callee, Float, FloatBits, FloatOp, Function, Op, Type, Value};
use crate::ptx::{Format, Rounding};
use crate::{Capability, Emulation};

/// How an operation is computed.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// By the device's instruction.
    Native,
    /// The same on a device that keeps subnormals, after which the result is flushed.
    FlushedByHand,
    /// The same on a device that may do anything with subnormals. Cases in which they may occur are hard.
    Guarded,
    /// From the device's estimate; see [`super::division`].
    Bracketed,
    /// From the nearest number and its error; see [`super::directed`].
    Corrected,
    /// By a routine.
    Software,
}

/// A result that is right unless the case is hard.
pub struct Attempt {
    pub result: Value,
    pub is_hard: Value,
}

/// The operations that round, and so have a [`Method`].
#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Fma,
    Divide,
    Sqrt,
}

impl Arithmetic {
    pub fn of(op: FloatOp) -> Option<Arithmetic> {
        use FloatOp::*;
        match op {
            Add => Some(Arithmetic::Add),
            Subtract => Some(Arithmetic::Subtract),
            Multiply => Some(Arithmetic::Multiply),
            Fma => Some(Arithmetic::Fma),
            Divide => Some(Arithmetic::Divide),
            Sqrt => Some(Arithmetic::Sqrt),
            Absolute | Negate | Minimum | Maximum | Saturate | Canonicalise | Compare(_) => None,
            Approx(_) | Convert { .. } | Integral | FromInteger { .. } | ToInteger { .. } => None,
        }
    }

    fn expect(float: Float) -> Arithmetic {
        Arithmetic::of(float.op).expect("only arithmetic has a method")
    }
}

impl Legaliser<'_, '_> {
    pub(super) fn method(&mut self, f: &Function, float: Float, args: &[Value]) -> Method {
        let method = self.cheapest_method(f, float, args);
        self.note_method(float, method);
        method
    }

    /// The questions to the device come last in each condition, since a yes makes the module require the capability.
    fn cheapest_method(&mut self, f: &Function, float: Float, args: &[Value]) -> Method {
        if !self.is_native(float.format) {
            return Method::Software;
        }
        if float.rounding != Rounding::Nearest {
            return if self.can_find_error(float) { Method::Corrected } else { Method::Software };
        }
        if self.is_fast {
            return Method::Native;
        }
        match Arithmetic::expect(float) {
            Arithmetic::Divide | Arithmetic::Sqrt => self.method_of_division(float),
            Arithmetic::Fma if !self.has_exact_fma(float.format) => Method::Software,
            Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply | Arithmetic::Fma => {
                self.method_for_subnormals(f, float, args)
            }
        }
    }

    /// Whether the device can compute the error of rounding an operation to nearest.
    fn can_find_error(&mut self, float: Float) -> bool {
        match Arithmetic::expect(float) {
            Arithmetic::Add | Arithmetic::Subtract => true,
            // Its factors were bf16, so their product is exact.
            Arithmetic::Fma if float.sticky => true,
            Arithmetic::Multiply | Arithmetic::Fma => self.fuses(float.format),
            Arithmetic::Divide | Arithmetic::Sqrt => false,
        }
    }

    /// Whether the device rounds an `fma` once, by itself or by way of f64.
    fn has_exact_fma(&mut self, format: Format) -> bool {
        self.fuses(format) || (format == F32 && self.is_native(F64))
    }

    /// For a sum or a product that the device gets right, except perhaps for subnormals.
    fn method_for_subnormals(&mut self, f: &Function, float: Float, args: &[Value]) -> Method {
        let Float { op, format, flush, .. } = float;
        let is_sum = matches!(op, FloatOp::Add | FloatOp::Subtract);
        // A sum that cannot underflow has a large constant term, which absorbs a subnormal one.
        let operands_are_safe = flush || is_sum || args.iter().all(|&arg| self.is_never_subnormal(f, arg));
        if format == F32 && operands_are_safe && cannot_underflow(f, op, args) {
            return Method::Native;
        }
        if !flush {
            return if self.keeps_subnormals(format) { Method::Native } else { Method::Guarded };
        }
        if args.iter().all(|&arg| f.as_constant(arg).is_some()) {
            // A compiler that folds constants need not judge tininess as its hardware does.
            Method::Software
        } else if self.device_flushes {
            Method::Native
        } else if is_sum || self.keeps_subnormals(format) {
            // A tiny sum is exact, so whether the device has flushed it already makes no difference.
            Method::FlushedByHand
        } else {
            Method::Guarded
        }
    }

    fn method_of_division(&mut self, Float { format, flush, .. }: Float) -> Method {
        if self.divides_exactly(format) {
            if !flush && self.divides_subnormals(format) { Method::Native } else { Method::Guarded }
        } else if self.is_native(F32) && self.fuses(format) {
            Method::Bracketed
        } else {
            Method::Software
        }
    }

    pub(super) fn arithmetic(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let args = self.operands(b, float, args);
        let method = self.method(b.f, float, &args);
        let Attempt { result, is_hard } = self.attempt(b, method, float, &args);
        let result = b.unless(is_hard, result, |b| self.in_software(b, float, &args));
        match method {
            // These leave every NaN to a routine, which knows the payload.
            Method::Bracketed | Method::Corrected | Method::Software => result,
            Method::Native | Method::FlushedByHand | Method::Guarded => {
                self.pass_payload(b, float.format, result, &args)
            }
        }
    }

    /// With `.ftz`, the operands have been flushed already.
    pub(super) fn attempt(
        &mut self,
        b: &mut Builder,
        method: Method,
        float: Float,
        args: &[Value],
    ) -> Attempt {
        let never = b.boolean(false);
        let always = b.boolean(true);
        match method {
            Method::Native => Attempt { result: self.on_device(b, float, args), is_hard: never },
            Method::FlushedByHand => Attempt { result: self.flushed_by_hand(b, float, args), is_hard: never },
            Method::Guarded => {
                let result = self.on_device(b, float, args);
                Attempt { result, is_hard: self.may_involve_subnormals(b, float, args, result) }
            }
            Method::Bracketed if float.op == FloatOp::Sqrt => self.bracket_root(b, float.format, args[0]),
            Method::Bracketed => self.bracket_quotient(b, float.format, args[0], args[1]),
            Method::Corrected => self.exactly(|this| this.corrected(b, float, args)),
            Method::Software => Attempt { result: args[0], is_hard: always },
        }
    }

    /// The result, if no subnormal is involved.
    pub(super) fn on_device(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let format = float.format;
        if float.op == FloatOp::Fma && !self.is_fast && !self.fuses(format) {
            self.needs.emulations.insert(Emulation::Fma);
            let args = self.hide_operands(b, float, args);
            return b.call(Routine::FmaThroughDouble, Type::I32, &args);
        }
        let result = self.native(b, float, args);
        if float.op != FloatOp::Sqrt || self.has_roots_of_negatives(format) {
            return result;
        }
        // The sign alone is -0, whose root is itself.
        let is_negative = b.above(args[0], format.sign_bit());
        b.select(is_negative, format.canonical_nan(), result)
    }

    /// Vulkan leaves the root of a negative number undefined. The probe has seen a NaN wherever it grants one of these.
    fn has_roots_of_negatives(&mut self, format: Format) -> bool {
        (format == F32 && self.is_fast && self.keeps_bound(Capability::CloseSqrt32))
            || self.divides_exactly(format)
    }

    /// `.ftz` judges tininess after rounding to 24 bits, which a subnormal result has not got. Twice the result has
    /// them where it matters. If a doubled operand overflows, the result is not tiny, and neither is an infinity or a NaN.
    fn flushed_by_hand(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let result = self.on_device(b, float, args);
        if matches!(float.op, FloatOp::Add | FloatOp::Subtract) {
            return self.flush(b, F32, result);
        }
        let mut doubled = args.to_vec();
        // The second factor, and an addend if there is one.
        for arg in &mut doubled[1..] {
            *arg = self.native_op(b, FloatOp::Add, F32, &[*arg, *arg]);
        }
        let twice = self.on_device(b, float, &doubled);
        let twice_smallest_normal = F32.power_of_two(-125);
        let is_tiny = self.has_magnitude_below(b, F32, twice, twice_smallest_normal);
        let zero = b.and(result, F32.sign_bit());
        b.select(is_tiny, zero, result)
    }

    fn may_involve_subnormals(
        &mut self,
        b: &mut Builder,
        float: Float,
        args: &[Value],
        result: Value,
    ) -> Value {
        let format = float.format;
        // The operands of which any zero makes the product or the quotient zero, without an underflow.
        let factors = match Arithmetic::expect(float) {
            Arithmetic::Add | Arithmetic::Subtract => return self.is_small_sum(b, format, args, result),
            Arithmetic::Sqrt => return self.has_subnormal_operand(b, float, args),
            Arithmetic::Divide => &args[..1],
            Arithmetic::Multiply | Arithmetic::Fma => &args[..2],
        };
        let has_subnormal = self.has_subnormal_operand(b, float, args);
        let is_zero = any(b, factors, |b, factor| format.is_zero(b, factor));
        let is_tiny = format.is_tiny(b, result);
        let is_nonzero = b.not(is_zero);
        let underflows = b.and(is_tiny, is_nonzero);
        b.or(has_subnormal, underflows)
    }

    /// A subnormal term cannot change a sum if a quarter of its last place is still normal.
    fn is_small_sum(&mut self, b: &mut Builder, format: Format, terms: &[Value], sum: Value) -> Value {
        let least_safe = format.smallest_normal() * u64::from(format.fraction_bits() + 4);
        let is_small = self.has_magnitude_below(b, format, sum, least_safe);
        let either = b.or(terms[0], terms[1]);
        let is_nonzero = format.is_nonzero(b, either);
        b.and(is_small, is_nonzero)
    }

    fn has_subnormal_operand(&self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let Float { format, flush, .. } = float;
        let needs_test = |&arg: &Value| !flush && (format != F32 || !self.is_never_subnormal(b.f, arg));
        let tested: Vec<_> = args.iter().copied().filter(needs_test).collect();
        any(b, &tested, |b, arg| format.is_subnormal(b, arg))
    }

    pub(super) fn in_software(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        // The routines for f32 alone are shorter. Those that divide start from the device's estimate.
        let is_division = matches!(float.op, FloatOp::Divide | FloatOp::Sqrt);
        if float.format == F32 && (!is_division || self.is_native(F32)) {
            call_single_routine(b, float, args)
        } else {
            call_general_routine(b, float, args)
        }
    }
}

fn call_single_routine(b: &mut Builder, float: Float, args: &[Value]) -> Value {
    let routine = match Arithmetic::expect(float) {
        Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply | Arithmetic::Fma => Single::Fma,
        Arithmetic::Divide => Single::Divide,
        Arithmetic::Sqrt => Single::Sqrt,
    };
    let mut args = if routine == Single::Fma { as_fma(b, float, args) } else { args.to_vec() };
    args.push(mode_code(b, float));
    b.emit(Op::Call(Callee::Single(routine)), Type::I32, &args)
}

fn call_general_routine(b: &mut Builder, float: Float, args: &[Value]) -> Value {
    let format = float.format;
    let mut args = args.to_vec();
    let routine = match Arithmetic::expect(float) {
        Arithmetic::Add => Routine::Add,
        Arithmetic::Subtract => {
            // A NaN is passed on with the sign that it has.
            let is_nan = format.is_nan(b, args[1]);
            let negated = b.xor(args[1], format.sign_bit());
            args[1] = b.select(is_nan, args[1], negated);
            Routine::Add
        }
        Arithmetic::Multiply => Routine::Multiply,
        Arithmetic::Fma if format == F64 => Routine::FmaWide,
        Arithmetic::Fma => Routine::FmaNarrow,
        Arithmetic::Divide => Routine::Divide,
        Arithmetic::Sqrt => Routine::Sqrt,
    };
    call_routine(b, routine, float, &args, &[])
}

/// The operands of an `fma` that gives the same as a sum or a product. An f64 difference would pass on another payload.
pub fn as_fma(b: &mut Builder, float: Float, args: &[Value]) -> Vec<Value> {
    let mut constant = |value| number(b, float.format, value);
    match Arithmetic::expect(float) {
        Arithmetic::Add => vec![args[0], constant(1.0), args[1]],
        Arithmetic::Subtract => vec![args[1], constant(-1.0), args[0]],
        // The zero that changes the sign of no other.
        Arithmetic::Multiply if float.rounding == Rounding::Down => vec![args[0], args[1], constant(0.0)],
        Arithmetic::Multiply => vec![args[0], args[1], constant(-0.0)],
        Arithmetic::Fma => args.to_vec(),
        Arithmetic::Divide | Arithmetic::Sqrt => unreachable!("no `fma` gives a quotient or a root"),
    }
}
