//! Modifiers and instructions that only advise the hardware. They change no result, so they are checked and dropped.
//!
//! The manual's sections are "Data Movement and Conversion Instructions" and "Miscellaneous Instructions".

use super::{Decoder, bulk};
use crate::Type::*;
use crate::diagnostic::Result;
use crate::{Keyword, Op, Space};

pub const LOAD_OPERATORS: &[&str] = &["ca", "cg", "cs", "lu", "cv"];
pub const STORE_OPERATORS: &[&str] = &["wb", "cg", "cs", "wt"];
pub const L1_PRIORITIES: &[&str] =
    &["L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"];
pub const L2_PRIORITIES: &[&str] = &["L2::evict_normal", "L2::evict_first", "L2::evict_last"];
pub const PREFETCH_SIZES: &[&str] = &["L2::64B", "L2::128B", "L2::256B"];

/// Takes at most one of these modifiers, and tells whether there was one.
pub fn skip(d: &mut Decoder, names: &[&str]) -> bool {
    d.take(|name| names.contains(&name).then_some(())).is_some()
}

/// A load or a store has one of its cache operators, or else eviction priorities.
pub fn skip_caching(d: &mut Decoder, operators: &[&str]) {
    if !skip(d, operators) {
        skip(d, L1_PRIORITIES);
        skip(d, L2_PRIORITIES);
    }
}

fn one_space(d: &mut Decoder, allowed: &[Space]) -> Option<Space> {
    d.take(|name| Space::from_name(name).filter(|space| allowed.contains(space)))
}

pub fn prefetch(d: &mut Decoder) -> Result<Op> {
    let spaces: &[Space] = if d.flag("tensormap") {
        &[Space::Const, Space::Param]
    } else if d.flag("L1::32B") {
        d.require("valid_addr")?;
        &[Space::Global]
    } else if skip(d, &["L2::evict_last", "L2::evict_normal"]) {
        &[Space::Global]
    } else if skip(d, &["L1", "L2"]) {
        &[Space::Global, Space::Local]
    } else {
        return Err(d.missing("a level, such as `.L2`"));
    };
    let space = one_space(d, spaces);
    d.address(space).map(|_| Op::Hint)
}

pub fn prefetchu(d: &mut Decoder) -> Result<Op> {
    d.require("L1")?;
    d.address(None).map(|_| Op::Hint)
}

pub fn applypriority(d: &mut Decoder) -> Result<Op> {
    d.require("L2::evict_normal")?;
    if d.flag("async") {
        return bulk::applypriority(d);
    }
    cache_line(d)
}

/// What is discarded may keep its value.
pub fn discard(d: &mut Decoder) -> Result<Op> {
    d.require("L2")?;
    cache_line(d)
}

fn cache_line(d: &mut Decoder) -> Result<Op> {
    let space = one_space(d, &[Space::Global]);
    d.address(space)?;
    d.immediate(|bytes| bytes == 128, "128").map(|_| Op::Hint)
}

/// A policy is opaque, so zero serves for all.
pub fn createpolicy(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[B64])?;
    if d.flag("cvt") {
        d.require("L2")?;
        d.signature(ty, &[B64])?;
    } else if d.flag("range") {
        policy_priorities(d)?;
        let space = one_space(d, &[Space::Global]);
        d.signature(ty, &[])?;
        d.address(space)?;
        d.source(U32)?;
        d.source(U32)?;
    } else {
        d.require("fractional")?;
        policy_priorities(d)?;
        d.signature(ty, &[])?;
        d.source_or(F32, 0)?;
    }
    d.sources.clear();
    d.constant(ty, 0);
    Ok(Op::Move)
}

fn policy_priorities(d: &mut Decoder) -> Result<()> {
    if !skip(d, &["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"]) {
        return Err(d.missing("a priority, such as `.L2::evict_last`"));
    }
    skip(d, &["L2::evict_first", "L2::evict_unchanged"]);
    Ok(())
}

/// The manual allows it to take no time.
pub fn nanosleep(d: &mut Decoder) -> Result<Op> {
    let ty = d.ty(&[U32])?;
    d.source(ty).map(|()| Op::Hint)
}

pub fn pmevent(d: &mut Decoder) -> Result<Op> {
    let limit = if d.flag("mask") { 1 << 16 } else { 16 };
    d.immediate(|number| number < limit, &format!("a number below {limit}")).map(|_| Op::Hint)
}

pub fn setmaxnreg(d: &mut Decoder) -> Result<Op> {
    d.ty(&[U32])?;
    d.require("sync")?;
    d.require("aligned")?;
    if !skip(d, &["inc", "dec"]) {
        return Err(d.missing("`.inc` or `.dec`"));
    }
    let is_count = |count: u64| (24..=256).contains(&count) && count.is_multiple_of(8);
    d.immediate(is_count, "a multiple of 8 from 24 to 256").map(|_| Op::Hint)
}

/// A launch starts only when those before it have ended.
pub fn griddepcontrol(d: &mut Decoder) -> Result<Op> {
    d.one_of(&[("launch_dependents", Op::Hint), ("wait", Op::Hint)]).ok_or_else(|| d.missing("`.wait`"))
}
