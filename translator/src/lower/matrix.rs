//! The instructions on matrices that are spread over a warp.
//!
//! For a product, the lanes show each other their fragments once. Each then works out its own elements of the
//! result, a group of terms at a time, as [`super::product`] says.

use super::fragment::{Layout, per_register};
use super::product::Product;
use super::warp::{Group, Meeting};
use super::{Lowering, bits};
use crate::diagnostic::{Problem, Result};
use crate::ir::{Access, Builder, Memory, Value};
use crate::ptx::{self, Fragment, Instruction, MatrixOp, Multiply, Op, Shape, Special, Stored};
use crate::{Math, Options};

/// Written out, products share their peeks and their conversions, but are slow to compile.
pub fn is_worth_unrolling<'a>(
    instructions: impl Iterator<Item = &'a Instruction>,
    options: &Options,
) -> bool {
    /// The terms that one invocation may have in its code.
    const MOST_TERMS: u32 = 8192;
    let terms = |instruction: &Instruction| match instruction.op {
        Op::Matrix(MatrixOp::Multiply(Multiply { d: Fragment { shape: Shape { m, n, k }, .. }, .. })) => {
            m * n * k
        }
        _ => 0,
    };
    let total = instructions.map(terms).fold(0, u32::saturating_add);
    options.math == Math::Fast
        && options.target.subgroup_size.is_some_and(|size| total / size.min(32) <= MOST_TERMS)
}

/// A fragment that the lanes have shown each other.
struct Shown {
    fragment: Fragment,
    layout: Layout,
    meeting: Meeting,
    first_word: u64,
    lane: Value,
}

impl Shown {
    /// `count` elements from these coordinates on along an axis.
    fn run(&self, b: &mut Builder, start: [Value; 2], axis: usize, count: u32) -> Vec<Value> {
        let (element, mut elements) = (self.fragment.element, Vec::new());
        // Single bits are left in their words.
        let (bits, packed) =
            if element.bits() == 1 { (32, 1) } else { (element.bits(), per_register(element)) };
        let together =
            if self.layout.packs_along(axis, element) { per_register(element).min(count) } else { 1 };
        let (first_lane, first_index) = self.layout.holder(b, self.lane, start);
        for step in (0..count).step_by(together as usize) {
            let mut offset = [b.word(0); 2];
            offset[axis] = b.word(step.into());
            let (lane, index) = self.layout.holder(b, offset[1 - axis], offset);
            let (lane, index) = (b.or(first_lane, lane), b.or(first_index, index));
            let position = b.mul(index, u64::from(element.bits()));
            let (word, shift) = (b.shr(position, 5), b.and(position, 31));
            let peek = |part: u64| {
                let word = b.add(word, self.first_word + part);
                self.meeting.peek(b, word, lane)
            };
            let words: Vec<_> = (0..u64::from(bits.div_ceil(32))).map(peek).collect();
            let register = b.pack(&words, 32);
            let register = b.shr(register, shift);
            elements.extend(
                (0..packed.min(together))
                    .map(|index| b.field(register, u64::from(index * bits), bits, element.is_signed())),
            );
        }
        elements
    }
}

