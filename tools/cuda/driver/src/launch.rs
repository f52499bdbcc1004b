//! Launches, and the two ways in which a program passes their arguments.

use std::sync::Arc;

use abi::launch::{ExtraKey, KernelRequest, LaunchConfiguration};
use cuda::context::Context;
use cuda::launch::{Launch, Parameters};
use cuda::modules::function::Function;
use cuda::modules::library::function_for;
use cuda::submit;
use ptxvk_device::Shape;

use crate::prelude::*;

calls!(
    #[call(since = 4000, twin = "_ptsz")]
    fn cuLaunchKernel(
        call: Call,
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
    ) -> Result {
        let grid = [grid_x, grid_y, grid_z];
        let block = [block_x, block_y, block_z];
        let stream = call.stream(stream)?;
        let request = KernelRequest { function, grid, block, shared_bytes, parameters, extra };
        submit::launch(&stream, read(stream.context(), request)?)
    }

    #[call(since = 11060, twin = "_ptsz")]
    fn cuLaunchKernelEx(
        call: Call,
        configuration: In<LaunchConfiguration>,
        function: Handle,
        parameters: In<In<u8>>,
        extra: In<In<u8>>,
    ) -> Result {
        let LaunchConfiguration { grid, block, shared_bytes, stream, attributes, attribute_count } =
            configuration.get()?;
        let stream = call.stream(stream)?;
        let request = KernelRequest { function, grid, block, shared_bytes, parameters, extra };
        submit::launch_with(
            &stream,
            read(stream.context(), request)?,
            &attributes.to_vec(attribute_count as usize)?,
        )
    }
);

/// Copies a launch's arguments. Its shape is not checked yet.
pub fn read(context: &Arc<Context>, request: KernelRequest) -> Result<Launch> {
    let function = function_for(request.function, context)?;
    let parameters = if request.extra.is_null() {
        read_each(&function, request.parameters)?
    } else {
        require(request.parameters.is_null(), "a launch has both `kernelParams` and `extra`")?;
        read_packed(&function, request.extra)?
    };
    let shape = Shape::new(request.grid, request.block).with_shared(request.shared_bytes);
    Ok(Launch { function, shape, parameters })
}

fn read_each(function: &Function, arguments: In<In<u8>>) -> Result<Parameters> {
    let mut packed = Parameters::from_elem(0, function.parameter_bytes());
    for (index, parameter) in function.parameters().iter().enumerate() {
        let size = parameter.size as usize;
        packed[parameter.offset as usize..][..size].copy_from_slice(arguments.at(index)?.slice(size)?);
    }
    Ok(packed)
}

fn read_packed(function: &Function, extra: In<In<u8>>) -> Result<Parameters> {
    let mut buffer = In::NULL;
    let mut given = 0;
    for index in (0..).step_by(2) {
        let key = i32::try_from(extra.at(index)?.address()).unwrap_or(i32::MAX);
        match Raw::<ExtraKey>::new(key).known()? {
            ExtraKey::End => break,
            ExtraKey::BufferPointer => buffer = extra.at(index + 1)?,
            ExtraKey::BufferSize => given = extra.at(index + 1)?.cast::<usize>().get()?,
        }
    }
    let needed = function.parameter_bytes();
    require(
        given >= needed,
        format_args!("`{}` takes {needed} bytes of arguments, not {given}", function.name()),
    )?;
    Ok(Parameters::from_slice(buffer.slice(needed)?))
}
