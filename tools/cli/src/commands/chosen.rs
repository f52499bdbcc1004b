//! The kernels that `-k` chooses.

use ptxvk_translator::Module;

use crate::report::{Report, Status};

/// The kernel that is named, or all. Shows what is wrong outside the modules' functions.
pub fn chosen_kernels<'a>(
    modules: &'a [Module],
    name: Option<&'a str>,
    report: &mut Report,
) -> Vec<(&'a Module, &'a str)> {
    for module in modules {
        if report.diagnose_module(module) {
            report.raise(Status::BadInput);
        }
    }
    let all = modules.iter().flat_map(|module| module.kernel_names().map(move |kernel| (module, kernel)));
    let chosen: Vec<_> = all.filter(|&(_, kernel)| name.is_none_or(|name| name == kernel)).collect();
    // A module says which kernels it has when it is asked for another.
    if chosen.is_empty() { modules.first().zip(name).into_iter().collect() } else { chosen }
}
