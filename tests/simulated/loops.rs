//! Loops have their tests moved only for GPUs.

use ptxvk_translator::description::ThreadForm::Direct;

use super::{Gpu, on};
use crate::support::both::{Trial, kernel};

/// A loop's test may stand in for its guard only if the two agree on every limit.
#[test]
fn guards_and_tests_of_loops_are_told_apart() {
    let skips = [
        "setp.lt.s32 %p0, %r0, 1;",
        "setp.lt.s32 %p0, %r0, 2;",
        "setp.eq.u32 %p0, %r0, 0;",
        "setp.le.u32 %p0, %r0, 3;",
        "setp.le.u32 %p0, %r0, 4;",
        "sub.u32 %r4, %r0, 1; setp.gt.u32 %p0, %r4, 0x7ffffffe;",
    ];
    let counters = [
        ("0", 1, "lt.s32 %p0, %r1, %r0"),
        ("0", 2, "lt.u32 %p0, %r1, %r0"),
        ("0", 1, "ne.u32 %p0, %r1, %r0"),
        ("0", 2, "ne.u32 %p0, %r1, %r0"),
        ("0", 1, "lt.u32 %p0, %r1, %r3"),
        ("%r0", -1, "ne.u32 %p0, %r1, 0"),
    ];
    let limits = [0, 1, 2, 3, 4, 5, 8, u32::MAX, i32::MAX as u32, i32::MIN as u32];
    let check = |(start, step, goes_on)| {
        let mut body = "ld.global.u32 %r0, [%own]; shr.u32 %r3, %r0, 2;".to_owned();
        for (label, skip) in skips.iter().enumerate() {
            // Each loop gives up after seven iterations, and leaves their number as a digit.
            body += &format!(
                "{skip} mov.u32 %r2, 0; @%p0 bra end{label}; mov.u32 %r1, {start};
                again{label}: add.u32 %r2, %r2, 1; setp.eq.u32 %p1, %r2, 7; @%p1 bra end{label};
                add.u32 %r1, %r1, {step}; setp.{goes_on}; @%p0 bra again{label};
                end{label}: mad.lo.u32 %out, %out, 10, %r2;"
            );
        }
        let trial = Trial::new(&[&kernel("", &body)], limits.len() as u32, limits.to_vec());
        trial.agreed(&[Direct], goes_on).unwrap();
    };
    on([Gpu::new("rdna3")], |_, _| counters.into_iter().for_each(check));
}
