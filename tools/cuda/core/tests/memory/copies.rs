use std::sync::Arc;

use abi::Status;
use abi::memory::allocation::RegisterFlags;
use abi::memory::copy::{CopyAttributes, CopySide, Extent, Memcpy3d, SourceOrder};
use abi::memory::pointer::Location;
use ptxvk_cuda_core::context::Context;
use ptxvk_cuda_core::memory::copy::Copy;
use ptxvk_cuda_core::memory::copying::{self, Form};
use ptxvk_cuda_core::memory::{allocating, batches};
use ptxvk_cuda_core::stream::Stream;

use super::support::{Host, copy, download, on_device, pointer, upload};
use crate::support::{Fixture, Gate, host, status};

const BUFFER_BYTES: usize = 512;

/// Memory of some kind, for a side of a copy.
enum Buffer {
    Host(Host),
    Device(Arc<Context>, u64),
}

impl Buffer {
    /// Pageable memory, then pinned and device memory of each context.
    const KINDS: usize = 5;

    fn new(kind: usize, contexts: &[Arc<Context>; 2], bytes: &[u8]) -> Buffer {
        let context = &contexts[kind % 2];
        match kind {
            0 => Buffer::Host(Host::pageable(bytes)),
            1 | 2 => Buffer::Host(Host::pinned(context, bytes)),
            _ => Buffer::Device(context.clone(), upload(context, bytes)),
        }
    }

    fn side(&self) -> CopySide {
        match self {
            Buffer::Host(host) => host.side(),
            Buffer::Device(_, address) => on_device(*address),
        }
    }

    fn context<'a>(&'a self, otherwise: &'a Arc<Context>) -> &'a Arc<Context> {
        match self {
            Buffer::Host(_) => otherwise,
            Buffer::Device(context, _) => context,
        }
    }

    fn read(&self) -> Vec<u8> {
        match self {
            Buffer::Host(host) => host.read(),
            Buffer::Device(context, address) => download(&Stream::legacy(context), *address, BUFFER_BYTES),
        }
    }
}

/// Puts a box somewhere in a buffer. Half of the gaps are empty.
fn placed(side: CopySide, extent: Extent, random: &mut fastrand::Rng) -> CopySide {
    let mut gap = || if random.bool() { 0 } else { random.u64(0..3) };
    let (x, y, z) = (gap(), gap(), gap());
    CopySide { x, y, z, pitch: x + extent.width + gap(), height: y + extent.height + gap(), ..side }
}

fn indices(side: CopySide, extent: Extent) -> impl Iterator<Item = usize> {
    let rows = (0..extent.depth)
        .flat_map(move |z| (0..extent.height).map(move |y| (side.z + z) * side.height + side.y + y));
    rows.flat_map(move |row| (0..extent.width).map(move |x| (row * side.pitch + side.x + x) as usize))
}

#[test]
fn boxes_are_copied_between_all_kinds_of_memory_by_every_form() {
    let cuda = Fixture::with_devices(2);
    let contexts = [cuda.context.clone(), cuda.context_on(1)];
    let stream = cuda.stream();
    let mut random = fastrand::Rng::with_seed(15);
    for round in 0..Buffer::KINDS * Buffer::KINDS * 12 {
        let source: Vec<_> = (0..BUFFER_BYTES).map(|_| random.u8(1..)).collect();
        let from = Buffer::new(round % Buffer::KINDS, &contexts, &source);
        let to = Buffer::new(round / Buffer::KINDS % Buffer::KINDS, &contexts, &[0; BUFFER_BYTES]);
        let extent = Extent { width: random.u64(1..8), height: random.u64(1..4), depth: random.u64(1..4) };
        let description = Memcpy3d {
            from: placed(from.side(), extent, &mut random),
            to: placed(to.side(), extent, &mut random),
            extent,
        };
        let (to_context, from_context) = (to.context(&cuda.context), from.context(&cuda.context));
        match round % 3 {
            0 => copying::copy_between(&stream, to_context, from_context, &description, Form::Blocking),
            1 => copying::copy_between(&stream, to_context, from_context, &description, Form::Async),
            _ => Copy::between(to_context, from_context, &description).unwrap().run(&stream),
        }
        .unwrap();
        stream.wait().unwrap();

        let mut expected = vec![0; BUFFER_BYTES];
        for (target, origin) in indices(description.to, extent).zip(indices(description.from, extent)) {
            expected[target] = source[origin];
        }
        assert_eq!(to.read(), expected, "{description:?}");
    }
}

