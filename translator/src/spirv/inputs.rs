//! Built-ins, push constants and specialisation constants.

use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op as Spv, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::module::{Ty, WORD, ids};
use super::{Emitter, Typed};
use crate::description::{LaunchValue, constant_id};
use crate::ir::{Block, Input, Op, Value};

/// What is declared at its first use.
#[derive(Default)]
pub struct Variables {
    /// The vector that has been loaded from each.
    built_ins: FxHashMap<BuiltIn, Word>,
    /// By their `SpecId`.
    specialisation_constants: FxHashMap<u32, Word>,
}

impl Emitter<'_> {
    /// Reads every input that is used, at the top of the function.
    pub(super) fn read_inputs(&mut self, blocks: &[Block]) {
        let f = self.f;
        let with_input = |value| if let Op::Input(input) = f.op(value) { Some((input, value)) } else { None };
        let mut inputs: Vec<_> = f.uses_in(blocks).filter_map(with_input).collect();
        // Any order would do.
        inputs.sort();
        inputs.dedup();

        // Each with its offset.
        let mut pushed = Vec::new();
        for (input, value) in inputs {
            let id = match input {
                // `LocalInvocationIndex` is the same number, but costs lavapipe two more divisions a lane.
                Input::ThreadIndex => self.component(BuiltIn::LocalInvocationId, 0),
                Input::Workgroup(axis) => self.component(BuiltIn::WorkgroupId, axis.index() as u32),
                Input::Workgroups(axis) => self.component(BuiltIn::NumWorkgroups, axis.index() as u32),
                Input::Subgroup => self.subgroup_built_in(BuiltIn::SubgroupId),
                Input::SubgroupLane => self.subgroup_built_in(BuiltIn::SubgroupLocalInvocationId),
                Input::BlockSize(axis) => self.specialisation_constant(constant_id::BLOCK[axis.index()], 1),
                Input::DynamicSharedBytes => {
                    self.specialisation_constant(constant_id::DYNAMIC_SHARED_BYTES, 0)
                }
                Input::ParameterWord(offset) => {
                    pushed.push((offset, value));
                    continue;
                }
                Input::Launch(wanted) => {
                    pushed.push((self.offset_of(wanted), value));
                    continue;
                }
                Input::SharedVariable(_) | Input::LocalVariable(_) => {
                    unreachable!("these become constants once their accesses are named")
                }
                Input::ClusterRank => unreachable!("joining a cluster removes its ranks"),
                Input::ControlAddress => unreachable!("spilling computes it"),
                Input::Window(_) => {
                    unreachable!("windows become constants when generic accesses are resolved")
                }
            };
            self.results[value] = Some(Typed { id, ty: WORD });
        }
        pushed.sort();
        self.read_push_constants(&pushed);
    }

    fn offset_of(&self, wanted: LaunchValue) -> u32 {
        let found = self.interface.push_constants.values.iter().find(|constant| constant.value == wanted);
        found.expect("the push constants hold every launch value that is used").offset
    }

    /// One of the three words of a built-in.
    pub(super) fn component(&mut self, built_in: BuiltIn, index: u32) -> Word {
        let vector = match self.variables.built_ins.get(&built_in) {
            Some(&loaded) => loaded,
            None => self.built_in(built_in, Ty::Words(3)),
        };
        self.variables.built_ins.insert(built_in, vector);
        self.extract(WORD, vector, index)
    }

    fn subgroup_built_in(&mut self, built_in: BuiltIn) -> Word {
        self.module.capability(Capability::GroupNonUniform);
        self.built_in(built_in, WORD)
    }

    fn built_in(&mut self, built_in: BuiltIn, ty: Ty) -> Word {
        let pointee = self.module.ty(ty);
        let variable = self.module.variable(StorageClass::Input, pointee, &format!("{built_in:?}"));
        self.module.decorate(variable, Decoration::BuiltIn, Some(built_in.into()));
        self.op(Spv::Load, ty, ids([variable]))
    }

    fn read_push_constants(&mut self, members: &[(u32, Value)]) {
        if members.is_empty() {
            return;
        }
        // Each with its offset. WGSL has no offsets, so for naga every gap gets words that nothing reads.
        let mut layout = Vec::new();
        let mut end = 0;
        for &(offset, value) in members {
            let gap = (end..offset).step_by(4).filter(|_| self.is_for_naga);
            layout.extend(gap.map(|offset| (offset, None)));
            layout.push((offset, Some(value)));
            end = offset + self.f.ty(value).bits() / 8;
        }

        let f = self.f;
        let type_of = |member: Option<Value>| member.map_or(WORD, |value| f.ty(value).into());
        let types: Vec<_> = layout.iter().map(|&(_, member)| self.module.ty(type_of(member))).collect();
        let block = self.module.define(Spv::TypeStruct, None, ids(types.iter().copied()));
        self.module.decorate(block, Decoration::Block, None);
        let variable = self.module.variable(StorageClass::PushConstant, block, "launch");
        for (index, ((offset, member), ty)) in (0..).zip(layout.into_iter().zip(types)) {
            self.module.decorate_member(block, index, Decoration::Offset, Some(offset));
            let Some(value) = member else { continue };
            let pointer = self.module.pointer(StorageClass::PushConstant, ty);
            let index = self.module.word(index);
            let member = self.typed_op(Spv::AccessChain, pointer, ids([variable, index]));
            let id = self.typed_op(Spv::Load, ty, ids([member]));
            self.results[value] = Some(Typed { id, ty: f.ty(value).into() });
        }
    }

    pub(super) fn specialisation_constant(&mut self, id: u32, default: u32) -> Word {
        *self.variables.specialisation_constants.entry(id).or_insert_with(|| {
            let word = self.module.ty(WORD);
            let constant =
                self.module.define(Spv::SpecConstant, Some(word), vec![Operand::LiteralBit32(default)]);
            self.module.decorate(constant, Decoration::SpecId, Some(Operand::LiteralBit32(id)));
            constant
        })
    }

    /// Vulkan 1.2 has no `LocalSizeId`; the built-in constant overrides `LocalSize` instead.
    pub(super) fn declare_workgroup_size(&mut self, main: Word) {
        let fixed = self.interface.invocations;
        self.module.execution_mode(main, ExecutionMode::LocalSize, &[fixed.unwrap_or(1), 1, 1]);
        if fixed.is_none() {
            let threads = self.specialisation_constant(constant_id::INVOCATIONS, 1);
            let one = self.module.word(1);
            let ty = self.module.ty(Ty::Words(3));
            let size = self.module.define(Spv::SpecConstantComposite, Some(ty), ids([threads, one, one]));
            self.module.decorate(size, Decoration::BuiltIn, Some(BuiltIn::WorkgroupSize.into()));
        }
    }
}
