//! Tensor maps, from their tables in a launch file and back. A table lists the outermost dimension first, as a `shape` does.

use ptxvk_abi::tensor_map::{self, Dimension, Swizzle, layout};

use crate::argument;
use crate::file::{Fill, TensorMapSpec};
use crate::job::{Job, Patch, PatchValue, TensorMap};

const TYPES: [&str; tensor_map::Element::ALL.len()] = [
    "u8",
    "u16",
    "u32",
    "s32",
    "u64",
    "s64",
    "f16",
    "f32",
    "f32.ftz",
    "f64",
    "bf16",
    "tf32",
    "tf32.ftz",
    "b4x16",
    "b4x16_p64",
    "b6x16_p32",
];

pub fn tensor_map(job: &Job, name: &str, spec: &TensorMapSpec) -> Result<TensorMap, String> {
    let buffers = job.buffers.iter().map(|buffer| &buffer.name);
    if buffers.chain(job.textures.iter().map(|texture| &texture.name)).any(|other| other == name) {
        return Err("a buffer or a texture has the same name".to_owned());
    }
    let (buffer, offset) = argument::target(job, &spec.buffer)?;
    let buffer = job.buffers.iter().find(|known| known.name == buffer).ok_or("its `buffer` is a texture")?;
    let element = element(&spec.element.clone().unwrap_or_else(|| buffer.element.to_string()))?;
    let map = tensor_map::TensorMap {
        // A buffer is aligned well enough, so the offset can be checked in the address's place.
        address: offset,
        element,
        dimensions: dimensions(spec, spec.shape.as_ref().unwrap_or(&buffer.shape), element.bits().into())?,
        swizzle: swizzle(spec)?,
        fills_with_nan: spec.fill == Fill::Nan,
    };
    Ok(TensorMap { name: name.to_owned(), bytes: map.encode()?, buffer: buffer.name.clone(), offset })
}

fn element(name: &str) -> Result<tensor_map::Element, String> {
    // No reduction takes these, so their signs do not matter.
    let unsigned = match name {
        "s8" => "u8",
        "s16" => "u16",
        other => other,
    };
    let found = TYPES.into_iter().zip(tensor_map::Element::ALL).find(|known| known.0 == unsigned);
    Ok(found.ok_or_else(|| format!("its `type` is `{name}`, and not one of {}", TYPES.join(" ")))?.1)
}

fn dimensions(spec: &TensorMapSpec, shape: &[u64], element_bits: u64) -> Result<Vec<Dimension>, String> {
    let rank = shape.len();
    let lists = [
        ("box", Some(spec.box_shape.len()), rank),
        ("strides", spec.strides.as_ref().map(Vec::len), rank.saturating_sub(1)),
        ("element_strides", spec.element_strides.as_ref().map(Vec::len), rank),
    ];
    for (key, given, wanted) in lists {
        if given.is_some_and(|given| given != wanted) {
            return Err(format!("its shape is {shape:?}, so `{key}` must have {wanted} numbers"));
        }
    }
    let mut dimensions = Vec::new();
    let mut dense_bits = element_bits;
    for (index, &size) in shape.iter().enumerate().rev() {
        let stride = spec.strides.as_ref().and_then(|strides| strides.get(index).copied());
        let step = spec.element_strides.as_ref().map_or(1, |steps| steps[index]);
        dimensions.push(Dimension {
            size,
            stride: stride.unwrap_or(dense_bits.div_ceil(8)),
            box_size: spec.box_shape[index],
            step,
        });
        dense_bits = dense_bits.saturating_mul(size);
    }
    Ok(dimensions)
}

fn swizzle(spec: &TensorMapSpec) -> Result<Swizzle, String> {
    let piece = spec.atomicity.unwrap_or(tensor_map::CHUNK_BYTES);
    let mut known = Swizzle::ALL.into_iter().map(|(swizzle, _)| swizzle);
    let found = known.find(|swizzle| swizzle.span() == spec.swizzle && swizzle.piece() == piece);
    found.ok_or_else(|| {
        "a `swizzle` is 32, 64 or 128, and only the last takes an `atomicity` of 32 or 64".to_owned()
    })
}

impl TensorMap {
    /// What puts it at an offset.
    pub fn patches(&self, at: u64) -> Vec<Patch> {
        let pointer =
            PatchValue::Pointer { name: self.buffer.clone(), offset: self.offset, bytes: size_of::<u64>() };
        vec![
            Patch { at, value: PatchValue::Bytes(self.bytes.to_vec()) },
            Patch { at: at + layout::ADDRESS as u64, value: pointer },
        ]
    }
}

impl TensorMapSpec {
    /// The table for these bytes, if they are exactly what one would give. `buffer` names the address in them, if it can.
    pub fn recognise(bytes: &[u8], buffer: impl FnOnce(u64) -> Option<String>) -> Option<TensorMapSpec> {
        let bytes = bytes.first_chunk()?;
        let map =
            tensor_map::TensorMap::decode(bytes).ok().filter(|map| map.encode().as_ref() == Ok(bytes))?;
        let outermost_first = || map.dimensions.iter().rev();
        Some(TensorMapSpec {
            buffer: buffer(map.address)?,
            element: Some(TYPES[map.element as usize].to_owned()),
            shape: Some(outermost_first().map(|dimension| dimension.size).collect()),
            strides: Some(map.dimensions[1..].iter().rev().map(|dimension| dimension.stride).collect()),
            box_shape: outermost_first().map(|dimension| dimension.box_size).collect(),
            element_strides: Some(outermost_first().map(|dimension| dimension.step).collect()),
            swizzle: map.swizzle.span(),
            atomicity: Some(map.swizzle.piece()).filter(|&piece| piece != tensor_map::CHUNK_BYTES),
            fill: if map.fills_with_nan { Fill::Nan } else { Fill::Zero },
        })
    }
}
