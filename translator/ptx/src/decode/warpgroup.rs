//! `wgmma`. The manual's section is "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions".

use super::{Decoder, matrix};
use crate::MatrixElement::{self, *};
use crate::diagnostic::{Problem, Result};
use crate::parse::OperandKind;
use crate::{Op, Type, WarpgroupOp, WarpgroupProduct};

/// For each family of factors, the types of its sums.
const FAMILIES: [(&[MatrixElement], &[MatrixElement]); 6] = [
    (&[F16], &[F16, F32]),
    (&[Bf16], &[F32]),
    (&[Tf32], &[F32]),
    (&[E4m3, E5m2], &[F16, F32]),
    (&[U8, S8], &[S32]),
    (&[B1], &[S32]),
];

const ROWS: u32 = 64;
const MOST_COLUMNS: u32 = 256;

pub fn wgmma(d: &mut Decoder) -> Result<Op> {
    if !(d.flag("sync") && d.flag("aligned")) {
        return Err(Problem::invalid(d.span, format!("`{}` needs `.sync.aligned`", d.spelling())));
    }
    Ok(Op::Warpgroup(if d.flag("mma_async") {
        WarpgroupOp::Multiply(product(d)?)
    } else if d.flag("fence") {
        WarpgroupOp::Fence
    } else if d.flag("commit_group") {
        WarpgroupOp::Commit
    } else if d.flag("wait_group") {
        WarpgroupOp::Wait(d.immediate(|_| true, "a number")? as u32)
    } else {
        return Err(d.missing("`.mma_async`, `.fence`, `.commit_group` or `.wait_group`"));
    }))
}

fn product(d: &mut Decoder) -> Result<WarpgroupProduct> {
    if d.take(|name| (name.split("::").next() == Some("sp")).then_some(())).is_some() {
        return Err(Problem::unsupported(d.span, "sparse `wgmma`").help("use dense matrices"));
    }
    let mut product = form(d)?;

    // The sums are read, and then written.
    let sums = d.next()?;
    for register in d.lanes(&sums, Type::B32, product.registers())?.0 {
        d.push_result(register, Type::B32)?;
        d.push_source(register, Type::B32)?;
    }
    let a = d.operands.as_slice().first();
    product.a_in_registers = a.is_some_and(|a| matches!(a.kind, OperandKind::Vector(_)));
    if product.a_in_registers {
        d.vector(Type::B32, 4)?;
    } else {
        d.source(Type::B64)?;
    }
    d.source(Type::B64)?;
    d.source(Type::Pred)?;

    if product.sum != S32 {
        product.negates = is_negated(d)? != is_negated(d)?;
    }
    if product.a.bits() == 16 {
        product.transposes_a = !product.a_in_registers && is_transposed(d)?;
        product.transposes_b = is_transposed(d)?;
    }
    Ok(product)
}

/// What the modifiers say.
fn form(d: &mut Decoder) -> Result<WarpgroupProduct> {
    let [m, n, k] = matrix::shape(d)?;
    let [sum, a, b] = std::iter::from_fn(|| d.keyword()).collect::<Vec<MatrixElement>>()[..] else {
        return Err(d.missing("the types of D, A and B"));
    };
    let saturates = matches!(a, U8 | S8) && d.flag("satfinite");
    if a == B1 && !(d.flag("and") && d.flag("popc")) {
        return Err(d.missing("`.and.popc`"));
    }
    let product = WarpgroupProduct {
        columns: n as u16,
        a,
        b,
        sum,
        a_in_registers: false,
        transposes_a: false,
        transposes_b: false,
        negates: false,
        saturates,
    };

    let has_types = FAMILIES
        .iter()
        .any(|(factors, sums)| factors.contains(&a) && factors.contains(&b) && sums.contains(&sum));
    let step = if sum == S32 && n > 32 { 16 } else { 8 };
    let has_shape = m == ROWS && k == product.depth() && (8..=MOST_COLUMNS).contains(&n) && n % step == 0;
    if !has_types || !has_shape {
        let message = format!("`{}` has a shape and types that do not go together", d.spelling());
        return Err(Problem::invalid(d.span, message));
    }
    Ok(product)
}

fn is_negated(d: &mut Decoder) -> Result<bool> {
    Ok(d.immediate(|scale| matches!(scale as i32, 1 | -1), "1 or -1")? != 1)
}

fn is_transposed(d: &mut Decoder) -> Result<bool> {
    Ok(d.immediate(|flag| flag <= 1, "0 or 1")? == 1)
}
