//! Every form of `mma` and `wmma`: the device against the interpreter, and both against a plain product.

pub mod generated;

use crate::support::both::{FORMS, Trial, kernel};
use ptxvk_reference::forms::Random;
use ptxvk_reference::ptx::Rounding;
use ptxvk_reference::real::{BF16, E4M3, E5M2, F16, F32, F64, Format, Real};
use ptxvk_translator::Math;
use ptxvk_translator::description::ThreadForm;

type Shapes = &'static [[usize; 3]];
const K16: Shapes = &[[16, 16, 16], [8, 32, 16], [32, 8, 16]];

/// The types of D, A, B and C, further modifiers, and the shapes in `mma` and in `wmma`.
#[rustfmt::skip]
const FAMILIES: &[([&str; 4], &str, Shapes, Shapes)] = &[
    (["f32", "f16", "f16", "f32"], "", &[[8, 8, 4], [16, 8, 8], [16, 8, 16]], K16),
    (["f16", "f16", "f16", "f16"], "", &[[8, 8, 4], [16, 8, 8], [16, 8, 16]], K16),
    (["f32", "f16", "f16", "f16"], "", &[[8, 8, 4]], K16),
    (["f16", "f16", "f16", "f32"], "", &[], K16),
    (["f32", "bf16", "bf16", "f32"], "", &[[16, 8, 8], [16, 8, 16]], K16),
    (["f32", "tf32", "tf32", "f32"], "", &[[16, 8, 4], [16, 8, 8]], &[[16, 16, 8]]),
    (["f64", "f64", "f64", "f64"], "", &[[8, 8, 4], [16, 8, 4], [16, 8, 8], [16, 8, 16]], &[[8, 8, 4]]),
    (["f64", "f64", "f64", "f64"], ".rz", &[[8, 8, 4]], &[]),
    (["f32", "e4m3", "e5m2", "f32"], "", &[[16, 8, 16], [16, 8, 32]], &[]),
    (["f16", "e5m2", "e4m3", "f16"], "", &[[16, 8, 16], [16, 8, 32]], &[]),
    (["s32", "s8", "s8", "s32"], ".satfinite", &[[8, 8, 16], [16, 8, 16], [16, 8, 32]], K16),
    (["s32", "u8", "s8", "s32"], "", &[[8, 8, 16], [16, 8, 16], [16, 8, 32]], &[]),
    (["s32", "u8", "u8", "s32"], "", &[], K16),
    (["s32", "s4", "u4", "s32"], ".satfinite", &[[8, 8, 32], [16, 8, 32], [16, 8, 64]], &[]),
    (["s32", "s4", "s4", "s32"], "", &[], &[[8, 8, 32]]),
    (["s32", "b1", "b1", "s32"], ".and.popc", &[[8, 8, 128], [16, 8, 128], [16, 8, 256]], &[[8, 8, 128]]),
    (["s32", "b1", "b1", "s32"], ".xor.popc", &[[16, 8, 128]], &[[8, 8, 128]]),
];

/// The words that each of D, A, B and C has in the data.
const PART: usize = 1024;

fn bits(ty: &str) -> usize {
    if ty.starts_with('e') { 8 } else { ty.trim_start_matches(char::is_alphabetic).parse().unwrap() }
}

fn format(ty: &str) -> Option<Format> {
    let formats = [
        ("f16", F16),
        ("bf16", BF16),
        ("tf32", F32),
        ("f32", F32),
        ("f64", F64),
        ("e4m3", E4M3),
        ("e5m2", E5M2),
    ];
    formats.into_iter().find(|known| known.0 == ty).map(|known| known.1)
}

fn encode(ty: &str, number: i64) -> u64 {
    format(ty)
        .map_or(number as u64, |format| format.round(&Real::of(number.into()), Rounding::Nearest, false))
}

fn put(data: &mut [u32], part: usize, ty: &str, index: usize, element: u64) {
    for (bit, at) in (index * bits(ty)..).take(bits(ty)).enumerate() {
        let word = &mut data[part * PART + at / 32];
        *word = *word & !(1 << (at % 32)) | ((element >> bit) as u32 & 1) << (at % 32);
    }
}

/// What floats are drawn from. Integers always have any bits.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Any,
    /// Of about one size, so that sums cancel.
    Similar,
    /// Whose sums are subnormal, or nearly so.
    Tiny,
    /// Mostly of one sign and with large significands, so that sums overflow; and a few infinities.
    Huge,
}

impl Numbers {
    fn draw(self, random: &mut Random, format: Format, is_sum: bool) -> u64 {
        let fraction = random.below(u64::MAX) as i64 as f64 / 2_f64.powi(63);
        let bias = (1 << (format.exponent_bits - 1)) - 1;
        // A product has twice the exponent of its factors.
        let factors = if is_sum { 1 } else { 2 };
        let number = match self {
            Numbers::Tiny => fraction * 2_f64.powi(-(bias + 3) / factors - random.index(8) as i32),
            Numbers::Huge if random.below(100) == 0 => f64::INFINITY.copysign(fraction),
            Numbers::Huge => (2.0 - fraction.powi(4)) * 2_f64.powi((bias - 4) / factors),
            _ => 4.6 * fraction,
        };
        format.round(&F64.value(number.to_bits()), Rounding::Zero, false)
    }
}

