//! Calls, memory, device services and the quirks of real files.

use std::fs;

use crate::support::both::{DEVICE, FORMS, Trial, kernel};
use crate::support::tests_folder;
use ptxvk_runtime::Shape;
use ptxvk_translator::description::Description;
use ptxvk_translator::description::ThreadForm::Direct;
use ptxvk_translator::{Kernel, Module, Options, Target};

#[track_caller]
fn check(declarations: &str, body: &str, expected: u32) {
    let trial = Trial::new(&[&kernel(declarations, body)], 1, vec![0; 16]);
    assert_eq!(trial.agreed(&[Direct], body).unwrap().0[0], expected, "{body}");
}

/// The bytes of a C string, as an initialiser.
fn string(name: &str, text: &str) -> String {
    let bytes: Vec<_> = text.bytes().chain([0]).map(|byte| byte.to_string()).collect();
    format!(".global .b8 {name}[] = {{{}}};", bytes.join(", "))
}

const SERVICES: &str = ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
    .extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 l, .param .b64 n, .param .b64 s);
    .extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);";

const FACTORIAL: &str = ".func (.reg .b32 r) factorial(.reg .b32 n) {
    .reg .pred p; .reg .b32 m; .local .b32 kept; mov.b32 r, 1; setp.eq.u32 p, n, 0; @p ret;
    st.local.b32 [kept], n; sub.u32 m, n, 1; call (r), factorial, (m); ld.local.b32 m, [kept]; mul.lo.u32 r, r, m; }";

#[test]
fn what_other_translators_have_got_wrong() {
    check(".global .u32 g[4];", "atom.global.add.u32 %out, [g+8], 5;", 0);
    check(".global .u64 g = 0x700000003;", "ld.b64 {%r0, %r1}, [g]; mad.lo.u32 %out, %r0, 10, %r1;", 37);
    check("", "mov.u32 %r0, 3; mov.u32 %r1, 7; st.b64 [%data+8], {%r0, %r1}; ld.u32 %out, [%data+12];", 7);
    check("", "not.b32 %r0, %t; cvt.s64.s32 %d0, %r0; mov.b64 {%r1, %out}, %d0;", u32::MAX);
    check("", "{ add.cc.u32 %r0, 0xffffffff, 1; } { addc.u32 %out, 0, 0; }", 1);
}

#[test]
fn calls_of_every_kind() {
    check(FACTORIAL, "call (%out), factorial, (10);", 3_628_800);
    let pair = ".func (.reg .b32 a, .reg .b32 b) f(.reg .b32 x) { add.u32 a, x, 1; add.u32 b, x, 2; }";
    check(pair, "call (%r0, %r1), f, (5); mul.lo.u32 %out, %r0, %r1;", 42);
    let table = ".func (.reg .b32 r) f() { mov.b32 r, 1; } .weak .func (.reg .b32 r) g() { mov.b32 r, 2; }
        .func (.reg .b32 r) h(); .alias h, g; .global .u64 t[2] = {f, h};";
    check(
        table,
        "ld.global.u64 %d0, [t+8]; sig: .callprototype (.reg .b32 _) _ (); call (%out), %d0, (), sig;",
        2,
    );
    check(table, "ld.global.u64 %d0, [t]; list: .calltargets f, g; call (%out), %d0, (), list;", 1);
    check(
        "",
        "ways: .branchtargets a, b; add.u32 %r0, %t, 1; brx.idx %r0, ways; a: add.u32 %out, %out, 1; b: add.u32 %out, %out, 2;",
        2,
    );
    let stack = "stacksave.u64 %d0; add.u32 %r0, %t, 24; cvt.u64.u32 %d1, %r0; alloca.u64 %d2, %d1, 8; st.local.u32 [%d2+20], 9;
        alloca.u64 %d3, %d1; st.local.u32 [%d3], 1; ld.local.u32 %out, [%d2+20]; stackrestore.u64 %d0;";
    check("", stack, 9);
}

