//! No command loses a file, leaves one behind, or keeps quiet about output that it could not write.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::support::folder::{Folder, LAUNCH, STORE};
use crate::support::{finish, succeed};

#[test]
fn no_output_replaces_an_input_unless_that_is_asked_for() {
    let folder = Folder::with(STORE);
    folder.report("run k.ptx --grid 1 --block 1 out=u32:2 1 0 --save .", 0);
    folder.write("launch.toml", LAUNCH.replace("[65535, 0x40000000]", "'out.npy'"));
    folder.report("compare launch.toml --device reference --record old.rec", 1);
    folder.write("store.json", folder.report("devices --device 0", 0).to_string());
    fs::create_dir(folder.path("other")).unwrap();
    fs::hard_link(folder.path("out.npy"), folder.path("other/out.npy")).unwrap();
    symlink("k.ptx", folder.path("link.spv")).unwrap();

    let contents =
        || ["k.ptx", "launch.toml", "out.npy", "old.rec", "store.json"].map(|name| folder.read(name));
    let before = contents();
    for words in [
        "run launch.toml --save .",
        "run launch.toml --save other",
        "run k.ptx --grid 1 --block 1 out.npy 2 2 --save .",
        "translate k.ptx -o link.spv",
        "translate k.ptx -o . --target store.json",
        "check launch.toml --html k.ptx",
        "check launch.toml --junit ./launch.toml",
        "compare launch.toml --device reference --record out.npy",
        "compare launch.toml --device reference --against old.rec --record old.rec",
    ] {
        folder.fails(words, 2, "is an input");
    }
    folder.fails("check launch.toml --html report --junit report", 2, "two outputs");
    folder.fails("compare launch.toml --html report --record report", 2, "two outputs");
    folder.write("typo.toml", String::from_utf8(folder.read("launch.toml")).unwrap().replace("grid", "gird"));
    folder.fails("check typo.toml --junit out.npy", 2, "is an input");
    assert_eq!(contents(), before);

    folder.report("run launch.toml --save . --overwrite-inputs", 1);
    folder.report("run launch.toml", 0);
}

#[test]
fn links_pipes_and_modes_outlast_an_output() {
    let folder = Folder::with(STORE);
    for name in ["real.spv", "twin.spv", "private.spv"] {
        folder.write(name, "");
    }
    symlink("real.spv", folder.path("link.spv")).unwrap();
    symlink("new.spv", folder.path("dangling.spv")).unwrap();
    fs::hard_link(folder.path("twin.spv"), folder.path("hard.spv")).unwrap();
    fs::set_permissions(folder.path("private.spv"), Permissions::from_mode(0o640)).unwrap();
    succeed(Command::new("mkfifo").arg(folder.path("pipe.spv")));
    let pipe = folder.path("pipe.spv");
    let reader = std::thread::spawn(|| fs::read(pipe).unwrap());

    for name in ["link", "dangling", "hard", "private", "pipe"] {
        folder.report(&format!("translate k.ptx -o {name}.spv"), 0);
    }
    let module = reader.join().unwrap();
    assert!(!module.is_empty());
    for name in ["real.spv", "new.spv", "twin.spv", "private.spv"] {
        assert_eq!(folder.read(name), module, "{name}");
    }
    let metadata = |name| fs::symlink_metadata(folder.path(name)).unwrap();
    assert!(metadata("link.spv").is_symlink() && metadata("pipe.spv").file_type().is_fifo());
    assert_eq!(metadata("private.spv").permissions().mode() & 0o777, 0o640);
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let folder = Folder::with(STORE);
    for words in [
        "translate k.ptx --emit spvasm -o -",
        "run launch.toml --json",
        "inspect k.ptx",
        "completions bash",
        "--help",
        "--version",
    ] {
        let outcome = folder.command(words).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(outcome.status.code(), Some(2), "{words}");
    }
    folder.fails("check launch.toml --html /dev/full", 2, "cannot write /dev/full");

    let mut limited = Command::new("sh");
    limited.current_dir(&folder.0).args(["-c", "ulimit -f 1; exec \"$0\" translate k.ptx -o out"]);
    assert_eq!(finish(limited.arg(env!("CARGO_BIN_EXE_ptxvk"))).status, Some(2));
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_path_need_not_be_utf8_and_other_words_are_refused() {
    let folder = Folder::with(STORE);
    let latin1 = OsStr::from_bytes(b"caf\xe9");
    fs::create_dir(folder.0.path().join(latin1)).unwrap();
    for name in ["k.ptx", "launch.toml"] {
        fs::copy(folder.path(name), folder.0.path().join(latin1).join(name)).unwrap();
    }
    for (words, status) in [
        ("run --json", 0),
        ("compare --json", 0),
        ("bench --rounds 1", 0),
        ("translate k.ptx --json -o", 0),
        ("run launch.toml --save", 0),
        ("translate k.ptx -o out -k", 2),
        ("run launch.toml --device", 2),
        ("run launch.toml --math", 2),
        ("run k.ptx --grid 1 --block 1 1 1", 2),
    ] {
        let outcome = finish(folder.command(words).arg(latin1));
        assert_eq!(outcome.status, Some(status), "{words}: {}", outcome.stderr);
    }
    assert_eq!(finish(folder.command("run").arg(OsStr::from_bytes(b"--\xe9"))).status, Some(2));
}

#[test]
fn exec_keeps_one_copy_of_its_libraries() {
    let folder = Folder::with("");
    let exec = |cache| {
        let mut command = folder.command("exec -- true");
        succeed(command.env("PTXVK_CACHE", folder.path(cache)).env("TMPDIR", folder.path("temporary")));
    };
    // A cache that is a file cannot be written.
    exec("k.ptx");
    exec("k.ptx");
    let [own] = &folder.list("temporary")[..] else { panic!("there is not one temporary folder") };
    assert_eq!(folder.list(&format!("temporary/{own}")).len(), 1);

    for (name, days) in [("libcuda-old", 30), ("libcuda-recent", 1)] {
        let other = folder.path("cache").join(name);
        fs::create_dir_all(&other).unwrap();
        fs::write(other.join("ptxas"), "").unwrap();
        File::open(other).unwrap().set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
    }
    exec("cache");
    assert_eq!(folder.list("cache")[1..], ["libcuda-recent"]);
}
