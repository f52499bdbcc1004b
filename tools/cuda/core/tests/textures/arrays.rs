//! The shapes that arrays may have, and how long they last.

use abi::textures::array::{ArrayDescription, ArrayFlags, Channels};
use abi::textures::format::ArrayFormat;
use abi::{Raw, Status};
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::lifecycle;
use ptxvk_cuda_core::textures::array::{self, Array, MipmappedArray};
use ptxvk_cuda_core::textures::lifetime;
use ptxvk_cuda_core::textures::limits::LONGEST_SIDE;

use super::kit::{channels, shape};
use crate::support::{Fixture, status};

const PLAIN: ArrayFlags = ArrayFlags::empty();
const LAYERED: ArrayFlags = ArrayFlags::LAYERED;
const CUBE: ArrayFlags = ArrayFlags::CUBEMAP;
const CUBES: ArrayFlags = CUBE.union(LAYERED);

#[test]
fn each_shape_keeps_its_description_and_is_rows_and_slices_to_a_copy() {
    let cuda = Fixture::new();
    for (sides, flags, extent) in [
        ([5, 0, 0], PLAIN, [20, 1, 1]),
        ([5, 3, 0], ArrayFlags::TEXTURE_GATHER, [20, 3, 1]),
        ([5, 3, 2], ArrayFlags::SURFACE_LDST, [20, 3, 2]),
        ([5, 0, 4], LAYERED, [20, 1, 4]),
        ([5, 3, 4], LAYERED, [20, 3, 4]),
        ([2, 2, 6], CUBE, [8, 2, 6]),
        ([2, 2, 18], CUBES, [8, 2, 18]),
    ] {
        let array = lifetime::create_array(&cuda.context, shape(sides, flags)).unwrap();
        assert_eq!(array.description(), shape(sides, flags));
        let storage = array::storage(array.handle()).unwrap();
        assert_eq!([storage.extent.width, storage.extent.height, storage.extent.depth], extent);
        assert_eq!(storage.span.bytes, extent.iter().product::<u64>());
    }
}

#[test]
fn other_shapes_and_formats_are_refused() {
    let cuda = Fixture::new();
    let create = |description| status(lifetime::create_array(&cuda.context, description));
    let longest = LONGEST_SIDE as usize;
    for (sides, flags) in [
        ([0, 0, 0], PLAIN),
        ([4, 0, 2], PLAIN),
        ([longest + 1, 0, 0], PLAIN),
        ([1, usize::MAX, 0], PLAIN),
        ([4, 4, 0], LAYERED),
        ([4, 2, 6], CUBE),
        ([4, 4, 12], CUBE),
        ([4, 4, 0], CUBES),
        ([4, 4, 8], CUBES),
        ([4, 0, 0], ArrayFlags::TEXTURE_GATHER),
        ([4, 4, 4], ArrayFlags::TEXTURE_GATHER),
        ([4, 4, 0], ArrayFlags::from_bits_retain(1 << 20)),
    ] {
        assert_eq!(create(shape(sides, flags)), Status::INVALID_VALUE, "{sides:?} {flags:?}");
    }
    assert_eq!(create(shape([longest; 3], PLAIN)), Status::OUT_OF_MEMORY);
    assert_eq!(create(shape([4, 4, 0], ArrayFlags::SPARSE)), Status::NOT_SUPPORTED);

    let of = |channels| create(ArrayDescription { channels, ..shape([4, 4, 0], PLAIN) });
    assert_eq!(of(channels(ArrayFormat::Float, 3)), Status::INVALID_VALUE);
    assert_eq!(of(channels(ArrayFormat::Unorm8x4, 2)), Status::INVALID_VALUE);
    assert_eq!(of(Channels { format: Raw::new(7), count: 1 }), Status::INVALID_VALUE);
    let compressed = Raw::new(0x91);
    assert_eq!(of(Channels { format: compressed, count: 4 }), Status::NOT_SUPPORTED);
}

#[test]
fn levels_halve_all_sides_but_the_layers() {
    let cuda = Fixture::new();
    let sides_of_levels = |sides, flags, levels| {
        let array = lifetime::create_mipmapped_array(&cuda.context, shape(sides, flags), levels).unwrap();
        let descriptions = (0..).map_while(|level| Some(array.level(level).ok()?.description()));
        descriptions.map(|level| [level.width, level.height, level.depth]).collect::<Vec<_>>()
    };
    assert_eq!(sides_of_levels([5, 0, 0], PLAIN, 99), [[5, 0, 0], [2, 0, 0], [1, 0, 0]]);
    assert_eq!(sides_of_levels([2, 3, 4], PLAIN, 3), [[2, 3, 4], [1, 1, 2], [1, 1, 1]]);
    assert_eq!(sides_of_levels([2, 0, 9], LAYERED, 4), [[2, 0, 9], [1, 0, 9]]);
    assert_eq!(sides_of_levels([8, 8, 0], PLAIN, 0), [[8, 8, 0]]);
}

#[test]
fn an_array_ends_once_and_a_level_ends_with_its_mipmapped_array() {
    let cuda = Fixture::new();
    let array = lifetime::create_array(&cuda.context, shape([4, 0, 0], PLAIN)).unwrap().handle();
    lifetime::destroy_array(array).unwrap();
    assert_eq!(status(lifetime::destroy_array(array)), Status::INVALID_HANDLE);

    let pyramid = lifetime::create_mipmapped_array(&cuda.context, shape([4, 0, 0], PLAIN), 2).unwrap();
    assert_eq!(status(pyramid.level(2)), Status::INVALID_VALUE);
    assert_eq!(status(lifetime::destroy_array(pyramid.handle())), Status::INVALID_HANDLE);
    let level = pyramid.level(1).unwrap().handle();
    lifetime::destroy_array(level).unwrap();
    assert!(Array::find(level).is_ok());
    lifetime::destroy_mipmapped_array(pyramid.handle()).unwrap();
    assert_eq!(status(Array::find(level)), Status::INVALID_HANDLE);
}

#[test]
fn arrays_end_with_their_context() {
    let cuda = Fixture::new();
    let pyramid = lifetime::create_mipmapped_array(&cuda.context, shape([4, 0, 0], PLAIN), 2).unwrap();
    lifecycle::destroy(cuda.context.handle()).unwrap();
    assert!(MipmappedArray::find(pyramid.handle()).is_err());
    assert!(Array::find(pyramid.level(0).unwrap().handle()).is_err());
}
