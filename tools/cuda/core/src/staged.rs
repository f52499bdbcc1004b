//! The launches of CUDA's first versions, whose block and arguments are set on the function, one call at a time.

use std::sync::Arc;

use abi::Handle;
use parking_lot::Mutex;
use ptxvk_device::Shape;
use ptxvk_translator::limits::PARAMETER_BYTES;
use rustc_hash::FxHashMap;

use crate::error::{Result, require};
use crate::launch::{Launch, Parameters};
use crate::modules::function::Function;

/// What has been set on a function so far.
#[derive(Default)]
pub struct Staged {
    /// `cuFuncSetBlockShape`
    pub block: [u32; 3],
    /// `cuFuncSetSharedSize`
    pub shared_bytes: u32,
    /// `cuParamSetSize`
    pub parameter_bytes: u32,
    parameters: Vec<u8>,
}

/// Of a module, by the handles of its functions.
#[derive(Default)]
struct AllStaged(Mutex<FxHashMap<Handle, Staged>>);

/// Reads or changes what is set on a function.
pub fn with<T>(function: &Function, change: impl FnOnce(&mut Staged) -> T) -> T {
    change(function.module().attached::<AllStaged>().0.lock().entry(function.handle()).or_default())
}

/// `cuParamSetv`
pub fn set_argument(function: &Function, offset: u32, bytes: &[u8]) -> Result {
    let start = offset as usize;
    let end = start + bytes.len();
    require(end as u64 <= PARAMETER_BYTES, "the argument lies outside any kernel's parameters")?;
    with(function, |staged| {
        staged.parameters.resize(end.max(staged.parameters.len()), 0);
        staged.parameters[start..end].copy_from_slice(bytes);
    });
    Ok(())
}

/// The launch of a grid with what has been set.
pub fn launch(function: &Arc<Function>, grid: [u32; 3]) -> Result<Launch> {
    let needed = function.parameter_bytes();
    with(function, |staged| {
        let given = staged.parameter_bytes as usize;
        require(
            given >= needed,
            format_args!("`{}` takes {needed} bytes of arguments, not {given}", function.name()),
        )?;
        let mut parameters = Parameters::from_slice(&staged.parameters);
        parameters.resize(needed, 0);
        let shape = Shape::new(grid, staged.block).with_shared(staged.shared_bytes);
        Ok(Launch { function: function.clone(), shape, parameters })
    })
}
