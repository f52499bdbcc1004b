//! `tcgen05.mma`, as loops over the elements of the result.
//!
//! One thread issues a whole product. The lanes that are with it and have the same operands are its *helpers*, and each
//! takes a share of the elements. A *chain* is the products that follow each other under one guard, with one form and
//! one result. They share their code, and each element belongs to the same lane in all of them.

use cranelift_entity::EntitySet;

use super::narrow_sum::{self, NarrowLine, Scales};
use super::product::{Arithmetic, convert};
use super::{count_rolled, own_lane, select_member, sign_bits};
use crate::Math;
use crate::analysis::Cfg;
use crate::descriptor::Descriptor;
use crate::ir::{
    ALL_LANES, Builder, Class, Float, FloatOp, Function, Issued, Lanes, Matrix, Op, Product, Type, Unary,
    Value, Warp, rewrite,
};
use crate::ptx::{Format, LINE_BYTES, MatrixElement, ProductKind, TENSOR_LANES, TensorProduct};
use crate::tensor_memory::{COLUMN_BYTES, Form, cell, cell_at, lane_and_column};

pub fn expand_issued(f: &mut Function, math: Math) {
    let continued = continued_products(f);
    let mut chain = Vec::new();
    rewrite(f, |b, value| {
        let Op::Matrix(Matrix::Issue(product)) = b.f.op(value) else { return None };
        chain.push(b.f.args(value).to_vec());
        if !continued.contains(value) {
            multiply_chain(b, product, &std::mem::take(&mut chain), math);
        }
        Some(Vec::new())
    });
}

/// Those that can wait for the next, which is of their chain.
fn continued_products(f: &Function) -> EntitySet<Value> {
    let key = |value: Value| {
        let Issued { issues, form, d, .. } = Issued::from_args(f.args(value));
        (f.op(value), issues, form, d)
    };
    let mut continued = EntitySet::new();
    for block in Cfg::new(f).order {
        let mut last = None;
        for &value in &f.blocks[block].code {
            if let Op::Matrix(Matrix::Issue(_)) = f.op(value) {
                continued.extend(last.replace(value).filter(|&last| key(last) == key(value)));
            } else if f.op(value).has_effect() {
                last = None;
            }
        }
    }
    continued
}

fn multiply_chain(b: &mut Builder, product: TensorProduct, chain: &[Vec<Value>], math: Math) {
    let first = Issued::from_args(&chain[0]);
    let team = Team::gather(b, first.issues, chain);
    b.when(team.has_work, |b| {
        team.sync(b);
        count_rolled(b, chain.len(), &[], |b, number, _| {
            let issued = Issued::from_args(&select_member(b, number, chain));
            let form = Form::new(b, product.kind, issued.form);
            let elements = b.mul(form.rows, form.columns);
            b.repeat(&[team.rank], |b, state| {
                b.emit(Op::KeepRolled, Type::Void, &[]);
                Element::new(b, product, issued, form, state[0]).update(b, math);
                let next = b.add(state[0], team.size);
                (b.below(next, elements), vec![next])
            });
            Vec::new()
        });
        team.sync(b);
    });
}

/// The lanes that make a chain's products.
struct Team {
    has_work: Value,
    mask: Value,
    size: Value,
    /// This lane's number among them.
    rank: Value,
}

impl Team {
    /// If several lanes issue at once, each works alone.
    fn gather(b: &mut Builder, issues: Value, chain: &[Vec<Value>]) -> Team {
        let mut operands: Vec<_> = chain.concat();
        operands.retain(|&value| b.f.ty(value) == Type::I32 && b.f.as_constant(value).is_none());
        operands.iter_mut().for_each(|operand| *operand = root(b.f, *operand));
        operands.sort();
        operands.dedup();

        let everyone = b.word(ALL_LANES);
        let issuers = b.warp(Warp::Vote(Lanes::Converged), &[everyone, issues]);
        let count = b.unary(Unary::CountOnes, issuers);
        let mut helps = b.eq(count, 1);
        let lane = own_lane(b);
        let top = b.unary(Unary::TopBit, issuers);
        let issuer = b.select(helps, top, lane);
        let meeting = b.warp(Warp::Meet(Lanes::Converged), &[&[everyone], &operands[..]].concat());
        for (index, &own) in (0..).zip(&operands) {
            let index = b.word(index);
            let theirs = b.warp(Warp::Peek, &[meeting, index, issuer]);
            let agrees = b.eq(own, theirs);
            helps = b.and(helps, agrees);
        }
        let helpers = b.warp(Warp::Vote(Lanes::Converged), &[everyone, helps]);

        let one = b.word(1);
        let own_bit = b.shl(one, lane);
        let mask = b.select(helps, helpers, own_bit);
        let lower_bits = b.sub(own_bit, 1);
        let earlier = b.and(mask, lower_bits);
        Team {
            has_work: b.or(helps, issues),
            mask,
            size: b.unary(Unary::CountOnes, mask),
            rank: b.unary(Unary::CountOnes, earlier),
        }
    }

