//! Integer and Boolean instructions, each as one or a few operations on scalars. Constants are folded.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::decoder::{Decoder, Registers};
use super::{Instruction, Register};
use crate::arithmetic::integer::IntegerOp::{self, *};
use crate::arithmetic::ones;
use crate::stop::{require, unknown};

impl Decoder<'_> {
    /// The result, if it is a core instruction on integers.
    pub fn core_integer(&mut self, instruction: &dr::Instruction) -> Option<Registers> {
        let (op, operands) = (instruction.class.opcode, &instruction.operands[..]);
        let (first, to) = (self.value(&operands[0]), self.result_type(instruction).bits());
        let from = first.ty.bits();
        Some(match op {
            Op::UConvert if to > from => first.registers,
            Op::UConvert => self.each(operands, |decoder, [a, ..]| decoder.truncate(a, to)),
            Op::SConvert => self.each(operands, |decoder, [a, ..]| {
                let extended = decoder.integer(SignExtend, from, a, a);
                decoder.truncate(extended, to)
            }),
            Op::Any | Op::All => {
                [self.fold(if op == Op::Any { Or } else { And }, 1, &first.registers)][..].into()
            }
            Op::UMulExtended => self.pair([Multiply, MultiplyHighUnsigned], operands),
            Op::SMulExtended => self.pair([Multiply, MultiplyHighSigned], operands),
            Op::ISubBorrow => self.pair([Subtract, LessUnsigned], operands),
            Op::IAddCarry => self.pair([Add, Carry], operands),
            Op::MatrixTimesScalar if !first.ty.is_float() => self.integers(Multiply, operands),
            Op::BitFieldUExtract | Op::BitFieldSExtract | Op::BitFieldInsert => self.bit_field(op, operands),
            Op::UDot | Op::UDotAccSat => self.dot([false, false], to, operands),
            Op::SDot | Op::SDotAccSat => self.dot([true, true], to, operands),
            Op::SUDot | Op::SUDotAccSat => self.dot([true, false], to, operands),
            _ => self.integers(IntegerOp::of_core(op)?, operands),
        })
    }

    /// The same for GLSL.std.450.
    pub fn extended_integer(&mut self, op: Glsl, operands: &[Operand]) -> Option<Registers> {
        let (raise, lower) = match op {
            Glsl::UClamp => (MaximumUnsigned, MinimumUnsigned),
            Glsl::SClamp => (MaximumSigned, MinimumSigned),
            _ => return Some(self.integers(IntegerOp::of_extended(op)?, operands)),
        };
        let bits = self.value(&operands[0]).ty.bits();
        Some(self.each(operands, |decoder, [x, low, high]| {
            let raised = decoder.integer(raise, bits, x, low);
            decoder.integer(lower, bits, raised, high)
        }))
    }

    fn integers(&mut self, op: IntegerOp, operands: &[Operand]) -> Registers {
        let bits = self.value(&operands[0]).ty.bits();
        self.each(operands, |decoder, [a, b, _]| decoder.integer(op, bits, a, b))
    }

    /// A struct of two results.
    fn pair(&mut self, ops: [IntegerOp; 2], operands: &[Operand]) -> Registers {
        ops.into_iter().flat_map(|op| self.integers(op, operands)).collect()
    }

    pub fn fold(&mut self, op: IntegerOp, bits: u8, values: &[Register]) -> Register {
        values[1..].iter().fold(values[0], |all, &next| self.integer(op, bits, all, next))
    }

    /// The shifts have 64 bits, since an empty field may start at bit 32.
    fn bit_field(&mut self, op: Op, operands: &[Operand]) -> Registers {
        require(self.value(&operands[0]).ty.bits() == 32, format_args!("Op{op:?} takes only 32 bits"));
        let (values, place) = operands.split_at(operands.len() - 2);
        let (offset, count) = (self.scalar(&place[0]), self.scalar(&place[1]));
        let field = self.integer(Field, 32, offset, count);
        self.each(values, |decoder, [base, inserted, _]| {
            if op == Op::BitFieldInsert {
                let placed = decoder.integer(ShiftLeft, 64, inserted, offset);
                let difference = decoder.integer(Xor, 32, base, placed);
                let changed = decoder.integer(And, 32, difference, field);
                return decoder.integer(Xor, 32, base, changed);
            }
            let kept = decoder.integer(And, 32, base, field);
            let lowered = decoder.integer(ShiftRight, 64, kept, offset);
            if op == Op::BitFieldSExtract {
                decoder.integer(SignExtendField, 32, lowered, count)
            } else {
                decoder.truncate(lowered, 32)
            }
        })
    }

    /// The operands are two words or vectors, perhaps an accumulator, and perhaps the words' format.
    fn dot(&mut self, is_signed: [bool; 2], bits: u8, operands: &[Operand]) -> Registers {
        let [a, b] = [0, 1].map(|index| {
            let value = self.value(&operands[index]);
            if value.ty.bytes() != 4 || value.registers.len() == 2 {
                unknown("a dot product of other than four bytes");
            }
            self.regroup(&value.registers, value.ty.bits(), 32)[0]
        });
        let mut result = self.integer(Dot { is_signed }, bits, a, b);
        if let Some(accumulator @ Operand::IdRef(_)) = operands.get(2) {
            let add = if is_signed[0] { AddSaturatingSigned } else { AddSaturatingUnsigned };
            result = self.integer(add, bits, result, self.scalar(accumulator));
        }
        [result][..].into()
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
        self.integer(And, 64, value, mask)
    }
}
