//! From typed PTX to one function of the IR.
//!
//! Registers become variables, which [`crate::passes::ssa::repair`] then removes. An instruction is lowered
//! in three steps: its sources are read at their types, its family computes values from values, and those
//! are written at the results' types.
//!
//! Nothing here knows the target: each operation of the result means what PTX says, and [`crate::legalise`] fits it to a
//! device. Each family's file names its sections of the PTX manual, by the numbers of PTX ISA 9.3. Control flow is in
//! this one (9.7.13, "Control Flow Instructions").

mod approx;
mod asynchronous;
mod barrier;
mod bits;
mod bulk;
mod byte_rows;
mod call;
mod call_graph;
mod cluster;
mod compare;
mod convert;
mod encoded;
mod float;
pub mod heap;
mod integer;
mod interaction;
mod lanes;
mod matrix;
mod mbarrier;
mod memory;
mod mixed;
mod narrow;
mod operand;
mod plan;
mod print;
mod signalling;
mod sparsity;
mod stack;
mod surface;
mod tensor_memory;
mod texture;
mod video;
mod warp;
mod warpgroup;

use rustc_hash::FxHashMap;

use crate::diagnostic::Result;
use crate::fault::FaultKind;
use crate::ir::{Block, Builder, Exit, Function, Input, Type, Value, Variable};
use crate::ptx::{self, AsyncOp, Instruction, Op, RegisterId, SourceKind, TensorMemoryOp, VariableId};
use crate::{Module, Options, ir};
use call::{Calls, Frame};
pub use plan::Plan;

struct Lowering<'a> {
    b: Builder<'a>,
    module: &'a Module,
    plan: &'a Plan,
    options: &'a Options,
    /// The function that is being lowered.
    frame: Frame,
    calls: Calls,
    stack: stack::Stack,
    barriers: barrier::Barriers,
    mbarriers: mbarrier::Layout,
    /// Where tensor memory starts, if the kernel uses it.
    tensor_start: Option<Variable>,
    module_registers: FxHashMap<RegisterId, Variable>,
    /// The flag of `.cc`.
    carry: Variable,
    /// What `%clock` and its like read.
    clock: Variable,
    /// Ends the thread.
    end: Block,
}

pub fn lower(module: &Module, plan: &Plan, options: &Options) -> Result<Function> {
    let mut f = Function::new();
    f.block = plan.block;
    f.small_grid = options.small_grid;
    let entry = f.entry;
    let end = f.new_block();
    let kernel = &module.ptx.functions[plan.kernel];
    let instructions = || plan.calls.functions.iter().flat_map(|&id| module.ptx.functions[id].instructions());
    let frame = Frame::new(&mut f, plan.kernel, kernel.span, 0);
    let start = frame.entry;
    let mut lowering = Lowering {
        frame,
        calls: Calls::default(),
        stack: stack::Stack::new(&mut f),
        barriers: barrier::Barriers::new(instructions()),
        mbarriers: mbarrier::Layout::new(instructions()),
        tensor_start: None,
        module_registers: FxHashMap::default(),
        carry: f.variables.push(Type::Bool),
        clock: f.variables.push(Type::I64),
        b: Builder::new(&mut f, entry),
        module,
        plan,
        options,
        end,
    };
    lowering.function()?;
    while lowering.next_function() {
        lowering.function()?;
    }
    lowering.connect_calls();

    // Only now is it known what the kernel must set up before it starts.
    lowering.b.block = entry;
    lowering.size_stack(kernel.span)?;
    lowering.clear_barriers();
    lowering.reserve_tensor_memory();
    lowering.b.finish(Exit::jump(start), start);
    Ok(f)
}

