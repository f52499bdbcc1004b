//! The features that a device was created with. A module or a call that needs another is refused.

use crate::profile::FloatAtomics;

#[derive(Default, PartialEq)]
pub struct Features {
    pub int8: bool,
    pub int16: bool,
    pub int64: bool,
    pub float16: bool,
    pub float64: bool,
    pub float_controls2: bool,
    /// `OpFmaKHR`, for f16, f32 and f64.
    pub fma: [bool; 3],
    pub dot_products: bool,
    pub cooperative_matrices: bool,

    pub storage8: bool,
    pub storage16: bool,
    pub shared_layout: bool,
    pub shared8: bool,
    pub shared16: bool,
    pub global_atomics64: bool,
    pub shared_atomics64: bool,
    pub global_float_atomics: FloatAtomics,
    pub shared_float_atomics: FloatAtomics,
    pub host_import: bool,
    pub device_addresses: bool,
    pub memory_model: bool,
    pub device_scope: bool,

    pub subgroup_size_control: bool,
    pub full_subgroups: bool,
    pub subgroup_extended_types: bool,
    pub subgroup_uniform_control_flow: bool,
    pub maximal_reconvergence: bool,
}
