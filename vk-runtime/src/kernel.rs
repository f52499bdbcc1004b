//! A kernel that is ready to launch.

use std::sync::Arc;

use ptxvk_translator::description::{Description, LaunchValue};
use ptxvk_translator::{self as translator, Target};

use crate::error::{Error, Result};
use crate::module::Variables;
use crate::pipeline::Shader;
use crate::retire::Retiring;
use crate::{Buffer, Device};

/// A translated kernel on a device. The driver compiles it for each block size at that size's first launch.
pub struct Kernel {
    pub(crate) description: Description,
    pub(crate) name: Arc<str>,
    pub(crate) shader: Retiring<Shader>,
    pub(crate) variables: Arc<Variables>,
    /// A copy of the description's tables, if it has any.
    pub(crate) tables: Option<Buffer>,
}

impl Kernel {
    pub(crate) fn new(
        device: &Device,
        translated: translator::Kernel,
        variables: Arc<Variables>,
    ) -> Result<Kernel> {
        let description = translated.description;
        check_layout(&description)?;
        check_assumptions(&description, &device.target, &device.info().name)?;
        let push_bytes = description.push_constants.bytes;
        let shader =
            Shader::new(&device.context.gpu, &translated.spirv, &description.entry_point, push_bytes, &[])?;
        let shader = Retiring::new(&device.context.retirement, shader);
        let tables =
            (!description.tables.is_empty()).then(|| upload(device, &description.tables)).transpose()?;
        Ok(Kernel { name: description.kernel.as_str().into(), description, shader, variables, tables })
    }

    /// Its parameters, and how it was translated.
    pub fn description(&self) -> &Description {
        &self.description
    }
}

fn upload(device: &Device, bytes: &[u8]) -> Result<Buffer> {
    let buffer = device.allocate(bytes.len() as u64)?;
    device.at_once(|stream| stream.write(&buffer, bytes))?;
    Ok(buffer)
}

/// A stored description may have been edited.
fn check_layout(description: &Description) -> Result<()> {
    let (push, parameter_bytes) = (&description.push_constants, description.parameter_bytes);
    let fits = |offset: u32, size: u32, whole: u32| offset.checked_add(size).is_some_and(|end| end <= whole);
    let is_sound = description
        .parameters
        .iter()
        .all(|parameter| fits(parameter.offset, parameter.size, parameter_bytes))
        && push.values.iter().all(|constant| fits(constant.offset, constant.value.bytes(), push.bytes))
        && parameter_bytes <= if push.hold_parameters { push.bytes } else { 1 << 16 }
        && push.bytes.is_multiple_of(4)
        && push.has(LaunchValue::TableAddress) != description.tables.is_empty();
    if is_sound {
        Ok(())
    } else {
        Err(Error::Invalid(format!("the description of `{}` is damaged", description.kernel)))
    }
}

fn check_assumptions(description: &Description, target: &Target, device: &str) -> Result<()> {
    let lacks = description
        .requires
        .difference(&target.capabilities)
        .map(|capability| format!("lacks `{capability}`"));
    let needs = target
        .workarounds
        .difference(&description.workarounds)
        .map(|workaround| format!("needs the workaround `{workaround}`"));
    let room = target.push_constant_bytes;
    let is_short =
        (description.push_constants.bytes > room).then(|| format!("has only {room} bytes of push constants"));
    let reasons: Vec<_> = lacks.chain(needs).chain(is_short).collect();
    if reasons.is_empty() {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "`{}` cannot run on `{device}`, which {}",
        description.kernel,
        reasons.join(" and ")
    )))
}
