//! Typed arrays.

use crate::number::{Element, Number};

/// Elements of one type.
#[derive(Clone)]
pub struct Array {
    /// Their type.
    pub element: Element,
    /// Outermost first.
    pub shape: Vec<u64>,
    /// Whether the last size is that of a complex number's two parts.
    pub is_complex: bool,
    /// Little-endian, in C order.
    pub bytes: Vec<u8>,
}

impl Array {
    /// One of a single dimension.
    pub fn flat(element: Element, bytes: Vec<u8>) -> Array {
        Array { element, shape: vec![(bytes.len() / element.bytes) as u64], is_complex: false, bytes }
    }

    pub(crate) fn of(element: Element, values: &[Number]) -> Result<Array, String> {
        let encoded: Result<Vec<_>, _> = values.iter().map(|&value| element.encode(value)).collect();
        Ok(Array::flat(element, encoded?.concat()))
    }

    /// Of its elements.
    pub fn count(&self) -> u64 {
        (self.bytes.len() / self.element.bytes) as u64
    }

    /// The bits of each element.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.bytes
            .chunks(self.element.bytes)
            .map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
