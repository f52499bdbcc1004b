//! Adds to a buffer on two streams, through cudarc.

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

fn main() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    let add = context.load_module(Ptx::from_src(include_str!("../kernels.ptx")))?.load_function("add")?;
    let streams = [context.default_stream(), context.new_stream()?];
    let mut numbers = streams[0].clone_htod(&Vec::from_iter(0..64_u32))?;
    let shape = LaunchConfig { grid_dim: (3, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    for (stream, amount) in streams.iter().zip([10_u32, 1000]) {
        // SAFETY: the kernel takes a pointer to a number for each thread, and an amount.
        unsafe { stream.launch_builder(&add).arg(&mut numbers).arg(&amount).launch(shape) }?;
    }
    let mut copy = streams[0].alloc_zeros::<u32>(65)?;
    streams[0].memcpy_dtod(&numbers, &mut copy.slice_mut(1..))?;
    assert_eq!(streams[1].clone_dtoh(&copy)?, Vec::from_iter([0].into_iter().chain(3030..3094)));
    println!("ok");
    Ok(())
}
