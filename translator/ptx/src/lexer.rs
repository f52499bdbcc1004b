//! Splits text into tokens. It never fails: what is not PTX becomes a token that no rule accepts.

use crate::diagnostic::Problem;
use crate::diagnostic::Span;
use ptxvk_abi::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// An opcode, a register, a label or a variable.
    Name,
    /// A directive, a modifier or a vector component, with its dot.
    Dotted,
    Number,
    String,
    /// Punctuation, or any other character.
    Symbol,
    UnclosedComment,
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub starts_line: bool,
}

const SOURCE_END: &str = ".source_end";
const OPERATORS: [&str; 9] = ["<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "@@"];

/// The tokens of a text below 4 GiB from `start` on, the last of which is [`Kind::End`].
pub fn tokenise(text: &str, start: usize) -> Result<Vec<Token>, Problem> {
    let mut tokens = Vec::new();
    let mut rest = text[start..].trim_start_matches('\u{feff}');
    let mut starts_line = true;
    while let Some(first) = rest.chars().next() {
        let (kind, length) = scan(first, rest);
        let start = (text.len() - rest.len()) as u32;
        if let Some(kind) = kind {
            if tokens.len() + 1 == limits::TOKENS {
                return Err(Problem::limit(
                    None,
                    format!("the text has more than {} Mi tokens", limits::TOKENS >> 20),
                ));
            }
            tokens.push(Token { kind, span: Span { start, end: start + length as u32 }, starts_line });
        }
        starts_line = kind.is_none() && (starts_line || rest[..length].contains(['\n', '\r']));
        rest = &rest[length..];
    }
    let end = tokens.last().map_or(start as u32, |last| last.span.end);
    tokens.push(Token { kind: Kind::End, span: Span { start: end, end }, starts_line: true });
    Ok(tokens)
}

/// The kind and length of the token that `text` starts with; blanks and comments have no kind.
fn scan(first: char, text: &str) -> (Option<Kind>, usize) {
    let after = &text[first.len_utf8()..];
    let line_end = || text.find(['\n', '\r']).unwrap_or(text.len());
    match first {
        _ if first.is_whitespace() => (None, text.len() - text.trim_start().len()),
        '/' if after.starts_with('/') => (None, line_end()),
        '/' if after.starts_with('*') => match text[2..].find("*/") {
            Some(inside) => (None, inside + 4),
            None => (Some(Kind::UnclosedComment), text.len()),
        },
        // Backslashes escape nothing: compilers write Windows paths as they are.
        '"' => match after.find(['"', '\n']) {
            Some(inside) if after[inside..].starts_with('"') => (Some(Kind::String), inside + 2),
            _ => (Some(Kind::Symbol), 1),
        },
        '0'..='9' => (Some(Kind::Number), number_length(text)),
        // The source of another language, in `.nv_intermediate_source_section`.
        '.' if after.starts_with("source_begin") => match text.find(SOURCE_END) {
            Some(inside) => (None, inside + SOURCE_END.len()),
            None => (Some(Kind::UnclosedComment), text.len()),
        },
        '.' if is_fraction(&after[..word_length(after)]) => (Some(Kind::Number), number_length(text)),
        '.' if word_length(after) > 0 => (Some(Kind::Dotted), dotted_length(text)),
        '%' if word_length(after) > 0 => (Some(Kind::Name), 1 + word_length(after)),
        _ if word_length(text) > 0 => (Some(Kind::Name), word_length(text)),
        _ if OPERATORS.iter().any(|operator| text.starts_with(operator)) => (Some(Kind::Symbol), 2),
        _ => (Some(Kind::Symbol), first.len_utf8()),
    }
}

pub fn word_length(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$').count()
}

/// Tells the `5` of `.5` from the `2d` of `tex.2d`.
fn is_fraction(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.chars().all(|c| matches!(c, '0'..='9' | 'e' | 'E'))
}

fn dotted_length(text: &str) -> usize {
    let mut length = 1 + word_length(&text[1..]);
    while let Some(qualifier) = text[length..].strip_prefix("::") {
        length += 2 + word_length(qualifier);
    }
    // As in `.sp::2:4`.
    if text.starts_with(".sp::") && text[length..].starts_with(':') {
        length += 1 + word_length(&text[length + 1..]);
    }
    length
}

fn number_length(text: &str) -> usize {
    let mut length = word_length(text);
    let is_decimal = text[..length].chars().all(|c| matches!(c, '0'..='9' | 'e' | 'E'));
    if is_decimal && text[length..].starts_with('.') {
        length += 1 + word_length(&text[length + 1..]);
    }
    if is_decimal && text[..length].ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) {
        length += 1 + word_length(&text[length + 1..]);
    }
    length
}
