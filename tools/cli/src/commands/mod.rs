//! The commands, a file each.

mod bench;
mod check;
mod compare;
mod devices;
#[cfg(target_os = "linux")]
mod exec;
mod inspect;
mod run;
mod starter;
mod translate;

pub use bench::bench;
pub use check::check;
pub use compare::compare;
pub use devices::devices;
#[cfg(target_os = "linux")]
pub use exec::exec;
pub use inspect::inspect;
pub use run::run;
pub use translate::translate;

use ptxvk_translator::Module;

use crate::report::{Report, Status};

#[cfg(not(target_os = "linux"))]
pub fn exec(_: &crate::args::Exec, _: &crate::args::Common) -> crate::report::Result<()> {
    Err("`ptxvk exec` works on Linux alone".to_owned().into())
}

/// The kernel that is named, or all. Shows what is wrong outside the modules' functions.
fn chosen_kernels<'a>(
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
