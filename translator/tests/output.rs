//! What running on a CPU cannot show: the thread form, the memory model's operands, and what is left out.

use ptxvk_translator::description::{Description, ThreadForm};
use ptxvk_translator::{Capability, Kernel, Math, Module, Options, Target};

fn translate_for(architecture: u32, body: &str, options: &Options) -> Kernel {
    let text = format!(
        ".version 7.0\n.target sm_{architecture}\n.address_size 64
        .entry k(.param .u64 p, .param .u32 n) {{
            .reg .pred %p; .reg .b32 %t, %n, %r<4>; .reg .b64 %a, %rd<4>; .shared .u32 s[64];
            ld.param.u64 %a, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
            {body}
        }}"
    );
    Module::parse("k.ptx", &text).and_then(|module| module.translate("k", options)).unwrap()
}

fn assembly(body: &str) -> String {
    translate_for(70, body, &Options::default()).disassemble().unwrap()
}

/// The values of the constant operands of each instruction with this opcode.
fn constants_of(assembly: &str, opcode: &str) -> Vec<Vec<u32>> {
    let value = |id: &str| {
        let definition = assembly.lines().find(|line| line.starts_with(&format!("{id} = OpConstant ")))?;
        definition.split(' ').next_back()?.parse().ok()
    };
    let operands = assembly.lines().filter_map(|line| line.split_once(&format!("{opcode} ")));
    operands.map(|(_, operands)| operands.split_whitespace().filter_map(value).collect()).collect()
}

#[test]
fn the_cheapest_correct_form_is_chosen() {
    use ThreadForm::{Direct, Scheduled};
    let retry = "ld.global.u32 %r0, [%a]; l: mov.b32 %r1, %r0; mul.lo.u32 %r2, %r1, 3;
        atom.global.cas.b32 %r0, [%a], %r1, %r2; setp.ne.u32 %p, %r0, %r1; @%p bra l;";
    for (architecture, body, form) in [
        (70, "l: bar.sync 0; sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra l;", Direct),
        (70, "l: bar.sync 0; sub.u32 %t, %t, 1; setp.ne.u32 %p, %t, 0; @%p bra l; bar.sync 0;", Scheduled),
        (70, "setp.ge.u32 %p, %t, %n; @%p ret; bar.sync 0;", Direct),
        (70, "setp.ge.u32 %p, %t, %n; @%p bra l; bar.sync 0; l: bar.sync 0;", Scheduled),
        (
            70,
            "setp.eq.u32 %p, %t, 0; @%p mov.u32 %n, 0; setp.eq.u32 %p, %n, 0; @%p bar.sync 0; bar.sync 0;",
            Scheduled,
        ),
        (70, "l: atom.global.cas.b32 %r0, [%a], 0, 1; setp.ne.u32 %p, %r0, 0; @%p bra l;", Scheduled),
        (70, "l: red.global.add.u32 [%a], 1; sub.u32 %t, %t, 1; setp.ne.u32 %p, %t, 0; @%p bra l;", Direct),
        (70, retry, Direct),
        (70, "st.volatile.shared.u32 [s], %t;", Direct),
        (
            60,
            "setp.lt.u32 %p, %t, 9; @%p st.volatile.shared.u32 [s], %t; ld.shared.u32 %n, [s]; st.u32 [%a], %n;",
            Direct,
        ),
        (70, "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", Direct),
        (70, "bar.sync 1, 64;", Scheduled),
        // Threads leave a loop one by one, for code that others reach without it.
        (
            70,
            "setp.eq.u32 %p, %n, 0; @%p bra m; l: bar.sync 0; add.u32 %t, %t, 9; setp.lt.u32 %p, %t, %n; @%p bra l;
             m: st.global.u32 [%a], %t;",
            Direct,
        ),
        (
            70,
            "setp.ge.u32 %p, %t, %n; @%p ret; ld.global.u32 %r0, [%a]; setp.eq.u32 %p, %r0, 0; @%p bar.sync 0; bar.sync 0;",
            Direct,
        ),
    ] {
        assert_eq!(
            translate_for(architecture, body, &Options::default()).description.thread_form,
            form,
            "{body}"
        );
    }
}

