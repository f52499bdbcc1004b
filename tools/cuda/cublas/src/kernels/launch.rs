//! What a routine asks the device to do, as plain data.

use std::fmt::Debug;
use std::hash::Hash;

use crate::ptx::Writer;

/// The most blocks along a grid's second or third axis.
pub const MOST_BLOCKS: u32 = 65535;

/// All that a kernel is specialised for. Equal values write the same text.
pub trait Kernel: Copy + Debug + Eq + Hash + Send + 'static {
    fn name(&self) -> String;

    /// In a block.
    fn threads(&self) -> u32;

    fn write(&self, writer: &Writer);

    /// A module that holds it alone.
    fn ptx(&self) -> String {
        let writer = Writer::default();
        self.write(&writer);
        writer.finish(&self.name(), self.threads())
    }
}

pub struct Launch<K> {
    pub kernel: K,
    pub grid: [u32; 3],
    /// A narrower parameter takes the low bits.
    pub arguments: Vec<u64>,
}

/// A part of a batch, which fits a grid's third axis.
#[derive(Clone, Copy)]
pub struct Part {
    pub first: u32,
    pub count: u32,
}

pub fn parts(count: u32) -> impl Iterator<Item = Part> {
    let part = move |first| Part { first, count: MOST_BLOCKS.min(count - first) };
    (0..count).step_by(MOST_BLOCKS as usize).map(part)
}

/// Declares `Arguments<T>`: of `u64` for a launch, and of `Parameter` for the kernel. So the two agree on the order.
macro_rules! arguments {
    ($($name:ident),* $(,)?) => {
        pub struct Arguments<T> {
            $(pub $name: T),*
        }

        impl<'w> Arguments<$crate::ptx::Parameter<'w>> {
            pub fn declare(writer: &'w $crate::ptx::Writer) -> Self {
                Arguments { $($name: writer.parameter(stringify!($name))),* }
            }
        }

        impl Arguments<u64> {
            pub fn in_order(self) -> Vec<u64> {
                vec![$(self.$name),*]
            }
        }
    };
}

pub(super) use arguments;
