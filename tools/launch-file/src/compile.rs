//! Compiles a job's kernels before any of them runs, several at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ptxvk_device::{Kernel, KernelOptions, Module, Result};

use crate::job::Launch;
use crate::parallel;

/// By their names.
pub type Kernels = HashMap<String, Arc<dyn Kernel>>;

/// The kernels of some launches, ready for each.
///
/// A launch that cannot be prepared says why when its turn comes, after the output of those before it.
pub fn compile(module: &dyn Module, launches: &[Launch], options: &KernelOptions) -> Result<Kernels> {
    let mut seen = HashSet::new();
    let names: Vec<_> =
        launches.iter().map(|launch| &launch.kernel).filter(|&name| seen.insert(name)).collect();
    let kernels = parallel::map(&names, |&name| Ok((name.clone(), module.kernel(name, options)?)));
    let kernels: Kernels = kernels.into_iter().collect::<Result<_>>()?;
    let prepare = |launch: &Launch| _ = kernels[&launch.kernel].prepare(launch.shape);

    let mut seen = HashSet::new();
    let is_new = |launch: &&Launch| {
        seen.insert((
            launch.kernel.clone(),
            launch.shape.block,
            launch.shape.cluster,
            launch.shape.shared_bytes,
        ))
    };
    let distinct: Vec<_> = launches.iter().filter(is_new).collect();
    parallel::map(&distinct, |launch| prepare(launch));
    // A large grid may have a translation of its own.
    launches.iter().for_each(prepare);
    Ok(kernels)
}