#[test]
fn a_loop_is_scheduled_only_if_it_may_wait() {
    let exchange = "l: atom.global.cas.b32 %r1, [%a], %r0, %t; setp.eq.u32 %p, %r1, %r0;";
    let read_back = "l: ld.volatile.shared.u32 %r0, [s]; add.u32 %r0, %r0, %t;
        st.volatile.shared.u32 [s], %r0; ld.volatile.shared.u32 %r1, [s];";
    for (start, end, waits) in [
        (exchange, "selp.u32 %r0, %t, %r1, %p; setp.lt.u32 %p, %r0, %t; @%p bra l;", false),
        (exchange, "@%p bra m; mov.u32 %r0, %r1; setp.lt.u32 %p, %r0, %t; @%p bra l; m:", false),
        (exchange, "mov.u32 %r0, %r1; setp.ne.u32 %p, %r0, 7; @%p bra l;", true),
        (exchange, "@%p add.u32 %n, %n, 1; mov.u32 %r0, %r1; setp.lt.u32 %p, %n, 9; @%p bra l;", false),
        (exchange, "@%p bra m; ld.global.u32 %r0, [%a]; bra l; m:", false),
        // These expect a ticket, and not what they have seen.
        (exchange, "@!%p bra l; add.u32 %r0, %r0, 64; setp.lt.u32 %p, %r0, %n; @%p bra l;", true),
        (exchange, "@%p add.u32 %r0, %r0, 64; setp.lt.u32 %p, %r0, %n; @%p bra l;", true),
        (exchange, "@%p bra m; ld.global.u32 %r0, [%a+4]; bra l; m:", true),
        (read_back, "setp.ne.u32 %p, %r1, %r0; @%p bra l;", false),
        (read_back, "setp.eq.u32 %p, %r1, %r0; @%p bra l;", true),
        (read_back, "setp.ne.u32 %p, %r1, 7; @%p bra l;", true),
    ] {
        let description = translate_for(70, &format!("{start} {end}"), &Options::default()).description;
        assert_eq!(description.thread_form == ThreadForm::Scheduled, waits, "{start} {end}");
    }
}

/// The function is too long to copy to so many calls.
#[test]
fn a_loop_that_waits_by_atomics_in_a_shared_body_is_scheduled() {
    let filler = "mad.lo.u32 %v, %v, %v, %ticket;".repeat(100);
    let calls = "call (%t), wait, (%a, %t);".repeat(60);
    for poll in ["atom.global.add.u32 %v, [%q], 0;", "atom.global.cas.b32 %v, [%q], %ticket, 0;"] {
        let text = format!(
            ".version 7.0\n.target sm_70\n.address_size 64
            .func (.reg .b32 %v) wait(.reg .b64 %q, .reg .b32 %ticket) {{
                .reg .pred %p;
                l: {poll} setp.ne.u32 %p, %v, %ticket; @%p bra l;
                {filler}
            }}
            .entry k(.param .u64 p) {{
                .reg .b32 %t; .reg .b64 %a;
                ld.param.u64 %a, [p]; mov.u32 %t, %tid.x;
                {calls}
            }}"
        );
        let kernel = Module::parse("k.ptx", &text).unwrap().translate("k", &Options::default()).unwrap();
        assert_eq!(kernel.description.thread_form, ThreadForm::Scheduled, "{poll}");
    }
}

#[test]
fn a_volatile_flag_is_uniform_if_barriers_part_it_from_its_writers() {
    let write = "setp.eq.u32 %p, %t, %n; @%p st.volatile.shared.u32 [s], %t; add.u32 %n, %n, 1;";
    let read = "ld.volatile.shared.u32 %r0, [s];";
    let repeat = "setp.ne.u32 %p, %r0, 9; @%p bra l; bar.sync 0;";
    for (body, is_scheduled) in [
        (format!("l: {write} bar.sync 0; {read} bar.sync 0; {repeat}"), false),
        (format!("l: {write} bar.sync 0; {read} {repeat}"), true),
        (format!("l: bar.sync 0; {write} {read} bar.sync 0; {repeat}"), true),
        (format!("bar.sync 0; setp.eq.u32 %p, %t, 0; @%p bra m; l: {read} {repeat} ret; m: {write}"), true),
    ] {
        let form = translate_for(70, &body, &Options::default()).description.thread_form;
        assert_eq!(form == ThreadForm::Scheduled, is_scheduled, "{body}");
    }
}

