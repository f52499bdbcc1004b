//! Arrays and mipmapped arrays: their shapes, and their memory.

use std::sync::Arc;

use abi::memory::copy::Extent;
use abi::textures::array::{ArrayDescription, ArrayFlags};
use abi::{Handle, Known, Status};
use ptxvk_translator::texture::{CUBE_FACES, Cube, Descriptor, Mipmaps};

use super::format::{self, Format};
use super::limits::LONGEST_SIDE;
use crate::context::Context;
use crate::error::{Error, Result, invalid, require, unsupported};
use crate::handles::{self, Object};
use crate::memory::allocation::Span;
use crate::memory::owned::{ArrayStorage, Owned};

/// `CUarray`
pub struct Array {
    handle: Handle,
    description: ArrayDescription,
    pub(super) shape: Descriptor,
    pub(super) span: Span,
    /// A level of a mipmapped array owns nothing.
    memory: Option<Owned>,
}

impl Object for Array {
    const NAME: &str = "array";
}

/// `CUmipmappedArray`
pub struct MipmappedArray {
    handle: Handle,
    description: ArrayDescription,
    pub(super) shape: Descriptor,
    pub(super) memory: Owned,
    levels: Vec<Arc<Array>>,
}

impl Object for MipmappedArray {
    const NAME: &str = "mipmapped array";
}

impl Array {
    pub(super) fn new(context: &Context, description: ArrayDescription) -> Result<Arc<Array>> {
        let shape = shape_of(description)?;
        let memory = allocate(context, &shape)?;
        let span = memory.span();
        let array =
            Arc::new(Array { handle: handles::fresh(), description, shape, span, memory: Some(memory) });
        handles::insert(array.handle, context.handle(), array.clone());
        Ok(array)
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// `cuArray3DGetDescriptor`
    pub fn description(&self) -> ArrayDescription {
        self.description
    }

    pub(super) fn is_level(&self) -> bool {
        self.memory.is_none()
    }
}

impl MipmappedArray {
    pub(super) fn new(
        context: &Context,
        description: ArrayDescription,
        levels: u32,
    ) -> Result<Arc<MipmappedArray>> {
        let mut shape = shape_of(description)?;
        let count = levels.clamp(1, shape.most_levels());
        shape.mipmaps = Some(Mipmaps::new(count));
        let memory = allocate(context, &shape)?;
        let level = |level| {
            let start = shape.level_offset(level);
            let span = memory.span().part(start, shape.level_offset(level + 1) - start)?;
            let shape = shape.level(level);
            let description = with_sides_of(description, &shape);
            Ok(Arc::new(Array { handle: handles::fresh(), description, shape, span, memory: None }))
        };
        let levels = (0..count).map(level).collect::<Result<_>>()?;
        let array = Arc::new(MipmappedArray { handle: handles::fresh(), description, shape, memory, levels });
        handles::insert(array.handle, context.handle(), array.clone());
        for level in &array.levels {
            handles::insert(level.handle, array.handle, level.clone());
        }
        Ok(array)
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// That of its first level.
    pub fn description(&self) -> ArrayDescription {
        self.description
    }

    /// `cuMipmappedArrayGetLevel`
    pub fn level(&self, level: u32) -> Result<&Arc<Array>> {
        let count = self.levels.len();
        self.levels
            .get(level as usize)
            .ok_or_else(|| invalid(format_args!("there is no level {level} among {count}")))
    }
}

/// An array as one side of a copy. Layers and the faces of cubes count as slices.
pub fn storage(handle: Handle) -> Result<ArrayStorage> {
    let array = Array::find(handle)?;
    let Descriptor { height, depth, layers, .. } = array.shape;
    Ok(ArrayStorage {
        span: array.span.clone(),
        element_bytes: format::texel_bytes(&array.shape).into(),
        extent: Extent {
            width: array.shape.row_bytes(),
            height: height.into(),
            depth: depth.max(layers).into(),
        },
    })
}

/// Finds an array for the calls on textures and surfaces, which have no code for a bad handle but that for any value.
pub(super) fn argument<T: Object>(handle: Handle) -> Result<Arc<T>> {
    T::find(handle).map_err(|error| invalid(error.message))
}

fn allocate(context: &Context, shape: &Descriptor) -> Result<Owned> {
    // All that can still be wrong with the shape is that it has 2^32 rows.
    let bytes = shape.bytes().map_err(|_| Error::quiet(Status::OUT_OF_MEMORY, "the array is too large"))?;
    Owned::array(context, bytes)
}

/// The shapes that the manual lists under `cuArray3DCreate`.
fn shape_of(description: ArrayDescription) -> Result<Descriptor> {
    let ArrayDescription { width, height, depth, channels, flags } = description;
    let flags = flags.known()?;
    if flags.intersects(ArrayFlags::SPARSE | ArrayFlags::DEFERRED_MAPPING | ArrayFlags::VIDEO_ENCODE_DECODE) {
        return Err(unsupported("an array that is sparse, mapped later or for video"));
    }
    let format = Format::new(channels)?;
    let sides = [width, height, depth];
    require(
        width > 0 && sides.iter().all(|&side| side <= LONGEST_SIDE as usize),
        format_args!("an array has a width, and sides of at most {LONGEST_SIDE}, not {sides:?}"),
    )?;
    let [width, height, depth] = sides.map(|side| side as u32);
    let is_layered = flags.contains(ArrayFlags::LAYERED);
    let is_plane = height > 0 && depth == 0;
    require(
        is_plane || !flags.contains(ArrayFlags::TEXTURE_GATHER),
        "an array for gathers has two dimensions",
    )?;

    let mut shape = format.describe(width, height.max(1));
    if flags.contains(ArrayFlags::CUBEMAP) {
        let cubes = if is_layered { (depth / CUBE_FACES).max(1) } else { 1 };
        require(
            width == height && depth == cubes * CUBE_FACES,
            format_args!("a cube is square and has a depth of 6, or of 6 for each layer, not {sides:?}"),
        )?;
        shape.cube = Some(Cube::new(is_layered));
        shape.layers = depth;
    } else if is_layered {
        require(depth > 0, "the depth of a layered array counts its layers, and cannot be 0")?;
        shape.layers = depth;
    } else {
        require(height > 0 || depth == 0, "an array with a depth needs a height")?;
        shape.depth = depth.max(1);
    }
    Ok(shape)
}

/// A level's description, which lacks the sides that the first level lacks.
fn with_sides_of(first: ArrayDescription, level: &Descriptor) -> ArrayDescription {
    ArrayDescription {
        width: level.width as usize,
        height: first.height.min(level.height as usize),
        depth: first.depth.min(level.depth.max(level.layers) as usize),
        ..first
    }
}