#[test]
fn a_large_function_is_not_copied_into_each_caller() {
    let function = format!(
        ".func (.reg .b32 r) f(.reg .b32 x) {{ mov.b32 r, x; {} }}",
        "mad.lo.u32 r, r, r, x;".repeat(500)
    );
    let trial = |calls: usize| {
        Trial::new(
            &[&kernel(&function, &"add.u32 %r0, %out, %t; call (%out), f, (%r0);".repeat(calls))],
            40,
            vec![0; 40],
        )
    };
    let [one, many] =
        [1, 60].map(|calls| trial(calls).module.translate("k", &DEVICE.options()).unwrap().spirv.len());
    assert!(many < 3 * one, "{many} words against {one}");
    trial(60).agreed(&[Direct], "many calls").unwrap();
}

#[test]
fn modules_link() {
    let first = kernel(
        ".extern .func (.reg .b32 r) f(); .extern .global .u32 g; .global .u32 own = 1;",
        "call (%r0), f, (); ld.u32 %r1, [g]; ld.u32 %r2, [own]; mad.lo.u32 %out, %r0, %r1, %r2;",
    );
    let second =
        ".version 7.0\n.target sm_70\n.address_size 64\n.visible .global .u32 g = 10; .global .u32 own = 4;
        .visible .func (.reg .b32 r) f() { ld.global.u32 r, [own]; }";
    assert_eq!(Trial::new(&[&first, second], 1, vec![0]).agreed(&[Direct], "linked").unwrap().0, [41]);
    let alone = Trial::new(&[&first], 1, vec![0]).module.translate("k", &DEVICE.options());
    assert!(alone.unwrap_err().to_string().contains("`f` is not defined"));
}

#[test]
fn faults_name_the_thread_and_the_line() {
    let texts = [string("m", "i < n"), string("f", "a.cu"), string("n", "void k()")].concat();
    let assertion = "cvta.global.u64 %d0, m; cvta.global.u64 %d1, f; cvta.global.u64 %d2, n; call __assertfail, (%d0, %d1, 12, %d2, 1);";
    for (fault, message) in [
        ("trap;", "it ran `trap`"),
        (assertion, "an assertion failed: a.cu:12: void k(): `i < n`"),
        ("call (%out), factorial, (5000);", "its stack overflowed"),
        ("sig: .callprototype ()_ (); call %data, (), sig;", "no valid target"),
        ("call free, (%data);", "not allocated"),
    ] {
        let body = format!("mad.lo.u32 %r0, %ctaid.x, 64, %t; setp.ne.u32 %p0, %r0, 99; @%p0 ret; {fault}");
        let mut trial =
            Trial::new(&[&kernel(&format!("{SERVICES} {texts} {FACTORIAL}"), &body)], 64, vec![0; 64]);
        trial.shape = Shape::linear(2, 64);
        for outcome in FORMS.map(|form| trial.run(form)).into_iter().chain([trial.interpret()]) {
            let report = outcome.unwrap_err();
            assert!(
                ["kernel `k`, on line ", "thread [35, 0, 0] of block [1, 0, 0]", message]
                    .iter()
                    .all(|part| report.contains(part)),
                "{report}"
            );
        }
    }
}

fn printing(format: &str, threads: u32) -> Trial {
    let body = ".local .align 8 .b8 a[24]; st.local.f64 [a], 1.5; st.local.s64 [a+8], -1; cvta.global.u64 %d0, s; st.local.u64 [a+16], %d0;
        cvta.global.u64 %d1, f; cvta.local.u64 %d2, a; call (%out), vprintf, (%d1, %d2);";
    Trial::new(
        &[&kernel(&format!("{SERVICES} {} {}", string("f", format), string("s", "ok")), body)],
        threads,
        vec![0; threads as usize],
    )
}

