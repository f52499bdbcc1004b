//! Programs that were linked against NVIDIA's libraries: `exec` puts ours in their place, and `inspect` says what to expect.
#![cfg(target_os = "linux")]

use std::process::Command;

use serde_json::{Value, json};

use crate::fat_binaries::{CUBIN, PTX, ZSTD, entry, fat_binary};
use crate::support::folder::Folder;
use crate::support::{Outcome, finish, ptxvk, succeed};

/// Compiles C in a folder. What it makes finds its libraries beside itself, by the `RPATH` that beats any variable.
fn compile(folder: &Folder, source: &str, output: &str, flags: &[&str]) {
    folder.write("source.c", source);
    let mut cc = Command::new("cc");
    cc.current_dir(&folder.0).args(["-w", "-fPIC", "source.c", "-o", output, "-Wl,--no-as-needed"]);
    succeed(cc.args(flags).arg("-Wl,--disable-new-dtags,-rpath,$ORIGIN"));
}

/// A library with NVIDIA's name and symbol version, whose calls all return -1.
fn impostor(folder: &Folder, soname: &str, calls: &[&str]) {
    bundled_impostor(folder, soname, soname, calls);
}

/// The same under another name, as a Python package brings it.
fn bundled_impostor(folder: &Folder, soname: &str, version: &str, calls: &[&str]) {
    folder.write("versions", format!("{version} {{ global: *; }};"));
    let source: String = calls.iter().map(|call| format!("int {call}() {{ return -1; }}\n")).collect();
    compile(
        folder,
        &source,
        soname,
        &["-shared", &format!("-Wl,-soname,{soname},--version-script=versions")],
    );
}

/// C that embeds fat binaries as a CUDA compiler does.
fn embedding(folder: &Folder, binaries: &[Vec<u8>]) -> String {
    folder.write("k.fatbin", binaries.concat());
    r#"__asm__(".pushsection .nv_fatbin, \"a\"\n.incbin \"k.fatbin\"\n.popsection");
       __attribute__((section(".nvFatBinSegment"))) int wrapper = 1;
    "#
    .to_owned()
}

fn exec(folder: &Folder) -> Outcome {
    finish(ptxvk().current_dir(&folder.0).args(["exec", "--", "./program"]))
}

#[test]
fn our_runtime_wins_over_an_rpath_and_a_whole_path() {
    for major in [12, 13] {
        let folder = Folder::with("");
        let soname = format!("libcudart.so.{major}");
        impostor(&folder, &soname, &["cudaRuntimeGetVersion"]);
        let bundled = format!("libcudart-0a1b2c3d.so.{major}.0.1");
        folder.write(&bundled, folder.read(&soname));
        let source = format!(
            r#"#include <dlfcn.h>
            #include <stdio.h>
            int cudaRuntimeGetVersion(int *);
            int main() {{
                int linked = 0, opened = 0;
                int (*version)(int *) = dlsym(dlopen("./{bundled}", RTLD_NOW), "cudaRuntimeGetVersion");
                cudaRuntimeGetVersion(&linked);
                version(&opened);
                printf("%d %d", linked / 1000, opened / 1000);
            }}"#
        );
        compile(&folder, &source, "program", &[&soname, "-ldl"]);
        let alone = finish(Command::new("./program").current_dir(&folder.0));
        assert_eq!(alone.stdout, "0 0");
        let outcome = exec(&folder);
        assert_eq!((outcome.stdout, outcome.stderr), (format!("{major} {major}"), String::new()));
    }
}

#[test]
fn a_link_without_a_version_gives_the_version_that_it_leads_to() {
    let folder = Folder::with("");
    impostor(&folder, "libcudart.so.13", &["cudaRuntimeGetVersion"]);
    std::os::unix::fs::symlink("libcudart.so.13", folder.0.path().join("libcudart.so")).unwrap();
    let source = r#"#include <dlfcn.h>
        #include <stdio.h>
        int main() {
            int found = 0;
            int (*version)(int *) = dlsym(dlopen("./libcudart.so", RTLD_NOW), "cudaRuntimeGetVersion");
            version(&found);
            printf("%d", found / 1000);
        }"#;
    compile(&folder, source, "program", &["-ldl"]);
    let outcome = exec(&folder);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("13", ""));
}