#[test]
fn an_async_copy_reads_pinned_memory_in_stream_order_and_pageable_memory_at_once() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let target = upload(&cuda.context, &[0; 3]);
    let sources = [Host::pinned(&cuda.context, &[1]), Host::pageable(&[1]), Host::pageable(&[1])];
    allocating::register(&cuda.context, pointer(sources[1].address), 1, RegisterFlags::empty()).unwrap();
    let gate = Gate::hold(&stream);
    for (offset, source) in (0..).zip(sources) {
        copy(&stream, on_device(target + offset), source.side(), 1, Form::Async).unwrap();
        source.write(&[2]);
    }
    gate.open();
    assert_eq!(download(&stream, target, 3), [2, 2, 1]);
}

#[test]
fn copies_that_the_host_can_see_are_done_when_their_call_returns() {
    let cuda = Fixture::new();
    let stream = cuda.legacy_stream();
    let pinned = || Host::pinned(&cuda.context, &[0]);
    let cases = [
        (pinned(), Host::pageable(&[0]), Form::Blocking),
        (pinned(), pinned(), Form::Blocking),
        (Host::pageable(&[0]), Host::pageable(&[0]), Form::Async),
        (Host::pageable(&[0]), pinned(), Form::Async),
        (pinned(), pinned(), Form::Async),
    ];
    for (to, from, form) in cases {
        host(move || from.write(&[9])).run(&stream).unwrap();
        copy(&stream, to.side(), from.side(), 1, form).unwrap();
        assert_eq!(to.read(), [9]);
    }
    let pageable = Host::pageable(&[0]);
    copy(&stream, pageable.side(), on_device(upload(&cuda.context, &[4])), 1, Form::Async).unwrap();
    assert_eq!(pageable.read(), [4]);
}

#[test]
fn a_blocking_copy_within_a_device_does_not_wait() {
    let cuda = Fixture::new();
    let stream = cuda.legacy_stream();
    let address = upload(&cuda.context, &[1, 2]);
    let gate = Gate::hold(&stream);
    copy(&stream, on_device(address + 1), on_device(address), 1, Form::Blocking).unwrap();
    assert_eq!(download(&cuda.non_blocking_stream(), address, 2), [1, 2]);
    gate.open();
    assert_eq!(download(&stream, address, 2), [1, 1]);
}

#[test]
fn a_copy_that_is_run_again_reaches_pageable_memory_in_stream_order() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let (source, target) = (Host::pageable(&[0]), Host::pageable(&[0]));
    let between = on_device(upload(&cuda.context, &[0]));
    let up = Copy::new(&cuda.context, &Memcpy3d::linear(between, source.side(), 1)).unwrap();
    let down = Copy::new(&cuda.context, &Memcpy3d::linear(target.side(), between, 1)).unwrap();
    for value in [3, 4] {
        let gate = Gate::hold(&stream);
        up.run(&stream).unwrap();
        down.run(&stream).unwrap();
        source.write(&[value]);
        gate.open();
        stream.wait().unwrap();
        assert_eq!(target.read(), [value]);
    }
}

#[test]
fn a_copy_between_devices_keeps_its_streams_order_and_does_not_wait() {
    let cuda = Fixture::with_devices(2);
    let other = cuda.context_on(1);
    let stream = cuda.non_blocking_stream();
    let (near, far) = (upload(&cuda.context, &[1, 0]), upload(&other, &[0]));
    let gate = Gate::hold(&stream);
    let there = Memcpy3d::linear(on_device(far), on_device(near), 1);
    let back = Memcpy3d::linear(on_device(near + 1), on_device(far), 1);
    copying::copy_between(&stream, &other, &cuda.context, &there, Form::Async).unwrap();
    copying::copy_between(&stream, &cuda.context, &other, &back, Form::Async).unwrap();
    assert_eq!(download(&Stream::legacy(&other), far, 1), [0]);
    gate.open();
    assert_eq!(download(&stream, near, 2), [1, 1]);
}

#[test]
fn overlapping_ranges_are_copied_as_if_through_a_third() {
    let cuda = Fixture::new();
    let stream = cuda.legacy_stream();
    let address = upload(&cuda.context, &[1, 2, 3, 4]);
    copy(&stream, on_device(address + 1), on_device(address), 3, Form::Blocking).unwrap();
    assert_eq!(download(&stream, address, 4), [1, 1, 2, 3]);
}