    /// Only the issuer need have waited for the factors, and only it will commit the result.
    fn sync(&self, b: &mut Builder) {
        b.warp(Warp::Sync(Lanes::Masked), &[self.mask]);
    }
}

fn select_word(b: &mut Builder, number: Value, words: &[Value]) -> Value {
    let members: Vec<_> = words.iter().map(|&word| vec![word]).collect();
    select_member(b, number, &members)[0]
}

/// The word that an operand follows from by arithmetic with constants. The descriptors of a chain have few of those.
fn root(f: &Function, operand: Value) -> Value {
    let only_argument = |&value: &Value| {
        let mut variable =
            f.args(value).iter().map(|&arg| f.resolve(arg)).filter(|&arg| f.as_constant(arg).is_none());
        let first = variable.next().filter(|_| f.op(value).class() == Class::Arithmetic)?;
        variable.next().is_none().then_some(first)
    };
    let words = std::iter::successors(Some(operand), only_argument).filter(|&value| f.ty(value) == Type::I32);
    words.last().unwrap_or(operand)
}

/// One element of a product's result.
#[derive(Clone, Copy)]
struct Element {
    product: TensorProduct,
    issued: Issued,
    form: Form,
    /// Which block of a pair holds it, and its row among that block's.
    block: Value,
    row: Value,
    column: Value,
    /// The lane of tensor memory that has it, and the columns there from the result's first.
    lane: Value,
    distance: Value,
}

impl Element {
    /// Elements are numbered down the columns, as tensor memory lies.
    fn new(b: &mut Builder, product: TensorProduct, issued: Issued, form: Form, index: Value) -> Element {
        let own_rows = b.shr(form.rows, u64::from(product.is_paired));
        let last_row = b.sub(own_rows, 1);
        let row = b.and(index, last_row);
        let row_bits = b.unary(Unary::TopBit, own_rows);
        let rest = b.shr(index, row_bits);
        let block = b.and(rest, u64::from(product.is_paired));
        let column = b.shr(rest, u64::from(product.is_paired));
        let whole = Element { product, issued, form, block, row, column, lane: row, distance: column };

        let [lane, distance] = if product.is_paired { whole.folded(b) } else { [whole.spread(b), column] };
        let is_whole = b.eq(own_rows, u64::from(TENSOR_LANES));
        Element {
            lane: b.select(is_whole, row, lane),
            distance: b.select(is_whole, column, distance),
            ..whole
        }
    }

    /// Its lane if a lone block has 64 rows: each quarter of the lanes has 16, in the half that the address names.
    fn spread(self, b: &mut Builder) -> Value {
        let [named_lane, _] = lane_and_column(b, self.issued.d);
        let half = b.and(named_lane, 16);
        let in_half = b.and(self.row, 15);
        let sixteens = b.xor(self.row, in_half);
        let quarter = b.shl(sixteens, 1);
        let in_quarter = b.or(half, in_half);
        b.or(quarter, in_quarter)
    }

    /// Its lane and distance if a block of a pair has 64 rows: the later half of the columns lies below the earlier.
    fn folded(self, b: &mut Builder) -> [Value; 2] {
        let [half, in_half] = self.half_of_columns(b);
        let below = b.mul(half, u64::from(TENSOR_LANES / 2));
        [b.or(below, self.row), in_half]
    }

    /// Which half of the columns it is in, and its column there.
    fn half_of_columns(self, b: &mut Builder) -> [Value; 2] {
        let width = b.shr(self.form.columns, 1);
        let is_earlier = b.below(self.column, width);
        let is_later = b.not(is_earlier);
        let skipped = b.bits_if(is_later, Type::I32, width);
        [b.bits_if(is_later, Type::I32, 1), b.sub(self.column, skipped)]
    }

