//! `ptxvk.Kernel` and `ptxvk.Launch`

use std::path::PathBuf;
use std::slice;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ptxvk_device::{Result, Shape};
use ptxvk_launch_file::{dimensions, names};
use ptxvk_translator::description::Parameter;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};

use crate::arguments::{Arguments, PointerFixup, put_pointer};
use crate::array::{helpers, packed};
use crate::backend::{Backend, lock};
use crate::errors::{self, ArgumentError, OrRaise};
use crate::module::Loaded;
use crate::saving::{self, Tolerance};
use crate::stream::Stream;
use crate::waiting::{interruptible, on_streams};

/// `kernel[grid, block]` gives a launch of it.
#[pyclass(frozen, mapping, module = "ptxvk")]
pub struct Kernel {
    pub loaded: Arc<Loaded>,
    /// As it is in PTX.
    #[pyo3(get)]
    pub name: String,
    pub parameters: Vec<Parameter>,
    kernel: Arc<dyn ptxvk_device::Kernel>,
    /// The shapes that it has been compiled for, without their grids.
    prepared: Mutex<Vec<Shape>>,
}

impl Kernel {
    pub fn new(
        loaded: Arc<Loaded>,
        name: String,
        parameters: Vec<Parameter>,
        kernel: Arc<dyn ptxvk_device::Kernel>,
    ) -> Kernel {
        Kernel { loaded, name, parameters, kernel, prepared: Mutex::default() }
    }

    /// A launch would compile by itself, but Ctrl-C could not end that.
    fn prepare(&self, py: Python, shape: Shape) -> PyResult<()> {
        let mut kind = shape;
        kind.grid = [1; 3];
        if lock(&self.prepared).contains(&kind) {
            return Ok(());
        }
        if shape.shared_bytes == 0
            && let Some(warning) = self.loaded.code.warning_without_shared(&self.name)
        {
            errors::warn(py, &warning)?;
        }
        let kernel = self.kernel.clone();
        interruptible(py, move || kernel.prepare(shape))?.or_raise()?;
        lock(&self.prepared).push(kind);
        Ok(())
    }
}

#[pymethods]
impl Kernel {
    /// `[grid, block]`, `[grid, block, shared]` or `[grid, block, shared, stream]`.
    fn __getitem__(this: Py<Kernel>, configuration: &Bound<PyAny>) -> PyResult<Launch> {
        let parts = configuration.cast::<PyTuple>().ok().filter(|parts| (2..=4).contains(&parts.len()));
        let Some(parts) = parts else {
            let forms = "[grid, block], [grid, block, shared] or [grid, block, shared, stream]";
            return Err(ArgumentError::new_err(format!("a kernel is launched as {forms}")));
        };
        let mut rest = parts.iter().skip(2);
        let shared = rest.next().map_or(Ok(0), |bytes| size(&bytes))?;
        let stream = rest.next().filter(|stream| !stream.is_none()).map(Bound::cast_into).transpose()?;
        Kernel::configure(
            this,
            &parts.get_item(0)?,
            &parts.get_item(1)?,
            shared,
            stream.map(Bound::unbind),
            None,
        )
    }

    /// The same by keywords, and with the blocks of a cluster.
    #[pyo3(signature = (grid, block, *, shared = 0, stream = None, cluster = None))]
    fn configure(
        this: Py<Kernel>,
        grid: &Bound<PyAny>,
        block: &Bound<PyAny>,
        shared: u32,
        stream: Option<Py<Stream>>,
        cluster: Option<&Bound<PyAny>>,
    ) -> PyResult<Launch> {
        let mut shape = Shape::new(sizes(grid)?, sizes(block)?).with_shared(shared);
        shape.cluster = cluster.map(sizes).transpose()?;
        let stream =
            stream.map_or_else(|| this.get().loaded.backend.stream.clone(), |stream| stream.get().0.clone());
        Ok(Launch { kernel: this, shape, stream })
    }

    fn __repr__(&self) -> String {
        format!("<ptxvk.Kernel {}>", names::demangle(&self.name))
    }
}

fn size(given: &Bound<PyAny>) -> PyResult<u32> {
    given.extract().map_err(|_| ArgumentError::new_err(format!("{given:?} is not a size")))
}

/// One number, or up to three.
pub fn sizes(given: &Bound<PyAny>) -> PyResult<[u32; 3]> {
    if given.is_instance_of::<PyTuple>() || given.is_instance_of::<PyList>() {
        let all: Vec<_> = given.try_iter()?.map(|one| size(&one?)).collect::<PyResult<_>>()?;
        dimensions(&all).or_raise()
    } else {
        dimensions(&[size(given)?]).or_raise()
    }
}

/// A kernel with its grid and its block. Calling it with arguments launches it.
#[pyclass(frozen, module = "ptxvk")]
pub struct Launch {
    kernel: Py<Kernel>,
    shape: Shape,
    stream: Arc<dyn ptxvk_device::Stream>,
}

