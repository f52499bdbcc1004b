//! `malloc` and `free`, on a heap in the module's data.
//!
//! The heap is units, each with a bit that is set while it is taken. An allocation spans a power of two of them
//! up to a word of bits, or else whole words, and starts at a multiple of its span. It is claimed by setting
//! its bits, and given up again if one was set already, so no thread ever waits for another. A header before
//! the caller's bytes holds the span.

use super::Lowering;
use crate::fault::FaultKind;
use crate::ir::{Access, Atomic, Binary, Builder, Memory, Type, Unary, Value};
use crate::limits;
use crate::ptx::Order;

const UNIT: u64 = 64;
const HEADER: u64 = 16;
const UNITS: u64 = limits::HEAP_BYTES / UNIT;
/// Offsets: the units come first, then their bits, and then the unit at which the next search starts.
const BITS: u64 = limits::HEAP_BYTES;
const ROVER: u64 = BITS + UNITS / 8;
pub const BYTES: u64 = ROVER + 16;
/// Mixed into a header, which tells it from other data.
const MARK: u64 = 0x5ea1_0000;

fn access(order: Order) -> Access {
    Access::new(Memory::Global, 4, order)
}

/// The bits of an allocation: the same in each of some words.
struct Span {
    address: Value,
    words: Value,
    mask: Value,
}

impl Span {
    fn new(b: &mut Builder, heap: Value, first: Value, units: Value) -> Span {
        let (bits, index, padded) = (b.add(heap, BITS), b.shr(first, 5), b.add(units, 31));
        let (spare, ones, shift) = (b.negate(units), b.word(u64::MAX), b.and(first, 31));
        let spare = b.and(spare, 31);
        let mask = b.shr(ones, spare);
        Span { address: b.word_at(bits, index), words: b.shr(padded, 5), mask: b.shl(mask, shift) }
    }

    /// Tells whether all its bits were free, and are now taken.
    fn claim(&self, b: &mut Builder) -> Value {
        let zero = b.word(0);
        let last = b.repeat(&[zero, zero], |b, state| {
            let address = b.word_at(self.address, state[0]);
            let before = b.atomic(Atomic::Integer(Binary::Or), access(Order::Acquire), address, &[self.mask]);
            let (taken, next) = (b.and(before, self.mask), b.add(state[0], 1));
            let (is_free, is_more) = (b.eq(taken, 0), b.below(next, self.words));
            (b.and(is_free, is_more), vec![next, taken])
        });
        let fails = b.ne(last[1], 0);
        b.when(fails, |b| self.release(b, last[0], last[1]));
        b.not(fails)
    }

    /// Clears its bits in the first words, except those of the last word that are another's.
    fn release(&self, b: &mut Builder, words: Value, others: Value) {
        let (last, outside) = (b.sub(words, 1), b.not(self.mask));
        b.count_to(words, &[], |b, index, _| {
            let (address, is_last) = (b.word_at(self.address, index), b.eq(index, last));
            let spared = b.bits_if(is_last, Type::I32, others);
            let kept = b.or(outside, spared);
            b.atomic(Atomic::Integer(Binary::And), access(Order::Release), address, &[kept]);
            Vec::new()
        });
    }
}

fn units_for(b: &mut Builder, bytes: Value) -> Value {
    let bounded = b.umin(bytes, limits::HEAP_BYTES);
    let bytes = b.low_word(bounded);
    let padded = b.add(bytes, HEADER + UNIT - 1);
    let needed = b.shr(padded, u64::from(UNIT.ilog2()));
    let (fewer, one, to_words) = (b.sub(needed, 1), b.word(1), b.add(needed, 31));
    let top = b.unary(Unary::TopBit, fewer);
    let (exponent, is_small, words) = (b.add(top, 1), b.below(needed, 32), b.and(to_words, !31));
    let power = b.shl(one, exponent);
    b.select(is_small, power, words)
}

impl Lowering<'_> {
    fn heap(&mut self) -> Value {
        let offset = self.b.word(self.module.layout.heap);
        self.in_data(offset)
    }

    pub(super) fn malloc(&mut self, bytes: Value) -> Value {
        let (heap, addressing, b) = (self.heap(), self.plan.addressing, &mut self.b);
        let (units, all, null) = (units_for(b, bytes), b.word(UNITS), b.constant(addressing.ty, 0));
        let places = b.binary(Binary::Divide { signed: false }, all, units);
        let can_fit = b.ne(places, 0);
        b.unless(can_fit, null, |b| {
            let rover = b.add(heap, ROVER);
            let rover = b.atomic(Atomic::Integer(Binary::Add), access(Order::Relaxed), rover, &[units]);
            let (start, zero) = (b.binary(Binary::Divide { signed: false }, rover, units), b.word(0));
            b.repeat(&[null, zero], |b, state| {
                let (place, tried) = (b.add(start, state[1]), b.add(state[1], 1));
                let place = b.binary(Binary::Remainder, place, places);
                let first = b.mul(place, units);
                let is_claimed = Span::new(b, heap, first, units).claim(b);
                let pointer = b.unless(is_claimed, null, |b| {
                    let (word, marked) = (b.mul(first, UNIT / 4), b.xor(units, MARK));
                    let header = b.word_at(heap, word);
                    b.store(access(Order::Relaxed), header, &[marked]);
                    let address = b.add(header, HEADER);
                    addressing.pointer(b, address)
                });
                let is_more = b.below(tried, places);
                (b.select(is_claimed, 0, is_more), vec![pointer, tried])
            })[0]
        })
    }

    pub(super) fn free(&mut self, pointer: Value) {
        let (heap, done, is_null) = (self.heap(), self.b.f.new_block(), self.b.eq(pointer, 0));
        self.b.leave_if(is_null, done);
        let address = self.plan.addressing.device_address(&mut self.b, pointer);
        let header = self.b.sub(address, HEADER);
        let offset = self.b.sub(header, heap);
        let stray = self.b.and(offset, !(limits::HEAP_BYTES - UNIT));
        let is_unit = self.b.eq(stray, 0);
        self.fail_unless(is_unit, FaultKind::BadFree);

        let (zero, b) = (self.b.word(0), &mut self.b);
        let marked = b.atomic(Atomic::Exchange, access(Order::Relaxed), header, &[zero]);
        let (units, first) = (b.xor(marked, MARK), b.field(offset, u64::from(UNIT.ilog2()), 32, false));
        let (fewer, all) = (b.sub(units, 1), b.word(UNITS));
        let room = b.sub(all, first);
        let is_header = b.below(fewer, room);
        self.fail_unless(is_header, FaultKind::BadFree);
        let span = Span::new(&mut self.b, heap, first, units);
        span.release(&mut self.b, span.words, zero);
        self.b.finish(crate::ir::Exit::jump(done), done);
    }
}
