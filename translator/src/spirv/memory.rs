//! Accesses, barriers and fences under the Vulkan memory model.
//!
//! PTX's barriers and fences order plain accesses. Vulkan's order only those marked non-private, and only
//! if they also make writes available and visible. PTX's strong accesses are Vulkan's atomics.

use rspirv::dr::Operand;
use rspirv::spirv::{self as spv, MemoryAccess, MemorySemantics as Semantics, Op as Spv, StorageClass, Word};

use super::Emitter;
use super::module::{Ty, WORD, ids};
use crate::Capability;
use crate::description::constant_id;
use crate::ir::{Access, Atomic, Binary, Block, Function, Memory, Op, Value};
use crate::ptx::{Order, Scope, WARP_SIZE};
use crate::target::Needs;

/// What the kernel's synchronisation asks of its other instructions.
pub struct Ordering {
    /// Whether anything orders plain accesses between threads.
    synchronises: bool,
    /// A write, a barrier, and another thread's device-wide release must publish the write. Without
    /// availability chains, which AMD and Apple lack, the barrier itself has to reach that far.
    barriers_reach_device: bool,
    has_global_atomics64: bool,
}

impl Ordering {
    pub fn new(f: &Function, blocks: &[Block], needs: &Needs) -> Ordering {
        let reach = |value| match f.op(value) {
            Op::Barrier | Op::SubgroupBarrier | Op::Lockstep => Some(Scope::Block),
            Op::Fence(scope) => Some(scope),
            op => op
                .access()
                .filter(|access| access.order.acquires() || access.order.releases())
                .map(|access| access.scope),
        };
        let scopes: Vec<_> = f.code_of(blocks).filter_map(reach).collect();
        Ordering {
            synchronises: !scopes.is_empty(),
            barriers_reach_device: scopes.contains(&Scope::Device),
            has_global_atomics64: needs.used.contains(&Capability::GlobalAtomics64),
        }
    }
}