#[test]
fn a_start_beyond_the_pitch_is_a_plain_offset() {
    let cuda = Fixture::new();
    let target = Host::pageable(&[0; 4]);
    let from = CopySide { x: 3, pitch: 2, ..on_device(upload(&cuda.context, &[1, 2, 3, 4, 5, 6, 7])) };
    let to = CopySide { pitch: 2, ..target.side() };
    let extent = Extent { width: 2, height: 2, depth: 1 };
    copying::copy(&cuda.legacy_stream(), &Memcpy3d { from, to, extent }, Form::Blocking).unwrap();
    assert_eq!(target.read(), [4, 5, 6, 7]);
}

#[test]
fn a_unified_pointer_is_told_by_its_value() {
    let cuda = Fixture::new();
    let stream = cuda.legacy_stream();
    let (first, last) = (Host::pageable(&[6]), Host::pageable(&[0]));
    let stops =
        [first.address, upload(&cuda.context, &[0]), Host::pinned(&cuda.context, &[0]).address, last.address];
    for [from, to] in stops.map(pointer).map(CopySide::unified).array_windows() {
        copy(&stream, *to, *from, 1, Form::Blocking).unwrap();
    }
    assert_eq!(last.read(), [6]);
}

#[test]
fn a_box_that_does_not_fit_is_refused_and_an_empty_one_is_not_looked_at() {
    let cuda = Fixture::new();
    let good = CopySide { pitch: 8, height: 2, ..on_device(upload(&cuda.context, &[0; 32])) };
    let partly_registered = Host::pageable(&[0; 64]);
    allocating::register(&cuda.context, pointer(partly_registered.address + 16), 8, RegisterFlags::empty())
        .unwrap();
    let on_host = |address| CopySide { pitch: 8, height: 2, ..CopySide::host(pointer(address)) };
    let extent = Extent { width: 4, height: 2, depth: 2 };
    let check = |to, extent| status(Copy::new(&cuda.context, &Memcpy3d { to, from: good, extent }));
    assert_eq!(check(good, extent), Status::SUCCESS);
    for bad in [
        CopySide { x: 5, ..good },
        CopySide { y: 1, ..good },
        CopySide { z: 1, ..good },
        CopySide { z: u64::MAX, ..good },
        CopySide { pitch: 0, ..good },
        CopySide { height: 0, ..good },
        CopySide { level: 1, ..good },
        CopySide { kind: abi::Raw::new(0), ..good },
        CopySide { device: pointer(partly_registered.address + 32), ..good },
        CopySide { pitch: 1 << 31, ..on_host(partly_registered.address + 32) },
        on_host(0),
        on_host(partly_registered.address),
        on_host(partly_registered.address + 16),
    ] {
        assert_eq!(check(bad, extent), Status::INVALID_VALUE, "{bad:?}");
        assert_eq!(check(bad, Extent::row(0)), Status::SUCCESS);
    }
}

#[test]
fn a_batch_reads_each_source_when_its_attributes_say_and_blames_a_bad_copy() {
    let cuda = Fixture::new();
    let stream = cuda.stream();
    let target = upload(&cuda.context, &[0; 3]);
    let source = Host::pageable(&[1]);
    let copies = [0, 1, 2, 3].map(|offset| Memcpy3d::linear(on_device(target + offset), source.side(), 1));
    let hint = Location::of_device(0);
    let attributes = [SourceOrder::Stream, SourceOrder::DuringCall].map(|order| CopyAttributes {
        order: order.into(),
        from_hint: hint,
        to_hint: hint,
        flags: 0,
    });
    let blamed = |stream, copies, firsts| {
        batches::copy_linear(stream, copies, &attributes, firsts).err().map(|refusal| refusal.index)
    };
    let legacy = cuda.legacy_stream();
    assert_eq!(blamed(&legacy, &copies[..3], &[0, 2]), Some(None));
    assert_eq!(blamed(&stream, &copies[..3], &[0, 3]), Some(None));
    assert_eq!(blamed(&stream, &copies, &[0, 2]), Some(Some(3)));
    assert_eq!(download(&stream, target, 3), [0; 3]);

    let gate = Gate::hold(&stream);
    assert_eq!(blamed(&stream, &copies[..3], &[0, 2]), None);
    source.write(&[2]);
    gate.open();
    assert_eq!(download(&stream, target, 3), [2, 2, 1]);
}
