//! From typed PTX to the IR, with every call inlined.
//!
//! Registers become variables, which [`crate::passes::ssa::repair`] then removes. An instruction is lowered
//! in three steps: its sources are read at their types, its family computes values from values, and those
//! are written at the results' types.

mod approx;
mod bits;
mod call;
mod convert;
mod float;
mod integer;
mod memory;
mod operand;
mod plan;
mod texture;
mod video;

use rustc_hash::FxHashMap;

use crate::description::Fault;
use crate::diagnostic::{Problem, Result};
use crate::ir::{Block, Builder, Exit, Function, Type, Value, Variable, Words};
use crate::ptx::{self, FunctionId, Instruction, Op, RegisterId, SourceKind, VariableId};
use crate::{Module, ir, limits};
pub use plan::Plan;

/// One activation of a function.
struct Frame {
    /// The functions that are active, the kernel first and this one last.
    chain: Vec<FunctionId>,
    entry: Block,
    /// Where `ret` goes.
    exit: Block,
    registers: FxHashMap<RegisterId, Variable>,
    /// The `.param` variables that have no place in memory.
    parameters: FxHashMap<VariableId, Words>,
}

struct Lowering<'a> {
    b: Builder<'a>,
    module: &'a Module,
    plan: &'a Plan,
    frame: Frame,
    /// Calls whose bodies are still to be lowered.
    waiting: Vec<Frame>,
    module_registers: FxHashMap<RegisterId, Variable>,
    carry: Variable,
    /// Ends the thread.
    end: Block,
}

pub fn lower(module: &Module, plan: &Plan) -> Result<Function> {
    let mut f = Function::new();
    let (entry, start, end, carry) = (f.entry, f.new_block(), f.new_block(), f.variables.push(Type::Bool));
    f.blocks[entry].exit = Exit::jump(start);
    let mut lowering = Lowering {
        b: Builder::new(&mut f, entry),
        module,
        plan,
        frame: Frame::new(vec![plan.kernel], start, end),
        waiting: Vec::new(),
        module_registers: FxHashMap::default(),
        carry,
        end,
    };
    let mut instructions = 0;
    loop {
        instructions += lowering.body()?;
        if instructions > limits::INLINED_INSTRUCTIONS {
            let message = format!(
                "with its calls inlined, this kernel has more than {} instructions",
                limits::INLINED_INSTRUCTIONS
            );
            return Err(Problem::limit(module.ptx.functions[plan.kernel].span, message));
        }
        match lowering.waiting.pop() {
            Some(frame) => lowering.frame = frame,
            None => return Ok(f),
        }
    }
}

impl Frame {
    fn new(chain: Vec<FunctionId>, entry: Block, exit: Block) -> Frame {
        Frame { chain, entry, exit, registers: FxHashMap::default(), parameters: FxHashMap::default() }
    }

    fn function(&self) -> FunctionId {
        self.chain[self.chain.len() - 1]
    }
}

impl Lowering<'_> {
    /// Lowers the current frame's function, and returns its length.
    fn body(&mut self) -> Result<usize> {
        let Some(body) = &self.module.ptx.functions[self.frame.function()].body else { return Ok(0) };
        let mut starts =
            FxHashMap::from_iter([(0, self.frame.entry), (body.instructions.len(), self.frame.exit)]);
        for &position in body.labels.values() {
            starts.entry(position).or_insert_with(|| self.b.f.new_block());
        }
        self.b.block = self.frame.entry;
        for (position, instruction) in body.instructions.iter().enumerate() {
            if let Some(&start) = starts.get(&position).filter(|_| position > 0) {
                self.b.finish(Exit::jump(start), start);
            }
            self.b.span = instruction.span;
            let guard = instruction.guard.map(|guard| self.read(guard));
            match instruction.op {
                Op::Branch(label) => self.leave(guard, starts[&body.labels[label]]),
                Op::Return => self.leave(guard, self.frame.exit),
                Op::Exit => self.leave(guard, self.end),
                _ => self.guarded(guard, instruction)?,
            }
        }
        self.b.f.blocks[self.b.block].exit = Exit::jump(self.frame.exit);
        Ok(body.instructions.len())
    }

    fn leave(&mut self, guard: Option<Value>, target: Block) {
        let next = self.b.f.new_block();
        self.b.finish(guard.map_or(Exit::jump(target), |guard| Exit::branch(guard, target, next)), next);
    }

    fn guarded(&mut self, guard: Option<Value>, instruction: &Instruction) -> Result<()> {
        // What is cheap and harmless is done anyway, and its result selected.
        let is_cheap = matches!(instruction.op, Op::Move | Op::Select | Op::Compare { .. } | Op::Bits(_));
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
            Op::Call(callee) => return self.call(callee, instruction),
            Op::Load(access) => self.load(access, instruction)?,
            Op::Store(access) => return self.store(access, instruction),
            Op::Atomic(op, access) => vec![self.atomic(op, access, instruction)],
            _ => {
                let sources: Vec<_> = instruction.sources.iter().map(|&source| self.read(source)).collect();
                self.compute(instruction, &sources)?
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
            Op::Float(op, mode) => {
                by_lane(b, ty(), sources, |b, ty, lane| float::arithmetic(b, op, mode, ty, lane))
            }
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
            Op::Texture { has_sampler } => return Ok(self.sample(instruction, sources, has_sampler)),
            _ => {
                self.effect(instruction, sources);
                return Ok(Vec::new());
            }
        }])
    }

    /// The instructions that have no result.
    fn effect(&mut self, instruction: &Instruction, sources: &[Value]) {
        match instruction.op {
            Op::Fence { scope, sequential } => self.fence(scope, sequential),
            Op::Barrier => drop(self.b.emit(ir::Op::Barrier, Type::Void, sources)),
            Op::Trap => {
                self.b.report(Fault::Trap(self.module.source.line(instruction.span) as u32));
                self.leave(None, self.end);
            }
            _ => {}
        }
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
