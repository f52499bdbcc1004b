//! What names mean: nested scopes of registers, variables and functions.

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::Operand;
use crate::{FunctionId, Register, RegisterId, Type, VariableId};

/// A part of the text, unless `name<N>` has made it.
pub type Name<'a> = Cow<'a, str>;

#[derive(Clone, Copy)]
pub enum Symbol {
    /// A register, or the first of a vector's consecutive registers.
    Register {
        first: RegisterId,
        lanes: u32,
    },
    Variable(VariableId),
    Function(FunctionId),
    /// `.branchtargets`, by its place among [`Scopes::lists`].
    Labels(usize),
}

/// `%r<100>` declares a family of names. Its registers come into being when they are first named, so a
/// declaration of billions costs nothing.
struct Family {
    ty: Type,
    lanes: u32,
    count: u64,
    named: FxHashMap<u64, Symbol>,
}

/// The meanings of one kind of name, innermost last, each with the depth of its scope.
struct Bindings<'a, T> {
    by_name: FxHashMap<Name<'a>, Vec<(usize, T)>>,
    declared: Vec<(usize, Name<'a>)>,
}

impl<T> Default for Bindings<'_, T> {
    fn default() -> Self {
        Bindings { by_name: FxHashMap::default(), declared: Vec::new() }
    }
}

impl<'a, T> Bindings<'a, T> {
    fn bind(&mut self, name: Name<'a>, depth: usize, meaning: T) {
        self.by_name.entry(name.clone()).or_default().push((depth, meaning));
        self.declared.push((depth, name));
    }

    fn forget_deeper_than(&mut self, depth: usize) {
        while let Some((_, name)) = self.declared.pop_if(|(declared_at, _)| *declared_at > depth) {
            self.by_name.get_mut(&name).and_then(Vec::pop);
        }
    }
}

#[derive(Default)]
pub struct Scopes<'a> {
    /// Zero at module scope.
    depth: usize,
    symbols: Bindings<'a, Symbol>,
    families: Bindings<'a, Family>,
    pub lists: Vec<Vec<Operand>>,
}

pub type Registers = PrimaryMap<RegisterId, Register>;

impl<'a> Scopes<'a> {
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Enters a scope, or leaves some.
    pub fn set_depth(&mut self, depth: usize) {
        self.depth = depth;
        self.symbols.forget_deeper_than(depth);
        self.families.forget_deeper_than(depth);
    }

    /// What the innermost scope itself has declared under this name.
    pub fn declared_here(&self, name: &str) -> Option<Symbol> {
        let &(depth, symbol) = self.symbols.by_name.get(name)?.last()?;
        (depth == self.depth).then_some(symbol)
    }

    pub fn declare(&mut self, name: impl Into<Name<'a>>, symbol: Symbol) {
        self.symbols.bind(name.into(), self.depth, symbol);
    }

    /// Gives a meaning, for the rest of the module, to a name that has none.
    pub fn declare_implicitly(&mut self, name: &'a str, symbol: Symbol) {
        self.symbols.by_name.insert(name.into(), vec![(0, symbol)]);
    }

    pub fn new_list(&mut self, labels: Vec<Operand>) -> usize {
        self.lists.push(labels);
        self.lists.len() - 1
    }

    pub fn declare_family(&mut self, prefix: &'a str, ty: Type, lanes: u32, count: u64) {
        self.families.bind(
            prefix.into(),
            self.depth,
            Family { ty, lanes, count, named: FxHashMap::default() },
        );
    }

    pub fn find(&mut self, name: &'a str, registers: &mut Registers) -> Option<Symbol> {
        let plain = self.symbols.by_name.get(name).and_then(|meanings| meanings.last()).copied();
        // `%r10` may be number 10 of `%r` or number 0 of `%r1`.
        let digits = name.bytes().rev().take(20).take_while(u8::is_ascii_digit).count();
        let member = (1..=digits)
            .filter_map(|length| {
                let (prefix, number) = name.split_at(name.len() - length);
                let index: u64 = number.parse().ok().filter(|_| length == 1 || !number.starts_with('0'))?;
                let families = self.families.by_name.get(prefix)?;
                let which = families.iter().rposition(|(_, family)| index < family.count)?;
                Some((families[which].0, prefix, which, index))
            })
            .max_by_key(|&(depth, ..)| depth);
        match member {
            Some((depth, prefix, which, index))
                if plain.is_none_or(|(plain_depth, _)| plain_depth < depth) =>
            {
                let Family { ty, lanes, named, .. } = &mut self.families.by_name.get_mut(prefix)?[which].1;
                Some(*named.entry(index).or_insert_with(|| new_register(registers, *ty, *lanes, depth)))
            }
            _ => plain.map(|(_, symbol)| symbol),
        }
    }
}

/// A register of 128 bits is a vector of its halves.
pub fn new_register(registers: &mut Registers, ty: Type, lanes: u32, depth: usize) -> Symbol {
    let (ty, lanes) = if ty == Type::B128 { (Type::B64, 2 * lanes) } else { (ty, lanes) };
    let first = registers.next_key();
    for _ in 0..lanes {
        registers.push(Register { ty, module_scope: depth == 0 });
    }
    Symbol::Register { first, lanes }
}
