//! `tcgen05.mma`. The thread that issues a product makes all of it at once.
//!
//! The manual's section is "TensorCore 5th Generation Matrix Multiply and accumulate Operations".

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{
    LINE_BYTES, MatrixElement, Narrow, Queue, TENSOR_LANES, TensorOperands, TensorProduct, WARP_SIZE,
};

use crate::arithmetic::narrow_sum::{self, GROUP_TERMS, NarrowLine};
use crate::arithmetic::tensor::LineSum;
use crate::asynchronous::in_flight;
use crate::check::Completion;
use crate::context::Context;
use crate::descriptor::{Line, UNIT_BYTES, bits_at, elements};
use crate::error::{Error, Result};
use crate::real::{F16, F32, NEAREST, Real};
use crate::tensor_cells::Cell;
use crate::tensor_form::{Factors, Form};
use crate::tensor_memory::{blocks, descriptor, read, write};
use crate::thread::Thread;
use crate::words::{low, put};

/// One block's part of a product.
struct Product<'a> {
    opcode: TensorProduct,
    form: Form,
    operands: &'a TensorOperands<u64>,
    /// The first cell of the result.
    d: Cell,
}

pub fn multiply(
    context: &mut Context,
    thread: &mut Thread,
    opcode: TensorProduct,
    sources: &[u64],
) -> Result<()> {
    let operands = &TensorOperands::new(sources);
    let form = Form::decode(opcode, operands.instruction)?;
    let lane = Cell::at(thread.rank, operands.d).lane;
    if lane != 0 && (lane != 16 || form.rows != 64 || opcode.is_paired) {
        let message = format!("a result of this shape cannot start in lane {lane}");
        return Err(Error::fault(FaultKind::MisalignedAccess, message));
    }
    let part = |rank| Product { opcode, form, operands, d: Cell::at(rank, operands.d) };
    let parts: Vec<_> = blocks(context, thread, opcode.is_paired)?.map(part).collect();
    in_flight(context, thread, Completion::Group(Queue::Products), |context, thread| {
        let mut columns = Vec::new();
        for part in &parts {
            columns.extend(part.in_shared_memory(
                context,
                thread,
                1,
                operands.b,
                form.columns / parts.len(),
            )?);
        }
        parts.iter().try_for_each(|part| part.multiply(context, thread, &columns))
    })
}

/// The bits of a factor.
fn width(format: Narrow) -> u32 {
    match format {
        Narrow::E2m1 => 4,
        Narrow::E2m3 | Narrow::E3m2 => 6,
        _ => 8,
    }
}

/// `scale-input-d`
fn shifted(sum: MatrixElement, addend: u64, shift: u8) -> u64 {
    if shift == 0 {
        return addend;
    }
    let format = if sum == MatrixElement::F16 { F16 } else { F32 };
    format.round(&format.value(addend).over(&Real::of(1 << shift)), NEAREST, false)
}

