//! What running on a CPU cannot show: the thread form, the memory model's operands, and what is left out.

use ptxvk_translator::description::{Description, ThreadForm};
use ptxvk_translator::{Capability, Kernel, Math, Module, Options};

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
    ] {
        assert_eq!(
            translate_for(architecture, body, &Options::default()).description.thread_form,
            form,
            "{body}"
        );
    }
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
    assert!(exact.contains("\"float_divide\"") && !exact.contains("\"float_sqrt\""));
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
    let later = description.to_json().replace("\"format\": 1", "\"format\": 2");
    assert!(Description::from_json(&later).unwrap_err().contains("format 2"));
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
