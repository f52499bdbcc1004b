//! Branches, calls and the stack.

use std::hash::BuildHasher;

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::limits;
use ptxvk_ptx::{Destination, DestinationKind, FunctionId, Instruction, Label, Op, Source, SourceKind};

use crate::block::Context;
use crate::launch::Launch;
use crate::thread::{Frame, State, Thread};
use crate::{Result, from_bytes};

/// Iterations with a racing read after which a lane counts as spinning.
const PATIENCE: u32 = 64;
/// Deeper than a translated kernel's stack is by default.
const DEEPEST_CALL: usize = 16 * limits::CALL_DEPTH as usize;

#[derive(Default)]
pub struct Spin {
    pub has_raced: bool,
    iterations: u32,
    /// A hash of the thread when it last gave way, with [`Context::changes`].
    last: (u64, u64),
    is_repeating: bool,
}

impl Spin {
    /// Whether the thread will spin for ever, unless memory changes.
    pub fn is_stuck(&self, changes: u64) -> bool {
        self.is_repeating && self.last.1 == changes
    }
}

impl Thread {
    /// Every cycle has a branch backwards in the text, which is where spinning is noticed.
    pub fn branch(&mut self, context: &Context, label: Label) {
        let Frame { function, next, .. } = self.frame();
        let target =
            context.launch.module.functions[function].body.as_ref().map_or(0, |body| body.labels[label]);
        if target <= next {
            self.spin.iterations += u32::from(std::mem::take(&mut self.spin.has_raced));
            if self.spin.iterations == PATIENCE {
                let now = (
                    rustc_hash::FxBuildHasher.hash_one((&self.registers, &self.local, target)),
                    context.changes,
                );
                self.spin = Spin { is_repeating: now == self.spin.last, last: now, ..Spin::default() };
                self.state = State::Spinning;
            }
        }
        self.go_to(context.launch, target);
    }

    /// Takes zeroed room on the stack, and returns where it starts.
    pub fn push(&mut self, bytes: u64, align: u64) -> Result<u64> {
        let start = (self.local.len() as u64).next_multiple_of(align.max(1));
        if start.saturating_add(bytes) > 2 * limits::LOCAL_BYTES || self.frames.len() > DEEPEST_CALL {
            return Err(FaultKind::StackOverflow.into());
        }
        self.local.resize((start + bytes).next_multiple_of(16) as usize, 0);
        Ok(start)
    }

    pub fn enter(&mut self, launch: &Launch, function: FunctionId) -> Result<()> {
        let (size, registers, mark) =
            (launch.frames[&Some(function)], self.registers.len(), self.local.len());
        let base = self.push(size.bytes, size.align)?;
        self.registers.resize(registers + size.registers, 0);
        // A call that starts an iteration is no longer behind the loop, or lanes that return would run ahead.
        if let Some(caller) = self.frames.last_mut() {
            caller.place = launch.order(caller.function).place(caller.next);
        }
        self.frames.push(Frame { function, next: 0, place: 0, registers, base, mark });
        Ok(())
    }

    pub fn call(&mut self, context: &mut Context, call: &Instruction, sources: &[u64]) -> Result<()> {
        let module = context.launch.module;
        let is_named =
            |&(address, _): &(u64, FunctionId)| matches!(call.op, Op::Call(_)) || address == sources[0];
        let found =
            module.callees(call).into_iter().find(is_named).filter(|&(_, callee)| module.fits(call, callee));
        let (_, callee) = found.ok_or(FaultKind::BadTarget)?;
        let arguments = self.take_all(context, call.arguments().iter().copied())?;
        if let Some(service) = module.service(callee) {
            let arguments: Vec<_> = arguments.iter().map(|bytes| from_bytes(bytes)).collect();
            context.watch(|checker, _| checker.start_passing());
            let result = self.serve(context, service, &arguments)?.to_le_bytes();
            let results = call
                .results
                .iter()
                .map(|result| result.as_source())
                .map(|source| result[..module.bits_of(source) as usize / 8].to_vec());
            self.give_all(context, call.results.iter().copied(), results.collect());
            self.go_to(context.launch, self.frame().next + 1);
            return Ok(());
        }
        self.enter(context.launch, callee)?;
        self.give_all(
            context,
            module.functions[callee].parameters.iter().map(|&formal| module.formal(formal)),
            arguments,
        );
        Ok(())
    }

    pub fn leave_function(&mut self, context: &mut Context) -> Result<()> {
        let (frame, module) = (self.frame(), context.launch.module);
        if self.frames.len() == 1 {
            self.state = State::Exited;
            return Ok(());
        }
        let formals =
            module.functions[frame.function].results.iter().map(|&formal| module.formal(formal).as_source());
        let results = self.take_all(context, formals)?;
        self.frames.pop();
        self.registers.truncate(frame.registers);
        self.local.truncate(frame.mark);
        context.watch(|checker, _| checker.leave(self));
        let call = self.instruction(context.launch).expect("a call led here");
        self.give_all(context, call.results.iter().copied(), results);
        self.go_to(context.launch, self.frame().next + 1);
        Ok(())
    }

    /// The bytes of arguments or results.
    fn take_all(
        &mut self,
        context: &mut Context,
        operands: impl Iterator<Item = Source>,
    ) -> Result<Vec<Vec<u8>>> {
        context.watch(|checker, _| checker.start_passing());
        let take = |operand: Source| {
            context.watch(|checker, launch| checker.take(launch, self, operand));
            let SourceKind::Variable(id, _) = operand.kind else {
                return Ok(self.read(context, operand).to_le_bytes()[..operand.ty.bytes() as usize].to_vec());
            };
            let location = self.locate_parameter(context.launch, id);
            Ok(self.bytes(context, location, context.launch.module.variables[id].size as usize)?.to_vec())
        };
        operands.map(take).collect()
    }

    fn give_all(
        &mut self,
        context: &mut Context,
        operands: impl Iterator<Item = Destination>,
        values: Vec<Vec<u8>>,
    ) {
        let launch = context.launch;
        for (operand, bytes) in operands.zip(values) {
            context.watch(|checker, launch| checker.give(launch, self, operand));
            if let DestinationKind::Variable(id) = operand.kind {
                let start = self.address_of(launch, id) as usize;
                self.local.iter_mut().skip(start).zip(bytes).for_each(|(place, byte)| *place = byte);
            } else {
                self.write(launch, operand, from_bytes(&bytes));
            }
        }
    }
}
