//! Appends instructions to a block, folding them as it goes, and rewrites whole functions with that.

use ptxvk_shaders::Routine;

use super::*;
use crate::analysis::Cfg;
use crate::description::LaunchValue;
use crate::fault::{self, FaultKind};
use crate::ptx::{Axis, Order, Relations};

pub struct Builder<'f> {
    pub f: &'f mut Function,
    pub block: Block,
    /// Given to new instructions.
    pub span: Span,
}

/// A value, or a number that takes the type of the operand beside it.
pub trait Operand: Copy {
    fn value(self, f: &mut Function, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Function, _: Type) -> Value {
        self
    }
}

impl Operand for u64 {
    fn value(self, f: &mut Function, ty: Type) -> Value {
        f.constant(ty, self)
    }
}

macro_rules! shorthands {
    ($method:ident: $($name:ident = $op:expr,)*) => {
        $(pub fn $name(&mut self, a: Value, b: impl Operand) -> Value {
            self.$method($op, a, b)
        })*
    };
}

impl<'f> Builder<'f> {
    pub fn new(f: &'f mut Function, block: Block) -> Self {
        Builder { f, block, span: Span::default() }
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.fold(op, ty, args).unwrap_or_else(|| {
            let value = self.f.values.push(Instruction { op, ty, args: args.into(), span: self.span });
            self.f.blocks[self.block].code.push(value);
            value
        })
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.f.constant(ty, bits)
    }

    pub fn word(&mut self, bits: u64) -> Value {
        self.constant(Type::I32, bits)
    }

    pub fn boolean(&mut self, holds: bool) -> Value {
        self.constant(Type::Bool, u64::from(holds))
    }

    /// An input of a fixed type, which is any but a window.
    pub fn input(&mut self, input: Input) -> Value {
        self.f.floating(Op::Input(input), input.usual_type())
    }

    pub fn launch(&mut self, value: LaunchValue) -> Value {
        self.input(Input::Launch(value))
    }

    pub fn window(&mut self, memory: Memory, ty: Type) -> Value {
        self.f.floating(Op::Input(Input::Window(memory)), ty)
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.emit(Op::Get(variable), self.f.variables[variable], &[])
    }

    pub fn set(&mut self, variable: Variable, value: impl Operand) {
        let value = value.value(self.f, self.f.variables[variable]);
        self.emit(Op::Set(variable), Type::Void, &[value]);
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = match op {
            Unary::ZeroExtend | Unary::SignExtend => Type::I64,
            Unary::Truncate => Type::I32,
            Unary::Not | Unary::CountOnes | Unary::TopBit | Unary::Reverse => self.f.ty(a),
        };
        self.emit(Op::Unary(op), ty, &[a])
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: impl Operand) -> Value {
        let ty = self.f.ty(a);
        let is_shift = matches!(op, Binary::ShiftLeft | Binary::ShiftRight { .. });
        let b = b.value(self.f, if is_shift { Type::I32 } else { ty });
        self.emit(Op::Binary(op), ty, &[a, b])
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: impl Operand) -> Value {
        let b = b.value(self.f, self.f.ty(a));
        self.emit(Op::Compare(op), Type::Bool, &[a, b])
    }

    shorthands! { binary:
        add = Binary::Add,
        sub = Binary::Subtract,
        mul = Binary::Multiply,
        and = Binary::And,
        or = Binary::Or,
        xor = Binary::Xor,
        shl = Binary::ShiftLeft,
        shr = Binary::ShiftRight { signed: false },
        sar = Binary::ShiftRight { signed: true },
        umin = Binary::Minimum { signed: false },
    }

    shorthands! { compare:
        eq = Compare::Equal,
        ne = Compare::NotEqual,
        below = Compare::Less { signed: false },
        less = Compare::Less { signed: true },
    }

    pub fn above(&mut self, a: Value, b: impl Operand) -> Value {
        let b = b.value(self.f, self.f.ty(a));
        self.below(b, a)
    }

