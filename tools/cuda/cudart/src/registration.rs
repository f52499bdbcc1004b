//! What a compiler's static constructors call. Each has further parameters, which mean nothing here.

use client::say_once;

use crate::call::Plain;
use crate::prelude::*;
use crate::registry::Binary;

calls!(
    fn __cudaRegisterFatBinary(_: EarlyCall, wrapper: In<u8>) -> Plain<Handle> {
        Plain(Binary::register(wrapper))
    }

    fn __cudaRegisterFatBinaryEnd(_: EarlyCall) {}

    fn __cudaUnregisterFatBinary(_: EarlyCall, binary: Handle) {
        Binary::unregister(binary);
    }

    fn __cudaRegisterFunction(_: EarlyCall, binary: Handle, stub: usize, _device: usize, name: In<u8>) {
        if let Some(binary) = Binary::find(binary) {
            binary.add_kernel(stub, name);
        }
    }

    fn __cudaRegisterVar(_: EarlyCall, binary: Handle, shadow: usize, _device: usize, name: In<u8>) {
        if let Some(binary) = Binary::find(binary) {
            binary.add_variable(shadow, name);
        }
    }

    fn __cudaRegisterManagedVar(
        _: EarlyCall,
        binary: Handle,
        pointer: Out<u64>,
        _device: usize,
        name: In<u8>,
    ) {
        if let Some(binary) = Binary::find(binary) {
            binary.add_managed(pointer, name);
        }
    }

    /// The host's code calls it before it first uses a managed variable, and goes on whatever the answer.
    fn __cudaInitModule(_: EarlyCall, binary: Handle) -> Plain<bool> {
        let Some(binary) = Binary::find(binary) else { return Plain(false) };
        let Err(error) = binary.bind_managed() else { return Plain(true) };
        error.message.iter().for_each(say_once);
        say_once("the program's `__managed__` variables have no memory, so it will fail where it uses one");
        crate::error::remember(error.status);
        Plain(false)
    }

    /// Since CUDA 12 no call of the runtime's takes a texture reference or a surface reference, so none is recorded.
    fn __cudaRegisterTexture(_: EarlyCall) {}

    fn __cudaRegisterSurface(_: EarlyCall) {}

    /// This and the next serve `.unified` addresses, of which the device is said to have none.
    fn __cudaRegisterHostVar(_: EarlyCall) {}

    fn __cudaRegisterUnifiedTable(_: EarlyCall) {}
);
