//! The launch file that `ptxvk inspect` writes for its user to fill in.

use std::path::Path;

use ptxvk_device::Shape;
use ptxvk_launch_file::file::{LaunchFile, LaunchSpec, MemorySpec, Struct, TextureSpec, Value};
use ptxvk_launch_file::{Class, Element, Number, input};
use ptxvk_translator::cluster::Directives;
use ptxvk_translator::description::{Description, Parameter};

use crate::args::Common;
use crate::files;

const THREADS: u32 = 128;
const BUFFER_ELEMENTS: u64 = 1024;
const SHARED_BYTES: u32 = 4096;

/// It runs as it is, unless the kernel has textures. It never replaces a file.
pub fn write(path: &Path, module: &Path, kernel: &Description, common: &Common) -> Result<(), String> {
    if path.exists() {
        return Err(format!("{} is there already", path.display()));
    }
    let absolute = |path: &Path| std::path::absolute(path).map_err(|error| input::cannot_read(path, error));
    let module = absolute(module)?;
    let folder = absolute(path)?.with_file_name("");
    let mut file = LaunchFile::new(module.strip_prefix(folder).unwrap_or(&module));

    let mut arguments = Vec::new();
    let mut comments = String::new();
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let Parameter { name, ty, size, .. } = parameter;
        comments += &format!("# args[{index}] is {name}: {size} bytes of .{ty}\n");
        arguments.push(if parameter.is_array {
            Value::Struct(Struct { fields: Vec::new() })
        } else if ty.starts_with('f') {
            Value::Number(Number::Float(0.0))
        } else if may_be_pointer(parameter, kernel.address_bits) {
            let buffer = format!("buffer{index}");
            let element = Element::new(Class::Float, 4);
            let spec = MemorySpec { element, count: Some(BUFFER_ELEMENTS), ..MemorySpec::default() };
            file.buffers.insert(buffer.as_str().into(), spec);
            Value::Text(buffer)
        } else {
            Value::Number(Number::Integer(0))
        });
    }
    for name in &kernel.textures {
        let spec = TextureSpec { file: Some("texels.npy".into()), ..TextureSpec::default() };
        file.textures.insert(name.as_str().into(), spec);
    }
    let threads = kernel.max_threads.map_or(THREADS, |most| most.min(THREADS));
    let Directives { required, is_explicit, grid_counts_clusters, .. } = kernel.clusters.directives;
    let grid = required.filter(|_| !grid_counts_clusters).unwrap_or([1; 3]);
    let mut shape = Shape::new(grid, kernel.block.unwrap_or([threads, 1, 1]));
    shape.shared_bytes = if kernel.has_dynamic_shared { SHARED_BYTES } else { 0 };
    shape.cluster = required.or(is_explicit.then_some([1; 3]));
    file.launch.push(LaunchSpec::new(&kernel.kernel, shape, arguments));
    files::write(path, file.to_toml()? + &comments, common)
}

/// An integer as wide as a pointer is taken for one.
fn may_be_pointer(parameter: &Parameter, address_bits: u32) -> bool {
    8 * parameter.size == address_bits && (parameter.size == 8 || parameter.ty == "u32")
}
