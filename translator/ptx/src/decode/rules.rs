//! What the manual forbids of modifiers and registers that are each allowed, and would do no harm here.

use super::{Decoder, Modifier};
use crate::diagnostic::{Problem, Result};
use crate::{Keyword, Op, SourceKind, Space, Type};

const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];
/// Those that need a scope in `ld` and `st`.
const SCOPED_ORDERS: &[&str] = &["relaxed", "acquire", "release"];
const CACHE_OPERATORS: &[&str] = &["ca", "cg", "cs", "lu", "cv", "wb", "wt"];
const VECTORS: &[&str] = &["v2", "v4", "v8"];

impl<'a> Decoder<'a> {
    fn find(&self, names: &[&str]) -> Option<&Modifier<'a>> {
        self.modifiers.iter().find(|modifier| names.contains(&modifier.name))
    }

    fn forbid(&self, names: &[&str]) -> Result<()> {
        self.find(names).map_or(Ok(()), |modifier| Err(self.misplaced(modifier)))
    }

    /// One of the first needs one of the second.
    fn couple(&self, given: &[&str], needed: &[&str]) -> Result<()> {
        let Some(modifier) = self.find(given).filter(|_| self.find(needed).is_none()) else { return Ok(()) };
        let message =
            format!("`.{}` in `{}` needs `.{}`", modifier.name, self.spelling(), needed.join("` or `."));
        Err(Problem::invalid(modifier.span, message))
    }

    fn named_space(&self) -> Option<Space> {
        self.modifiers.iter().find_map(|modifier| Space::from_name(modifier.name))
    }

    fn is_global_or_generic(&self) -> bool {
        matches!(self.named_space(), None | Some(Space::Global))
    }
}

/// Before any modifier is taken.
pub fn check_modifiers(d: &Decoder) -> Result<()> {
    match d.opcode() {
        // These are instructions of their own.
        "st" | "red" if d.has("async") || d.has("bulk") => Ok(()),
        "ld" => d.forbid(&["wb", "wt"]).and_then(|()| check_load_or_store(d)),
        "ldu" => d
            .forbid(CACHE_OPERATORS)
            .and_then(|()| d.forbid(SCOPED_ORDERS))
            .and_then(|()| check_load_or_store(d)),
        "st" => d.forbid(&["ca", "lu", "cv"]).and_then(|()| check_load_or_store(d)),
        "atom" => check_atomic(d),
        "red" => d.forbid(&["acquire", "acq_rel", "cas", "exch"]).and_then(|()| check_atomic(d)),
        "membar" => d.forbid(&["gpu", "cluster"]),
        "fence" => d.forbid(&["gl"]),
        _ => Ok(()),
    }
}

fn check_load_or_store(d: &Decoder) -> Result<()> {
    d.forbid(&["L1", "L2", "gl"])?;
    d.couple(SCOPED_ORDERS, SCOPES)?;
    d.couple(SCOPES, SCOPED_ORDERS)?;
    d.couple(&["mmio"], &["sys"])?;
    d.couple(&["nc"], &["global"])?;
    if d.has("volatile") || d.find(SCOPED_ORDERS).is_some() {
        d.forbid(CACHE_OPERATORS)?;
    }
    if let Some(second) =
        d.modifiers.iter().filter(|modifier| CACHE_OPERATORS.contains(&modifier.name)).nth(1)
    {
        return Err(d.misplaced(second));
    }
    if d.has("mmio") {
        d.forbid(VECTORS)?;
    }
    if !d.is_global_or_generic() {
        d.forbid(&["mmio", "proxy::readonly", "L2::cache_hint", "L2::64B", "L2::128B", "L2::256B"])?;
    }
    if matches!(d.named_space(), Some(Space::Local | Space::Const | Space::Param)) {
        d.forbid(SCOPED_ORDERS)?;
    }
    // A vector has at most 128 bits, or in global memory 256 of words or double words.
    match d.peek_type().map(Type::bits) {
        Some(32 | 64) if d.has("v2") => Ok(()),
        Some(32) if d.is_global_or_generic() => Ok(()),
        Some(64) if d.is_global_or_generic() => d.forbid(&["v8"]),
        Some(64) => d.forbid(&["v4", "v8"]),
        Some(128) => d.forbid(VECTORS),
        _ => d.forbid(&["v8"]),
    }
}

fn check_atomic(d: &Decoder) -> Result<()> {
    d.forbid(CACHE_OPERATORS)?;
    d.forbid(&["L1", "L2", "gl"])?;
    if !d.is_global_or_generic() {
        d.forbid(VECTORS)?;
    }
    if d.peek_type().is_some_and(|ty| ty.bits() > 16) { d.forbid(&["v8"]) } else { Ok(()) }
}

/// Arithmetic takes no register that is declared for the other kind of number (9.4, "Type Information for
/// Instructions and Operands").
pub fn check_registers(d: &Decoder, op: Op) -> Result<()> {
    let others: &[Type] = match op {
        Op::Integer(_) => &[Type::F32, Type::F64],
        Op::Float(..) if matches!(d.results[0].ty, Type::F32 | Type::F64) => {
            &[Type::U32, Type::S32, Type::U64, Type::S64]
        }
        _ => return Ok(()),
    };
    let results = d.results.iter().map(|result| result.as_source());
    for operand in results.chain(d.sources.iter().copied()) {
        let SourceKind::Register(id) = operand.kind else { continue };
        let declared = d.module.registers[id].ty;
        if others.contains(&declared) {
            let message = format!("`{}` cannot take a register that is `.{}`", d.spelling(), declared.name());
            return Err(Problem::invalid(d.span, message).help(format!("declare it `.b{}`", declared.bits())));
        }
    }
    Ok(())
}
