//! The math library: how it is linked, and that rustc, the interpreter and the device make the same of it.
//!
//! `tools/internal/math/accuracy.py` holds the interpreter's results to their bounds.

use ptxvk_math::{FUNCTIONS, Function, Parameter, Type, host};
use ptxvk_math_runner::{Arguments, BLOCK, Interpreted, Results, Row, results, rows};
use ptxvk_reference::forms::Random;
use ptxvk_runtime::Shape;
use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{DiagnosticKind, Math, Module, Options};

use crate::support::both::{FORMS, Trial, kernel};
use crate::support::folder::Folder;

const CALLS: usize = 3 * BLOCK;

/// Between them, these have every construct of the library's source, and every kind of parameter.
pub const SAMPLE: [&str; 8] = ["sincosf", "powf", "remquof", "ynf", "normf", "erff", "log", "frexp"];

fn named(name: &str) -> &'static Function {
    FUNCTIONS.iter().find(|function| function.name == name).unwrap_or_else(|| panic!("there is no `{name}`"))
}

pub fn all_names() -> Vec<&'static str> {
    FUNCTIONS.iter().map(|function| function.name).collect()
}

fn bits_of(ty: Type, x: f64) -> u64 {
    match ty {
        Type::F32 => (x as f32).to_bits().into(),
        Type::F64 => x.to_bits(),
        Type::I32 => (x as i32 as u32).into(),
        Type::I64 => x as i64 as u64,
    }
}

fn number(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F64 => f64::from_bits(bits),
        Type::I32 => (bits as i32).into(),
        Type::I64 => bits as i64 as f64,
    }
}

/// Of either sign, and below 2^exponent in size.
fn between(random: &mut Random, exponent: i32) -> f64 {
    (random.below(1 << 53) as f64 / (1_u64 << 52) as f64 - 1.0) * f64::from(exponent).exp2()
}

fn any_operand(random: &mut Random, ty: Type) -> u64 {
    let edges = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 1e-40, 1e-310, f64::INFINITY, -f64::INFINITY, f64::NAN];
    match random.below(8) {
        0 => bits_of(ty, edges[random.index(edges.len())]),
        1 | 2 => random.below(u64::MAX) >> (64 - ty.bits()),
        3 | 4 => bits_of(ty, between(random, 0)),
        5 | 6 => bits_of(ty, between(random, 3)),
        _ => bits_of(ty, between(random, 8)),
    }
}

fn calls_of(function: &Function, mut operand: impl FnMut(&mut Random, Type) -> u64) -> Vec<Arguments> {
    let mut random = Random(3);
    let mut argument = |index: usize| match function.parameters {
        // An array's length, or the order of a Bessel function.
        [Parameter::Value(Type::I32), Parameter::Array(_)] if index == 0 => random.below(4),
        [Parameter::Value(Type::I32), Parameter::Value(Type::F32 | Type::F64)] if index == 0 => {
            random.below(12)
        }
        [_, Parameter::Array(ty)] => operand(&mut random, *ty),
        parameters => match parameters.get(index) {
            Some(&Parameter::Value(ty)) => operand(&mut random, ty),
            _ => 0,
        },
    };
    (0..CALLS).map(|_| std::array::from_fn(&mut argument)).collect()
}

/// The values of the result and of the outputs.
fn values(function: &Function, results: Results) -> Vec<(Type, f64)> {
    let output = |parameter: &Parameter| if let Parameter::Output(ty) = *parameter { Some(ty) } else { None };
    let types = function.result.into_iter().chain(function.parameters.iter().filter_map(output));
    types.zip(results).map(|(ty, bits)| (ty, number(ty, bits))).collect()
}

fn trial(function: &Function, calls: &[Arguments]) -> Trial {
    let rows = rows(calls);
    let text = ptxvk_math_runner::kernel(function);
    let mut trial = Trial::new(&[&text], BLOCK as u32, bytemuck::cast_slice(&rows).to_vec());
    trial.shape = Shape::linear((rows.len() / BLOCK) as u32, BLOCK as u32);
    trial
}

