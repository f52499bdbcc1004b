//! Holds what a translation has assumed against the device that is to run it.

use ptxvk_translator::Feature;
use ptxvk_translator::description::{Bindings, Description};

use crate::Device;
use crate::error::{Error, Result};

pub fn check(description: &Description, device: &Device) -> Result<()> {
    let target = &device.target;
    let mut reasons = Vec::new();
    for feature in target.lacks.difference(&description.does_without) {
        reasons.push(format!("lacks `{feature}`"));
    }
    // Memory is laid out for one kind of pointer, and a device with Vulkan's memory model forbids GLSL450's widest scope.
    if description.does_without.difference(&target.lacks).any(|&feature| feature != Feature::Int64) {
        reasons.push("must be opened for the same target, such as `minimal`".to_owned());
    }
    let bindings = description.bindings.as_ref().map_or(0, Bindings::count);
    if target.binds_memory() && bindings > target.most_storage_buffers() {
        let most = target.most_storage_buffers();
        reasons.push(format!(
            "binds only {most} storage buffers, by `maxPerStageDescriptorStorageBuffers`, and not {bindings}"
        ));
    }
    for capability in description.requires.difference(&target.capabilities) {
        reasons.push(format!("lacks `{capability}`"));
    }
    if reasons.is_empty() {
        for capability in device.probe.lost_without_controls(device, &description.requires)? {
            reasons.push(format!(
                "has `{capability}` only under float controls that the kernel does not declare"
            ));
        }
    }
    for workaround in description.missing_workarounds(target) {
        reasons.push(format!("needs the workaround `{workaround}`"));
    }
    if description.push_constants.bytes > target.push_constant_bytes {
        reasons.push(format!("has only {} bytes of push constants", target.push_constant_bytes));
    }
    let sizes = &device.context.gpu.subgroups.sizes;
    if let Some(subgroups) = description.subgroups.filter(|subgroups| !sizes.contains(&subgroups.size)) {
        reasons.push(format!("has no full subgroups of {}", subgroups.size));
    }
    if reasons.is_empty() {
        return Ok(());
    }
    let (kernel, device, reasons) = (&description.kernel, &device.info().name, reasons.join(" and "));
    Err(Error::Unsupported(format!("`{kernel}` cannot run on `{device}`, which {reasons}")))
}
