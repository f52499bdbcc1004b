//! Which thread form kernels get on which targets.

use ptxvk_translator::description::{Description, ThreadForm};
use ptxvk_translator::{Capability, Math, Module, Options, Target, Workaround};

/// A thread form, with the two kinds of the direct one told apart.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Direct,
    OnSubgroups,
    Packed,
    Scheduled,
}
use Form::*;

fn form_of(description: &Description) -> Form {
    match (description.thread_form, description.subgroups.is_some()) {
        (ThreadForm::Direct, false) => Direct,
        (ThreadForm::Direct, true) => OnSubgroups,
        (ThreadForm::Packed, true) => Packed,
        (ThreadForm::Scheduled, false) => Scheduled,
        other => panic!("{other:?} is no form"),
    }
}

/// `narrow` is a device like lavapipe 26, with subgroups of 8.
fn options(name: &str) -> Options {
    let mut options = Options::default();
    options.block = Some([64, 1, 1]);
    if name == "narrow" {
        options.target.subgroup_size = Some(8);
        options.target.capabilities.insert(Capability::AlwaysReconverges);
        options.target.workarounds.remove(&Workaround::LoopBudget);
    } else {
        options.target = Target::profile(name).unwrap();
    }
    options
}

fn module(body: &str) -> Module {
    let text = format!(
        ".version 7.8\n.target sm_80\n.address_size 64
        .entry k(.param .u64 p, .param .u32 n) {{
            .reg .pred %p; .reg .b32 %t, %n, %r; .reg .b64 %a; .shared .u32 s[64];
            ld.param.u64 %a, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
            {body}
            st.global.u32 [%a], %t;
        }}"
    );
    Module::parse("k.ptx", &text).unwrap()
}

fn describe(body: &str, options: &Options) -> Description {
    module(body).translate("k", options).unwrap().description
}

const SHUFFLE: &str = "shfl.sync.bfly.b32 %t, %t, 1, 31, -1;";
const SOME_THREADS: &str = "setp.lt.u32 %p, %t, %n;";
const EXCHANGE: &str =
    "mov.u32 %r, s; mad.lo.u32 %r, %t, 4, %r; st.shared.u32 [%r], %t; ld.shared.u32 %t, [s];";
const PRODUCT: &str =
    "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%t, %r}, {%t, %t, %t, %t}, {%n, %n}, {%t, %t};";

/// As CUTLASS spells it.
fn wait_for(parity: &str) -> String {
    format!("again: mbarrier.test_wait.parity.shared.b64 %p, [s], {parity}; @%p bra ready; bra again; ready:")
}

/// Code of twice this many instructions, which nothing can fold.
fn filler(count: usize) -> String {
    "mad.lo.u32 %t, %t, %t, %n;".repeat(count)
}

#[test]
fn each_target_gives_a_kernel_the_fastest_form_that_is_right() {
    let targets = ["portable", "narrow", "nvidia", "amd", "adreno"];
    let without_warps = [Direct, Packed, Direct, Direct, Direct];
    let with_warps = [Direct, Packed, OnSubgroups, OnSubgroups, OnSubgroups];
    for (kernel, body, expected) in [
        ("plain", String::new(), without_warps),
        ("plain and large", filler(500), [Direct; 5]),
        ("a barrier", "bar.sync 0;".to_owned(), without_warps),
        ("a barrier after an exit", format!("{SOME_THREADS} @%p ret; bar.sync 0;"), without_warps),
        (
            "a barrier in each arm",
            format!("{SOME_THREADS} @%p bra other; bar.sync 0; bra done; other: barrier.sync 0; done:"),
            without_warps,
        ),
        ("a shuffle", SHUFFLE.to_owned(), with_warps),
        ("a shuffle after an exit", format!("{SOME_THREADS} @%p ret; {SHUFFLE}"), with_warps),
        ("a shuffle that some skip", format!("{SOME_THREADS} @%p {SHUFFLE} bar.sync 0;"), with_warps),
        ("an exchange in lockstep", EXCHANGE.to_owned(), with_warps),
        (
            "a shuffle in much code",
            format!("{SHUFFLE} {}", filler(3000)),
            [Direct, Direct, OnSubgroups, OnSubgroups, OnSubgroups],
        ),
        (
            "lanes that meet from two places",
            format!("{SOME_THREADS} @%p {SHUFFLE} {SHUFFLE}"),
            [Scheduled; 5],
        ),
        ("a barrier that some skip", format!("{SOME_THREADS} @%p bar.sync 0; bar.sync 0;"), [Scheduled; 5]),
        ("a wait for a phase", wait_for("%n"), without_warps),
        ("a wait for a phase of each thread's own", wait_for("%t"), [Scheduled; 5]),
        (
            "a wait that some skip",
            format!("{SOME_THREADS} @%p bra past; {} past: bar.sync 0;", wait_for("%n")),
            [Scheduled; 5],
        ),
        ("a barrier with a count", "bar.sync 1, 32;".to_owned(), [Scheduled; 5]),
        (
            "a spin lock",
            "l: atom.global.cas.b32 %r, [%a], 0, 1; setp.ne.u32 %p, %r, 0; @%p bra l;".to_owned(),
            [Scheduled; 5],
        ),
    ] {
        let forms = targets.map(|target| form_of(&describe(&body, &options(target))));
        assert_eq!(forms, expected, "{kernel}, on {targets:?}");
    }
}

