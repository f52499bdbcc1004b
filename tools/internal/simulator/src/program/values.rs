//! Instructions that compute a value from their operands alone. Those that only move bits are here, and emit little.

use std::ops::Range;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::decoder::{Decoder, Registers, unknown_instruction};
use super::{Instruction, Register};
use crate::arithmetic::integer::IntegerOp;
use crate::arithmetic::ones;
use crate::stop::unknown;

/// The bits of an undefined value.
const UNDEFINED: u64 = 0x9e37_79b9_7f4a_7c15;

impl Decoder<'_> {
    pub fn compute(&mut self, instruction: &dr::Instruction) -> Registers {
        let (operands, ty) = (&instruction.operands[..], self.result_type(instruction));
        match instruction.class.opcode {
            Op::ExtInst => self.extended(instruction),
            Op::Undef => ty.leaves().iter().map(|leaf| self.constant(UNDEFINED & ones(leaf.bits))).collect(),
            Op::CompositeConstruct | Op::CopyLogical => self.join(operands),
            Op::CopyObject => {
                self.copy_qualifier(instruction);
                self.join(operands)
            }
            Op::CompositeExtract => self.value(&operands[0]).registers[self.span(operands)].into(),
            Op::CompositeInsert => {
                let mut whole = self.value(&operands[1]).registers;
                whole[self.span(&operands[1..])].copy_from_slice(&self.value(&operands[0]).registers);
                whole
            }
            Op::VectorShuffle => {
                let both = self.join(&operands[..2]);
                let undefined = self.constant(UNDEFINED & ones(ty.bits()));
                let pick = |index: &Operand| both.get(index.unwrap_literal_bit32() as usize).copied();
                operands[2..].iter().map(|index| pick(index).unwrap_or(undefined)).collect()
            }
            Op::VectorExtractDynamic => {
                let mut picked = self.constant(UNDEFINED & ones(ty.bits()));
                for (position, component) in (0..).zip(self.value(&operands[0]).registers) {
                    picked = self.select_at(&operands[1], position, [component, picked]);
                }
                [picked][..].into()
            }
            Op::VectorInsertDynamic => {
                let new = self.scalar(&operands[1]);
                let components = (0..).zip(self.value(&operands[0]).registers);
                components.map(|(position, old)| self.select_at(&operands[2], position, [new, old])).collect()
            }
            Op::Bitcast | Op::ConvertUToPtr | Op::ConvertPtrToU => self.reinterpret(&operands[0], ty.bits()),
            Op::Select => self.each(operands, |decoder, [condition, a, b]| decoder.select(condition, [a, b])),
            _ if !matches!(operands, [Operand::IdRef(_), ..]) => unknown_instruction(instruction),
            _ => {
                let result = self.core_integer(instruction).or_else(|| self.core_float(instruction));
                result.unwrap_or_else(|| unknown_instruction(instruction))
            }
        }
    }

    fn extended(&mut self, instruction: &dr::Instruction) -> Registers {
        let number = instruction.operands[1].unwrap_literal_ext_inst_integer();
        let op =
            Glsl::from_u32(number).unwrap_or_else(|| unknown(format_args!("extended instruction {number}")));
        let operands = &instruction.operands[2..];
        if matches!(op, Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32) {
            return self.reinterpret(&operands[0], self.result_type(instruction).bits());
        }
        let result = self.extended_integer(op, operands).or_else(|| self.extended_float(op, instruction));
        result.unwrap_or_else(|| unknown(format_args!("the extended instruction {op:?}")))
    }

    pub fn join(&self, operands: &[Operand]) -> Registers {
        operands.iter().flat_map(|operand| self.value(operand).registers).collect()
    }

    /// The scalars of a composite, the first operand, that the other operands select.
    fn span(&self, operands: &[Operand]) -> Range<usize> {
        let (mut start, mut ty) = (0, self.value(&operands[0]).ty);
        for index in &operands[1..] {
            let (before, part) = ty.part(index.unwrap_literal_bit32() as usize);
            start += before;
            ty = part;
        }
        start..start + ty.scalars()
    }

    fn reinterpret(&mut self, operand: &Operand, bits: u8) -> Registers {
        let value = self.value(operand);
        self.regroup(&value.registers, value.ty.bits(), bits)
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
    pub fn each(
        &mut self,
        operands: &[Operand],
        mut op: impl FnMut(&mut Self, [Register; 3]) -> Register,
    ) -> Registers {
        let values = [0, 1, 2].map(|index| self.value(&operands[index.min(operands.len() - 1)]).registers);
        // A scalar, as a selection's condition may be, serves every component.
        let component = |index: usize| values.each_ref().map(|value| value[index % value.len()]);
        (0..values[0].len().max(values[2].len())).map(|index| op(self, component(index))).collect()
    }

    fn select(&mut self, condition: Register, values: [Register; 2]) -> Register {
        if let Some(&holds) = self.constants.get(&condition) {
            return values[usize::from(holds == 0)];
        }
        let to = self.temporary();
        self.emit(Instruction::Select { to, condition, values });
        to
    }

    /// The first value if an index is a position, and else the second.
    fn select_at(&mut self, index: &Operand, position: u64, values: [Register; 2]) -> Register {
        let position = self.constant(position);
        let is_there = self.integer(IntegerOp::Equal, 64, self.scalar(index), position);
        self.select(is_there, values)
    }
}