#[test]
fn two_packages_may_each_bring_a_runtime() {
    let folder = Folder::with("");
    let source =
        "int cudaRuntimeGetVersion(); int major() { int v = 0; cudaRuntimeGetVersion(&v); return v / 1000; }";
    for (package, hash) in [("first.so", "0a1b2c3d"), ("second.so", "4e5f6a7b")] {
        let bundled = format!("libcudart-{hash}.so.12.0.1");
        bundled_impostor(&folder, &bundled, "libcudart.so.12", &["cudaRuntimeGetVersion"]);
        compile(&folder, source, package, &["-shared", &bundled]);
    }
    let source = r#"#include <dlfcn.h>
        #include <stdio.h>
        int major_of(char *package) { return ((int (*)())dlsym(dlopen(package, RTLD_NOW), "major"))(); }
        int main() { printf("%d %d", major_of("./first.so"), major_of("./second.so")); }"#;
    compile(&folder, source, "program", &["-ldl"]);
    let outcome = exec(&folder);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("12 12", ""));
}

#[test]
fn a_library_may_have_as_much_thread_storage_as_jemalloc() {
    let folder = Folder::with("");
    let source = "__thread char cache[4096]; int first() { return cache[0]; }";
    compile(&folder, source, "liballocator.so", &["-shared", "-ftls-model=initial-exec"]);
    let source = r#"#include <stdio.h>
        int first();
        int main() { printf("%d", first()); }"#;
    compile(&folder, source, "program", &["liballocator.so"]);
    let outcome = exec(&folder);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("0", ""));
}

#[test]
fn a_library_that_we_lack_loads_and_refuses_each_call_once() {
    let folder = Folder::with("");
    impostor(&folder, "libcufft.so.11", &["cufftPlan1d"]);
    impostor(&folder, "libcurand.so.10", &["curandGenerate"]);
    impostor(&folder, "libcublasLt.so.13", &["cublasLtMatmul", "cublasLtGetStatusName"]);
    let source = r#"#include <stdio.h>
        int cufftPlan1d(), curandGenerate(), cublasLtMatmul();
        char *cublasLtGetStatusName();
        int main() {
            cufftPlan1d();
            printf("%d %d %d %s", cufftPlan1d(), curandGenerate(), cublasLtMatmul(), cublasLtGetStatusName());
        }"#;
    compile(&folder, source, "program", &["libcufft.so.11", "libcurand.so.10", "libcublasLt.so.13"]);
    let outcome = exec(&folder);
    assert_eq!(outcome.stdout, "16 203 15 ptxvk does not implement this library");
    assert_eq!(
        outcome.stderr.matches("cufftPlan1d: this call is not supported").count(),
        1,
        "{}",
        outcome.stderr
    );
}

#[test]
fn the_solvers_load_with_their_rarer_calls() {
    let folder = Folder::with("");
    impostor(&folder, "libcusolver.so.11", &["cusolverDnLoggerSetLevel", "cusolverSpDcsrcholFactor"]);
    impostor(&folder, "libcusparse.so.12", &["cusparseHpruneCsr2csr"]);
    let source = r#"#include <stdio.h>
        int cusolverDnLoggerSetLevel(), cusolverSpDcsrcholFactor(), cusparseHpruneCsr2csr();
        int main() {
            printf("%d %d %d", cusolverDnLoggerSetLevel(), cusolverSpDcsrcholFactor(), cusparseHpruneCsr2csr());
        }"#;
    compile(&folder, source, "program", &["libcusolver.so.11", "libcusparse.so.12"]);
    assert_eq!(exec(&folder).stdout, "9 9 10");
}

fn inspect(folder: &Folder, status: i32) -> Value {
    folder.report("inspect program", status)["program"].take()
}

