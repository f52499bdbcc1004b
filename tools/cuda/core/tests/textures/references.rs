//! Texture and surface references, and when a launch reads them.

use std::sync::Arc;

use abi::textures::array::{ArrayDescription2d, ArrayFlags};
use abi::textures::format::ArrayFormat;
use abi::textures::sampling::{AddressMode, FilterMode, OVERRIDE_FORMAT, SamplingFlags};
use abi::{Handle, Status};
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::modules::module::Module;
use ptxvk_cuda_core::textures::reference::{Setting, SurfaceReference, TextureReference};

use super::kit::{self, OUT, Reader, channels, counting, shape};
use crate::support::{Fixture, Gate, status};

fn reading(cuda: &Fixture, geometry_and_types: &str, operands: &str) -> (Reader, Arc<TextureReference>) {
    let reader = Reader::new(cuda, &format!("tex.{geometry_and_types} {OUT}, {operands};"));
    let image = TextureReference::of_module(reader.function.module(), "image").unwrap();
    (reader, image)
}

fn fetching(cuda: &Fixture) -> (Reader, Arc<TextureReference>) {
    reading(cuda, "1d.v4.f32.s32", "[image, {%x}]")
}

/// An array whose first texel is this.
fn row(cuda: &Fixture, first: u16) -> Handle {
    counting(cuda, shape([4, 0, 0], ArrayFlags::empty()), first)
}

#[test]
fn a_reference_is_found_by_name_and_ends_with_its_module() {
    let cuda = Fixture::new();
    let (reader, image) = fetching(&cuda);
    let module = reader.function.module();
    assert_eq!(TextureReference::of_module(module, "image").unwrap().handle(), image.handle());
    assert_eq!(status(TextureReference::of_module(module, "canvas")), Status::NOT_FOUND);
    assert_eq!(status(SurfaceReference::of_module(module, "image")), Status::NOT_FOUND);
    assert_eq!(status(TextureReference::destroy(image.handle())), Status::INVALID_VALUE);
    Module::unload(module.handle()).unwrap();
    assert_eq!(status(TextureReference::find(image.handle())), Status::INVALID_VALUE);

    let made = TextureReference::create(&cuda.context).handle();
    TextureReference::destroy(made).unwrap();
    assert_eq!(status(TextureReference::destroy(made)), Status::INVALID_VALUE);
}

#[test]
fn linear_memory_is_bound_from_an_aligned_address_in_the_latest_format() {
    let cuda = Fixture::new();
    let (reader, image) = fetching(&cuda);
    let memory = kit::linear(&cuda, 100);
    assert_eq!(reader.fetch(&cuda, 0, &[3]), 0.0);

    let pointer = memory.address() + 264;
    assert_eq!(status(image.bind_linear(&cuda.context, pointer, 16, false)), Status::INVALID_VALUE);
    assert_eq!(image.bind_linear(&cuda.context, pointer, 16, true).unwrap(), 8);
    assert_eq!(image.address().unwrap(), pointer - 8);
    assert_eq!([2, 5, 6].map(|x| reader.fetch(&cuda, 0, &[x])), [66.0, 69.0, 0.0]);
    image.set_channels(channels(ArrayFormat::Float, 2)).unwrap();
    assert_eq!(reader.fetch(&cuda, 0, &[2]), 68.0);

    image.bind_linear(&cuda.context, memory.address(), 1 << 20, false).unwrap();
    assert_eq!([49, 50].map(|x| reader.fetch(&cuda, 0, &[x])), [98.0, 0.0]);
    assert_eq!(
        status(image.bind_linear(&cuda.context, memory.address(), 1 << 40, false)),
        Status::INVALID_VALUE
    );
    image.bind_linear(&cuda.context, 0, 0, false).unwrap();
    assert_eq!(reader.fetch(&cuda, 0, &[3]), 0.0);
}

