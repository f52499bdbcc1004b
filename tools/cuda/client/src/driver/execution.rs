//! Libraries, functions, launches, streams and events.

use std::ffi::c_char;

use abi::context::{BankSize, CachePreference};
use abi::launch::{
    FunctionAttribute, LaunchAttributeId, LaunchAttributeValue, LaunchConfiguration, OccupancyFlags,
};
use abi::module::{JitOption, LibraryOption};
use abi::stream::{EventFlags, HostFunction, RecordFlags, StreamCallback, StreamFlags, WaitFlags};
use abi::{Handle, In, Out, Raw};

crate::loading::functions! {
    fn cuLibraryLoadData(
        library: Out<Handle>,
        image: In<u8>,
        jit_keys: In<Raw<JitOption>>,
        jit_values: Out<usize>,
        jit_count: u32,
        keys: In<Raw<LibraryOption>>,
        values: In<usize>,
        count: u32,
    );
    fn cuLibraryLoadFromFile(
        library: Out<Handle>,
        path: In<u8>,
        jit_keys: In<Raw<JitOption>>,
        jit_values: Out<usize>,
        jit_count: u32,
        keys: In<Raw<LibraryOption>>,
        values: In<usize>,
        count: u32,
    );
    fn cuLibraryUnload(library: Handle);
    fn cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: In<u8>);
    fn cuLibraryGetKernelCount(count: Out<u32>, library: Handle);
    fn cuLibraryEnumerateKernels(kernels: Out<Handle>, room: u32, library: Handle);
    fn cuLibraryGetGlobal(pointer: Out<u64>, bytes: Out<u64>, library: Handle, name: In<u8>);
    fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle);
    fn cuKernelSetAttribute(attribute: Raw<FunctionAttribute>, value: i32, kernel: Handle, device: i32);
    fn cuLibraryGetManaged(pointer: Out<u64>, bytes: Out<u64>, library: Handle, name: In<u8>);
    fn cuFuncGetAttribute(value: Out<i32>, attribute: Raw<FunctionAttribute>, function: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: Raw<FunctionAttribute>, value: i32);
    fn cuFuncSetCacheConfig(function: Handle, preference: Raw<CachePreference>);
    fn cuFuncSetSharedMemConfig(function: Handle, size: Raw<BankSize>);
    fn cuFuncGetName(name: Out<*const c_char>, function: Handle);
    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
        flags: OccupancyFlags,
    );
    fn cuOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<usize>,
        function: Handle,
        blocks: i32,
        threads: i32,
    );
    fn cuOccupancyMaxActiveClusters(
        clusters: Out<u32>,
        function: Handle,
        configuration: In<LaunchConfiguration>,
    );
    fn cuOccupancyMaxPotentialClusterSize(
        blocks: Out<u32>,
        function: Handle,
        configuration: In<LaunchConfiguration>,
    );
    fn ptxvk_uses_matrix_units(answer: Out<i32>, function: Handle);
    fn cuLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        parameters: In<In<u8>>,
        extra: In<In<u8>>,
    );
    fn cuLaunchKernelEx(
        configuration: In<LaunchConfiguration>,
        function: Handle,
        parameters: In<In<u8>>,
        extra: In<In<u8>>,
    );
    fn cuStreamCreate(stream: Out<Handle>, flags: StreamFlags);
    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: StreamFlags, priority: i32);
    fn cuStreamDestroy_v2(stream: Handle);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamQuery(stream: Handle);
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: WaitFlags);
    fn cuLaunchHostFunc(stream: Handle, function: Option<HostFunction>, argument: usize);
    fn cuStreamAddCallback(handle: Handle, callback: Option<StreamCallback>, argument: usize, flags: u32);
    fn cuStreamGetFlags(stream: Handle, flags: Out<StreamFlags>);
    fn cuStreamGetPriority(stream: Handle, priority: Out<i32>);
    fn cuStreamGetDevice(stream: Handle, device: Out<i32>);
    fn cuStreamGetId(stream: Handle, id: Out<u64>);
    fn cuStreamGetAttribute(stream: Handle, id: Raw<LaunchAttributeId>, value: Out<LaunchAttributeValue>);
    fn cuStreamSetAttribute(stream: Handle, id: Raw<LaunchAttributeId>, value: In<LaunchAttributeValue>);
    fn cuStreamCopyAttributes(to: Handle, from: Handle);
    fn cuEventCreate(event: Out<Handle>, flags: EventFlags);
    fn cuEventDestroy_v2(event: Handle);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: RecordFlags);
    fn cuEventSynchronize(event: Handle);
    fn cuEventQuery(event: Handle);
    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle);
}
