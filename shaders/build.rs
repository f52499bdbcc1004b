//! Compiles the WGSL in `wgsl/` to one SPIR-V library.

use std::{env, fs, path::Path, process};

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

const FILES: [&str; 10] =
    ["bits", "number", "arithmetic", "convert", "approx", "sfu", "single", "tensor", "texture", "pairs"];

fn main() {
    println!("cargo::rerun-if-changed=wgsl");
    let read = |name| fs::read_to_string(format!("wgsl/{name}.wgsl")).expect("the WGSL source is readable");
    let words =
        compile(&format!("enable wgpu_f64;\n{}", FILES.map(read).concat())).unwrap_or_else(|message| {
            eprintln!("{message}");
            process::exit(1)
        });
    let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("library.spv"), bytes).expect("OUT_DIR is writable");
}

fn compile(source: &str) -> Result<Vec<u32>, String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::SHADER_INT64 | Capabilities::FLOAT64)
        .validate(&module)
        .map_err(|error| error.emit_to_string(source))?;
    let options = spv::Options {
        lang_version: (1, 5),
        // The linker finds functions by their debug names.
        flags: spv::WriterFlags::DEBUG,
        // No routine divides by zero.
        emit_int_div_checks: false,
        ..Default::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| error.to_string())
}
