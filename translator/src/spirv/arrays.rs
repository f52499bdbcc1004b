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
        let has_matrices = f.code_of(blocks).any(|value| matches!(f.op(value), Op::Cooperative(_)));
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
        _ => unreachable!("memory holds only numbers and words"),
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

        let path = match (is_view, memory) {
            (false, _) => vec![array, index],
            (true, Memory::Control) => {
                let start = self.control_start();
                vec![array, self.module.word(0), self.op(Spv::IAdd, WORD, ids([start, index]))]
            }
            (true, _) => vec![array, self.module.word(0), index],
        };
        let pointee = self.module.ty(ty);
        let pointer = self.module.pointer(class, pointee);
        self.typed_op(Spv::AccessChain, pointer, ids(path))
    }

    fn declare_array(&mut self, memory: Memory, ty: Ty, class: StorageClass) -> Word {
        let (name, length) = match memory {
            Memory::Shared => ("shared", self.shared_length(bytes(ty))),
            Memory::Local => ("local", self.module.word(self.f.local_bytes.div_ceil(4).max(1))),
            _ => ("control", self.control_length()),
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
            _ => {
                let parts = [self.control_start(), self.control_length()];
                ("control", self.specialise(Spv::IAdd, WORD, &parts))
            }
        };
        let element = self.module.ty(ty);
        let array = self.module.define(Spv::TypeArray, None, ids([element, length]));
        self.module.decorate(array, Decoration::ArrayStride, Some(Operand::LiteralBit32(bytes(ty))));
        let block = self.block_of(array);
        let view = self.module.variable(StorageClass::Workgroup, block, name);
        self.module.decorate(view, Decoration::Aliased, None);
        view
    }

    /// Enough elements of this size for the static and the dynamic bytes, and at least one.
    fn shared_length(&mut self, element_bytes: u32) -> Word {
        let dynamic = self.specialised(constant_id::DYNAMIC_SHARED_BYTES, 0);
        let fixed = self.interface.shared_bytes + element_bytes - 1;
        let [fixed, size, zero, one] = [fixed, element_bytes, 0, 1].map(|n| self.module.word(n));
        let bytes = self.specialise(Spv::IAdd, WORD, &[dynamic, fixed]);
        let length = self.specialise(Spv::UDiv, WORD, &[bytes, size]);
        let is_empty = self.specialise(Spv::IEqual, Ty::Bool, &[length, zero]);
        self.specialise(Spv::Select, WORD, &[is_empty, one, length])
    }

    /// The word of its view at which control memory starts.
    fn control_start(&mut self) -> Word {
        let factors = [self.shared_length(SHARED_PADDING), self.module.word(SHARED_PADDING / 4)];
        self.specialise(Spv::IMul, WORD, &factors)
    }

    /// Only the forms in which an invocation is a thread need any words for each warp.
    fn control_length(&mut self) -> Word {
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
        self.module.share(Spv::SpecConstantOp, Some(ty), [head, ids(args.iter().copied())].concat())
    }
}
