//! Runs a job on a backend.

use std::collections::HashMap;

use super::{Job, Launch, Memory, Patch, PatchValue, Texels};
use crate::array::Array;
use crate::backend::{Backend, Region};
use crate::report::Result;

/// Returns the final contents of each of [`Job::memories`].
pub fn execute(job: &Job, backend: &mut dyn Backend) -> Result<Vec<Array>> {
    let session = Session::start(job, backend)?;
    job.launches.iter().try_for_each(|launch| session.launch(backend, launch))?;
    session.results(backend)
}

/// A job whose memory has been set up on a backend.
pub struct Session<'a> {
    job: &'a Job,
    /// Of each of [`Job::memories`].
    pub regions: Vec<Region>,
    pointers: HashMap<&'a String, u64>,
}

impl<'a> Session<'a> {
    pub fn start(job: &'a Job, backend: &mut dyn Backend) -> Result<Session<'a>> {
        let mut regions: Vec<Region> =
            job.buffers.iter().map(|buffer| backend.allocate(buffer.bytes())).collect::<Result<_>>()?;
        let mut pointers: HashMap<_, _> =
            job.buffers.iter().zip(&regions).map(|(buffer, region)| (&buffer.name, region.pointer)).collect();
        for texture in &job.textures {
            let reference = texture.is_reference.then_some(texture.name.as_str());
            let texels = match &texture.texels {
                Texels::Buffer(index) => regions[*index],
                Texels::Own(bytes) => {
                    let region = backend.allocate(texture.bytes)?;
                    backend.write(region.pointer, bytes).map(|()| region)?
                }
            };
            pointers.insert(&texture.name, backend.texture(&texture.descriptor, texels, reference)?);
        }
        for variable in &job.variables {
            regions.push(Region { pointer: backend.variable(&variable.name)?, bytes: variable.bytes() });
        }

        for (memory, region) in job.memories().zip(&regions) {
            for patch in &memory.contents {
                backend.write(region.pointer + patch.at, &resolve(patch, region.bytes, &pointers))?;
            }
        }
        Ok(Session { job, regions, pointers })
    }

    pub fn arguments(&self, launch: &Launch) -> Vec<Vec<u8>> {
        let argument = |(size, patches): &(u64, Vec<Patch>)| {
            let mut bytes = vec![0; *size as usize];
            for patch in patches {
                let value = resolve(patch, *size, &self.pointers);
                bytes[patch.at as usize..][..value.len()].copy_from_slice(&value);
            }
            bytes
        };
        launch.arguments.iter().map(argument).collect()
    }

    pub fn launch(&self, backend: &mut dyn Backend, launch: &Launch) -> Result<()> {
        backend.launch(&launch.kernel, launch.shape, &self.arguments(launch))
    }

    pub fn results(&self, backend: &mut dyn Backend) -> Result<Vec<Array>> {
        backend.finish()?;
        let read = |(memory, &region): (&Memory, &Region)| Ok(memory.holding(backend.read(region)?));
        self.job.memories().zip(&self.regions).map(read).collect()
    }

    /// Zeroes the pointers that the job has put in memory and that are still there, since they differ by device.
    pub fn hide_pointers(&self, results: &mut [Array]) {
        for (memory, array) in self.job.memories().zip(results) {
            for patch in
                memory.contents.iter().filter(|patch| matches!(patch.value, PatchValue::Pointer { .. }))
            {
                let pointer = resolve(patch, 0, &self.pointers);
                let place = &mut array.bytes[patch.at as usize..][..pointer.len()];
                if *place == *pointer {
                    place.fill(0);
                }
            }
        }
    }
}

fn resolve<'a>(patch: &'a Patch, size: u64, pointers: &HashMap<&String, u64>) -> std::borrow::Cow<'a, [u8]> {
    match &patch.value {
        PatchValue::Bytes(bytes) => bytes.into(),
        PatchValue::Fill(element) => element.repeat(size as usize / element.len()).into(),
        PatchValue::Pointer { name, offset, bytes } => {
            (pointers[name] + offset).to_le_bytes()[..*bytes].to_vec().into()
        }
    }
}
