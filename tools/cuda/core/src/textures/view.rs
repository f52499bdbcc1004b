//! Views of an array: in another format, or of some of its levels or layers.

use abi::textures::resource::View;
use ptxvk_translator::texture::{CUBE_FACES, Descriptor, Mipmaps};

use super::format::Format;
use super::texels::{Source, Texels};
use crate::error::{Result, require, unsupported};

pub fn apply(view: &View, texels: &mut Texels) -> Result {
    require(texels.source == Source::Array, "only an array can have a view")?;
    let descriptor = &mut texels.descriptor;
    if let Some(format) = Format::of_view(view.format)? {
        format.reinterpret(descriptor)?;
    }
    check_size(view, descriptor)?;
    let skipped = keep_levels(view, descriptor)? + keep_layers(view, descriptor)?;
    texels.span = texels.span.part(skipped, texels.span.bytes - skipped)?;
    Ok(())
}

/// Programs write 0 or 1 for a side that the array lacks, and may count its layers as its depth or not.
fn check_size(view: &View, array: &Descriptor) -> Result {
    let sides = [view.width, view.height.max(1), view.depth.max(1)];
    let is_same = |depth: u32| sides == [array.width, array.height, depth].map(|side| side as usize);
    require(
        is_same(array.depth) || is_same(array.layers),
        format_args!("a view has the size of its array, not {:?}", [view.width, view.height, view.depth]),
    )
}

/// Returns the bytes before the first level that is kept.
fn keep_levels(view: &View, descriptor: &mut Descriptor) -> Result<u64> {
    let &View { first_level: first, last_level: last, .. } = view;
    let levels = descriptor.mipmaps.map_or(1, |mipmaps| mipmaps.levels);
    require(
        first <= last && last < levels,
        format_args!("there are no levels {first} to {last} among {levels}"),
    )?;
    let skipped = descriptor.level_offset(first);
    if descriptor.mipmaps.is_some() {
        *descriptor = descriptor.level(first);
        descriptor.mipmaps = Some(Mipmaps::new(last - first + 1));
    }
    Ok(skipped)
}

/// Returns the bytes before the first layer that is kept. Each face of a cube is a layer.
fn keep_layers(view: &View, descriptor: &mut Descriptor) -> Result<u64> {
    let &View { first_layer: first, last_layer: last, .. } = view;
    let is_layered = descriptor.cube.map_or(descriptor.layers > 0, |cube| cube.layered);
    if !is_layered && [first, last] == [0, 0] {
        return Ok(0);
    }
    let layers = descriptor.layers;
    require(
        first <= last && last < layers,
        format_args!("there are no layers {first} to {last} among {layers}"),
    )?;
    let count = last - first + 1;
    let is_of_whole_cubes = first.is_multiple_of(CUBE_FACES) && count.is_multiple_of(CUBE_FACES);
    require(descriptor.cube.is_none() || is_of_whole_cubes, "a view of cubes has all six layers of each")?;
    // A kernel finds a level by the size of those before it, which a gap between them would upset.
    if count < layers && descriptor.mipmaps.is_some_and(|mipmaps| mipmaps.levels > 1) {
        return Err(unsupported("a view of several levels that leaves out layers"));
    }
    descriptor.layers = count;
    Ok(u64::from(first) * u64::from(descriptor.height) * descriptor.row_bytes())
}
