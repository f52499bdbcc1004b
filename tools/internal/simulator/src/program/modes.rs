//! What a module asks of the device as a whole: its memory model and its execution modes.

use ash::vk::ShaderFloatControlsIndependence as Independence;
use rspirv::dr::{self, Operand};
use rspirv::spirv::{Capability, ExecutionMode, FPFastMathMode, MemoryModel, Op, Word};

use super::Reconvergence;
use super::capabilities::capabilities;
use super::decoder::{Decoder, id};
use crate::arithmetic::controls::{Controls, FloatUnit, Subnormals, width_index};
use crate::features::Features;
use crate::settings::{Accuracy, Settings};
use crate::stop::{require, stop, unknown};

pub struct Modes {
    pub entry: Word,
    /// Otherwise it has GLSL's, in which barriers and atomics order only what is coherent.
    pub has_vulkan_memory_model: bool,
    pub has_matrices: bool,
    pub local_size: [u32; 3],
    pub reconvergence: Reconvergence,
    pub floats: FloatUnit,
    /// `SignedZeroInfNanPreserve` and `FPFastMathDefault`, for each width.
    pub special_values: [bool; 3],
    pub fast_math: [Option<FPFastMathMode>; 3],
}

/// The entry point's execution modes of one opcode, with their arguments.
fn declarations(
    module: &dr::Module,
    entry: Word,
    op: Op,
) -> impl Iterator<Item = (ExecutionMode, &[Operand])> {
    let own = move |found: &&dr::Instruction| found.class.opcode == op && id(&found.operands[0]) == entry;
    let found = module.execution_modes.iter().filter(own);
    found.map(|found| (found.operands[1].unwrap_execution_mode(), &found.operands[2..]))
}

impl Modes {
    pub fn read(module: &dr::Module, entry_point: &str, settings: &Settings, features: &Features) -> Modes {
        let model = module.memory_model.as_ref().map(|model| model.operands[1].unwrap_memory_model());
        if !matches!(model, Some(MemoryModel::Vulkan | MemoryModel::GLSL450)) {
            unknown(format_args!("the memory model {model:?}"));
        }
        let entry = module.entry_points.iter().find(|entry| entry.operands[2] == entry_point.into());
        let entry =
            entry.unwrap_or_else(|| stop(format_args!("the module has no entry point `{entry_point}`")));
        let mut modes = Modes {
            entry: entry.operands[1].unwrap_id_ref(),
            has_vulkan_memory_model: model == Some(MemoryModel::Vulkan),
            has_matrices: capabilities(module)
                .any(|capability| capability == Capability::CooperativeMatrixKHR),
            local_size: [1; 3],
            reconvergence: Reconvergence::Workgroup,
            floats: unasked_floats(settings),
            special_values: [false; 3],
            fast_math: [None; 3],
        };
        for (mode, arguments) in declarations(module, modes.entry, Op::ExecutionMode) {
            let literals: Vec<_> = arguments.iter().map(Operand::unwrap_literal_bit32).collect();
            modes.declare(mode, &literals, settings, features);
        }
        modes.check_independence(settings.profile.floats.subnormal_independence);
        modes
    }

    fn declare(&mut self, mode: ExecutionMode, literals: &[u32], settings: &Settings, features: &Features) {
        if mode == ExecutionMode::LocalSize {
            return self.local_size.copy_from_slice(literals);
        }
        let reported = &settings.profile.floats;
        let width = literals.first().map_or(0, |&bits| width_index(bits as u8));
        let controls = &mut self.floats.controls[width];
        let is_supported = match mode {
            ExecutionMode::SubgroupUniformControlFlowKHR => {
                if self.reconvergence != Reconvergence::Maximal {
                    self.reconvergence = Reconvergence::Subgroup;
                }
                features.subgroup_uniform_control_flow
            }
            ExecutionMode::MaximallyReconvergesKHR => {
                self.reconvergence = Reconvergence::Maximal;
                features.maximal_reconvergence
            }
            ExecutionMode::SignedZeroInfNanPreserve => {
                self.special_values[width] = true;
                reported.special_values[width]
            }
            ExecutionMode::DenormPreserve | ExecutionMode::DenormFlushToZero
                if controls.declared.is_some() =>
            {
                stop(format_args!("the module declares two subnormal modes for {literals:?}"))
            }
            ExecutionMode::DenormPreserve => {
                controls.declared = Some(Subnormals::Preserve);
                reported.preserve_subnormals[width]
            }
            ExecutionMode::DenormFlushToZero => {
                controls.declared = Some(Subnormals::Flush);
                reported.flush_subnormals[width]
            }
            // No other rounding mode is simulated, so widths cannot disagree on it.
            ExecutionMode::RoundingModeRTE => {
                controls.truncates = false;
                reported.round_to_nearest[width]
            }
            _ => unknown(format_args!("the execution mode {mode:?}")),
        };
        require(
            is_supported,
            format_args!("the device lacks, or has not enabled, the mode {mode:?} {literals:?}"),
        );
    }

    fn check_independence(&self, independence: Independence) {
        let [half, single, double] = self.floats.controls.map(|controls| controls.declared);
        let tied = match independence {
            Independence::ALL => return,
            Independence::TYPE_32_ONLY => &[half, double][..],
            _ => &[half, single, double],
        };
        let differ = tied.contains(&Some(Subnormals::Preserve)) && tied.contains(&Some(Subnormals::Flush));
        require(!differ, "the subnormal modes of two widths differ, against denormBehaviorIndependence");
    }
}

impl Decoder<'_> {
    /// The modes whose arguments are types and constants, once those are known.
    pub fn read_modes_with_ids(&mut self, module: &dr::Module) {
        for (mode, arguments) in declarations(module, self.modes.entry, Op::ExecutionModeId) {
            match mode {
                ExecutionMode::LocalSizeId => {
                    require(!self.settings.profile.is_minimal, "the mode LocalSizeId needs maintenance4");
                    self.program.workgroup_size =
                        [0, 1, 2].map(|axis| self.constant_value(&arguments[axis]) as u32);
                }
                ExecutionMode::FPFastMathDefault => {
                    let width = width_index(self.ty(id(&arguments[0])).bits());
                    let flags = FPFastMathMode::from_bits_retain(self.constant_value(&arguments[1]) as u32);
                    self.modes.fast_math[width] = Some(flags);
                }
                _ => unknown(format_args!("the execution mode {mode:?}")),
            }
        }
    }
}

/// What the device does with floats where a module declares nothing.
fn unasked_floats(settings: &Settings) -> FloatUnit {
    let is_worst = settings.accuracy == Accuracy::Worst;
    let half = Controls { declared: None, flushes_unasked: is_worst, truncates: is_worst };
    let single = Controls {
        declared: None,
        flushes_unasked: is_worst || !settings.profile.floats.keeps_subnormals32,
        truncates: settings.truncates,
    };
    let double = Controls { declared: None, flushes_unasked: is_worst, truncates: false };
    FloatUnit {
        accuracy: settings.accuracy,
        maker: settings.profile.maker(),
        controls: [half, single, double],
    }
}
