//! What products of matrices cost: when they are cooperative, what passes through workgroup memory, and their size.

use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Capability, Kernel, Math, Module, Options, Target};

const PROFILES: [&str; 3] = ["rdna3", "nvk", "arc"];
const SUMS: &str = "{%c0, %c1, %c2, %c3, %c4, %c5, %c6, %c7}";
const MULTIPLY: &str = "OpCooperativeMatrixMulAddKHR";
const STORE: &str = "OpCooperativeMatrixStoreKHR";

fn options(profile: &str, math: Math) -> Options {
    let mut options = Options::default();
    options.target = Target::profile(profile).unwrap();
    options.math = math;
    options
}

fn translate(body: &str, options: &Options) -> Kernel {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .entry k(.param .u64 p, .param .u32 n) .reqntid 128 {{
            .reg .pred %p; .reg .b32 %t, %n, %lane, %r<4>, %a<8>, %b<8>, %c<8>; .reg .b64 %data, %own;
            .shared .align 16 .b8 s[8192];
            ld.param.u64 %data, [p]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; and.b32 %lane, %t, 31;
            mad.wide.u32 %own, %t, 32, %data;
            {body}
        }}"
    );
    Module::parse("k.ptx", &text).and_then(|module| module.translate("k", options)).unwrap()
}

fn count(kernel: &Kernel, opcode: &str) -> usize {
    kernel.disassemble().unwrap().matches(opcode).count()
}

fn is_cooperative(kernel: &Kernel) -> bool {
    let needs =
        |product: &ptxvk_translator::MatrixProduct| kernel.description.requires.contains(&product.capability);
    let is_required = Capability::MATRIX_PRODUCTS.iter().any(needs);
    assert_eq!(is_required, count(kernel, MULTIPLY) > 0);
    is_required
}

/// Two products that share A.
fn pair(types: &str) -> String {
    let (k, a) = (if types.contains('8') { 32 } else { 16 }, "{%a0, %a1, %a2, %a3}");
    let product = |(b, c)| format!("mma.sync.aligned.m16n8k{k}.row.col.{types} {c}, {a}, {b}, {c};");
    [("{%b0, %b1}", "{%c0, %c1, %c2, %c3}"), ("{%b2, %b3}", "{%c4, %c5, %c6, %c7}")].map(product).concat()
}

fn from_global(products: &str) -> String {
    format!(
        "ld.global.v4.b32 {{%a0, %a1, %a2, %a3}}, [%own]; ld.global.v4.b32 {{%b0, %b1, %b2, %b3}}, [%own+16];
        {products}
        st.global.v4.b32 [%own], {{%c0, %c1, %c2, %c3}}; st.global.v4.b32 [%own+16], {{%c4, %c5, %c6, %c7}};"
    )
}

/// A loop that may have no iteration, after which the sums are stored as a matrix.
fn summed_in_loop(step: &str) -> String {
    format!(
        "setp.eq.u32 %p, %n, 0; @%p bra end;
        again: {step} sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra again;
        end: wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%data], {SUMS};"
    )
}

#[test]
fn floats_are_cooperative_only_under_fast() {
    for profile in PROFILES {
        for (types, under_exact) in
            [("f32.f16.f16.f32", false), ("s32.s8.s8.s32", true), ("s32.u8.u8.s32", true)]
        {
            let [exact, fast] = [Math::Exact, Math::Fast]
                .map(|math| is_cooperative(&translate(&from_global(&pair(types)), &options(profile, math))));
            assert_eq!([exact, fast], [under_exact, true], "{profile}, {types}");
        }
    }
}

#[test]
fn a_product_is_scalar_unless_a_warp_is_a_subgroup() {
    let body = from_global(&pair("s32.s8.s8.s32"));
    let changes: [fn(&mut Options); 3] = [
        |options| options.target.subgroup_size = Some(64),
        |options| options.target.subgroup_size = None,
        |options| options.thread_form = Some(ThreadForm::Scheduled),
    ];
    for change in changes {
        let mut options = options("rdna3", Math::Fast);
        change(&mut options);
        assert!(!is_cooperative(&translate(&body, &options)));
    }
    let polls = format!("l: ld.volatile.global.u32 %r0, [%data]; setp.eq.u32 %p, %r0, 0; @%p bra l; {body}");
    let kernel = translate(&polls, &options("rdna3", Math::Fast));
    assert_eq!(is_cooperative(&kernel), kernel.description.thread_form == ThreadForm::Direct);
}

