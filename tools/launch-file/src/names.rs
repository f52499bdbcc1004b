//! Kernels' names as people write them, without the mangling of C++ and of Rust.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// A short symbol can stand for a name of any length. Past this it stays as it is.
const LONGEST_NAME: usize = 16 << 10;

/// The names that a message lists.
const LISTED: usize = 20;

/// A name that is not mangled comes back as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    demangled(name, &DemangleOptions::new()).map_or(name.into(), Into::into)
}

fn demangled(name: &str, options: &DemangleOptions) -> Option<String> {
    let mut text = Bounded(String::new());
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    match rustc_demangle::try_demangle(name) {
        // This form leaves out the hash.
        Ok(symbol) => write!(text, "{symbol:#}").ok()?,
        Err(_) => Symbol::new(name).ok()?.structured_demangle(&mut text, options).ok()?,
    }
    Some(text.0)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Demangles each name that a message has in backticks.
pub fn demangle_quoted(message: &str) -> String {
    message.split('`').map(demangle).collect::<Vec<_>>().join("`")
}

/// Whether a text occurs in a name, mangled or not.
pub fn holds(name: &str, part: &str) -> bool {
    name.contains(part) || without_spaces(&demangle(name)).contains(&without_spaces(part))
}

/// Whether a text is the demangled name: with its parameters, without them, or without its template's arguments too.
pub fn is_called(name: &str, wanted: &str) -> bool {
    let Some(bare) = demangled(name, &DemangleOptions::new().no_params().no_return_type()) else {
        return name == wanted;
    };
    let template = bare.split('<').next().unwrap_or_default();
    let spellings = [name, &demangle(name), &bare, template];
    spellings.map(without_spaces).contains(&without_spaces(wanted))
}

/// Tools differ in where they put them.
fn without_spaces(text: &str) -> String {
    text.replace(' ', "")
}

/// The one kernel that [is so called](is_called).
pub fn find<'a>(names: &[&'a str], wanted: &str) -> Result<&'a str, String> {
    find_by(names, wanted, &[is_called])
}

/// The same, or failing that the one whose name [holds] the text.
pub fn find_by_part<'a>(names: &[&'a str], wanted: &str) -> Result<&'a str, String> {
    find_by(names, wanted, &[is_called, holds])
}

/// The first test that any name passes decides.
fn find_by<'a>(names: &[&'a str], wanted: &str, tests: &[fn(&str, &str) -> bool]) -> Result<&'a str, String> {
    if let Some(exact) = names.iter().find(|&&name| name == wanted) {
        return Ok(exact);
    }
    for test in tests {
        // Several modules of a program may have one kernel.
        let found: BTreeSet<_> = names.iter().copied().filter(|name| test(name, wanted)).collect();
        match Vec::from_iter(found)[..] {
            [] => {}
            [only] => return Ok(only),
            ref several => return Err(format!("`{wanted}` could be any of {}", list(several))),
        }
    }
    Err(format!("there is no kernel `{wanted}`; the module has {}", list(names)))
}

/// For a message: the first few, demangled and in backticks.
pub fn list(names: &[&str]) -> String {
    let quoted: Vec<_> = names.iter().take(LISTED).map(|name| format!("`{}`", demangle(name))).collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=LISTED => quoted.join(", "),
        count => format!("{} and {} more", quoted.join(", "), count - LISTED),
    }
}

/// The kernels of a text, without parsing it. Compilers start a line with the head of each.
pub fn kernels_in(ptx: &str) -> impl Iterator<Item = &str> {
    ptx.lines().filter_map(|line| {
        let (linkage, rest) = line.split_once(".entry")?;
        let is_definition = matches!(linkage.trim(), "" | ".visible" | ".weak");
        let name = rest.trim_start().split(['(', ' ', '\t', '{']).next()?;
        is_definition.then_some(name)
    })
}
