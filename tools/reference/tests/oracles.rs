//! What judges the interpreter: rustc_apfloat, the host's own arithmetic, and values that are known.

use std::sync::Arc;

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::Module;
use ptxvk_ptx::{self as ptx, Keyword, Type};
use ptxvk_reference::forms::{Batch, ROWS};
use ptxvk_reference::{Error, Interpreter};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const ROUNDINGS: [(&str, Round); 4] = [
    ("rn", Round::NearestTiesToEven),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];

/// Compares a form with an oracle on operands of type `ty`. Any NaN matches any other.
fn judge<R: Float>(form: &str, ty: Type, oracle: impl Fn([u64; 3]) -> R) {
    let batch = Batch { forms: vec![ptx::forms::with_widths(form)], ty };
    for operands in (0..4).map(|seed| batch.operands(seed)) {
        for (row, &got) in operands.chunks(3).zip(&batch.interpret(&operands).unwrap()[..ROWS]) {
            let expected = oracle([0, 1, 2].map(|index| row[index] & (u64::MAX >> (64 - ty.bits()))));
            let agrees = if expected.is_nan() {
                R::from_bits(got.into()).is_nan()
            } else {
                expected.to_bits() == got.into()
            };
            assert!(agrees, "{form} of {row:x?} is {got:x}, not {:x}", expected.to_bits());
        }
    }
}

fn arithmetic<F: Float>(ty: Type) {
    let (name, value) = (ty.name(), |bits: u64| F::from_bits(bits.into()));
    for &(mode, round) in &ROUNDINGS[..if ty.bits() == 16 { 1 } else { 4 }] {
        judge(&format!("add.{mode}.{name} %T0, %T1, %T2"), ty, |[a, b, _]| {
            value(a).add_r(value(b), round).value
        });
        judge(&format!("sub.{mode}.{name} %T0, %T1, %T2"), ty, |[a, b, _]| {
            value(a).sub_r(value(b), round).value
        });
        judge(&format!("mul.{mode}.{name} %T0, %T1, %T2"), ty, |[a, b, _]| {
            value(a).mul_r(value(b), round).value
        });
        judge(&format!("fma.{mode}.{name} %T0, %T1, %T2, %T3"), ty, |[a, b, c]| {
            value(a).mul_add_r(value(b), value(c), round).value
        });
        if ty.bits() > 16 {
            judge(&format!("div.{mode}.{name} %T0, %T1, %T2"), ty, |[a, b, _]| {
                value(a).div_r(value(b), round).value
            });
        }
    }
    for (mode, round) in ROUNDINGS {
        judge(&format!("cvt.{mode}i.{name}.{name} %T0, %T1"), ty, |[a, ..]| {
            value(a).round_to_integral(round).value
        });
        judge(&format!("cvt.{mode}.{name}.s64 %D0, %T1"), Type::B64, |[a, ..]| {
            F::from_i128_r((a as i64).into(), round).value
        });
    }
}

fn narrowing<F: Float>(ty: Type)
where
    Double: FloatConvert<F>,
{
    for (mode, round) in ROUNDINGS {
        let form = format!("cvt.{mode}.{}.f64 %D0, %T1", ty.name());
        judge::<F>(&form, Type::F64, |[a, ..]| {
            Double::from_bits(a.into()).convert_r(round, &mut false).value
        });
    }
}

#[test]
fn rounding_agrees_with_apfloat() {
    arithmetic::<Half>(Type::F16);
    arithmetic::<BFloat>(Type::Bf16);
    arithmetic::<Single>(Type::F32);
    arithmetic::<Double>(Type::F64);
    narrowing::<Half>(Type::F16);
    narrowing::<BFloat>(Type::Bf16);
    narrowing::<Single>(Type::F32);
}

#[test]
fn square_roots_agree_with_the_host() {
    judge("sqrt.rn.f32 %T0, %T1", Type::F32, |[a, ..]| {
        Single::from_bits(f32::from_bits(a as u32).sqrt().to_bits().into())
    });
    judge("sqrt.rn.f64 %T0, %T1", Type::F64, |[a, ..]| {
        Double::from_bits(f64::from_bits(a).sqrt().to_bits().into())
    });
}

fn run(target: &str, body: &str) -> Result<u64, Error> {
    let text = format!(
        ".version 8.2\n.target {target}\n.address_size 64\n.entry k(.param .u64 out) {{
        .reg .pred %p; .reg .b16 %h; .reg .b32 %r, %s; .reg .b64 %d, %e, %out; ld.param.u64 %out, [out];\n{body} }}"
    );
    let mut machine = Interpreter::new(64);
    let program = machine.load(Arc::new(Module::parse("k", &text).unwrap()))?;
    let out = machine.memory.allocate(16, 8)?;
    machine.run(&program, "k", ptxvk_reference::Shape::new([1; 3], [1; 3]), &[out.to_le_bytes().to_vec()])?;
    let mut result = [0; 8];
    machine.memory.read(out, &mut result)?;
    Ok(u64::from_le_bytes(result))
}

