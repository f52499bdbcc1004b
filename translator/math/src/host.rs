//! The algorithms as rustc compiles them. They give the bits that their PTX does, but for the payloads of NaNs.

use crate::{double, single};

/// From the bits of the arguments to those of the result, and after it of the outputs.
///
/// Outputs take no argument, and an array's elements are all the arguments that are left.
pub type Compiled = fn([u64; 4]) -> [u64; 2];

static COMPILED: &[(&str, Compiled)] = include!(concat!(env!("OUT_DIR"), "/host.rs"));

/// There is none for a function of `instructions.txt`.
pub fn compiled(name: &str) -> Option<Compiled> {
    COMPILED.iter().find(|(own, _)| *own == name).map(|&(_, function)| function)
}

trait Word {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! words {
    ($($ty:ty: $bits:ty),*) => {
        $(impl Word for $ty {
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes((word as $bits).to_ne_bytes())
            }

            fn to_word(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        })*
    };
}

words!(i32: u32, i64: u64, f32: u32, f64: u64);
