//! Texture and surface objects.

use abi::textures::format::ViewFormat;
use abi::textures::resource::{Resource, ResourceDescription, ResourceKind, View};
use abi::textures::sampling::{AddressMode, FilterMode, Sampling, SamplingFlags};

use super::format::ChannelFormat;
use crate::prelude::*;

/// `cudaResourceDesc`, without the words that CUDA 13 reserves behind it. Its union is spelled as the pitched member,
/// of which the others are prefixes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ResourceDesc {
    kind: Raw<ResourceKind>,
    handle_or_pointer: u64,
    format: ChannelFormat,
    bytes_or_width: usize,
    height: usize,
    pitch: usize,
}

abi::named! {
    /// `cudaTextureReadMode`
    enum ReadMode {
        ElementType = 0,
        NormalizedFloat = 1,
    }
}

/// `cudaTextureDesc`
#[derive(Clone, Copy)]
#[repr(C)]
struct TextureDesc {
    address_modes: [Raw<AddressMode>; 3],
    filter: Raw<FilterMode>,
    read_mode: Raw<ReadMode>,
    is_srgb: i32,
    border: [u32; 4],
    has_normalized_coordinates: i32,
    max_anisotropy: u32,
    level_filter: Raw<FilterMode>,
    level_bias: f32,
    lowest_level: f32,
    highest_level: f32,
    disables_trilinear_optimization: i32,
    is_seamless: i32,
}

/// `cudaResourceViewDesc`, without the words that CUDA 13 reserves behind it.
#[derive(Clone, Copy)]
#[repr(C)]
struct ViewDesc {
    format: Raw<ViewFormat>,
    width: usize,
    height: usize,
    depth: usize,
    first_level: u32,
    last_level: u32,
    first_layer: u32,
    last_layer: u32,
}

const _: () = assert!(size_of::<ResourceDesc>() == 64);
const _: () = assert!(size_of::<TextureDesc>() == 72);
const _: () = assert!(size_of::<ViewDesc>() == 48);

calls!(
    fn cudaCreateTextureObject(
        _: Call,
        texture: Out<u64>,
        resource: In<ResourceDesc>,
        sampling: In<TextureDesc>,
        view: In<ViewDesc>,
    ) -> Result {
        let resource = resource.get()?.for_driver()?;
        let sampling = sampling.get()?.for_driver()?;
        Ok(match view.optional() {
            Some(view) => cuTexObjectCreate(texture, &resource, &sampling, &view.for_driver()),
            None => cuTexObjectCreate(texture, &resource, &sampling, In::NULL),
        }?)
    }

    /// Destructors pass it objects that were never made.
    fn cudaDestroyTextureObject(_: Call, texture: u64) -> Result {
        if texture == 0 { Ok(()) } else { Ok(cuTexObjectDestroy(texture)?) }
    }

    fn cudaGetTextureObjectResourceDesc(_: Call, resource: Out<ResourceDesc>, texture: u64) -> Result {
        resource.fill(|| ResourceDesc::from_driver(ask(|found| cuTexObjectGetResourceDesc(found, texture))?))
    }

    fn cudaGetTextureObjectTextureDesc(_: Call, sampling: Out<TextureDesc>, texture: u64) -> Result {
        sampling
            .fill(|| Ok(TextureDesc::from_driver(ask(|found| cuTexObjectGetTextureDesc(found, texture))?)))
    }

    fn cudaGetTextureObjectResourceViewDesc(_: Call, view: Out<ViewDesc>, texture: u64) -> Result {
        view.fill(|| Ok(ViewDesc::from_driver(ask(|found| cuTexObjectGetResourceViewDesc(found, texture))?)))
    }

    fn cudaCreateSurfaceObject(_: Call, surface: Out<u64>, resource: In<ResourceDesc>) -> Result {
        Ok(cuSurfObjectCreate(surface, &resource.get()?.for_driver()?)?)
    }

    fn cudaDestroySurfaceObject(_: Call, surface: u64) -> Result {
        if surface == 0 { Ok(()) } else { Ok(cuSurfObjectDestroy(surface)?) }
    }

    fn cudaGetSurfaceObjectResourceDesc(_: Call, resource: Out<ResourceDesc>, surface: u64) -> Result {
        resource.fill(|| ResourceDesc::from_driver(ask(|found| cuSurfObjectGetResourceDesc(found, surface))?))
    }
);

