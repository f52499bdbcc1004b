//! The exact `.approx` instructions on a Vulkan device, against known results and the model.

use std::sync::LazyLock;

use ptxvk_fit::device::apply;
use ptxvk_fit::division;
use ptxvk_fit::recorded::{FUNCTIONS, samples};
use ptxvk_reference::sfu;
use ptxvk_runtime::translator::description::Description;
use ptxvk_runtime::translator::{Kernel, Math, Module, Options, Target};
use ptxvk_runtime::{Device, Error};

static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::open().expect("these tests need a Vulkan device"));

/// Runs an instruction with all that the device can do, with the portable target, and on integers alone.
fn check(instruction: &str, operands: &[&[u32]], expected: &[u32]) {
    assert_eq!(operands[0].len(), expected.len());
    let mut bare = DEVICE.target().clone();
    bare.capabilities.clear();
    for (name, target) in
        [("device", DEVICE.target().clone()), ("portable", Target::portable()), ("bare", bare)]
    {
        let mut options = Options::default();
        options.target = target;
        let found = apply(&DEVICE, &options, instruction, operands).unwrap();
        if let Some(index) = (0..expected.len()).find(|&index| found[index] != expected[index]) {
            let operands: Vec<_> = operands.iter().map(|values| values[index]).collect();
            let (found, expected) = (found[index], expected[index]);
            panic!(
                "{instruction} of {operands:08x?} is {found:08x}, not {expected:08x}, on the {name} target"
            );
        }
    }
}

/// Both signs of these exponent fields, with the fractions at the ends and in the middle.
fn edges(fields: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let fractions =
        [0, 1, 2, 3, 0x1f_ffff, 0x20_0000, 0x3f_ffff, 0x40_0000, 0x7c_0000, 0x7c_0001, 0x7f_fffe, 0x7f_ffff];
    let sizes = fields.into_iter().flat_map(|field| fractions.map(|fraction| field << 23 | fraction));
    sizes.flat_map(|size| [size, size | 1 << 31]).collect()
}

/// The high words of Knuth's MMIX generator.
fn random(mut state: u64) -> impl Iterator<Item = u32> {
    (0..200_000).map(move |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    })
}

fn check_unary(instruction: &str, model: impl Fn(u32) -> u32) {
    let operands: Vec<_> = edges(0..256).into_iter().chain(random(1)).collect();
    check(instruction, &[&operands], &operands.iter().map(|&x| model(x)).collect::<Vec<_>>());
}

#[test]
fn functions_give_the_known_samples() {
    for (opcode, _) in FUNCTIONS {
        let (operands, results) = samples(opcode).unwrap();
        check(&format!("{opcode}.approx"), &[&operands], &results);
    }
}

#[test]
fn functions_equal_the_model() {
    for (opcode, model) in FUNCTIONS {
        check_unary(&format!("{opcode}.approx"), |x| model(x, false));
        check_unary(&format!("{opcode}.approx.ftz"), |x| model(x, true));
    }
    check_unary("tanh.approx", sfu::tanh);
}

#[test]
fn divisions_equal_the_model() {
    let edges = edges([0, 1, 2, 3, 24, 126, 127, 128, 230, 231, 252, 253, 254, 255]);
    let at_edges = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    // These quotients lie within a few last places of the smallest normal number.
    let barely_normal = random(4).map(|bits| {
        let divisor = 0x4000_0000 | bits >> 9;
        (divisor - (126 << 23) + bits % 5 - 2, divisor)
    });
    let (a, b): (Vec<_>, Vec<_>) = at_edges.chain(random(2).zip(random(3))).chain(barely_normal).unzip();
    for (name, model) in [("approx", sfu::div_approx as fn(u32, u32, bool) -> u32), ("full", sfu::div_full)] {
        for (modifier, ftz) in [("", false), (".ftz", true)] {
            let expected: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| model(a, b, ftz)).collect();
            check(&format!("div.{name}{modifier}"), &[&a, &b], &expected);
        }
    }
}

#[test]
fn hard_quotients_are_right_with_any_estimate() {
    let pairs = Vec::from_iter(division::hard_cases(random(5).map(|bits| bits >> 9).take(20_000)));
    for error in division::ERRORS {
        assert_eq!(division::wrong_quotients(&DEVICE, &pairs, error).unwrap(), 0, "off by {error}");
    }
}

fn translate(instruction: &str, math: Math) -> Kernel {
    let text = format!(
        ".version 7.0 .target sm_70 .address_size 64
        .entry one(.param .u64 at) {{
            .reg .b64 %at;
            .reg .f32 %x;
            ld.param.u64 %at, [at];
            ld.global.f32 %x, [%at];
            {instruction}.f32 %x, %x;
            st.global.f32 [%at], %x;
        }}"
    );
    let mut options = DEVICE.options();
    options.math = math;
    Module::parse("one.ptx", &text).unwrap().translate("one", &options).unwrap()
}

#[test]
fn only_kernels_that_read_the_tables_carry_them() {
    assert!(translate("sqrt.rn", Math::Exact).description.tables.is_empty());
    assert!(translate("sqrt.approx", Math::Fast).description.tables.is_empty());
    let description = translate("sqrt.approx", Math::Exact).description;
    assert!(!description.tables.is_empty());
    assert_eq!(Description::from_json(&description.to_json()), Ok(description));
}

#[test]
fn a_description_that_has_lost_its_tables_is_refused() {
    let mut kernel = translate("sqrt.approx", Math::Exact);
    kernel.description.tables.clear();
    assert!(matches!(DEVICE.load_translated(vec![kernel]).unwrap().kernel("one"), Err(Error::Invalid(_))));
}
