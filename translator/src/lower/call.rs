//! Calls, which copy arguments in, jump to a fresh copy of the callee, and copy results out.

use super::{Frame, Lowering, named_variable};
use crate::diagnostic::{Problem, Result};
use crate::ir::{Access, Exit, Memory, Value};
use crate::limits;
use crate::ptx::{
    Destination, DestinationKind, FunctionId, Instruction, Order, Parameter, Source, SourceKind, Type,
    VariableId,
};

impl Lowering<'_> {
    pub(super) fn call(&mut self, id: FunctionId, call: &Instruction) -> Result<()> {
        let callee = &self.module.ptx.functions[id];
        if self.frame.chain.contains(&id) {
            return Err(Problem::unsupported(call.span, format_args!("the recursion in `{}`", callee.name)));
        }
        if self.frame.chain.len() > limits::NESTING {
            return Err(Problem::limit(
                call.span,
                format!("calls are nested more than {} deep", limits::NESTING),
            ));
        }
        // The call was checked against a prototype, from which the definition may differ.
        let size = |formal: &Parameter| self.size_of(formal_source(self, *formal));
        let given = call.sources.iter().map(|&source| self.size_of(source));
        let taken = call.results.iter().map(|&result| self.size_of(source_of(result)));
        if !given.eq(callee.parameters.iter().map(size)) || !taken.eq(callee.results.iter().map(size)) {
            return Err(Problem::invalid(
                call.span,
                format!("this call does not fit the definition of `{}`", callee.name),
            ));
        }
        if callee
            .parameters
            .iter()
            .chain(&callee.results)
            .any(|formal| size(formal) > 8 * limits::PARAMETER_BYTES)
        {
            let message = format!("a parameter is larger than {} KiB", limits::PARAMETER_BYTES >> 10);
            return Err(Problem::limit(call.span, message));
        }

        let (entry, after) = (self.b.f.new_block(), self.b.f.new_block());
        let mut other = Frame::new([&self.frame.chain[..], &[id]].concat(), entry, after);
        for (&argument, &formal) in call.sources.iter().zip(&callee.parameters) {
            let formal = formal_source(self, formal);
            self.pass(argument, &mut other, formal);
        }
        self.b.finish(Exit::jump(entry), after);
        for (&result, &formal) in call.results.iter().zip(&callee.results) {
            std::mem::swap(&mut self.frame, &mut other);
            self.pass(formal_source(self, formal), &mut other, source_of(result));
            std::mem::swap(&mut self.frame, &mut other);
        }
        self.waiting.push(other);
        Ok(())
    }

    /// In bits.
    fn size_of(&self, source: Source) -> u64 {
        named_variable(source)
            .map_or(source.ty.bits().into(), |(id, _)| 8 * self.module.ptx.variables[id].size)
    }

    /// Copies `from`, in the current frame, to the register or variable `to` in the other.
    fn pass(&mut self, from: Source, other: &mut Frame, to: Source) {
        let size = self.size_of(from).div_ceil(8);
        let step = match (named_variable(from), named_variable(to)) {
            (Some((a, _)), Some((b, _))) => {
                let variables = &self.module.ptx.variables;
                [4, 2, 1]
                    .into_iter()
                    .find(|&step| (size | variables[a].align | variables[b].align).is_multiple_of(step))
                    .unwrap_or(1)
            }
            _ => size,
        };
        for offset in (0..size).step_by(step as usize) {
            let value = match named_variable(from) {
                Some((id, _)) => self.read_parameter(id, offset, step),
                None => self.read(from),
            };
            std::mem::swap(&mut self.frame, other);
            match to.kind {
                SourceKind::Variable(id, _) => self.write_parameter(id, offset, step, value),
                SourceKind::Register(id) => {
                    self.write(Destination { ty: to.ty, kind: DestinationKind::Register(id) }, value, None);
                }
                _ => {}
            }
            std::mem::swap(&mut self.frame, other);
        }
    }

    pub(super) fn read_parameter(&mut self, id: VariableId, offset: u64, bytes: u64) -> Value {
        match self.plan.places.get(&id) {
            Some(&(memory, start)) => {
                let address = self.b.word(start + offset);
                self.b.load(Access::new(memory, bytes as u8, Order::Weak), address)
            }
            None => self.frame.parameters.entry(id).or_default().read(&mut self.b, offset, bytes),
        }
    }

    pub(super) fn write_parameter(&mut self, id: VariableId, offset: u64, bytes: u64, value: Value) {
        match self.plan.places.get(&id) {
            Some(&(Memory::Local, start)) => {
                let address = self.b.word(start + offset);
                self.b.store(Access::new(Memory::Local, bytes as u8, Order::Weak), address, &[value]);
            }
            _ => self.frame.parameters.entry(id).or_default().write(&mut self.b, offset, bytes, value),
        }
    }

    /// Where a `.param` address in a register points. In a function that takes the address of a parameter of
    /// its own, that is local memory.
    pub(super) fn parameter_memory(&self) -> Memory {
        let function = &self.module.ptx.functions[self.frame.function()];
        let is_in_local = |parameter: &Parameter| matches!(parameter, Parameter::Variable(id) if matches!(self.plan.places.get(id), Some((Memory::Local, _))));
        if function.parameters.iter().chain(&function.results).any(is_in_local) {
            Memory::Local
        } else {
            Memory::Parameters
        }
    }
}

fn formal_source(lowering: &Lowering, formal: Parameter) -> Source {
    match formal {
        Parameter::Register(id) => {
            Source { ty: lowering.module.ptx.registers[id].ty, kind: SourceKind::Register(id) }
        }
        Parameter::Variable(id) => Source { ty: Type::B8, kind: SourceKind::Variable(id, 0) },
    }
}

fn source_of(result: Destination) -> Source {
    let kind = match result.kind {
        DestinationKind::Register(id) => SourceKind::Register(id),
        DestinationKind::Variable(id) => SourceKind::Variable(id, 0),
        DestinationKind::Sink => SourceKind::Immediate(0),
    };
    Source { ty: result.ty, kind }
}
