//! Pointers: what they lead to, and access chains.

use std::rc::Rc;

use rspirv::dr::{self, Operand};
use rspirv::spirv::Op;

use super::decoder::{Decoder, id, result_id};
use super::types::{Qualifier, Type};
use super::{Instruction, Register, Space};
use crate::arithmetic::integer::IntegerOp;
use crate::stop::stop;

/// Vulkan lets a driver compute a chain's offset in 32 bits, so a runtime array ends there.
const CHAIN_BYTES: u64 = 1 << 32;

#[derive(Clone)]
pub struct Pointer {
    pub register: Register,
    pub space: Space,
    pub pointee: Rc<Type>,
    pub qualifier: Option<Qualifier>,
}

impl Decoder<'_> {
    pub fn pointer(&self, operand: &Operand) -> Pointer {
        let value = self.value(operand);
        let Type::Pointer { space, pointee, .. } = *value.ty else {
            stop("the module follows what is no pointer")
        };
        let qualifier =
            self.qualifiers.get(&id(operand)).copied().or_else(|| self.qualifier(id(operand), None));
        Pointer { register: value.registers[0], space, pointee: self.ty(pointee), qualifier }
    }

    /// A copy of a pointer leads to memory with the same decorations.
    pub fn copy_qualifier(&mut self, copy: &dr::Instruction) {
        let original = &copy.operands[0];
        if matches!(*self.value(original).ty, Type::Pointer { .. }) {
            let qualifier = self.pointer(original).qualifier;
            self.qualifiers.extend(qualifier.map(|qualifier| (result_id(copy), qualifier)));
        }
    }

    pub fn access_chain(&mut self, chain: &dr::Instruction) -> Register {
        let Pointer { mut register, mut pointee, mut qualifier, .. } = self.pointer(&chain.operands[0]);
        let mut indices = &chain.operands[1..];
        if chain.class.opcode == Op::PtrAccessChain {
            let Type::Pointer { stride: Some(stride), .. } = *self.value(&chain.operands[0]).ty else {
                stop("the base of OpPtrAccessChain has no ArrayStride")
            };
            register = self.element(register, &indices[0], stride, 0);
            indices = &indices[1..];
        }
        for index in indices {
            let composite = if let Type::Matrix { held, .. } = &*pointee { held } else { &pointee };
            (register, pointee) = match &**composite {
                &Type::Repeated { ref element, length, stride } => {
                    (self.element(register, index, stride, length), element.clone())
                }
                Type::Struct(members) => {
                    let member = &members[self.constant_value(index) as usize];
                    qualifier = qualifier.or(member.qualifier);
                    let offset = self.constant(member.offset.into());
                    (self.integer(IntegerOp::Add, 64, register, offset), member.ty.clone())
                }
                _ => stop("the module indexes what is no composite"),
            };
        }
        self.qualifiers.extend(qualifier.map(|qualifier| (result_id(chain), qualifier)));
        register
    }

    /// An index is signed, and a negative one leads nowhere.
    fn element(&mut self, array: Register, index: &Operand, stride: u32, length: u32) -> Register {
        let length = if length == 0 { CHAIN_BYTES / u64::from(stride) } else { length.into() };
        let length = length.min(1 << (self.value(index).ty.bits() - 1));
        let to = self.temporary();
        self.emit(Instruction::Element { to, array, index: self.scalar(index), stride, length });
        to
    }
}