#[test]
fn the_build_script_and_rustc_compile_the_source_alike() {
    for function in FUNCTIONS {
        let calls = calls_of(function, any_operand);
        let interpreted = Interpreted::new(function).call(&calls).unwrap();
        let Some(compiled) = host::compiled(function.name) else { continue };
        for (arguments, got) in calls.into_iter().zip(interpreted) {
            // The text tells zeros apart, and not NaNs.
            let [got, expected] =
                [got, compiled(arguments)].map(|bits| format!("{:?}", values(function, bits)));
            assert_eq!(got, expected, "{}({arguments:x?})", function.name);
        }
    }
}

/// The interpreter's result for a function of an integer and some floats, in the format that it returns.
fn interpret(name: &str, integer: i32, floats: &[f64]) -> f64 {
    let function = named(name);
    let ty = function.result.unwrap();
    let mut arguments = [bits_of(Type::I32, integer.into()), 0, 0, 0];
    for (argument, &x) in arguments[1..].iter_mut().zip(floats) {
        *argument = bits_of(ty, x);
    }
    number(ty, Interpreted::new(function).call(&[arguments]).unwrap()[0][0])
}

/// A recurrence over all these orders would take minutes.
#[test]
fn a_huge_order_is_quick_where_the_argument_is_far_from_it() {
    for (jn, yn) in [("jnf", "ynf"), ("jn", "yn")] {
        assert_eq!(interpret(jn, i32::MAX, &[1e8]), 0.0);
        assert_eq!(interpret(yn, i32::MAX, &[1.0]), -f64::INFINITY);
        for name in [jn, yn] {
            assert_eq!(interpret(name, i32::MAX, &[f64::INFINITY]), 0.0);
            // The order is 3 modulo 4, so the phase is half a turn from that of order 1.
            assert_eq!(interpret(name, i32::MAX, &[1e36]), -interpret(name, 1, &[1e36]));
        }
    }
}

#[test]
fn no_partial_norm_overflows_or_underflows() {
    let greatest = f64::from(f32::MAX);
    let least = f64::from(f32::from_bits(1));
    assert_eq!(interpret("normf", 3, &[least; 3]), 2.0 * least);
    assert!(interpret("normf", 3, &[greatest, greatest, f64::NAN]).is_nan());
    let reciprocal = interpret("rnormf", 2, &[greatest; 2]);
    assert!((reciprocal - 1.0 / greatest.hypot(greatest)).abs() <= least, "{reciprocal}");
}

pub fn check_bits(names: &[&str]) {
    for &name in names {
        let function = named(name);
        trial(function, &calls_of(function, any_operand)).agreed(&[ThreadForm::Direct], name).unwrap();
    }
}

#[test]
fn the_device_gives_the_interpreters_bits() {
    check_bits(&SAMPLE);
}

#[test]
#[ignore = "compiles some 350 kernels"]
fn the_device_gives_the_interpreters_bits_for_every_function() {
    check_bits(&all_names());
}

/// The greatest distance of a result under `fast` from that under `exact`, in units of the format's epsilon.
fn loss_under_fast(function: &Function, calls: &[Arguments]) -> f64 {
    let mut trial = trial(function, calls);
    trial.options.math = Math::Fast;
    let rows: Vec<Row> = bytemuck::pod_collect_to_vec(&trial.run(ThreadForm::Direct).unwrap().0);
    let fast = rows.into_iter().flat_map(|row| values(function, results(row)));
    let exact = Interpreted::new(function).call(calls).unwrap();
    let loss = |((ty, fast), (_, exact)): ((Type, f64), (Type, f64))| {
        let epsilon = if ty == Type::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let is_same = fast == exact || (fast.is_nan() && exact.is_nan());
        if is_same { 0.0 } else { ((fast - exact) / exact / epsilon).abs() }
    };
    fast.zip(exact.into_iter().flat_map(|bits| values(function, bits)))
        .map(loss)
        .max_by(f64::total_cmp)
        .unwrap()
}