fn options_for(profile: &str) -> Options {
    let mut options = Options::default();
    options.target = Target::profile(profile).unwrap();
    options
}

#[test]
fn lanes_are_scheduled_only_if_they_may_meet_from_different_places() {
    let some = "setp.lt.u32 %p, %t, %n;";
    let shuffle = |mask: &str| format!("shfl.sync.bfly.b32 %t, %t, 1, 31, {mask};");
    let (whole, named) = (shuffle("-1"), shuffle("%r0"));
    let counted = "mov.u32 %r1, %n; l:";
    let again = "sub.u32 %r1, %r1, 1; setp.ne.u32 %p, %r1, 0; @%p bra l;";
    let low_half = "mov.u32 %r0, %laneid; setp.lt.u32 %p, %r0, 16;";
    for (architecture, body, is_scheduled) in [
        (70, format!("{some} @%p {whole} {whole}"), true),
        (60, format!("{some} @%p {whole} {whole}"), false),
        (70, format!("{some} @%p {whole} bar.sync 0; {whole}"), false),
        (70, format!("{some} @%p bra m; {counted} {whole} {again} {whole} m: bar.sync 0; {whole}"), false),
        (70, format!("{counted} {some} @%p {whole} {again}"), true),
        (70, format!("{counted} {some} @%p {whole} bar.sync 0; {again}"), false),
        (70, format!("{counted} {some} @%p bra m; activemask.b32 %r0; {named} m: {again}"), false),
        (70, format!("{counted} activemask.b32 %r0; {some} @%p {named} {again}"), true),
        (70, format!("{counted} {some} vote.sync.ballot.b32 %r0, %p, -1; @%p {named} {again}"), false),
        (70, format!("{counted} {some} vote.sync.ballot.b32 %r0, %p, -1; @!%p {named} {again}"), true),
        (70, format!("{low_half} @%p {} {whole}", shuffle("0xffff")), false),
        (70, format!("{low_half} @%p {} {whole}", shuffle("0x1ffff")), true),
        // What a lane takes to the barrier decides its way afterwards.
        (
            70,
            format!(
                "mov.u32 %r0, 0; {some} @%p shfl.sync.idx.b32 %r0, %n, 0, 31, -1; bar.sync 0;
            setp.eq.u32 %p, %r0, 0; @%p {whole} {whole}"
            ),
            true,
        ),
    ] {
        for profile in ["nvidia", "amd", "adreno", "mali"] {
            let body = format!("{body} st.global.u32 [%a], %t;");
            let form = translate_for(architecture, &body, &options_for(profile)).description.thread_form;
            assert_eq!(form == ThreadForm::Scheduled, is_scheduled, "{profile}: {body}");
        }
    }
}

#[test]
fn threads_vote_only_where_the_dead_could_go_astray() {
    let barriers = |body: &str| {
        let assembly = translate_for(70, body, &options_for("nvidia")).disassemble().unwrap();
        assembly.matches("OpControlBarrier").count()
    };
    let exit = "setp.ge.u32 %p, %t, %n; @%p ret;";
    let in_loop = "l: bar.sync 0; sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra l;";
    assert_eq!(barriers(&format!("{exit} bar.sync 0;")), 1);
    assert_eq!(barriers(&format!("{exit} {in_loop}")), 3);
    // The lanes that pad a block are never all of it.
    assert_eq!(
        barriers(&format!("shfl.sync.bfly.b32 %t, %t, 1, 31, -1; {in_loop} st.global.u32 [%a], %t;")),
        1
    );
}

