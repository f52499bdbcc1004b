//! Turns an opcode, its modifiers and its operands into a typed instruction.
//!
//! Each opcode has a function that takes the modifiers it knows, in any order, and then its operands in
//! turn. Whatever is left over is an error, so nothing that is written can be ignored by accident.

mod asynchronous;
mod bits;
mod bulk;
mod cluster;
mod compare;
mod control;
mod convert;
mod encoded;
mod float;
mod hints;
mod image;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod mixed;
mod narrow;
mod operands;
mod rules;
mod signalling;
mod sparsity;
mod table;
mod tensor_map;
mod tensor_memory;
mod video;
mod warp;
mod warpgroup;

use smallvec::{SmallVec, smallvec};

pub(super) use table::UNSUPPORTED_OPCODES;

use super::parse::{LabelMention, Operand};
use super::{Destination, Instruction, Keyword, Module, Op, Source, Type};
use crate::diagnostic::{Problem, Result, Span};

#[derive(Clone, Copy)]
pub struct Modifier<'a> {
    /// Without its dot.
    pub name: &'a str,
    pub span: Span,
}

type Decode = fn(&mut Decoder) -> Result<Op>;

pub struct Decoder<'a> {
    module: &'a Module,
    text: &'a str,
    /// The opcode with its modifiers.
    span: Span,
    modifiers: Vec<Modifier<'a>>,
    operands: std::vec::IntoIter<Operand>,
    label_mentions: &'a mut Vec<LabelMention>,
    /// Whether a register may be wider than its operand's type, as for `ld`, `st` and `cvt`.
    wide_registers: bool,
    /// The elements of a vector access that are `_`, and so are left out.
    skipped: Vec<usize>,
    results: SmallVec<[Destination; 1]>,
    sources: SmallVec<[Source; 3]>,
}

impl<'a> Decoder<'a> {
    pub fn for_opcode(opcode: &str, span: Span) -> Result<Decode> {
        table::find(opcode).ok_or_else(|| {
            if let Some((_, reason)) = UNSUPPORTED_OPCODES.iter().find(|refused| refused.0 == opcode) {
                Problem::unsupported(span, format_args!("the instruction `{opcode}`")).help(*reason)
            } else {
                Problem::invalid(span, format!("unknown instruction `{opcode}`"))
            }
        })
    }

    pub fn new(
        module: &'a Module,
        text: &'a str,
        span: Span,
        modifiers: Vec<Modifier<'a>>,
        operands: Vec<Operand>,
        label_mentions: &'a mut Vec<LabelMention>,
    ) -> Self {
        let operands = operands.into_iter();
        let results = SmallVec::new();
        let sources = SmallVec::new();
        Decoder {
            module,
            text,
            span,
            modifiers,
            operands,
            label_mentions,
            wide_registers: false,
            skipped: Vec::new(),
            results,
            sources,
        }
    }

    /// Gives one instruction, or one for each element of a vector access that has gaps.
    pub fn run(mut self, decode: Decode, guard: Option<Operand>) -> Result<SmallVec<[Instruction; 1]>> {
        let guard = guard.map(|guard| self.typed_source(&guard, Type::Pred)).transpose()?;
        rules::check_modifiers(&self)?;
        let op = decode(&mut self)?;
        self.check_modifiers()?;
        if let Some(extra) = self.operands.next() {
            return Err(Problem::invalid(extra.span, format!("too many operands for `{}`", self.spelling())));
        }
        rules::check_registers(&self, op)?;
        let whole = Instruction { guard, op, results: self.results, sources: self.sources, span: self.span };
        Ok(if self.skipped.is_empty() { smallvec![whole] } else { memory::split(&whole, &self.skipped) })
    }

    fn spelling(&self) -> &'a str {
        &self.text[self.span.range()]
    }

    fn opcode(&self) -> &'a str {
        self.spelling().split('.').next().unwrap_or_default().trim_end()
    }

    /// Takes the first modifier to which `meaning` gives one.
    fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, found) =
            self.modifiers.iter().enumerate().find_map(|(i, m)| Some((i, meaning(m.name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    /// Whether a modifier is there, without taking it.
    fn has(&self, name: &str) -> bool {
        self.modifiers.iter().any(|modifier| modifier.name == name)
    }

    fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[(name, ())]).is_some()
    }

    fn require(&mut self, name: &str) -> Result<()> {
        if self.flag(name) { Ok(()) } else { Err(self.missing(&format!("`.{name}`"))) }
    }

    fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|name| choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1))
    }

    fn keyword<K: Keyword>(&mut self) -> Option<K> {
        self.take(K::from_name)
    }

    /// The next type, without taking it.
    fn peek_type(&self) -> Option<Type> {
        self.modifiers.iter().find_map(|modifier| Type::from_name(modifier.name))
    }

    /// Takes the next type, which must be one of those `allowed`. Types alone keep their order.
    fn ty(&mut self, allowed: &[Type]) -> Result<Type> {
        let Some(index) = self.modifiers.iter().position(|modifier| Type::from_name(modifier.name).is_some())
        else {
            return Err(self
                .modifiers
                .last()
                .map_or_else(|| self.missing("a type"), |last| self.misplaced(last)));
        };
        let modifier = self.modifiers.remove(index);
        let found = Type::from_name(modifier.name).filter(|ty| allowed.contains(ty));
        found.map(|ty| self.mapped(ty)).ok_or_else(|| {
            let names: Vec<_> = allowed.iter().map(|ty| format!(".{}", ty.name())).collect();
            self.misplaced(&modifier).help(format!("it takes {}", names.join(" ")))
        })
    }

    /// Under `map_f64_to_f32`, a double is a float in the low half of its register or its memory.
    fn mapped(&mut self, ty: Type) -> Type {
        let only_moves = matches!(self.opcode(), "ld" | "ldu" | "st" | "mov");
        if ty != Type::F64 || !self.module.header.map_f64_to_f32 || only_moves {
            return ty;
        }
        self.wide_registers = true;
        Type::F32
    }

    /// The error for a modifier that is required and absent. If a stray one stands in its place, that is named.
    fn missing(&self, what: &str) -> Problem {
        match self.modifiers.iter().find(|modifier| Type::from_name(modifier.name).is_none()) {
            Some(stray) => self.misplaced(stray).help(format!("it needs {what}")),
            None => Problem::invalid(self.span, format!("`{}` needs {what}", self.spelling())),
        }
    }

    fn misplaced(&self, modifier: &Modifier) -> Problem {
        let message = format!("unknown or misplaced modifier `.{}` in `{}`", modifier.name, self.spelling());
        Problem::invalid(modifier.span, message)
    }

    fn mismatched_types(&self) -> Problem {
        Problem::invalid(self.span, format!("the types of `{}` do not go together", self.spelling()))
    }

    fn check_modifiers(&self) -> Result<()> {
        self.modifiers.first().map_or(Ok(()), |stray| Err(self.misplaced(stray)))
    }

    fn unsupported(&self) -> Problem {
        Problem::unsupported(self.span, format_args!("`{}`", self.spelling()))
    }
}

const INTEGERS: [Type; 6] = [Type::U16, Type::U32, Type::U64, Type::S16, Type::S32, Type::S64];
const WORDS: [Type; 4] = [Type::U32, Type::U64, Type::S32, Type::S64];

/// What `selp`, `slct` and comparisons take.
const SCALARS: [Type; 11] = {
    use Type::*;
    [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64]
};
