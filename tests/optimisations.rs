//! Kernels at the edges of what an optimisation may assume, ours or a driver's.

use ptxvk_reference::forms::Random;
use ptxvk_runtime::Shape;
use ptxvk_translator::description::ThreadForm::Direct;
use ptxvk_translator::{Math, Target};

use crate::support::both::{DEVICE, FORMS, Trial, kernel};

/// Operands lie about the sizes below which a run of arithmetic may meet a subnormal, and sums cancel.
#[test]
fn runs_of_arithmetic_are_exact_near_subnormals() {
    const THREADS: usize = 1024;
    let mut random = Random(1);
    for (flush, run) in ["", ".ftz"].into_iter().flat_map(|flush| {
        [
            "sub# %r4, %r0, %r1; sub# %out, %r4, %r2;",
            "mul# %r4, %r0, %r1; neg.f32 %r4, %r4; fma# %out, %r0, %r1, %r4;",
            "sub# %r4, %r0, %r1; sub# %r5, %r2, %r3; mul# %out, %r4, %r5;",
            "mul# %r4, %r0, %r1; mul# %r5, %r4, %r2; fma# %out, %r5, %r3, %r4;",
            "mul# %r4, %r0, %r1; mul# %r5, %r0, %r2; sub# %r5, %r5, %r4; fma# %out, %r3, %r5, %r5;",
        ]
        .map(|run| (flush, run))
    }) {
        let near = |_| {
            let power = [-127, -126, -104, -103, -64, -63, -52, -42, -41, -40, 0][random.index(11)];
            [(); 4].map(|()| (((power + 127) as u32) << 23) + random.below(4) as u32)
        };
        let data = [vec![0; THREADS], (0..THREADS).flat_map(near).collect()].concat();
        let body = format!(
            "mad.wide.u32 %d0, %t, 16, %data; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%d0+4096]; {}",
            run.replace('#', &format!(".rn{flush}.f32"))
        );
        Trial::new(&[&kernel("", &body)], THREADS as u32, data).agreed(&[Direct], &body).unwrap();
    }
}

/// Identities such as `x - x = 0` and `0 / x = 0` do not hold for floats, and drivers are tempted by them.
#[test]
fn constant_and_equal_operands_are_not_folded() {
    let specials = [0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    for (ty, x, is_portable) in [("f32", "%r", false), ("f32", "%r", true), ("f64", "%d", false)] {
        let literal = |number: f64| match ty {
            "f32" => format!("0f{:08x}", (number as f32).to_bits()),
            _ => format!("0d{:016x}", number.to_bits()),
        };
        let mut pairs = vec![format!("{x}0, {x}0"), format!("{x}0, {x}1")];
        pairs.extend(
            [0.0, -0.0, 1.0, f64::INFINITY]
                .map(literal)
                .iter()
                .flat_map(|constant| [format!("{x}0, {constant}"), format!("{constant}, {x}0")]),
        );
        let modes = if ty == "f32" { &["rn", "rn.ftz"][..] } else { &["rn"] };
        for operation in modes
            .iter()
            .flat_map(|mode| ["add", "sub", "mul", "div", "fma"].map(|opcode| format!("{opcode}.{mode}")))
        {
            let addend = if operation.starts_with("fma") { format!(", {x}1") } else { String::new() };
            let mut body =
                format!("mad.wide.u32 %d9, %t, 128, %data; ld.global.{ty} {x}0, [%d9]; neg.{ty} {x}1, {x}0;");
            for (index, pair) in pairs.iter().enumerate() {
                body += &format!(
                    "{operation}.{ty} {x}2, {pair}{addend}; st.global.{ty} [%d9+{}], {x}2;",
                    8 * index
                );
            }
            let row = |number: f64| {
                let bits = if ty == "f32" { (number as f32).to_bits().into() } else { number.to_bits() };
                [bits as u32, (bits >> 32) as u32].into_iter().chain([0; 30])
            };
            let mut trial =
                Trial::new(&[&kernel("", &(body + "ret;"))], 7, specials.into_iter().flat_map(row).collect());
            if is_portable {
                trial.options.target = trial.options.target.restricted_to(&Target::portable());
            }
            trial.agreed(&[Direct], &format!("{operation}.{ty} of {pairs:?}")).unwrap();
        }
    }
}

#[test]
fn constants_that_a_driver_finds_change_nothing() {
    for body in [
        "fma.rn.f32 %out, 0f3f812345, 0fbf812345, %r0;",
        "st.global.b32 [%own], 0x3f812345; ld.global.b32 %r1, [%own]; fma.rn.f32 %out, %r1, 0fbf812345, %r0;",
        "st.global.b32 [%own], 0; ld.global.b32 %r1, [%own]; neg.f32 %r0, %r0; div.rn.f32 %out, %r1, %r0;",
        "st.global.b32 [%own], 0; ld.global.b32 %r1, [%own]; neg.f32 %r0, %r0; mul.rn.f32 %out, %r1, %r0;",
        "selp.f32 %out, -1.0, 0.0, %p0;",
        "selp.b32 %out, 0x80000000, 0x3f800000, %p0;",
        "selp.f64 %d0, 0.0, -1.0, %p0; mov.b64 {%r1, %out}, %d0;",
        "cvt.rn.f32.s32 %r1, -1; selp.f32 %out, %r1, 0.0, %p0;",
        "@%p0 bra done; neg.f32 %out, 1.0; done:",
        "cos.approx.f32 %out, -1.0;",
        "sin.approx.f32 %r1, -1.0; cos.approx.f32 %r2, -0.0; xor.b32 %out, %r1, %r2;",
    ] {
        let text =
            kernel("", &format!("mad.lo.u32 %r0, %t, 0x12345, 0x3f812345; setp.gt.u32 %p0, %t, 1; {body}"));
        Trial::new(&[&text], 8, vec![1; 8]).agreed(&[Direct], body).unwrap();
    }
}

#[test]
fn an_index_that_wraps_keeps_its_constant() {
    let body = "or.b32 %r0, %t, -64; add.u32 %r1, %r0, 128; mad.wide.u32 %d0, %r1, 4, %data; ld.global.u32 %out, [%d0];";
    let words = Trial::new(&[&kernel("", body)], 64, (0..128).collect()).agreed(&FORMS, body).unwrap().0;
    assert!(words[..64].iter().copied().eq(64..128));
}

#[test]
fn a_wide_pointer_walks_shared_vectors() {
    let body = "mov.u64 %d0, tile; mad.wide.u32 %d1, %t, 16, %d0; mul.wide.u32 %d2, %t, 0x80000001;
        st.shared.v2.b64 [%d1], {%d2, %d2}; bar.sync 0; mov.u32 %r4, 0;
        again: ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%d0+16]; add.u64 %d0, %d0, 32;
        add.u32 %out, %out, %r3; add.u32 %r4, %r4, 1; setp.lt.u32 %p0, %r4, 32; @%p0 bra again;";
    for padding in [0, 64 << 10] {
        let tile = format!(".shared .align 16 .b8 tile[{}];", 1024 + padding);
        let words = Trial::new(&[&kernel(&tile, body)], 64, vec![0; 64]).agreed(&FORMS, body).unwrap().0;
        assert_eq!(words, [(0..32).sum::<u32>(); 64]);
    }
}

