//! cuBLAS's enumerations.

use abi::{Raw, named};

use crate::ptx::Type;
use crate::status::{Result, unsupported};

named! {
    /// `cublasOperation_t`
    pub enum Operation {
        None = 0,
        Transpose = 1,
        ConjugateTranspose = 2,
    }
}

named! {
    /// `cublasSideMode_t`
    pub enum Side {
        Left = 0,
        Right = 1,
    }
}

named! {
    /// Those of `cublasFillMode_t` that name a triangle.
    pub enum Fill {
        Lower = 0,
        Upper = 1,
    }
}

named! {
    /// `cublasDiagType_t`
    pub enum Diagonal {
        NonUnit = 0,
        Unit = 1,
    }
}

named! {
    /// `cublasPointerMode_t`: where scalars and scalar results lie.
    pub enum PointerMode {
        Host = 0,
        Device = 1,
    }
}

named! {
    /// `cublasAtomicsMode_t`
    pub enum AtomicsMode {
        NotAllowed = 0,
        Allowed = 1,
    }
}

named! {
    /// `cublasEmulationStrategy_t`
    pub enum EmulationStrategy {
        Default = 0,
        Performant = 1,
        Eager = 2,
    }
}

named! {
    /// `cublasMath_t`, without its flags.
    pub enum MathMode {
        Default = 0,
        TensorOp = 1,
        Pedantic = 2,
        Tf32TensorOp = 3,
    }
}

/// The flags of a `cublasMath_t`: two that allow emulated floats, and one that forbids reductions in a narrower type.
pub const MATH_FLAGS: i32 = 4 | 8 | 16;

named! {
    /// `libraryPropertyType`
    pub enum Property {
        Major = 0,
        Minor = 1,
        Patch = 2,
    }
}

named! {
    /// `cublasComputeType_t`
    pub enum Compute {
        F16 = 64,
        F16Pedantic = 65,
        F32 = 68,
        F32Pedantic = 69,
        F64 = 70,
        F64Pedantic = 71,
        I32 = 72,
        I32Pedantic = 73,
        F32FastF16 = 74,
        F32FastBf16 = 75,
        F32FastTf32 = 77,
        F32Emulated = 78,
        F64Emulated = 79,
    }
}

impl Compute {
    /// Before CUDA 11 the parameter was a `cudaDataType`. The header converts one for C++, but C passes it on.
    pub fn of(argument: Raw<Compute>) -> Result<Compute> {
        Ok(match Raw::<DataType>::new(argument.number()).known() {
            Ok(DataType::F16) => Compute::F16,
            Ok(DataType::F32) => Compute::F32,
            Ok(DataType::F64) => Compute::F64,
            Ok(DataType::S32) => Compute::I32,
            Ok(DataType::S8 | DataType::BF16) | Err(_) => argument.known()?,
        })
    }

    /// That of `alpha` and `beta`.
    pub fn scale_type(self) -> Type {
        use Compute::*;
        match self {
            F16 | F16Pedantic => Type::F16,
            F32 | F32Pedantic | F32FastF16 | F32FastBf16 | F32FastTf32 | F32Emulated => Type::F32,
            F64 | F64Pedantic | F64Emulated => Type::F64,
            I32 | I32Pedantic => Type::S32,
        }
    }

    pub fn is_pedantic(self) -> bool {
        matches!(
            self,
            Compute::F16Pedantic | Compute::F32Pedantic | Compute::F64Pedantic | Compute::I32Pedantic
        )
    }
}

named! {
    /// Those of `cudaDataType` that some routine takes.
    pub enum DataType {
        F32 = 0,
        F64 = 1,
        F16 = 2,
        S8 = 3,
        S32 = 10,
        BF16 = 14,
    }
}

pub fn element(data: Raw<DataType>) -> Result<Type> {
    Ok(match data.known().map_err(|_| unsupported(format_args!("the data type {}", data.number())))? {
        DataType::F32 => Type::F32,
        DataType::F64 => Type::F64,
        DataType::F16 => Type::F16,
        DataType::S8 => Type::S8,
        DataType::S32 => Type::S32,
        DataType::BF16 => Type::BF16,
    })
}
