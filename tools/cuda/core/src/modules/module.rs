//! A module in a context, and its variables.

use std::any::Any;
use std::sync::Arc;

use abi::{Handle, Status};
use ptxvk_translator::description::{Data, Variable, VariableKind};

use crate::attachments::Attachments;
use crate::context::Context;
use crate::error::{Error, Result, unsupported};
use crate::handles::{self, Object};
use crate::modules::source::Source;
use crate::{log, memory};

/// `CUmodule`
pub struct Module {
    handle: Handle,
    context: Arc<Context>,
    source: Arc<Source>,
    backend: Arc<dyn ptxvk_device::Module>,
    /// The library that it is an instance of, if any.
    library: Option<Handle>,
    has_references: bool,
    attachments: Attachments,
}

impl Object for Module {
    const NAME: &str = "module";
}

/// Where a module's variable lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Global {
    /// What kernels and copies take for it.
    pub pointer: u64,
    /// Its size.
    pub bytes: u64,
}

impl Module {
    /// `cuModuleLoad`
    pub fn load(context: &Arc<Context>, source: Arc<Source>) -> Result<Arc<Module>> {
        Module::instantiate(context, source, None)
    }

    pub(crate) fn instantiate(
        context: &Arc<Context>,
        source: Arc<Source>,
        library: Option<Handle>,
    ) -> Result<Arc<Module>> {
        context.show_printed();
        let source = if context.backend().takes_excerpts() { source } else { source.whole()? };
        context.remember(&source);
        let backend = log::phase("loading", "a module", || context.backend().load(source.parsed().clone()))
            .map_err(|error| source.explain(context.note(error)))?;
        let is_reference =
            |variable: &Variable| matches!(variable.kind, VariableKind::Texture | VariableKind::Surface);
        let module = Arc::new(Module {
            handle: handles::fresh(),
            context: context.clone(),
            has_references: source.parsed().data().variables.iter().any(is_reference),
            source,
            backend,
            library,
            attachments: Attachments::default(),
        });
        handles::insert(module.handle, context.handle(), module.clone());
        Ok(module)
    }

    /// `cuModuleUnload`. Launches that have been queued still run.
    pub fn unload(handle: Handle) -> Result {
        if Module::find(handle)?.library.is_some() {
            return Err(Error::new(Status::NOT_PERMITTED, "a library's module is unloaded with the library"));
        }
        Module::remove(handle)?.release();
        Ok(())
    }

    /// Ends all that the module owns.
    pub(crate) fn release(&self) {
        handles::remove_owned_by(self.handle);
        memory::hooks::module_unloaded(&self.context, self.handle);
        self.attachments.clear();
        self.context.show_printed();
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The context that it is in.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its PTX.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The layout of all its variables.
    pub fn data(&self) -> &Data {
        self.source.parsed().data()
    }

    /// The same on the device.
    pub fn backend(&self) -> &Arc<dyn ptxvk_device::Module> {
        &self.backend
    }

    /// Whether it has a `.texref` or a `.surfref`.
    pub fn has_references(&self) -> bool {
        self.has_references
    }

    /// A higher layer's state.
    pub fn attached<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.attachments.get()
    }

    /// Passes on an error, and sees to it that the text which it points into is in a file.
    pub(crate) fn explain(&self, error: impl Into<Error>) -> Error {
        self.source.explain(error)
    }

    /// The same for an error of the device's, which may also be the end of the context.
    pub(crate) fn note(&self, error: ptxvk_device::Error) -> Error {
        self.explain(self.context.note(error))
    }

    /// Its `.global` and `.const` variables.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        let is_data =
            |variable: &&Variable| matches!(variable.kind, VariableKind::Global | VariableKind::Const);
        self.data().variables.iter().filter(is_data).filter(|variable| variable.size > 0)
    }

    /// One of those by its name.
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        let found = self.variables().find(|variable| variable.name == name);
        found.ok_or_else(|| {
            Error::quiet(Status::NOT_FOUND, format_args!("the module has no variable `{name}`"))
        })
    }

    /// `cuLibraryGetManaged`
    pub fn managed(&self, name: &str) -> Result<Global> {
        if !self.variable(name)?.managed {
            return Err(Error::quiet(Status::NOT_FOUND, format_args!("`{name}` is not managed")));
        }
        if !self.context.facts().is_unified {
            return Err(unsupported("a managed variable without unified addressing"));
        }
        self.global(name)
    }

    /// `cuModuleGetGlobal`
    pub fn global(&self, name: &str) -> Result<Global> {
        let variable = self.variable(name)?;
        let memory = self.backend.variable(name).map_err(|error| self.note(error))?;
        let pointer = memory::hooks::add_variable(&self.context, self.handle, variable, memory)?;
        Ok(Global { pointer, bytes: variable.size })
    }
}
