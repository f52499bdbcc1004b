//! Which loops lose their guards.

use ptxvk_translator::{Module, Options, Target};

/// Of a loop that sums into so many registers, with these instructions before it and at its end.
fn branches(sums: usize, skips: &str, goes_on: &str) -> usize {
    let each = |text: &str| String::from_iter((0..sums).map(|sum| text.replace('#', &sum.to_string())));
    let text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64
        .entry k(.param .u64 p, .param .u32 n) {{
            .reg .pred %p; .reg .b32 %i, %n, %quads, %r<8>; .reg .b64 %a;
            ld.param.u64 %a, [p]; ld.param.u32 %n, [n]; shr.u32 %quads, %n, 2; {}
            setp.{skips}; @%p bra end; mov.u32 %i, 0;
            again: {} add.u32 %i, %i, 1; setp.{goes_on}; @%p bra again;
            end: {}
        }}",
        each("mov.u32 %r#, #;"),
        each("mad.lo.u32 %r#, %r#, %r#, %i;"),
        each("st.global.u32 [%a+4*#], %r#;"),
    );
    let mut options = Options::default();
    options.target = Target::profile("rdna3").unwrap();
    let kernel = Module::parse("k.ptx", &text).and_then(|module| module.translate("k", &options)).unwrap();
    kernel.disassemble().unwrap().matches("OpBranchConditional").count()
}

#[test]
fn a_loop_is_tested_at_its_top_where_that_saves_its_guard() {
    for (sums, skips, goes_on, expected) in [
        (1, "lt.s32 %p, %n, 1", "lt.s32 %p, %i, %n", 1),
        (1, "lt.s32 %p, %n, 1", "ne.s32 %p, %i, %n", 1),
        (1, "eq.u32 %p, %n, 0", "lt.u32 %p, %i, %n", 1),
        (1, "lt.u32 %p, %n, 4", "lt.u32 %p, %i, %quads", 1),
        (1, "lt.u32 %p, %n, 5", "lt.u32 %p, %i, %quads", 2),
        (8, "lt.u32 %p, %n, 5", "lt.u32 %p, %i, %quads", 1),
    ] {
        assert_eq!(branches(sums, skips, goes_on), expected, "{skips}, and {goes_on}");
    }
}
