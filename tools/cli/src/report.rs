//! What a command tells its user: messages on standard error, results on standard output, and a status.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use ptxvk_translator::printing::Printed;
use ptxvk_translator::{Diagnostic, DiagnosticKind};
use serde_json::{Map, Value, json};

/// The version of the `--json` report.
const FORMAT: u32 = 1;

/// The exit status. Of several, the command gives the highest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Differs = 1,
    BadInput = 2,
    DeviceFault = 3,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        ExitCode::from(status as u8)
    }
}

pub enum Failure {
    Message(Status, String),
    Ptx(ptxvk_translator::Error),
    /// The device lacks something that the job needs.
    Lacking(String),
}

impl Failure {
    pub fn status(&self) -> Status {
        match self {
            Failure::Message(status, _) => *status,
            Failure::Ptx(_) => Status::BadInput,
            Failure::Lacking(_) => Status::DeviceFault,
        }
    }

    pub fn text(&self) -> String {
        match self {
            Failure::Message(_, message) | Failure::Lacking(message) => message.clone(),
            Failure::Ptx(error) => error.to_string(),
        }
    }
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A plain message blames the input.
impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure::Message(Status::BadInput, message)
    }
}

impl From<ptxvk_translator::Error> for Failure {
    fn from(error: ptxvk_translator::Error) -> Failure {
        Failure::Ptx(error)
    }
}

impl From<ptxvk_device::Error> for Failure {
    fn from(error: ptxvk_device::Error) -> Failure {
        use ptxvk_device::Error;
        match error {
            Error::Translation(error) => error.into(),
            Error::Invalid(message) => message.into(),
            Error::Unsupported(why) => Failure::Lacking(why),
            Error::NoDriver(_)
            | Error::OutOfMemory(_)
            | Error::Fault { .. }
            | Error::Lost(_)
            | Error::Driver(_) => Failure::Message(Status::DeviceFault, error.to_string()),
        }
    }
}

impl From<ptxvk_runtime::Error> for Failure {
    fn from(error: ptxvk_runtime::Error) -> Failure {
        ptxvk_device::Error::from(error).into()
    }
}

impl From<ptxvk_launch_file::Error> for Failure {
    fn from(error: ptxvk_launch_file::Error) -> Failure {
        use ptxvk_launch_file::Error;
        match error {
            Error::Input(message) => message.into(),
            Error::Ptx(error) => error.into(),
            Error::Device(error) => error.into(),
        }
    }
}

/// Write errors are ignored: a reader that has closed the pipe wants no more.
pub struct Report {
    as_json: bool,
    is_stdout_taken: bool,
    status: Status,
    fields: Map<String, Value>,
    messages: Vec<Value>,
}

impl Report {
    pub fn new(as_json: bool) -> Report {
        Report {
            as_json,
            is_stdout_taken: false,
            status: Status::Success,
            fields: Map::new(),
            messages: Vec::new(),
        }
    }

    /// A line of the report for people.
    pub fn say(&self, line: impl Display) {
        if self.as_json {
            return;
        }
        if self.is_stdout_taken { self.note(line) } else { _ = writeln!(std::io::stdout(), "{line}") }
    }

    /// A line for people that must not mix with what kernels print.
    pub fn note(&self, line: impl Display) {
        let _ = writeln!(std::io::stderr(), "{line}");
    }

    /// On a terminal, shows what is being done until the next call; an empty text clears it.
    pub fn progress(&self, text: &str) {
        if std::io::stderr().is_terminal() {
            let _ = write!(std::io::stderr(), "\r\x1b[K{}", &text[..text.floor_char_boundary(78)]);
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.note(format_args!("warning: {message}"));
        self.messages.push(json!({ "kind": "warning", "message": message }));
    }

    /// Once kernels have printed, standard output is theirs.
    pub fn show_printed(&mut self, printed: &Printed) {
        self.set("stdout", json!(String::from_utf8_lossy(&printed.bytes)));
        self.is_stdout_taken = !printed.bytes.is_empty();
        if !self.as_json {
            let _ = std::io::stdout().write_all(&printed.bytes);
        }
        if printed.dropped_calls > 0 {
            self.warn(&format!(
                "the `printf` buffer was full, and {} calls printed nothing",
                printed.dropped_calls
            ));
        }
    }

    /// A field of the report for programs.
    pub fn set(&mut self, key: &str, value: Value) {
        self.fields.insert(key.to_owned(), value);
    }

    pub fn diagnose(&mut self, diagnostic: &Diagnostic) {
        let _ = writeln!(std::io::stderr(), "{diagnostic}\n");
        self.messages.push(json!(diagnostic));
    }

    /// Shows what is wrong outside a module's functions, and tells whether any of it is an error.
    pub fn diagnose_module(&mut self, module: &ptxvk_translator::Module) -> bool {
        let diagnostics = module.diagnostics();
        diagnostics.iter().for_each(|diagnostic| self.diagnose(diagnostic));
        diagnostics.iter().any(|diagnostic| diagnostic.kind != DiagnosticKind::Warning)
    }

    pub fn raise(&mut self, status: Status) {
        self.status = std::cmp::max_by_key(self.status, status, |&status| status as u8);
    }

    pub fn fail(&mut self, failure: Failure) {
        match failure {
            Failure::Message(status, message) => {
                let _ = writeln!(std::io::stderr(), "error: {message}");
                let kind = match status {
                    Status::Differs => "difference",
                    Status::DeviceFault => "device",
                    _ => "invalid",
                };
                self.messages.push(json!({ "kind": kind, "message": message }));
                self.raise(status);
            }
            Failure::Lacking(why) => self.fail(Failure::Message(Status::DeviceFault, why)),
            Failure::Ptx(error) => {
                error.diagnostics.iter().for_each(|diagnostic| self.diagnose(diagnostic));
                self.raise(Status::BadInput);
            }
        }
    }

    pub fn finish(mut self) -> Status {
        if self.as_json {
            let common = [
                ("format", json!(FORMAT)),
                ("status", json!(self.status as u8)),
                ("messages", json!(self.messages)),
            ];
            self.fields.extend(common.map(|(key, value)| (key.to_owned(), value)));
            let _ = writeln!(std::io::stdout(), "{}", Value::Object(self.fields));
        }
        self.status
    }
}
