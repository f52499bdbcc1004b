//! Initialisation, the one device, and its attributes.

use std::ffi::c_char;

use crate::driver::{self, Driver, call, with_driver};
use crate::engine::SHARED_BYTES;
use crate::error::{INVALID_DEVICE, INVALID_VALUE, Result, Status, require};
use crate::ffi::Out;

calls! {
    cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString cuDeviceGetCount cuDeviceGet cuDeviceGetName
    cuDeviceGetUuid_v2 cuDeviceGetUuid cuDeviceTotalMem_v2 cuDeviceGetAttribute cuDeviceComputeCapability
    cuDeviceCanAccessPeer
}

/// The release of CUDA whose interface this is.
pub const VERSION: i32 = 12090;
/// Vulkan has no notion of these. They describe a multiprocessor of compute capability 8.0.
pub const RESIDENT_THREADS: u32 = 2048;
pub const RESIDENT_BLOCKS: u32 = 32;

pub fn on_device(device: i32, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    with_driver(|driver| if device == 0 { body(driver) } else { Err(INVALID_DEVICE.into()) })
}

impl Driver {
    fn attribute(&self, attribute: i32) -> Result<u32> {
        let facts = &self.facts;
        Ok(match attribute {
            1..=3 => facts.block_threads,
            4 => facts.block_threads.min(64),
            5 | 11 => i32::MAX as u32, // The grid's width, and a pitch.
            6 | 7 => 65535,            // The grid's height and depth.
            8 => facts.shared_bytes.min(SHARED_BYTES), // For a block that has not asked for more.
            81 | 97 => facts.shared_bytes, // For a multiprocessor, and for a block that has asked.
            9 | 12 | 82 => 65536,      // Constant memory, and registers.
            10 => 32,                  // The warp's size.
            13 | 36 => 1_000_000,      // Clock rates, in kHz.
            14 | 30 | 37 | 51 => 256,  // Alignments of images, and the memory bus in bits.
            16 => facts.multiprocessors,
            18 => (!facts.is_discrete).into(),
            19 | 79 | 80 | 115 => 1, // Mapped memory, caches, and a pool.
            21..=29 | 42 | 43 | 45..=49 | 55..=65 | 70 | 71 => 1 << 17, // The sides of images.
            44 => 1,                 // Gathering from textures.
            69 | 72 => 1 << 27,      // Textures in linear memory.
            38 => 4 << 20,           // The second cache.
            39 => RESIDENT_THREADS,
            106 => RESIDENT_BLOCKS,
            75 => self.architecture / 10,
            76 => self.architecture % 10,
            41 | 83 | 89 => facts.is_unified.into(), // Unified addresses, and managed memory.
            87 => 2,                                 // Single precision's speed over double's.
            _ if (1..=143).contains(&attribute) => 0, // All that it lacks.
            _ => return Err(INVALID_VALUE.into()),
        })
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Status {
    call(|| require(flags == 0).and_then(|()| driver::initialise()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    call(|| version.set(VERSION))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(error: Status, name: Out<*const c_char>) -> Status {
    describe(error, 0, &name)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(error: Status, text: Out<*const c_char>) -> Status {
    describe(error, 1, &text)
}

fn describe(error: Status, which: usize, text: &Out<*const c_char>) -> Status {
    call(|| {
        text.set(error.texts().map_or(std::ptr::null(), |texts| texts[which].as_ptr()))
            .and(require(error.texts().is_some()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    with_driver(|_| count.set(1))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    on_device(ordinal, |_| device.set(0))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetName(name: Out<u8>, room: i32, device: i32) -> Status {
    on_device(device, |driver| name.set_text(room.max(0) as usize, &driver.facts.name).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Status {
    on_device(device, |driver| uuid.set(driver.facts.uuid))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Status {
    cuDeviceGetUuid_v2(uuid, device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Status {
    on_device(device, |driver| bytes.set(driver.facts.memory_bytes as usize))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: i32, device: i32) -> Status {
    on_device(device, |driver| value.set(driver.attribute(attribute)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: i32) -> Status {
    on_device(device, |driver| major.set(driver.architecture / 10).and(minor.set(driver.architecture % 10)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Status {
    on_device(device | peer, |_| can.set(0))
}