#[test]
fn known_values() {
    for (code, expected) in [
        ("mul.ftz.f32 %r, 0f8d800000, 0f30800000;", 0x8000_0000),
        ("div.rn.f32 %r, 0f00800000, 3.0;", 0x002a_aaab),
        // Tininess is judged after rounding to 24 bits, with an unbounded exponent.
        ("mul.ftz.f32 %r, 0f3f7fffff, 0f00800000;", 0),
        ("mul.ftz.f32 %r, 0f3f7ffffe, 0f00800001;", 0x0080_0000),
        ("max.f16 %h, 0x7e00, 0x3c00; cvt.u32.u16 %r, %h;", 0x3c00),
        ("cvt.rni.u16.f32 %r, 70000.0;", 65535),
        ("cvt.rni.u16.f32 %r, -1.0;", 0),
        ("shr.u32 %r, 0x80000000, 32;", 0),
        ("shr.u32 %r, 0x80000000, 200;", 0),
        ("shr.s32 %r, 0x80000000, 200;", 0xffff_ffff),
        ("clz.b64 %r, 1;", 63),
        ("clz.b64 %r, 0;", 64),
        ("fns.b32 %r, 0xaaaaaaaa, 2, -1;", 1),
        ("bmsk.wrap.b32 %r, 1, 2;", 6),
        ("cvt.rn.satfinite.e4m3x2.f32 %h, 1000.0, -0.001953125; cvt.u32.u16 %r, %h;", 0x7e81),
        // (1 + 2^-12)^2 - 1 keeps its last term only if it is contracted.
        ("mul.f32 %s, 0f3f800800, 0f3f800800; sub.f32 %r, %s, 1.0;", 0x3a00_0400),
        ("mul.rn.f32 %s, 0f3f800800, 0f3f800800; sub.f32 %r, %s, 1.0;", 0x3a00_0000),
        ("mul.ftz.f32 %s, 0f3f800800, 0f3f800800; sub.f32 %r, %s, 1.0;", 0x3a00_0000),
        ("mul.f32 %s, 0f3f800800, 0f3f800800; sub.f32 %r, %s, 1.0; st.f32 [%out+8], %s;", 0x3a00_0000),
        ("mul.f32 %s, 0f3f800800, 0f3f800800; bra l; l: sub.f32 %r, %s, 1.0;", 0x3a00_0000),
    ] {
        assert_eq!(run("sm_90", &format!("{code} st.b32 [%out], %r;")).unwrap(), expected, "{code}");
    }
    let third = "mov.f64 %d, 1.0; div.rn.f64 %d, %d, 3.0; st.f64 [%out], %d;";
    assert_eq!(run("sm_10, map_f64_to_f32", third).unwrap(), 0x3eaa_aaab);
}

#[test]
fn a_bad_access_is_a_fault_with_its_kind_and_its_line() {
    for (code, kind) in [
        ("st.b32 [%out+64], 0;", FaultKind::WildAccess),
        ("st.b32 [%out+2], 0;", FaultKind::MisalignedAccess),
    ] {
        let Err(Error::Fault { kernel, fault }) = run("sm_70", code) else { panic!("no fault in {code}") };
        assert_eq!(kernel.as_deref(), Some("k"));
        assert_eq!(fault.kind, kind);
        assert_eq!(fault.place.unwrap().line, 6);
    }
}

#[test]
fn a_kernel_that_reaches_what_cannot_be_run_is_refused() {
    for code in [
        ".extern .global .u32 absent; ld.global.u32 %r, [absent];",
        ".local .b8 huge[0x100000]; st.local.u8 [huge], 0;",
        "call absent;",
    ] {
        assert!(matches!(run("sm_70", code), Err(Error::Invalid(_))), "{code}");
    }
}

/// `PTXVK_BLESS=1` writes the page.
#[test]
fn the_manual_lists_the_table() {
    let mut page = "# Instructions\n\n<!-- Made from translator/ptx/src/forms.txt by the tests of tools/reference. -->\n
These are the scalar forms that are tested, bit for bit, between the interpreter and Vulkan. `{a,b,}` stands for
each of its choices; other valid combinations of the same modifiers are translated too. [Supported PTX](ptx.md)
covers memory and control flow.\n"
        .to_owned();
    for section in ptx::forms::TABLE.split("# ").skip(1) {
        let (heading, patterns) = section.split_once('\n').unwrap();
        let opcodes = |pattern: &str| {
            pattern.split("; ").filter_map(|form| form.split(' ').next()).collect::<Vec<_>>().join("; ")
        };
        page += &format!(
            "\n## {heading}\n\n```\n{}\n```\n",
            patterns.trim().lines().map(opcodes).collect::<Vec<_>>().join("\n")
        );
    }
    let refused: Vec<_> =
        ptx::forms::refused().iter().map(|(opcode, reason)| format!("| `{opcode}` | {reason} |")).collect();
    page += &format!("\n## Refused by name\n\n| opcode | because |\n| --- | --- |\n{}\n", refused.join("\n"));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/instructions.md");
    if std::env::var_os("PTXVK_BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with PTXVK_BLESS=1");
}
