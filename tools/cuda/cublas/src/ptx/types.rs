//! The types of values and of elements in memory.

use std::fmt;

/// A type of PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Type {
    Pred,
    S8,
    S32,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl Type {
    pub(crate) fn bytes(self) -> u32 {
        match self {
            Type::Pred | Type::S8 => 1,
            Type::F16 | Type::BF16 => 2,
            Type::S32 | Type::U32 | Type::F32 => 4,
            Type::U64 | Type::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::BF16 | Type::F32 | Type::F64)
    }

    /// The type in which numbers of this one are added and multiplied.
    pub(crate) fn arithmetic(self) -> Type {
        match self {
            Type::F16 | Type::BF16 => Type::F32,
            Type::S8 => Type::S32,
            Type::Pred | Type::S32 | Type::U32 | Type::U64 | Type::F32 | Type::F64 => self,
        }
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (8 * self.bytes() - 1)
    }

    /// The bits of the number one.
    pub(crate) fn one(self) -> u64 {
        match self {
            Type::F16 => 0x3c00,
            Type::BF16 => 0x3f80,
            Type::F32 => 1_f32.to_bits().into(),
            Type::F64 => 1_f64.to_bits(),
            Type::Pred | Type::S8 | Type::S32 | Type::U32 | Type::U64 => 1,
        }
    }

    /// Its name in `ld` and `st`, which know 16-bit floats only as bits.
    pub(super) fn in_memory(self) -> String {
        if self.bytes() == 2 { "b16".into() } else { self.to_string() }
    }

    /// The type of the registers that hold it.
    pub(super) fn in_register(self) -> &'static str {
        match self {
            Type::Pred => "pred",
            Type::F16 | Type::BF16 => "b16",
            Type::S8 | Type::S32 | Type::U32 => "b32",
            Type::U64 => "b64",
            Type::F32 => "f32",
            Type::F64 => "f64",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}
