//! The driver's state, and the way into it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::api::{context::Context, graph::Graph, module, stream, texture};
use crate::capture::Capture;
use crate::engine::{self, Engine, Facts, setting};
use crate::error::*;
use crate::ffi::Handle;
use crate::memory::Allocations;

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);

thread_local! {
    /// The thread's contexts; the last is current.
    pub static STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

/// Objects of one kind, each with the context that it ends with, or zero.
pub struct Table<T>(BTreeMap<Handle, (Handle, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(BTreeMap::new())
    }
}

pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

/// The current context, or zero.
pub fn current() -> Handle {
    STACK.try_with(|stack| stack.borrow().last().copied()).ok().flatten().unwrap_or(0)
}

impl<T> Table<T> {
    pub fn add(&mut self, owner: Handle, object: T) -> Handle {
        let handle = new_handle();
        self.insert(handle, owner, object);
        handle
    }

    pub fn insert(&mut self, handle: Handle, owner: Handle, object: T) {
        self.0.insert(handle, (owner, object));
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        Ok(&mut self.0.get_mut(&handle).ok_or(INVALID_HANDLE)?.1)
    }

    pub fn owner(&self, handle: Handle) -> Result<Handle> {
        Ok(self.0.get(&handle).ok_or(INVALID_HANDLE)?.0)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        Ok(self.0.remove(&handle).ok_or(INVALID_HANDLE)?.1)
    }

    pub fn owned_by(&self, owner: Handle) -> Vec<Handle> {
        self.0.iter().filter(|(_, entry)| entry.0 == owner).map(|(&handle, _)| handle).collect()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Handle, &mut T)> {
        self.0.iter_mut().map(|(&handle, entry)| (handle, &mut entry.1))
    }
}

/// What programs create.
#[derive(Default)]
pub struct Objects {
    pub contexts: Table<Context>,
    pub modules: Table<module::Loaded>,
    pub functions: Table<module::Function>,
    pub links: Table<module::Link>,
    pub streams: Table<stream::Stream>,
    pub events: Table<stream::Event>,
    pub arrays: Table<texture::Array>,
    pub textures: Table<()>,
    pub graphs: Table<Graph>,
    pub executables: Table<Graph>,
}

pub struct Driver {
    pub engine: Box<dyn Engine>,
    pub facts: Facts,
    /// 80 for compute capability 8.0.
    pub architecture: u32,
    pub primary: Handle,
    pub objects: Objects,
    pub allocations: Allocations,
    pub capture: Option<Capture>,
}

impl Driver {
    fn open() -> Result<Driver> {
        let capability = setting("CAPABILITY").unwrap_or_else(|| "8.0".to_owned());
        let architecture = capability.replace('.', "").parse();
        let architecture = architecture
            .map_err(|_| INVALID_VALUE.because(format_args!("`{capability}` is not a compute capability")))?;
        let ((engine, facts), mut objects) = (engine::open()?, Objects::default());
        let primary = objects.contexts.add(0, Context::default());
        Ok(Driver {
            engine,
            facts,
            architecture,
            primary,
            objects,
            allocations: Allocations::default(),
            capture: Capture::from_settings()?,
        })
    }

    pub fn context(&mut self) -> Result<&mut Context> {
        let context = self.objects.contexts.get(current());
        context.map_err(|_| if current() == 0 { INVALID_CONTEXT } else { CONTEXT_IS_DESTROYED }.into())
    }

    fn show_printed(&mut self) {
        let printed = self.engine.take_printed();
        if !printed.bytes.is_empty() {
            let _ = std::io::stdout().write_all(&printed.bytes).and_then(|()| std::io::stdout().flush());
        }
        if printed.dropped_calls > 0 {
            say(format!("the `printf` buffer was full, and {} calls printed nothing", printed.dropped_calls));
        }
    }
}

/// Writes a message to standard error, unless it has been written before.
fn say(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone()) {
        let _ = writeln!(std::io::stderr(), "ptxvk: {message}");
    }
}

/// The body of a call that needs no driver. No panic gets past it.
pub fn call(body: impl FnOnce() -> Result) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SUCCESS,
        Ok(Err(Error { status, message })) => {
            message.into_iter().for_each(say);
            status
        }
        Err(_) => UNKNOWN,
    }
}

pub fn initialise() -> Result {
    let mut driver = DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
    if driver.is_none() {
        *driver = Some(Driver::open()?);
    }
    Ok(())
}

/// The body of a call that needs `cuInit` to have succeeded.
pub fn with_driver(body: impl FnOnce(&mut Driver) -> Result) -> Status {
    call(|| {
        let mut guard = DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
        let driver = guard.as_mut().ok_or(NOT_INITIALIZED)?;
        let outcome = body(driver);
        driver.show_printed();
        if let (Err(error), Ok(context)) = (&outcome, driver.context()) {
            context.failure = context.failure.or(error.status.is_sticky().then_some(error.status));
        }
        outcome
    })
}

/// The body of a call that needs a current context in which no kernel has failed.
pub fn in_context(body: impl FnOnce(&mut Driver) -> Result) -> Status {
    with_driver(|driver| {
        driver.context()?.failure.map_or_else(|| body(driver), |failure| Err(failure.into()))
    })
}
