//! Cooperative matrix instructions, for a whole subgroup.

use super::execute::Turn;
use crate::arithmetic::integer::IntegerOp;
use crate::arithmetic::{ones, sign_extend};
use crate::program::{Fragment, MATRIX_ALIGN, MatrixOp, Place, Register, Sum};
use crate::stop::{Result, fault};

impl Turn<'_, '_> {
    pub fn matrix(&mut self, op: &MatrixOp) -> Result {
        match op {
            MatrixOp::Gather(uniform) => self.gather(uniform)?,
            MatrixOp::Locate { to, place } => self.locate(to, place)?,
            MatrixOp::Rearrange { to, from } => self.distribute(to, &self.collect(from)),
            MatrixOp::MultiplyAdd { to, operands, sum } => self.multiply_add(to, operands, sum),
        }
        Ok(())
    }

    fn gather(&self, uniform: &[Register]) -> Result {
        if self.subgroup.flow.active != ones(self.dispatch.width as u8) {
            return fault(format_args!(
                "only a part of a subgroup has reached a cooperative matrix instruction"
            ));
        }
        if self.tangle(0) != self.subgroup.flow.active {
            return fault(format_args!(
                "a cooperative matrix instruction follows control flow that need not have reconverged"
            ));
        }
        let mut values = uniform.iter().map(|&register| self.subgroup.registers.of(register));
        if values.any(|lanes| lanes.iter().any(|value| *value != lanes[0])) {
            return fault(format_args!("an operand of a cooperative matrix instruction is not uniform"));
        }
        Ok(())
    }

    /// The elements, row by row.
    fn collect(&self, Fragment { layout, registers }: &Fragment) -> Vec<u64> {
        let mut elements = vec![0; (layout.rows * layout.columns) as usize];
        for (&register, held) in registers.iter().zip(&layout.held) {
            for (value, &element) in self.subgroup.registers.of(register).iter().zip(held) {
                elements[element as usize] = value.get();
            }
        }
        elements
    }

    fn distribute(&self, Fragment { layout, registers }: &Fragment, elements: &[u64]) {
        for (&register, held) in registers.iter().zip(&layout.held) {
            for (value, &element) in self.subgroup.registers.of(register).iter().zip(held) {
                value.set(elements[element as usize]);
            }
        }
    }

    fn locate(&self, to: &Fragment, place: &Place) -> Result {
        let (rows, columns) = (to.layout.rows, to.layout.columns);
        let uniform = |register| self.subgroup.registers.of(register)[0].get();
        let start = uniform(place.pointer);
        let stride = uniform(place.stride).wrapping_mul(place.pointee_bytes.into());
        let line_bytes = place.element_bytes * if place.is_column_major { rows } else { columns };
        let align = u64::from(line_bytes.min(MATRIX_ALIGN));
        if !start.is_multiple_of(align.max(place.align.into())) || !stride.is_multiple_of(align) {
            return fault(format_args!(
                "a matrix at {start:#x}, with lines {stride} bytes apart, is misaligned"
            ));
        }
        let address = |element: u32| {
            let (row, column) = (element / columns, element % columns);
            let (line, position) = if place.is_column_major { (column, row) } else { (row, column) };
            // Vulkan lets a driver compute the offset in 32 bits.
            let offset = line.wrapping_mul(stride as u32).wrapping_add(position * place.element_bytes);
            start.wrapping_add(offset.into())
        };
        self.distribute(to, &Vec::from_iter((0..rows * columns).map(address)));
        Ok(())
    }

    fn multiply_add(&mut self, to: &Fragment, operands: &[Fragment; 3], sum: &Sum) {
        let (columns, depth) = (to.layout.columns as usize, operands[0].layout.columns as usize);
        let [a, b, c] = [0, 1, 2].map(|index| {
            let elements = self.collect(&operands[index]).into_iter();
            Vec::from_iter(elements.map(|element| match *sum {
                Sum::Integer { bits, is_signed, .. } if is_signed[index] => {
                    sign_extend(element, bits[index]) as u64
                }
                Sum::Integer { .. } => element,
                Sum::Float { widen, .. } => widen[index].apply([element; 3], self.machine.random),
            }))
        });
        let random = &mut *self.machine.random;
        let element = |(index, addend): (usize, u64)| {
            let (row, column) = (index / columns, index % columns);
            // The order is the device's choice, so it is backwards.
            let factors = (0..depth).rev().map(|k| (a[row * depth + k], b[k * columns + column]));
            match *sum {
                Sum::Integer { bits: [.., bits], saturates, .. } => {
                    let products = factors.fold(0_u64, |total, (a, b)| total.wrapping_add(a.wrapping_mul(b)));
                    let add = if saturates { IntegerOp::AddSaturatingSigned } else { IntegerOp::Add };
                    add.apply(bits, products, addend).expect("a sum has a result")
                }
                Sum::Float { fused, narrow, .. } => {
                    let total = factors.fold(addend, |total, (a, b)| fused.apply([a, b, total], random));
                    narrow.apply([total; 3], random)
                }
            }
        };
        let result: Vec<_> = c.into_iter().enumerate().map(element).collect();
        self.distribute(to, &result);
    }
}
