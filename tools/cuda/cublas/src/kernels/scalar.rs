//! `alpha`, `beta` and their like, which lie on the host or on the device.

use crate::ptx::{Parameter, Type, Value};

#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    pub form: ScalarForm,
    /// Its bits, or its address on the device.
    pub argument: u64,
}

/// What a kernel knows of a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScalarForm {
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Zero,
    One,
    /// Any other value on the host.
    Argument,
    Device,
}

impl Scalar {
    pub fn of_bits(ty: Type, bits: u64) -> Scalar {
        let source = match bits {
            _ if bits == 0 || ty.is_float() && bits == ty.sign_bit() => Source::Zero,
            _ if bits == ty.one() => Source::One,
            _ => Source::Argument,
        };
        Scalar { form: ScalarForm { ty, source }, argument: bits }
    }

    pub fn on_device(ty: Type, address: u64) -> Scalar {
        Scalar { form: ScalarForm { ty, source: Source::Device }, argument: address }
    }

    pub fn zero(ty: Type) -> Scalar {
        Scalar::of_bits(ty, 0)
    }

    pub fn one(ty: Type) -> Scalar {
        Scalar::of_bits(ty, ty.one())
    }

    /// Of a float type.
    pub fn minus_one(ty: Type) -> Scalar {
        Scalar::of_bits(ty, ty.sign_bit() | ty.one())
    }

    /// Whether the host can tell that it is.
    pub fn is_zero(self) -> bool {
        self.form.source == Source::Zero
    }

    /// Whether the host can tell that it is.
    pub fn is_one(self) -> bool {
        self.form.source == Source::One
    }
}

/// A scalar in a kernel.
#[derive(Clone, Copy)]
pub struct Factor<'w> {
    source: Source,
    pub value: Value<'w>,
}

impl ScalarForm {
    pub fn read(self, parameter: Parameter) -> Factor {
        let value = match self.source {
            Source::Zero | Source::One | Source::Argument => parameter.read(self.ty),
            Source::Device => parameter.read(Type::U64).load(self.ty),
        };
        Factor { source: self.source, value: value.to(self.ty.arithmetic()) }
    }
}

impl<'w> Factor<'w> {
    pub fn times(self, value: Value<'w>) -> Value<'w> {
        if self.source == Source::One { value } else { self.value * value }
    }

    /// The same by [`Value::loose_mul`].
    pub fn times_loosely(self, value: Value<'w>) -> Value<'w> {
        if self.source == Source::One { value } else { self.value.loose_mul(value) }
    }

    /// For the reading of what it multiplies: that may be uninitialised, or at no address at all, if it is zero.
    pub fn unless_zero(self, body: impl FnOnce()) {
        match self.source {
            Source::Zero => {}
            Source::One | Source::Argument => body(),
            Source::Device => self.value.writer.when(self.value.is_nonzero(), body),
        }
    }

    /// How many of the terms that it multiplies are to be read.
    pub fn terms(self, count: Value<'w>) -> Value<'w> {
        match self.source {
            Source::Zero => count.like(0),
            Source::One | Source::Argument => count,
            Source::Device => self.value.is_zero().select(count.like(0), count),
        }
    }
}
