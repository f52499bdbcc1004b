//! Texture and surface objects.

use abi::textures::array::Channels;
use abi::textures::format::ArrayFormat;
use abi::textures::resource::{ResourceDescription, View};
use abi::textures::sampling::Sampling;
use cuda::textures::limits;
use cuda::textures::object::{SurfaceObject, TextureObject};

use crate::prelude::*;

calls!(
    #[call(since = 5000)]
    fn cuTexObjectCreate(
        call: Call,
        texture: Out<u64>,
        resource: In<ResourceDescription>,
        sampling: In<Sampling>,
        view: In<View>,
    ) -> Result {
        let context = call.context()?;
        texture.fill(|| {
            TextureObject::create(&context, resource.get()?.resource()?, sampling.get()?, view.optional())
        })
    }

    #[call(since = 5000)]
    fn cuTexObjectDestroy(call: Call, texture: u64) -> Result {
        TextureObject::destroy(&*call.context()?, texture)
    }

    #[call(since = 5000)]
    fn cuTexObjectGetResourceDesc(call: Call, resource: Out<ResourceDescription>, texture: u64) -> Result {
        let context = call.context()?;
        resource.fill(|| Ok(TextureObject::find(&context, texture)?.resource.into()))
    }

    #[call(since = 5000)]
    fn cuTexObjectGetTextureDesc(call: Call, sampling: Out<Sampling>, texture: u64) -> Result {
        let context = call.context()?;
        sampling.fill(|| Ok(TextureObject::find(&context, texture)?.sampling))
    }

    #[call(since = 5000)]
    fn cuTexObjectGetResourceViewDesc(call: Call, view: Out<View>, texture: u64) -> Result {
        let context = call.context()?;
        view.fill(|| TextureObject::find(&context, texture)?.view())
    }

    #[call(since = 5000)]
    fn cuSurfObjectCreate(call: Call, surface: Out<u64>, resource: In<ResourceDescription>) -> Result {
        let context = call.context()?;
        surface.fill(|| SurfaceObject::create(&context, resource.get()?.resource()?))
    }

    #[call(since = 5000)]
    fn cuSurfObjectDestroy(call: Call, surface: u64) -> Result {
        SurfaceObject::destroy(&*call.context()?, surface)
    }

    #[call(since = 5000)]
    fn cuSurfObjectGetResourceDesc(call: Call, resource: Out<ResourceDescription>, surface: u64) -> Result {
        let context = call.context()?;
        resource.fill(|| Ok(SurfaceObject::find(&context, surface)?.resource.into()))
    }

    #[call(since = 11010)]
    fn cuDeviceGetTexture1DLinearMaxWidth(
        call: Call,
        width: Out<usize>,
        format: Raw<ArrayFormat>,
        count: u32,
        device: i32,
    ) -> Result {
        call.device(device)?;
        width.fill(|| limits::linear_texels_of(Channels { format, count }))
    }
);
