//! What each of the program's threads has of its own.
//!
//! Programs make calls from exit handlers and from the destructors of their own thread-local values, by which time
//! ours would be gone. So nothing here that a call needs has a destructor.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use abi::{Handle, Status};
use smallvec::SmallVec;

use crate::error::{Error, Result};

/// A thread's contexts, of which the last is current. Only a thread that ends with a deeper stack leaks it.
pub(crate) type ContextStack = SmallVec<[Handle; 16]>;

thread_local! {
    static ID: Cell<u64> = const { Cell::new(0) };
    static CONTEXTS: ManuallyDrop<RefCell<ContextStack>> = ManuallyDrop::new(RefCell::default());
    static IS_IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static LIFE: Arc<()> = Arc::new(());
}

/// A number for this thread, from 1, which no other will have.
pub fn id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    ID.get()
}

/// Something that cannot be upgraded once this thread is ending.
pub(crate) fn life() -> Weak<()> {
    LIFE.try_with(Arc::downgrade).unwrap_or_default()
}

pub(crate) fn with_contexts<T>(change: impl FnOnce(&mut ContextStack) -> T) -> T {
    CONTEXTS.with(|stack| {
        let mut stack = stack.borrow_mut();
        let outcome = change(&mut stack);
        stack.shrink_to_fit();
        outcome
    })
}

/// The handle of the current context, or null.
pub fn current_context() -> Handle {
    CONTEXTS.with(|stack| stack.borrow().last().copied()).unwrap_or(Handle::NULL)
}

/// Runs a function of the program's that a stream has reached.
pub fn run_host_function(function: impl FnOnce()) {
    let was_inside = IS_IN_HOST_FUNCTION.replace(true);
    function();
    IS_IN_HOST_FUNCTION.set(was_inside);
}

/// CUDA forbids calls from a host function, since one that waited would wait for the function itself.
pub fn refuse_in_host_function() -> Result {
    if IS_IN_HOST_FUNCTION.get() {
        return Err(Error::new(
            Status::NOT_PERMITTED,
            "a host function or a callback must not call the driver",
        ));
    }
    Ok(())
}
