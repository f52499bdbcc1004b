//! The deprecated texture and surface references.

use abi::textures::array::{ArrayDescription2d, Channels};
use abi::textures::format::ArrayFormat;
use abi::textures::sampling::{AddressMode, FilterMode, Sampling, SamplingFlags};
use cuda::modules::function::Function;
use cuda::modules::module::Module;
use cuda::textures::reference::{Setting, SurfaceReference, TextureReference};

use crate::prelude::*;

calls!(
    #[call(since = 2000)]
    fn cuModuleGetTexRef(_call: Call, reference: Out<Handle>, module: Handle, name: In<u8>) -> Result {
        reference.fill(|| Ok(TextureReference::of_module(&*Module::find(module)?, &name.text()?)?.handle()))
    }

    #[call(since = 2000)]
    fn cuTexRefCreate(call: Call, reference: Out<Handle>) -> Result {
        let context = call.context()?;
        reference.fill(|| Ok(TextureReference::create(&context).handle()))
    }

    #[call(since = 2000)]
    fn cuTexRefDestroy(_call: Call, reference: Handle) -> Result {
        TextureReference::destroy(reference)
    }

    #[call(since = 2000)]
    fn cuParamSetTexRef(_call: Call, function: Handle, unit: i32, reference: Handle) -> Result {
        Function::find(function)?;
        TextureReference::find(reference)?.check_as_parameter(unit)
    }

    #[call(since = 2000)]
    fn cuTexRefSetArray(_call: Call, reference: Handle, array: Handle, flags: u32) -> Result {
        TextureReference::find(reference)?.bind_array(array, flags)
    }

    #[call(since = 2000)]
    fn cuTexRefGetArray(_call: Call, array: Out<Handle>, reference: Handle) -> Result {
        array.fill(|| TextureReference::find(reference)?.array())
    }

    #[call(since = 5000)]
    fn cuTexRefSetMipmappedArray(_call: Call, reference: Handle, array: Handle, flags: u32) -> Result {
        TextureReference::find(reference)?.bind_mipmapped_array(array, flags)
    }

    #[call(since = 5000)]
    fn cuTexRefGetMipmappedArray(_call: Call, array: Out<Handle>, reference: Handle) -> Result {
        array.fill(|| TextureReference::find(reference)?.mipmapped_array())
    }

    #[call(since = 3020)]
    fn cuTexRefSetAddress_v2(
        call: Call,
        offset: Out<u64>,
        reference: Handle,
        pointer: u64,
        bytes: u64,
    ) -> Result {
        let context = call.context()?;
        offset.offer(TextureReference::find(reference)?.bind_linear(
            &context,
            pointer,
            bytes,
            !offset.is_null(),
        )?);
        Ok(())
    }

    #[call(since = 3020)]
    fn cuTexRefSetAddress2D_v2(
        call: Call,
        reference: Handle,
        shape: In<ArrayDescription2d>,
        pointer: u64,
        pitch: usize,
    ) -> Result {
        cuTexRefSetAddress2D_v3(call, reference, shape, pointer, pitch)
    }

    #[call(since = 4010)]
    fn cuTexRefSetAddress2D_v3(
        call: Call,
        reference: Handle,
        shape: In<ArrayDescription2d>,
        pointer: u64,
        pitch: usize,
    ) -> Result {
        let context = call.context()?;
        TextureReference::find(reference)?.bind_pitched(&context, shape.get()?, pointer, pitch)
    }

    #[call(since = 3020)]
    fn cuTexRefGetAddress_v2(_call: Call, pointer: Out<u64>, reference: Handle) -> Result {
        pointer.fill(|| TextureReference::find(reference)?.address())
    }

    #[call(since = 2000)]
    fn cuTexRefSetFormat(_call: Call, reference: Handle, format: Raw<ArrayFormat>, count: u32) -> Result {
        TextureReference::find(reference)?.set_channels(Channels { format, count })
    }

    #[call(since = 2000)]
    fn cuTexRefGetFormat(
        _call: Call,
        format: Out<Raw<ArrayFormat>>,
        count: Out<u32>,
        reference: Handle,
    ) -> Result {
        let channels = TextureReference::find(reference)?.channels();
        format.offer(channels.format);
        count.offer(channels.count);
        Ok(())
    }

    #[call(since = 2000)]
    fn cuTexRefSetAddressMode(
        _call: Call,
        reference: Handle,
        dimension: i32,
        mode: Raw<AddressMode>,
    ) -> Result {
        set(reference, Setting::AddressMode { dimension, mode: mode.known()? })
    }

    #[call(since = 2000)]
    fn cuTexRefGetAddressMode(
        _call: Call,
        mode: Out<Raw<AddressMode>>,
        reference: Handle,
        dimension: i32,
    ) -> Result {
        mode.fill(|| Ok(TextureReference::find(reference)?.address_mode(dimension)?.into()))
    }

    #[call(since = 2000)]
    fn cuTexRefSetFilterMode(_call: Call, reference: Handle, mode: Raw<FilterMode>) -> Result {
        set(reference, Setting::Filter(mode.known()?))
    }

    #[call(since = 2000)]
    fn cuTexRefGetFilterMode(_call: Call, mode: Out<Raw<FilterMode>>, reference: Handle) -> Result {
        mode.fill(|| Ok(sampling(reference)?.filter))
    }

    #[call(since = 2000)]
    fn cuTexRefSetFlags(_call: Call, reference: Handle, flags: SamplingFlags) -> Result {
        set(reference, Setting::Flags(flags))
    }

    #[call(since = 2000)]
    fn cuTexRefGetFlags(_call: Call, flags: Out<SamplingFlags>, reference: Handle) -> Result {
        flags.fill(|| Ok(sampling(reference)?.flags))
    }

    #[call(since = 8000)]
    fn cuTexRefSetBorderColor(_call: Call, reference: Handle, colour: In<[u32; 4]>) -> Result {
        set(reference, Setting::Border(colour.get()?))
    }

    #[call(since = 8000)]
    fn cuTexRefGetBorderColor(_call: Call, colour: Out<[u32; 4]>, reference: Handle) -> Result {
        colour.fill(|| Ok(sampling(reference)?.border))
    }

    #[call(since = 5000)]
    fn cuTexRefSetMaxAnisotropy(_call: Call, reference: Handle, ratio: u32) -> Result {
        set(reference, Setting::MaxAnisotropy(ratio))
    }

    #[call(since = 5000)]
    fn cuTexRefGetMaxAnisotropy(_call: Call, ratio: Out<u32>, reference: Handle) -> Result {
        ratio.fill(|| Ok(sampling(reference)?.max_anisotropy))
    }

    #[call(since = 5000)]
    fn cuTexRefSetMipmapFilterMode(_call: Call, reference: Handle, mode: Raw<FilterMode>) -> Result {
        set(reference, Setting::LevelFilter(mode.known()?))
    }

    #[call(since = 5000)]
    fn cuTexRefGetMipmapFilterMode(_call: Call, mode: Out<Raw<FilterMode>>, reference: Handle) -> Result {
        mode.fill(|| Ok(sampling(reference)?.level_filter))
    }

    #[call(since = 5000)]
    fn cuTexRefSetMipmapLevelBias(_call: Call, reference: Handle, bias: f32) -> Result {
        set(reference, Setting::LevelBias(bias))
    }

    #[call(since = 5000)]
    fn cuTexRefGetMipmapLevelBias(_call: Call, bias: Out<f32>, reference: Handle) -> Result {
        bias.fill(|| Ok(sampling(reference)?.level_bias))
    }

    #[call(since = 5000)]
    fn cuTexRefSetMipmapLevelClamp(_call: Call, reference: Handle, lowest: f32, highest: f32) -> Result {
        set(reference, Setting::LevelRange { lowest, highest })
    }

    #[call(since = 5000)]
    fn cuTexRefGetMipmapLevelClamp(
        _call: Call,
        lowest: Out<f32>,
        highest: Out<f32>,
        reference: Handle,
    ) -> Result {
        let sampling = sampling(reference)?;
        lowest.set(sampling.lowest_level)?;
        Ok(highest.set(sampling.highest_level)?)
    }

    #[call(since = 3000)]
    fn cuModuleGetSurfRef(_call: Call, reference: Out<Handle>, module: Handle, name: In<u8>) -> Result {
        reference.fill(|| Ok(SurfaceReference::of_module(&*Module::find(module)?, &name.text()?)?.handle()))
    }

    #[call(since = 3000)]
    fn cuSurfRefSetArray(_call: Call, reference: Handle, array: Handle, flags: u32) -> Result {
        SurfaceReference::find(reference)?.bind_array(array, flags)
    }

    #[call(since = 3000)]
    fn cuSurfRefGetArray(_call: Call, array: Out<Handle>, reference: Handle) -> Result {
        array.fill(|| SurfaceReference::find(reference)?.array())
    }
);

fn set(reference: Handle, setting: Setting) -> Result {
    TextureReference::find(reference)?.set(setting)
}

fn sampling(reference: Handle) -> Result<Sampling> {
    Ok(TextureReference::find(reference)?.sampling())
}
