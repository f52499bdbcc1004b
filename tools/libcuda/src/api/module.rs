//! Modules, libraries and linking. A library is a module that no context owns, and its kernels are functions.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use ptxvk_translator::description::{Parameter, VariableKind};
use ptxvk_translator::{DiagnosticKind, Module};

use crate::driver::{Driver, current, in_context, new_handle, with_driver};
use crate::error::*;
use crate::ffi::{Handle, In, Out};
use crate::image;
use crate::memory::{Allocation, Kind};

calls! {
    cuModuleLoad cuModuleLoadData cuModuleLoadFatBinary cuModuleLoadDataEx cuModuleUnload
    cuModuleGetFunction cuModuleGetFunctionCount cuModuleEnumerateFunctions cuModuleGetGlobal_v2
    cuModuleGetLoadingMode cuLibraryLoadData cuLibraryLoadFromFile cuLibraryUnload cuLibraryGetKernel
    cuLibraryGetKernelCount cuLibraryEnumerateKernels cuLibraryGetGlobal cuLibraryGetModule
    cuLinkCreate_v2 cuLinkAddData_v2 cuLinkAddFile_v2 cuLinkComplete cuLinkDestroy
}

pub struct Loaded {
    pub module: Arc<Module>,
    pub texts: Vec<String>,
    functions: HashMap<String, Handle>,
}

pub struct Function {
    pub module: Handle,
    pub name: String,
    pub c_name: CString,
    pub parameters: Vec<Parameter>,
    pub static_shared_bytes: u32,
    pub most_dynamic_bytes: u32,
}

pub struct Link {
    texts: Vec<String>,
    image: Vec<u8>,
    options: Options,
}

/// The options of a compilation, of which only the logs mean anything here.
#[derive(Clone, Copy)]
struct Options {
    count: u32,
    keys: In<i32>,
    values: In<In<u8>>,
}

// SAFETY: the API has a link's options outlive it, whichever thread uses it.
unsafe impl Send for Options {}

impl Options {
    const WALL_TIME: i32 = 2;
    /// The key of each log's buffer; that of its size is the next.
    const INFO_LOG: i32 = 3;
    const ERROR_LOG: i32 = 5;

    fn find(self, key: i32) -> Option<usize> {
        (0..self.count as usize).find(|&index| self.keys.at(index).is_ok_and(|found| found == key))
    }

    fn report<T>(self, outcome: Result<T>) -> Result<T> {
        let message = outcome.as_ref().err().and_then(|error| error.message.as_deref());
        for (log, text) in [(Self::INFO_LOG, ""), (Self::ERROR_LOG, message.unwrap_or_default())] {
            if let Some((buffer, size)) = self.find(log).zip(self.find(log + 1)) {
                let room = self.values.at(size)?.address() as u32;
                let length = self.values.at(buffer)?.as_out().set_text(room as usize, text).unwrap_or(0);
                // A link reports more than once, so the room stays until there is something to say.
                if length > 0 {
                    self.values.as_out().set_at(size, length)?;
                }
            }
        }
        self.find(Self::WALL_TIME).map(|time| self.values.as_out().set_at(time, 0_usize)).transpose()?;
        outcome
    }
}

/// What is only unsupported costs no other kernel, and is reported when its own is asked for.
fn parse(texts: &[String]) -> Result<Module> {
    let names: Vec<_> = (0..texts.len()).map(|index| format!("module{index}.ptx")).collect();
    let module =
        Module::link(&names.iter().zip(texts).map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>())?;
    let of_kernels = module
        .kernel_names()
        .filter_map(|name| module.parameters(name).err())
        .flat_map(|error| error.diagnostics);
    if let Some(error) =
        module.diagnostics().into_iter().chain(of_kernels).find(|found| found.kind == DiagnosticKind::Invalid)
    {
        return Err(INVALID_PTX.because(error));
    }
    if module.address_bits() == 64 {
        Ok(module)
    } else {
        Err(INVALID_PTX.because("the module has 32-bit addresses, and the program 64"))
    }
}

