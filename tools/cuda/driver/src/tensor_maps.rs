//! Tensor maps.
//!
//! CUDA asks for the host's copy of a map to be aligned to 64 bytes. That of cuda-bindings is not, so any address serves.

use abi::tensor_map::{DataType, Fill, Interleave, Promotion, Swizzle, TensorMap};
use cuda::tensor_maps::{self, DIMENSIONS, Dimension, Tiled};

use crate::prelude::*;

calls!(
    #[call(since = 12000)]
    fn cuTensorMapEncodeTiled(
        call: Call,
        map: Out<TensorMap>,
        data_type: Raw<DataType>,
        rank: u32,
        address: u64,
        sizes: In<u64>,
        strides: In<u64>,
        box_sizes: In<u32>,
        steps: In<u32>,
        interleave: Raw<Interleave>,
        swizzle: Raw<Swizzle>,
        promotion: Raw<Promotion>,
        fill: Raw<Fill>,
    ) -> Result {
        let context = call.context()?;
        // The lists are read only as far as a valid rank says.
        require((1..=DIMENSIONS).contains(&(rank as usize)), "a tensor has 1 to 5 dimensions")?;
        let dimension = |index: usize| -> Result<Dimension> {
            Ok(Dimension {
                size: sizes.at(index)?,
                stride: if index == 0 { 0 } else { strides.at(index - 1)? },
                box_size: box_sizes.at(index)?,
                step: steps.at(index)?,
            })
        };
        // It only advises a cache.
        promotion.known()?;
        let tiled = Tiled {
            data_type: data_type.known()?,
            address,
            dimensions: (0..rank as usize).map(dimension).collect::<Result<_>>()?,
            interleave: interleave.known()?,
            swizzle: swizzle.known()?,
            fill: fill.known()?,
        };
        map.fill(|| tensor_maps::encode_tiled(&context, tiled))
    }

    #[call(since = 12000)]
    fn cuTensorMapReplaceAddress(call: Call, map: Out<TensorMap>, address: u64) -> Result {
        let context = call.context()?;
        map.fill(|| tensor_maps::replace_address(&context, &map.as_in().get()?, address))
    }
);
