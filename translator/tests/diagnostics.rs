//! What the translator says of text that is odd, wrong, unsupported or too large.

use ptxvk_translator::DiagnosticKind::{self, Invalid, Limit, Unsupported, Warning};
use ptxvk_translator::{Diagnostic, Module, Options};

const HEADER: &str = ".version 7.0\n.target sm_70\n.address_size 64\n";
const REGISTERS: &str = ".reg .pred %p; .reg .b32 %r<4>; .reg .b64 %rd<4>; .shared .u32 s;";

fn errors(text: &str) -> Vec<Diagnostic> {
    let translated =
        Module::parse("k.ptx", text).and_then(|module| module.translate("k", &Options::default()));
    translated.err().map_or(Vec::new(), |error| error.diagnostics)
}

#[track_caller]
fn check(text: &str, kind: DiagnosticKind, message: &str) {
    let found = errors(text);
    assert!(
        found.first().is_some_and(|first| first.kind == kind && first.message.contains(message)),
        "{message}: {found:#?}"
    );
}

fn kernel(body: &str) -> String {
    format!("{HEADER}.entry k(.param .u32 n) {{ {REGISTERS}\n{body}\n}}")
}

#[test]
fn a_report_shows_the_line_and_names_the_modifier() {
    let report = errors(&kernel("    add.fast.s32 %r1, %r2, 1;"))[0].to_string();
    let expected = "error: unknown or misplaced modifier `.fast` in `add.fast.s32`
  --> k.ptx:5:8
  |
5 |     add.fast.s32 %r1, %r2, 1;
  |        ^^^^^";
    assert_eq!(report, expected);
}

#[test]
fn wrong_instructions_are_invalid() {
    for (body, message) in [
        ("addd.s32 %r1, %r1, 1;", "unknown instruction `addd`"),
        ("add.s33 %r1, %r1, 1;", "`.s33`"),
        ("add.ftz.s32 %r1, %r1, 1;", "`.ftz`"),
        ("add.rn.rz.f32 %r1, %r1, %r1;", "`.rz`"),
        ("and.u32 %r1, %r1, 1;", "`.u32`"),
        ("setp.about.s32 %p, %r1, 1;", "`.about`"),
        ("setp.ltu.s32 %p, %r1, 1;", "does not suit"),
        ("mul.s32 %r1, %r1, 2;", "needs `.lo`"),
        ("cvt.s32.f32 %r1, %r2;", "needs a rounding"),
        ("add.s32 %r1, %r1;", "too few operands"),
        ("add.s32 %r1, %r1, 1, 2;", "too many operands"),
        ("add.s32 %r1, %r4, 1;", "`%r4` is not declared"),
        ("add.s32 %r1, %rd1, 1;", "`%rd1` is `.b64`"),
        ("add.s32 %r1, %r1, 1/0;", "`/` has no value"),
        ("add.s32 %r1, %r1, 1\nret;", "expected `,` or `;`"),
        ("@%r1 ret;", "needs `.pred`"),
        ("bra nowhere;", "no label `nowhere`"),
        ("{ inner: ret; } bra inner;", "no label `inner`"),
        ("ld.global.u32 %r1, [s];", "`s` is in `.shared`"),
        ("ld.const.u32 %r1, [sampler];", "`sampler` is not declared"),
        ("ld.param.u64 %rd1, [n];", "outside `n`"),
        ("st.param.u32 [n], 1;", "cannot be written"),
        (".reg .u32 a, a;", "declared twice"),
        (".shared::cluster .b32 far;", "declared with `.shared`"),
        ("barrier.cluster.wait.relaxed;", "`.relaxed`"),
        ("mapa.u64 %rd1, s, 1;", "cannot take the variable `s`"),
    ] {
        check(&kernel(body), Invalid, message);
    }
}

#[test]
fn what_is_not_translated_is_refused_by_name() {
    for (body, message) in [
        ("multimem.st.b32 [%rd1], %r1;", "`multimem`"),
        ("tcgen05.shift.cta_group::1.down [%r1];", "`.shift`"),
        ("tcgen05.mma.sp.cta_group::1.kind::f16 [%r1], %rd1, %rd1, [%r1], %r1, 0;", "a sparse product"),
    ] {
        check(&kernel(body), Unsupported, message);
    }
    check(&kernel("call (%r1), _optix_get_launch_index_x, ();"), Unsupported, "OptiX function");
    check(
        &format!("{HEADER}.extern .func cudaLaunchDevice(); .entry k() {{ call cudaLaunchDevice; }}"),
        Unsupported,
        "dynamic parallelism",
    );
}

#[test]
fn bulk_copies_that_are_wrong_or_not_translated_say_so() {
    let load = "shared::cta.global.mbarrier::complete_tx::bytes";
    let store = "global.shared::cta.bulk_group";
    let replace = |field: &str| format!("tensormap.replace.tile.{field}.global.b1024.b32 [%rd1],");
    for (body, kind, message) in [
        (format!("cp.async.bulk.{load} [s], [%rd1], 24, [s];"), Invalid, "a multiple of 16 bytes"),
        (format!("cp.async.bulk.{load} [s], [%rd1], 16;"), Invalid, "too few operands"),
        ("cp.async.bulk.global.shared::cta [%rd1], [s], 16;".to_owned(), Invalid, "`.bulk_group`"),
        (format!("cp.reduce.async.bulk.{load}.add.u32 [s], [%rd1], 16, [s];"), Invalid, "there is no copy"),
        (format!("cp.reduce.async.bulk.{store}.min.f32 [%rd1], [s], 16;"), Invalid, "`.f32`"),
        (format!("cp.async.bulk.tensor.2d.{store} [%rd1, {{0}}], [s];"), Invalid, "2 coordinates"),
        ("mbarrier.expect_tx.shared.b64 [s], 0x100000;".to_owned(), Invalid, "from 0 to 1048575"),
        (format!("{} 5, 1;", replace("box_dim")), Invalid, "from 0 to 4"),
        (format!("{} 1;", replace("interleave_layout")), Unsupported, "an interleaved tensor"),
        (
            format!("cp.async.bulk.tensor.3d.{load}.im2col [s], [%rd1, {{0, 0, 0}}], [s], {{0}};"),
            Unsupported,
            "`.im2col`",
        ),
        (
            "mbarrier.init.shared.b64 [s], 2048; mbarrier.expect_tx.shared.b64 [s], 16;".to_owned(),
            Limit,
            "2047",
        ),
    ] {
        check(
            &kernel(&body).replace(HEADER, ".version 8.8\n.target sm_90a\n.address_size 64\n"),
            kind,
            message,
        );
    }
}

