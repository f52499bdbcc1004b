//! Gives NaNs the bits that NVIDIA's hardware gives them.
//!
//! In f32 and f16 there is one NaN, and arithmetic reads no payload. So results stay *raw*, with whatever NaN the device
//! makes, until their bits can be seen: an accumulator is put right once, where it is stored.
//!
//! In f64 an operation passes on an operand's payload, so each is put right at once.

use ptxvk_shaders::Routine;
use rustc_hash::FxHashSet;

use super::moves::{Moves, moved_arguments};
use super::{F16, F32, F64, Legaliser, format_code};
use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Float, FloatBits, FloatOp, Function, Op, Shape, Type, Value};
use crate::ptx::{ApproxOp, Format, Relations};

impl Legaliser<'_, '_> {
    pub(super) fn canonicalise_nans_where_seen(&mut self, f: &mut Function) {
        let blocks = Cfg::new(f).order;
        for shape in [Shape::scalar(F32), Shape::scalar(F16), Shape::PAIR] {
            let results =
                f.code_of(&blocks).filter(|&value| self.gives_raw_nans(f.op(value), shape)).collect();
            if let Some(uses) = Uses::new(f, &blocks, shape, results) {
                uses.canonicalise(f, &blocks);
            }
        }
    }

    fn gives_raw_nans(&mut self, op: Op, shape: Shape) -> bool {
        use FloatOp::*;
        let Op::Float(float) = op else { return false };
        let is_the_devices = match float.op {
            Add | Subtract | Multiply | Fma | Divide | Sqrt | Minimum | Maximum | Integral => true,
            Approx(op) => matches!(op, ApproxOp::Divide | ApproxOp::DivideFull),
            Convert { from } => from != F64 && from != float.format,
            Absolute | Negate | Saturate | Canonicalise => false,
            Compare(_) | FromInteger { .. } | ToInteger { .. } => false,
        };
        is_the_devices && float.shape() == shape && (shape.format == F32 || self.has_halves())
    }

    pub(super) fn is_nan(&mut self, b: &mut Builder, format: Format, x: Value) -> Value {
        if self.is_native(format) && self.keeps_special_values(format) && !self.folds(format) {
            let differs = Relations { less: true, equal: false, greater: true, unordered: true };
            return self.native_op(b, FloatOp::Compare(differs), format, &[x, x]);
        }
        format.is_nan(b, x)
    }

    pub(super) fn canonicalise(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let format = float.format;
        if !float.packed {
            let is_nan = self.is_nan(b, format, x);
            return b.select(is_nan, format.canonical_nan(), x);
        }
        // Only a NaN's magnitude carries into the sign's place. That bit less one is then the canonical NaN.
        let in_both = |bits| float.shape().in_each_lane(bits);
        let magnitudes = b.and(x, in_both(format.magnitude_mask()));
        let carried = b.add(magnitudes, in_both(format.smallest_normal() - 1));
        let signs = b.and(carried, in_both(format.sign_bit()));
        let ones = b.shr(signs, u64::from(format.bits() - 1));
        let nans = b.sub(signs, ones);
        let filled = b.or(x, nans);
        let without_signs = b.not(signs);
        b.and(filled, without_signs)
    }

    /// Gives an f64 result that is not a number the payload of the first such operand.
    pub(super) fn pass_payload(
        &mut self,
        b: &mut Builder,
        format: Format,
        result: Value,
        args: &[Value],
    ) -> Value {
        if self.is_fast || format != F64 {
            return result;
        }
        let is_nan = self.is_nan(b, format, result);
        b.unless(is_nan, result, |b| {
            // The routine takes three operands, so fewer are repeated.
            let [x, y, z] = [0, 1, 2].map(|index| args[index % args.len()]);
            let format = format_code(b, format);
            b.call(Routine::NanResult, Type::I64, &[x, y, z, format])
        })
    }
}

