//! The part of the C preprocessor that hand-written PTX uses: macros without parameters, and conditions on
//! whether they are defined. The tokens of a macro keep the spans of its definition.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{Kind, Token};
use crate::diagnostic::{Problem, Result};
use ptxvk_abi::limits;

struct Preprocessor<'a> {
    text: &'a str,
    macros: FxHashMap<&'a str, &'a [Token]>,
    /// For each open condition, whether the text under it counts.
    conditions: Vec<bool>,
    output: Vec<Token>,
    expanded: usize,
}

pub fn preprocess(text: &str, tokens: Vec<Token>) -> Result<Vec<Token>> {
    let is_directive = |token: &Token| token.starts_line && &text[token.span.range()] == "#";
    let Some((&end, rest)) = tokens.split_last().filter(|_| tokens.iter().any(is_directive)) else {
        return Ok(tokens);
    };
    let mut preprocessor = Preprocessor {
        text,
        macros: FxHashMap::default(),
        conditions: Vec::new(),
        output: Vec::new(),
        expanded: 0,
    };
    for line in rest.chunk_by(|last, next| !next.starts_line || &text[last.span.range()] == "\\") {
        if is_directive(&line[0]) {
            preprocessor.directive(&line[1..])?;
        } else if preprocessor.is_active() {
            preprocessor.expand(line)?;
        }
    }
    if !preprocessor.conditions.is_empty() {
        return Err(Problem::invalid(end.span, "an `#endif` is missing"));
    }
    preprocessor.output.push(end);
    Ok(preprocessor.output)
}

impl<'a> Preprocessor<'a> {
    fn is_active(&self) -> bool {
        self.conditions.last() != Some(&false)
    }

    fn directive(&mut self, line: &'a [Token]) -> Result<()> {
        let word = |index: usize| line.get(index).map_or("", |token| &self.text[token.span.range()]);
        let directive = word(0);
        let name = word(1);
        let is_active = self.is_active();
        let refuse = |what: String| {
            let help = "run the file through a C preprocessor, such as `cpp -P`, first";
            Err(Problem::unsupported(line[0].span, what).help(help))
        };
        match directive {
            "ifdef" | "ifndef" => {
                self.conditions.push(is_active && self.macros.contains_key(name) == (directive == "ifdef"));
            }
            "if" if !is_active || (line.len() == 2 && matches!(name, "0" | "1")) => {
                self.conditions.push(is_active && name == "1");
            }
            "else" | "endif" => {
                let unopened = || Problem::invalid(line[0].span, format!("this `#{directive}` has no `#if`"));
                let held = self.conditions.pop().ok_or_else(unopened)?;
                self.conditions.extend((directive == "else").then_some(self.is_active() && !held));
            }
            "if" | "elif" => return refuse(format!("`#{directive}` with an expression")),
            _ if !is_active => {}
            "include" | "error" => return refuse(format!("the directive `#{directive}`")),
            "define" if word(2) == "(" && line[1].span.end == line[2].span.start => {
                return refuse("a macro with parameters".to_owned());
            }
            "define" => drop(self.macros.insert(name, line.get(2..).unwrap_or_default())),
            "undef" => drop(self.macros.remove(name)),
            // Line markers and pragmas.
            _ => {}
        }
        Ok(())
    }

    /// A macro is not expanded within itself.
    fn expand(&mut self, line: &'a [Token]) -> Result<()> {
        let mut open = vec![("", line.iter())];
        let mut names = FxHashSet::default();
        let first = self.output.len();
        while let Some((name, rest)) = open.last_mut() {
            let Some(&token) = rest.next() else {
                names.remove(name);
                open.pop();
                continue;
            };
            self.expanded += usize::from(open.len() > 1);
            if self.expanded > limits::TOKENS {
                let message = format!("macros expand to more than {} tokens", limits::TOKENS);
                return Err(Problem::limit(line[0].span, message));
            }
            let name = &self.text[token.span.range()];
            match self.macros.get(name) {
                Some(body) if token.kind == Kind::Name && names.insert(name) => {
                    open.push((name, body.iter()))
                }
                _ if name == "\\" => {}
                _ => self.output.push(Token { starts_line: self.output.len() == first, ..token }),
            }
        }
        Ok(())
    }
}
