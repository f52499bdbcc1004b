//! From a typed kernel to SPIR-V, one pass after another.

mod forms;
mod pass;
mod runner;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use crate::description::{self, Bindings, Description, ThreadForm};
use crate::diagnostic::{DiagnosticKind, Problem};
use crate::emulation::{self, Emulation};
use crate::ir::{Function, Op};
use crate::passes::{
    Declined, arrays, closing_barriers, clusters, locals, narrow, reducible, simplify, spaces, ssa,
    structure, top_tests,
};
use crate::target::{Needs, is_for_naga};
use crate::threads::choice::Circumstances;
use crate::threads::twin_barriers;
use crate::{Capability, Kernel, Module, Options, Workaround, legalise, limits, lower, ptx, spirv};
use pass::Pass;
use runner::{Outcome, Runner};

pub fn translate(
    module: &Module,
    id: ptx::FunctionId,
    options: &Options,
    trace: &mut dyn FnMut(&str, &dyn Display),
) -> Result<Kernel, Vec<Problem>> {
    translate_observed(module, id, options, &mut |pass, outcome| trace(pass.name(), &outcome))
}

fn translate_observed(
    module: &Module,
    id: ptx::FunctionId,
    options: &Options,
    observe: &mut dyn FnMut(Pass, Outcome),
) -> Result<Kernel, Vec<Problem>> {
    let kernel = &module.ptx.functions[id];
    let asked = options;
    let options = &Options { target: asked.target.usable(), ..asked.clone() };
    let target = &options.target;
    let plan = lower::Plan::new(module, id, options)?;
    let circumstances = Circumstances::new(options, module.ptx.header.architecture, plan.warp_size);
    let most_threads = plan.threads().or(kernel.max_threads).unwrap_or(limits::BLOCK_THREADS);
    let demand = legalise::Demand {
        threads: plan.clusters.workgroup_threads(most_threads).min(limits::BLOCK_THREADS),
        static_bytes: plan.shared_bytes,
        dynamic_bytes: plan.further_shared_bytes(options.dynamic_shared_bytes),
    };
    let mut needs = Needs::new(target);

    let function = lower::lower(module, &plan, options).map_err(|problem| vec![problem])?;
    let mut passes = Runner::new(function, observe);
    passes.run(Pass::Ssa, ssa::repair);
    passes.run(Pass::Variables, locals::promote_variables);
    passes.run(Pass::Arrays, arrays::name_shared_arrays);
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Spaces, |f| spaces::resolve_generic_accesses(f, plan.addressing));
    if let Some(size) = plan.joined_cluster() {
        passes.run(Pass::Clusters, |f| clusters::join_cluster(f, size, plan.shared_bytes));
    }
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Narrow, narrow::narrow);
    passes.run(Pass::Locals, locals::promote_locals);
    passes.run(Pass::Parameters, |f| legalise::read_parameters(f, plan.parameter_bytes));
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Reducible, reducible::make_reducible);
    passes.run(Pass::TwinBarriers, twin_barriers::join_twin_barriers);

    let has_warps = passes.function.contains(|op| op.is_warp() || matches!(op, Op::Matrix(_)));
    let internal = |fault: String| vec![Problem::new(DiagnosticKind::Internal, kernel.span, fault)];
    let threads = forms::best_form(&mut passes, &circumstances, &demand, &mut needs)
        .map_err(|Declined(why)| internal(why.into()))?;

    passes.run(Pass::TopTests, |f| top_tests::move_tests_to_top(f, target));
    passes.run(Pass::Faults, legalise::report_faults);
    passes.run(Pass::Memory, |f| legalise::memory(f, options.math, &mut needs));
    let shared_in_scratch =
        passes.run(Pass::Spill, |f| legalise::spill(f, &demand, threads.subgroups, &mut needs));
    refuse_wide_atomics(kernel, &needs).map_err(|problem| vec![problem])?;
    passes.run(Pass::ClosingBarriers, |f| closing_barriers::add_closing_barriers(f, target));
    passes.run(Pass::Integers, |f| legalise::integers(f, &mut needs));
    passes.run(Pass::Floats, |f| legalise::floats(f, options.math, &mut needs));
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Reducible, reducible::make_reducible);
    passes.run(Pass::Joins, |f| legalise::join_words(f, target));
    passes.run(Pass::Workarounds, |f| legalise::work_around_drivers(f, target, threads.subgroups.is_some()));
    let bindings = if needs.has_pairs() {
        legalise_wide_values(&mut passes, plan.parameter_bytes, &mut needs)
    } else {
        None
    };
    let room = target.push_constant_bytes;
    let push_constants =
        passes.run(Pass::PushConstants, |f| legalise::push_constants(f, plan.parameter_bytes, room));
    let structure = passes.run(Pass::Structure, |f| structure::structure(f, target));
    let function = passes.finish().map_err(internal)?;

    let survives_false_fences = legalise::survives_false_fences(&function, &mut needs);
    // naga reads no array whose length is a specialisation constant.
    let is_fixed = is_for_naga(target) && !shared_in_scratch;
    let dynamic_shared_room = is_fixed.then(|| dynamic_shared_room(&plan, options, &function, &demand));
    let interface = spirv::Interface {
        name: &kernel.name,
        invocations: function.workgroup.or(function.threads().map(|count| threads.invocations(count))),
        threads: function.threads().or(function.workgroup.map(|_| demand.threads)),
        dynamic_shared_room,
        push_constants: &push_constants,
        shared_bytes: plan.shared_bytes,
        reconvergence: threads.reconvergence,
        shared_in_scratch,
    };
    let spirv = spirv::emit(&function, &structure, &interface, &mut needs);

    let structural = [
        (has_warps && threads.subgroups.is_none(), Emulation::Warps),
        (threads.form == ThreadForm::Scheduled, Emulation::Scheduling),
        (shared_in_scratch, Emulation::SharedMemory),
    ];
    let mut emulations = needs.emulations;
    emulations.extend(structural.into_iter().filter_map(|(holds, emulation)| holds.then_some(emulation)));
    emulations.extend(emulation::in_text(&module.ptx, &plan.calls.functions, &needs.used));

    let mut description = describe_interface(module, plan, asked);
    description.thread_form = threads.form;
    description.thread_form_reason = threads.reason.to_owned();
    description.requires = needs.used;
    description.workarounds.extend(survives_false_fences.then_some(Workaround::FalseFences));
    description.shared_in_scratch = shared_in_scratch;
    description.reserved = function.control;
    description.subgroups = threads.subgroups;
    if push_constants.has(description::LaunchValue::TableAddress) {
        description.tables = ptxvk_shaders::tables::packed();
    }
    description.push_constants = push_constants;
    description.workgroup = function.workgroup;
    description.bindings = bindings;
    description.dynamic_shared_room = dynamic_shared_room;
    description.format = description.least_format();
    Ok(Kernel { spirv, description, emulations })
}

