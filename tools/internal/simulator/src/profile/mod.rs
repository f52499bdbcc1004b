//! The simulated GPUs: what each one's driver reports, and what its vendor documents.
//!
//! Mesa's drivers were read over mocks of their kernel devices, as `tools/dev compilers` runs them. The others come
//! from published reports and from source. Memory types that repeat or need a vendor's feature are left out.

mod descriptors;
mod floats;
mod matrices;

use ash::vk::{DriverId, PhysicalDeviceType as Kind};

pub use descriptors::DescriptorLimits;
pub use floats::{FloatAtomics, Floats};
pub use matrices::Product;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

pub struct Profile {
    pub name: &'static str,
    pub chip: &'static str,
    pub vendor: u32,
    pub driver: DriverId,
    pub kind: Kind,
    /// Whether it has Vulkan 1.1, with no optional feature and no extension. The others have Vulkan 1.3, and all the
    /// simulated features that have no field here.
    pub is_minimal: bool,

    pub float64: bool,
    pub global_atomics64: bool,
    pub shared_atomics64: bool,
    pub availability_chains: bool,
    pub subgroup_uniform_control_flow: bool,
    pub maximal_reconvergence: bool,
    pub subgroups: Subgroups,

    pub floats: Floats,
    /// Whether packed dot products are accelerated: unsigned, signed and mixed ones.
    pub fast_dot_products: [bool; 3],
    pub products: &'static [Product],
    /// `VK_KHR_workgroup_memory_explicit_layout`, with 8 and 16 bits.
    pub shared_layout: bool,

    pub shared_bytes: u32,
    pub push_constant_bytes: u32,
    pub workgroup_invocations: u32,
    pub workgroup_size: [u32; 3],
    pub workgroups_in_x: u32,
    pub descriptors: DescriptorLimits,
    pub cores: Cores,

    pub memory: Memory,
    pub allocation_bytes: u64,
    pub buffer_bytes: u64,
    pub allocations: u32,
    /// Where device addresses start.
    pub first_address: u64,

    /// The size of the family of queues for compute alone, if one follows that for graphics. Else it is zero.
    pub compute_queues: u32,
    /// `VK_EXT_external_memory_host`.
    pub imports_host_memory: bool,
    /// `VK_EXT_pci_bus_info`.
    pub is_on_pci: bool,
    pub timestamp_bits: u32,
    pub timestamp_period: f32,
}

/// Those who document more of their arithmetic than Vulkan promises.
#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    Nvidia,
    Amd,
    Other,
}

impl Profile {
    pub fn maker(&self) -> Maker {
        match self.vendor {
            vendor if vendor == NVIDIA.vendor => Maker::Nvidia,
            vendor if vendor == AMD.vendor => Maker::Amd,
            _ => Maker::Other,
        }
    }
}

pub struct Subgroups {
    pub least: u32,
    pub default: u32,
    pub most: u32,
    /// Whether a pipeline can require a size, and the most subgroups that its workgroup may then have.
    pub can_require: bool,
    pub per_workgroup: u32,
}

/// What a vendor's extension tells of the multiprocessors.
#[derive(Clone, Copy, PartialEq)]
pub enum Cores {
    Untold,
    Nvidia(u32),
    Amd(u32),
    Arm(u32),
}

pub enum Memory {
    /// Video memory, the part of it that the host can map, and the host's own.
    Discrete {
        video: u64,
        window: u64,
        system: u64,
    },
    Unified(u64),
}

const fn only(size: u32) -> Subgroups {
    Subgroups { least: size, default: size, most: size, can_require: false, per_workgroup: 1024 / size }
}

