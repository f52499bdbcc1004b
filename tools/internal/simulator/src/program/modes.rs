//! What a module asks of the device as a whole: capabilities and execution modes.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{Capability, ExecutionMode, MemoryModel, Word};

use super::Reconvergence;
use crate::arithmetic::float::{FloatUnit, Format};
use crate::features::Features;
use crate::settings::{Accuracy, Settings};
use crate::stop::{require, stop, unknown};

pub struct Modes {
    pub entry: Word,
    pub local_size: [u32; 3],
    pub reconvergence: Reconvergence,
    pub floats: FloatUnit,
    /// `SignedZeroInfNanPreserve`, for f32 and for f64.
    pub special_values: [bool; 2],
}

impl Modes {
    pub fn read(module: &dr::Module, entry_point: &str, settings: &Settings, features: &Features) -> Modes {
        for declaration in &module.capabilities {
            check_capability(declaration.operands[0].unwrap_capability(), features);
        }
        let model = module.memory_model.as_ref().map(|model| model.operands[1].unwrap_memory_model());
        if model != Some(MemoryModel::Vulkan) {
            unknown("a memory model other than Vulkan's");
        }
        let entry = module.entry_points.iter().find(|entry| entry.operands[2] == entry_point.into());
        let entry =
            entry.unwrap_or_else(|| stop(format_args!("the module has no entry point `{entry_point}`")));
        let is_worst = settings.accuracy == Accuracy::Worst;
        let mut modes = Modes {
            entry: entry.operands[1].unwrap_id_ref(),
            local_size: [1; 3],
            reconvergence: Reconvergence::Workgroup,
            floats: FloatUnit {
                accuracy: settings.accuracy,
                single: Format {
                    bits: 32,
                    flushes: is_worst || !settings.profile.keeps_subnormals32,
                    truncates: settings.truncates,
                },
                double: Format { bits: 64, flushes: is_worst, truncates: false },
            },
            special_values: [false; 2],
        };
        for declaration in &module.execution_modes {
            if declaration.operands[0] == Operand::IdRef(modes.entry) {
                let literals: Vec<_> =
                    declaration.operands[2..].iter().map(Operand::unwrap_literal_bit32).collect();
                modes.declare(declaration.operands[1].unwrap_execution_mode(), &literals, settings, features);
            }
        }
        modes
    }

    fn declare(&mut self, mode: ExecutionMode, literals: &[u32], settings: &Settings, features: &Features) {
        let profile = settings.profile;
        let is_double = literals == [64];
        let width = usize::from(is_double);
        let format = if is_double { &mut self.floats.double } else { &mut self.floats.single };
        let is_supported = match mode {
            ExecutionMode::LocalSize => {
                self.local_size.copy_from_slice(literals);
                return;
            }
            _ if literals == [16] => unknown(format_args!("{mode:?} for f16")),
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
                profile.special_values[width]
            }
            ExecutionMode::DenormPreserve => {
                format.flushes = false;
                profile.preserve_subnormals[width]
            }
            ExecutionMode::DenormFlushToZero => {
                format.flushes = true;
                profile.flush_subnormals[width]
            }
            ExecutionMode::RoundingModeRTE => {
                format.truncates = false;
                profile.round_to_nearest[width]
            }
            _ => unknown(format_args!("the execution mode {mode:?}")),
        };
        require(
            is_supported,
            format_args!("the device lacks, or has not enabled, the mode {mode:?} {literals:?}"),
        );
    }
}

fn check_capability(capability: Capability, features: &Features) {
    use Capability::*;
    let is_enabled = match capability {
        Shader | GroupNonUniform | GroupNonUniformBallot | GroupNonUniformShuffle => true,
        // These are checked with their execution modes, which name a width.
        SignedZeroInfNanPreserve | RoundingModeRTE | DenormPreserve | DenormFlushToZero => true,
        Int64 => features.int64,
        Float64 => features.float64,
        StorageBuffer8BitAccess => features.storage8,
        StorageBuffer16BitAccess => features.storage16,
        Int64Atomics => features.global_atomics64 || features.shared_atomics64,
        PhysicalStorageBufferAddresses => features.device_addresses,
        VulkanMemoryModel => features.memory_model,
        VulkanMemoryModelDeviceScope => features.device_scope,
        _ => unknown(format_args!("the capability {capability:?}")),
    };
    require(is_enabled, format_args!("the capability {capability:?} needs a feature that is not enabled"));
}
