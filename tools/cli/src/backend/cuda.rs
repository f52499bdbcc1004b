//! NVIDIA's driver as a backend. It compiles the PTX text itself, so no flag of the translator has effect.

use ptxvk_cuda::{Error, Gpu};
use ptxvk_runtime::Shape;
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;

use super::{Backend, Region};
use crate::job::{Job, Texels};
use crate::report::{Failure, Result, Status};

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let status = match error {
            Error::Unsupported(_) => return Failure::Lacking(error.to_string()),
            Error::Refused(_) => Status::BadInput,
            Error::NoDriver(_) | Error::Call { .. } => Status::DeviceFault,
        };
        Failure::Message(status, error.to_string())
    }
}

pub struct Cuda {
    gpu: Gpu,
    name: String,
}

impl Cuda {
    pub fn open(job: &Job) -> Result<Cuda> {
        if job.module.address_bits() != 64 {
            return Err(Error::Unsupported("modules with 32-bit addresses".to_owned()).into());
        }
        if let Some(texture) = job.textures.iter().find(|texture| texture.is_reference) {
            return Err(Error::Unsupported(format!("texture references, such as `{}`", texture.name)).into());
        }
        let is_flat = |descriptor: &Descriptor| descriptor.depth == 1 && descriptor.layers == 0;
        if job
            .textures
            .iter()
            .any(|texture| matches!(texture.texels, Texels::Buffer(_)) || !is_flat(&texture.descriptor))
        {
            return Err(Error::Unsupported(
                "surfaces, and textures that are of a buffer, layered or three-dimensional".to_owned(),
            )
            .into());
        }
        let [(_, text)] = job.module.texts().collect::<Vec<_>>()[..] else {
            return Err(Error::Unsupported("several linked modules".to_owned()).into());
        };
        let gpu = Gpu::load(text)?;
        Ok(Cuda { name: format!("{} (CUDA)", gpu.name()?), gpu })
    }
}

impl Backend for Cuda {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn allocate(&mut self, bytes: u64) -> Result<Region> {
        Ok(Region { pointer: self.gpu.allocate(bytes as usize)?, bytes })
    }

    fn variable(&mut self, name: &str) -> Result<u64> {
        Ok(self.gpu.variable(name)?)
    }

    /// `open` has refused any job with a reference.
    fn texture(&mut self, descriptor: &Descriptor, texels: Region, _: Option<&str>) -> Result<u64> {
        let texels = self.read(texels)?;
        Ok(self.gpu.texture(descriptor, &texels)?)
    }

    fn write(&mut self, pointer: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.gpu.write(pointer, bytes)?)
    }

    fn read(&mut self, region: Region) -> Result<Vec<u8>> {
        Ok(self.gpu.read(region.pointer, region.bytes as usize)?)
    }

    fn launch(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<()> {
        // SAFETY: a job's arguments are encoded from the parameters that this same text declares.
        Ok(unsafe { self.gpu.launch(kernel, shape.grid, shape.block, shape.shared_bytes, arguments) }?)
    }

    fn time(&mut self, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result<std::time::Duration> {
        let Shape { grid, block, shared_bytes, .. } = shape;
        // SAFETY: as in `launch`.
        Ok(self.gpu.time(|| unsafe { self.gpu.launch(kernel, grid, block, shared_bytes, arguments) })?)
    }

    fn take_printed(&mut self) -> Option<Printed> {
        None
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.gpu.wait()?)
    }
}
