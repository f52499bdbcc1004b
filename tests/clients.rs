//! CUDA programs under `ptxvk exec`. `tools/dev clients` runs those in Python and Rust.

use std::process::Command;

use crate::support::folder::Folder;
use crate::support::{finish, succeed, tests_folder};

/// A folder with the C client as `./driver`.
fn with_client() -> Folder {
    let (folder, clients) = (Folder::with(""), tests_folder().join("clients"));
    folder.write("kernels.ptx", std::fs::read(clients.join("kernels.ptx")).unwrap());
    let flags = "-std=gnu17 -Wall -Wextra -Werror -o driver -ldl -lpthread".split(' ');
    succeed(Command::new("cc").current_dir(&folder.0).arg(clients.join("driver.c")).args(flags));
    folder
}

#[test]
fn every_group_of_calls_works_on_vulkan_and_on_the_interpreter() {
    let folder = with_client();
    for words in ["exec -- ./driver", "exec --device reference -- ./driver"] {
        assert!(succeed(&mut folder.command(words)).stdout.ends_with("ok\n"));
    }
}

#[test]
fn the_shared_memory_is_the_devices_unless_the_user_says_otherwise() {
    let folder = with_client();
    let reported =
        |setting| succeed(folder.command("exec -- ./driver").env("PTXVK_SHARED_BYTES", setting)).stdout;
    let own = crate::support::both::DEVICE.info().limits.shared_bytes;
    assert!(reported("").starts_with(&format!("{own} bytes")));
    assert!(reported("166912").starts_with("166912 bytes"));
    let outcome = finish(folder.command("exec -- ./driver").env("PTXVK_SHARED_BYTES", "plenty"));
    assert!(outcome.status == Some(1) && outcome.stderr.contains("PTXVK_SHARED_BYTES"), "{}", outcome.stderr);
}

/// The loader reports the loss once, and then goes on as if nothing had happened.
#[test]
fn a_lost_device_stays_lost() {
    let folder = with_client();
    crate::bad_input::build_losing_loader(&folder);
    let outcome = succeed(folder.command("exec -- ./driver lose").env("LD_LIBRARY_PATH", folder.0.path()));
    assert!(outcome.stderr.contains("the device is lost"), "{}", outcome.stderr);
}

#[test]
fn captured_launches_run_with_their_pointers_relocated() {
    let folder = with_client();
    succeed(&mut folder.command("exec --capture captured -k follow -- ./driver"));
    assert_eq!(folder.list("captured"), ["follow-0"]);
    folder.report("compare captured", 0);
    folder.report("check captured", 0);
}

#[test]
fn the_command_keeps_its_streams_its_status_and_the_users_settings() {
    let folder = Folder::with("");
    let script = "echo $DEV; echo aside >&2; exit 42";
    let outcome = finish(folder.command("exec -- sh -c").arg(script).env("DEV", "mine"));
    assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (Some(42), "mine\n", "aside\n"));
    assert_eq!(finish(folder.command("exec -- sh -c").arg("kill $$")).status, None);
    folder.fails("exec -- ./missing", 2, "./missing");
}

#[test]
fn our_library_is_not_taken_for_nvidias() {
    let folder = Folder::with(crate::support::folder::STORE);
    let mut nested = folder.command("exec --");
    let outcome =
        finish(nested.arg(env!("CARGO_BIN_EXE_ptxvk")).args(["run", "launch.toml", "--device", "cuda"]));
    assert!(outcome.status == Some(3) && outcome.stderr.contains("ptxvk"), "{}", outcome.stderr);
}

/// `PTXVK_BLESS=1` writes the page.
#[test]
fn the_manual_lists_the_calls() {
    let (path, page) = (tests_folder().join("../docs/driver-calls.md"), ptxvk_libcuda::manual());
    if std::env::var_os("PTXVK_BLESS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with PTXVK_BLESS=1");
}
