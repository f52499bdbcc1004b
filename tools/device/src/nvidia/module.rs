//! Modules that NVIDIA's driver has compiled.

use std::ffi::c_int;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::{Arc, Mutex, PoisonError};

use ptxvk_cuda_abi::launch::{CLUSTER_SIDES, FunctionAttribute};
use ptxvk_cuda_abi::module::JitOption;
use ptxvk_cuda_abi::{Handle, Status};
use ptxvk_runtime::Shape;
use ptxvk_translator::description::Parameter;

use super::context::{Context, before_zero, terminated, unsupported};
use crate::error::{Error, Result};
use crate::interface::{Kernel, KernelOptions, Module, Stream, Texture};
use crate::memory::Memory;
use crate::parameters;

const FAULTS_OF_THE_MODULE: [Status; 4] =
    [Status::INVALID_IMAGE, Status::NO_BINARY_FOR_GPU, Status::INVALID_PTX, Status::UNSUPPORTED_PTX_VERSION];

const LOG_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct NvidiaModule(Arc<Loaded>);

struct Loaded {
    context: Arc<Context>,
    handle: Handle,
    source: Arc<ptxvk_translator::Module>,
}

impl NvidiaModule {
    pub fn load(context: &Arc<Context>, source: Arc<ptxvk_translator::Module>) -> Result<NvidiaModule> {
        if source.address_bits() != 64 {
            return Err(unsupported("modules with 32-bit addresses"));
        }
        let [(_, text)] = source.texts().collect::<Vec<_>>()[..] else {
            return Err(unsupported("several linked modules"));
        };
        let text = terminated(text.trim_end_matches('\0'))?;
        let mut log = vec![0_u8; LOG_BYTES];
        let mut keys = [JitOption::ErrorLogBuffer.into(), JitOption::ErrorLogBufferSizeBytes.into()];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len())];
        let api = context.enter()?;
        let mut handle = Handle::NULL;
        // SAFETY: the text is terminated, and the log has the size that is given.
        match unsafe {
            api.cuModuleLoadDataEx(&mut handle, text.as_ptr(), 2, keys.as_mut_ptr(), values.as_mut_ptr())
        } {
            Ok(()) => Ok(NvidiaModule(Arc::new(Loaded { context: context.clone(), handle, source }))),
            Err(failure) if FAULTS_OF_THE_MODULE.contains(&failure.status) => {
                let why =
                    format!("NVIDIA's driver refuses the module: {}\n{}", failure.name(), before_zero(&log));
                Err(Error::Invalid(why.trim_end().to_owned()))
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Ok(api) = self.context.enter() {
            // SAFETY: the module is unloaded once, and after its launches.
            let _ = unsafe { api.cuCtxSynchronize().and_then(|()| api.cuModuleUnload(self.handle)) };
        }
    }
}

impl Module for NvidiaModule {
    fn variable(&self, name: &str) -> Result<Memory> {
        let name = terminated(name)?;
        let api = self.0.context.enter()?;
        let mut pointer = 0;
        let mut bytes = 0;
        // SAFETY: the module is loaded, the name is terminated, and the results go to local variables.
        unsafe { api.cuModuleGetGlobal_v2(&mut pointer, &mut bytes, self.0.handle, name.as_ptr()) }?;
        Ok(Memory::new(self.clone(), pointer, None, bytes as u64))
    }

    fn bind_texture(&self, name: &str, _texture: &Texture, _stream: &dyn Stream) -> Result<()> {
        Err(unsupported(format_args!("texture references, such as `{name}`")))
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn Kernel>> {
        if options.heap.is_some() || options.printf_bytes.is_some() {
            return Err(Error::Unsupported("NVIDIA's driver keeps its own heap and its own log".to_owned()));
        }
        let parameters = self.0.source.parameters(name)?;
        let typed = self.0.source.typed();
        let required_cluster = typed.functions[typed.kernel(name)?].clusters.required;
        let name = terminated(name)?;
        let api = self.0.context.enter()?;
        let mut handle = Handle::NULL;
        let mut shared_bytes = 0;
        // SAFETY: the module is loaded, the name is terminated, and the results go to local variables.
        unsafe {
            api.cuModuleGetFunction(&mut handle, self.0.handle, name.as_ptr())?;
            api.cuFuncGetAttribute(&mut shared_bytes, FunctionAttribute::SharedSizeBytes.into(), handle)?;
        }
        let static_shared_bytes = shared_bytes as u32;
        Ok(Arc::new(NvidiaKernel {
            module: self.clone(),
            handle,
            parameters,
            static_shared_bytes,
            required_cluster,
            cluster: Mutex::new(required_cluster),
        }))
    }
}

pub struct NvidiaKernel {
    module: NvidiaModule,
    handle: Handle,
    parameters: Vec<Parameter>,
    static_shared_bytes: u32,
    required_cluster: Option<[u32; 3]>,
    /// The size of cluster that its attributes hold.
    cluster: Mutex<Option<[u32; 3]>>,
}

impl NvidiaKernel {
    pub fn launch(&self, stream: Handle, shape: Shape, parameters: &[u8]) -> Result<()> {
        let arguments = parameters::split(&self.parameters, parameters)?;
        let mut pointers: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        let api = self.module.0.context.enter()?;
        // Without this, a block has at most 48 KiB.
        if shape.shared_bytes > 0 {
            let attribute = FunctionAttribute::MaxDynamicSharedSizeBytes.into();
            let bytes = shape.shared_bytes.try_into().unwrap_or(c_int::MAX);
            // SAFETY: the module is loaded.
            unsafe { api.cuFuncSetAttribute(self.handle, attribute, bytes) }?;
        }
        // `cuLaunchKernel` takes the size of a cluster from these attributes, which a kernel's own size fixes.
        let mut cluster = self.cluster.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = shape.cluster.or(self.required_cluster);
        if *cluster != wanted {
            for (attribute, side) in std::iter::zip(CLUSTER_SIDES, wanted.unwrap_or([0; 3])) {
                // SAFETY: the module is loaded.
                unsafe { api.cuFuncSetAttribute(self.handle, attribute.into(), side.cast_signed()) }?;
            }
            *cluster = wanted;
        }
        let [grid_x, grid_y, grid_z] = shape.grid;
        let [block_x, block_y, block_z] = shape.block;
        // SAFETY: each argument has the size that the same text declares, and the driver copies it before it returns.
        Ok(unsafe {
            api.cuLaunchKernel(
                self.handle,
                grid_x,
                grid_y,
                grid_z,
                block_x,
                block_y,
                block_z,
                shape.shared_bytes,
                stream,
                pointers.as_mut_ptr(),
                null_mut(),
            )
        }?)
    }
}

impl Kernel for NvidiaKernel {
    fn static_shared_bytes(&self) -> u32 {
        self.static_shared_bytes
    }

    /// The driver does not tell.
    fn prints(&self) -> bool {
        true
    }

    /// The driver has compiled the whole module, and checks a shape at its launch.
    fn prepare(&self, _shape: Shape) -> Result<()> {
        Ok(())
    }
}