const NVIDIA: Profile = Profile {
    name: "nvidia",
    chip: "GeForce RTX 3080",
    vendor: 0x10de,
    driver: DriverId::NVIDIA_PROPRIETARY,
    kind: Kind::DISCRETE_GPU,
    is_minimal: false,
    float64: true,
    global_atomics64: true,
    shared_atomics64: true,
    availability_chains: true,
    subgroup_uniform_control_flow: true,
    maximal_reconvergence: true,
    subgroups: Subgroups { can_require: true, ..only(32) },
    floats: floats::NVIDIA,
    fast_dot_products: [true; 3],
    products: matrices::NVIDIA,
    shared_layout: true,
    shared_bytes: 48 << 10,
    push_constant_bytes: 256,
    workgroup_invocations: 1024,
    workgroup_size: [1024, 1024, 64],
    workgroups_in_x: i32::MAX as u32,
    descriptors: descriptors::NVIDIA,
    cores: Cores::Nvidia(68),
    memory: Memory::Discrete { video: 10 * GIB, window: 246 * MIB, system: 12 * GIB },
    allocation_bytes: 4 * GIB - 2 * MIB,
    buffer_bytes: 1 << 40,
    allocations: 4096,
    first_address: 0x0000_00f0_0000_0000,
    compute_queues: 8,
    imports_host_memory: true,
    is_on_pci: true,
    timestamp_bits: 64,
    timestamp_period: 1.0,
};

const NVK: Profile = Profile {
    name: "nvk",
    driver: DriverId::MESA_NVK,
    subgroups: only(32),
    floats: floats::NVK,
    products: matrices::NVK,
    allocation_bytes: 2 * GIB,
    buffer_bytes: 4 * GIB,
    first_address: 0x0000_003f_0000_0000,
    compute_queues: 0,
    ..NVIDIA
};

const AMD: Profile = Profile {
    name: "amd",
    chip: "Radeon RX Vega 64",
    vendor: 0x1002,
    driver: DriverId::MESA_RADV,
    availability_chains: false,
    subgroups: Subgroups { per_workgroup: u32::MAX, ..only(64) },
    floats: floats::VEGA,
    fast_dot_products: [false; 3],
    products: &[],
    shared_bytes: 64 << 10,
    workgroups_in_x: u32::MAX,
    descriptors: descriptors::AMD,
    cores: Cores::Amd(64),
    memory: Memory::Discrete { video: 8 * GIB - 256 * MIB, window: 256 * MIB, system: 8 * GIB },
    allocation_bytes: 0xffff_fffc,
    buffer_bytes: 0xffff_fffc,
    allocations: u32::MAX,
    first_address: 0xffff_8001_0000_0000,
    compute_queues: 4,
    timestamp_period: 37.037_037,
    ..NVIDIA
};

const RDNA3: Profile = Profile {
    name: "rdna3",
    chip: "Radeon RX 7900 XTX",
    subgroups: Subgroups { least: 32, default: 64, most: 64, can_require: true, per_workgroup: u32::MAX },
    floats: floats::RDNA3,
    fast_dot_products: [true; 3],
    products: matrices::RDNA3,
    cores: Cores::Amd(96),
    memory: Memory::Discrete { video: 24 * GIB - 256 * MIB, window: 256 * MIB, system: 16 * GIB },
    timestamp_period: 10.0,
    ..AMD
};

const ARC: Profile = Profile {
    name: "arc",
    chip: "Arc A770",
    vendor: 0x8086,
    driver: DriverId::INTEL_OPEN_SOURCE_MESA,
    float64: false,
    shared_atomics64: false,
    subgroups: Subgroups { least: 8, default: 32, most: 32, can_require: true, per_workgroup: 128 },
    floats: floats::ARC,
    products: matrices::ARC,
    descriptors: descriptors::INTEL,
    cores: Cores::Untold,
    memory: Memory::Discrete { video: 8 * GIB, window: 256 * MIB, system: 6 * GIB },
    allocation_bytes: 8 * GIB,
    buffer_bytes: 4 * GIB,
    allocations: u32::MAX,
    first_address: 0xffff_effe_0000_0000,
    compute_queues: 0,
    timestamp_bits: 36,
    timestamp_period: 52.083_332,
    ..NVIDIA
};

const INTEL: Profile = Profile {
    name: "intel",
    chip: "Iris Xe",
    kind: Kind::INTEGRATED_GPU,
    subgroups: Subgroups { per_workgroup: 64, ..ARC.subgroups },
    floats: floats::IRIS,
    products: &[],
    memory: Memory::Unified(6 * GIB),
    allocation_bytes: 6 * GIB,
    ..ARC
};

