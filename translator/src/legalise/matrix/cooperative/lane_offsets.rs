//! Which words are the sum of a part that is uniform in a warp and of a known offset for each lane.
//!
//! That shows whether the rows of an `ldmatrix` lie at one stride. Around loops the analysis is optimistic: it guesses
//! that a parameter keeps the offsets of its first argument, and starts again without the wrong guesses.

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{Cfg, Divergence};
use crate::ir::{Binary, Builder, Function, Input, Matrix, Op, Type, Value, evaluate};
use crate::ptx::{Axis, WARP_SIZE};

type Offsets = [u32; WARP_SIZE as usize];

const LANE_BITS: u32 = WARP_SIZE.ilog2();
/// The trailing zeros of a uniform part that is zero.
const ALL_ZEROS: u32 = 32;
/// Each attempt may refute a guess about a loop. The bound keeps the time linear.
const ATTEMPTS: usize = 4;

/// What offsets rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Assumption {
    None,
    /// `%ntid.x`, which is not fixed, is a multiple of 32. So a warp's lanes have neighbouring `%tid.x`.
    WholeWarpsInX,
}

impl Assumption {
    fn implies(self, other: Assumption) -> bool {
        other == Assumption::None || self == other
    }

    /// The weakest that implies both.
    fn and(self, other: Assumption) -> Assumption {
        if self.implies(other) { self } else { other }
    }

    pub fn holds(self, b: &mut Builder) -> Value {
        if self == Assumption::None {
            return b.boolean(true);
        }
        let width = b.block_size(Axis::X);
        let spare = b.and(width, u64::from(WARP_SIZE - 1));
        b.eq(spare, 0)
    }
}

/// A word, as a uniform part and what each lane adds to it.
struct Parts {
    offsets: Offsets,
    /// The trailing zeros of the uniform part.
    zeros: u32,
    assumes: Assumption,
}

impl Parts {
    fn new(offsets: Offsets, zeros: u32) -> Parts {
        Parts { offsets, zeros: zeros.min(ALL_ZEROS), assumes: Assumption::None }
    }

    fn is_uniform(&self) -> bool {
        self.offsets.iter().all(|&offset| offset == self.offsets[0])
    }

    /// Whether the two parts have no bit in common, so that what works on bits can take each by itself.
    fn is_below(&self, zeros: u32) -> bool {
        self.offsets.iter().all(|&offset| u64::from(offset) >> zeros == 0)
    }

    fn differs_uniformly_from(&self, other: &Parts) -> bool {
        let difference = |lane: usize| self.offsets[lane].wrapping_sub(other.offsets[lane]);
        (0..self.offsets.len()).all(|lane| difference(lane) == difference(0))
    }
}

#[derive(Default)]
pub struct LaneOffsets(SecondaryMap<Value, Option<Rc<Parts>>>);

impl LaneOffsets {
    /// Only `ldmatrix` has a use for them.
    pub fn new(f: &mut Function, cfg: &Cfg, divergence: &Divergence) -> LaneOffsets {
        if !f.any_in(&cfg.order, |op| matches!(op, Op::Matrix(Matrix::LoadRows { .. }))) {
            return LaneOffsets::default();
        }
        let b = Builder::new(f, f.entry);
        let mut refuted = EntitySet::new();
        for _ in 0..ATTEMPTS {
            let guess = LaneOffsets::guess(&b, cfg, divergence, &refuted);
            let is_wrong = |&(arg, parameter): &(Value, Value)| {
                divergence.values.contains(parameter) && !guess.agrees(arg, parameter)
            };
            let wrong: Vec<_> =
                b.f.passed_from(&cfg.order).filter(is_wrong).map(|(_, parameter)| parameter).collect();
            if wrong.is_empty() {
                return guess;
            }
            refuted.extend(wrong);
        }
        LaneOffsets::default()
    }

    pub fn of(&self, value: Value) -> Option<(&Offsets, Assumption)> {
        self.0[value].as_deref().map(|parts| (&parts.offsets, parts.assumes))
    }

    /// Whether what has been guessed of a parameter, if anything, is true of an argument for it.
    fn agrees(&self, arg: Value, parameter: Value) -> bool {
        let Some(guessed) = &self.0[parameter] else { return true };
        let Some(passed) = &self.0[arg] else { return false };
        passed.differs_uniformly_from(guessed) && guessed.assumes.implies(passed.assumes)
    }

