//! Arrays, textures and surfaces.

use abi::textures::array::ArrayDescription;
use abi::textures::format::ArrayFormat;
use abi::textures::resource::{ResourceDescription, View};
use abi::textures::sampling::Sampling;
use abi::{Handle, In, Out, Raw};

crate::loading::functions! {
    fn cuArray3DCreate_v2(array: Out<Handle>, description: In<ArrayDescription>);
    fn cuArray3DGetDescriptor_v2(description: Out<ArrayDescription>, array: Handle);
    fn cuArrayDestroy(array: Handle);
    fn cuMipmappedArrayCreate(array: Out<Handle>, description: In<ArrayDescription>, levels: u32);
    fn cuMipmappedArrayGetLevel(found: Out<Handle>, array: Handle, level: u32);
    fn cuMipmappedArrayDestroy(array: Handle);
    fn cuTexObjectCreate(
        texture: Out<u64>,
        resource: In<ResourceDescription>,
        sampling: In<Sampling>,
        view: In<View>,
    );
    fn cuTexObjectDestroy(texture: u64);
    fn cuTexObjectGetResourceDesc(resource: Out<ResourceDescription>, texture: u64);
    fn cuTexObjectGetTextureDesc(sampling: Out<Sampling>, texture: u64);
    fn cuTexObjectGetResourceViewDesc(view: Out<View>, texture: u64);
    fn cuSurfObjectCreate(surface: Out<u64>, resource: In<ResourceDescription>);
    fn cuSurfObjectDestroy(surface: u64);
    fn cuSurfObjectGetResourceDesc(resource: Out<ResourceDescription>, surface: u64);
    fn cuDeviceGetTexture1DLinearMaxWidth(
        width: Out<usize>,
        format: Raw<ArrayFormat>,
        count: u32,
        device: i32,
    );
}
