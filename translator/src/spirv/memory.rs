//! Loads, stores and atomics. PTX's strong accesses are Vulkan's atomics.

use rspirv::dr::Operand;
use rspirv::spirv::{self as spv, Decoration, MemoryAccess, Op as Spv, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::module::{Ty, WORD, ids};
use crate::Capability;
use crate::ir::{Access, Atomic, Binary, Block, FloatOp, Function, Memory, Op, Value};
use crate::ptx::{Format, Order};
use crate::target::Needs;

/// What the accesses of a kernel have in common.
pub struct Accesses {
    has_global_atomics64: bool,
    /// The pointer to a block, for each type and decoration of its one member.
    blocks: FxHashMap<(Ty, Decoration), Word>,
    /// The variable of each binding.
    pub buffers: FxHashMap<u8, Word>,
}

impl Accesses {
    /// Notes the capabilities that they rely on. Only now is it settled which memory each is in.
    pub fn new(f: &Function, blocks: &[Block], needs: &mut Needs) -> Accesses {
        needs.used.extend(f.code_of(blocks).filter_map(|value| capability_for(f.op(value))));
        Accesses {
            has_global_atomics64: needs.used.contains(&Capability::GlobalAtomics64),
            blocks: FxHashMap::default(),
            buffers: FxHashMap::default(),
        }
    }
}

fn capability_for(op: Op) -> Option<Capability> {
    match (op.access()?.memory, accessed_type(op)) {
        (Memory::Global, Ty::Int(8)) => Some(Capability::Storage8),
        (Memory::Global, Ty::Int(16)) => Some(Capability::Storage16),
        (Memory::Global, Ty::Float(32)) => Some(Capability::GlobalFloatAdd32),
        (Memory::Global, Ty::Float(64)) => Some(Capability::GlobalFloatAdd64),
        (Memory::Shared, Ty::Int(8)) => Some(Capability::SharedLayout8),
        (Memory::Shared, Ty::Int(16)) => Some(Capability::SharedLayout16),
        (Memory::Shared, Ty::Float(32)) => Some(Capability::SharedFloatAdd32),
        (Memory::Shared, Ty::Float(64)) => Some(Capability::SharedFloatAdd64),
        _ => None,
    }
}

fn is_by_address(access: Access) -> bool {
    access.memory == Memory::Global && access.binding.is_none()
}

/// The type that an access finds in memory.
pub fn accessed_type(op: Op) -> Ty {
    if let Op::Atomic(Atomic::Float(_, format), _) = op {
        return Ty::Float(format.bits());
    }
    match op.access() {
        Some(Access { count: count @ 2.., .. }) => Ty::Words(count.into()),
        Some(Access { bytes, .. }) => Ty::Int(8 * u32::from(bytes)),
        None => Ty::Void,
    }
}

impl Emitter<'_> {
    pub(super) fn load(&mut self, access: Access, address: Value) -> Word {
        let (pointer, stored) = self.pointer(Op::Load(access), address);
        if self.is_atomic(access) {
            let operands = self.atomic_operands(access, pointer);
            return self.op(Spv::AtomicLoad, stored, operands);
        }
        let mut operands = ids([pointer]);
        operands.extend(self.access_operands(access, MemoryAccess::MAKE_POINTER_VISIBLE));
        let mut loaded = self.op(Spv::Load, stored, operands);
        if is_by_address(access) {
            // SPIRV-Cross repeats a load through an address at each use, past stores and barriers. A copy pins it.
            loaded = self.op(Spv::CopyObject, stored, ids([loaded]));
        }
        if access.bytes < 4 { self.op(Spv::UConvert, WORD, ids([loaded])) } else { loaded }
    }

    pub(super) fn store(&mut self, access: Access, address: Value, values: &[Value]) {
        let (pointer, stored) = self.pointer(Op::Store(access), address);
        let value = if access.count > 1 {
            self.apply(Spv::CompositeConstruct, stored, values)
        } else if access.bytes < 4 {
            self.apply(Spv::UConvert, stored, values)
        } else {
            self.bits(values[0])
        };
        if self.is_atomic(access) {
            let mut operands = self.atomic_operands(access, pointer);
            operands.push(Operand::IdRef(value));
            return self.effect(Spv::AtomicStore, operands);
        }
        let mut operands = ids([pointer, value]);
        operands.extend(self.access_operands(access, MemoryAccess::MAKE_POINTER_AVAILABLE));
        self.effect(Spv::Store, operands);
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: Access, address: Value, values: &[Value]) -> Word {
        let (pointer, ty) = self.pointer(Op::Atomic(op, access), address);
        let mut operands = self.atomic_operands(access, pointer);
        let opcode = match op {
            Atomic::Integer(op) => integer_atomic(op),
            Atomic::Float(FloatOp::Add, format) => {
                self.declare_float_add(format);
                operands.push(Operand::IdRef(self.as_type(values[0], ty)));
                let old = self.op(Spv::AtomicFAddEXT, ty, operands);
                return self.op(Spv::Bitcast, access.ty().into(), ids([old]));
            }
            Atomic::Exchange => Spv::AtomicExchange,
            Atomic::CompareExchange => {
                // A failed exchange writes nothing, so it cannot release.
                let on_failure = match access.order {
                    Order::Release => Order::Relaxed,
                    Order::AcquireRelease => Order::Acquire,
                    Order::Weak | Order::ReadOnly | Order::Volatile | Order::Relaxed | Order::Acquire => {
                        access.order
                    }
                };
                operands.push(self.order(on_failure));
                Spv::AtomicCompareExchange
            }
            Atomic::Increment | Atomic::Decrement | Atomic::Float(..) | Atomic::AddKeepingSubnormals => {
                unreachable!("{op:?} becomes a loop")
            }
        };
        // SPIR-V takes the new value before the expected one.
        operands.extend(ids(values.iter().rev().map(|&value| self.bits(value))));
        self.op(opcode, ty, operands)
    }

    fn declare_float_add(&mut self, format: Format) {
        self.module.extension("SPV_EXT_shader_atomic_float_add");
        self.module.capability(if format == Format::F64 {
            spv::Capability::AtomicFloat64AddEXT
        } else {
            spv::Capability::AtomicFloat32AddEXT
        });
    }

    /// Without 64-bit atomics, legalisation leaves only volatile accesses of that size, which make do with flags.
    fn is_atomic(&self, access: Access) -> bool {
        let lacks_atomics =
            access.memory == Memory::Global && access.bytes == 8 && !self.accesses.has_global_atomics64;
        access.order.is_strong() && !lacks_atomics
    }

    fn atomic_operands(&mut self, access: Access, pointer: Word) -> Vec<Operand> {
        if access.bytes == 8 {
            self.module.capability(spv::Capability::Int64Atomics);
        }
        vec![Operand::IdRef(pointer), self.scope(access.scope), self.order(access.order)]
    }

    /// The memory operands of an access that is no atomic. `at_once` is what makes a volatile one reach other threads.
    pub(super) fn access_operands(&mut self, access: Access, at_once: MemoryAccess) -> Vec<Operand> {
        let mut flags = MemoryAccess::NONE;
        let mut operands = Vec::new();
        if is_by_address(access) {
            flags |= MemoryAccess::ALIGNED;
            operands.push(Operand::LiteralBit32((access.bytes * access.count).into()));
        }
        if !self.module.has_vulkan_memory_model() {
            flags.set(MemoryAccess::VOLATILE, access.order == Order::Volatile);
        } else if access.order == Order::Volatile {
            flags |= MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER | at_once;
            operands.push(self.scope(access.scope));
        } else if access.order == Order::Weak && self.is_ordered(access.memory) {
            flags |= MemoryAccess::NON_PRIVATE_POINTER;
        }
        if !flags.is_empty() {
            operands.insert(0, flags.into());
        }
        operands
    }

    fn is_ordered(&self, memory: Memory) -> bool {
        match memory {
            Memory::Local => false,
            Memory::Global => self.ordering.orders_buffers,
            Memory::Shared | Memory::Control => self.ordering.orders_workgroup_memory,
            Memory::Parameters | Memory::Cluster | Memory::Generic => {
                unreachable!("earlier passes remove these accesses")
            }
        }
    }

    /// A pointer for an access, and the type that it points to.
    fn pointer(&mut self, op: Op, address: Value) -> (Word, Ty) {
        let access = op.access().expect("only an access has a pointer");
        let ty = accessed_type(op);
        let address = self.bits(address);
        let is_global = access.memory == Memory::Global;
        if let Some(capability) = narrow_access_capability(access.bytes, is_global) {
            self.module.capability(capability);
        }
        if !is_global {
            return (self.element(access.memory, ty, address), ty);
        }
        if let Some(binding) = access.binding {
            return (self.word_of_buffer(binding, address), ty);
        }
        let pointee = self.module.ty(ty);
        let pointer = self.module.pointer(StorageClass::PhysicalStorageBuffer, pointee);
        let to_pointer = if self.module.has_pairs() { Spv::Bitcast } else { Spv::ConvertUToPtr };
        // `NonWritable` lets a driver use its scalar and read-only caches.
        let decoration = match access.order {
            Order::ReadOnly => Decoration::NonWritable,
            order if self.needs_coherence(order.is_strong()) => Decoration::Coherent,
            _ => return (self.typed_op(to_pointer, pointer, ids([address])), ty),
        };
        let to_block = self.pointer_to_block(ty, decoration);
        let first = self.module.word(0);
        let block = self.typed_op(to_pointer, to_block, ids([address]));
        (self.typed_op(Spv::AccessChain, pointer, ids([block, first])), ty)
    }

    /// Whether global memory must be declared coherent. Under GLSL450, nothing else shows a write to another invocation.
    pub(super) fn needs_coherence(&self, is_strong: bool) -> bool {
        !self.module.has_vulkan_memory_model() && (is_strong || self.ordering.orders_buffers)
    }

    /// Behind an address, only a block's member can have a decoration.
    fn pointer_to_block(&mut self, ty: Ty, decoration: Decoration) -> Word {
        if let Some(&pointer) = self.accesses.blocks.get(&(ty, decoration)) {
            return pointer;
        }
        let member = self.module.ty(ty);
        let block = self.module.block_of(member);
        self.module.decorate_member(block, 0, decoration, None);
        let pointer = self.module.pointer(StorageClass::PhysicalStorageBuffer, block);
        self.accesses.blocks.insert((ty, decoration), pointer);
        pointer
    }
}

