//! Libraries and their kernels, which belong to no context. Each context that uses one gets a module of its own.

use std::ffi::{CStr, CString};
use std::sync::{Arc, Weak};

use abi::launch::FunctionAttribute;
use abi::{Handle, Status};
use parking_lot::Mutex;
use ptxvk_translator::description::Parameter;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::handles::{self, Object};
use crate::log;
use crate::modules::function::Function;
use crate::modules::module::Module;
use crate::modules::source::Source;

/// `CUlibrary`
pub struct Library {
    handle: Handle,
    source: Arc<Source>,
    /// By the ids of their contexts, with which they end.
    modules: Mutex<FxHashMap<u64, Weak<Module>>>,
    kernels: Mutex<FxHashMap<String, Handle>>,
}

impl Object for Library {
    const NAME: &str = "library";
}

/// `CUkernel`
pub struct Kernel {
    handle: Handle,
    library: Arc<Library>,
    name: String,
    c_name: CString,
    parameters: Vec<Parameter>,
    /// What has been set for all contexts of a device, in order.
    attributes: Mutex<Vec<DeviceAttribute>>,
    /// By the ids of their contexts.
    functions: Mutex<FxHashMap<u64, Weak<Function>>>,
}

impl Object for Kernel {
    const NAME: &str = "kernel";
}

#[derive(Clone, Copy)]
struct DeviceAttribute {
    ordinal: i32,
    attribute: FunctionAttribute,
    value: i32,
}

/// The function that a handle names, which may also be a kernel's: that stands for its function in a context.
pub fn function_for(handle: Handle, context: &Arc<Context>) -> Result<Arc<Function>> {
    match Function::look_up(handle) {
        Some(function) => Ok(function),
        None => {
            Kernel::look_up(handle).map_or_else(|| Function::find(handle), |kernel| kernel.function(context))
        }
    }
}

impl Library {
    /// `cuLibraryLoadData`
    pub fn load(source: Arc<Source>) -> Arc<Library> {
        let handle = handles::fresh();
        let library =
            Arc::new(Library { handle, source, modules: Mutex::default(), kernels: Mutex::default() });
        handles::insert(handle, Handle::NULL, library.clone());
        library
    }

    /// `cuLibraryUnload`
    pub fn unload(handle: Handle) -> Result {
        let library = Library::remove(handle)?;
        handles::remove_owned_by(handle);
        let modules = std::mem::take(&mut *library.modules.lock());
        for module in modules.values().filter_map(Weak::upgrade) {
            discard(&module);
        }
        Ok(())
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Its PTX.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// `cuLibraryGetModule`
    pub fn module(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        if let Some(module) = self.modules.lock().get(&context.id()).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let fresh = Module::instantiate(context, self.source.clone(), Some(self.handle))?;
        let mut modules = self.modules.lock();
        modules.retain(|_, module| module.strong_count() > 0);
        let earlier = modules.get(&context.id()).and_then(Weak::upgrade);
        let Some(earlier) = earlier else {
            if !modules.is_empty() {
                warn_of_managed_copies(&fresh);
            }
            modules.insert(context.id(), Arc::downgrade(&fresh));
            return Ok(fresh);
        };
        // Another thread was quicker.
        drop(modules);
        discard(&fresh);
        Ok(earlier)
    }

    /// `cuLibraryGetKernel`
    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<Arc<Kernel>> {
        let known = self.kernels.lock().get(name).copied();
        if let Some(handle) = known {
            return Kernel::find(handle);
        }
        let absent = || Error::quiet(Status::NOT_FOUND, format_args!("the library has no kernel `{name}`"));
        let source = self.source.holding(name)?.ok_or_else(absent)?;
        let parameters = source.parameters(name).map_err(|error| self.source.explain(error))?;
        let handle = *self.kernels.lock().entry(name.to_owned()).or_insert_with(|| {
            let kernel = Kernel {
                handle: handles::fresh(),
                library: self.clone(),
                name: name.to_owned(),
                c_name: CString::new(name).unwrap_or_default(),
                parameters,
                attributes: Mutex::default(),
                functions: Mutex::default(),
            };
            let handle = kernel.handle;
            handles::insert(handle, self.handle, Arc::new(kernel));
            handle
        });
        Kernel::find(handle)
    }
}

/// In CUDA all contexts share a library's managed variables. Here they lie in each module's block of data.
fn warn_of_managed_copies(module: &Module) {
    if let Some(variable) = module.variables().find(|variable| variable.managed) {
        let name = &variable.name;
        log::warn(format_args!(
            "two contexts use the managed variable `{name}`, and each has a copy of its own"
        ));
    }
}

/// The module may have ended with its context already.
fn discard(module: &Module) {
    if Module::remove(module.handle()).is_ok() {
        module.release();
    }
}

impl Kernel {
    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The library that it is in.
    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    /// Its name, which C may keep for as long as the library is loaded.
    pub fn c_name(&self) -> &CStr {
        &self.c_name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// `cuKernelGetFunction`
    pub fn function(&self, context: &Arc<Context>) -> Result<Arc<Function>> {
        if let Some(function) = self.functions.lock().get(&context.id()).and_then(Weak::upgrade) {
            return Ok(function);
        }
        let function = Function::get(&self.library.module(context)?, &self.name)?;
        let attributes = self.attributes.lock();
        for set in attributes.iter().filter(|set| set.ordinal == context.device().ordinal()) {
            function.inherit_attribute(set.attribute, set.value)?;
        }
        let mut functions = self.functions.lock();
        functions.retain(|_, function| function.strong_count() > 0);
        functions.insert(context.id(), Arc::downgrade(&function));
        Ok(function)
    }

    /// `cuKernelGetAttribute`, for this context's device. What is set on a function does not show here.
    pub fn attribute(&self, context: &Arc<Context>, attribute: FunctionAttribute) -> Result<i32> {
        let default = self.function(context)?.default_attribute(attribute);
        let ordinal = context.device().ordinal();
        let attributes = self.attributes.lock();
        let set = attributes.iter().find(|set| set.ordinal == ordinal && set.attribute == attribute);
        Ok(set.map_or(default, |set| set.value))
    }

    /// `cuKernelSetAttribute`, for all contexts on this one's device, later ones too.
    pub fn set_attribute(&self, context: &Arc<Context>, attribute: FunctionAttribute, value: i32) -> Result {
        self.function(context)?.inherit_attribute(attribute, value)?;
        let ordinal = context.device().ordinal();
        let mut attributes = self.attributes.lock();
        attributes.retain(|set| set.ordinal != ordinal || set.attribute != attribute);
        attributes.push(DeviceAttribute { ordinal, attribute, value });
        for function in self.functions.lock().values().filter_map(Weak::upgrade) {
            if function.module().context().device().ordinal() == ordinal {
                function.inherit_attribute(attribute, value)?;
            }
        }
        Ok(())
    }
}
