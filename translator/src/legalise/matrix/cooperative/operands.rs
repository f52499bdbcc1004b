//! Finds a matrix that holds a gather's words already, or that can be had without them.
//!
//! | the words are | the matrix is |
//! | --- | --- |
//! | scattered from a matrix | that matrix |
//! | one constant | a constant |
//! | loaded by `wmma.load` or `ldmatrix` | loaded from the same place |
//! | the same arithmetic on whole matrices | see [`super::elementwise`] |
//! | a block's parameters | a parameter, and each edge gathers its arguments |
//!
//! Likewise `wmma.store` stores the matrix that its words come from. Whatever is no longer used is left as dead code.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::super::layout::major_and_minor;
use super::lane_offsets::LaneOffsets;
use super::rows::Rows;
use super::tiles::{Gather, Tile, scatter};
use crate::analysis::{Cfg, Divergence};
use crate::ir::{
    Access, Arrangement, Binary, Block, Builder, Cooperative, Exit, Function, Matrix, MatrixType, Op, Stored,
    Type, Unary, Value, low_bits,
};
use crate::passes::ssa;
use crate::ptx::Role;

/// What Vulkan asks of the address and the stride of a matrix, in bytes.
pub const ALIGNMENT: u32 = 16;
/// How far the terms of an address or a stride are followed.
const TERM_DEPTH: u32 = 6;

/// Where an instruction or a parameter is.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub block: Option<Block>,
    /// Counts the instructions of the function.
    pub position: u32,
    /// Counts the blocks and the effects before it. Two loads that agree in this see the same memory.
    pub epoch: u32,
}

type Build = Box<dyn FnOnce(&mut Builder) -> Value>;

/// The state of the search. New code is held back until [`Finder::finish`], so that places stay true meanwhile.
pub struct Finder<'a> {
    pub f: &'a mut Function,
    cfg: Cfg,
    pub divergence: &'a Divergence,
    pub places: SecondaryMap<Value, Place>,
    lane_offsets: LaneOffsets,
    /// The gathers that are yet to be looked at.
    work: Vec<Gather>,
    found: FxHashMap<(MatrixType, Vec<Option<Value>>), Value>,
    /// The new code that goes before an instruction, with what stands for its result until then.
    before: FxHashMap<Value, Vec<(Value, Build)>>,
    /// The new parameters that are sums, with the words that each stands for.
    sums: Vec<(Value, Vec<Option<Value>>)>,
    /// The gathers and the stores that have been replaced.
    replaced: EntitySet<Value>,
}

pub fn avoid_gathers(
    f: &mut Function,
    gathers: Vec<Gather>,
    sum_types: &[MatrixType],
    divergence: &Divergence,
) {
    // What depends on the lane alone is computed in a block of its own, outside all loops.
    let mut b = Builder::new(f, f.entry);
    let first = b.start_anew();
    b.finish(Exit::jump(first), first);

    let cfg = Cfg::new(f);
    let code: Vec<_> = f.code_of(&cfg.order).collect();
    let mut finder = Finder {
        places: places(f, &cfg),
        lane_offsets: LaneOffsets::new(f, &cfg, divergence),
        f,
        cfg,
        divergence,
        work: gathers,
        found: FxHashMap::default(),
        before: FxHashMap::default(),
        sums: Vec::new(),
        replaced: EntitySet::new(),
    };
    finder.work.reverse();
    finder.replace_gathers();
    for value in code {
        if let Op::Matrix(Matrix::Store(stored, access)) = finder.f.op(value)
            && let Some(&ty) = sum_types.iter().find(|ty| ty.element == stored.element)
        {
            finder.store(value, stored, access, ty);
        }
    }
    finder.replace_gathers();
    finder.finish();
}

fn places(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, Place> {
    let mut places = SecondaryMap::new();
    let mut next = Place::default();
    for &block in &cfg.order {
        next.block = Some(block);
        next.epoch += 1;
        for value in f.defined_in(block) {
            next.position += 1;
            next.epoch += u32::from(f.op(value).has_effect());
            places[value] = next;
        }
    }
    places
}

/// The instruction that a word comes from, and which of its words it is.
#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    pub instruction: Value,
    pub index: usize,
}

