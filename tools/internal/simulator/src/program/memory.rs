//! Instructions that reach memory or other invocations.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{self as spv, MemoryAccess, MemorySemantics, Op};

use super::decoder::{Decoder, Registers};
use super::pointers::Pointer;
use super::types::{Leaf, Qualifier};
use super::{Access, Atomic, AtomicOp, Instruction, Register, Space};
use crate::arithmetic::controls::width_index;
use crate::arithmetic::float::FloatOp;
use crate::arithmetic::integer::IntegerOp;
use crate::model::{Ordering, Scope, Sharing};
use crate::stop::{require, stop, unknown};

impl Decoder<'_> {
    /// The result, if the instruction is one of these.
    pub fn communicate(&mut self, instruction: &dr::Instruction) -> Option<Registers> {
        let (op, operands) = (instruction.class.opcode, &instruction.operands[..]);
        let mut result = Registers::new();
        match op {
            Op::Variable => {
                result = self.variable(instruction);
                if let Some(initial) = operands.get(1) {
                    let pointee = self.value(initial).ty;
                    let pointer =
                        Pointer { register: result[0], space: Space::Private, pointee, qualifier: None };
                    self.store(&pointer, initial, &[]);
                }
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain => {
                result.push(self.access_chain(instruction))
            }
            Op::Load => {
                let accesses = self.accesses(&self.pointer(&operands[0]), &operands[1..]);
                result = accesses.into_iter().map(|access| self.load(access)).collect();
            }
            Op::Store => self.store(&self.pointer(&operands[0]), &operands[1], &operands[2..]),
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
            _ if instruction.class.opname.starts_with("GroupNonUniform") => {
                result = self.in_subgroup(instruction)
            }
            Op::AtomicFAddEXT => {
                let Pointer { space, pointee, .. } = self.pointer(&operands[0]);
                let add = FloatOp::AtomicAdd { is_global: space.is_global() };
                let operation = self.modes.floats.operation(add, pointee.bits());
                result = self.atomic(AtomicOp::Float(operation), operands, Some(3));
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

    pub fn load(&mut self, access: Access) -> Register {
        let to = self.temporary();
        self.emit(Instruction::Load { to, access });
        to
    }

    fn store(&mut self, pointer: &Pointer, value: &Operand, flags: &[Operand]) {
        for (access, from) in self.accesses(pointer, flags).into_iter().zip(self.value(value).registers) {
            self.emit(Instruction::Store { from, access });
        }
    }

    /// One access for each scalar, given the memory operands of a load or a store.
    fn accesses(&mut self, pointer: &Pointer, operands: &[Operand]) -> Vec<Access> {
        let coherent =
            Pointer { qualifier: pointer.qualifier.or(Some(Qualifier::Coherent)), ..pointer.clone() };
        let access = |leaf: Leaf| {
            let pointer = if leaf.is_coherent { &coherent } else { pointer };
            Access { offset: leaf.offset, ..self.access(pointer, leaf.bytes(), operands) }
        };
        pointer.pointee.leaves().into_iter().map(access).collect()
    }

    pub fn access(&mut self, pointer: &Pointer, bytes: u8, operands: &[Operand]) -> Access {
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
        let sharing = match (pointer.space, pointer.qualifier) {
            (Space::Global | Space::Bound, Some(Qualifier::NonWritable)) => Sharing::ReadOnly,
            _ if self.modes.has_vulkan_memory_model => sharing,
            (_, Some(Qualifier::Coherent)) => Sharing::Coherent(Scope::Device),
            (Space::Shared, _) => Sharing::Coherent(Scope::Workgroup),
            // Cooperative matrices are defined only for Vulkan's model, so GLSL's has no rule to hold them to.
            _ if self.modes.has_matrices => Sharing::NonPrivate,
            // GLSL's barriers order only coherent variables. Any other may stay in a register or a cache.
            _ => Sharing::Private,
        };
        if pointer.space == Space::Shared {
            self.program.shared_grain = self.program.shared_grain.min(bytes.into());
        }
        Access { space: pointer.space, pointer: pointer.register, offset: 0, bytes, align, sharing }
    }

    /// The operands start with a pointer, a scope and semantics. `value` is the position of what is written.
    fn atomic(&mut self, op: AtomicOp, operands: &[Operand], value: Option<usize>) -> Registers {
        let ordering = self.atomic_ordering(&operands[1], &operands[2]);
        if ordering.scope == Scope::Subgroup {
            unknown("an atomic for a subgroup alone");
        }
        let pointer = self.pointer(&operands[0]);
        let access = Access { sharing: Sharing::Atomic(ordering.scope), ..self.accesses(&pointer, &[])[0] };
        let (has_atomics64, floats) = match access.space {
            Space::Global | Space::Bound => {
                (self.features.global_atomics64, self.features.global_float_atomics)
            }
            Space::Shared => (self.features.shared_atomics64, self.features.shared_float_atomics),
            space => stop(format_args!("the module has an atomic in {space:?} memory")),
        };
        let bits = pointer.pointee.bits();
        let (kind, is_supported) = match op {
            AtomicOp::Float(_) => ("float additions", floats.add[width_index(bits)]),
            _ if pointer.pointee.is_float() => ("floats", floats.plain[width_index(bits)]),
            _ => ("integers", bits == 32 || (bits == 64 && has_atomics64)),
        };
        require(is_supported, format_args!("atomic {kind} of {bits} bits in {:?} memory", access.space));
        let to = self.temporary();
        let operand = value.map_or(to, |position| self.scalar(&operands[position]));
        self.emit(Instruction::Atomic(Box::new(Atomic { op, access, ordering, to, operand })));
        [to][..].into()
    }

    pub fn scope(&self, operand: &Operand) -> Scope {
        match spv::Scope::from_u32(self.constant_value(operand) as u32) {
            Some(spv::Scope::Subgroup) => Scope::Subgroup,
            Some(spv::Scope::Workgroup) => Scope::Workgroup,
            Some(spv::Scope::QueueFamily) => {
                require(self.features.memory_model, "the scope QueueFamily needs vulkanMemoryModel");
                Scope::Device
            }
            Some(spv::Scope::Device) => {
                let is_allowed = self.features.device_scope || !self.modes.has_vulkan_memory_model;
                require(is_allowed, "the scope Device needs vulkanMemoryModelDeviceScope");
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
        let is_implied = !self.modes.has_vulkan_memory_model;
        Ordering {
            scope: self.scope(scope),
            acquires: has(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE),
            releases: has(MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE),
            makes_available: is_implied || has(MemorySemantics::MAKE_AVAILABLE),
            makes_visible: is_implied || has(MemorySemantics::MAKE_VISIBLE),
            classes: [MemorySemantics::UNIFORM_MEMORY, MemorySemantics::WORKGROUP_MEMORY].map(has),
        }
    }
}
