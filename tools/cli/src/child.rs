//! The command in a process of its own, so that a driver's crash or hang costs only one run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::args::Common;
use crate::guard::Uninterrupted;

pub struct Child(Command);

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Child {
    /// With those of the common flags that hold for every device.
    pub fn new(command: &str, common: &Common) -> Child {
        let mut child = Child(Command::new(&common.launcher[0]));
        child.0.args(&common.launcher[1..]).arg(command);
        child.option("--threads", common.threads.map(|form| form.to_string()));
        child.option("--timeout", common.timeout.map(|seconds| seconds.to_string()));
        child.option("--stack", common.stack.map(|bytes| bytes.to_string()));
        child.option("--warp-size", common.warp_size.map(|lanes| lanes.to_string()));
        child.flag("--overwrite-inputs", common.overwrite_inputs);
        for linked in &common.link {
            child.option("--link", Some(linked));
        }
        child
    }

    pub fn flag(&mut self, flag: &str, is_given: bool) {
        self.0.args(is_given.then_some(flag));
    }

    pub fn option(&mut self, flag: &str, value: Option<impl AsRef<OsStr>>) {
        // In one word, a value may start with a dash.
        self.0.args(value.map(|value| [flag.as_ref(), value.as_ref()].join(OsStr::new("="))));
    }

    /// Runs it to its end. An interrupt of this process ends it too.
    pub fn run(mut self, operands: &[&OsStr]) -> io::Result<Finished> {
        let waiting = Uninterrupted::default();
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.0.arg("--").args(operands);
        let mut child =
            self.0.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(Finished { status, stdout: text_of(stdout)?, stderr: text_of(stderr)? });
            }
            if waiting.is_interrupt_pending() {
                child.kill()?;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Finished {
    /// Why it has given no result.
    pub fn cause(&self) -> String {
        match self.stderr.split_once("error: ") {
            Some((_, why)) => why.trim_end().to_owned(),
            None if is_killed(self.status) => {
                format!("it ended with {}, as a process does when the system runs out of memory", self.status)
            }
            None => format!("it ended with {}", self.status),
        }
    }
}

fn is_killed(_status: ExitStatus) -> bool {
    cfg_select! {
        unix => std::os::unix::process::ExitStatusExt::signal(&_status) == Some(libc::SIGKILL),
        _ => false,
    }
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
