//! How each operation, input and type is spelled.

use super::spelling::{Spelling, spell, spell_as_word};
use crate::description::LaunchValue;
use crate::ir::{
    Access, Arrangement, Atomic, Binary, Buffer, Callee, Combine, Compare, Cooperative, Elementwise, Extent,
    Float, FloatOp, Input, Lanes, Matrix, MatrixType, Memory, Op, Product, Reduction, Register, Stored,
    Ternary, Type, Unary, Variable, Warp,
};
use crate::ptx::{
    ApproxOp, Axis, CopyShape, Format, Keyword, Logic, MatrixElement, Order, ProductKind, Relations, Role,
    Rounding, Scope, TensorProduct, WarpgroupProduct,
};

spell! { Type:
    Type::Void => ["void"],
    Type::Bool => ["bool"],
    Type::I32 => ["i32"],
    Type::I64 => ["i64"],
    Type::Words(count) => ["words" count],
    Type::Matrix(matrix) => ["matrix" matrix],
}

spell! { Op:
    Op::Const(bits) => ["const" bits],
    Op::Input(input) => ["input" input],
    Op::Parameter => ["parameter"],
    Op::Alias => ["alias"],
    Op::Get(variable) => ["get" variable],
    Op::Set(variable) => ["set" variable],
    Op::Restore(register) => ["restore" register],
    Op::Save(register) => ["save" register],

    Op::Unary(op) => [op],
    Op::Binary(op) => [op],
    Op::Ternary(op) => [op],
    Op::Compare(op) => [op],
    Op::Select => ["select"],
    Op::Extract(index) => ["extract" index],
    Op::Join => ["join"],
    Op::Split => ["split"],
    Op::Float(float) => ["float" float],
    Op::Native(float) => ["native" float],
    Op::Call(callee) => ["call" callee],

    Op::Load(access) => ["load" access],
    Op::Store(access) => ["store" access],
    Op::Atomic(op, access) => ["atomic" op access],
    Op::Matrix(op) => ["matrix" op],
    Op::Cooperative(op) => ["cooperative" op],
    Op::Fence(scope) => ["fence" scope],
    Op::Barrier => ["barrier"],
    Op::Warp(op) => ["warp" op],
    Op::Shuffle => ["subgroup" "shuffle"],
    Op::ShuffleXor => ["subgroup" "shuffle_xor"],
    Op::Ballot => ["subgroup" "ballot"],
    Op::Reduce(reduction) => ["subgroup" "reduce" reduction],
    Op::SubgroupBarrier => ["subgroup" "barrier"],
    Op::Lockstep => ["lockstep"],
    Op::KeepRolled => ["keep_rolled"],
    Op::Fault => ["fault"],
}

spell! { Input:
    Input::ThreadIndex => ["thread_index"],
    Input::Subgroup => ["subgroup"],
    Input::SubgroupLane => ["subgroup_lane"],
    Input::Workgroup(axis) => ["workgroup" axis],
    Input::Workgroups(axis) => ["workgroups" axis],
    Input::BlockSize(axis) => ["block_size" axis],
    Input::ClusterRank => ["cluster_rank"],
    Input::DynamicSharedBytes => ["dynamic_shared_bytes"],
    Input::Launch(value) => ["launch" value],
    Input::ParameterWord(offset) => ["parameter_word" offset],
    Input::ControlAddress => ["control_address"],
    Input::Window(memory) => ["window" memory],
    Input::SharedVariable(start) => ["shared_variable" start],
    Input::LocalVariable(start) => ["local_variable" start],
}

spell! { Axis:
    Axis::X => ["x"],
    Axis::Y => ["y"],
    Axis::Z => ["z"],
}

// Integers

spell! { Unary:
    Unary::Not => ["not"],
    Unary::CountOnes => ["count_ones"],
    Unary::TopBit => ["top_bit"],
    Unary::Reverse => ["reverse"],
    Unary::ZeroExtend => ["zero_extend"],
    Unary::SignExtend => ["sign_extend"],
    Unary::Truncate => ["truncate"],
}

