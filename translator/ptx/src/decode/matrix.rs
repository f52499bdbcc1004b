//! `mma`, `wmma`, and the instructions that move their fragments.
//!
//! The manual's section is "Warp Level Matrix Multiply-Accumulate Instructions".

use super::Decoder;
use super::memory::Qualifiers;
use crate::MatrixElement::{self, *};
use crate::diagnostic::{Problem, Result};
use crate::{ByteRows, Fragment, Logic, MatrixOp, Multiply, Op, Order, Role, Rounding, Shape, Stored, Type};

type Shapes = &'static [[u32; 3]];

/// For each family of multiplicands: the types of its sums, and its shapes in `mma` and in `wmma`.
const FAMILIES: [(&[MatrixElement], &[MatrixElement], Shapes, Shapes); 8] = [
    (&[F16], &[F16, F32], &[[8, 8, 4], [16, 8, 8], [16, 8, 16]], WMMA_K16),
    (&[Bf16], &[F32], &[[16, 8, 8], [16, 8, 16]], WMMA_K16),
    (&[Tf32], &[F32], &[[16, 8, 4], [16, 8, 8]], &[[16, 16, 8]]),
    (&[F64], &[F64], &[[8, 8, 4], [16, 8, 4], [16, 8, 8], [16, 8, 16]], &[[8, 8, 4]]),
    (&[E4m3, E5m2], &[F16, F32], &[[16, 8, 16], [16, 8, 32]], &[]),
    (&[U8, S8], &[S32], &[[8, 8, 16], [16, 8, 16], [16, 8, 32]], WMMA_K16),
    (&[U4, S4], &[S32], &[[8, 8, 32], [16, 8, 32], [16, 8, 64]], &[[8, 8, 32]]),
    (&[B1], &[S32], &[[8, 8, 128], [16, 8, 128], [16, 8, 256]], &[[8, 8, 128]]),
];

const WMMA_K16: Shapes = &[[16, 16, 16], [8, 32, 16], [32, 8, 16]];

pub fn shape(d: &mut Decoder) -> Result<[u32; 3]> {
    d.flag("sync");
    d.flag("aligned");
    let shape = d.take(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    });
    shape.ok_or_else(|| d.missing("a shape, such as `.m16n8k16`"))
}

pub fn is_by_columns(d: &mut Decoder) -> Result<bool> {
    d.one_of(&[("row", false), ("col", true)]).ok_or_else(|| d.missing("`.row` or `.col`"))
}

fn no_such_form(d: &Decoder) -> Problem {
    Problem::invalid(
        d.span,
        format!("the shape, the layouts and the types of `{}` do not go together", d.spelling()),
    )
}

/// `wmma` has eight registers for any multiplicand of f16, however few it needs.
fn written_registers(d: &Decoder, fragment: Fragment) -> usize {
    let is_padded = d.opcode() == "wmma" && fragment.element == F16 && fragment.role != Role::Sum;
    if is_padded { 8 } else { fragment.registers() }
}

/// `mma` and `wmma.mma`
pub fn multiply(d: &mut Decoder) -> Result<Op> {
    let size = shape(d)?;
    let is_wmma = d.opcode() == "wmma";
    let by_columns = [is_by_columns(d)?, is_by_columns(d)?];
    let elements = match std::iter::from_fn(|| d.keyword()).collect::<Vec<MatrixElement>>()[..] {
        [sum, addend] if is_wmma => [F16, F16, addend, sum],
        [sum, a, b, addend] => [a, b, addend, sum],
        _ => return Err(d.missing("the types of D, A, B and C")),
    };
    if is_wmma && elements[0] == F16 && d.module.header.version < (6, 5) && d.has("satfinite") {
        return Err(d.unsupported().help("PTX 6.5 has dropped `.satfinite` on products of floats"));
    }
    let saturate = elements[3] == S32 && d.flag("satfinite");
    let rounding = if elements[3] == F64 { d.keyword() } else { None }.unwrap_or(Rounding::Nearest);
    let logic = match elements[0] == B1 && d.flag("popc") {
        true => d.one_of(&[("xor", Logic::Xor), ("and", Logic::And)]),
        false => (elements[0] != B1).then_some(Logic::And),
    };
    let logic = logic.ok_or_else(|| d.missing("`.xor.popc` or `.and.popc`"))?;
    d.check_modifiers()?;

    let has_quad_pairs = size == [8, 8, 4] && elements[0] == F16;
    let exists = FAMILIES.iter().any(|&(factors, sums, in_mma, in_wmma)| {
        elements[..2].iter().all(|element| factors.contains(element))
            && elements[2..].iter().all(|element| sums.contains(element))
            && if is_wmma { in_wmma } else { in_mma }.contains(&size)
    });
    // Only `mma.m8n8k4` may add to f16 and give f32.
    let sums_suit = is_wmma || elements[2] == elements[3] || (has_quad_pairs && elements[2] == F16);
    let has_any_layout = has_quad_pairs || (is_wmma && elements[0].bits() >= 8);
    let layouts_suit = has_any_layout || by_columns == [false, true];
    let factors_suit = !is_wmma || elements[0] == elements[1];
    if !(exists && sums_suit && layouts_suit && factors_suit) {
        return Err(no_such_form(d));
    }
    let shape = Shape { m: size[0], n: size[1], k: size[2] };
    let [a, b, c, sum] = std::array::from_fn(|index| Fragment {
        role: [Role::A, Role::B, Role::Sum, Role::Sum][index],
        shape,
        element: elements[index],
        quad_pairs: has_quad_pairs.then_some(by_columns.get(index) == Some(&true)),
    });
    d.results(sum.element.register(), sum.registers(), false)?;
    for fragment in [a, b, c] {
        let end = d.sources.len() + fragment.registers();
        d.vector(fragment.element.register(), written_registers(d, fragment))?;
        d.sources.truncate(end);
    }
    let architecture = d.module.header.architecture;
    Ok(Op::Matrix(MatrixOp::Multiply(Multiply { a, b, c, d: sum, saturate, rounding, logic, architecture })))
}