    /// Whether two integers stand in one of these relations.
    pub fn relate(&mut self, relations: Relations, signed: bool, x: Value, y: Value) -> Value {
        let (x, y) = if relations.less { (x, y) } else { (y, x) };
        match (relations.less, relations.equal, relations.greater) {
            (true, true, true) | (false, false, false) => self.boolean(relations.equal),
            (false, true, false) => self.eq(y, x),
            (true, false, true) => self.ne(x, y),
            (_, true, _) => self.compare(Compare::LessOrEqual { signed }, x, y),
            (_, false, _) => self.compare(Compare::Less { signed }, x, y),
        }
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self.f.ty(a), 0);
        self.sub(zero, a)
    }

    pub fn select(&mut self, condition: Value, when_true: impl Operand, when_false: Value) -> Value {
        let ty = self.f.ty(when_false);
        let when_true = when_true.value(self.f, ty);
        self.emit(Op::Select, ty, &[condition, when_true, when_false])
    }

    /// `bits` if the condition holds, else zero.
    pub fn bits_if(&mut self, condition: Value, ty: Type, bits: impl Operand) -> Value {
        let zero = self.constant(ty, 0);
        self.select(condition, bits, zero)
    }

    /// Truncates or extends between 32 and 64 bits.
    pub fn resize(&mut self, a: Value, ty: Type, signed: bool) -> Value {
        match (self.f.ty(a), ty) {
            (Type::I64, Type::I32) => self.unary(Unary::Truncate, a),
            (Type::I32, Type::I64) => {
                self.unary(if signed { Unary::SignExtend } else { Unary::ZeroExtend }, a)
            }
            _ => a,
        }
    }

    pub fn low_word(&mut self, a: Value) -> Value {
        self.resize(a, Type::I32, false)
    }

    pub fn high_word(&mut self, a: Value) -> Value {
        let shifted = self.shr(a, 32);
        self.low_word(shifted)
    }

    pub fn widen(&mut self, a: Value) -> Value {
        self.resize(a, Type::I64, false)
    }

    /// Fills all but the low `bits` with the sign or with zeros.
    pub fn extend_from(&mut self, a: Value, bits: u32, signed: bool) -> Value {
        let spare = u64::from(self.f.ty(a).bits().saturating_sub(bits));
        if signed {
            let raised = self.shl(a, spare);
            self.sar(raised, spare)
        } else {
            self.and(a, low_bits(bits))
        }
    }

    /// The `bits` of `a` from `position` up, in the type that holds them.
    pub fn field(&mut self, a: Value, position: impl Operand, bits: u32, signed: bool) -> Value {
        let shifted = self.shr(a, position);
        let resized = self.resize(shifted, Type::holding(bits), false);
        self.extend_from(resized, bits, signed)
    }

    /// Joins pieces of `bits` each, lowest first.
    pub fn pack(&mut self, pieces: &[Value], bits: u32) -> Value {
        let ty = Type::holding(bits * pieces.len() as u32);
        let zero = self.constant(ty, 0);
        (0..).zip(pieces).fold(zero, |packed, (index, &piece)| {
            let piece = self.extend_from(piece, bits, false);
            let piece = self.resize(piece, ty, false);
            let piece = self.shl(piece, index * u64::from(bits));
            self.or(packed, piece)
        })
    }

    /// The sum of the four products of two words' bytes.
    pub fn dot4(&mut self, x: Value, y: Value, [left_signed, right_signed]: [bool; 2]) -> Value {
        self.binary(Binary::Dot { left_signed, right_signed }, x, y)
    }

    pub fn float(&mut self, float: Float, args: &[Value]) -> Value {
        self.emit(Op::Float(float), float.result_type(), args)
    }

    pub fn call(&mut self, routine: Routine, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Call(Callee::General(routine)), ty, args)
    }

    pub fn load(&mut self, access: Access, address: Value) -> Value {
        self.emit(Op::Load(access), access.ty(), &[address])
    }

    /// The words of a vector, or a scalar by itself.
    pub fn scalars(&mut self, value: Value) -> Vec<Value> {
        match self.f.ty(value) {
            Type::Words(count) => {
                (0..count).map(|index| self.emit(Op::Extract(index), Type::I32, &[value])).collect()
            }
            Type::Void => Vec::new(),
            _ => vec![value],
        }
    }

    pub fn store(&mut self, access: Access, address: Value, values: &[Value]) {
        self.emit(Op::Store(access), Type::Void, &[&[address], values].concat());
    }

    pub fn atomic(&mut self, op: Atomic, access: Access, address: Value, values: &[Value]) -> Value {
        self.emit(Op::Atomic(op, access), access.ty(), &[&[address], values].concat())
    }

    pub fn barrier(&mut self) {
        let number = self.word(0);
        self.emit(Op::Barrier, Type::Void, &[number]);
    }

    /// The address of a word among those that start at `base`, which may be a device address.
    pub fn word_at(&mut self, base: Value, index: Value) -> Value {
        let offset = self.shl(index, 2);
        let offset = self.resize(offset, self.f.ty(base), false);
        self.add(base, offset)
    }

    pub fn warp(&mut self, op: Warp, args: &[Value]) -> Value {
        let ty = match op {
            Warp::Meet(_) | Warp::Vote(_) | Warp::Reduce(..) | Warp::Peek => Type::I32,
            Warp::Sync(_) | Warp::Yield | Warp::Await => Type::Void,
        };
        self.emit(Op::Warp(op), ty, args)
    }

    /// A zero that a driver's compiler cannot see.
    pub fn hidden_zero(&mut self, ty: Type) -> Value {
        let zero = self.launch(LaunchValue::Zero);
        self.resize(zero, ty, false)
    }

    /// The same value, of which a driver's compiler can tell nothing.
    pub fn hide(&mut self, value: Value) -> Value {
        let zero = self.hidden_zero(self.f.ty(value));
        self.xor(value, zero)
    }

    /// `%ntid`
    pub fn block_size(&mut self, axis: Axis) -> Value {
        match self.f.block {
            Some(block) => self.word(block[axis as usize].into()),
            None => self.input(Input::BlockSize(axis)),
        }
    }

    /// Of a joined cluster, all of them.
    pub fn block_threads(&mut self) -> Value {
        if self.f.cluster.is_none() {
            return self.threads_of_one_block();
        }
        let stride = self.block_stride();
        self.mul(stride, u64::from(self.f.workgroup_blocks()))
    }

    pub fn threads_of_one_block(&mut self) -> Value {
        let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| self.block_size(axis));
        let plane = self.mul(x, y);
        self.mul(plane, z)
    }

    /// `%ctaid`, or `%clusterid` where a workgroup runs a cluster.
    pub fn block_id(&mut self, axis: Axis) -> Value {
        use LaunchValue::*;
        let within = self.input(Input::Workgroup(axis));
        if self.f.small_grid {
            return within;
        }
        let first = self.launch([FirstBlockX, FirstBlockY, FirstBlockZ][axis as usize]);
        self.add(first, within)
    }

    /// Tells the host of a fault that is no one thread's.
    pub fn report(&mut self, kind: FaultKind) {
        let record = self.launch(LaunchValue::FaultAddress);
        let code = self.word(kind as u64);
        let access = Access::new(Memory::Global, 4, Order::Relaxed);
        let address = self.add(record, fault::layout::OF_DISPATCH);
        self.atomic(Atomic::Integer(Binary::Maximum { signed: false }), access, address, &[code]);
    }
}

