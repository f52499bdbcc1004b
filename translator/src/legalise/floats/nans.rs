//! Gives NaNs the bits that NVIDIA's hardware gives them.
//!
//! In f32 and f16 there is one NaN, and arithmetic reads no payload. So results stay *raw*, with whatever NaN the device
//! makes, until their bits can be seen: an accumulator is put right once, where it is stored.
//!
//! In f64 an operation passes on an operand's payload, so each is put right at once.

use ptxvk_shaders::Routine;
use rustc_hash::FxHashSet;

use super::moves::{Moves, moved_arguments};
use super::{F16, F32, F64, Floats};
use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Float, FloatBits, FloatOp, Function, Op, Shape, Type, Value};
use crate::ptx::{ApproxOp, Format, Relations};

impl Floats<'_, '_> {
    pub(super) fn canonicalise_nans_where_seen(&mut self, f: &mut Function) {
        let blocks = Cfg::new(f).order;
        for shape in [Shape::scalar(F32), Shape::scalar(F16), Shape::PAIR] {
            let results =
                f.code_of(&blocks).filter(|&value| self.gives_raw_nans(f.op(value), shape)).collect();
            Uses::new(f, &blocks, shape, results).into_iter().for_each(|uses| uses.canonicalise(f, &blocks));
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
            return self.plain(b, FloatOp::Compare(differs), format, &[x, x]);
        }
        format.is_nan(b, x)
    }

    pub(super) fn canonicalise(&mut self, b: &mut Builder, float: Float, x: Value) -> Value {
        let format = float.format;
        if !float.packed {
            let is_nan = self.is_nan(b, format, x);
            return b.select(is_nan, format.sign_bit() - 1, x);
        }
        // Only a NaN's magnitude carries into the sign's place.
        let in_both = |bits| float.shape().in_each_lane(bits);
        let magnitudes = b.and(x, in_both(format.sign_bit() - 1));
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
            let [x, y, z] = [0, 1, 2].map(|index| args[index % args.len()]);
            let format = super::format_code(b, format);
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
        let seen_directly = f.code_of(blocks).flat_map(|user| {
            let (uses, args) = (&uses, f.args(user).iter().copied().enumerate());
            args.filter(move |&(index, _)| uses.reading(f.op(user), index) == Reading::Bits)
                .map(|(_, arg)| arg)
        });
        uses.seen = Moves::new(f, blocks, |op| changes_sign(op, shape)).with_sources(seen_directly);
        Some(uses)
    }

    fn reading(&self, user: Op, index: usize) -> Reading {
        match user {
            _ if moved_arguments(user).contains(&index) || changes_sign(user, self.shape) => Reading::Copy,
            // A conversion to f64 keeps the payload.
            Op::Float(float) if float.reads() == Some(self.shape) && float.format != F64 => Reading::Number,
            _ => Reading::Bits,
        }
    }

    fn canonicalise(&self, f: &mut Function, blocks: &[Block]) {
        let canonical = |b: &mut Builder, arg: Value, reading: Reading, user: Value| {
            let is_seen = match reading {
                Reading::Number => false,
                Reading::Copy => self.seen.contains(&user) && !self.raw.contains(&user),
                Reading::Bits => true,
            };
            let float =
                Float { packed: self.shape.packed, ..Float::new(FloatOp::Canonicalise, self.shape.format) };
            if is_seen && self.raw.contains(&arg) { b.float(float, &[arg]) } else { arg }
        };
        for &block in blocks {
            let code = std::mem::take(&mut f.blocks[block].code);
            let mut exit = std::mem::take(&mut f.blocks[block].exit);
            let mut b = Builder::new(f, block);
            for user in code {
                b.span = b.f.values[user].span;
                for index in 0..b.f.args(user).len() {
                    let (arg, reading) = (b.f.args(user)[index], self.reading(b.f.op(user), index));
                    b.f.values[user].args[index] = canonical(&mut b, arg, reading, user);
                }
                b.f.blocks[block].code.push(user);
            }
            for edge in exit.edges_mut() {
                for (index, arg) in edge.args.iter_mut().enumerate() {
                    let parameter = b.f.blocks[edge.target].parameters[index];
                    *arg = canonical(&mut b, *arg, Reading::Copy, parameter);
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
