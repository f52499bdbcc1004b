//! `ptxvk.Array` and `ptxvk.Texture`. What they need of NumPy is in `_arrays.py`.

use std::sync::Arc;

use ptxvk_device::Memory;
use ptxvk_launch_file::file::TextureSpec;
use ptxvk_launch_file::texture_descriptor;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::backend::Backend;
use crate::errors::{ArgumentError, OrRaise};

/// `_arrays.py`. It is imported at its first use, since the command does without NumPy.
pub fn helpers(py: Python) -> PyResult<Bound<PyModule>> {
    py.import("ptxvk._arrays")
}

/// What `_arrays.layout` gives.
#[derive(FromPyObject)]
pub struct Layout {
    dtype: Py<PyAny>,
    shape: Vec<u64>,
    nbytes: u64,
}

impl Layout {
    pub fn new(shape: &Bound<PyAny>, dtype: &Bound<PyAny>) -> PyResult<Layout> {
        helpers(shape.py())?.call_method1("layout", (shape, dtype))?.extract()
    }
}

/// A NumPy array's elements, in C order and the device's byte order.
pub fn packed(array: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    Ok(helpers(array.py())?.call_method1("packed", (array,))?.cast::<PyBytes>()?.as_bytes().to_vec())
}

/// Memory on a device, with the shape and the type of a NumPy array.
#[pyclass(frozen, module = "ptxvk")]
pub struct Array {
    pub backend: Arc<Backend>,
    pub memory: Memory,
    layout: Layout,
}

impl Array {
    pub fn over(backend: &Arc<Backend>, memory: Memory, layout: Layout) -> Array {
        Array { backend: backend.clone(), memory, layout }
    }

    pub fn zeros(backend: &Arc<Backend>, shape: &Bound<PyAny>, dtype: &Bound<PyAny>) -> PyResult<Array> {
        let layout = Layout::new(shape, dtype)?;
        let memory = shape.py().detach(|| backend.allocate(layout.nbytes)).or_raise()?;
        Ok(Array::over(backend, memory, layout))
    }

    pub fn of(backend: &Arc<Backend>, values: &Bound<PyAny>) -> PyResult<Array> {
        let py = values.py();
        let values = py.import("numpy")?.call_method1("asarray", (values,))?;
        let array = Array::zeros(backend, &values.getattr("shape")?, &values.getattr("dtype")?)?;
        let (memory, bytes) = (array.memory.clone(), packed(&values)?);
        // On a stream of its own, the copy waits for no kernel.
        let stream = backend.device.stream().or_raise()?;
        py.detach(|| stream.write(&memory, &bytes).and_then(|()| stream.wait())).or_raise()?;
        Ok(array)
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.layout.shape)
    }

    #[getter]
    fn dtype(&self) -> &Py<PyAny> {
        &self.layout.dtype
    }

    /// The pointer that kernels have to it.
    #[getter]
    fn address(&self) -> u64 {
        self.memory.pointer()
    }

    /// Waits for all of the device's streams, and copies it to the host.
    pub fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let memory = self.memory.clone();
        let bytes = self.backend.when_idle(py, move |stream| {
            let mut bytes = vec![0; memory.bytes() as usize];
            stream.read(&memory, &mut bytes).map(|()| bytes)
        })?;
        helpers(py)?.call_method1("unpacked", (PyBytes::new(py, &bytes), self.shape(py)?, self.dtype()))
    }

    /// Waits for all of the device's streams, and replaces its elements as `array[...] = values` would.
    fn set(&self, py: Python, values: &Bound<PyAny>) -> PyResult<()> {
        let bytes = packed(&helpers(py)?.call_method1("filled", (values, self.shape(py)?, self.dtype()))?)?;
        let memory = self.memory.clone();
        self.backend.when_idle(py, move |stream| stream.write(&memory, &bytes).and_then(|()| stream.wait()))
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Py<PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(ArgumentError::new_err("an array on a device cannot be read without a copy"));
        }
        py.import("numpy")?.call_method1("asarray", (self.numpy(py)?, dtype))
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!("<ptxvk.Array {} of {} on {}>", self.shape(py)?, self.layout.dtype, self.backend.name()))
    }
}

/// Texels with the way to sample them.
#[pyclass(frozen, module = "ptxvk")]
pub struct Texture {
    pub object: ptxvk_device::Texture,
    pub texels: Py<Array>,
    /// Whether they are a `ptxvk.Array` of the program's, and no copy.
    pub is_shared: bool,
    /// The keys of a launch file's table, as JSON.
    sampling: String,
}

impl Texture {
    pub fn new(
        backend: &Arc<Backend>,
        given: &Bound<PyAny>,
        sampling: Option<&Bound<PyDict>>,
    ) -> PyResult<Texture> {
        let py = given.py();
        let shared = given.cast::<Array>().ok();
        if shared.is_some() && !backend.device.shares_texels() {
            return Err(ArgumentError::new_err(format!(
                "`{}` makes textures of NumPy arrays only",
                backend.name()
            )));
        }
        let texels = match shared {
            Some(array) => array.clone().unbind(),
            None => Py::new(py, Array::of(backend, given)?)?,
        };
        let as_json = |keys| py.import("json")?.call_method1("dumps", (keys,))?.extract::<String>();
        let sampling = sampling.map_or(Ok("{}".to_owned()), as_json)?;

        let Array { memory, layout, .. } = texels.get();
        let element: String = helpers(py)?.call_method1("element_name", (&layout.dtype,))?.extract()?;
        let descriptor =
            texture_descriptor(&spec(&sampling)?, element.parse().or_raise()?, &layout.shape).or_raise()?;
        let object = py.detach(|| backend.device.texture(&descriptor, memory)).or_raise()?;
        Ok(Texture { object, texels, is_shared: shared.is_some(), sampling })
    }

    /// As a launch file has it, but for where its texels are.
    pub fn spec(&self) -> PyResult<TextureSpec> {
        spec(&self.sampling)
    }
}

fn spec(sampling: &str) -> PyResult<TextureSpec> {
    // By way of a value, so that no message has a position in a text that the user has never seen.
    let spec = serde_json::from_str(sampling).and_then(serde_json::from_value::<TextureSpec>);
    match spec.map_err(|why| format!("cannot make a texture: {why}")).or_raise()? {
        spec @ TextureSpec { file: None, buffer: None, .. } => Ok(spec),
        _ => Err(ArgumentError::new_err("a texture takes its texels as an array")),
    }
}
