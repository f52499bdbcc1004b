//! What a job runs on.

mod compile;
mod cuda;
mod reference;
mod vulkan;

use std::time::{Duration, Instant};

use ptxvk_runtime::Shape;
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;

use crate::args::Common;
use crate::guard;
use crate::job::Job;
use crate::report::Result;
pub use reference::Reference;
pub use vulkan::{Vulkan, open_device, options_for};

/// Memory, by the pointer that the module's kernels have to it.
#[derive(Clone, Copy)]
pub struct Region {
    pub pointer: u64,
    pub bytes: u64,
}

/// A device with one module loaded. Its operations take effect in order.
pub trait Backend {
    fn name(&self) -> String;
    /// Zeroed, and aligned to 256 bytes.
    fn allocate(&mut self, bytes: u64) -> Result<Region>;
    fn variable(&mut self, name: &str) -> Result<u64>;
    /// Makes a texture or a surface, binds it to the reference if one is named, and returns its handle.
    fn texture(&mut self, descriptor: &Descriptor, texels: Region, reference: Option<&str>) -> Result<u64>;
    fn write(&mut self, pointer: u64, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, region: Region) -> Result<Vec<u8>>;
    fn launch(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<()>;
    /// Launches a kernel on an idle device, and waits for it.
    fn time(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<Duration> {
        let start = Instant::now();
        self.launch(kernel, shape, arguments).and_then(|()| self.finish()).map(|()| start.elapsed())
    }
    /// Waits for the launches, and reports any fault in them.
    fn finish(&mut self) -> Result<()>;
    /// What the launches have printed, unless the device has written that to standard output itself.
    fn take_printed(&mut self) -> Option<Printed>;
}

/// The device that the user chose, if any.
pub fn selector(common: &Common) -> Option<String> {
    common.device.clone().or_else(|| std::env::var("PTXVK_DEVICE").ok()).filter(|name| !name.is_empty())
}

pub fn open(job: &Job, common: &Common) -> Result<Box<dyn Backend>> {
    Ok(match selector(common).as_deref() {
        Some("cuda") => Box::new(guard::compiling(common.timeout, || cuda::Cuda::open(job))?),
        Some("reference") => Box::new(reference::Reference::open(job, common)?),
        _ => Box::new(vulkan::Vulkan::open(job, &job.launches, common, None)?),
    })
}
