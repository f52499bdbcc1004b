//! Bytes at constant addresses, held in variables of a word each.

use std::collections::BTreeMap;

use super::{Builder, Type, Value, Variable, low_bits};

#[derive(Default)]
pub struct Words(BTreeMap<u64, Variable>);

impl Words {
    fn variable(&mut self, b: &mut Builder, address: u64) -> Variable {
        *self.0.entry(address / 4).or_insert_with(|| b.f.variables.push(Type::I32))
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        self.0.values().copied()
    }

    /// Reads 1, 2, 4 or 8 bytes that are aligned to their size.
    pub fn read(&mut self, b: &mut Builder, address: u64, bytes: u64) -> Value {
        if bytes == 8 {
            let halves = [self.read(b, address, 4), self.read(b, address.wrapping_add(4), 4)];
            return b.pack(&halves, 32);
        }
        let variable = self.variable(b, address);
        let word = b.get(variable);
        b.field(word, address % 4 * 8, bytes as u32 * 8, false)
    }

    pub fn write(&mut self, b: &mut Builder, address: u64, bytes: u64, value: Value) {
        if bytes == 8 {
            let low = b.low_word(value);
            let high = b.high_word(value);
            self.write(b, address, 4, low);
            return self.write(b, address.wrapping_add(4), 4, high);
        }
        let variable = self.variable(b, address);
        let shift = address % 4 * 8;
        let mask = low_bits(bytes as u32 * 8);
        if bytes == 4 {
            return b.set(variable, value);
        }
        let old = b.get(variable);
        let kept = b.and(old, !(mask << shift));
        let field = b.and(value, mask);
        let placed = b.shl(field, shift);
        let new = b.or(kept, placed);
        b.set(variable, new);
    }
}
