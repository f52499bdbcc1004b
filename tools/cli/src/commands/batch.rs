//! `run` and `bench` on several launch files, each in a process of its own.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::args::{Common, Stored};
use crate::child::Child;
use crate::report::{Report, Result, Status};
use crate::suite::Tally;

pub struct Batch<'a> {
    pub command: &'a str,
    pub paths: &'a [PathBuf],
    pub stored: &'a Stored,
}

impl Batch<'_> {
    /// `add_flags` gives a launch file's process the command's own flags. `show` says what a run that has succeeded
    /// has to tell, from its JSON report.
    pub fn run(
        &self,
        common: &Common,
        report: &mut Report,
        add_flags: impl Fn(&mut Child, &Path),
        show: impl Fn(&Value) -> String,
    ) -> Result<()> {
        let mut cases = Vec::new();
        let mut tally = Tally::default();
        for (index, path) in self.paths.iter().enumerate() {
            let name = path.display().to_string();
            report.progress(index, self.paths.len(), &name);
            let mut child = self.child(common);
            add_flags(&mut child, path);
            let finished =
                child.run(&[path.as_os_str()]).map_err(|error| format!("cannot run {name}: {error}"))?;

            // NVIDIA's driver prints to standard output by itself, ahead of the report.
            let own = finished.stdout.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok());
            let own = own.filter(|own| own["messages"].is_array());
            let status = Status::of(finished.status.code().filter(|_| own.is_some()));
            let cause = || json!({ "kind": "device", "message": finished.cause() });
            let without_report = || json!({ "status": status as u8, "messages": [cause()] });
            let messages =
                if own.is_some() { finished.stderr.trim_end().to_owned() } else { finished.cause() };
            let mut case = own.unwrap_or_else(without_report);

            report.clear_progress();
            if let Some(printed) = case["stdout"].as_str().filter(|printed| !printed.is_empty()) {
                report.say(printed.strip_suffix('\n').unwrap_or(printed));
            }
            let outcome =
                if status == Status::Success { show(&case) } else { Tally::words(status).to_owned() };
            report.say(format_args!("{name}: {outcome}"));
            if !messages.is_empty() {
                report.note(messages);
            }
            report.raise(status);
            tally.count(status);
            case["name"] = json!(name);
            cases.push(case);
        }
        report.say(tally);
        report.set("cases", json!(cases));
        Ok(())
    }

    fn child(&self, common: &Common) -> Child {
        let mut child = Child::new(self.command, common);
        child.flag("--json", true);
        child.option("--device", common.device.as_ref());
        child.option("--math", common.math.map(|math| math.to_string()));
        child.option("--target", common.target.as_ref().map(|profile| profile.for_child()));
        child.option("--stored", self.stored.path.as_ref());
        child
    }
}
