//! What a snapshot test says of a pass's arguments, and the call of each pass with them.

use std::collections::BTreeMap;

use crate::addressing::Addressing;
use crate::description::Subgroups;
use crate::ir::{Block, Function, Type};
use crate::passes::structure::{self, Merge};
use crate::passes::{
    Declined, arrays, closing_barriers, clusters, locals, narrow, reducible, simplify, spaces, ssa, top_tests,
};
use crate::pipeline::pass::Pass;
use crate::target::Needs;
use crate::threads::choice::Threads;
use crate::threads::early_exit::{self, Group};
use crate::threads::folded::{self, Folding};
use crate::threads::lockstep::{self, WaitsFor};
use crate::threads::reductions::{self, Reductions};
use crate::threads::{
    Convergent, Level, Padding, common_stacks, exchange, frames, meetings, packed, pauses, phases, scheduled,
    spin_waits, twin_barriers,
};
use crate::{Math, Target, legalise, limits, ptx};

/// `translator/tests/passes/README.md` lists them.
pub struct Settings {
    target: Target,
    math: Math,
    warp_size: u32,
    level: Level,
    convergent: Convergent,
    waits_for: WaitsFor,
    address_bits: u32,
    parameter_bytes: u32,
    shared_bytes: u32,
    large_region: usize,
}

/// What a pass gives besides the function.
#[derive(Default)]
pub struct Results {
    pub notes: Vec<String>,
    /// The block that opens each construct, and where that ends.
    pub merges: Vec<(Block, Merge)>,
}

impl Settings {
    /// Takes words of the form `key=value`.
    pub fn parse(line: &str) -> Settings {
        let mut given: BTreeMap<_, _> = line
            .split_whitespace()
            .map(|word| word.split_once('=').expect("a setting is `key=value`"))
            .collect();
        let mut number = |key| given.remove(key).map(|value| value.parse::<u32>().unwrap());
        let warp_size = number("warp_size").unwrap_or(ptx::WARP_SIZE);
        let subgroup_size = number("subgroup_size");
        let address_bits = number("address_bits").unwrap_or(64);
        let parameter_bytes = number("parameter_bytes").unwrap_or(0);
        let shared_bytes = number("shared_bytes").unwrap_or(0);
        let large_region = number("large_region").map_or(usize::MAX, |count| count as usize);

        let mut target = Target::profile(given.remove("target").unwrap_or("portable")).unwrap();
        target.subgroup_size = subgroup_size.or(target.subgroup_size);
        let workaround = given.remove("workaround").map(|name| serde_json::from_value(name.into()).unwrap());
        target.workarounds = workaround.into_iter().collect();
        let math =
            given.remove("math").map_or(Math::Exact, |name| serde_json::from_value(name.into()).unwrap());
        let level = match given.remove("level") {
            None => Level::Block,
            Some("warp") => Level::Warp(warp_size),
            Some(other) => panic!("`level` cannot be `{other}`"),
        };
        let convergent = match given.remove("convergent") {
            None => Convergent::All,
            Some("barriers") => Convergent::Barriers,
            Some(other) => panic!("`convergent` cannot be `{other}`"),
        };
        let waits_for = match given.remove("waits_for") {
            None => WaitsFor::Everyone(level),
            Some("active_lanes") => WaitsFor::ActiveLanes,
            Some("earlier_lanes") => WaitsFor::EarlierLanes,
            Some(other) => panic!("`waits_for` cannot be `{other}`"),
        };
        assert!(given.is_empty(), "there are no such settings: {given:?}");
        Settings {
            target,
            math,
            warp_size,
            level,
            convergent,
            waits_for,
            address_bits,
            parameter_bytes,
            shared_bytes,
            large_region,
        }
    }

    fn subgroups(&self) -> Subgroups {
        let size = self.target.subgroup_size.expect("this pass needs a `subgroup_size`");
        Subgroups::new(size, size.max(self.warp_size))
    }

