//! The pointers that callers pass. Only a C caller can make one of these types, and by the API's contract it is
//! null or valid for what the call's other arguments say. That is why their methods are safe.

use std::ffi::{CStr, c_char, c_void};

use crate::error::{Result, require};

/// A context, a module, a stream or any other object. It is a number, which is never used twice.
pub type Handle = usize;

#[repr(transparent)]
pub struct In<T>(*const T);

#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0.expose_provenance() as u64
    }

    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T> {
        require(!self.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn to_vec(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }

    /// For an argument whose type follows from another.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn as_out<U>(self) -> Out<U> {
        Out(self.0.cast_mut().cast())
    }
}

impl In<u8> {
    /// Up to the first zero.
    pub fn bytes<'a>(self) -> Result<&'a [u8]> {
        require(!self.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0.cast::<c_char>()) }.to_bytes())
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }
}

impl<T> Out<T> {
    pub const NONE: Self = Out(std::ptr::null_mut());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Makes a value only if there is a place for it.
    pub fn fill(&self, make: impl FnOnce() -> Result<T>) -> Result {
        require(!self.is_null())?;
        self.set(make()?)
    }

    pub fn set(&self, value: T) -> Result {
        self.set_at(0, value)
    }

    pub fn set_at(&self, index: usize, value: T) -> Result {
        require(!self.is_null())?;
        // SAFETY: see the module's comment.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }

    pub fn as_in(&self) -> In<T> {
        In(self.0)
    }
}

impl Out<u8> {
    /// As much of a text as fits before a final zero. Returns how much that is.
    pub fn set_text(&self, room: usize, text: &str) -> Result<usize> {
        require(room > 0)?;
        let kept = &text.as_bytes()[..text.len().min(room - 1)];
        kept.iter().chain(&[0]).enumerate().try_for_each(|(index, &byte)| self.set_at(index, byte))?;
        Ok(kept.len())
    }
}

/// A function of the caller's, with its argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callback {
    pub function: Option<extern "C" fn(*mut c_void)>,
    pub argument: usize,
}

impl Callback {
    pub fn call(self) {
        self.function
            .into_iter()
            .for_each(|function| function(std::ptr::with_exposed_provenance_mut(self.argument)));
    }
}
