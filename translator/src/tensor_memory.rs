//! What lowering and legalisation both know of `tcgen05`: where tensor memory is, and what an instruction descriptor says.
//!
//! Tensor memory is a part of control memory. It lies by columns, so that the lanes of a warp use different banks.
//!
//! PTX manual: 9.7.17.1, "Tensor Memory", and 9.7.17.4.2, "Instruction descriptor".

use crate::ir::{Access, Builder, Memory, Operand, Type, Value};
use crate::ptx::{Order, ProductKind, TENSOR_COLUMNS, TENSOR_LANES, TensorProduct};

/// From a cell to the next lane's, and to the next column's.
pub const LANE_BYTES: u64 = 4;
pub const COLUMN_BYTES: u64 = LANE_BYTES * TENSOR_LANES as u64;

/// An access to one cell.
pub fn cell() -> Access {
    Access::new(Memory::Control, 4, Order::Weak)
}

/// The control address of the cell that lies so far from another.
pub fn cell_at(b: &mut Builder, origin: Value, lane: Value, column: impl Operand) -> Value {
    let column = column.value(b.f, Type::I32);
    let down = b.mul(lane, LANE_BYTES);
    let across = b.mul(column, COLUMN_BYTES);
    let in_lane = b.add(origin, down);
    b.add(in_lane, across)
}

/// The lane and the column of an address. CUTLASS keeps other things in the bits above each.
pub fn lane_and_column(b: &mut Builder, address: Value) -> [Value; 2] {
    [b.field(address, 16, TENSOR_LANES.ilog2(), false), b.field(address, 0, TENSOR_COLUMNS.ilog2(), false)]
}

/// The codes of the factors' types in the kinds `f8f6f4` and `mxf8f6f4`.
pub const E4M3: u64 = 0;
pub const E5M2: u64 = 1;
pub const E2M3: u64 = 3;
pub const E3M2: u64 = 4;
pub const E2M1: u64 = 5;

/// The bits of a scaled product's descriptor that choose among the bytes of the scale factors' cells.
pub const SCALE_BYTE_BITS: u64 = 3 << 4 | 3 << 29;

/// The fields of an instruction descriptor. Compilers make that a constant, and then these are too.
#[derive(Clone, Copy)]
pub struct Form {
    /// `m` and `n`.
    pub rows: Value,
    pub columns: Value,
    /// What is so of A, and of B.
    pub types: [Value; 2],
    pub transposes: [Value; 2],
    pub negates: Value,
    pub saturates: Value,
    /// Whether the sums are f16.
    pub has_half_sums: Value,
    /// Whether the scale factors are ue8m0, and not ue4m3.
    pub has_power_scales: Value,
}

fn is_set(b: &mut Builder, word: Value, position: u32) -> Value {
    let bit = b.and(word, 1_u64 << position);
    b.ne(bit, 0)
}

impl Form {
    pub fn new(b: &mut Builder, kind: ProductKind, word: Value) -> Form {
        let sixteens = b.field(word, 24, 5, false);
        let eights = b.field(word, 17, 6, false);
        let [negates_a, negates_b] = [13, 14].map(|position| is_set(b, word, position));
        let sum_type = b.field(word, 4, 2, false);
        let may_have_half_sums = matches!(kind, ProductKind::F16 | ProductKind::F8f6f4);
        Form {
            rows: b.mul(sixteens, 16),
            columns: b.mul(eights, 8),
            types: [7, 10].map(|position| b.field(word, position, 3, false)),
            transposes: [15, 16].map(|position| is_set(b, word, position)),
            negates: b.xor(negates_a, negates_b),
            saturates: is_set(b, word, 3),
            has_half_sums: if may_have_half_sums { b.eq(sum_type, 0) } else { b.boolean(false) },
            has_power_scales: is_set(b, word, 23),
        }
    }
}

