//! Instructions that the text does not hold, and that stand for part of one that it does.
//!
//! They leave every operand a register, a number or a name, so that nothing after the parser meets the rarer kinds.

use rustc_hash::FxHashSet;

use super::Parser;
use crate::diagnostic::Span;
use crate::{
    Conversion, Destination, DestinationKind, FloatMode, Instruction, IntegerOp, Op, Overflow, Product,
    Register, RegisterId, Source, SourceKind, Space, Type, VariableId,
};

#[derive(Default)]
pub struct Helpers {
    /// To go around the instruction that is being read.
    pub before: Vec<Instruction>,
    pub after: Vec<Instruction>,
    element_addresses: FxHashSet<RegisterId>,
}

impl Helpers {
    pub fn is_element_address(&self, id: RegisterId) -> bool {
        self.element_addresses.contains(&id)
    }
}

pub fn read(ty: Type, id: RegisterId) -> Source {
    Source { ty, kind: SourceKind::Register(id) }
}

pub fn written(ty: Type, id: RegisterId) -> Destination {
    Destination { ty, kind: DestinationKind::Register(id) }
}

pub fn unguarded(op: Op, results: &[Destination], sources: &[Source], span: Span) -> Instruction {
    Instruction { guard: None, op, results: results.into(), sources: sources.into(), span }
}

impl Parser<'_> {
    pub(super) fn temporary(&mut self, ty: Type) -> RegisterId {
        self.module.registers.push(Register { ty, module_scope: false })
    }

    /// A register that holds the address of `array[index + first]`, in the array's own space.
    pub(super) fn element_address(
        &mut self,
        array: VariableId,
        stride: u64,
        index: RegisterId,
        first: i64,
        span: Span,
    ) -> RegisterId {
        let is_wide = self.module.variables[array].space == Space::Global && self.module.address_bits != 32;
        let ty = if is_wide { Type::S64 } else { Type::S32 };
        // No array has 2^31 elements, so a word with its top bit set is negative, as `i` may be in `a[i+1]`.
        let declared = self.module.registers[index].ty;
        let index_type = if declared.bits() == 32 { Type::S32 } else { declared };
        let address = self.temporary(ty);
        self.helpers.element_addresses.insert(address);

        let conversion =
            Conversion { mode: FloatMode::default(), integral: false, ties_away: false, control: None };
        let result = [written(ty, address)];
        let terms = [
            read(ty, address),
            Source { ty, kind: SourceKind::Immediate(stride) },
            Source { ty, kind: SourceKind::Variable(array, first.wrapping_mul(stride as i64)) },
        ];
        let multiply_add = Op::Integer(IntegerOp::MultiplyAdd(Product::Low, Overflow::default()));
        self.helpers.before.push(unguarded(
            Op::Convert(conversion),
            &result,
            &[read(index_type, index)],
            span,
        ));
        self.helpers.before.push(unguarded(multiply_add, &result, &terms, span));
        address
    }
}
