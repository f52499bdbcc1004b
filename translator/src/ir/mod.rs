//! The intermediate representation: one function in SSA form, with block parameters.
//!
//! Values are bits of a width; an operation says how it reads them. Every instruction is a [`Value`], those
//! without a result too. Constants and [`Input`]s belong to no block and are available everywhere.
//!
//! A pass that reshapes control flow may use variables ([`Op::Get`], [`Op::Set`]) and may leave a use out of
//! its definition's reach; it then calls [`crate::passes::ssa::repair`]. Between passes neither occurs.

mod builder;
mod cluster;
mod compact;
mod floats;
mod flow;
mod fold;
mod issued;
mod matrix;
mod op;
mod reduction;
pub mod text;
mod verify;
mod words;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::description::Reserved;
use crate::diagnostic::Span;
pub use builder::{Builder, Operand, rewrite};
pub use cluster::cluster_barrier;
pub use floats::{Float, FloatBits, FloatOp, Shape};
pub use fold::evaluate;
pub use issued::Issued;
pub use matrix::{Arrangement, Cooperative, Elementwise, Matrix, MatrixType, Product, Stored};
pub use op::*;
pub use reduction::{Combine, Extent, Reduction};
pub use verify::verify;
pub use words::Words;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// A mutable value, which is zero until it is set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

/// A mutable value that stays out of SSA form from pass to pass, until [`crate::passes::structure`] has nested the
/// code. It holds what would otherwise be passed along very many edges.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(u32);
entity_impl!(Register, "reg");

/// Integers narrower than 32 bits are held in `I32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Bool,
    I32,
    I64,
    /// What a vector load gives: two or four words. A fragment may have more.
    Words(u8),
    Matrix(MatrixType),
}

impl Type {
    /// The type that holds this many bits.
    pub fn holding(bits: u32) -> Type {
        match bits {
            1 => Type::Bool,
            ..=32 => Type::I32,
            _ => Type::I64,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Void => 0,
            Type::Bool => 1,
            Type::I32 => 32,
            Type::I64 => 64,
            Type::Words(count) => 32 * u32::from(count),
            Type::Matrix(matrix) => matrix.element.bits(),
        }
    }

    pub fn all_ones(self) -> u64 {
        low_bits(self.bits())
    }
}

pub fn low_bits(count: u32) -> u64 {
    1_u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

pub type Values = SmallVec<[Value; 3]>;

#[derive(Clone)]
pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub args: Values,
    pub span: Span,
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub parameters: Vec<Value>,
    pub code: Vec<Value>,
    pub exit: Exit,
}

#[derive(Clone, Default)]
pub enum Exit {
    Jump(Edge),
    /// The first edge is taken if the condition holds.
    Branch(Value, [Edge; 2]),
    /// The thread ends.
    #[default]
    Return,
}

#[derive(Clone, PartialEq)]
pub struct Edge {
    pub target: Block,
    pub args: Values,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Edge {
        Edge { target, args: Values::new() }
    }
}

impl Exit {
    pub fn jump(target: Block) -> Exit {
        Exit::Jump(target.into())
    }

    pub fn branch(condition: Value, when_true: Block, when_false: Block) -> Exit {
        Exit::Branch(condition, [when_true.into(), when_false.into()])
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Exit::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }

    pub fn edges(&self) -> &[Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_ref(edge),
            Exit::Branch(_, edges) => edges,
            Exit::Return => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_mut(edge),
            Exit::Branch(_, edges) => edges,
            Exit::Return => &mut [],
        }
    }

    /// The condition and the arguments of the edges.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.condition().into_iter().chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        if let Exit::Branch(condition, _) = self {
            *condition = replace(*condition);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = replace(*arg);
        }
    }
}

/// Blocks that the entry does not reach are garbage, and may hold anything.
#[derive(Clone)]
pub struct Function {
    /// Has neither parameters nor predecessors.
    pub entry: Block,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, Instruction>,
    pub variables: PrimaryMap<Variable, Type>,
    /// The block's size, if that is fixed.
    pub block: Option<[u32; 3]>,
    /// The blocks that a workgroup runs, once [`crate::passes::clusters`] has joined them. Later passes take all those for
    /// one block.
    pub cluster: Option<[u32; 3]>,
    /// The invocations of a workgroup, once [`crate::threads::folded`] has made them independent of the block.
    pub workgroup: Option<u32>,
    /// See [`crate::Options::small_grid`].
    pub small_grid: bool,
    /// The bytes of local memory for an invocation.
    pub local_bytes: u32,
    /// The size of [`Memory::Control`].
    pub control: Reserved,
    floating: FxHashMap<(Op, Type), Value>,
}