    /// The control address of a cell in a lane of its block, so many columns after that of an address.
    fn cell(self, b: &mut Builder, address: Value, lane: Value, columns: Value) -> Value {
        let [_, first] = lane_and_column(b, address);
        let column = b.add(first, columns);
        let origin = select_word(b, self.block, &self.issued.tensor_origins);
        cell_at(b, origin, lane, column)
    }

    fn update(self, b: &mut Builder, math: Math) {
        let is_enabled = self.is_enabled(b);
        b.when(is_enabled, |b| {
            let address = self.cell(b, self.issued.d, self.lane, self.distance);
            let before = b.load(cell(), address);
            let accumulates = b.ne(self.issued.accumulates, 0);
            let addend = b.bits_if(accumulates, Type::I32, before);
            let sum = self.add_products(b, addend, math);
            b.store(cell(), address, &[sum]);
        });
    }

    /// Whether `disable-output-lane` leaves its lane alone.
    fn is_enabled(self, b: &mut Builder) -> Value {
        if self.product.kind.is_scaled() {
            return b.boolean(true);
        }
        let quarter = b.shr(self.lane, 5);
        let of_earlier_block = b.shl(self.block, 2);
        let word = b.or(of_earlier_block, quarter);
        let mask = select_word(b, word, &self.issued.scales_or_mask);
        let in_quarter = b.and(self.lane, 31);
        let one = b.word(1);
        let bit = b.shl(one, in_quarter);
        let disabled = b.and(mask, bit);
        b.eq(disabled, 0)
    }

    /// The words of its row of A, and of its column of B. `bits` is the size of an element that may be transposed.
    fn lines(self, b: &mut Builder, bits: Option<u32>) -> [Vec<Value>; 2] {
        let in_shared =
            |b: &mut Builder, words: [Value; 2], [block, line]: [Value; 2], is_transposed: Value| {
                let origin = select_word(b, block, &self.issued.shared_origins);
                let descriptor = Descriptor::new(b, origin, words);
                let load = |b: &mut Builder, transposed| {
                    descriptor.load_lines(b, line, 1, bits.unwrap_or(32), transposed).concat()
                };
                let is_transposed = if bits.is_some() { is_transposed } else { b.boolean(false) };
                b.if_else(is_transposed, |b| load(b, true), |b| load(b, false))
            };
        let row = if self.product.a_in_tensor_memory {
            let zero = b.word(0);
            let first = self.cell(b, self.issued.a[0], self.lane, zero);
            let load = |word: u32| {
                let address = b.add(first, u64::from(word) * COLUMN_BYTES);
                b.load(cell(), address)
            };
            (0..LINE_BYTES / 4).map(load).collect()
        } else {
            in_shared(b, self.issued.a, [self.block, self.row], self.form.transposes[0])
        };
        let column = if self.product.is_paired { self.half_of_columns(b) } else { [self.block, self.column] };
        [row, in_shared(b, self.issued.b, column, self.form.transposes[1])]
    }

    fn add_products(self, b: &mut Builder, addend: Value, math: Math) -> Value {
        use MatrixElement::{Bf16, F16, F32, Tf32};
        match self.product.kind {
            ProductKind::F16 => {
                let lines = self.lines(b, Some(16));
                let add = |b: &mut Builder, factor, sum| {
                    vec![self.add_floats(b, [factor, sum], &lines, addend, math)]
                };
                let is_f16 = b.eq(self.form.types[0], 0);
                let add_singles =
                    |b: &mut Builder| b.if_else(is_f16, |b| add(b, F16, F32), |b| add(b, Bf16, F32));
                b.if_else(self.form.has_half_sums, |b| add(b, F16, F16), add_singles)[0]
            }
            ProductKind::Tf32 => {
                let lines = self.lines(b, None);
                self.add_floats(b, [Tf32, F32], &lines, addend, math)
            }
            ProductKind::I8 => self.add_integers(b, addend),
            ProductKind::F8f6f4 | ProductKind::Mxf8f6f4 | ProductKind::Mxf4 | ProductKind::Mxf4nvf4 => {
                self.add_narrow_floats(b, addend, math)
            }
        }
    }

