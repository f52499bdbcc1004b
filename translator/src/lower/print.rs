//! `vprintf`. The thread walks its format twice: to measure the record, and to write it to the log. See
//! [`crate::printing`] for the record, which the host formats.

use super::Lowering;
use crate::description::LaunchValue;
use crate::ir::{Access, Atomic, Binary, Builder, Input, Memory, Type, Value, Variable};
use crate::printing::{HEADER_WORDS, LOG_WORDS, layout};
use crate::ptx::{Axis, Instruction, Op, Order};

#[derive(Clone, Copy)]
struct Record {
    /// The next word.
    position: Variable,
    /// The word before which it may be written: none while the record is measured.
    end: Variable,
    /// The words that the log has for records.
    capacity: Value,
}

struct Walk {
    record: Record,
    /// The next argument.
    argument: Variable,
    /// How many came before it.
    count: Variable,
}

/// Whether a byte is one of a set.
fn is_among(b: &mut Builder, byte: Value, set: &[u8]) -> Value {
    let all: u128 = set.iter().fold(0, |all, member| all | 1 << member);
    let is_low = b.below(byte, 64);
    let is_ascii = b.below(byte, 128);
    let high = b.constant(Type::I64, (all >> 64) as u64);
    let half = b.select(is_low, all as u64, high);
    let index = b.and(byte, 63);
    let shifted = b.shr(half, index);
    let bit = b.and(shifted, 1);
    let is_set = b.ne(bit, 0);
    b.and(is_set, is_ascii)
}

fn read(b: &mut Builder, pointer: Value, bytes: u8) -> Value {
    b.load(Access::new(Memory::Generic, bytes, Order::Weak), pointer)
}

fn update_header(b: &mut Builder, op: Binary, offset: u64, operand: Value) -> Value {
    let log = b.launch(LaunchValue::LogAddress);
    let address = b.add(log, offset);
    b.atomic(Atomic::Integer(op), Access::new(Memory::Global, 4, Order::Relaxed), address, &[operand])
}

impl Lowering<'_> {
    fn new_record(&mut self) -> Record {
        let b = &mut self.b;
        let words =
            if self.options.host_limits { b.launch(LaunchValue::LogWords) } else { b.word(LOG_WORDS as u64) };
        Record {
            position: b.f.variables.push(Type::I32),
            end: b.f.variables.push(Type::I32),
            capacity: b.sub(words, HEADER_WORDS as u64),
        }
    }

    /// Returns the number of arguments, or -1 if there is no format.
    pub(super) fn print(&mut self, format: Value, arguments: Value) -> Value {
        let record = self.new_record();
        let b = &mut self.b;
        let count = b.f.variables.push(Type::I32);
        let walk = Walk { record, argument: b.f.variables.push(b.f.ty(arguments)), count };
        let has_format = b.ne(format, 0);
        let failure = b.word(u64::MAX);
        b.unless(has_format, failure, |b| {
            // The record starts with its length.
            b.set(record.position, 1);
            b.set(record.end, 0);
            let first = b.boolean(true);
            b.repeat(&[first], |b, measures| {
                b.set(walk.argument, arguments);
                b.set(count, 0);
                walk.format(b, format);
                b.when(measures[0], |b| walk.record.reserve(b));
                (measures[0], vec![b.boolean(false)])
            });
            b.get(count)
        })
    }

    /// Logs an instruction of arithmetic, if the thread is among those that are traced.
    pub(super) fn trace(&mut self, instruction: &Instruction, sources: &[Value], results: &[Value]) {
        use Op::*;
        let is_arithmetic = matches!(
            instruction.op,
            Integer(_)
                | Bits(_)
                | Float(..)
                | Compare { .. }
                | SelectBySign { .. }
                | Test(_)
                | Convert(_)
                | Pack { .. }
                | Video(_)
        );
        let Some(traced) = self.options.trace.filter(|_| is_arithmetic) else { return };
        let record = self.new_record();
        let block = [Axis::X, Axis::Y, Axis::Z].map(|axis| self.block_id(axis));
        let b = &mut self.b;
        let thread = b.input(Input::ThreadIndex);
        let wanted =
            traced.block.into_iter().flatten().zip(block).chain(traced.thread.map(|wanted| (wanted, thread)));
        let mut is_traced = b.boolean(true);
        for (wanted, own) in wanted {
            let is_it = b.eq(own, u64::from(wanted));
            is_traced = b.and(is_traced, is_it);
        }
        b.when(is_traced, |b| {
            let mut words =
                [&[b.word(layout::STEP), b.word(instruction.span.start.into())], &block[..], &[thread]]
                    .concat();
            for &value in sources.iter().chain(results) {
                let value = if b.f.ty(value) == Type::Bool { b.bits_if(value, Type::I32, 1) } else { value };
                let wide = b.widen(value);
                words.extend([b.low_word(wide), b.high_word(wide)]);
            }
            b.set(record.position, words.len() as u64 + 1);
            record.reserve(b);
            record.put(b, &words);
        });
    }
}