#[test]
fn a_kernel_without_warp_instructions_is_packed_only_where_that_pays() {
    let form_with = |body: &str, change: fn(&mut Options)| {
        let mut options = options("narrow");
        change(&mut options);
        form_of(&describe(body, &options))
    };
    let changes: [fn(&mut Options); 4] = [
        |options| options.block = None,
        |options| options.block = Some([40, 1, 1]),
        |options| options.target.subgroup_size = Some(16),
        |options| _ = options.target.workarounds.insert(Workaround::LoopBudget),
    ];
    assert_eq!(changes.map(|change| form_with("", change)), [Direct; 4]);
    assert_eq!(changes.map(|change| form_with(SHUFFLE, change)), [Packed; 4]);
}

#[test]
fn a_form_that_is_asked_for_is_taken_if_it_is_possible() {
    let divergent_barrier = format!("{SOME_THREADS} @%p bar.sync 0; bar.sync 0;");
    for (target, body, wanted, expected) in [
        ("narrow", SHUFFLE, ThreadForm::Direct, Direct),
        ("narrow", &filler(500), ThreadForm::Packed, Packed),
        ("nvidia", "", ThreadForm::Scheduled, Scheduled),
        ("nvidia", SHUFFLE, ThreadForm::Packed, OnSubgroups),
        ("portable", SHUFFLE, ThreadForm::Packed, Direct),
        ("narrow", &divergent_barrier, ThreadForm::Packed, Scheduled),
        ("nvidia", &divergent_barrier, ThreadForm::Direct, Scheduled),
    ] {
        let mut options = options(target);
        options.thread_form = Some(wanted);
        assert_eq!(form_of(&describe(body, &options)), expected, "{wanted} on {target}: {body}");
    }
}

/// The passes that a dump shows, with a `!` after each at which an attempt was given up.
fn dumped_passes(body: &str, options: &Options) -> Vec<String> {
    let mut passes = Vec::new();
    let mut note = |pass: &str, text: &dyn std::fmt::Display| {
        let mark = if text.to_string().starts_with("// Given up") { "!" } else { "" };
        passes.push(format!("{pass}{mark}"));
    };
    module(body).translate_traced("k", options, &mut note).unwrap();
    passes
}

#[test]
fn a_dump_shows_each_form_that_is_tried_once() {
    let count = |passes: &[String], name: &str| passes.iter().filter(|pass| *pass == name).count();
    let passes = dumped_passes(&format!("{SOME_THREADS} @%p bar.sync 0; bar.sync 0;"), &options("narrow"));
    // Packed, and then direct.
    assert_eq!([count(&passes, "early_exits!"), count(&passes, "schedule")], [2, 1], "{passes:?}");

    let mut options = options("nvk");
    options.math = Math::Fast;
    let passes = dumped_passes(PRODUCT, &options);
    assert_eq!([count(&passes, "cooperative_matrices"), count(&passes, "pack")], [1, 1], "{passes:?}");
}

#[test]
fn a_scheduled_kernel_gives_up_its_cooperative_matrices() {
    let mut options = options("nvk");
    options.math = Math::Fast;
    for (body, form) in [(PRODUCT.to_owned(), OnSubgroups), (format!("{PRODUCT} bar.sync 1, 32;"), Scheduled)]
    {
        let description = describe(&body, &options);
        assert_eq!(form_of(&description), form);
        assert_eq!(description.requires.contains(&Capability::MatrixF16M16n8k16), form == OnSubgroups);
    }
}
