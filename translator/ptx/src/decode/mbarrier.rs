//! `mbarrier`. The manual's section is "Parallel Synchronization and Communication Instructions".

use super::Decoder;
use crate::Type::*;
use crate::diagnostic::{Problem, Result};
use crate::{Access, AsyncOp, Keyword, MbarrierOp, Op, Order, Queue, Scope, SourceKind, Space, Type};

/// The most that any count of an mbarrier can be.
const MOST: u64 = (1 << 20) - 1;

#[derive(Clone, Copy)]
enum Form {
    Initialise,
    Invalidate,
    Arrive { drops: bool },
    Transact(MbarrierOp),
    Test { may_block: bool },
    PendingCount,
}

pub fn mbarrier(d: &mut Decoder) -> Result<Op> {
    if d.has("check_layout") {
        return Err(d.unsupported().help("an mbarrier does not record its layout here"));
    }
    let forms = [
        ("init", Form::Initialise),
        ("inval", Form::Invalidate),
        ("arrive", Form::Arrive { drops: false }),
        ("arrive_drop", Form::Arrive { drops: true }),
        ("expect_tx", Form::Transact(MbarrierOp::Expect)),
        ("complete_tx", Form::Transact(MbarrierOp::Complete)),
        ("test_wait", Form::Test { may_block: false }),
        ("try_wait", Form::Test { may_block: true }),
        ("pending_count", Form::PendingCount),
    ];
    // By the order of this list, since `.expect_tx` may also qualify an arrival.
    let form = forms.into_iter().find(|(name, _)| d.flag(name));
    let (_, form) = form.ok_or_else(|| d.missing("an operation, such as `.arrive`"))?;
    d.ty(&[B64])?;
    match form {
        Form::Initialise => {
            // The layouts differ only in the reports of copies, which are refused.
            d.one_of(&[("layout::v0", ()), ("layout::v1", ())]);
            let space = own_space(d);
            let access = object(d, space)?;
            d.source(U32)?;
            check_count(d, 1)?;
            Ok(Op::Mbarrier(MbarrierOp::Initialise, access))
        }
        Form::Invalidate => {
            let space = own_space(d);
            object(d, space).map(|_| Op::Hint)
        }
        Form::Arrive { drops } => arrive(d, drops),
        Form::Transact(op) => {
            skip_order(d, &[Order::Relaxed]);
            let (space, mask) = space_and_multicast(d);
            let access = object(d, space)?;
            d.source(U32)?;
            check_count(d, 0)?;
            finish(d, op, access, mask)
        }
        Form::Test { may_block } => test(d, may_block),
        Form::PendingCount => {
            d.flag("layout::v0");
            d.signature(U32, &[B64])?;
            Ok(Op::Mbarrier(MbarrierOp::PendingCount, ordered(None, 0)))
        }
    }
}

fn arrive(d: &mut Decoder, drops: bool) -> Result<Op> {
    let expects_bytes = d.flag("expect_tx");
    let needs_count = !expects_bytes && d.flag("noComplete");
    skip_order(d, &[Order::Relaxed, Order::Release]);
    let (space, mask) = space_and_multicast(d);
    d.signature(B64, &[])?;
    let access = object(d, space)?;
    if expects_bytes {
        d.constant(U32, 1);
        d.source(U32)?;
        check_count(d, 0)?;
    } else {
        let has_count = needs_count || d.operands.len() > usize::from(mask.is_some());
        if has_count {
            d.source(U32)?
        } else {
            d.constant(U32, 1)
        }
        check_count(d, 0)?;
        d.constant(U32, 0);
    }
    finish(d, MbarrierOp::Arrive { drops }, access, mask)
}

/// An operation that names the block's own memory has no multicast.
fn space_and_multicast(d: &mut Decoder) -> (Option<Space>, Option<Type>) {
    let space = space(d);
    (space, if space == Some(Space::Shared) { None } else { multicast(d) })
}

