//! What may change in an executable. See `cuGraphExecUpdate`, and "Whole Graph Update" in CUDA's programming guide.

use std::iter::zip;
use std::sync::Arc;

use abi::graphs::executable::{InstantiateFlags, UpdateResult};
use abi::memory::copy::Extent;
use abi::memory::pointer::MemoryType;
use abi::memory::values::{ValueOperation, WAIT_FLUSH};
use abi::{Handle, Status};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result, invalid, require};
use crate::graphs::plan::{Plan, Step};
use crate::graphs::task::Task;
use crate::memory::allocation::Allocation;
use crate::memory::copy::Copy;
use crate::memory::set::Set;

/// Why a graph cannot update an executable.
#[derive(Debug)]
pub struct Mismatch {
    /// CUDA's name for it.
    pub result: UpdateResult,
    /// The graph's node that differs, or null.
    pub node: Handle,
    /// Its dependency that differs, or null.
    pub dependency: Handle,
    /// What the call returns.
    pub error: Error,
}

impl Mismatch {
    fn new(result: UpdateResult, why: &str) -> Mismatch {
        // Programs try an update first, and instantiate again if it fails.
        let error = Error::quiet(Status::GRAPH_EXEC_UPDATE_FAILURE, why);
        Mismatch { result, node: Handle::NULL, dependency: Handle::NULL, error }
    }

    fn topology(why: &str) -> Mismatch {
        Mismatch::new(UpdateResult::TopologyChanged, why)
    }

    fn at(self, node: Handle) -> Mismatch {
        Mismatch { node, ..self }
    }

    /// As the calls that set one node report it.
    pub(super) fn into_invalid(self) -> Error {
        invalid(self.error.message)
    }
}

impl From<Error> for Mismatch {
    fn from(error: Error) -> Mismatch {
        Mismatch { result: UpdateResult::Error, node: Handle::NULL, dependency: Handle::NULL, error }
    }
}

/// The old plan, with the parameters of the new. Its nodes keep their handles, and stay enabled or disabled.
pub(super) fn updated(old: &Plan, new: &Plan, flags: InstantiateFlags) -> Result<Plan, Mismatch> {
    let partners = pair(old, new)?;
    let nodes = old.nodes.map(|node, step| {
        let partner = partners[&node];
        match (step, &new.nodes[partner].value) {
            (Step::Task { task: old, is_enabled }, Step::Task { task: new, .. }) => {
                check_change(old, new, flags).map_err(|mismatch| mismatch.at(partner))?;
                Ok(Step::Task { task: new.clone(), is_enabled: *is_enabled })
            }
            (Step::Child(old), Step::Child(new)) => updated(old, new, flags).map(Step::Child),
            (Step::Task { .. }, Step::Child(_)) | (Step::Child(_), Step::Task { .. }) => {
                Err(other_type().at(partner))
            }
        }
    })?;
    Ok(Plan {
        nodes,
        order: old.order.clone(),
        children: old.children.clone(),
        has_memory_nodes: old.has_memory_nodes,
        references: new.references.clone(),
    })
}

/// Nodes that stand for each other.
#[derive(Default)]
struct Pairs {
    new_by_old: FxHashMap<Handle, Handle>,
    old_by_new: FxHashMap<Handle, Handle>,
    /// Old nodes whose dependencies have not been compared.
    pending: Vec<Handle>,
}

impl Pairs {
    /// False if either has another partner.
    fn join(&mut self, old: Handle, new: Handle) -> bool {
        if self.new_by_old.contains_key(&old) || self.old_by_new.contains_key(&new) {
            return self.new_by_old.get(&old) == Some(&new);
        }
        self.new_by_old.insert(old, new);
        self.old_by_new.insert(new, old);
        self.pending.push(old);
        true
    }
}

/// Gives each old node its partner: first the sinks by their order, and then dependencies by theirs.
fn pair(old: &Plan, new: &Plan) -> Result<FxHashMap<Handle, Handle>, Mismatch> {
    if old.nodes.len() != new.nodes.len() {
        return Err(Mismatch::topology("the number of nodes differs"));
    }
    let old_sinks = old.nodes.sinks();
    let new_sinks = new.nodes.sinks();
    if let Some(&extra) = new_sinks.get(old_sinks.len()) {
        return Err(Mismatch::topology("the graph has more nodes that nothing depends on").at(extra));
    }
    let mut pairs = Pairs::default();
    for (old, new) in zip(old_sinks, new_sinks) {
        pairs.join(old, new);
    }
    // Every new node is reached from a sink, and there are as many old ones. So all find a partner.
    while let Some(node) = pairs.pending.pop() {
        let partner = pairs.new_by_old[&node];
        let old_links = &old.nodes[node].dependencies;
        let new_links = &new.nodes[partner].dependencies;
        if old_links.len() != new_links.len() {
            return Err(Mismatch::topology("the number of a node's dependencies differs").at(partner));
        }
        for (old, new) in zip(old_links, new_links) {
            if old.data != new.data || !pairs.join(old.node, new.node) {
                return Err(Mismatch {
                    dependency: new.node,
                    ..Mismatch::topology("a dependency differs").at(partner)
                });
            }
        }
    }
    Ok(pairs.new_by_old)
}

