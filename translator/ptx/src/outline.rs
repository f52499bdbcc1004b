//! Finds the kernels of a text without parsing it, so that one can be read without the others.
//!
//! An *excerpt* is all that lies outside kernels, and after that some of the kernels. So all excerpts of a text have the
//! same variables in the same order, and give each device function the same address.

use std::ops::Range;

use crate::lexer::word_length;

/// In a kernel's body, these may declare a variable that takes room in the module's data.
const MODULE_DATA: [&str; 3] = ["global", "const", "tex"];
const LINKAGES: [&str; 4] = ["visible", "weak", "extern", "common"];
/// A call through a pointer may reach a function whose address only another kernel takes.
const INDIRECT_CALLS: [&str; 2] = ["callprototype", "calltargets"];

/// A text, and where in it the kernels lie that nothing else depends on.
pub struct Outline<'a> {
    text: &'a str,
    kernels: Vec<Kernel<'a>>,
    /// The end of the last declaration. The parser ignores stray text after it, but not before a kernel.
    end: usize,
}

struct Kernel<'a> {
    name: &'a str,
    range: Range<usize>,
}

impl<'a> Outline<'a> {
    /// Gives `None` for a text that can only be read whole, or whose braces do not match.
    pub fn of(text: &'a str) -> Option<Outline<'a>> {
        let mut scanner =
            Scanner { text, position: 0, depth: 0, linkage: None, open: None, kernels: Vec::new(), end: 0 };
        scanner.run()?;
        Some(Outline { text, kernels: scanner.kernels, end: scanner.end })
    }

    /// The kernels that an excerpt can leave out, in order. Any others are in every excerpt.
    pub fn kernel_names(&self) -> impl Iterator<Item = &'a str> {
        self.kernels.iter().map(|kernel| kernel.name)
    }

    /// A module's text that holds the wanted ones of those.
    pub fn excerpt(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut excerpt = String::new();
        let mut copied = 0;
        for kernel in &self.kernels {
            excerpt += &self.text[copied..kernel.range.start];
            copied = kernel.range.end;
        }
        excerpt += &self.text[copied..self.end];
        for kernel in self.kernels.iter().filter(|kernel| is_wanted(kernel.name)) {
            excerpt.extend(["\n", &self.text[kernel.range.clone()]]);
        }
        excerpt + &self.text[self.end..]
    }
}

/// It looks at bytes, since making tokens would take a good part of the time of parsing.
struct Scanner<'a> {
    text: &'a str,
    position: usize,
    /// The braces that are open.
    depth: usize,
    /// Where the linking directives start, if nothing has followed them yet.
    linkage: Option<usize>,
    /// The kernel that is being passed, if it may still be left out.
    open: Option<Kernel<'a>>,
    kernels: Vec<Kernel<'a>>,
    /// The end of the last declaration so far.
    end: usize,
}

impl Scanner<'_> {
    fn run(&mut self) -> Option<()> {
        let bytes = self.text.as_bytes();
        while let Some(&byte) = bytes.get(self.position) {
            self.position += 1;
            match byte {
                b'{' => self.depth += 1,
                b'}' => self.close_brace()?,
                b';' if self.depth == 0 => {
                    // A kernel that ends so is only declared.
                    self.open = None;
                    self.end = self.position;
                }
                b'"' => self.skip_past(self.rest().find(['"', '\n'])?, 1),
                b'/' if self.rest().starts_with('/') => {
                    self.skip_past(self.rest().find(['\n', '\r']).unwrap_or(self.rest().len()), 0);
                }
                b'/' if self.rest().starts_with('*') => self.skip_past(self.rest()[1..].find("*/")?, 3),
                // The preprocessor may change any later line.
                b'#' => return None,
                b'.' if self.depth == 0 || !self.follows_word() => self.directive()?,
                _ => {}
            }
        }
        (self.depth == 0).then_some(())
    }

    fn rest(&self) -> &str {
        &self.text[self.position..]
    }

    fn skip_past(&mut self, distance: usize, delimiter: usize) {
        self.position += distance + delimiter;
    }

    /// Whether the dot that has just been passed starts a modifier, as in `ld.global`.
    fn follows_word(&self) -> bool {
        let before = self.position.checked_sub(2).map(|index| self.text.as_bytes()[index]);
        before.is_some_and(|byte| byte.is_ascii_alphanumeric())
    }

    fn close_brace(&mut self) -> Option<()> {
        self.depth = self.depth.checked_sub(1)?;
        self.end = self.position;
        if self.depth == 0
            && let Some(mut kernel) = self.open.take()
        {
            kernel.range.end = self.position;
            self.kernels.push(kernel);
        }
        Some(())
    }

    fn directive(&mut self) -> Option<()> {
        let rest = &self.text[self.position..];
        let (word, after) = rest.split_at(word_length(rest));
        let start = self.linkage.take().unwrap_or(self.position - 1);
        // Embedded source may hold what looks like a kernel.
        if INDIRECT_CALLS.contains(&word) || word == "source_begin" {
            return None;
        } else if self.depth > 0 {
            if MODULE_DATA.contains(&word) || LINKAGES.contains(&word) {
                self.open = None;
            }
        } else if LINKAGES.contains(&word) {
            self.linkage = Some(start);
        } else if word == "entry" {
            let after = after.trim_start();
            let name = &after[..word_length(after)];
            self.open = (!name.is_empty()).then_some(Kernel { name, range: start..start });
        } else if word == "func" {
            self.open = None;
        }
        Some(())
    }
}