    fn add_floats(
        self,
        b: &mut Builder,
        [factor, sum]: [MatrixElement; 2],
        [row, column]: &[Vec<Value>; 2],
        addend: Value,
        math: Math,
    ) -> Value {
        let mut addend = b.extend_from(addend, sum.bits(), false);
        if self.product.sum_shift > 0 {
            let single = convert(b, sum, MatrixElement::F32, addend);
            let scale = b.word(Format::F32.power_of_two(-i32::from(self.product.sum_shift)));
            let scaled = b.float(Float::new(FloatOp::Multiply, Format::F32), &[single, scale]);
            addend = convert(b, MatrixElement::F32, sum, scaled);
        }
        let flips = b.bits_if(self.form.negates, Type::I32, sign_bits(factor.bits()));
        let row: Vec<_> = row.iter().map(|&word| b.xor(word, flips)).collect();

        let arithmetic = Arithmetic::new(Product::of_line([factor, factor, sum]), math);
        let carried = convert(b, sum, arithmetic.carried, addend);
        let total = arithmetic.add_group(b, carried, &row, column);
        convert(b, arithmetic.carried, sum, total)
    }

    fn add_integers(self, b: &mut Builder, addend: Value) -> Value {
        let [row, column] = self.lines(b, Some(8));
        let dots = |b: &mut Builder, are_signed: [bool; 2]| {
            let mut total = b.word(0);
            for (&x, &y) in row.iter().zip(&column) {
                let terms = b.dot4(x, y, are_signed);
                total = b.add(total, terms);
            }
            vec![total]
        };
        let [a_is_signed, b_is_signed] = self.form.types.map(|code| b.ne(code, 0));
        let by_b = |b: &mut Builder, a_signed: bool| {
            b.if_else(b_is_signed, |b| dots(b, [a_signed, true]), |b| dots(b, [a_signed, false]))
        };
        let products = b.if_else(a_is_signed, |b| by_b(b, true), |b| by_b(b, false))[0];

        // A sum has overflowed if its sign is neither term's.
        let wrapped = b.add(products, addend);
        let [first, second] = [products, addend].map(|term| b.xor(term, wrapped));
        let both = b.and(first, second);
        let overflows = b.less(both, 0);
        let clamps = b.and(overflows, self.form.saturates);
        let sign = b.sar(addend, 31);
        let limit = b.xor(sign, i32::MAX as u64);
        b.select(clamps, limit, wrapped)
    }

    fn add_narrow_floats(self, b: &mut Builder, addend: Value, math: Math) -> Value {
        let kind = self.product.kind;
        let [row, column] = self.lines(b, (!kind.packs_nibbles()).then_some(8));
        let lines = [
            NarrowLine { words: row, code: self.form.types[0], in_bytes: self.product.a_in_tensor_memory },
            NarrowLine { words: column, code: self.form.types[1], in_bytes: false },
        ];
        let scales = kind.is_scaled().then(|| self.scales(b));

        let between = |b: &mut Builder, from, to, sum: Value| {
            b.unless(self.form.has_half_sums, sum, |b| convert(b, from, to, sum))
        };
        let low_half = b.extend_from(addend, 16, false);
        let addend = b.select(self.form.has_half_sums, low_half, addend);
        let single = between(b, MatrixElement::F16, MatrixElement::F32, addend);
        let total = narrow_sum::add(b, kind, &lines, scales, self.form.negates, single, math);
        between(b, MatrixElement::F32, MatrixElement::F16, total)
    }

    /// Each quarter of the lanes has a copy of all scale factors, with those of 32 lines in a column.
    fn scales(self, b: &mut Builder) -> Scales {
        let [a_address, a_byte, b_address, b_byte, ..] = self.issued.scales_or_mask;
        let quarter = b.and(self.lane, !31);
        let words =
            [(a_address, a_byte, self.row), (b_address, b_byte, self.column)].map(|(address, byte, line)| {
                let in_quarter = b.and(line, 31);
                let lane = b.or(quarter, in_quarter);
                let column = b.shr(line, 5);
                let address = self.cell(b, address, lane, column);
                let word = b.load(cell(), address);
                let shift = b.shl(byte, 3);
                b.shr(word, shift)
            });
        Scales { words, count: self.product.scales.into(), are_powers: self.form.has_power_scales }
    }
}
