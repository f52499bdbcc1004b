//! What every kind of device does, and the objects that it hands out.
//!
//! All objects may be used from any thread and dropped in any order. What has been queued keeps alive all that it uses.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use ptxvk_runtime::{Rows, Shape};
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;

use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::memory::{Memory, MemoryKind};

/// Something that runs PTX. None of its methods waits for a stream.
pub trait Device: Send + Sync {
    /// What it is, and its limits.
    fn facts(&self) -> &Facts;

    /// Whether it writes what kernels print to standard output, and so has nothing for [`Stream::take_printed`].
    fn prints_by_itself(&self) -> bool {
        false
    }

    /// Whether its kernels take tensor maps in ptxvk's layout.
    fn reads_our_tensor_maps(&self) -> bool {
        true
    }

    /// Whether a texture sees later writes to its texels. If not, it holds a copy, and there are no surfaces.
    fn shares_texels(&self) -> bool {
        true
    }

    /// Whether a module may be loaded without its kernels, each of which then comes in a text of its own.
    fn takes_excerpts(&self) -> bool {
        false
    }

    /// Zeroed memory, aligned to 256 bytes, and from 64 KiB on to 4 KiB.
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Memory>;

    /// Lets kernels and copies reach memory of this process, at any alignment. See [`Facts::imports_host_memory`].
    ///
    /// # Safety
    ///
    /// The range must stay valid until the result is dropped, and the work that was queued before that is done.
    unsafe fn import(&self, start: *mut u8, bytes: u64) -> Result<Memory>;

    /// A texture or surface object, which reads these texels.
    fn texture(&self, descriptor: &Descriptor, texels: &Memory) -> Result<Texture>;

    /// Loads a module, with fresh variables.
    fn load(&self, source: Arc<ptxvk_translator::Module>) -> Result<Arc<dyn Module>>;

    /// The same for kernels that were translated earlier.
    fn load_stored(&self, _kernels: Vec<ptxvk_translator::Kernel>) -> Result<Arc<dyn Module>> {
        Err(Error::Unsupported(format!("`{}` runs PTX, and not SPIR-V", self.facts().identity.name)))
    }

    /// A new stream, independent of all others. It is cheap until it is given work.
    fn stream(&self) -> Result<Arc<dyn Stream>>;
}

/// A module on a device.
pub trait Module: Send + Sync {
    /// The memory of a `.global` or `.const` variable. If it is managed and the device [`Facts::is_unified`], the host can
    /// use it in place.
    fn variable(&self, name: &str) -> Result<Memory>;

    /// Binds a `.texref` or a `.surfref`, for the launches that `stream` is given from now on.
    fn bind_texture(&self, name: &str, texture: &Texture, stream: &dyn Stream) -> Result<()>;

    /// Checks a kernel, which is translated when its shape is known; keep the result.
    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn Kernel>>;
}

/// What may differ between two uses of one kernel.
#[derive(Clone, Default)]
pub struct KernelOptions {
    /// A thread's stack, in place of the default.
    pub stack_bytes: Option<u32>,
    /// What `malloc` takes from, in place of the module's own heap: a whole allocation of
    /// [`ptxvk_translator::heap::allocation_bytes`] that has no other use. The kernels of any modules may share one.
    pub heap: Option<Memory>,
    /// The characters that a launch may print, if more than the default.
    pub printf_bytes: Option<u64>,
    /// Where the kernel's text is, if the module was loaded without it; see [`Device::takes_excerpts`].
    pub excerpt: Option<Arc<ptxvk_translator::Module>>,
}

/// A kernel on a device.
pub trait Kernel: Any + Send + Sync {
    /// The shared memory that its variables take.
    fn static_shared_bytes(&self) -> u32;

    /// Whether a launch of it may print.
    fn prints(&self) -> bool;

    /// Whether a launch of this shape is known to multiply on the device's cooperative matrices.
    fn uses_matrix_units(&self, _shape: Shape) -> Result<bool> {
        Ok(false)
    }