spell! { Binary:
    Binary::Add => ["add"],
    Binary::Subtract => ["subtract"],
    Binary::Multiply => ["multiply"],
    Binary::MultiplyHigh { signed } => ["multiply_high" (signed if "signed")],
    Binary::Dot { left_signed, right_signed } =>
        ["dot" (left_signed if "left_signed") (right_signed if "right_signed")],
    Binary::Divide { signed } => ["divide" (signed if "signed")],
    Binary::Remainder => ["remainder"],
    Binary::Minimum { signed } => ["minimum" (signed if "signed")],
    Binary::Maximum { signed } => ["maximum" (signed if "signed")],
    Binary::And => ["and"],
    Binary::Or => ["or"],
    Binary::Xor => ["xor"],
    Binary::ShiftLeft => ["shift_left"],
    Binary::ShiftRight { signed } => ["shift_right" (signed if "signed")],
}

spell! { Ternary:
    Ternary::Permute => ["permute"],
    Ternary::Funnel { left: true } => ["funnel_left"],
    Ternary::Funnel { left: false } => ["funnel_right"],
}

spell! { Compare:
    Compare::Equal => ["equal"],
    Compare::NotEqual => ["not_equal"],
    Compare::Less { signed } => ["less" (signed if "signed")],
    Compare::LessOrEqual { signed } => ["less_or_equal" (signed if "signed")],
}

// Floats

spell! { Float:
    Float { op, format, packed, rounding, sticky, flush, loose } => [
        format (packed if "x2") op (rounding unless Rounding::Nearest) (sticky if "odd") (flush if "ftz")
        (loose if "loose")
    ],
}

spell! { FloatOp:
    FloatOp::Add => ["add"],
    FloatOp::Subtract => ["subtract"],
    FloatOp::Multiply => ["multiply"],
    FloatOp::Fma => ["fma"],
    FloatOp::Divide => ["divide"],
    FloatOp::Sqrt => ["sqrt"],
    FloatOp::Absolute => ["absolute"],
    FloatOp::Negate => ["negate"],
    FloatOp::Minimum => ["minimum"],
    FloatOp::Maximum => ["maximum"],
    FloatOp::Saturate => ["saturate"],
    FloatOp::Canonicalise => ["canonicalise"],
    FloatOp::Approx(op) => ["approx" op],
    FloatOp::Compare(relations) => ["compare" relations],
    FloatOp::Convert { from } => ["from" from],
    FloatOp::Integral => ["integral"],
    FloatOp::FromInteger { signed } => ["from_integer" (signed if "signed")],
    FloatOp::ToInteger { signed, bits } => ["to_integer" (signed if "signed") bits],
}

spell! { ApproxOp:
    ApproxOp::Divide => ["divide"],
    ApproxOp::DivideFull => ["divide_full"],
    ApproxOp::Reciprocal => ["reciprocal"],
    ApproxOp::Sqrt => ["sqrt"],
    ApproxOp::ReciprocalSqrt => ["reciprocal_sqrt"],
    ApproxOp::Exp2 => ["exp2"],
    ApproxOp::Log2 => ["log2"],
    ApproxOp::Sin => ["sin"],
    ApproxOp::Cos => ["cos"],
    ApproxOp::Tanh => ["tanh"],
}

spell! { Relations:
    Relations { less, equal, greater, unordered } =>
        [(less if "less") (equal if "equal") (greater if "greater") (unordered if "unordered")],
}

spell! { Format:
    Format::Tf32 => ["tf32"],
    Format::F16 => ["f16"],
    Format::Bf16 => ["bf16"],
    Format::F32 => ["f32"],
    Format::F64 => ["f64"],
}

// Memory

spell! { Memory:
    Memory::Global => ["global"],
    Memory::Shared => ["shared"],
    Memory::Local => ["local"],
    Memory::Parameters => ["parameters"],
    Memory::Control => ["control"],
    Memory::Cluster => ["cluster"],
    Memory::Generic => ["generic"],
}

spell! { Atomic:
    Atomic::Integer(op) => [op],
    Atomic::Exchange => ["exchange"],
    Atomic::CompareExchange => ["compare_exchange"],
    Atomic::Increment => ["increment"],
    Atomic::Decrement => ["decrement"],
    Atomic::AddKeepingSubnormals => ["add_noftz"],
    Atomic::Float(op, format) => [format op],
}

