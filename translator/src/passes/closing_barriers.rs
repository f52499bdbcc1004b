//! Ends a loop with a barrier, so that those inside it need not order buffers.
//!
//! A tiled kernel loads in a loop with barriers, and stores after it. A store might overwrite what another thread
//! loads, so the loop's last barrier has to order buffers, in every iteration. NVK makes a fence for the whole device
//! of that.

use crate::analysis::{Cfg, Divergence, Loops, Ordering, Source};
use crate::ir::{Block, Builder, Exit, Function, Memory, Op, Value};
use crate::{Target, Workaround};

pub fn add_closing_barriers(f: &mut Function, target: &Target) {
    // There a barrier is expensive, and what it orders is not.
    if target.workarounds.contains(&Workaround::FalseBarriers) {
        return;
    }
    let cfg = Cfg::new(f);
    let ordering = Ordering::new(f, false);
    let loops = Loops::new(&cfg);
    let is_outermost = |header: Block| loops.around(header).nth(1).is_none();
    let gains = |header: Block| {
        f.code_of(&loops.members[header])
            .any(|value| f.op(value) == Op::Barrier && ordering.parts_loads_from_stores(value))
    };
    let headers: Vec<_> =
        loops.headers.iter().copied().filter(|&header| is_outermost(header) && gains(header)).collect();
    if headers.is_empty() {
        return;
    }

    let divergence = Divergence::new(f, &cfg, &loops, |value| source(f, value));
    for header in headers {
        // The whole workgroup must leave by one way.
        let Some((block, side)) = only_exit(&cfg, &loops, header) else { continue };
        if divergence.exits.contains(block) {
            continue;
        }
        let closing = f.new_block();
        let onward = std::mem::replace(&mut f.blocks[block].exit.edges_mut()[side], closing.into());
        Builder::new(f, closing).barrier();
        f.blocks[closing].exit = Exit::Jump(onward);
    }
}

/// The block from which a loop is left, and which of its edges that is.
fn only_exit(cfg: &Cfg, loops: &Loops, header: Block) -> Option<(Block, usize)> {
    let mut exits = loops.members[header].iter().flat_map(|&block| {
        let edges = cfg.successors[block].iter().enumerate();
        edges.filter(|&(_, &next)| !loops.contains(header, next)).map(move |(side, _)| (block, side))
    });
    exits.next().filter(|_| exits.next().is_none())
}

/// Whatever is not listed may differ between the invocations of a workgroup.
fn source(f: &Function, value: Value) -> Source {
    match f.op(value) {
        Op::Input(input) if input.is_per_thread() => Source::Divergent,
        Op::Const(_) | Op::Input(_) | Op::Parameter | Op::Select | Op::Extract(_) => Source::AsOperands,
        Op::Unary(_) | Op::Binary(_) | Op::Ternary(_) | Op::Compare(_) | Op::Float(_) => Source::AsOperands,
        // Otherwise it would race.
        Op::Load(access) if access.memory != Memory::Local && !access.order.is_strong() => Source::AsOperands,
        _ => Source::Divergent,
    }
}
