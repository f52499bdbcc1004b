//! Cargo hands a library's linker flags on to those that depend on it, so this one would be called `libcuda.so.1`.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,_native.abi3.so");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