pub fn source(f: &Function, word: Value) -> Source {
    match f.op(word) {
        Op::Extract(index) => Source { instruction: f.args(word)[0], index: index.into() },
        _ => Source { instruction: word, index: 0 },
    }
}

impl Finder<'_> {
    fn replace_gathers(&mut self) {
        while let Some(Gather { value, words }) = self.work.pop() {
            let ty = self.f.ty(value).as_matrix().expect("a gather gives a matrix");
            if let Some(matrix) = self.find(ty, &words) {
                self.f.alias(value, matrix);
                self.replaced.insert(value);
            }
        }
    }

    /// The matrix is available wherever the words are.
    pub fn find(&mut self, ty: MatrixType, words: &[Option<Value>]) -> Option<Value> {
        let key = (ty, words.to_vec());
        if let Some(&known) = self.found.get(&key) {
            return Some(known);
        }
        let first = words[0].expect("padding comes last");
        let origin = source(self.f, first).instruction;
        let matrix = match self.f.op(origin) {
            Op::Const(bits) => self.constant(ty, words, bits),
            Op::Parameter => self.parameter(ty, words, self.places[first].block?),
            Op::Cooperative(Cooperative::Scatter) => self.scattered(ty, words, origin),
            Op::Matrix(Matrix::Load(stored, access)) => self.load(ty, words, origin, stored, access),
            Op::Matrix(Matrix::LoadRows { .. }) => self.load_rows(ty, words),
            _ => self.elementwise(ty, words),
        }?;
        self.found.insert(key, matrix);
        Some(matrix)
    }

    /// Whether all lanes have the same value. The words of a product are newer than the analysis.
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.divergence.values.contains(value)
            && self.f.op(source(self.f, value).instruction) != Op::Cooperative(Cooperative::Scatter)
    }

    fn constant(&mut self, ty: MatrixType, words: &[Option<Value>], bits: u64) -> Option<Value> {
        let element_mask = low_bits(ty.element.bits());
        let one_in_each_element = low_bits(32) / element_mask;
        let repeats = bits == (bits & element_mask) * one_in_each_element;
        let are_equal = words.iter().flatten().all(|&word| Some(word) == words[0]);
        (repeats && are_equal).then(|| self.f.constant(Type::Matrix(ty), bits))
    }

    fn scattered(&self, ty: MatrixType, words: &[Option<Value>], scatter: Value) -> Option<Value> {
        let matrix = self.f.args(scatter)[0];
        let is_in_place = |(index, word): (usize, &Option<Value>)| {
            word.is_none_or(|word| source(self.f, word) == Source { instruction: scatter, index })
        };
        (self.f.ty(matrix) == Type::Matrix(ty) && words.iter().enumerate().all(is_in_place)).then_some(matrix)
    }

    /// Adds a parameter for the whole matrix. Its arguments are new gathers, which are looked at in turn.
    fn parameter(&mut self, ty: MatrixType, words: &[Option<Value>], block: Block) -> Option<Value> {
        let predecessors = self.cfg.predecessors[block].clone();
        if predecessors.iter().any(|&from| self.divergence.exits.contains(from)) {
            return None;
        }
        let parameters = &self.f.blocks[block].parameters;
        let index_of = |word: &Option<Value>| match word {
            Some(word) => parameters.iter().position(|parameter| parameter == word).map(Some),
            None => Some(None),
        };
        let indices: Vec<_> = words.iter().map(index_of).collect::<Option<_>>()?;
        // Other factors must be gathered anyway, which is best left until they are needed.
        let is_loaded = |(arg, parameter)| {
            Some(parameter) == words[0] && matches!(self.f.op(source(self.f, arg).instruction), Op::Matrix(_))
        };
        if ty.role != Role::Sum && !self.f.passed_from(&predecessors).any(is_loaded) {
            return None;
        }

        let matrix = self.f.new_parameter(block, Type::Matrix(ty));
        self.places[matrix].block = Some(block);
        for from in predecessors {
            let mut exit = std::mem::take(&mut self.f.blocks[from].exit);
            for edge in exit.edges_mut().iter_mut().filter(|edge| edge.target == block) {
                let args = indices.iter().map(|index| index.map(|index| edge.args[index])).collect();
                let gather = Gather::new(&mut Builder::new(self.f, from), ty, args);
                edge.args.push(gather.value);
                self.work.push(gather);
            }
            self.f.blocks[from].exit = exit;
        }
        if ty.role == Role::Sum {
            self.sums.push((matrix, words.to_vec()));
        }
        Some(matrix)
    }

    fn load(
        &mut self,
        ty: MatrixType,
        words: &[Option<Value>],
        load: Value,
        stored: Stored,
        access: Access,
    ) -> Option<Value> {
        let sources: Vec<_> = words.iter().map(|word| word.map(|word| source(self.f, word))).collect();
        let is_wanted = |tile: &Tile| {
            let in_tile = tile.words_in(stored.fragment()).into_iter();
            in_tile
                .map(|index| index.map(|index| Source { instruction: load, index }))
                .eq(sources.iter().copied())
        };
        let tile = self.tiles_in_memory(load, stored, ty)?.into_iter().find(is_wanted)?;
        Some(self.build_before(load, Type::Matrix(ty), move |b| {
            let args = locate(b, load, stored, tile);
            let op = Cooperative::Load { by_columns: stored.by_columns, access: matrix_access(access) };
            b.emit(Op::Cooperative(op), Type::Matrix(ty), &args)
        }))
    }

    /// Gives None, and leaves the store as it is, unless each of its tiles is a matrix already.
    fn store(&mut self, store: Value, stored: Stored, access: Access, ty: MatrixType) -> Option<()> {
        let words = self.f.args(store)[2..].to_vec();
        let tiles = self.tiles_in_memory(store, stored, ty)?;
        let words_of = |tile: &Tile| {
            let indices = tile.words_in(stored.fragment());
            Vec::from_iter(indices.into_iter().map(|index| index.map(|index| words[index])))
        };
        if !tiles.iter().all(|tile| self.is_of_matrices(ty, &words_of(tile))) {
            return None;
        }
        let matrices: Vec<_> =
            tiles.iter().map(|tile| self.find(ty, &words_of(tile))).collect::<Option<_>>()?;
        for (tile, matrix) in tiles.into_iter().zip(matrices) {
            self.build_before(store, Type::Void, move |b| {
                let [address, stride] = locate(b, store, stored, tile);
                let op = Cooperative::Store { by_columns: stored.by_columns, access: matrix_access(access) };
                b.emit(Op::Cooperative(op), Type::Void, &[address, stride, b.f.resolve(matrix)])
            });
        }
        self.replaced.insert(store);
        Some(())
    }

    /// The tiles of a load or a store of a fragment, if each can be accessed as a matrix.
    fn tiles_in_memory(&mut self, transfer: Value, stored: Stored, ty: MatrixType) -> Option<Vec<Tile>> {
        let is_same_kind = stored.role == ty.role && stored.element == ty.element;
        let is_covered = (0..2).all(|axis| ty.size[axis] <= stored.size[axis]);
        let address = self.f.args(transfer)[0];
        let stride = self.f.args(transfer)[1];
        let b = Builder::new(self.f, self.cfg.order[0]);
        let element_bytes = stored.element.bits().div_ceil(8);
        // PTX asks that every line is aligned to the size of a lane's fragment, but not every kernel obeys.
        let is_promised = 4 * stored.fragment().words() as u32 >= ALIGNMENT
            && !seems_misaligned(&b, address, ALIGNMENT, TERM_DEPTH)
            && !seems_misaligned(&b, stride, ALIGNMENT / element_bytes, TERM_DEPTH);
        let stride_bytes = b.possible_bits(stride) * u64::from(element_bytes);
        let is_proven = (b.possible_bits(address) | stride_bytes).is_multiple_of(ALIGNMENT.into());
        let is_aligned = (is_promised || is_proven) && ty.line_bytes(stored.by_columns) >= ALIGNMENT;
        (is_same_kind && is_covered && is_aligned).then(|| Tile::all(ty, stored.fragment()).collect())
    }

    fn load_rows(&mut self, ty: MatrixType, words: &[Option<Value>]) -> Option<Value> {
        let rows = Rows::new(self.f, ty, words, &self.places)?;
        let stride = rows.stride(&Builder::new(self.f, self.cfg.order[0]), &self.lane_offsets);
        Some(self.build_before(rows.last, Type::Matrix(ty), move |b| rows.load(b, stride)))
    }

    /// The whole warp must be at the instruction. PTX has it at each load and store, even in divergent code.
    pub fn build_before(
        &mut self,
        instruction: Value,
        ty: Type,
        build: impl FnOnce(&mut Builder) -> Value + 'static,
    ) -> Value {
        // Its operation does not matter: it is in no block, and becomes an alias.
        let placeholder =
            self.f.new_value(Op::Cooperative(Cooperative::Gather(Arrangement::Fragment)), ty, &[]);
        self.before.entry(instruction).or_default().push((placeholder, Box::new(build)));
        placeholder
    }

    fn finish(self) {
        let Finder { f, cfg, places, mut before, sums, replaced, .. } = self;
        for (matrix, words) in sums {
            let block = places[matrix].block.expect("a parameter has a block");
            scatter_parameter(f, block, matrix, &words);
        }
        let mut kept = EntitySet::new();
        kept.extend(f.values.keys().filter(|&value| f.op(value) == Op::Parameter));
        ssa::retain_parameters(f, &cfg, &kept);

        for block in cfg.order {
            let code = std::mem::take(&mut f.blocks[block].code);
            let exit = std::mem::take(&mut f.blocks[block].exit);
            let mut b = Builder::new(f, block);
            for value in code {
                b.span = b.f.values[value].span;
                for (placeholder, build) in before.remove(&value).unwrap_or_default() {
                    let result = build(&mut b);
                    b.f.alias(placeholder, result);
                }
                if !replaced.contains(value) {
                    b.f.blocks[b.block].code.push(value);
                }
            }
            b.f.blocks[b.block].exit = exit;
        }
        f.resolve_aliases();
    }
}

