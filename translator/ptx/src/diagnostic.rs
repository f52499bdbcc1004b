//! What a user is told: problems as the parser and the passes find them, and diagnostics as they are shown.

use std::collections::btree_map::{self, BTreeMap};
use std::collections::hash_map::Entry;
use std::fmt;

use codespan_reporting::diagnostic as report;
use codespan_reporting::files::{Files, SimpleFile};
use codespan_reporting::term;
use rustc_hash::FxHashMap;
use serde::Serialize;

use ptxvk_abi::description::Source;

/// A range of bytes in the PTX text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Whose fault a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// Something odd that does not stop translation.
    Warning,
    /// The text is not valid PTX, or the request does not fit it.
    Invalid,
    /// Valid PTX that ptxvk does not translate.
    Unsupported,
    /// The input is past one of the translator's stated limits.
    Limit,
    /// A fault in ptxvk.
    Internal,
}

/// A diagnostic that has not been matched with its source line yet.
#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: DiagnosticKind,
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
    /// How many other places have the same problem.
    pub repeats: usize,
    /// The first few of those.
    pub other_spans: Vec<Span>,
}

/// Of the other places that have a problem, so many are named.
const NAMED_REPEATS: usize = 10;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

impl Problem {
    pub fn new(kind: DiagnosticKind, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        let message = message.into();
        Problem { kind, message, span: span.into(), help: None, repeats: 0, other_spans: Vec::new() }
    }

    /// Notes another place that has it.
    pub(crate) fn repeat_at(&mut self, span: Option<Span>) {
        self.repeats += 1;
        self.other_spans.extend(span.filter(|_| self.other_spans.len() < NAMED_REPEATS));
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self::new(DiagnosticKind::Warning, span, message)
    }

    pub fn invalid(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Self::new(DiagnosticKind::Invalid, span, message)
    }

    pub fn unsupported(span: Span, what: impl fmt::Display) -> Self {
        Self::new(DiagnosticKind::Unsupported, span, format!("{what} is not supported"))
    }

    pub fn limit(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Self::new(DiagnosticKind::Limit, span, message)
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Problem { help: Some(help.into()), ..self }
    }
}

/// An error or a warning. It displays as a report that shows the line in question.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whose fault it is.
    pub kind: DiagnosticKind,
    /// One sentence that names the cause.
    pub message: String,
    /// The line, counted from 1, if there is one to blame.
    pub line: Option<usize>,
    /// The column, counted from 1 in characters.
    pub column: Option<usize>,
    /// How many other places have the same message.
    pub repeats: usize,
    /// The lines of the first few of those.
    pub other_lines: Vec<usize>,
    /// Which of the linked texts it is in.
    #[serde(skip)]
    text: usize,
    #[serde(skip)]
    report: String,
    /// The problems that it stands for, by where they start.
    #[serde(skip)]
    problems: BTreeMap<Option<u32>, Places>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Places {
    count: usize,
    first_lines: Vec<usize>,
}

impl Diagnostic {
    fn absorb(&mut self, other: Diagnostic) {
        for (start, places) in other.problems {
            // Every kernel that reaches a function has that function's problems.
            if let btree_map::Entry::Vacant(free) = self.problems.entry(start) {
                self.repeats += places.count;
                self.other_lines.extend(&places.first_lines);
                free.insert(places);
            }
        }
        self.other_lines.truncate(NAMED_REPEATS);
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.report.trim_end())?;
        if self.repeats == 0 {
            return Ok(());
        }
        let lines: Vec<_> = self.other_lines.iter().map(usize::to_string).collect();
        let (places, on_lines) = if self.repeats == 1 { ("place", "line") } else { ("places", "lines") };
        let rest = if self.repeats > lines.len() { " and so on" } else { "" };
        write!(
            f,
            "\n  = the same in {} more {places}, on {on_lines} {}{rest}",
            self.repeats,
            lines.join(", ")
        )
    }
}

/// Why a module could not be read, or a kernel translated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// Everything that was found wrong; never empty.
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    /// The errors of one module's kernels as one, in which each message stands once. None if there are none.
    pub fn join(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
        let mut diagnostics: Vec<Diagnostic> = Vec::new();
        let mut indices = FxHashMap::default();
        for diagnostic in errors.into_iter().flat_map(|error| error.diagnostics) {
            match indices.entry((diagnostic.text, diagnostic.message.clone())) {
                Entry::Occupied(first) => Diagnostic::absorb(&mut diagnostics[*first.get()], diagnostic),
                Entry::Vacant(free) => {
                    free.insert(diagnostics.len());
                    diagnostics.push(diagnostic);
                }
            }
        }
        (!diagnostics.is_empty()).then_some(Error { diagnostics })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reports: Vec<_> = self.diagnostics.iter().map(Diagnostic::to_string).collect();
        f.write_str(&reports.join("\n\n"))
    }
}