pub fn wmma(d: &mut Decoder) -> Result<Op> {
    let roles: &[_] = match d.one_of(&[("mma", None), ("load", Some(false)), ("store", Some(true))]) {
        Some(None) => return multiply(d),
        Some(Some(false)) => &[("a", Role::A), ("b", Role::B), ("c", Role::Sum)],
        Some(Some(true)) => &[("d", Role::Sum)],
        None => return Err(d.missing("`.load`, `.mma` or `.store`")),
    };
    let role = d.one_of(roles).ok_or_else(|| d.missing("the name of a matrix"))?;
    let size = shape(d)?;
    let by_columns = is_by_columns(d)?;
    let qualifiers = Qualifiers::take(d, &[Order::Weak]);
    let element: MatrixElement = d.keyword().ok_or_else(|| d.missing("a type"))?;
    let exists = FAMILIES.iter().any(|&(factors, sums, _, shapes)| {
        if role == Role::Sum { sums } else { factors }.contains(&element) && shapes.contains(&size)
    });
    if !exists || (element.bits() < 8 && by_columns != (role == Role::B)) {
        return Err(no_such_form(d));
    }
    let shape = Shape { m: size[0], n: size[1], k: size[2] };
    let fragment = Fragment { role, shape, element, quad_pairs: None };
    let is_store = roles.len() == 1;
    if !is_store {
        d.results(element.register(), written_registers(d, fragment), false)?;
    }
    let access = qualifiers.address(d)?;
    if is_store {
        d.vector(element.register(), fragment.registers())?;
    }
    d.source_or(Type::U32, fragment.size()[usize::from(!by_columns)].into())?;
    d.sources[1..].rotate_right(1);
    let stored = Stored { fragment, by_columns };
    Ok(Op::Matrix(if is_store { MatrixOp::Store(stored, access) } else { MatrixOp::Load(stored, access) }))
}

/// `ldmatrix`, `stmatrix` and `movmatrix`
pub fn rows(d: &mut Decoder) -> Result<Op> {
    let size = shape(d)?;
    if size != [8, 8, 0] {
        return byte_rows(d, size);
    }
    d.ty(&[Type::B16])?;
    let transpose = d.flag("trans");
    if d.opcode() == "movmatrix" && transpose {
        return d.signature(Type::B32, &[Type::B32]).map(|()| Op::Matrix(MatrixOp::Transpose));
    }
    let count = d.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)]).filter(|_| d.opcode() != "movmatrix");
    let count = count.ok_or_else(|| d.missing("`.x1`, `.x2` or `.x4`; or for `movmatrix`, `.trans`"))?;
    let qualifiers = Qualifiers::take(d, &[Order::Weak]);
    Ok(Op::Matrix(if d.opcode() == "ldmatrix" {
        d.results(Type::B32, count, false)?;
        MatrixOp::LoadRows { transpose, access: qualifiers.address(d)? }
    } else {
        let access = qualifiers.address(d)?;
        d.vector(Type::B32, count)?;
        MatrixOp::StoreRows { transpose, access }
    }))
}

/// `ldmatrix` and `stmatrix` on elements of at most 8 bits.
fn byte_rows(d: &mut Decoder, size: [u32; 3]) -> Result<Op> {
    let transpose = d.flag("trans");
    let matrices = d.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)]);
    let is_signed = d.flag("s8");
    let bits = match is_signed {
        true => d.one_of(&[("s4", 4)]),
        false if d.flag("b8x16") => d.one_of(&[("b6x16_p32", 6), ("b4x16_p64", 4)]),
        false => d.one_of(&[("b8", 8)]),
    };
    let qualifiers = Qualifiers::take(d, &[Order::Weak]);
    d.check_modifiers()?;
    let (bits, registers) = match (d.opcode(), size, transpose, bits.zip(matrices)) {
        ("ldmatrix", [8, 16, 0], false, Some((bits @ ..8, matrices))) => (bits, matrices),
        ("ldmatrix", [16, 16, 0], true, Some((bits, matrices @ ..=2))) if !is_signed => (bits, 2 * matrices),
        ("stmatrix", [16, 8, 0], true, Some((8, matrices))) => {
            let access = qualifiers.address(d)?;
            d.vector(Type::B32, matrices)?;
            return Ok(Op::Matrix(MatrixOp::StoreBytes(access)));
        }
        _ => return Err(no_such_form(d)),
    };
    d.results(Type::B32, registers, false)?;
    Ok(Op::Matrix(MatrixOp::LoadBytes(ByteRows { bits, is_signed, transpose }, qualifiers.address(d)?)))
}
