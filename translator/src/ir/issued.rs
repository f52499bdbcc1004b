//! The arguments of a product that one thread issues.

use super::{Type, Value};

/// Those of a [`super::Matrix::Issue`]. All but the first are words.
#[derive(Clone, Copy)]
pub struct Issued {
    /// Whether this thread issues it. The operands of one that does not may be anything.
    pub issues: Value,
    /// The instruction descriptor, without the bytes of the scale factors.
    pub form: Value,
    /// The result's address in tensor memory.
    pub d: Value,
    /// Zero if the result is only written.
    pub accumulates: Value,
    /// Where shared memory starts, in each block of a pair. A block that multiplies alone has its own twice.
    pub shared_origins: [Value; 2],
    /// Likewise where tensor memory does, in control memory.
    pub tensor_origins: [Value; 2],
    /// The two words of a descriptor, or an address in tensor memory and a zero.
    pub a: [Value; 2],
    pub b: [Value; 2],
    /// For A and then for B, the address of its scale factors and their byte. Or else a bit for each lane to be left alone.
    pub scales_or_mask: [Value; 8],
}

impl Issued {
    const WORDS: usize = 19;

    pub fn to_args(self) -> Vec<Value> {
        let single = [self.issues, self.form, self.d, self.accumulates];
        [&single[..], &self.shared_origins, &self.tensor_origins, &self.a, &self.b, &self.scales_or_mask]
            .concat()
    }

    pub fn from_args(args: &[Value]) -> Issued {
        Issued {
            issues: args[0],
            form: args[1],
            d: args[2],
            accumulates: args[3],
            shared_origins: [args[4], args[5]],
            tensor_origins: [args[6], args[7]],
            a: [args[8], args[9]],
            b: [args[10], args[11]],
            scales_or_mask: std::array::from_fn(|index| args[12 + index]),
        }
    }

    pub(super) fn are_well_typed(args: &[Type]) -> bool {
        args.split_first() == Some((&Type::Bool, &[Type::I32; Issued::WORDS][..]))
    }
}
