//! The scheduled form: the kernel is cut at its anchors into segments, which run in rounds.
//!
//! In a round, each thread that is ready runs from the point where it stopped to its next one, and notes what
//! it waits for. All threads then settle on the [`Board`] who is ready.

use super::scheduler::{Board, Features, Thread, waits};
use super::carried::{self, Timeline};
use super::exchange::most_words;
use super::{holds, pauses};
use crate::analysis::{Cfg, Loops};
use crate::fault::FaultKind;
use crate::ir::{Block, Builder, Exit, Function, Lanes, Op, Type, Value, Variable, Warp, low_bits};
use crate::passes::ssa;

/// A polling loop keeps its place among the warp's lanes for this many iterations at a time.
const PATIENCE: u64 = 32;

pub fn schedule(f: &mut Function, polling: &[Block], warp_size: u32) {
    pauses::pause_at_back_edges(f, &Cfg::new(f), polling);
    let cfg = Cfg::new(f);
    let board = Board::new(f, features(f, &cfg), warp_size);
    let [point, spins] = [(); 2].map(|()| f.variables.push(Type::I32));
    let [round, resume, settle, end] = [(); 4].map(|()| f.new_block());
    let mut cutter = Cutter { board: &board, point, spins, segments: vec![f.entry], ends: Vec::new() };
    Loops::new(&cfg).nested_order(&cfg).into_iter().for_each(|block| cutter.cut(f, block));
    let timeline = Timeline::new(f);
    cutter.ends.iter().for_each(|&end| f.blocks[end].exit = Exit::jump(settle));

    let mut b = Builder::new(f, round);
    b.start_anew();
    board.start(&mut b);
    b.finish(Exit::jump(round), round);
    let is_ready = b.get(board.thread.is_ready);
    b.finish(Exit::branch(is_ready, resume, settle), resume);
    let point = b.get(point);
    b.dispatch(point, &cutter.segments);

    b.block = settle;
    let (is_live, is_active) = board.settle(&mut b);
    let goes_on = b.and(is_live, is_active);
    b.finish(Exit::branch(goes_on, round, end), end);
    b.when(is_live, |b| b.report(FaultKind::Deadlock));
    f.resolve_aliases();
    carried::keep_in_cells(f, &timeline);
    ssa::repair(f);
}

fn features(f: &Function, cfg: &Cfg) -> Features {
    let masks: Vec<_> = f
        .code_of(&cfg.order)
        .filter(|&value| matches!(f.op(value).lanes(), Some(Lanes::Masked | Lanes::Aligned)))
        .map(|value| f.args(value)[0])
        .collect();
    Features {
        turns: holds(f, |op| op.lanes() == Some(Lanes::Converged)),
        meetings: !masks.is_empty(),
        partial_masks: masks.iter().any(|&mask| f.as_constant(mask) != Some(low_bits(32))),
        votes: holds(f, |op| matches!(op, Op::Warp(Warp::Vote(_)))),
        counters: holds(f, |op| op == Op::Warp(Warp::Await)),
        words: most_words(f),
    }
}

/// Ends a segment at each anchor and return.
struct Cutter<'a> {
    board: &'a Board,
    point: Variable,
    spins: Variable,
    /// The blocks at which segments start, in the order of the program.
    segments: Vec<Block>,
    /// The blocks at which segments end. They still lead to where their thread goes on.
    ends: Vec<Block>,
}

impl Cutter<'_> {
    fn cut(&mut self, f: &mut Function, block: Block) {
        let data = std::mem::take(&mut f.blocks[block]);
        f.blocks[block].parameters = data.parameters;
        let mut b = Builder::new(f, block);
        for value in data.code {
            let args = b.f.values[value].args.clone();
            let result = match b.f.op(value) {
                Op::Warp(Warp::Peek) => self.board.desks.peek(&mut b, args[2], args[1]),
                op @ (Op::Barrier | Op::Warp(_)) => {
                    self.stop(&mut b, op, &args);
                    b.get(self.board.thread.votes)
                }
                _ => {
                    b.f.blocks[b.block].code.push(value);
                    continue;
                }
            };
            b.f.alias(value, result);
        }
        if let Exit::Return = data.exit {
            b.set(self.board.thread.waits_for, 0);
            b.set(self.board.thread.priority, 0);
            self.ends.push(b.block);
        }
        b.f.blocks[b.block].exit = data.exit;
    }

    fn stop(&mut self, b: &mut Builder, op: Op, args: &[Value]) {
        let Thread { waits_for, priority, mask, holds, counter, ticket, ref words, .. } = self.board.thread;
        let point = self.segments.len() as u64;
        let (mut rank, by_place) = (b.word(0), b.word(low_bits(32) - point));
        let awaited = match (op, op.lanes()) {
            (_, Some(Lanes::Masked | Lanes::Aligned)) => {
                b.set(mask, args[0]);
                b.word(waits::LANES)
            }
            (_, Some(Lanes::Converged)) => {
                rank = by_place;
                b.word(waits::TURN)
            }
            (Op::Warp(Warp::Await), _) => {
                b.set(counter, args[0]);
                b.set(ticket, args[1]);
                b.word(waits::COUNTER)
            }
            (Op::Warp(_), _) => {
                let before = b.get(self.spins);
                let spins = b.add(before, 1);
                b.set(self.spins, spins);
                let phase = b.and(spins, PATIENCE - 1);
                let gives_way = b.eq(phase, 0);
                rank = b.select(gives_way, 1, by_place);
                b.word(waits::TURN)
            }
            _ => {
                let (one, number) = (b.word(1), b.and(args[0], 15));
                b.shl(one, number)
            }
        };
        match op {
            Op::Warp(Warp::Meet(_)) => {
                words.iter().zip(&args[1..]).for_each(|(&word, &shown)| b.set(word, shown))
            }
            Op::Warp(Warp::Vote(_)) => b.set(holds, args[1]),
            _ => {}
        }
        b.set(self.point, point);
        b.set(waits_for, awaited);
        b.set(priority, rank);
        let next = *self.segments.push_mut(b.f.new_block());
        self.ends.push(b.block);
        b.finish(Exit::jump(next), next);
    }
}
