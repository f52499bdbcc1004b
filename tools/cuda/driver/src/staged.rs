//! The launches of CUDA's first versions.

use cuda::modules::function::Function;
use cuda::{staged, submit};

use crate::prelude::*;

calls!(
    #[call(since = 2000)]
    fn cuFuncSetBlockShape(_: Call, function: Handle, x: u32, y: u32, z: u32) -> Result {
        staged::with(&*Function::find(function)?, |staged| staged.block = [x, y, z]);
        Ok(())
    }

    #[call(since = 2000)]
    fn cuFuncSetSharedSize(_: Call, function: Handle, bytes: u32) -> Result {
        staged::with(&*Function::find(function)?, |staged| staged.shared_bytes = bytes);
        Ok(())
    }

    #[call(since = 2000)]
    fn cuParamSetSize(_: Call, function: Handle, bytes: u32) -> Result {
        staged::with(&*Function::find(function)?, |staged| staged.parameter_bytes = bytes);
        Ok(())
    }

    #[call(since = 2000)]
    fn cuParamSeti(_: Call, function: Handle, offset: u32, value: u32) -> Result {
        staged::set_argument(&*Function::find(function)?, offset, &value.to_le_bytes())
    }

    #[call(since = 2000)]
    fn cuParamSetf(call: Call, function: Handle, offset: u32, value: f32) -> Result {
        cuParamSeti(call, function, offset, value.to_bits())
    }

    #[call(since = 2000)]
    fn cuParamSetv(_: Call, function: Handle, offset: u32, value: In<u8>, bytes: u32) -> Result {
        staged::set_argument(&*Function::find(function)?, offset, value.slice(bytes as usize)?)
    }

    #[call(since = 2000)]
    fn cuLaunch(call: Call, function: Handle) -> Result {
        cuLaunchGrid(call, function, 1, 1)
    }

    #[call(since = 2000)]
    fn cuLaunchGrid(call: Call, function: Handle, width: u32, height: u32) -> Result {
        cuLaunchGridAsync(call, function, width, height, Handle::NULL)
    }

    #[call(since = 2000)]
    fn cuLaunchGridAsync(call: Call, function: Handle, width: u32, height: u32, stream: Handle) -> Result {
        submit::launch(&call.stream(stream)?, staged::launch(&Function::find(function)?, [width, height, 1])?)
    }
);