impl ResourceDesc {
    fn for_driver(self) -> Result<ResourceDescription> {
        let ResourceDesc { handle_or_pointer: pointer, format, bytes_or_width, height, pitch, .. } = self;
        let resource = match self.kind.known()? {
            ResourceKind::Array => Resource::Array(Handle(pointer as usize)),
            ResourceKind::MipmappedArray => Resource::MipmappedArray(Handle(pointer as usize)),
            ResourceKind::Linear => {
                Resource::Linear { pointer, channels: format.for_driver()?, bytes: bytes_or_width }
            }
            ResourceKind::Pitched => Resource::Pitched {
                pointer,
                channels: format.for_driver()?,
                width: bytes_or_width,
                height,
                pitch,
            },
        };
        Ok(resource.into())
    }

    fn from_driver(description: ResourceDescription) -> Result<ResourceDesc> {
        let start = |kind: ResourceKind, handle_or_pointer| ResourceDesc {
            kind: kind.into(),
            handle_or_pointer,
            ..ResourceDesc::default()
        };
        Ok(match description.resource()? {
            Resource::Array(array) => start(ResourceKind::Array, array.0 as u64),
            Resource::MipmappedArray(array) => start(ResourceKind::MipmappedArray, array.0 as u64),
            Resource::Linear { pointer, channels, bytes } => ResourceDesc {
                format: ChannelFormat::from_driver(channels)?,
                bytes_or_width: bytes,
                ..start(ResourceKind::Linear, pointer)
            },
            Resource::Pitched { pointer, channels, width, height, pitch } => ResourceDesc {
                format: ChannelFormat::from_driver(channels)?,
                bytes_or_width: width,
                height,
                pitch,
                ..start(ResourceKind::Pitched, pointer)
            },
        })
    }
}

impl TextureDesc {
    fn for_driver(self) -> Result<Sampling> {
        let mut flags = SamplingFlags::empty();
        flags.set(SamplingFlags::READ_AS_INTEGER, self.read_mode.known()? == ReadMode::ElementType);
        flags.set(SamplingFlags::NORMALIZED_COORDINATES, self.has_normalized_coordinates != 0);
        flags.set(SamplingFlags::SRGB, self.is_srgb != 0);
        flags.set(SamplingFlags::DISABLE_TRILINEAR_OPTIMIZATION, self.disables_trilinear_optimization != 0);
        flags.set(SamplingFlags::SEAMLESS_CUBEMAP, self.is_seamless != 0);
        Ok(Sampling {
            address_modes: self.address_modes,
            filter: self.filter,
            flags,
            max_anisotropy: self.max_anisotropy,
            level_filter: self.level_filter,
            level_bias: self.level_bias,
            lowest_level: self.lowest_level,
            highest_level: self.highest_level,
            border: self.border,
            reserved: [0; _],
        })
    }

    fn from_driver(sampling: Sampling) -> TextureDesc {
        let has = |flag| sampling.flags.contains(flag);
        let read_mode = if has(SamplingFlags::READ_AS_INTEGER) {
            ReadMode::ElementType
        } else {
            ReadMode::NormalizedFloat
        };
        TextureDesc {
            address_modes: sampling.address_modes,
            filter: sampling.filter,
            read_mode: read_mode.into(),
            is_srgb: has(SamplingFlags::SRGB).into(),
            border: sampling.border,
            has_normalized_coordinates: has(SamplingFlags::NORMALIZED_COORDINATES).into(),
            max_anisotropy: sampling.max_anisotropy,
            level_filter: sampling.level_filter,
            level_bias: sampling.level_bias,
            lowest_level: sampling.lowest_level,
            highest_level: sampling.highest_level,
            disables_trilinear_optimization: has(SamplingFlags::DISABLE_TRILINEAR_OPTIMIZATION).into(),
            is_seamless: has(SamplingFlags::SEAMLESS_CUBEMAP).into(),
        }
    }
}

impl ViewDesc {
    fn for_driver(self) -> View {
        let ViewDesc { format, width, height, depth, first_level, last_level, first_layer, last_layer } =
            self;
        View {
            format,
            width,
            height,
            depth,
            first_level,
            last_level,
            first_layer,
            last_layer,
            reserved: [0; _],
        }
    }

    fn from_driver(view: View) -> ViewDesc {
        let View { format, width, height, depth, first_level, last_level, first_layer, last_layer, .. } =
            view;
        ViewDesc { format, width, height, depth, first_level, last_level, first_layer, last_layer }
    }
}
