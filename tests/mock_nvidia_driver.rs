//! Stands in for NVIDIA's driver in `tests/cuda.rs`, which compiles it. Device memory is host memory, and the
//! only kernel is `add(data, amount)`, which adds `amount` and the variable `bias` to a word for each thread.
//!
//! Calls that have no effect to check are written to standard error.
#![allow(non_snake_case)]

use std::ffi::{CStr, c_char};
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

static BIAS: AtomicU32 = AtomicU32::new(0);
/// A launch takes 125 milliseconds.
static CLOCK: AtomicU32 = AtomicU32::new(0);
static HAS_FAULTED: AtomicBool = AtomicBool::new(false);

/// A body that does not return a status succeeds.
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables, unused_unsafe)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> i32 {
            // SAFETY: the caller keeps the contract of the driver's function of this name.
            unsafe { $body };
            0
        }
    )*};
}

export! {
    fn cuInit(flags: u32) {}
    fn cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal }
    fn cuDeviceGetName(name: *mut u8, size: i32, device: i32) { copy_nonoverlapping(b"Mock\0".as_ptr(), name, 5) }
    fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: i32) { *uuid = [7; 16] }
    fn cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32) { *value = 1 }
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) { *bytes = 1 << 30 }
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) { *context = 1 }
    fn cuDevicePrimaryCtxRelease(device: i32) {}
    fn cuCtxSetCurrent(context: usize) { assert_eq!(context, 1) }
    fn cuCtxSynchronize() {
        if HAS_FAULTED.load(Relaxed) {
            return 700;
        }
    }
    fn cuModuleLoadDataEx(module: *mut usize, text: *const c_char, count: u32, keys: *const [i32; 2], values: *const [usize; 2]) {
        if CStr::from_ptr(text).to_string_lossy().contains("// unwelcome") {
            let (log, [buffer, size]) = (b"line 1: unwelcome\0", *values);
            assert!(count == 2 && *keys == [5, 6] && size >= log.len());
            copy_nonoverlapping(log.as_ptr(), buffer as *mut u8, log.len());
            return 218;
        }
        *module = 2
    }
    fn cuModuleUnload(module: usize) { assert_eq!(module, 2) }
    fn cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) {
        assert_eq!((module, CStr::from_ptr(name)), (2, c"add"));
        *function = 3
    }
    fn cuModuleGetGlobal_v2(pointer: *mut *mut u32, bytes: *mut usize, module: usize, name: *const c_char) {
        assert_eq!((module, CStr::from_ptr(name)), (2, c"bias"));
        *bytes = 4;
        *pointer = BIAS.as_ptr()
    }
    fn cuMemAlloc_v2(pointer: *mut usize, bytes: usize) {
        assert!(bytes > 0);
        *pointer = (vec![0xaa_u8; bytes + 256].leak().as_mut_ptr() as usize).next_multiple_of(256)
    }
    fn cuMemFree_v2(pointer: usize) {}
    fn cuMemsetD8_v2(pointer: *mut u8, value: u8, bytes: usize) { pointer.write_bytes(value, bytes) }
    fn cuMemcpyHtoD_v2(to: *mut u8, from: *const u8, bytes: usize) { copy_nonoverlapping(from, to, bytes) }
    fn cuMemcpyDtoH_v2(to: *mut u8, from: *const u8, bytes: usize) { copy_nonoverlapping(from, to, bytes) }
    fn cuArrayCreate_v2(array: *mut usize, description: *const [u32; 6]) {
        let [width, _, height, _, format, channels] = *description;
        eprintln!("array {width}x{height}, {channels} of format {format}");
        *array = 4
    }
    fn cuMemcpyHtoA_v2(to: usize, offset: usize, from: *const u8, bytes: usize) {
        eprintln!("array {to} holds {:?}", std::slice::from_raw_parts(from, bytes))
    }
    fn cuTexObjectCreate(texture: *mut u64, resource: *const [u64; 18], sampling: *const [u32; 26], view: usize) {
        let ([kind, address, format, width, height, pitch, rest @ .., flags], sampling) = (*resource, *sampling);
        // The four bytes after the flags are padding.
        assert!(rest == [0; 11] && flags as u32 == 0 && sampling[5..] == [0; 21] && view == 0);
        if kind as u32 == 3 {
            assert!(address % 512 == 0 && pitch % 512 == 0);
            let last = *((address + pitch * (height - 1) + width - 1) as *const u8);
            eprintln!("pitched {width}x{height}, {} of format {}, ending in {last}", format >> 32, format as u32);
        }
        eprintln!("sampled with {:?}", &sampling[..5]);
        *texture = 5
    }
    fn cuEventCreate(event: *mut *mut u32, flags: u32) { *event = Box::into_raw(Box::new(0)) }
    fn cuEventRecord(event: *mut u32, stream: usize) { *event = CLOCK.load(Relaxed) }
    fn cuEventQuery(event: usize) {}
    fn cuEventSynchronize(event: usize) {}
    fn cuEventDestroy_v2(event: *mut u32) { drop(Box::from_raw(event)) }
    fn cuEventElapsedTime(milliseconds: *mut f32, start: *const u32, end: *const u32) { *milliseconds = (*end - *start) as f32 }
    fn cuStreamQuery(stream: usize) {}
    fn cuFuncGetAttribute(value: *mut i32, attribute: i32, function: usize) { *value = 0 }
    fn cuFuncSetAttribute(function: usize, attribute: i32, value: i32) { eprintln!("attribute {attribute} = {value}") }
    fn cuLaunchKernel(
        function: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: usize,
        arguments: *const [*const u8; 2], extra: usize
    ) {
        assert_eq!((function, stream, extra), (3, 0, 0));
        eprintln!("launch {:?} {:?} {shared}", [gx, gy, gz], [bx, by, bz]);
        CLOCK.fetch_add(125, Relaxed);
        let [data, amount] = *arguments;
        let (data, amount) = (data.cast::<*mut u32>().read_unaligned(), amount.cast::<u32>().read_unaligned());
        if data.is_null() {
            HAS_FAULTED.store(true, Relaxed);
        } else {
            (0..(gx * bx) as usize).for_each(|index| *data.add(index) += amount + BIAS.load(Relaxed));
        }
    }
}
