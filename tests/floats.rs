//! What single forms do not show: chains of exact arithmetic, hard quotients, and the bounds of fast arithmetic.
//!
//! `PTXVK_SEEDS` asks for more chains.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;

use approx::abs_diff_eq;
use ptxvk_reference::forms::Random;
use ptxvk_runtime::Shape;
use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::Math;
use ptxvk_translator::description::ThreadForm;

use crate::support::both::{Trial, kernel};

const THREADS: usize = 256;

/// Targets that take away from the device what each method relies on.
const WITHOUT: [&[Capability]; 4] = [
    &[],
    &[ExactFlush32, ExactDivision32, ExactDivision64],
    &[
        ExactFlush32,
        PreserveSubnormals32,
        PreserveSubnormals64,
        Subnormals32,
        Subnormals64,
        FmaInstruction16,
        FusedFma16,
    ],
    &[Float64, Float16, FloatControls2, FusedFma32, ExactDivision32],
];

fn trial_without(text: &str, data: Vec<u32>, threads: usize, without: &[Capability]) -> Trial {
    let mut trial = Trial::new(&[text], THREADS as u32, data);
    trial.shape = Shape::linear((threads / THREADS) as u32, THREADS as u32);
    trial.options.target.capabilities.retain(|capability| !without.contains(capability));
    trial
}