impl Driver {
    fn load(&mut self, owner: Handle, texts: Vec<String>) -> Result<Handle> {
        let (module, handle) = (Arc::new(parse(&texts)?), new_handle());
        let stack_bytes = self.context().ok().and_then(|context| context.stack_bytes);
        self.engine.load(handle, module.clone(), stack_bytes)?;
        self.objects.modules.insert(handle, owner, Loaded { module, texts, functions: HashMap::new() });
        Ok(handle)
    }

    pub fn unload(&mut self, module: Handle) -> Result {
        self.objects
            .modules
            .remove(module)?
            .functions
            .into_values()
            .try_for_each(|function| self.objects.functions.remove(function).map(drop))?;
        self.release_all(module);
        self.engine.unload(module);
        Ok(())
    }

    fn function(&mut self, module: Handle, name: String) -> Result<Handle> {
        let loaded = self.objects.modules.get(module)?;
        if let Some(&known) = loaded.functions.get(&name) {
            return Ok(known);
        }
        let c_name =
            CString::new(loaded.module.kernel_names().find(|&known| known == name).ok_or(NOT_FOUND)?)
                .unwrap_or_default();
        let (parameters, static_shared_bytes) =
            (loaded.module.parameters(&name)?, self.engine.prepare(module, &name)?);
        let most_dynamic_bytes = crate::engine::SHARED_BYTES.saturating_sub(static_shared_bytes);
        let function = Function {
            module,
            name: name.clone(),
            c_name,
            parameters,
            static_shared_bytes,
            most_dynamic_bytes,
        };
        Ok(*loaded.functions.entry(name).or_insert(self.objects.functions.add(module, function)))
    }

    /// A variable's address and size.
    pub fn variable(&mut self, module: Handle, name: &str) -> Result<(u64, u64)> {
        let mut variables = self.objects.modules.get(module)?.module.data().variables.iter();
        let found = variables.find(|variable| {
            variable.name == name && matches!(variable.kind, VariableKind::Global | VariableKind::Const)
        });
        let bytes = found.filter(|variable| variable.size > 0).ok_or(NOT_FOUND)?.size;
        let address = self.engine.variable(module, name)?;
        self.allocations.insert(Allocation {
            kind: Kind::Variable,
            address,
            host: None,
            bytes,
            owner: module,
            id: address as usize,
        });
        Ok((address, bytes))
    }

