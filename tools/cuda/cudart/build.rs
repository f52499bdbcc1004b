//! The libraries in `12` and `13` are built from this crate's source, each with its major version set. Here none is.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cuda12, cuda13)");
    println!("cargo::rerun-if-changed=build.rs");
}
