//! The optional extensions that modules and twins use. Each has a structure of features that are all `VkBool32`, so one
//! type serves for all, and for those that are newer than ash.

use std::ffi::{CStr, c_void};

use ash::vk::{self, StructureType as Type};
use ash::{ext, khr};
use ptxvk_translator::Capability::{self, *};

/// No structure below has more.
const MOST_FEATURES: usize = 12;
const SHADER_FMA_FEATURES: Type = Type::from_raw(1_000_579_000);

struct Extension {
    name: &'static CStr,
    structure: Type,
    /// The capabilities among its features, each with its place in the structure.
    capabilities: &'static [(Capability, usize)],
}

const ALL: &[Extension] = &[
    Extension {
        name: khr::pipeline_executable_properties::NAME,
        structure: Type::PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
        capabilities: &[],
    },
    Extension {
        name: khr::shader_subgroup_uniform_control_flow::NAME,
        structure: Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
        capabilities: &[(SubgroupUniformControlFlow, 0)],
    },
    Extension {
        name: khr::shader_maximal_reconvergence::NAME,
        structure: Type::PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR,
        capabilities: &[(MaximalReconvergence, 0)],
    },
    Extension {
        name: khr::shader_float_controls2::NAME,
        structure: Type::PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR,
        capabilities: &[(FloatControls2, 0)],
    },
    Extension {
        name: c"VK_KHR_shader_fma",
        structure: SHADER_FMA_FEATURES,
        capabilities: &[(FmaInstruction16, 0), (FmaInstruction32, 1), (FmaInstruction64, 2)],
    },
    Extension {
        name: ext::shader_atomic_float::NAME,
        structure: Type::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
        capabilities: &[
            (GlobalFloatAdd32, 1),
            (GlobalFloatAdd64, 3),
            (SharedFloatAdd32, 5),
            (SharedFloatAdd64, 7),
        ],
    },
    Extension {
        name: khr::workgroup_memory_explicit_layout::NAME,
        structure: Type::PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
        capabilities: &[(SharedLayout, 0), (SharedLayout8, 2), (SharedLayout16, 3)],
    },
    Extension {
        name: khr::cooperative_matrix::NAME,
        structure: Type::PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
        capabilities: &[],
    },
];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FeatureStructure {
    s_type: Type,
    p_next: *mut c_void,
    features: [vk::Bool32; MOST_FEATURES],
}

// SAFETY: it starts as the Vulkan structure of its type does, and is at least as long. Each of those extends both.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for FeatureStructure {}
// SAFETY: likewise.
unsafe impl vk::ExtendsDeviceCreateInfo for FeatureStructure {}

/// Those that a device offers, each with the features that it reports. No structure is linked to another.
#[derive(Default)]
pub struct Extensions(Vec<(&'static CStr, FeatureStructure)>);

impl Extensions {
    /// # Safety
    ///
    /// The device must be the instance's.
    pub unsafe fn query(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> ash::prelude::VkResult<Self> {
        // SAFETY: as the caller promises.
        let offered = unsafe { instance.enumerate_device_extension_properties(physical)? };
        let is_offered = |name| offered.iter().any(|offered| offered.extension_name_as_c_str() == Ok(name));
        let mut found = Vec::new();
        for extension in ALL.iter().filter(|extension| is_offered(extension.name)) {
            let mut structure = FeatureStructure {
                s_type: extension.structure,
                p_next: std::ptr::null_mut(),
                features: [vk::FALSE; MOST_FEATURES],
            };
            let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut structure);
            // SAFETY: the device offers the extension.
            unsafe { instance.get_physical_device_features2(physical, &mut chain) };
            if extension.name == khr::cooperative_matrix::NAME {
                // Robustness would add bounds checks.
                structure.features[1] = vk::FALSE;
            }
            found.push((extension.name, structure));
        }
        Ok(Extensions(found))
    }

    pub fn has(&self, name: &CStr) -> bool {
        self.find(name).is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static CStr> {
        self.0.iter().map(|&(name, _)| name)
    }

    pub fn structures(&self) -> Vec<FeatureStructure> {
        self.0.iter().map(|&(_, structure)| structure).collect()
    }

    /// Each that an extension could give, and whether the device has it.
    pub fn capabilities(&self) -> impl Iterator<Item = (Capability, vk::Bool32)> {
        ALL.iter().flat_map(|extension| {
            let features = self.find(extension.name).map(|structure| structure.features).unwrap_or_default();
            extension.capabilities.iter().map(move |&(capability, place)| (capability, features[place]))
        })
    }

    fn find(&self, name: &CStr) -> Option<&FeatureStructure> {
        self.0.iter().find(|(offered, _)| *offered == name).map(|(_, structure)| structure)
    }
}
