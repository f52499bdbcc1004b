//! Input past the limits, and faults around a run, each end with a message and the right status.

use std::process::{Command, Stdio};

use crate::support::folder::{Folder, STORE};
use crate::support::{Outcome, finish, succeed, tests_folder};

/// Runs the command after some words for the shell.
fn after(limits: &str, folder: &Folder, words: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.current_dir(&folder.0).args([
        "-c",
        &format!("{limits}; exec \"$0\" {words}"),
        env!("CARGO_BIN_EXE_ptxvk"),
    ]);
    finish(&mut shell)
}

#[test]
fn past_a_limit_the_answer_fits_a_gibibyte() {
    let doubling: String =
        (1..60).map(|n| format!(".func f{n}() {{ call f{0}; call f{0}; }}\n", n - 1)).collect();
    for (kernels, cause) in [
        (format!(".func f0() {{ bar.sync 0; }}\n{doubling}.entry k() {{ call f59; }}"), "calls inlined"),
        (format!(".entry k() {{ {} }}", "ret;".repeat(3_000_000)), "1000000 instructions"),
        (format!(".entry k() {{ {} }}", ";".repeat(40 << 20)), "tokens"),
        ((0..20_000).map(|n| format!(".entry k{n}() {{}}")).collect(), "16384 kernels"),
        (".entry k() { ret;".to_owned(), "cut off"),
        (String::new(), "no kernel"),
    ] {
        let outcome = after("ulimit -v 1048576", &Folder::with(&kernels), "translate k.ptx -o out");
        assert!(outcome.status == Some(2) && outcome.stderr.contains(cause), "{cause}: {}", outcome.stderr);
    }
}

#[test]
fn a_wild_access_is_survived_and_points_to_check() {
    Folder::with(STORE).fails("run k.ptx --grid 1 --block 1 0x400000000000 1 2.0", 3, "ptxvk check");
}

#[test]
fn a_kernel_that_never_ends_is_given_up() {
    let folder = Folder::with(
        ".entry k(.param .u64 p) { .reg .u64 %p; ld.param.u64 %p, [p]; again: red.global.add.u32 [%p], 1; bra again; }",
    );
    let has_budget =
        crate::support::both::DEVICE.target().workarounds.contains(&ptxvk_translator::Workaround::LoopBudget);
    let (seconds, cause) = if has_budget { (60, "loop") } else { (1, "`--timeout` allows more") };
    folder.fails(
        &format!("run k.ptx --grid 1 --block 1 out=u32:1 --save saved --timeout {seconds}"),
        3,
        cause,
    );
    assert_eq!(folder.list("saved"), [""; 0]);
}

/// As `libvulkan.so.1` in the folder.
pub fn build_losing_loader(folder: &Folder) {
    let real = succeed(Command::new("cc").arg("-print-file-name=libvulkan.so.1")).stdout;
    let mut compiler = Command::new("cc");
    compiler.current_dir(&folder.0).args([
        "-Wall",
        "-Werror",
        "-shared",
        "-fPIC",
        // If it were unloaded, the real loader would answer to its name.
        "-Wl,-z,nodelete",
        "-o",
        "libvulkan.so.1",
        &format!("-DLOADER={:?}", real.trim()),
    ]);
    succeed(compiler.arg(tests_folder().join("losing_loader.c")));
}

#[test]
fn a_lost_device_says_so_and_saves_nothing() {
    let folder = Folder::with(STORE);
    build_losing_loader(&folder);
    // The first grid has its loss reported, and the second has not.
    for blocks in [7, 9] {
        let mut command =
            folder.command(&format!("run k.ptx --grid {blocks} --block 1 out=u32:2 1 2.0 --save saved"));
        let outcome = finish(command.env("LD_LIBRARY_PATH", folder.0.path()));
        assert!(
            outcome.status == Some(3) && outcome.stderr.contains("the device is lost"),
            "{}",
            outcome.stderr
        );
        assert_eq!(folder.list("saved"), [""; 0]);
    }
}

#[test]
fn too_much_memory_is_a_fault_of_the_device() {
    Folder::with(STORE).fails(
        "run k.ptx --grid 1 --block 1 out=u32:1000000000000 1 2.0",
        3,
        "cannot allocate",
    );
}

#[test]
fn a_full_disk_leaves_no_part_of_a_file() {
    let folder = Folder::with(STORE);
    let words = "run k.ptx --device reference --grid 1 --block 1 out=u32:100000 1 2.0 --save saved";
    let outcome = after("trap '' XFSZ; ulimit -f 16", &folder, words);
    assert!(outcome.status == Some(2) && outcome.stderr.contains("cannot write"), "{}", outcome.stderr);
    assert_eq!(folder.list("saved"), [""; 0]);
}

#[test]
fn an_interrupt_says_so() {
    let folder = Folder::with("");
    let mut command = folder.command("translate - -o out");
    // A background job starts with the signal ignored, and the command would respect that.
    let heed_interrupts = || {
        // SAFETY: it installs no handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, heed_interrupts) };
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the command has started by the time it is written.
    let mut input = child.stdin.take().unwrap();
    std::io::Write::write_all(&mut input, &vec![b' '; 4 << 20]).unwrap();
    finish(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(130), &b"error: interrupted\n"[..]));
}

#[test]
fn processes_share_a_cache_and_a_damaged_one_costs_only_time() {
    let folder = Folder::with(STORE);
    let cache = folder.0.path().join("cache");
    let run =
        || assert_eq!(finish(folder.command("run launch.toml").env("PTXVK_CACHE", &cache)).status, Some(0));
    std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(run)).map(|thread| thread.join().unwrap()));
    let files: Vec<_> =
        walkdir::WalkDir::new(&cache).into_iter().flatten().filter(|entry| entry.path().is_file()).collect();
    assert!(!files.is_empty());
    for file in files {
        let mut bytes = std::fs::read(file.path()).unwrap();
        *bytes.iter_mut().nth_back(8).unwrap() ^= 0xff;
        std::fs::write(file.path(), bytes).unwrap();
    }
    run();
}
