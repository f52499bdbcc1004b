//! From typed PTX to one function of the IR.
//!
//! Registers become variables, which [`crate::passes::ssa::repair`] then removes. An instruction is lowered
//! in three steps: its sources are read at their types, its family computes values from values, and those
//! are written at the results' types.

mod approx;
mod asynchronous;
mod barrier;
mod bits;
mod call;
mod call_graph;
mod convert;
mod float;
pub mod heap;
mod integer;
mod matrix;
mod memory;
mod operand;
mod plan;
mod print;
mod stack;
mod surface;
mod texture;
mod video;
mod warp;

use rustc_hash::FxHashMap;

use crate::diagnostic::Result;
use crate::fault::FaultKind;
use crate::ir::{Block, Builder, Exit, Function, Input, Type, Value, Variable};
use crate::ptx::{self, Instruction, Op, RegisterId, SourceKind, VariableId};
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
    module_registers: FxHashMap<RegisterId, Variable>,
    carry: Variable,
    clock: Variable,
    /// Ends the thread.
    end: Block,
}

pub fn lower(module: &Module, plan: &Plan, options: &Options) -> Result<Function> {
    let mut f = Function::new();
    (f.block, f.small_grid) = (plan.block, options.small_grid);
    let (entry, end, kernel) = (f.entry, f.new_block(), &module.ptx.functions[plan.kernel]);
    let instructions = || plan.calls.functions.iter().flat_map(|&id| module.ptx.functions[id].instructions());
    let frame = Frame::new(&mut f, plan.kernel, kernel.span, 0);
    let start = frame.entry;
    let mut lowering = Lowering {
        frame,
        calls: Calls::default(),
        stack: stack::Stack::new(&mut f),
        barriers: barrier::Barriers::new(instructions()),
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
    lowering.b.block = entry;
    lowering.size_stack(kernel.span)?;
    lowering.clear_barriers();
    lowering.b.finish(Exit::jump(start), start);
    Ok(f)
}

impl Lowering<'_> {
    /// Lowers a body from the current block on. It returns by going to `exit`.
    fn body(&mut self, body: &ptx::Body, exit: Block) -> Result<()> {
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
                _ => self.guarded(guard, instruction)?,
            }
        }
        self.b.finish(Exit::jump(exit), exit);
        Ok(())
    }

    fn branch_indexed(&mut self, guard: Option<Value>, index: ptx::Source, targets: &[Block]) {
        let [taken, next] = [(); 2].map(|()| self.b.f.new_block());
        self.b.finish(guard.map_or(Exit::jump(taken), |guard| Exit::branch(guard, taken, next)), taken);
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
        let line = self.module.ptx.sources.line_at(self.b.span.start as usize);
        let common = [self.b.word(kind.code(line)), self.b.input(Input::ThreadIndex)];
        self.b.emit(ir::Op::Fault, Type::Void, &[&common, details].concat());
        self.leave(None, self.end);
    }

    fn fail_unless(&mut self, condition: Value, kind: FaultKind) {
        let next = self.b.f.new_block();
        self.b.leave_if(condition, next);
        self.fail(kind, &[]);
        self.b.block = next;
    }

    fn leave(&mut self, guard: Option<Value>, target: Block) {
        let next = self.b.f.new_block();
        self.b.finish(guard.map_or(Exit::jump(target), |guard| Exit::branch(guard, target, next)), next);
    }

    fn guarded(&mut self, guard: Option<Value>, instruction: &Instruction) -> Result<()> {
        // What is cheap and harmless is done anyway, and its result selected.
        let is_cheap = self.options.trace.is_none()
            && matches!(instruction.op, Op::Move | Op::Select | Op::Compare { .. } | Op::Bits(_));
        let Some(condition) = guard.filter(|_| !is_cheap) else {
            return self.instruction(instruction, guard);
        };
        let (taken, after) = (self.b.f.new_block(), self.b.f.new_block());
        self.b.finish(Exit::branch(condition, taken, after), taken);
        self.instruction(instruction, None)?;
        self.b.finish(Exit::jump(after), after);
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction, guard: Option<Value>) -> Result<()> {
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

    fn compute(&mut self, instruction: &Instruction, sources: &[Value]) -> Result<Vec<Value>> {
        let b = &mut self.b;
        let ty = || instruction.sources[0].ty;
        Ok(vec![match instruction.op {
            Op::Integer(op) => by_lane(b, ty(), sources, |b, ty, lane| {
                integer::lower(b, op, ty, instruction, lane, self.carry)
            }),
            Op::Bits(op) => return Ok(bits::lower(b, op, ty(), sources)),
            Op::Float(op, mode) => float::packed(b, op, mode, ty(), sources).unwrap_or_else(|| {
                by_lane(b, ty(), sources, |b, ty, lane| float::arithmetic(b, op, mode, ty, lane))
            }),
            Op::Test(class) => float::test(b, class, ty(), sources[0]),
            Op::Convert(conversion) => {
                convert::lower(b, conversion, instruction.results[0].ty, ty(), sources)
            }
            Op::Pack { bits, signed } => convert::pack(b, bits, signed, sources),
            Op::Video(video) => video::lower(b, &video, instruction, sources),
            Op::Compare { relations, flush, combine } => {
                let compare = |index| {
                    let lane = lane_of(b, ty(), &sources[..2], index);
                    float::compare(b, relations, flush, ty().lane(), lane[0], lane[1])
                };
                let holds: Vec<_> = (0..ty().lanes()).map(compare).collect();
                return Ok(bits::outcomes(
                    b,
                    &holds,
                    combine.map(|logic| (logic, sources[2])),
                    &instruction.results,
                ));
            }
            Op::Select => b.select(sources[2], sources[0], sources[1]),
            Op::SelectBySign { flush } => {
                let (relations, zero) = (ptx::Relations::AT_LEAST, b.word(0));
                let holds = float::compare(b, relations, flush, instruction.sources[2].ty, sources[2], zero);
                b.select(holds, sources[0], sources[1])
            }
            Op::Move => return Ok(bits::regroup(b, instruction, sources)),
            Op::ToGeneric(space) => self.generic_pointer(space, sources[0])?,
            Op::FromGeneric(space) => self.out_of_generic(space, sources[0])?,
            Op::IsSpace(space) => self.is_in_space(space, sources[0])?,
            Op::Query(query) => self.query(query, sources),
            Op::Allocate { align } => self.allocate(sources[0], align),
            Op::StackSave => self.b.get(self.stack.top),
            _ => return self.act(instruction, sources),
        }])
    }

    /// The instructions that involve memory or other threads, with any number of results.
    fn act(&mut self, instruction: &Instruction, sources: &[Value]) -> Result<Vec<Value>> {
        match instruction.op {
            Op::Atomic(op, access) => return Ok(self.atomic(op, access, instruction, sources)),
            Op::Mbarrier(op, access) => return Ok(self.mbarrier(op, access, sources)),
            Op::Barrier { op, counted, .. } => return Ok(self.barrier(op, counted, sources)),
            Op::Warp { op, masked } => return Ok(self.warp(op, masked, instruction, sources)),
            Op::Matrix(op) => return self.matrix(op, instruction, sources),
            Op::Texture(sampling) => return Ok(self.sample(sampling, instruction, sources)),
            Op::Surface(access) => return Ok(self.surface(access, instruction, sources)),
            Op::Copy { to, from, bytes } => self.copy(to, from, bytes, sources),
            Op::Fence { scope, sequential } => self.fence(scope, sequential),
            Op::StackRestore => {
                let top = self.b.low_word(sources[0]);
                self.b.set(self.stack.top, top);
            }
            Op::Trap => self.fail(FaultKind::Trap, &[]),
            _ => {}
        }
        Ok(Vec::new())
    }
}

