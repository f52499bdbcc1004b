//! Works out values, for each thread of a block, as far as they follow from the thread's index.
//!
//! What is found holds each time that a value is computed, so it can be compared across the iterations of a loop.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::{self, Binary, Builder, Input, Op, Unary, Value, low_bits};

/// How far the expression behind a value is followed.
const DEPTH: u32 = 32;
/// Past this many tables, which bounds time and memory, nothing more is found out.
const MOST_TABLES: usize = 4096;

/// An unknown number from 0 to `most`, whose lowest bits are zero.
#[derive(Clone, Copy)]
pub struct Slack {
    pub zeros: u32,
    pub most: u32,
}

impl Slack {
    pub const NONE: Slack = Slack { zeros: u32::BITS, most: 0 };

    fn multiple_of(bits: u64) -> Slack {
        Slack { zeros: (bits as u32).trailing_zeros(), most: u32::MAX }
    }

    pub fn plus(self, other: Slack) -> Slack {
        Slack { zeros: self.zeros.min(other.zeros), most: self.most.saturating_add(other.most) }
    }

    fn times(self, factor: u32) -> Slack {
        Slack {
            zeros: u32::BITS.min(self.zeros + factor.trailing_zeros()),
            most: self.most.saturating_mul(factor),
        }
    }
}

/// Without slack, a value is what the table says. With it, its low word is that of their sum.
#[derive(Clone)]
pub struct Estimate {
    /// A number for each thread, or one for all.
    table: Rc<[u64]>,
    pub slack: Option<Slack>,
}

impl Estimate {
    pub fn in_thread(&self, thread: usize) -> u64 {
        self.table[thread.min(self.table.len() - 1)]
    }

    fn as_constant(&self) -> Option<u64> {
        (self.table.len() == 1 && self.slack.is_none()).then(|| self.table[0])
    }

    fn plus(&self, slack: Slack) -> Estimate {
        Estimate { table: self.table.clone(), slack: Some(slack.plus(self.slack.unwrap_or(Slack::NONE))) }
    }

    /// Keeps the low bits in which the two agree.
    fn either(&self, other: &Estimate) -> Estimate {
        let threads = 0..self.table.len().max(other.table.len());
        let differing =
            threads.fold(0, |bits, thread| bits | (self.in_thread(thread) ^ other.in_thread(thread)));
        self.plus(Slack::multiple_of(differing).plus(other.slack.unwrap_or(Slack::NONE)))
    }
}

pub struct PerThread<'a> {
    b: &'a Builder<'a>,
    pub threads: usize,
    /// What the edges pass to each parameter.
    received: FxHashMap<Value, Vec<Value>>,
    known: FxHashMap<Value, Estimate>,
    tables: usize,
}

impl<'a> PerThread<'a> {
    pub fn new(b: &'a Builder<'a>, cfg: &Cfg) -> Self {
        let mut received: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for (arg, parameter) in b.f.passed_from(&cfg.order) {
            received.entry(parameter).or_default().push(arg);
        }
        let threads = b.f.threads().unwrap_or(crate::limits::BLOCK_THREADS);
        PerThread { b, threads: threads as usize, received, known: FxHashMap::default(), tables: 0 }
    }

    pub fn of(&mut self, value: Value) -> Estimate {
        self.within(value, DEPTH)
    }

    /// For each thread, whether a condition may come out this way.
    pub fn may_be(&mut self, condition: Value, holds: bool) -> Vec<bool> {
        let b = self.b;
        // If this operation has that outcome, so have both its operands.
        let decides_both = Op::Binary(if holds { Binary::And } else { Binary::Or });
        let mut possible = vec![true; self.threads];
        let mut parts = vec![condition];
        for _ in 0..DEPTH {
            let Some(part) = parts.pop() else { break };
            let estimate = self.of(part);
            if estimate.slack.is_none() {
                for (thread, is_possible) in possible.iter_mut().enumerate() {
                    *is_possible &= estimate.in_thread(thread) == u64::from(holds);
                }
            } else if b.f.op(part) == decides_both {
                parts.extend(b.f.args(part));
            }
        }
        possible
    }

    fn within(&mut self, value: Value, depth: u32) -> Estimate {
        if let Some(estimate) = self.known.get(&value) {
            return estimate.clone();
        }
        // This also stands in for a parameter while its own loop is looked at.
        let possible = self.b.possible_bits(value) as u32;
        let slack = Slack { zeros: possible.trailing_zeros(), most: possible };
        let vague = Estimate { table: Rc::new([0]), slack: Some(slack) };
        self.known.insert(value, vague.clone());
        if depth == 0 || self.tables >= MOST_TABLES {
            return vague;
        }
        let estimate = self.compute(value, depth - 1).unwrap_or(vague);
        self.known.insert(value, estimate.clone());
        estimate
    }