    /// Checks a shape and compiles for it, which a launch otherwise does itself.
    fn prepare(&self, shape: Shape) -> Result<()>;
}

/// A function of the host's. It is told of a fault that the stream has not reported yet.
pub type HostFunction = Box<dyn FnOnce(Option<&Error>) + Send>;

/// Work that runs in order, and starts without being waited for.
///
/// Only `read` and `wait` wait. A stream keeps its first fault until one of those, or `is_idle`, has reported it.
/// Dropping a stream does not wait, and its work still runs.
pub trait Stream: Any + Send + Sync {
    /// Queues a copy to the start of some memory. `bytes` is not needed after the call.
    fn write(&self, to: &Memory, bytes: &[u8]) -> Result<()>;

    /// Waits for the work so far, and fills `bytes` from the start of some memory.
    fn read(&self, from: &Memory, bytes: &mut [u8]) -> Result<()>;

    /// Queues a copy of all of `from` to the start of `to`. The two must not overlap.
    fn copy(&self, to: &Memory, from: &Memory) -> Result<()> {
        self.copy_rows(to, from, Rows::one(from.bytes()))
    }

    /// Queues a copy of rows. No row of `to` may overlap another, or one of `from`.
    fn copy_rows(&self, to: &Memory, from: &Memory, rows: Rows) -> Result<()>;

    /// Queues a fill with the bytes of a word, lowest first and over and over.
    fn fill(&self, to: &Memory, word: u32) -> Result<()>;

    /// Queues a launch. `parameters` holds each argument at its parameter's offset, and ends with the last.
    fn launch(&self, kernel: &Arc<dyn Kernel>, shape: Shape, parameters: &[u8]) -> Result<()>;

    /// Ends the launches that have been queued, wherever they are, and without a fault. Only the interpreter can; on other
    /// devices they run on.
    fn abandon(&self) {}

    /// Marks the end of the work so far.
    fn record(&self, timing: Timing) -> Result<Arc<dyn Event>>;

    /// Makes later work wait for an event, which may be another device's.
    fn wait_for(&self, event: &Arc<dyn Event>) -> Result<()>;

    /// Queues a function, which runs on a thread of this stream's. It holds up later work, but no other stream.
    fn call(&self, function: HostFunction) -> Result<()>;

    /// Whether all work is done.
    fn is_idle(&self) -> Result<bool>;

    /// Waits for the work so far.
    fn wait(&self) -> Result<()>;

    /// Waits for the stream, lets `work` queue something, and gives the time that the device takes for that.
    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.wait()?;
        let start = self.record(Timing::Timed)?;
        work()?;
        let end = self.record(Timing::Timed)?;
        self.wait()?;
        match (start.time(), end.time()) {
            (Some(start), Some(end)) => Ok(end.saturating_sub(start)),
            _ => Err(Error::Driver("the device's clock cannot be read".to_owned())),
        }
    }

    /// What finished launches have printed since the last call.
    fn take_printed(&self) -> Printed;
}

/// Whether an event notes its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It does.
    Timed,
    /// It does not, which is cheaper.
    Untimed,
}

/// A point in a stream's work. It gives the fault that the stream held there, and leaves that for the stream to report.
pub trait Event: Any + Send + Sync {
    /// Whether the work before it is done.
    fn is_done(&self) -> Result<bool>;

    /// Waits until it is.
    fn wait(&self) -> Result<()>;

    /// The device's clock at that point, if the event is timed and done. Only differences have meaning.
    fn time(&self) -> Option<Duration>;
}

/// Texels with the way to sample them.
#[derive(Clone)]
pub struct Texture {
    pub(crate) handle: u64,
    pub(crate) backing: Arc<dyn Any + Send + Sync>,
}

impl Texture {
    /// What a kernel takes as a texture or surface object.
    pub fn handle(&self) -> u64 {
        self.handle
    }
}
