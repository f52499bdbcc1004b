//! The products of cooperative matrices that a device has, as capabilities.

use ash::{khr, vk};
use ptxvk_translator::{Capability, MatrixProduct, MatrixSums};

use crate::adapter::Instance;

/// Those that a device with the extension lists for compute shaders, and whose types it has.
pub fn capabilities(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    features: &vk::PhysicalDeviceVulkan12Features,
) -> Vec<Capability> {
    let mut stages = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
    let functions = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    // SAFETY: the device is the instance's, and has the extension.
    let listed = unsafe {
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut stages);
        instance.raw.get_physical_device_properties2(physical, &mut properties);
        functions.get_physical_device_cooperative_matrix_properties(physical).unwrap_or_default()
    };
    let is_usable = |product: &&MatrixProduct| {
        let has_type =
            if product.sums == MatrixSums::Integer { features.shader_int8 } else { features.shader_float16 };
        stages.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && has_type == vk::TRUE
            && is_listed(product, &listed)
    };
    Capability::MATRIX_PRODUCTS.iter().filter(is_usable).map(|product| product.capability).collect()
}

/// Whether there is any product with these types among some capabilities.
pub fn uses(has: impl Fn(Capability) -> bool, sums: &[MatrixSums]) -> bool {
    Capability::MATRIX_PRODUCTS.iter().any(|product| sums.contains(&product.sums) && has(product.capability))
}

fn is_listed(product: &MatrixProduct, listed: &[vk::CooperativeMatrixPropertiesKHR]) -> bool {
    use vk::ComponentTypeKHR as Component;
    let types: &[_] = match product.sums {
        MatrixSums::Single => &[(Component::FLOAT16, Component::FLOAT32)],
        MatrixSums::Half => &[(Component::FLOAT16, Component::FLOAT16)],
        MatrixSums::Integer => {
            &[(Component::SINT8, Component::SINT32), (Component::UINT8, Component::UINT32)]
        }
        _ => return false,
    };
    types.iter().all(|&(factor, sum)| {
        listed.iter().any(|kind| {
            [kind.m_size, kind.n_size, kind.k_size] == product.size.map(u32::from)
                && [kind.a_type, kind.b_type, kind.c_type, kind.result_type] == [factor, factor, sum, sum]
                && kind.saturating_accumulation == vk::FALSE
                && kind.scope == vk::ScopeKHR::SUBGROUP
        })
    })
}