#[test]
fn two_narrow_products_are_one_wide_one() {
    let kernel = translate(&from_global(&pair("f32.f16.f16.f32")), &options("rdna3", Math::Fast));
    assert_eq!(count(&kernel, MULTIPLY), 1);
}

#[test]
fn wmma_needs_no_workgroup_memory() {
    let [a, b] =
        ["a", "b"].map(|role| Vec::from_iter((0..8).map(|index| format!("%{role}{index}"))).join(", "));
    let step = format!(
        "wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {{{a}}}, [%data], 64;
        wmma.load.b.sync.aligned.col.m16n16k16.f16 {{{b}}}, [%data+4096], %n;
        wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {SUMS}, {{{a}}}, {{{b}}}, {SUMS};"
    );
    let scale = |index| {
        format!("mul.f32 %b{index}, %b{index}, %n; fma.rn.f32 %c{index}, %c{index}, 0f40000000, %b{index};")
    };
    let scaled = format!(
        "{step} wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {{{b}}}, [%data]; {}",
        String::from_iter((0..8).map(scale))
    );
    for (profile, step) in PROFILES.into_iter().flat_map(|profile| [(profile, &step), (profile, &scaled)]) {
        let kernel = translate(&summed_in_loop(step), &options(profile, Math::Fast));
        assert!(is_cooperative(&kernel));
        assert_eq!(kernel.description.reserved.bytes_per_warp, 0, "{profile}: {step}");
    }
}

#[test]
fn rows_at_one_stride_are_loaded_in_place() {
    let rows = "and.b32 %r0, %t, 15; and.b32 %r1, %t, 16; shr.u32 %r2, %t, 5;
        mad.lo.u32 %r0, %r0, 80, %r1; mad.lo.u32 %r0, %r2, 1280, %r0; add.u32 %r0, %r0, s;";
    for (next_rows, is_in_place) in [
        ("add.u32 %r0, %r0, 32;", true),
        ("xor.b32 %r0, %r0, 32;", false),
        ("mad.lo.u32 %r0, %lane, 16, %r0;", false),
    ] {
        let step = format!(
            "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{%a0, %a1, %a2, %a3}}, [%r0];
            ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {{%b0, %b1, %b2, %b3}}, [%r0+64];
            {} {next_rows}",
            pair("f32.f16.f16.f32")
        );
        for profile in PROFILES {
            let kernel =
                translate(&(rows.to_owned() + &summed_in_loop(&step)), &options(profile, Math::Fast));
            assert!(is_cooperative(&kernel));
            assert_eq!(
                kernel.description.reserved.bytes_per_warp == 0,
                is_in_place,
                "{profile}: {next_rows}"
            );
        }
    }
}

#[test]
fn factors_may_be_loaded_an_iteration_ahead_and_carried_as_halves() {
    let load = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%a0, %a1, %a2, %a3}, [%r0];".to_owned()
        + &String::from_iter((0..4).map(|word| format!("mov.b32 {{%low{word}, %high{word}}}, %a{word};")));
    let join =
        String::from_iter((0..4).map(|word| format!("mov.b32 %a{word}, {{%low{word}, %high{word}}};")));
    let step = format!("{join} {} add.u32 %r0, %r0, 32; {load}", pair("f32.f16.f16.f32"));
    let body = format!(
        ".reg .b16 %low<4>, %high<4>; and.b32 %r0, %t, 15; and.b32 %r1, %t, 16; mad.lo.u32 %r0, %r0, 80, %r1; {load} {}",
        summed_in_loop(&step)
    );
    for profile in PROFILES {
        let kernel = translate(&body, &options(profile, Math::Fast));
        assert!(is_cooperative(&kernel));
        assert_eq!(kernel.description.reserved.bytes_per_warp, 0, "{profile}");
    }
}