    pub fn apply(&self, pass: Pass, f: &mut Function, results: &mut Results) -> Result<(), Declined> {
        let &Settings { ref target, math, warp_size, level, convergent, parameter_bytes, .. } = self;
        let addressing = Addressing { ty: Type::holding(self.address_bits), has_ranks: false };
        let threads = f.threads().unwrap_or(limits::BLOCK_THREADS);
        let demand = legalise::Demand { threads, static_bytes: self.shared_bytes, dynamic_bytes: 0 };
        let offered = Reductions::offered_by(target, math);
        let mut needs = Needs::new(target);
        match pass {
            Pass::Ssa => ssa::repair(f),
            Pass::Variables => locals::promote_variables(f),
            Pass::Arrays => arrays::name_shared_arrays(f),
            Pass::Simplify => simplify::simplify(f),
            Pass::Spaces => spaces::resolve_generic_accesses(f, addressing),
            Pass::Clusters => clusters::join_cluster(f, [2, 1, 1], self.shared_bytes),
            Pass::Narrow => narrow::narrow(f),
            Pass::Locals => locals::promote_locals(f),
            Pass::Parameters => legalise::read_parameters(f, parameter_bytes),
            Pass::TwinBarriers => twin_barriers::join_twin_barriers(f),
            Pass::Reducible => reducible::make_reducible(f),

            Pass::Fragments => legalise::prepare_matrices(f),
            Pass::CooperativeMatrices => needs.used = legalise::cooperate(f, math, &demand, target)?,
            Pass::ScalarMatrices => legalise::expand_matrices(f, math, target.subgroup_size),
            Pass::Staging => legalise::stage_matrices(f, &demand, target),

            Pass::SpinWaits => spin_waits::replace_by_barriers(f, &spin_waits::find(f)),
            Pass::PlainLoads => phases::make_plain(f, &phases::loads_without_races(f)),
            Pass::ReductionExtents => reductions::find_extents(f, warp_size),
            Pass::ExpandReductions => reductions::expand(f, warp_size),
            Pass::ShuffleTrees => reductions::replace_trees(f, offered, self.subgroups(), warp_size),
            Pass::ShuffleSources => reductions::simplify_sources(f, warp_size),
            Pass::WeakSyncs => _ = meetings::weaken_divergent_syncs(f, warp_size),
            Pass::Lockstep => lockstep::insert_points(f, warp_size, self.waits_for),
            Pass::LockstepBarriers => lockstep::points_to_barriers(f),
            Pass::CommonStacks => common_stacks::pause_between_loads_and_stores(f),
            Pass::LockstepPauses => lockstep::points_to_pauses(f),
            Pass::Padding => _ = Padding::add(f, self.subgroups().threads),
            Pass::EarlyExits => {
                _ = early_exit::keep_together(f, Group { level, ..Group::block(convergent) })?
            }
            Pass::Linearise => _ = lockstep::linearise(f, level)?,
            Pass::Pack => _ = packed::pack(f, warp_size, self.subgroups())?,
            Pass::Exchange => _ = exchange::meet_in_memory(f, warp_size),
            Pass::Buffers => legalise::name_buffers(f, target),
            Pass::AtomicPolls => pauses::poll_atomically(f, &pauses::polling_loops(f)),
            Pass::LoopPauses => pauses::pause_at_back_edges(f, &pauses::polling_loops(f)),
            Pass::Schedule => scheduled::schedule(f, warp_size),
            Pass::Frames => frames::move_registers_to_local_memory(f),
            Pass::Fold => {
                let folding = Folding::new(f, &Threads::scheduled(""), threads, target);
                let is_large =
                    |f: &Function, blocks: &[Block]| f.code_of(blocks).count() >= self.large_region;
                _ = folded::fold(f, folding.expect("the block is too large for the target"), &is_large)?
            }

            Pass::TopTests => top_tests::move_tests_to_top(f, target),
            Pass::Faults => legalise::report_faults(f),
            Pass::Memory => legalise::memory(f, math, &mut needs),
            Pass::Spill => _ = legalise::spill(f, &demand, None, &mut needs),
            Pass::ClosingBarriers => closing_barriers::add_closing_barriers(f, target),
            Pass::Integers => legalise::integers(f, &mut needs),
            Pass::Floats => legalise::floats(f, math, &mut needs),
            Pass::Joins => legalise::join_words(f, target),
            Pass::Workarounds => legalise::work_around_drivers(f, target, target.subgroup_size.is_some()),
            Pass::PushConstants => {
                let layout = legalise::push_constants(f, parameter_bytes, target.push_constant_bytes);
                let values = layout.values.iter().map(|one| format!(", {:?} at {}", one.value, one.offset));
                results.notes.push(format!("pushes {} bytes{}", layout.bytes, values.collect::<String>()));
            }
            Pass::Bindings => {
                let bindings = legalise::bind_memory(f, true, &mut needs);
                results.notes.push(serde_json::json!(bindings).to_string());
            }
            Pass::Pairs => legalise::split_into_pairs(f, &mut needs),
            Pass::HiddenOperands => legalise::hide_operands(f, target),
            Pass::Structure => {
                let structure = structure::structure(f, target);
                let merges =
                    structure.order.iter().filter_map(|&block| Some((block, structure.merges[block]?)));
                results.merges = merges.collect();
            }
        }
        results.notes.extend(needs.used.iter().map(|capability| format!("requires {capability}")));
        Ok(())
    }
}
