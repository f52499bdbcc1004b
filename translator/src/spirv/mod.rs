//! Writes a structured, legal function as a SPIR-V module.

mod arithmetic;
mod arrays;
mod barriers;
mod dot;
mod floats;
mod inputs;
mod link;
mod matrix;
mod memory;
mod module;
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
use crate::target::Needs;
use crate::threads::Reconvergence;
use crate::{Capability, Workaround};
use module::{Module, Ty, ids};

pub const ENTRY_POINT: &str = "main";

/// What a kernel has besides its code.
pub struct Interface<'a> {
    pub name: &'a str,
    /// The workgroup's size, if that is fixed.
    pub invocations: Option<u32>,
    pub push_constants: &'a PushConstants,
    pub shared_bytes: u32,
    pub shared_in_scratch: bool,
    pub reconvergence: Reconvergence,
}

struct Emitter<'a> {
    f: &'a Function,
    interface: &'a Interface<'a>,
    /// The capabilities that legalisation has relied on.
    relied_on: BTreeSet<Capability>,
    module: Module,
    linker: link::Linker,
    ordering: Ordering,
    accesses: memory::Accesses,
    /// The instructions of the block that is being written.
    code: Vec<dr::Instruction>,
    /// Each value's id, and the type that it has there. A float stays one until its bits are asked for.
    results: SecondaryMap<Value, Option<(Word, Ty)>>,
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
        module: Module::new(),
        linker: link::Linker::default(),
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
    bias.into_iter().for_each(|bias| wide_masks::hide_masks(&mut module, bias));
    module.name(main, interface.name);
    floats::declare_float_controls(&mut module, main, needs);
    declare_reconvergence(&mut module, main, interface.reconvergence, needs);
    if f.code_of(&structure.order).any(|value| matches!(f.op(value), Op::Reduce(_))) {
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
        let mut labels = SecondaryMap::new();
        for &block in &structure.order {
            labels[block] = self.module.id();
            for &parameter in &f.blocks[block].parameters {
                self.results[parameter] = Some((self.module.id(), Ty::from(f.ty(parameter))));
            }
        }
        self.read_inputs(&structure.order);

        // What each edge passes, as the operands of its target's phis.
        let mut incoming: SecondaryMap<Value, Vec<Operand>> = SecondaryMap::new();
        let mut blocks = Vec::new();
        for &block in &structure.order {
            f.blocks[block].code.iter().for_each(|&value| self.instruction(value));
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
            let phi = |&parameter: &Value| {
                let (id, ty) = self.results[parameter]?;
                Some(dr::Instruction::new(
                    Spv::Phi,
                    Some(self.module.ty(ty)),
                    Some(id),
                    std::mem::take(&mut incoming[parameter]),
                ))
            };
            written.instructions.splice(0..0, f.blocks[block].parameters.iter().filter_map(phi));
        }
        self.module.main_function(blocks)
    }

    fn exit(&mut self, block: Block, merge: Option<Merge>, labels: &SecondaryMap<Block, Word>) {
        let exit = &self.f.blocks[block].exit;
        let condition = exit.condition().map(|condition| self.bits(condition));
        match merge {
            Some(Merge::Selection(merge)) => {
                self.effect(
                    Spv::SelectionMerge,
                    vec![Operand::IdRef(labels[merge]), spv::SelectionControl::NONE.into()],
                );
            }
            Some(Merge::Loop { merge, latch, is_kept_rolled }) => {
                let control =
                    if is_kept_rolled { spv::LoopControl::DONT_UNROLL } else { spv::LoopControl::NONE };
                let operands = [ids([labels[merge], labels[latch]]), vec![control.into()]];
                self.effect(Spv::LoopMerge, operands.concat());
            }
            None => {}
        }
        let op = match exit {
            Exit::Jump(_) => Spv::Branch,
            Exit::Branch(..) => Spv::BranchConditional,
            Exit::Return => Spv::Return,
        };
        self.effect(
            op,
            ids(condition.into_iter().chain(exit.edges().iter().map(|edge| labels[edge.target]))),
        );
    }

    fn instruction(&mut self, value: Value) {
        let (args, ty) = (self.f.args(value), Ty::from(self.f.ty(value)));
        let id = match self.f.op(value) {
            Op::Native(float) => return self.results[value] = Some(self.native(float, args)),
            Op::Reduce(reduction) => return self.results[value] = Some(self.reduce(reduction, args[0])),
            Op::Unary(op) => self.unary(op, ty, args[0]),
            Op::Binary(op) => self.binary(op, ty, args[0], args[1]),
            Op::Compare(op) => self.compare(op, args[0], args[1]),
            Op::Select => self.apply(Spv::Select, ty, args),
            Op::Extract(index) => {
                let vector = self.bits(args[0]);
                self.extract(ty, vector, index.into())
            }
            Op::Call(routine) => {
                let function = self.linker.link(&mut self.module, routine);
                let args: Vec<_> = args.iter().map(|&arg| self.bits(arg)).collect();
                self.op(Spv::FunctionCall, ty, ids([function].into_iter().chain(args)))
            }
            Op::Load(access) => self.load(access, args[0]),
            Op::Atomic(op, access) => self.atomic(op, access, args[0], &args[1..]),
            Op::Store(access) => return self.store(access, args[0], &args[1..]),
            Op::Cooperative(op) => {
                return self.results[value] = self.cooperative(op, ty, args).map(|id| (id, ty));
            }
            Op::Fence(scope) => return self.fence(scope),
            Op::Barrier => return self.barrier(value),
            Op::Lockstep => return self.lockstep(),
            Op::SubgroupBarrier => return self.subgroup_barrier(value),
            Op::Shuffle => self.in_subgroup(
                spv::Capability::GroupNonUniformShuffle,
                Spv::GroupNonUniformShuffle,
                ty,
                args,
            ),
            Op::ShuffleXor => self.in_subgroup(
                spv::Capability::GroupNonUniformShuffle,
                Spv::GroupNonUniformShuffleXor,
                ty,
                args,
            ),
            Op::Split => self.apply(Spv::Bitcast, ty, args),
            Op::Join => {
                let words = self.apply(Spv::CompositeConstruct, Ty::Words(2), args);
                self.op(Spv::Bitcast, ty, ids([words]))
            }
            Op::Ballot => {
                self.in_subgroup(spv::Capability::GroupNonUniformBallot, Spv::GroupNonUniformBallot, ty, args)
            }
            other => unreachable!("`{other}` does not survive legalisation"),
        };
        self.results[value] = Some((id, ty));
    }

    fn in_subgroup(&mut self, capability: spv::Capability, op: Spv, ty: Ty, args: &[Value]) -> Word {
        self.module.capability(capability);
        let scope = Operand::IdScope(self.module.word(spv::Scope::Subgroup as u32));
        let args = ids(args.iter().map(|&arg| self.bits(arg)));
        self.op(op, ty, [vec![scope], args].concat())
    }

    fn op(&mut self, op: Spv, ty: Ty, operands: Vec<Operand>) -> Word {
        let ty = self.module.ty(ty);
        self.typed_op(op, ty, operands)
    }

    fn typed_op(&mut self, op: Spv, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.module.id();
        self.code.push(dr::Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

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

    fn bits(&mut self, value: Value) -> Word {
        self.as_type(value, self.f.ty(value).into())
    }

    fn as_type(&mut self, value: Value, ty: Ty) -> Word {
        let (id, own) = match (self.f.op(value), self.results[value]) {
            (Op::Const(bits), _) => return self.module.constant(ty, bits),
            (_, result) => result.expect("a value is written before its uses"),
        };
        if let Some(&known) = (own == ty).then_some(&id).or(self.casts.get(&(value, ty))) {
            return known;
        }
        let cast = self.cast(id, own, ty);
        self.casts.insert((value, ty), cast);
        cast
    }
}
