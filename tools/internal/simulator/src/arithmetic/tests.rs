use fastrand::Rng;
use half::f16;

use super::controls::{Controls, FloatUnit, Subnormals};
use super::float::FloatOp::{self, *};
use super::inexact::Function;
use crate::profile::Maker;
use crate::settings::Accuracy::{self, Vendor, Worst};

fn unit(accuracy: Accuracy, maker: Maker, declared: Subnormals) -> FloatUnit {
    let controls = Controls { declared: Some(declared), flushes_unasked: true, truncates: false };
    FloatUnit { accuracy, maker, controls: [controls; 3] }
}

fn single(unit: FloatUnit, op: FloatOp, operands: [f32; 3]) -> f32 {
    let operands = operands.map(|x| x.to_bits().into());
    f32::from_bits(unit.operation(op, 32).apply(operands, &mut Rng::with_seed(1)) as u32)
}

/// The largest error on seeded operands from 1 to 3, as an absolute one and in units in the last place.
fn worst_error(accuracy: Accuracy, op: FloatOp, exact: fn(f64, f64) -> f64) -> (f64, f64) {
    let (unit, mut random) = (unit(accuracy, Maker::Nvidia, Subnormals::Flush), Rng::with_seed(1));
    let error = |_| {
        let [a, b] = [(); 2].map(|()| 1.0 + 2.0 * random.f32());
        let exact = exact(a.into(), b.into());
        let error = (f64::from(single(unit, op, [a, b, 0.0])) - exact).abs();
        (error, error / (exact.abs().log2().floor() - 23.0).exp2())
    };
    (0..20_000).map(error).fold((0.0, 0.0), |most, error| (error.0.max(most.0), error.1.max(most.1)))
}

#[test]
fn division_and_roots_reach_their_bounds_and_keep_them() {
    let (quotient, root) = (|a, b| a / b, |a: f64, _| a.sqrt());
    assert!((2.49..2.5).contains(&worst_error(Worst, Divide, quotient).1));
    assert!((1.99..2.0).contains(&worst_error(Worst, InverseSqrt, |a, _| a.sqrt().recip()).1));
    assert!((4.0..6.5).contains(&worst_error(Worst, Sqrt, root).1));
    assert!((1.0..2.5).contains(&worst_error(Vendor, Divide, quotient).1));
    assert!((0.99..1.0).contains(&worst_error(Vendor, Sqrt, root).1));
}

#[test]
fn transcendental_functions_reach_their_bounds_and_keep_them() {
    let power = |accuracy| worst_error(accuracy, Transcendental(Function::Exp2), |a, _| a.exp2()).1;
    let sine = |accuracy| worst_error(accuracy, Transcendental(Function::Sin), |a, _| a.sin()).0.log2();
    assert!((8.9..9.0).contains(&power(Worst)));
    assert!((1.99..2.0).contains(&power(Vendor)));
    assert!((-11.01..-11.0).contains(&sine(Worst)));
    assert!((-20.51..-20.5).contains(&sine(Vendor)));
}

#[test]
fn the_three_rules_of_tininess_differ() {
    let smallest = f32::MIN_POSITIVE;
    // The first rounds up only at a subnormal's precision, and the second at the full one too.
    let products = [[smallest, 1_f32.next_down(), 0.0], [smallest.next_up(), 1.0 - f32::EPSILON, 0.0]];
    for op in [Multiply, Fused] {
        let results = |accuracy, maker| {
            products.map(|operands| single(unit(accuracy, maker, Subnormals::Flush), op, operands))
        };
        assert_eq!(results(Worst, Maker::Amd), [0.0, 0.0]);
        assert_eq!(results(Vendor, Maker::Nvidia), [0.0, smallest]);
        assert_eq!(results(Vendor, Maker::Amd), [smallest, smallest]);
    }
}

#[test]
fn the_worst_device_respects_a_mode_only_where_it_must() {
    let tiny = f32::MIN_POSITIVE / 2.0;
    let under = |mode, op, b| single(unit(Worst, Maker::Amd, mode), op, [tiny, b, 0.0]);
    assert_eq!(under(Subnormals::Preserve, Multiply, 1.0), tiny);
    assert_eq!(under(Subnormals::Preserve, Divide, 1.0), 0.0);
    assert_eq!(under(Subnormals::Preserve, Ceil, 0.0), 0.0);
    assert_eq!(under(Subnormals::Flush, Multiply, 1.0), 0.0);
    assert_eq!(under(Subnormals::Flush, Multiply, 2.0), f32::MIN_POSITIVE);
}

#[test]
fn fused_operations_and_conversions_round_once() {
    let (unit, mut random) = (unit(Worst, Maker::Amd, Subnormals::Preserve), Rng::with_seed(1));
    for _ in 0..100_000 {
        let [a, b, c] = [(); 3].map(|()| f32::from_bits(random.u32(..) & !(1 << 30)));
        assert_eq!(single(unit, Fused, [a, b, c]).to_bits(), a.mul_add(b, c).to_bits());
        let x = (random.f32() - 0.5) * 2_f32.powi(random.i32(-26..19));
        let half = unit.operation(Convert { from: 32 }, 16).apply([x.to_bits().into(); 3], &mut random);
        assert_eq!(half, u64::from(f16::from_f32(x).to_bits()));
    }
    // Just past a tie, by less than an f32 can tell.
    let operands = [1.5, 1.0 + 3.0 / 1024.0, 2_f32.powi(-24)].map(|x| f16::from_f32(x).to_bits().into());
    assert_eq!(unit.operation(Fused, 16).apply(operands, &mut random), 0x3e05);
}
