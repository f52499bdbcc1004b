//! Borders, normalised integers and sRGB.

use approx::assert_relative_eq;
use ptxvk_translator::texture::{AddressMode, Descriptor, Element, Filter};

use super::probe::{Probe, RESULTS, bits};

#[test]
fn the_border_is_read_and_blended() {
    let probe = Probe::new(&format!("tex.1d.v4.f32.f32 {RESULTS}, [image, {{%r0}}];"));
    let mut image = Descriptor::new(2, 1, 4, Element::F32);
    image.sampler.address[0] = AddressMode::Border;
    image.border = [10.0, 20.0, 30.0, 40.0].map(f32::to_bits);
    let texels = bits(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let at = |image, x: f32| probe.words(image, &texels, &[bits(&[x])])[0].map(f32::from_bits);
    assert_eq!(at(image, -0.5), [10.0, 20.0, 30.0, 40.0]);
    assert_eq!(at(image, 1.5), [4.0, 5.0, 6.0, 7.0]);
    image.sampler.filter = Filter::Linear;
    assert_eq!(at(image, 2.0), [7.0, 12.5, 18.0, 23.5]);
    image.sampler.address[0] = AddressMode::Clamp;
    assert_eq!(at(image, 2.0), [4.0, 5.0, 6.0, 7.0]);
}

#[test]
fn the_border_of_integers_is_their_bits() {
    let probe = Probe::new(&format!("tex.2d.v4.s32.s32 {RESULTS}, [image, {{%r0, %r1}}];"));
    let mut image = Descriptor::new(1, 1, 2, Element::S32);
    image.sampler.address = [AddressMode::Border; 3];
    image.border = [7, u32::MAX, 8, 9];
    assert_eq!(probe.words(image, &[1, 2], &[vec![0, 0], vec![0, 1]]), [[1, 2, 0, 1], [7, u32::MAX, 0, 1]]);
}

/// Reads 256 texels of four channels.
fn fetch_all(probe: &Probe, image: Descriptor, texels: &[u32]) -> Vec<[f32; 4]> {
    let threads: Vec<_> = (0..256).map(|x| vec![x]).collect();
    probe.words(image, texels, &threads).into_iter().map(|texel| texel.map(f32::from_bits)).collect()
}

fn fetch() -> Probe {
    Probe::new(&format!("tex.1d.v4.f32.s32 {RESULTS}, [image, {{%r0}}];"))
}

fn normalized(element: Element) -> Descriptor {
    let mut image = Descriptor::new(256, 1, 4, element);
    image.normalized_read = true;
    image
}

#[test]
fn normalised_integers_are_rounded_quotients() {
    let probe = fetch();
    let bytes: Vec<u32> = (0..256).map(|byte| byte * 0x0101_0101).collect();
    for (byte, texel) in (0..=u8::MAX).zip(fetch_all(&probe, normalized(Element::U8), &bytes)) {
        assert_eq!(texel, [f32::from(byte) / 255.0; 4]);
    }
    for (byte, texel) in (0..=u8::MAX).zip(fetch_all(&probe, normalized(Element::S8), &bytes)) {
        assert_eq!(texel, [(f32::from(byte as i8) / 127.0).max(-1.0); 4]);
    }
    // Each length of significand, and both ends of both ranges.
    let halves: Vec<u16> = (0..256_u16).flat_map(|n| [n, n * 257, !n, 0x7f80 + n]).collect();
    let words = bytemuck::pod_collect_to_vec(&halves);
    let unsigned = halves.iter().map(|&half| f32::from(half) / 65535.0);
    assert!(fetch_all(&probe, normalized(Element::U16), &words).concat().into_iter().eq(unsigned));
    let signed = halves.iter().map(|&half| (f32::from(half as i16) / 32767.0).max(-1.0));
    assert!(fetch_all(&probe, normalized(Element::S16), &words).concat().into_iter().eq(signed));
}

#[test]
fn srgb_decodes_colours_and_leaves_alpha() {
    let mut image = normalized(Element::U8);
    image.srgb = true;
    let bytes: Vec<u32> = (0..256).map(|byte| byte * 0x0101_0101).collect();
    let texels = fetch_all(&fetch(), image, &bytes);
    for (byte, [red, green, blue, alpha]) in (0..=u8::MAX).zip(texels.iter().copied()) {
        let encoded = f64::from(byte) / 255.0;
        let linear = if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) };
        assert_relative_eq!(f64::from(red), linear, max_relative = 1e-6);
        assert_eq!([green, blue, alpha], [red, red, f32::from(byte) / 255.0]);
    }
    assert_eq!(texels[255], [1.0; 4]);
}
