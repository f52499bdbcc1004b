//! A module's lines, and the lines of the source that `.loc` gives for them.

use ptxvk_translator::Module;
use ptxvk_translator::fault::Place;
use serde::{Deserialize, Serialize};

/// A thread at an instruction, as it is shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spot {
    pub file: String,
    pub line: u32,
    pub text: String,
    /// `FILE:LINE`
    pub source: Option<String>,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// What the thread does there.
    pub role: String,
}

impl Spot {
    pub fn new(module: &Module, place: &Place, role: &str) -> Spot {
        let (file, text) = module
            .texts()
            .find(|(name, _)| place.file.as_ref().is_none_or(|file| file == name))
            .unwrap_or_default();
        let before: Vec<_> = text.lines().take(place.line as usize).collect();
        let shown =
            before.last().map_or(String::new(), |line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        let Place { line, block, thread, .. } = *place;
        Spot {
            file: file.to_owned(),
            line,
            text: shown.chars().take(200).collect(),
            source: source(text, &before),
            block,
            thread,
            role: role.to_owned(),
        }
    }
}

/// By the last `.loc` of the function, which is a file's number, a line and a column.
fn source(text: &str, before: &[&str]) -> Option<String> {
    let mut in_function =
        before.iter().rev().take_while(|line| !line.contains(".entry") && !line.contains(".func"));
    let mut words = in_function.find_map(|line| directive(line, ".loc"))?.split_whitespace();
    let (number, line) = (words.next()?, words.next().filter(|&line| line != "0")?);
    let declared = text
        .lines()
        .filter_map(|line| directive(line, ".file"))
        .find(|rest| rest.split_whitespace().next() == Some(number))?;
    Some(format!("{}:{line}", declared.split('"').nth(1)?))
}

fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.trim_start().strip_prefix(name).filter(|rest| rest.starts_with(char::is_whitespace))
}

impl std::fmt::Display for Spot {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Spot { file, line, text, source, block, thread, role } = self;
        let source = source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
        write!(out, "  {file}:{line}{source}: thread {thread:?} of block {block:?} {role}\n      {text}")
    }
}
