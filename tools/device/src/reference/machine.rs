//! The interpreter, as all objects of one device share it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ptxvk_reference::Interpreter;
use ptxvk_translator::fault::FaultKind;

use crate::error::Error;

#[derive(Clone)]
pub struct Machine(Arc<Mutex<Interpreter>>);

impl Machine {
    pub fn new(interpreter: Interpreter) -> Machine {
        Machine(Arc::new(Mutex::new(interpreter)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Interpreter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends an allocation when it is dropped.
pub struct Allocation {
    pub machine: Machine,
    pub address: u64,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.machine.lock().memory.free(self.address);
    }
}

impl From<ptxvk_reference::Error> for Error {
    fn from(error: ptxvk_reference::Error) -> Error {
        match error {
            ptxvk_reference::Error::Invalid(message) => Error::Invalid(message),
            ptxvk_reference::Error::Fault(message) => Error::Fault { kind: FaultKind::Trap, message },
        }
    }
}
