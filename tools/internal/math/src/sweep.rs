//! Searches all f32 operands for the one at which a function is furthest from an f64 reference.

use std::ops::Range;
use std::thread;

use ptxvk_math::Function;
use ptxvk_math::host::{self, Compiled};
use ptxvk_math_runner::{Arguments, Interpreted, Results};

/// The operands that are tried in one launch.
const BATCH: usize = 4096;

type Reference = Box<dyn Fn(f64) -> f64 + Sync>;

/// A function as rustc has compiled it, which is far faster, if it is written in Rust.
pub enum Subject {
    Compiled(Compiled),
    Interpreted(Interpreted),
}

impl Subject {
    pub fn new(function: &Function) -> Subject {
        match host::compiled(function.name) {
            Some(compiled) => Subject::Compiled(compiled),
            None => Subject::Interpreted(Interpreted::new(function)),
        }
    }

    fn call(&self, calls: &[Arguments]) -> Vec<Results> {
        match self {
            Subject::Compiled(function) => calls.iter().copied().map(function).collect(),
            Subject::Interpreted(kernel) => kernel.call(calls).expect("the kernel has no fault"),
        }
    }
}

pub struct Sweep {
    pub subject: Subject,
    pub reference: Reference,
    /// 1 for every operand.
    pub stride: usize,
    pub is_absolute: bool,
    /// So many last places for each unit of the operand are allowed for, rounded down.
    pub slope: f64,
    /// Only the operands inside this count, or only those outside it.
    pub interval: Range<f32>,
    pub is_inside: bool,
}

/// The C library's function if it has one, and otherwise our own for f64, which `accuracy.py` checks too.
pub fn reference(name: &str) -> Option<Reference> {
    macro_rules! from_c {
        ($stem:expr; $($function:ident)*) => {
            $(if $stem == stringify!($function) {
                // SAFETY: C defines it so, and for every operand.
                unsafe extern "C" {
                    safe fn $function(x: f64) -> f64;
                }
                return Some(Box::new(|x| $function(x)));
            })*
        };
    }

    if name == "frsqrt_rn" {
        return Some(Box::new(|x| 1.0 / x.sqrt()));
    }
    let stem = name.trim_start_matches("fast_").strip_suffix('f')?;
    from_c!(stem; acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 exp10 expm1 j0 j1);
    from_c!(stem; log log10 log1p log2 logb round sin sinh tan tanh tgamma y0 y1);
    let own = host::compiled(stem)?;
    Some(Box::new(move |x| f64::from_bits(own([x.to_bits(), 0, 0, 0])[0])))
}

impl Sweep {
    pub fn worst_operand(&self) -> u32 {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let share = |index: usize| {
            let operands = (0..=u32::MAX).skip(index * self.stride).step_by(threads * self.stride);
            let mut wanted =
                operands.filter(|&bits| self.interval.contains(&f32::from_bits(bits)) == self.is_inside);
            let batches = std::iter::repeat_with(|| Vec::from_iter(wanted.by_ref().take(BATCH)));
            worst(batches.take_while(|batch| !batch.is_empty()).map(|batch| self.worst_of(&batch)))
        };
        thread::scope(|scope| {
            let shares = Vec::from_iter((0..threads).map(|index| scope.spawn(move || share(index))));
            worst(shares.into_iter().map(|share| share.join().expect("no function panics"))).1
        })
    }

    fn worst_of(&self, operands: &[u32]) -> (f64, u32) {
        let calls = Vec::from_iter(operands.iter().map(|&bits| [bits.into(), 0, 0, 0]));
        let number = |bits| f64::from(f32::from_bits(bits));
        let judge = |(&bits, [got, _]): (&u32, Results)| (self.error(number(bits), number(got as u32)), bits);
        worst(operands.iter().zip(self.subject.call(&calls)).map(judge))
    }

    /// It is infinite if a NaN or a sign is wrong.
    fn error(&self, x: f64, got: f64) -> f64 {
        let exact = (self.reference)(x);
        if got.is_nan() || exact.is_nan() {
            return if got.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
        }
        if self.is_absolute && exact.is_finite() {
            return (got - exact).abs();
        }
        if got.is_sign_negative() != exact.is_sign_negative() {
            return f64::INFINITY;
        }
        // Infinity counts as the number after the greatest.
        let [got, exact] = [got, exact].map(|x| x.abs().min(2.0 * f64::from(f32::from_bits(254 << 23))));
        let binade = f64::from_bits(exact.to_bits() >> 52 << 52).max(f32::MIN_POSITIVE.into());
        let allowance = if x.is_finite() { (self.slope * x).abs().floor() } else { 0.0 };
        (got - exact).abs() / (binade * f64::from(f32::EPSILON)) - allowance
    }
}

fn worst(errors: impl Iterator<Item = (f64, u32)>) -> (f64, u32) {
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}