/// Takes `.multicast::cluster`, and gives the type of its mask.
pub fn multicast(d: &mut Decoder) -> Option<Type> {
    d.one_of(&[
        ("multicast::cluster", B16),
        ("multicast::cluster::16b", B16),
        ("multicast::cluster::32b", B32),
    ])
}

/// Takes the mask of a multicast, if it has one.
pub fn finish(d: &mut Decoder, op: MbarrierOp, access: Access, mask: Option<Type>) -> Result<Op> {
    let Some(mask) = mask else { return Ok(Op::Mbarrier(op, access)) };
    d.source(mask)?;
    Ok(Op::Async(AsyncOp::Multicast(op, access)))
}

fn test(d: &mut Decoder, may_block: bool) -> Result<Op> {
    let by_parity = d.flag("parity");
    // With no reports, the two kinds of phase advance together.
    if !d.flag("phase_type::primary") && by_parity {
        d.flag("phase_type::conditional");
    }
    skip_order(d, &[Order::Relaxed, Order::Acquire]);
    let space = own_space(d);
    if d.operands.as_slice().first().is_some_and(|result| d.text[result.span.range()].contains('|')) {
        return Err(Problem::unsupported(d.span, "the report of an mbarrier"));
    }
    d.signature(Pred, &[])?;
    let access = object(d, space)?;
    d.source(if by_parity { U32 } else { B64 })?;
    if may_block {
        // For how long.
        d.source_or(U32, 0)?;
    }
    Ok(Op::Mbarrier(MbarrierOp::Test { by_parity }, access))
}

/// `cp.async.mbarrier.arrive`. Without `.noinc` the pending count is raised first, so the arrival only publishes the copies.
pub fn arrive_after_copies(d: &mut Decoder) -> Result<Op> {
    let counts = d.flag("noinc");
    let space = own_space(d);
    d.ty(&[B64])?;
    let access = object(d, space)?;
    d.constant(U32, counts.into());
    Ok(Op::Mbarrier(MbarrierOp::ArriveAfter(Queue::Copies), Access { order: Order::Release, ..access }))
}

/// Takes the name of shared memory.
pub fn space(d: &mut Decoder) -> Option<Space> {
    own_space(d).or_else(|| d.flag("shared::cluster").then_some(Space::Cluster))
}

/// The same for an operation that cannot reach another block.
fn own_space(d: &mut Decoder) -> Option<Space> {
    d.one_of(&[("shared", Space::Shared), ("shared::cta", Space::Shared)])
}

/// Takes the address of an mbarrier as the next source.
pub fn object(d: &mut Decoder, space: Option<Space>) -> Result<Access> {
    match d.address(space)? {
        (Some(Space::Global | Space::Local | Space::Const | Space::Param), _) => {
            Err(Problem::invalid(d.span, "an mbarrier must be in shared memory"))
        }
        (space, offset) => Ok(ordered(space, offset)),
    }
}

/// Ordering more than is asked for does no harm. Libraries arrive at other blocks' mbarriers with the default scope, and
/// NVIDIA's hardware lets them.
fn ordered(space: Option<Space>, offset: i64) -> Access {
    Access { space, offset, order: Order::AcquireRelease, scope: Scope::Cluster }
}

fn skip_order(d: &mut Decoder, orders: &[Order]) {
    d.take(|name| Order::from_name(name).filter(|order| orders.contains(order)));
    d.one_of(&[("cta", ()), ("cluster", ())]);
}

/// The latest source is a count.
fn check_count(d: &Decoder, least: u64) -> Result<()> {
    match d.sources.last().map(|source| source.kind) {
        Some(SourceKind::Immediate(count)) if !(least..=MOST).contains(&count) => {
            Err(Problem::invalid(d.span, format!("this count must be from {least} to {MOST}")))
        }
        _ => Ok(()),
    }
}
