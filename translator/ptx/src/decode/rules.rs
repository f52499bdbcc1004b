//! What the manual forbids of modifiers and registers that are each allowed, and would do no harm here.

use super::hints::{L1_PRIORITIES, L2_PRIORITIES, LOAD_OPERATORS, PREFETCH_SIZES, STORE_OPERATORS};
use super::{Decoder, Modifier};
use crate::diagnostic::{Problem, Result};
use crate::{Keyword, Op, SourceKind, Space, Type};

const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];
/// Those that need a scope in `ld` and `st`.
const SCOPED_ORDERS: &[&str] = &["relaxed", "acquire", "release"];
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

    /// Each of these must be there.
    fn demand(&self, names: &[&str]) -> Result<()> {
        let Some(name) = names.iter().find(|name| !self.has(name)) else { return Ok(()) };
        Err(Problem::invalid(self.span, format!("`{}` needs `.{name}`", self.spelling())))
    }

    /// Any state space that is named must be one of these.
    fn confine(&self, spaces: &[Space]) -> Result<()> {
        let is_other = |name| Space::from_name(name).is_some_and(|space| !spaces.contains(&space));
        let other = self.modifiers.iter().find(|modifier| is_other(modifier.name));
        other.map_or(Ok(()), |modifier| Err(self.misplaced(modifier)))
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
        "st" | "red" if d.has("async") => Ok(()),
        "st" if d.has("bulk") => d.forbid(&["L2::cache_hint", "mmio"]),
        "ld" | "st" => check_load_or_store(d),
        "ldu" => d.confine(&[Space::Global]).and_then(|()| check_vector(d)),
        "atom" => check_atomic(d),
        "red" => d.forbid(&["acquire", "acq_rel", "cas", "exch"]).and_then(|()| check_atomic(d)),
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => check_matrix(d),
        "bar" => d.forbid(&["aligned"]),
        "barrier" => d.forbid(&["warp"]),
        "membar" => d.forbid(&["gpu", "cluster"]),
        "fence" => {
            let restrictions =
                ["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"];
            d.forbid(&["gl"]).and_then(|()| d.couple(&restrictions, &["cluster"]))
        }
        _ => Ok(()),
    }
}

fn check_load_or_store(d: &Decoder) -> Result<()> {
    d.forbid(&["gl"])?;
    d.couple(SCOPED_ORDERS, SCOPES)?;
    d.couple(SCOPES, SCOPED_ORDERS)?;
    d.couple(&["mmio"], &["sys"])?;
    d.couple(&["nc"], &["global"])?;
    if d.has("nc") {
        d.forbid(&["lu", "cv"])?;
    }
    if d.has("volatile") || d.find(SCOPED_ORDERS).is_some() {
        d.forbid(LOAD_OPERATORS)?;
        d.forbid(STORE_OPERATORS)?;
    }
    if d.has("volatile") || d.has("mmio") {
        d.confine(&[Space::Global, Space::Shared, Space::Cluster, Space::Local])?;
        d.forbid(L1_PRIORITIES)?;
        d.forbid(L2_PRIORITIES)?;
        d.forbid(&["L2::cache_hint"])?;
    }
    if d.has("mmio") {
        d.forbid(VECTORS)?;
    }
    if !d.is_global_or_generic() {
        d.forbid(&["mmio", "proxy::readonly", "L2::cache_hint"])?;
        d.forbid(PREFETCH_SIZES)?;
    }
    if matches!(d.named_space(), Some(Space::Local | Space::Const | Space::Param)) {
        d.forbid(SCOPED_ORDERS)?;
    }
    check_vector(d)
}

/// A vector has at most 128 bits, or in global memory 256 of words or double words.
fn check_vector(d: &Decoder) -> Result<()> {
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
    d.forbid(&["gl"])?;
    if !d.is_global_or_generic() {
        d.forbid(VECTORS)?;
        d.forbid(&["L2::cache_hint"])?;
    }
    if d.peek_type().is_some_and(|ty| ty.bits() > 16) { d.forbid(&["v8"]) } else { Ok(()) }
}

fn check_matrix(d: &Decoder) -> Result<()> {
    d.forbid(&["weak"])?;
    if d.opcode() != "wmma" {
        return d.demand(&["sync", "aligned"]).and_then(|()| d.confine(&[Space::Shared]));
    }
    // Before PTX 6.3, `.aligned` was implied.
    d.demand(if d.module.header.version < (6, 3) { &["sync"] } else { &["sync", "aligned"] })?;
    d.confine(&[Space::Global, Space::Shared])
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
