//! A position in the tokens, and the steps that every grammar rule takes.

use crate::Keyword;
use crate::diagnostic::{Problem, Result, Span};
use crate::lexer::{Kind, Token, tokenise};
use crate::preprocess::preprocess;
use ptxvk_abi::limits;

pub struct Cursor<'a> {
    pub text: &'a str,
    tokens: Vec<Token>,
    pub position: usize,
}

impl<'a> Cursor<'a> {
    /// Reads the part of the text from `start` on.
    pub fn new(text: &'a str, start: usize) -> Result<Self> {
        Ok(Cursor { text, tokens: preprocess(text, tokenise(text, start)?)?, position: 0 })
    }

    pub fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.position + count).min(self.tokens.len() - 1)]
    }

    pub fn text_ahead(&self, count: usize) -> &'a str {
        &self.text[self.ahead(count).span.range()]
    }

    pub fn peek(&self) -> &'a str {
        self.text_ahead(0)
    }

    pub fn kind(&self) -> Kind {
        self.ahead(0).kind
    }

    pub fn span(&self) -> Span {
        self.ahead(0).span
    }

    pub fn at_end(&self) -> bool {
        self.kind() == Kind::End
    }

    /// From `start` to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        let end = self.tokens[self.position.saturating_sub(1)].span.end;
        Span { start: start.start, end: end.max(start.end) }
    }

    pub fn advance(&mut self) -> &'a str {
        let text = self.peek();
        self.position += usize::from(!self.at_end());
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.position += usize::from(found);
        found
    }

    pub fn eat_keyword<K: Keyword>(&mut self) -> Option<K> {
        let keyword = K::from_name(self.peek().strip_prefix('.')?)?;
        self.advance();
        Some(keyword)
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if self.kind() == Kind::Name { Ok(self.advance()) } else { Err(self.unexpected("a name")) }
    }

    pub fn unexpected(&self, expected: &str) -> Problem {
        let found = match self.kind() {
            Kind::End => "the end of the text".to_owned(),
            Kind::UnclosedComment => "a comment that is never closed".to_owned(),
            _ => format!("`{}`", self.peek().chars().take(60).collect::<String>().escape_debug()),
        };
        Problem::invalid(self.span(), format!("expected {expected}, found {found}"))
    }

    /// Refuses a construct that is nested `depth` deep, if that is too much.
    pub fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > limits::NESTING {
            return Err(Problem::limit(
                self.span(),
                format!("this is nested more than {} deep", limits::NESTING),
            ));
        }
        Ok(())
    }

    pub fn skip_line(&mut self) {
        self.advance();
        while !self.ahead(0).starts_line {
            self.advance();
        }
    }

    /// Skips past the next `;`, but not past a `}` that closes a brace opened before, nor into a function.
    pub fn skip_statement(&mut self) {
        let mut depth = 0_usize;
        while !self.at_end() && !self.at_function() && (depth > 0 || self.peek() != "}") {
            match self.advance() {
                ";" => break,
                "{" => depth += 1,
                "}" => depth -= 1,
                _ => {}
            }
        }
    }

    /// Whether a name comes next, other than the one predefined constant.
    pub fn at_identifier(&self) -> bool {
        self.kind() == Kind::Name && self.peek() != "WARP_SZ"
    }

    pub fn at_function(&self) -> bool {
        matches!(self.peek(), ".entry" | ".func")
    }
}