    /// Takes each parameter to have the offsets of its first argument.
    fn guess(b: &Builder, cfg: &Cfg, divergence: &Divergence, refuted: &EntitySet<Value>) -> LaneOffsets {
        let mut known = LaneOffsets::default();
        let is_word = |value: &Value| b.f.ty(*value) == Type::I32;
        for value in b.f.values.keys().filter(is_word).filter(|&value| b.f.op(value).is_floating()) {
            known.0[value] = known.compute(b, divergence, value).map(Rc::new);
        }
        for &block in &cfg.order {
            let data = &b.f.blocks[block];
            let predecessors = &cfg.predecessors[block];
            for value in data.parameters.iter().copied().filter(is_word) {
                known.0[value] = known.compute(b, divergence, value).map(Rc::new);
            }
            let has_uniform_entry = predecessors.iter().all(|&from| !divergence.exits.contains(from));
            if !predecessors.is_empty() && has_uniform_entry {
                let edges =
                    b.f.blocks[predecessors[0]].exit.edges().iter().filter(|edge| edge.target == block);
                for (&arg, &parameter) in edges.flat_map(|edge| edge.args.iter().zip(&data.parameters)) {
                    if divergence.values.contains(parameter) && !refuted.contains(parameter) {
                        // Other arguments may have any uniform part.
                        known.0[parameter] =
                            known.0[arg].as_deref().map(|first| Rc::new(Parts { zeros: 0, ..*first }));
                    }
                }
            }
            for value in data.code.iter().copied().filter(is_word) {
                known.0[value] = known.compute(b, divergence, value).map(Rc::new);
            }
        }
        known
    }

    fn compute(&self, b: &Builder, divergence: &Divergence, value: Value) -> Option<Parts> {
        let op = b.f.op(value);
        let args = b.f.args(value);
        let operands: Vec<_> = args.iter().filter_map(|&arg| self.0[arg].as_deref()).collect();
        let assumes = operands.iter().map(|parts| parts.assumes).fold(Assumption::None, Assumption::and);
        let uniform = Parts::new([0; _], b.possible_bits(value).trailing_zeros());
        // That is how `%tid` comes from the thread's index.
        let is_split_by_width = || {
            b.f.op(args[1]) == Op::Input(Input::BlockSize(Axis::X))
                && operands[0].zeros >= LANE_BITS
                && operands[0].is_below(LANE_BITS)
        };
        let in_whole_warps = |parts| Parts { assumes: Assumption::WholeWarpsInX, ..parts };
        Some(match (op, &operands[..]) {
            (Op::Const(bits), _) => Parts::new([bits as u32; _], ALL_ZEROS),
            (Op::Input(Input::ThreadIndex), _) => {
                Parts::new(std::array::from_fn(|lane| lane as u32), LANE_BITS)
            }
            // The words of a product are newer than the analysis of divergence.
            (Op::Extract(_), _) => return None,
            _ if !divergence.values.contains(value) => uniform,
            (Op::Binary(op), [x, y]) if let Some(parts) = binary(b, op, args, x, y) => {
                Parts { assumes, ..parts }
            }
            (Op::Binary(Binary::Remainder), [x, _]) if is_split_by_width() => {
                in_whole_warps(Parts::new(x.offsets, LANE_BITS))
            }
            (Op::Binary(Binary::Divide { signed: false }), [_, _]) if is_split_by_width() => {
                in_whole_warps(uniform)
            }
            (Op::Binary(_), [x, y]) if x.is_uniform() && y.is_uniform() => Parts { assumes, ..uniform },
            (Op::Select, [x, y]) if !divergence.values.contains(args[0]) && x.offsets == y.offsets => {
                Parts { assumes, ..Parts::new(x.offsets, x.zeros.min(y.zeros)) }
            }
            _ => return None,
        })
    }
}

/// The parts of a result, if the operation can work on the uniform parts and on the offsets separately.
fn binary(b: &Builder, op: Binary, args: &[Value], x: &Parts, y: &Parts) -> Option<Parts> {
    let common = x.zeros.min(y.zeros);
    let are_disjoint = b.possible_bits(args[0]) & b.possible_bits(args[1]) == 0;
    let (op, zeros) = match (op, b.f.as_constant(args[1])) {
        _ if common == ALL_ZEROS => (op, ALL_ZEROS),
        (Binary::Add | Binary::Subtract, _) => (op, common),
        (Binary::Or | Binary::Xor, _) if are_disjoint => (Binary::Add, common),
        (Binary::Or | Binary::Xor, _) if x.is_below(common) && y.is_below(common) => (op, common),
        (Binary::Multiply, Some(factor)) => (op, x.zeros + factor.trailing_zeros()),
        (Binary::ShiftLeft, Some(amount @ ..32)) => (op, x.zeros + amount as u32),
        (Binary::And, Some(mask)) if x.is_below(x.zeros) => {
            (op, (mask >> x.zeros << x.zeros).trailing_zeros())
        }
        (Binary::ShiftRight { .. }, Some(amount @ ..32)) if x.is_below(x.zeros) => {
            (op, x.zeros.saturating_sub(amount as u32))
        }
        _ => return None,
    };
    let mut offsets = [0; _];
    for (lane, offset) in offsets.iter_mut().enumerate() {
        *offset = evaluate(op, Type::I32, x.offsets[lane].into(), y.offsets[lane].into())? as u32;
    }
    Some(Parts::new(offsets, zeros))
}
