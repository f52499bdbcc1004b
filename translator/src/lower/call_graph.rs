//! The functions that a kernel reaches, and which of them are not copied into each caller.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::analysis::Cfg;
use crate::diagnostic::{Problem, Span};
use crate::ir::Block;
use crate::limits;
use crate::ptx::{self, AsyncOp, FunctionId, Op, Service};

/// A function this short is always inlined: a call would be as long.
const SHORT: usize = 64;
/// The instructions that the copies of one function may add.
const COPIES: usize = 4096;
/// The same for one in which threads meet, since sharing that may cost the kernel its fast thread form.
const SYNCHRONISING_COPIES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
pub struct Callee {
    /// The same for functions that can call each other.
    pub cycle: usize,
    pub is_recursive: bool,
    /// Whether callers jump to one body, which returns by a number that they set.
    pub is_shared: bool,
    /// Whether all its calls share one body, even those on two sides of an instruction at which threads meet.
    pub has_one_body: bool,
    /// Whether it, or what it calls, may meet other threads.
    pub synchronises: bool,
    /// The calls of it.
    sites: usize,
    /// With what is inlined into it.
    length: usize,
}

pub struct CallGraph {
    /// The kernel comes first.
    pub functions: Vec<FunctionId>,
    pub callees: SecondaryMap<FunctionId, Callee>,
}

/// Whether an instruction may meet other threads, or wait for them.
pub fn synchronises(op: Op) -> bool {
    match op {
        Op::Barrier { .. } | Op::Warp { .. } | Op::Matrix(_) | Op::Mbarrier(..) => true,
        Op::Warpgroup(_) | Op::TensorMemory(_) => true,
        Op::Async(op) => !matches!(op, AsyncOp::Commit(_) | AsyncOp::Wait { .. } | AsyncOp::ProxyFence),
        Op::Cluster(op) => matches!(op, ptx::ClusterOp::Arrive { .. } | ptx::ClusterOp::Wait),
        Op::Load(access) | Op::Store(access) => access.order.is_strong(),
        Op::Integer(_) | Op::Bits(_) | Op::Video(_) | Op::Float(..) | Op::Mixed(..) | Op::Test(_) => false,
        Op::Compare { .. } | Op::Select | Op::SelectBySign { .. } => false,
        Op::Convert(_) | Op::Pack { .. } | Op::Sparsity(_) | Op::Move => false,
        Op::Clear(_) | Op::ToGeneric(_) | Op::FromGeneric(_) | Op::IsSpace(_) => false,
        Op::Atomic(..) | Op::Fence { .. } | Op::Copy { .. } => false,
        Op::Texture(_) | Op::Surface(_) | Op::Query(_) => false,
        Op::Branch(_) | Op::BranchIndexed { .. } | Op::Return | Op::Exit | Op::Trap | Op::Hint => false,
        Op::Allocate { .. } | Op::StackSave | Op::StackRestore => false,
        // Whether its callee does is in [`Callee::synchronises`].
        Op::Call(_) | Op::CallIndirect => false,
    }
}

impl CallGraph {
    /// Fails with the errors of every function that the kernel reaches.
    pub fn new(module: &ptx::Module, kernel: FunctionId) -> Result<CallGraph, Vec<Problem>> {
        let graph = Cfg::search(as_node(kernel), |from| {
            calls_in(module, as_function(from)).map(|(callee, _)| as_node(callee)).collect()
        });
        let functions: Vec<_> = graph.order.iter().map(|&node| as_function(node)).collect();
        let problems = problems_in(module, &functions);
        if !problems.is_empty() {
            return Err(problems);
        }

        let mut calls = CallGraph { functions, callees: SecondaryMap::new() };
        let callers_first = calls.number_cycles(&graph);
        for &id in callers_first.iter().rev() {
            calls.decide_sharing(module, id);
        }

        let bodies = calls.functions.iter().filter(|&&id| id == kernel || calls.callees[id].is_shared);
        if bodies.map(|&id| calls.callees[id].length).sum::<usize>() > limits::INSTRUCTIONS {
            let message = format!(
                "with its calls inlined, this kernel has more than {} instructions",
                limits::INSTRUCTIONS
            );
            return Err(vec![Problem::limit(module.functions[kernel].span, message)]);
        }
        Ok(calls)
    }

    /// Finds the strongly connected components by Kosaraju's algorithm. Returns the functions, with callers first.
    fn number_cycles(&mut self, graph: &Cfg) -> Vec<FunctionId> {
        let mut order = Vec::new();
        for (cycle, &root) in (1..).zip(&graph.order) {
            let mut work = vec![root];
            while let Some(node) = work.pop() {
                let id = as_function(node);
                let has_number = self.callees[id].cycle != 0;
                if !has_number {
                    let callers = &graph.predecessors[node];
                    self.callees[id] = Callee { cycle, sites: callers.len(), ..Callee::default() };
                    order.push(id);
                    work.extend(callers);
                }
            }
        }
        order
    }

    /// That must have been decided for the function's callees, but for those in its own cycle.
    fn decide_sharing(&mut self, module: &ptx::Module, id: FunctionId) {
        let instructions = module.functions[id].instructions();
        let mut own = self.callees[id];
        own.length = 1 + instructions.len() + module.service(id).map_or(0, service_length);
        own.synchronises = instructions.iter().any(|instruction| synchronises(instruction.op));
        for (callee, _) in calls_in(module, id) {
            let callee = self.callees[callee];
            own.is_recursive |= callee.cycle == own.cycle;
            own.synchronises |= callee.synchronises;
            if !callee.is_shared {
                own.length += callee.length;
            }
        }

        let allowed = if own.synchronises { SYNCHRONISING_COPIES } else { COPIES };
        let added_by_copies = own.sites.saturating_sub(1) * own.length;
        own.is_shared = own.is_recursive || (own.length > SHORT && added_by_copies > allowed);
        let is_too_large = own.is_recursive && own.sites * own.length > SYNCHRONISING_COPIES;
        own.has_one_body = own.is_shared && (own.synchronises || is_too_large);
        self.callees[id] = own;
    }
}

/// Functions stand in for blocks, so that [`Cfg`] can search them.
fn as_node(id: FunctionId) -> Block {
    Block::new(id.index())
}

fn as_function(node: Block) -> FunctionId {
    FunctionId::new(node.index())
}

/// Each function that one of this one's calls may reach, with that call.
fn calls_in(module: &ptx::Module, id: FunctionId) -> impl Iterator<Item = (FunctionId, Span)> {
    let instructions = module.functions[id].instructions().iter();
    instructions.flat_map(|call| module.callees(call).into_iter().map(|(_, callee)| (callee, call.span)))
}

/// The errors in these functions, and the first call of each that is not defined.
fn problems_in(module: &ptx::Module, functions: &[FunctionId]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut reported = EntitySet::new();
    for &id in functions {
        problems.extend_from_slice(&module.functions[id].errors);
        for (callee, span) in calls_in(module, id) {
            if !module.is_defined(callee) && reported.insert(callee) {
                problems.push(ptx::undefined(&module.functions[callee].name, span));
            }
        }
    }
    problems
}

/// Those that report the line of their call count as short.
fn service_length(service: Service) -> usize {
    match service {
        Service::Print | Service::Allocate => 4 * SHORT,
        Service::Free | Service::AssertFail => 0,
    }
}
