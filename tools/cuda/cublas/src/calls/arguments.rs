//! Checks the sizes and layouts that calls are given, and turns them into the kernels' terms.

use abi::Raw;

use crate::declare::Int;
use crate::kernels::operand::{Batch, Matrix, Vector};
use crate::ptx::Type;
use crate::status::{Result, invalid, unsupported};
use crate::types::{DataType, Operation, element};

/// A side of a matrix, or the size of a batch.
pub fn size(name: &str, size: Int) -> Result<u32> {
    if size < 0 {
        return Err(invalid(format_args!("`{name}` is negative")));
    }
    i32::try_from(size)
        .map(i32::cast_unsigned)
        .map_err(|_| unsupported(format_args!("`{name}` of 2^31 or more")))
}

pub fn nonzero(name: &str, increment: Int) -> Result<Int> {
    if increment == 0 { Err(invalid(format_args!("`{name}` is zero"))) } else { Ok(increment) }
}

/// The one type that some arguments must have.
pub fn same_type(types: &[Raw<DataType>]) -> Result<Type> {
    if types.iter().any(|&ty| ty != types[0]) {
        return Err(unsupported(format_args!("mixing the types {types:?}")));
    }
    element(types[0])
}

/// The one type of the arguments that are `stored`. Those that are `computed` must have the type of its arithmetic.
pub fn float_type(stored: &[Raw<DataType>], computed: &[Raw<DataType>]) -> Result<Type> {
    let ty = same_type(stored)?;
    if !ty.is_float() {
        return Err(unsupported(format_args!("a vector of {ty}")));
    }
    match computed.iter().find(|&&other| element(other).ok() != Some(ty.arithmetic())) {
        Some(other) => Err(unsupported(format_args!("computing in {other:?} with a vector of {ty}"))),
        None => Ok(ty),
    }
}

/// Matrices or vectors, as a program gives them.
#[derive(Clone, Copy)]
pub struct Data {
    pub ty: Type,
    pub batch: Batch,
}

impl Data {
    pub fn single(ty: Type, address: u64) -> Data {
        Data { ty, batch: Batch::single(address) }
    }

    /// The stride is in elements.
    pub fn strided(ty: Type, first: u64, stride: i64) -> Data {
        Data { ty, batch: Batch::Strided { first, stride: bytes(ty, stride) } }
    }

    pub fn listed(ty: Type, array: u64) -> Data {
        Data { ty, batch: Batch::Listed { array, offset: 0 } }
    }

    /// As matrices that have so many rows and columns after the operation. `name` is that of the leading dimension.
    pub fn matrix(
        self,
        operation: Raw<Operation>,
        [rows, columns]: [u32; 2],
        name: &str,
        leading: Int,
    ) -> Result<Matrix> {
        let is_transposed = operation.known()? != Operation::None;
        let least = if is_transposed { columns } else { rows }.max(1);
        if leading < least.into() {
            return Err(invalid(format_args!("`{name}` is {leading}, and must be at least {least}")));
        }
        Ok(Matrix { ty: self.ty, batch: self.batch, pitch: bytes(self.ty, leading), is_transposed })
    }

    /// The same, with no operation.
    pub fn plain(self, shape: [u32; 2], name: &str, leading: Int) -> Result<Matrix> {
        self.matrix(Operation::None.into(), shape, name, leading)
    }

    /// With a negative increment, a vector starts at its highest address.
    pub fn vector(self, length: u32, increment: Int) -> Vector {
        let step = bytes(self.ty, increment);
        let span =
            if increment < 0 { step.wrapping_neg().wrapping_mul(length.saturating_sub(1).into()) } else { 0 };
        Vector { ty: self.ty, batch: self.batch.moved(span), step }
    }
}

fn bytes(ty: Type, elements: i64) -> u64 {
    elements.cast_unsigned().wrapping_mul(ty.bytes().into())
}
