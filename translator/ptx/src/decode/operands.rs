//! Gives operands their types, and checks that they can have them.

use super::Decoder;
use crate::diagnostic::{Problem, Result, Span};
use crate::parse::{Operand, OperandKind};
use crate::{Destination, DestinationKind, Keyword, RegisterId, Source, SourceKind, Space, Special, Type};

impl Decoder<'_> {
    /// The next operand. All modifiers must have been taken: a stray one may be why operands do not fit.
    pub(super) fn next(&mut self) -> Result<Operand> {
        self.check_modifiers()?;
        let missing = || {
            Problem::invalid(self.span, format!("too few operands for `{}`", &self.text[self.span.range()]))
        };
        self.operands.next().ok_or_else(missing)
    }

    /// Takes one result and then a source of each of the given types.
    pub(super) fn signature(&mut self, result: Type, sources: &[Type]) -> Result<()> {
        let operand = self.next()?;
        self.push_result(&operand, result)?;
        sources.iter().try_for_each(|&ty| self.source(ty))
    }

    pub(super) fn constant(&mut self, ty: Type, bits: u64) {
        self.sources.push(Source { ty, kind: SourceKind::Immediate(bits) });
    }

    /// Takes a source that may be left out.
    pub(super) fn source_or(&mut self, ty: Type, default: u64) -> Result<()> {
        if self.operands.len() > 0 {
            return self.source(ty);
        }
        self.constant(ty, default);
        Ok(())
    }

    /// Takes an operand that must be a number.
    pub(super) fn immediate(&mut self, is_allowed: impl Fn(u64) -> bool, what: &str) -> Result<u64> {
        let operand = self.next()?;
        match self.typed_source(&operand, Type::U32)?.kind {
            SourceKind::Immediate(number) if is_allowed(number) => Ok(number),
            _ => Err(self.expected(&operand, what)),
        }
    }

    /// Takes `count` results in braces, and the predicate of `d|p` if `may_pair` and it is there.
    pub(super) fn results(&mut self, ty: Type, count: usize, may_pair: bool) -> Result<()> {
        let operand = self.next()?;
        let (first, second) = match &operand.kind {
            OperandKind::Pair(pair) if may_pair => (&pair[0], pair.get(1)),
            _ => (&operand, None),
        };
        let (items, item_type) = self.lanes(first, ty, count)?;
        if item_type != ty {
            return Err(self.expected(first, "one register"));
        }
        items.iter().try_for_each(|item| self.push_result(item, ty))?;
        second.map_or(Ok(()), |predicate| self.push_result(predicate, Type::Pred))
    }

    /// Takes `count` sources in braces.
    pub(super) fn vector(&mut self, ty: Type, count: usize) -> Result<()> {
        let operand = self.next()?;
        let (items, item_type) = self.lanes(&operand, ty, count)?;
        if item_type != ty {
            return Err(self.expected(&operand, "one value"));
        }
        items.iter().try_for_each(|item| self.push_source(item, ty))
    }

    pub(super) fn source(&mut self, ty: Type) -> Result<()> {
        let operand = self.next()?;
        self.push_source(&operand, ty)
    }

    pub(super) fn push_source(&mut self, operand: &Operand, ty: Type) -> Result<()> {
        self.sources.push(self.typed_source(operand, ty)?);
        Ok(())
    }

    pub(super) fn typed_source(&self, operand: &Operand, ty: Type) -> Result<Source> {
        self.refuse_truncated(operand, ty, 1)?;
        let kind = match operand.kind {
            OperandKind::Register(register) => {
                SourceKind::Register(self.fitting(register, ty, operand.span)?)
            }
            OperandKind::Negated(register) if ty == Type::Pred => {
                SourceKind::Negated(self.fitting(register, ty, operand.span)?)
            }
            OperandKind::Literal(literal) => {
                let is_mapped = ty == Type::F64 && self.module.header.map_f64_to_f32;
                SourceKind::Immediate(literal.bits(if is_mapped { Type::F32 } else { ty }, operand.span)?)
            }
            OperandKind::Special(Special::Fixed(bits)) => SourceKind::Immediate(bits.into()),
            OperandKind::Special(special @ Special::Cluster(crate::ClusterRegister::IsExplicit)) => {
                SourceKind::Special(special)
            }
            OperandKind::Special(special) if ty.bits() >= 16 => SourceKind::Special(special),
            OperandKind::Variable(id, offset) if ty.bits() >= 32 => SourceKind::Variable(id, offset),
            OperandKind::Element(_, address) if ty.bits() >= 32 => SourceKind::Register(address),
            OperandKind::Function(function) if ty.bits() >= 32 => SourceKind::Immediate(function.address()),
            OperandKind::Vector(ref items) if items.len() == 1 => return self.typed_source(&items[0], ty),
            _ => return Err(self.expected(operand, &format!("a `.{}` value", ty.name()))),
        };
        Ok(Source { ty, kind })
    }

    pub(super) fn push_result(&mut self, operand: &Operand, ty: Type) -> Result<()> {
        self.refuse_truncated(operand, ty, 1)?;
        let kind = match operand.kind {
            OperandKind::Register(register) => {
                DestinationKind::Register(self.fitting(register, ty, operand.span)?)
            }
            OperandKind::Sink => DestinationKind::Sink,
            OperandKind::Vector(ref items) if items.len() == 1 => return self.push_result(&items[0], ty),
            _ => return Err(self.expected(operand, "a register")),
        };
        self.results.push(Destination { ty, kind });
        Ok(())
    }

    fn fitting(&self, register: RegisterId, ty: Type, span: Span) -> Result<RegisterId> {
        let declared = self.module.registers[register].ty;
        let is_wider = self.wide_registers && ty != Type::Pred && (ty.bits()..=64).contains(&declared.bits());
        if declared.bits() == ty.bits() || is_wider {
            return Ok(register);
        }
        let name = &self.text[span.range()];
        let spelling = self.spelling();
        let message =
            format!("`{name}` is `.{}`, but `{spelling}` needs `.{}` here", declared.name(), ty.name());
        Err(Problem::invalid(span, message))
    }

    /// The parts of a vector operand and the type of each, for an instruction on `lanes` values of `ty`.
    /// One value may also be written as its two or four pieces, lowest first.
    pub(super) fn lanes<'o>(
        &self,
        operand: &'o Operand,
        ty: Type,
        lanes: usize,
    ) -> Result<(&'o [Operand], Type)> {
        let items = match &operand.kind {
            OperandKind::Vector(items) => items,
            _ => std::slice::from_ref(operand),
        };
        self.refuse_truncated(operand, ty, lanes)?;
        let piece = match (lanes, items.len()) {
            (wanted, written) if wanted == written && ty != Type::B128 => Some(ty),
            (1, pieces @ (2 | 4)) => Type::of_bits(ty.bits() / pieces as u32),
            _ => None,
        };
        Ok((items, piece.ok_or_else(|| self.expected(operand, &format!("{lanes} values")))?))
    }

    /// A register of 128 bits is held as its halves, which must not be taken for the pieces of a narrower value.
    fn refuse_truncated(&self, operand: &Operand, ty: Type, lanes: usize) -> Result<()> {
        if let OperandKind::Vector(items) = &operand.kind
            && let [Operand { kind: OperandKind::Register(low), .. }, _] = items[..]
            && self.module.registers[low].ty.bits() == 64
            && self.wide_registers
            && lanes == 1
            && ty != Type::B128
        {
            let what = format_args!("a register of 128 bits in `{}`", self.spelling());
            return Err(Problem::unsupported(operand.span, what).help("split or join it with `mov.b128`"));
        }
        Ok(())
    }

    /// Takes `[base + offset]` as the next source. Returns the space of the access and the offset.
    pub(super) fn address(&mut self, space: Option<Space>) -> Result<(Option<Space>, i64)> {
        let operand = self.next()?;
        let (base, offset) = match &operand.kind {
            OperandKind::Address(parts, offset) if parts.len() == 1 => (&parts[0], *offset),
            OperandKind::Variable(..) | OperandKind::Element(..) => (&operand, 0),
            _ => return Err(self.expected(&operand, "an address in `[ ]`")),
        };
        self.push_source(base, self.address_type(base))?;
        let (OperandKind::Variable(id, _) | OperandKind::Element(id, _)) = base.kind else {
            return Ok((space, offset));
        };
        let variable = &self.module.variables[id];
        let is_in_cluster = (space, variable.space) == (Some(Space::Cluster), Space::Shared);
        if !is_in_cluster && space.is_some_and(|space| space != variable.space) {
            let name = &variable.name;
            let home = variable.space.name();
            let message = format!("`{name}` is in `.{home}`, which `{}` does not access", self.spelling());
            return Err(Problem::invalid(base.span, message));
        }
        Ok((Some(variable.space), offset))
    }

    /// Addresses and handles come in registers of either width.
    pub(super) fn address_type(&self, operand: &Operand) -> Type {
        match operand.kind {
            OperandKind::Register(register) | OperandKind::Element(_, register)
                if self.module.registers[register].ty.bits() <= 32 =>
            {
                Type::U32
            }
            _ => Type::U64,
        }
    }

    pub(super) fn expected(&self, operand: &Operand, what: &str) -> Problem {
        let text = &self.text[operand.span.range()];
        match operand.kind {
            OperandKind::Undeclared => Problem::invalid(operand.span, format!("`{text}` is not declared")),
            _ => Problem::invalid(operand.span, format!("`{}` needs {what} here", self.spelling())),
        }
    }
}
