//! The reference interpreter as a backend.

use ptxvk_reference::{Error, Interpreter, Program};
use ptxvk_runtime::Shape;
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;

use super::{Backend, Region};
use crate::args::Common;
use crate::job::Job;
use crate::report::{Failure, Result, Status};

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Invalid(message) => message.into(),
            Error::Fault(message) => Failure::Message(Status::DeviceFault, message),
        }
    }
}

pub struct Reference {
    pub machine: Interpreter,
    program: Program,
}

impl Reference {
    pub fn open(job: &Job, common: &Common) -> Result<Reference> {
        let mut machine = Interpreter::new(job.module.address_bits());
        machine.warp_size = common.warp_size.unwrap_or(machine.warp_size);
        Ok(Reference { program: machine.load(job.module.typed().clone())?, machine })
    }
}

impl Backend for Reference {
    fn name(&self) -> String {
        "reference".to_owned()
    }

    fn allocate(&mut self, bytes: u64) -> Result<Region> {
        Ok(Region { pointer: self.machine.memory.allocate(bytes, 256)?, bytes })
    }

    fn variable(&mut self, name: &str) -> Result<u64> {
        Ok(self.program.address_of(name)?)
    }

    fn texture(&mut self, descriptor: &Descriptor, texels: Region, reference: Option<&str>) -> Result<u64> {
        let reference = reference.map(|name| self.variable(name)).transpose()?;
        Ok(self.machine.create_texture(descriptor, texels.pointer, reference)?)
    }

    fn write(&mut self, pointer: u64, bytes: &[u8]) -> Result<()> {
        self.machine.memory.bytes(pointer, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, region: Region) -> Result<Vec<u8>> {
        Ok(self.machine.memory.bytes(region.pointer, region.bytes as usize)?.to_vec())
    }

    fn launch(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<()> {
        let Shape { grid, block, shared_bytes, .. } = shape;
        Ok(self.machine.run(
            &self.program,
            kernel,
            ptxvk_reference::Shape { grid, block, shared_bytes },
            arguments,
        )?)
    }

    fn take_printed(&mut self) -> Option<Printed> {
        let mut printed = Printed::default();
        printed.bytes = std::mem::take(&mut self.machine.printed);
        Some(printed)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
