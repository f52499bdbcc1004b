//! Where matrices and vectors lie, alone or in batches.

use crate::ptx::{Axis, Parameter, Type, Value};

/// The starts of the matrices or vectors of a batch. Distances are in bytes, and wrap.
#[derive(Clone, Copy, Debug)]
pub enum Batch {
    Strided {
        first: u64,
        stride: u64,
    },
    /// Each starts at an offset from an address in an array on the device.
    Listed {
        array: u64,
        offset: u64,
    },
}

/// What a kernel knows of a batch. Its blocks take the member that the grid's third axis gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BatchForm {
    Single,
    Strided,
    Listed,
}

impl Batch {
    pub fn single(address: u64) -> Batch {
        Batch::Strided { first: address, stride: 0 }
    }

    pub fn form(self, count: u32) -> BatchForm {
        match self {
            Batch::Strided { .. } if count == 1 => BatchForm::Single,
            Batch::Strided { .. } => BatchForm::Strided,
            Batch::Listed { .. } => BatchForm::Listed,
        }
    }

    /// The first argument of [`BatchForm::start`], for a launch that begins at a member.
    pub fn base(self, member: u32) -> u64 {
        match self {
            Batch::Strided { first, stride } => first.wrapping_add(stride.wrapping_mul(member.into())),
            Batch::Listed { array, .. } => {
                array.wrapping_add(u64::from(member) * u64::from(Type::U64.bytes()))
            }
        }
    }

    /// The second.
    pub fn distance(self) -> u64 {
        match self {
            Batch::Strided { stride, .. } => stride,
            Batch::Listed { offset, .. } => offset,
        }
    }

    /// With each start so many bytes later.
    pub fn moved(self, bytes: u64) -> Batch {
        match self {
            Batch::Strided { first, stride } => Batch::Strided { first: first.wrapping_add(bytes), stride },
            Batch::Listed { array, offset } => Batch::Listed { array, offset: offset.wrapping_add(bytes) },
        }
    }

    /// Whether the host can tell that every start is a multiple of this.
    pub fn is_aligned(self, bytes: u64) -> bool {
        match self {
            Batch::Strided { first, stride } => (first | stride).is_multiple_of(bytes),
            Batch::Listed { .. } => false,
        }
    }
}

impl BatchForm {
    /// Where the block's member starts.
    pub fn start<'w>(self, base: Parameter<'w>, distance: Parameter<'w>) -> Value<'w> {
        let base = base.read(Type::U64);
        let member = || base.writer.block(Axis::Z).to(Type::U64);
        match self {
            BatchForm::Single => base,
            BatchForm::Strided => base + member() * distance.read(Type::U64),
            BatchForm::Listed => {
                (base + member() * Type::U64.bytes()).load(Type::U64) + distance.read(Type::U64)
            }
        }
    }
}

/// Matrices whose elements are adjacent down each column, or along each row if they are transposed.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub ty: Type,
    pub batch: Batch,
    /// The bytes from one run of adjacent elements to the next.
    pub pitch: u64,
    pub is_transposed: bool,
}

impl Matrix {
    pub fn transposed(self) -> Matrix {
        Matrix { is_transposed: !self.is_transposed, ..self }
    }

    /// The bytes from an element to the one below it.
    pub fn row_step(self) -> u64 {
        if self.is_transposed { self.pitch } else { self.ty.bytes().into() }
    }

    /// The bytes from an element to the one on its right.
    pub fn column_step(self) -> u64 {
        self.transposed().row_step()
    }

    /// The part that starts at an element.
    pub fn at(self, row: u32, column: u32) -> Matrix {
        let down = self.row_step().wrapping_mul(row.into());
        let across = self.column_step().wrapping_mul(column.into());
        Matrix { batch: self.batch.moved(down).moved(across), ..self }
    }

    pub fn first_column(self) -> Vector {
        Vector { ty: self.ty, batch: self.batch, step: self.row_step() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Vector {
    pub ty: Type,
    pub batch: Batch,
    /// The bytes from one element to the next. It wraps, if the vector runs backwards.
    pub step: u64,
}
