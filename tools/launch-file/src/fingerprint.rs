//! A hash of all that a job's results depend on. Recordings hold it, so it must never change.

use sha2::{Digest, Sha256};

use crate::code::Code;
use crate::job::{Job, Patch, PatchValue, Texels};

struct Fingerprint(Sha256);

impl Fingerprint {
    fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.numbers([bytes.as_ref().len() as u64]).0.update(bytes);
        self
    }

    fn numbers<T: Into<u64>>(&mut self, numbers: impl IntoIterator<Item = T>) -> &mut Self {
        numbers.into_iter().for_each(|number| self.0.update(number.into().to_le_bytes()));
        self
    }

    fn patches(&mut self, size: u64, patches: &[Patch]) {
        self.numbers([size, patches.len() as u64]);
        for Patch { at, value } in patches {
            match value {
                PatchValue::Bytes(bytes) => self.numbers([0, *at]).bytes(bytes),
                PatchValue::Fill(element) => self.numbers([1, *at]).bytes(element),
                PatchValue::Pointer { name, offset, .. } => self.numbers([2, *at, *offset]).bytes(name),
            };
        }
    }
}

impl Job {
    /// The ends of lines do not count, since a checkout may change them.
    pub fn fingerprint(&self) -> String {
        let mut all = Fingerprint(Sha256::new());
        match &self.code {
            Code::Ptx(module) => {
                for line in module.texts().flat_map(|(_, text)| text.trim_end_matches('\0').lines()) {
                    all.bytes(line);
                }
            }
            Code::Stored(stored) => {
                for kernel in &stored.kernels {
                    all.bytes(bytemuck::cast_slice(&kernel.spirv));
                }
            }
        }
        for memory in self.memories() {
            all.bytes(&memory.name)
                .bytes(memory.element.to_string())
                .patches(memory.bytes(), &memory.contents);
        }
        for texture in &self.textures {
            all.bytes(&texture.name).bytes(texture.descriptor.encode(0));
            match &texture.texels {
                Texels::Own(bytes) => all.bytes(bytes),
                Texels::Buffer(index) => all.numbers([*index as u64]),
            };
        }
        for launch in &self.launches {
            all.bytes(&launch.kernel)
                .numbers(launch.shape.grid)
                .numbers(launch.shape.block)
                .numbers([launch.shape.shared_bytes]);
            for (parameter, patches) in launch.parameters.iter().zip(&launch.arguments) {
                all.patches(parameter.size.into(), patches);
            }
        }
        hex::encode(all.0.finalize())
    }
}
