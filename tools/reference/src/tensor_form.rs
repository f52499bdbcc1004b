//! What the instruction descriptor of a `tcgen05.mma` says. The manual's section is "Instruction descriptor".

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{MatrixElement, Narrow, ProductKind, TensorProduct};

use crate::error::{Error, Result};
use crate::words::low;

#[derive(Clone, Copy)]
pub enum Factors {
    /// Those of A and of B, as `mma` has them too.
    Plain([MatrixElement; 2]),
    Narrow([Narrow; 2]),
}

#[derive(Clone, Copy)]
pub struct Form {
    /// Those of one block.
    pub rows: usize,
    pub columns: usize,
    pub factors: Factors,
    pub sum: MatrixElement,
    /// For A and for B.
    pub transposes: [bool; 2],
    pub negates: bool,
    pub saturates: bool,
    /// For a kind that is scaled: the type of the scale factors, and the byte at which those of A and of B start.
    pub scale: Option<(Narrow, [u32; 2])>,
}

impl Form {
    pub fn decode(product: TensorProduct, bits: u64) -> Result<Form> {
        decode(product, bits).map_err(|what| {
            Error::fault(FaultKind::BadDescriptor, format!("the instruction descriptor {bits:#x} has {what}"))
        })
    }
}

fn require(holds: bool, otherwise: &'static str) -> std::result::Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn decode(product: TensorProduct, bits: u64) -> std::result::Result<Form, &'static str> {
    use MatrixElement::*;
    let kind = product.kind;
    let field = |position: u32, count: u32| low(bits >> position, count);
    let flag = |position: u32| field(position, 1) == 1;
    require(!flag(2), "a sparse A")?;
    let reserved: &[u32] = if kind.is_scaled() { &[6, 24, 25, 26] } else { &[6, 23, 29] };
    require(!reserved.iter().copied().any(flag), "reserved bits")?;
    require(!(kind.is_scaled() && flag(31)), "a `k` of 96")?;

    let blocks = if product.is_paired { 2 } else { 1 };
    let rows = 16 * field(24, 5) as usize / blocks;
    let columns = 8 * field(17, 6) as usize;
    require(rows == 128 || (rows == 64 && !kind.is_scaled()), "an invalid `m`")?;
    require((8..=256).contains(&columns) && columns.is_multiple_of(8 * blocks), "an invalid `n`")?;

    let codes = [field(7, 3), field(10, 3)];
    let sum_code = if kind.is_scaled() { 1 } else { field(4, 2) };
    let (factors, sum) = match (kind, codes, sum_code) {
        (ProductKind::F16, [0, 0], 0) => (Factors::Plain([F16; 2]), F16),
        (ProductKind::F16, [0, 0], 1) => (Factors::Plain([F16; 2]), F32),
        (ProductKind::F16, [1, 1], 1) => (Factors::Plain([Bf16; 2]), F32),
        (ProductKind::Tf32, [2, 2], 1) => (Factors::Plain([Tf32; 2]), F32),
        (ProductKind::I8, [0..2, 0..2], 2) => {
            (Factors::Plain(codes.map(|code| [U8, S8][code as usize])), S32)
        }
        (ProductKind::F8f6f4 | ProductKind::Mxf8f6f4, [a, b], 0..2) => {
            (Factors::Narrow([narrow(a)?, narrow(b)?]), [F16, F32][sum_code as usize])
        }
        (ProductKind::Mxf4 | ProductKind::Mxf4nvf4, [1, 1], _) => (Factors::Narrow([Narrow::E2m1; 2]), F32),
        _ => return Err(INVALID_TYPES),
    };

    let transposes = [flag(15), flag(16)];
    let can_transpose = match factors {
        Factors::Plain(elements) => elements.map(|element| element != Tf32),
        Factors::Narrow(formats) => formats.map(|format| matches!(format, Narrow::E4m3 | Narrow::E5m2)),
    };
    require((0..2).all(|side| can_transpose[side] || !transposes[side]), "a transpose of this type")?;
    require(!(transposes[0] && product.a_in_tensor_memory), "a transpose in tensor memory")?;
    require(sum != S32 || field(13, 2) == 0, "negated integers")?;
    require(sum == S32 || !flag(3), "saturated floats")?;

    let mut scale = None;
    if kind.is_scaled() {
        let bytes = [field(29, 2) as u32, field(4, 2) as u32];
        require(bytes.iter().all(|byte| byte % u32::from(product.scales) == 0), "misaligned scale factors")?;
        require(flag(23) || product.scales == 4, "scale factors of an invalid type")?;
        scale = Some((if flag(23) { Narrow::Ue8m0 } else { Narrow::Ue4m3 }, bytes));
    }
    Ok(Form {
        rows,
        columns,
        factors,
        sum,
        transposes,
        negates: flag(13) != flag(14),
        saturates: flag(3),
        scale,
    })
}

const INVALID_TYPES: &str = "types that its kind lacks";

fn narrow(code: u64) -> std::result::Result<Narrow, &'static str> {
    match code {
        0 => Ok(Narrow::E4m3),
        1 => Ok(Narrow::E5m2),
        3 => Ok(Narrow::E2m3),
        4 => Ok(Narrow::E3m2),
        5 => Ok(Narrow::E2m1),
        _ => Err(INVALID_TYPES),
    }
}
