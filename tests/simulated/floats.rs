//! The arithmetic that only GPUs get: float controls, f16, and division from a poor estimate.

use super::{Gpu, on};
use crate::floats::{check_chains, check_fast_bounds, check_fast_roundings, check_hard_quotients};

/// With and without each subnormal mode, and with each answer of the probe.
fn gpus() -> [Gpu; 5] {
    let as_documented = |profile| Gpu::new(profile).with("ARITHMETIC", "vendor");
    [Gpu::new("rdna3"), Gpu::new("nvidia"), Gpu::metal(), as_documented("nvk"), as_documented("arc")]
}

#[test]
fn chains_of_arithmetic_give_the_interpreters_bits() {
    on(gpus(), |_, _| check_chains(4));
}

#[test]
fn quotients_next_to_a_tie_are_rounded_correctly() {
    on(gpus(), |_, _| check_hard_quotients());
}

#[test]
fn fast_functions_keep_the_bounds_of_the_manual() {
    on(gpus(), |_, _| check_fast_bounds());
}

#[test]
fn fast_arithmetic_rounds_as_it_is_told() {
    on(gpus(), |_, _| check_fast_roundings());
}
