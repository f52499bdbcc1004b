//! An open device, as all objects of one `Device` share it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ptxvk_device::{Device, LowMemory, Memory, MemoryKind, Result, Settings, Stream};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::waiting;

/// For all arrays and variables of the modules with 32-bit addresses.
const LOW_MEMORY: LowMemory = LowMemory { bytes: 256 << 20 };

pub struct Backend {
    pub device: Arc<dyn Device>,
    /// For the work that names none.
    pub stream: Arc<dyn Stream>,
    pub address_bits: u32,
    settings: Settings,
    /// The others, for as long as they are in use or at work.
    streams: Mutex<Vec<Arc<dyn Stream>>>,
    /// The same device for modules with the other width of address, since an interpreter runs only one.
    other_width: Mutex<Option<Arc<Backend>>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Backend {
    pub fn open(selector: Option<&str>, settings: Settings) -> Result<Arc<Backend>> {
        let device = ptxvk_device::open(selector, &settings)?;
        Ok(Arc::new(Backend {
            stream: device.stream()?,
            device,
            address_bits: if settings.low_memory.is_some() { 32 } else { 64 },
            settings,
            streams: Mutex::default(),
            other_width: Mutex::default(),
        }))
    }

    /// The one that runs modules whose pointers have this many bits.
    pub fn for_addresses(self: &Arc<Backend>, bits: u32) -> Result<Arc<Backend>> {
        if bits == self.address_bits {
            return Ok(self.clone());
        }
        let mut other_width = lock(&self.other_width);
        if let Some(known) = &*other_width {
            return Ok(known.clone());
        }
        let settings = Settings { low_memory: (bits == 32).then_some(LOW_MEMORY), ..self.settings.clone() };
        Ok(other_width.insert(Backend::open(Some(&self.device.facts().identity.selector), settings)?).clone())
    }

    /// The one for the other width of address, if a module has needed that.
    pub fn of_other_width(&self) -> Option<Arc<Backend>> {
        lock(&self.other_width).clone()
    }

    pub fn name(&self) -> &str {
        &self.device.facts().identity.name
    }

    pub fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.device
            .allocate(bytes, if self.address_bits == 32 { MemoryKind::Low } else { MemoryKind::Device })
    }

    pub fn new_stream(&self) -> PyResult<Arc<dyn Stream>> {
        let stream = self.device.stream().or_raise()?;
        lock(&self.streams).push(stream.clone());
        Ok(stream)
    }

    /// Waits for all streams, and then does some work on the default one. It raises the first fault.
    pub fn when_idle<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&dyn Stream) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let own = self.stream.clone();
        // One that only this list holds gets no more work, so this wait is its last.
        let is_unused = |stream: &mut Arc<dyn Stream>| Arc::strong_count(stream) == 1;
        let mut streams: Vec<_> = lock(&self.streams).extract_if(.., is_unused).collect();
        streams.extend(lock(&self.streams).iter().cloned());
        streams.push(own.clone());
        let awaited = streams.clone();
        waiting::on_streams(py, &streams, move || {
            let outcomes: Vec<_> = awaited.iter().map(|stream| stream.wait()).collect();
            outcomes.into_iter().collect::<Result<()>>()?;
            work(&*own)
        })
    }
}
