//! What is known of a value's bits in each lane of a warp. It tells which lanes a shuffle can read.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::ir::{self, Binary, Builder, Input, Op, Unary, Value, low_bits};

/// How far the expression behind a value is followed.
const DEPTH: u32 = 24;

#[derive(Clone, Copy)]
pub struct Known {
    /// Zero where they are not known.
    bits: u64,
    mask: u64,
}

impl Known {
    fn new(bits: u64, mask: u64) -> Known {
        Known { bits: bits & mask, mask }
    }

    fn exactly(self) -> Option<u64> {
        (self.mask == u64::MAX).then_some(self.bits)
    }

    /// Whether the value may, or must, agree with a number in some bits.
    pub fn may_be(self, number: u64, bits: u64) -> bool {
        (self.bits ^ number) & self.mask & bits == 0
    }

    pub fn must_be(self, number: u64, bits: u64) -> bool {
        self.mask & bits == bits && self.may_be(number, bits)
    }
}

pub struct Tables {
    width: u32,
    known: FxHashMap<Value, Rc<[Known]>>,
}

impl Tables {
    pub fn new(width: u32) -> Tables {
        Tables { width, known: FxHashMap::default() }
    }

    pub fn of(&mut self, b: &Builder, value: Value) -> Rc<[Known]> {
        self.within(b, value, DEPTH)
    }

    fn within(&mut self, b: &Builder, value: Value, depth: u32) -> Rc<[Known]> {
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
                Op::Input(Input::ThreadIndex) => Known::new(lane.into(), (self.width - 1).into()),
                _ => compute(b, value, &args).unwrap_or(Known::new(0, 0)),
            };
            Known::new(known.bits & possible, known.mask | !possible)
        };
        let table: Rc<[_]> = (0..self.width).map(in_lane).collect();
        self.known.insert(value, table.clone());
        table
    }
}

fn compute(b: &Builder, value: Value, args: &[Known]) -> Option<Known> {
    let exactly = |bits| Known::new(bits, u64::MAX);
    Some(match (b.f.op(value), args) {
        (Op::Const(bits), _) => exactly(bits),
        (Op::Unary(Unary::Not), &[x]) => Known::new(!x.bits, x.mask),
        (Op::Unary(Unary::ZeroExtend | Unary::Truncate), &[x]) => x,
        (Op::Select, &[condition, x, y]) => match condition.exactly() {
            Some(holds) => {
                if holds != 0 {
                    x
                } else {
                    y
                }
            }
            None => Known::new(x.bits, x.mask & y.mask & !(x.bits ^ y.bits)),
        },
        (Op::Compare(op), &[x, y]) => {
            exactly(op.holds(b.f.ty(b.f.args(value)[0]), x.exactly()?, y.exactly()?).into())
        }
        (Op::Binary(op), &[x, y]) => {
            let (ty, both) = (b.f.ty(value), x.mask & y.mask);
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
            Known::new(ir::evaluate(op, ty, x.bits, y.bits)?, mask)
        }
        _ => return None,
    })
}