/// As in `shared.b32x4.volatile.cta.own.in.256`. All that follows the size is left out where it has its usual value.
impl Spelling for Access {
    fn write(self, words: &mut Vec<String>) {
        let Access { memory, bytes, count, order, scope, is_own, array, buffer, binding } = self;
        memory.write(words);
        words.push(if count == 1 { format!("b{}", 8 * bytes) } else { format!("b{}x{count}", 8 * bytes) });
        if order != Order::Weak {
            order.write(words);
        }
        if scope != usual_scope(memory, is_own) {
            scope.write(words);
        }
        if is_own {
            words.push("own".to_owned());
        }
        if let Some(start) = array {
            words.push("in".to_owned());
            start.write(words);
        }
        if let Some(buffer) = buffer {
            words.push("buffer".to_owned());
            words.push(match buffer {
                Buffer::ParameterAt(offset) => offset.to_string(),
                Buffer::Any => "any".to_owned(),
            });
        }
        if let Some(binding) = binding {
            words.push("binding".to_owned());
            u32::from(binding).write(words);
        }
    }

    #[cfg(test)]
    fn read(words: &mut &[&str]) -> Option<Access> {
        use super::spelling::{take, take_word};
        let memory = Memory::read(words)?;
        let [bits, count]: [u8; 2] = take(words, |word| {
            let size = word.strip_prefix('b')?;
            let (bits, count) = size.split_once('x').unwrap_or((size, "1"));
            Some([bits.parse().ok()?, count.parse().ok()?])
        })?;
        let order = Order::read(words).unwrap_or(Order::Weak);
        let scope = Scope::read(words);
        let is_own = take_word(words, "own");
        let array = if take_word(words, "in") { Some(u32::read(words)?) } else { None };
        let as_buffer = |word: &str| match word {
            "any" => Some(Buffer::Any),
            offset => offset.parse().ok().map(Buffer::ParameterAt),
        };
        let buffer = if take_word(words, "buffer") { Some(take(words, as_buffer)?) } else { None };
        let binding = if take_word(words, "binding") { Some(u32::read(words)? as u8) } else { None };
        let scope = scope.unwrap_or(usual_scope(memory, is_own));
        Some(Access { memory, bytes: bits / 8, count, order, scope, is_own, array, buffer, binding })
    }
}

/// PTX's default, or what [`Access::new`] gives.
fn usual_scope(memory: Memory, is_own: bool) -> Scope {
    if is_own && memory != Memory::Global { Scope::Block } else { Scope::Device }
}

// Warps

spell! { Warp:
    Warp::Sync(lanes) => ["sync" (lanes unless Lanes::Masked)],
    Warp::Meet(lanes) => ["meet" (lanes unless Lanes::Masked)],
    Warp::Vote(lanes) => ["vote" (lanes unless Lanes::Masked)],
    Warp::Reduce(lanes, reduction) => ["reduce" (lanes unless Lanes::Masked) reduction],
    Warp::Peek => ["peek"],
    Warp::Yield => ["yield"],
    Warp::Await => ["await"],
}

spell! { Lanes:
    Lanes::Masked => ["masked"],
    Lanes::Aligned => ["aligned"],
    Lanes::Converged => ["converged"],
}

spell! { Reduction:
    Reduction { op, extent } => [op (extent unless Extent::Whole)],
}

spell! { Combine:
    Combine::Integer(op) => [op],
    Combine::FloatAdd => ["f32" "add"],
}

spell! { Extent:
    Extent::Whole => ["whole"],
    Extent::Tile(lanes) => ["tile" lanes],
    Extent::Prefix => ["prefix"],
}

// Matrices, which lie by rows unless they say `col`

