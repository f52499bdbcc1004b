//! A kernel that is never run. Its translation tells whether a device multiplies some type on matrix units.

use super::launch::Kernel;
use super::wmma::{self, FRAGMENT, Factor, Order, SUM_WORDS, WARP};
use crate::ptx::{Type, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Probe(pub Type);

impl Kernel for Probe {
    fn name(&self) -> String {
        format!("cublas_probe_{}", self.0)
    }

    fn threads(&self) -> u32 {
        WARP
    }

    fn write(&self, w: &Writer) {
        let address = w.parameter("matrix").read(Type::U64);
        let stride = w.bits(Type::U32, FRAGMENT.into());
        let [a, b] =
            [Factor::A, Factor::B].map(|factor| wmma::load(factor, self.0, Order::Rows, address, stride));
        let sums = w.zeros(self.0.arithmetic(), SUM_WORDS);
        wmma::multiply(&a, &b, &sums);
        wmma::store(address, &sums, stride);
    }
}
