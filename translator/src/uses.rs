//! Which of a host's limits concern a kernel.

use crate::lower::Plan;
use crate::ptx::{self, Op, Service};

/// What a kernel's text can reach, of the things for which a host sets a size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uses {
    /// `malloc` or `free`
    pub heap: bool,
    /// `vprintf`
    pub printf: bool,
    /// Recursion or `alloca`.
    pub stack: bool,
    /// Other blocks of its cluster, which must then fit a workgroup; see [`crate::cluster::Clusters::blocks_interact`].
    pub cluster: bool,
    /// An `.extern .shared` array.
    pub dynamic_shared: bool,
}

impl Uses {
    pub(crate) fn of(module: &ptx::Module, plan: &Plan) -> Uses {
        let mut uses = Uses {
            cluster: plan.clusters.blocks_interact,
            dynamic_shared: plan.has_dynamic_shared,
            ..Uses::default()
        };
        for &id in &plan.calls.functions {
            match module.service(id) {
                Some(Service::Allocate | Service::Free) => uses.heap = true,
                Some(Service::Print) => uses.printf = true,
                Some(Service::AssertFail) | None => {}
            }
            let mut instructions = module.functions[id].instructions().iter();
            let allocates = instructions.any(|instruction| matches!(instruction.op, Op::Allocate { .. }));
            uses.stack |= allocates || plan.calls.callees[id].is_recursive;
        }
        uses
    }
}