const APPLE: Profile = Profile {
    name: "apple",
    chip: "Apple M2",
    vendor: 0x106b,
    driver: DriverId::MOLTENVK,
    global_atomics64: false,
    availability_chains: false,
    subgroups: Subgroups { least: 4, per_workgroup: 256, ..only(32) },
    floats: floats::APPLE,
    fast_dot_products: [false; 3],
    shared_layout: false,
    shared_bytes: 32 << 10,
    push_constant_bytes: 4096,
    workgroups_in_x: 1 << 30,
    descriptors: descriptors::APPLE,
    memory: Memory::Unified(8 * GIB),
    allocation_bytes: 4 * GIB,
    allocations: 1 << 30,
    first_address: 0x0000_0015_0000_0000,
    imports_host_memory: false,
    is_on_pci: false,
    timestamp_bits: 64,
    timestamp_period: 1.0,
    ..INTEL
};

const ADRENO: Profile = Profile {
    name: "adreno",
    chip: "Adreno 740",
    vendor: 0x5143,
    driver: DriverId::MESA_TURNIP,
    maximal_reconvergence: false,
    subgroups: Subgroups { least: 64, default: 128, most: 128, can_require: true, per_workgroup: 16 },
    floats: floats::ADRENO,
    fast_dot_products: [true, false, true],
    shared_bytes: 32 << 10,
    workgroup_invocations: 2048,
    workgroups_in_x: 65535,
    descriptors: descriptors::ADRENO,
    allocation_bytes: u32::MAX as u64,
    first_address: 0x0000_0001_0000_0000,
    imports_host_memory: false,
    is_on_pci: false,
    timestamp_bits: 48,
    ..INTEL
};

const MALI: Profile = Profile {
    name: "mali",
    chip: "Mali-G610",
    vendor: 0x13b5,
    driver: DriverId::MESA_PANVK,
    maximal_reconvergence: true,
    subgroups: Subgroups { can_require: true, ..only(16) },
    floats: floats::MALI,
    fast_dot_products: [true, true, false],
    shared_layout: false,
    workgroup_invocations: 1024,
    descriptors: descriptors::MALI,
    cores: Cores::Arm(4),
    memory: Memory::Unified(4 * GIB),
    timestamp_bits: 64,
    timestamp_period: 41.666_668,
    ..ADRENO
};

/// No real GPU, but the least that Vulkan 1.1 requires of one.
const MINIMAL: Profile = Profile {
    name: "minimal",
    chip: "Vulkan 1.1 GPU",
    vendor: 0,
    // Vulkan 1.1 has no way to report it.
    driver: DriverId::from_raw(0),
    kind: Kind::INTEGRATED_GPU,
    is_minimal: true,
    float64: false,
    global_atomics64: false,
    shared_atomics64: false,
    availability_chains: false,
    subgroup_uniform_control_flow: false,
    maximal_reconvergence: false,
    // Vulkan allows a single lane, but wide subgroups are simulated faster.
    subgroups: only(16),
    floats: floats::MINIMAL,
    fast_dot_products: [false; 3],
    products: &[],
    shared_layout: false,
    shared_bytes: 16 << 10,
    push_constant_bytes: 128,
    workgroup_invocations: 128,
    workgroup_size: [128, 128, 64],
    workgroups_in_x: 65535,
    descriptors: descriptors::MINIMAL,
    cores: Cores::Untold,
    memory: Memory::Unified(2 * GIB),
    allocation_bytes: GIB,
    // Vulkan 1.1 has no such limit. A larger buffer than an allocation can be created, and gets no memory.
    buffer_bytes: u64::MAX,
    allocations: 4096,
    // Only the memory model sees these addresses.
    first_address: 0x0000_0001_0000_0000,
    compute_queues: 0,
    imports_host_memory: false,
    is_on_pci: false,
    timestamp_bits: 36,
    timestamp_period: 1.0,
};

pub static PROFILES: [Profile; 10] = [NVIDIA, NVK, AMD, RDNA3, INTEL, ARC, APPLE, ADRENO, MALI, MINIMAL];
