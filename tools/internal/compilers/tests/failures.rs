//! A compiler that refuses, crashes or hangs fails the run. A script stands in for all that `setup` unpacks.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Whether the run passes, and what it prints.
fn run(script: &str, arguments: &str) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    for root in ["drivers", "tools"].map(|part| folder.path().join(part)) {
        let libraries = root.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
        let loader = libraries.join("ld-linux.so");
        fs::create_dir_all(&libraries).unwrap();
        fs::write(root.join("packages.txt"), "").unwrap();
        fs::write(&loader, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&loader, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxvk-compilers"));
    command.arg("--installed").arg(folder.path()).args(arguments.split(' '));
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// One test, since a script cannot be started while another thread's child still has it open for writing.
#[test]
fn only_a_compiler_that_accepts_passes() {
    const ONE_JOB: &str = "--compiler metal --math fast bench/saxpy";
    let (passed, printed) = run("exit 0", ONE_JOB);
    assert!(passed, "{printed}");

    for (script, arguments, cause) in [
        ("echo no such opcode >&2; exit 1", ONE_JOB, "refused, with exit status: 1: no such opcode"),
        ("kill -SEGV $$", ONE_JOB, "crashed"),
        ("exec sleep 60", &format!("{ONE_JOB} --timeout 1"), "had not ended after 1 seconds"),
        ("exit 0", "--compiler turnip bench/saxpy", "turnip: FAILED to open"),
        ("exit 0", "--compiler voodoo", "no compiler `voodoo`"),
        ("exit 0", "--compiler metal voodoo", "no kernel's name holds `voodoo`"),
        ("exit 0", "--compiler metal --bench core/saxpy", "no kernel's name holds `core/saxpy`"),
        ("exit 0", "--compiler metal --ptx voodoo.ptx", "voodoo.ptx: No such file"),
        ("exit 0", "--compiler metal --ptx Cargo.toml", "Cargo.toml: "),
        ("exit 1", "--compiler metal --ptx ../bench/kernels/options.ptx", "options/options: it refused"),
    ] {
        let (passed, printed) = run(script, arguments);
        assert!(!passed && printed.contains(cause), "{cause}: {printed}");
    }
}
