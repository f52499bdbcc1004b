//! Kernels that try every instruction form of the translator's table on edge values and seeded random ones.

use std::fmt::Write;
use std::sync::Arc;

use ptxvk_ptx::Module;
use ptxvk_ptx::{self as ptx, Keyword, Type};

use crate::arithmetic::float;
use crate::error::Error;
use crate::interpreter::Interpreter;
use crate::launch::Shape;
use crate::real::Format;
use crate::words::{join, low};

/// Threads in a launch; each has a row of three operands.
pub const ROWS: usize = 1024;
/// Threads in a block.
pub const BLOCK: u32 = 64;
/// lavapipe 22 takes far longer over a larger kernel.
const FORMS_IN_A_KERNEL: usize = 32;

/// A kernel `forms(operands, results)`, whose forms all take operands of one type.
pub struct Batch {
    /// The forms, as PTX.
    pub forms: Vec<String>,
    /// What the operands are made to suit.
    pub ty: Type,
}

/// Every form, in batches.
pub fn batches() -> Vec<Batch> {
    let operand_type = |form: &String| {
        let types = form.split(' ').next().unwrap_or_default().split('.').filter_map(Type::from_name);
        let last = types.map(Type::lane).next_back().unwrap_or(Type::B32);
        if last.format().is_some() { last } else { Type::of_bits(last.bits().max(16)).unwrap_or(last) }
    };
    let mut forms = ptx::forms::all();
    forms.sort_by_key(|form| operand_type(form).name());
    let groups = forms
        .chunk_by(|a, b| operand_type(a) == operand_type(b))
        .flat_map(|group| group.chunks(FORMS_IN_A_KERNEL));
    groups.map(|forms| Batch { forms: forms.to_vec(), ty: operand_type(&forms[0]) }).collect()
}

impl Batch {
    /// The number of 64-bit results. Form `i` has its own in rows `2 * i` and `2 * i + 1` of [`ROWS`] each.
    pub fn results(&self) -> usize {
        2 * self.forms.len() * ROWS
    }

    /// The module's text.
    pub fn ptx(&self) -> String {
        let mut text = format!(
            ".version 8.2\n.target sm_90\n.address_size 64\n.visible .entry forms(.param .u64 operands, .param .u64 results)\n{{
.reg .pred %p<5>; .reg .b16 %h<5>; .reg .b32 %r<5>; .reg .b64 %d<5>, %in, %out;
mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x; mad.lo.u32 %r0, %r0, {BLOCK}, %r1;
ld.param.u64 %in, [operands]; mad.wide.u32 %in, %r0, 24, %in;
ld.param.u64 %out, [results]; mad.wide.u32 %out, %r0, 8, %out;\n"
        );
        for n in 1..=3 {
            let _ = writeln!(
                text,
                "ld.global.b64 %d{n}, [%in+{}]; cvt.u32.u64 %r{n}, %d{n}; cvt.u16.u64 %h{n}, %d{n};",
                8 * (n - 1)
            );
            let _ = writeln!(text, "and.b32 %r0, %r{n}, 1; setp.ne.u32 %p{n}, %r0, 0;");
        }
        for (index, form) in self.forms.iter().enumerate() {
            let _ = writeln!(text, "{form};");
            for (row, n) in [(2 * index, 0), (2 * index + 1, 4)] {
                let widen =
                    match ['p', 'h', 'r', 'd'].into_iter().find(|kind| form.contains(&format!("%{kind}{n}")))
                    {
                        None => continue,
                        Some('p') => format!("selp.u64 %d{n}, 1, 0, %p{n}; "),
                        Some('h') => format!("cvt.u64.u16 %d{n}, %h{n}; "),
                        Some('r') => format!("cvt.u64.u32 %d{n}, %r{n}; "),
                        Some(_) => String::new(),
                    };
                let _ = writeln!(text, "    {widen}st.global.b64 [%out+{}], %d{n};", 8 * ROWS * row);
            }
        }
        text + "ret;\n}\n"
    }

