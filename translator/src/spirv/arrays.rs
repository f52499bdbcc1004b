//! The arrays that hold shared, control and local memory.
//!
//! Shared memory that is accessed at one type is a plain array of it. Otherwise it has a *view* for each type: a block
//! of `SPV_KHR_workgroup_memory_explicit_layout`. Such blocks all start at the same byte, and nothing else may be in
//! workgroup memory beside them, so control memory then follows shared memory in a view of its own.

use rspirv::dr::Operand;
use rspirv::spirv::{self as spv, Decoration, Op as Spv, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::memory::accessed_type;
use super::module::{Ty, WORD, ids};
use crate::Capability;
use crate::description::constant_id;
use crate::ir::{Block, Function, Memory, Op};
use crate::ptx::WARP_SIZE;
use crate::target::Needs;

/// What [`crate::description::Description::workgroup_bytes`] pads shared memory to.
const SHARED_PADDING: u32 = 16;

pub struct Arrays {
    has_views: bool,
    /// Each is declared at its first use.
    declared: FxHashMap<(Memory, Ty), Word>,
}

impl Arrays {
    pub fn new(f: &Function, blocks: &[Block], needs: &mut Needs) -> Arrays {
        let ops = f.code_of(blocks).map(|value| f.op(value));
        let shared = ops.filter(|op| op.access().is_some_and(|access| access.memory == Memory::Shared));
        let types: Vec<_> = shared.map(accessed_type).collect();
        // Only a view is sure to start at a multiple of 16 bytes, as a matrix must.
        let has_matrices = f.any_in(blocks, |op| matches!(op, Op::Cooperative(_)));
        let has_views = types.iter().any(|&ty| ty != types[0] || bytes(ty) < 4 || has_matrices);
        if has_views {
            needs.used.insert(Capability::SharedLayout);
        }
        Arrays { has_views, declared: FxHashMap::default() }
    }
}

fn bytes(ty: Ty) -> u32 {
    match ty {
        Ty::Int(bits) | Ty::Float(bits) => bits / 8,
        Ty::Words(count) => 4 * count,
        Ty::Void | Ty::Bool | Ty::SignedWord | Ty::FloatPair(_) | Ty::Matrix(_) => {
            unreachable!("memory holds only numbers and words")
        }
    }
}

impl Emitter<'_> {
    /// A pointer to the element of this type and index.
    pub(super) fn element(&mut self, memory: Memory, ty: Ty, index: Word) -> Word {
        let class = if memory == Memory::Local { StorageClass::Private } else { StorageClass::Workgroup };
        let is_view = self.arrays.has_views && memory != Memory::Local;
        let array = match self.arrays.declared.get(&(memory, ty)) {
            Some(&array) => array,
            None if is_view => self.declare_view(memory, ty),
            None => self.declare_array(memory, ty, class),
        };
        self.arrays.declared.insert((memory, ty), array);

        let path = if is_view {
            let start = (memory == Memory::Control).then(|| self.control_start());
            let member = self.module.word(0);
            let index = start.map_or(index, |start| self.op(Spv::IAdd, WORD, ids([start, index])));
            vec![array, member, index]
        } else {
            vec![array, index]
        };
        let pointee = self.module.ty(ty);
        let pointer = self.module.pointer(class, pointee);
        self.typed_op(Spv::AccessChain, pointer, ids(path))
    }

    fn declare_array(&mut self, memory: Memory, ty: Ty, class: StorageClass) -> Word {
        let (name, length) = match memory {
            Memory::Shared => ("shared", self.shared_length(bytes(ty))),
            Memory::Local => ("local", self.module.word(self.f.local_bytes.div_ceil(4).max(1))),
            Memory::Control => ("control", self.control_length()),
            Memory::Global | Memory::Parameters | Memory::Cluster | Memory::Generic => {
                unreachable!("{memory:?} is no array")
            }
        };
        let element = self.module.ty(ty);
        let array = self.module.define(Spv::TypeArray, None, ids([element, length]));
        self.module.variable(class, array, name)
    }

    fn declare_view(&mut self, memory: Memory, ty: Ty) -> Word {
        self.module.extension("SPV_KHR_workgroup_memory_explicit_layout");
        self.module.capability(spv::Capability::WorkgroupMemoryExplicitLayoutKHR);
        let (name, length) = match memory {
            Memory::Shared => ("shared", self.shared_length(bytes(ty))),
            Memory::Control => {
                let parts = [self.control_start(), self.control_length()];
                ("control", self.constant_op(Spv::IAdd, WORD, &parts))
            }
            Memory::Local | Memory::Global | Memory::Parameters | Memory::Cluster | Memory::Generic => {
                unreachable!("{memory:?} has no view")
            }
        };
        let element = self.module.ty(ty);
        let array = self.module.define(Spv::TypeArray, None, ids([element, length]));
        self.module.decorate(array, Decoration::ArrayStride, Some(Operand::LiteralBit32(bytes(ty))));
        let block = self.module.block_of(array);
        let view = self.module.variable(StorageClass::Workgroup, block, name);
        self.module.decorate(view, Decoration::Aliased, None);
        view
    }

    /// Enough elements of this size for the shared memory of all blocks of the workgroup.
    fn shared_length(&mut self, element_bytes: u32) -> Word {
        let blocks = self.f.workgroup_blocks();
        if let Some(room) = self.interface.dynamic_shared_room {
            let of_block = (self.interface.shared_bytes + room).next_multiple_of(SHARED_PADDING);
            return self.module.word((blocks * of_block / element_bytes).max(1));
        }
        if blocks == 1 {
            return self.length_for_block(element_bytes);
        }
        let units = self.length_for_block(SHARED_PADDING);
        let elements = self.module.word(blocks * SHARED_PADDING / element_bytes);
        self.constant_op(Spv::IMul, WORD, &[units, elements])
    }

    /// Enough elements of this size for the static and the dynamic bytes, and at least one.
    fn length_for_block(&mut self, element_bytes: u32) -> Word {
        let dynamic = self.specialisation_constant(constant_id::DYNAMIC_SHARED_BYTES, 0);
        let static_bytes = self.module.word(self.interface.shared_bytes + element_bytes - 1);
        let size = self.module.word(element_bytes);
        let zero = self.module.word(0);
        let one = self.module.word(1);
        let bytes = self.constant_op(Spv::IAdd, WORD, &[dynamic, static_bytes]);
        let length = self.constant_op(Spv::UDiv, WORD, &[bytes, size]);
        let is_empty = self.constant_op(Spv::IEqual, Ty::Bool, &[length, zero]);
        self.constant_op(Spv::Select, WORD, &[is_empty, one, length])
    }

    /// The word of its view at which control memory starts.
    fn control_start(&mut self) -> Word {
        let factors = [self.shared_length(SHARED_PADDING), self.module.word(SHARED_PADDING / 4)];
        self.constant_op(Spv::IMul, WORD, &factors)
    }

    /// Only the forms in which an invocation is a thread need any words for each warp.
    fn control_length(&mut self) -> Word {
        let control = self.f.control;
        if self.interface.threads.is_some() || control.bytes_per_warp == 0 {
            let bytes = control.total(self.interface.threads.unwrap_or(0));
            return self.module.word(bytes as u32 / 4);
        }
        let threads = self.specialisation_constant(constant_id::INVOCATIONS, 1);
        let padding = self.module.word(WARP_SIZE - 1);
        let warp_size = self.module.word(WARP_SIZE);
        let words_per_warp = self.module.word(control.bytes_per_warp / 4);
        let words_per_block = self.module.word(control.bytes / 4);
        let padded = self.constant_op(Spv::IAdd, WORD, &[threads, padding]);
        let warps = self.constant_op(Spv::UDiv, WORD, &[padded, warp_size]);
        let words_of_warps = self.constant_op(Spv::IMul, WORD, &[warps, words_per_warp]);
        self.constant_op(Spv::IAdd, WORD, &[words_of_warps, words_per_block])
    }

    /// An operation that the driver computes once it knows the specialisation constants.
    fn constant_op(&mut self, op: Spv, ty: Ty, args: &[Word]) -> Word {
        let ty = self.module.ty(ty);
        let mut operands = vec![Operand::LiteralSpecConstantOpInteger(op)];
        operands.extend(ids(args.iter().copied()));
        self.module.share(Spv::SpecConstantOp, Some(ty), operands)
    }
}