/// Other targets get a module that requires them. One without 64-bit integers has no way to say so.
fn refuse_wide_atomics(kernel: &ptx::Function, needs: &Needs) -> Result<(), Problem> {
    let wide = [Capability::GlobalAtomics64, Capability::SharedAtomics64];
    match wide.into_iter().find(|atomics| needs.has_pairs() && needs.used.contains(atomics)) {
        Some(atomics) => {
            let message = format!(
                "`{}` has 64-bit atomics, and cannot run on a target which lacks `{atomics}`",
                kernel.name
            );
            Err(Problem::new(DiagnosticKind::Unsupported, kernel.span, message))
        }
        None => Ok(()),
    }
}

/// For a target without 64-bit integers. This comes so late because workarounds and parameters bring addresses of their own.
fn legalise_wide_values(passes: &mut Runner, parameter_bytes: u32, needs: &mut Needs) -> Option<Bindings> {
    /// For the launch values that these passes may add.
    const RESERVED_BYTES: u32 = 16;
    let target = needs.target;
    let room = target.push_constant_bytes.saturating_sub(RESERVED_BYTES);
    let pushed = passes.run(Pass::PushConstants, |f| legalise::push_constants(f, parameter_bytes, room));
    let bindings = target
        .binds_memory()
        .then(|| passes.run(Pass::Bindings, |f| legalise::bind_memory(f, pushed.hold_parameters, needs)));
    passes.run(Pass::Pairs, |f| legalise::split_into_pairs(f, needs));
    passes.run(Pass::Simplify, simplify::simplify);
    passes.run(Pass::Reducible, reducible::make_reducible);
    passes.run(Pass::HiddenOperands, |f| legalise::hide_operands(f, target));
    bindings
}

/// What the options ask for. If that is nothing although the kernel needs some, it is all that the target has left.
fn dynamic_shared_room(
    plan: &lower::Plan,
    options: &Options,
    f: &Function,
    demand: &legalise::Demand,
) -> u32 {
    if options.dynamic_shared_bytes > 0 || !plan.has_dynamic_shared {
        return options.dynamic_shared_bytes;
    }
    let control = if f.control.in_scratch { 0 } else { f.control.total(demand.threads).next_multiple_of(16) };
    let of_each_block = options.target.shared_bytes.saturating_sub(control as u32) / f.workgroup_blocks();
    (of_each_block / 16 * 16).saturating_sub(plan.shared_bytes)
}

/// The passes after lowering take any kernel, except for [`refuse_wide_atomics`].
pub fn check(module: &Module, id: ptx::FunctionId, options: &Options) -> Result<Description, Vec<Problem>> {
    let plan = lower::Plan::new(module, id, options)?;
    lower::lower(module, &plan, options).map_err(|problem| vec![problem])?;
    let mut description = describe_interface(module, plan, options);
    description.thread_form_reason = "it has not been translated".to_owned();
    Ok(description)
}

/// What is known of a kernel before any pass.
fn describe_interface(module: &Module, plan: lower::Plan, options: &Options) -> Description {
    let kernel = &module.ptx.functions[plan.kernel];
    let mut description = Description::new(&kernel.name, spirv::ENTRY_POINT);
    description.math = options.math;
    description.address_bits = module.ptx.address_bits;
    description.does_without = options.target.usable().lacks;
    description.workarounds = options.target.workarounds.clone();
    description.block = plan.block;
    description.set_clusters(plan.clusters);
    description.max_threads = kernel.max_threads;
    description.static_shared_bytes = plan.shared_bytes;
    description.has_dynamic_shared = plan.has_dynamic_shared;
    description.sources = module.ptx.sources.linked().to_vec();
    description.parameters = plan.parameters;
    description.parameter_bytes = plan.parameter_bytes;
    description.textures = plan.textures;
    description.data = module.data_for(options).clone();
    description
}
