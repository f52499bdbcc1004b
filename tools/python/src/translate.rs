//! `ptxvk.translate`, and the settings that it shares with a device.

use std::fs;
use std::path::PathBuf;

use ptxvk_device::Settings;
use ptxvk_launch_file::{Result, names, parallel};
use ptxvk_translator::{Error, Kernel, Module, Options, Target};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::{self, ArgumentError, NotFound, OrRaise};
use crate::module::Source;
use crate::waiting::interruptible;

/// A setting's value, by the name that it has in JSON.
pub fn named<T: serde::de::DeserializeOwned>(setting: &str, name: &str) -> PyResult<T> {
    serde_json::from_value(name.into()).map_err(|why| ArgumentError::new_err(format!("`{setting}`: {why}")))
}

pub fn profile(name: Option<&str>) -> PyResult<Option<Target>> {
    name.map(str::parse).transpose().or_raise()
}

/// A kernel as SPIR-V.
#[pyclass(frozen, module = "ptxvk")]
pub struct Translation(Kernel);

#[pymethods]
impl Translation {
    #[getter]
    fn spirv<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &Vec::from_iter(self.0.spirv.iter().flat_map(|word| word.to_le_bytes())))
    }

    /// All that a host needs to launch it.
    #[getter]
    fn description<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("json")?.call_method1("loads", (self.0.description.to_json(),))
    }

    /// Writes it to a `.spv` file, and its description beside that.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        if path.extension().is_none_or(|extension| extension != "spv") {
            return Err(ArgumentError::new_err(format!("{} does not end in .spv", path.display())));
        }
        fs::write(&path, self.spirv(py).as_bytes())?;
        Ok(fs::write(path.with_extension("json"), self.0.description.to_json())?)
    }
}

/// Translates a module's kernels, or one, and gives them by their names. It needs no device.
#[pyfunction]
#[pyo3(signature = (source, kernel = None, *, target = None, math = "exact", block = None, shared = 0, link = Vec::new()))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
pub fn translate<'py>(
    py: Python<'py>,
    source: Source,
    kernel: Option<&str>,
    target: Option<&str>,
    math: &str,
    block: Option<&Bound<PyAny>>,
    shared: u32,
    link: Vec<PathBuf>,
) -> PyResult<Bound<'py, PyDict>> {
    let settings = Settings { math: named("math", math)?, profile: profile(target)?, ..Settings::default() };
    let mut options = settings.options(None);
    options.block = block.map(crate::launch::sizes).transpose()?;
    options.dynamic_shared_bytes = shared;
    let capabilities = options.target.capabilities.clone();

    let code = source.read(py, link)?;
    let module =
        code.ptx().ok_or_else(|| ArgumentError::new_err("the module is translated already"))?.clone();
    let mut chosen = code.kernel_names();
    if let Some(wanted) = kernel {
        chosen = vec![names::find(&chosen, wanted).map_err(NotFound::new_err)?];
    }
    let chosen = Vec::from_iter(chosen.into_iter().map(str::to_owned));

    let translations = PyDict::new(py);
    for kernel in interruptible(py, move || translate_all(&module, &chosen, &options))?.or_raise()? {
        let name = kernel.description.kernel.clone();
        if let Some(target) = target {
            for missing in kernel.description.requires.difference(&capabilities) {
                errors::warn(
                    py,
                    &format!("`{name}` cannot run without `{missing}`, which `{target}` lacks"),
                )?;
            }
        }
        translations.set_item(name, Translation(kernel))?;
    }
    Ok(translations)
}

/// The error is that of all kernels.
fn translate_all(module: &Module, names: &[String], options: &Options) -> Result<Vec<Kernel>> {
    let results = parallel::map(names, |name| module.translate(name, options));
    if let Some(error) = Error::join(results.iter().filter_map(|result| result.as_ref().err().cloned())) {
        return Err(error.into());
    }
    let mut kernels: Vec<_> = results.into_iter().flatten().collect();
    module.divide_data(&mut Vec::from_iter(kernels.iter_mut().map(|kernel| &mut kernel.description)))?;
    Ok(kernels)
}