#[test]
fn each_binding_supersedes_the_last_and_keeps_the_settings() {
    let cuda = Fixture::new();
    let (reader, image) = reading(&cuda, "level.2d.v4.f32.f32", "[image, {%x, %y}], %z");
    let bound = || [status(image.array()), status(image.mipmapped_array()), status(image.address())];
    let (yes, no) = (Status::SUCCESS, Status::INVALID_VALUE);
    assert_eq!(bound(), [no, no, no]);
    image.set(Setting::Flags(SamplingFlags::NORMALIZED_COORDINATES)).unwrap();
    image.set(Setting::AddressMode { dimension: 0, mode: AddressMode::Border }).unwrap();
    image.set(Setting::Border([9.5_f32.to_bits(); 4])).unwrap();

    let array = counting(&cuda, shape([2, 2, 0], ArrayFlags::empty()), 10);
    assert_eq!(status(image.bind_array(array, 0)), no);
    image.bind_array(array, OVERRIDE_FORMAT).unwrap();
    assert_eq!(bound(), [yes, no, no]);
    assert_eq!(reader.red(&cuda, 0, &[0.75, 2.0]), 13.0);
    assert_eq!(reader.red(&cuda, 0, &[2.0, 0.75]), 9.5);
    image.set(Setting::Filter(FilterMode::Linear)).unwrap();
    assert_eq!(reader.red(&cuda, 0, &[0.5, 0.5]), 11.5);

    let memory = kit::linear(&cuda, 16);
    let plane = ArrayDescription2d { width: 2, height: 2, channels: channels(ArrayFormat::Float, 1) };
    assert_eq!(status(image.bind_pitched(&cuda.context, plane, memory.address(), 8)), no);
    assert_eq!(status(image.bind_pitched(&cuda.context, plane, memory.address() + 4, 32)), no);
    image.bind_pitched(&cuda.context, plane, memory.address(), 32).unwrap();
    assert_eq!(bound(), [no, no, yes]);
    assert_eq!(reader.red(&cuda, 0, &[0.5, 0.5]), 4.5);

    image.bind_mipmapped_array(kit::pyramid(&cuda, plane.into()), OVERRIDE_FORMAT).unwrap();
    image.set(Setting::LevelRange { lowest: 0.0, highest: 1.0 }).unwrap();
    assert_eq!(bound(), [no, yes, no]);
    assert_eq!(reader.red(&cuda, 0, &[0.5, 0.5, 1.0]), 100.0);
    assert_eq!(status(image.set(Setting::AddressMode { dimension: 3, mode: AddressMode::Wrap })), no);
}

#[test]
fn a_surface_reference_needs_an_array_that_was_made_for_it() {
    let cuda = Fixture::new();
    let reader = Reader::new(
        &cuda,
        "suld.b.1d.b32.trap {%r0}, [canvas, {4}]; sust.b.1d.b32.trap [canvas, {4}], {%x};",
    );
    let canvas = SurfaceReference::of_module(reader.function.module(), "canvas").unwrap();
    assert_eq!(status(canvas.array()), Status::INVALID_VALUE);
    assert_eq!(status(canvas.bind_array(row(&cuda, 0), 0)), Status::INVALID_VALUE);
    let array = counting(&cuda, shape([4, 0, 0], ArrayFlags::SURFACE_LDST), 20);
    assert_eq!(status(canvas.bind_array(array, 1)), Status::INVALID_VALUE);
    canvas.bind_array(array, 0).unwrap();
    assert_eq!(canvas.array().unwrap(), array);
    assert_eq!([1.5, 2.5].map(|stored| reader.red(&cuda, 0, &[stored])), [21.0, 1.5]);
}

#[test]
fn a_launch_reads_what_was_bound_when_it_was_queued_on_any_stream() {
    let cuda = Fixture::new();
    let (reader, image) = fetching(&cuda);
    let streams = [cuda.non_blocking_stream(), cuda.non_blocking_stream(), cuda.non_blocking_stream()];
    let gate = Gate::hold(&streams[0]);
    let queue = |stream: usize| reader.queue(&cuda, &streams[stream], 0, &[0]);
    let bind = |first| image.bind_array(row(&cuda, first), OVERRIDE_FORMAT).unwrap();
    bind(1);
    let first = queue(0);
    bind(2);
    let second = queue(0);
    bind(3);
    let on_another = queue(1);
    let unchanged = queue(2);
    bind(4);
    gate.open();
    assert_eq!([unchanged, on_another, second, first].map(kit::Pending::red), [3.0, 3.0, 2.0, 1.0]);
}

#[test]
fn streams_that_share_a_binding_stay_independent() {
    let cuda = Fixture::new();
    let (reader, image) = fetching(&cuda);
    image.bind_array(row(&cuda, 5), OVERRIDE_FORMAT).unwrap();
    let held = cuda.non_blocking_stream();
    assert_eq!(reader.queue(&cuda, &held, 0, &[0]).red(), 5.0);
    let gate = Gate::hold(&held);
    let waiting = reader.queue(&cuda, &held, 0, &[1]);
    assert_eq!(reader.queue(&cuda, &cuda.non_blocking_stream(), 0, &[2]).red(), 7.0);
    gate.open();
    assert_eq!(waiting.red(), 6.0);
}
