//! Short ways to make and read memory.

use std::sync::Arc;

use abi::memory::allocation::HostAllocFlags;
use abi::memory::copy::{CopySide, Memcpy3d};
use abi::memory::pointer::Pointer;
use ptxvk_cuda_core::context::Context;
use ptxvk_cuda_core::error::Result;
use ptxvk_cuda_core::memory::allocating;
use ptxvk_cuda_core::memory::copying::{self, Form};
use ptxvk_cuda_core::stream::Stream;

pub fn pointer(address: u64) -> Pointer {
    // SAFETY: the tests name only allocations and `Host`s, and ranges that are refused before they are
    // touched.
    unsafe { Pointer::new(address) }
}

pub fn on_device(address: u64) -> CopySide {
    CopySide::device(pointer(address))
}

/// Bytes that the host can reach, and that are never freed.
#[derive(Clone, Copy)]
pub struct Host {
    pub address: u64,
    bytes: usize,
}

impl Host {
    pub fn pageable(bytes: &[u8]) -> Host {
        let words = vec![0_u64; bytes.len().div_ceil(8)].leak();
        Host::filled(words.as_mut_ptr().expose_provenance() as u64, bytes)
    }

    pub fn pinned(context: &Arc<Context>, bytes: &[u8]) -> Host {
        let address = allocating::allocate_pinned(context, bytes.len() as u64, HostAllocFlags::empty());
        Host::filled(address.unwrap(), bytes)
    }

    pub fn filled(address: u64, bytes: &[u8]) -> Host {
        let host = Host { address, bytes: bytes.len() };
        host.write(bytes);
        host
    }

    pub fn side(self) -> CopySide {
        CopySide::host(pointer(self.address))
    }

    fn byte(self, index: usize) -> *mut u8 {
        assert!(index < self.bytes);
        std::ptr::with_exposed_provenance_mut(self.address as usize + index)
    }

    pub fn write(self, bytes: &[u8]) {
        for (index, &byte) in bytes.iter().enumerate() {
            // SAFETY: the byte is inside memory that stays.
            unsafe { self.byte(index).write_volatile(byte) }
        }
    }

    pub fn read(self) -> Vec<u8> {
        // SAFETY: as in `write`.
        (0..self.bytes).map(|index| unsafe { self.byte(index).read_volatile() }).collect()
    }
}

pub fn copy(stream: &Stream, to: CopySide, from: CopySide, bytes: u64, form: Form) -> Result {
    copying::copy(stream, &Memcpy3d::linear(to, from, bytes), form)
}

/// New device memory with these bytes.
pub fn upload(context: &Arc<Context>, bytes: &[u8]) -> u64 {
    let size = bytes.len() as u64;
    let address = allocating::allocate(context, size).unwrap();
    copy(&Stream::legacy(context), on_device(address), Host::pageable(bytes).side(), size, Form::Blocking)
        .unwrap();
    address
}

/// What memory holds after a stream's work.
pub fn download(stream: &Stream, address: u64, bytes: usize) -> Vec<u8> {
    let host = Host::pageable(&vec![0xee; bytes]);
    copy(stream, host.side(), on_device(address), bytes as u64, Form::Blocking).unwrap();
    host.read()
}
