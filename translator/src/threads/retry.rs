//! Recognises loops that repeat only when another thread has got ahead. They read what is raced for, but never wait.
//!
//! An *attempt* is a compare-exchange that expects what was last seen, or a volatile store that is read back to see
//! whether it has stayed. A loop retries if each iteration makes an attempt, and success leads out of the loop.

use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, Dominators, Loops};
use crate::ir::{Atomic, Binary, Block, Compare, Exit, Function, Op, Unary, Value, low_bits};

/// How far the expression behind a value is followed.
const DEPTH: u32 = 6;
/// Larger loops are not looked at, which keeps the time linear.
const MOST_INSTRUCTIONS: usize = 2048;

/// An attempt, and an outcome that is assumed of it.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    f: &'a Function,
    seen: Value,
    expected: Value,
    succeeds: bool,
}

pub fn only_retries(f: &Function, cfg: &Cfg, loops: &Loops, dominators: &Dominators, header: Block) -> bool {
    let members = &loops.members[header];
    if f.code_of(members).nth(MOST_INSTRUCTIONS).is_some() {
        return false;
    }
    let runs_each_time = |&&block: &&Block| {
        loops.around(block).next() == Some(header)
            && Loops::latches(cfg, header).all(|latch| dominators.dominates(block, latch))
    };
    members.iter().filter(runs_each_time).any(|&block| {
        let code = &f.blocks[block].code;
        (0..code.len()).any(|position| {
            let attempt = match f.op(code[position]) {
                Op::Atomic(Atomic::CompareExchange, _) => exchange(f, cfg, header, &code[..=position]),
                Op::Load(access) if access.order.is_strong() => read_back(f, &code[..=position]),
                _ => None,
            };
            attempt.is_some_and(|attempt| attempt.leads_out(loops, header, block))
        })
    })
}

/// The compare-exchange that ends this code, if after a failure it expects what is then in memory.
fn exchange<'a>(f: &'a Function, cfg: &Cfg, header: Block, code: &[Value]) -> Option<Attempt<'a>> {
    let seen = *code.last()?;
    let address = f.args(seen)[0];
    let expected = f.args(seen)[1];
    let failure = Attempt { f, seen, expected, succeeds: false };
    let is_fresh = |value: Value| {
        let value = failure.simplest(value, DEPTH);
        let reads_again = matches!(f.op(value), Op::Load(_)) && f.args(value) == [address];
        value == seen || (reads_again && code.contains(&value))
    };
    let source = failure.simplest(expected, DEPTH);
    let is_renewed = match f.blocks[header].parameters.iter().position(|&parameter| parameter == source) {
        Some(position) => Loops::latches(cfg, header)
            .flat_map(|latch| f.blocks[latch].exit.edges())
            .all(|edge| edge.target != header || is_fresh(edge.args[position])),
        None => is_fresh(source),
    };
    is_renewed.then_some(Attempt { succeeds: true, ..failure })
}

/// The load that ends this code, if the last effect before it is a store to the same place.
fn read_back<'a>(f: &'a Function, code: &[Value]) -> Option<Attempt<'a>> {
    let (&seen, before) = code.split_last()?;
    let store = *before.iter().rev().find(|&&value| f.op(value).has_effect())?;
    let is_same_place = f.op(store) == Op::Store(f.op(seen).access()?) && f.args(store)[0] == f.args(seen)[0];
    is_same_place.then(|| Attempt { f, seen, expected: f.args(store)[1], succeeds: true })
}

impl Attempt<'_> {
    /// Whether no way from the attempt's block leads back to the header.
    fn leads_out(self, loops: &Loops, header: Block, start: Block) -> bool {
        let mut seen = FxHashSet::default();
        let mut work = vec![start];
        while let Some(block) = work.pop() {
            let edges = match &self.f.blocks[block].exit {
                Exit::Branch(condition, edges) if let Some(holds) = self.holds(*condition, DEPTH) => {
                    std::slice::from_ref(&edges[usize::from(!holds)])
                }
                exit => exit.edges(),
            };
            if edges.iter().any(|edge| edge.target == header) {
                return false;
            }
            let targets = edges.iter().map(|edge| edge.target);
            work.extend(targets.filter(|&next| loops.contains(header, next) && seen.insert(next)));
        }
        true
    }

    /// The value of a condition, if the outcome decides it.
    fn holds(self, condition: Value, depth: u32) -> Option<bool> {
        let depth = depth.checked_sub(1)?;
        match (self.f.op(condition), self.f.args(condition)) {
            (Op::Unary(Unary::Not), &[inner]) => self.holds(inner, depth).map(|holds| !holds),
            (Op::Binary(op @ (Binary::And | Binary::Or)), both) => {
                // One true side decides an `Or`, and one false side an `And`.
                let deciding = Some(op == Binary::Or);
                deciding.filter(|_| both.iter().any(|&side| self.holds(side, depth) == deciding))
            }
            (Op::Compare(op), &[a, b]) if self.are_equal(a, b, depth) => {
                Some(matches!(op, Compare::Equal | Compare::LessOrEqual { .. }))
            }
            (Op::Compare(op @ (Compare::Equal | Compare::NotEqual)), &[a, b]) => {
                // What success would make equal differs after a failure.
                let is_test = Attempt { succeeds: true, ..self }.are_equal(a, b, depth);
                is_test.then_some(op == Compare::NotEqual)
            }
            _ => None,
        }
    }

    /// In the bits that the attempt accesses.
    fn are_equal(self, a: Value, b: Value, depth: u32) -> bool {
        let f = self.f;
        let a = self.simplest(a, depth);
        let b = self.simplest(b, depth);
        match (f.op(a), f.op(b)) {
            _ if a == b => true,
            (Op::Const(a), Op::Const(b)) => (a ^ b) & self.accessed_bits() == 0,
            (Op::Binary(Binary::Add | Binary::And | Binary::Or | Binary::ShiftLeft), other) => {
                let args = f.args(a).iter().zip(f.args(b));
                depth > 0
                    && other == f.op(a)
                    && args.into_iter().all(|(&a, &b)| self.are_equal(a, b, depth - 1))
            }
            _ => false,
        }
    }

    fn accessed_bits(self) -> u64 {
        self.f.op(self.seen).access().map_or(0, |access| low_bits(8 * u32::from(access.bytes)))
    }

    /// A value that has the same accessed bits, given the outcome.
    fn simplest(self, mut value: Value, depth: u32) -> Value {
        let f = self.f;
        let bits = self.accessed_bits();
        for _ in 0..DEPTH {
            value = match (f.op(value), f.args(value)) {
                _ if value == self.seen && self.succeeds => self.expected,
                (Op::Unary(Unary::ZeroExtend | Unary::SignExtend | Unary::Truncate), &[inner])
                    if bits <= low_bits(32) =>
                {
                    inner
                }
                (Op::Binary(Binary::And), &[inner, mask]) if f.as_constant(mask) == Some(bits) => inner,
                (Op::Select, &[condition, a, b]) if let Some(holds) = self.holds(condition, depth) => {
                    if holds { a } else { b }
                }
                _ => break,
            };
        }
        value
    }
}
