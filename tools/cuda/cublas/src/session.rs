//! What a `cublasHandle_t` stands for.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use abi::{Handle, In};
use client::driver::ptxvk_wait_for_context;

use crate::kernels::launch::{Kernel, Launch};
use crate::kernels::probe::Probe;
use crate::kernels::scalar::Scalar;
use crate::loading;
use crate::own_memory::OwnMemory;
use crate::ptx::Type;
use crate::status::{Error, Result, Status};
use crate::types::{AtomicsMode, EmulationStrategy, MATH_FLAGS, MathMode, PointerMode};

static SESSIONS: Mutex<BTreeMap<Handle, Arc<Mutex<Session>>>> = Mutex::new(BTreeMap::new());

pub struct Session {
    pub stream: Handle,
    pub pointer_mode: PointerMode,
    /// A [`MathMode`] with flags.
    pub math_mode: i32,
    /// The program's, if it has given one since it last set the stream.
    pub workspace: Workspace,
    pub own_memory: OwnMemory,
    // Each of the next three allows what no routine does, so it is only kept.
    pub atomics_mode: AtomicsMode,
    pub emulation: EmulationStrategy,
    pub multiprocessors: i32,
    /// For the types of factors that the driver has been asked about.
    has_matrix_units: HashMap<Type, bool>,
}

#[derive(Clone, Copy, Default)]
pub struct Workspace {
    pub address: u64,
    pub bytes: u64,
}

impl Session {
    pub fn create() -> Result<Handle> {
        /// No handle is used twice, so that a stale one is noticed.
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        client::context::current()?;
        let session = Session {
            stream: Handle::NULL,
            pointer_mode: PointerMode::Host,
            math_mode: MathMode::Default as i32,
            workspace: Workspace::default(),
            own_memory: OwnMemory::default(),
            atomics_mode: AtomicsMode::NotAllowed,
            emulation: EmulationStrategy::Default,
            multiprocessors: 0,
            has_matrix_units: HashMap::new(),
        };
        let handle = Handle(NEXT.fetch_add(1, Ordering::Relaxed));
        lock(&SESSIONS).insert(handle, Arc::new(Mutex::new(session)));
        Ok(handle)
    }

    /// It waits for the device, as cuBLAS's manual says, and programs read managed results next.
    pub fn destroy(handle: Handle) -> Result {
        let _removed = lock(&SESSIONS).remove(&handle).ok_or_else(no_such_handle)?;
        // The handle is gone in any case. A fault stays with its context, whose next call reports it.
        let _ = client::context::current().and_then(ptxvk_wait_for_context);
        Ok(())
    }

    /// Threads that share a handle take turns.
    pub fn with<T>(handle: Handle, body: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let session = lock(&SESSIONS).get(&handle).cloned().ok_or_else(no_such_handle)?;
        body(&mut lock(&session))
    }

    /// Whether the device has them for factors of a type, and the math mode allows them.
    pub fn may_use_matrix_units(&mut self, ty: Type) -> Result<bool> {
        if self.math_mode & !MATH_FLAGS == MathMode::Pedantic as i32 {
            return Ok(false);
        }
        if let Some(&known) = self.has_matrix_units.get(&ty) {
            return Ok(known);
        }
        client::context::current()?;
        let has_them = loading::uses_matrix_units(Probe(ty))?;
        self.has_matrix_units.insert(ty, has_them);
        Ok(has_them)
    }

    /// Reads a scalar now, if it is on the host.
    pub fn scalar(&self, ty: Type, pointer: In<u8>) -> Result<Scalar> {
        let pointer = pointer.required()?;
        Ok(match self.pointer_mode {
            PointerMode::Device => Scalar::on_device(ty, pointer.address()),
            PointerMode::Host => {
                let bytes = pointer.slice(ty.bytes() as usize)?;
                Scalar::of_bits(ty, bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
        })
    }

    pub fn launch<K: Kernel>(&self, launches: impl IntoIterator<Item = Launch<K>>) -> Result {
        client::context::current()?;
        launches.into_iter().try_for_each(|launch| loading::launch(&launch, self.stream))
    }
}

fn no_such_handle() -> Error {
    Error::new(Status::NotInitialized, "the handle was not created, or has been destroyed")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
