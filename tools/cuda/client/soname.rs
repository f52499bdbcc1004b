//! The build script of each library over the driver: the package `ptxvk-cudart-12` becomes `libcudart.so.12`.

fn main() {
    let package = env!("CARGO_PKG_NAME").trim_start_matches("ptxvk-");
    let (library, major) = package.rsplit_once('-').expect("the package's name ends with a major version");
    println!("cargo::rustc-check-cfg=cfg(cuda12, cuda13)");
    println!("cargo::rustc-cfg=cuda{major}");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,lib{library}.so.{major}");
        // Programs ask for each symbol with the library's name as its version. Only GNU's linker has this option.
        println!("cargo::rustc-link-arg-cdylib=-fuse-ld=bfd");
        println!("cargo::rustc-link-arg-cdylib=-Wl,--default-symver");
        // What it has made in the driver outlives a `dlclose`.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=../../client/soname.rs");
}
