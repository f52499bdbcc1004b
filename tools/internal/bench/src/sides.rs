//! A problem on a device, and the ways to solve it there: the translated kernel, and its twin.

use std::path::Path;
use std::sync::Arc;

use ptxvk_bench::Result;
use ptxvk_bench::cublas::{self, Chosen};
use ptxvk_bench::twins::{Addressing, Variant};
use ptxvk_bench::workloads::{Factors, Problem, Size, Workload};
use ptxvk_runtime::baseline::Baseline;
use ptxvk_runtime::translator::{Math, Module, Options};
use ptxvk_runtime::{Argument, Buffer, Device, Stream};

pub type Launch<'a> = dyn Fn(&mut Stream) -> ptxvk_runtime::Result<()> + 'a;

pub struct Uploaded<'a> {
    device: &'a Device,
    workload: &'a Workload,
    problem: Problem,
    inputs: Vec<Buffer>,
}

/// One way to solve a problem, into a buffer of its own.
pub struct Side {
    name: String,
    output: Buffer,
    pub launch: Box<Launch<'static>>,
}

impl<'a> Uploaded<'a> {
    pub fn new(device: &'a Device, workload: &'a Workload, size: Size) -> Result<Uploaded<'a>> {
        let problem = (workload.problem)(size);
        let mut stream = device.stream()?;
        let mut inputs = Vec::new();
        for words in &problem.inputs {
            let buffer = device.allocate(size_of_val(&words[..]) as u64)?;
            stream.write(&buffer, words)?;
            inputs.push(buffer);
        }
        stream.wait()?;
        Ok(Uploaded { device, workload, problem, inputs })
    }

    pub fn translated(&self, math: Math) -> Result<Side> {
        let mut options = self.device.options();
        options.math = math;
        self.translated_with(options)
    }

    pub fn translated_with(&self, options: Options) -> Result<Side> {
        let Workload { name, ptx, unused_pointers, .. } = *self.workload;
        let math = options.math;
        if let Some(factors) = self.workload.cublas {
            return self.by_cublas(factors, options);
        }
        let kernel = self.device.load(Arc::new(Module::parse(name, ptx)?), options)?.kernel(name)?;
        let (output, buffers) = self.buffers()?;
        let scalars = self.problem.scalars.clone();
        let shape = self.problem.shape;
        let launch = Box::new(move |stream: &mut Stream| {
            stream.launch(&kernel, shape, &arguments(&buffers, &scalars, unused_pointers))
        });
        Ok(Side { name: format!("{name} ({math})"), output, launch })
    }

    fn by_cublas(&self, factors: Factors, options: Options) -> Result<Side> {
        let side_name = format!("{} ({})", self.workload.name, options.math);
        let (output, buffers) = self.buffers()?;
        let addresses = std::array::from_fn(|index| buffers[index].address());
        let Chosen { module, name, shape, arguments } =
            cublas::choose(factors, &self.problem, addresses, &options)?;
        let sizes = Vec::from_iter(module.parameters(&name)?.iter().map(|parameter| parameter.size));
        let kernel = self.device.load(module, options)?.kernel(&name)?;
        let launch = Box::new(move |stream: &mut Stream| {
            let argument = |(&bits, &size): (&u64, &u32)| match size {
                4 => Argument::from(bits as u32),
                _ => Argument::from(bits),
            };
            stream.launch(&kernel, shape, &Vec::from_iter(arguments.iter().zip(&sizes).map(argument)))
        });
        Ok(Side { name: side_name, output, launch })
    }

    pub fn twin(&self, variant: Variant, precompiled: Option<&Path>) -> Result<Side> {
        let spirv = variant.spirv(self.workload, precompiled)?;
        let (output, buffers) = self.buffers()?;
        let addresses: Vec<_> = buffers.iter().map(Buffer::address).collect();
        let push_constants = variant.push_constants(&self.problem.scalars, &addresses);
        let mut shader = match variant.addressing {
            Addressing::Descriptors => Baseline::new(self.device, &spirv, &buffers, &push_constants)?,
            Addressing::Addresses => Baseline::by_address(self.device, &spirv, &buffers, &push_constants)?,
        };
        // Subgroups can be full only if they divide the rows of the workgroup.
        if variant.has_warps && self.problem.shape.block[0].is_multiple_of(32) {
            shader.require_subgroups(32);
        }
        let grid = self.problem.shape.grid;
        let launch = Box::new(move |stream: &mut Stream| shader.dispatch(stream, grid));
        Ok(Side { name: format!("{} (GLSL, {variant:?})", self.workload.name), output, launch })
    }

    /// This must be the side's first launch, since some kernels add to their output.
    pub fn launch_and_check(&self, side: &Side, stream: &mut Stream) -> Result<()> {
        (side.launch)(stream).map_err(|error| format!("{}: {error}", side.name))?;
        let results = stream.read(&side.output).map_err(|error| format!("{}: {error}", side.name))?;
        Ok(self.problem.check(&side.name, &results)?)
    }

    /// A new output, and all buffers in the order of the arguments.
    fn buffers(&self) -> Result<(Buffer, Vec<Buffer>)> {
        let output = self.device.allocate((size_of::<f32>() * self.problem.expected.len()) as u64)?;
        Ok((output.clone(), [&self.inputs[..], &[output]].concat()))
    }
}

pub fn arguments<'a>(buffers: &'a [Buffer], scalars: &[u32], unused_pointers: usize) -> Vec<Argument<'a>> {
    let mut arguments: Vec<_> = buffers.iter().map(Argument::from).collect();
    arguments.extend(scalars.iter().map(|&bits| Argument::from(bits)));
    arguments.extend((0..unused_pointers).map(|_| Argument::from(0_u64)));
    arguments
}