impl Product<'_> {
    fn multiply(&self, context: &mut Context, thread: &mut Thread, columns: &[Line]) -> Result<()> {
        let form = self.form;
        let rows = self.rows(context, thread)?;
        match form.factors {
            Factors::Plain([a, b]) => {
                let sign = u64::from(form.negates) << (a.bits() - 1);
                let signed =
                    |row| Vec::from_iter(elements(row, a.bits()).into_iter().map(|element| element ^ sign));
                let rows: Vec<_> = rows.iter().map(signed).collect();
                let columns: Vec<_> = columns.iter().map(|column| elements(column, b.bits())).collect();
                let line_sum = LineSum { a, b, sum: form.sum, saturates: form.saturates };
                self.update(context, thread, |_, _, row, column, addend| {
                    let addend = shifted(form.sum, addend, self.opcode.sum_shift);
                    Ok(line_sum.add(&rows[self.line_of_a(row, column)], &columns[column], addend))
                })
            }
            Factors::Narrow(formats) => {
                let widen = |side: usize, line: &Line| {
                    let codes = self.codes(side, width(formats[side]), line);
                    NarrowLine::new(formats[side], &codes, side == 0 && form.negates)
                };
                let rows: Vec<_> = rows.iter().map(|row| widen(0, row)).collect();
                let columns: Vec<_> = columns.iter().map(|column| widen(1, column)).collect();
                self.update(context, thread, |context, thread, row, column, addend| {
                    let scales = self.scales(context, thread, row, column)?;
                    Ok(narrow_sum::add(
                        &rows[self.line_of_a(row, column)],
                        &columns[column],
                        scales,
                        form.sum,
                        addend,
                    ))
                })
            }
        }
    }

    /// Whether the later half of the result's columns lies below the earlier, as with 64 rows in each block of a pair.
    fn is_folded(&self) -> bool {
        self.opcode.is_paired && self.form.rows == 64
    }

    /// An element's, by "Data Path Layout Organization". 64 rows of a lone block fill half of each quarter.
    fn cell(&self, row: usize, column: usize) -> Cell {
        let half = self.form.columns / 2;
        let (lane, column) = match self.form.rows {
            64 if self.is_folded() => (column / half * 64 + row, column % half),
            64 => (row / 16 * WARP_SIZE as usize + row % 16, column),
            _ => (row, column),
        };
        Cell { lane: self.d.lane + lane as u32, column: self.d.column + column as u32, ..self.d }
    }

    /// Which of [`Product::rows`] an element takes. In tensor memory, that is the one in its own lane.
    fn line_of_a(&self, row: usize, column: usize) -> usize {
        if self.opcode.a_in_tensor_memory && self.is_folded() {
            self.cell(row, column).lane as usize
        } else {
            row
        }
    }

    fn rows(&self, context: &mut Context, thread: &mut Thread) -> Result<Vec<Line>> {
        if !self.opcode.a_in_tensor_memory {
            return self.in_shared_memory(context, thread, 0, self.operands.a[0], self.form.rows);
        }
        let first = Cell::at(self.d.rank, self.operands.a);
        let count = if self.is_folded() { TENSOR_LANES as usize } else { self.form.rows };
        let mut rows = vec![Line::default(); count];
        for (row, line) in rows.iter_mut().enumerate() {
            let lane = self.cell(row, 0).lane;
            for (column, word) in (first.column..).zip(line.chunks_mut(4)) {
                put(word, read(context, thread, Cell { lane, column, ..first })?);
            }
        }
        Ok(rows)
    }

    /// `side` is 0 for A and 1 for B.
    fn in_shared_memory(
        &self,
        context: &mut Context,
        thread: &mut Thread,
        side: usize,
        bits: u64,
        lines: usize,
    ) -> Result<Vec<Line>> {
        let element_bytes = match self.form.factors {
            Factors::Plain(elements) => elements[side].bits() as usize / 8,
            Factors::Narrow(_) => 1,
        };
        descriptor(bits, self.d.rank)?.read_lines(
            context,
            thread,
            0..lines,
            self.form.transposes[side].then_some(element_bytes),
        )
    }

    /// The elements of a line of narrow floats, by "Packing formats of elements in Tensor and Shared memory".
    fn codes(&self, side: usize, bits: u32, line: &Line) -> Vec<u64> {
        if self.opcode.kind.packs_nibbles() {
            return elements(line, bits);
        }
        let position = |index: u32| {
            if side == 0 && self.opcode.a_in_tensor_memory {
                // Each has a byte, and four bits lie in the middle of it.
                8 * index + if bits == 4 { 2 } else { 0 }
            } else {
                // Each 16 are packed, and then padded to a unit.
                let per_unit = GROUP_TERMS as u32;
                index / per_unit * 8 * UNIT_BYTES as u32 + index % per_unit * bits
            }
        };
        (0..LINE_BYTES).map(|index| bits_at(line, position(index), bits)).collect()
    }

    /// Each quarter of the lanes has its own copy of the scale factors, with those of 32 lines in a column.
    fn scales(
        &self,
        context: &mut Context,
        thread: &Thread,
        row: usize,
        column: usize,
    ) -> Result<Option<narrow_sum::Scales>> {
        let Some((format, first_bytes)) = self.form.scale else { return Ok(None) };
        let [a_base, a_offset, b_base, b_offset, ..] = self.operands.scales_or_mask;
        let quarter = row as u32 / WARP_SIZE;
        let mut word = |address: [u64; 2], line: usize, first_byte: u32| {
            let line = line as u32;
            let lane = quarter * WARP_SIZE + line % WARP_SIZE;
            let first = Cell::at(self.d.rank, address);
            read(context, thread, Cell { lane, column: first.column + line / WARP_SIZE, ..first })
                .map(|word| word >> (8 * first_byte))
        };
        let words = [
            word([a_base, a_offset], row, first_bytes[0])?,
            word([b_base, b_offset], column, first_bytes[1])?,
        ];
        Ok(Some(narrow_sum::Scales { format, words, count: self.opcode.scales.into() }))
    }

    /// By `disable-output-lane`.
    fn is_disabled(&self, cell: Cell) -> bool {
        let first_word = if self.opcode.is_paired { cell.rank % 2 * 4 } else { 0 };
        let mask = self.operands.scales_or_mask[first_word + (cell.lane / WARP_SIZE) as usize];
        self.form.scale.is_none() && mask >> (cell.lane % WARP_SIZE) & 1 == 1
    }

    /// `add` takes an element's row, its column and its addend.
    fn update(
        &self,
        context: &mut Context,
        thread: &Thread,
        add: impl Fn(&mut Context, &Thread, usize, usize, u64) -> Result<u64>,
    ) -> Result<()> {
        let bits = if self.form.sum == MatrixElement::F16 { 16 } else { 32 };
        for row in 0..self.form.rows {
            for column in 0..self.form.columns {
                let cell = self.cell(row, column);
                if self.is_disabled(cell) {
                    continue;
                }
                let addend = if self.operands.accumulates != 0 { read(context, thread, cell)? } else { 0 };
                let sum = add(context, thread, row, column, low(addend, bits))?;
                write(context, thread, cell, low(sum, bits))?;
            }
        }
        Ok(())
    }
}
