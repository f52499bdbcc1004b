//! A run in a child process, so that a driver's crash or hang is only a row of the report.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use ptxvk_device::{Device as _, MemoryKind, Reference};
use ptxvk_launch_file::{Job, Session};
use serde::{Deserialize, Serialize};

use super::locate::{self, Element};
use super::{Outcome, Recorded, Recording, Run};
use crate::args::Common;
use crate::device;
use crate::files;
use crate::guard::{self, Uninterrupted};
use crate::report::{Report, Result};
use crate::suite::{Device, Finding};

#[derive(Serialize, Deserialize)]
enum Task {
    Run,
    /// On the interpreter, with threads in the opposite order and memory at other addresses.
    RunOtherwise,
    Locate(Element),
}

/// A way to run a launch file.
pub struct Setup {
    pub selector: String,
    pub device: Device,
}

impl Setup {
    pub fn is_vulkan(&self) -> bool {
        self.device.math.is_some()
    }

    pub fn run(&self, path: &Path, common: &Common, otherwise: bool) -> Run {
        let finished = self
            .spawn(path, common, if otherwise { Task::RunOtherwise } else { Task::Run })
            .and_then(|file| {
                let run = Recording::decode(&file)?.cases.pop().and_then(|mut case| case.runs.pop());
                Ok(run.ok_or("it left no results")?.outcome)
            });
        Run { device: self.device.clone(), outcome: finished.unwrap_or_else(Outcome::Failed) }
    }

    /// Looks for the instruction that makes an element of a buffer differ.
    pub fn locate(
        &self,
        path: &Path,
        common: &Common,
        memory: usize,
        index: usize,
    ) -> Result<Option<Finding>, String> {
        serde_json::from_slice(&self.spawn(path, common, Task::Locate(Element { memory, index }))?)
            .map_err(|error| error.to_string())
    }

    /// Returns the file that the child writes.
    fn spawn(&self, path: &Path, common: &Common, task: Task) -> Result<Vec<u8>, String> {
        let (cleanup, cannot) =
            (Uninterrupted::default(), |error: std::io::Error| format!("cannot run it: {error}"));
        let folder = tempfile::tempdir().map_err(cannot)?;
        let [output, messages] = ["output", "messages"].map(|name| folder.path().join(name));
        let mut command = Command::new(std::env::current_exe().map_err(cannot)?);
        let target = match &common.target {
            Some(chosen) if self.device.profile.as_ref() == Some(&chosen.name) => Some(chosen.for_child()),
            _ => self.device.profile.clone(),
        };
        let flags = [
            ("--device", Some(self.selector.clone())),
            ("--math", self.device.math.clone()),
            ("--target", target),
            ("--threads", common.threads.map(|form| form.to_string())),
            ("--timeout", Some(common.timeout_seconds().to_string())),
            ("--stack", common.stack.map(|bytes| bytes.to_string())),
        ];
        command
            .arg("worker")
            .args(flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten());
        common.link.iter().for_each(|linked| _ = command.arg("--link").arg(linked));
        command.arg("--").arg(path).arg(&output).arg(serde_json::json!(task).to_string());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(fs::File::create(&messages).map_err(cannot)?);
        let mut child = command.spawn().map_err(cannot)?;
        let status = loop {
            if let Some(status) = child.try_wait().map_err(cannot)? {
                break status;
            }
            if cleanup.is_wanted_back() {
                child.kill().and_then(|()| child.wait()).map_err(cannot)?;
                return Err("it was interrupted".to_owned());
            }
            std::thread::sleep(Duration::from_millis(2));
        };
        fs::read(&output).map_err(|_| {
            let messages = fs::read_to_string(&messages).unwrap_or_default();
            messages
                .split_once("error: ")
                .map_or(format!("it ended with {status}"), |(_, why)| why.trim_end().to_owned())
        })
    }
}

/// The child's side. It keeps the time itself, since it knows when it is compiling.
pub fn work(input: &Path, output: &Path, task: &str, common: &Common, report: &mut Report) -> Result<()> {
    let job = Job::from_file(input, &common.link, |module| _ = report.diagnose_module(module))?;
    let task = serde_json::from_str(task).map_err(|error| error.to_string())?;
    let contents = guard::on_device(common.timeout_seconds(), || perform(&job, task, common))?;
    Ok(files::write(output, &contents)?)
}

fn perform(job: &Job, task: Task, common: &Common) -> Result<Vec<u8>> {
    let opened = match task {
        Task::Locate(element) => {
            return Ok(serde_json::json!(locate::locate(job, common, element)?).to_string().into_bytes());
        }
        Task::RunOtherwise => start_otherwise(job, common),
        Task::Run => device::open_for(job, common),
    };
    let outcome = match opened.and_then(|session| finish(&session)) {
        Err(crate::report::Failure::Lacking(why)) => Outcome::Unsupported(why),
        outcome => outcome?,
    };
    let case = Recorded {
        name: String::new(),
        inputs: String::new(),
        runs: vec![Run { device: Device::default(), outcome }],
    };
    Ok(Recording { cases: vec![case] }.encode())
}

fn start_otherwise<'a>(job: &'a Job, common: &Common) -> Result<Session<'a>> {
    let reference = Reference::open(&device::settings_for(job, common));
    reference.with_interpreter(|interpreter| interpreter.is_reversed = true);
    // The interpreter uses no address twice, so this moves all that follows.
    reference.allocate(1, MemoryKind::Device)?;
    device::start(job, &job.launches, &reference, common)
}

fn finish(session: &Session) -> Result<Outcome> {
    let mut results = session.run()?;
    session.hide_pointers(&mut results);
    let stdout = session.take_printed().map(|printed| String::from_utf8_lossy(&printed.bytes).into_owned());
    Ok(Outcome::Finished { buffers: results.into_iter().map(|array| array.bytes.into()).collect(), stdout })
}
