//! What running on a CPU cannot show of memory: what a barrier orders, and which accesses are the device's own.

use ptxvk_translator::{Capability, Kernel, Math, Module, Options, Target};
use rspirv::dr;
use rspirv::spirv::{MemorySemantics, Op};

const LOAD: &str = "ld.global.u32 %r0, [%a]; add.u32 %t, %t, %r0;";
const STORE: &str = "st.global.u32 [%a+4], %t;";

fn translate(body: &str, math: Math, lacking: &[Capability]) -> Kernel {
    let text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n.const .u32 c[4];
        .entry k(.param .u64 p, .param .u32 n) .reqntid 64 {{
            .reg .pred %p; .reg .b32 %t, %n, %s, %r<4>; .reg .b64 %a; .shared .align 16 .b8 s[1024];
            ld.param.u64 %a, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
            mov.u32 %s, s; mad.lo.u32 %s, %t, 16, %s;
            {body}
        }}"
    );
    let mut options = Options::default();
    options.math = math;
    options.target = Target::profile("nvk").unwrap();
    options.target.capabilities.retain(|capability| !lacking.contains(capability));
    Module::parse("k.ptx", &text).and_then(|module| module.translate("k", &options)).unwrap()
}

fn assembly(body: &str) -> String {
    translate(body, Math::Exact, &[]).disassemble().unwrap()
}

/// What each barrier does for buffers.
fn duties(body: &str) -> Vec<&'static str> {
    let module = dr::load_words(translate(body, Math::Exact, &[]).spirv).unwrap();
    let duty = |barrier: &dr::Instruction| {
        let id = barrier.operands[2].id_ref_any();
        let constant = module.types_global_values.iter().find(|constant| constant.result_id == id).unwrap();
        let semantics = MemorySemantics::from_bits(constant.operands[0].unwrap_literal_bit32()).unwrap();
        assert!(semantics.contains(MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY));
        let publishes = semantics.contains(MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE);
        match (semantics.contains(MemorySemantics::UNIFORM_MEMORY), publishes) {
            (false, true) => "nothing",
            (true, false) => "orders",
            (true, true) => "publishes",
            (false, false) => panic!("shared memory is not published"),
        }
    };
    module.all_inst_iter().filter(|found| found.class.opcode == Op::ControlBarrier).map(duty).collect()
}

#[test]
fn a_barrier_names_buffers_only_if_accesses_conflict_across_it() {
    let repeated = |body: &str| format!("l: {body} sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra l;");
    let (share, keep) = ("st.shared.u32 [%s], %t;", "ld.shared.u32 %r1, [s]; add.u32 %t, %t, %r1;");
    let tiled = format!("{LOAD} {share} bar.sync 0; {keep} bar.sync 0;");
    for (body, expected) in [
        (format!("{STORE} bar.sync 0;"), &["nothing"][..]),
        (format!("bar.sync 0; {LOAD} {STORE}"), &["nothing"]),
        (format!("{LOAD} bar.sync 0; {LOAD} {share}"), &["nothing"]),
        (format!("ld.global.nc.u32 %t, [%a]; bar.sync 0; {STORE}"), &["nothing"]),
        (format!("{LOAD} bar.sync 0; {STORE}"), &["orders"]),
        (format!("{LOAD} {share} bar.sync 0; {STORE}"), &["publishes"]),
        (format!("{STORE} bar.sync 0; {STORE}"), &["publishes"]),
        (format!("{STORE} bar.sync 0; bar.sync 0; {LOAD} {share}"), &["nothing", "publishes"]),
        (format!("ld.volatile.global.u32 %r0, [%a]; bar.sync 0; {LOAD} {share}"), &["publishes"]),
        (repeated(&format!("{STORE} bar.sync 0;")), &["publishes"]),
        // The loop gets a closing barrier, unless it has several ways out.
        (repeated(&tiled) + STORE, &["nothing", "nothing", "orders"]),
        (repeated(&format!("{LOAD} {share} bar.sync 0;")) + STORE, &["nothing", "orders"]),
        (
            repeated(&format!("{tiled} setp.eq.u32 %p, %n, 7; @%p bra end;")) + "end:" + STORE,
            &["nothing", "orders"],
        ),
        // A warp's barrier does not stand in for the block's.
        (format!("{STORE} bar.sync 0; bar.warp.sync -1; {STORE}"), &["publishes", "publishes"]),
        (format!("{STORE} bar.warp.sync -1; bar.sync 0; {STORE}"), &["nothing", "publishes"]),
        ("bar.sync 0; fence.acq_rel.cta;".to_owned(), &["publishes"]),
    ] {
        assert_eq!(duties(&body), expected, "{body}");
    }
}

