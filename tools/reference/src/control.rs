//! Branches, calls and returns. The manual's section is "Control Flow Instructions".

use ptxvk_abi::fault::FaultKind;
use ptxvk_ptx::{
    Destination, DestinationKind, FunctionId, Instruction, Label, Module, Op, Source, SourceKind,
};

use crate::context::Context;
use crate::error::Result;
use crate::thread::{State, Thread};
use crate::words::from_bytes;
use crate::{access, services};

/// The bytes of each argument or result of a call.
type Passed = Vec<Vec<u8>>;

/// `bra`
pub fn branch(context: &Context, thread: &mut Thread, label: Label) {
    let frame = thread.frame();
    let body = context.launch.module.functions[frame.function].body.as_ref();
    let target = body.expect("the branch is in it").labels[label];
    // Every cycle has a branch backwards in the text.
    if target <= frame.next {
        thread.note_iteration(target, context.changes);
    }
    thread.go_to(context.launch, target);
}

/// `brx.idx`
pub fn branch_indexed(
    context: &Context,
    thread: &mut Thread,
    first: Label,
    count: usize,
    index: u64,
) -> Result<()> {
    if index >= count as u64 {
        return Err(FaultKind::BadTarget.into());
    }
    branch(context, thread, Label::from_u32(first.as_u32() + index as u32));
    Ok(())
}

/// `call`
pub fn call(context: &mut Context, thread: &mut Thread, call: &Instruction, sources: &[u64]) -> Result<()> {
    let module = context.launch.module;
    let callee = callee(module, call, sources).ok_or(FaultKind::BadTarget)?;
    let arguments = take_all(context, thread, call.arguments().iter().copied())?;
    let Some(service) = module.service(callee) else {
        thread.enter(context.launch, callee)?;
        let formals = module.functions[callee].parameters.iter().map(|&formal| module.formal(formal));
        give_all(context, thread, formals, arguments);
        return Ok(());
    };
    let arguments: Vec<_> = arguments.iter().map(|bytes| from_bytes(bytes)).collect();
    // Its result is defined, whatever its arguments were.
    context.watch(|checker, _| checker.definedness.start_passing());
    let result = services::serve(context, thread, service, &arguments)?.to_le_bytes();
    let sizes = call.results.iter().map(|result| module.bits_of(result.as_source()) as usize / 8);
    finish_call(context, thread, call, sizes.map(|size| result[..size].to_vec()).collect());
    Ok(())
}

fn callee(module: &Module, call: &Instruction, sources: &[u64]) -> Option<FunctionId> {
    let is_direct = matches!(call.op, Op::Call(_));
    let (_, callee) =
        module.callees(call).into_iter().find(|&(address, _)| is_direct || address == sources[0])?;
    module.fits(call, callee).then_some(callee)
}

/// `ret`, and the end of a function.
pub fn leave_function(context: &mut Context, thread: &mut Thread) -> Result<()> {
    if thread.frames.len() == 1 {
        thread.state = State::Exited;
        return Ok(());
    }
    let module = context.launch.module;
    let formals = module.functions[thread.frame().function].results.iter();
    let results = take_all(context, thread, formals.map(|&formal| module.formal(formal).as_source()))?;
    thread.leave();
    context.watch(|checker, _| checker.definedness.leave(thread));
    let call = thread.instruction(context.launch).expect("a call led here");
    finish_call(context, thread, call, results);
    Ok(())
}

fn finish_call(context: &mut Context, thread: &mut Thread, call: &Instruction, results: Passed) {
    give_all(context, thread, call.results.iter().copied(), results);
    thread.advance(context.launch);
}

fn take_all(
    context: &mut Context,
    thread: &mut Thread,
    operands: impl Iterator<Item = Source>,
) -> Result<Passed> {
    context.watch(|checker, _| checker.definedness.start_passing());
    let mut passed = Passed::new();
    for operand in operands {
        context.watch(|checker, launch| checker.definedness.take(launch, thread, operand));
        passed.push(if let SourceKind::Variable(id, _) = operand.kind {
            access::parameter(context, thread, id)?
        } else {
            thread.read(context.launch, operand).to_le_bytes()[..operand.ty.bytes() as usize].to_vec()
        });
    }
    Ok(passed)
}

fn give_all(
    context: &mut Context,
    thread: &mut Thread,
    operands: impl Iterator<Item = Destination>,
    passed: Passed,
) {
    let launch = context.launch;
    for (operand, bytes) in operands.zip(passed) {
        context.watch(|checker, launch| checker.definedness.give(launch, thread, operand));
        if let DestinationKind::Variable(id) = operand.kind {
            let start = thread.address_of(launch, id) as usize;
            thread.local.iter_mut().skip(start).zip(bytes).for_each(|(place, byte)| *place = byte);
        } else {
            thread.write(launch, operand, from_bytes(&bytes));
        }
    }
}
