//! What texture and surface objects read, and what is refused of them.

use abi::textures::array::{ArrayDescription, ArrayFlags};
use abi::textures::format::ArrayFormat;
use abi::textures::resource::Resource;
use abi::textures::sampling::{AddressMode, FilterMode, Sampling, SamplingFlags};
use abi::{Handle, Raw, Status};
use approx::assert_relative_eq;
use ptxvk_cuda_core::textures::lifetime;
use ptxvk_cuda_core::textures::object::{SurfaceObject, TextureObject};

use super::kit::{self, OUT, Reader, channels, clamped, counting, normalized, shape};
use crate::support::{Fixture, Gate, status};

fn texture(cuda: &Fixture, resource: Resource, sampling: Sampling) -> u64 {
    TextureObject::create(&cuda.context, resource, sampling, None).unwrap()
}

fn read_2d(cuda: &Fixture) -> Reader {
    Reader::new(cuda, &format!("tex.2d.v4.f32.f32 {OUT}, [%object, {{%x, %y}}];"))
}

#[test]
fn an_array_is_filtered_and_addressed_as_described() {
    let cuda = Fixture::new();
    let reader = read_2d(&cuda);
    let array = Resource::Array(counting(&cuda, shape([4, 2, 0], ArrayFlags::empty()), 0));
    let at = |sampling, point: [f32; 2]| reader.red(&cuda, texture(&cuda, array, sampling), &point);
    assert_eq!(at(clamped(), [9.0, 1.5]), 7.0);
    assert_eq!(at(Sampling { filter: FilterMode::Linear.into(), ..clamped() }, [1.0, 1.0]), 2.5);
    let repeating = |mode| kit::sampling(mode, SamplingFlags::NORMALIZED_COORDINATES);
    assert_eq!(at(repeating(AddressMode::Wrap), [1.1, 0.0]), 0.0);
    assert_eq!(at(repeating(AddressMode::Mirror), [1.1, 0.0]), 3.0);
    let border = [2.5, 0.0, 0.0, 0.0].map(f32::to_bits);
    assert_eq!(at(Sampling { border, ..repeating(AddressMode::Border) }, [1.1, 0.0]), 2.5);
}

#[test]
fn three_dimensions_and_cubes_are_read() {
    let cuda = Fixture::new();
    let solid = Resource::Array(counting(&cuda, shape([2, 2, 2], ArrayFlags::empty()), 0));
    let blended = Sampling { filter: FilterMode::Linear.into(), ..clamped() };
    let reader = Reader::new(&cuda, &format!("tex.3d.v4.f32.f32 {OUT}, [%object, {{%x, %y, %z, %z}}];"));
    assert_eq!(reader.red(&cuda, texture(&cuda, solid, blended), &[1.0, 1.0, 1.0]), 3.5);

    let cube = Resource::Array(counting(&cuda, shape([1, 1, 6], ArrayFlags::CUBEMAP), 0));
    let reader = Reader::new(&cuda, &format!("tex.cube.v4.f32.f32 {OUT}, [%object, {{%x, %y, %z, %z}}];"));
    let on_edge = [1.0, 0.0, -1.0];
    assert_eq!(reader.red(&cuda, texture(&cuda, cube, blended), &on_edge), 5.0);
    let seamless = Sampling { flags: SamplingFlags::SEAMLESS_CUBEMAP, ..blended };
    assert_eq!(reader.red(&cuda, texture(&cuda, cube, seamless), &on_edge), 2.5);
}

