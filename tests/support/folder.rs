//! A user's folder, with a module `k.ptx` and a launch file.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{finish, ptxvk};

pub const HEADER: &str = ".version 7.0\n.target sm_70\n.address_size 64\n";

/// Stores its arguments: `out[0] = n`, and `out[1]` the bits of `x`.
pub const STORE: &str = ".entry store(.param .u64 out, .param .u16 n, .param .f32 x) {
    .reg .b64 %out; .reg .b32 %n, %x;
    ld.param.u64 %out, [out]; ld.param.u16 %n, [n]; ld.param.f32 %x, [x];
    st.global.v2.b32 [%out], {%n, %x};
}\n";

pub const LAUNCH: &str = r#"module = "k.ptx"
[buffers.out]
type = "u32"
count = 2
expect = [65535, 0x40000000]
[[launch]]
kernel = "store"
grid = [1]
block = [1]
args = ["out", -1, 2]
"#;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(kernels: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("k.ptx", format!("{HEADER}{kernels}"));
        folder.write("launch.toml", LAUNCH);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(name)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = ptxvk();
        command.current_dir(&self.0).args(words.split(' '));
        command
    }

    /// The report of a command that must end with this status.
    #[track_caller]
    pub fn report(&self, words: &str, status: i32) -> serde_json::Value {
        let outcome = finish(self.command(words).arg("--json"));
        assert_eq!(outcome.status, Some(status), "{words}: {}{}", outcome.stdout, outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, words: &str, status: i32, cause: &str) {
        let outcome = finish(&mut self.command(words));
        assert!(
            outcome.status == Some(status) && outcome.stderr.contains(cause),
            "{words}: {:?} {}",
            outcome.status,
            outcome.stderr
        );
    }
}
