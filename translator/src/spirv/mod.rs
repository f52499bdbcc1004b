//! Writes a structured, legal function as a SPIR-V module for Vulkan.
//!
//! It takes IR after [`crate::legalise`] and [`crate::passes::structure`], and makes an instruction or a few of each
//! operation. It optimises nothing. Every type, capability and extension is declared at its first use, so a module asks
//! for no more than its code needs.

mod arithmetic;
mod arrays;
mod barriers;
mod buffers;
mod dot;
mod floats;
mod inputs;
mod link;
mod matrix;
mod memory;
mod module;
mod pairs;
mod subgroups;
mod wide_masks;

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rspirv::dr::{self, Operand};
use rspirv::spirv::{self as spv, Op as Spv, Word};
use rustc_hash::FxHashMap;

use crate::analysis::Ordering;
use crate::description::PushConstants;
use crate::ir::{Block, Exit, Function, Op, Value};
use crate::passes::structure::{Merge, Structure};
use crate::target::{Needs, is_for_naga};
use crate::threads::Reconvergence;
use crate::{Capability, Workaround};
use module::{Module, Ty, ids};

pub const ENTRY_POINT: &str = "main";

/// What a kernel has besides its code.
pub struct Interface<'a> {
    pub name: &'a str,
    /// The workgroup's size, if that is fixed.
    pub invocations: Option<u32>,
    /// The most threads that it runs, if its size is fixed.
    pub threads: Option<u32>,
    /// See [`crate::description::Description::dynamic_shared_room`].
    pub dynamic_shared_room: Option<u32>,
    pub push_constants: &'a PushConstants,
    pub shared_bytes: u32,
    pub shared_in_scratch: bool,
    pub reconvergence: Reconvergence,
}

/// An id with its SPIR-V type.
#[derive(Clone, Copy)]
struct Typed {
    id: Word,
    ty: Ty,
}

struct Emitter<'a> {
    f: &'a Function,
    interface: &'a Interface<'a>,
    /// The capabilities that legalisation has relied on.
    relied_on: BTreeSet<Capability>,
    is_for_naga: bool,
    module: Module,
    linker: link::Linker,
    ordering: Ordering,
    accesses: memory::Accesses,
    /// The instructions of the block that is being written.
    code: Vec<dr::Instruction>,
    /// What stands for each value. A float stays one until its bits are asked for.
    results: SecondaryMap<Value, Option<Typed>>,
    /// The casts that the current block has made.
    casts: FxHashMap<(Value, Ty), Word>,
    arrays: arrays::Arrays,
    variables: inputs::Variables,
}

pub fn emit(f: &Function, structure: &Structure, interface: &Interface, needs: &mut Needs) -> Vec<u32> {
    let mut emitter = Emitter {
        f,
        interface,
        relied_on: needs.used.clone(),
        is_for_naga: is_for_naga(needs.target),
        module: Module::new(&needs.target.lacks),
        linker: link::Linker::new(needs.target),
        ordering: Ordering::new(f, interface.shared_in_scratch),
        accesses: memory::Accesses::new(f, &structure.order, needs),
        code: Vec::new(),
        results: SecondaryMap::new(),
        casts: FxHashMap::default(),
        arrays: arrays::Arrays::new(f, &structure.order, needs),
        variables: inputs::Variables::default(),
    };
    let bias = needs.target.workarounds.contains(&Workaround::WideMasks).then(|| emitter.hidden_bias());
    let main = emitter.main(structure);
    emitter.declare_workgroup_size(main);
    let mut module = emitter.module;
    if let Some(bias) = bias {
        wide_masks::hide_masks(&mut module, bias);
    }
    module.name(main, interface.name);
    floats::declare_float_controls(&mut module, main, needs);
    declare_reconvergence(&mut module, main, interface.reconvergence, needs);
    if f.any_in(&structure.order, |op| matches!(op, Op::Reduce(_))) {
        needs.used.insert(Capability::SubgroupArithmetic);
    }
    module.finish(main, ENTRY_POINT)
}

