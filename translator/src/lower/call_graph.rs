//! The functions that a kernel reaches, and which of them are not copied into each caller.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::analysis::Cfg;
use crate::diagnostic::Problem;
use crate::ir::Block;
use crate::limits;
use crate::ptx::{self, FunctionId, Op, Service};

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
        Op::Load(access) | Op::Store(access) => access.order.is_strong(),
        _ => false,
    }
}

impl CallGraph {
    /// Fails with the errors of every function that the kernel reaches.
    pub fn new(module: &ptx::Module, kernel: FunctionId) -> Result<CallGraph, Vec<Problem>> {
        let calls = |id: FunctionId| {
            let instructions = module.functions[id].instructions().iter();
            instructions
                .flat_map(|call| module.callees(call).into_iter().map(|(_, callee)| (callee, call.span)))
        };
        // Functions stand in for blocks.
        let (node, function) =
            (|id: FunctionId| Block::new(id.index()), |node: &Block| FunctionId::new(node.index()));
        let graph = Cfg::search(node(kernel), |from| {
            calls(function(&from)).map(|(callee, _)| node(callee)).collect()
        });
        let functions: Vec<_> = graph.order.iter().map(function).collect();

        let (mut problems, mut reported) = (Vec::new(), EntitySet::new());
        for &id in &functions {
            problems.extend_from_slice(&module.functions[id].errors);
            let undefined =
                calls(id).filter(|&(callee, _)| !module.is_defined(callee) && reported.insert(callee));
            problems
                .extend(undefined.map(|(callee, span)| ptx::undefined(&module.functions[callee].name, span)));
        }
        if !problems.is_empty() {
            return Err(problems);
        }

        // Kosaraju's algorithm, which numbers the cycles with callers first.
        let (mut callees, mut order) = (SecondaryMap::<_, Callee>::new(), Vec::new());
        for (cycle, &root) in (1..).zip(&graph.order) {
            let mut work = vec![root];
            while let Some(member) = work.pop() {
                if callees[function(&member)].cycle == 0 {
                    callees[function(&member)] =
                        Callee { cycle, sites: graph.predecessors[member].len(), ..Callee::default() };
                    order.push(function(&member));
                    work.extend(&graph.predecessors[member]);
                }
            }
        }
        for &id in order.iter().rev() {
            let (mut own, instructions) = (callees[id], module.functions[id].instructions());
            own.length = 1 + instructions.len() + module.service(id).map_or(0, service_length);
            own.synchronises = instructions.iter().any(|instruction| synchronises(instruction.op));
            for callee in calls(id).map(|(callee, _)| callees[callee]) {
                own.is_recursive |= callee.cycle == own.cycle;
                own.synchronises |= callee.synchronises;
                own.length += if callee.is_shared { 0 } else { callee.length };
            }
            let allowed = if own.synchronises { SYNCHRONISING_COPIES } else { COPIES };
            own.is_shared = own.is_recursive
                || (own.length > SHORT && own.sites.saturating_sub(1) * own.length > allowed);
            let is_too_large = own.is_recursive && own.sites * own.length > SYNCHRONISING_COPIES;
            own.has_one_body = own.is_shared && (own.synchronises || is_too_large);
            callees[id] = own;
        }
        let bodies = functions.iter().filter(|&&id| id == kernel || callees[id].is_shared);
        if bodies.map(|&id| callees[id].length).sum::<usize>() > limits::INSTRUCTIONS {
            let message = format!(
                "with its calls inlined, this kernel has more than {} instructions",
                limits::INSTRUCTIONS
            );
            return Err(vec![Problem::limit(module.functions[kernel].span, message)]);
        }
        Ok(CallGraph { functions, callees })
    }
}

/// Those that report the line of their call count as short.
fn service_length(service: Service) -> usize {
    if matches!(service, Service::Print | Service::Allocate) { 4 * SHORT } else { 0 }
}
