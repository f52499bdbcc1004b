//! `run` and `bench` on several launch files.

use serde_json::json;

use crate::support::folder::{Folder, LAUNCH, STORE};
use crate::support::{finish, succeed};

#[test]
fn each_launch_file_of_a_folder_costs_only_itself() {
    let folder = Folder::with(STORE);
    folder.write("a_wild.toml", LAUNCH.replace("[\"out\"", "[0x400000000000"));
    folder.write("b_bad.toml", "module = 3");
    folder.write("c_wrong.toml", LAUNCH.replace("65535", "1"));
    let cases = folder.report("run .", 3)["cases"].take();
    assert_eq!(Vec::from_iter(cases.as_array().unwrap().iter().map(|case| &case["status"])), [3, 2, 1, 0]);
    assert_eq!(cases[3]["results"][0]["matches"], json!(true));

    let outcome = finish(&mut folder.command("run launch.toml c_wrong.toml"));
    let wanted = "launch.toml: as expected\nc_wrong.toml: failed\n2 launch files: 1 passed, 1 failed\n";
    assert_eq!((outcome.status, &*outcome.stdout), (Some(1), wanted));
    assert!(outcome.stderr.contains("[0] is 65535, expected 1"));

    let times = succeed(&mut folder.command("bench launch.toml c_wrong.toml --rounds 2")).stdout;
    assert_eq!(times.matches("  store\n").count(), 2, "{times}");
}

#[test]
fn each_is_saved_apart_and_over_no_input_of_another() {
    let folder = Folder::with(STORE);
    folder.write("second.toml", LAUNCH);
    folder.report("run . --save out", 0);
    assert_eq!([folder.list("out"), folder.list("out/second")], [vec!["launch", "second"], vec!["out.npy"]]);
    folder.write("second.toml", LAUNCH.replace("[65535, 0x40000000]", "'out/launch/out.npy'"));
    folder.fails("run . --save out", 2, "is an input");
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let folder = Folder::with(STORE);
    folder.write("second.toml", LAUNCH);
    let mut on_terminal = std::process::Command::new("script");
    on_terminal
        .current_dir(&folder.0)
        .env("PTXVK", env!("CARGO_BIN_EXE_ptxvk"))
        .stdin(std::process::Stdio::null());
    let shown = succeed(on_terminal.args(["-qec", "\"$PTXVK\" run .", "/dev/null"])).stdout;
    assert!(shown.contains("[##########          ] 1/2 ./second.toml"), "{shown}");
}
