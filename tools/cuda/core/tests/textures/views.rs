//! Views of arrays.

use abi::textures::array::ArrayFlags;
use abi::textures::format::{ArrayFormat, ViewFormat};
use abi::textures::resource::{Resource, View};
use abi::textures::sampling::{Sampling, SamplingFlags};
use abi::{Raw, Status};
use ptxvk_cuda_core::error::Result;
use ptxvk_cuda_core::textures::object::TextureObject;

use super::kit::{self, OUT, Reader, counting, normalized, shape};
use crate::support::{Fixture, status};

fn of_size([width, height, depth]: [usize; 3]) -> View {
    View { width, height, depth, ..View::default() }
}

fn viewed(cuda: &Fixture, resource: Resource, view: View) -> Result<u64> {
    let flags = SamplingFlags::NORMALIZED_COORDINATES | SamplingFlags::READ_AS_INTEGER;
    let sampling = Sampling { flags, highest_level: 99.0, ..normalized() };
    TextureObject::create(&cuda.context, resource, sampling, Some(view))
}

#[test]
fn the_same_bytes_are_read_in_another_format() {
    let cuda = Fixture::new();
    let array = Resource::Array(counting(&cuda, shape([2, 0, 0], ArrayFlags::empty()), 1));
    let reader = Reader::new(&cuda, &format!("tex.1d.v4.u32.s32 {OUT}, [%object, {{0}}];"));
    let read = |format: ViewFormat| {
        let view = View { format: format.into(), ..of_size([2, 1, 0]) };
        let object = viewed(&cuda, array, view).unwrap();
        assert_eq!(TextureObject::find(&cuda.context, object).unwrap().view().unwrap(), view);
        reader.words(&cuda, object, &[])
    };
    assert_eq!(read(ViewFormat::Unchanged), [0x3f80_0000, 0, 0, 1]);
    assert_eq!(read(ViewFormat::Float1), [0x3f80_0000, 0, 0, 1]);
    assert_eq!(read(ViewFormat::Unsigned16x2), [0, 0x3f80, 0, 1]);
    assert_eq!(read(ViewFormat::Signed8x4), [0, 0, 0xffff_ff80, 0x3f]);
}

#[test]
fn some_layers_or_cubes_become_all_that_there_are() {
    let cuda = Fixture::new();
    let array = Resource::Array(counting(&cuda, shape([2, 2, 5], ArrayFlags::LAYERED), 0));
    let object = viewed(&cuda, array, View { first_layer: 1, last_layer: 2, ..of_size([2, 2, 5]) }).unwrap();
    let reader = Reader::new(&cuda, &format!("tex.a2d.v4.f32.s32 {OUT}, [%object, {{%x, 1, 0, 0}}];"));
    assert_eq!([0, 1, 2].map(|layer| reader.fetch(&cuda, object, &[layer])), [5.0, 9.0, 9.0]);

    let cubes =
        Resource::Array(counting(&cuda, shape([1, 1, 18], ArrayFlags::LAYERED | ArrayFlags::CUBEMAP), 0));
    let object =
        viewed(&cuda, cubes, View { first_layer: 6, last_layer: 17, ..of_size([1, 1, 18]) }).unwrap();
    let reader =
        Reader::new(&cuda, &format!("tex.acube.v4.f32.f32 {OUT}, [%object, {{%x, 0.0, 1.0, 0.0}}];"));
    assert_eq!([0, 1].map(|cube| reader.fetch(&cuda, object, &[cube])), [8.0, 14.0]);
    let part = View { first_layer: 3, last_layer: 8, ..of_size([1, 1, 18]) };
    assert_eq!(status(viewed(&cuda, cubes, part)), Status::INVALID_VALUE);
}

#[test]
fn the_first_level_of_a_view_is_its_level_zero() {
    let cuda = Fixture::new();
    let pyramid = Resource::MipmappedArray(kit::pyramid(&cuda, shape([8, 0, 2], ArrayFlags::LAYERED)));
    let reader = Reader::new(&cuda, &format!("tex.level.a1d.v4.f32.s32 {OUT}, [%object, {{%x, 0}}], %y;"));
    let levels = View { first_level: 1, last_level: 2, last_layer: 1, ..of_size([8, 0, 2]) };
    let object = viewed(&cuda, pyramid, levels).unwrap();
    assert_eq!([0, 1, 2].map(|level| reader.fetch(&cuda, object, &[1, level])), [104.0, 202.0, 202.0]);

    let one_of_each = viewed(&cuda, pyramid, View { first_level: 2, first_layer: 1, ..levels }).unwrap();
    assert_eq!(reader.fetch(&cuda, one_of_each, &[0, 0]), 202.0);
    assert_eq!(status(viewed(&cuda, pyramid, View { first_layer: 1, ..levels })), Status::NOT_SUPPORTED);
}

#[test]
fn a_view_must_fit_its_array() {
    let cuda = Fixture::new();
    let array = Resource::Array(counting(&cuda, shape([4, 2, 0], ArrayFlags::empty()), 0));
    let whole = of_size([4, 2, 0]);
    for view in [
        of_size([2, 2, 0]),
        of_size([4, 1, 0]),
        of_size([4, 2, 2]),
        View { format: ViewFormat::Float2.into(), ..whole },
        View { format: Raw::new(0x23), ..whole },
        View { last_level: 1, ..whole },
        View { last_layer: 1, ..whole },
        View { first_layer: 1, ..whole },
    ] {
        assert_eq!(status(viewed(&cuda, array, view)), Status::INVALID_VALUE, "{view:?}");
    }
    let compressed = View { format: Raw::new(0x19), ..of_size([16, 8, 0]) };
    assert_eq!(status(viewed(&cuda, array, compressed)), Status::NOT_SUPPORTED);

    let memory = kit::linear(&cuda, 4);
    let linear = Resource::Linear {
        pointer: memory.address(),
        channels: kit::channels(ArrayFormat::Float, 1),
        bytes: 16,
    };
    assert_eq!(status(viewed(&cuda, linear, of_size([4, 0, 0]))), Status::INVALID_VALUE);
}
