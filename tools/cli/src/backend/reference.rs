//! The reference interpreter as a backend.

use ptxvk_reference::{Error, Interpreter};
use ptxvk_runtime::Shape;
use ptxvk_translator::texture::Descriptor;

use super::{Backend, Region};
use crate::report::{Failure, Result, Status};

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Invalid(message) => message.into(),
            Error::Fault(message) => Failure::Message(Status::DeviceFault, message),
        }
    }
}

impl Backend for Interpreter {
    fn name(&self) -> String {
        "reference".to_owned()
    }

    fn allocate(&mut self, bytes: u64) -> Result<Region> {
        Ok(Region { pointer: self.memory.allocate(bytes, 256)?, bytes })
    }

    fn variable(&mut self, name: &str) -> Result<u64> {
        Ok(self.address_of(name)?)
    }

    fn texture(&mut self, descriptor: &Descriptor, texels: &[u8], reference: Option<&str>) -> Result<u64> {
        Ok(self.create_texture(descriptor, texels, reference)?)
    }

    fn write(&mut self, pointer: u64, bytes: &[u8]) -> Result<()> {
        self.memory.bytes(pointer, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, region: Region) -> Result<Vec<u8>> {
        Ok(self.memory.bytes(region.pointer, region.bytes as usize)?.to_vec())
    }

    fn launch(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<()> {
        Ok(self.run(kernel, shape.grid, shape.block, shape.shared_bytes, arguments)?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