/// How a function uses its raw values of one shape.
struct Uses {
    shape: Shape,
    /// The results, and the moves that copy nothing else but numbers.
    raw: FxHashSet<Value>,
    /// The values whose bits are seen, directly or in a copy.
    seen: FxHashSet<Value>,
}

fn changes_sign(op: Op, shape: Shape) -> bool {
    matches!(op, Op::Float(float @ Float { op: FloatOp::Negate | FloatOp::Absolute, .. }) if float.shape() == shape)
}

impl Uses {
    fn new(f: &Function, blocks: &[Block], shape: Shape, mut raw: FxHashSet<Value>) -> Option<Uses> {
        if raw.is_empty() {
            return None;
        }
        // A NaN that is loaded or negated keeps its bits, so a move that may copy one is never raw.
        let moves = Moves::new(f, blocks, |_| false);
        let is_number = |value| f.as_constant(value).is_some_and(|bits| !shape.has_nan(bits));
        let may_stay_raw = moves.only_of(|value| raw.contains(&value) || is_number(value));
        let copies = moves.with_copies(raw.iter().copied());
        raw.extend(copies.intersection(&may_stay_raw));

        let mut uses = Uses { shape, raw, seen: FxHashSet::default() };
        let mut seen_directly = Vec::new();
        for user in f.code_of(blocks) {
            for (index, &arg) in f.args(user).iter().enumerate() {
                if uses.reading(f.op(user), index) == Reading::Bits {
                    seen_directly.push(arg);
                }
            }
        }
        let moves_and_sign_changes = Moves::new(f, blocks, |op| changes_sign(op, shape));
        uses.seen = moves_and_sign_changes.with_sources(seen_directly);
        Some(uses)
    }

    fn reading(&self, user: Op, index: usize) -> Reading {
        if moved_arguments(user).contains(&index) || changes_sign(user, self.shape) {
            return Reading::Copy;
        }
        let Op::Float(float) = user else { return Reading::Bits };
        // A conversion to f64 keeps the payload.
        if float.reads() == Some(self.shape) && float.format != F64 { Reading::Number } else { Reading::Bits }
    }

    /// What `user` must read in place of `arg`.
    fn operand(&self, b: &mut Builder, arg: Value, reading: Reading, user: Value) -> Value {
        let is_seen = match reading {
            Reading::Number => false,
            // A raw copy is put right where it is seen itself.
            Reading::Copy => self.seen.contains(&user) && !self.raw.contains(&user),
            Reading::Bits => true,
        };
        if !is_seen || !self.raw.contains(&arg) {
            return arg;
        }
        let Shape { format, packed } = self.shape;
        b.float(Float { packed, ..Float::new(FloatOp::Canonicalise, format) }, &[arg])
    }

    fn canonicalise(&self, f: &mut Function, blocks: &[Block]) {
        for &block in blocks {
            let code = std::mem::take(&mut f.blocks[block].code);
            let mut exit = std::mem::take(&mut f.blocks[block].exit);
            let mut b = Builder::new(f, block);
            for user in code {
                b.span = b.f.values[user].span;
                for index in 0..b.f.args(user).len() {
                    let arg = b.f.args(user)[index];
                    let reading = self.reading(b.f.op(user), index);
                    b.f.values[user].args[index] = self.operand(&mut b, arg, reading, user);
                }
                b.f.blocks[block].code.push(user);
            }
            for edge in exit.edges_mut() {
                for (index, arg) in edge.args.iter_mut().enumerate() {
                    let parameter = b.f.blocks[edge.target].parameters[index];
                    *arg = self.operand(&mut b, *arg, Reading::Copy, parameter);
                }
            }
            f.blocks[block].exit = exit;
        }
    }
}

/// What an instruction takes from one of its arguments.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// Its value as a float, in which all NaNs are alike.
    Number,
    /// Its bits, which can be seen only through the result.
    Copy,
    Bits,
}
