//! `malloc` and `free`, on a heap that is laid out as [`crate::heap`] says.
//!
//! A block spans a power of two of units up to a word of bits, or else whole words, and starts at a multiple of its span
//! or ends with the heap. It is claimed by setting its bits, and given up again if one was set already, so no thread
//! ever waits for another. A header before the caller's bytes holds the span.

use super::Lowering;
use crate::description::LaunchValue;
use crate::fault::FaultKind;
use crate::heap::{MOST_BYTES, UNIT_BYTES};
use crate::ir::{Access, Atomic, Binary, Builder, Exit, Memory, Type, Unary, Value};
use crate::limits;
use crate::ptx::Order;

/// It keeps the caller's bytes aligned as CUDA promises.
const HEADER_BYTES: u64 = 16;
/// Mixed into a header, which tells it from other data. It is above any number of units, so zeros are no header.
/// Stored kernels have it too, and may share a heap with new ones.
const MARK: u64 = 0x5ea1_0000;
const UNIT_SHIFT: u64 = UNIT_BYTES.ilog2() as u64;
/// The units whose bits share a word.
const WORD_UNITS: u64 = 32;
const WORD_SHIFT: u64 = WORD_UNITS.ilog2() as u64;

fn access(order: Order) -> Access {
    Access::new(Memory::Global, 4, order)
}

fn divide(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    b.binary(Binary::Divide { signed: false }, dividend, divisor)
}

#[derive(Clone, Copy)]
struct Heap {
    address: Value,
    units: Value,
}

impl Heap {
    fn unit_address(self, b: &mut Builder, unit: Value) -> Value {
        let wide = b.widen(unit);
        let offset = b.shl(wide, UNIT_SHIFT);
        b.add(self.address, offset)
    }

    /// The address of the word that holds a unit's bit. After the last such word is the rover.
    fn bits_address(self, b: &mut Builder, unit: Value) -> Value {
        let bits = self.unit_address(b, self.units);
        let index = b.shr(unit, WORD_SHIFT);
        b.word_at(bits, index)
    }

    /// Moves the rover on, so that threads which allocate at once start at different places. Returns where it was.
    fn advance_rover(self, b: &mut Builder, units: Value) -> Value {
        let rover = self.bits_address(b, self.units);
        b.atomic(Atomic::Integer(Binary::Add), access(Order::Relaxed), rover, &[units])
    }
}

/// The bits of a block: the same in each of some words.
struct Span {
    address: Value,
    words: Value,
    mask: Value,
}

impl Span {
    fn new(b: &mut Builder, heap: Heap, first: Value, units: Value) -> Span {
        let padded = b.add(units, WORD_UNITS - 1);
        let negated = b.negate(units);
        let spare_bits = b.and(negated, WORD_UNITS - 1);
        let ones = b.word(u64::MAX);
        let low_mask = b.shr(ones, spare_bits);
        let shift = b.and(first, WORD_UNITS - 1);
        Span {
            address: heap.bits_address(b, first),
            words: b.shr(padded, WORD_SHIFT),
            mask: b.shl(low_mask, shift),
        }
    }

    /// Tells whether all its bits were free, and are now taken.
    fn claim(&self, b: &mut Builder) -> Value {
        let zero = b.word(0);
        let last = b.repeat(&[zero, zero], |b, state| {
            let index = state[0];
            let address = b.word_at(self.address, index);
            let before = b.atomic(Atomic::Integer(Binary::Or), access(Order::Acquire), address, &[self.mask]);
            let others = b.and(before, self.mask);
            let is_free = b.eq(others, 0);
            let next = b.add(index, 1);
            let is_more = b.below(next, self.words);
            (b.and(is_free, is_more), vec![next, others])
        });
        let (words_tried, others) = (last[0], last[1]);
        let fails = b.ne(others, 0);
        b.when(fails, |b| self.release(b, words_tried, others));
        b.not(fails)
    }

    /// Clears its bits in the first words, except those of the last word that are another's.
    fn release(&self, b: &mut Builder, words: Value, others: Value) {
        let last = b.sub(words, 1);
        let outside = b.not(self.mask);
        b.count_to(words, &[], |b, index, _| {
            let address = b.word_at(self.address, index);
            let is_last = b.eq(index, last);
            let spared = b.bits_if(is_last, Type::I32, others);
            let kept = b.or(outside, spared);
            b.atomic(Atomic::Integer(Binary::And), access(Order::Release), address, &[kept]);
            Vec::new()
        });
    }
}

