//! What can be passed to the driver: a program's argument as it came, or a reference to a value of ours.

use abi::{In, Named, Out, Raw};

/// What can stand for a parameter of type `C`.
pub trait Argument<C> {
    /// # Safety
    ///
    /// The result must not be used for longer than what `self` borrows.
    unsafe fn into_c(self) -> C;
}

impl<C> Argument<C> for C {
    unsafe fn into_c(self) -> C {
        self
    }
}

impl<T: Named> Argument<Raw<T>> for T {
    unsafe fn into_c(self) -> Raw<T> {
        self.into()
    }
}

impl<T> Argument<In<T>> for &T {
    unsafe fn into_c(self) -> In<T> {
        // SAFETY: by the trait's contract.
        unsafe { In::new(self) }
    }
}

impl<T> Argument<In<T>> for &[T] {
    unsafe fn into_c(self) -> In<T> {
        // SAFETY: by the trait's contract.
        unsafe { In::new(self.as_ptr()) }
    }
}

impl Argument<In<u8>> for &std::ffi::CStr {
    unsafe fn into_c(self) -> In<u8> {
        // SAFETY: by the trait's contract.
        unsafe { In::new(self.as_ptr().cast()) }
    }
}

impl<T> Argument<Out<T>> for &mut T {
    unsafe fn into_c(self) -> Out<T> {
        // SAFETY: by the trait's contract.
        unsafe { Out::new(self) }
    }
}

impl<T> Argument<Out<T>> for &mut [T] {
    unsafe fn into_c(self) -> Out<T> {
        // SAFETY: by the trait's contract.
        unsafe { Out::new(self.as_mut_ptr()) }
    }
}

/// The value that a call writes through a pointer, as in `ask(|count| cuDeviceGetCount(count))`.
pub fn ask<T: Default>(call: impl FnOnce(&mut T) -> crate::Result) -> crate::Result<T> {
    let mut answer = T::default();
    call(&mut answer)?;
    Ok(answer)
}
