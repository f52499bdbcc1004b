//! A warp's part of a `wgmma`.
//!
//! For cooperative matrices it is split into what `ldmatrix` and `mma` would be. As scalars it needs no meeting unless A
//! is in registers, since each lane can read its own rows and columns. A *chain* is the products of one kind that follow
//! each other along `k`, and add to the same sums. Its code is one nest of loops, whatever its length and width.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::product::{Arithmetic, convert, elements, has_long_steps, to_single, words};
use super::{count_rolled, meet, own_lane, select_member, sign_bits};
use crate::Math;
use crate::analysis::Cfg;
use crate::descriptor::{Descriptor, shared_words};
use crate::ir::{Builder, Function, Matrix, Op, Product, Type, Value, Warp, rewrite};
use crate::ptx::{MatrixElement, WarpgroupProduct};

const WARP_ROWS: u16 = 16;
/// A *tile* has the warp's rows, and this many columns. A lane holds two neighbours in each of two of its rows.
const TILE_COLUMNS: u16 = 8;
const TILE_ELEMENTS: usize = 4;

fn as_warpgroup(f: &Function, value: Value) -> Option<WarpgroupProduct> {
    if let Op::Matrix(Matrix::Warpgroup(product)) = f.op(value) { Some(product) } else { None }
}

/// The `mma` that makes one tile.
fn tile_product(product: WarpgroupProduct) -> Product {
    Product::of_line([product.a, product.b, product.sum])
}

/// What a product multiplies.
struct Factors {
    product: WarpgroupProduct,
    /// The words of A, or those of its descriptor, and then those of B's.
    words: Vec<Value>,
    origin: Value,
    /// Which of the warpgroup's warps this is.
    warp: Value,
}

impl Factors {
    fn new(b: &mut Builder, product: WarpgroupProduct, args: &[Value]) -> Factors {
        let operands = product.operands(args);
        let mut words = Vec::new();
        for &operand in operands.a.iter().chain([operands.b]) {
            words.push(b.low_word(operand));
            if b.f.ty(operand) == Type::I64 {
                words.push(b.high_word(operand));
            }
        }
        Factors { product, words, origin: args[args.len() - 2], warp: args[args.len() - 1] }
    }

    fn a_descriptor(&self, b: &mut Builder) -> Descriptor {
        Descriptor::new(b, self.origin, [self.words[0], self.words[1]])
    }

    fn b_descriptor(&self, b: &mut Builder) -> Descriptor {
        let first = self.words.len() - 2;
        Descriptor::new(b, self.origin, [self.words[first], self.words[first + 1]])
    }

    fn first_row(&self, b: &mut Builder) -> Value {
        b.mul(self.warp, u64::from(WARP_ROWS))
    }

    /// Words of A, with the product's sign.
    fn signed(&self, b: &mut Builder, words: &[Value]) -> Vec<Value> {
        let flips = if self.product.negates { sign_bits(self.product.a.bits()) } else { 0 };
        words.iter().map(|&word| b.xor(word, flips)).collect()
    }

    /// The words of the two rows of A that a lane has sums in.
    fn own_rows(&self, b: &mut Builder) -> [Vec<Value>; 2] {
        let product = self.product;
        let lane = own_lane(b);
        let rows = if product.a_in_registers {
            // A quad holds a row: each half of it in one register of the four lanes.
            let meeting = meet(b, &self.words[..4]);
            let quad = b.and(lane, !3);
            [0, 1].map(|lower| {
                let peek = |word: u64| {
                    let register = b.word(word / 4 * 2 + lower);
                    let holder = b.or(quad, word % 4);
                    b.warp(Warp::Peek, &[meeting, register, holder])
                };
                (0..8).map(peek).collect()
            })
        } else {
            let descriptor = self.a_descriptor(b);
            let first = self.first_row(b);
            let quad = b.shr(lane, 2);
            let upper = b.or(first, quad);
            [0, 8].map(|below| {
                let row = b.or(upper, below);
                descriptor.load_lines(b, row, 1, product.a.bits(), product.transposes_a).concat()
            })
        };
        rows.map(|words| self.signed(b, &words))
    }
}

