//! The model of the `.approx` instructions, against the PTX manual.

use approx::{abs_diff_eq, ulps_eq};
use ptxvk_reference::sfu::{self, FUNCTIONS};

const NAN: u32 = 0x7fff_ffff;

fn operands(step: usize) -> impl Iterator<Item = u32> {
    (0..=u32::MAX).step_by(step)
}

fn value(bits: u32) -> f64 {
    f32::from_bits(bits).into()
}

#[test]
fn ftz_flushes_operands_and_results() {
    let flush = |x: u32| if f32::from_bits(x).is_subnormal() { x & 1 << 31 } else { x };
    for (opcode, function) in FUNCTIONS {
        for x in operands(65521) {
            assert_eq!(function(x, true), flush(function(flush(x), false)), "{opcode} of {x:08x}");
        }
    }
}

#[test]
fn divisions_are_within_two_last_places() {
    for (a, b) in operands(4_000_037).flat_map(|a| operands(3_000_017).map(move |b| (a, b))) {
        let rounded = f32::from_bits(a) / f32::from_bits(b);
        let is_close = |found: u32| {
            if rounded.is_nan() {
                return found == NAN;
            }
            let found = f32::from_bits(found);
            // Zeros of opposite signs would count as equal.
            found.is_sign_negative() == rounded.is_sign_negative()
                && ulps_eq!(found, rounded, epsilon = 0.0, max_ulps = 2)
        };
        assert!(is_close(sfu::div_full(a, b, false)), "div.full of {a:08x} and {b:08x}");
        if value(b).abs() <= 2_f64.powi(126) {
            assert!(is_close(sfu::div_approx(a, b, false)), "div.approx of {a:08x} and {b:08x}");
        }
    }
}

#[test]
fn div_approx_takes_a_huge_divisor_as_infinite() {
    let huge = f32::MAX.to_bits();
    assert_eq!(sfu::div_approx(f32::MIN.to_bits(), huge, false), (-0.0_f32).to_bits());
    assert_eq!(sfu::div_approx(f32::INFINITY.to_bits(), huge, false), NAN);
}

#[test]
fn a_flushed_quotient_is_tiny_before_it_is_rounded_to_a_subnormal() {
    let (below_one, divisor) = (1.0_f32.next_down().to_bits(), 2_f32.powi(126).to_bits());
    assert_eq!(sfu::div_approx(below_one, divisor, false), f32::MIN_POSITIVE.to_bits());
    assert_eq!(sfu::div_approx(below_one, divisor, true), 0);
}

#[test]
fn tanh_keeps_the_bound_of_the_manual() {
    for x in operands(1021).chain([f32::INFINITY, f32::NEG_INFINITY, -0.0].map(f32::to_bits)) {
        let (found, exact) = (sfu::tanh(x), value(x).tanh());
        if exact.is_nan() {
            assert_eq!(found, NAN);
        } else if f32::from_bits(x).is_normal() {
            assert!(abs_diff_eq!(value(found) / exact, 1.0, epsilon = 2_f64.powi(-11)), "tanh of {x:08x}");
            assert!(value(found).abs() <= 1.0, "tanh of {x:08x}");
        } else {
            assert_eq!(found, (exact as f32).to_bits(), "tanh of {x:08x}");
        }
    }
}
