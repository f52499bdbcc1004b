//! Correctly rounded arithmetic in f32 and f64 (PTX manual, "Floating-Point Instructions").

use ptxvk_shaders::{Routine, Single};

use super::subnormals::cannot_underflow;
use super::{F32, F64, Floats, any, call_routine, mode_code, number};
use crate::Capability;
use crate::ir::{Builder, Callee, Float, FloatBits, FloatOp, Function, Op, Type, Value};
use crate::ptx::{Format, Rounding};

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

impl Floats<'_, '_> {
    pub(super) fn method(&mut self, f: &Function, float: Float, args: &[Value]) -> Method {
        let Float { op, format, flush, .. } = float;
        if !self.is_native(format) {
            return Method::Software;
        }
        if float.rounding != Rounding::Nearest {
            let has_error = match op {
                FloatOp::Add | FloatOp::Subtract => true,
                // Its factors were bf16.
                FloatOp::Fma if float.sticky => true,
                FloatOp::Multiply | FloatOp::Fma => self.fuses(format),
                _ => false,
            };
            return if has_error { Method::Corrected } else { Method::Software };
        }
        if self.is_fast {
            return Method::Native;
        }
        if matches!(op, FloatOp::Divide | FloatOp::Sqrt) {
            return self.method_of_division(float);
        }
        if op == FloatOp::Fma && !self.fuses(format) && !(format == F32 && self.is_native(F64)) {
            return Method::Software;
        }

        let is_sum = matches!(op, FloatOp::Add | FloatOp::Subtract);
        // A large constant term absorbs a subnormal one.
        let meets_no_subnormal = format == F32
            && cannot_underflow(f, op, args)
            && (flush || is_sum || args.iter().all(|&arg| self.is_no_subnormal(f, arg)));
        match flush {
            _ if meets_no_subnormal => Method::Native,
            // A compiler that folds constants need not judge tininess as its hardware does.
            true if args.iter().all(|&arg| f.as_constant(arg).is_some()) => Method::Software,
            true if self.device_flushes => Method::Native,
            // A tiny sum is exact, so whether the device has flushed it already makes no difference.
            true if is_sum || self.keeps_subnormals(format) => Method::FlushedByHand,
            false if self.keeps_subnormals(format) => Method::Native,
            _ => Method::Guarded,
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
            Method::Bracketed | Method::Corrected | Method::Software => result,
            _ => self.pass_payload(b, float.format, result, &args),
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
        let [never, always] = [false, true].map(|holds| b.boolean(holds));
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
            let args = self.hide_operands(b, float, args);
            return b.call(Routine::FmaThroughDouble, Type::I32, &args);
        }
        let result = self.native(b, float, args);
        if float.op != FloatOp::Sqrt || self.has_roots_of_negatives(format) {
            return result;
        }
        let is_negative = b.above(args[0], format.sign_bit());
        b.select(is_negative, format.sign_bit() - 1, result)
    }

    /// Vulkan leaves the root of a negative number undefined. The probe has seen a NaN wherever it grants one of these.
    fn has_roots_of_negatives(&mut self, format: Format) -> bool {
        (format == F32 && self.is_fast && self.is_close(Capability::CloseSqrt32))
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
        for arg in &mut doubled[1..] {
            *arg = self.plain(b, FloatOp::Add, F32, &[*arg, *arg]);
        }
        let twice = self.on_device(b, float, &doubled);
        let is_tiny = self.is_smaller(b, F32, twice, F32.power_of_two(-125));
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
        if matches!(float.op, FloatOp::Add | FloatOp::Subtract) {
            // A subnormal term cannot change a sum if a quarter of its last place is still normal.
            let safe = format.smallest_normal() * u64::from(format.fraction_bits() + 4);
            let is_small = self.is_smaller(b, format, result, safe);
            let either = b.or(args[0], args[1]);
            let is_nonzero = format.is_nonzero(b, either);
            return b.and(is_small, is_nonzero);
        }

        let is_doubtful = |&arg: &Value| !float.flush && (format != F32 || !self.is_no_subnormal(b.f, arg));
        let doubtful = Vec::from_iter(args.iter().copied().filter(is_doubtful));
        let has_subnormal = any(b, &doubtful, |b, arg| format.is_subnormal(b, arg));
        let factors = match float.op {
            FloatOp::Sqrt => return has_subnormal,
            FloatOp::Divide => &args[..1],
            _ => &args[..2],
        };
        let is_zero = any(b, factors, |b, factor| format.is_zero(b, factor));
        let (is_tiny, is_nonzero) = (format.is_tiny(b, result), b.not(is_zero));
        let underflows = b.and(is_tiny, is_nonzero);
        b.or(has_subnormal, underflows)
    }

    pub(super) fn in_software(&mut self, b: &mut Builder, float: Float, args: &[Value]) -> Value {
        let format = float.format;
        let mut args = args.to_vec();
        let is_division = matches!(float.op, FloatOp::Divide | FloatOp::Sqrt);
        if format == F32 && (!is_division || self.is_native(F32)) {
            let (routine, mut args) = match float.op {
                FloatOp::Divide => (Single::Divide, args),
                FloatOp::Sqrt => (Single::Sqrt, args),
                _ => (Single::Fma, as_fma(b, float, &args)),
            };
            args.push(mode_code(b, float));
            return b.emit(Op::Call(Callee::Single(routine)), Type::I32, &args);
        }
        let routine = match float.op {
            FloatOp::Subtract => {
                // A NaN is passed on with the sign that it has.
                let (is_nan, negated) = (format.is_nan(b, args[1]), b.xor(args[1], format.sign_bit()));
                args[1] = b.select(is_nan, args[1], negated);
                Routine::Add
            }
            FloatOp::Multiply => Routine::Multiply,
            FloatOp::Fma if format == F64 => Routine::FmaWide,
            FloatOp::Fma => Routine::FmaNarrow,
            FloatOp::Divide => Routine::Divide,
            FloatOp::Sqrt => Routine::Sqrt,
            _ => Routine::Add,
        };
        call_routine(b, routine, float, &args, &[])
    }
}

/// The operands of an `fma` that gives the same as a sum or a product. An f64 difference would pass on another payload.
pub fn as_fma(b: &mut Builder, float: Float, args: &[Value]) -> Vec<Value> {
    let mut constant = |value| number(b, float.format, value);
    match float.op {
        FloatOp::Add => vec![args[0], constant(1.0), args[1]],
        FloatOp::Subtract => vec![args[1], constant(-1.0), args[0]],
        // The zero that changes the sign of no other.
        FloatOp::Multiply if float.rounding == Rounding::Down => vec![args[0], args[1], constant(0.0)],
        FloatOp::Multiply => vec![args[0], args[1], constant(-0.0)],
        _ => args.to_vec(),
    }
}