/// The weaker mode is preferred where it will do, since more drivers have it.
fn declare_reconvergence(module: &mut Module, main: Word, needed: Reconvergence, needs: &mut Needs) {
    if needed == Reconvergence::Workgroup || needs.take(&[Capability::AlwaysReconverges]) {
        return;
    }
    if needed == Reconvergence::Subgroup && needs.take(&[Capability::SubgroupUniformControlFlow]) {
        module.extension("SPV_KHR_subgroup_uniform_control_flow");
        module.execution_mode(main, spv::ExecutionMode::SubgroupUniformControlFlowKHR, &[]);
    } else {
        needs.used.insert(Capability::MaximalReconvergence);
        module.extension("SPV_KHR_maximal_reconvergence");
        module.execution_mode(main, spv::ExecutionMode::MaximallyReconvergesKHR, &[]);
    }
}

impl Emitter<'_> {
    fn main(&mut self, structure: &Structure) -> Word {
        let f = self.f;
        // Edges may go backwards, so labels and phis get their ids first.
        let mut labels = SecondaryMap::new();
        for &block in &structure.order {
            labels[block] = self.module.id();
            for &parameter in &f.blocks[block].parameters {
                self.results[parameter] = Some(Typed { id: self.module.id(), ty: f.ty(parameter).into() });
            }
        }
        self.read_inputs(&structure.order);

        // What each edge passes, as the operands of its target's phis.
        let mut incoming: SecondaryMap<Value, Vec<Operand>> = SecondaryMap::new();
        let mut blocks = Vec::new();
        for &block in &structure.order {
            for &value in &f.blocks[block].code {
                self.results[value] = self.instruction(value);
            }
            for edge in f.blocks[block].exit.edges() {
                for (&arg, &parameter) in edge.args.iter().zip(&f.blocks[edge.target].parameters) {
                    incoming[parameter].extend(ids([self.bits(arg), labels[block]]));
                }
            }
            self.exit(block, structure.merges[block], &labels);
            let label = Some(dr::Instruction::new(Spv::Label, None, Some(labels[block]), Vec::new()));
            blocks.push(dr::Block { label, instructions: std::mem::take(&mut self.code) });
            self.casts.clear();
        }
        for (written, &block) in blocks.iter_mut().zip(&structure.order) {
            let phi = |&parameter: &Value| self.phi(parameter, std::mem::take(&mut incoming[parameter]));
            written.instructions.splice(0..0, f.blocks[block].parameters.iter().map(phi));
        }
        self.module.main_function(blocks)
    }

    fn phi(&mut self, parameter: Value, incoming: Vec<Operand>) -> dr::Instruction {
        let Typed { id, ty } = self.results[parameter].expect("parameters get their ids first");
        dr::Instruction::new(Spv::Phi, Some(self.module.ty(ty)), Some(id), incoming)
    }

    fn exit(&mut self, block: Block, merge: Option<Merge>, labels: &SecondaryMap<Block, Word>) {
        let exit = &self.f.blocks[block].exit;
        // A merge instruction must directly precede the branch, so any cast comes before it.
        let condition = exit.condition().map(|condition| self.bits(condition));
        match merge {
            Some(Merge::Selection(merge)) => {
                let operands = vec![Operand::IdRef(labels[merge]), spv::SelectionControl::NONE.into()];
                self.effect(Spv::SelectionMerge, operands);
            }
            Some(Merge::Loop { merge, latch, is_kept_rolled }) => {
                let control =
                    if is_kept_rolled { spv::LoopControl::DONT_UNROLL } else { spv::LoopControl::NONE };
                let operands =
                    vec![Operand::IdRef(labels[merge]), Operand::IdRef(labels[latch]), control.into()];
                self.effect(Spv::LoopMerge, operands);
            }
            None => {}
        }
        let op = match exit {
            Exit::Jump(_) => Spv::Branch,
            Exit::Branch(..) => Spv::BranchConditional,
            Exit::Return => Spv::Return,
        };
        let targets = exit.edges().iter().map(|edge| labels[edge.target]);
        self.effect(op, ids(condition.into_iter().chain(targets)));
    }

    /// Writes an instruction, and gives its result if it has one.
    fn instruction(&mut self, value: Value) -> Option<Typed> {
        let op = self.f.op(value);
        let args = self.f.args(value);
        let ty = Ty::from(self.f.ty(value));
        let id = match op {
            Op::Unary(op) => self.unary(op, ty, args[0]),
            Op::Binary(op) => self.binary(op, ty, args[0], args[1]),
            Op::Compare(op) => self.compare(op, args[0], args[1]),
            Op::Select => self.select(ty, args),
            Op::Extract(index) => {
                let vector = self.bits(args[0]);
                self.extract(ty, vector, index.into())
            }
            Op::Split if self.module.has_pairs() => self.bits(args[0]),
            Op::Join if self.module.has_pairs() => self.apply(Spv::CompositeConstruct, ty, args),
            Op::Split => self.apply(Spv::Bitcast, ty, args),
            Op::Join => {
                let words = self.apply(Spv::CompositeConstruct, Ty::Words(2), args);
                self.op(Spv::Bitcast, ty, ids([words]))
            }
            Op::Native(float) => return Some(self.native(float, args)),
            Op::Call(routine) => {
                let function = self.linker.link(&mut self.module, routine);
                let args: Vec<_> = args.iter().map(|&arg| self.bits(arg)).collect();
                self.op(Spv::FunctionCall, ty, ids([function].into_iter().chain(args)))
            }

            Op::Load(access) => self.load(access, args[0]),
            Op::Atomic(op, access) => self.atomic(op, access, args[0], &args[1..]),
            Op::Store(access) => {
                self.store(access, args[0], &args[1..]);
                return None;
            }
            Op::Cooperative(op) => self.cooperative(op, ty, args)?,

            Op::Shuffle => self.shuffle(Spv::GroupNonUniformShuffle, ty, args),
            Op::ShuffleXor => self.shuffle(Spv::GroupNonUniformShuffleXor, ty, args),
            Op::Ballot => self.ballot(ty, args),
            Op::Reduce(reduction) => return Some(self.reduce(reduction, args[0])),

            Op::Fence(scope) => {
                self.fence(scope);
                return None;
            }
            Op::Barrier => {
                self.barrier(value);
                return None;
            }
            Op::SubgroupBarrier => {
                self.subgroup_barrier(value);
                return None;
            }
            Op::Lockstep => {
                self.lockstep();
                return None;
            }

            Op::Const(_) | Op::Input(_) | Op::Parameter => unreachable!("`{op}` is in no block's code"),
            Op::Alias | Op::Get(_) | Op::Set(_) => unreachable!("`{op}` does not outlast a pass"),
            Op::Restore(_) | Op::Save(_) | Op::KeepRolled => {
                unreachable!("`{op}` does not survive structuring")
            }
            Op::Warp(_) => unreachable!("`{op}` does not survive the thread form"),
            Op::Ternary(_) | Op::Float(_) | Op::Matrix(_) | Op::Fault => {
                unreachable!("`{op}` does not survive legalisation")
            }
        };
        Some(Typed { id, ty })
    }

    /// Writes an instruction that has a result.
    fn op(&mut self, op: Spv, ty: Ty, operands: Vec<Operand>) -> Word {
        let ty = self.module.ty(ty);
        self.typed_op(op, ty, operands)
    }

    fn typed_op(&mut self, op: Spv, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.module.id();
        self.code.push(dr::Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    /// Writes one that has none.
    fn effect(&mut self, op: Spv, operands: Vec<Operand>) {
        self.code.push(dr::Instruction::new(op, None, None, operands));
    }

    /// An instruction on the bits of these values.
    fn apply(&mut self, op: Spv, ty: Ty, args: &[Value]) -> Word {
        let args = ids(args.iter().map(|&arg| self.bits(arg)));
        self.op(op, ty, args)
    }

    fn extract(&mut self, ty: Ty, composite: Word, index: u32) -> Word {
        self.op(Spv::CompositeExtract, ty, vec![Operand::IdRef(composite), Operand::LiteralBit32(index)])
    }

    /// A value at the type that the IR gives it.
    fn bits(&mut self, value: Value) -> Word {
        self.as_type(value, self.f.ty(value).into())
    }

    fn as_type(&mut self, value: Value, ty: Ty) -> Word {
        if let Op::Const(bits) = self.f.op(value) {
            // naga has no literal for an infinity or a NaN.
            if ty == Ty::Float(32) && self.is_for_naga && !f32::from_bits(bits as u32).is_finite() {
                let word = self.module.word(bits as u32);
                return self.op(Spv::Bitcast, ty, ids([word]));
            }
            return self.module.constant(ty, bits);
        }
        let result = self.results[value].expect("a value is written before its uses");
        if result.ty == ty {
            return result.id;
        }
        if let Some(&cast) = self.casts.get(&(value, ty)) {
            return cast;
        }
        let cast = self.cast(result.id, result.ty, ty);
        self.casts.insert((value, ty), cast);
        cast
    }
}