impl Function {
    pub fn new() -> Function {
        let mut blocks = PrimaryMap::new();
        let entry = blocks.push(BlockData::default());
        Function {
            entry,
            blocks,
            values: PrimaryMap::new(),
            variables: PrimaryMap::new(),
            block: None,
            cluster: None,
            workgroup: None,
            small_grid: false,
            local_bytes: 0,
            control: Reserved::default(),
            floating: FxHashMap::default(),
        }
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Control memory for the whole block, which holds anything to begin with. Returns its address.
    pub fn reserve_control(&mut self, words: u64) -> u64 {
        let start = self.control.bytes.into();
        self.control.bytes += 4 * words as u32;
        start
    }

    /// Leads every return to a new block, which it gives.
    pub fn join_returns(&mut self) -> Block {
        let order = Cfg::new(self).order;
        let end = self.new_block();
        for block in order {
            if let exit @ Exit::Return = &mut self.blocks[block].exit {
                *exit = Exit::jump(end);
            }
        }
        end
    }

    /// An instruction that is in no block yet.
    pub fn new_value(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.values.push(Instruction { op, ty, args: args.into(), span: Span::default() })
    }

    pub fn new_parameter(&mut self, block: Block, ty: Type) -> Value {
        let value = self.new_value(Op::Parameter, ty, &[]);
        self.blocks[block].parameters.push(value);
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Op::Const(bits & ty.all_ones()), ty)
    }

    fn floating(&mut self, op: Op, ty: Type) -> Value {
        let instruction = || Instruction { op, ty, args: Values::new(), span: Span::default() };
        *self.floating.entry((op, ty)).or_insert_with(|| self.values.push(instruction()))
    }

    pub fn op(&self, value: Value) -> Op {
        self.values[value].op
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn args(&self, value: Value) -> &[Value] {
        &self.values[value].args
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.op(value) {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether an instruction is pure, and may run with any arguments.
    pub fn is_harmless(&self, value: Value) -> bool {
        let divides = matches!(self.op(value), Op::Binary(op) if op.divides());
        self.op(value).is_pure() && (!divides || self.as_constant(self.args(value)[1]).is_some())
    }

    /// The instructions of these blocks.
    pub fn code_of(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        blocks.iter().flat_map(|&block| self.blocks[block].code.iter().copied())
    }

    /// A block's parameters, and then its instructions.
    pub fn defined_in(&self, block: Block) -> impl Iterator<Item = Value> {
        self.blocks[block].parameters.iter().chain(&self.blocks[block].code).copied()
    }

    /// Whether an instruction of these blocks passes a test.
    pub fn any_in(&self, blocks: &[Block], test: impl Fn(Op) -> bool) -> bool {
        self.code_of(blocks).any(|value| test(self.op(value)))
    }

    /// Whether an instruction that the entry reaches passes a test.
    pub fn contains(&self, test: impl Fn(Op) -> bool) -> bool {
        self.any_in(&Cfg::new(self).order, test)
    }

    /// The threads of a block, or of a joined cluster, if that is fixed.
    pub fn threads(&self) -> Option<u32> {
        let threads: u32 = self.block?.iter().product();
        let padded = threads.next_multiple_of(crate::cluster::THREAD_ALIGNMENT);
        Some(self.cluster.map_or(threads, |_| padded * self.workgroup_blocks()))
    }

    /// Every use of a value in these blocks.
    pub fn uses_in(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        let by_code = self.code_of(blocks).flat_map(|value| self.args(value).iter().copied());
        by_code.chain(blocks.iter().flat_map(|&block| self.blocks[block].exit.uses()))
    }

    /// Each argument of the edges that leave these blocks, with the parameter that receives it.
    pub fn passed_from(&self, blocks: &[Block]) -> impl Iterator<Item = (Value, Value)> {
        let edges = blocks.iter().flat_map(|&block| self.blocks[block].exit.edges());
        edges.flat_map(|edge| {
            edge.args.iter().copied().zip(self.blocks[edge.target].parameters.iter().copied())
        })
    }

    /// Makes `value` stand for `other`. The caller removes it from its block, and ends with
    /// [`Function::resolve_aliases`].
    pub fn alias(&mut self, value: Value, other: Value) {
        let other = self.resolve(other);
        self.values[value].op = Op::Alias;
        self.values[value].args = Values::from_slice(&[other]);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while self.op(value) == Op::Alias {
            value = self.args(value)[0];
        }
        value
    }

    pub fn resolve_args(&mut self, value: Value) {
        for index in 0..self.args(value).len() {
            self.values[value].args[index] = self.resolve(self.args(value)[index]);
        }
    }

    pub fn resolve_aliases(&mut self) {
        for block in self.blocks.keys() {
            let mut data = std::mem::take(&mut self.blocks[block]);
            for &value in &data.code {
                self.resolve_args(value);
            }
            data.exit.replace_uses(|value| self.resolve(value));
            self.blocks[block] = data;
        }
    }

    /// Replaces inputs wherever they are used.
    pub fn replace_inputs(&mut self, mut replacement: impl FnMut(&mut Function, Input) -> Option<Value>) {
        let mut inputs: Vec<_> = self.floating.iter().map(|(&key, &value)| (value, key)).collect();
        inputs.sort_by_key(|&(value, _)| value);
        for (value, key) in inputs {
            if let (Op::Input(input), _) = key
                && let Some(new) = replacement(self, input)
            {
                self.floating.remove(&key);
                self.alias(value, new);
            }
        }
        self.resolve_aliases();
    }
}
