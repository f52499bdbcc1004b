//! Tells the binary where Cargo puts the driver library, which it builds first as a dependency.

use std::path::PathBuf;

fn main() {
    let own = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets this"));
    let profile = own.ancestors().nth(3).expect("the folder is PROFILE/build/PACKAGE/out");
    println!("cargo::rustc-env=PTXVK_LIBCUDA={}", profile.join("deps/libptxvk_libcuda.so").display());
    println!("cargo::rerun-if-changed=build.rs");
}