spell! { Matrix:
    Matrix::Product(product) => ["product" product],
    Matrix::Load(stored, access) => ["load" stored access],
    Matrix::Store(stored, access) => ["store" stored access],
    Matrix::LoadRows { transpose, access } => ["load_rows" (transpose if "trans") access],
    Matrix::StoreRows { transpose, access } => ["store_rows" (transpose if "trans") access],
    Matrix::Sync { before_store } => ["sync" (before_store if "before_store")],
    Matrix::Warpgroup(product) => ["warpgroup" product],
    Matrix::Issue(product) => ["issue" product],
    Matrix::CopyToTensorMemory(shape) => ["copy_to_tensor_memory" shape],
    Matrix::Locate(access) => ["locate" access],
    Matrix::IsWholeBlock => ["is_whole_block"],
}

spell! { WarpgroupProduct:
    WarpgroupProduct { columns, a, b, sum, a_in_registers, transposes_a, transposes_b, negates, saturates } => [
        columns a b sum (a_in_registers if "a_in_registers") (transposes_a if "trans_a") (transposes_b if "trans_b")
        (negates if "neg") (saturates if "sat")
    ],
}

spell! { TensorProduct:
    TensorProduct { kind, is_paired, a_in_tensor_memory, scales, sum_shift } => [
        kind scales sum_shift (is_paired if "paired") (a_in_tensor_memory if "a_in_tensor_memory")
    ],
}

spell! { CopyShape:
    CopyShape::Whole { units } => ["whole" units],
    CopyShape::AlternateQuarters => ["alternate"],
    CopyShape::NeighbouringQuarters => ["neighbouring"],
    CopyShape::EveryQuarter => ["every"],
}

spell! { Product:
    Product { size, elements: [a, b, c, result], quad_pairs, rounding, logic, architecture } => [
        size a b c result (quad_pairs unless None) (rounding unless Rounding::Nearest) (logic unless Logic::And)
        "sm" architecture
    ],
}

spell! { Option<[bool; 2]>:
    Some([a_by_columns, b_by_columns]) => ["quad_pairs" (a_by_columns if "a_col") (b_by_columns if "b_col")],
    None => ["whole_warp"],
}

spell! { Stored:
    Stored { role, element, size, by_columns } => [role size element (by_columns if "col")],
}

spell! { Cooperative:
    Cooperative::Gather(arrangement) => ["gather" (arrangement unless Arrangement::Fragment)],
    Cooperative::Scatter => ["scatter"],
    Cooperative::Load { by_columns, access } => ["load" (by_columns if "col") access],
    Cooperative::Store { by_columns, access } => ["store" (by_columns if "col") access],
    Cooperative::MultiplyAdd => ["multiply_add"],
    Cooperative::Fill => ["fill"],
    Cooperative::Elementwise(Elementwise::Add) => ["add"],
    Cooperative::Elementwise(Elementwise::Subtract) => ["subtract"],
    Cooperative::Elementwise(Elementwise::Multiply) => ["multiply"],
}

spell! { Arrangement:
    Arrangement::Fragment => ["fragment"],
    Arrangement::Dense { by_columns } => ["dense" (by_columns if "col")],
}

spell! { MatrixType:
    MatrixType { role, element, is_signed, size } => [role size element (is_signed if "signed")],
}

spell! { Role:
    Role::A => ["a"],
    Role::B => ["b"],
    Role::Sum => ["sum"],
}

// Single words

spell_as_word!(u8, u16, u32, u64: |number| number.to_string(), |word| word.parse().ok());

spell_as_word!(Order, Scope, Rounding, Logic, MatrixElement, ProductKind: |keyword| keyword.name().to_owned(), Self::from_name);

spell_as_word!(Callee: |callee| callee.name().to_owned(), Callee::from_name);

spell_as_word!(Variable, Register:
    |entity| entity.as_u32().to_string(),
    |word| word.parse().ok().map(Self::from_u32)
);

// By its name in a description.
spell_as_word!(LaunchValue:
    |value| serde_json::json!(value).as_str().unwrap_or_default().to_owned(),
    |word| serde_json::from_value(word.into()).ok()
);

// The size of a matrix.
spell_as_word!([u8; 2]: |[rows, columns]| format!("{rows}x{columns}"), |word| {
    let (rows, columns) = word.split_once('x')?;
    Some([rows.parse().ok()?, columns.parse().ok()?])
});

// The size of a product.
spell_as_word!([u16; 3]: |[m, n, k]| format!("m{m}n{n}k{k}"), |word| {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
});
