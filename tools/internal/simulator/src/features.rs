//! The features that a device was created with. A module or a call that needs another is refused.

#[derive(Default)]
pub struct Features {
    pub int64: bool,
    pub float64: bool,
    pub storage8: bool,
    pub storage16: bool,
    pub global_atomics64: bool,
    pub shared_atomics64: bool,
    pub device_addresses: bool,
    pub memory_model: bool,
    pub device_scope: bool,
    pub subgroup_size_control: bool,
    pub full_subgroups: bool,
    pub subgroup_uniform_control_flow: bool,
    pub maximal_reconvergence: bool,
}
