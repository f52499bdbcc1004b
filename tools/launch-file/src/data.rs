//! Buffers and variables, from their tables in a launch file.

use std::path::Path;

use ptxvk_translator::description::VariableKind;

use crate::argument;
use crate::array::Array;
use crate::expect::Tolerance;
use crate::file::{MemorySpec, Value};
use crate::input;
use crate::job::{Job, Memory, Patch, PatchValue};
use crate::number::Element;

pub fn buffer(name: &str, spec: &MemorySpec, folder: &Path) -> Result<Memory, String> {
    memory(name, spec, folder, None, None)
}

pub fn variable(job: &Job, name: &str, spec: &MemorySpec, folder: &Path) -> Result<Memory, String> {
    let declared = job.declared(name, &[VariableKind::Global, VariableKind::Const]);
    let declared = declared.ok_or("the module has no `.global` or `.const` variable of this name")?;
    let element = if spec.fields.is_some() { Some(Element::BYTE) } else { Element::of_ptx(&declared.ty) };
    let mut variable = memory(name, spec, folder, element, Some(declared.size))?;
    if variable.bytes() > declared.size {
        return Err(format!("{} bytes do not fit in its {}", variable.bytes(), declared.size));
    }
    variable.contents.extend(fields(job, spec, variable.bytes())?);
    Ok(variable)
}

/// These are laid over any other contents, and may point to any buffer.
pub fn fields(job: &Job, spec: &MemorySpec, size: u64) -> Result<Vec<Patch>, String> {
    argument::encode_fields(job, spec.fields.as_deref().unwrap_or_default(), size)
}

/// A variable's declaration supplies a type and a size where the table gives none.
fn memory(
    name: &str,
    spec: &MemorySpec,
    folder: &Path,
    declared: Option<Element>,
    size: Option<u64>,
) -> Result<Memory, String> {
    let sources = [spec.file.is_some(), spec.values.is_some(), spec.fill.is_some(), spec.fields.is_some()];
    if sources[..3].iter().filter(|&&is_given| is_given).count() > 1 {
        return Err("only one of `file`, `values` and `fill` can be given".to_owned());
    }
    let file = spec.file.as_ref().map(|path| input::read_array(&folder.join(path))).transpose()?;
    let expected_file = match &spec.expect {
        Some(Value::Text(path)) => Some(input::read_array(&folder.join(path))?),
        _ => None,
    };
    let element =
        spec.element.or(file.as_ref().or(expected_file.as_ref()).map(|array| array.element)).or(declared);
    let element = element.ok_or("it needs a `file`, or a `type`")?;
    let given = spec.values.as_ref().map(|values| Array::of(element, values)).transpose()?.or(file);
    let expected = match &spec.expect {
        Some(Value::List(values)) => Some(Array::of(element, values)?),
        Some(Value::Number(_) | Value::Struct(_)) => {
            return Err("`expect` is a file's name or a list of values".to_owned());
        }
        _ => expected_file,
    };

    // A `fill` or `fields` covers a whole variable; with neither, only what is expected of it matters.
    let whole = size
        .map(|size| size / element.bytes as u64)
        .filter(|_| expected.is_none() || sources.contains(&true));
    let of_shape = spec
        .shape
        .as_ref()
        .map(|shape| shape.iter().fold(1, |count: u64, &length| count.saturating_mul(length)));
    let count = spec
        .count
        .or(of_shape)
        .or(given.as_ref().map(Array::count))
        .or(whole)
        .or(expected.as_ref().map(Array::count));
    let count = count.ok_or("it needs a `count`, `values` or a `file`")?;
    for (what, array) in [("its contents are", &given), ("`expect` has", &expected)] {
        if let Some(array) = array.as_ref().filter(|array| (array.element, array.count()) != (element, count))
        {
            return Err(format!(
                "it is {count} of {element}, but {what} {} of {}",
                array.count(),
                array.element
            ));
        }
    }

    if of_shape.is_some_and(|of_shape| of_shape != count) {
        return Err(format!("its `shape` does not hold {count} elements"));
    }
    let shape = spec
        .shape
        .clone()
        .or(given.as_ref().or(expected.as_ref()).map(|array| array.shape.clone()))
        .unwrap_or(vec![count]);
    let is_complex =
        spec.shape.is_none() && given.as_ref().or(expected.as_ref()).is_some_and(|array| array.is_complex);
    let is_png = |path: &Path| input::has_extension(path, "png");
    let is_image = spec.file.as_deref().is_some_and(is_png)
        || matches!(&spec.expect, Some(Value::Text(path)) if is_png(path.as_ref()));
    let fill = spec.fill.map(|value| element.encode(value).map(PatchValue::Fill)).transpose()?;
    let value = given.map(|array| PatchValue::Bytes(array.bytes)).or(fill);
    let contents = value.map(|value| Patch { at: 0, value }).into_iter().collect();
    Ok(Memory {
        name: name.to_owned(),
        element,
        shape,
        is_complex,
        contents,
        is_image,
        expected,
        tolerance: Tolerance::new(spec)?,
    })
}
