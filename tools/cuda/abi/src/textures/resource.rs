//! What a texture or a surface reads, and views of that.

use super::array::Channels;
use super::format::ViewFormat;
use crate::handle::Handle;
use crate::mistake::Mistake;
use crate::named;
use crate::named::Raw;

named! {
    /// `CUresourcetype`
    pub enum ResourceKind {
        Array = 0,
        MipmappedArray = 1,
        Linear = 2,
        Pitched = 3,
    }
}

/// What a [`ResourceDescription`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Array(Handle),
    MipmappedArray(Handle),
    Linear { pointer: u64, channels: Channels, bytes: usize },
    Pitched { pointer: u64, channels: Channels, width: usize, height: usize, pitch: usize },
}

/// `CUDA_RESOURCE_DESC`. Its union is spelled as the pitched member, of which the others are prefixes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ResourceDescription {
    kind: Raw<ResourceKind>,
    handle_or_pointer: u64,
    channels: Channels,
    bytes_or_width: usize,
    height: usize,
    pitch: usize,
    reserved: [u32; 22],
    flags: u32,
}

const _: () = assert!(size_of::<ResourceDescription>() == 144);

impl ResourceDescription {
    pub fn resource(&self) -> Result<Resource, Mistake> {
        if self.flags != 0 {
            return Err(Mistake::UnknownFlags { bits: self.flags.into() });
        }
        let &ResourceDescription { handle_or_pointer: pointer, channels, height, pitch, .. } = self;
        let handle = Handle(self.handle_or_pointer as usize);
        Ok(match self.kind.known()? {
            ResourceKind::Array => Resource::Array(handle),
            ResourceKind::MipmappedArray => Resource::MipmappedArray(handle),
            ResourceKind::Linear => Resource::Linear { pointer, channels, bytes: self.bytes_or_width },
            ResourceKind::Pitched => {
                Resource::Pitched { pointer, channels, width: self.bytes_or_width, height, pitch }
            }
        })
    }
}

impl From<Resource> for ResourceDescription {
    fn from(resource: Resource) -> Self {
        let start = |kind: ResourceKind, handle_or_pointer| ResourceDescription {
            kind: kind.into(),
            handle_or_pointer,
            ..ResourceDescription::default()
        };
        match resource {
            Resource::Array(handle) => start(ResourceKind::Array, handle.0 as u64),
            Resource::MipmappedArray(handle) => start(ResourceKind::MipmappedArray, handle.0 as u64),
            Resource::Linear { pointer, channels, bytes } => ResourceDescription {
                channels,
                bytes_or_width: bytes,
                ..start(ResourceKind::Linear, pointer)
            },
            Resource::Pitched { pointer, channels, width, height, pitch } => ResourceDescription {
                channels,
                bytes_or_width: width,
                height,
                pitch,
                ..start(ResourceKind::Pitched, pointer)
            },
        }
    }
}

/// `CUDA_RESOURCE_VIEW_DESC`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct View {
    pub format: Raw<ViewFormat>,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub first_level: u32,
    pub last_level: u32,
    pub first_layer: u32,
    pub last_layer: u32,
    pub reserved: [u32; 16],
}

const _: () = assert!(size_of::<View>() == 112);
