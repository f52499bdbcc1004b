//! NVIDIA's own driver as a device, to judge the others by. It is loaded at run time; building needs nothing of NVIDIA's.
//!
//! It does what launch files and benchmarks need, all on the default stream, and refuses the rest by name.
//! It compiles the PTX text itself, so no setting has effect.

mod api;
mod context;
mod module;
mod stream;
mod texture;

use std::ffi::c_int;
use std::sync::Arc;

use ptxvk_cuda_abi::device::DeviceAttribute;
use ptxvk_runtime::DeviceKind;
use ptxvk_translator::texture::Descriptor;

use crate::error::Result;
use crate::facts::{Facts, Identity};
use crate::interface::{Device, Module, Stream, Texture};
use crate::memory::{Memory, MemoryKind};
use api::Api;
use context::{Context, before_zero, unsupported};

/// The first device of NVIDIA's driver.
pub struct Nvidia {
    context: Arc<Context>,
    facts: Facts,
}

impl Nvidia {
    /// What [`crate::open`] takes to open it.
    pub const SELECTOR: &str = "cuda";

    /// Whether the driver is installed.
    pub fn is_present() -> bool {
        Api::load().is_ok()
    }

    /// Loads the driver.
    pub fn open() -> Result<Nvidia> {
        let context = Arc::new(Context::retain()?);
        Ok(Nvidia { facts: facts(&context)?, context })
    }
}

fn facts(context: &Context) -> Result<Facts> {
    let api = context.enter()?;
    let attribute = |attribute: DeviceAttribute| {
        let mut value = 0;
        // SAFETY: the result goes to a local variable.
        unsafe { api.cuDeviceGetAttribute(&mut value, attribute.into(), context.device) }
            .map(|()| value as u32)
    };
    let mut name = [0; 256];
    let mut uuid = [0; 16];
    let mut memory_bytes = 0;
    // SAFETY: the results go to local variables, and the name has the size that is given.
    unsafe {
        api.cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, context.device)?;
        api.cuDeviceGetUuid(&mut uuid, context.device)?;
        api.cuDeviceTotalMem_v2(&mut memory_bytes, context.device)?;
    }
    let identity = Identity {
        selector: Nvidia::SELECTOR.to_owned(),
        name: format!("{} (CUDA)", before_zero(&name)),
        uuid,
        kind: if attribute(DeviceAttribute::Integrated)? == 0 {
            DeviceKind::Discrete
        } else {
            DeviceKind::Integrated
        },
        pci_address: None,
    };
    Ok(Facts {
        identity,
        memory_bytes: memory_bytes as u64,
        block_threads: attribute(DeviceAttribute::MaxThreadsPerBlock)?,
        shared_bytes: attribute(DeviceAttribute::MaxSharedMemoryPerBlockOptin)?,
        multiprocessors: attribute(DeviceAttribute::MultiprocessorCount)?,
        is_unified: false,
        imports_host_memory: false,
    })
}

impl Device for Nvidia {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn prints_by_itself(&self) -> bool {
        true
    }

    fn reads_our_tensor_maps(&self) -> bool {
        false
    }

    fn shares_texels(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Memory> {
        match kind {
            MemoryKind::Device => self.context.allocate(bytes),
            MemoryKind::Pinned => Err(unsupported("pinned memory")),
            MemoryKind::Low => Err(unsupported("modules with 32-bit addresses")),
        }
    }

    unsafe fn import(&self, _start: *mut u8, _bytes: u64) -> Result<Memory> {
        Err(unsupported("imported memory"))
    }

    fn texture(&self, descriptor: &Descriptor, texels: &Memory) -> Result<Texture> {
        texture::create(&self.context, descriptor, texels)
    }

    fn load(&self, source: Arc<ptxvk_translator::Module>) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(module::NvidiaModule::load(&self.context, source)?))
    }

    fn stream(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(stream::NvidiaStream::new(self.context.clone())))
    }
}