/// Offers every instruction to `replace`, definitions before uses. That either declines with `None`, or
/// builds what stands in its place, with branches if need be, and returns its result, whole or as scalars.
pub fn rewrite(f: &mut Function, mut replace: impl FnMut(&mut Builder, Value) -> Option<Vec<Value>>) {
    let mut split_vectors: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut changed = false;
    for block in Cfg::new(f).order {
        let code = std::mem::take(&mut f.blocks[block].code);
        let exit = std::mem::take(&mut f.blocks[block].exit);
        let mut b = Builder::new(f, block);
        for value in code {
            if changed {
                b.f.resolve_args(value);
            }
            b.span = b.f.values[value].span;
            let results =
                match (b.f.op(value), b.f.args(value).first().and_then(|arg| split_vectors.get(arg))) {
                    (Op::Extract(index), Some(words)) => Some(vec![words[usize::from(index)]]),
                    _ => replace(&mut b, value),
                };
            changed |= results.is_some();
            match (results, b.f.ty(value)) {
                (None, _) => b.f.blocks[b.block].code.push(value),
                (Some(_), Type::Void) => {}
                (Some(words), Type::Words(_)) if words.len() > 1 => drop(split_vectors.insert(value, words)),
                (Some(result), _) => b.f.alias(value, result[0]),
            }
        }
        b.f.blocks[b.block].exit = exit;
    }
    if changed {
        f.resolve_aliases();
    }
}
