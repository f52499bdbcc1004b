//! Instructions that reach memory or other invocations.

use std::rc::Rc;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{self as spv, MemoryAccess, MemorySemantics, Op};

use super::decoder::{Decoder, Registers, Value};
use super::types::Type;
use super::{Access, Atomic, AtomicOp, Instruction, Space};
use crate::arithmetic::integer::IntegerOp;
use crate::model::{Ordering, Scope, Sharing};
use crate::stop::{require, stop, unknown};

impl Value {
    fn target(&self) -> (Space, Rc<Type>) {
        let Type::Pointer { space, pointee } = &*self.ty else {
            stop("the module follows what is no pointer")
        };
        (*space, pointee.clone())
    }
}

impl Decoder<'_> {
    /// The result, if the instruction is one of these.
    pub fn communicate(&mut self, instruction: &dr::Instruction) -> Option<Registers> {
        let (op, operands) = (instruction.class.opcode, &instruction.operands[..]);
        let mut result = Registers::new();
        match op {
            Op::Variable => {
                result = self.variable(instruction);
                if let Some(initial) = operands.get(1) {
                    self.store(
                        &Value { ty: self.result_type(instruction), registers: result.clone() },
                        initial,
                        &[],
                    );
                }
            }
            Op::AccessChain | Op::InBoundsAccessChain => result = self.access_chain(operands),
            Op::Load => {
                for access in self.accesses(&self.value(&operands[0]), &operands[1..]) {
                    let to = self.temporary();
                    self.emit(Instruction::Load { to, access });
                    result.push(to);
                }
            }
            Op::Store => self.store(&self.value(&operands[0]), &operands[1], &operands[2..]),
            Op::MemoryBarrier => self.emit(Instruction::Fence(self.ordering(&operands[0], &operands[1]))),
            Op::ControlBarrier => {
                let execution = self.scope(&operands[0]);
                require(execution != Scope::Device, "a barrier waits for more than a workgroup");
                self.program.uses_subgroups |= execution == Scope::Subgroup;
                self.emit(Instruction::Barrier {
                    execution,
                    ordering: self.ordering(&operands[1], &operands[2]),
                });
            }
            Op::GroupNonUniformBallot | Op::GroupNonUniformShuffle | Op::GroupNonUniformShuffleXor => {
                result = self.in_subgroup(op, operands);
            }
            Op::AtomicLoad => result = self.atomic(AtomicOp::Load, operands, None),
            Op::AtomicStore => result = self.atomic(AtomicOp::Store, operands, Some(3)),
            Op::AtomicExchange => result = self.atomic(AtomicOp::Exchange, operands, Some(3)),
            Op::AtomicCompareExchange => {
                let expected = self.scalar(&operands[5]);
                let on_failure = self.atomic_ordering(&operands[1], &operands[3]);
                result = self.atomic(AtomicOp::CompareExchange { expected, on_failure }, operands, Some(4));
            }
            _ => result = self.atomic(AtomicOp::Integer(IntegerOp::of_atomic(op)?), operands, Some(3)),
        }
        Some(result)
    }

    fn access_chain(&mut self, operands: &[Operand]) -> Registers {
        let base = self.value(&operands[0]);
        let (mut pointer, (_, mut ty)) = (base.registers[0], base.target());
        for index in &operands[1..] {
            (pointer, ty) = match &*ty {
                &Type::Repeated { ref element, length, stride } => {
                    let to = self.temporary();
                    self.emit(Instruction::Element {
                        to,
                        array: pointer,
                        index: self.scalar(index),
                        stride,
                        length,
                    });
                    (to, element.clone())
                }
                Type::Struct(members) => {
                    let (offset, member) = members[self.constant_value(index) as usize].clone();
                    let offset = self.constant(offset.into());
                    (self.integer(IntegerOp::Add, 64, pointer, offset), member)
                }
                _ => stop("the module indexes what is no composite"),
            };
        }
        [pointer][..].into()
    }

    fn store(&mut self, pointer: &Value, value: &Operand, flags: &[Operand]) {
        for (access, from) in self.accesses(pointer, flags).into_iter().zip(self.value(value).registers) {
            self.emit(Instruction::Store { from, access });
        }
    }

    /// One access for each scalar, given the memory operands of a load or a store.
    fn accesses(&self, pointer: &Value, operands: &[Operand]) -> Vec<Access> {
        let (mut align, mut sharing) = (1, Sharing::Private);
        for operand in operands {
            match *operand {
                Operand::MemoryAccess(flags) if flags.contains(MemoryAccess::NON_PRIVATE_POINTER) => {
                    sharing = Sharing::NonPrivate;
                }
                Operand::MemoryAccess(_) => {}
                Operand::LiteralBit32(bytes) => align = bytes,
                _ => sharing = Sharing::Coherent(self.scope(operand)),
            }
        }
        let (space, pointee) = pointer.target();
        let pointer = pointer.registers[0];
        let leaves = pointee.leaves().into_iter();
        leaves
            .map(|leaf| Access { space, pointer, offset: leaf.offset, bytes: leaf.bytes(), align, sharing })
            .collect()
    }

    /// The operands start with a pointer, a scope and semantics. `value` is the position of what is written.
    fn atomic(&mut self, op: AtomicOp, operands: &[Operand], value: Option<usize>) -> Registers {
        let ordering = self.atomic_ordering(&operands[1], &operands[2]);
        if ordering.scope == Scope::Subgroup {
            unknown("an atomic for a subgroup alone");
        }
        let plain = self.accesses(&self.value(&operands[0]), &[])[0];
        let access = Access { sharing: Sharing::Atomic(ordering.scope), ..plain };
        let has_atomics64 = match access.space {
            Space::Global => self.features.global_atomics64,
            Space::Shared => self.features.shared_atomics64,
            space => stop(format_args!("the module has an atomic in {space:?} memory")),
        };
        let is_supported = access.bytes == 4 || (access.bytes == 8 && has_atomics64);
        require(is_supported, format_args!("atomics of {} bytes in {:?} memory", access.bytes, access.space));
        let to = self.temporary();
        let operand = value.map_or(to, |position| self.scalar(&operands[position]));
        self.emit(Instruction::Atomic(Box::new(Atomic { op, access, ordering, to, operand })));
        [to][..].into()
    }

    fn in_subgroup(&mut self, op: Op, operands: &[Operand]) -> Registers {
        require(self.scope(&operands[0]) == Scope::Subgroup, "a group operation is not for a subgroup");
        self.program.uses_subgroups = true;
        if op == Op::GroupNonUniformBallot {
            let (to, zero) = (self.temporary(), self.constant(0));
            self.emit(Instruction::Ballot { to, holds: self.scalar(&operands[1]) });
            return [self.regroup(&[to], 64, 32), [zero, zero][..].into()].into_iter().flatten().collect();
        }
        let (lane, is_xor) = (self.scalar(&operands[2]), op == Op::GroupNonUniformShuffleXor);
        let values = self.value(&operands[1]);
        let shuffle = |value| {
            let to = self.temporary();
            self.emit(Instruction::Shuffle { to, value, lane, is_xor });
            // What comes from a lane that takes no part is noise, of any width.
            self.truncate(to, values.ty.bits())
        };
        values.registers.iter().copied().map(shuffle).collect()
    }

    fn scope(&self, operand: &Operand) -> Scope {
        match spv::Scope::from_u32(self.constant_value(operand) as u32) {
            Some(spv::Scope::Subgroup) => Scope::Subgroup,
            Some(spv::Scope::Workgroup) => Scope::Workgroup,
            Some(spv::Scope::QueueFamily) => Scope::Device,
            Some(spv::Scope::Device) => {
                require(self.features.device_scope, "the scope Device needs vulkanMemoryModelDeviceScope");
                Scope::Device
            }
            other => unknown(format_args!("the scope {other:?}")),
        }
    }

    fn atomic_ordering(&self, scope: &Operand, semantics: &Operand) -> Ordering {
        let ordering = self.ordering(scope, semantics);
        if self.settings.has_metal_faults {
            Ordering { acquires: false, releases: false, ..ordering }
        } else {
            ordering
        }
    }

    fn ordering(&self, scope: &Operand, semantics: &Operand) -> Ordering {
        let semantics = MemorySemantics::from_bits_retain(self.constant_value(semantics) as u32);
        let has = |flags| semantics.intersects(flags);
        require(!has(MemorySemantics::SEQUENTIALLY_CONSISTENT), "semantics are sequentially consistent");
        Ordering {
            scope: self.scope(scope),
            acquires: has(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE),
            releases: has(MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE),
            makes_available: has(MemorySemantics::MAKE_AVAILABLE),
            makes_visible: has(MemorySemantics::MAKE_VISIBLE),
            classes: [MemorySemantics::UNIFORM_MEMORY, MemorySemantics::WORKGROUP_MEMORY].map(has),
        }
    }
}
