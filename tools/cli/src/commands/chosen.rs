//! The kernels that `-k` chooses.

use ptxvk_launch_file::names;
use ptxvk_translator::{Error, Module};

use crate::report::{Report, Result, Status};

/// The kernel that is named, or all. Shows what is wrong outside the modules' functions.
pub fn chosen_kernels<'a>(
    modules: &'a [Module],
    wanted: Option<&str>,
    report: &mut Report,
) -> Result<Vec<(&'a Module, &'a str)>> {
    for module in modules {
        if report.diagnose_module(module) {
            report.raise(Status::BadInput);
        }
    }
    let mut kernels: Vec<_> =
        modules.iter().flat_map(|module| module.kernel_names().map(move |kernel| (module, kernel))).collect();
    if let Some(wanted) = wanted {
        let name = names::find_by_part(&Vec::from_iter(kernels.iter().map(|&(_, name)| name)), wanted)?;
        kernels.retain(|&(_, kernel)| kernel == name);
    }
    Ok(kernels)
}

/// Reports the errors of some kernels, each message once for each module.
pub fn report_errors(failed: Vec<((&Module, &str), Error)>, total: usize, report: &mut Report) {
    let kernels: Vec<_> = failed.iter().map(|((_, kernel), _)| *kernel).collect();
    for of_module in failed.chunk_by(|((one, _), _), ((next, _), _)| std::ptr::eq(*one, *next)) {
        if let Some(error) = Error::join(of_module.iter().map(|(_, error)| error.clone())) {
            report.fail(error.into());
        }
    }
    if total > 1 && !kernels.is_empty() {
        report.note(format_args!("{} of {total} kernels failed: {}", kernels.len(), names::list(&kernels)));
    }
    report.set("failed_kernels", serde_json::json!(kernels));
}
