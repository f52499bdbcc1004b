//! Group operations, as ballots, shuffles and combinations of scalars.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{GroupOperation, Op};

use super::decoder::{Decoder, Registers, Value, unknown_instruction};
use super::{Combination, Combiner, Extent, Instruction, LaneChoice, Register};
use crate::arithmetic::float::FloatOp;
use crate::arithmetic::integer::IntegerOp;
use crate::arithmetic::ones;
use crate::model::Scope;
use crate::stop::{require, unknown};

impl Decoder<'_> {
    /// The result of an instruction whose name starts with `GroupNonUniform`.
    pub fn in_subgroup(&mut self, instruction: &dr::Instruction) -> Registers {
        let (op, operands) = (instruction.class.opcode, &instruction.operands[..]);
        require(self.scope(&operands[0]) == Scope::Subgroup, "a group operation is not for a subgroup");
        require(
            !self.settings.profile.is_minimal || op == Op::GroupNonUniformElect,
            format_args!("the device has only basic subgroup operations, and not Op{op:?}"),
        );
        self.program.uses_subgroups = true;
        let scalar = match op {
            Op::GroupNonUniformBallot => {
                let (ballot, zero) = (self.ballot(self.scalar(&operands[1])), self.constant(0));
                return self.regroup(&[ballot, zero], 64, 32);
            }
            Op::GroupNonUniformShuffle => return self.shuffles(LaneChoice::Index, operands),
            Op::GroupNonUniformShuffleXor => return self.shuffles(LaneChoice::Xor, operands),
            Op::GroupNonUniformShuffleUp => return self.shuffles(LaneChoice::Below, operands),
            Op::GroupNonUniformShuffleDown => return self.shuffles(LaneChoice::Above, operands),
            Op::GroupNonUniformBroadcast => return self.shuffles(LaneChoice::UniformIndex, operands),
            Op::GroupNonUniformBroadcastFirst => return self.shuffles(LaneChoice::First, operands),
            Op::GroupNonUniformAll => self.vote(IntegerOp::And, Extent::All, self.scalar(&operands[1])),
            Op::GroupNonUniformAny => self.vote(IntegerOp::Or, Extent::All, self.scalar(&operands[1])),
            Op::GroupNonUniformAllEqual => self.all_equal(operands),
            Op::GroupNonUniformElect => {
                // It holds only where no lane comes before.
                let never = self.constant(0);
                self.vote(IntegerOp::And, Extent::Exclusive, never)
            }
            Op::GroupNonUniformBallotBitCount => self.count_ballot(operands),
            Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB => {
                let is_lowest = op == Op::GroupNonUniformBallotFindLSB;
                let find = if is_lowest { IntegerOp::BottomBit } else { IntegerOp::TopBit };
                let mask = self.lane_mask(&operands[1]);
                self.integer(find, 32, mask, mask)
            }
            _ => return self.group_arithmetic(instruction),
        };
        [scalar][..].into()
    }

    /// A value that passes between lanes.
    fn exchanged(&self, operand: &Operand) -> Value {
        let value = self.value(operand);
        let bits = value.ty.bits();
        let is_basic = matches!(bits, 1 | 32) || (bits == 64 && value.ty.is_float());
        require(
            is_basic || self.features.subgroup_extended_types,
            format_args!("a group operation on {bits} bits needs shaderSubgroupExtendedTypes"),
        );
        value
    }

    fn ballot(&mut self, holds: Register) -> Register {
        let to = self.temporary();
        self.emit(Instruction::Ballot { to, holds });
        to
    }

    /// The bits of a ballot's four words that stand for lanes.
    fn lane_mask(&mut self, words: &Operand) -> Register {
        let mask = self.regroup(&self.value(words).registers[..2], 32, 64)[0];
        self.truncate(mask, self.lanes.min(64) as u8)
    }

    fn count_ballot(&mut self, operands: &[Operand]) -> Register {
        let mut mask = self.lane_mask(&operands[2]);
        let extent = self.extent(operands);
        if extent != Extent::All {
            let lanes = self.temporary();
            self.emit(Instruction::Lanes { to: lanes, extent });
            mask = self.integer(IntegerOp::And, 64, mask, lanes);
        }
        self.integer(IntegerOp::CountOnes, 64, mask, mask)
    }

    fn shuffles(&mut self, choice: LaneChoice, operands: &[Operand]) -> Registers {
        let values = self.exchanged(&operands[1]);
        let lane = operands.get(2).map_or(values.registers[0], |lane| self.scalar(lane));
        let shuffle = |value| {
            let to = self.temporary();
            self.emit(Instruction::Shuffle { to, value, lane, choice });
            // What comes from a lane that takes no part is noise, of any width.
            self.truncate(to, values.ty.bits())
        };
        values.registers.iter().copied().map(shuffle).collect()
    }

    fn all_equal(&mut self, operands: &[Operand]) -> Register {
        let own = self.value(&operands[1]);
        if own.ty.is_float() {
            unknown("OpGroupNonUniformAllEqual on floats");
        }
        let pairs = self.shuffles(LaneChoice::First, operands).into_iter().zip(own.registers);
        let matches: Registers =
            pairs.map(|(first, own)| self.integer(IntegerOp::Equal, 64, first, own)).collect();
        let is_same = self.fold(IntegerOp::And, 1, &matches);
        self.vote(IntegerOp::And, Extent::All, is_same)
    }

    fn vote(&mut self, op: IntegerOp, extent: Extent, holds: Register) -> Register {
        self.combine(Combiner::Integer(op, 1), (op == IntegerOp::And).into(), extent, holds)
    }

    fn combine(&mut self, combiner: Combiner, identity: u64, extent: Extent, value: Register) -> Register {
        let to = self.temporary();
        self.emit(Instruction::Combine(Box::new(Combination { combiner, identity, extent, to, value })));
        to
    }

    /// The operands are a scope, a group operation, a value and perhaps a cluster's size.
    fn extent(&self, operands: &[Operand]) -> Extent {
        match operands[1].unwrap_group_operation() {
            GroupOperation::Reduce => Extent::All,
            GroupOperation::InclusiveScan => Extent::Inclusive,
            GroupOperation::ExclusiveScan => Extent::Exclusive,
            GroupOperation::ClusteredReduce => {
                let size = self.constant_value(&operands[3]);
                require(
                    size.is_power_of_two() && size <= self.lanes.into(),
                    format_args!("a cluster of {size} lanes"),
                );
                Extent::Cluster(size as u8)
            }
            other => unknown(format_args!("the group operation {other:?}")),
        }
    }

    fn group_arithmetic(&mut self, instruction: &dr::Instruction) -> Registers {
        let bits = self.result_type(instruction).bits();
        let integer = |op, identity| (Combiner::Integer(op, bits), identity);
        let float = |op, identity| {
            let operation = self.modes.floats.operation(op, bits);
            (Combiner::Float(operation), operation.encode(identity))
        };
        let (combiner, identity) = match instruction.class.opcode {
            Op::GroupNonUniformIAdd => integer(IntegerOp::Add, 0),
            Op::GroupNonUniformIMul => integer(IntegerOp::Multiply, 1),
            Op::GroupNonUniformUMin => integer(IntegerOp::MinimumUnsigned, ones(bits)),
            Op::GroupNonUniformUMax => integer(IntegerOp::MaximumUnsigned, 0),
            Op::GroupNonUniformSMin => integer(IntegerOp::MinimumSigned, ones(bits - 1)),
            Op::GroupNonUniformSMax => integer(IntegerOp::MaximumSigned, 1 << (bits - 1)),
            Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => {
                integer(IntegerOp::And, ones(bits))
            }
            Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => integer(IntegerOp::Or, 0),
            Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => integer(IntegerOp::Xor, 0),
            Op::GroupNonUniformFAdd => float(FloatOp::Add, 0.0),
            Op::GroupNonUniformFMul => float(FloatOp::Multiply, 1.0),
            Op::GroupNonUniformFMin => float(FloatOp::Minimum { skips_nan: true }, f64::INFINITY),
            Op::GroupNonUniformFMax => float(FloatOp::Maximum { skips_nan: true }, f64::NEG_INFINITY),
            _ => unknown_instruction(instruction),
        };
        let extent = self.extent(&instruction.operands);
        let values = self.exchanged(&instruction.operands[2]).registers;
        values.into_iter().map(|value| self.combine(combiner, identity, extent, value)).collect()
    }
}
