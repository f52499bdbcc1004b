//! Runs a tiled matrix product and a reduction in wgpu, and checks both. `tools/dev wgpu` translates them and runs this.
//!
//! Its argument is a folder with what `ptxvk translate --target minimal --emit wgsl --block …` has written.

mod host;

use std::path::PathBuf;

use host::{Argument, Host, Result};

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: wgpu-host FOLDER")?);
    let host = Host::open()?;
    // Small whole numbers make every sum exact, in whatever order it is taken.
    let numbers =
        |count: usize, period: usize| Vec::from_iter((0..count).map(|index| (index % period) as f32));

    const SIDE: usize = 64;
    let (a, b) = (numbers(SIDE * SIDE, 7), numbers(SIDE * SIDE, 5));
    let product = host.upload(&[0.0; SIDE * SIDE]);
    let arguments = [
        Argument::Buffer(&host.upload(&a)),
        Argument::Buffer(&host.upload(&b)),
        Argument::Buffer(&product),
        Argument::Word(SIDE as u32),
    ];
    let tiles = SIDE as u32 / 16;
    host.launch(&folder.join("matmul.wgsl"), [tiles, tiles, 1], &arguments)?;
    let element = |at: usize| (0..SIDE).map(|k| a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE]).sum();
    check("matmul", &host.download(&product)?, (0..SIDE * SIDE).map(element))?;

    const PER_BLOCK: usize = 1024;
    let terms = numbers(5000, 11);
    let blocks = terms.len().div_ceil(PER_BLOCK);
    let sums = host.upload(&vec![0.0; blocks]);
    let arguments =
        [Argument::Buffer(&host.upload(&terms)), Argument::Buffer(&sums), Argument::Word(terms.len() as u32)];
    host.launch(&folder.join("reduction.wgsl"), [blocks as u32, 1, 1], &arguments)?;
    check("reduction", &host.download(&sums)?, terms.chunks(PER_BLOCK).map(|part| part.iter().sum()))
}

fn check(name: &str, results: &[f32], expected: impl Iterator<Item = f32>) -> Result<()> {
    if !expected.eq(results.iter().copied()) {
        return Err(format!("{name} is wrong").into());
    }
    println!("{name} is right");
    Ok(())
}
