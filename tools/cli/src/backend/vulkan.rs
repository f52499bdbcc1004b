//! A Vulkan device as a backend.

use std::collections::BTreeMap;

use ptxvk_runtime::{Argument, Buffer, Device, DeviceOptions, Module, Shape, Stream, Texture};
use ptxvk_translator::printing::{Printed, Traced};
use ptxvk_translator::texture::Descriptor;
use ptxvk_translator::{Options, Target};

use super::compile::{self, Kernels};
use super::{Backend, Region};
use crate::args::Common;
use crate::guard;
use crate::job::{Job, Launch};
use crate::report::Result;

pub fn open_device(selector: Option<String>, low_arena_bytes: u64) -> Result<Device> {
    let mut options = DeviceOptions::default();
    (options.selector, options.low_arena_bytes) = (selector, low_arena_bytes);
    Ok(Device::open_with(&options)?)
}

/// The translation that the flags ask for, on a device or for none.
pub fn options_for(common: &Common, device: Option<&Device>) -> Options {
    let mut options = Options::default();
    options.target = match (device.map(Device::target), common.target.as_ref().map(|profile| &profile.target))
    {
        (Some(device), Some(profile)) => device.restricted_to(profile),
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) => Target::portable(),
    };
    (options.math, options.thread_form) = (common.math.unwrap_or_default(), common.threads);
    (options.stack_bytes, options.warp_size) = (common.stack, common.warp_size);
    options
}

pub struct Vulkan {
    device: Device,
    module: Module,
    stream: Stream,
    kernels: Kernels,
    /// By their pointers.
    buffers: BTreeMap<u64, Buffer>,
    textures: Vec<Texture>,
}

impl Vulkan {
    /// Ready for these of the job's launches.
    pub fn open(job: &Job, launches: &[Launch], common: &Common, trace: Option<Traced>) -> Result<Vulkan> {
        // Each allocation may lose some bytes to alignment, and a texture has a descriptor beside it.
        let data = job.module.data();
        let sizes = job.buffers.iter().map(|buffer| buffer.bytes());
        let sizes = sizes.chain(job.textures.iter().map(|texture| texture.bytes));
        let arena = sizes
            .chain([data.bytes, data.align])
            .fold(0_u64, |sum, bytes| sum.saturating_add(bytes).saturating_add(1024));

        let device = guard::compiling(common.timeout, || open_device(super::selector(common), arena))?;
        let mut options = options_for(common, Some(&device));
        options.trace = trace;
        let mut module = device.load(job.module.clone(), options)?;
        module.on_slow_compilation(compile::announce);
        let kernels = guard::compiling(common.timeout, || compile::compile(&module, launches))?;
        Ok(Vulkan {
            stream: device.stream()?,
            device,
            module,
            kernels,
            buffers: BTreeMap::new(),
            textures: Vec::new(),
        })
    }

    fn remember(&mut self, buffer: Buffer) -> Result<u64> {
        let pointer = buffer.pointer(self.module.address_bits())?;
        // An empty variable may share its address with the next.
        if self.buffers.get(&pointer).is_none_or(|known| known.size() < buffer.size()) {
            self.buffers.insert(pointer, buffer);
        }
        Ok(pointer)
    }

    fn find(&self, region: Region) -> Result<Buffer> {
        let (start, buffer) = self
            .buffers
            .range(..=region.pointer)
            .next_back()
            .expect("a job uses the pointers that it was given");
        Ok(buffer.slice(region.pointer - start..region.pointer - start + region.bytes)?)
    }
}

impl Backend for Vulkan {
    fn name(&self) -> String {
        self.device.info().name.clone()
    }

    fn allocate(&mut self, bytes: u64) -> Result<Region> {
        let is_low = self.module.address_bits() == 32;
        let buffer = if is_low { self.device.allocate_low(bytes) } else { self.device.allocate(bytes) }?;
        Ok(Region { pointer: self.remember(buffer)?, bytes })
    }

    fn variable(&mut self, name: &str) -> Result<u64> {
        self.remember(self.module.variable(name)?)
    }

    fn texture(&mut self, descriptor: &Descriptor, texels: Region, reference: Option<&str>) -> Result<u64> {
        let texture = Texture::new(&self.device, &self.find(texels)?, descriptor)?;
        reference.map(|name| self.module.bind_texture(name, &texture)).transpose()?;
        Ok(self.textures.push_mut(texture).handle().pointer(self.module.address_bits())?)
    }

    fn write(&mut self, pointer: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.stream.write(&self.find(Region { pointer, bytes: bytes.len() as u64 })?, bytes)?)
    }

    fn read(&mut self, region: Region) -> Result<Vec<u8>> {
        Ok(self.stream.read(&self.find(region)?)?)
    }

    fn launch(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<()> {
        let arguments: Vec<Argument> = arguments.iter().map(|bytes| bytes.as_slice().into()).collect();
        Ok(self.stream.launch(&self.kernels[kernel], shape, &arguments)?)
    }

    fn take_printed(&mut self) -> Option<Printed> {
        Some(self.stream.take_printed())
    }

    fn time(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<std::time::Duration> {
        let arguments: Vec<Argument> = arguments.iter().map(|bytes| bytes.as_slice().into()).collect();
        Ok(self.stream.time(|stream| stream.launch(&self.kernels[kernel], shape, &arguments))?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.stream.wait()?)
    }
}
