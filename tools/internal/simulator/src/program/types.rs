//! A module's types, as the scalars that they are made of.

use std::rc::Rc;
use std::sync::Arc;

use rspirv::spirv::Word;

use super::{Layout, Space};

pub enum Type {
    Void,
    /// A Boolean has one bit.
    Scalar {
        bits: u8,
        is_float: bool,
    },
    /// A vector or an array. A runtime array has the length 0.
    Repeated {
        element: Rc<Type>,
        length: u32,
        stride: u32,
    },
    Struct(Vec<Member>),
    /// It names its pointee by id, since that may be defined later.
    Pointer {
        space: Space,
        pointee: Word,
        stride: Option<u32>,
    },
    /// A cooperative matrix. To one invocation, it is the array of the components that it holds.
    Matrix {
        layout: Arc<Layout>,
        held: Rc<Type>,
    },
}

#[derive(Clone)]
pub struct Member {
    pub offset: u32,
    pub ty: Rc<Type>,
    pub qualifier: Option<Qualifier>,
}

/// What a decoration says of the memory behind a variable or a member.
#[derive(Clone, Copy)]
pub enum Qualifier {
    NonWritable,
    Coherent,
}

/// One scalar of a value in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub offset: u32,
    pub bits: u8,
    /// Whether it lies in a member that is `Coherent`.
    pub is_coherent: bool,
}

impl Leaf {
    pub fn bytes(self) -> u8 {
        self.bits.div_ceil(8)
    }
}

impl Type {
    /// Itself, or a composite's first scalar.
    fn first(&self) -> &Type {
        match self {
            Type::Void | Type::Scalar { .. } | Type::Pointer { .. } => self,
            Type::Repeated { element: inner, .. } | Type::Matrix { held: inner, .. } => inner.first(),
            Type::Struct(members) => members.first().map_or(&Type::Void, |member| member.ty.first()),
        }
    }

    /// The width of its first scalar.
    pub fn bits(&self) -> u8 {
        match self.first() {
            Type::Scalar { bits, .. } => *bits,
            Type::Pointer { .. } => 64,
            _ => 0,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.first(), Type::Scalar { is_float: true, .. })
    }

    pub fn layout(&self) -> Option<&Arc<Layout>> {
        if let Type::Matrix { layout, .. } = self { Some(layout) } else { None }
    }

    pub fn bytes(&self) -> u32 {
        match self {
            Type::Void | Type::Scalar { .. } | Type::Pointer { .. } => self.bits().div_ceil(8).into(),
            Type::Repeated { length, stride, .. } => length.saturating_mul(*stride),
            Type::Struct(members) => {
                members.iter().map(|member| member.offset + member.ty.bytes()).max().unwrap_or(0)
            }
            Type::Matrix { held, .. } => held.bytes(),
        }
    }

    pub fn scalars(&self) -> usize {
        match self {
            Type::Void => 0,
            Type::Scalar { .. } | Type::Pointer { .. } => 1,
            Type::Repeated { element, length, .. } => *length as usize * element.scalars(),
            Type::Struct(members) => members.iter().map(|member| member.ty.scalars()).sum(),
            Type::Matrix { held, .. } => held.scalars(),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let inside = |start: u32, part: &Type| {
            part.leaves().into_iter().map(move |leaf| Leaf { offset: start + leaf.offset, ..leaf })
        };
        match self {
            Type::Void => Vec::new(),
            Type::Scalar { .. } | Type::Pointer { .. } => {
                vec![Leaf { offset: 0, bits: self.bits(), is_coherent: false }]
            }
            Type::Repeated { element, length, stride } => {
                (0..*length).flat_map(|index| inside(index * stride, element)).collect()
            }
            Type::Struct(members) => {
                let of_member = |member: &Member| {
                    let is_coherent = matches!(member.qualifier, Some(Qualifier::Coherent));
                    let leaves = inside(member.offset, &member.ty);
                    leaves.map(move |leaf| Leaf { is_coherent: is_coherent || leaf.is_coherent, ..leaf })
                };
                members.iter().flat_map(of_member).collect()
            }
            Type::Matrix { held, .. } => held.leaves(),
        }
    }

    /// A composite's part, and the number of scalars before it.
    pub fn part(&self, index: usize) -> (usize, Rc<Type>) {
        match self {
            Type::Repeated { element, length, .. } if index < *length as usize => {
                (index * element.scalars(), element.clone())
            }
            Type::Struct(members) => {
                (members[..index].iter().map(|member| member.ty.scalars()).sum(), members[index].ty.clone())
            }
            Type::Matrix { held, .. } => held.part(index),
            _ => crate::stop::stop(format_args!("the module takes part {index} of what has no such part")),
        }
    }
}