impl Lowering<'_> {
    /// Lowers a body from the current block on. It returns by going to `exit`.
    fn body(&mut self, body: &ptx::Body, exit: Block) -> Result<()> {
        // The block that starts at each position to which a label points.
        let mut starts = FxHashMap::from_iter([(body.instructions.len(), exit)]);
        for &position in body.labels.values() {
            starts.entry(position).or_insert_with(|| self.b.f.new_block());
        }
        for (position, instruction) in body.instructions.iter().enumerate() {
            if let Some(&start) = starts.get(&position) {
                self.b.finish(Exit::jump(start), start);
            }
            self.b.span = instruction.span;
            if body.kept_rolled.binary_search(&position).is_ok() {
                self.b.emit(ir::Op::KeepRolled, Type::Void, &[]);
            }
            if call_graph::synchronises(instruction.op) {
                self.start_epoch();
            }
            let guard = instruction.guard.map(|guard| self.read(guard));
            match instruction.op {
                Op::Branch(label) => self.leave(guard, starts[&body.labels[label]]),
                Op::BranchIndexed { first, count } => {
                    let labels = &body.labels.values().as_slice()[first.as_u32() as usize..][..count];
                    let targets: Vec<_> = labels.iter().map(|position| starts[position]).collect();
                    self.branch_indexed(guard, instruction.sources[0], &targets);
                }
                Op::Return => self.leave(guard, exit),
                Op::Exit => self.leave(guard, self.end),
                Op::Async(AsyncOp::Bulk(copy)) => self.bulk_copy(copy, instruction, guard),
                Op::TensorMemory(TensorMemoryOp::Multiply(product)) => {
                    self.issue(product, instruction, guard)?
                }
                // The match in `compute` names all others.
                _ => self.guarded(guard, instruction)?,
            }
        }
        self.b.finish(Exit::jump(exit), exit);
        Ok(())
    }

    fn branch_indexed(&mut self, guard: Option<Value>, index: ptx::Source, targets: &[Block]) {
        let taken = self.b.f.new_block();
        let next = self.b.f.new_block();
        self.b.finish(exit_under(guard, taken, next), taken);
        let index = self.read(index);
        let is_listed = self.b.below(index, targets.len() as u64);
        self.fail_unless(is_listed, FaultKind::BadTarget);
        if !targets.is_empty() {
            self.b.dispatch(index, targets);
        }
        self.b.block = next;
    }

    /// Ends the thread with a fault at the current instruction.
    fn fail(&mut self, kind: FaultKind, details: &[Value]) {
        self.note_fault(kind, details);
        self.leave(None, self.end);
    }

    fn note_fault(&mut self, kind: FaultKind, details: &[Value]) {
        let line = self.module.ptx.sources.line_at(self.b.span.start as usize);
        let common = [self.b.word(kind.code(line)), self.b.input(Input::ThreadIndex)];
        self.b.emit(ir::Op::Fault, Type::Void, &[&common, details].concat());
    }

    /// The thread goes on, since one that ends would part from the others before their barriers.
    fn note_fault_if(&mut self, condition: Value, kind: FaultKind) {
        let faulty = self.b.f.new_block();
        let next = self.b.f.new_block();
        self.b.finish(Exit::branch(condition, faulty, next), faulty);
        self.note_fault(kind, &[]);
        self.b.finish(Exit::jump(next), next);
    }

    fn fail_unless(&mut self, condition: Value, kind: FaultKind) {
        let next = self.b.f.new_block();
        self.b.leave_if(condition, next);
        self.fail(kind, &[]);
        self.b.block = next;
    }

    /// Goes to `target` if the guard holds, and goes on in a new block.
    fn leave(&mut self, guard: Option<Value>, target: Block) {
        let next = self.b.f.new_block();
        self.b.finish(exit_under(guard, target, next), next);
    }

    fn guarded(&mut self, guard: Option<Value>, instruction: &Instruction) -> Result<()> {
        // What is cheap and harmless is done anyway, and its result selected.
        let is_cheap = self.options.trace.is_none()
            && matches!(instruction.op, Op::Move | Op::Select | Op::Compare { .. } | Op::Bits(_));
        let Some(condition) = guard.filter(|_| !is_cheap) else {
            return self.instruction(instruction, guard);
        };
        let taken = self.b.f.new_block();
        let after = self.b.f.new_block();
        self.b.finish(Exit::branch(condition, taken, after), taken);
        self.instruction(instruction, None)?;
        self.b.finish(Exit::jump(after), after);
        Ok(())
    }

    /// Under a guard, it leaves its results as they were unless that holds.
    fn instruction(&mut self, instruction: &Instruction, guard: Option<Value>) -> Result<()> {
        // Calls, loads and stores may name `.param` variables, which have no value to read.
        let values = match instruction.op {
            Op::Call(_) | Op::CallIndirect => return self.call(instruction),
            Op::Load(access) => self.load(access, instruction)?,
            Op::Store(access) => return self.store(access, instruction),
            _ => {
                let sources: Vec<_> = instruction.sources.iter().map(|&source| self.read(source)).collect();
                let results = self.compute(instruction, &sources)?;
                self.trace(instruction, &sources, &results);
                results
            }
        };
        for (&result, value) in instruction.results.iter().zip(values) {
            self.write(result, value, guard);
        }
        Ok(())
    }

    /// Gives the values of an instruction's results from those of its sources.
    fn compute(&mut self, instruction: &Instruction, sources: &[Value]) -> Result<Vec<Value>> {
        let b = &mut self.b;
        let ty = || instruction.sources[0].ty;
        Ok(match instruction.op {
            Op::Integer(op) => vec![integer::lower(b, op, instruction, sources, self.carry)],
            Op::Bits(op) => bits::lower(b, op, ty(), sources),
            Op::Video(video) => vec![video::lower(b, &video, instruction, sources)],
            Op::Float(op, mode) => vec![float::lower(b, op, mode, ty(), sources)],
            Op::Mixed(op, mode) => vec![mixed::lower(b, op, mode, instruction, sources)],
            Op::Test(class) => vec![float::test(b, class, ty(), sources[0])],
            Op::Compare { relations, flush, combine } => {
                let holds = compare::in_each_lane(b, relations, flush, ty(), sources);
                let combine = combine.map(|logic| (logic, sources[2]));
                compare::outcomes(b, &holds, combine, &instruction.results)
            }
            Op::Select => vec![b.select(sources[2], sources[0], sources[1])],
            Op::SelectBySign { flush } => vec![compare::select_by_sign(b, flush, instruction, sources)],
            Op::Convert(conversion) => {
                vec![convert::lower(b, conversion, instruction.results[0].ty, ty(), sources)]
            }
            Op::Pack { bits, signed } => vec![convert::pack(b, bits, signed, sources)],
            Op::Sparsity(sparsity) => sparsity::lower(b, sparsity, sources),
            Op::Move => bits::regroup(b, instruction, sources),

            Op::ToGeneric(space) => vec![self.generic_pointer(space, sources[0])?],
            Op::FromGeneric(space) => vec![self.out_of_generic(space, sources[0])?],
            Op::IsSpace(space) => vec![self.is_in_space(space, sources[0])?],
            Op::Clear(access) => {
                self.clear(access, sources[0], sources[1]);
                Vec::new()
            }
            Op::Atomic(op, access) => self.atomic(op, access, instruction, sources),
            Op::Copy { to, from, bytes } => {
                self.copy(to, from, bytes, sources);
                Vec::new()
            }
            Op::Async(AsyncOp::CopyTensorMap { to, from }) => {
                self.copy_tensor_map(to, from, sources);
                Vec::new()
            }
            Op::Async(AsyncOp::Store(store)) => {
                self.signalling_store(store, instruction, sources)?;
                Vec::new()
            }
            Op::Async(AsyncOp::Multicast(op, access)) => {
                self.multicast(op, access, sources)?;
                Vec::new()
            }
            Op::Async(AsyncOp::Commit(_) | AsyncOp::Wait { .. } | AsyncOp::ProxyFence) => Vec::new(),

            Op::Fence { scope, sequential, .. } => {
                self.fence(scope, sequential);
                Vec::new()
            }
            Op::Mbarrier(op, access) => self.mbarrier(op, access, sources)?,
            Op::Barrier { op, counted, .. } => self.barrier(op, counted, sources),
            Op::Warp { op, masked } => self.warp(op, masked, instruction, sources),
            Op::Cluster(op) => self.cluster(op, sources)?,
            Op::Matrix(op) => self.matrix(op, instruction, sources)?,
            Op::Warpgroup(op) => self.warpgroup(op, instruction, sources)?,
            Op::TensorMemory(op) => self.tensor_memory(op, instruction, sources)?,

            Op::Texture(sampling) => self.sample(sampling, instruction, sources),
            Op::Surface(access) => self.surface(access, instruction, sources),
            Op::Query(query) => vec![self.query(query, sources)],

            Op::Allocate { align } => vec![self.allocate(sources[0], align)],
            Op::StackSave => vec![b.get(self.stack.top)],
            Op::StackRestore => {
                let top = b.low_word(sources[0]);
                b.set(self.stack.top, top);
                Vec::new()
            }

            Op::Trap => {
                self.fail(FaultKind::Trap, &[]);
                Vec::new()
            }
            Op::Hint => Vec::new(),

            Op::Branch(_)
            | Op::BranchIndexed { .. }
            | Op::Return
            | Op::Exit
            | Op::Async(AsyncOp::Bulk(_)) => {
                unreachable!("`body` lowers these")
            }
            Op::Call(_) | Op::CallIndirect | Op::Load(_) | Op::Store(_) => {
                unreachable!("`instruction` lowers these")
            }
        })
    }
}

/// Goes to `taken`, unless there is a guard and it fails.
fn exit_under(guard: Option<Value>, taken: Block, otherwise: Block) -> Exit {
    match guard {
        Some(guard) => Exit::branch(guard, taken, otherwise),
        None => Exit::jump(taken),
    }
}

/// The variable that a source names, with the offset from it.
fn named_variable(source: ptx::Source) -> Option<(VariableId, i64)> {
    let SourceKind::Variable(id, offset) = source.kind else { return None };
    Some((id, offset))
}