impl Record {
    fn put(self, b: &mut Builder, words: &[Value]) {
        let position = b.get(self.position);
        let end = b.get(self.end);
        let next = b.add(position, words.len() as u64);
        let has_room = b.compare(crate::ir::Compare::LessOrEqual { signed: false }, next, end);
        b.when(has_room, |b| {
            let log = b.launch(LaunchValue::LogAddress);
            let start = b.word_at(log, position);
            for (index, &word) in (HEADER_WORDS as u64..).zip(words) {
                let address = b.add(start, 4 * index);
                b.store(Access::new(Memory::Global, 4, Order::Weak), address, &[word]);
            }
        });
        b.set(self.position, next);
    }

    /// Takes room for the record that has been measured, and writes its length.
    fn reserve(self, b: &mut Builder) {
        let capacity = self.capacity;
        let measured = b.get(self.position);
        let too_long = b.add(capacity, 1);
        let length = b.umin(measured, too_long);
        let start = update_header(b, Binary::Add, layout::USED, length);
        let end = b.add(start, length);
        let overflows = b.above(end, capacity);
        let bounded = b.umin(end, capacity);
        b.when(overflows, |b| {
            let one = b.word(1);
            update_header(b, Binary::Add, layout::DROPPED, one);
            // The count must never wrap around.
            update_header(b, Binary::Minimum { signed: false }, layout::USED, capacity);
        });
        b.set(self.position, start);
        b.set(self.end, bounded);
        self.put(b, &[length]);
    }
}

impl Walk {
    /// The state is the next character, whether it is inside a specification, and how long its integer is.
    fn format(&self, b: &mut Builder, format: Value) {
        let first = [format, b.boolean(false), b.word(0)];
        b.repeat(&first, |b, state| {
            let byte = read(b, state[0], 1);
            let is_inside = state[1];
            let longs = state[2];
            let goes_on = b.ne(byte, 0);
            let is_percent = b.eq(byte, u64::from(b'%'));
            b.when(goes_on, |b| self.record.put(b, &[byte]));
            let takers = [layout::INTEGERS, layout::FLOATS, b"*ps"].concat();
            let is_taker = is_among(b, byte, &takers);
            let is_within = is_among(b, byte, layout::WITHIN_SPECIFICATION);
            let takes = b.and(is_inside, is_taker);
            b.when(takes, |b| self.argument(b, byte, longs));
            let [long, longest] = [layout::LONG, b"j"].map(|set| {
                let is_long = is_among(b, byte, set);
                b.bits_if(is_long, Type::I32, 1)
            });
            let more = b.add(long, longest);
            let stays = b.select(is_inside, is_within, is_percent);
            let longs = b.add(longs, more);
            (goes_on, vec![b.add(state[0], 1), stays, b.bits_if(stays, Type::I32, longs)])
        });
    }

    /// Each argument is aligned to its size.
    fn argument(&self, b: &mut Builder, letter: Value, longs: Value) {
        let next = b.get(self.argument);
        let count = b.get(self.count);
        let ty = b.f.ty(next);
        let (wide, least_longs) = if ty == Type::I64 {
            ([layout::FLOATS, b"ps"].concat(), 1)
        } else {
            (layout::FLOATS.to_vec(), 2)
        };
        let is_integer = is_among(b, letter, layout::INTEGERS);
        let is_long = b.above(longs, least_longs - 1);
        let is_always_wide = is_among(b, letter, &wide);
        let is_wide = b.select(is_integer, is_long, is_always_wide);
        let padding = b.bits_if(is_wide, ty, 4);
        let one = b.add(count, 1);
        let misalignment = b.and(next, padding);
        let low_at = b.add(next, misalignment);
        let high_at = b.add(low_at, padding);
        let low = read(b, low_at, 4);
        let high = read(b, high_at, 4);
        let after = b.add(high_at, 4);
        b.set(self.argument, after);
        b.set(self.count, one);

        let pointer = if ty == Type::I64 { b.pack(&[low, high], 32) } else { low };
        let is_string = b.eq(letter, u64::from(b's'));
        let is_present = b.ne(pointer, 0);
        let is_text = b.and(is_string, is_present);
        let text = |b: &mut Builder| {
            b.repeat(&[pointer], |b, at| {
                let byte = read(b, at[0], 1);
                let word = b.or(byte, layout::TEXT);
                self.record.put(b, &[word]);
                (b.ne(byte, 0), vec![b.add(at[0], 1)])
            });
            Vec::new()
        };
        b.if_else(is_text, text, |b| {
            let short = b.word(layout::SHORT);
            let words = [b.select(is_wide, layout::NUMBER, short), low, b.bits_if(is_wide, Type::I32, high)];
            self.record.put(b, &words);
            Vec::new()
        });
    }
}
