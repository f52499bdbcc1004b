//! From a typed kernel to SPIR-V, one pass after another.

use std::fmt::Display;

use crate::description::{self, Description};
use crate::diagnostic::{DiagnosticKind, Problem};
use crate::ir::{self, Function};
use crate::passes::{
    arrays, closing_barriers, locals, narrow, reducible, simplify, spaces, ssa, structure, top_tests,
};
use crate::target::Needs;
use crate::{Kernel, Module, Options, Workaround, legalise, limits, lower, ptx, spirv, threads};

struct Passes<'a> {
    function: Function,
    trace: &'a mut dyn FnMut(&str, &dyn Display),
    /// The first complaint of the verifier.
    fault: Option<String>,
}

impl Passes<'_> {
    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
        let result = pass(&mut self.function);
        (self.trace)(name, &self.function);
        if cfg!(debug_assertions) {
            self.verify(name);
        }
        result
    }

    fn verify(&mut self, name: &str) {
        if self.fault.is_none() {
            self.fault =
                ir::verify(&self.function).err().map(|fault| format!("after the pass `{name}`, {fault}"));
        }
    }
}

pub fn translate(
    module: &Module,
    id: ptx::FunctionId,
    options: &Options,
    trace: &mut dyn FnMut(&str, &dyn Display),
) -> Result<Kernel, Vec<Problem>> {
    let kernel = &module.ptx.functions[id];
    let plan = lower::Plan::new(module, id, options)?;
    let function = lower::lower(module, &plan, options).map_err(|problem| vec![problem])?;
    let mut passes = Passes { function, trace, fault: None };
    let mut needs = Needs::new(&options.target);
    let has_loop_budget = options.target.workarounds.contains(&Workaround::LoopBudget);
    let circumstances = threads::Circumstances {
        is_legacy: module.ptx.header.architecture < 70,
        warp_size: plan.warp_size,
        subgroup_size: options.target.subgroup_size,
        reconvergence: threads::Reconvergence::offered_by(&options.target),
        reductions: threads::Reductions::offered_by(&options.target, options.math),
        // That has been measured on lavapipe.
        packing_pays: options.target.subgroup_size.is_some_and(|size| size <= 8) && !has_loop_budget,
        has_loop_budget,
        math: options.math,
        wanted: options.thread_form,
    };
    let demand = legalise::Demand {
        threads: plan
            .threads()
            .or(kernel.max_threads)
            .map_or(limits::BLOCK_THREADS, |most| most.min(limits::BLOCK_THREADS)),
        static_bytes: plan.shared_bytes,
        dynamic_bytes: options.dynamic_shared_bytes,
    };

    passes.run("lower", ssa::repair);
    passes.run("variables", locals::promote_variables);
    passes.run("arrays", arrays::name_shared_arrays);
    passes.run("simplify", simplify::simplify);
    passes.run("spaces", |f| spaces::resolve_generic_accesses(f, plan.addressing));
    passes.run("simplify", simplify::simplify);
    passes.run("narrow", narrow::narrow);
    passes.run("locals", locals::promote_locals);
    passes.run("parameters", |f| legalise::read_parameters(f, plan.parameter_bytes));
    passes.run("simplify", simplify::simplify);
    passes.run("reducible", reducible::make_reducible);
    let is_on_subgroups = |f: &Function| threads::is_direct_on_subgroups(f, &circumstances);
    passes.run("matrices", |f| legalise::matrices(f, options.math, &demand, &mut needs, is_on_subgroups));
    let threads = passes.run("threads", |f| threads::choose_form(f, &circumstances));
    passes.run("staging", |f| legalise::stage_matrices(f, &demand, &options.target));
    passes.run("top tests", |f| top_tests::move_tests_to_top(f, &options.target));
    passes.run("faults", legalise::report_faults);

    passes.run("memory", |f| legalise::memory(f, options.math, &mut needs));
    let shared_in_scratch =
        passes.run("spill", |f| legalise::spill(f, &demand, threads.subgroups, &mut needs));
    passes.run("closing barriers", |f| closing_barriers::add_closing_barriers(f, &options.target));
    passes.run("integers", |f| legalise::integers(f, &mut needs));
    passes.run("floats", |f| legalise::floats(f, options.math, &mut needs));
    passes.run("simplify", simplify::simplify);
    passes.run("reducible", reducible::make_reducible);
    passes.run("joins", |f| legalise::join_words(f, &options.target));
    passes.run("workarounds", |f| {
        legalise::work_around_drivers(f, &options.target, threads.subgroups.is_some())
    });
    let push_constants =
        passes.run("push constants", |f| legalise::push_constants(f, plan.parameter_bytes, &options.target));
    let structure = passes.run("structure", structure::structure);

    passes.verify("structure");
    if let Some(fault) = passes.fault {
        return Err(vec![Problem::new(DiagnosticKind::Internal, kernel.span, fault)]);
    }
    let interface = spirv::Interface {
        name: &kernel.name,
        invocations: plan
            .threads()
            .map(|count| threads.subgroups.map_or(count, |subgroups| subgroups.invocations(count))),
        push_constants: &push_constants,
        shared_bytes: plan.shared_bytes,
        reconvergence: threads.reconvergence,
        shared_in_scratch,
    };
    let spirv = spirv::emit(&passes.function, &structure, &interface, &mut needs);
    let mut description = Description::new(&kernel.name, spirv::ENTRY_POINT);
    description.math = options.math;
    description.address_bits = module.ptx.address_bits;
    description.thread_form = threads.form;
    description.thread_form_reason = threads.reason.to_owned();
    description.requires = needs.used;
    description.workarounds = options.target.workarounds.clone();
    description.block = plan.block;
    description.max_threads = kernel.max_threads;
    description.static_shared_bytes = plan.shared_bytes;
    description.shared_in_scratch = shared_in_scratch;
    description.reserved = passes.function.control;
    description.subgroups = threads.subgroups;
    description.sources = module.ptx.sources.linked().to_vec();
    description.parameters = plan.parameters;
    description.parameter_bytes = plan.parameter_bytes;
    if push_constants.has(description::LaunchValue::TableAddress) {
        description.tables = ptxvk_shaders::tables::packed();
    }
    description.push_constants = push_constants;
    description.textures = plan.textures;
    description.data = module.layout.data.clone();
    Ok(Kernel { spirv, description })
}
