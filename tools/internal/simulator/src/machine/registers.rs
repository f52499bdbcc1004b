//! A subgroup's registers, each with a value for every lane.

use std::cell::Cell;

use super::{Mask, lanes};
use crate::program::{Program, Register};

pub struct Registers {
    values: Vec<Cell<u64>>,
    width: usize,
}

impl Registers {
    pub fn new(program: &Program, width: usize) -> Registers {
        let registers = Registers { values: vec![Cell::new(0); program.registers * width], width };
        for &(register, bits) in &program.constants {
            registers.of(register).iter().for_each(|value| value.set(bits));
        }
        registers
    }

    #[inline(always)]
    pub fn of(&self, register: Register) -> &[Cell<u64>] {
        &self.values[register as usize * self.width..][..self.width]
    }

    /// Computes a register from others, in the lanes of a mask.
    #[inline(always)]
    pub fn map<const N: usize>(
        &self,
        mask: Mask,
        to: Register,
        operands: [Register; N],
        mut compute: impl FnMut([u64; N]) -> u64,
    ) {
        let (to, operands) = (self.of(to), operands.map(|operand| self.of(operand)));
        let mut in_lane = |lane: usize| to[lane].set(compute(operands.map(|operand| operand[lane].get())));
        // A loop without gaps can be vectorised.
        if mask.count_ones() as usize == self.width {
            (0..self.width).for_each(in_lane);
        } else {
            lanes(mask).for_each(&mut in_lane);
        }
    }

    /// The lanes of a mask in which a Boolean holds.
    pub fn ballot(&self, mask: Mask, holds: Register) -> Mask {
        let bits = self.of(holds).iter().enumerate().map(|(lane, value)| (value.get() & 1) << lane);
        bits.fold(0, |all, bit| all | bit) & mask
    }
}
