//! The video instructions, whose operands carry selectors.
//!
//! The manual's section is "Video Instructions".

use super::Decoder;
use crate::Type::{S32, U32};
use crate::diagnostic::{Problem, Result};
use crate::parse::{Operand, OperandKind};
use crate::{Op, Part, Relations, Secondary, Video, VideoOp};

/// An operand, apart from its sign and its selector.
struct Selected<'a> {
    operand: Operand,
    selector: Option<&'a str>,
    negated: bool,
}

pub fn decode(d: &mut Decoder, lanes: u8) -> Result<Op> {
    let name = d.opcode().trim_end_matches(['2', '4']);
    let result = if name == "vset" { U32 } else { d.ty(&[U32, S32])? };
    let types =
        [d.ty(&[U32, S32])?, d.ty(if name.starts_with("vsh") { &[U32] } else { &[U32, S32] })?, result];
    let mut op = operation(d, name)?;
    let secondaries = [("add", Secondary::Add), ("min", Secondary::Minimum), ("max", Secondary::Maximum)];
    let secondary =
        if name == "vmad" { None } else { d.one_of(&secondaries[..if lanes == 1 { 3 } else { 1 }]) };
    let saturate = name != "vset" && (lanes == 1 || secondary.is_none()) && d.flag("sat");

    let destination = next(d)?;
    let a = next(d)?;
    let b = next(d)?;
    let merges = destination.selector.is_some();
    let c = (lanes > 1 || secondary.is_some() || merges || name == "vmad").then(|| next(d)).transpose()?;
    let negates_product = a.negated != b.negated;
    let negates_addend = c.as_ref().is_some_and(|c| c.negated);
    let has_minus = a.negated || b.negated || negates_addend;
    let is_sound = match &mut op {
        VideoOp::MultiplyAdd { negate_product, negate_addend, plus_one, .. } => {
            (*negate_product, *negate_addend) = (negates_product, negates_addend);
            !(merges || (*plus_one && has_minus) || (negates_product && negates_addend))
        }
        _ => !(has_minus || (lanes == 1 && merges && secondary.is_some())),
    };
    if !is_sound || destination.negated || c.as_ref().is_some_and(|c| c.selector.is_some()) {
        return Err(Problem::invalid(
            d.span,
            format!("`{}` cannot have these signs and selectors", d.spelling()),
        ));
    }
    d.push_result(&destination.operand, result)?;
    [&a, &b]
        .into_iter()
        .chain(&c)
        .zip(types)
        .try_for_each(|(source, ty)| d.push_source(&source.operand, ty))?;

    let first = operand_parts(d, &a, lanes, 0)?;
    let second = operand_parts(d, &b, lanes, 1)?;
    let operands = std::array::from_fn(|lane| [first[lane % first.len()], second[lane % second.len()]]);
    Ok(Op::Video(Video {
        op,
        lanes,
        operands,
        results: result_parts(d, &destination, lanes)?,
        saturate,
        secondary,
    }))
}

fn operation(d: &mut Decoder, name: &str) -> Result<VideoOp> {
    Ok(match name {
        "vadd" => VideoOp::Add,
        "vsub" => VideoOp::Subtract,
        "vabsdiff" => VideoOp::AbsoluteDifference,
        "vmin" => VideoOp::Minimum,
        "vmax" => VideoOp::Maximum,
        "vavrg" => VideoOp::Average,
        "vshl" | "vshr" => VideoOp::Shift { left: name == "vshl", clamp: d.clamp()? },
        "vset" => {
            let relation = |name: &str| {
                Relations::from_name(name).filter(|_| ["eq", "ne", "lt", "le", "gt", "ge"].contains(&name))
            };
            VideoOp::Set(d.take(relation).ok_or_else(|| d.missing("a comparison, such as `.eq`"))?)
        }
        _ => {
            let plus_one = d.flag("po");
            let shift = d.one_of(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
            VideoOp::MultiplyAdd { negate_product: false, negate_addend: false, plus_one, shift }
        }
    })
}

fn next<'a>(d: &mut Decoder<'a>) -> Result<Selected<'a>> {
    let operand = d.next()?;
    let OperandKind::Part { register, selector, negated } = operand.kind else {
        return Ok(Selected { operand, selector: None, negated: false });
    };
    let selector = selector.map(|span| &d.text[span.range()][1..]);
    Ok(Selected { operand: Operand { kind: OperandKind::Register(register), ..operand }, selector, negated })
}

/// The parts that a selector such as `b3210` names, last digit first, if they lie within `reach` bits.
fn parts(selector: &str, lanes: u8, reach: u8) -> Option<Vec<Part>> {
    let (bits, digits) = match (selector.split_at_checked(1)?, lanes) {
        (("b", digits), 1 | 4) => (8, digits),
        (("h", digits), 1 | 2) => (16, digits),
        _ => return None,
    };
    let part = |digit: char| {
        digit
            .to_digit(10)
            .map(|index| Part { position: index as u8 * bits, bits })
            .filter(|part| part.position < reach)
    };
    digits.chars().rev().map(part).collect()
}

/// A scalar selector picks from its own source, and a SIMD one from both.
fn operand_parts(d: &Decoder, source: &Selected, lanes: u8, index: u8) -> Result<Vec<Part>> {
    let bits = 32 / lanes;
    let Some(selector) = source.selector else {
        return Ok((0..lanes).map(|lane| Part { position: 32 * index + lane * bits, bits }).collect());
    };
    let found = parts(selector, lanes, if lanes == 1 { 32 } else { 64 })
        .filter(|parts| parts.len() == usize::from(lanes));
    let mut found = found.ok_or_else(|| d.expected(&source.operand, "another selector"))?;
    found[0].position += if lanes == 1 { 32 * index } else { 0 };
    Ok(found)
}

fn result_parts(d: &Decoder, destination: &Selected, lanes: u8) -> Result<[Option<Part>; 4]> {
    let Some(selector) = destination.selector else {
        let bits = 32 / lanes;
        return Ok([0, 1, 2, 3].map(|lane| (lane < lanes).then(|| Part { position: lane * bits, bits })));
    };
    let is_sound = |parts: &Vec<Part>| {
        (1..=lanes.into()).contains(&parts.len()) && parts.is_sorted_by(|a, b| a.position < b.position)
    };
    let found = parts(selector, lanes, 32)
        .filter(is_sound)
        .ok_or_else(|| d.expected(&destination.operand, "another selector"))?;
    let mut results = [None; 4];
    for part in found {
        results[usize::from(part.position / part.bits % lanes)] = Some(part);
    }
    Ok(results)
}