/// Past 65,535 blocks, the grid is split and its offsets need more than a word.
#[test]
fn blocks_are_numbered_past_a_small_grid() {
    let body = "mov.u32 %r0, %ctaid.x; mul.wide.u32 %d0, %r0, 0x10000; shr.u64 %d0, %d0, 16;
        cvt.u32.u64 %r0, %d0; red.global.max.u32 [%data], %r0; ret;";
    for blocks in [65_535, 65_536, 65_537] {
        let trial = Trial { shape: Shape::linear(blocks, 1), ..Trial::new(&[&kernel("", body)], 1, vec![0]) };
        assert_eq!(trial.run(Direct).unwrap().0, [blocks - 1]);
    }
}

/// The constant term is drawn out of an extended index only if it cannot carry into the sign.
#[test]
fn a_signed_index_that_overflows_keeps_its_constant() {
    for (first, term) in [(0x7fff_ff80_u32, 64), (0x7fff_ffc0, 64), (0xffff_ff80, 64), (0xffff_ffc0, 64)] {
        let start = 4 * i64::from(first.wrapping_add(term) as i32);
        let body = format!(
            "or.b32 %r0, %t, {first}; add.u32 %r1, %r0, {term}; sub.s64 %d0, %data, {start};
            mad.wide.s32 %d0, %r1, 4, %d0; ld.global.u32 %out, [%d0+256];"
        );
        let words = Trial::new(&[&kernel("", &body)], 64, (0..128).collect()).agreed(&[Direct], &body);
        assert!(words.unwrap().0[..64].iter().copied().eq(64..128), "{body}");
    }
}

/// The runtime translates for the block's size, which bounds `%tid`. A value that wraps to the negative is still tested.
#[test]
fn tests_of_the_threads_index_hold_at_their_bounds() {
    let mut body = "mov.u32 %out, 0;".to_owned();
    for value in ["mov.u32 %r0, %t", "add.u32 %r0, %t, 128", "shl.b32 %r0, %t, 25"] {
        for test in ["lt.s32", "le.s32", "gt.s32", "ge.s32", "lt.u32", "ge.u32"] {
            for limit in [-1, 0, 127, 128, 255, 256] {
                body += &format!(
                    "{value}; setp.{test} %p0, %r0, {limit}; selp.u32 %r1, 1, 0, %p0; mad.lo.u32 %out, %out, 3, %r1;"
                );
            }
        }
    }
    for threads in [100, 128, 129] {
        let trial = Trial::new(&[&kernel("", &body)], threads, vec![0; threads as usize]);
        trial.agreed(&FORMS, &format!("{threads} threads")).unwrap();
    }
}