impl std::error::Error for Error {}

/// PTX texts with their names, which turn spans into lines. A span counts through all the texts in order.
#[derive(Default)]
pub struct Sources {
    /// Each with the offset at which it starts.
    files: Vec<(usize, SimpleFile<String, String>)>,
    lines: Vec<Source>,
    /// Whether a fault names its text even if there is only one.
    pub keeps_lone_name: bool,
    /// For each function of the math library, where its spans start, past all texts; and the declaration that is shown
    /// in their place.
    pub(crate) library: Vec<(usize, Span)>,
}

impl Sources {
    /// Lines longer than this are named in a report, but not shown.
    const LONGEST_SHOWN_LINE: usize = 1000;

    /// `start` lies past the end of the text before.
    pub fn push(&mut self, name: &str, text: &str, start: usize) {
        let before = self.files.last().map_or(0, |(start, file)| self.line_at(start + file.source().len()));
        self.lines.push(Source::new(name, before + 1));
        self.files.push((start, SimpleFile::new(name.to_owned(), text.to_owned())));
    }

    /// The texts, if faults name them; see [`ptxvk_abi::description::Description::sources`].
    pub fn linked(&self) -> &[Source] {
        if self.lines.len() > 1 || self.keeps_lone_name { &self.lines } else { &[] }
    }

    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(_, file)| (&**file.name(), &**file.source()))
    }

    fn index_at(&self, offset: usize) -> usize {
        self.files.partition_point(|&(start, _)| start <= offset) - 1
    }

    /// The declaration of the library's function that an offset lies in, if it lies in one.
    fn declaration_at(&self, offset: usize) -> Option<Span> {
        let after = self.library.partition_point(|&(start, _)| start <= offset);
        self.library[..after].last().map(|&(_, declaration)| declaration)
    }

    /// The line, counted from 1 through all the texts.
    pub fn line_at(&self, offset: usize) -> u32 {
        let offset = self.declaration_at(offset).map_or(offset, |span| span.start as usize);
        let index = self.index_at(offset);
        let (start, file) = &self.files[index];
        self.lines[index].first_line + file.line_index((), offset - start).unwrap_or(0) as u32
    }

    /// The line, counted from 1 in the text that holds the span.
    fn line_in_text(&self, span: Span) -> usize {
        let offset = span.start as usize;
        (self.line_at(offset) - self.lines[self.index_at(offset)].first_line) as usize + 1
    }

    pub fn diagnose(&self, problem: &Problem) -> Diagnostic {
        let mut report = match problem.kind {
            DiagnosticKind::Warning => report::Diagnostic::warning(),
            DiagnosticKind::Internal => report::Diagnostic::bug(),
            _ => report::Diagnostic::error(),
        };
        let mut config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
        report.message = problem.message.clone();
        report.notes.extend(problem.help.clone());
        let span = problem.span.map(|span| self.declaration_at(span.start as usize).unwrap_or(span));
        let text = self.index_at(span.map_or(0, |span| span.start as usize));
        let (start, file) = &self.files[text];
        let range = span.map(|span| span.range().start - start..span.range().end - start);
        let location = range.as_ref().and_then(|range| file.location((), range.start).ok());
        match range.zip(location) {
            Some((range, location)) => {
                let line = file.line_range((), location.line_number - 1).unwrap_or_default();
                if line.len() > Self::LONGEST_SHOWN_LINE {
                    config.display_style = term::DisplayStyle::Medium;
                }
                report
                    .labels
                    .push(report::Label::primary((), range.start..range.end.clamp(range.start, line.end)));
            }
            None => report.message = format!("{}: {}", file.name(), problem.message),
        }
        let other_lines: Vec<_> = problem.other_spans.iter().map(|&span| self.line_in_text(span)).collect();
        let first_lines =
            location.iter().map(|at| at.line_number).chain(other_lines.iter().copied()).collect();
        let places = Places { count: 1 + problem.repeats, first_lines };
        Diagnostic {
            kind: problem.kind,
            message: problem.message.clone(),
            line: location.map(|at| at.line_number),
            column: location.map(|at| at.column_number),
            repeats: problem.repeats,
            other_lines,
            problems: [(problem.span.map(|span| span.start), places)].into(),
            text,
            report: term::emit_into_string(&config, file, &report).unwrap_or(report.message),
        }
    }

    pub fn error<'a>(&self, problems: impl IntoIterator<Item = &'a Problem>) -> Error {
        let diagnostics = problems.into_iter().map(|problem| self.diagnose(problem)).collect();
        Error::join([Error { diagnostics }]).unwrap_or(Error { diagnostics: Vec::new() })
    }
}
