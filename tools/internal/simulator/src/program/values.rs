//! Instructions that compute a value from their operands alone, and what a compiler may make of them.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op};

use super::decoder::{Decoder, Registers, Value, result_id, unknown_instruction};
use super::{Instruction, Register};
use crate::arithmetic::float::FloatOp;
use crate::arithmetic::integer::IntegerOp;
use crate::arithmetic::ones;
use crate::settings::Accuracy;
use crate::stop::unknown;

impl Decoder<'_> {
    pub fn compute(&mut self, instruction: &dr::Instruction) -> Registers {
        let (op, operands) = (instruction.class.opcode, &instruction.operands[..]);
        let to = self.result_type(instruction).bits();
        match op {
            Op::ExtInst => return self.extended(instruction),
            Op::CompositeConstruct | Op::CopyObject => return self.join(operands),
            Op::CompositeExtract => return self.extract(operands),
            _ if operands.is_empty() || operands.iter().any(|operand| operand.id_ref_any().is_none()) => {
                unknown_instruction(instruction)
            }
            _ => {}
        }
        let from = self.value(&operands[0]).ty.bits();
        match op {
            Op::Bitcast | Op::ConvertUToPtr => self.regroup(&self.join(operands), from, to),
            Op::UConvert if to > from => self.join(operands),
            Op::UConvert => self.each(operands, |decoder, [a, ..]| decoder.truncate(a, to)),
            Op::SConvert => self.each(operands, |decoder, [a, ..]| {
                let extended = decoder.integer(IntegerOp::SignExtend, from, a, a);
                decoder.truncate(extended, to)
            }),
            Op::Select => self.each(operands, |decoder, [condition, a, b]| decoder.select(condition, [a, b])),
            Op::UMulExtended | Op::SMulExtended => {
                let is_signed = op == Op::SMulExtended;
                let high =
                    if is_signed { IntegerOp::MultiplyHighSigned } else { IntegerOp::MultiplyHighUnsigned };
                [IntegerOp::Multiply, high]
                    .into_iter()
                    .flat_map(|half| self.integers(half, operands))
                    .collect()
            }
            _ => match (IntegerOp::of_core(op), FloatOp::of_core(op, from, to)) {
                (Some(op), _) => self.integers(op, operands),
                (_, Some(op @ (FloatOp::Compare { .. } | FloatOp::ToInteger { .. }))) => {
                    self.floats(op, from, operands, instruction)
                }
                (_, Some(op)) => self.floats(op, to, operands, instruction),
                (None, None) => unknown_instruction(instruction),
            },
        }
    }

    fn extended(&mut self, instruction: &dr::Instruction) -> Registers {
        let number = instruction.operands[1].unwrap_literal_ext_inst_integer();
        let op =
            Glsl::from_u32(number).unwrap_or_else(|| unknown(format_args!("extended instruction {number}")));
        let operands = &instruction.operands[2..];
        if op == Glsl::UnpackHalf2x16 {
            let halves = self.regroup(&self.join(operands), 32, 16);
            return halves.into_iter().map(|half| self.float(FloatOp::FromHalf, 32, [half; 3])).collect();
        }
        let fuses = self.settings.accuracy == Accuracy::Vendor && self.settings.profile.fuses;
        let bits = self.result_type(instruction).bits();
        match (IntegerOp::of_extended(op), FloatOp::of_extended(op)) {
            (Some(op), _) => self.integers(op, operands),
            (_, Some(FloatOp::Unfused)) if fuses => self.floats(FloatOp::Fused, bits, operands, instruction),
            (_, Some(op)) => self.floats(op, bits, operands, instruction),
            (None, None) => unknown(format_args!("the extended instruction {op:?}")),
        }
    }

    pub fn join(&self, operands: &[Operand]) -> Registers {
        operands.iter().flat_map(|operand| self.value(operand).registers).collect()
    }

    fn extract(&self, operands: &[Operand]) -> Registers {
        let Value { mut ty, registers } = self.value(&operands[0]);
        let mut start = 0;
        for index in &operands[1..] {
            let (before, part) = ty.part(index.unwrap_literal_bit32() as usize);
            start += before;
            ty = part;
        }
        registers[start..][..ty.scalars()].into()
    }

    /// The same bits, lowest first, as scalars of another width.
    pub fn regroup(&mut self, registers: &[Register], from: u8, to: u8) -> Registers {
        let mut result = Registers::new();
        if to >= from {
            for parts in registers.chunks((to / from).into()) {
                let mut whole = parts[0];
                for (index, &part) in (1..).zip(&parts[1..]) {
                    let position = self.constant(index * u64::from(from));
                    let placed = self.integer(IntegerOp::ShiftLeft, to, part, position);
                    whole = self.integer(IntegerOp::Or, to, whole, placed);
                }
                result.push(whole);
            }
            return result;
        }
        for &whole in registers {
            for position in (0..from).step_by(to.into()) {
                let position = self.constant(position.into());
                let lowered = self.integer(IntegerOp::ShiftRight, from, whole, position);
                result.push(self.truncate(lowered, to));
            }
        }
        result
    }

    /// Applies an operation to each component. Its operands are padded to three by repeating the last.
    fn each(
        &mut self,
        operands: &[Operand],
        mut op: impl FnMut(&mut Self, [Register; 3]) -> Register,
    ) -> Registers {
        let values = [0, 1, 2].map(|index| self.value(&operands[index.min(operands.len() - 1)]).registers);
        // A selection's condition may be a scalar, whatever the values are.
        let component = |index: usize| values.each_ref().map(|value| value[index % value.len()]);
        (0..values[2].len()).map(|index| op(self, component(index))).collect()
    }

    fn select(&mut self, condition: Register, values: [Register; 2]) -> Register {
        if let Some(&holds) = self.constants.get(&condition) {
            return values[usize::from(holds == 0)];
        }
        let to = self.temporary();
        self.emit(Instruction::Select { to, condition, values });
        to
    }

    fn integers(&mut self, op: IntegerOp, operands: &[Operand]) -> Registers {
        let bits = self.value(&operands[0]).ty.bits();
        self.each(operands, |decoder, [a, b, _]| decoder.integer(op, bits, a, b))
    }

    pub fn integer(&mut self, op: IntegerOp, bits: u8, a: Register, b: Register) -> Register {
        let known = self.constants.get(&a).zip(self.constants.get(&b));
        if let Some(result) = known.and_then(|(&a, &b)| op.apply(bits, a, b)) {
            return self.constant(result);
        }
        let to = self.temporary();
        self.emit(Instruction::Integer { op, bits, to, operands: [a, b] });
        to
    }

    pub fn truncate(&mut self, value: Register, bits: u8) -> Register {
        let mask = self.constant(ones(bits));
        self.integer(IntegerOp::And, 64, value, mask)
    }

    fn float(&mut self, op: FloatOp, bits: u8, operands: [Register; 3]) -> Register {
        let to = self.temporary();
        self.emit(Instruction::Float { op, bits, to, operands });
        to
    }

    fn floats(
        &mut self,
        op: FloatOp,
        bits: u8,
        operands: &[Operand],
        instruction: &dr::Instruction,
    ) -> Registers {
        let is_exact =
            self.decorations.contains_key(&(result_id(instruction), None, Decoration::NoContraction));
        let keeps_special_values = self.modes.special_values[usize::from(bits == 64)];
        self.each(operands, |decoder, operands| {
            if !keeps_special_values && let Some(folded) = decoder.ignore_special_values(op, bits, operands) {
                return folded;
            }
            if is_exact && op == FloatOp::Multiply && decoder.settings.has_metal_faults {
                let zero = decoder.constant(0);
                return decoder.float(FloatOp::Fused, bits, [operands[0], operands[1], zero]);
            }
            if is_exact {
                return decoder.float(op, bits, operands);
            }
            let result =
                decoder.rearrange(op, bits, operands).unwrap_or_else(|| decoder.float(op, bits, operands));
            decoder.contractible.entry(result).or_insert((op, operands));
            result
        })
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
            FloatOp::Compare { equal, .. } if a == b => self.constant(equal.into()),
            FloatOp::Compare { less, equal, greater, unordered } => {
                self.float(FloatOp::Compare { less, equal, greater, unordered: !unordered }, bits, [a, b, c])
            }
            _ => return None,
        })
    }

    /// What holds in exact arithmetic, for operations without `NoContraction`.
    fn rearrange(&mut self, op: FloatOp, bits: u8, [a, b, _]: [Register; 3]) -> Option<Register> {
        let origin = |register| self.contractible.get(&register).copied();
        Some(match (op, origin(a), origin(b)) {
            (FloatOp::Subtract, Some((FloatOp::Add, [x, y, _])), _) if b == x => y,
            (FloatOp::Subtract, Some((FloatOp::Add, [x, y, _])), _) if b == y => x,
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