#[test]
fn only_what_a_barrier_orders_is_not_private() {
    let both = format!("{STORE} st.shared.u32 [%s], %t;");
    for (body, count) in
        [(both.clone(), 0), (format!("{both} bar.sync 0;"), 1), (format!("{both} bar.sync 0; {STORE}"), 3)]
    {
        assert_eq!(assembly(&body).matches("NonPrivatePointer").count(), count, "{body}");
    }
}

#[test]
fn only_what_no_thread_may_write_is_read_only() {
    for (load, is_read_only) in
        [("ld.global.nc.u32 %t, [%a];", true), ("ld.const.u32 %t, [c];", true), (LOAD, false)]
    {
        assert_eq!(assembly(&format!("{load} {STORE}")).contains("NonWritable"), is_read_only, "{load}");
    }
}

#[test]
fn shared_memory_has_views_only_for_accesses_of_several_sizes() {
    use Capability::*;
    let (byte, word) = ("st.shared.u8 [%s], %t;", "st.shared.u32 [%s+4], %t;");
    let vector = "st.shared.v4.u32 [%s], {%t, %t, %t, %t};";
    for (body, lacking, required, stores) in [
        (word.to_owned(), &[][..], &[][..], 1),
        (vector.to_owned(), &[], &[], 1),
        (format!("{vector} {word}"), &[], &[SharedLayout], 2),
        (format!("{vector} {word}"), &[SharedLayout], &[], 5),
        (byte.to_owned(), &[], &[SharedLayout, SharedLayout8], 1),
        (byte.to_owned(), &[SharedLayout8], &[], 0),
        (format!("{byte} st.volatile.shared.u16 [%s+2], %t;"), &[], &[], 0),
    ] {
        let kernel = translate(&body, Math::Exact, lacking);
        assert_eq!(kernel.disassemble().unwrap().matches("OpStore").count(), stores, "{body}");
        assert_eq!(Vec::from_iter(kernel.description.requires), required, "{body}");
    }
}

#[test]
fn a_sum_of_floats_has_a_loop_only_where_it_must() {
    for (math, lacking, is_native, has_loop) in [
        (Math::Fast, &[][..], true, false),
        (Math::Fast, &[Capability::GlobalFloatAdd32], false, true),
        (Math::Exact, &[], true, true),
        (Math::Exact, &[Capability::RoundToNearest32], false, true),
    ] {
        let text = translate("red.global.add.f32 [%a], %t;", math, lacking).disassemble().unwrap();
        let found = (text.contains("OpAtomicFAddEXT"), text.contains("OpAtomicCompareExchange"));
        assert_eq!(found, (is_native, has_loop), "{math} without {lacking:?}");
    }
}

#[test]
fn a_dot_product_is_one_instruction_where_the_target_has_it() {
    let body = format!("dp4a.u32.s32 %t, %t, %n, %t; {STORE}");
    let has_dot = |lacking| translate(&body, Math::Exact, lacking).disassemble().unwrap().contains("OpSUDot");
    assert!(has_dot(&[]));
    assert!(!has_dot(&[Capability::DotProduct]));
}