/// A stored module learns its block's shape from specialisation constants.
#[test]
fn threads_are_numbered_in_blocks_of_any_shape() {
    let body = "mov.u32 %r0, %tid.y; mov.u32 %r1, %tid.z; mov.u32 %r2, %ntid.x; mov.u32 %r3, %ntid.y;
        mad.lo.u32 %r4, %r1, %r3, %r0; mad.lo.u32 %r4, %r4, %r2, %t; mad.wide.u32 %own, %r4, 4, %data;
        mad.lo.u32 %out, %r1, 100, %r0; mad.lo.u32 %out, %out, 100, %t;";
    let trial = Trial::new(&[&kernel("", body)], 1, Vec::new());
    let stored = trial.module.translate("k", &trial.options).unwrap();
    let kernel = DEVICE.load_translated(vec![stored]).unwrap().kernel("k").unwrap();
    let mut stream = DEVICE.stream().unwrap();
    for block @ [x, y, z] in [[1, 1, 1], [7, 1, 1], [1, 7, 1], [1, 1, 7], [3, 5, 1], [3, 1, 5], [2, 3, 5]] {
        let data = DEVICE.allocate(4 * u64::from(x * y * z)).unwrap();
        stream.launch(&kernel, Shape::new([1; 3], block), &[(&data).into()]).unwrap();
        let expected =
            (0..x * y * z).map(|index| index % x + 100 * (index / x % y) + 10_000 * (index / x / y));
        assert_eq!(stream.read::<u32>(&data).unwrap(), Vec::from_iter(expected), "{block:?}");
    }
}

/// Runs statements that each leave a word in `%r9`, and keeps all those words.
fn agree_on_each(statements: impl Iterator<Item = String>, name: &str) {
    const THREADS: usize = 16;
    let mut body = "mad.lo.u32 %r0, %t, 0x9e3779b9, 0x80f07f01; mul.lo.u32 %r1, %r0, 0x85ebca6b;
        mul.lo.u32 %r2, %r1, 0xc2b2ae35;"
        .to_owned();
    let mut words = THREADS;
    for statement in statements {
        body += &format!("{statement} st.global.u32 [%own+{}], %r9;", 4 * words);
        words += THREADS;
    }
    Trial::new(&[&kernel("", &body)], THREADS as u32, vec![0; words]).agreed(&[Direct], name).unwrap();
}

#[test]
fn constant_controls_give_the_same_bits() {
    let mut random = Random(1);
    agree_on_each((0..256).map(|table| format!("lop3.b32 %r9, %r0, %r1, %r2, {table};")), "lop3");

    let sign_extensions = (0..8).map(|byte| byte * 0x1111 + 0x8880);
    let selectors = sign_extensions.chain((0..120).map(|_| random.below(1 << 16)));
    agree_on_each(selectors.map(|selectors| format!("prmt.b32 %r9, %r0, %r1, {selectors};")), "prmt");

    let edges = ["0", "1", "8", "24", "31", "32", "33", "257", "%t"];
    let fields = edges.iter().flat_map(|position| edges.map(|length| format!("{position}, {length}")));
    let extracts = fields.flat_map(|field| ['s', 'u'].map(|sign| format!("bfe.{sign}32 %r9, %r0, {field};")));
    agree_on_each(extracts, "bfe");

    let modes = ["l.wrap", "r.wrap", "l.clamp", "r.clamp"];
    let operands = edges.iter().flat_map(|amount| ["%r0", "%r1"].map(|high| format!("{high}, {amount}")));
    let funnels =
        operands.flat_map(|operands| modes.map(|mode| format!("shf.{mode}.b32 %r9, %r0, {operands};")));
    agree_on_each(funnels, "shf");
}

