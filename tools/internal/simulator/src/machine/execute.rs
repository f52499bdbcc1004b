//! One turn of a subgroup.

use smallvec::SmallVec;

use super::subgroup::reach;
use super::workgroup::{Shared, Subgroup};
use super::{Dispatch, Machine, Mask, lanes};
use crate::arithmetic::integer::IntegerOp;
use crate::arithmetic::ones;
use crate::model::Scope;
use crate::program::{Edge, Instruction, Label, Reconvergence, Register};
use crate::stop::{Result, fault};

/// A pointer that is outside its space, whatever offset is added to it.
const NOWHERE: u64 = 1 << 62;

pub struct Turn<'a, 'm> {
    pub subgroup: &'a mut Subgroup,
    pub shared: &'a mut Shared,
    pub dispatch: &'a Dispatch<'a>,
    pub machine: &'a mut Machine<'m>,
}

impl Turn<'_, '_> {
    /// Executes this many instructions, or fewer if it ends or comes to a workgroup barrier.
    pub fn run(&mut self, length: u64) -> Result {
        for _ in 0..length {
            let flow = &mut self.subgroup.flow;
            if flow.active == 0 || self.subgroup.barrier.is_some() {
                break;
            }
            let instruction = &self.dispatch.program.code[flow.next];
            flow.next += 1;
            self.machine.steps += 1;
            self.execute(instruction)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn execute(&mut self, instruction: &Instruction) -> Result {
        let (program, active) = (self.dispatch.program, self.subgroup.flow.active);
        let registers = &self.subgroup.registers;
        let place = |label: Label| program.places[label as usize];
        match *instruction {
            Instruction::Copy { to, from } => registers.map(active, to, [from], |[value]| value),
            Instruction::Select { to, condition, values: [a, b] } => {
                registers.map(active, to, [condition, a, b], |[holds, a, b]| if holds != 0 { a } else { b });
            }
            Instruction::Integer { op, bits, to, operands } => self.integer(op, bits, to, operands)?,
            Instruction::Float { operation, to, operands } => {
                registers.map(active, to, operands, |values| operation.apply(values, self.machine.random));
            }
            Instruction::Element { to, array, index, stride, length } => {
                let element = |[array, index]: [u64; 2]| {
                    if index < length { array.wrapping_add(index * u64::from(stride)) } else { NOWHERE }
                };
                registers.map(active, to, [array, index], element);
            }

            Instruction::Load { to, access } => self.load(to, access)?,
            Instruction::Store { from, access } => self.store(from, access)?,
            Instruction::Atomic(ref atomic) => self.atomic(atomic)?,
            Instruction::Fence(ordering) => {
                lanes(active)
                    .for_each(|lane| self.subgroup.agents[lane].fence(ordering, &mut self.machine.joins));
            }
            Instruction::Barrier { execution: Scope::Subgroup, ordering } => self.subgroup_barrier(ordering),
            Instruction::Barrier { ordering, .. } => self.subgroup.barrier = Some(ordering),

            Instruction::Ballot { to, holds } => {
                let ballot = registers.ballot(active, holds);
                lanes(active).for_each(|lane| registers.of(to)[lane].set(ballot & self.tangle(lane)));
            }
            Instruction::Shuffle { to, value, lane, choice } => self.shuffle(to, value, lane, choice)?,
            Instruction::Combine(ref combination) => self.combine(combination),
            Instruction::Lanes { to, extent } => {
                lanes(active).for_each(|lane| registers.of(to)[lane].set(reach(extent, lane)));
            }
            Instruction::Matrix(ref op) => self.matrix(op)?,

            Instruction::Count(instructions) => self.machine.counted += u64::from(instructions),
            Instruction::Open { merge, latch } => self.subgroup.flow.open(place(merge), latch.map(place)),
            Instruction::Jump(ref edge) => {
                let target = self.cross(edge, active);
                self.subgroup.flow.jump(target);
            }
            Instruction::Branch { condition, ref edges } => {
                let taken = registers.ballot(active, condition);
                self.branch(&[(&edges[0], taken), (&edges[1], active & !taken)]);
            }
            Instruction::Switch { selector, ref cases, ref edges } => self.switch(selector, cases, edges),
            Instruction::Call(function) => self.subgroup.flow.call(place(function)),
            Instruction::Return => self.subgroup.flow.leave_function(),
            Instruction::Unreachable => return fault(format_args!("OpUnreachable is reached")),
        }
        Ok(())
    }

    fn integer(&mut self, op: IntegerOp, bits: u8, to: Register, operands: [Register; 2]) -> Result {
        let (registers, active) = (&self.subgroup.registers, self.subgroup.flow.active);
        let mut is_undefined = false;
        // Gives each of the commonest operations a loop of its own.
        macro_rules! specialised {
            ($($name:ident),*) => {
                match op {
                    $(IntegerOp::$name => specialised!(=> IntegerOp::$name),)*
                    _ => specialised!(=> op),
                }
            };
            (=> $op:expr) => {
                registers.map(active, to, operands, |[a, b]| {
                    $op.apply(bits, a, b).unwrap_or_else(|| {
                        is_undefined = true;
                        self.machine.random.u64(..) & ones(bits)
                    })
                })
            };
        }
        specialised!(
            Add,
            Subtract,
            Multiply,
            And,
            Or,
            Xor,
            ShiftLeft,
            ShiftRight,
            Equal,
            NotEqual,
            LessUnsigned
        );
        if is_undefined && op.traps() {
            return fault(format_args!("an integer division is by zero, or overflows"));
        }
        Ok(())
    }

    /// Gives an edge's phis their values in some lanes, and tells where it leads.
    fn cross(&self, edge: &Edge, lanes: Mask) -> usize {
        for &(to, from) in &edge.copies {
            self.subgroup.registers.map(lanes, to, [from], |[value]| value);
        }
        self.dispatch.program.places[edge.target as usize]
    }

    fn switch(&mut self, selector: Register, cases: &[u64], edges: &[Edge]) {
        let mut arms = SmallVec::<[(&Edge, Mask); 4]>::new();
        for lane in lanes(self.subgroup.flow.active) {
            let value = self.subgroup.registers.of(selector)[lane].get();
            let edge = &edges[cases.iter().position(|&case| case == value).unwrap_or(cases.len())];
            match arms.iter_mut().find(|(known, _)| known.target == edge.target) {
                Some((_, lanes)) => *lanes |= 1 << lane,
                None => arms.push((edge, 1 << lane)),
            }
        }
        self.branch(&arms);
    }

    /// Each edge is taken by the lanes of its mask, which may be empty.
    fn branch(&mut self, edges: &[(&Edge, Mask)]) {
        let taken = edges.iter().filter(|(_, lanes)| *lanes != 0);
        let mut arms: SmallVec<[_; 4]> =
            taken.map(|&(edge, lanes)| (self.cross(edge, lanes), lanes)).collect();
        let decision = (arms.len() == 1).then(|| arms[0].0);
        self.compare_with_other_subgroups(decision);
        if let Some(target) = decision {
            return self.subgroup.flow.branch_together(target);
        }
        self.machine.random.shuffle(&mut arms);
        self.subgroup.flow.diverge(&arms);
    }

    /// Without a mode for reconvergence, control flow is uniform only while the whole workgroup decides alike. A
    /// subgroup can be held only to those that have come before it.
    fn compare_with_other_subgroups(&mut self, decision: Option<usize>) {
        let (program, flow) = (self.dispatch.program, &mut self.subgroup.flow);
        let matters = program.uses_subgroups && program.reconvergence == Reconvergence::Workgroup;
        if let Some(path) = flow.path.filter(|_| matters) {
            let common = self.shared.decisions.entry((path, flow.next)).or_insert(decision);
            if *common != decision {
                (*common, flow.path) = (None, None);
            }
        }
    }
}
