//! Runs a job on a device.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ptxvk_device::{Device, KernelOptions, MemoryKind, Module, Stream, parameter_bytes};
use ptxvk_translator::printing::Printed;

use crate::array::Array;
use crate::compile::{Kernels, compile};
use crate::error::Result;
use crate::job::{Job, Launch, Patch, PatchValue, Texels};

/// A job whose kernels and memory are ready on a device.
pub struct Session<'a> {
    job: &'a Job,
    device_name: String,
    prints_by_itself: bool,
    stream: Arc<dyn Stream>,
    kernels: Kernels,
    /// Of each of [`Job::memories`].
    memories: Vec<ptxvk_device::Memory>,
    textures: Vec<ptxvk_device::Texture>,
    /// Each buffer's pointer and each texture's handle.
    pointers: HashMap<&'a str, u64>,
}

impl<'a> Session<'a> {
    /// Loads the module, compiles for these of the job's launches, and sets up the memory.
    pub fn start(
        job: &'a Job,
        launches: &[Launch],
        device: &dyn Device,
        options: &KernelOptions,
    ) -> Result<Session<'a>> {
        if !job.tensor_maps.is_empty() && !device.reads_our_tensor_maps() {
            let why = format!("`{}` cannot take a launch file's tensor maps", device.facts().identity.name);
            return Err(ptxvk_device::Error::Unsupported(why).into());
        }
        let module = job.code.load(device)?;
        let mut session = Session {
            job,
            device_name: device.facts().identity.name.clone(),
            prints_by_itself: device.prints_by_itself(),
            stream: device.stream()?,
            kernels: compile(&*module, launches, options)?,
            memories: Vec::new(),
            textures: Vec::new(),
            pointers: HashMap::new(),
        };
        for buffer in &job.buffers {
            let memory = session.allocate(device, buffer.bytes())?;
            session.pointers.insert(&buffer.name, memory.pointer());
            session.memories.push(memory);
        }
        session.make_textures(device, &*module)?;
        for variable in &job.variables {
            session.memories.push(module.variable(&variable.name)?.part(0, variable.bytes())?);
        }
        session.write_contents()?;
        Ok(session)
    }

    fn allocate(&self, device: &dyn Device, bytes: u64) -> Result<ptxvk_device::Memory> {
        let kind = if self.job.code.address_bits() == 32 { MemoryKind::Low } else { MemoryKind::Device };
        Ok(device.allocate(bytes, kind)?)
    }

    fn make_textures(&mut self, device: &dyn Device, module: &dyn Module) -> Result<()> {
        for texture in &self.job.textures {
            let texels = match &texture.texels {
                Texels::Buffer(_) if !device.shares_texels() => {
                    let why = format!("`{}` has no surfaces, and no textures of a buffer", self.device_name);
                    return Err(ptxvk_device::Error::Unsupported(why).into());
                }
                Texels::Buffer(index) => self.memories[*index].clone(),
                Texels::Own(bytes) => {
                    let memory = self.allocate(device, texture.bytes)?;
                    self.stream.write(&memory, bytes)?;
                    memory
                }
            };
            let object = device.texture(&texture.descriptor, &texels)?;
            if texture.is_reference {
                module.bind_texture(&texture.name, &object, &*self.stream)?;
            }
            self.pointers.insert(&texture.name, object.handle());
            self.textures.push(object);
        }
        Ok(())
    }

    fn write_contents(&self) -> Result<()> {
        for (wanted, memory) in self.job.memories().zip(&self.memories) {
            for patch in &wanted.contents {
                if let PatchValue::Fill(element) = &patch.value {
                    self.fill(memory, element)?;
                    continue;
                }
                let bytes = self.resolve(patch);
                self.stream.write(&memory.part(patch.at, bytes.len() as u64)?, &bytes)?;
            }
        }
        Ok(())
    }

    fn fill(&self, memory: &ptxvk_device::Memory, element: &[u8]) -> Result<()> {
        let mut bytes = zeros(memory.bytes())?;
        bytes.chunks_mut(element.len()).for_each(|place| place.copy_from_slice(element));
        Ok(self.stream.write(memory, &bytes)?)
    }

    /// A patch's bytes, which for a fill are those of one element.
    fn resolve<'p>(&self, patch: &'p Patch) -> Cow<'p, [u8]> {
        match &patch.value {
            PatchValue::Bytes(bytes) | PatchValue::Fill(bytes) => bytes.into(),
            PatchValue::Pointer { name, offset, bytes } => {
                let pointer = self.pointers[name.as_str()] + offset;
                pointer.to_le_bytes()[..*bytes].to_vec().into()
            }
        }
    }

    /// The name of the device.
    pub fn device_name(&self) -> &str {
        &self.device_name
    }

    /// Where kernels find one of [`Job::memories`].
    pub fn pointer(&self, memory: usize) -> Option<u64> {
        self.memories.get(memory).map(ptxvk_device::Memory::pointer)
    }

    /// Queues one of the launches that the session was started for.
    pub fn launch(&self, launch: &Launch) -> Result<()> {
        Ok(self.queue(launch)?)
    }

    /// Runs such a launch on the idle device, and gives the time that it takes there.
    pub fn time(&self, launch: &Launch) -> Result<Duration> {
        Ok(self.stream.time(&mut || self.queue(launch))?)
    }

    fn queue(&self, launch: &Launch) -> ptxvk_device::Result<()> {
        let mut block = vec![0; parameter_bytes(&launch.parameters)];
        for (parameter, patches) in launch.parameters.iter().zip(&launch.arguments) {
            for patch in patches {
                let bytes = self.resolve(patch);
                block[parameter.offset as usize + patch.at as usize..][..bytes.len()].copy_from_slice(&bytes);
            }
        }
        self.stream.launch(&self.kernels[&launch.kernel], launch.shape, &block)
    }

    /// Waits for the launches, and reports any fault in them.
    pub fn wait(&self) -> Result<()> {
        Ok(self.stream.wait()?)
    }

    /// Runs all launches, and gives the final contents of each of [`Job::memories`].
    pub fn run(&self) -> Result<Vec<Array>> {
        let queued = self.job.launches.iter().try_for_each(|launch| self.launch(launch));
        // A launch that is refused comes after the output, and the faults, of those before it.
        self.wait().and(queued)?;
        self.contents()
    }

    /// What each of [`Job::memories`] holds now.
    pub fn contents(&self) -> Result<Vec<Array>> {
        let mut results = Vec::new();
        for (wanted, memory) in self.job.memories().zip(&self.memories) {
            let mut bytes = zeros(memory.bytes())?;
            self.stream.read(memory, &mut bytes)?;
            results.push(wanted.holding(bytes));
        }
        Ok(results)
    }

    /// Ends the launches that have been queued, if the device can; see [`Stream::abandon`].
    pub fn abandon(&self) {
        self.stream.abandon();
    }

    /// What the launches have printed, unless the device has written that to standard output itself.
    pub fn take_printed(&self) -> Option<Printed> {
        (!self.prints_by_itself).then(|| self.stream.take_printed())
    }

    /// Zeroes the pointers that the job has put in memory and that are still there, since they differ by device.
    pub fn hide_pointers(&self, results: &mut [Array]) {
        let is_pointer = |patch: &&Patch| matches!(patch.value, PatchValue::Pointer { .. });
        for (memory, array) in self.job.memories().zip(results) {
            for patch in memory.contents.iter().filter(is_pointer) {
                let pointer = self.resolve(patch);
                let place = &mut array.bytes[patch.at as usize..][..pointer.len()];
                if *place == *pointer {
                    place.fill(0);
                }
            }
        }
    }
}

/// A buffer's worth of the host's memory. Failing to get so much is an error, and need not end the process.
fn zeros(bytes: u64) -> ptxvk_device::Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes as usize).map_err(|()| {
        ptxvk_device::Error::OutOfMemory(format!("the host is out of memory, for a copy of {bytes} bytes"))
    })
}
