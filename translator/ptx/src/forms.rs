//! The table of scalar instruction forms, from which both the tests and the manual's list are made.

use super::decode::UNSUPPORTED_OPCODES;

/// Headings, and under each a pattern to a line.
///
/// `{a,b,}` stands for each of its choices in turn. Operands are `%p0` for a predicate, and `%h0`, `%r0` and
/// `%d0` for 16, 32 and 64 bits; `%T0` has the width of the last type, `%W0` twice that, and `%D0` that of the
/// first type. Numbers 0 and 4 are results, and 1 to 3 sources. A vector is written in `( )`.
pub const TABLE: &str = include_str!("forms.txt");

/// The opcodes of the manual that are refused by name, each with the reason.
pub fn refused() -> &'static [(&'static str, &'static str)] {
    UNSUPPORTED_OPCODES
}

/// Every form, as PTX text: one instruction, or a few that pass a carry.
pub fn all() -> Vec<String> {
    let patterns = TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    patterns.flat_map(expand).map(|form| with_widths(&form)).collect()
}

/// The forms that a pattern of the table's kind stands for.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some((before, (choices, after))) =
        pattern.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
    else {
        return vec![pattern.replace('(', "{").replace(')', "}")];
    };
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

/// Fills in the `%T`, `%W` and `%D` of a form.
pub fn with_widths(form: &str) -> String {
    use super::{Keyword, Type};
    let opcode = form.split(' ').next().unwrap_or_default();
    let widths: Vec<_> = opcode.split('.').filter_map(Type::from_name).map(Type::bits).collect();
    let register = |bits: Option<&u32>, factor: u32| match bits.map(|bits| bits * factor) {
        Some(1) => "%p",
        Some(..=16) => "%h",
        Some(64) => "%d",
        _ => "%r",
    };
    form.replace("%T", register(widths.last(), 1))
        .replace("%W", register(widths.last(), 2))
        .replace("%D", register(widths.first(), 1))
}
