//! A module's lines, and the lines of the source that `.loc` gives for them.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use ptxvk_launch_file::input;
use ptxvk_translator::Module;
use ptxvk_translator::fault::Place;
use serde::{Deserialize, Serialize};

/// The characters of a line that are shown.
const LONGEST_LINE: usize = 200;

/// A thread at an instruction, as it is shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spot {
    pub file: String,
    pub line: u32,
    pub text: String,
    /// `FILE:LINE`
    pub source: Option<String>,
    /// That line, if its file is at hand.
    pub source_text: Option<String>,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// What the thread does there.
    pub role: String,
    /// How many barriers and functions start before it in the text.
    #[serde(skip)]
    pub phase: usize,
}

/// The texts of a module, for looking up many places.
pub struct Listing<'a>(Vec<Text<'a>>);

struct Text<'a> {
    name: &'a str,
    lines: Vec<Line<'a>>,
    /// By the numbers that `.file` gives them.
    sources: HashMap<&'a str, Source<'a>>,
}

#[derive(Clone, Copy, Default)]
struct Line<'a> {
    text: &'a str,
    /// From the function's last `.loc`: a file's number, and a line.
    origin: Option<(&'a str, usize)>,
    phase: usize,
}

struct Source<'a> {
    name: &'a str,
    lines: OnceCell<Vec<String>>,
}

impl<'a> Listing<'a> {
    pub fn new(module: &'a Module) -> Listing<'a> {
        Listing(module.texts().map(|(name, text)| Text::new(name, text)).collect())
    }

    pub fn spot(&self, place: &Place, role: &str) -> Spot {
        let named = self.0.iter().find(|text| place.file.as_deref() == Some(text.name));
        let text = named.unwrap_or(&self.0[0]);
        let line = text.lines.get((place.line as usize).wrapping_sub(1)).copied().unwrap_or_default();
        let origin = line.origin.and_then(|(file, number)| Some((text.sources.get(file)?, number)));
        Spot {
            file: text.name.to_owned(),
            line: place.line,
            text: tidy(line.text),
            source: origin.map(|(source, number)| format!("{}:{number}", source.name)),
            source_text: origin.and_then(|(source, number)| source.line(number, Path::new(text.name))),
            block: place.block,
            thread: place.thread,
            role: role.to_owned(),
            phase: line.phase,
        }
    }
}

impl<'a> Text<'a> {
    fn new(name: &'a str, text: &'a str) -> Text<'a> {
        let mut lines = Vec::new();
        let mut sources = HashMap::new();
        let mut line = Line::default();
        for text in text.lines() {
            line.text = text;
            let code = text.split("//").next().unwrap_or_default();
            let separates = |letter: char| letter.is_whitespace() || ",;{".contains(letter);
            let mut words = code.split(separates).filter(|word| !word.is_empty());
            while let Some(word) = words.next() {
                match word {
                    ".entry" | ".func" => line = Line { text, origin: None, phase: line.phase + 1 },
                    // Line 0 is code that the compiler has made up.
                    ".loc" => line.origin = words.next().zip(words.next().and_then(parse_line)),
                    ".file" => {
                        let source =
                            text.split('"').nth(1).map(|name| Source { name, lines: OnceCell::new() });
                        sources.extend(words.next().zip(source));
                    }
                    _ if word.starts_with("bar.") || word.starts_with("barrier.") => line.phase += 1,
                    _ => {}
                }
            }
            lines.push(line);
        }
        Text { name, lines, sources }
    }
}

fn parse_line(word: &str) -> Option<usize> {
    word.parse().ok().filter(|&line| line > 0)
}

impl Source<'_> {
    /// The file is looked for by its path from the PTX's folder and from the working folder, and then by its name beside the PTX.
    fn line(&self, number: usize, ptx: &Path) -> Option<String> {
        let read = || {
            let name = Path::new(self.name);
            let places =
                [ptx.with_file_name("").join(name), name.into(), ptx.with_file_name(name.file_name()?)];
            let text = input::read_text(places.iter().find(|path| path.is_file())?).ok()?;
            Some(text.lines().map(tidy).collect())
        };
        self.lines.get_or_init(|| read().unwrap_or_default()).get(number - 1).cloned()
    }
}

fn tidy(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_LINE).collect()
}

impl std::fmt::Display for Spot {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Spot { file, line, text, block, thread, role, .. } = self;
        write!(out, "  {file}:{line}: thread {thread:?} of block {block:?} {role}\n      {text}")?;
        match (&self.source, &self.source_text) {
            (Some(source), Some(text)) => write!(out, "\n      {source}: {text}"),
            (Some(source), None) => write!(out, "\n      from {source}"),
            (None, _) => Ok(()),
        }
    }
}
