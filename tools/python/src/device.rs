//! `ptxvk.Device`

use std::path::PathBuf;
use std::sync::Arc;

use ptxvk_device::Settings;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::{Array, Texture};
use crate::backend::Backend;
use crate::errors::OrRaise;
use crate::module::{Module, Source};
use crate::stream::Stream;
use crate::translate::{named, profile};
use crate::waiting::interruptible;

/// A Vulkan device, the interpreter (`"reference"`), or NVIDIA's driver (`"cuda"`).
#[pyclass(frozen, module = "ptxvk")]
pub struct Device(pub Arc<Backend>);

#[derive(FromPyObject)]
enum Selector {
    Index(usize),
    Name(String),
}

/// The names of the Vulkan devices that can be opened, by their indices.
#[pyfunction]
pub fn devices(py: Python) -> PyResult<Bound<PyDict>> {
    let devices = PyDict::new(py);
    for identity in interruptible(py, ptxvk_device::list)?.or_raise()? {
        devices.set_item(identity.selector.parse::<usize>()?, identity.name)?;
    }
    Ok(devices)
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (selector = None, *, math = "exact", target = None, threads = None))]
    fn new(
        py: Python,
        selector: Option<Selector>,
        math: &str,
        target: Option<&str>,
        threads: Option<&str>,
    ) -> PyResult<Device> {
        let selector = match selector {
            Some(Selector::Index(index)) => Some(index.to_string()),
            Some(Selector::Name(name)) => Some(name),
            None => std::env::var("PTXVK_DEVICE").ok().filter(|name| !name.is_empty()),
        };
        let settings = Settings {
            math: named("math", math)?,
            profile: profile(target)?,
            thread_form: threads.map(|form| named("threads", form)).transpose()?,
            ..Settings::default()
        };
        interruptible(py, move || Backend::open(selector.as_deref(), settings))?.or_raise().map(Device)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// Loads PTX, a fat binary or stored kernels, with fresh variables.
    #[pyo3(signature = (source, *, link = Vec::new()))]
    fn load(&self, py: Python, source: Source, link: Vec<PathBuf>) -> PyResult<Module> {
        Module::load(py, &self.0, source, link)
    }

    /// A copy of a NumPy array, which stays on the device.
    fn array(&self, values: &Bound<PyAny>) -> PyResult<Array> {
        Array::of(&self.0, values)
    }

    /// An array of zeros on the device.
    fn zeros(&self, shape: &Bound<PyAny>, dtype: &Bound<PyAny>) -> PyResult<Array> {
        Array::zeros(&self.0, shape, dtype)
    }

    /// A texture or a surface. It holds a copy of a NumPy array, and shares the memory of one on the device.
    #[pyo3(signature = (texels, **sampling))]
    fn texture(&self, texels: &Bound<PyAny>, sampling: Option<&Bound<PyDict>>) -> PyResult<Texture> {
        Texture::new(&self.0, texels, sampling)
    }

    /// A new stream, independent of all others.
    fn stream(&self) -> PyResult<Stream> {
        Ok(Stream(self.0.new_stream()?))
    }

    /// Waits for all streams, and raises the first fault in them.
    fn synchronize(&self, py: Python) -> PyResult<()> {
        let other = self.0.of_other_width();
        [&self.0].into_iter().chain(&other).try_for_each(|backend| backend.when_idle(py, |_| Ok(())))
    }

    fn __repr__(&self) -> String {
        format!("<ptxvk.Device {}>", self.name())
    }
}
