//! A run in a child process, so that a driver's crash or hang is only a row of the report.

use std::fs;
use std::path::{Path, PathBuf};

use ptxvk_device::{Device as _, MemoryKind, Reference};
use ptxvk_launch_file::{Job, Session, names};
use serde::{Deserialize, Serialize};

use super::locate::{self, Element};
use super::{Outcome, Recorded, Recording, Run};
use crate::args::{Common, Worker};
use crate::child::Child;
use crate::findings::Finding;
use crate::guard::{self, Uninterrupted};
use crate::report::{Report, Result};
use crate::suite::Device;
use crate::{device, files, jobs};

#[derive(Serialize, Deserialize)]
enum Task {
    Run,
    /// On the interpreter, with threads in the opposite order and memory at other addresses.
    RunOtherwise,
    Locate(Element),
}

/// A way to run a launch file.
#[derive(Clone)]
pub struct Setup {
    pub selector: String,
    pub device: Device,
    /// What it runs in place of the launch file's module.
    pub stored: Option<PathBuf>,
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
        let cannot = |error: std::io::Error| format!("cannot run it: {error}");
        let _until_removed = Uninterrupted::default();
        let folder = tempfile::tempdir().map_err(cannot)?;
        let output = folder.path().join("output");
        let target = match &common.target {
            Some(chosen) if self.device.profile.as_ref() == Some(&chosen.name) => Some(chosen.for_child()),
            _ => self.device.profile.clone(),
        };
        let mut child = Child::new("worker", common);
        child.option("--device", Some(&self.selector));
        child.option("--math", self.device.math.as_ref());
        child.option("--target", target);
        child.option("--stored", self.stored.as_ref());
        let task = serde_json::json!(task).to_string();
        let finished = child.run(&[path.as_ref(), output.as_ref(), task.as_ref()]).map_err(cannot)?;
        fs::read(&output).map_err(|_| finished.cause())
    }
}

/// The child's side. It keeps the time itself, since it knows when it is compiling.
pub fn work(args: &Worker, common: &Common, report: &mut Report) -> Result<()> {
    let job = jobs::load(&args.input, &args.stored, common, report)?;
    let task = serde_json::from_str(&args.task).map_err(|error| error.to_string())?;
    let contents = guard::on_device(common.timeout_seconds(), || perform(&job, task, common))?;
    Ok(files::write(&args.output, contents, common)?)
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
        Err(crate::report::Failure::Lacking(why)) => Outcome::Unsupported(names::demangle_quoted(&why)),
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
