//! Gives the library the name that programs are linked against, and keeps it loaded.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Cargo would hand `rustc-link-arg-cdylib` on to every library that depends on this one.
        println!("cargo::rustc-link-arg=-Wl,-soname,libcuda.so.1");
        // Its threads would go on running after `dlclose`.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
