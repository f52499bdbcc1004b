//! The host side: whether the host and the device work at the same time, and what the driver library adds to a launch.

use std::ffi::{CString, c_char, c_void};
use std::hint::black_box;
use std::process::Command;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libloading::Library;
use ptxvk_bench::Result;
use ptxvk_bench::table::Table;
use ptxvk_bench::workloads::SAXPY;
use ptxvk_runtime::{Buffer, Device, Kernel, Shape, Stream};

use crate::costs::{LAUNCHES, over_bare_dispatches};
use crate::{ROUNDS, open_device};

/// Set in the process that measures.
const INNER: &str = "PTXVK_BENCH_HOST";

/// About how long the device, and the host, work in each turn of the loop.
const TURN: Duration = Duration::from_millis(5);
const TURNS: u32 = 20;

/// Each thread takes 4,096 dependent steps.
const BUSY: &str = "
    .version 7.0
    .target sm_70
    .address_size 64
    .entry busy(.param .u64 out) {
        .reg .u64 %out;
        .reg .u32 %x, %step;
        .reg .pred %again;
        ld.param.u64 %out, [out];
        mov.u32 %x, %tid.x;
        mov.u32 %step, 0;
    again:
        mad.lo.u32 %x, %x, %x, %step;
        add.u32 %step, %step, 1;
        setp.lt.u32 %again, %step, 4096;
        @%again bra again;
        red.global.xor.b32 [%out], %x;
    }";

pub fn run() -> Result<()> {
    if std::env::var_os(INNER).is_none() {
        return run_under_exec();
    }
    let device = open_device()?;
    let mut busy = Busy::new(&device)?;
    let mut table = Table::new(["measure", "ratio"]);
    table.push([
        "a loop that launches and computes for equal times, over the slower of the two alone",
        &format!("{:.2}", overlap(&mut busy)?),
    ]);
    table.push([
        "`cuLaunchKernel` in a batch of 1,000, over a shader's dispatch with its bindings and a barrier",
        &format!("{:.2}", cuda_launches(&device)?),
    ]);
    table.push([
        "an allocation of 1 MiB and its free while kernels run, over the time that those have left",
        &format!("{:.5}", allocation(&device, &mut busy)?),
    ]);
    println!("{table}");
    Ok(())
}

/// Runs this program again, with our driver library, and with lavapipe on one thread so that the host has a core left.
fn run_under_exec() -> Result<()> {
    let program = std::env::current_exe()?;
    let mut command = Command::new(program.with_file_name("ptxvk"));
    command.args(["exec", "--"]).arg(&program).arg("--host").env(INNER, "").env("LP_NUM_THREADS", "1");
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("the measurement has ended with {status}").into()) }
}

/// A launch that takes the device about a turn.
struct Busy {
    kernel: Kernel,
    out: Buffer,
    stream: Stream,
    blocks: u32,
}

impl Busy {
    fn new(device: &Device) -> Result<Busy> {
        let kernel = device.load_ptx("busy", BUSY)?.kernel("busy")?;
        let mut busy = Busy { kernel, out: device.allocate(4)?, stream: device.stream()?, blocks: 1 };
        while best_time(|| busy.launch().and_then(|()| busy.wait()))? < TURN {
            busy.blocks *= 2;
        }
        Ok(busy)
    }

    fn launch(&mut self) -> Result<()> {
        Ok(self.stream.launch(&self.kernel, Shape::linear(self.blocks, 64), &[(&self.out).into()])?)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.stream.wait()?)
    }
}

fn best_time(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let mut best = Duration::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed());
    }
    Ok(best)
}

fn compute(steps: u64) {
    black_box((0..steps).fold(1, |x: u64, step| black_box(x).wrapping_mul(x).wrapping_add(step)));
}

fn overlap(busy: &mut Busy) -> Result<f64> {
    const SAMPLE_STEPS: u64 = 1 << 20;
    let mut time_loop = |launches: bool, steps: u64| {
        best_time(|| {
            for _ in 0..TURNS {
                if launches {
                    busy.launch()?;
                }
                compute(steps);
            }
            busy.wait()
        })
    };
    let device_alone = time_loop(true, 0)?;
    let sample = time_loop(false, SAMPLE_STEPS)?;
    let steps = (SAMPLE_STEPS as f64 * device_alone.div_duration_f64(sample)) as u64;
    let host_alone = time_loop(false, steps)?;
    Ok(time_loop(true, steps)?.div_duration_f64(device_alone.max(host_alone)))
}

/// The worst of several. It would be about 1 or more if either call waited.
fn allocation(device: &Device, busy: &mut Busy) -> Result<f64> {
    let mut worst: f64 = 0.0;
    for _ in 0..ROUNDS {
        (0..TURNS).try_for_each(|_| busy.launch())?;
        let start = Instant::now();
        drop(device.allocate(1 << 20)?);
        let allocating = start.elapsed();
        busy.wait()?;
        worst = worst.max(allocating.div_duration_f64(start.elapsed()));
    }
    Ok(worst)
}

type Handle = *mut c_void;

/// `cuLaunchKernel`.
type Launch = unsafe extern "C" fn(
    Handle,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    Handle,
    *mut *mut c_void,
    *mut *mut c_void,
) -> u32;

fn check(status: u32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("a call to the driver library has given {status}").into()) }
}

/// Saxpys of no elements on the default stream, through the library's C interface.
fn cuda_launches(device: &Device) -> Result<f64> {
    let (text, name) = (CString::new(SAXPY.ptx)?, CString::new(SAXPY.name)?);
    let (mut context, mut module, mut function) = (null_mut(), null_mut(), null_mut());
    // Every parameter is zero, and none is wider than this. With no elements, no pointer is followed.
    let mut zero = 0_u64;
    let mut parameters = [(&raw mut zero).cast::<c_void>(); 5];
    // SAFETY: each function has the type that CUDA's documentation gives it, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libcuda.so.1")?));
        let init = library.get::<unsafe extern "C" fn(u32) -> u32>(b"cuInit")?;
        let create = library.get::<unsafe extern "C" fn(*mut Handle, u32, i32) -> u32>(b"cuCtxCreate_v2")?;
        let load =
            library.get::<unsafe extern "C" fn(*mut Handle, *const c_char) -> u32>(b"cuModuleLoadData")?;
        let find = library
            .get::<unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> u32>(b"cuModuleGetFunction")?;
        let launch = library.get::<Launch>(b"cuLaunchKernel")?;
        let synchronize = library.get::<unsafe extern "C" fn() -> u32>(b"cuCtxSynchronize")?;

        check(init(0))?;
        check(create(&mut context, 0, 0))?;
        check(load(&mut module, text.as_ptr()))?;
        check(find(&mut function, module, name.as_ptr()))?;
        over_bare_dispatches(device, || {
            for _ in 0..LAUNCHES {
                check(launch(
                    function,
                    1,
                    1,
                    1,
                    64,
                    1,
                    1,
                    0,
                    null_mut(),
                    parameters.as_mut_ptr(),
                    null_mut(),
                ))?;
            }
            check(synchronize())
        })
    }
}