#[test]
fn printf_follows_c_and_says_what_it_drops() {
    assert_eq!(
        printing("%5.2f %lld %s", 1).agreed(&FORMS, "printf").unwrap(),
        (vec![3], " 1.50 -1 ok".to_owned())
    );

    let (text, calls) = ("x".repeat(1000), 5120);
    let kernel = DEVICE.load(printing(&text, 1).module, DEVICE.options()).unwrap().kernel("k").unwrap();
    let (data, mut stream) = (DEVICE.allocate(4096).unwrap(), DEVICE.stream().unwrap());
    stream
        .launch(&kernel, Shape::linear(calls / 256, 256), &[(&data).into()])
        .and_then(|()| stream.wait())
        .unwrap();
    let printed = stream.take_printed();
    assert!(printed.dropped_calls > 0);
    assert_eq!(printed.bytes.len() as u64, 1000 * (u64::from(calls) - printed.dropped_calls));
}

#[test]
fn malloc_gives_each_thread_its_own_and_fails_when_it_cannot() {
    let body = "mad.lo.u32 %r0, %t, 52, 4; cvt.u64.u32 %d0, %r0; call (%d1), malloc, (%d0); add.u64 %d2, %d1, %d0;
        st.u32 [%d1], %t; st.u32 [%d2-4], %t; bar.sync 0; ld.u32 %r1, [%d1]; ld.u32 %r2, [%d2-4]; call free, (%d1);
        call (%d3), malloc, (0x10000000); cvt.u32.u64 %r3, %d3; add.u32 %out, %r1, %r2; add.u32 %out, %out, %r3;";
    let words =
        Trial::new(&[&kernel(SERVICES, body)], 96, vec![0; 96]).agreed(&[Direct], "malloc").unwrap().0;
    assert_eq!(words, (0..96).map(|t| 2 * t).collect::<Vec<_>>());
}

#[test]
fn shared_memory_past_the_limit_moves_to_global_memory() {
    let body = "mad.lo.u32 %r0, %t, 1560, dynamic; mov.u32 %r1, %ctaid.x; st.shared.u16 [%r0+2], %r1; bar.sync 0;
        ld.shared.u16 %r2, [dynamic+98282]; shfl.sync.bfly.b32 %r2, %r2, 1, 31, -1; setp.eq.u32 %p0, %r2, %r1; @%p0 ret; mov.u32 %out, 1;";
    let mut trial = Trial::new(&[&kernel(".extern .shared .align 4 .b8 dynamic[];", body)], 64, vec![0; 64]);
    // More blocks than the scratch holds at once.
    trial.shape = Shape::linear(700, 64).with_shared(100_000);
    trial.options.target = trial.options.target.restricted_to(&Target::portable());
    assert_eq!(trial.agreed(&FORMS, "spilled").unwrap().0, [0; 64]);
}

#[test]
fn local_memory_that_many_generic_accesses_may_reach_moves_to_global_memory() {
    let step = "ld.u32 %r0, [%d0]; mad.lo.u32 %r0, %r0, 3, %t; st.u32 [%d0], %r0;";
    let body = format!(
        ".local .align 8 .b32 a[2]; st.local.v2.b32 [a], {{%t, 7}}; cvta.local.u64 %d0, a;
        setp.lt.u32 %p0, %t, 21; selp.u64 %d0, %d0, %own, %p0; {}
        ld.local.v2.b32 {{%r0, %r1}}, [a]; ld.u32 %r2, [%own]; mad.lo.u32 %out, %r0, %r1, %r2;",
        step.repeat(520)
    );
    let trial = Trial::new(&[&kernel("", &body)], 40, (0..40).collect());
    assert!(trial.module.translate("k", &trial.options).unwrap().description.reserved.in_scratch);
    trial.agreed(&[Direct], "in scratch").unwrap();
}