/// Whether an instruction descriptor is valid, and asks for nothing that is unsupported.
pub fn is_supported(b: &mut Builder, product: TensorProduct, word: Value) -> Value {
    let form = Form::new(b, product.kind, word);
    let (mask, expected) = fixed_bits(product);
    let fixed = b.and(word, mask);
    let most_rows = u64::from(TENSOR_LANES) << u32::from(product.is_paired);
    let is_half = b.eq(form.rows, most_rows / 2);
    let is_whole = b.eq(form.rows, most_rows);
    let last_column = b.sub(form.columns, 1);
    let mut conditions = vec![b.eq(fixed, expected), b.or(is_half, is_whole), b.below(last_column, 256)];

    match product.kind {
        ProductKind::F16 => {
            let [a_type, b_type] = form.types;
            let is_f16 = b.eq(a_type, 0);
            let has_single_sums = b.not(form.has_half_sums);
            conditions.extend([b.eq(a_type, b_type), b.or(is_f16, has_single_sums)]);
        }
        ProductKind::F8f6f4 | ProductKind::Mxf8f6f4 => {
            for (code, is_transposed) in form.types.into_iter().zip(form.transposes) {
                // Only whole bytes are transposed.
                let bytes = 1 << E4M3 | 1 << E5M2;
                let all = b.word(bytes | 1 << E2M3 | 1 << E3M2 | 1 << E2M1);
                let allowed = b.select(is_transposed, bytes, all);
                let bit = b.field(allowed, code, 1, false);
                conditions.push(b.ne(bit, 0));
            }
        }
        ProductKind::Tf32 | ProductKind::I8 | ProductKind::Mxf4 | ProductKind::Mxf4nvf4 => {}
    }
    conditions.into_iter().reduce(|all, condition| b.and(all, condition)).expect("there are some")
}

/// The bits of an instruction descriptor that allow no choice, and what they must be.
fn fixed_bits(product: TensorProduct) -> (u64, u64) {
    let field = |position: u32, count: u32, value: u64| (((1 << count) - 1) << position, value << position);
    let is_dense = field(2, 1, 0);
    let wraps = field(3, 1, 0);
    let no_transposes = field(15, 2, 0);
    let mut fields = vec![is_dense, field(6, 1, 0)];
    if product.a_in_tensor_memory {
        fields.push(field(15, 1, 0));
    }
    if product.is_paired {
        // `n` is a multiple of 16.
        fields.push(field(17, 1, 0));
    }
    if product.kind.is_scaled() {
        // A block has 128 rows, and `k` is the usual one.
        fields.extend([wraps, field(24, 5, if product.is_paired { 16 } else { 8 }), field(31, 1, 0)]);
        // The scale factors of a line lie in an aligned part of one cell.
        let alignment = product.scales.ilog2();
        fields.extend([field(4, alignment, 0), field(29, alignment, 0)]);
        if product.scales != 4 {
            fields.push(field(23, 1, 1));
        }
    } else {
        fields.extend([field(23, 1, 0), field(29, 1, 0)]);
    }
    match product.kind {
        ProductKind::F16 => fields.extend([wraps, field(5, 1, 0), field(8, 2, 0)]),
        ProductKind::Tf32 => {
            fields.extend([wraps, field(4, 2, 1), field(7, 3, 2), field(10, 3, 2), no_transposes]);
        }
        ProductKind::I8 => fields.extend([field(4, 2, 2), field(8, 2, 0), field(11, 2, 0), field(13, 2, 0)]),
        ProductKind::F8f6f4 => fields.extend([wraps, field(5, 1, 0)]),
        ProductKind::Mxf8f6f4 => {}
        ProductKind::Mxf4 | ProductKind::Mxf4nvf4 => {
            fields.extend([field(7, 3, 1), field(10, 3, 1), no_transposes]);
        }
    }
    fields.into_iter().fold((0, 0), |(mask, bits), field| (mask | field.0, bits | field.1))
}

/// Whether the high word of a shared memory descriptor asks for neither 32-byte swizzle atoms nor an absolute leading
/// dimension.
pub fn is_layout_supported(b: &mut Builder, high: Value) -> Value {
    let unsupported = b.and(high, 1_u64 << (61 - 32) | 1 << (52 - 32));
    b.eq(unsupported, 0)
}