/// Next to a multiple of the period, one product that is rounded, or fused, where it should not be costs most of the bits.
pub fn check_fast_reductions() {
    use std::f64::consts::{FRAC_PI_2, LN_2};

    for (name, period, most_periods) in [
        ("sincosf", FRAC_PI_2, 2600),
        ("tanf", FRAC_PI_2, 1 << 40),
        ("sin", FRAC_PI_2, 1 << 20),
        ("sinpif", 1.000_001, 1000),
        ("expf", LN_2, 120),
        ("exp", LN_2, 1000),
        ("logf", 1.0, 1 << 30),
    ] {
        let function = named(name);
        let calls =
            calls_of(function, |random, ty| bits_of(ty, (1 + random.below(most_periods)) as f64 * period));
        let loss = loss_under_fast(function, &calls);
        assert!(loss <= 2.0, "{name} loses {loss}");
    }
}

#[test]
fn fast_arithmetic_spoils_no_argument_reduction() {
    check_fast_reductions();
}

const FLOOR: &str = ".extern .func (.param .b32 y) __nv_floorf(.param .b32 x);";

/// `%out` after a call of `__nv_floorf` for 2.5, with further texts linked in.
fn floor_of_two_and_a_half(declarations: &str, call: &str, others: &[&str]) -> f32 {
    let text = kernel(declarations, &format!("mov.f32 %r0, 2.5; {call}"));
    let trial = Trial::new(&[&[&text[..]], others].concat(), 1, vec![0]);
    f32::from_bits(trial.agreed(&[ThreadForm::Direct], &text).unwrap().0[0])
}

#[test]
fn a_definition_of_the_users_comes_first() {
    let call = "call (%out), __nv_floorf, (%r0);";
    assert_eq!(floor_of_two_and_a_half(FLOOR, call, &[]), 2.0);
    let own = ".func (.reg .b32 %y) __nv_floorf(.reg .b32 %x) { neg.f32 %y, %x; }";
    assert_eq!(floor_of_two_and_a_half(own, call, &[]), -2.5);
    let linked = format!(".version 8.3\n.target sm_90\n.address_size 64\n.weak {own}");
    assert_eq!(floor_of_two_and_a_half(FLOOR, call, &[&linked]), -2.5);
}

#[test]
fn a_function_can_be_called_through_a_pointer() {
    let call = "shape: .callprototype (.param .b32 _) _ (.param .b32 _); call (%out), %d0, (%r0), shape;";
    assert_eq!(floor_of_two_and_a_half(FLOOR, &format!("mov.u64 %d0, __nv_floorf; {call}"), &[]), 2.0);
    let table = format!("{FLOOR}\n.global .u64 table[1] = {{__nv_floorf}};");
    assert_eq!(floor_of_two_and_a_half(&table, &format!("ld.global.u64 %d0, [table]; {call}"), &[]), 2.0);
}

#[test]
fn many_calls_share_a_body_in_every_thread_form() {
    let step = "call (%out), __nv_cosf, (%out); add.f32 %out, %out, %r0;\n".repeat(40);
    let body = format!(
        "cvt.rn.f32.u32 %r0, %t; mov.f32 %out, 0.0; {step} shfl.sync.bfly.b32 %out, %out, 1, 31, -1;"
    );
    let text = kernel(&named("cosf").declaration(64), &body);
    let (words, _) = Trial::new(&[&text], 32, vec![0; 32]).agreed(&FORMS, "cosf").unwrap();
    // Thread 0 has come to the cosine's fixed point.
    assert!((f32::from_bits(words[1]) - 0.739_085).abs() < 1e-6);
}

