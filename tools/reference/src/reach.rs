//! Whether all that a kernel reaches can be run.

use ptxvk_abi::limits;
use ptxvk_ptx::diagnostic::{Error, Problem};
use ptxvk_ptx::{FunctionId, Module, Parameter, SourceKind, Space, VariableId, undefined};
use rustc_hash::FxHashSet;

/// The kernel with this name, or the errors in the text that it reaches.
pub fn find_kernel(module: &Module, name: &str) -> Result<FunctionId, Error> {
    let kernel = module.kernel(name)?;
    let functions = module.reached_from(kernel);
    let mut problems = check_functions(module, &functions);
    if problems.is_empty() {
        problems.extend(
            check_parameters(module, kernel).and_then(|()| check_variables(module, &functions)).err(),
        );
    }
    if problems.is_empty() { Ok(kernel) } else { Err(module.sources.error(&problems)) }
}

/// A kernel's parameters, in order.
pub fn parameters(module: &Module, kernel: FunctionId) -> Vec<VariableId> {
    let variable = |parameter: &Parameter| match *parameter {
        Parameter::Variable(id) => Some(id),
        Parameter::Register(_) => None,
    };
    module.functions[kernel].parameters.iter().filter_map(variable).collect()
}

fn check_functions(module: &Module, functions: &[FunctionId]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut reported = FxHashSet::default();
    for function in functions.iter().map(|&id| &module.functions[id]) {
        problems.extend_from_slice(&function.errors);
        for call in function.instructions() {
            for (_, callee) in module.callees(call) {
                if !module.is_defined(callee) && reported.insert(callee) {
                    problems.push(undefined(&module.functions[callee].name, call.span));
                }
            }
        }
    }
    problems
}

fn check_parameters(module: &Module, kernel: FunctionId) -> Result<(), Problem> {
    let mut end: u64 = 0;
    for variable in parameters(module, kernel).into_iter().map(|id| &module.variables[id]) {
        end = end.next_multiple_of(variable.align) + variable.size;
        if end > limits::PARAMETER_BYTES {
            let message =
                format!("the kernel needs more than {} KiB of parameters", limits::PARAMETER_BYTES >> 10);
            return Err(Problem::limit(variable.span, message));
        }
    }
    Ok(())
}

fn check_variables(module: &Module, functions: &[FunctionId]) -> Result<(), Problem> {
    let mut seen = FxHashSet::default();
    let mut local_bytes = 0;
    for instruction in functions.iter().flat_map(|&id| module.functions[id].instructions()) {
        let mut work = Vec::new();
        for source in &instruction.sources {
            if let SourceKind::Variable(id, _) = source.kind {
                work.push(id);
            }
        }
        while let Some(id) = work.pop() {
            let variable = &module.variables[id];
            if !seen.insert(id) {
                continue;
            }
            // An external shared array is the launch's dynamic shared memory.
            if variable.external && variable.space != Space::Shared {
                return Err(undefined(&variable.name, instruction.span));
            }
            local_bytes += if variable.space == Space::Local { variable.size } else { 0 };
            if local_bytes > limits::LOCAL_BYTES {
                let message =
                    format!("the kernel needs more than {} KiB of local memory", limits::LOCAL_BYTES >> 10);
                return Err(Problem::limit(variable.span, message));
            }
            // Its initial value may point to others.
            work.extend(variable.addresses.iter().map(|address| address.target));
        }
    }
    Ok(())
}
