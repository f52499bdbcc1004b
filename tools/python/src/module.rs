//! `ptxvk.Module`

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ptxvk_device::KernelOptions;
use ptxvk_launch_file::{Code, Element, Result, names};
use ptxvk_translator::DiagnosticKind;
use ptxvk_translator::description::{Variable, VariableKind};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::array::{Array, Layout, Texture, helpers};
use crate::backend::{Backend, lock};
use crate::device::Device;
use crate::errors::{self, ArgumentError, NotFound, OrRaise};
use crate::launch::Kernel;
use crate::waiting::interruptible;

/// What stands for a module that has no file, in messages.
const NAMELESS: &str = "<ptx>";

/// A path, or what a file would hold.
pub enum Source {
    File(PathBuf),
    Contents(Vec<u8>),
}

impl<'py> FromPyObject<'_, 'py> for Source {
    type Error = PyErr;

    fn extract(source: Borrowed<'_, 'py, PyAny>) -> PyResult<Source> {
        if let Ok(bytes) = source.cast::<PyBytes>() {
            return Ok(Source::Contents(bytes.as_bytes().to_vec()));
        }
        match source.extract::<String>() {
            // No path has the directive with which all PTX starts, or a line's end.
            Ok(text) if text.contains(".version ") || text.contains('\n') => {
                Ok(Source::Contents(text.into_bytes()))
            }
            _ => source.extract().map(Source::File),
        }
    }
}

impl Source {
    /// Reads it, and warns of what is wrong outside its functions.
    pub fn read(self, py: Python, linked: Vec<PathBuf>) -> PyResult<Code> {
        if let Source::File(path) = &self {
            // This raises what Python's own functions would.
            py.import("os")?.call_method1("stat", (path,))?;
        }
        let read = move || match self {
            Source::File(path) => Code::read(&path, &linked, None),
            Source::Contents(bytes) => Code::from_bytes(Path::new(NAMELESS), &bytes, &linked),
        };
        let code = interruptible(py, read)?.or_raise()?;
        for diagnostic in code.ptx().map(|module| module.diagnostics()).unwrap_or_default() {
            let cost = if diagnostic.kind == DiagnosticKind::Warning {
                ""
            } else {
                "\nKernels that need it will fail."
            };
            errors::warn(py, &format!("{diagnostic}{cost}"))?;
        }
        Ok(code)
    }
}

/// A module on a device, as its kernels share it.
pub struct Loaded {
    pub backend: Arc<Backend>,
    pub code: Code,
    pub module: Arc<dyn ptxvk_device::Module>,
    /// By the names of their references.
    pub textures: Mutex<BTreeMap<String, Py<Texture>>>,
}

impl Loaded {
    /// Its `.global` and `.const` variables.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        let is_data =
            |variable: &&Variable| matches!(variable.kind, VariableKind::Global | VariableKind::Const);
        self.code.data().variables.iter().filter(is_data)
    }

    /// As one dimension of this type, or else of its own.
    pub fn array_of(&self, py: Python, variable: &Variable, dtype: Option<Bound<PyAny>>) -> PyResult<Array> {
        let own = Element::of_ptx(&variable.ty).unwrap_or(Element::BYTE).to_string();
        let dtype = dtype.map_or_else(|| helpers(py)?.call_method1("dtype_of", (own,)), Ok)?;
        let shape = helpers(py)?.call_method1("shape_for", (variable.size, &dtype))?;
        let memory = self.module.variable(&variable.name).or_raise()?;
        Ok(Array::over(&self.backend, memory, Layout::new(&shape, &dtype)?))
    }
}

/// Kernels and their variables, on a device.
#[pyclass(frozen, mapping, module = "ptxvk")]
pub struct Module {
    loaded: Arc<Loaded>,
    /// By the names that they were asked for. Each keeps what has been compiled for it.
    kernels: Mutex<HashMap<String, Py<Kernel>>>,
}

impl Module {
    pub fn load(
        py: Python,
        backend: &Arc<Backend>,
        source: Source,
        linked: Vec<PathBuf>,
    ) -> PyResult<Module> {
        let code = source.read(py, linked)?;
        let backend = backend.clone();
        let load = move || -> Result<Loaded> {
            let backend = backend.for_addresses(code.address_bits())?;
            let module = code.load(&*backend.device)?;
            Ok(Loaded { backend, code, module, textures: Mutex::default() })
        };
        Ok(Module { loaded: Arc::new(interruptible(py, load)?.or_raise()?), kernels: Mutex::default() })
    }
}

#[pymethods]
impl Module {
    /// The names of its kernels, as they are in PTX.
    #[getter]
    fn kernels(&self) -> Vec<&str> {
        self.loaded.code.kernel_names()
    }

    /// The device whose arrays its kernels take.
    #[getter]
    fn device(&self) -> Device {
        Device(self.loaded.backend.clone())
    }

    fn __getitem__(&self, py: Python, name: &str) -> PyResult<Py<Kernel>> {
        if let Some(known) = lock(&self.kernels).get(name) {
            return Ok(known.clone_ref(py));
        }
        let own_name = names::find(&self.kernels(), name).map_err(NotFound::new_err)?.to_owned();
        let loaded = self.loaded.clone();
        let make = move || -> Result<Kernel> {
            let parameters = loaded.code.parameters(&own_name)?;
            let kernel = loaded.module.kernel(&own_name, &KernelOptions::default())?;
            Ok(Kernel::new(loaded, own_name, parameters, kernel))
        };
        let kernel = Py::new(py, interruptible(py, make)?.or_raise()?)?;
        lock(&self.kernels).insert(name.to_owned(), kernel.clone_ref(py));
        Ok(kernel)
    }

    /// A `.global` or `.const` variable, as an array of one dimension.
    #[pyo3(signature = (name, dtype = None))]
    fn variable(&self, py: Python, name: &str, dtype: Option<Bound<PyAny>>) -> PyResult<Array> {
        let is_meant =
            |variable: &&Variable| variable.name == name || names::demangle(&variable.name) == name;
        let Some(variable) = self.loaded.variables().find(is_meant) else {
            let all =
                names::list(&Vec::from_iter(self.loaded.variables().map(|variable| variable.name.as_str())));
            return Err(NotFound::new_err(format!("there is no variable `{name}`; the module has {all}")));
        };
        self.loaded.array_of(py, variable, dtype)
    }

    /// Waits for all of the device's streams, and binds a `.texref` or a `.surfref`.
    fn bind(&self, py: Python, name: String, texture: Py<Texture>) -> PyResult<()> {
        if !Arc::ptr_eq(&texture.get().texels.get().backend, &self.loaded.backend) {
            return Err(ArgumentError::new_err("the texture is not of the module's `device`"));
        }
        let module = self.loaded.module.clone();
        let (reference, object) = (name.clone(), texture.get().object.clone());
        self.loaded.backend.when_idle(py, move |stream| {
            module.bind_texture(&reference, &object, stream).and_then(|()| stream.wait())
        })?;
        // Dropping the one before may run Python's code, which must not find this locked.
        let _replaced = lock(&self.loaded.textures).insert(name, texture);
        Ok(())
    }
}
