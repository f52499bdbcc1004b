//! Libraries that the program loads itself.

use abi::launch::FunctionAttribute;
use abi::module::{JitOption, LibraryOption};

use crate::prelude::*;

forwarded! {
    cudaLibraryLoadData = cuLibraryLoadData(
        library: Out<Handle>,
        image: In<u8>,
        jit_keys: In<Raw<JitOption>>,
        jit_values: Out<usize>,
        jit_count: u32,
        keys: In<Raw<LibraryOption>>,
        values: In<usize>,
        count: u32,
    );
    cudaLibraryLoadFromFile = cuLibraryLoadFromFile(
        library: Out<Handle>,
        path: In<u8>,
        jit_keys: In<Raw<JitOption>>,
        jit_values: Out<usize>,
        jit_count: u32,
        keys: In<Raw<LibraryOption>>,
        values: In<usize>,
        count: u32,
    );
    cudaLibraryUnload = cuLibraryUnload(library: Handle);
    cudaLibraryGetKernel = cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: In<u8>);
    cudaLibraryGetKernelCount = cuLibraryGetKernelCount(count: Out<u32>, library: Handle);
    cudaLibraryEnumerateKernels = cuLibraryEnumerateKernels(kernels: Out<Handle>, room: u32, library: Handle);
    cudaLibraryGetGlobal = cuLibraryGetGlobal(address: Out<u64>, bytes: Out<u64>, library: Handle, name: In<u8>);
    cudaLibraryGetManaged = cuLibraryGetManaged(address: Out<u64>, bytes: Out<u64>, library: Handle, name: In<u8>);
}

calls!(
    fn cudaKernelSetAttributeForDevice(
        _: Call,
        kernel: Handle,
        attribute: Raw<FunctionAttribute>,
        value: i32,
        device: i32,
    ) -> Result {
        Ok(cuKernelSetAttribute(attribute, value, kernel, device)?)
    }
);