/// Lets any other use of a sum's words take them from the matrix, so that they are not carried too.
fn scatter_parameter(f: &mut Function, block: Block, matrix: Value, parameters: &[Option<Value>]) {
    let mut code = std::mem::take(&mut f.blocks[block].code);
    let words = scatter(&mut Builder::new(f, block), matrix);
    for (&parameter, word) in parameters.iter().zip(words) {
        if let Some(parameter) = parameter
            && f.op(parameter) == Op::Parameter
        {
            f.alias(parameter, word);
        }
    }
    f.blocks[block].code.append(&mut code);
}

/// Whether a number has a constant term that is no multiple of `alignment`, which is a power of two.
fn seems_misaligned(b: &Builder, number: Value, alignment: u32, depth: u32) -> bool {
    if let Some(constant) = b.f.as_constant(number) {
        return !constant.is_multiple_of(alignment.into());
    }
    if depth == 0 {
        return false;
    }
    let args = b.f.args(number);
    // The terms, and the zeros that scaling adds below each.
    let (terms, scale_bits) = match (b.f.op(number), b.with_constant(number)) {
        (_, Some((Binary::Multiply, _, factor))) => (&args[..1], factor.trailing_zeros()),
        (_, Some((Binary::ShiftLeft, _, amount))) => (&args[..1], amount as u32),
        (Op::Binary(Binary::Add | Binary::Subtract | Binary::Or | Binary::Xor), _) => (args, 0),
        (Op::Unary(Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate) | Op::Join, _) => (&args[..1], 0),
        (Op::Select, _) => (&args[1..], 0),
        _ => return false,
    };
    let of_terms = alignment.unbounded_shr(scale_bits).max(1);
    terms.iter().any(|&term| seems_misaligned(b, term, of_terms, depth - 1))
}

/// The access with which a cooperative matrix is loaded or stored.
pub fn matrix_access(access: Access) -> Access {
    Access { bytes: 4, count: (ALIGNMENT / 4) as u8, ..access }
}

/// A tile's address, and its stride in words.
fn locate(b: &mut Builder, transfer: Value, stored: Stored, tile: Tile) -> [Value; 2] {
    let base = b.f.args(transfer)[0];
    let stride = b.f.args(transfer)[1];
    let [major, minor] = major_and_minor(stored.by_columns);
    let element_bytes = stored.element.bits() / 8;
    let wide_stride = b.resize(stride, b.f.ty(base), false);
    let distance = b.mul(wide_stride, u64::from(tile.origin[major] * element_bytes));
    let line = b.add(base, distance);
    let address = b.add(line, u64::from(tile.origin[minor] * element_bytes));
    let stride_in_words = b.shr(stride, u64::from((4 / element_bytes).ilog2()));
    [address, stride_in_words]
}