struct Form {
    is_wmma: bool,
    types: [&'static str; 4],
    modifiers: &'static str,
    shape: [usize; 3],
    /// Whether A and B are by columns.
    by_columns: [bool; 2],
}

impl Form {
    fn size(&self, part: usize) -> [usize; 2] {
        let [m, n, k] = self.shape;
        [[m, n], [m, k], [k, n], [m, n]][part]
    }

    fn has_quad_pairs(&self) -> bool {
        self.shape == [8, 8, 4] && self.types[1] == "f16"
    }

    fn registers(&self, part: usize) -> Vec<String> {
        let (ty, [rows, columns]) = (self.types[part], self.size(part));
        let needed = rows * columns * bits(ty).min(32) / 32 / if self.has_quad_pairs() { 8 } else { 32 };
        let count = if self.is_wmma && ty == "f16" && matches!(part, 1 | 2) { 8 } else { needed };
        (0..count)
            .map(|index| format!("%{}{}", if ty == "f64" { 'd' } else { 'r' }, 1 + 8 * part + index))
            .collect()
    }

    /// `wmma` reads rows that are padded, and `mma` each lane's registers as they lie.
    fn stride(&self, part: usize) -> usize {
        self.size(part)[usize::from(!self.is_by_columns(part))] + 128 / bits(self.types[part])
    }

    fn is_by_columns(&self, part: usize) -> bool {
        [self.by_columns[0], self.by_columns[0], self.by_columns[1], false][part]
    }

    fn ptx(&self) -> String {
        let ([m, n, k], layout) = (self.shape, |part| if self.is_by_columns(part) { "col" } else { "row" });
        let (shape, operand) =
            (format!("m{m}n{n}k{k}"), |part| format!("{{{}}}", self.registers(part).join(", ")));
        let transfer = |part: usize| {
            let (ty, offset) = (self.types[part], 4 * PART * part);
            if self.is_wmma {
                let (name, place) = (
                    format!(
                        "{}.sync.aligned.{}.{shape}.{ty}",
                        ["store.d", "load.a", "load.b", "load.c"][part],
                        layout(part)
                    ),
                    format!("[%data+{offset}]"),
                );
                let operands = if part == 0 { [place, operand(part)] } else { [operand(part), place] };
                return format!("wmma.{name} {}, {};\n", operands.join(", "), self.stride(part));
            }
            let width = bits(ty).max(32);
            let one = |(index, register)| match (part, format!("[%d0+{}]", offset + index * width / 8)) {
                (0, place) => format!("st.global.b{width} {place}, {register};\n"),
                (_, place) => format!("ld.global.b{width} {register}, {place};\n"),
            };
            let registers = self.registers(part);
            format!("mad.wide.u32 %d0, %t, {}, %data;", registers.len() * width / 8)
                + &registers.into_iter().enumerate().map(one).collect::<String>()
        };
        let (opcode, types) = match self.types {
            [d, "f16", _, c] if self.is_wmma => ("wmma.mma", format!("{d}.{c}")),
            types => (if self.is_wmma { "wmma.mma" } else { "mma" }, types.join(".")),
        };
        let operands = [0, 1, 2, 3].map(operand).join(", ");
        let product = format!(
            "{opcode}.sync.aligned.{shape}.{}.{}.{types}{} {operands};",
            layout(1),
            layout(2),
            self.modifiers
        );
        format!("{}{product}\n{} ret;", [1, 2, 3].map(transfer).concat(), transfer(0))
    }

    /// Where an element lies in its part of the data. For `mma`, in the first of any four matrices.
    fn index(&self, part: usize, row: usize, column: usize) -> usize {
        let [rows, columns] = self.size(part);
        if self.is_wmma {
            return if self.is_by_columns(part) {
                column * self.stride(part) + row
            } else {
                row * self.stride(part) + column
            };
        }
        let run = if matches!(part, 1 | 2) { (32 / bits(self.types[part])).max(1) } else { 2 };
        let (group, along, groups) = if part == 2 { (column, row, 1) } else { (row, column, rows / 8) };
        let (lane, tile) = (group % 8 * 4 + along / run % 4, along / run / 4 * groups + group / 8);
        lane * (rows * columns / 32) + tile * run + along % run
    }

