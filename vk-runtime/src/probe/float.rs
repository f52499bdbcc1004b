//! The two types that are probed, and the operands that they are tried on.

use ptxvk_translator::Capability;

pub const ROWS: usize = 2048;

/// Three operands, and from column 4 the results.
pub type Row<F> = [F; 20];

/// What a result holds until the device writes it. No operation on these operands gives it.
const UNWRITTEN: f64 = -12_345.0;

pub trait Float: bytemuck::Pod + Into<f64> {
    const NAME: &str;
    const FRACTION_BITS: i32;
    const SMALLEST_NORMAL: f64;
    const LARGEST: f64;
    /// The instructions of column 10.
    const OF_THIS_TYPE: &str;

    const ARITHMETIC: Capability;
    const SUBNORMALS: Capability;
    const FUSED_FMA: Capability;
    const EXACT_DIVISION: Capability;

    fn round(value: f64) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;
}

impl Float for f32 {
    const NAME: &str = "f32";
    const FRACTION_BITS: i32 = 23;
    const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
    const LARGEST: f64 = f32::MAX as f64;
    const OF_THIS_TYPE: &str = "rsqrt.approx.f32 %r10, %a;";

    const ARITHMETIC: Capability = Capability::Arithmetic32;
    const SUBNORMALS: Capability = Capability::Subnormals32;
    const FUSED_FMA: Capability = Capability::FusedFma32;
    const EXACT_DIVISION: Capability = Capability::ExactDivision32;

    fn round(value: f64) -> f32 {
        value as f32
    }

    fn fma(self, b: f32, c: f32) -> f32 {
        self.mul_add(b, c)
    }
}

impl Float for f64 {
    const NAME: &str = "f64";
    const FRACTION_BITS: i32 = 52;
    const SMALLEST_NORMAL: f64 = f64::MIN_POSITIVE;
    const LARGEST: f64 = f64::MAX;
    const OF_THIS_TYPE: &str = "cvt.rn.f32.f64 %single, %a; cvt.f64.f32 %r10, %single;";

    const ARITHMETIC: Capability = Capability::Arithmetic64;
    const SUBNORMALS: Capability = Capability::Subnormals64;
    const FUSED_FMA: Capability = Capability::FusedFma64;
    const EXACT_DIVISION: Capability = Capability::ExactDivision64;

    fn round(value: f64) -> f64 {
        value
    }

    fn fma(self, b: f64, c: f64) -> f64 {
        self.mul_add(b, c)
    }
}

pub fn rows<F: Float>() -> Vec<Row<F>> {
    let row = |operands: [f64; 3]| {
        let mut row = [F::round(UNWRITTEN); 20];
        row[..3].copy_from_slice(&operands.map(F::round));
        row
    };
    let huge_divisors = [[F::LARGEST / 2.0, F::LARGEST, 0.0], [f64::INFINITY, -0.75 * F::LARGEST, 0.0]];
    special::<F>()
        .chain(hard_for_fma::<F>())
        .chain(huge_divisors)
        .chain(ordinary::<F>())
        .take(ROWS)
        .map(row)
        .collect()
}

/// The third operand that makes an unfused `a * b + c` zero.
fn cancelling<F: Float>(a: f64, b: f64) -> [f64; 3] {
    let [a, b] = [a, b].map(|operand| F::round(operand).into());
    [a, b, -(a * b)]
}

/// All pairs of some special values.
fn special<F: Float>() -> impl Iterator<Item = [f64; 3]> {
    let (tiny, step) = (F::SMALLEST_NORMAL, 0.5_f64.powi(F::FRACTION_BITS));
    let values = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.25,
        step / 2.0,
        1.0 + step,
        // A subnormal f32, which an f64 is converted to.
        1e-40,
        tiny,
        -1.5 * tiny,
        tiny / 8.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    values.into_iter().flat_map(move |a| values.map(|b| cancelling::<F>(a, b)))
}

/// What an `fma` gets wrong if it keeps the whole product, and yet truncates, rounds twice, overflows or flushes.
fn hard_for_fma<F: Float>() -> impl Iterator<Item = [f64; 3]> {
    let step = 0.5_f64.powi(F::FRACTION_BITS);
    // Half a unit in the last place of 1: exactly, and less a part that no wider sum could hold.
    let halves = [[1.0, step / 2.0], [1.0 + step, (1.0 - step) * step / 2.0]];
    let addends = [1.0 + step, 1.0 + 2.0 * step, -1.0 - step, -1.0 - 2.0 * step];
    let ties = halves.into_iter().flat_map(move |[a, b]| addends.map(|c| [a, b, c]));
    let extremes = [[F::LARGEST, 2.0, -F::LARGEST], [-0.0, 1.0, -0.0], [1.0, 1.0, f64::INFINITY]];
    // A subnormal result, factor and addend.
    let tiny = F::SMALLEST_NORMAL;
    let subnormals = [[tiny, 0.25, 0.0], [tiny / 8.0, 16.0, 0.0], [tiny, 1.0, tiny / 8.0]];
    ties.chain(extremes).chain(subnormals)
}

/// Numbers of many sizes. The third operand is by turns one that cancels, and one that makes the sum round.
fn ordinary<F: Float>() -> impl Iterator<Item = [f64; 3]> {
    use std::f64::consts::{E, PI, SQRT_2};
    (1..).map(|index: i32| {
        let scattered = |factor: f64| (f64::from(index) * factor).fract().mul_add(3.0, 1.0);
        let scale = 2_f64.powi(index % 41 - 20);
        let (a, b) = (scattered(E) * scale, scattered(PI) * scale);
        if index % 2 == 0 { cancelling::<F>(a, b) } else { [a, b, scattered(SQRT_2) * scale * scale] }
    })
}