/// The variable that a source names, with the offset from it.
fn named_variable(source: ptx::Source) -> Option<(VariableId, i64)> {
    match source.kind {
        SourceKind::Variable(id, offset) => Some((id, offset)),
        _ => None,
    }
}

/// One of the values that each source packs, extended as its type says.
fn lane_of(b: &mut Builder, ty: ptx::Type, sources: &[Value], index: u32) -> Vec<Value> {
    let (bits, signed) = (ty.lane().bits(), ty.lane().is_signed());
    let lane = |&source: &Value| {
        if ty.lanes() == 1 { source } else { b.field(source, u64::from(index * bits), bits, signed) }
    };
    sources.iter().map(lane).collect()
}

/// Applies a scalar operation to each lane of a packed type, or once to any other.
fn by_lane(
    b: &mut Builder,
    ty: ptx::Type,
    sources: &[Value],
    scalar: impl Fn(&mut Builder, ptx::Type, &[Value]) -> Value,
) -> Value {
    let result = |index| {
        let lane = lane_of(b, ty, sources, index);
        scalar(b, ty.lane(), &lane)
    };
    match (0..ty.lanes()).map(result).collect::<Vec<_>>()[..] {
        [only] => only,
        ref lanes => b.pack(lanes, ty.lane().bits()),
    }
}