    /// Three operands for each row: every pair of edge values, and then random ones.
    pub fn operands(&self, seed: u64) -> Vec<u64> {
        let mut random = Random(seed);
        let bits = self.ty.bits();
        let format = float::format(self.ty);
        let edges = format.map_or_else(|| integer_edges(bits), float_edges);
        let mut operands = Vec::new();
        for row in 0..ROWS {
            let mut any = || format.map_or(random.integer(bits), |format| random.float(format));
            let mut triple = [any(), any(), any()];
            if let Some(&a) = edges.get(row / edges.len()) {
                triple = [a, edges[row % edges.len()], edges[random.below(edges.len() as u64) as usize]];
            } else if let (Some(format), 0) = (format, row % 3) {
                // An addend that nearly cancels the product, or is about its last place.
                let product = format.round(
                    &format.value(triple[0]).times(&format.value(triple[1])),
                    ptx::Rounding::Zero,
                    false,
                );
                let lower = random.below(2) * (u64::from(format.fraction_bits + 1) << format.fraction_bits);
                triple[2] = (product ^ format.sign()).wrapping_sub(lower).wrapping_add(random.below(3));
            }
            // Whatever else a register holds is another value of the type.
            for value in triple {
                let others = (1..64 / bits)
                    .map(|_| format.map_or(random.integer(bits), |format| random.float(format)));
                operands.push(join(std::iter::once(value).chain(others), bits));
            }
        }
        operands
    }

    /// The results, by the interpreter.
    pub fn interpret(&self, operands: &[u64]) -> Result<Vec<u64>, Error> {
        let module =
            Module::parse("forms", &self.ptx()).map_err(|error| Error::Invalid(error.to_string()))?;
        let mut machine = Interpreter::new(64);
        let program = machine.load(Arc::new(module))?;
        let bytes: Vec<u8> = operands.iter().flat_map(|operand| operand.to_le_bytes()).collect();
        let pointers = [
            machine.memory.allocate(bytes.len() as u64, 8)?,
            machine.memory.allocate(8 * self.results() as u64, 8)?,
        ];
        machine.memory.write(pointers[0], &bytes)?;
        let shape = Shape::new([ROWS as u32 / BLOCK, 1, 1], [BLOCK, 1, 1]);
        machine.run(&program, "forms", shape, &pointers.map(|pointer| pointer.to_le_bytes().to_vec()))?;
        let mut results = vec![0; 8 * self.results()];
        machine.memory.read(pointers[1], &mut results)?;
        Ok(results.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect())
    }
}

fn integer_edges(bits: u32) -> Vec<u64> {
    let top = 1 << (bits - 1);
    let edges = [
        0,
        1,
        2,
        7,
        16,
        31,
        32,
        33,
        63,
        64,
        0x80,
        0xff,
        0x101,
        0x80_0000,
        0x8000_0000,
        top - 1,
        top,
        top + 1,
        !1,
        !0,
    ];
    edges.map(|edge| low(edge, bits)).into()
}

fn float_edges(format: Format) -> Vec<u64> {
    let normal = 1 << format.fraction_bits;
    let one = format.one();
    let infinity = format.infinity();
    let magnitudes = [
        0,
        1,
        normal - 1,
        normal,
        one - normal,
        one - 1,
        one,
        one + normal / 2,
        infinity - 1,
        infinity,
        infinity + 1,
    ];
    magnitudes.into_iter().flat_map(|magnitude| [magnitude, magnitude | format.sign()]).collect()
}

/// SplitMix64, so that a seed names a test for good.
pub struct Random(pub u64);

impl Random {
    /// Any number below the limit.
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % limit
    }

    /// Any place among so many.
    pub fn index(&mut self, count: usize) -> usize {
        self.below(count as u64) as usize
    }

    /// Often some random bits, then a one and zeros, give or take one: a tie or a near tie at that place.
    fn pattern(&mut self, bits: u32) -> u64 {
        let any = self.below(u64::MAX);
        let place = self.below(bits.into());
        low(
            if self.below(3) == 0 {
                any
            } else {
                ((any | 1) << place).wrapping_add(self.below(3)).wrapping_sub(1)
            },
            bits,
        )
    }

    /// An integer of so many bits, which is often small or near a power of two.
    pub fn integer(&mut self, bits: u32) -> u64 {
        let length = [bits, 5, 1 + self.below(bits.into()) as u32][self.below(3) as usize];
        let size = self.pattern(length);
        low(if self.below(4) == 0 { size.wrapping_neg() } else { size }, bits)
    }

    /// Exponents gather where this format or a narrower one has its limits.
    fn float(&mut self, format: Format) -> u64 {
        let bias = (format.one() >> format.fraction_bits) as i64;
        let top = (format.infinity() >> format.fraction_bits) as i64;
        let centres = [0, 0, 0, 4, 8, 16, 31, 63, 127, -8, -16, -24, -126, -140, -bias, -bias / 2, bias];
        let field = bias + centres[self.below(centres.len() as u64) as usize] + self.below(7) as i64 - 3;
        let field = if (-3..top).contains(&field) { field.max(0) as u64 } else { self.below(top as u64) };
        (self.below(2) * format.sign()) | field << format.fraction_bits | self.pattern(format.fraction_bits)
    }
}
