//! Has a driver compile one pipeline, and reads its statistics and its machine code.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::path::PathBuf;

use ash::khr::pipeline_executable_properties;
use ash::vk;
use serde::{Deserialize, Serialize};

use super::Features;
use crate::Result;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pipeline {
    /// A file of SPIR-V.
    pub module: PathBuf,
    pub entry_point: String,
    /// The specialisation constants' ids and values.
    pub constants: Vec<(u32, u32)>,
    /// The bindings of descriptor set 0.
    pub storage_buffers: u32,
    pub push_constant_bytes: u32,
    /// Without one the driver chooses.
    pub subgroup_size: Option<u32>,
    pub has_full_subgroups: bool,
    /// A file for the driver's own forms of the shader, of which machine code is one.
    pub listing: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    /// Those that are counts, by their names in lower case.
    pub statistics: BTreeMap<String, u64>,
    pub cpu_seconds: f64,
}

impl Pipeline {
    pub fn compile(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        features: &Features,
    ) -> Result<Compiled> {
        let device = features.create_device(instance, physical)?;
        let code = ash::util::read_spv(&mut File::open(&self.module)?)?;
        // SAFETY: a module that is not valid can crash only this process, which is there to show that.
        let module =
            unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)? };

        let values: Vec<_> = self.constants.iter().map(|&(_, value)| value).collect();
        let entry =
            |(index, &(id, _))| vk::SpecializationMapEntry { constant_id: id, offset: 4 * index, size: 4 };
        let entries: Vec<_> = (0_u32..).zip(&self.constants).map(entry).collect();
        let specialisation =
            vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::cast_slice(&values));
        let entry_point = CString::new(self.entry_point.as_str())?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&entry_point)
            .specialization_info(&specialisation);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = self.subgroup_size.filter(|_| features.can_require_subgroup_size()) {
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
        }
        if self.has_full_subgroups {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let mut flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        if self.listing.is_some() {
            flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        let description =
            vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(self.layout(&device)?);

        let start = cpu_seconds();
        // SAFETY: as for the module; the description is complete, and outlives the call.
        let created =
            unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[description], None) };
        let cpu_seconds = cpu_seconds() - start;
        let pipeline = created.map_err(|(_, error)| format!("vkCreateComputePipelines: {error}"))?[0];

        let extension = pipeline_executable_properties::Device::new(instance, &device);
        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        if let Some(file) = &self.listing {
            fs::write(file, listing(&extension, &executable)?)?;
        }
        Ok(Compiled { statistics: statistics(&extension, &executable)?, cpu_seconds })
    }

    fn layout(&self, device: &ash::Device) -> Result<vk::PipelineLayout> {
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE);
        let bindings: Vec<_> = (0..self.storage_buffers).map(|index| binding.binding(index)).collect();
        let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let range = (self.push_constant_bytes > 0).then(|| {
            vk::PushConstantRange::default()
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
                .size(self.push_constant_bytes)
        });
        // SAFETY: both descriptions are complete, and outlive the calls.
        unsafe {
            let sets = [device.create_descriptor_set_layout(&set, None)?];
            let layout = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(range.as_slice());
            Ok(device.create_pipeline_layout(&layout, None)?)
        }
    }
}

/// Each of the driver's texts, under its name.
fn listing(
    extension: &pipeline_executable_properties::Device,
    executable: &vk::PipelineExecutableInfoKHR,
) -> Result<String> {
    // SAFETY: the extension is enabled, and the pipeline has captured its representations. This gives their sizes.
    let mut forms = unsafe { extension.get_pipeline_executable_internal_representations(executable)? };
    let mut texts: Vec<_> = forms.iter().map(|form| vec![0_u8; form.data_size + 1]).collect();
    for (form, text) in forms.iter_mut().zip(&mut texts) {
        form.p_data = text.as_mut_ptr().cast();
    }
    let mut count = forms.len() as u32;
    let fill = extension.fp().get_pipeline_executable_internal_representations_khr;
    // SAFETY: likewise, and each form points at more bytes than its size.
    unsafe { fill(extension.device(), executable, &mut count, forms.as_mut_ptr()).result()? };

    let mut listing = String::new();
    for (form, text) in forms.iter().zip(&texts).filter(|(form, _)| form.is_text == vk::TRUE) {
        let name = form.name_as_c_str()?.to_string_lossy();
        listing += &format!("#### {name}\n{}\n", CStr::from_bytes_until_nul(text)?.to_string_lossy());
    }
    Ok(listing)
}

fn statistics(
    extension: &pipeline_executable_properties::Device,
    executable: &vk::PipelineExecutableInfoKHR,
) -> Result<BTreeMap<String, u64>> {
    let mut counts = BTreeMap::new();
    // SAFETY: the extension is enabled, and the pipeline has captured its statistics.
    for statistic in unsafe { extension.get_pipeline_executable_statistics(executable)? } {
        if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
            let name = statistic.name_as_c_str()?.to_string_lossy().to_lowercase();
            // SAFETY: the format says that this member of the union is set.
            counts.insert(name, unsafe { statistic.value.u64 });
        }
    }
    Ok(counts)
}

/// What this process has used, in all its threads. Unlike the time of day, that hardly depends on the machine's load.
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` can be written.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