    fn add_to_link(
        &mut self,
        link: Handle,
        kind: i32,
        texts: impl FnOnce(u32) -> Result<Vec<String>>,
    ) -> Result {
        let link = self.objects.links.get(link)?;
        let texts = match kind {
            0..=3 => texts(self.architecture),
            _ => Err(unsupported("linking an archive or NVVM IR")),
        };
        link.options.report(texts).map(|texts| link.texts.extend(texts))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoad(module: Out<Handle>, path: In<u8>) -> Status {
    in_context(|driver| module.fill(|| driver.load(current(), image::in_file(path, driver.architecture)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoadData(module: Out<Handle>, image: In<u8>) -> Status {
    in_context(|driver| module.fill(|| driver.load(current(), image::in_memory(image, driver.architecture)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoadFatBinary(module: Out<Handle>, image: In<u8>) -> Status {
    cuModuleLoadData(module, image)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: In<u8>,
    count: u32,
    keys: In<i32>,
    values: In<In<u8>>,
) -> Status {
    let load = |driver: &mut Driver| driver.load(current(), image::in_memory(image, driver.architecture)?);
    in_context(|driver| module.fill(|| Options { count, keys, values }.report(load(driver))))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload(module: Handle) -> Status {
    with_driver(|driver| driver.unload(module))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: In<u8>) -> Status {
    with_driver(|driver| function.fill(|| driver.function(module, name.text()?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle) -> Status {
    with_driver(|driver| count.set(driver.objects.modules.get(module)?.module.kernel_names().count() as u32))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleEnumerateFunctions(functions: Out<Handle>, room: u32, module: Handle) -> Status {
    with_driver(|driver| {
        let parsed = driver.objects.modules.get(module)?.module.clone();
        let mut names = parsed.kernel_names().take(room as usize).enumerate();
        names.try_for_each(|(index, name)| functions.set_at(index, driver.function(module, name.to_owned())?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    bytes: Out<usize>,
    module: Handle,
    name: In<u8>,
) -> Status {
    with_driver(|driver| {
        let found = driver.variable(module, &name.text()?)?;
        address.offer(found.0);
        bytes.offer(found.1 as usize);
        Ok(())
    })
}

/// Kernels are translated lazily.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetLoadingMode(mode: Out<i32>) -> Status {
    with_driver(|_| mode.set(2))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryLoadData(
    library: Out<Handle>,
    image: In<u8>,
    keys: In<i32>,
    values: In<In<u8>>,
    count: u32,
) -> Status {
    let load = |driver: &mut Driver| driver.load(0, image::in_memory(image, driver.architecture)?);
    with_driver(|driver| library.fill(|| Options { count, keys, values }.report(load(driver))))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryLoadFromFile(
    library: Out<Handle>,
    path: In<u8>,
    keys: In<i32>,
    values: In<In<u8>>,
    count: u32,
) -> Status {
    let load = |driver: &mut Driver| driver.load(0, image::in_file(path, driver.architecture)?);
    with_driver(|driver| library.fill(|| Options { count, keys, values }.report(load(driver))))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryUnload(library: Handle) -> Status {
    cuModuleUnload(library)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: In<u8>) -> Status {
    cuModuleGetFunction(kernel, library, name)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryGetKernelCount(count: Out<u32>, library: Handle) -> Status {
    cuModuleGetFunctionCount(count, library)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryEnumerateKernels(kernels: Out<Handle>, room: u32, library: Handle) -> Status {
    cuModuleEnumerateFunctions(kernels, room, library)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryGetGlobal(
    address: Out<u64>,
    bytes: Out<usize>,
    library: Handle,
    name: In<u8>,
) -> Status {
    cuModuleGetGlobal_v2(address, bytes, library, name)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLibraryGetModule(module: Out<Handle>, library: Handle) -> Status {
    with_driver(|driver| driver.objects.modules.get(library).and_then(|_| module.set(library)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLinkCreate_v2(
    count: u32,
    keys: In<i32>,
    values: In<In<u8>>,
    link: Out<Handle>,
) -> Status {
    let fresh = Link { texts: Vec::new(), image: Vec::new(), options: Options { count, keys, values } };
    in_context(|driver| link.fill(|| Ok(driver.objects.links.add(0, fresh))))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLinkAddData_v2(link: Handle, kind: i32, data: In<u8>, bytes: usize) -> Status {
    with_driver(|driver| {
        driver.add_to_link(link, kind, |architecture| image::texts(&data.to_vec(bytes)?, architecture))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLinkAddFile_v2(link: Handle, kind: i32, path: In<u8>) -> Status {
    with_driver(|driver| driver.add_to_link(link, kind, |architecture| image::in_file(path, architecture)))
}

/// The image is the texts, one after another.
#[unsafe(no_mangle)]
pub extern "C" fn cuLinkComplete(link: Handle, image: Out<*const u8>, bytes: Out<usize>) -> Status {
    with_driver(|driver| {
        let link = driver.objects.links.get(link)?;
        link.options.report(parse(&link.texts))?;
        link.image = (link.texts.join(image::SEPARATOR) + "\0").into_bytes();
        bytes.offer(link.image.len());
        image.set(link.image.as_ptr())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLinkDestroy(link: Handle) -> Status {
    with_driver(|driver| driver.objects.links.remove(link).map(drop))
}
