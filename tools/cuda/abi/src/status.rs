//! `CUresult`, with each code's name and a description.

use std::ffi::CStr;
use std::fmt;

/// What every call returns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Status(pub i32);

macro_rules! codes {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        impl Status {
            pub const SUCCESS: Status = Status(0);
            $(pub const $name: Status = Status($code);)*

            /// Its name in C, if it is a code.
            pub fn name(self) -> Option<&'static CStr> {
                let name = match self.0 {
                    0 => "CUDA_SUCCESS\0",
                    $($code => concat!("CUDA_ERROR_", stringify!($name), "\0"),)*
                    _ => return None,
                };
                CStr::from_bytes_with_nul(name.as_bytes()).ok()
            }

            /// What it means, if it is a code.
            pub fn description(self) -> Option<&'static CStr> {
                match self.0 {
                    0 => Some(c"no error"),
                    $($code => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALIZED = 3, c"cuInit has not succeeded in this process";
    DEINITIALIZED = 4, c"the driver is shutting down";
    PROFILER_DISABLED = 5, c"the profiler is disabled";
    PROFILER_NOT_INITIALIZED = 6, c"the profiler is not initialised";
    PROFILER_ALREADY_STARTED = 7, c"the profiler has started already";
    PROFILER_ALREADY_STOPPED = 8, c"the profiler has stopped already";
    STUB_LIBRARY = 34, c"the driver library is only a stub";
    DEVICE_UNAVAILABLE = 46, c"the device is busy or unavailable";
    NO_DEVICE = 100, c"there is no usable device";
    INVALID_DEVICE = 101, c"there is no such device";
    DEVICE_NOT_LICENSED = 102, c"the device has no licence";
    INVALID_IMAGE = 200, c"the module is damaged";
    INVALID_CONTEXT = 201, c"there is no such context, or none is current";
    CONTEXT_ALREADY_CURRENT = 202, c"the context is current already";
    MAP_FAILED = 205, c"the resource could not be mapped";
    UNMAP_FAILED = 206, c"the resource could not be unmapped";
    ARRAY_IS_MAPPED = 207, c"the array is still mapped";
    ALREADY_MAPPED = 208, c"the resource is mapped already";
    NO_BINARY_FOR_GPU = 209, c"the module holds no PTX for this device";
    ALREADY_ACQUIRED = 210, c"the resource has been acquired already";
    NOT_MAPPED = 211, c"the resource is not mapped";
    NOT_MAPPED_AS_ARRAY = 212, c"the resource is not mapped as an array";
    NOT_MAPPED_AS_POINTER = 213, c"the resource is not mapped as a pointer";
    ECC_UNCORRECTABLE = 214, c"memory has an error that ECC cannot correct";
    UNSUPPORTED_LIMIT = 215, c"the device has no such limit";
    CONTEXT_ALREADY_IN_USE = 216, c"another thread is using the context";
    PEER_ACCESS_UNSUPPORTED = 217, c"these devices cannot reach each other's memory";
    INVALID_PTX = 218, c"the PTX cannot be translated";
    INVALID_GRAPHICS_CONTEXT = 219, c"the graphics context is not valid";
    NVLINK_UNCORRECTABLE = 220, c"a link between devices has an error that cannot be corrected";
    JIT_COMPILER_NOT_FOUND = 221, c"there is no compiler for PTX";
    UNSUPPORTED_PTX_VERSION = 222, c"the PTX is of a later version than the driver knows";
    JIT_COMPILATION_DISABLED = 223, c"compiling PTX is disabled";
    UNSUPPORTED_EXEC_AFFINITY = 224, c"the device has no such execution affinity";
    UNSUPPORTED_DEVSIDE_SYNC = 225, c"a kernel cannot wait for the device";
    CONTAINED = 226, c"an error on the device has been contained";
    INVALID_SOURCE = 300, c"the kernel's source is not valid";
    FILE_NOT_FOUND = 301, c"the file cannot be read";
    SHARED_OBJECT_SYMBOL_NOT_FOUND = 302, c"a shared object lacks a symbol";
    SHARED_OBJECT_INIT_FAILED = 303, c"a shared object failed to start";
    OPERATING_SYSTEM = 304, c"a call to the operating system failed";
    INVALID_HANDLE = 400, c"the handle is not valid";
    ILLEGAL_STATE = 401, c"the object is in the wrong state for this";
    LOSSY_QUERY = 402, c"the answer would leave out something that matters";
    NOT_FOUND = 500, c"there is nothing of this name";
    NOT_READY = 600, c"the work is not done yet";
    ILLEGAL_ADDRESS = 700, c"a kernel accessed memory that it must not";
    LAUNCH_OUT_OF_RESOURCES = 701, c"the launch needs more than the device has";
    LAUNCH_TIMEOUT = 702, c"a kernel ran for too long";
    LAUNCH_INCOMPATIBLE_TEXTURING = 703, c"the launch mixes modes of texturing";
    PEER_ACCESS_ALREADY_ENABLED = 704, c"access to that peer is enabled already";
    PEER_ACCESS_NOT_ENABLED = 705, c"access to that peer is not enabled";
    PRIMARY_CONTEXT_ACTIVE = 708, c"the primary context is in use already";
    CONTEXT_IS_DESTROYED = 709, c"the current context has been destroyed";
    ASSERT = 710, c"an assertion in a kernel failed";
    TOO_MANY_PEERS = 711, c"the device has no room for another peer";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"some of that memory is registered already";
    HOST_MEMORY_NOT_REGISTERED = 713, c"that memory is not registered";
    HARDWARE_STACK_ERROR = 714, c"a kernel's stack overflowed or was damaged";
    ILLEGAL_INSTRUCTION = 715, c"a kernel ran an illegal instruction";
    MISALIGNED_ADDRESS = 716, c"a kernel accessed memory at a misaligned address";
    INVALID_ADDRESS_SPACE = 717, c"a kernel accessed memory in the wrong address space";
    INVALID_PC = 718, c"a kernel jumped to where there is no code";
    LAUNCH_FAILED = 719, c"a kernel failed";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, c"the blocks of a cooperative launch cannot all run at once";
    TENSOR_MEMORY_LEAK = 721, c"a kernel did not free its tensor memory";
    NOT_PERMITTED = 800, c"this is not permitted here";
    NOT_SUPPORTED = 801, c"ptxvk does not implement this";
    SYSTEM_NOT_READY = 802, c"the system is not ready";
    SYSTEM_DRIVER_MISMATCH = 803, c"the versions of the system's drivers do not match";
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804, c"the device has no forward compatibility";
    MPS_CONNECTION_FAILED = 805, c"the multi-process service cannot be reached";
    MPS_RPC_FAILURE = 806, c"a call to the multi-process service failed";
    MPS_SERVER_NOT_READY = 807, c"the multi-process service is not ready";
    MPS_MAX_CLIENTS_REACHED = 808, c"the multi-process service has no room for another client";
    MPS_MAX_CONNECTIONS_REACHED = 809, c"the multi-process service has no room for another connection";
    MPS_CLIENT_TERMINATED = 810, c"the multi-process service has ended this client";
    CDP_NOT_SUPPORTED = 811, c"kernels cannot launch kernels here";
    CDP_VERSION_MISMATCH = 812, c"the modules mix versions of dynamic parallelism";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"this cannot be done during a capture";
    STREAM_CAPTURE_INVALIDATED = 901, c"an earlier error has spoiled the capture";
    STREAM_CAPTURE_MERGE = 902, c"this would merge two captures";
    STREAM_CAPTURE_UNMATCHED = 903, c"the capture did not begin in this stream";
    STREAM_CAPTURE_UNJOINED = 904, c"a stream of the capture has not been joined to the first";
    STREAM_CAPTURE_ISOLATION = 905, c"a capture cannot depend on work outside it";
    STREAM_CAPTURE_IMPLICIT = 906, c"the legacy stream would have to wait for a capture";
    CAPTURED_EVENT = 907, c"the event was last recorded in a capture";
    STREAM_CAPTURE_WRONG_THREAD = 908, c"the capture began in another thread";
    TIMEOUT = 909, c"the wait has timed out";
    GRAPH_EXEC_UPDATE_FAILURE = 910, c"the graphs differ too much for an update";
    EXTERNAL_DEVICE = 911, c"a device outside CUDA has failed";
    INVALID_CLUSTER_SIZE = 912, c"the clusters have the wrong size";
    FUNCTION_NOT_LOADED = 913, c"the function is not loaded";
    INVALID_RESOURCE_TYPE = 914, c"a resource is of the wrong type";
    INVALID_RESOURCE_CONFIGURATION = 915, c"the resources do not suffice or do not apply";
    KEY_ROTATION = 916, c"keys could not be rotated";
    UNKNOWN = 999, c"something went wrong in ptxvk or the Vulkan driver";
}

impl fmt::Debug for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            Some(name) => out.write_str(&name.to_string_lossy()),
            None => self.0.fmt(out),
        }
    }
}
