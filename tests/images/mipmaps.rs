//! The choice among levels, and their places.

use approx::assert_abs_diff_eq;
use ptxvk_translator::texture::{Cube, Descriptor, Element, Filter, Mipmaps};

use super::probe::{Probe, RESULTS, bits, counting};

fn pyramid(width: u32, height: u32, adjust: impl FnOnce(&mut Mipmaps)) -> Descriptor {
    let mut image = Descriptor::new(width, height, 1, Element::F32);
    let mut mipmaps = Mipmaps::new(image.most_levels());
    adjust(&mut mipmaps);
    image.mipmaps = Some(mipmaps);
    image.normalized_coordinates = true;
    image
}

fn blended(mipmaps: &mut Mipmaps) {
    mipmaps.filter = Filter::Linear;
}

/// Texels that hold the number of their level, from the texels in each.
fn numbered(counts: &[usize]) -> Vec<f32> {
    counts.iter().enumerate().flat_map(|(level, &count)| vec![level as f32; count]).collect()
}

#[test]
fn a_named_level_is_biased_clamped_and_blended() {
    let probe = Probe::new(&format!("tex.level.2d.v4.f32.f32 {RESULTS}, [image, {{0.5, 0.5}}], %r0;"));
    let texels = numbered(&[16, 4, 2, 1]);
    let levels: [&[f32]; 7] = [&[-1.0], &[0.25], &[1.0], &[1.75], &[3.0], &[1e9], &[f32::NAN]];
    let found = |image| probe.reds(image, &texels, &levels);
    assert_eq!(found(pyramid(8, 2, |_| ())), [0.0, 0.0, 1.0, 2.0, 3.0, 3.0, 0.0]);
    assert_eq!(found(pyramid(8, 2, blended)), [0.0, 0.25, 1.0, 1.75, 3.0, 3.0, 0.0]);
    let narrowed = pyramid(8, 2, |mipmaps| {
        blended(mipmaps);
        mipmaps.bias = -128;
        mipmaps.lowest = 64;
        mipmaps.highest = 704;
    });
    assert_eq!(found(narrowed), [0.25, 0.25, 0.5, 1.25, 2.5, 2.75, 0.25]);
    assert_eq!(found(Descriptor::new(8, 2, 1, Element::F32)), [0.0; 7]);
}

#[test]
fn levels_follow_one_another_with_all_their_layers() {
    let texels = bits(&counting(200));
    let first =
        |results: Vec<[u32; 4]>| results.iter().map(|words| f32::from_bits(words[0])).collect::<Vec<_>>();

    // 5 by 3, 2 by 1 and 1 by 1, twice each.
    let layered =
        Probe::new(&format!("tex.level.a2d.v4.f32.s32 {RESULTS}, [image, {{%r0, %r1, %r2, %r2}}], %r3;"));
    let mut image = pyramid(5, 3, |_| ());
    image.layers = 2;
    let threads = [vec![1, 4, 2, 0], vec![0, 0, 0, 1], vec![1, 1, 0, 1], vec![1, 9, 9, 2]];
    assert_eq!(first(layered.words(image, &texels, &threads)), [29.0, 30.0, 33.0, 35.0]);

    // 2 by 3 by 4, 1 by 1 by 2 and 1 by 1 by 1.
    let solid =
        Probe::new(&format!("tex.level.3d.v4.f32.s32 {RESULTS}, [image, {{%r0, %r1, %r2, %r2}}], %r3;"));
    let mut image = pyramid(2, 3, |mipmaps| mipmaps.levels = 3);
    image.depth = 4;
    let threads = [vec![1, 2, 3, 0], vec![0, 0, 1, 1], vec![0, 0, 0, 2]];
    assert_eq!(first(solid.words(image, &texels, &threads)), [23.0, 25.0, 26.0]);
}

#[test]
fn the_longer_gradient_chooses_the_level() {
    let probe = Probe::new(&format!(
        "tex.grad.2d.v4.f32.f32 {RESULTS}, [image, {{0.5, 0.5}}], {{%r0, %r1}}, {{%r2, %r3}};"
    ));
    let texels = numbered(&[128, 32, 8, 2, 1]);
    let gradients: [&[f32]; 5] = [
        &[0.0, 0.0, 0.0, 0.0],
        &[0.25, 0.0, 0.0, 0.125],
        &[0.0625, 0.0, 0.0, -1.0],
        &[3.0 / 16.0, 4.0 / 8.0, 0.0, 0.0],
        &[f32::INFINITY, 0.0, 0.0, 0.0],
    ];
    let found = probe.reds(pyramid(16, 8, blended), &texels, &gradients);
    assert_abs_diff_eq!(found[..], [0.0, 2.0, 3.0, 5_f32.log2(), 4.0][..], epsilon = 1.0 / 256.0);
}

#[test]
fn a_gradient_on_a_cube_counts_across_its_face() {
    let probe = Probe::new(&format!(
        "tex.grad.cube.v4.f32.f32 {RESULTS}, [image, {{%r0, %r1, %r2, %r2}}], {{%r3, %r4, %r5, %r5}}, {{0.0, 0.0, 0.0, 0.0}};"
    ));
    let mut image = pyramid(8, 8, blended);
    image.layers = 6;
    image.cube = Some(Cube::new(false));
    // Half of a face, from near and from far; and a step along the direction itself.
    let threads: [&[f32]; 3] =
        [&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0], &[0.0, -4.0, 0.0, 0.0, 0.0, 4.0], &[1.0, 2.0, 4.0, 1.0, 2.0, 4.0]];
    assert_eq!(probe.reds(image, &numbered(&[384, 96, 24, 6]), &threads), [2.0, 2.0, 0.0]);
}

#[test]
fn queries_know_the_levels() {
    let probe = Probe::new(
        "txq.level.width.b32 %r12, [image], %r0; txq.level.height.b32 %r13, [image], %r0;
        txq.num_mipmap_levels.b32 %r14, [image]; txq.num_samples.b32 %r15, [image];",
    );
    let threads = [vec![0], vec![1], vec![2], vec![40]];
    let found = probe.words(pyramid(11, 3, |_| ()), &[], &threads);
    assert_eq!(found, [[11, 3, 4, 0], [5, 1, 4, 0], [2, 1, 4, 0], [1, 1, 4, 0]]);
    assert_eq!(probe.words(Descriptor::new(11, 3, 1, Element::F32), &[], &threads), [[11, 3, 0, 0]; 4]);
}
