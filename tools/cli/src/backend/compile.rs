//! Compiles a job's kernels before any of them runs, several at a time.

use std::collections::{HashMap, HashSet};
use std::io::{IsTerminal, Write};

use ptxvk_runtime::{Kernel, Module};

use crate::job::Launch;
use crate::parallel;
use crate::report::Result;

pub type Kernels = HashMap<String, Kernel>;

/// Names a kernel that is slow to compile, if somebody is watching.
pub fn announce(kernel: &str) {
    if std::io::stderr().is_terminal() {
        let _ = writeln!(std::io::stderr(), "compiling `{kernel}`");
    }
}

/// The kernels of some launches, ready for each.
///
/// A launch that cannot be prepared says why when its turn comes, after the output of those before it.
pub fn compile(module: &Module, launches: &[Launch]) -> Result<Kernels> {
    let mut seen = HashSet::new();
    let names: Vec<_> =
        launches.iter().map(|launch| &launch.kernel).filter(|&name| seen.insert(name)).collect();
    let kernels = parallel::map(&names, |&name| module.kernel(name).map(|kernel| (name.clone(), kernel)));
    let kernels: Kernels = kernels.into_iter().collect::<Result<_, _>>()?;
    let prepare = |launch: &Launch| _ = kernels[&launch.kernel].prepare(launch.shape);

    let mut seen = HashSet::new();
    let is_new = |launch: &&Launch| {
        seen.insert((launch.kernel.clone(), launch.shape.block, launch.shape.shared_bytes))
    };
    let distinct: Vec<_> = launches.iter().filter(is_new).collect();
    parallel::map(&distinct, |launch| prepare(launch));
    // A large grid may have a translation of its own.
    launches.iter().for_each(prepare);
    Ok(kernels)
}
