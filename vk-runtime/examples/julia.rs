//! Draws a Julia set on the device, checks every pixel against the CPU, and writes it to the PNG file that is
//! named. The iteration is chaotic, so one wrong rounding would show.
//!
//! Beside the picture it stores the kernel as any Vulkan host could launch it.

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;

use ptxvk_runtime::translator::{Module, Options};
use ptxvk_runtime::{Device, Shape};

const PTX: &str = include_str!("julia.ptx");

const WIDTH: u32 = 768;
const HEIGHT: u32 = 432;
const PIXEL: f32 = 3.3 / WIDTH as f32;
const C: (f32, f32) = (-0.8, 0.156);

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).unwrap_or("julia.png".into()));
    let stored = Module::parse("julia.ptx", PTX)?.translate("julia", &Options::default())?;
    fs::write(path.with_extension("spv"), bytemuck::cast_slice(&stored.spirv))?;
    fs::write(path.with_extension("json"), stored.description.to_json())?;

    let device = Device::open()?;
    let kernel = device.load_ptx("julia.ptx", PTX)?.kernel("julia")?;
    let (buffer, mut stream) = (device.allocate((WIDTH * HEIGHT).into())?, device.stream()?);
    let shape = Shape::new([WIDTH / 16, HEIGHT / 8, 1], [16, 8, 1]);
    stream.launch(&kernel, shape, &[(&buffer).into(), PIXEL.into(), C.0.into(), C.1.into()])?;
    let counts: Vec<u8> = stream.read(&buffer)?;

    let wrong =
        (0..).zip(&counts).filter(|&(index, &count)| count != steps(index % WIDTH, index / WIDTH)).count();
    if wrong > 0 {
        return Err(format!("{wrong} pixels differ from the CPU's").into());
    }
    let mut encoder = png::Encoder::new(File::create(&path)?, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..=255).flat_map(colour).collect::<Vec<_>>());
    encoder.write_header()?.write_image_data(&counts)?;
    println!(
        "all {} pixels from {} equal the CPU's; wrote {}",
        counts.len(),
        device.info().name,
        path.display()
    );
    Ok(())
}

fn steps(x: u32, y: u32) -> u8 {
    let (mut re, mut im) =
        ((x as f32 - WIDTH as f32 / 2.0) * PIXEL, (y as f32 - HEIGHT as f32 / 2.0) * PIXEL);
    let escapes = |_: &u8| {
        (re, im) = (re.mul_add(re, C.0) - im * im, (re + re).mul_add(im, C.1));
        re.mul_add(re, im * im) >= 4.0
    };
    (1..255).find(escapes).unwrap_or(255)
}

fn colour(count: u8) -> [u8; 3] {
    let level = f32::from(count) / 255.0;
    [level.powf(0.9), level.powf(0.6), (level.powf(0.35) * (1.0 - 0.5 * level * level))]
        .map(|part| (255.0 * part) as u8)
}
