//! A Vulkan device, through the runtime.

mod memory;
mod module;
mod stream;

use std::sync::Arc;

use ptxvk_runtime::{DeviceInfo, DeviceOptions};
use ptxvk_translator::Options;
use ptxvk_translator::texture::Descriptor;

use crate::error::Result;
use crate::facts::{Facts, Identity};
use crate::interface::{Device, Module, Stream, Texture};
use crate::memory::{Memory, MemoryKind};
use crate::settings::Settings;

/// A Vulkan device.
pub struct Vulkan {
    device: ptxvk_runtime::Device,
    facts: Facts,
    options: Options,
    on_slow_compilation: Option<fn(&str)>,
}

impl Vulkan {
    /// The devices that can be opened, best first.
    pub fn list() -> Result<Vec<Identity>> {
        let mut usable = ptxvk_runtime::devices()?;
        usable.retain(|info| info.missing.is_empty());
        usable.sort_by_key(|info| info.kind);
        Ok(usable.iter().map(identity).collect())
    }

    /// Opens the device with this index or this in its name, or else the best.
    pub fn open(selector: Option<&str>, settings: &Settings) -> Result<Vulkan> {
        let mut wishes = DeviceOptions::default();
        wishes.selector = selector.map(str::to_owned);
        wishes.low_arena_bytes = settings.low_memory.map_or(0, |low| low.bytes);
        wishes.distinct_addresses = settings.distinct_addresses;
        wishes.does_without = settings.does_without.clone();
        wishes.does_without.extend(settings.profile.iter().flat_map(|profile| &profile.lacks));
        let device = ptxvk_runtime::Device::open_with(&wishes)?;
        let options = settings.options(Some(device.target()));

        let info = device.info();
        let facts = Facts {
            identity: identity(info),
            memory_bytes: info.limits.memory_bytes,
            block_threads: info.limits.block_threads,
            shared_bytes: options.target.shared_bytes,
            multiprocessors: info.multiprocessors,
            is_unified: device.is_unified(),
            imports_host_memory: info.imports_host_memory,
        };
        Ok(Vulkan { device, facts, options, on_slow_compilation: settings.on_slow_compilation })
    }

    /// What the runtime knows of it.
    pub fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    /// How its kernels are translated.
    pub fn options(&self) -> &Options {
        &self.options
    }

    fn watched(&self, mut module: ptxvk_runtime::Module) -> Arc<dyn Module> {
        if let Some(report) = self.on_slow_compilation {
            module.on_slow_compilation(report);
        }
        Arc::new(module)
    }
}

fn identity(info: &DeviceInfo) -> Identity {
    Identity {
        selector: info.index.to_string(),
        name: info.name.clone(),
        uuid: info.uuid,
        kind: info.kind,
        pci_address: info.pci_address,
    }
}

impl Device for Vulkan {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn takes_excerpts(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Memory> {
        match kind {
            MemoryKind::Device => memory::from_buffer(self.device.allocate(bytes)?, 64),
            MemoryKind::Pinned => memory::from_buffer(self.device.allocate_mapped(bytes)?, 64),
            MemoryKind::Low => memory::from_buffer(self.device.allocate_low(bytes)?, 32),
        }
    }

    unsafe fn import(&self, start: *mut u8, bytes: u64) -> Result<Memory> {
        // SAFETY: the caller makes the same promise.
        memory::from_buffer(unsafe { self.device.import(start, bytes) }?, 64)
    }

    fn texture(&self, descriptor: &Descriptor, texels: &Memory) -> Result<Texture> {
        let texture = ptxvk_runtime::Texture::new(&self.device, &memory::to_buffer(texels)?, descriptor)?;
        // The handle is in the low arena if the texels are.
        let handle = texture.handle().pointer(32).unwrap_or(texture.handle().address());
        Ok(Texture { handle, backing: Arc::new(texture) })
    }

    fn load(&self, source: Arc<ptxvk_translator::Module>) -> Result<Arc<dyn Module>> {
        Ok(self.watched(self.device.load(source, self.options.clone())?))
    }

    fn load_stored(&self, kernels: Vec<ptxvk_translator::Kernel>) -> Result<Arc<dyn Module>> {
        Ok(self.watched(self.device.load_translated(kernels)?))
    }

    fn stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(stream::VulkanStream::new(self.device.stream()?)))
    }
}
