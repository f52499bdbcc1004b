//! Choosing and opening a device.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use ptxvk_translator::description::ARENA_LIMIT;
use ptxvk_translator::{self as translator, Feature, Target};

use crate::adapter::{Adapter, DeviceInfo, DeviceKind, NVIDIA, adapters};
use crate::buffer::{Buffer, Storage};
use crate::cache::Cache;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::memory::{ALIGN, Block, Location};
use crate::probe::Probe;
use crate::setup::Setup;
use crate::timeline::exit;
use crate::{Module, Stream};

/// Lists the Vulkan devices, those that cannot be used too.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(adapters()?.into_iter().map(|adapter| adapter.info).collect())
}

/// How to open a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// An index into [`devices`], or a part of a device's or its driver's name, in any case. By default, the
    /// first usable device of the best kind.
    pub selector: Option<String>,
    /// The size of the low arena, which is allocated when a 32-bit module first needs it. 256 MiB by default.
    pub low_arena_bytes: u64,
    /// Where translations and compiled pipelines are kept between processes. By default that is `PTXVK_CACHE`, or
    /// nowhere if it is empty, or else `ptxvk` in the user's cache folder.
    pub cache: Option<PathBuf>,
    /// Whether to avoid the addresses that other devices with this option have, and where possible those of the host.
    /// A pointer then tells whose memory it is. It is off by default.
    pub distinct_addresses: bool,
    /// Features to leave unused even if the device has them, such as those that [`Target::minimal`] lacks. A kernel that does
    /// without device addresses or the memory model runs only on a device that does too.
    pub does_without: BTreeSet<Feature>,
}

impl Default for DeviceOptions {
    fn default() -> Self {
        let cache = std::env::var_os("PTXVK_CACHE")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("ptxvk")));
        DeviceOptions {
            selector: None,
            low_arena_bytes: 256 << 20,
            distinct_addresses: false,
            does_without: BTreeSet::new(),
            cache: cache.filter(|path| *path != *""),
        }
    }
}

/// An open Vulkan device. Clones share it, and it may be used from any thread.
#[derive(Clone)]
pub struct Device {
    pub(crate) context: Arc<Context>,
    pub(crate) target: Target,
    pub(crate) probe: Arc<Probe>,
    pub(crate) setup: Arc<Setup>,
}

impl Device {
    /// Opens the best device.
    pub fn open() -> Result<Device> {
        Device::open_with(&DeviceOptions::default())
    }

    /// Opens a device, and finds out by a small test how its arithmetic behaves.
    pub fn open_with(options: &DeviceOptions) -> Result<Device> {
        let mut adapter = choose(adapters()?, options.selector.as_deref())?;
        if !adapter.info.missing.is_empty() {
            let (name, missing) = (&adapter.info.name, adapter.info.missing.join(", "));
            return Err(Error::Unsupported(format!("the device `{name}` lacks {missing}")));
        }
        adapter.do_without(&options.does_without);
        let mut gpu = Gpu::new(&adapter, Cache(options.cache.clone()))?;
        // A CPU device's addresses are the host's own pointers.
        let has_host_pointers = adapter.info.kind == DeviceKind::Cpu && !gpu.binds_memory();
        gpu.has_distinct_addresses = options.distinct_addresses && !has_host_pointers;
        let most_arena_bytes =
            if gpu.binds_memory() { gpu.buffer_bytes.min(ARENA_LIMIT) } else { ARENA_LIMIT };
        let context =
            Arc::new(Context::new(gpu, adapter.info, options.low_arena_bytes.min(most_arena_bytes))?);
        let setup = Arc::new(Setup::new(&context)?);
        let probe = Arc::new(Probe::new(&adapter.target, adapter.vendor == NVIDIA));
        let mut device = Device { context, target: adapter.target, probe, setup };
        device.target = device.probe.run(&device)?;
        exit::register();
        Ok(device)
    }

    /// Its name and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    /// What it can do, as it reports and as the test found.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Options that translate for this device, with exact arithmetic.
    pub fn options(&self) -> translator::Options {
        let mut options = translator::Options::default();
        options.target = self.target.clone();
        options
    }

    /// Whether mapped memory has one address for the host and for kernels. On a GPU it has not.
    pub fn is_unified(&self) -> bool {
        self.context.is_unified()
    }

