//! Counts the machine instructions of both sides, as AMD's compiler makes them.
//!
//! RADV does that without a GPU, on a device that can create nothing but pipelines. So this does not use the runtime.

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;
use ptxvk_runtime::translator::{Capability, Module, Options, Target};

use crate::workloads::Workload;
use crate::{PTX, Result, shaders, translate};

pub fn run(workloads: &[Workload]) -> Result<()> {
    let (compiler, module, mut product) = (Compiler::open()?, Module::parse("kernels.ptx", PTX)?, 1.0);
    let mut options = Options::default();
    options.target = Target::profile("amd").ok_or("there is no profile for AMD")?;
    // What the runtime would find there.
    options.target.subgroup_size = Some(32);
    options.target.capabilities.extend([Capability::FusedFma32, Capability::CloseDivision32]);
    println!("{:<16}{:>8}{:>8}{:>8}  spilled registers", "kernel", "GLSL", "fast", "ratio");
    for workload in workloads {
        let kernel = translate(workload, &module, options.clone())?;
        let shader = shaders::spirv(workload, 1, None)?;
        let [narrow, wide] = [32, 64].map(|size| compiler.count(&shader, size));
        let [glsl, glsl_spills] = std::cmp::min_by(narrow?, wide?, |a, b| a[0].total_cmp(&b[0]));
        let [fast, spills] = compiler
            .count(&kernel.spirv, kernel.description.subgroups.map_or(64, |subgroups| subgroups.size))?;
        println!("{:<16}{glsl:>8}{fast:>8}{:>8.2}  {glsl_spills} and {spills}", workload.name, fast / glsl);
        product *= fast / glsl;
    }
    println!("{:<32}{:>8.2}", "geometric mean", f64::powf(product, 1.0 / workloads.len() as f64));
    Ok(())
}

/// What it creates lasts as long as the process.
struct Compiler {
    device: ash::Device,
    statistics: statistics::Device,
    layout: vk::PipelineLayout,
    _library: ash::Entry,
}

impl Compiler {
    fn open() -> Result<Compiler> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let (extensions, basic) = (
            [statistics::NAME.as_ptr(), ash::ext::subgroup_size_control::NAME.as_ptr()],
            vk::PhysicalDeviceFeatures::default().shader_int64(true),
        );
        let mut later = vk::PhysicalDeviceVulkan12Features::default()
            .buffer_device_address(true)
            .vulkan_memory_model(true);
        let mut told = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlFeatures::default().subgroup_size_control(true);
        let device =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let device =
            device.enabled_features(&basic).push_next(&mut later).push_next(&mut told).push_next(&mut sizes);
        let slot =
            vk::DescriptorSetLayoutBinding::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let slots = [0, 1, 2]
            .map(|index| slot.binding(index).descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE));
        let pushed = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(128)];
        // SAFETY: the descriptions are complete, and outlive the calls.
        unsafe {
            let library = ash::Entry::load()?;
            let instance = library
                .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let physical = *instance.enumerate_physical_devices()?.first().ok_or("there is no device")?;
            let device = instance.create_device(physical, &device, None)?;
            let sets = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots),
                None,
            )?];
            let layout =
                vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&pushed);
            let layout = device.create_pipeline_layout(&layout, None)?;
            Ok(Compiler {
                statistics: statistics::Device::new(&instance, &device),
                device,
                layout,
                _library: library,
            })
        }
    }

    /// Instructions, and spilled registers.
    fn count(&self, spirv: &[u32], subgroup_size: u32) -> Result<[f64; 2]> {
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(subgroup_size);
        let stage =
            vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE).name(c"main");
        let pipeline =
            vk::ComputePipelineCreateInfo::default().flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
        // SAFETY: the SPIR-V is valid and fits the layout, and RADV's statistics are integers.
        unsafe {
            let module =
                self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(spirv), None)?;
            let pipeline = pipeline.stage(stage.module(module).push_next(&mut size)).layout(self.layout);
            let made = self.device.create_compute_pipelines(vk::PipelineCache::null(), &[pipeline], None);
            let executable =
                vk::PipelineExecutableInfoKHR::default().pipeline(made.map_err(|(_, error)| error)?[0]);
            let all = self.statistics.get_pipeline_executable_statistics(&executable)?;
            Ok([&b"Instructions"[..], b"Spilled"].map(|prefix| {
                let named = all
                    .iter()
                    .filter(|one| one.name_as_c_str().is_ok_and(|name| name.to_bytes().starts_with(prefix)));
                named.map(|one| one.value.u64 as f64).sum()
            }))
        }
    }
}