/// Replaces those products by loads of fragments and products of tiles, whose tiles pass a test.
pub fn split_into_tiles(f: &mut Function, is_wanted: impl Fn(Product) -> bool) {
    rewrite(f, |b, value| {
        let product = as_warpgroup(b.f, value).filter(|&product| is_wanted(tile_product(product)))?;
        let args = b.f.args(value).to_vec();
        let operands = product.operands(&args);
        // A branch and no selection, since the sums may become matrices.
        let zeros = vec![b.word(0); product.registers()];
        let addends = b.if_else(*operands.accumulates, |_| operands.sums.to_vec(), |_| zeros);
        let factors = Factors::new(b, product, &args);
        Some(multiply_tiles(b, &factors, &addends))
    });
}

fn multiply_tiles(b: &mut Builder, factors: &Factors, addends: &[Value]) -> Vec<Value> {
    let product = factors.product;
    // Each eight lanes point to the rows of one of four squares.
    let lane = own_lane(b);
    let is_odd_square = b.field(lane, 3, 1, false);
    let is_later_square = b.shr(lane, 4);

    let left = if product.a_in_registers {
        factors.words[..4].to_vec()
    } else {
        let descriptor = factors.a_descriptor(b);
        let first = factors.first_row(b);
        let below = b.shl(is_odd_square, 3);
        let square = Square { first_line: b.or(first, below), unit: is_later_square };
        square.load(b, descriptor, product.transposes_a, 4)
    };
    let left = factors.signed(b, &left);

    let descriptor = factors.b_descriptor(b);
    let tile = tile_product(product);
    let [.., sum] = tile.fragments();
    let beside = b.mul(is_later_square, u64::from(TILE_COLUMNS));
    let mut results = Vec::new();
    for (pair, addends) in (0..).zip(addends.chunks(2 * sum.words())) {
        let first_line = b.or(beside, pair * 2 * u64::from(TILE_COLUMNS));
        let tiles = addends.chunks(sum.words());
        let square = Square { first_line, unit: is_odd_square };
        let rights = square.load(b, descriptor, product.transposes_b, 2 * tiles.len());
        for (right, addends) in rights.chunks(2).zip(tiles) {
            results.extend(b.matrix(Matrix::Product(tile), sum.words(), &[&left, right, addends].concat()));
        }
    }
    results
}

/// One unit of each of eight lines, of which `ldmatrix` gives a lane one word.
struct Square {
    first_line: Value,
    unit: Value,
}

impl Square {
    /// Loads `count` squares, of which this is the one that the lane points to a row of.
    fn load(self, b: &mut Builder, descriptor: Descriptor, transpose: bool, count: usize) -> Vec<Value> {
        let lane = own_lane(b);
        let row = b.and(lane, 7);
        let address = if transpose {
            // Only factors of 16 bits are transposed.
            let first_k = b.shl(self.unit, 3);
            let k = b.or(first_k, row);
            let byte = b.shl(self.first_line, 1);
            descriptor.across(b, k, byte)
        } else {
            let line = b.or(self.first_line, row);
            descriptor.unit(b, line, self.unit)
        };
        b.matrix(Matrix::LoadRows { transpose, access: shared_words(1) }, count, &[address])
    }
}

/// Turns all that are left into scalars.
pub fn expand_chains(f: &mut Function, math: Math) {
    let continued = continued_products(f);
    let mut chain = Vec::new();
    rewrite(f, |b, value| {
        let product = as_warpgroup(b.f, value)?;
        let args = b.f.args(value).to_vec();
        let operands = product.operands(&args);
        let addend = |&sum: &Value| b.bits_if(*operands.accumulates, Type::I32, sum);
        let addends: Vec<_> = operands.sums.iter().map(addend).collect();
        let factors = Factors::new(b, product, &args);
        chain.push(factors.words.clone());
        // The first product's addends are passed on untouched to the last, which makes the whole chain.
        if continued.contains(value) {
            return Some(addends);
        }
        Some(multiply_chain(b, factors, &std::mem::take(&mut chain), &addends, math))
    });
}