    /// A new stream, independent of all others. It takes no thread and no device memory until it is given work.
    pub fn stream(&self) -> Result<Stream> {
        self.context.gpu.check_alive()?;
        Ok(Stream::new(&self.setup))
    }

    /// Zeroed memory for 64-bit modules. It is aligned to 256 bytes, and from 64 KiB on to 4 KiB.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        self.allocate_for(64, bytes, ALIGN)
    }

    /// Zeroed memory in the low arena, aligned to 256 bytes, which 32-bit modules can reach too.
    pub fn allocate_low(&self, bytes: u64) -> Result<Buffer> {
        self.allocate_for(32, bytes, ALIGN)
    }

    /// Like [`Device::allocate`], but the host can reach it too; see [`Buffer::host_pointer`].
    pub fn allocate_mapped(&self, bytes: u64) -> Result<Buffer> {
        self.allocate_mapped_to(bytes, ALIGN)
    }

    pub(crate) fn allocate_mapped_to(&self, bytes: u64, align: u64) -> Result<Buffer> {
        self.context.gpu.check_alive()?;
        let mut allocation = self.context.allocator.allocate(Location::Host, bytes, align)?;
        allocation.mapped().fill(0);
        Ok(Buffer::new(&self.context, Arc::new(Storage::Own(allocation)), bytes))
    }

    /// Lets kernels and copies reach memory of this process, at any alignment. See
    /// [`DeviceInfo::imports_host_memory`].
    ///
    /// # Safety
    ///
    /// The range must stay valid until the buffer and its clones are dropped, and the work that was queued before that
    /// is done.
    pub unsafe fn import(&self, start: *mut u8, bytes: u64) -> Result<Buffer> {
        self.context.gpu.check_alive()?;
        // SAFETY: the caller keeps the range valid for as long as the device may use it.
        let block = unsafe { Block::import(&self.context.gpu, start, bytes) }?;
        Ok(Buffer::new(&self.context, Arc::new(Storage::Imported(block)), bytes))
    }

    pub(crate) fn allocate_for(&self, address_bits: u32, bytes: u64, align: u64) -> Result<Buffer> {
        self.context.gpu.check_alive()?;
        let allocate = || match address_bits {
            32 => self.context.arena()?.lease(bytes, align).map(Storage::Low),
            _ => self.context.allocator.allocate(Location::Device, bytes, align).map(Storage::Own),
        };
        // What the program has freed may be held by its zeroing, which it has no way to wait for.
        let storage = Arc::new(self.setup.timeline.retry_while_it_frees(allocate)?);
        self.setup.zero_later(&storage)?;
        Ok(Buffer::new(&self.context, storage, bytes))
    }

    /// Parses PTX text and loads it with [`Device::options`]. `name` stands for it in messages.
    pub fn load_ptx(&self, name: &str, text: &str) -> Result<Module> {
        self.load(Arc::new(translator::Module::parse(name, text)?), self.options())
    }

    /// Loads a module with fresh variables. Its kernels will be translated with these options.
    pub fn load(&self, module: Arc<translator::Module>, options: translator::Options) -> Result<Module> {
        Module::from_source(self, module, options)
    }

    /// Loads kernels that were translated earlier, all from one module.
    pub fn load_translated(&self, kernels: Vec<translator::Kernel>) -> Result<Module> {
        Module::from_translated(self, kernels)
    }
}

pub(crate) fn choose(adapters: Vec<Adapter>, selector: Option<&str>) -> Result<Adapter> {
    let listing: Vec<_> =
        adapters.iter().map(|adapter| format!("{} `{}`", adapter.info.index, adapter.info.name)).collect();
    let wanted = selector.unwrap_or_default().to_lowercase();
    let matches = |info: &DeviceInfo| match wanted.parse::<usize>() {
        Ok(index) => info.index == index,
        // Mesa's CPU driver for Vulkan calls itself llvmpipe.
        Err(_) => format!("{} {}", info.name, info.driver)
            .to_lowercase()
            .contains(&wanted.replace("lavapipe", "llvmpipe")),
    };
    let candidates = adapters.into_iter().filter(|adapter| matches(&adapter.info));
    candidates.min_by_key(|adapter| (!adapter.info.missing.is_empty(), adapter.info.kind)).ok_or_else(|| {
        Error::Invalid(format!("there is no device `{wanted}`; the devices are {}", listing.join(", ")))
    })
}
