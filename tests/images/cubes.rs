//! Cubes, and arrays of them.

use ptxvk_reference::forms::Random;
use ptxvk_translator::texture::{AddressMode, Cube, Descriptor, Element, Filter, Mipmaps};
use ptxvk_translator::{Module, Options};

use super::probe::{self, Probe, RESULTS, bits, counting};

fn cubes(side: u32, count: u32) -> Descriptor {
    let mut image = Descriptor::new(side, side, 1, Element::F32);
    image.layers = 6 * count;
    image.cube = Some(Cube::new(count > 1));
    image.normalized_coordinates = true;
    image
}

fn seamless(mut image: Descriptor) -> Descriptor {
    image.cube.as_mut().unwrap().seamless = true;
    image
}

/// Toward a point of a face, whose s and t run from -1 to 1.
fn direction(face: usize, s: f32, t: f32) -> [f32; 3] {
    [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]][face]
}

/// Toward the centre of each texel of a cube, in the order of memory.
fn centres(side: u8) -> Vec<[f32; 3]> {
    let along = move |index| f32::from(2 * index + 1) / f32::from(side) - 1.0;
    let of_face =
        move |face| (0..side * side).map(move |n| direction(face, along(n % side), along(n / side)));
    (0..6).flat_map(of_face).collect()
}

fn plain_read() -> Probe {
    Probe::new(&format!("tex.cube.v4.f32.f32 {RESULTS}, [image, {{%r0, %r1, %r2, %r2}}];"))
}

#[test]
fn a_direction_of_any_length_picks_the_face_and_the_texel() {
    let probe = plain_read();
    for length in [1.0, 1e-30, 3e30] {
        let directions: Vec<_> = centres(3).into_iter().map(|centre| centre.map(|x| x * length)).collect();
        let threads: Vec<_> = directions.iter().map(|direction| &direction[..]).collect();
        assert_eq!(probe.reds(cubes(3, 1), &counting(54), &threads), counting(54));
    }
}

#[test]
fn an_array_of_cubes_counts_whole_cubes() {
    let probe = Probe::new(&format!(
        "tex.acube.v4.f32.f32 {RESULTS}, [image, {{%r3, %r0, %r1, %r2}}]; txq.array_size.b32 %r13, [image];"
    ));
    let threads = [0, 1, 2, u32::MAX].map(|cube| [bits(&[0.0, -1.0, 0.0]), vec![cube]].concat());
    let results = probe.words(cubes(1, 3), &bits(&counting(18)), &threads);
    let found: Vec<_> = results.iter().map(|result| f32::from_bits(result[0])).collect();
    assert_eq!(found, [3.0, 9.0, 15.0, 15.0]);
    assert_eq!(results[0][1], 3);
    assert_eq!(probe.words(cubes(1, 1), &[], &threads)[0][1], 0);
}

#[test]
fn a_gather_reads_four_texels_of_one_face() {
    let probe = Probe::new(&format!("tld4.r.cube.v4.f32.f32 {RESULTS}, [image, {{%r0, %r1, %r2, %r2}}];"));
    let found = probe.words(cubes(2, 1), &bits(&counting(24)), &[bits(&[-2.0, 0.0, 0.0])]);
    assert_eq!(found[0].map(f32::from_bits), [6.0, 7.0, 5.0, 4.0]);
}

/// On an edge, a seamless blend is half of each of the two texels whose centres are nearest in space.
#[test]
fn a_seamless_cube_blends_over_each_edge() {
    let probe = plain_read();
    let mut image = cubes(2, 1);
    image.sampler.filter = Filter::Linear;
    let on_edges = [-0.5, 0.5].into_iter().flat_map(|x| [(x, -1.0), (x, 1.0), (-1.0, x), (1.0, x)]);
    let points: Vec<_> = on_edges.flat_map(|(s, t)| (0..6).map(move |face| direction(face, s, t))).collect();
    let threads: Vec<_> = points.iter().map(|point| &point[..]).collect();
    // No two pairs of these have one sum.
    let texels: Vec<f32> = (0..24).map(|index| (1 << index) as f32).collect();
    let apart = probe.reds(image, &texels, &threads);
    image.sampler.address = [AddressMode::Border; 3];
    let joined = probe.reds(seamless(image), &texels, &threads);
    for (index, point) in points.iter().enumerate() {
        let is_near =
            |centre: &[f32; 3]| (0..3).map(|axis| (centre[axis] - point[axis]).abs()).sum::<f32>() == 0.5;
        let near = centres(2).into_iter().zip(&texels).filter(|(centre, _)| is_near(centre));
        let near: Vec<f32> = near.map(|(_, &texel)| texel).collect();
        assert_eq!(joined[index], f32::midpoint(near[0], near[1]), "at {point:?}");
        assert!(near.contains(&apart[index]), "at {point:?}");
    }
}

#[test]
fn cubes_agree_in_every_mode() {
    use AddressMode::*;
    let mut random = Random(3);
    let at = "[image, {%r3, %r0, %r1, %r2}]";
    let instructions = [
        format!("tld4.g.acube.v4.f32.f32 {RESULTS}, {at};"),
        format!(
            "tex.grad.acube.v4.f32.f32 {RESULTS}, {at}, {{%r4, %r5, %r6, %r6}}, {{%r8, %r9, %r10, %r10}};"
        ),
    ];
    let special = [0.0, -0.0, 1.0, -1.0, 1e-40, f32::INFINITY, f32::NAN];
    for probe in instructions.iter().map(|instruction| Probe::new(instruction)) {
        for round in 0..6 {
            let mut image = cubes([1, 5, 8][round % 3], 2);
            image.channels = 2;
            image.border = [0.25, 0.75, 0.0, 0.0].map(f32::to_bits);
            image.sampler.filter = if round == 2 { Filter::Nearest } else { Filter::Linear };
            image.sampler.address = [(); 3].map(|()| [Wrap, Clamp, Mirror, Border][random.index(4)]);
            let mut mipmaps = Mipmaps::new(image.most_levels());
            mipmaps.filter = Filter::Linear;
            image.mipmaps = Some(mipmaps);
            let mut number = || match special.get(random.index(40)) {
                Some(special) => special.to_bits(),
                None => (random.index(2000) as f32 / 1000.0 - 1.0).to_bits(),
            };
            let thread =
                |index: u32| (0..12).map(|word| if word == 3 { index % 3 } else { number() }).collect();
            let threads: Vec<_> = (0..256).map(thread).collect();
            let results = probe.words(
                if round < 3 { image } else { seamless(image) },
                &bits(&counting(4096)),
                &threads,
            );
            assert!(results.iter().any(|result| *result != results[0]));
        }
    }
}

#[test]
fn what_a_cube_cannot_do_is_refused() {
    let at = "[image, {%r0, %r1, %r2, %r2}]";
    for (instruction, why) in [
        (format!("tex.cube.v4.f32.s32 {RESULTS}, {at};"), "`.s32`"),
        (format!("tex.cube.v4.f32.f32 {RESULTS}, {at}, {{1, 1, 1, 1}};"), "a cube takes no offsets"),
        (format!("tex.cube.v4.f32.f32 {RESULTS}, {at}, %r3;"), "a depth texture"),
        (format!("suld.b.cube.v4.b32.trap {RESULTS}, {at};"), "layers of an `.a2d` surface"),
    ] {
        let module = Module::link(&[("k.ptx", &probe::text(&instruction))]);
        let error = module.and_then(|module| module.translate("k", &Options::default())).err().unwrap();
        assert!(error.to_string().contains(why), "{instruction}: {error}");
    }
}
