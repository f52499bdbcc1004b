//! Operands as they are written, with their names resolved. The decoder gives them types.

use cranelift_entity::EntityRef;

use super::Parser;
use super::expression::Literal;
use super::scope::Symbol;
use crate::diagnostic::{Problem, Result, Span};
use crate::lexer::Kind;
use crate::{Axis, FunctionId, RegisterId, Space, Special, Type, Variable, VariableId, VariableKind};

#[derive(Clone)]
pub struct Operand {
    pub kind: OperandKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum OperandKind {
    Register(RegisterId),
    /// `!p`
    Negated(RegisterId),
    /// `-r.h1` in a video instruction, with its sign or its selector or both.
    Part {
        register: RegisterId,
        selector: Option<Span>,
        negated: bool,
    },
    Literal(Literal),
    Special(Special),
    /// `name`, `name + 4` or `name[1]`
    Variable(VariableId, i64),
    /// `name[register]`, with the register that holds its address.
    Element(VariableId, RegisterId),
    Function(FunctionId),
    /// One of the labels of `name<N>`.
    NumberedLabel(u64),
    /// A label, or a mistake.
    Undeclared,
    /// `_`
    Sink,
    /// `{a, b}`, or a vector register.
    Vector(Vec<Operand>),
    /// `a|b`
    Pair(Vec<Operand>),
    /// `(a, b)` in a call, or the labels of a `.branchtargets`.
    List(Vec<Operand>),
    /// `[a + 4]`, or `[texture, sampler, {x, y}]`.
    Address(Vec<Operand>, i64),
}

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let start = self.cursor.span();
        let kind = if self.cursor.eat("[") {
            let mut parts = vec![self.simple_operand()?];
            let offset = self.cursor.offset()?;
            while self.cursor.eat(",") {
                parts.push(self.vector_or_simple_operand()?);
            }
            self.cursor.expect("]")?;
            // There is one device, so every address is the same on all.
            self.cursor.eat(".unified");
            OperandKind::Address(parts, offset)
        } else {
            let first = self.vector_or_simple_operand()?;
            if !self.cursor.eat("|") {
                return Ok(first);
            }
            OperandKind::Pair(vec![first, self.simple_operand()?])
        };
        Ok(Operand { kind, span: self.cursor.since(start) })
    }

    pub(super) fn argument_list(&mut self) -> Result<Operand> {
        self.enclosed(")", OperandKind::List, Self::vector_or_simple_operand)
    }

    fn vector_or_simple_operand(&mut self) -> Result<Operand> {
        if self.cursor.peek() == "{" {
            self.enclosed("}", OperandKind::Vector, Self::simple_operand)
        } else {
            self.simple_operand()
        }
    }

    fn enclosed(
        &mut self,
        closing: &str,
        kind: fn(Vec<Operand>) -> OperandKind,
        item: fn(&mut Self) -> Result<Operand>,
    ) -> Result<Operand> {
        let start = self.cursor.span();
        self.cursor.advance();
        let mut items = Vec::new();
        while !self.cursor.eat(closing) {
            if !items.is_empty() && !self.cursor.eat(",") {
                return Err(self.cursor.unexpected(&format!("`,` or `{closing}`")));
            }
            items.push(item(self)?);
        }
        Ok(Operand { kind: kind(items), span: self.cursor.since(start) })
    }

    pub(super) fn simple_operand(&mut self) -> Result<Operand> {
        let start = self.cursor.span();
        let negated = self.cursor.ahead(1).kind == Kind::Name && self.cursor.eat("!");
        let minus = self.cursor.ahead(1).kind == Kind::Name
            && self.cursor.text_ahead(1) != "WARP_SZ"
            && self.cursor.eat("-");
        let kind = if self.cursor.at_identifier() {
            self.named_operand()?
        } else {
            OperandKind::Literal(self.cursor.expression()?)
        };
        let selector =
            (matches!(kind, OperandKind::Register(_)) && self.cursor.kind() == Kind::Dotted).then(|| {
                let span = self.cursor.span();
                self.cursor.advance();
                span
            });
        let span = self.cursor.since(start);
        match kind {
            OperandKind::Register(register) if !negated && (minus || selector.is_some()) => {
                Ok(Operand { kind: OperandKind::Part { register, selector, negated: minus }, span })
            }
            _ if minus || selector.is_some() => Err(Problem::invalid(span, "this is not an operand")),
            OperandKind::Register(register) if negated => {
                Ok(Operand { kind: OperandKind::Negated(register), span })
            }
            _ if negated => Err(Problem::invalid(span, "`!` needs a declared predicate register")),
            kind => Ok(Operand { kind, span }),
        }
    }

    fn named_operand(&mut self) -> Result<OperandKind> {
        let span = self.cursor.span();
        let name = self.cursor.advance();
        Ok(match self.scopes.find(name, &mut self.module.registers) {
            _ if name == "_" => OperandKind::Sink,
            Some(Symbol::Register { first, lanes: 1 }) => OperandKind::Register(first),
            Some(Symbol::Register { first, lanes }) => {
                let lane = |index| OperandKind::Register(RegisterId::new(first.index() + index));
                match self.component(lanes as usize) {
                    Some(index) => lane(index),
                    None => OperandKind::Vector(
                        (0..lanes as usize).map(|i| Operand { kind: lane(i), span }).collect(),
                    ),
                }
            }
            Some(Symbol::Variable(id)) => self.part_of_variable(id, span)?,
            Some(Symbol::Function(id)) => OperandKind::Function(id),
            Some(Symbol::Labels(list)) => OperandKind::List(self.scopes.lists[list].clone()),
            None if matches!(name, "%perctamemoryoffset" | "%perctamemorysize") => {
                let problem = Problem::unsupported(span, format_args!("the special register `{name}`"));
                return Err(problem.help("no launch sets global memory aside for each block"));
            }
            None => {
                let component = self.component(4);
                let special = |axis| Special::find(name, axis).map(OperandKind::Special);
                let axes = [Axis::X, Axis::Y, Axis::Z];
                // The fourth component of `%tid` and its like is always zero.
                let lane = |index: usize| match axes.get(index) {
                    Some(&axis) => special(Some(axis)),
                    None => special(Some(Axis::X)).map(|_| OperandKind::Literal(Literal::signed(0))),
                };
                let whole =
                    || (0..4).map(|index| Some(Operand { kind: lane(index)?, span })).collect::<Option<_>>();
                let found = component
                    .map_or_else(|| special(None).or_else(|| whole().map(OperandKind::Vector)), lane);

                found.unwrap_or(OperandKind::Undeclared)
            }
        })
    }

    /// Reads the `.x` or `.r` that picks one of a vector's `lanes`.
    fn component(&mut self, lanes: usize) -> Option<usize> {
        let names = [[".x", ".r"], [".y", ".g"], [".z", ".b"], [".w", ".a"]];
        let index = names.iter().take(lanes).position(|names| names.contains(&self.cursor.peek()))?;
        self.cursor.advance();
        Some(index)
    }

    /// Reads what may follow a variable's name: an index, which counts elements, and an offset in bytes.
    fn part_of_variable(&mut self, id: VariableId, span: Span) -> Result<OperandKind> {
        let mut offset = 0;
        if let VariableKind::Data { stride, .. } = self.module.variables[id].kind
            && self.cursor.eat("[")
        {
            if self.cursor.at_identifier() {
                let index = self.index_register()?;
                let first = self.cursor.offset()?;
                self.cursor.expect("]")?;
                return Ok(OperandKind::Element(id, self.element_address(id, stride, index, first, span)));
            }
            offset = self.cursor.integer()?.wrapping_mul(stride as i64);
            self.cursor.expect("]")?;
        }
        Ok(OperandKind::Variable(id, offset.wrapping_add(self.cursor.offset()?)))
    }

    fn index_register(&mut self) -> Result<RegisterId> {
        use Type::*;
        let span = self.cursor.span();
        let register = match self.scopes.find(self.cursor.advance(), &mut self.module.registers) {
            Some(Symbol::Register { first, lanes: 1 }) => Some(first),
            Some(Symbol::Register { first, lanes }) => {
                self.component(lanes as usize).map(|lane| RegisterId::new(first.index() + lane))
            }
            _ => None,
        };
        let integers = [B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64];
        let register = register.filter(|&id| integers.contains(&self.module.registers[id].ty));
        register.ok_or_else(|| {
            Problem::invalid(span, "an index is a number, or a declared register of an integer type")
        })
    }

    /// NVIDIA's OpenCL compiler of 2009 reads samplers from constants that it never declares.
    pub(super) fn declare_external_constant(&mut self, operands: &mut [Operand]) {
        let header = self.module.header;
        if header.version.0 == 1
            && header.independent_textures
            && let Some(Operand { kind: OperandKind::Address(parts, 0), .. }) = operands.get_mut(1)
            && let [Operand { kind: kind @ OperandKind::Undeclared, span }] = &mut parts[..]
        {
            let name = &self.cursor.text[span.range()];
            let data = VariableKind::Data { element: Type::B32, aggregate: true, stride: 4 };
            // Large enough for the widest load.
            let variable = Variable { size: 16, align: 16, ..Variable::new(name, *span, Space::Const, data) };
            let id = self.module.variables.push(variable);
            self.scopes.declare_implicitly(name, Symbol::Variable(id));
            *kind = OperandKind::Variable(id, 0);
            let problem = Problem::warning(*span, format!("`{name}` is not declared"));
            self.module
                .problems
                .push(problem.help("it is taken as a constant that is zero unless the host sets it"));
        }
    }
}
