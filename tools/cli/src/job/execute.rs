//! Runs a job on a backend.

use std::collections::HashMap;

use super::{Job, Patch, PatchValue, Texels};
use crate::array::Array;
use crate::backend::{Backend, Region};
use crate::report::Result;

/// Returns the final contents of each of [`Job::memories`].
pub fn execute(job: &Job, backend: &mut dyn Backend) -> Result<Vec<Array>> {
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
    for launch in &job.launches {
        let argument = |(size, patches): &(u64, Vec<Patch>)| {
            let mut bytes = vec![0; *size as usize];
            for patch in patches {
                let value = resolve(patch, *size, &pointers);
                bytes[patch.at as usize..][..value.len()].copy_from_slice(&value);
            }
            bytes
        };
        backend.launch(
            &launch.kernel,
            launch.shape,
            &launch.arguments.iter().map(argument).collect::<Vec<_>>(),
        )?;
    }
    backend.finish()?;

    let read = |(memory, &region): (&super::Memory, &Region)| {
        Ok(Array { element: memory.element, shape: memory.shape.clone(), bytes: backend.read(region)? })
    };
    job.memories().zip(&regions).map(read).collect()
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
