//! A Vulkan device as the engine.

use std::collections::{BTreeMap, HashMap};
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use ptxvk_runtime::{
    Argument, Buffer, Device, DeviceKind, DeviceOptions, Kernel, Module, Shape, Stream, Texture,
};
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;
use ptxvk_translator::{Math, Options, Target};

use super::{Engine, Facts, setting};
use crate::error::{INVALID_HANDLE, INVALID_VALUE, NO_DEVICE, Result};
use crate::ffi::Handle;

struct Vulkan {
    device: Device,
    options: Options,
    stream: Stream,
    /// Both by their addresses.
    buffers: BTreeMap<u64, Buffer>,
    textures: HashMap<u64, Texture>,
    modules: HashMap<Handle, (Module, HashMap<String, Kernel>)>,
}

pub fn open(selector: Option<String>) -> Result<(Box<dyn Engine>, Facts)> {
    let mut wishes = DeviceOptions::default();
    wishes.selector = selector;
    let device = Device::open_with(&wishes).map_err(|error| NO_DEVICE.because(error))?;
    let mut options = device.options();
    options.math = match setting("MATH").as_deref() {
        None | Some("exact") => Math::Exact,
        Some("fast") => Math::Fast,
        Some(other) => {
            return Err(INVALID_VALUE.because(format_args!("PTXVK_MATH is `{other}`, not `exact` or `fast`")));
        }
    };
    if let Some(name) = setting("TARGET") {
        let profile: Target = name.parse().map_err(|reason| INVALID_VALUE.because(reason))?;
        options.target = options.target.restricted_to(&profile);
    }
    let (info, sample) = (device.info(), device.allocate_mapped(1)?);
    let facts = Facts {
        name: info.name.clone(),
        uuid: info.uuid,
        memory_bytes: info.limits.memory_bytes,
        block_threads: info.limits.block_threads,
        shared_bytes: options.target.shared_bytes,
        multiprocessors: info.multiprocessors,
        is_discrete: info.kind == DeviceKind::Discrete,
        is_unified: host_address(&sample) == Some(sample.address()),
    };
    let (buffers, textures, modules) = Default::default();
    Ok((Box::new(Vulkan { stream: device.stream()?, device, options, buffers, textures, modules }), facts))
}

fn host_address(buffer: &Buffer) -> Option<u64> {
    buffer.host_pointer().map(|pointer| pointer.expose_provenance() as u64)
}

impl Vulkan {
    fn range(&self, address: u64, bytes: u64) -> Result<Buffer> {
        let (start, buffer) = self.buffers.range(..=address).next_back().ok_or(INVALID_VALUE)?;
        Ok(buffer.slice(address - start..address - start + bytes)?)
    }

    fn remember(&mut self, buffer: Buffer) -> u64 {
        let address = buffer.address();
        self.buffers.insert(address, buffer);
        address
    }
}

impl Engine for Vulkan {
    fn allocate(&mut self, bytes: u64, is_mapped: bool) -> Result<(u64, Option<u64>)> {
        let allocate =
            |device: &Device| if is_mapped { device.allocate_mapped(bytes) } else { device.allocate(bytes) };
        // What has been freed is held until the work before that is done.
        let buffer =
            allocate(&self.device).or_else(|_| self.stream.wait().and_then(|()| allocate(&self.device)))?;
        let host = host_address(&buffer);
        Ok((self.remember(buffer), host))
    }

    fn free(&mut self, address: u64) {
        self.buffers.remove(&address);
        self.textures.remove(&address);
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        Ok(self.stream.write(&self.range(address, bytes.len() as u64)?, bytes)?)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result {
        Ok(self.stream.read_into(&self.range(address, bytes.len() as u64)?, bytes)?)
    }

    fn copy(&mut self, to: u64, from: u64, bytes: u64) -> Result {
        Ok(self.stream.copy(&self.range(from, bytes)?, &self.range(to, bytes)?)?)
    }

    fn fill(&mut self, address: u64, bytes: u64, word: u32) -> Result {
        Ok(self.stream.fill(&self.range(address, bytes)?, word)?)
    }

    fn texture(&mut self, descriptor: &Descriptor, texels: u64, bytes: u64) -> Result<u64> {
        let texture = Texture::new(&self.device, &self.range(texels, bytes)?, descriptor)?;
        let handle = texture.handle().address();
        self.textures.insert(handle, texture);
        Ok(handle)
    }

    fn load(
        &mut self,
        handle: Handle,
        module: Arc<ptxvk_translator::Module>,
        stack_bytes: Option<u32>,
    ) -> Result {
        let mut options = self.options.clone();
        options.stack_bytes = stack_bytes;
        let mut module = self.device.load(module, options)?;
        if std::io::stderr().is_terminal() {
            module
                .on_slow_compilation(|kernel| _ = writeln!(std::io::stderr(), "ptxvk: compiling `{kernel}`"));
        }
        self.modules.insert(handle, (module, HashMap::new()));
        Ok(())
    }

    fn unload(&mut self, module: Handle) {
        self.modules.remove(&module);
    }

    fn variable(&mut self, module: Handle, name: &str) -> Result<u64> {
        Ok(self.remember(self.modules.get(&module).ok_or(INVALID_HANDLE)?.0.variable(name)?))
    }

    fn prepare(&mut self, module: Handle, name: &str) -> Result<u32> {
        let (module, kernels) = self.modules.get_mut(&module).ok_or(INVALID_HANDLE)?;
        let kernel = kernels.entry(name.to_owned()).insert_entry(module.kernel(name)?);
        Ok(kernel.get().description().static_shared_bytes)
    }

    fn launch(&mut self, module: Handle, name: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result {
        let kernel =
            self.modules.get(&module).and_then(|(_, kernels)| kernels.get(name)).ok_or(INVALID_HANDLE)?;
        let arguments: Vec<Argument> = arguments.iter().map(|bytes| bytes.as_slice().into()).collect();
        Ok(self.stream.launch(kernel, shape, &arguments)?)
    }

    fn wait(&mut self) -> Result {
        Ok(self.stream.wait()?)
    }

    fn take_printed(&mut self) -> Printed {
        self.stream.take_printed()
    }
}
