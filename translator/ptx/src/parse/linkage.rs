//! Names that modules share, and which of several definitions stands. The manual's section is "Linking Directives".

use rustc_hash::FxHashMap;

use super::Parser;
use super::declaration::declared_twice;
use super::scope::{Name, Symbol};
use crate::diagnostic::{Problem, Result, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Linkage {
    External,
    /// `.weak` and `.common`
    Weak,
    Visible,
    Private,
}

impl Linkage {
    /// Whether a definition with another linkage gives way to one with this.
    pub fn outranks(self, other: Linkage) -> bool {
        let rank = |linkage| match linkage {
            Linkage::External => 0,
            Linkage::Weak => 1,
            Linkage::Visible => 2,
            Linkage::Private => 3,
        };
        rank(self) > rank(other)
    }
}

#[derive(Default)]
pub struct Exports<'a> {
    names: FxHashMap<Name<'a>, Export>,
    /// Where the text that is being read starts.
    pub text_start: u32,
    /// The first name on which two texts disagree.
    pub conflict: Option<Problem>,
}

/// A name's standing definition, or its first declaration if it has none.
#[derive(Clone, Copy)]
struct Export {
    symbol: Symbol,
    linkage: Linkage,
    span: Span,
}

impl<'a> Parser<'a> {
    /// Reads the linking directives before a declaration.
    pub(super) fn linkage(&mut self) -> Linkage {
        let mut linkage = Linkage::Private;
        loop {
            let written = match self.cursor.peek() {
                ".extern" => Linkage::External,
                ".weak" | ".common" => Linkage::Weak,
                ".visible" => Linkage::Visible,
                _ => return linkage,
            };
            self.cursor.advance();
            // Of several, as in `.visible .weak`, the weakest counts.
            if linkage.outranks(written) {
                linkage = written;
            }
        }
    }

    /// What a declaration declares again: a name of this scope, or one that an earlier module exports.
    pub(super) fn earlier(&self, name: &str, linkage: Linkage) -> Option<Symbol> {
        let exported =
            || self.exports.names.get(name).filter(|_| self.is_exported(linkage)).map(|export| export.symbol);
        self.scopes.declared_here(name).or_else(exported)
    }

    fn is_exported(&self, linkage: Linkage) -> bool {
        linkage != Linkage::Private && self.scopes.depth() == 0
    }

    /// Notes a declaration, and returns the linkage of the definition that stood before it.
    pub(super) fn export(
        &mut self,
        name: impl Into<Name<'a>>,
        span: Span,
        symbol: Symbol,
        linkage: Linkage,
        defines: bool,
    ) -> Linkage {
        if !self.is_exported(linkage) {
            return Linkage::Private;
        }
        let name = name.into();
        let exports = &mut self.exports;
        let standing =
            exports.names.entry(name.clone()).or_insert(Export { symbol, linkage: Linkage::External, span });
        let before = *standing;
        if defines && linkage.outranks(before.linkage) {
            *standing = Export { symbol, linkage, span };
        }
        let are_strong = linkage == Linkage::Visible && before.linkage == Linkage::Visible;
        if defines && are_strong && before.span.start < exports.text_start {
            let problem = Problem::invalid(span, format!("`{name}` is defined in two of the linked modules"));
            exports.conflict.get_or_insert(problem.help("rename one, or make one `.weak`"));
        }
        before.linkage
    }

    /// The error for a name that [`Parser::earlier`] knows as another kind of thing.
    pub(super) fn clash(&mut self, name: &str, span: Span, linkage: Linkage) -> Problem {
        if self.scopes.declared_here(name).is_none() && self.is_exported(linkage) {
            let message =
                format!("`{name}` is a function in one of the linked modules, and a variable in another");
            self.exports.conflict.get_or_insert(Problem::invalid(span, message));
        }
        declared_twice(name, span)
    }

    /// `.alias name, function;`
    pub(super) fn alias(&mut self) -> Result<()> {
        let mut function = |before: &str| {
            self.cursor.expect(before)?;
            let span = self.cursor.span();
            match self.scopes.declared_here(self.cursor.name()?) {
                Some(Symbol::Function(id)) if !self.module.functions[id].is_kernel => Ok((id, span)),
                _ => Err(Problem::invalid(span, "`.alias` needs a declared device function here")),
            }
        };
        let ((alias, span), (target, _)) = (function(".alias")?, function(",")?);
        if self.module.functions[alias].body.is_some() {
            return Err(Problem::invalid(span, "an alias cannot have a body of its own"));
        }
        self.module.functions[alias].alias_of = self.module.functions[target].alias_of.or(Some(target));
        self.cursor.expect(";")
    }
}
