//! Each driver's limits on storage-buffer descriptors. Those of real drivers are typical, and were not read from them.

pub struct DescriptorLimits {
    /// `maxPerStageDescriptorStorageBuffers`.
    pub buffers_per_stage: u32,
    /// `maxDescriptorSetStorageBuffers`, which counts those of all sets of a pipeline layout.
    pub buffers_per_layout: u32,
    /// `maxPerStageResources`.
    pub resources_per_stage: u32,
    /// `maxPerSetDescriptors`.
    pub descriptors_per_set: u32,
    /// `maxBoundDescriptorSets`.
    pub sets: u32,
    /// `maxStorageBufferRange`.
    pub range_bytes: u32,
    /// `minStorageBufferOffsetAlignment`. A buffer's memory must be aligned as much.
    pub offset_alignment: u64,
}

/// Drivers that keep descriptors in memory have one large number for all counts.
const fn up_to(count: u32) -> DescriptorLimits {
    DescriptorLimits {
        buffers_per_stage: count,
        buffers_per_layout: count,
        resources_per_stage: count,
        descriptors_per_set: count,
        sets: 32,
        range_bytes: u32::MAX,
        offset_alignment: 16,
    }
}

pub const NVIDIA: DescriptorLimits = up_to(1 << 20);

pub const AMD: DescriptorLimits = up_to(8_388_606);

pub const INTEL: DescriptorLimits = DescriptorLimits { sets: 8, range_bytes: 1 << 30, ..up_to(65535) };

/// A Metal function has 31 places for buffers.
pub const APPLE: DescriptorLimits = DescriptorLimits {
    buffers_per_stage: 31,
    buffers_per_layout: 155,
    resources_per_stage: 159,
    sets: 8,
    ..up_to(1024)
};

pub const ADRENO: DescriptorLimits = DescriptorLimits { sets: 4, range_bytes: 1 << 27, ..up_to(1 << 24) };

pub const MALI: DescriptorLimits = DescriptorLimits { sets: 7, ..up_to(1 << 20) };

/// The least that Vulkan 1.1 requires.
pub const MINIMAL: DescriptorLimits = DescriptorLimits {
    buffers_per_stage: 4,
    buffers_per_layout: 24,
    resources_per_stage: 128,
    descriptors_per_set: 1024,
    sets: 4,
    range_bytes: 1 << 27,
    offset_alignment: 256,
};