impl Lowering<'_> {
    pub(super) fn matrix(
        &mut self,
        op: MatrixOp,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Result<Vec<Value>> {
        if self.plan.warp_size != ptx::WARP_SIZE {
            return Err(Problem::unsupported(instruction.span, "a matrix instruction in a narrow warp"));
        }
        let (lane, warp) = (self.special(Special::LaneId), Group::whole_warp(&mut self.b));
        Ok(match op {
            MatrixOp::Multiply(multiply) => self.multiply(multiply, warp, lane, sources),
            MatrixOp::Load(stored, access) => {
                warp.sync(&mut self.b);
                let places = self.places(stored, access, lane, sources);
                let registers: Vec<_> = places
                    .chunks(places.len() / stored.fragment.registers())
                    .map(|pieces| load_register(&mut self.b, pieces))
                    .collect();
                registers.into_iter().cycle().take(instruction.results.len()).collect()
            }
            MatrixOp::Store(stored, access) => {
                let places = self.places(stored, access, lane, sources);
                store_registers(&mut self.b, &places, &sources[2..]);
                warp.sync(&mut self.b);
                Vec::new()
            }
            MatrixOp::LoadRows { transpose, access } => {
                let places =
                    self.places_in_rows(access, transpose, instruction.results.len(), lane, sources[0]);
                places
                    .chunks(1 + usize::from(transpose))
                    .map(|pieces| load_register(&mut self.b, pieces))
                    .collect()
            }
            MatrixOp::StoreRows { transpose, access } => {
                let places = self.places_in_rows(access, transpose, sources.len() - 1, lane, sources[0]);
                store_registers(&mut self.b, &places, &sources[1..]);
                Vec::new()
            }
            MatrixOp::Transpose => {
                let b = &mut self.b;
                let (meeting, pair, half) = (warp.meet(b, sources), b.shr(lane, 3), b.and(lane, 4));
                let (rows, shift) = (b.shl(lane, 3), b.shl(half, 2));
                let first = b.and(rows, 24);
                let halves = [0, 4].map(|row| {
                    let quad = b.or(first, row);
                    let holder = b.or(quad, pair);
                    let word = meeting.peek(b, 0, holder);
                    b.shr(word, shift)
                });
                vec![b.pack(&halves, 16)]
            }
        })
    }

    fn multiply(&mut self, multiply: Multiply, warp: Group, lane: Value, sources: &[Value]) -> Vec<Value> {
        let Multiply { a, b: factor, c, d, .. } = multiply;
        let (b, product, layout) = (&mut self.b, Product::new(multiply, self.options.math), Layout::new(d));
        // Only sums of different types in quad pairs have different layouts.
        let (factors, addends) = sources.split_at(a.registers() + factor.registers());
        let moves_addends = Layout::new(c) != layout;
        let words: Vec<_> = if moves_addends { sources } else { factors }
            .iter()
            .flat_map(|&register| bits::words(b, register))
            .collect();
        let (meeting, mut next_word) = (warp.meet(b, &words), 0);
        let [left, right, shown_addends] = [a, factor, c].map(|fragment| {
            let first_word = next_word;
            next_word += u64::from(fragment.elements() * fragment.element.bits() / 32);
            Shown { fragment, layout: Layout::new(fragment), meeting, first_word, lane }
        });
        let addend = |index: u32| {
            let (bits, packed, number) = (c.element.bits(), per_register(c.element), b.word(index.into()));
            if moves_addends {
                let coordinates = layout.coordinates(b, lane, number);
                return shown_addends.run(b, coordinates, 1, 1)[0];
            }
            b.field(addends[(index / packed) as usize], u64::from(index % packed * bits), bits, false)
        };
        let addends: Vec<_> = (0..d.elements()).map(addend).collect();

        // Each step takes the first of the sums, adds a group of terms to it, and puts it last.
        let step = |b: &mut Builder, number: Value, sums: &[Value]| {
            let (index, group) =
                (b.and(number, u64::from(d.elements() - 1)), b.shr(number, u64::from(d.elements().ilog2())));
            let ([row, column], k) =
                (layout.coordinates(b, lane, index), b.mul(group, u64::from(product.group)));
            let (across, down) =
                (left.run(b, [row, k], 1, product.group), right.run(b, [k, column], 0, product.group));
            [&sums[1..], &[product.accumulate(b, sums[0], &across, &down)]].concat()
        };
        let (mut sums, steps) = (
            addends.iter().map(|&addend| product.start(b, addend)).collect::<Vec<_>>(),
            d.elements() * d.shape.k / product.group,
        );
        if self.unrolls_products {
            for number in 0..steps {
                let number = b.word(number.into());
                sums = step(b, number, &sums);
            }
        } else {
            let steps = b.word(steps.into());
            sums = b.count_to(steps, &sums, step);
        }
        let results: Vec<_> =
            sums.into_iter().zip(addends).map(|(sum, addend)| product.finish(b, sum, addend)).collect();
        results
            .chunks(per_register(d.element) as usize)
            .map(|elements| b.pack(elements, d.element.bits()))
            .collect()
    }

    /// Where a lane's part of a stored matrix is: its registers, or if they are scattered, its elements.
    fn places(
        &mut self,
        stored: Stored,
        access: ptx::Access,
        lane: Value,
        sources: &[Value],
    ) -> Vec<(Access, Value)> {
        let (layout, element, minor) =
            (Layout::new(stored.fragment), stored.fragment.element, usize::from(!stored.by_columns));
        let together = if layout.packs_along(minor, element) { per_register(element) } else { 1 };
        let (access, base) = self.locate(access, sources[0], u64::from(together * element.bits() / 8));
        let (ty, b) = (self.b.f.ty(base), &mut self.b);
        let place = |index: u32| {
            let index = b.word(index.into());
            let coordinates = layout.coordinates(b, lane, index);
            let [line, within, stride] = [coordinates[1 - minor], coordinates[minor], sources[1]]
                .map(|value| b.resize(value, ty, false));
            let start = b.mul(line, stride);
            let number = b.add(start, within);
            let offset = match element.bits() {
                bits @ ..8 => b.shr(number, u64::from((8 / bits).ilog2())),
                bits => b.mul(number, u64::from(bits / 8)),
            };
            (access, b.add(base, offset))
        };
        (0..stored.fragment.elements()).step_by(together as usize).map(place).collect()
    }

    /// The same for matrices of eight rows, each of which a lane points to. They are in shared memory.
    fn places_in_rows(
        &mut self,
        access: ptx::Access,
        transpose: bool,
        matrices: usize,
        lane: Value,
        base: Value,
    ) -> Vec<(Access, Value)> {
        let (access, mut row) = self.locate(access, base, if transpose { 2 } else { 4 });
        let (b, mut places) = (&mut self.b, Vec::new());
        if access.memory != Memory::Shared {
            row = self.plan.addressing.offset_in_window(b, row, Memory::Shared);
        }
        let (meeting, quad, in_quad) = (Group::whole_warp(b).meet(b, &[row]), b.shr(lane, 2), b.and(lane, 3));
        let pair = b.shl(in_quad, 1);
        let (first_row, column, rows) = if transpose { (pair, quad, 2) } else { (quad, pair, 1) };
        let offset = b.shl(column, 1);
        for step in (0..matrices as u64).flat_map(|matrix| 8 * matrix..8 * matrix + rows) {
            let holder = b.or(first_row, step);
            let start = meeting.peek(b, 0, holder);
            places.push((Access { memory: Memory::Shared, ..access }, b.add(start, offset)));
        }
        places
    }
}

fn load_register(b: &mut Builder, places: &[(Access, Value)]) -> Value {
    let pieces: Vec<_> = places.iter().map(|&(access, address)| b.load(access, address)).collect();
    b.pack(&pieces, 8 * u32::from(places[0].0.bytes))
}

fn store_registers(b: &mut Builder, places: &[(Access, Value)], registers: &[Value]) {
    for (pieces, &register) in places.chunks(places.len() / registers.len()).zip(registers) {
        for (index, &(access, address)) in (0..).zip(pieces) {
            let piece = b.shr(register, index * 8 * u64::from(access.bytes));
            b.store(access, address, &[piece]);
        }
    }
}