fn other_type() -> Mismatch {
    Mismatch::new(UpdateResult::NodeTypeChanged, "a node's type differs")
}

fn check_change(old: &Task, new: &Task, flags: InstantiateFlags) -> Result<(), Mismatch> {
    use UpdateResult::{AttributesChanged, ParametersChanged, UnsupportedFunctionChange};
    let uses_priority = flags.contains(InstantiateFlags::USE_NODE_PRIORITY);
    Err(match (old, new) {
        _ if old.node_type() != new.node_type() => other_type(),
        (Task::Kernel(old), Task::Kernel(new)) if !Arc::ptr_eq(old.context(), new.context()) => {
            Mismatch::new(UnsupportedFunctionChange, "the function is in another context")
        }
        (Task::Kernel(old), Task::Kernel(new))
            if uses_priority && old.attributes.priority() != new.attributes.priority() =>
        {
            Mismatch::new(AttributesChanged, "a node's priority differs")
        }
        (Task::Copy(old), Task::Copy(new)) if operands(old) != operands(new) => {
            Mismatch::new(ParametersChanged, "a copy's memory is of another kind, or on another device")
        }
        (Task::Set(old), Task::Set(new)) if !is_like_set(old, new) => {
            Mismatch::new(ParametersChanged, "a set's rows differ, or its memory is of another kind")
        }
        (Task::Values(old), Task::Values(new)) if !is_like_batch(old.description(), new.description()) => {
            Mismatch::new(ParametersChanged, "the number or the types of a batch's operations differ")
        }
        _ => return Ok(()),
    })
}

/// The rules for setting one node, which are stricter.
pub(super) fn check_single_change(old: &Task, new: &Task) -> Result {
    let is_row = |Extent { width, height, depth }| width > 0 && height == 1 && depth == 1;
    if let (Task::Copy(old), Task::Copy(new)) = (old, new) {
        let are_rows = is_row(old.description().extent) && is_row(new.description().extent);
        require(are_rows, "only a copy of one row that is not empty can be changed, and only to another")?;
    }
    if let Task::Set(set) = new {
        require(set.allocation().is_some(), "a set cannot be changed to an empty one")?;
    }
    // The node keeps its attributes, so no flag bears on this.
    check_change(old, new, InstantiateFlags::empty()).map_err(Mismatch::into_invalid)
}

/// What must stay the same of the memory that a node reads or writes.
#[derive(PartialEq)]
enum Operand {
    Host,
    Array,
    OnDevice(i32),
}

fn operand(allocation: Option<&Allocation>) -> Operand {
    match allocation {
        Some(allocation) if !allocation.lies_on_host() => Operand::OnDevice(allocation.device().ordinal()),
        Some(_) | None => Operand::Host,
    }
}

fn operands(copy: &Copy) -> Vec<Operand> {
    let description = copy.description();
    let sides = zip([description.to, description.from], copy.allocations());
    let classify = |(side, allocation): (abi::memory::copy::CopySide, _)| {
        if side.kind == MemoryType::Array.into() { Operand::Array } else { operand(allocation) }
    };
    sides.map(classify).collect()
}

/// One row may change in any way. Of several, only the address and the value may.
fn is_like_set(old: &Set, new: &Set) -> bool {
    let rows = |set: &Set| {
        let set = set.description();
        (set.height != 1).then_some([set.width, set.height, set.pitch, set.element_bytes.into()])
    };
    rows(old) == rows(new) && operand(old.allocation()) == operand(new.allocation())
}

/// Addresses, values and the comparisons of waits may change.
fn is_like_batch(old: &[ValueOperation], new: &[ValueOperation]) -> bool {
    let is_like = |(old, new): (&ValueOperation, &ValueOperation)| {
        old.kind == new.kind && old.flags & WAIT_FLUSH == new.flags & WAIT_FLUSH
    };
    old.len() == new.len() && zip(old, new).all(is_like)
}
