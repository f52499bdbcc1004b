//! CUDA programs under `ptxvk exec`. `tools/dev clients` runs those in Python and Rust.

use std::process::Command;

use crate::support::folder::Folder;
use crate::support::{finish, succeed, tests_folder};

const HEADER: &str = ".version 7.3\n.target sm_70\n.address_size 64\n";

/// Builds a C client in a folder.
fn compile(folder: &Folder, client: &str) {
    let source = tests_folder().join(format!("clients/{client}.c"));
    let flags = "-std=gnu17 -Wall -Wextra -Werror -ldl -lpthread -o".split(' ');
    succeed(Command::new("cc").current_dir(&folder.0).arg(source).args(flags).arg(client));
}

/// A folder with the client that uses every group of calls as `./driver`.
fn with_client() -> Folder {
    let folder = Folder::with("");
    folder.write("kernels.ptx", std::fs::read(tests_folder().join("clients/kernels.ptx")).unwrap());
    compile(&folder, "driver");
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
fn the_shared_memory_is_the_devices_or_48_kib_unless_the_user_says_otherwise() {
    let folder = with_client();
    let reported =
        |setting| succeed(folder.command("exec -- ./driver").env("PTXVK_SHARED_BYTES", setting)).stdout;
    let own = crate::support::both::DEVICE.info().limits.shared_bytes;
    assert!(reported("").starts_with(&format!("{} bytes", own.max(48 << 10))));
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
fn a_launch_with_a_texture_is_left_out_of_a_capture() {
    let folder = with_client();
    let outcome = succeed(&mut folder.command("exec --capture captured -k l -- ./driver"));
    assert!(outcome.stderr.contains("`sample` may use a texture"), "{}", outcome.stderr);
    assert_eq!(folder.list("captured"), ["fail-0", "follow-0", "relay-0"]);
}

/// A folder with a client as `./run` that launches a kernel `main`, which has this body and these declarations.
fn with_kernel(declarations: &str, body: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("main.ptx", format!("{HEADER}{declarations}\n.entry main() {{\n{body}\n}}"));
    compile(&folder, "run");
    folder
}

#[test]
fn linked_files_define_a_programs_extern_functions() {
    let folder = with_kernel(".extern .func linked();", "call linked;");
    folder.write("library.ptx", format!("{HEADER}.visible .func linked() {{ ret; }}"));
    succeed(&mut folder.command("exec --link library.ptx -- ./run"));
    let outcome = finish(&mut folder.command("exec -- ./run"));
    assert!(outcome.status == Some(1) && outcome.stderr.contains("main.ptx:"), "{}", outcome.stderr);
    folder.fails("exec --link absent.ptx -- ./run", 2, "absent.ptx");
    folder.fails("exec --link library.ptx --device cuda -- ./run", 2, "`--link`");
}

#[test]
fn the_stack_and_the_thread_form_are_the_users() {
    let body = ".reg .b64 %block; alloca.u64 %block, 4096; st.volatile.local.u32 [%block], 1;";
    let folder = with_kernel("", body);
    succeed(&mut folder.command("exec --threads scheduled -- ./run"));
    let outcome = finish(&mut folder.command("exec --stack 1024 -- ./run"));
    assert!(outcome.status == Some(1) && outcome.stderr.contains("stack overflowed"), "{}", outcome.stderr);
    assert_eq!(
        succeed(&mut folder.command("exec --threads packed -- printenv PTXVK_THREADS")).stdout,
        "packed\n"
    );
}

#[test]
fn a_kernel_that_never_ends_is_given_up() {
    let folder = with_kernel(".global .u32 count;", "again: red.global.add.u32 [count], 1; bra again;");
    let outcome = finish(&mut folder.command("exec --device reference --timeout 1 -- ./run"));
    assert!(
        outcome.status == Some(3) && outcome.stderr.contains("`main` is still running"),
        "{}",
        outcome.stderr
    );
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
    let (path, page) = (tests_folder().join("../docs/driver-calls.md"), ptxvk_libcuda::manual::page());
    if std::env::var_os("PTXVK_BLESS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with PTXVK_BLESS=1");
}
