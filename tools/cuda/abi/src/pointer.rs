//! The pointers that callers pass.
//!
//! Only C or an `unsafe` function can make one that is not null. By the API's contract it is then valid for what the
//! call's other arguments say, and for as long as the manual says. That is why their methods are safe.

use std::ffi::{CStr, c_char};
use std::fmt;

use crate::mistake::Mistake;

type Result<T = ()> = std::result::Result<T, Mistake>;

/// A pointer that the callee reads through.
#[repr(transparent)]
pub struct In<T>(*const T);

/// A pointer that the callee writes through.
#[repr(transparent)]
pub struct Out<T>(*mut T);

macro_rules! common {
    ($pointer:ident) => {
        impl<T> $pointer<T> {
            pub const NULL: Self = $pointer(std::ptr::null_mut());

            pub fn is_null(self) -> bool {
                self.0.is_null()
            }

            pub fn address(self) -> u64 {
                self.0.expose_provenance() as u64
            }

            /// For an argument whose type follows from another.
            pub fn cast<U>(self) -> $pointer<U> {
                $pointer(self.0.cast())
            }

            /// A later element of an array. Null stays null.
            pub fn element(self, index: usize) -> Self {
                if self.is_null() { self } else { $pointer(self.0.wrapping_add(index)) }
            }

            /// Refuses null.
            pub fn required(self) -> Result<Self> {
                if self.is_null() { Err(Mistake::Null) } else { Ok(self) }
            }
        }

        impl<T> Clone for $pointer<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $pointer<T> {}

        impl<T> Default for $pointer<T> {
            fn default() -> Self {
                Self::NULL
            }
        }

        impl<T> PartialEq for $pointer<T> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<T> fmt::Debug for $pointer<T> {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                write!(out, "{:#x}", self.address())
            }
        }

        // SAFETY: the API ties no pointer to a thread, and has the program order its own accesses.
        unsafe impl<T> Send for $pointer<T> {}
        // SAFETY: as above.
        unsafe impl<T> Sync for $pointer<T> {}
    };
}

common!(In);
common!(Out);

impl<T> In<T> {
    /// # Safety
    ///
    /// The pointer must be null, or valid for every use that is made of the result.
    pub unsafe fn new(pointer: *const T) -> Self {
        In(pointer)
    }

    pub fn as_out<U>(self) -> Out<U> {
        Out(self.0.cast_mut().cast())
    }
}

impl<T: Copy> In<T> {
    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    /// For an argument that the caller may leave out.
    pub fn optional(self) -> Option<T> {
        self.get().ok()
    }

    pub fn at(self, index: usize) -> Result<T> {
        // SAFETY: see the module's comment.
        Ok(unsafe { self.required()?.0.add(index).read_unaligned() })
    }

    /// With a count of zero, the pointer may be null.
    pub fn to_vec(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }
}

impl In<u8> {
    /// So many bytes, which must not be kept past the call.
    pub fn slice<'call>(self, count: usize) -> Result<&'call [u8]> {
        if count == 0 {
            return Ok(&[]);
        }
        if isize::try_from(count).is_err() {
            return Err(Mistake::NoRoom);
        }
        // SAFETY: see the module's comment.
        Ok(unsafe { std::slice::from_raw_parts(self.required()?.0, count) })
    }

    /// The bytes before the first zero, which must not be kept past the call.
    pub fn until_zero<'call>(self) -> Result<&'call [u8]> {
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.required()?.0.cast::<c_char>()) }.to_bytes())
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.until_zero()?).into_owned())
    }
}

impl<T> Out<T> {
    /// # Safety
    ///
    /// The pointer must be null, or valid for every use that is made of the result.
    pub unsafe fn new(pointer: *mut T) -> Self {
        Out(pointer)
    }

    /// Makes a value only if there is a place for it.
    pub fn fill<E: From<Mistake>>(
        self,
        make: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<(), E> {
        Ok(self.required()?.set(make()?)?)
    }

    pub fn set(self, value: T) -> Result {
        self.set_at(0, value)
    }

    pub fn set_at(self, index: usize, value: T) -> Result {
        // SAFETY: see the module's comment.
        unsafe { self.required()?.0.add(index).write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }

    pub fn as_in(self) -> In<T> {
        In(self.0)
    }
}

impl Out<u8> {
    /// Writes as much of a text as fits before a final zero, and returns how much that is.
    pub fn set_text(self, room: usize, text: &str) -> Result<usize> {
        let length = text.len().min(room.checked_sub(1).ok_or(Mistake::NoRoom)?);
        for (index, &byte) in text.as_bytes()[..length].iter().chain(&[0]).enumerate() {
            self.set_at(index, byte)?;
        }
        Ok(length)
    }
}
