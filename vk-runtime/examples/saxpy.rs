//! Launches a kernel through the library.

use ptxvk_runtime::{Device, Error, Shape};

fn main() -> Result<(), Error> {
    let device = Device::open()?;
    let saxpy = device.load_ptx("saxpy.ptx", include_str!("saxpy.ptx"))?.kernel("saxpy")?;
    let (x, y) = (device.allocate(16)?, device.allocate(16)?);

    let mut stream = device.stream()?;
    stream.write(&x, &[1.0_f32, 2.0, 3.0, 4.0])?;
    stream.write(&y, &[0.5_f32; 4])?;
    stream.launch(
        &saxpy,
        Shape::linear(1, 64),
        &[4_u32.into(), 10.0_f32.into(), (&x).into(), (&y).into()],
    )?;
    let result: Vec<f32> = stream.read(&y)?;

    assert_eq!(result, [10.5, 20.5, 30.5, 40.5]);
    println!("{result:?} on {}", device.info().name);
    Ok(())
}