#[test]
fn the_scheduled_form_grows_in_step_with_the_kernel() {
    let repeated = |count: usize, text: &str| -> String {
        (0..count).map(|number| text.replace('#', &number.to_string())).collect()
    };
    let conditional = "setp.eq.u32 %p, %t, #; @%p bar.sync 0; mad.lo.u32 %t, %t, %t, %n;";
    let in_loops = "mov.u32 %r0, 0; l#: setp.eq.u32 %p, %t, %r0; @%p bar.sync 0; mad.lo.u32 %t, %t, %t, %n;
        add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, %n; @%p bra l#;";
    let (define, consume) =
        (".reg .b32 %live#; ld.global.u32 %live#, [%a+4*#];", "mad.lo.u32 %t, %t, %t, %live#;");
    for parts in [&[conditional][..], &[in_loops], &[define, conditional, consume]] {
        let words = |count: usize| {
            let body: String = parts.iter().map(|part| repeated(count, part)).collect();
            let kernel = translate_for(70, &format!("{body} st.global.u32 [%a], %t;"), &Options::default());
            assert_eq!(kernel.description.thread_form, ThreadForm::Scheduled);
            kernel.spirv.len()
        };
        let (small, large) = (words(10), words(100));
        assert!(large <= 15 * small, "{small} and {large} words: {parts:?}");
    }
}

#[test]
fn nested_loops_grow_in_step_with_their_depth() {
    for form in [ThreadForm::Direct, ThreadForm::Scheduled] {
        let words = |depth: usize| {
            let open = |n| {
                format!(".reg .b32 %i{n}; mov.u32 %i{n}, 0; l{n}: mad.lo.u32 %t, %t, %t, %n; bar.sync 0;")
            };
            let close = |n| format!("add.u32 %i{n}, %i{n}, 1; setp.lt.u32 %p, %i{n}, %n; @%p bra l{n};");
            let body: String = (0..depth).map(open).chain((0..depth).rev().map(close)).collect();
            let mut options = options_for("nvidia");
            options.thread_form = Some(form);
            let end = "shfl.sync.bfly.b32 %t, %t, 1, 31, -1; st.global.u32 [%a], %t;";
            let kernel = translate_for(70, &format!("{body} {end}"), &options);
            assert_eq!(kernel.description.thread_form, form);
            kernel.spirv.len()
        };
        let (small, large) = (words(30), words(120));
        assert!(large <= 6 * small, "{form}: {small} and {large} words");
    }
}

#[test]
fn reductions_use_subgroup_arithmetic_where_it_gives_the_same() {
    let tree = |shuffle: &str, combine: &str, steps: &[u32]| -> String {
        let step =
            |step| format!("shfl.sync.{shuffle}.b32 %r1, %r0, {step}, 31, -1; {combine} %r0, %r0, %r1;");
        steps.iter().map(step).collect()
    };
    let all_steps = [16, 8, 4, 2, 1];
    let first_lane = "mov.u32 %r2, %laneid; setp.ne.u32 %p, %r2, 0; @%p ret;";
    for (body, math, shuffles, reductions) in [
        ("redux.sync.min.s32 %r0, %r0, -1;".to_owned(), Math::Exact, 0, 1),
        ("redux.sync.min.s32 %r0, %r0, %n;".to_owned(), Math::Exact, 32, 0),
        (tree("bfly", "add.u32", &all_steps), Math::Exact, 0, 1),
        (tree("bfly", "max.s32", &[1, 2, 4]), Math::Exact, 0, 1),
        (tree("bfly", "add.u32", &[4, 4, 2]), Math::Exact, 3, 0),
        (tree("bfly", "add.f32", &all_steps), Math::Exact, 5, 0),
        (tree("bfly", "add.f32", &all_steps), Math::Fast, 0, 1),
        (tree("bfly", "add.rn.f32", &all_steps), Math::Fast, 5, 0),
        (tree("down", "add.u32", &all_steps), Math::Exact, 5, 0),
        (tree("down", "add.u32", &all_steps) + first_lane, Math::Exact, 0, 1),
    ] {
        let mut options = options_for("nvidia");
        options.math = math;
        let kernel =
            translate_for(80, &format!("mul.lo.u32 %r0, %t, %n; {body} st.global.u32 [%a], %r0;"), &options);
        let assembly = kernel.disassemble().unwrap();
        assert_eq!(assembly.matches("OpGroupNonUniformShuffle").count(), shuffles, "{body}");
        assert_eq!(assembly.matches("Reduce ").count(), reductions, "{body}");
        assert_eq!(kernel.description.requires.contains(&Capability::SubgroupArithmetic), reductions > 0);
    }
}

