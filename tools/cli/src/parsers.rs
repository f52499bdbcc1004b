//! Each reads its input as a command would, and tells whether it is sound.

use std::path::Path;

use crate::array::Array;
use crate::comparison::Recording;
use crate::job::Job;
use crate::report::Report;

pub fn launch_file(path: &Path) -> bool {
    Job::from_file(path, &[], &mut Report::new(true)).map(|job| job.fingerprint()).is_ok()
}

pub fn recording(file: &[u8]) -> bool {
    Recording::decode(file).is_ok()
}

pub fn npy(file: &[u8]) -> bool {
    Array::from_npy(file).map(|array| array.to_npy()).is_ok()
}
