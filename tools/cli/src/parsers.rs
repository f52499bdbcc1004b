//! Each reads its input as a command would, and tells whether it is sound.

use std::path::Path;

use ptxvk_launch_file::{Array, Job};

use crate::comparison::Recording;

/// A launch file, with all that it names.
pub fn launch_file(path: &Path) -> bool {
    Job::from_file(path, &[], |module| _ = module.diagnostics()).map(|job| job.fingerprint()).is_ok()
}

/// A recording of `compare`.
pub fn recording(file: &[u8]) -> bool {
    Recording::decode(file).is_ok()
}

/// A NumPy array.
pub fn npy(file: &[u8]) -> bool {
    Array::from_npy(file).map(|array| array.to_npy()).is_ok()
}