#[test]
fn what_a_loop_does_not_change_passes_through_memory_outside_it() {
    let products = format!(
        "again: {} sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra again;",
        pair("f32.f16.f16.f32")
    );
    for profile in PROFILES {
        let assembly =
            translate(&from_global(&products), &options(profile, Math::Fast)).disassemble().unwrap();
        let (_, from_header) = assembly.split_once("OpLoopMerge").unwrap();
        let (body, rest) = from_header.split_once("OpBranchConditional").unwrap();
        assert!(body.contains(MULTIPLY) && rest.contains(STORE), "{profile}");
        assert!(!["Store", "Load", "Barrier"].iter().any(|part| body.contains(part)), "{profile}: {body}");
    }
}

#[test]
fn scalar_products_share_their_code() {
    for (profile, math) in [("portable", Math::Exact), ("nvk", Math::Exact), ("amd", Math::Fast)] {
        let [some, more] = [20, 30].map(|pairs| {
            let kernel =
                translate(&from_global(&pair("f32.f16.f16.f32").repeat(pairs)), &options(profile, math));
            count(&kernel, " OpIMul ") + count(&kernel, " Fma ")
        });
        assert!(some > 0 && more == some, "{profile}: {some} and {more} multiplications");
    }
}

/// The unused shuffle keeps the two ways apart until the sums have become matrices.
#[test]
fn a_branch_that_only_chooses_a_matrix_stays() {
    let (products, clear) =
        (pair("s32.s8.s8.s32"), String::from_iter((0..8).map(|index| format!("mov.b32 %c{index}, 0;"))));
    let body = format!(
        "{products} setp.eq.u32 %p, %n, 0; @%p bra join; shfl.sync.idx.b32 %r0, %t, 0, 31, -1; {clear} join: {products}"
    );
    for profile in PROFILES {
        let kernel = translate(&from_global(&body), &options(profile, Math::Fast));
        assert!(is_cooperative(&kernel));
        assert_eq!([count(&kernel, "OpSelect "), count(&kernel, "OpBranchConditional")], [0, 1], "{profile}");
    }
}

#[test]
fn a_visibly_misaligned_matrix_is_not_stored_in_place() {
    for (setup, place, is_in_place) in [
        ("", "[%data+16], 20", true),
        ("add.u32 %r0, %n, 4;", "[%data], %r0", true),
        ("add.u32 %r0, %n, 4; mad.wide.u32 %data, %r0, 4, %data;", "[%data], 16", true),
        ("", "[%data], 18", false),
        ("", "[%data+8], 16", false),
        ("mad.lo.u32 %r0, %n, 16, 2;", "[%data], %r0", false),
        ("setp.eq.u32 %p, %n, 0; selp.u32 %r0, 16, 18, %p;", "[%data], %r0", false),
        ("add.u32 %r0, %n, 2; mad.wide.u32 %data, %r0, 4, %data;", "[%data], 16", false),
    ] {
        let (address, stride) = place.split_once(", ").unwrap();
        let body = format!(
            "{setup} wmma.mma.sync.aligned.row.col.m16n16k16.s32.s8.s8.s32 {SUMS}, {{%a0, %a1}}, {{%a0, %a1}}, {SUMS};
            wmma.store.d.sync.aligned.row.m16n16k16.global.s32 {address}, {SUMS}, {stride};"
        );
        let kernel = translate(&body, &options("rdna3", Math::Fast));
        assert!(is_cooperative(&kernel));
        assert_eq!(kernel.description.reserved.bytes_per_warp == 0, is_in_place, "{setup} {place}");
    }
}

#[test]
fn staging_never_pushes_shared_memory_into_scratch() {
    let body = from_global(&format!("st.shared.u32 [s], %t; {}", pair("s32.s8.s8.s32")));
    let mut options = options("nvk", Math::Fast);
    let free = options.target.shared_bytes - 8192;
    for (dynamic, cooperates, spills) in
        [(free / 2, true, false), (free - 16, false, false), (free + 16, true, true)]
    {
        options.dynamic_shared_bytes = dynamic;
        let kernel = translate(&body, &options);
        assert_eq!(
            (is_cooperative(&kernel), kernel.description.shared_in_scratch),
            (cooperates, spills),
            "{dynamic}"
        );
    }
}

#[test]
fn a_matrix_store_waits_for_the_loads_of_other_lanes() {
    let barriers = |first: &str| {
        let body = format!("{first} wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%data], {SUMS};");
        count(&translate(&body, &options("nvk", Math::Fast)), "OpControlBarrier")
    };
    assert_eq!(barriers("ld.global.u32 %c0, [%own];"), barriers("") + 1);
}
