//! Which kernels pay for keeping a warp's shared accesses in order, and with what.

use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Kernel, Module, Options, Target};

/// `%own` is the address of the thread's word of `s`, and `%other` that of its neighbour's.
fn translate(profile: &str, body: &str) -> Kernel {
    let text = format!(
        ".version 7.8\n.target sm_90\n.address_size 64
        .entry k(.param .u64 p, .param .u32 n) .reqntid 64 {{
            .reg .pred %p; .reg .b32 %t, %n, %v, %i, %own, %other, %r<4>; .reg .b64 %a, %g;
            .shared .align 16 .u32 s[1024], u[1024];
            ld.param.u64 %a, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; mov.u32 %v, %t;
            mov.u32 %own, s; mad.lo.u32 %own, %t, 4, %own;
            xor.b32 %i, %t, 1; mov.u32 %other, s; mad.lo.u32 %other, %i, 4, %other;
            {body}
            mad.wide.u32 %a, %t, 4, %a; st.global.u32 [%a], %v;
        }}"
    );
    let mut options = Options::default();
    options.target = Target::profile(profile).unwrap();
    Module::parse("k.ptx", &text).and_then(|module| module.translate("k", &options)).unwrap()
}

/// The kernel stays direct, and has this many barriers more than it is written with.
#[track_caller]
fn costs(points: usize, body: &str) {
    for profile in ["nvidia", "amd", "portable"] {
        let kernel = translate(profile, body);
        assert_eq!(kernel.description.thread_form, ThreadForm::Direct, "{profile}: {body}");
        let barriers = kernel.disassemble().unwrap().matches("OpControlBarrier").count();
        assert_eq!(barriers - body.matches("bar.sync").count(), points, "{profile}: {body}");
    }
}

#[test]
fn lanes_that_keep_apart_pay_nothing() {
    costs(0, "st.shared.u32 [%own], %t; bar.sync 0; ld.shared.u32 %v, [%other];");
    costs(
        0,
        "st.volatile.shared.u32 [%own], %t; st.shared.u32 [%own+256], %n; ld.volatile.shared.u32 %v, [%own];",
    );
    // Another warp's words are not this one's concern.
    costs(0, "st.shared.u32 [%own], %t; ld.shared.u32 %v, [%own+128];");
    // Two arrays, at indices that only the launch knows.
    costs(
        0,
        "mov.u32 %r0, u; mad.lo.u32 %r0, %n, %t, %r0; st.shared.u32 [%r0], %t;
         mov.u32 %r1, s; mad.lo.u32 %r1, %n, %i, %r1; ld.shared.u32 %v, [%r1];",
    );
    // A block fills an array in strides.
    costs(0, "l: st.shared.u32 [%own], %t; add.u32 %own, %own, 256; setp.lt.u32 %p, %own, %n; @%p bra l;");
    // A row for each thread.
    costs(
        0,
        "mad.lo.u32 %r0, %t, 12, %own; and.b32 %r1, %n, 12; add.u32 %r1, %r1, %r0;
         st.shared.u32 [%r1], %t; ld.shared.u32 %v, [%r0+4];",
    );
    // A step of a reduction, whose guard keeps readers and writers apart.
    costs(0, "setp.ge.u32 %p, %t, 8; @%p bra l; ld.shared.u32 %v, [%own+32]; st.shared.u32 [%own], %v; l:");
    // Sums commute.
    costs(0, "red.shared.add.u32 [%own], 1; red.shared.add.u32 [%other], 1;");
}

#[test]
fn each_hazard_costs_one_point() {
    // The old value shows which came first.
    costs(1, "red.shared.add.u32 [%own], 1; atom.shared.add.u32 %v, [%other], 1;");
    costs(
        1,
        "st.shared.u32 [%own], %t; ld.shared.u32 %v, [%other]; ld.shared.u32 %r0, [s]; add.u32 %v, %v, %r0;",
    );
    costs(1, "ld.shared.u32 %v, [%other]; st.shared.u32 [%own], %t;");
    costs(1, "st.shared.u32 [%other], %n; st.shared.u32 [%own], %t;");
    costs(1, "red.shared.add.u32 [s], 1; ld.shared.u32 %v, [s];");
    costs(1, "st.shared.u32 [%own], %t; ld.shared.u8 %v, [%own+4];");
    costs(1, "st.shared.u32 [%own], %t; cvt.u64.u32 %g, %other; cvta.shared.u64 %g, %g; ld.u32 %v, [%g];");
    costs(1, "setp.ge.u32 %p, %t, 16; @%p bra l; st.shared.u32 [%own], %t; ld.shared.u32 %v, [%other]; l:");
    // A pointer that has been moved from one array to another.
    costs(
        1,
        "mov.u32 %r0, u; mov.u32 %r1, s; sub.u32 %r1, %r0, %r1; add.u32 %r1, %r1, %other;
         mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], %t; ld.shared.u32 %v, [%r1];",
    );
    // The second is across the back edge.
    costs(
        2,
        "l: st.shared.u32 [%own], %v; ld.shared.u32 %v, [%other]; sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra l;",
    );
}

#[test]
fn a_point_on_subgroups_makes_shared_memory_available_and_visible() {
    const SUBGROUP: u32 = 3;
    // AcquireRelease, WorkgroupMemory, MakeAvailable and MakeVisible.
    const SEMANTICS: u32 = 0x6108;
    let kernel = translate("nvidia", "st.shared.u32 [%own], %t; ld.shared.u32 %v, [%other];");
    assert!(kernel.description.subgroups.is_some());
    let assembly = kernel.disassemble().unwrap();
    let constant = |id: &str| -> u32 {
        let line = assembly.lines().find(|line| line.starts_with(&format!("{id} = OpConstant "))).unwrap();
        line.split(' ').next_back().unwrap().parse().unwrap()
    };
    let (_, operands) = assembly.lines().find_map(|line| line.split_once("OpControlBarrier")).unwrap();
    assert_eq!(Vec::from_iter(operands.split_whitespace().map(constant)), [SUBGROUP, SUBGROUP, SEMANTICS]);
    // The store to the buffer stays private.
    assert_eq!(assembly.matches("NonPrivatePointer").count(), 2);
}

/// Behind the branch, the barrier would not be run by the lanes that have stored.
#[test]
fn a_point_on_subgroups_comes_before_lanes_part() {
    let body = "st.shared.u32 [%own], %t; and.b32 %r0, %t, 1; setp.eq.u32 %p, %r0, 0; @%p bra l;
        ld.shared.u32 %v, [%other]; l:";
    let assembly = translate("nvidia", body).disassemble().unwrap();
    assert!(assembly.find("OpControlBarrier").unwrap() < assembly.find("OpBranchConditional").unwrap());
}
