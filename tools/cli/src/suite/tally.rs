//! The summary of several launch files.

use std::collections::BTreeMap;
use std::fmt;

use crate::report::Status;

/// How many have ended with each status.
#[derive(Default)]
pub struct Tally(BTreeMap<Status, usize>);

impl Tally {
    pub fn count(&mut self, status: Status) {
        *self.0.entry(status).or_default() += 1;
    }

    pub fn words(status: Status) -> &'static str {
        match status {
            Status::Success => "passed",
            Status::Differs => "failed",
            Status::BadInput => "refused",
            Status::DeviceFault => "not finished",
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let total: usize = self.0.values().sum();
        let parts: Vec<_> =
            self.0.iter().map(|(&status, count)| format!("{count} {}", Tally::words(status))).collect();
        write!(out, "{total} launch {}: {}", if total == 1 { "file" } else { "files" }, parts.join(", "))
    }
}
