//! The math library where subnormals are lost, quotients are poor and doubles are missing.

use super::{Gpu, on};
use crate::math::{SAMPLE, all_names, check_bits, check_fast_reductions};

fn gpus() -> [Gpu; 3] {
    [Gpu::new("rdna3"), Gpu::new("nvidia"), Gpu::metal()]
}

#[test]
fn the_device_gives_the_interpreters_bits() {
    on(gpus(), |_, _| check_bits(&SAMPLE));
}

#[test]
#[ignore = "translates some 350 kernels for each GPU"]
fn the_device_gives_the_interpreters_bits_for_every_function() {
    on(gpus(), |_, _| check_bits(&all_names()));
}

#[test]
fn fast_arithmetic_spoils_no_argument_reduction() {
    on(gpus(), |_, _| check_fast_reductions());
}
