//! A module's types, as the scalars that they are made of.

use std::rc::Rc;

use super::Space;

pub enum Type {
    Void,
    /// A Boolean has one bit.
    Scalar {
        bits: u8,
    },
    /// A vector or an array.
    Repeated {
        element: Rc<Type>,
        length: u32,
        stride: u32,
    },
    /// Each member with its offset.
    Struct(Vec<(u32, Rc<Type>)>),
    Pointer {
        space: Space,
        pointee: Rc<Type>,
    },
}

/// One scalar of a value in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u32,
    pub bits: u8,
}

impl Leaf {
    pub fn bytes(self) -> u8 {
        self.bits.div_ceil(8)
    }
}

impl Type {
    /// The width of a scalar or a pointer, or of a composite's first scalar.
    pub fn bits(&self) -> u8 {
        match self {
            Type::Void => 0,
            Type::Scalar { bits } => *bits,
            Type::Pointer { .. } => 64,
            Type::Repeated { element, .. } => element.bits(),
            Type::Struct(members) => members.first().map_or(0, |(_, member)| member.bits()),
        }
    }

    pub fn bytes(&self) -> u32 {
        match self {
            Type::Void | Type::Scalar { .. } | Type::Pointer { .. } => self.bits().div_ceil(8).into(),
            Type::Repeated { length, stride, .. } => length.saturating_mul(*stride),
            Type::Struct(members) => {
                members.iter().map(|(offset, member)| offset + member.bytes()).max().unwrap_or(0)
            }
        }
    }

    pub fn scalars(&self) -> usize {
        match self {
            Type::Void => 0,
            Type::Scalar { .. } | Type::Pointer { .. } => 1,
            Type::Repeated { element, length, .. } => *length as usize * element.scalars(),
            Type::Struct(members) => members.iter().map(|(_, member)| member.scalars()).sum(),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let inside = |start: u32, part: &Type| {
            part.leaves().into_iter().map(move |leaf| Leaf { offset: start + leaf.offset, ..leaf })
        };
        match self {
            Type::Void => Vec::new(),
            Type::Scalar { .. } | Type::Pointer { .. } => vec![Leaf { offset: 0, bits: self.bits() }],
            Type::Repeated { element, length, stride } => {
                (0..*length).flat_map(|index| inside(index * stride, element)).collect()
            }
            Type::Struct(members) => {
                members.iter().flat_map(|(offset, member)| inside(*offset, member)).collect()
            }
        }
    }

    /// A composite's part, and the number of scalars before it.
    pub fn part(&self, index: usize) -> (usize, Rc<Type>) {
        match self {
            Type::Repeated { element, .. } => (index * element.scalars(), element.clone()),
            Type::Struct(members) => {
                (members[..index].iter().map(|(_, member)| member.scalars()).sum(), members[index].1.clone())
            }
            _ => crate::stop::stop("the module indexes what is no composite"),
        }
    }
}
