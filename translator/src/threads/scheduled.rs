//! The scheduled form: the kernel is cut at its convergent operations into segments, which run in rounds.
//!
//! In a round, each thread that is ready runs from the point where it stopped to its next one, and notes what
//! it waits for. All threads then settle on the [`SchedulerState`] who is ready.

use super::carried::{self, ProgramOrder};
use super::exchange::most_words;
use super::scheduler::{Features, SchedulerState, TOP_PRIORITY, waits};
use crate::analysis::{Cfg, Loops};
use crate::fault::FaultKind;
use crate::ir::{
    ALL_LANES, Block, Builder, Exit, Function, Lanes, Op, Type, Value, Variable, Warp, cluster_barrier,
};
use crate::passes::ssa;

/// A polling loop keeps its place among the warp's lanes for this many iterations at a time. A power of two.
const POLLS_BETWEEN_YIELDS: u64 = 32;
/// The priority of a lane that does not wait for its turn, and of one that lets all others go first.
const NO_PRIORITY: u64 = 0;
const LOWEST_PRIORITY: u64 = 1;

pub fn schedule(f: &mut Function, warp_size: u32) {
    let cfg = Cfg::new(f);
    let state = SchedulerState::new(f, features(f, &cfg), warp_size);
    let mut splitter = Splitter {
        state: &state,
        point: f.variables.push(Type::I32),
        polls: f.variables.push(Type::I32),
        segments: vec![f.entry],
        ends: Vec::new(),
    };
    let [round, resume, settle, end] = [(); 4].map(|()| f.new_block());
    for block in Loops::new(&cfg).nested_order(&cfg) {
        splitter.split(f, block);
    }
    // This has to see the flow of one thread, so it comes before the segments are led to the scheduler.
    let program_order = ProgramOrder::new(f);
    for &last in &splitter.ends {
        f.blocks[last].exit = Exit::jump(settle);
    }

    let mut b = Builder::new(f, round);
    b.start_anew();
    state.initialise(&mut b);
    b.finish(Exit::jump(round), round);
    let is_ready = b.get(state.thread.is_ready);
    b.finish(Exit::branch(is_ready, resume, settle), resume);
    let point = b.get(splitter.point);
    b.dispatch(point, &splitter.segments);

    b.block = settle;
    let progress = state.settle(&mut b);
    let goes_on = b.and(progress.is_live, progress.is_moving);
    b.finish(Exit::branch(goes_on, round, end), end);
    b.when(progress.is_live, |b| b.report(FaultKind::Deadlock));

    f.resolve_aliases();
    carried::keep_in_registers(f, &program_order);
    ssa::repair(f);
}

fn features(f: &Function, cfg: &Cfg) -> Features {
    let masks: Vec<_> = f
        .code_of(&cfg.order)
        .filter(|&value| matches!(f.op(value).lanes(), Some(Lanes::Masked | Lanes::Aligned)))
        .map(|value| f.args(value)[0])
        .collect();
    Features {
        turns: f.any_in(&cfg.order, |op| op.lanes() == Some(Lanes::Converged)),
        meetings: !masks.is_empty(),
        partial_masks: masks.iter().any(|&mask| f.as_constant(mask) != Some(ALL_LANES)),
        votes: f.any_in(&cfg.order, |op| matches!(op, Op::Warp(Warp::Vote(_)))),
        counters: f.any_in(&cfg.order, |op| op == Op::Warp(Warp::Await)),
        abandons: f.any_in(&cfg.order, |op| op == Op::Warp(Warp::Yield))
            && f.any_in(&cfg.order, |op| op == Op::Fault),
        cluster_barrier: f.code_of(&cfg.order).any(|value| cluster_barrier_at(f, value).is_some()),
        words: most_words(f),
    }
}

/// Which of [`cluster_barrier`] an instruction is, if any.
fn cluster_barrier_at(f: &Function, value: Value) -> Option<u64> {
    let number = f.args(value).first().filter(|_| f.op(value) == Op::Barrier)?;
    f.as_constant(*number).filter(|&number| number >= cluster_barrier::SYNC)
}

/// What a thread tells the scheduler when it stops.
struct Wait {
    /// One of [`waits`].
    reason: Value,
    priority: Value,
}

impl Wait {
    fn without_turn(b: &mut Builder, reason: Value) -> Wait {
        Wait { reason, priority: b.word(NO_PRIORITY) }
    }

    fn for_turn(b: &mut Builder, priority: Value) -> Wait {
        Wait { reason: b.word(waits::TURN), priority }
    }
}

/// Ends a segment at each convergent operation and each return.
struct Splitter<'a> {
    state: &'a SchedulerState,
    /// The number of the segment at which a thread goes on.
    point: Variable,
    /// How often a thread has gone round polling loops.
    polls: Variable,
    /// The blocks at which segments start, in the order of the program.
    segments: Vec<Block>,
    /// The blocks at which segments end. They still lead to where their thread goes on.
    ends: Vec<Block>,
}