/// The span of a block for so many bytes.
fn units_for(b: &mut Builder, bytes: Value) -> Value {
    let wide = b.widen(bytes);
    let bounded = b.umin(wide, MOST_BYTES);
    let padded = b.add(bounded, HEADER_BYTES + UNIT_BYTES - 1);
    let needed = b.field(padded, UNIT_SHIFT, 32, false);

    let fewer = b.sub(needed, 1);
    let top = b.unary(Unary::TopBit, fewer);
    let exponent = b.add(top, 1);
    let one = b.word(1);
    let power_of_two = b.shl(one, exponent);

    let raised = b.add(needed, WORD_UNITS - 1);
    let whole_words = b.and(raised, !(WORD_UNITS - 1));
    let is_small = b.below(needed, WORD_UNITS);
    b.select(is_small, power_of_two, whole_words)
}

impl Lowering<'_> {
    fn heap(&mut self) -> Heap {
        if self.options.host_limits {
            return Heap {
                address: self.b.launch(LaunchValue::HeapAddress),
                units: self.b.launch(LaunchValue::HeapUnits),
            };
        }
        let offset = self.b.word(self.module.layout.heap);
        Heap { address: self.in_data(offset), units: self.b.word(limits::HEAP_BYTES / UNIT_BYTES) }
    }

    pub(super) fn malloc(&mut self, bytes: Value) -> Value {
        let heap = self.heap();
        let addressing = self.plan.addressing;
        let b = &mut self.b;
        let null = b.constant(addressing.ty, 0);
        let units = units_for(b, bytes);
        let places = divide(b, heap.units, units);
        let can_fit = b.ne(places, 0);
        b.unless(can_fit, null, |b| {
            let rover = heap.advance_rover(b, units);
            let start = divide(b, rover, units);
            let zero = b.word(0);
            let last = b.repeat(&[null, zero], |b, state| {
                let tried = state[1];
                let unbounded = b.add(start, tried);
                let place = b.binary(Binary::Remainder, unbounded, places);
                let aligned = b.mul(place, units);
                // The last try is at the heap's end, or one small block would shut out any of over half the heap.
                let has_places_left = b.below(tried, places);
                let at_end = b.sub(heap.units, units);
                let first = b.select(has_places_left, aligned, at_end);

                let is_claimed = Span::new(b, heap, first, units).claim(b);
                let pointer = b.unless(is_claimed, null, |b| {
                    let header = heap.unit_address(b, first);
                    let marked = b.xor(units, MARK);
                    b.store(access(Order::Relaxed), header, &[marked]);
                    let address = b.add(header, HEADER_BYTES);
                    addressing.pointer(b, address)
                });
                let goes_on = b.select(is_claimed, 0, has_places_left);
                (goes_on, vec![pointer, b.add(tried, 1)])
            });
            last[0]
        })
    }

    pub(super) fn free(&mut self, pointer: Value) {
        let heap = self.heap();
        let done = self.b.f.new_block();
        let is_null = self.b.eq(pointer, 0);
        self.b.leave_if(is_null, done);

        let b = &mut self.b;
        let address = self.plan.addressing.device_address(b, pointer);
        let header = b.sub(address, HEADER_BYTES);
        let offset = b.sub(header, heap.address);
        let first = b.field(offset, UNIT_SHIFT, 32, false);
        let unit = heap.unit_address(b, first);
        let is_at_unit = b.eq(unit, header);
        let is_inside = b.below(first, heap.units);
        let is_unit = b.and(is_at_unit, is_inside);
        self.fail_unless(is_unit, FaultKind::BadFree);

        // Wiping the header makes a second `free` fail.
        let b = &mut self.b;
        let zero = b.word(0);
        let marked = b.atomic(Atomic::Exchange, access(Order::Relaxed), header, &[zero]);
        let units = b.xor(marked, MARK);
        let fewer = b.sub(units, 1);
        let room = b.sub(heap.units, first);
        let is_header = b.below(fewer, room);
        self.fail_unless(is_header, FaultKind::BadFree);

        let span = Span::new(&mut self.b, heap, first, units);
        span.release(&mut self.b, span.words, zero);
        self.b.finish(Exit::jump(done), done);
    }
}