    fn compute(&mut self, value: Value, depth: u32) -> Option<Estimate> {
        let b = self.b;
        let exactly = |table| Some(Estimate { table, slack: None });
        match b.f.op(value) {
            Op::Const(bits) => exactly(Rc::new([bits])),
            Op::Input(Input::ThreadIndex) => exactly((0..self.threads as u64).collect()),
            Op::Parameter => self.parameter(value, depth),
            Op::Unary(Unary::Not | Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Select => {
                let args: Vec<_> = b.f.args(value).iter().map(|&arg| self.within(arg, depth)).collect();
                if args.iter().all(|arg| arg.slack.is_none()) {
                    exactly(self.tabulate(value, &args))
                } else {
                    self.with_slack(value, &args)
                }
            }
            _ => None,
        }
    }

    /// Applies an instruction to the tables of its arguments.
    fn tabulate(&mut self, value: Value, args: &[Estimate]) -> Rc<[u64]> {
        let f = &*self.b.f;
        let ty = f.ty(value);
        let in_thread = |thread: usize| {
            let arg = |index: usize| args[index].in_thread(thread);
            let bits = match f.op(value) {
                Op::Unary(Unary::Not) => !arg(0),
                Op::Unary(Unary::SignExtend) => arg(0) as i32 as u64,
                // A thread whose divisor is zero does not come here.
                Op::Binary(op) => ir::evaluate(op, ty, arg(0), arg(1)).unwrap_or(0),
                Op::Compare(op) => op.holds(f.ty(f.args(value)[0]), arg(0), arg(1)).into(),
                Op::Select => arg(if arg(0) != 0 { 1 } else { 2 }),
                Op::Unary(Unary::ZeroExtend | Unary::Truncate) => arg(0),
                other => unreachable!("{other:?} is not followed"),
            };
            bits & ty.all_ones()
        };
        let length = args.iter().map(|arg| arg.table.len()).max().unwrap_or(1);
        self.tables += usize::from(length > 1);
        (0..length).map(in_thread).collect()
    }

    /// The operations that are linear in the low word.
    fn with_slack(&mut self, value: Value, args: &[Estimate]) -> Option<Estimate> {
        let b = self.b;
        let slack = |index: usize| args[index].slack.unwrap_or(Slack::NONE);
        let possible = |index: usize| b.possible_bits(b.f.args(value)[index]);
        let slack = match b.f.op(value) {
            _ if b.f.ty(value) == ir::Type::Bool => return None,
            Op::Unary(Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate) => {
                return Some(args[0].clone());
            }
            Op::Select => return Some(args[1].either(&args[2])),
            // With no bit in common, this is a sum.
            Op::Binary(Binary::Or | Binary::Xor) if possible(0) & possible(1) == 0 => {
                let length = args[0].table.len().max(args[1].table.len());
                let sum = |thread| args[0].in_thread(thread).wrapping_add(args[1].in_thread(thread));
                self.tables += usize::from(length > 1);
                let table = (0..length).map(|thread| sum(thread) & low_bits(32)).collect();
                return Some(Estimate { table, slack: Some(slack(0).plus(slack(1))) });
            }
            Op::Binary(Binary::Add) => slack(0).plus(slack(1)),
            Op::Binary(Binary::Subtract) if args[1].slack.is_none() => slack(0),
            Op::Binary(Binary::Subtract) => slack(0).plus(Slack { most: u32::MAX, ..slack(1) }),
            Op::Binary(Binary::Multiply) => slack(0).times(args[1].as_constant()? as u32),
            Op::Binary(Binary::ShiftLeft) => {
                slack(0).times(1_u32.checked_shl(args[1].as_constant()? as u32)?)
            }
            _ => return None,
        };
        Some(Estimate { table: self.tabulate(value, args), slack: Some(slack) })
    }

    /// A counter keeps the low bits that its steps leave alone.
    fn parameter(&mut self, parameter: Value, depth: u32) -> Option<Estimate> {
        let mut steps = 0;
        let mut first: Option<Estimate> = None;
        for arg in self.received.get(&parameter)?.clone() {
            if let Some(bits) = self.step_bits(parameter, arg) {
                steps |= bits;
            } else {
                let estimate = self.within(arg, depth);
                first = Some(first.map_or(estimate.clone(), |other| other.either(&estimate)));
            }
        }
        Some(first?.plus(Slack::multiple_of(steps)))
    }

    /// The bits that may be set in the terms, if `next` is a counter plus or minus some terms.
    fn step_bits(&self, counter: Value, mut next: Value) -> Option<u64> {
        let mut bits = 0;
        for _ in 0..DEPTH {
            let (rest, term) = match (self.b.f.op(next), self.b.f.args(next)) {
                _ if next == counter => return Some(bits),
                (Op::Binary(Binary::Add), &[term, rest]) if rest == counter => (rest, term),
                (Op::Binary(Binary::Add | Binary::Subtract), &[rest, term]) => (rest, term),
                _ => return None,
            };
            bits |= self.b.possible_bits(term);
            next = rest;
        }
        None
    }
}
