//! What a command tells its user: messages on standard error, results on standard output, and a status.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use ptxvk_launch_file::names;
use ptxvk_translator::printing::Printed;
use ptxvk_translator::{Diagnostic, DiagnosticKind};
use serde_json::{Map, Value, json};

use crate::guard;

/// The version of the `--json` report.
const FORMAT: u32 = 1;

/// The exit status. Of several, the command gives the highest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    Differs = 1,
    BadInput = 2,
    DeviceFault = 3,
}

impl Status {
    /// From that of another run of the command. One that is none of these stands for a fault.
    pub fn of(code: Option<i32>) -> Status {
        let mut sound = [Status::Success, Status::Differs, Status::BadInput].into_iter();
        sound.find(|&status| Some(status as i32) == code).unwrap_or(Status::DeviceFault)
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
            Failure::Message(_, message) | Failure::Lacking(message) => names::demangle_quoted(message),
            Failure::Ptx(error) => names::demangle_quoted(&error.to_string()),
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

pub struct Report {
    as_json: bool,
    is_stdout_taken: bool,
    /// The first that writing to standard output has met.
    write_error: Option<io::Error>,
    status: Status,
    fields: Map<String, Value>,
    messages: Vec<Value>,
}

impl Report {
    pub fn new(as_json: bool) -> Report {
        let report = Report {
            as_json,
            is_stdout_taken: false,
            write_error: None,
            status: Status::Success,
            fields: Map::from_iter([("format".to_owned(), json!(FORMAT))]),
            messages: Vec::new(),
        };
        report.keep();
        report
    }

    /// Keeps what it has so far, for the report of a process that a timeout, a crash or an interrupt ends.
    pub fn keep(&self) {
        let fields = self.fields.iter().map(|(key, value)| format!("{}:{value},", json!(key)));
        let messages = self.messages.iter().map(|message| format!("{message},"));
        let start =
            || format!(r#"{{{}"messages":[{}"#, String::from_iter(fields), String::from_iter(messages));
        guard::keep_report(self.as_json.then(start).unwrap_or_default());
    }

    /// A line of the report for people.
    pub fn say(&mut self, line: impl Display) {
        if self.as_json {
            return;
        }
        if self.is_stdout_taken { self.note(line) } else { self.print(for_people(line).as_bytes()) }
    }

    /// Writes to standard output as it is.
    pub fn print(&mut self, bytes: &[u8]) {
        let mut stdout = io::stdout();
        let error = stdout.write_all(bytes).and_then(|()| stdout.flush()).err();
        // A reader that has closed the pipe wants no more.
        let error = error.filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        self.write_error = self.write_error.take().or(error);
    }

    /// A line for people that must not mix with what kernels print.
    pub fn note(&self, line: impl Display) {
        self.clear_progress();
        let _ = io::stderr().write_all(for_people(line).as_bytes());
    }

    /// On a terminal, shows how much is done and what is being done, until the next line.
    pub fn progress(&self, done: usize, total: usize, doing: &str) {
        const BAR: usize = 20;
        const LINE: usize = 78;
        if io::stderr().is_terminal() {
            let line =
                for_people(format_args!("[{:BAR$}] {done}/{total} {doing}", "#".repeat(BAR * done / total)));
            let shown: String = line.chars().take_while(|&letter| letter != '\n').take(LINE).collect();
            let _ = write!(io::stderr(), "\r\x1b[K{shown}");
        }
    }

    pub fn clear_progress(&self) {
        if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.note(format_args!("warning: {message}"));
        self.messages.push(json!({ "kind": "warning", "message": names::demangle_quoted(message) }));
    }

    /// Once kernels have printed, standard output is theirs.
    pub fn show_printed(&mut self, printed: &Printed) {
        self.set("stdout", json!(String::from_utf8_lossy(&printed.bytes)));
        self.is_stdout_taken = !printed.bytes.is_empty();
        if !self.as_json {
            self.print(&printed.bytes);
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
        self.note(format_args!("{diagnostic}\n"));
        self.messages.push(json!(diagnostic));
    }

    /// Shows what is wrong outside a module's functions, and tells whether any of it is an error.
    pub fn diagnose_module(&mut self, module: &ptxvk_translator::Module) -> bool {
        let diagnostics = module.diagnostics();
        diagnostics.iter().for_each(|diagnostic| self.diagnose(diagnostic));
        diagnostics.iter().any(|diagnostic| diagnostic.kind != DiagnosticKind::Warning)
    }

    pub fn raise(&mut self, status: Status) {
        self.status = self.status.max(status);
    }

    pub fn fail(&mut self, failure: Failure) {
        match failure {
            Failure::Message(status, message) => {
                self.note(format_args!("error: {message}"));
                let kind = match status {
                    Status::Differs => "difference",
                    Status::DeviceFault => "device",
                    _ => "invalid",
                };
                self.messages.push(json!({ "kind": kind, "message": names::demangle_quoted(&message) }));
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
        // From here on, an interrupt would make a second report.
        guard::keep_report(String::new());
        if self.as_json {
            let mut fields = std::mem::take(&mut self.fields);
            fields.insert("status".to_owned(), json!(self.status as u8));
            fields.insert("messages".to_owned(), json!(self.messages));
            self.print(format!("{}\n", Value::Object(fields)).as_bytes());
        }
        if let Some(error) = self.write_error.take() {
            self.fail(format!("cannot write to standard output: {error}").into());
        }
        self.status
    }
}

/// With its end. Names are demangled, and nothing in a user's text can give orders to a terminal.
fn for_people(line: impl Display) -> String {
    let shown = |letter: char| match letter {
        '\n' | '\t' => letter,
        _ if letter.is_control() => char::REPLACEMENT_CHARACTER,
        _ => letter,
    };
    names::demangle_quoted(&line.to_string()).chars().map(shown).chain(['\n']).collect()
}
