//! `mma` with a sparse A, narrow factors or block scales.
//!
//! The manual's section is "Warp Level Matrix Multiply-Accumulate Instructions".

use super::{Decoder, matrix};
use crate::MatrixElement::{self, *};
use crate::diagnostic::{Problem, Result};
use crate::{Encoded, Fragment, Logic, MatrixOp, Multiply, Narrow, Op, Role, Rounding, Scales, Shape, Type};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    F8f6f4,
    Mxf8f6f4,
    Mxf4,
    Mxf4nvf4,
}

/// The first that has `.kind`.
const KIND_ARCHITECTURE: u32 = 120;
/// Of a row of A in the widest dense `mma`. A sparse one has that, or twice as much.
const ROW_BITS: u32 = 256;

pub fn applies(d: &Decoder) -> bool {
    d.modifiers.iter().any(|modifier| matches!(modifier.name.split("::").next(), Some("sp" | "kind")))
}

pub fn multiply(d: &mut Decoder) -> Result<Op> {
    let is_ordered = d.flag("sp::ordered_metadata");
    let kinds = [
        ("kind::f8f6f4", Kind::F8f6f4),
        ("kind::mxf8f6f4", Kind::Mxf8f6f4),
        ("kind::mxf4", Kind::Mxf4),
        ("kind::mxf4nvf4", Kind::Mxf4nvf4),
    ];
    let kind = d.one_of(&kinds);
    let is_sparse = is_ordered || (kind.is_none() && d.flag("sp"));
    let [m, n, k] = matrix::shape(d)?;
    let by_columns = [matrix::is_by_columns(d)?, matrix::is_by_columns(d)?];
    let sum: MatrixElement = d.keyword().ok_or_else(|| d.missing("the types of D, A, B and C"))?;
    let (factors, narrow) = match kind {
        Some(kind) => narrow_factors(d, kind, sum).map(|(factors, narrow)| (factors, Some(narrow)))?,
        None => (plain_factors(d, sum)?, None),
    };
    if d.keyword() != Some(sum) {
        return Err(d.mismatched_types());
    }
    let scales = kind.map(|kind| scales(d, kind)).transpose()?.flatten();
    let saturate = sum == S32 && d.flag("satfinite");
    d.check_modifiers()?;

    let row_bits = k.saturating_mul(factors[0].bits());
    let is_long = is_sparse && row_bits == 2 * ROW_BITS;
    let has_depth = is_long || (row_bits == ROW_BITS && (narrow.is_none() || !is_sparse));
    if [m, n] != [16, 8] || !has_depth || by_columns != [false, true] {
        return Err(Problem::invalid(
            d.span,
            format!("the shape and the layouts of `{}` do not suit its types", d.spelling()),
        ));
    }

    let fragment = |role, element| Fragment { role, shape: Shape { m, n, k }, element, quad_pairs: None };
    let least_architecture = if kind.is_some() { KIND_ARCHITECTURE } else { 0 };
    let dense = Multiply {
        a: fragment(Role::A, factors[0]),
        b: fragment(Role::B, factors[1]),
        c: fragment(Role::Sum, sum),
        d: fragment(Role::Sum, sum),
        saturate,
        rounding: Rounding::Nearest,
        logic: Logic::And,
        architecture: d.module.header.architecture.max(least_architecture),
    };
    let mut encoded = Encoded { dense, selector: is_sparse.then_some(0), narrow, scales };
    operands(d, &mut encoded)?;
    Ok(Op::Matrix(MatrixOp::MultiplyEncoded(encoded)))
}

fn plain_factors(d: &mut Decoder, sum: MatrixElement) -> Result<[MatrixElement; 2]> {
    let (a, b) = d.keyword().zip(d.keyword()).ok_or_else(|| d.missing("the types of D, A, B and C"))?;
    match (sum, a, b) {
        (F16 | F32, F16, F16) | (F32, Bf16, Bf16) | (F32, Tf32, Tf32) => Ok([a, b]),
        (F16 | F32, E4m3 | E5m2, E4m3 | E5m2) => Ok([a, b]),
        (S32, U8 | S8, U8 | S8) | (S32, U4 | S4, U4 | S4) => Ok([a, b]),
        _ => Err(d.mismatched_types()),
    }
}

/// The integers that hold them, and their formats.
fn narrow_factors(
    d: &mut Decoder,
    kind: Kind,
    sum: MatrixElement,
) -> Result<([MatrixElement; 2], [Narrow; 2])> {
    use Narrow::*;
    let (a, b) = d.keyword().zip(d.keyword()).ok_or_else(|| d.missing("the types of D, A, B and C"))?;
    let (container, allowed): (_, &[_]) = match kind {
        Kind::F8f6f4 | Kind::Mxf8f6f4 => (U8, &[E4m3, E5m2, E3m2, E2m3, E2m1]),
        Kind::Mxf4 | Kind::Mxf4nvf4 => (U4, &[E2m1]),
    };
    let has_sum = sum == F32 || (sum == F16 && kind == Kind::F8f6f4);
    if !has_sum || !allowed.contains(&a) || !allowed.contains(&b) {
        return Err(d.mismatched_types());
    }
    Ok(([container; 2], [a, b]))
}

fn scales(d: &mut Decoder, kind: Kind) -> Result<Option<Scales>> {
    if kind == Kind::F8f6f4 {
        return Ok(None);
    }
    let is_scaled = d.flag("block_scale");
    let blocks = d.one_of(&[("scale_vec::1X", 1), ("scale_vec::2X", 2), ("scale_vec::4X", 4)]);
    let format = d
        .keyword()
        .filter(|_| is_scaled)
        .ok_or_else(|| d.missing("`.block_scale` and the type of the scales"))?;
    let blocks = match (kind, format, blocks) {
        (Kind::Mxf8f6f4, Narrow::Ue8m0, None | Some(1)) => 1,
        (Kind::Mxf4, Narrow::Ue8m0, None | Some(2)) | (Kind::Mxf4nvf4, Narrow::Ue8m0, Some(2)) => 2,
        (Kind::Mxf4nvf4, Narrow::Ue8m0 | Narrow::Ue4m3, Some(4)) => 4,
        _ => {
            return Err(Problem::invalid(
                d.span,
                format!("the scales of `{}` do not suit its kind", d.spelling()),
            ));
        }
    };
    Ok(Some(Scales { format, blocks }))
}

/// Takes the operands, and fills in the selector.
fn operands(d: &mut Decoder, encoded: &mut Encoded) -> Result<()> {
    let Multiply { a, b, c, .. } = encoded.dense;
    d.results(Type::B32, c.registers(), false)?;
    for count in [encoded.a_registers(), b.registers(), c.registers()] {
        d.vector(Type::B32, count)?;
    }
    if let Some(selector) = &mut encoded.selector {
        // Metadata has two bits for each byte that is kept, or each 16 bits of a wider type, of a quad's two rows.
        let lanes = a.shape.k * a.element.bits() / (16 * a.element.bits().clamp(8, 16));
        let choices = u64::from(4 / lanes);
        d.source(Type::B32)?;
        *selector = d.immediate(|number| number < choices, &format!("a number below {choices}"))? as u32;
    }
    if encoded.scales.is_some() {
        for _ in [Role::A, Role::B] {
            d.source(Type::B32)?;
            d.vector(Type::U16, 2)?;
        }
    }
    Ok(())
}
