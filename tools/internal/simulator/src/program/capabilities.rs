//! Whether the device takes a module's version of SPIR-V, its extensions and its capabilities.

use rspirv::dr;
use rspirv::spirv::{AddressingModel, Capability};

use crate::features::Features;
use crate::profile::Profile;
use crate::stop::{require, unknown};

/// The newest SPIR-V, and the extensions of it, that Vulkan 1.1 takes without an extension of its own.
const VULKAN11_VERSION: (u8, u8) = (1, 3);
const VULKAN11_EXTENSIONS: [&str; 6] = [
    "SPV_KHR_16bit_storage",
    "SPV_KHR_device_group",
    "SPV_KHR_multiview",
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
];

pub fn check(module: &dr::Module, profile: &Profile, features: &Features) {
    if profile.is_minimal {
        check_vulkan11(module);
    }
    capabilities(module).for_each(|capability| check_capability(capability, features));
    let addressing = module.memory_model.as_ref().map(|model| model.operands[0].unwrap_addressing_model());
    require(
        addressing != Some(AddressingModel::PhysicalStorageBuffer64) || features.device_addresses,
        "the addressing model PhysicalStorageBuffer64 needs bufferDeviceAddress",
    );
}

pub fn capabilities(module: &dr::Module) -> impl Iterator<Item = Capability> {
    module.capabilities.iter().map(|found| found.operands[0].unwrap_capability())
}

/// For a device with no optional feature and no extension.
fn check_vulkan11(module: &dr::Module) {
    let (major, minor) = module.header.as_ref().expect("the loader has read a header").version();
    require(
        (major, minor) <= VULKAN11_VERSION,
        format_args!("a Vulkan 1.1 device is given SPIR-V {major}.{minor}"),
    );
    for capability in capabilities(module) {
        // Of the few that every device has, no other is simulated.
        let is_required = matches!(capability, Capability::Shader | Capability::GroupNonUniform);
        require(is_required, format_args!("the device lacks the capability {capability:?}"));
    }
    for extension in &module.extensions {
        let name = extension.operands[0].unwrap_literal_string();
        require(VULKAN11_EXTENSIONS.contains(&name), format_args!("the device lacks the extension {name}"));
    }
}

fn check_capability(capability: Capability, features: &Features) {
    use Capability::*;
    let is_enabled = match capability {
        Shader | GroupNonUniform | GroupNonUniformVote | GroupNonUniformBallot => true,
        GroupNonUniformShuffle | GroupNonUniformShuffleRelative => true,
        GroupNonUniformArithmetic | GroupNonUniformClustered => true,
        // These are checked where they are used, with a width or a storage class.
        SignedZeroInfNanPreserve | RoundingModeRTE | DenormPreserve | DenormFlushToZero => true,
        FMAKHR | AtomicFloat32AddEXT | AtomicFloat64AddEXT => true,
        Int8 => features.int8,
        Int16 => features.int16,
        Int64 => features.int64,
        Float16 => features.float16,
        Float64 => features.float64,
        FloatControls2 => features.float_controls2,
        DotProduct | DotProductInput4x8Bit | DotProductInput4x8BitPacked => features.dot_products,
        CooperativeMatrixKHR => features.cooperative_matrices,
        StorageBuffer8BitAccess => features.storage8,
        StorageBuffer16BitAccess => features.storage16,
        WorkgroupMemoryExplicitLayoutKHR => features.shared_layout,
        WorkgroupMemoryExplicitLayout8BitAccessKHR => features.shared8,
        WorkgroupMemoryExplicitLayout16BitAccessKHR => features.shared16,
        Int64Atomics => features.global_atomics64 || features.shared_atomics64,
        PhysicalStorageBufferAddresses => features.device_addresses,
        VulkanMemoryModel => features.memory_model,
        VulkanMemoryModelDeviceScope => features.device_scope,
        _ => unknown(format_args!("the capability {capability:?}")),
    };
    require(is_enabled, format_args!("the capability {capability:?} needs a feature that is not enabled"));
}
