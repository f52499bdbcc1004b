//! Float instructions, and what a compiler may make of them.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{Decoration, FPFastMathMode as Flags, GlslStd450Op as Glsl, Op};

use super::decoder::{Decoder, Registers, result_id};
use super::{Instruction, Register};
use crate::arithmetic::controls::width_index;
use crate::arithmetic::float::FloatOp;
use crate::arithmetic::integer::IntegerOp;
use crate::arithmetic::ones;
use crate::settings::Accuracy;
use crate::stop::require;

const NO_SPECIAL_VALUES: Flags = Flags::NOT_NAN.union(Flags::NOT_INF).union(Flags::NSZ);
const REARRANGES: Flags = Flags::ALLOW_CONTRACT.union(Flags::ALLOW_REASSOC);

impl Decoder<'_> {
    /// The result, if it is a core instruction on floats.
    pub fn core_float(&mut self, instruction: &dr::Instruction) -> Option<Registers> {
        let (op, operands) = (instruction.class.opcode, &instruction.operands[..]);
        let (from, to) = (self.value(&operands[0]).ty.bits(), self.result_type(instruction).bits());
        if op == Op::Dot {
            let products = self.floats(FloatOp::Multiply, to, operands, instruction);
            let freedom = self.freedom(instruction, to);
            let add = |sum, product| self.compile_float(FloatOp::Add, to, [sum, product, product], freedom);
            return Some(products.into_iter().reduce(add).into_iter().collect());
        }
        if op == Op::FmaKHR {
            require(self.features.fma[width_index(to)], format_args!("shaderFmaFloat{to} is not enabled"));
        }
        let op = FloatOp::of_core(op, from, to)?;
        Some(self.floats(op, if op.gives_float() { to } else { from }, operands, instruction))
    }

    /// The same for GLSL.std.450.
    pub fn extended_float(&mut self, op: Glsl, instruction: &dr::Instruction) -> Option<Registers> {
        let operands = &instruction.operands[2..];
        let (first, bits) = (self.value(&operands[0]), self.result_type(instruction).bits());
        let fuses = self.settings.accuracy == Accuracy::Vendor && self.settings.profile.floats.fuses;
        Some(match op {
            Glsl::Fma if fuses => self.floats(FloatOp::Fused, bits, operands, instruction),
            Glsl::UnpackHalf2x16 => {
                let halves = self.regroup(&first.registers, 32, 16).into_iter();
                halves.map(|half| self.float(FloatOp::Convert { from: 16 }, 32, [half; 3])).collect()
            }
            Glsl::PackHalf2x16 => {
                let halves =
                    self.each(operands, |decoder, single| decoder.float(FloatOp::PackHalf, 16, single));
                self.regroup(&halves, 16, 32)
            }
            Glsl::NClamp => self.each(operands, |decoder, [x, low, high]| {
                let raised = decoder.float(FloatOp::Maximum { skips_nan: true }, bits, [x, low, low]);
                decoder.float(FloatOp::Minimum { skips_nan: true }, bits, [raised, high, high])
            }),
            Glsl::Ldexp => {
                let exponent_bits = self.value(&operands[1]).ty.bits();
                self.each(operands, |decoder, [x, exponent, _]| {
                    let exponent = decoder.integer(IntegerOp::SignExtend, exponent_bits, exponent, exponent);
                    decoder.float(FloatOp::Ldexp, bits, [x, exponent, exponent])
                })
            }
            Glsl::FrexpStruct => [FloatOp::Significand, FloatOp::Exponent]
                .into_iter()
                .flat_map(|part| self.each(operands, |decoder, x| decoder.float(part, bits, x)))
                .collect(),
            _ => self.floats(FloatOp::of_extended(op)?, bits, operands, instruction),
        })
    }

    fn float(&mut self, op: FloatOp, bits: u8, operands: [Register; 3]) -> Register {
        let to = self.temporary();
        self.emit(Instruction::Float { operation: self.modes.floats.operation(op, bits), to, operands });
        to
    }

    fn floats(
        &mut self,
        op: FloatOp,
        bits: u8,
        operands: &[Operand],
        instruction: &dr::Instruction,
    ) -> Registers {
        let freedom = self.freedom(instruction, bits);
        self.each(operands, |decoder, operands| decoder.compile_float(op, bits, operands, freedom))
    }

    /// What the compiler may assume and do, by float controls of either generation.
    fn freedom(&self, instruction: &dr::Instruction, bits: u8) -> Flags {
        let decoration = |decoration| self.decorations.get(&(result_id(instruction), None, decoration));
        let own = decoration(Decoration::FPFastMathMode)
            .and_then(|flags| Some((*flags)?.unwrap_fp_fast_math_mode()));
        if let Some(flags) = own.or(self.modes.fast_math[width_index(bits)]) {
            return flags;
        }
        // `SignedZeroInfNanPreserve` is older than `OpFmaKHR`, and does not list it.
        let is_covered = instruction.class.opcode != Op::FmaKHR;
        let mut flags = Flags::empty();
        flags.set(NO_SPECIAL_VALUES, !(is_covered && self.modes.special_values[width_index(bits)]));
        flags.set(REARRANGES, decoration(Decoration::NoContraction).is_none());
        flags
    }

    fn compile_float(&mut self, op: FloatOp, bits: u8, operands: [Register; 3], freedom: Flags) -> Register {
        if freedom.contains(NO_SPECIAL_VALUES)
            && let Some(folded) = self.ignore_special_values(op, bits, operands)
        {
            return folded;
        }
        if freedom.contains(Flags::ALLOW_CONTRACT) {
            let rearranged = self.rearrange(op, bits, operands, freedom);
            let result = rearranged.unwrap_or_else(|| self.float(op, bits, operands));
            self.contractible.entry(result).or_insert((op, operands));
            return result;
        }
        if op == FloatOp::Multiply && self.settings.has_metal_faults {
            let zero = self.constant(0);
            return self.float(FloatOp::Fused, bits, [operands[0], operands[1], zero]);
        }
        self.float(op, bits, operands)
    }

    /// What holds if there are no NaNs and infinities, and a zero has no sign.
    fn ignore_special_values(&mut self, op: FloatOp, bits: u8, [a, b, c]: [Register; 3]) -> Option<Register> {
        let is_zero =
            |register| self.constants.get(&register).is_some_and(|value| value & ones(bits - 1) == 0);
        Some(match op {
            FloatOp::Add | FloatOp::Subtract if is_zero(b) => a,
            FloatOp::Add if is_zero(a) => b,
            FloatOp::Subtract if is_zero(a) => self.float(FloatOp::Negate, bits, [b; 3]),
            FloatOp::Subtract if a == b => self.constant(0),
            FloatOp::Multiply if is_zero(a) || is_zero(b) => self.constant(0),
            FloatOp::Divide if is_zero(a) => self.constant(0),
            FloatOp::Fused | FloatOp::Unfused if is_zero(a) || is_zero(b) => c,
            FloatOp::IsNan | FloatOp::IsInfinite if self.settings.accuracy == Accuracy::Worst => {
                self.constant(0)
            }
            FloatOp::Compare { equal, .. } if a == b => self.constant(equal.into()),
            FloatOp::Compare { less, equal, greater, unordered } => {
                self.float(FloatOp::Compare { less, equal, greater, unordered: !unordered }, bits, [a, b, c])
            }
            _ => return None,
        })
    }

    /// What holds in exact arithmetic.
    fn rearrange(
        &mut self,
        op: FloatOp,
        bits: u8,
        [a, b, _]: [Register; 3],
        freedom: Flags,
    ) -> Option<Register> {
        let origin = |register| self.contractible.get(&register).copied();
        let cancels = freedom.contains(Flags::ALLOW_REASSOC);
        Some(match (op, origin(a), origin(b)) {
            (FloatOp::Subtract, Some((FloatOp::Add, [x, y, _])), _) if cancels && b == x => y,
            (FloatOp::Subtract, Some((FloatOp::Add, [x, y, _])), _) if cancels && b == y => x,
            (FloatOp::Add, Some((FloatOp::Multiply, [x, y, _])), _) => {
                self.float(FloatOp::Fused, bits, [x, y, b])
            }
            (FloatOp::Add, _, Some((FloatOp::Multiply, [x, y, _]))) => {
                self.float(FloatOp::Fused, bits, [x, y, a])
            }
            _ => return None,
        })
    }
}