#[test]
fn a_sum_for_the_first_lane_takes_butterflies() {
    let step = |step| format!("shfl.sync.down.b32 %r1, %r0, {step}, 31, -1; add.rn.f32 %r0, %r0, %r1;");
    let tree: String = [16, 8, 4, 2, 1].map(step).concat();
    for lane in [0, 1] {
        let body = format!(
            "mul.lo.u32 %r0, %t, %n; {tree} mov.u32 %r2, %laneid; setp.eq.u32 %p, %r2, {lane}; @%p st.global.u32 [%a], %r0;"
        );
        let assembly = translate_for(70, &body, &options_for("nvk")).disassemble().unwrap();
        let found = assembly.matches("OpGroupNonUniformShuffleXor").count();
        assert_eq!(found == 5, lane == 0, "lane {lane} has {found}");
    }
}

#[test]
fn a_variable_is_promoted_unless_its_address_gets_out() {
    let local_stores = |body: &str| {
        let start = ".local .align 8 .u32 x[2], pointer[2], array[8]; cvta.local.u64 %rd0, x;
            st.u32 [%rd0], %t; st.local.u64 [pointer], %rd0; ld.local.u64 %rd1, [pointer];
            mov.u32 %r0, array; add.u32 %r1, %r0, %n; st.local.u32 [%r1], %t; ld.local.u32 %r2, [%r0];";
        let text =
            assembly(&format!("{start} {body} ld.u32 %r3, [%rd1]; st.global.v2.u32 [%a], {{%r2, %r3}};"));
        text.lines().filter(|line| line.contains("OpStore") && !line.contains("Aligned")).count()
    };
    assert_eq!(local_stores(""), 1);
    assert_eq!(local_stores("st.global.u64 [%a+8], %rd1;"), 2);
}

#[test]
fn ordering_follows_the_vulkan_memory_model() {
    const WORKGROUP: u32 = 2;
    const QUEUE_FAMILY: u32 = 5;
    // Each names buffer and workgroup memory, and makes writes available or visible.
    const ACQUIRE: u32 = 0x4142;
    const RELEASE: u32 = 0x2144;
    const BOTH: u32 = 0x6148;
    const VOLATILE: u32 = 0x8000;

    // No driver's workaround widens a fence here.
    let assembly = |body: &str| {
        let mut options = Options::default();
        options.target.workarounds.clear();
        translate_for(70, body, &options).disassemble().unwrap()
    };
    for (body, opcode, expected) in [
        ("ld.acquire.gpu.global.u32 %r0, [%a];", "OpAtomicLoad", vec![vec![QUEUE_FAMILY, ACQUIRE]]),
        ("st.release.cta.global.u32 [%a], %t;", "OpAtomicStore", vec![vec![WORKGROUP, RELEASE]]),
        ("ld.volatile.global.u32 %r0, [%a];", "OpAtomicLoad", vec![vec![QUEUE_FAMILY, VOLATILE]]),
        ("red.shared.add.u32 [s], %t;", "OpAtomicIAdd", vec![vec![WORKGROUP, 0]]),
        (
            "atom.acq_rel.sys.global.cas.b32 %r0, [%a], %t, %n;",
            "OpAtomicCompareExchange",
            vec![vec![QUEUE_FAMILY, BOTH, ACQUIRE]],
        ),
        ("fence.acq_rel.cta;", "OpMemoryBarrier", vec![vec![WORKGROUP, BOTH]]),
        ("fence.sc.gpu;", "OpAtomicIAdd", vec![vec![QUEUE_FAMILY, BOTH, 1]]),
        ("fence.sc.cta;", "OpAtomicIAdd", vec![vec![WORKGROUP, BOTH, 1]]),
        // Fences of one block must be ordered with each other, whatever their scopes.
        ("fence.sc.cta; fence.sc.gpu;", "OpAtomicIAdd", vec![vec![QUEUE_FAMILY, BOTH, 1]; 2]),
        // The barrier gets a fence on each side, so that the other fence publishes what it has ordered.
        ("bar.sync 0; fence.acq_rel.gpu;", "OpMemoryBarrier", vec![vec![QUEUE_FAMILY, BOTH]; 3]),
    ] {
        assert_eq!(constants_of(&assembly(body), opcode), expected, "{body}");
    }
}