fn narrow_access_capability(bytes: u8, is_global: bool) -> Option<spv::Capability> {
    match (bytes, is_global) {
        (1, true) => Some(spv::Capability::StorageBuffer8BitAccess),
        (2, true) => Some(spv::Capability::StorageBuffer16BitAccess),
        (1, false) => Some(spv::Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR),
        (2, false) => Some(spv::Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR),
        _ => None,
    }
}

fn integer_atomic(op: Binary) -> Spv {
    match op {
        Binary::Add => Spv::AtomicIAdd,
        Binary::Minimum { signed: true } => Spv::AtomicSMin,
        Binary::Minimum { signed: false } => Spv::AtomicUMin,
        Binary::Maximum { signed: true } => Spv::AtomicSMax,
        Binary::Maximum { signed: false } => Spv::AtomicUMax,
        Binary::And => Spv::AtomicAnd,
        Binary::Or => Spv::AtomicOr,
        Binary::Xor => Spv::AtomicXor,
        Binary::Subtract
        | Binary::Multiply
        | Binary::MultiplyHigh { .. }
        | Binary::Dot { .. }
        | Binary::Divide { .. }
        | Binary::Remainder
        | Binary::ShiftLeft
        | Binary::ShiftRight { .. } => unreachable!("no atomic combines words by {op:?}"),
    }
}
