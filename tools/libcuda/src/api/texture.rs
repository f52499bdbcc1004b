//! Arrays, and texture and surface objects. An array is linear memory without padding.

use ptxvk_translator::texture::{AddressMode, Descriptor, Element, Filter};

use crate::driver::{Driver, current, in_context, with_driver};
use crate::error::*;
use crate::ffi::{Handle, In, Out};
use crate::memory::Kind;
use crate::work::Extent;

calls! {
    cuArrayCreate_v2 cuArray3DCreate_v2 cuArrayGetDescriptor_v2 cuArray3DGetDescriptor_v2 cuArrayDestroy
    cuTexObjectCreate cuTexObjectDestroy cuSurfObjectCreate cuSurfObjectDestroy
}

pub struct Array {
    pub address: u64,
    given: Volume,
    descriptor: Descriptor,
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plane {
    size: [usize; 2],
    format: Format,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Volume {
    size: [usize; 3],
    format: Format,
    flags: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Format {
    element: u32,
    channels: u32,
}

/// The start of `CUDA_RESOURCE_DESC`, whose union is spelled as its pitched member.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resource {
    kind: u32,
    address: u64,
    format: Format,
    size: [usize; 2],
    pitch: usize,
}

/// The start of `CUDA_TEXTURE_DESC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sampling {
    address_modes: [u32; 3],
    filter: u32,
    flags: u32,
    for_mipmaps: [u32; 5],
    border: [f32; 4],
}

impl Format {
    fn describe(self, width: usize, height: usize) -> Result<Descriptor> {
        use Element::*;
        let known = [(1, U8), (2, U16), (3, U32), (8, S8), (9, S16), (10, S32), (16, F16), (32, F32)]
            .into_iter()
            .find(|known| known.0 == self.element);
        let (_, element) =
            known.ok_or_else(|| unsupported(format_args!("array format {:#x}", self.element)))?;
        require(matches!(self.channels, 1 | 2 | 4))?;
        Ok(Descriptor::new(side(width), side(height.max(1)), self.channels, element))
    }
}

fn side(length: usize) -> u32 {
    length.try_into().unwrap_or(u32::MAX)
}

impl Array {
    /// Layers count as slices, even those of one row.
    pub fn extent(&self) -> Extent {
        let Descriptor { height, depth, layers, .. } = self.descriptor;
        [self.descriptor.row_bytes(), height.into(), depth.max(layers).into()]
    }
}

impl Driver {
    fn create_array(&mut self, given: Volume) -> Result<Handle> {
        const LAYERED: u32 = 1;
        const FOR_SURFACES_OR_GATHERS: u32 = 2 | 8;
        let mut descriptor = given.format.describe(given.size[0], given.size[1])?;
        match given.flags & !FOR_SURFACES_OR_GATHERS {
            0 => descriptor.depth = side(given.size[2].max(1)),
            LAYERED => descriptor.layers = side(given.size[2]),
            _ => return Err(unsupported("an array of cubes, or a sparse one,")),
        }
        let address =
            self.allocate(Kind::Array, descriptor.bytes().map_err(|_| INVALID_VALUE)? as usize)?.address;
        Ok(self.objects.arrays.add(current(), Array { address, given, descriptor }))
    }

    fn create_texture(
        &mut self,
        resource: Resource,
        adjust: impl FnOnce(&mut Descriptor) -> Result,
    ) -> Result<u64> {
        let Resource { kind, mut address, format, size: [width, height], pitch } = resource;
        let mut descriptor = match kind {
            0 => {
                let array = self.objects.arrays.get(address as usize)?;
                address = array.address;
                array.descriptor
            }
            2 => format.describe(width / format.describe(1, 1)?.row_bytes() as usize, 1)?,
            3 => format.describe(width, height)?,
            _ => return Err(unsupported("a texture with mipmaps")),
        };
        descriptor.pitch = (kind == 3).then_some(side(pitch));
        adjust(&mut descriptor)?;
        let bytes = descriptor.bytes().map_err(|_| INVALID_VALUE)?;
        let handle =
            self.engine.texture(&descriptor, self.allocations.device_address(address, bytes)?, bytes)?;
        self.objects.textures.insert(handle as usize, current(), ());
        Ok(handle)
    }

    pub fn destroy_texture(&mut self, texture: u64) -> Result {
        self.objects.textures.remove(texture as usize).map_err(|_| INVALID_VALUE)?;
        self.engine.free(texture);
        Ok(())
    }
}

impl Sampling {
    fn apply(self, descriptor: &mut Descriptor) -> Result {
        use AddressMode::*;
        const AS_INTEGERS: u32 = 1;
        const NORMALIZED_COORDINATES: u32 = 2;
        const SRGB: u32 = 0x10;
        if self.flags & SRGB != 0 || self.border != [0.0; 4] {
            return Err(unsupported("a texture with sRGB or with a border that is not zero"));
        }
        require(self.filter < 2 && self.address_modes.iter().all(|&mode| mode < 4))?;
        descriptor.sampler.address =
            self.address_modes.map(|mode| [Wrap, Clamp, Mirror, Border][mode as usize]);
        descriptor.sampler.filter = [Filter::Nearest, Filter::Linear][self.filter as usize];
        descriptor.normalized_read = self.flags & AS_INTEGERS == 0;
        descriptor.normalized_coordinates = self.flags & NORMALIZED_COORDINATES != 0;
        Ok(())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuArrayCreate_v2(array: Out<Handle>, plane: In<Plane>) -> Status {
    let volume = plane.get().map(|Plane { size: [width, height], format }| Volume {
        size: [width, height, 0],
        format,
        flags: 0,
    });
    in_context(|driver| array.fill(|| driver.create_array(volume?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuArray3DCreate_v2(array: Out<Handle>, volume: In<Volume>) -> Status {
    in_context(|driver| array.fill(|| driver.create_array(volume.get()?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuArrayGetDescriptor_v2(plane: Out<Plane>, array: Handle) -> Status {
    with_driver(|driver| {
        let Volume { size: [width, height, _], format, .. } = driver.objects.arrays.get(array)?.given;
        plane.set(Plane { size: [width, height], format })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuArray3DGetDescriptor_v2(volume: Out<Volume>, array: Handle) -> Status {
    with_driver(|driver| volume.set(driver.objects.arrays.get(array)?.given))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuArrayDestroy(array: Handle) -> Status {
    with_driver(|driver| driver.objects.arrays.remove(array).map(|array| driver.release(array.address)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuTexObjectCreate(
    texture: Out<u64>,
    resource: In<Resource>,
    sampling: In<Sampling>,
    view: In<u8>,
) -> Status {
    in_context(|driver| {
        if !view.is_null() {
            return Err(unsupported("a texture with a view of its resource"));
        }
        texture
            .fill(|| driver.create_texture(resource.get()?, |descriptor| sampling.get()?.apply(descriptor)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuTexObjectDestroy(texture: u64) -> Status {
    with_driver(|driver| driver.destroy_texture(texture))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuSurfObjectCreate(surface: Out<u64>, resource: In<Resource>) -> Status {
    in_context(|driver| {
        surface.fill(|| driver.create_texture(resource.get()?, |_| require(resource.get()?.kind == 0)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuSurfObjectDestroy(surface: u64) -> Status {
    cuTexObjectDestroy(surface)
}
