//! Which lanes of a warp may use each value. A sum is often used by the first lane alone.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Exit, Op, Value, Warp};
use crate::threads::lanes::LaneTables;

const ALL: u32 = u32::MAX;

pub fn lanes_in(mask: u32, warp_size: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..warp_size).filter(move |lane| mask >> lane & 1 != 0)
}

/// The lanes as a mask.
pub fn demanded_lanes(b: &Builder, cfg: &Cfg, tables: &mut LaneTables) -> SecondaryMap<Value, u32> {
    let f = &*b.f;
    let mut lanes_on_edges = |block: Block, lanes: u32| match f.blocks[block].exit {
        Exit::Branch(condition, _) => {
            [true, false].map(|holds| lanes & tables.lanes_where(b, condition, holds))
        }
        _ => [lanes; 2],
    };
    // One sweep is enough, since a lane that goes back to a loop's header has been there before.
    let mut arriving = SecondaryMap::<Block, u32>::new();
    let mut leaving = SecondaryMap::<Block, [u32; 2]>::new();
    arriving[f.entry] = ALL;
    for &block in &cfg.order {
        leaving[block] = lanes_on_edges(block, arriving[block]);
        for (edge, lanes) in f.blocks[block].exit.edges().iter().zip(leaving[block]) {
            arriving[edge.target] |= lanes;
        }
    }

    let mut demand = SecondaryMap::<Value, u32>::new();
    for &block in cfg.order.iter().rev() {
        let data = &f.blocks[block];
        for (edge, lanes) in data.exit.edges().iter().zip(leaving[block]) {
            for (&arg, &parameter) in edge.args.iter().zip(&f.blocks[edge.target].parameters) {
                // This sweep has not seen the uses in the next iteration.
                let onward = if cfg.goes_backwards(block, edge.target) { ALL } else { demand[parameter] };
                demand[arg] |= lanes & onward;
            }
        }
        if let Some(condition) = data.exit.condition() {
            demand[condition] |= arriving[block];
        }
        for &value in data.code.iter().rev() {
            let users = if f.is_harmless(value) { demand[value] } else { ALL };
            let lanes = arriving[block] & users;
            match (f.op(value), f.args(value)) {
                // Its words are for the lanes that peek.
                (Op::Warp(Warp::Meet(_)), &[mask, ..]) => demand[mask] |= lanes,
                (Op::Warp(Warp::Peek), &[meeting, word, source]) => {
                    let read = tables.lanes_named(b, source, lanes);
                    for &shown in &f.args(meeting)[1..] {
                        demand[shown] |= read;
                    }
                    demand[word] |= lanes;
                    demand[source] |= lanes;
                }
                (Op::Select, &[condition, when_true, when_false]) => {
                    demand[condition] |= lanes;
                    demand[when_true] |= lanes & tables.lanes_where(b, condition, true);
                    demand[when_false] |= lanes & tables.lanes_where(b, condition, false);
                }
                (_, args) => {
                    for &arg in args {
                        demand[arg] |= lanes;
                    }
                }
            }
        }
    }
    demand
}