#[test]
fn a_kernel_gets_only_what_it_needs() {
    let divide = "div.rn.f32 %r0, %t, %n; st.global.f32 [%a], %r0;";
    let exact = assembly(divide);
    assert!(exact.contains("_divide\"") && !exact.contains("sqrt"));
    let mut options = Options::default();
    options.math = Math::Fast;
    let fast = translate_for(70, divide, &options).disassemble().unwrap();
    assert!(fast.contains("OpFDiv") && !fast.contains("OpFunctionCall"));

    let through_generic = ".local .u32 l[2]; cvta.local.u64 %rd0, l; st.u32 [%rd0+4], %t; ld.u32 %r0, [%rd0+4]; st.u32 [%a], %r0;";
    let promoted = assembly(through_generic);
    assert!(!promoted.contains("Private") && !promoted.contains("OpBranchConditional"), "{promoted}");
}

#[test]
fn portable_modules_require_only_what_cannot_be_emulated() {
    let requires = |body| Vec::from_iter(translate_for(70, body, &Options::default()).description.requires);
    assert_eq!(
        requires("ld.volatile.global.f64 %rd0, [%a]; sqrt.rn.f64 %rd0, %rd0; st.global.u8 [%a], %rd0;"),
        []
    );
    assert_eq!(requires("red.global.add.u64 [%a], 1;"), [Capability::GlobalAtomics64]);
}

#[test]
fn a_description_survives_json_and_a_later_format_is_refused() {
    let description =
        translate_for(70, ".global .u64 g[2] = {7, generic(g)}; st.global.u32 [g], %t;", &Options::default())
            .description;
    assert_eq!(Description::from_json(&description.to_json()), Ok(description.clone()));
    let later = description.to_json().replace("\"format\": 1", "\"format\": 5");
    assert!(Description::from_json(&later).unwrap_err().contains("format 5"));
}

/// No pass may recurse on the depth of its input.
#[test]
fn long_chains_translate_on_a_small_stack() {
    let step = |n| format!("l{n}: mad.lo.u32 %t, %t, %t, {n}; setp.eq.u32 %p, %t, %n; @%p bra m{n};\n");
    let back = |n| {
        format!(
            "m{n}: st.global.u32 [%a], %t; ld.global.u32 %t, [%a+4]; setp.eq.u32 %p, %t, 1; @%p bra l{n};\n"
        )
    };
    let body: String = (0..600).map(step).chain((0..600).rev().map(back)).collect();
    let translate = move || [(); 2].map(|()| translate_for(70, &body, &Options::default()).spirv);
    let [first, second] =
        std::thread::Builder::new().stack_size(128 << 10).spawn(translate).unwrap().join().unwrap();
    assert!(first == second, "the same input gives the same bytes");
}

#[test]
fn a_loop_is_kept_rolled_if_it_asks() {
    for pragma in ["", ".pragma \"nounroll\";"] {
        let text = assembly(&format!(
            "l: {pragma} st.global.u32 [%a], %n; sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra l;"
        ));
        assert_eq!(text.matches("DontUnroll").count(), usize::from(!pragma.is_empty()));
    }
}
