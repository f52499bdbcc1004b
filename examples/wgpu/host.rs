//! Launches a kernel by its description, as `docs/other-hosts.md` tells.
//!
//! It serves kernels with a fixed block and direct bindings, and refuses those that need variables, tables or scratch.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use wgpu::util::DeviceExt;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FAULT_RECORD_WORDS: usize = 256;

#[derive(Deserialize)]
struct Description {
    format: u32,
    entry_point: String,
    block: Option<[u32; 3]>,
    parameters: Vec<Parameter>,
    push_constants: PushConstants,
    bindings: Bindings,
}

#[derive(Deserialize)]
struct Parameter {
    offset: usize,
    size: usize,
}

#[derive(Deserialize)]
struct PushConstants {
    bytes: usize,
    hold_parameters: bool,
    values: Vec<PushConstant>,
}

#[derive(Deserialize)]
struct PushConstant {
    offset: usize,
    value: String,
}

#[derive(Deserialize)]
struct Bindings {
    direct: Vec<Pointer>,
    spare: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pointer {
    ParameterAt(usize),
    Launch(String),
}

pub enum Argument<'a> {
    Buffer(&'a wgpu::Buffer),
    Word(u32),
}

pub struct Host {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Host {
    pub fn open() -> Result<Host> {
        let instance = wgpu::Instance::default();
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        // Immediates are wgpu's push constants.
        let wishes = wgpu::DeviceDescriptor {
            required_features: wgpu::Features::IMMEDIATES,
            required_limits: wgpu::Limits { max_immediate_size: 128, ..wgpu::Limits::downlevel_defaults() },
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&wishes))?;
        Ok(Host { device, queue })
    }

    pub fn upload(&self, numbers: &[f32]) -> wgpu::Buffer {
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(numbers),
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
        })
    }

    pub fn download<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer) -> Result<Vec<T>> {
        let copy = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: buffer.size(),
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, None);
        self.queue.submit([encoder.finish()]);
        // If this fails, so does asking for the range.
        copy.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..)?))
    }

    /// Runs a module to its end. Its description lies beside it.
    pub fn launch(&self, module: &Path, grid: [u32; 3], arguments: &[Argument]) -> Result<()> {
        let kernel: Description = serde_json::from_str(&fs::read_to_string(module.with_extension("json"))?)?;
        let is_simple =
            kernel.block.is_some() && kernel.push_constants.hold_parameters && kernel.bindings.spare == 0;
        if kernel.format != 4 || !is_simple || kernel.parameters.len() != arguments.len() {
            return Err(format!("this host cannot launch {} with these arguments", module.display()).into());
        }
        let fault_record = self.upload(&[0.0; FAULT_RECORD_WORDS]);
        let mut entries = Vec::new();
        for (binding, pointer) in (0..).zip(&kernel.bindings.direct) {
            let buffer = match pointer {
                Pointer::ParameterAt(offset) => buffer_at(&kernel, arguments, *offset)?,
                Pointer::Launch(value) if value == "fault_address" => &fault_record,
                Pointer::Launch(value) => return Err(format!("this host has no `{value}`").into()),
            };
            entries.push(wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        }

        let pipeline = self.compile(&fs::read_to_string(module)?, &kernel);
        let layout = &pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.set_immediates(0, &push_constants(&kernel, grid, arguments)?);
        pass.dispatch_workgroups(grid[0], grid[1], grid[2]);
        drop(pass);
        self.queue.submit([encoder.finish()]);

        match self.download::<u32>(&fault_record)?[..2] {
            [0, 0] => Ok(()),
            ref codes => Err(format!("the kernel reports the fault {codes:x?}").into()),
        }
    }

    fn compile(&self, wgsl: &str, kernel: &Description) -> wgpu::ComputePipeline {
        let ty = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: false },
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let entry = |binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        };
        let entries = &Vec::from_iter((0..kernel.bindings.direct.len() as u32).map(entry));
        let group =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&group)],
            immediate_size: kernel.push_constants.bytes as u32,
        });
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: Some(&kernel.entry_point),
            compilation_options: Default::default(),
            cache: None,
        })
    }
}

fn buffer_at<'a>(
    kernel: &Description,
    arguments: &[Argument<'a>],
    offset: usize,
) -> Result<&'a wgpu::Buffer> {
    let position = kernel.parameters.iter().position(|parameter| parameter.offset == offset);
    match position.map(|position| &arguments[position]) {
        Some(Argument::Buffer(buffer)) => Ok(buffer),
        _ => Err(format!("the parameter at {offset} needs a buffer").into()),
    }
}

fn push_constants(kernel: &Description, grid: [u32; 3], arguments: &[Argument]) -> Result<Vec<u8>> {
    let mut bytes = vec![0; kernel.push_constants.bytes];
    let mut put = |offset: usize, size: usize, value: u64| {
        bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size])
    };
    // Each buffer gets a high word of its own, and each pointer leads to its buffer's start.
    let pointer = |number: usize| (number as u64 + 1) << 32;
    for (number, (parameter, argument)) in kernel.parameters.iter().zip(arguments).enumerate() {
        let value = match argument {
            Argument::Buffer(_) => pointer(number),
            Argument::Word(word) => (*word).into(),
        };
        put(parameter.offset, parameter.size, value);
    }
    for PushConstant { offset, value } in &kernel.push_constants.values {
        match value.as_str() {
            "fault_address" => put(*offset, 8, pointer(arguments.len())),
            "grid_x" => put(*offset, 4, grid[0].into()),
            "grid_y" => put(*offset, 4, grid[1].into()),
            "grid_z" => put(*offset, 4, grid[2].into()),
            "zero" | "first_block_x" | "first_block_y" | "first_block_z" => {}
            other => return Err(format!("this host has no `{other}`").into()),
        }
    }
    Ok(bytes)
}
