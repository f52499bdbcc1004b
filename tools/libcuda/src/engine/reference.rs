//! The interpreter as the engine. It does all work at once, and the host can reach all its memory.

use std::collections::HashMap;
use std::sync::Arc;

use ptxvk_reference::{Interpreter, Program};
use ptxvk_runtime::Shape;
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;
use ptxvk_translator::{Module, Options, limits};

use super::{Engine, Facts, MOST_SHARED_BYTES};
use crate::error::{INVALID_HANDLE, OUT_OF_MEMORY, Result};
use crate::ffi::Handle;

struct Reference {
    machine: Interpreter,
    programs: HashMap<Handle, (Program, Arc<Module>)>,
}

pub fn open() -> (Box<dyn Engine>, Facts) {
    let facts = Facts {
        name: "reference".to_owned(),
        uuid: *b"ptxvk reference\0",
        memory_bytes: 8 << 30,
        block_threads: limits::BLOCK_THREADS,
        shared_bytes: MOST_SHARED_BYTES,
        multiprocessors: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        is_discrete: false,
        is_unified: true,
    };
    (Box::new(Reference { machine: Interpreter::new(64), programs: HashMap::new() }), facts)
}

impl Reference {
    fn program(&self, module: Handle) -> Result<&Program> {
        Ok(&self.programs.get(&module).ok_or(INVALID_HANDLE)?.0)
    }
}

impl Engine for Reference {
    fn allocate(&mut self, bytes: u64, is_mapped: bool) -> Result<(u64, Option<u64>)> {
        let address =
            self.machine.memory.allocate_unified(bytes, 256, is_mapped).map_err(|_| OUT_OF_MEMORY)?;
        Ok((address, is_mapped.then_some(address)))
    }

    fn free(&mut self, address: u64) {
        self.machine.memory.free(address);
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        Ok(self.machine.memory.write(address, bytes)?)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result {
        Ok(self.machine.memory.read(address, bytes)?)
    }

    fn copy(&mut self, to: u64, from: u64, bytes: u64) -> Result {
        let mut copied = vec![0; bytes as usize];
        self.read(from, &mut copied)?;
        self.write(to, &copied)
    }

    fn fill(&mut self, address: u64, bytes: u64, word: u32) -> Result {
        Ok(self.machine.memory.fill(address, bytes, word)?)
    }

    fn texture(&mut self, descriptor: &Descriptor, texels: u64, _: u64) -> Result<u64> {
        Ok(self.machine.create_texture(descriptor, texels, None)?)
    }

    fn load(&mut self, handle: Handle, module: Arc<Module>, _: Option<u32>) -> Result {
        self.programs.insert(handle, (self.machine.load(module.typed().clone())?, module));
        Ok(())
    }

    fn unload(&mut self, module: Handle) {
        self.programs.remove(&module).into_iter().for_each(|(program, _)| self.machine.unload(&program));
    }

    fn variable(&mut self, module: Handle, name: &str) -> Result<u64> {
        Ok(self.program(module)?.address_of(name)?)
    }

    fn prepare(&mut self, module: Handle, kernel: &str) -> Result<u32> {
        let (_, source) = self.programs.get(&module).ok_or(INVALID_HANDLE)?;
        Ok(source.translate(kernel, &Options::default())?.description.static_shared_bytes)
    }

    fn launch(&mut self, module: Handle, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result {
        let ((program, _), Shape { grid, block, shared_bytes, .. }) =
            (self.programs.get(&module).ok_or(INVALID_HANDLE)?, shape);
        Ok(self.machine.run(
            program,
            kernel,
            ptxvk_reference::Shape { grid, block, shared_bytes },
            arguments,
        )?)
    }

    fn wait(&mut self) -> Result {
        Ok(())
    }

    fn take_printed(&mut self) -> Printed {
        let mut printed = Printed::default();
        printed.bytes = std::mem::take(&mut self.machine.printed);
        printed
    }
}
