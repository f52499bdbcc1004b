//! The arguments of calls that are not one register or one variable of a known size: vectors, and open arrays.
//!
//! The manual's section is "Function Declarations and Definitions".

use super::helpers::{read, unguarded, written};
use super::{Operand, OperandKind, Parser};
use crate::diagnostic::Span;
use crate::{
    Access, Instruction, Module, Op, Order, Parameter, RegisterId, Scope, Source, SourceKind, Space, Type,
    Variable, VariableId, VariableKind,
};

const WHOLE: Access =
    Access { space: Some(Space::Param), offset: 0, order: Order::Weak, scope: Scope::Device };

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Argument,
    Result,
}

impl Parser<'_> {
    /// Gives a call's lists an item for each of the callee's parameters and results, of which a vector register has
    /// one for each lane. What does not fit is left for the decoder to report.
    pub(super) fn match_vectors(&mut self, operands: &mut [Operand]) {
        let callee = operands.iter().find_map(|operand| match operand.kind {
            OperandKind::Function(id) => Some(&self.module.functions[id]),
            _ => None,
        });
        let (results, parameters) =
            callee.map(|callee| (callee.results.clone(), callee.parameters.clone())).unwrap_or_default();
        for (position, operand) in operands.iter_mut().enumerate() {
            let OperandKind::List(items) = &mut operand.kind else { continue };
            let (direction, formals) = if position == 0 {
                (Direction::Result, &results)
            } else {
                (Direction::Argument, &parameters)
            };
            for actual in std::mem::take(items) {
                let formal = formals.get(items.len()).copied();
                items.extend(self.matched(actual, formal, direction));
            }
        }
    }

    fn matched(&mut self, actual: Operand, formal: Option<Parameter>, direction: Direction) -> Vec<Operand> {
        let span = actual.span;
        let converted = match (&actual.kind, formal) {
            (OperandKind::Vector(items), Some(Parameter::Variable(formal))) => {
                self.through_variable(items, formal, direction, span)
            }
            (OperandKind::Vector(items), _) => Some(items.clone()),
            (&OperandKind::Variable(id, 0), Some(Parameter::Register(formal))) => {
                self.through_registers(id, formal, direction, span)
            }
            _ => None,
        };
        converted.unwrap_or_else(|| vec![actual])
    }

    /// For registers that are passed as a `.param` vector.
    fn through_variable(
        &mut self,
        items: &[Operand],
        formal: VariableId,
        direction: Direction,
        span: Span,
    ) -> Option<Vec<Operand>> {
        let Variable { kind, size, align, .. } = self.module.variables[formal];
        let ty =
            lane_type(&self.module.variables[formal]).filter(|ty| ty.bytes() * items.len() as u64 == size)?;
        let register = |item: &Operand| match item.kind {
            OperandKind::Register(id) if self.module.registers[id].ty.bits() == ty.bits() => Some(id),
            _ => None,
        };
        let registers: Vec<_> = items.iter().map(register).collect::<Option<_>>()?;
        let name = &self.cursor.text[span.range()];
        let variable =
            Variable { size, align, owner: self.current, ..Variable::new(name, span, Space::Param, kind) };
        let id = self.module.variables.push(variable);
        match direction {
            Direction::Argument => self.helpers.before.push(store(id, ty, &registers, span)),
            Direction::Result => self.helpers.after.push(load(id, ty, &registers, span)),
        }
        Some(vec![Operand { kind: OperandKind::Variable(id, 0), span }])
    }

    /// For a `.param` vector that is passed as registers.
    fn through_registers(
        &mut self,
        id: VariableId,
        formal: RegisterId,
        direction: Direction,
        span: Span,
    ) -> Option<Vec<Operand>> {
        let variable = &self.module.variables[id];
        let ty = lane_type(variable).filter(|ty| ty.bits() == self.module.registers[formal].ty.bits())?;
        let registers: Vec<_> = (0..variable.size / ty.bytes()).map(|_| self.temporary(ty)).collect();
        match direction {
            Direction::Argument => self.helpers.before.push(load(id, ty, &registers, span)),
            Direction::Result => self.helpers.after.push(store(id, ty, &registers, span)),
        }
        Some(registers.into_iter().map(|id| Operand { kind: OperandKind::Register(id), span }).collect())
    }
}

/// The type of the registers for a `.param` variable that is one vector, or has 128 bits.
fn lane_type(variable: &Variable) -> Option<Type> {
    let VariableKind::Data { element, stride, .. } = variable.kind else { return None };
    let ty = Type::of_bits(element.bits().min(64))?;
    (variable.space == Space::Param && variable.size == stride && stride > ty.bytes()).then_some(ty)
}

fn address(id: VariableId) -> Source {
    Source { ty: Type::U64, kind: SourceKind::Variable(id, 0) }
}

fn load(id: VariableId, ty: Type, registers: &[RegisterId], span: Span) -> Instruction {
    let results: Vec<_> = registers.iter().map(|&register| written(ty, register)).collect();
    unguarded(Op::Load(WHOLE), &results, &[address(id)], span)
}

fn store(id: VariableId, ty: Type, registers: &[RegisterId], span: Span) -> Instruction {
    let values = registers.iter().map(|&register| read(ty, register));
    let sources: Vec<_> = std::iter::once(address(id)).chain(values).collect();
    unguarded(Op::Store(WHOLE), &[], &sources, span)
}

/// Gives each open array room for the most that a call passes, and for what its function reads at constant offsets.
pub fn size_open_arrays(module: &mut Module) {
    let open_array = |function: &crate::Function| match function.parameters.last() {
        Some(&Parameter::Variable(id)) if function.has_open_array && !function.is_kernel => Some(id),
        _ => None,
    };
    let has_open_array =
        |function: &crate::Function| function.body.is_some() && open_array(function).is_some();
    if !module.functions.values().any(has_open_array) {
        return;
    }
    let mut needs = Vec::new();
    for function in module.functions.values() {
        for instruction in function.instructions() {
            for (_, id) in module.callees(instruction) {
                let callee = &module.functions[id];
                let Some(array) = open_array(callee) else { continue };
                let passed = instruction.arguments().get(callee.parameters.len() - 1);
                needs.extend(passed.map(|&argument| (array, module.bits_of(argument) / 8)));
            }
            if let Op::Load(access) = instruction.op
                && let SourceKind::Variable(id, offset) = instruction.sources[0].kind
                && open_array(function) == Some(id)
            {
                let bytes: u64 = instruction.results.iter().map(|result| result.ty.bytes()).sum();
                let end = (offset.wrapping_add(access.offset) as u64).saturating_add(bytes);
                needs.push((id, end.min(ptxvk_abi::limits::PARAMETER_BYTES)));
            }
        }
    }
    for (array, bytes) in needs {
        let size = &mut module.variables[array].size;
        *size = bytes.max(*size);
    }
}
