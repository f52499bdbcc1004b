//! Tensor maps, which are bytes in the program's memory and no object of the driver's.

use abi::Status;
use abi::tensor_map::{DataType, Fill, Interleave, Swizzle, TensorMap};
use ptxvk_abi::tensor_map::{self as ours, Element};
pub use ptxvk_abi::tensor_map::{DIMENSIONS, Dimension};

use crate::context::Context;
use crate::error::{Error, Result, invalid, unsupported};

/// Compute capability 9.0.
pub const FIRST_ARCHITECTURE: u32 = 90;

/// The arguments of `cuTensorMapEncodeTiled`.
#[allow(missing_docs)]
pub struct Tiled {
    pub data_type: DataType,
    pub address: u64,
    /// The innermost comes first.
    pub dimensions: Vec<Dimension>,
    pub interleave: Interleave,
    pub swizzle: Swizzle,
    pub fill: Fill,
}

/// `cuTensorMapEncodeTiled`
pub fn encode_tiled(context: &Context, tiled: Tiled) -> Result<TensorMap> {
    check_capability(context)?;
    if tiled.interleave != Interleave::None {
        return Err(unsupported("an interleaved tensor"));
    }
    let map = ours::TensorMap {
        address: tiled.address,
        element: element(tiled.data_type),
        dimensions: tiled.dimensions,
        swizzle: swizzle(tiled.swizzle)?,
        fills_with_nan: tiled.fill == Fill::NanRequestZeroFma,
    };
    map.encode().map_err(invalid)
}

/// `cuTensorMapReplaceAddress`
pub fn replace_address(context: &Context, map: &TensorMap, address: u64) -> Result<TensorMap> {
    check_capability(context)?;
    let map =
        ours::TensorMap::decode(map).map_err(|why| invalid(format_args!("this is no tensor map: {why}")))?;
    ours::TensorMap { address, ..map }.encode().map_err(invalid)
}

fn check_capability(context: &Context) -> Result {
    if context.device().settings().architecture < FIRST_ARCHITECTURE {
        let why = "tensor maps need compute capability 9.0, which `ptxvk exec --capability 9.0` reports";
        return Err(Error::new(Status::NOT_SUPPORTED, why));
    }
    Ok(())
}

fn element(data_type: DataType) -> Element {
    match data_type {
        DataType::Uint8 => Element::U8,
        DataType::Uint16 => Element::U16,
        DataType::Uint32 => Element::U32,
        DataType::Int32 => Element::S32,
        DataType::Uint64 => Element::U64,
        DataType::Int64 => Element::S64,
        DataType::Float16 => Element::F16,
        DataType::Float32 => Element::F32,
        DataType::Float64 => Element::F64,
        DataType::Bfloat16 => Element::Bf16,
        DataType::Float32Ftz => Element::F32Ftz,
        DataType::Tfloat32 => Element::Tf32,
        DataType::Tfloat32Ftz => Element::Tf32Ftz,
        DataType::U4Align8 => Element::U4,
        DataType::U4Align16 => Element::PaddedU4,
        DataType::U6Align16 => Element::PaddedU6,
    }
}

fn swizzle(swizzle: Swizzle) -> Result<ours::Swizzle> {
    Ok(match swizzle {
        Swizzle::None => ours::Swizzle::None,
        Swizzle::Bytes32 => ours::Swizzle::Span32,
        Swizzle::Bytes64 => ours::Swizzle::Span64,
        Swizzle::Bytes128 => ours::Swizzle::Span128,
        Swizzle::Bytes128Atom32 => ours::Swizzle::Span128Pieces32,
        Swizzle::Bytes128Atom64 => ours::Swizzle::Span128Pieces64,
        Swizzle::Bytes128Atom32Flip8 => return Err(unsupported("a swizzle that flips 8 bytes")),
    })
}
