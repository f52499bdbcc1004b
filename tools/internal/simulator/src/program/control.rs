//! Functions, blocks and the edges between them.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::{Decoder, Registers, Value, id, result_id};
use super::{Edge, Instruction, Register};
use crate::arithmetic::ones;

/// The registers through which a function is called.
struct Signature {
    parameters: Registers,
    result: Registers,
}

/// What the instructions of one function need to know of the others.
struct Body<'a> {
    signatures: &'a FxHashMap<Word, Signature>,
    own: &'a Signature,
    /// For each pair of blocks, the phis of the second and the values that the first gives them.
    phis: FxHashMap<(Word, Word), Vec<(Registers, &'a Operand)>>,
    /// The values that a block other than their own uses.
    exported: FxHashSet<Word>,
}

fn label(block: &dr::Block) -> Word {
    block.label_id().expect("the loader starts a block at its label")
}

impl Decoder<'_> {
    pub fn functions(&mut self, functions: &[dr::Function]) {
        let signatures: FxHashMap<_, _> = functions.iter().map(|function| self.signature(function)).collect();
        for function in functions {
            let own = function.def_id().expect("the loader starts a function at its definition");
            let phis = self.phis(function);
            let body =
                Body { signatures: &signatures, own: &signatures[&own], phis, exported: exported(function) };
            self.start_function();
            self.program.places[own as usize] = self.program.code.len();
            function.blocks.iter().for_each(|block| self.block(block, &body));
        }
    }

    fn block(&mut self, block: &dr::Block, body: &Body) {
        self.start_block(label(block));
        let (start, counts) = (self.program.code.len(), self.settings.counts.is_some());
        if counts {
            self.emit(Instruction::Count(0));
        }
        block.instructions.iter().for_each(|instruction| self.instruction(instruction, label(block), body));
        if counts {
            let cost = block.instructions.iter().map(|instruction| self.cost(instruction)).sum();
            self.program.code[start] = Instruction::Count(cost);
        }
    }

    fn declare(&mut self, instruction: &dr::Instruction) -> Registers {
        let value = self.lasting_value(self.result_type(instruction));
        self.values.insert(result_id(instruction), value.clone());
        value.registers
    }

    fn signature(&mut self, function: &dr::Function) -> (Word, Signature) {
        let definition = function.def.as_ref().expect("the loader starts a function at its definition");
        let parameters = function.parameters.iter().flat_map(|parameter| self.declare(parameter)).collect();
        (result_id(definition), Signature { parameters, result: self.declare(definition) })
    }

    fn phis<'f>(
        &mut self,
        function: &'f dr::Function,
    ) -> FxHashMap<(Word, Word), Vec<(Registers, &'f Operand)>> {
        let mut phis = FxHashMap::<_, Vec<_>>::default();
        for block in &function.blocks {
            for phi in block.instructions.iter().filter(|instruction| instruction.class.opcode == Op::Phi) {
                let registers = self.declare(phi);
                for [value, from] in phi.operands.as_chunks().0 {
                    phis.entry((id(from), label(block))).or_default().push((registers.clone(), value));
                }
            }
        }
        phis
    }

    fn instruction(&mut self, instruction: &dr::Instruction, block: Word, body: &Body) {
        let operands = &instruction.operands[..];
        let decoded = match instruction.class.opcode {
            Op::Phi => return,
            Op::SelectionMerge => Instruction::Open { merge: id(&operands[0]), latch: None },
            Op::LoopMerge => Instruction::Open { merge: id(&operands[0]), latch: Some(id(&operands[1])) },
            Op::Branch => Instruction::Jump(Box::new(self.edge(block, id(&operands[0]), body))),
            Op::BranchConditional => Instruction::Branch {
                condition: self.scalar(&operands[0]),
                edges: Box::new([1, 2].map(|arm| self.edge(block, id(&operands[arm]), body))),
            },
            Op::Switch => self.switch(operands, block, body),
            Op::Return | Op::ReturnValue => {
                self.pass(&body.own.result, operands);
                Instruction::Return
            }
            Op::Unreachable => Instruction::Unreachable,
            Op::FunctionCall => {
                let callee = &body.signatures[&id(&operands[0])];
                self.pass(&callee.parameters, &operands[1..]);
                self.emit(Instruction::Call(id(&operands[0])));
                let result = callee.result.iter().map(|&from| self.copy_to_temporary(from)).collect();
                return self.define(instruction, result, body);
            }
            _ => {
                let result = self.on_matrices(instruction).or_else(|| self.communicate(instruction));
                let result = result.unwrap_or_else(|| self.compute(instruction));
                return self.define(instruction, result, body);
            }
        };
        self.emit(decoded);
    }

    /// The operands are a selector, the default's label, and a literal and a label for each case.
    fn switch(&mut self, operands: &[Operand], block: Word, body: &Body) -> Instruction {
        let (selector, cases) = (self.value(&operands[0]), operands[2..].as_chunks().0);
        let literal = |[literal, _]: &[Operand; 2]| match *literal {
            Operand::LiteralBit64(value) => value,
            _ => u64::from(literal.unwrap_literal_bit32()) & ones(selector.ty.bits()),
        };
        let targets = cases.iter().map(|[_, target]| target).chain([&operands[1]]);
        Instruction::Switch {
            selector: selector.registers[0],
            cases: cases.iter().map(literal).collect(),
            edges: targets.map(|target| self.edge(block, id(target), body)).collect(),
        }
    }

    fn define(&mut self, instruction: &dr::Instruction, mut registers: Registers, body: &Body) {
        let Some(result) = instruction.result_id else { return };
        if body.exported.contains(&result) {
            registers.iter_mut().for_each(|register| *register = self.keep(*register));
        }
        self.values.insert(result, Value { ty: self.result_type(instruction), registers });
    }

    fn pass(&mut self, targets: &[Register], values: &[Operand]) {
        for (&to, from) in targets.iter().zip(self.join(values)) {
            self.emit(Instruction::Copy { to, from });
        }
    }

    /// Phis take their values at once, so one that another reads is saved first.
    fn edge(&mut self, block: Word, target: Word, body: &Body) -> Edge {
        let phis = body.phis.get(&(block, target)).into_iter().flatten();
        let pairs = phis.flat_map(|(phi, value)| phi.iter().copied().zip(self.value(value).registers));
        let mut copies: Vec<_> = pairs.filter(|(to, from)| to != from).collect();
        let written: FxHashSet<_> = copies.iter().map(|&(to, _)| to).collect();
        let mut saves = Vec::new();
        for (_, from) in copies.iter_mut().filter(|(_, from)| written.contains(from)) {
            let saved = self.temporary();
            saves.push((saved, std::mem::replace(from, saved)));
        }
        Edge { target, copies: [saves, copies].concat() }
    }
}

fn exported(function: &dr::Function) -> FxHashSet<Word> {
    let instructions = || {
        function
            .blocks
            .iter()
            .flat_map(|block| block.instructions.iter().map(move |found| (label(block), found)))
    };
    let homes: FxHashMap<_, _> =
        instructions().filter_map(|(block, found)| Some((found.result_id?, block))).collect();
    let mut exported = FxHashSet::default();
    for (block, instruction) in instructions() {
        for (index, operand) in instruction.operands.iter().enumerate() {
            let Some((&value, &home)) = operand.id_ref_any().and_then(|used| homes.get_key_value(&used))
            else {
                continue;
            };
            // A phi's operand is used at the end of the block that is named after it.
            let is_phi = instruction.class.opcode == Op::Phi;
            let used_in = if is_phi { id(&instruction.operands[index + 1]) } else { block };
            if used_in != home {
                exported.insert(value);
            }
        }
    }
    exported
}
