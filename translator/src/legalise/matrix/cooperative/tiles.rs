//! Cuts a product into those that the target has. What is too small for one is padded.

use super::super::batches::as_product;
use super::super::layout::{COLUMN, ROW, run_length};
use crate::ir::{Arrangement, Builder, Cooperative, Function, MatrixType, Op, Product, Type, Value, rewrite};
use crate::ptx::{Fragment, MatrixElement, Role};
use crate::target::MatrixSums;
use crate::{Capability, Math, Target};

/// The rows of a *unit*: the part of a matrix of which each lane holds one run of neighbours. In B, its columns.
pub const UNIT_LINES: u32 = 8;

/// The types of the product that the target has.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub capability: Capability,
    left: MatrixType,
    right: MatrixType,
    pub sum: MatrixType,
}

impl Tiling {
    pub fn new(product: Product, math: Math, target: &Target) -> Option<Tiling> {
        use MatrixElement::*;
        // Vulkan leaves the order and the precision of a float sum to the device.
        let sums = match (product.elements, math) {
            ([S8, S8, S32, S32] | [U8, U8, S32, S32], _) => MatrixSums::Integer,
            ([F16, F16, F32, F32], Math::Fast) => MatrixSums::Single,
            ([F16, F16, F16, F16], Math::Fast) => MatrixSums::Half,
            _ => return None,
        };
        let mut offered =
            Capability::MATRIX_PRODUCTS.iter().filter(|kind| target.capabilities.contains(&kind.capability));
        let kind = offered.find(|kind| kind.sums == sums).filter(|_| product.quad_pairs.is_none())?;
        let [m, n, k] = kind.size;
        let [factor, .., sum] = product.elements;
        let matrix = |role, element, size| MatrixType { role, element, is_signed: factor == S8, size };
        Some(Tiling {
            capability: kind.capability,
            left: matrix(Role::A, factor, [m, k]),
            right: matrix(Role::B, factor, [k, n]),
            sum: matrix(Role::Sum, sum, [m, n]),
        })
    }

    /// Whether a second product of this size would fit beside the first.
    pub fn is_half_empty(self, product: Product) -> bool {
        let [_, n, _] = product.size;
        u16::from(self.sum.size[COLUMN]) == 2 * n
    }
}

/// A part of a fragment's matrix, which may reach past its edges.
#[derive(Clone, Copy)]
pub struct Tile {
    pub ty: MatrixType,
    /// Its first row and column.
    pub origin: [u32; 2],
}

impl Tile {
    /// Those that cover a fragment.
    pub fn all(ty: MatrixType, fragment: Fragment) -> impl Iterator<Item = Tile> {
        let starts = move |axis: usize| (0..fragment.size()[axis]).step_by(ty.size[axis].into());
        starts(ROW).flat_map(move |row| starts(COLUMN).map(move |column| Tile { ty, origin: [row, column] }))
    }

    /// For each of its words, which of the fragment's that is, unless it lies outside.
    pub fn words_in(self, fragment: Fragment) -> Vec<Option<usize>> {
        let Unit { height, width, words } = Unit::of(fragment);
        let [rows, columns] = fragment.size();
        let word = |index: usize| {
            let [row, column] = unit_origin(self.ty.fragment(), index);
            let row = self.origin[ROW] + row;
            let column = self.origin[COLUMN] + column;
            let number = column / width * (rows / height) + row / height;
            (row < rows && column < columns).then_some(number as usize * words + index % words)
        };
        (0..self.ty.fragment().words()).map(word).collect()
    }
}

/// The size of a unit.
struct Unit {
    height: u32,
    width: u32,
    /// How many a lane holds of it.
    words: usize,
}

impl Unit {
    fn of(fragment: Fragment) -> Unit {
        let run = run_length(fragment);
        // The four lanes of a quad share a line.
        let line = 4 * run;
        let (height, width) = if fragment.role == Role::B { (line, UNIT_LINES) } else { (UNIT_LINES, line) };
        Unit { height, width, words: (run * fragment.element.bits() / 32) as usize }
    }
}

/// The first row and column of the unit that a word belongs to. Units are numbered down, and then across.
pub fn unit_origin(fragment: Fragment, word: usize) -> [u32; 2] {
    let Unit { height, width, words } = Unit::of(fragment);
    let number = (word / words) as u32;
    let units_down = fragment.size()[ROW] / height;
    [number % units_down * height, number / units_down * width]
}

/// An instruction that gathers a matrix, with its words. One that only pads the matrix is None, and may be anything.
pub struct Gather {
    pub value: Value,
    pub words: Vec<Option<Value>>,
}

impl Gather {
    pub fn new(b: &mut Builder, ty: MatrixType, words: Vec<Option<Value>>) -> Gather {
        let args: Vec<_> = words.iter().map(|word| word.unwrap_or(b.word(0))).collect();
        let op = Op::Cooperative(Cooperative::Gather(Arrangement::Fragment));
        Gather { value: b.emit(op, Type::Matrix(ty), &args), words }
    }
}

pub fn scatter(b: &mut Builder, matrix: Value) -> Vec<Value> {
    let ty = b.f.ty(matrix).as_matrix().expect("only a matrix is scattered");
    let words =
        b.emit(Op::Cooperative(Cooperative::Scatter), Type::of_words(ty.fragment().words()), &[matrix]);
    b.scalars(words)
}

/// Replaces each product that has a tiling, and gives the gathers of their operands.
pub fn multiply_tiles(f: &mut Function, tiling: impl Fn(Product) -> Option<Tiling>) -> Vec<Gather> {
    let mut gathers = Vec::new();
    rewrite(f, |b, value| {
        let product = as_product(b.f, value)?;
        let Tiling { left, right, sum, .. } = tiling(product)?;
        let args = b.f.args(value).to_vec();
        let [left_words, right_words, addend_words] = product.operands(&args);
        let [left_fragment, right_fragment, addend_fragment, result_fragment] = product.fragments();
        let [_, _, depth] = product.size;
        let tile_depth = left.size[COLUMN];
        let zero = b.word(0);
        let mut gather = |b: &mut Builder, fragment: Fragment, words: &[Value], tile: Tile| {
            // Padding in A or B may be multiplied into a wanted sum, if it lies along `k`.
            let must_be_zero = tile.ty.role != Role::Sum && u16::from(tile_depth) > depth;
            let padding = must_be_zero.then_some(zero);
            let indices = tile.words_in(fragment).into_iter();
            let words = indices.map(|index| index.map(|index| words[index]).or(padding)).collect();
            gathers.push_mut(Gather::new(b, tile.ty, words)).value
        };

        let mut results = vec![zero; result_fragment.words()];
        for tile in Tile::all(sum, result_fragment) {
            let [row, column] = tile.origin;
            let mut total = gather(b, addend_fragment, addend_words, tile);
            for k in (0..depth.into()).step_by(tile_depth.into()) {
                let x = gather(b, left_fragment, left_words, Tile { ty: left, origin: [row, k] });
                let y = gather(b, right_fragment, right_words, Tile { ty: right, origin: [k, column] });
                total = b.emit(Op::Cooperative(Cooperative::MultiplyAdd), Type::Matrix(sum), &[x, y, total]);
            }
            for (index, word) in tile.words_in(result_fragment).into_iter().zip(scatter(b, total)) {
                if let Some(index) = index {
                    results[index] = word;
                }
            }
        }
        Some(results)
    });
    gathers
}
