//! Enumerations and flags, which C may fill with any bits.

use std::fmt;
use std::marker::PhantomData;

use crate::mistake::Mistake;

/// A C enumeration. [`named!`](crate::named!) declares one.
pub trait Named: Copy + fmt::Debug + 'static {
    const NAME: &str;

    fn from_number(number: i32) -> Option<Self>;

    fn number(self) -> i32;
}

/// Declares an enum whose variants have CUDA's numbers. It crosses to C as a [`Raw`].
#[macro_export]
macro_rules! named {
    ($(#[$about:meta])* $visibility:vis enum $name:ident {
        $($(#[$about_variant:meta])* $variant:ident = $number:literal),* $(,)?
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i32)]
        $visibility enum $name {
            $($(#[$about_variant])* $variant = $number),*
        }

        impl $crate::Named for $name {
            const NAME: &str = stringify!($name);

            fn from_number(number: i32) -> Option<Self> {
                match number {
                    $($number => Some($name::$variant),)*
                    _ => None,
                }
            }

            fn number(self) -> i32 {
                self as i32
            }
        }
    };
}

/// A number that should be one of an enumeration's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Raw<T>(i32, PhantomData<T>);

impl<T: Named> Raw<T> {
    pub const fn new(number: i32) -> Self {
        Raw(number, PhantomData)
    }

    pub fn number(self) -> i32 {
        self.0
    }

    pub fn known(self) -> Result<T, Mistake> {
        T::from_number(self.0).ok_or(Mistake::UnknownNumber { name: T::NAME, number: self.0 })
    }
}

impl<T: Named> Default for Raw<T> {
    fn default() -> Self {
        Raw::new(0)
    }
}

impl<T: Named> From<T> for Raw<T> {
    fn from(value: T) -> Self {
        Raw::new(value.number())
    }
}

impl<T: Named> fmt::Debug for Raw<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.known() {
            Ok(value) => value.fmt(out),
            Err(_) => self.0.fmt(out),
        }
    }
}

/// Checks flags that came from C.
pub trait Known: Sized {
    /// The flags, unless they hold a bit that has no name.
    fn known(self) -> Result<Self, Mistake>;
}

impl<T: bitflags::Flags<Bits: Into<u64>>> Known for T {
    fn known(self) -> Result<Self, Mistake> {
        match self.bits().into() & !T::all().bits().into() {
            0 => Ok(self),
            bits => Err(Mistake::UnknownFlags { bits }),
        }
    }
}