    /// Small integers, and what the data must be after their product.
    fn exact_example(&self, random: &mut Random) -> [Vec<u32>; 2] {
        let (mut data, [m, n, k]) = (vec![0; 4 * PART], self.shape);
        let [a, b, c] = [1, 2, 3].map(|part| {
            let (ty, [rows, columns]) = (self.types[part], self.size(part));
            let mut number = || {
                if ty == "b1" {
                    random.index(2) as i64
                } else {
                    random.index(7) as i64 - if ty.starts_with('u') { 0 } else { 3 }
                }
            };
            let matrix: Vec<Vec<_>> = (0..rows).map(|_| (0..columns).map(|_| number()).collect()).collect();
            (0..rows * columns).for_each(|i| {
                put(
                    &mut data,
                    part,
                    ty,
                    self.index(part, i / columns, i % columns),
                    encode(ty, matrix[i / columns][i % columns]),
                )
            });
            matrix
        });
        let mut expected = data.clone();
        for (row, column) in (0..m * n).map(|i| (i / n, i % n)) {
            let term = |i: usize| {
                if self.modifiers.contains("xor") {
                    a[row][i] ^ b[i][column]
                } else {
                    a[row][i] * b[i][column]
                }
            };
            put(
                &mut expected,
                0,
                self.types[0],
                self.index(0, row, column),
                encode(self.types[0], (0..k).map(term).sum::<i64>() + c[row][column]),
            );
        }
        [data, expected]
    }

    fn random_example(&self, random: &mut Random, numbers: Numbers) -> Vec<u32> {
        let mut data = vec![0; 4 * PART];
        for (part, ty) in self.types.into_iter().enumerate().skip(1) {
            for index in 0..PART * 32 / bits(ty) {
                let element = match format(ty) {
                    Some(_) if random.below(100) < 5 => 0,
                    Some(format) if numbers != Numbers::Any => numbers.draw(random, format, part == 3),
                    _ => random.below(u64::MAX),
                };
                put(&mut data, part, ty, index, element);
            }
        }
        data
    }
}

fn forms(is_wmma: bool) -> impl Iterator<Item = Form> {
    FAMILIES.iter().flat_map(move |&(types, modifiers, in_mma, in_wmma)| {
        if is_wmma { in_wmma } else { in_mma }.iter().map(move |&shape| Form {
            is_wmma,
            types,
            modifiers,
            shape,
            by_columns: [false, true],
        })
    })
}

/// The layouts, thread forms and generations of tensor cores take turns. `is_wanted` takes the type of A.
pub fn check(is_wmma: bool, thread_forms: &[ThreadForm], is_wanted: impl Fn(&str) -> bool) {
    let mut random = Random(5);
    for (number, mut form) in forms(is_wmma).enumerate().filter(|(_, form)| is_wanted(form.types[1])) {
        if (is_wmma && bits(form.types[1]) >= 8) || form.has_quad_pairs() {
            form.by_columns = [number / 3 % 2 == 0, number % 2 == 0];
        }
        let (body, architecture) = (form.ptx(), ["sm_80", "sm_90", "sm_70", "sm_89"][number % 4]);
        let mut trial = Trial::new(&[&kernel("", &body).replace("sm_90", architecture)], 32, Vec::new());
        let thread_form = [thread_forms[number % thread_forms.len()]];
        for numbers in [Numbers::Similar, Numbers::Any, [Numbers::Tiny, Numbers::Huge][number / 3 % 2]] {
            trial.data = form.random_example(&mut random, numbers);
            trial.agreed(&thread_form, &body).unwrap();
        }
        let expected;
        [trial.data, expected] = form.exact_example(&mut random);
        if !form.has_quad_pairs() {
            assert!(trial.agreed(&thread_form, &body).unwrap().0 == expected, "{body}");
            trial.options.math = Math::Fast;
            assert!(trial.run(ThreadForm::Direct).unwrap().0 == expected, "fast: {body}");
        }
    }
}

#[test]
fn every_mma() {
    check(false, &FORMS, |_| true);
}

#[test]
fn every_wmma() {
    check(true, &FORMS, |_| true);
}

#[test]
fn generated_products_agree_with_the_interpreter() {
    for seed in generated::seeds(3) {
        let (trial, name) = generated::trial(seed);
        trial.agreed(&[FORMS[seed as usize % FORMS.len()]], &name).unwrap();
    }
}

#[test]
fn rows_are_moved_and_transposed() {
    let body = "mad.lo.u32 %r0, %t, 16, s; mad.lo.u32 %r1, %t, 0x20002, 0x10000;
        not.b32 %r2, %r1; stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%r0], {%r1, %r2}; bar.warp.sync -1;
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r3}, [%r0]; movmatrix.sync.aligned.m8n8.trans.b16 %out, %r3;";
    let words = Trial::new(&[&kernel(".shared .align 16 .b8 s[512];", body)], 32, vec![0; 32])
        .agreed(&FORMS, body)
        .unwrap()
        .0;
    assert_eq!(words, (0..32).map(|t| t * 0x20002 + 0x10000).collect::<Vec<_>>());
}
