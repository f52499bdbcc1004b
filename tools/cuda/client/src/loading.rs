//! Finds the driver's functions when they are first called, so that a program loads where there is no driver.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use abi::Status;

use crate::Result;
use crate::message::say_once;

/// `cudaErrorInsufficientDriver`, which every function returns if there is no driver library, or it lacks the function.
pub const NO_DRIVER: Status = Status(35);

/// A function of the driver's.
pub struct Symbol {
    /// It ends with a zero.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Symbol {
        Symbol { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    #[inline]
    pub fn address(&self) -> Result<*mut c_void> {
        let address = self.address.load(Ordering::Acquire);
        if address.is_null() { self.find() } else { Ok(address) }
    }

    /// It takes no lock of its own: a library's constructor may call it while holding the loader's.
    #[cold]
    fn find(&self) -> Result<*mut c_void> {
        // SAFETY: the name is a C string.
        let library = loaded(unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) })?;
        // SAFETY: the library is open and is never closed, and the name ends with a zero.
        let address = loaded(unsafe { libc::dlsym(library, self.name.as_ptr().cast()) })?;
        self.address.store(address, Ordering::Release);
        Ok(address)
    }
}

/// Checks what the loader has just returned.
fn loaded(address: *mut c_void) -> Result<*mut c_void> {
    if !address.is_null() {
        return Ok(address);
    }
    // SAFETY: after a failure, the loader has a C string for this thread.
    let why = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
    say_once(format_args!("{why}; start the program with `ptxvk exec`"));
    Err(NO_DRIVER)
}

/// Declares functions of the driver's. Each takes any [`Argument`](crate::Argument) that stands for a parameter.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {$(
        #[inline]
        pub fn $name($($parameter: impl $crate::Argument<$type>),*) -> $crate::Result {
            static SYMBOL: $crate::loading::Symbol = $crate::loading::Symbol::new(concat!(stringify!($name), "\0"));
            let address = SYMBOL.address()?;
            // SAFETY: the declaration is that of the driver's manual, and what the arguments borrow outlives the call.
            let status = unsafe {
                let function: extern "C" fn($($type),*) -> ::abi::Status = ::std::mem::transmute(address);
                function($($parameter.into_c()),*)
            };
            if status == ::abi::Status::SUCCESS { Ok(()) } else { Err(status) }
        }
    )*};
}

pub(crate) use functions;