/// Each pair lies about the size below which a device's own sum may differ, or is no number.
#[test]
fn atomic_sums_of_floats_are_exact() {
    let sizes = [0, 1, 0x7f_ffff, 0x80_0000, 0x80_0001, 25 << 23, (27 << 23) - 1, 27 << 23, (27 << 23) + 1];
    let large = [0x3f80_0001, 0x7f7f_ffff, 0x7f80_0000, 0x7f80_0001, 0x7fc1_2345];
    let terms: Vec<u32> = sizes.into_iter().chain(large).flat_map(|size| [size, size | 1 << 31]).collect();
    let pairs = terms.iter().flat_map(|&old| terms.iter().flat_map(move |&operand| [old, operand]));
    let (data, threads) = (Vec::from_iter(pairs), terms.len().pow(2) as u32);
    for sum in [
        "atom.global.add.f32 %r1, [%own], %r1;",
        "mov.u32 %r2, sums; mad.lo.u32 %r2, %t, 4, %r2; st.shared.b32 [%r2], %r0;
        atom.shared.add.f32 %r1, [%r2], %r1; ld.shared.b32 %r0, [%r2]; st.global.b32 [%own], %r0;",
    ] {
        let body = format!(
            "mad.wide.u32 %own, %t, 8, %data; ld.global.v2.b32 {{%r0, %r1}}, [%own]; {sum}
            st.global.b32 [%own+4], %r1; ret;"
        );
        let text = kernel(".shared .f32 sums[1024];", &body);
        Trial::new(&[&text], threads, data.clone()).agreed(&[Direct], sum).unwrap();
    }
}

/// Threads that add zero take the loop, beside those that take the device's own sum.
#[test]
fn contended_sums_of_floats_lose_no_term() {
    let body = "and.b32 %r0, %t, 3; cvt.rn.f32.u32 %r0, %r0; setp.eq.u32 %p0, %t, 0;
        @%p0 st.shared.f32 [sum], 0.0; bar.sync 0; red.shared.add.f32 [sum], %r0; red.global.add.f32 [%data], %r0;
        bar.sync 0; ld.shared.f32 %r1, [sum]; @%p0 red.global.add.f32 [%data+4], %r1; ret;";
    for math in [Math::Exact, Math::Fast] {
        let mut trial = Trial::new(&[&kernel(".shared .f32 sum;", body)], 128, vec![0; 2]);
        (trial.shape, trial.options.math) = (Shape::linear(4, 128), math);
        assert_eq!(trial.run(Direct).unwrap().0, [768_f32.to_bits(); 2], "{math}");
    }
}

/// A divisor's reciprocal is worst where the bits after its leading 16 or 32 are all clear or all set. Dividends lie on
/// both sides of its multiples.
#[test]
fn wide_quotients_are_exact() {
    const THREADS: u32 = 1 << 13;
    let mut random = Random(1);
    let pair = |_| {
        let (any, tail) = (random.below(u64::MAX) | 1 << 63, (1 << [16, 32, 48, 63][random.index(4)]) - 1);
        let divisor = [any, any | tail, any & !tail][random.index(3)] >> random.below(64);
        let near =
            [u64::MAX, random.below(u64::MAX), random.below(u64::MAX) >> random.below(64)][random.index(3)];
        let multiple = near - near % divisor;
        [[near, multiple, multiple.wrapping_sub(1)][random.index(3)], divisor]
    };
    let operands: Vec<[u64; 2]> = (0..THREADS).map(pair).collect();
    let body = "mad.lo.u32 %r0, %ctaid.x, %ntid.x, %t; mad.wide.u32 %own, %r0, 16, %data;
        ld.global.v2.u64 {%d0, %d1}, [%own]; div.u64 %d2, %d0, %d1; rem.u64 %d3, %d0, %d1;
        st.global.v2.u64 [%own], {%d2, %d3}; ret;";
    let mut trial = Trial::new(&[&kernel("", body)], 1, bytemuck::pod_collect_to_vec(&operands));
    trial.shape = Shape::linear(THREADS / 64, 64);
    let results: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(&trial.run(Direct).unwrap().0);
    for ([x, y], result) in operands.into_iter().zip(results) {
        assert_eq!(result, [x / y, x % y], "{x:#x} by {y:#x}");
    }
}

/// Threads pair the numbers at which a lane wraps or saturates, in neighbouring lanes too.
#[test]
fn lanes_of_a_word_do_not_carry_into_each_other() {
    let bytes = [0, 1, 0x7f, 0x80, 0x81, 0xff];
    let mut random = Random(1);
    let words = (0..2 * 1024).map(|_| u32::from_le_bytes([(); 4].map(|()| bytes[random.index(bytes.len())])));
    let data = Vec::from_iter(words);
    let mut body = "mad.wide.u32 %own, %t, 8, %data; ld.global.v2.b32 {%r0, %r1}, [%own];".to_owned();
    for opcode in ["vadd2", "vsub2", "vadd4", "vsub4"] {
        for types in ["u32.u32.u32", "u32.u32.u32.sat", "s32.s32.s32.sat"] {
            body += &format!("{opcode}.{types} %r2, %r0, %r1, %r0; mad.lo.u32 %out, %out, 33, %r2;");
        }
    }
    Trial::new(&[&kernel("", &body)], 1024, data).agreed(&[Direct], "sums of lanes").unwrap();
}
