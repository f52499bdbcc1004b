//! Names that modules share, and which of several definitions stands.

use rustc_hash::FxHashMap;

use super::Parser;
use super::scope::Symbol;
use crate::diagnostic::{Problem, Result};

/// A definition gives way to one whose linkage is greater.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Linkage {
    External,
    /// `.weak` and `.common`
    Weak,
    Visible,
    Private,
}

/// Each name with the linkage of its standing definition.
pub type Exports<'a> = FxHashMap<&'a str, (Symbol, Linkage)>;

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
            linkage = if written < linkage { written } else { linkage };
        }
    }

    /// What a declaration declares again: a name of this scope, or one that an earlier module exports.
    pub(super) fn earlier(&self, name: &str, linkage: Linkage) -> Option<Symbol> {
        let exported = || self.exports.get(name).filter(|_| self.is_exported(linkage)).map(|export| export.0);
        self.scopes.declared_here(name).or_else(exported)
    }

    fn is_exported(&self, linkage: Linkage) -> bool {
        linkage != Linkage::Private && self.scopes.depth() == 0
    }

    /// Notes a declaration, and returns the linkage of the definition that stood before it.
    pub(super) fn export(
        &mut self,
        name: &'a str,
        symbol: Symbol,
        linkage: Linkage,
        defines: bool,
    ) -> Linkage {
        if !self.is_exported(linkage) {
            return Linkage::Private;
        }
        let standing = &mut self.exports.entry(name).or_insert((symbol, Linkage::External)).1;
        let before = *standing;
        *standing = if defines && linkage > before { linkage } else { before };
        before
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
