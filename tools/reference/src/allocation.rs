//! Bytes that kernels, copies and the host may all be using at once.
//!
//! No reference to them is ever made. A kernel reaches them by atomic operations of the host's, so its own atomics are
//! atomic for every other launch and for the host too.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::words::{from_bytes, put};

/// An allocation of the interpreter's own is padded to whole vectors, as a device's is.
const PADDING: u64 = 16;
/// Up to this, a copy goes by atomic words, since that is how a flag is set for a running kernel.
const LONGEST_ATOMIC_COPY: usize = 64;

pub struct Allocation {
    /// Where this process has its first byte.
    host_address: usize,
    /// The bytes that were asked for.
    pub size: u64,
    /// Those that may be accessed.
    pub padded_size: u64,
    /// Whether the host may write it at any time.
    pub is_mapped: bool,
    /// Owns the bytes, unless they are imported.
    _storage: Vec<u64>,
}

/// Evaluates `$body` with `$word` as the atomic integer of `$size` bytes at `$pointer`.
macro_rules! with_atomic {
    ($pointer:expr, $size:expr, |$word:ident| $body:expr) => {
        with_atomic!($pointer, $size, $word, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($pointer:expr, $size:expr, $word:ident, $body:expr, $($bytes:literal $atomic:ident),*) => {{
        let pointer: *mut u8 = $pointer;
        assert!(pointer.addr().is_multiple_of($size));
        match $size {
            $($bytes => {
                // SAFETY: the word is aligned, and within an allocation that outlives this use.
                let $word = unsafe { $atomic::from_ptr(pointer.cast()) };
                $body
            })*
            _ => unreachable!("a word has 1, 2, 4 or 8 bytes"),
        }
    }};
}

impl Allocation {
    /// Zeros, whose host address is a multiple of `align`. The system provides each page when it is first used.
    pub fn zeroed(size: u64, align: usize) -> Option<Allocation> {
        let padded_size = size.checked_next_multiple_of(PADDING)?;
        let words = usize::try_from(padded_size).ok()?.checked_add(align)?.div_ceil(8);
        let mut storage: Vec<u64> = bytemuck::allocation::try_zeroed_vec(words).ok()?;
        let host_address = storage.as_mut_ptr().expose_provenance().next_multiple_of(align);
        Some(Allocation { host_address, size, padded_size, is_mapped: false, _storage: storage })
    }

    /// # Safety
    ///
    /// The range must be valid for as long as the result is used.
    pub unsafe fn imported(start: *mut u8, size: u64) -> Allocation {
        let host_address = start.expose_provenance();
        Allocation { host_address, size, padded_size: size, is_mapped: true, _storage: Vec::new() }
    }

    /// Its addresses in this process.
    pub fn host_range(&self) -> Range<u64> {
        self.host_address as u64..self.host_address as u64 + self.padded_size
    }

    pub fn holds(&self, offset: u64, count: usize) -> bool {
        offset.checked_add(count as u64).is_some_and(|end| end <= self.padded_size)
    }

    fn pointer(&self, offset: u64, count: usize) -> *mut u8 {
        assert!(self.holds(offset, count));
        ptr::with_exposed_provenance_mut(self.host_address + offset as usize)
    }

    /// The widest aligned words into which a range divides.
    fn word_size(&self, offset: u64, count: usize) -> usize {
        1 << ((self.host_address + offset as usize) | count | 8).trailing_zeros()
    }

    /// Replaces an aligned word of up to eight bytes atomically, and returns what it was.
    #[allow(clippy::useless_conversion)]
    pub fn update(&self, offset: u64, size: usize, change: impl Fn(u64) -> u64) -> u64 {
        with_atomic!(self.pointer(offset, size), size, |word| {
            word.update(SeqCst, SeqCst, |old| change(old.into()) as _).into()
        })
    }

    /// Writes `bytes`, and leaves in them what was there.
    pub fn exchange(&self, offset: u64, bytes: &mut [u8]) {
        let size = self.word_size(offset, bytes.len());
        for (at, word) in (offset..).step_by(size).zip(bytes.chunks_mut(size)) {
            let new = from_bytes(word);
            put(word, self.update(at, size, |_| new));
        }
    }

    #[allow(clippy::useless_conversion)]
    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        if bytes.len() > LONGEST_ATOMIC_COPY {
            // SAFETY: both ranges are valid. As on any device, a program must not write one while it is copied.
            return unsafe { ptr::copy(self.pointer(offset, bytes.len()), bytes.as_mut_ptr(), bytes.len()) };
        }
        let size = self.word_size(offset, bytes.len());
        for (at, place) in (offset..).step_by(size).zip(bytes.chunks_mut(size)) {
            put(place, with_atomic!(self.pointer(at, size), size, |word| word.load(SeqCst).into()));
        }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        if bytes.len() > LONGEST_ATOMIC_COPY {
            // SAFETY: as for `read`.
            return unsafe { ptr::copy(bytes.as_ptr(), self.pointer(offset, bytes.len()), bytes.len()) };
        }
        self.exchange(offset, &mut bytes.to_vec());
    }
}
