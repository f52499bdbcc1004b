//! Tests on the bits of a float.

use super::{Builder, Value};
use crate::ptx::Format;

impl Format {
    pub(crate) fn magnitude(self, b: &mut Builder, x: Value) -> Value {
        b.and(x, self.sign_bit() - 1)
    }

    pub(crate) fn is_nan(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.above(magnitude, self.infinity())
    }

    pub(crate) fn is_nonzero(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.ne(magnitude, 0)
    }

    pub(crate) fn is_subnormal(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        let wrapped = b.sub(magnitude, 1);
        b.below(wrapped, self.smallest_normal() - 1)
    }

    /// Whether a result may have been flushed, or rounded up from what `.ftz` would flush.
    pub(crate) fn is_tiny(self, b: &mut Builder, x: Value) -> Value {
        let magnitude = self.magnitude(b, x);
        b.below(magnitude, self.smallest_normal() + 1)
    }
}
