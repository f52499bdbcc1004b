//! Where a large stack is kept.

use ptxvk_translator::{Module, Options, Target};

#[test]
fn a_large_stack_is_in_scratch_only_for_a_driver_that_refuses_it() {
    let text = ".version 7.0\n.target sm_70\n.address_size 64
        .func (.reg .b32 %sum) triangle(.reg .b32 %n) {
            .reg .pred %done; .reg .b32 %less;
            mov.u32 %sum, 0; setp.eq.u32 %done, %n, 0; @%done ret;
            sub.u32 %less, %n, 1; call (%sum), triangle, (%less); add.u32 %sum, %sum, %n; ret;
        }
        .entry k(.param .u64 out) {
            .reg .b32 %r; .reg .b64 %out;
            ld.param.u64 %out, [out]; ld.u32 %r, [%out]; call (%r), triangle, (%r); st.u32 [%out], %r;
        }";
    let module = Module::parse("k.ptx", text).unwrap();
    for (profile, kib, is_in_scratch) in [("arc", 16, false), ("arc", 128, true), ("nvk", 128, false)] {
        let mut options = Options::default();
        options.target = Target::profile(profile).unwrap();
        options.stack_bytes = Some(kib << 10);
        let reserved = module.translate("k", &options).unwrap().description.reserved;
        assert_eq!(reserved.in_scratch, is_in_scratch, "{kib} KiB on {profile}");
    }
}
