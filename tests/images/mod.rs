//! Textures and surfaces of every geometry, against the interpreter and against known values.

mod colours;
mod cubes;
mod mipmaps;
mod probe;
mod stored;

use crate::support::both::{Trial, kernel};
use ptxvk_reference::forms::Random;
use ptxvk_translator::description::ThreadForm::Direct;
use ptxvk_translator::texture::{AddressMode, Descriptor, Element, Filter};

/// The texels come first in the data, and then each thread's coordinates and its results.
const TEXEL_WORDS: usize = 1024;
const THREADS: usize = 128;

/// Each with its coordinates, which are `%r0` to `%r2` with the layer in `%r3`.
const GEOMETRIES: [(&str, &str); 5] = [
    ("1d", "{%r0}"),
    ("2d", "{%r0, %r1}"),
    ("3d", "{%r0, %r1, %r2, %r2}"),
    ("a1d", "{%r3, %r0}"),
    ("a2d", "{%r3, %r0, %r1, %r1}"),
];

fn trial(kind: &str, instruction: &str) -> Trial {
    let body = format!(
        "mad.wide.u32 %d0, %t, 32, %data; ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%d0+4096]; {instruction}
        st.global.v4.b32 [%d0+4112], {{%r4, %r5, %r6, %r7}}; ret;"
    );
    Trial::new(
        &[&kernel(&format!(".global .{kind} image;"), &body)],
        THREADS as u32,
        vec![0; TEXEL_WORDS + 8 * THREADS],
    )
}

fn image(geometry: &str, channels: u32, element: Element) -> Descriptor {
    let mut image = Descriptor::new(5, if geometry.ends_with("1d") { 1 } else { 4 }, channels, element);
    (image.depth, image.layers) =
        (if geometry == "3d" { 3 } else { 1 }, if geometry.starts_with('a') { 3 } else { 0 });
    image.pitch = Some(96);
    image
}

#[test]
fn textures_agree_in_every_mode() {
    use AddressMode::*;
    let mut random = Random(1);
    let reads = GEOMETRIES.map(|(geometry, at)| {
        (geometry, format!("tex.{geometry}.v4.f32.f32 {{%r4, %r5, %r6, %r7}}, [image, {at}];"))
    });
    let others = [
        ("2d", "tld4.g.2d.v4.f32.f32 {%r4, %r5, %r6, %r7}, [image, {%r0, %r1}], {-2, 1};".to_owned()),
        ("2d", "cvt.rzi.s32.f32 %r0, %r0; cvt.rzi.s32.f32 %r1, %r1; tex.2d.v4.f32.s32 {%r4, %r5, %r6, %r7}, [image, {%r0, %r1}];".to_owned()),
        ("a2d", "txq.width.b32 %r4, [image]; txq.array_size.b32 %r5, [image]; txq.addr_mode_1.b32 %r6, [image]; txq.channel_data_type.b32 %r7, [image];".to_owned()),
    ];
    for (geometry, instruction) in reads.into_iter().chain(others) {
        let mut trial = trial("texref", &instruction);
        for round in 0..12 {
            let element = [Element::F32, Element::U8, Element::S16][round % 3];
            let mut image = image(geometry, [1, 2, 4][random.index(3)], element);
            (image.normalized_read, image.normalized_coordinates) = (element != Element::F32, round % 2 == 0);
            image.sampler.filter = if round < 8 { Filter::Linear } else { Filter::Nearest };
            image.sampler.address = [(); 3].map(|()| [Wrap, Clamp, Mirror, Border][random.index(4)]);
            image.border = [(); 4].map(|()| (random.index(9) as f32 / 8.0).to_bits());
            image.srgb = element == Element::U8 && round > 3;
            let scale = if image.normalized_coordinates { 1.5 } else { 6.0 };
            trial
                .data
                .iter_mut()
                .for_each(|word| *word = ((random.index(1500) as f32 / 1000.0 - 0.3) * scale).to_bits());
            trial.data[TEXEL_WORDS + 3..]
                .iter_mut()
                .step_by(8)
                .for_each(|layer| *layer = random.index(4) as u32);
            trial.image = Some(image);
            trial.agreed(&[Direct], &format!("{instruction} {image:?}")).unwrap();
        }
    }
}

#[test]
fn surfaces_agree_inside_and_outside() {
    for (geometry, at) in GEOMETRIES {
        for (instruction, step) in [
            (
                format!(
                    "suld.b.{geometry}.v2.b16.clamp {{%r4, %r5}}, [image, {at}]; suq.height.b32 %r6, [image];"
                ),
                4,
            ),
            (format!("sust.b.{geometry}.b32.zero [image, {at}], {{%t}};"), 4),
            (
                format!("mul.lo.u32 %r4, %t, 999; sust.p.{geometry}.v2.b32.zero [image, {at}], {{%r4, %t}};"),
                1,
            ),
            (format!("sured.b.add.{geometry}.u32.clamp [image, {at}], %t;"), 4),
        ] {
            let (mut trial, mut random) = (trial("surfref", &instruction), Random(2));
            trial.data.fill_with(|| random.below(u64::MAX) as u32);
            // No two threads have the same place, whichever coordinates count.
            for (t, place) in (0_i32..).zip(trial.data[TEXEL_WORDS..].chunks_mut(8)) {
                let (x, rest) = if geometry == "1d" { (t, 0) } else { (t % 7, t / 7) };
                let (y, z) = match geometry {
                    "3d" | "a2d" => (rest % 5, rest / 5),
                    _ => (rest, rest),
                };
                place[..4].copy_from_slice(&[(x - 1) * step, y - 1, z, z].map(|index| index as u32));
            }
            trial.image = Some(image(geometry, 2, Element::U16));
            let words = trial.agreed(&[Direct], &instruction).unwrap().0;
            assert_ne!(words, trial.data);
        }
    }
    let mut outside =
        trial("surfref", "setp.ne.u32 %p0, %t, 0; @%p0 ret; suld.b.1d.b32.trap {%r4}, [image, {20}];");
    outside.image = Some(image("1d", 2, Element::U16));
    assert!(outside.agreed(&[Direct], "trap").unwrap_err().contains("outside a surface"));
}
