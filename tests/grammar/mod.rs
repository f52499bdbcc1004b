//! The rarer forms of operands, calls and warp instructions, on the device and on the interpreter.

use crate::support::both::{FORMS, Trial, kernel};
use ptxvk_reference::forms::Random;
use ptxvk_reference::ptx::forms::expand;

const LANES: usize = 32;
/// In `warp_forms.txt`, the number of the first register that is a result, and of the one after the last.
const FIRST_RESULT: usize = 20;
const REGISTERS: usize = 24;

/// A word for each lane of each register.
fn operands(random: &mut Random) -> Vec<u32> {
    let mut word = |register: usize| {
        let bits = random.below(1 << 32) as u32;
        let mut metadata =
            |nibbles: &[u32]| (0..8).fold(0, |word, _| word << 4 | nibbles[random.index(nibbles.len())]);
        match register {
            // Floats of every width are below two, so that no sum overflows.
            1..=12 => bits & 0xbbbb_bbbb,
            17 => metadata(&[0b0100, 0b1000, 0b1001, 0b1100, 0b1101, 0b1110]),
            18 => metadata(&[0b0100, 0b1110]),
            19 => bits & 0x0707_0707 | 0x7878_7878,
            FIRST_RESULT.. => 0,
            _ => bits,
        }
    };
    (0..REGISTERS * LANES).map(|index| word(index / LANES)).collect()
}

fn body(form: &str) -> String {
    let place = |register: usize| format!("[%own+{}]", 4 * LANES * register);
    let mut text = String::new();
    for register in 1..FIRST_RESULT {
        text += &format!("ld.global.b32 %r{register}, {};\n", place(register));
    }
    text +=
        "mad.lo.u32 %r0, %t, 16, s; st.shared.v4.b32 [%r0], {%r13, %r14, %r15, %r16}; bar.warp.sync -1;\n";
    text += &format!("{form};\n");
    for (name, first) in [(" A", 1), (" B", 5), (" C", 9), (" D", FIRST_RESULT)] {
        let registers = [0, 1, 2, 3].map(|index| format!("%r{}", first + index));
        text = text.replace(name, &format!(" {{{}}}", registers.join(", ")));
    }
    for register in FIRST_RESULT..REGISTERS {
        text += &format!("st.global.b32 {}, %r{register};\n", place(register));
    }
    text
}

#[test]
fn warp_forms_agree_with_the_interpreter() {
    let mut random = Random(1);
    let patterns =
        include_str!("warp_forms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for (number, form) in patterns.flat_map(expand).enumerate() {
        let text = kernel(".shared .align 16 .b8 s[512];", &body(&form));
        let trial = Trial::new(&[&text], LANES as u32, operands(&mut random));
        let (words, _) = trial.agreed(&[FORMS[number % FORMS.len()]], &form).unwrap();
        assert!(words[FIRST_RESULT * LANES..].iter().any(|&word| word != 0), "{form}");
    }
}

/// What four threads leave in `%out`.
#[track_caller]
fn check(declarations: &str, body: &str, expected: [u32; 4]) {
    let trial = Trial::new(&[&kernel(declarations, body)], 4, vec![0; 4]);
    assert_eq!(trial.agreed(&FORMS[..1], body).unwrap().0, expected, "{body}");
}

#[test]
fn an_index_may_be_a_register_that_is_negative() {
    check(".global .u32 a[] = {5, 6, 7, 8};", "neg.s32 %r0, %t; ld.global.u32 %out, a[%r0+3];", [8, 7, 6, 5]);
}

#[test]
fn a_sink_leaves_its_element_out_of_a_wide_access() {
    check(
        ".global .align 32 .u64 a[] = {1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4};",
        "mad.wide.u32 %d0, %t, 32, a; cvt.u64.u32 %d1, %t; st.global.v4.u64 [%d0], {_, %d1, _, _};
        ld.global.v4.u64 {%d0, %d2, _, %d3}, [%d0]; mad.lo.u64 %d0, %d2, 10, %d0; mad.lo.u64 %d0, %d3, 100, %d0;
        cvt.u32.u64 %out, %d0;",
        [401, 411, 421, 431],
    );
}

#[test]
fn vectors_pass_between_registers_and_parameters() {
    check(
        ".func (.param .v2 .u32 r) swap(.param .v2 .u32 a) {
            .reg .v2 .u32 v; ld.param.v2.u32 v, [a]; st.param.v2.u32 [r], {v.y, v.x}; ret;
        }",
        "mov.u32 %r0, 10; call ({%r1, %r2}), swap, ({%t, %r0}); sub.u32 %out, %r1, %r2;",
        [10, 9, 8, 7],
    );
    check(
        ".func (.reg .v2 .u32 r) swap(.reg .v2 .u32 a) { mov.v2.u32 r, {a.y, a.x}; ret; }",
        ".param .v2 .u32 given; .param .v2 .u32 got; st.param.v2.u32 [given], {%t, 10}; call (got), swap, (given);
        ld.param.v2.u32 {%r1, %r2}, [got]; sub.u32 %out, %r1, %r2;",
        [10, 9, 8, 7],
    );
}

#[test]
fn branch_targets_may_be_numbered() {
    check(
        "",
        "list: .branchtargets L<3>, end; brx.idx %t, list;
        L0: add.u32 %out, %out, 1; L1: add.u32 %out, %out, 1; L2: add.u32 %out, %out, 1; end:",
        [3, 2, 1, 0],
    );
}

#[test]
fn an_initialiser_of_128_bits_is_extended_by_its_sign() {
    check(
        ".global .b128 a[] = {-2, 0xffffffffffffffffU};",
        "mad.wide.u32 %d0, %t, 8, a; ld.global.u32 %out, [%d0];",
        [0xffff_fffe, u32::MAX, u32::MAX, 0],
    );
}