#[test]
fn flags_and_formats_decide_how_bytes_are_read() {
    let cuda = Fixture::new();
    let reader = read_2d(&cuda);
    let read = |format, flags| {
        let description =
            ArrayDescription { channels: channels(format, 4), ..shape([1, 1, 0], ArrayFlags::empty()) };
        let array = lifetime::create_array(&cuda.context, description).unwrap().handle();
        kit::write(&cuda, &kit::memory_of(&cuda, array), &[51; 4]);
        reader.words(&cuda, texture(&cuda, Resource::Array(array), Sampling { flags, ..clamped() }), &[])
    };
    let fifths = [0.2_f32.to_bits(); 4];
    assert_eq!(read(ArrayFormat::Unsigned8, SamplingFlags::empty()), fifths);
    assert_eq!(read(ArrayFormat::Unsigned8, SamplingFlags::READ_AS_INTEGER), [51; 4]);
    assert_eq!(read(ArrayFormat::Unorm8x4, SamplingFlags::READ_AS_INTEGER), fifths);
    let [red, .., alpha] = read(ArrayFormat::Unsigned8, SamplingFlags::SRGB).map(f32::from_bits);
    assert_relative_eq!(red, (0.255_f32 / 1.055).powf(2.4), max_relative = 1e-5);
    assert_eq!(alpha, 0.2);
}

#[test]
fn linear_memory_has_zeros_past_its_end_and_pitched_memory_skips_its_padding() {
    let cuda = Fixture::new();
    let memory = kit::linear(&cuda, 16);
    let (pointer, channels) = (memory.address(), channels(ArrayFormat::Float, 1));
    let ignored = Sampling {
        border: [1; 4],
        filter: Raw::new(9),
        ..kit::sampling(AddressMode::Border, SamplingFlags::empty())
    };
    let linear = texture(&cuda, Resource::Linear { pointer, channels, bytes: 14 }, ignored);
    let fetch = Reader::new(&cuda, &format!("tex.1d.v4.f32.s32 {OUT}, [%object, {{%x}}];"));
    assert_eq!([2, 3, u32::MAX].map(|x| fetch.fetch(&cuda, linear, &[x])), [2.0, 0.0, 0.0]);

    let pitched =
        texture(&cuda, Resource::Pitched { pointer, channels, width: 3, height: 2, pitch: 32 }, clamped());
    assert_eq!(read_2d(&cuda).red(&cuda, pitched, &[7.0, 1.0]), 10.0);
}

#[test]
fn levels_are_chosen_within_the_clamps() {
    let cuda = Fixture::new();
    let pyramid = Resource::MipmappedArray(kit::pyramid(&cuda, shape([8, 8, 0], ArrayFlags::empty())));
    let reader = Reader::new(&cuda, &format!("tex.level.2d.v4.f32.f32 {OUT}, [%object, {{0.0, 0.0}}], %x;"));
    let at = |sampling, level| reader.red(&cuda, texture(&cuda, pyramid, sampling), &[level]);
    assert_eq!(at(normalized(), 2.0), 0.0);
    let open = Sampling { highest_level: 99.0, ..normalized() };
    assert_eq!(at(open, 2.25), 200.0);
    assert_eq!(at(Sampling { lowest_level: 1.0, ..open }, 0.0), 100.0);
    assert_eq!(
        at(Sampling { level_filter: FilterMode::Linear.into(), level_bias: -1.0, ..open }, 2.25),
        125.0
    );
}

#[test]
fn a_surface_writes_a_face_of_a_cube_or_a_level_that_a_texture_then_reads() {
    let cuda = Fixture::new();
    let flags = ArrayFlags::CUBEMAP | ArrayFlags::SURFACE_LDST;
    let pyramid = lifetime::create_mipmapped_array(&cuda.context, shape([2, 2, 6], flags), 2).unwrap();
    let surface =
        SurfaceObject::create(&cuda.context, Resource::Array(pyramid.level(1).unwrap().handle())).unwrap();
    Reader::new(&cuda, "sust.b.a2d.b32.trap [%object, {3, 0, 0, 0}], {%x};").red(&cuda, surface, &[4.5]);

    let sampling = Sampling { highest_level: 1.0, ..normalized() };
    let cube = texture(&cuda, Resource::MipmappedArray(pyramid.handle()), sampling);
    let reader =
        Reader::new(&cuda, &format!("tex.level.cube.v4.f32.f32 {OUT}, [%object, {{%x, %y, %z, %z}}], %w;"));
    assert_eq!(reader.red(&cuda, cube, &[0.0, -1.0, 0.0, 1.0]), 4.5);
    assert_eq!(reader.red(&cuda, cube, &[0.0, -1.0, 0.0, 0.0]), 0.0);
}

