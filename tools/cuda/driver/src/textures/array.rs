//! Arrays and mipmapped arrays.

use abi::textures::array::{ArrayDescription, ArrayDescription2d};
use cuda::textures::array::{Array, MipmappedArray};
use cuda::textures::lifetime;

use crate::prelude::*;

calls!(
    #[call(since = 3020)]
    fn cuArrayCreate_v2(call: Call, array: Out<Handle>, description: In<ArrayDescription2d>) -> Result {
        let context = call.context()?;
        array.fill(|| Ok(lifetime::create_array(&context, description.get()?.into())?.handle()))
    }

    #[call(since = 3020)]
    fn cuArray3DCreate_v2(call: Call, array: Out<Handle>, description: In<ArrayDescription>) -> Result {
        let context = call.context()?;
        array.fill(|| Ok(lifetime::create_array(&context, description.get()?)?.handle()))
    }

    #[call(since = 3020)]
    fn cuArrayGetDescriptor_v2(_call: Call, description: Out<ArrayDescription2d>, array: Handle) -> Result {
        description.fill(|| Ok(Array::find(array)?.description().into()))
    }

    #[call(since = 3020)]
    fn cuArray3DGetDescriptor_v2(_call: Call, description: Out<ArrayDescription>, array: Handle) -> Result {
        description.fill(|| Ok(Array::find(array)?.description()))
    }

    #[call(since = 2000)]
    fn cuArrayDestroy(_call: Call, array: Handle) -> Result {
        lifetime::destroy_array(array)
    }

    #[call(since = 5000)]
    fn cuMipmappedArrayCreate(
        call: Call,
        array: Out<Handle>,
        description: In<ArrayDescription>,
        levels: u32,
    ) -> Result {
        let context = call.context()?;
        array.fill(|| Ok(lifetime::create_mipmapped_array(&context, description.get()?, levels)?.handle()))
    }

    #[call(since = 5000)]
    fn cuMipmappedArrayGetLevel(_call: Call, found: Out<Handle>, array: Handle, level: u32) -> Result {
        found.fill(|| Ok(MipmappedArray::find(array)?.level(level)?.handle()))
    }

    #[call(since = 5000)]
    fn cuMipmappedArrayDestroy(_call: Call, array: Handle) -> Result {
        lifetime::destroy_mipmapped_array(array)
    }

    // The rest are for kinds of arrays that cannot be made, and give the documented code for any other.

    #[call(since = 11020)]
    fn cuArrayGetPlane(_call: Call, _plane: Out<Handle>, array: Handle, _index: u32) -> Result {
        Array::find(array)?;
        Err(invalid("the array has no planes"))
    }

    #[call(since = 11010)]
    fn cuArrayGetSparseProperties(_call: Call, _properties: Out<u8>, _array: Handle) -> Result {
        Err(invalid("no array is sparse"))
    }

    #[call(since = 11010)]
    fn cuMipmappedArrayGetSparseProperties(_call: Call, _properties: Out<u8>, _array: Handle) -> Result {
        Err(invalid("no array is sparse"))
    }

    #[call(since = 11060)]
    fn cuArrayGetMemoryRequirements(_call: Call, _needs: Out<u8>, _array: Handle, _device: i32) -> Result {
        Err(invalid("no array has its mapping deferred"))
    }

    #[call(since = 11060)]
    fn cuMipmappedArrayGetMemoryRequirements(
        _call: Call,
        _needs: Out<u8>,
        _array: Handle,
        _device: i32,
    ) -> Result {
        Err(invalid("no array has its mapping deferred"))
    }
);
