//! A module's two files are enough for a host that shares no code with the runtime.

use std::process::Command;

use crate::support::folder::Folder;
use crate::support::{succeed, tests_folder};

#[test]
fn the_c_example_launches_a_new_module_and_a_stored_one() {
    let (folder, stored) = (Folder::with(""), tests_folder().join("formats/1"));
    let flags = "-std=c11 -Wall -Wextra -Werror -o host -lvulkan -lcjson".split(' ');
    succeed(Command::new("cc").current_dir(&folder.0).arg(tests_folder().join("../docs/host.c")).args(flags));
    succeed(folder.command("translate -o .").arg(stored.join("saxpy.ptx")));
    for modules in [folder.0.path(), &stored] {
        let mut host = Command::new(folder.0.path().join("host"));
        assert_eq!(succeed(host.current_dir(modules).args(["saxpy.spv", "saxpy.json"])).stdout, "ok\n");
    }
}