/// A kernel in which `%row` is the address of the thread's row of so many bytes.
fn on_rows(bytes: usize, body: &str) -> String {
    let head = format!(
        "mov.u32 %r0, %ctaid.x; mad.lo.u32 %t, %r0, {THREADS}, %t; mad.wide.u32 %own, %t, {bytes}, %data;"
    );
    kernel("", &format!("{head}\n{}\nret;", body.replace("%row", "%own")))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Chain {
    Single,
    Flushing,
    Mixed,
    Functions,
    Double,
    Halves,
    Bfloats,
}

impl Chain {
    const INPUTS: usize = 4;
    const VALUES: usize = 36;

    fn bits(self) -> usize {
        if self == Chain::Double { 64 } else { 32 }
    }

    /// A number near 1, or in a thread that `has_edges`, often one at an edge or whose products are.
    fn operand(self, random: &mut Random, has_edges: bool) -> u64 {
        let mut number = |exponent_bits: u32, fraction_bits: u32| {
            let (bias, last) = ((1 << (exponent_bits - 1)) - 1, (1 << fraction_bits) - 1);
            let edges = [0, 0, 1, 2, bias / 2, bias / 2 + 1, bias - 1, bias, 2 * bias, 2 * bias + 1];
            let is_edge = has_edges && random.below(2) == 0;
            let field = if is_edge { edges[random.index(edges.len())] } else { bias - 3 + random.below(6) };
            let fractions = [random.below(last), 0, 1, last - 1, last];
            let fraction = fractions[if is_edge { random.index(fractions.len()) } else { 0 }];
            (random.below(2) << exponent_bits | field) << fraction_bits | fraction
        };
        match self {
            Chain::Double => number(11, 52),
            Chain::Halves => number(5, 10) << 16 | number(5, 10),
            Chain::Bfloats => number(8, 7) << 16 | number(8, 7),
            _ => number(8, 23),
        }
    }

    /// An instruction that writes value `index` from earlier ones.
    fn instruction(self, random: &mut Random, index: usize) -> String {
        let flushes = self == Chain::Flushing || (self == Chain::Mixed && random.below(4) > 0);
        let ty = match self {
            Chain::Double => ".f64",
            Chain::Halves => ".f16x2",
            Chain::Bfloats => ".bf16x2",
            _ if flushes => ".ftz.f32",
            _ => ".f32",
        };
        let is_packed = matches!(self, Chain::Halves | Chain::Bfloats);
        let [a, b, c] = [(); 3].map(|()| match (self, random.below(8)) {
            (Chain::Halves | Chain::Bfloats, _) | (_, 1..) => format!("%v{}", random.index(index)),
            (Chain::Double, 0) => format!("0d{:016x}", self.operand(random, true)),
            (_, 0) => format!("0f{:08x}", self.operand(random, true)),
        });
        let (d, bits) = (format!("%v{index}"), self.bits());
        let directed = [".rz", ".rm", ".rp"][random.index(3)];
        let function = ["ex2", "lg2", "rcp", "rsqrt", "sin"][random.index(5)];
        match random.below(if is_packed { 16 } else { 24 }) {
            0..14 if self == Chain::Functions => format!("{function}.approx{ty} {d}, {a};"),
            16..18 if self == Chain::Functions => format!("div.full{ty} {d}, {a}, {b};"),
            0..2 => format!("add{ty} {d}, {a}, {b};"),
            2..4 => format!("sub{ty} {d}, {a}, {b};"),
            4..7 => format!("mul{ty} {d}, {a}, {b};"),
            7..11 => format!("fma.rn{ty} {d}, {a}, {b}, {c};"),
            11 => format!("neg{ty} {d}, {a};"),
            12 => format!("abs{ty} {d}, {a};"),
            13 => format!("max{ty} {d}, {a}, {b};"),
            14 => format!("selp.b{bits} {d}, %v{}, %v{}, %p1;", random.index(index), random.index(index)),
            15 => format!("xor.b{bits} {d}, %v{}, 1;", random.index(index)),
            16..19 => format!("div.rn{ty} {d}, {a}, {b};"),
            19 => format!("sqrt.rn{ty} {d}, {a};"),
            20 => format!("sub{directed}{ty} {d}, {a}, {b};"),
            21 => format!("mul{directed}{ty} {d}, {a}, {b};"),
            22 => format!("fma{directed}{ty} {d}, {a}, {b}, {c};"),
            _ => format!("setp.lt{ty} %p1, {a}, {b}; mov.b{bits} {d}, %v0;"),
        }
    }

    /// A loop that carries two of its values, and that the second block runs twice. Only some are stored, so other NaNs are never seen.
    fn text(self, random: &mut Random) -> String {
        let (bits, bytes) = (self.bits(), self.bits() / 8);
        let mut body =
            format!(".reg .b{bits} %v<{}>; setp.lt.u32 %p1, %lane, 16; mov.u32 %r1, 0;\n", Chain::VALUES);
        for index in 0..Chain::INPUTS {
            writeln!(body, "ld.global.b{bits} %v{index}, [%row + {}];", index * bytes).unwrap();
        }
        writeln!(body, "mov.b{bits} %v3, 0; again:").unwrap();
        // Functions are rolled into loops only in a kernel that has many.
        let rounds = if self == Chain::Functions { 2 } else { 1 };
        for index in (0..rounds).flat_map(|_| Chain::INPUTS..Chain::VALUES) {
            writeln!(body, "{}", self.instruction(random, index)).unwrap();
        }
        for carried in [2, 3] {
            writeln!(body, "mov.b{bits} %v{carried}, %v{};", Chain::INPUTS + random.index(8)).unwrap();
        }
        body += "add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %ctaid.x; @%p0 bra again;\n";
        for index in (2..Chain::VALUES).filter(|_| random.below(3) > 0) {
            writeln!(body, "st.global.b{bits} [%row + {}], %v{index};", index * bytes).unwrap();
        }
        on_rows(Chain::VALUES * bytes, &body)
    }
}

pub fn check_chains(seeds: u64) {
    let seeds = std::env::var("PTXVK_SEEDS").map_or(seeds, |count| count.parse().unwrap());
    let chains = [
        Chain::Single,
        Chain::Flushing,
        Chain::Mixed,
        Chain::Functions,
        Chain::Double,
        Chain::Halves,
        Chain::Bfloats,
    ];
    for (seed, chain) in (0..seeds * chains.len() as u64).zip(chains.into_iter().cycle()) {
        let (mut random, threads) = (Random(seed), 2 * THREADS);
        let text = chain.text(&mut random);
        let operands = (0..threads * Chain::VALUES)
            .map(|at| chain.operand(&mut random, !(at / Chain::VALUES).is_multiple_of(4)));
        let words =
            operands.flat_map(|bits| [bits as u32, (bits >> 32) as u32].into_iter().take(chain.bits() / 32));
        let without = WITHOUT[seed as usize / chains.len() % WITHOUT.len()];
        let trial = trial_without(&text, words.collect(), threads, without);
        trial.agreed(&[ThreadForm::Direct], &format!("{chain:?} without {without:?}:\n{text}")).unwrap();
    }
}

#[test]
fn chains_of_arithmetic_give_the_interpreters_bits() {
    check_chains(4);
}

/// The results of an f32 instruction that writes `%r0` from `%r1` and `%r2`.
fn apply(instruction: &str, operands: &[[f32; 2]], math: Math, without: &[Capability]) -> Vec<f32> {
    let body = format!("ld.global.v2.f32 {{%r1, %r2}}, [%row]; {instruction}; st.global.f32 [%row], %r0;");
    let data = operands.as_flattened().iter().map(|operand| operand.to_bits()).collect();
    let mut trial = trial_without(&on_rows(8, &body), data, operands.len(), without);
    trial.options.math = math;
    trial.run(ThreadForm::Direct).unwrap().0.into_iter().step_by(2).map(f32::from_bits).collect()
}

/// For a device whose estimates are poor by themselves.
pub fn check_hard_quotients() {
    let mut random = Random(1);
    let pairs = Vec::from_iter(
        ptxvk_fit::division::hard_cases((0..).map(|_| random.below(1 << 23) as u32)).take(1 << 14),
    );
    let quotients = apply("div.rn.f32 %r0, %r1, %r2", &pairs, Math::Exact, &[ExactDivision32]);
    for ([a, b], quotient) in pairs.into_iter().zip(quotients) {
        assert_eq!(quotient, a / b, "{a:e} / {b:e}");
    }
}

pub fn check_fast_bounds() {
    type Function = fn(f64) -> f64;
    let ulps: Function = |exact| 2.5 * f64::from((exact as f32).abs().next_up() - (exact as f32).abs());
    // Each with its range, its exact value, and the bound at that value.
    let functions: [(&str, [f64; 2], Function, Function); 10] = [
        ("rcp", [-9.0, 9.0], f64::recip, |exact| exact.abs() * (-22.5_f64).exp2()),
        ("sqrt", [0.0, 9.0], f64::sqrt, |exact| exact * (-23_f64).exp2()),
        ("rsqrt", [0.0, 9.0], |x| x.sqrt().recip(), |exact| exact * (-22.9_f64).exp2()),
        ("ex2", [-125.0, 127.9], f64::exp2, ulps),
        ("lg2", [0.0, 9.0], f64::log2, |exact| exact.abs().max(1.0) * (-22_f64).exp2()),
        ("sin", [-TAU, TAU], f64::sin, |_| (-20.5_f64).exp2()),
        ("cos", [-TAU, TAU], f64::cos, |_| (-20.5_f64).exp2()),
        ("sin", [-100.0 * PI, 100.0 * PI], f64::sin, |_| (-14.7_f64).exp2()),
        ("cos", [-100.0 * PI, 100.0 * PI], f64::cos, |_| (-14.7_f64).exp2()),
        ("tanh", [-1.0, 12.0], f64::tanh, |exact| exact.abs() * (-11_f64).exp2()),
    ];
    let close = [CloseQuotient32, CloseSqrt32, CloseInverseSqrt32, CloseExp2, CloseLog2, CloseSine];
    let special = [0.0, -0.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let mut random = Random(2);
    for (name, [low, high], function, bound) in functions {
        let between =
            (0..).map(|_| (low + (high - low) * random.below(1 << 30) as f64 / f64::from(1 << 30)) as f32);
        let operands = Vec::from_iter(special.into_iter().chain(between).take(1 << 12).map(|x| [x; 2]));
        for without in [&[][..], &close] {
            let results = apply(&format!("{name}.approx.f32 %r0, %r1"), &operands, Math::Fast, without);
            for (&[x, _], got) in operands.iter().zip(results) {
                let exact = function(x.into());
                let got = f64::from(got);
                // The logarithm of 1 is zero too, but only within the bound.
                let is_special = exact.is_infinite() || (exact == 0.0 && x != 1.0);
                let is_right = if exact.is_nan() {
                    got.is_nan()
                } else if is_special {
                    got.to_bits() == exact.to_bits()
                } else {
                    abs_diff_eq!(got, exact, epsilon = bound(exact))
                };
                assert!(is_right, "{name} of {x:e} is {got:e}, not {exact:e}, without {without:?}");
            }
        }
    }
}

#[test]
fn fast_functions_keep_the_bounds_of_the_manual() {
    check_fast_bounds();
}

pub fn check_fast_roundings() {
    let in_f16 = |code| format!("mov.b32 {{%h1, %h2}}, %r1; {code}; cvt.u32.u16 %r0, %h0");
    let cases = [
        ("fma.rz.f32 %r0, 0f3f800801, 0f3f800801, %r1".to_owned(), 0xbf80_1002, 0x3380_2002),
        (in_f16("cvt.rz.f16.f32 %h0, %r1"), 0x33e0_0000, 1),
        (in_f16("cvt.rp.f16.f32 %h0, %r1"), 0x33e0_0000, 2),
        // A NaN passes `.relu`.
        (
            in_f16("fma.rn.relu.f16 %h0, %h1, %h2, %h2; setp.nan.f16 %p0, %h0, %h0; selp.b16 %h0, 1, 0, %p0"),
            0x3c00_fe00,
            1,
        ),
    ];
    for (code, operand, expected) in cases {
        let results = apply(&code, &[[f32::from_bits(operand); 2]; THREADS], Math::Fast, &[]);
        assert_eq!(results[0].to_bits(), expected, "{code}");
    }
}

#[test]
fn fast_arithmetic_rounds_as_it_is_told() {
    check_fast_roundings();
}
