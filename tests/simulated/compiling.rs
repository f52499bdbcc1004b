//! What a user sees while the driver compiles. The simulator holds each compilation until the test lets it go.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::FromRawFd;
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use super::Gpu;
use crate::support::folder::{Folder, LAUNCH, STORE};
use crate::support::{succeed, tests_folder};

/// Only so that a failure is no hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// A command whose kernels do not get through the compiler.
struct Held {
    folder: Folder,
    kernels: &'static [&'static str],
    child: Child,
}

impl Held {
    /// Returns once all the kernels are being compiled at the same time.
    fn start(folder: Folder, words: &str, kernels: &'static [&str], stderr: Stdio) -> Held {
        kernels.iter().for_each(|kernel| folder.write(kernel, ""));
        let mut command = folder.command(words);
        Gpu::new("nvidia").with("HOLDS", folder.0.path().display()).attach(&mut command);
        let child = command.stdout(Stdio::null()).stderr(stderr).spawn().unwrap();
        let (mut held, start) = (Held { folder, kernels, child }, Instant::now());
        while kernels.iter().any(|kernel| held.folder.read(kernel).is_empty()) {
            assert!(held.child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE, "{words}");
            std::thread::sleep(Duration::from_millis(5));
        }
        held
    }

    fn release(mut self) -> Option<i32> {
        self.kernels.iter().for_each(|kernel| fs::remove_file(self.folder.0.path().join(kernel)).unwrap());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The lines on a terminal's screen, and the terminal.
fn terminal() -> (impl Iterator<Item = String>, Stdio) {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the call fills in two descriptors, which nothing else owns.
    let (screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(screen).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    (std::iter::from_fn(move || lines.recv_timeout(PATIENCE).ok()), terminal.into())
}

fn with_two_kernels() -> Folder {
    let folder = Folder::with(&format!("{STORE}.entry idle() {{ ret; }}"));
    folder.write(
        "launch.toml",
        format!("{LAUNCH}[[launch]]\nkernel = \"idle\"\ngrid = [1]\nblock = [1]\nargs = []"),
    );
    folder
}

/// A name appears after two seconds, and by then both commands have been compiling for all of their timeout.
#[test]
fn kernels_compile_together_by_name_and_outside_the_timeout() {
    const KERNELS: &[&str] = &["idle", "store"];
    let (screen, terminal) = terminal();
    let comparison =
        Held::start(with_two_kernels(), "compare launch.toml --timeout 2", KERNELS, Stdio::inherit());
    let run = Held::start(with_two_kernels(), "run launch.toml --timeout 2", KERNELS, terminal);
    let mut lines: Vec<_> = screen.take(2).collect();
    lines.sort();
    assert_eq!(lines, ["compiling `idle`", "compiling `store`"]);
    assert_eq!([run.release(), comparison.release()], [Some(0); 2]);
}

#[test]
fn a_cuda_program_names_a_slow_kernel_only_on_a_terminal() {
    let (mut screen, terminal) = terminal();
    let log = tempfile::NamedTempFile::new().unwrap();
    let (built, clients) = (tempfile::tempdir().unwrap(), tests_folder().join("clients"));
    let client = built.path().join("driver");
    succeed(
        Command::new("cc").arg(clients.join("driver.c")).arg("-o").arg(&client).args(["-ldl", "-lpthread"]),
    );
    let start = |stderr| {
        let folder = Folder::with("");
        folder.write("kernels.ptx", fs::read(clients.join("kernels.ptx")).unwrap());
        Held::start(folder, &format!("exec -- {}", client.display()), &["add"], stderr)
    };
    let _programs = [start(log.reopen().unwrap().into()), start(terminal)];
    assert!(screen.any(|line| line == "ptxvk: compiling `add`"));
    assert!(!fs::read_to_string(&log).unwrap().contains("compiling"));
}
