//! The scheduled form: the kernel is cut at its barriers and pauses into segments, which run in rounds.
//!
//! In a round, each thread that is ready runs from the point where it stopped to its next one. All threads
//! then publish what they wait for, pass the one real barrier, and see whether they are ready:
//!
//! - A thread at a barrier is, if every thread that has not exited waits at a barrier of that number.
//! - A lane at a pause is, if no lane of its warp waits at an earlier one. Lanes that yield come last.
//!
//! Publishing is by atomics, without a loop, into one of three sets of words in turn: while one is being
//! written, the one before may still be read, and the third is cleared.

use super::{clear, control, pauses};
use crate::analysis::{Cfg, Loops};
use crate::description::Fault;
use crate::ir::{Atomic, Binary, Block, Builder, Exit, Function, Input, Op, Pause, Type, Value, Variable};
use crate::limits;
use crate::passes::ssa;

/// What a thread waits for, as a bit: bits 0 to 15 are the barriers, and this is its turn. No bit is set
/// once it has exited.
const TURN: u64 = 1 << 16;

const SETS: u64 = 3;

/// A thread's state between segments.
struct Thread {
    point: Variable,
    waits_for: Variable,
    /// The highest in a warp runs next. Zero unless the thread waits for its turn.
    priority: Variable,
}

/// Returns the number of control words.
pub fn schedule(f: &mut Function, polling: &[Block], lockstep: bool) -> u32 {
    ssa::parameters_to_variables(f);
    let cfg = Cfg::new(f);
    if lockstep {
        pauses::pause_at_shared_accesses(f, &cfg);
    }
    pauses::pause_at_back_edges(f, &cfg, polling);
    let cfg = Cfg::new(f);
    let has_pauses = f.code_of(&cfg.order).any(|value| matches!(f.op(value), Op::Pause(_)));

    let [point, waits_for, priority, set] = [(); 4].map(|()| f.variables.push(Type::I32));
    let (thread, ready) = (Thread { point, waits_for, priority }, f.variables.push(Type::Bool));
    let [entry, round, resume, settle, end] = [(); 5].map(|()| f.new_block());
    let segments = cut(f, &Loops::new(&cfg).nested_order(&cfg), &thread, settle);
    f.entry = entry;

    let board = Board { has_pauses };
    let mut b = Builder::new(f, entry);
    let first_set = b.word(0);
    board.clear(&mut b, first_set);
    b.barrier();
    b.set(ready, 1);
    b.finish(Exit::jump(round), round);

    let is_ready = b.get(ready);
    b.finish(Exit::branch(is_ready, resume, settle), resume);
    let point = b.get(thread.point);
    b.dispatch(point, &segments);

    b.block = settle;
    let (this_set, waits_for, priority) = (b.get(set), b.get(thread.waits_for), b.get(thread.priority));
    let following = b.add(this_set, board.set_words());
    let wraps = b.eq(following, SETS * board.set_words());
    let next_set = b.select(wraps, 0, following);
    b.set(set, next_set);
    board.clear(&mut b, next_set);
    let (awaited, has_turn) = board.exchange(&mut b, this_set, waits_for, priority);

    let (wants_turn, is_released) = (b.eq(waits_for, TURN), b.eq(waits_for, awaited));
    let is_ready = b.select(wants_turn, has_turn, is_released);
    b.set(ready, is_ready);
    // Something can run if a lane waits for its turn, or if exactly one barrier is awaited.
    let (any_turn, lower) = (b.above(awaited, TURN - 1), b.sub(awaited, 1));
    let flipped = b.xor(awaited, lower);
    let is_one_bit = b.above(flipped, lower);
    let goes_on = b.or(any_turn, is_one_bit);
    b.finish(Exit::branch(goes_on, round, end), end);

    let is_stuck = b.ne(awaited, 0);
    b.when(is_stuck, |b| b.report(Fault::Deadlock));
    ssa::repair(f);
    (SETS * board.set_words()) as u32
}

/// Ends a segment at each barrier, pause and return. Returns the blocks at which segments start.
fn cut(f: &mut Function, order: &[Block], thread: &Thread, settle: Block) -> Vec<Block> {
    let mut segments = vec![f.entry];
    for &block in order {
        let data = std::mem::take(&mut f.blocks[block]);
        let mut b = Builder::new(f, block);
        for value in data.code {
            let point = segments.len() as u64;
            let (waits_for, priority) = match b.f.op(value) {
                Op::Barrier => {
                    let (one, number) = (b.word(1), b.and(b.f.args(value)[0], 15));
                    (b.shl(one, number), 0)
                }
                Op::Pause(Pause::Lockstep) => (b.word(TURN), u64::from(u32::MAX) - point),
                Op::Pause(Pause::Yield) => (b.word(TURN), 1),
                _ => {
                    b.f.blocks[b.block].code.push(value);
                    continue;
                }
            };
            b.set(thread.point, point);
            b.set(thread.waits_for, waits_for);
            b.set(thread.priority, priority);
            segments.push(b.f.new_block());
            b.finish(Exit::jump(settle), segments[point as usize]);
        }
        b.f.blocks[b.block].exit = match data.exit {
            Exit::Return => {
                b.set(thread.waits_for, 0);
                b.set(thread.priority, 0);
                Exit::jump(settle)
            }
            exit => exit,
        };
    }
    segments
}

/// A set of control words: one for what the block waits for, and with pauses one for each warp's turn.
struct Board {
    has_pauses: bool,
}

impl Board {
    fn set_words(&self) -> u64 {
        1 + if self.has_pauses { u64::from(limits::BLOCK_THREADS / 32) } else { 0 }
    }

    fn warp_word(b: &mut Builder, set: Value) -> Value {
        let thread = b.input(Input::ThreadIndex);
        let (warp, first) = (b.shr(thread, 5), b.add(set, 1));
        b.add(first, warp)
    }

    fn clear(&self, b: &mut Builder, set: Value) {
        let thread = b.input(Input::ThreadIndex);
        let lane = b.and(thread, 31);
        let is_first = b.eq(lane, 0);
        b.when(is_first, |b| {
            clear(b, set);
            if self.has_pauses {
                let word = Board::warp_word(b, set);
                clear(b, word);
            }
        });
    }

    /// Gives all that the block's threads wait for, and whether this lane has the highest priority.
    fn exchange(&self, b: &mut Builder, set: Value, waits_for: Value, priority: Value) -> (Value, Value) {
        let (block_address, warp_word) = (b.shl(set, 2), Board::warp_word(b, set));
        let warp_address = b.shl(warp_word, 2);
        b.atomic(Atomic::Integer(Binary::Or), control(), block_address, &[waits_for]);
        if self.has_pauses {
            b.atomic(
                Atomic::Integer(Binary::Maximum { signed: false }),
                control(),
                warp_address,
                &[priority],
            );
        }
        b.barrier();
        let highest = if self.has_pauses { b.load(control(), warp_address) } else { priority };
        (b.load(control(), block_address), b.eq(priority, highest))
    }
}