/// Those whose results only the next one uses, as its addends, with no effect between the two.
fn continued_products(f: &Function) -> EntitySet<Value> {
    let order = Cfg::new(f).order;
    let mut uses = SecondaryMap::<Value, u32>::new();
    for used in f.uses_in(&order) {
        uses[used] += 1;
    }
    let continues = |next: Value, product: WarpgroupProduct, last: Value| {
        let operands = product.operands(f.args(next));
        let is_result =
            |(index, &sum)| f.op(sum) == Op::Extract(index) && f.args(sum) == [last] && uses[sum] == 1;
        f.op(next) == f.op(last)
            && f.as_constant(*operands.accumulates) == Some(1)
            && (0..).zip(operands.sums).all(is_result)
    };

    let mut continued = EntitySet::new();
    for block in order {
        let mut last = None;
        for &value in &f.blocks[block].code {
            if let Some(product) = as_warpgroup(f, value) {
                continued.extend(last.replace(value).filter(|&last| continues(value, product, last)));
            } else if f.op(value).has_effect() {
                last = None;
            }
        }
    }
    continued
}

/// `chain` has the words of each product's factors. In all else they are like the `last`.
fn multiply_chain(
    b: &mut Builder,
    last: Factors,
    chain: &[Vec<Value>],
    addends: &[Value],
    math: Math,
) -> Vec<Value> {
    let product = last.product;
    let tile = tile_product(product);
    let carried = Arithmetic::new(tile, math).carried;
    let addends = elements(b, product.sum, addends);
    let sums: Vec<_> = addends.into_iter().map(|addend| convert(b, product.sum, carried, addend)).collect();

    let sums = count_rolled(b, chain.len(), &sums, |b, number, sums| {
        let factors = Factors { words: select_member(b, number, chain), ..last };
        let rows = factors.own_rows(b);
        let columns = Columns { product, descriptor: factors.b_descriptor(b) };
        if has_long_steps(tile, math) {
            columns.add_by_elements(b, &rows, sums)
        } else {
            columns.add_by_tiles(b, rows, sums)
        }
    });

    let results: Vec<_> = sums.into_iter().map(|sum| convert(b, carried, product.sum, sum)).collect();
    words(b, product.sum, &results)
}

/// B. Each step of a loop over it takes the first of the sums, and puts them last.
struct Columns {
    product: WarpgroupProduct,
    descriptor: Descriptor,
}

impl Columns {
    /// `count` of a lane's two columns in a tile, from the `first`.
    fn load(&self, b: &mut Builder, tile: Value, first: Value, count: u32) -> Vec<Vec<Value>> {
        let lane = own_lane(b);
        let in_quad = b.and(lane, 3);
        let pair = b.shl(in_quad, 1);
        let in_tile = b.or(pair, first);
        let tile_start = b.mul(tile, u64::from(TILE_COLUMNS));
        let column = b.or(tile_start, in_tile);
        self.descriptor.load_lines(b, column, count, self.product.b.bits(), self.product.transposes_b)
    }

    /// With the bits of tensor cores, which add a whole line at once.
    fn add_by_elements(&self, b: &mut Builder, rows: &[Vec<Value>; 2], sums: &[Value]) -> Vec<Value> {
        let arithmetic = Arithmetic::new(tile_product(self.product), Math::Exact);
        count_rolled(b, sums.len(), sums, |b, index, sums| {
            let tile = b.shr(index, u64::from(TILE_ELEMENTS.ilog2()));
            let is_lower = b.field(index, 1, 1, false);
            let is_odd = b.and(index, 1);
            let row = select_member(b, is_lower, rows);
            let column = self.load(b, tile, is_odd, 1).concat();
            let sum = arithmetic.add_group(b, sums[0], &row, &column);
            [&sums[1..], &[sum]].concat()
        })
    }

    /// For integers, and for floats under `fast`.
    fn add_by_tiles(&self, b: &mut Builder, mut rows: [Vec<Value>; 2], sums: &[Value]) -> Vec<Value> {
        let mut tile = tile_product(self.product);
        if self.product.sum != MatrixElement::S32 {
            // The rows are converted once, outside the loop.
            for row in &mut rows {
                let narrow = elements(b, self.product.a, row);
                *row = narrow.into_iter().map(|element| to_single(b, self.product.a, element)).collect();
            }
            tile.elements[0] = MatrixElement::F32;
        }
        let arithmetic = Arithmetic::new(tile, Math::Fast);
        let zero = b.word(0);
        count_rolled(b, sums.len() / TILE_ELEMENTS, sums, |b, tile, sums| {
            let columns = self.load(b, tile, zero, 2);
            let add =
                |index: usize| arithmetic.add_group(b, sums[index], &rows[index / 2], &columns[index % 2]);
            sums[TILE_ELEMENTS..].iter().copied().chain((0..TILE_ELEMENTS).map(add)).collect()
        })
    }
}