impl Emitter<'_> {
    /// A kernel runs on one queue, and that scope needs no further feature.
    fn scope(&mut self, scope: Scope) -> Operand {
        let scope = if scope == Scope::Block { spv::Scope::Workgroup } else { spv::Scope::QueueFamily };
        Operand::IdScope(self.module.word(scope as u32))
    }

    fn semantics(&mut self, order: Order) -> Operand {
        let classes = Semantics::UNIFORM_MEMORY | Semantics::WORKGROUP_MEMORY;
        let semantics = match order {
            Order::Acquire => classes | Semantics::ACQUIRE | Semantics::MAKE_VISIBLE,
            Order::Release => classes | Semantics::RELEASE | Semantics::MAKE_AVAILABLE,
            Order::AcquireRelease => {
                classes | Semantics::ACQUIRE_RELEASE | Semantics::MAKE_AVAILABLE | Semantics::MAKE_VISIBLE
            }
            Order::Volatile => Semantics::VOLATILE,
            _ => Semantics::empty(),
        };
        Operand::IdMemorySemantics(self.module.word(semantics.bits()))
    }

    /// A wider reach is given by fences: lavapipe 22 does not wait at a barrier that has it itself.
    pub(super) fn barrier(&mut self) {
        let operands =
            vec![self.scope(Scope::Block), self.scope(Scope::Block), self.semantics(Order::AcquireRelease)];
        if self.ordering.barriers_reach_device {
            self.fence(Scope::Device);
        }
        self.control_barrier(operands);
        if self.ordering.barriers_reach_device {
            self.fence(Scope::Device);
        }
    }

    pub(super) fn subgroup_barrier(&mut self) {
        let subgroup = Operand::IdScope(self.module.word(spv::Scope::Subgroup as u32));
        let reach = if self.ordering.barriers_reach_device { Scope::Device } else { Scope::Block };
        let operands = vec![subgroup, self.scope(reach), self.semantics(Order::AcquireRelease)];
        self.control_barrier(operands);
    }

    /// Orders shared memory alone, and within the subgroup alone, so that no access to a buffer is waited for.
    pub(super) fn lockstep(&mut self) {
        let subgroup = Operand::IdScope(self.module.word(spv::Scope::Subgroup as u32));
        let class = match self.interface.shared_in_scratch {
            true => Semantics::UNIFORM_MEMORY,
            false => Semantics::WORKGROUP_MEMORY,
        };
        let semantics =
            class | Semantics::ACQUIRE_RELEASE | Semantics::MAKE_AVAILABLE | Semantics::MAKE_VISIBLE;
        let semantics = Operand::IdMemorySemantics(self.module.word(semantics.bits()));
        self.control_barrier(vec![subgroup.clone(), subgroup, semantics]);
    }

    fn control_barrier(&mut self, operands: Vec<Operand>) {
        // Before Metal 3.2, SPIRV-Cross drops a barrier that directly follows a fence. Any instruction parts the two.
        if self.code.last().is_some_and(|last| last.class.opcode == Spv::MemoryBarrier) {
            let zero = self.module.word(0);
            self.op(Spv::CopyObject, WORD, ids([zero]));
        }
        self.effect(Spv::ControlBarrier, operands);
    }

    pub(super) fn fence(&mut self, scope: Scope) {
        let operands = vec![self.scope(scope), self.semantics(Order::AcquireRelease)];
        self.effect(Spv::MemoryBarrier, operands);
    }

    pub(super) fn load(&mut self, access: Access, address: Value) -> Word {
        let (pointer, stored) = self.pointer(access, address);
        if self.is_atomic(access) {
            let operands = self.atomic_operands(access, pointer);
            return self.op(Spv::AtomicLoad, stored, operands);
        }
        let operands =
            [ids([pointer]), self.access_operands(access, MemoryAccess::MAKE_POINTER_VISIBLE)].concat();
        let mut loaded = self.op(Spv::Load, stored, operands);
        if access.memory == Memory::Global {
            // SPIRV-Cross repeats a load through an address at each use, past stores and barriers. A copy pins it.
            loaded = self.op(Spv::CopyObject, stored, ids([loaded]));
        }
        if access.bytes < 4 { self.op(Spv::UConvert, WORD, ids([loaded])) } else { loaded }
    }

    pub(super) fn store(&mut self, access: Access, address: Value, values: &[Value]) {
        let (pointer, stored) = self.pointer(access, address);
        let value = match access {
            Access { count: 2.., .. } => self.apply(Spv::CompositeConstruct, stored, values),
            Access { bytes: ..4, .. } => self.apply(Spv::UConvert, stored, values),
            _ => self.bits(values[0]),
        };
        if self.is_atomic(access) {
            let operands = [self.atomic_operands(access, pointer), ids([value])].concat();
            return self.effect(Spv::AtomicStore, operands);
        }
        let operands =
            [ids([pointer, value]), self.access_operands(access, MemoryAccess::MAKE_POINTER_AVAILABLE)]
                .concat();
        self.effect(Spv::Store, operands);
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: Access, address: Value, values: &[Value]) -> Word {
        let (pointer, ty) = self.pointer(access, address);
        let mut operands = self.atomic_operands(access, pointer);
        let opcode = match op {
            Atomic::Integer(Binary::Add) => Spv::AtomicIAdd,
            Atomic::Integer(Binary::Minimum { signed }) => {
                if signed {
                    Spv::AtomicSMin
                } else {
                    Spv::AtomicUMin
                }
            }
            Atomic::Integer(Binary::Maximum { signed }) => {
                if signed {
                    Spv::AtomicSMax
                } else {
                    Spv::AtomicUMax
                }
            }
            Atomic::Integer(Binary::And) => Spv::AtomicAnd,
            Atomic::Integer(Binary::Or) => Spv::AtomicOr,
            Atomic::Integer(Binary::Xor) => Spv::AtomicXor,
            Atomic::Exchange => Spv::AtomicExchange,
            Atomic::CompareExchange => {
                // A failed exchange writes nothing, so it cannot release.
                operands.push(self.semantics(match access.order {
                    Order::Release => Order::Relaxed,
                    Order::AcquireRelease => Order::Acquire,
                    order => order,
                }));
                Spv::AtomicCompareExchange
            }
            other => unreachable!("{other:?} becomes a loop"),
        };
        // SPIR-V takes the new value before the expected one.
        operands.extend(ids(values.iter().rev().map(|&value| self.bits(value))));
        self.op(opcode, ty, operands)
    }

    fn is_atomic(&self, access: Access) -> bool {
        let lacks_atomics =
            access.memory == Memory::Global && access.bytes == 8 && !self.ordering.has_global_atomics64;
        access.order.is_strong() && !lacks_atomics
    }

    fn atomic_operands(&mut self, access: Access, pointer: Word) -> Vec<Operand> {
        if access.bytes == 8 {
            self.module.capability(spv::Capability::Int64Atomics);
        }
        vec![Operand::IdRef(pointer), self.scope(access.scope), self.semantics(access.order)]
    }

    /// `at_once` is what makes a volatile access that is no atomic reach other threads.
    fn access_operands(&mut self, access: Access, at_once: MemoryAccess) -> Vec<Operand> {
        let (mut flags, mut operands) = (MemoryAccess::NONE, Vec::new());
        if access.memory == Memory::Global {
            flags |= MemoryAccess::ALIGNED;
            operands.push(Operand::LiteralBit32((access.bytes * access.count).into()));
        }
        if access.order == Order::Volatile {
            flags |= MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER | at_once;
            operands.push(self.scope(access.scope));
        } else if access.order == Order::Weak && access.memory != Memory::Local && self.ordering.synchronises
        {
            flags |= MemoryAccess::NON_PRIVATE_POINTER;
        }
        (!flags.is_empty()).then_some(flags.into()).into_iter().chain(operands).collect()
    }

    /// A pointer for the access, and the type that it points to.
    fn pointer(&mut self, access: Access, address: Value) -> (Word, Ty) {
        let ty = if access.count > 1 {
            Ty::Words(access.count.into())
        } else {
            Ty::Int(8 * u32::from(access.bytes))
        };
        match access.bytes {
            1 => self.module.capability(spv::Capability::StorageBuffer8BitAccess),
            2 => self.module.capability(spv::Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let class = match access.memory {
            Memory::Global => StorageClass::PhysicalStorageBuffer,
            Memory::Local => StorageClass::Private,
            _ => StorageClass::Workgroup,
        };
        let (pointee, address) = (self.module.ty(ty), self.bits(address));
        let pointer = self.module.pointer(class, pointee);
        if access.memory == Memory::Global {
            return (self.typed_op(Spv::ConvertUToPtr, pointer, ids([address])), ty);
        }
        let array = self.array(access.memory, class, pointee);
        (self.typed_op(Spv::AccessChain, pointer, ids([array, address])), ty)
    }

    fn array(&mut self, memory: Memory, class: StorageClass, cell: Word) -> Word {
        if let Some(&array) = self.arrays.get(&memory) {
            return array;
        }
        let (name, length) = match memory {
            Memory::Shared => ("shared", self.shared_cells()),
            Memory::Local => ("local", self.module.word(self.f.local_bytes.div_ceil(4).max(1))),
            _ => ("control", self.control_cells()),
        };
        let ty = self.module.define(Spv::TypeArray, None, ids([cell, length]));
        let array = self.module.variable(class, ty, name);
        self.arrays.insert(memory, array);
        array
    }

    /// Enough cells for the static and the dynamic bytes, and at least one.
    fn shared_cells(&mut self) -> Word {
        let cell = u32::from(self.interface.shared_cell);
        let dynamic = self.specialised(constant_id::DYNAMIC_SHARED_BYTES, 0);
        let [fixed, cell, zero, one] =
            [self.interface.shared_bytes + cell - 1, cell, 0, 1].map(|n| self.module.word(n));
        let bytes = self.specialise(Spv::IAdd, WORD, &[dynamic, fixed]);
        let cells = self.specialise(Spv::UDiv, WORD, &[bytes, cell]);
        let is_empty = self.specialise(Spv::IEqual, Ty::Bool, &[cells, zero]);
        self.specialise(Spv::Select, WORD, &[is_empty, one, cells])
    }

    /// Only the forms in which an invocation is a thread need any for each warp.
    fn control_cells(&mut self) -> Word {
        let control = self.f.control;
        if let Some(threads) = self.interface.invocations.or((control.bytes_per_warp == 0).then_some(0)) {
            return self.module.word(control.total(threads) as u32 / 4);
        }
        let threads = self.specialised(constant_id::INVOCATIONS, 1);
        let [spare, warp, each, fixed] =
            [WARP_SIZE - 1, WARP_SIZE, control.bytes_per_warp / 4, control.bytes / 4]
                .map(|n| self.module.word(n));
        let steps = [(Spv::IAdd, spare), (Spv::UDiv, warp), (Spv::IMul, each), (Spv::IAdd, fixed)];
        steps.into_iter().fold(threads, |so_far, (op, operand)| self.specialise(op, WORD, &[so_far, operand]))
    }

    fn specialise(&mut self, op: Spv, ty: Ty, args: &[Word]) -> Word {
        let (ty, head) = (self.module.ty(ty), vec![Operand::LiteralSpecConstantOpInteger(op)]);
        self.module.define(Spv::SpecConstantOp, Some(ty), [head, ids(args.iter().copied())].concat())
    }
}