#[test]
fn lanes_of_an_old_scheduled_kernel_change_one_global_word_in_step() {
    let body =
        "mov.u32 %r0, 0; again: ld.u32 %out, [%data+128]; add.u32 %out, %out, 3; st.u32 [%data+128], %out;
        add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 5; @%p0 bra again;";
    let text = kernel("", body).replace("sm_90", "sm_30");
    let forms = [ptxvk_translator::description::ThreadForm::Scheduled];
    assert_eq!(Trial::new(&[&text], 32, vec![0; 33]).agreed(&forms, body).unwrap().0, [15; 33]);
}

#[test]
fn atomics_on_halves_and_vectors() {
    let start = "mov.b32 %r0, 0x40003c00; st.u32 [%data+16], %r0; st.u32 [%data+20], %r0; mov.b16 %h0, 0x3c00; mov.b16 %h1, 0x4200;";
    for (atomic, expected) in [
        ("atom.add.noftz.f16 %h2, [%data+18], %h0;", 0x4200_3c00),
        ("red.global.add.noftz.f16x2 [%data+16], %r0;", 0x4400_4000),
        ("red.add.noftz.bf16x2 [%data+16], %r0;", 0x4080_3c80),
        ("atom.cas.b16 %h2, [%data+16], %h0, %h1;", 0x4000_4200),
        ("red.global.max.noftz.v2.f16 [%data+16], {%h1, %h0};", 0x4000_4200),
        ("atom.global.add.v2.f32 {%r1, %r2}, [%data+16], {%r0, %r0};", 0x4080_3c00),
    ] {
        check("", &format!("{start} {atomic} ld.u32 %out, [%data+16];"), expected);
    }
}

