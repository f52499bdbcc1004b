//! Built-ins, push constants and specialisation constants.

use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op as Spv, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::module::{Ty, WORD, ids};
use crate::description::constant_id;
use crate::ir::{Block, Input, Op, Value};

/// What is declared at its first use.
#[derive(Default)]
pub struct Variables {
    built_ins: FxHashMap<BuiltIn, Word>,
    specialised: FxHashMap<u32, Word>,
}

impl Emitter<'_> {
    /// Reads every input that is used, at the top of the function.
    pub(super) fn read_inputs(&mut self, blocks: &[Block]) {
        let mut inputs: Vec<_> = self
            .f
            .uses_in(blocks)
            .filter_map(|used| match self.f.op(used) {
                Op::Input(input) => Some((input, used)),
                _ => None,
            })
            .collect();
        inputs.sort();
        inputs.dedup();

        let mut pushed = Vec::new();
        for (input, value) in inputs {
            let id = match input {
                // `LocalInvocationIndex` is the same number, but costs lavapipe two more divisions a lane.
                Input::ThreadIndex => self.component(BuiltIn::LocalInvocationId, 0),
                Input::Workgroup(axis) => self.component(BuiltIn::WorkgroupId, axis as u32),
                Input::Workgroups(axis) => self.component(BuiltIn::NumWorkgroups, axis as u32),
                Input::Subgroup | Input::SubgroupLane => {
                    self.module.capability(rspirv::spirv::Capability::GroupNonUniform);
                    let is_lane = input == Input::SubgroupLane;
                    self.built_in(
                        if is_lane { BuiltIn::SubgroupLocalInvocationId } else { BuiltIn::SubgroupId },
                        WORD,
                    )
                }
                Input::BlockSize(axis) => self.specialised(constant_id::BLOCK[axis as usize], 1),
                Input::DynamicSharedBytes => self.specialised(constant_id::DYNAMIC_SHARED_BYTES, 0),
                Input::ParameterWord(offset) => {
                    pushed.push((offset, value));
                    continue;
                }
                Input::Launch(wanted) => {
                    let mut constants = self.interface.push_constants.values.iter();
                    pushed.extend(
                        constants
                            .find(|constant| constant.value == wanted)
                            .map(|found| (found.offset, value)),
                    );
                    continue;
                }
                Input::SharedVariable(_) | Input::LocalVariable(_) => {
                    unreachable!("these become constants once their accesses are named")
                }
                Input::Window(_) => {
                    unreachable!("windows become constants when generic accesses are resolved")
                }
            };
            self.results[value] = Some((id, WORD));
        }
        pushed.sort();
        self.read_push_constants(&pushed);
    }

    pub(super) fn component(&mut self, built_in: BuiltIn, index: u32) -> Word {
        let vector = self
            .variables
            .built_ins
            .get(&built_in)
            .copied()
            .unwrap_or_else(|| self.built_in(built_in, Ty::Words(3)));
        self.variables.built_ins.insert(built_in, vector);
        self.extract(WORD, vector, index)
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
        let types: Vec<_> =
            members.iter().map(|&(_, value)| self.module.ty(self.f.ty(value).into())).collect();
        let block = self.module.define(Spv::TypeStruct, None, ids(types.iter().copied()));
        self.module.decorate(block, Decoration::Block, None);
        let variable = self.module.variable(StorageClass::PushConstant, block, "launch");
        for (index, (&(offset, value), ty)) in (0..).zip(members.iter().zip(types)) {
            self.decorate_member(block, index, Decoration::Offset, Some(offset));
            let (pointer, index) =
                (self.module.pointer(StorageClass::PushConstant, ty), self.module.word(index));
            let member = self.typed_op(Spv::AccessChain, pointer, ids([variable, index]));
            self.results[value] =
                Some((self.typed_op(Spv::Load, ty, ids([member])), self.f.ty(value).into()));
        }
    }

    pub(super) fn specialised(&mut self, id: u32, default: u32) -> Word {
        *self.variables.specialised.entry(id).or_insert_with(|| {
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
            let (threads, one, ty) = (
                self.specialised(constant_id::INVOCATIONS, 1),
                self.module.word(1),
                self.module.ty(Ty::Words(3)),
            );
            let size = self.module.define(Spv::SpecConstantComposite, Some(ty), ids([threads, one, one]));
            self.module.decorate(size, Decoration::BuiltIn, Some(BuiltIn::WorkgroupSize.into()));
        }
    }
}