#[pymethods]
impl Launch {
    /// It waits only if some argument is a NumPy array.
    #[pyo3(signature = (*arguments))]
    fn __call__(&self, py: Python, arguments: &Bound<PyTuple>) -> PyResult<()> {
        let arguments = self.fit(arguments)?;
        let kernel = self.kernel.get();
        kernel.prepare(py, self.shape)?;
        if !arguments.host_arrays.is_empty() {
            return self.run(py, &arguments, false).map(drop);
        }
        let (block, _) = arguments.block();
        py.detach(|| self.stream.launch(&kernel.kernel, self.shape, &block)).or_raise()
    }

    /// Launches it, waits, and gives the seconds that it has taken on the device, without copies and compilation.
    #[pyo3(signature = (*arguments))]
    fn time(&self, py: Python, arguments: &Bound<PyTuple>) -> PyResult<f64> {
        let arguments = self.fit(arguments)?;
        self.kernel.get().prepare(py, self.shape)?;
        Ok(self.run(py, &arguments, true)?.as_secs_f64())
    }

    /// Writes a launch file, and beside it a folder with the module and the data. It launches nothing.
    #[pyo3(signature = (path, *arguments, overwrite = false, atol = None, rtol = None, ulp = None))]
    fn save(
        &self,
        path: PathBuf,
        arguments: &Bound<PyTuple>,
        overwrite: bool,
        atol: Option<f64>,
        rtol: Option<f64>,
        ulp: Option<u64>,
    ) -> PyResult<PathBuf> {
        let py = arguments.py();
        let tolerance = Tolerance { atol, rtol, ulp };
        saving::save(py, &path, self.kernel.get(), self.shape, &self.fit(arguments)?, tolerance, overwrite)
    }

    /// The names of its module's texts, in the order in which `save` numbers them.
    #[getter]
    fn _sources(&self) -> Vec<&str> {
        self.kernel
            .get()
            .loaded
            .code
            .ptx()
            .iter()
            .flat_map(|module| module.texts())
            .map(|(name, _)| name)
            .collect()
    }
}

impl Launch {
    fn fit<'py>(&self, given: &Bound<'py, PyTuple>) -> PyResult<Arguments<'_, 'py>> {
        let kernel = self.kernel.get();
        Arguments::new(&kernel.name, &kernel.parameters, &kernel.loaded.backend, given)
    }

    /// Copies the host's arrays in, launches, waits, and copies them back.
    fn run(&self, py: Python, arguments: &Arguments, is_timed: bool) -> PyResult<Duration> {
        let (block, fixups) = arguments.block();
        let round_trip = RoundTrip {
            backend: self.kernel.get().loaded.backend.clone(),
            stream: self.stream.clone(),
            kernel: self.kernel.get().kernel.clone(),
            shape: self.shape,
            block,
            fixups,
            arrays: arguments.host_arrays.iter().map(packed).collect::<PyResult<_>>()?,
        };
        let (time, changed) =
            on_streams(py, slice::from_ref(&self.stream), move || round_trip.run(is_timed))?;
        let changed = changed.iter().map(|bytes| bytes.as_ref().map(|bytes| PyBytes::new(py, bytes)));
        helpers(py)?.call_method1("write_back", (&arguments.host_arrays, Vec::from_iter(changed)))?;
        Ok(time)
    }
}

/// A launch on the host's arrays, which needs nothing of Python any more.
struct RoundTrip {
    backend: Arc<Backend>,
    stream: Arc<dyn ptxvk_device::Stream>,
    kernel: Arc<dyn ptxvk_device::Kernel>,
    shape: Shape,
    block: Vec<u8>,
    fixups: Vec<PointerFixup>,
    arrays: Vec<Vec<u8>>,
}

impl RoundTrip {
    /// Gives the time if it is asked for, and the new bytes of each array that has changed.
    fn run(mut self, is_timed: bool) -> Result<(Duration, Vec<Option<Vec<u8>>>)> {
        let stream = &*self.stream;
        let mut memories = Vec::new();
        for bytes in &self.arrays {
            stream.write(memories.push_mut(self.backend.allocate(bytes.len() as u64)?), bytes)?;
        }
        for PointerFixup { range, array } in self.fixups {
            put_pointer(&mut self.block[range], memories[array].pointer());
        }

        let mut launch = || stream.launch(&self.kernel, self.shape, &self.block);
        let time = if is_timed { stream.time(&mut launch)? } else { launch().map(|()| Duration::ZERO)? };

        let mut changed = Vec::new();
        for (memory, before) in memories.iter().zip(self.arrays) {
            let mut after = vec![0; before.len()];
            stream.read(memory, &mut after)?;
            changed.push((after != before).then_some(after));
        }
        Ok((time, changed))
    }
}