#[test]
fn the_quirks_of_real_files() {
    for (declarations, body, expected) in [
        ("", "{mov.u32 %out, /* lanes */ WARP_SZ;}", 32),
        (".file 1 \"C:\\src\\b.h\", 1500000000, 420", ".loc 1 8 2 prologue_end\n.loc 1 8 2, function_name $L, inlined_at 1 30 5\n.pragma \"odd\"; mov.u32 %out, 1;", 1),
        (".section .debug_info { L: .b8 1 .b32 .debug_loc+8 .b32 Lend-L }\n@@DWARF .4byte 0x10, 0x20\n", "mov.u32 %out, 2;", 2),
        (".const[0] .u32 %dims[3] = {4, 5, 6};", "ld.const[0].u32 %r0, [%dims+4]; ld.const.u32 %r1, [%dims+8]; add.u32 %out, %r0, %r1;", 11),
        ("", "{ .reg .u32 %tid, $$a, k_$x; .reg .pred done; mov.u32 %tid, 9; mov.pred done, -1; @done mov.u32 %out, %tid; }", 9),
        (".reg .u32 %g<2>; .local .u32 l; .func f() { mov.u32 %g1, 3; st.local.u32 [l], 4; }", "call f, (); ld.local.u32 %r0, [l]; mul.lo.u32 %out, %r0, %g1;", 12),
        (".global .align 16 .f32 q[4] = {1.0, 2.0, 3.0, 4.0};", ".reg .v4 .f32 v; ld.global.f32.v4 v, [q]; add.f32 %r0, v.x, v.w; cvt.u8.f32.rzi %out, %r0;", 5),
        ("", ".reg .u8 c; cvt.u8.u32 c, 0x1ff; cvt.s32.s8 %out, c;", u32::MAX),
        (".common .global .u64 e; .weak .global .u32 w = 3; .shared .f32 grid[8][4];", "mov.u32 %r0, grid+8; ld.global.b32 { %r1 }, [w]; add.u32 %out, %r0, %r1;", 11),
        (".extern .shared .align 16 .b8 a[]; .extern .shared .align 1024 .b8 b[];", "mov.u32 %r0, a; mov.u32 %r1, b; sub.u32 %out, %r0, %r1;", 0),
        ("", "mov.u16 %h0, %ntid.x; cvt.u32.u16 %r0, %nctaid.y; cvt.u32.u16 %r1, %h0; add.u32 %out, %r0, %r1;", 2),
        ("", "add.f32 %out, 0F3F800000, 0d3FF0000000000000;", 0x4000_0000),
        ("", "add.u32 %r0, 0xFFU, 8*4; add.u32 %r0, %r0, 017; add.u32 %out, %r0, 0b11;", 305),
        ("", "add.u64 %d0, %data, 8; st.global.volatile.u32 [%d0+-4], 6; ld.global.v2.u32 {_, %out}, [ %data + 0 ];", 6),
        ("", "mov.u64 %d0, data; ld.param.u64 %d1, [%d0]; cvta.param.u64 %d2, %d0; ld.u64 %d3, [%d2]; setp.eq.u64 %p0, %d1, %d3; selp.u32 %out, 1, 0, %p0;", 1),
        ("", "{ bra l; mov.u32 %out, 1; l: } { add.u32 %out, %out, 2; bra l; trap; l: }", 2),
        (".global .u32 a[2] = {1, 8}; .global .u64 p = generic(a)+4;", "ld.global.u64 %d0, [p]; ldu.u32 %out, [%d0];", 8),
        ("#define N 4\n#line 7\n#ifdef N\n.global .u32 n = N;\n#else\nnonsense\n#endif\n.func stop() .noreturn { trap; }", "ld.global.nc.L1::evict_last.u32 %out, [n];", 4),
        ("", ".reg .b128 q; mov.b128 q, {%data, %data}; st.global.b128 [%data+16], q; ld.global.v8.b32 {%r0,%r1,%r2,%r3,%r4,%r5,%r6,%r7}, [%data];
            sub.u32 %out, %r4, %r6; st.global.v2.u64 [%data+16], {0, 0};", 0),
        ("", "mov.u32 %r0, %clock; mov.u32 %r1, %clock; sub.u32 %r0, %r1, %r0; mov.u32 %r1, %nsmid; add.u32 %out, %r0, %r1;", 65537),
    ] {
        check(declarations, body, expected);
    }
}

/// lavapipe 22 would crash on compiling this.
#[test]
fn an_atomic_takes_the_bits_of_a_float() {
    let body = "cvt.rn.f32.u32 %r0, %t; red.global.max.s32 [%data+128], %r0;";
    let words = Trial::new(&[&kernel("", body)], 32, vec![0; 33]).agreed(&FORMS, body).unwrap().0;
    assert_eq!(words[32], 31_f32.to_bits());
}

/// Each block takes over half of the heap, so the second is had only if the first was freed.
#[test]
fn kernels_that_the_first_release_stored_allocate_and_print_beside_new_ones() {
    let folder = tests_folder().join("formats/1/services");
    let stored = |name: &str| {
        let path = folder.join(name);
        let spirv = bytemuck::pod_collect_to_vec(&fs::read(path.with_extension("spv")).unwrap());
        let json = fs::read_to_string(path.with_extension("json")).unwrap();
        Kernel::new(spirv, Description::from_json(&json).unwrap())
    };
    let text = fs::read_to_string(folder.join("services.ptx")).unwrap();
    let source = Module::parse("services.ptx", &text).unwrap();
    let new_show = source.translate("show", &Options::default()).unwrap();
    for show in [stored("show"), new_show] {
        let module = DEVICE.load_translated(vec![stored("keep"), show]).unwrap();
        let mut stream = DEVICE.stream().unwrap();
        for number in [7_u32, 42] {
            stream.launch(&module.kernel("keep").unwrap(), Shape::linear(1, 1), &[number.into()]).unwrap();
            stream.launch(&module.kernel("show").unwrap(), Shape::linear(1, 1), &[]).unwrap();
        }
        stream.wait().unwrap();
        assert_eq!(stream.take_printed().bytes, b"7\n42\n");
    }
}