#[test]
fn mistakes_are_invalid_values() {
    let cuda = Fixture::new();
    let memory = kit::linear(&cuda, 128);
    let (pointer, channels) = (memory.address(), channels(ArrayFormat::Float, 1));
    let create = |resource, sampling| status(TextureObject::create(&cuda.context, resource, sampling, None));
    for resource in [
        Resource::Array(Handle::NULL),
        Resource::MipmappedArray(counting(&cuda, shape([1, 0, 0], ArrayFlags::empty()), 0)),
        Resource::Linear { pointer: 0, channels, bytes: 4 },
        Resource::Linear { pointer: pointer + 4, channels, bytes: 4 },
        Resource::Linear { pointer, channels, bytes: 3 },
        Resource::Linear { pointer, channels, bytes: 516 },
        Resource::Pitched { pointer: pointer + 32, channels, width: 2, height: 2, pitch: 32 },
        Resource::Pitched { pointer, channels, width: 2, height: 2, pitch: 40 },
        Resource::Pitched { pointer, channels, width: 9, height: 2, pitch: 32 },
        Resource::Pitched { pointer, channels, width: 2, height: 0, pitch: 32 },
        Resource::Pitched { pointer, channels, width: 2, height: 17, pitch: 32 },
    ] {
        assert_eq!(create(resource, normalized()), Status::INVALID_VALUE, "{resource:?}");
    }
    let array = Resource::Array(counting(&cuda, shape([2, 2, 0], ArrayFlags::empty()), 0));
    for sampling in [
        Sampling { filter: Raw::new(2), ..clamped() },
        Sampling { address_modes: [Raw::new(4); 3], ..clamped() },
        Sampling { flags: SamplingFlags::from_bits_retain(4), ..clamped() },
        Sampling { flags: SamplingFlags::SEAMLESS_CUBEMAP, ..clamped() },
    ] {
        assert_eq!(create(array, sampling), Status::INVALID_VALUE, "{sampling:?}");
    }
    let pyramid = Resource::MipmappedArray(kit::pyramid(&cuda, shape([2, 2, 0], ArrayFlags::empty())));
    assert_eq!(create(pyramid, clamped()), Status::INVALID_VALUE);
    assert_eq!(status(SurfaceObject::create(&cuda.context, pyramid)), Status::INVALID_VALUE);

    let object = texture(&cuda, array, clamped());
    assert_eq!(status(TextureObject::find(&cuda.context, object).unwrap().view()), Status::INVALID_VALUE);
    assert_eq!(status(SurfaceObject::destroy(&cuda.context, object)), Status::INVALID_VALUE);
    TextureObject::destroy(&cuda.context, object).unwrap();
    assert_eq!(status(TextureObject::destroy(&cuda.context, object)), Status::INVALID_VALUE);
}

#[test]
fn the_null_object_can_be_destroyed() {
    let cuda = Fixture::new();
    assert_eq!(status(TextureObject::destroy(&cuda.context, 0)), Status::SUCCESS);
    assert_eq!(status(SurfaceObject::destroy(&cuda.context, 0)), Status::SUCCESS);
}

#[test]
fn a_queued_launch_outlives_its_texture_and_its_array() {
    let cuda = Fixture::new();
    let reader = read_2d(&cuda);
    let stream = cuda.non_blocking_stream();
    let gate = Gate::hold(&stream);
    let array = counting(&cuda, shape([2, 2, 0], ArrayFlags::empty()), 7);
    let object = texture(&cuda, Resource::Array(array), clamped());
    let pending = reader.queue(&cuda, &stream, object, &[]);
    lifetime::destroy_array(array).unwrap();
    TextureObject::destroy(&cuda.context, object).unwrap();
    texture(&cuda, Resource::Array(counting(&cuda, shape([2, 2, 0], ArrayFlags::empty()), 50)), clamped());
    gate.open();
    assert_eq!(pending.red(), 7.0);
}
