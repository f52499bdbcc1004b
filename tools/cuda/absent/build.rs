//! Writes each stand-in in C, and has the linker's driver compile it. A crate for each would bring Rust's own library
//! eight times.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

struct Library {
    /// As in its file's name, and in that of its list.
    name: &'static str,
    /// Those of CUDA 12 and 13.
    majors: &'static [u32],
    /// What its calls return: its own "not supported".
    status: i32,
}

const LIBRARIES: [Library; 5] = [
    Library { name: "cublasLt", majors: &[12, 13], status: 15 },
    Library { name: "cufft", majors: &[11, 12], status: 16 },
    // It has no such status. This one says that there is no GPU for it.
    Library { name: "curand", majors: &[10], status: 203 },
    Library { name: "cusolver", majors: &[11, 12], status: 9 },
    Library { name: "cusparse", majors: &[12], status: 10 },
];

const PRELUDE: &str = r#"
#include <stdio.h>

static void refuse(const char *name, char *has_said) {
    if (!__atomic_exchange_n(has_said, 1, __ATOMIC_RELAXED))
        fprintf(stderr, "ptxvk: %s: this call is not supported; ptxvk's %s only lets programs start\n", name, SONAME);
}

#define REFUSE(type, name, result) type name(void) { static char has_said; refuse(#name, &has_said); return result; }
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("Cargo sets OUT_DIR")?);
    let is_linux = env::var("CARGO_CFG_TARGET_OS")? == "linux";
    let mut entries = String::new();
    for library in LIBRARIES.iter().filter(|_| is_linux) {
        for major in library.majors {
            let soname = format!("lib{}.so.{major}", library.name);
            compile(library, &soname, &folder)?;
            let bytes = format!("include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{soname}\"))");
            entries += &format!("StandIn {{ soname: {soname:?}, bytes: {bytes} }},\n");
        }
    }
    fs::write(folder.join("stand_ins.rs"), format!("[{entries}]"))?;
    println!("cargo::rerun-if-changed=names");
    Ok(())
}

fn compile(library: &Library, soname: &str, folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut source = format!("#define SONAME {soname:?}\n{PRELUDE}");
    for name in fs::read_to_string(format!("names/{}.txt", library.name))?.split_whitespace() {
        source += &definition(name, library.status);
    }
    fs::write(folder.join("calls.c"), source)?;
    // Programs ask for each symbol with the library's name as its version.
    fs::write(folder.join("versions"), format!("{soname} {{ global: *; }};"))?;

    let mut compiler = cc::Build::new().opt_level(0).debug(false).try_get_compiler()?.to_command();
    compiler.current_dir(folder).args(["-shared", "-s", "calls.c", "-o", soname]);
    compiler.arg(format!("-Wl,-soname,{soname},--version-script=versions"));
    if compiler.status()?.success() { Ok(()) } else { Err(format!("cannot compile {soname}").into()) }
}

/// A few calls return a text or a version, where a status would be taken for an address or for a working library.
fn definition(name: &str, status: i32) -> String {
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    if has_suffix(&["GetStatusName", "GetStatusString", "GetErrorName", "GetErrorString"]) {
        format!("REFUSE(const char *, {name}, \"ptxvk does not implement this library\")\n")
    } else if has_suffix(&["LtGetVersion", "LtGetCudartVersion"]) {
        format!("REFUSE(size_t, {name}, 0)\n")
    } else {
        format!("REFUSE(int, {name}, {status})\n")
    }
}
