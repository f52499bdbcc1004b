//! Modules, libraries, functions, launches, streams and events.

use std::ffi::c_char;

use abi::context::{BankSize, CachePreference};
use abi::launch::{
    FunctionAttribute, LaunchAttributeId, LaunchAttributeValue, LaunchConfiguration, LoadingState,
    OccupancyFlags, SharedBytesForBlock,
};
use abi::module::{InputType, JitOption, LibraryOption, LoadingMode};
use abi::stream::{EventFlags, HostFunction, RecordFlags, StreamCallback, StreamFlags, WaitFlags};
use abi::{Handle, In, Out, Raw};

crate::loading::functions! {
    fn cuModuleLoad(module: Out<Handle>, path: In<u8>);
    fn cuModuleLoadData(module: Out<Handle>, image: In<u8>);
    fn cuModuleLoadFatBinary(module: Out<Handle>, image: In<u8>);
    fn cuModuleLoadDataEx(
        module: Out<Handle>,
        image: In<u8>,
        count: u32,
        keys: In<Raw<JitOption>>,
        values: Out<usize>,
    );
    fn cuModuleUnload(module: Handle);
    fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: In<u8>);
    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle);
    fn cuModuleEnumerateFunctions(functions: Out<Handle>, room: u32, module: Handle);
    fn cuModuleGetGlobal_v2(pointer: Out<u64>, bytes: Out<u64>, module: Handle, name: In<u8>);
    fn cuModuleGetLoadingMode(mode: Out<Raw<LoadingMode>>);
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
    fn cuLibraryGetModule(module: Out<Handle>, library: Handle);
    fn cuLibraryGetGlobal(pointer: Out<u64>, bytes: Out<u64>, library: Handle, name: In<u8>);
    fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle);
    fn cuKernelGetLibrary(library: Out<Handle>, kernel: Handle);
    fn cuKernelGetName(name: Out<*const c_char>, kernel: Handle);
    fn cuKernelGetParamInfo(kernel: Handle, index: usize, offset: Out<usize>, size: Out<usize>);
    fn cuKernelGetAttribute(value: Out<i32>, attribute: Raw<FunctionAttribute>, kernel: Handle, device: i32);
    fn cuKernelSetAttribute(attribute: Raw<FunctionAttribute>, value: i32, kernel: Handle, device: i32);
    fn cuKernelSetCacheConfig(kernel: Handle, preference: Raw<CachePreference>, device: i32);
    fn cuLibraryGetManaged(pointer: Out<u64>, bytes: Out<u64>, library: Handle, name: In<u8>);
    fn cuLinkCreate_v2(count: u32, keys: In<Raw<JitOption>>, values: Out<usize>, link: Out<Handle>);
    fn cuLinkCreate(count: u32, keys: In<Raw<JitOption>>, values: Out<usize>, link: Out<Handle>);
    fn cuLinkAddData_v2(
        link: Handle,
        kind: Raw<InputType>,
        data: In<u8>,
        bytes: usize,
        name: In<u8>,
        count: u32,
        keys: In<Raw<JitOption>>,
        values: Out<usize>,
    );
    fn cuLinkAddData(
        link: Handle,
        kind: Raw<InputType>,
        data: In<u8>,
        bytes: usize,
        name: In<u8>,
        count: u32,
        keys: In<Raw<JitOption>>,
        values: Out<usize>,
    );
    fn cuLinkAddFile_v2(link: Handle, kind: Raw<InputType>, path: In<u8>);
    fn cuLinkAddFile(link: Handle, kind: Raw<InputType>, path: In<u8>);
    fn cuLinkComplete(link: Handle, image: Out<*const u8>, bytes: Out<usize>);
    fn cuLinkDestroy(link: Handle);
    fn cuFuncGetAttribute(value: Out<i32>, attribute: Raw<FunctionAttribute>, function: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: Raw<FunctionAttribute>, value: i32);
    fn cuFuncSetCacheConfig(function: Handle, preference: Raw<CachePreference>);
    fn cuFuncSetSharedMemConfig(function: Handle, size: Raw<BankSize>);
    fn cuFuncGetName(name: Out<*const c_char>, function: Handle);
    fn cuFuncGetModule(module: Out<Handle>, function: Handle);
    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>);
    fn cuFuncIsLoaded(state: Out<Raw<LoadingState>>, function: Handle);
    fn cuFuncLoad(function: Handle);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        dynamic_bytes: usize,
    );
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
    fn cuOccupancyMaxPotentialBlockSize(
        blocks: Out<u32>,
        threads: Out<u32>,
        function: Handle,
        bytes_for_block: Option<SharedBytesForBlock>,
        dynamic_bytes: usize,
        most_threads: i32,
    );
    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        blocks: Out<u32>,
        threads: Out<u32>,
        function: Handle,
        bytes_for_block: Option<SharedBytesForBlock>,
        dynamic_bytes: usize,
        most_threads: i32,
        flags: OccupancyFlags,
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
    fn cuStreamDestroy(stream: Handle);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamQuery(stream: Handle);
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: WaitFlags);
    fn cuLaunchHostFunc(stream: Handle, function: Option<HostFunction>, argument: usize);
    fn cuStreamAddCallback(handle: Handle, callback: Option<StreamCallback>, argument: usize, flags: u32);
    fn cuStreamGetFlags(stream: Handle, flags: Out<StreamFlags>);
    fn cuStreamGetPriority(stream: Handle, priority: Out<i32>);
    fn cuStreamGetDevice(stream: Handle, device: Out<i32>);
    fn cuStreamGetId(stream: Handle, id: Out<u64>);
    fn cuStreamGetCtx_v2(stream: Handle, context: Out<Handle>, green_context: Out<Handle>);
    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>);
    fn cuStreamGetGreenCtx(stream: Handle, green_context: Out<Handle>);
    fn cuStreamGetAttribute(stream: Handle, id: Raw<LaunchAttributeId>, value: Out<LaunchAttributeValue>);
    fn cuStreamSetAttribute(stream: Handle, id: Raw<LaunchAttributeId>, value: In<LaunchAttributeValue>);
    fn cuStreamCopyAttributes(to: Handle, from: Handle);
    fn cuEventCreate(event: Out<Handle>, flags: EventFlags);
    fn cuEventDestroy_v2(event: Handle);
    fn cuEventDestroy(event: Handle);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: RecordFlags);
    fn cuEventSynchronize(event: Handle);
    fn cuEventQuery(event: Handle);
    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle);
    fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle);
}