#[test]
fn a_program_is_inspected_with_the_libraries_that_it_links() {
    let folder = Folder::with("");
    impostor(&folder, "libcudart.so.12", &["__cudaRegisterFatBinary", "cudaMalloc", "cudaIpcOpenMemHandle"]);
    impostor(&folder, "libcufft.so.11", &["cufftPlan1d"]);
    let modules = [
        fat_binary(&[entry(CUBIN, 86, 0, "k"), entry(PTX, 80, ZSTD, "_Z5scaleIfEvPT_")]),
        fat_binary(&[entry(CUBIN, 90, 0, "k")]),
    ];
    let source = embedding(&folder, &modules)
        + "int __cudaRegisterFatBinary(), cudaMalloc(), cudaIpcOpenMemHandle(), cufftPlan1d();
           void work() { __cudaRegisterFatBinary(); cudaMalloc(); cudaIpcOpenMemHandle(); cufftPlan1d(); }";
    compile(&folder, &source, "libwork.so", &["-shared", "libcudart.so.12", "libcufft.so.11"]);
    compile(&folder, "int main() {}", "program", &["libwork.so"]);

    let program = inspect(&folder, 0);
    assert_eq!(program["can_run"], true);
    let libraries = json!([
        { "name": "libcudart.so.12", "support": "implemented" },
        { "name": "libcufft.so.11", "support": "stand_in" },
    ]);
    assert_eq!(program["libraries"], libraries);
    assert_eq!(program["refused_calls"], json!(["cudaIpcOpenMemHandle", "cufftPlan1d"]));
    assert_eq!(program["kernels"][0]["demangled"], "void scale<float>(float*)");
    let code = &program["code"][0];
    assert_eq!([&code["modules"], &code["modules_without_ptx"]], [2, 1]);
    assert_eq!([&code["ptx_targets"], &code["machine_targets"]], [&json!([80]), &json!([86, 90])]);
}

#[test]
fn what_keeps_a_program_from_running_is_named_with_its_remedy() {
    let obstacles = |folder: &Folder, status| {
        let program = inspect(folder, status);
        assert_eq!(program["can_run"], false);
        program["obstacles"].to_string()
    };
    let folder = Folder::with("");
    let with_ptx = embedding(&folder, &[fat_binary(&[entry(PTX, 80, 0, "k")])]);
    compile(&folder, &(with_ptx + "int main() { return 7; }"), "program", &[]);
    assert!(obstacles(&folder, 0).contains("-cudart shared"));
    let outcome = exec(&folder);
    assert_eq!(outcome.status, Some(7));
    assert!(outcome.stderr.contains("-cudart shared"), "{}", outcome.stderr);

    impostor(&folder, "libcudart.so.12", &["__cudaRegisterFatBinary", "cudaOfTheFuture"]);
    let without_ptx = embedding(&folder, &[fat_binary(&[entry(CUBIN, 80, 0, "k")])]);
    let main = "int __cudaRegisterFatBinary(), cudaOfTheFuture(); int main() { __cudaRegisterFatBinary(); cudaOfTheFuture(); }";
    compile(&folder, &(without_ptx + main), "program", &["libcudart.so.12"]);
    let found = obstacles(&folder, 2);
    assert!(found.contains("code=compute_80") && found.contains("`cudaOfTheFuture`"), "{found}");

    impostor(&folder, "libcudart.so.11.0", &[]);
    compile(&folder, "int main() {}", "program", &["libcudart.so.11.0"]);
    assert!(obstacles(&folder, 0).contains("libcudart.so.11.0, which ptxvk lacks"));
}

#[test]
fn the_verdict_allows_for_a_library_that_is_not_found() {
    let folder = Folder::with("");
    impostor(&folder, "libcudart.so.12", &[]);
    impostor(&folder, "libgone.so.1", &[]);
    compile(&folder, "int main() {}", "program", &["libcudart.so.12", "libgone.so.1"]);
    std::fs::remove_file(folder.0.path().join("libgone.so.1")).unwrap();
    let said = finish(ptxvk().current_dir(&folder.0).args(["inspect", "program"])).stdout;
    assert!(said.ends_with("it can run under `ptxvk exec`, if the loader finds libgone.so.1\n"), "{said}");
}

#[test]
fn of_a_large_library_only_the_module_that_is_asked_for_is_parsed() {
    let folder = Folder::with("");
    let broken = format!("broken() {{ {} }} .entry other", "nonsense;\n".repeat(40_000));
    let modules = [&broken, "wanted"].map(|name| fat_binary(&[entry(PTX, 80, ZSTD, name)]));
    compile(&folder, &embedding(&folder, &modules), "program", &["-shared"]);
    let report = folder.report("inspect program", 0);
    assert_eq!((&report["kernels"][1]["name"], &report["messages"]), (&json!("wanted"), &json!([])));
    assert_eq!(folder.report("translate program -k wanted -o out", 0)["messages"], json!([]));
    folder.fails("translate program -k absent -o out", 2, "there is no kernel `absent`");
}
