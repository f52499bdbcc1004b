//! What is known of a value's bits in each lane of a warp. It tells which lanes a shuffle can read.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::ir::{self, Binary, Builder, Compare, Input, Op, Unary, Value, low_bits};
use crate::ptx::Axis;

/// How far the expression behind a value is followed.
const DEPTH: u32 = 24;

#[derive(Clone, Copy)]
pub struct KnownBits {
    /// Zero where they are not known.
    bits: u64,
    /// Which are known.
    mask: u64,
}

impl KnownBits {
    fn new(bits: u64, mask: u64) -> KnownBits {
        KnownBits { bits: bits & mask, mask }
    }

    fn exactly(self) -> Option<u64> {
        (self.mask == u64::MAX).then_some(self.bits)
    }

    /// These bits of the value, if all are known.
    pub fn in_bits(self, bits: u64) -> Option<u64> {
        (self.mask & bits == bits).then_some(self.bits & bits)
    }

    /// Whether the value may, or must, agree with a number in some bits.
    pub fn may_be(self, number: u64, bits: u64) -> bool {
        (self.bits ^ number) & self.mask & bits == 0
    }

    pub fn must_be(self, number: u64, bits: u64) -> bool {
        self.mask & bits == bits && self.may_be(number, bits)
    }
}

/// The lanes of the aligned group that holds a lane.
pub fn tile(lane: u32, width: u32) -> u64 {
    low_bits(width) << (lane / width * width)
}

/// Gives each value a table, with an entry for each lane.
pub struct LaneTables {
    pub width: u32,
    /// Whether `%ntid.x` is taken to be a multiple of the width.
    pub has_whole_rows: bool,
    known: FxHashMap<Value, Rc<[KnownBits]>>,
}

impl LaneTables {
    pub fn new(width: u32) -> LaneTables {
        LaneTables { width, has_whole_rows: false, known: FxHashMap::default() }
    }

    /// What it tells holds only if `%ntid.x` is a multiple of the width.
    pub fn for_whole_rows(width: u32) -> LaneTables {
        LaneTables { has_whole_rows: true, ..LaneTables::new(width) }
    }

    /// The lanes in which a condition may come out this way, as a mask.
    pub fn lanes_where(&mut self, b: &Builder, condition: Value, holds: bool) -> u32 {
        let table = self.of(b, condition);
        let mut lanes = 0;
        for (lane, known) in table.iter().enumerate() {
            if known.may_be(holds.into(), 1) {
                lanes |= 1 << lane;
            }
        }
        lanes
    }

    /// The lanes that a value may name in any of some lanes, as masks.
    pub fn lanes_named(&mut self, b: &Builder, value: Value, within: u32) -> u32 {
        let table = self.of(b, value);
        let mut named = 0;
        for (lane, known) in table.iter().enumerate() {
            if within >> lane & 1 != 0 {
                named |= known.in_bits((self.width - 1).into()).map_or(u32::MAX, |other| 1 << other);
            }
        }
        named
    }

    pub fn of(&mut self, b: &Builder, value: Value) -> Rc<[KnownBits]> {
        self.within(b, value, DEPTH)
    }

    fn within(&mut self, b: &Builder, value: Value, depth: u32) -> Rc<[KnownBits]> {
        if let Some(table) = self.known.get(&value) {
            return table.clone();
        }
        let is_followed =
            depth > 0 && matches!(b.f.op(value), Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select);
        let args = if is_followed { b.f.args(value) } else { &[] };
        let tables: Vec<_> = args.iter().map(|&arg| self.within(b, arg, depth - 1)).collect();
        let possible = b.possible_bits(value);
        let in_lane = |lane: u32| {
            let args: Vec<_> = tables.iter().map(|table| table[lane as usize]).collect();
            let known = match b.f.op(value) {
                Op::Input(Input::ThreadIndex) => KnownBits::new(lane.into(), (self.width - 1).into()),
                Op::Input(Input::BlockSize(Axis::X)) if self.has_whole_rows => {
                    KnownBits::new(0, (self.width - 1).into())
                }
                _ => compute(b, value, &args).unwrap_or(KnownBits::new(0, 0)),
            };
            KnownBits::new(known.bits & possible, known.mask | !possible)
        };
        let table: Rc<[_]> = (0..self.width).map(in_lane).collect();
        self.known.insert(value, table.clone());
        table
    }
}

/// For one lane. Nothing is known of an operation that is not listed.
fn compute(b: &Builder, value: Value, args: &[KnownBits]) -> Option<KnownBits> {
    let exactly = |bits| KnownBits::new(bits, u64::MAX);
    Some(match (b.f.op(value), args) {
        (Op::Const(bits), _) => exactly(bits),
        (Op::Unary(Unary::Not), &[x]) => KnownBits::new(!x.bits, x.mask),
        (Op::Unary(Unary::ZeroExtend | Unary::Truncate), &[x]) => x,
        (Op::Select, &[condition, x, y]) => match condition.exactly() {
            Some(0) => y,
            Some(_) => x,
            None => KnownBits::new(x.bits, x.mask & y.mask & !(x.bits ^ y.bits)),
        },
        (Op::Compare(op @ (Compare::Equal | Compare::NotEqual)), &[x, y]) if !x.may_be(y.bits, y.mask) => {
            exactly((op == Compare::NotEqual).into())
        }
        // A multiple of the divisor has been taken away, which leaves the bits below the divisor's lowest.
        (Op::Binary(Binary::Remainder), &[x, y]) if x.mask & y.mask != u64::MAX => {
            KnownBits::new(x.bits, x.mask & low_bits((y.bits | !y.mask).trailing_zeros()))
        }
        (Op::Compare(op), &[x, y]) => {
            exactly(op.holds(b.f.ty(b.f.args(value)[0]), x.exactly()?, y.exactly()?).into())
        }
        (Op::Binary(op), &[x, y]) => {
            let ty = b.f.ty(value);
            let both = x.mask & y.mask;
            let mask = match op {
                _ if both == u64::MAX => both,
                Binary::And => both | (x.mask & !x.bits) | (y.mask & !y.bits),
                Binary::Or => both | x.bits | y.bits,
                Binary::Xor => both,
                Binary::Add | Binary::Subtract | Binary::Multiply => low_bits(both.trailing_ones()),
                Binary::ShiftLeft => !(!x.mask << (y.exactly()? % u64::from(ty.bits()))),
                Binary::ShiftRight { signed: false } => !(!x.mask >> (y.exactly()? % u64::from(ty.bits()))),
                _ => return None,
            };
            KnownBits::new(ir::evaluate(op, ty, x.bits, y.bits)?, mask)
        }
        _ => return None,
    })
}
