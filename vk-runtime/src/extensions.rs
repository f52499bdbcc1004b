//! The optional extensions that modules use, and the features of each.

use std::ffi::{CStr, c_void};

use ash::{ext, khr, vk};
use ptxvk_translator::Capability;

use crate::adapter::offers;

const SHADER_FMA: &CStr = c"VK_KHR_shader_fma";

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`, which is newer than ash.
#[repr(C)]
#[derive(Clone, Copy)]
struct FmaFeatures {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    float16: vk::Bool32,
    float32: vk::Bool32,
    float64: vk::Bool32,
}

impl Default for FmaFeatures {
    fn default() -> Self {
        FmaFeatures {
            s_type: vk::StructureType::from_raw(1_000_579_000),
            p_next: std::ptr::null_mut(),
            float16: vk::FALSE,
            float32: vk::FALSE,
            float64: vk::FALSE,
        }
    }
}

// SAFETY: it has the layout of the Vulkan structure, which extends this one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for FmaFeatures {}

/// The features of an extension that is not used stay zero.
#[derive(Default)]
pub struct Extensions {
    used: Vec<&'static CStr>,
    uniform_flow: vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    float_controls: vk::PhysicalDeviceShaderFloatControls2FeaturesKHR<'static>,
    fma: FmaFeatures,
    dot_product: vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static>,
    float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    shared_layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
}

impl Extensions {
    /// Those that a device offers and has a use for. Their features are filled in through [`Extensions::link`].
    pub fn new(offered: &[vk::ExtensionProperties], driver: vk::DriverId) -> Extensions {
        let mut used = vec![
            khr::shader_integer_dot_product::NAME,
            ext::shader_atomic_float::NAME,
            khr::workgroup_memory_explicit_layout::NAME,
        ];
        // lavapipe runs lanes under masks, on the processor's own arithmetic, so these would promise nothing new.
        if driver != vk::DriverId::MESA_LLVMPIPE {
            used.extend([
                khr::shader_subgroup_uniform_control_flow::NAME,
                khr::shader_maximal_reconvergence::NAME,
                khr::shader_float_controls2::NAME,
                SHADER_FMA,
            ]);
            // Nor has it the subgroups of 32 that these are used on.
            used.push(khr::cooperative_matrix::NAME);
        }
        used.retain(|name| offers(offered, name));
        Extensions { used, ..Extensions::default() }
    }

    pub fn names(&self) -> &[&'static CStr] {
        &self.used
    }

    /// Appends the features of the extensions in use, to be queried or else enabled as they were reported.
    pub fn link<'a>(&'a mut self, chain: vk::PhysicalDeviceFeatures2<'a>) -> vk::PhysicalDeviceFeatures2<'a> {
        let all: [(_, &mut dyn vk::ExtendsPhysicalDeviceFeatures2); _] = [
            (khr::shader_subgroup_uniform_control_flow::NAME, &mut self.uniform_flow),
            (khr::shader_maximal_reconvergence::NAME, &mut self.reconvergence),
            (khr::shader_float_controls2::NAME, &mut self.float_controls),
            (SHADER_FMA, &mut self.fma),
            (khr::cooperative_matrix::NAME, &mut self.matrices),
            (khr::shader_integer_dot_product::NAME, &mut self.dot_product),
            (ext::shader_atomic_float::NAME, &mut self.float_atomics),
            (khr::workgroup_memory_explicit_layout::NAME, &mut self.shared_layout),
        ];
        let in_use = all.into_iter().filter(|(name, _)| self.used.contains(name));
        in_use.fold(chain, |chain, (_, features)| chain.push_next(features))
    }

    /// The same features, with the links of an earlier chain cut.
    pub fn unlinked(&self) -> Extensions {
        let mut copy = Extensions { used: self.used.clone(), ..*self };
        let links = [
            &mut copy.uniform_flow.p_next,
            &mut copy.reconvergence.p_next,
            &mut copy.float_controls.p_next,
            &mut copy.fma.p_next,
            &mut copy.matrices.p_next,
            &mut copy.dot_product.p_next,
            &mut copy.float_atomics.p_next,
            &mut copy.shared_layout.p_next,
        ];
        links.into_iter().for_each(|link| *link = std::ptr::null_mut());
        // That would need `robustBufferAccess`.
        copy.matrices.cooperative_matrix_robust_buffer_access = vk::FALSE;
        copy
    }

    pub fn has_matrices(&self) -> bool {
        self.matrices.cooperative_matrix == vk::TRUE
    }

    pub fn capabilities(&self) -> impl Iterator<Item = (Capability, vk::Bool32)> {
        use Capability::*;
        let Extensions { float_atomics, shared_layout, .. } = self;
        [
            (SubgroupUniformControlFlow, self.uniform_flow.shader_subgroup_uniform_control_flow),
            (MaximalReconvergence, self.reconvergence.shader_maximal_reconvergence),
            (FloatControls2, self.float_controls.shader_float_controls2),
            (FmaInstruction16, self.fma.float16),
            (FmaInstruction32, self.fma.float32),
            (FmaInstruction64, self.fma.float64),
            (DotProduct, self.dot_product.shader_integer_dot_product),
            (GlobalFloatAdd32, float_atomics.shader_buffer_float32_atomic_add),
            (GlobalFloatAdd64, float_atomics.shader_buffer_float64_atomic_add),
            (SharedFloatAdd32, float_atomics.shader_shared_float32_atomic_add),
            (SharedFloatAdd64, float_atomics.shader_shared_float64_atomic_add),
            (SharedLayout, shared_layout.workgroup_memory_explicit_layout),
            (SharedLayout8, shared_layout.workgroup_memory_explicit_layout8_bit_access),
            (SharedLayout16, shared_layout.workgroup_memory_explicit_layout16_bit_access),
        ]
        .into_iter()
    }
}