impl Splitter<'_> {
    fn split(&mut self, f: &mut Function, block: Block) {
        let thread = &self.state.thread;
        let code = std::mem::take(&mut f.blocks[block].code);
        let exit = std::mem::take(&mut f.blocks[block].exit);
        let mut b = Builder::new(f, block);
        for value in code {
            let args = b.f.values[value].args.clone();
            let wait = match b.f.op(value) {
                Op::Barrier => match cluster_barrier_at(b.f, value) {
                    None => wait_at_barrier(&mut b, args[0]),
                    Some(cluster_barrier::WAIT) => wait_for_cluster(&mut b),
                    Some(number) => {
                        b.set(thread.has_arrived, 1);
                        if number == cluster_barrier::ARRIVE {
                            continue;
                        }
                        wait_for_cluster(&mut b)
                    }
                },
                Op::Warp(Warp::Sync(lanes)) => self.wait_for_lanes(&mut b, lanes, args[0]),
                Op::Warp(Warp::Meet(lanes)) => {
                    let wait = self.wait_for_lanes(&mut b, lanes, args[0]);
                    for (&word, &shown) in thread.words.iter().zip(&args[1..]) {
                        b.set(word, shown);
                    }
                    wait
                }
                Op::Warp(Warp::Vote(lanes)) => {
                    let wait = self.wait_for_lanes(&mut b, lanes, args[0]);
                    b.set(thread.holds, args[1]);
                    wait
                }
                Op::Warp(Warp::Await) => self.wait_for_counter(&mut b, args[0], args[1]),
                Op::Warp(Warp::Yield) => self.wait_after_poll(&mut b),
                Op::Warp(Warp::Peek) => {
                    let word = self.state.slots.read(&mut b, args[2], args[1]);
                    b.f.alias(value, word);
                    continue;
                }
                Op::Warp(Warp::Reduce(..)) => unreachable!("reductions have been expanded"),
                op => {
                    if let (Op::Fault, Some(has_faulted)) = (op, thread.has_faulted) {
                        b.set(has_faulted, 1);
                    }
                    b.f.blocks[b.block].code.push(value);
                    continue;
                }
            };
            self.end_segment(&mut b, wait);
            // Only a vote's result is ever used: in this form a peek does not read its meeting's token.
            let votes = b.get(thread.votes);
            b.f.alias(value, votes);
        }
        if let Exit::Return = exit {
            b.set(thread.waits_for, waits::NOTHING);
            b.set(thread.priority, NO_PRIORITY);
            self.ends.push(b.block);
        }
        b.f.blocks[b.block].exit = exit;
    }

    fn next_point(&self) -> u64 {
        self.segments.len() as u64
    }

    /// Earlier points go first.
    fn priority_of_next_point(&self, b: &mut Builder) -> Value {
        b.word(TOP_PRIORITY - self.next_point())
    }

    fn wait_for_lanes(&self, b: &mut Builder, lanes: Lanes, mask: Value) -> Wait {
        match lanes {
            Lanes::Masked | Lanes::Aligned => {
                b.set(self.state.thread.mask, mask);
                let reason = b.word(waits::LANES);
                Wait::without_turn(b, reason)
            }
            Lanes::Converged => {
                let priority = self.priority_of_next_point(b);
                Wait::for_turn(b, priority)
            }
        }
    }

    fn wait_for_counter(&self, b: &mut Builder, counter: Value, ticket: Value) -> Wait {
        b.set(self.state.thread.counter, counter);
        b.set(self.state.thread.ticket, ticket);
        let reason = b.word(waits::COUNTER);
        Wait::without_turn(b, reason)
    }

    /// Now and then a lane that polls lets the later ones go first, since one of them may be what it waits for.
    fn wait_after_poll(&self, b: &mut Builder) -> Wait {
        let usual = self.priority_of_next_point(b);
        let earlier = b.get(self.polls);
        let polls = b.add(earlier, 1);
        b.set(self.polls, polls);
        let since_yield = b.and(polls, POLLS_BETWEEN_YIELDS - 1);
        let yields = b.eq(since_yield, 0);
        let priority = b.select(yields, LOWEST_PRIORITY, usual);
        Wait::for_turn(b, priority)
    }

    fn end_segment(&mut self, b: &mut Builder, wait: Wait) {
        b.set(self.point, self.next_point());
        b.set(self.state.thread.waits_for, wait.reason);
        b.set(self.state.thread.priority, wait.priority);
        let next = b.f.new_block();
        self.segments.push(next);
        self.ends.push(b.block);
        b.finish(Exit::jump(next), next);
    }
}

fn wait_for_cluster(b: &mut Builder) -> Wait {
    let reason = b.word(waits::CLUSTER);
    Wait::without_turn(b, reason)
}

fn wait_at_barrier(b: &mut Builder, number: Value) -> Wait {
    let one = b.word(1);
    let number = b.and(number, waits::BARRIERS - 1);
    let bit = b.shl(one, number);
    Wait::without_turn(b, bit)
}
