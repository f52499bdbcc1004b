//! `ptxvk._native`, the compiled part of the Python package. `docs/python.md` is its manual, and `_native.pyi` has its types.

mod arguments;
mod array;
mod backend;
mod device;
mod errors;
mod launch;
mod module;
mod saving;
mod stream;
mod translate;
mod waiting;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::array::{Array, Texture};
    #[pymodule_export]
    use crate::device::{Device, devices};
    #[pymodule_export]
    use crate::launch::{Kernel, Launch};
    #[pymodule_export]
    use crate::module::Module;
    #[pymodule_export]
    use crate::stream::{Event, Stream};
    #[pymodule_export]
    use crate::translate::{Translation, translate};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `ptxvk` command, which takes over this process's signals, and gives its exit status.
    #[pyfunction]
    fn main(py: Python, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| ptxvk::main(launcher, &arguments))
    }
}