#[test]
fn the_parser_recovers_at_the_next_statement() {
    let found = errors(&kernel("bad1 %r1;\nmov.b64 {%r1 %r2}, %rd1;\n{ bad2 }\nret;\nadd.s32 %r1;"));
    assert_eq!(found.iter().map(|error| error.line.unwrap()).collect::<Vec<_>>(), [5, 6, 7, 9]);
}

#[test]
fn an_error_costs_only_the_kernels_that_reach_it() {
    let text = format!(
        "{HEADER}.extern .func missing(); .global .u32 bad = {{1, 2}};
        .func broken() {{ nonsense; }}
        .entry unclosed() {{ ret;
        .visible .entry a() {{ call broken; }}
        .entry b() {{ call missing; }}
        .entry c() {{ st.global.u32 [bad], 0; }}
        .entry d(.param .nonsense x) {{ ret; }}
        .entry e() {{ ret; }} trap; }}
        .entry sound() {{ ret; }}"
    );
    let module = Module::parse("k.ptx", &text).unwrap();
    let (sound, broken): (Vec<_>, Vec<_>) =
        module.kernel_names().partition(|name| module.translate(name, &Options::default()).is_ok());
    assert_eq!((sound, broken), (vec!["sound"], vec!["unclosed", "a", "b", "c", "d", "e"]));
}

#[test]
fn text_around_the_module_gets_a_warning() {
    let module = Module::parse("k.ptx", &format!("cache/a.b.bin\n{}\n\u{fffd}\0", kernel("ret;"))).unwrap();
    let found: Vec<_> =
        module.diagnostics().into_iter().map(|warning| (warning.kind, warning.message)).collect();
    let expected = ["ignoring text before `.version`", "ignoring text after the module"];
    assert_eq!(found, expected.map(|message| (Warning, message.to_owned())));
    assert!(module.translate("k", &Options::default()).is_ok());

    let swallowing = Module::parse("k.ptx", &format!("{HEADER}/* .entry k() {{}}")).unwrap();
    assert_eq!(swallowing.diagnostics()[0].kind, Invalid);
}

#[test]
fn input_past_a_limit_is_refused() {
    check(&kernel(&"{".repeat(100_000)), Limit, "nested");
    check(&kernel(&format!("mov.u32 %r1, {}1;", "(-".repeat(100_000))), Limit, "nested");
    check(&kernel(".local .u64 a[4294967296][4294967296];"), Limit, "larger than");
    check(&kernel(".local .b8 a[1000000]; st.local.u8 [a], 0;"), Limit, "local memory");
    let doubling: String = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    check(&format!("{HEADER}#define M0 ret;\n{doubling} .entry k() {{ M39 }}"), Limit, "macros");
}

#[test]
fn a_function_that_two_linked_texts_define_costs_only_its_callers() {
    let text = |kernel: &str, body: &str| {
        format!("{HEADER}.visible .func twice() {{ ret; }} .entry {kernel}() {{ {body} }}")
    };
    let module =
        Module::link(&[("a.ptx", &text("caller", "call twice;")), ("b.ptx", &text("other", "ret;"))])
            .unwrap();
    assert!(module.translate("other", &Options::default()).is_ok());
    assert!(module.translate("caller", &Options::default()).is_err());
    assert!(module.link_conflict().unwrap().message.contains("`twice`"));
}

#[test]
fn a_warp_size_that_no_form_can_have_is_refused() {
    let module = Module::parse("k.ptx", &kernel("shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1;")).unwrap();
    for size in [0, 1, 3, 64] {
        let mut options = Options::default();
        options.warp_size = Some(size);
        let error = module.translate("k", &options).unwrap_err();
        assert!(error.to_string().contains("a warp has"), "{error}");
    }
}

/// Whatever is cut off or struck out, the answer is a kernel or an error of the user's.
#[test]
fn damaged_text_never_panics() {
    let texts = [
        include_str!("../../tests/cases/dialects/scopes_and_calls/kernel.ptx"),
        include_str!("../../tests/cases/dialects/ptx_1_3/kernel.ptx"),
        include_str!("../../tests/cases/threads/all_exit/kernel.ptx"),
    ];
    for text in texts {
        for at in 0..text.len() {
            let rest = &text[at..];
            let gaps = [1, rest.find([',', ';']).unwrap_or(0), rest.len()];
            for module in gaps
                .iter()
                .filter_map(|&gap| Module::parse("k.ptx", &[&text[..at], &rest[gap..]].concat()).ok())
            {
                let failures = module
                    .kernel_names()
                    .filter_map(|name| module.translate(name, &Options::default()).err());
                for error in failures.flat_map(|failure| failure.diagnostics) {
                    assert_ne!(error.kind, DiagnosticKind::Internal, "{error}");
                }
            }
        }
    }
}