#[test]
fn an_old_header_does_not_change_what_the_library_computes() {
    let module = |target: &str, function: &str, bits: u32| {
        format!(
            ".version 1.4\n.target {target}\n.extern .func (.reg .b{bits} y) __nv_{function}(.reg .b{bits} x);
            .entry k(.param .u64 data) {{
                .reg .b64 %data; .reg .b{bits} %x;
                ld.param.u64 %data, [data]; ld.global.b{bits} %x, [%data];
                call (%x), __nv_{function}, (%x); st.global.b{bits} [%data], %x;
            }}"
        )
    };
    // The target's own instructions flush a subnormal.
    let subnormal = 1e-40_f32;
    let trial = Trial::new(&[&module("sm_10, map_f64_to_f32", "sqrtf", 32)], 1, vec![subnormal.to_bits()]);
    assert_eq!(trial.agreed(&[ThreadForm::Direct], "sm_10").unwrap().0, [subnormal.sqrt().to_bits()]);

    let (kind, report) = refusal(&module("sm_10, map_f64_to_f32", "sqrt", 64));
    assert!(
        kind == DiagnosticKind::Unsupported && report.contains("`__nv_sqrt` with `map_f64_to_f32`"),
        "{report}"
    );
}

#[test]
fn pointers_may_have_32_bits() {
    let text = format!(
        ".version 7.0\n.target sm_50\n.address_size 32\n{}\n{}
        .entry k(.param .u32 data) {{
            .reg .b32 %data, %x;
            ld.param.u32 %data, [data]; call (%x), __nv_normf, (2, %data); call (%x), __nv_modff, (%x, %data);
        }}",
        named("normf").declaration(32),
        named("modff").declaration(32),
    );
    let folder = Folder::with("");
    folder.write("k.ptx", text);
    folder.write(
        "launch.toml",
        "module = 'k.ptx'\nbuffers.data = { type = 'f32', values = [3, 4.5], expect = [5, 4.5] }\n\
         launch = [{ kernel = 'k', grid = [1], block = [1], args = ['data'] }]",
    );
    folder.report("run launch.toml", 0);
    folder.report("check launch.toml", 0);
}

#[test]
fn what_is_not_called_costs_nothing() {
    let translate = |declarations: &str, body: &str| {
        let module = Module::parse("k.ptx", &kernel(declarations, body)).unwrap();
        let bodies = module.typed().functions.values().filter(|function| function.body.is_some()).count();
        (bodies, module.translate("k", &Options::default()).unwrap().spirv.len())
    };
    let all: String = FUNCTIONS.iter().map(|function| function.declaration(64)).collect();
    let (_, by_instruction) = translate("", "cvt.rmi.f32.f32 %out, %t;");
    assert_eq!(translate(&all, "call (%out), __nv_floorf, (%t);"), (2, by_instruction));
}

fn refusal(text: &str) -> (DiagnosticKind, String) {
    let error = Module::parse("k.ptx", text).unwrap().translate("k", &Options::default()).unwrap_err();
    (error.diagnostics[0].kind, error.to_string())
}

#[test]
fn a_wrong_declaration_is_an_error_that_shows_the_right_one() {
    let right = "`.extern .func (.param .b64 result) __nv_floor(.param .b64 p0);`";
    for (declarations, name, hint) in [
        (FLOOR.replace("floorf", "floor"), "floor", right),
        (String::new(), "floor", right),
        (FLOOR.replace("floorf", "flour"), "flour", "the math library has no such function"),
    ] {
        let (kind, report) = refusal(&kernel(&declarations, &format!("call (%out), __nv_{name}, (%t);")));
        assert!(kind == DiagnosticKind::Invalid && report.contains(hint), "{report}");
    }
}

#[test]
fn a_fault_within_the_library_is_shown_at_the_declaration() {
    let folder = Folder::with(&format!(
        "{}\n.entry store(.param .u64 out, .param .u16 n, .param .f32 x) {{
            .reg .b64 %out; .reg .b32 %x;
            ld.param.u64 %out, [out]; add.u64 %out, %out, 8; call (%x), __nv_modff, (1, %out);
        }}",
        named("modff").declaration(64)
    ));
    let finding = &folder.report("check launch.toml", 1)["cases"][0]["findings"][0];
    assert_eq!(finding["kind"], "out_of_bounds");
    assert!(finding["places"][0]["text"].as_str().unwrap().starts_with(".extern .func"), "{finding:#}");
}
