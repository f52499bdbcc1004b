//! Writes and loads each kernel when it is first launched. It is then a library of the driver's, which serves every context.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use abi::{Handle, In};
use client::ask;
use client::driver::{cuLaunchKernel, cuLibraryGetKernel, cuLibraryLoadData, ptxvk_uses_matrix_units};

use crate::kernels::launch::{Kernel, Launch};
use crate::status::Result;

pub fn launch<K: Kernel>(launch: &Launch<K>, stream: Handle) -> Result {
    let Launch { kernel, grid: [x, y, z], ref arguments } = *launch;
    // SAFETY: the driver reads at most a word through each, and only during the call.
    let pointers = Vec::from_iter(arguments.iter().map(|word| unsafe { In::new(word) }.cast::<u8>()));
    Ok(cuLaunchKernel(loaded(kernel)?, x, y, z, kernel.threads(), 1, 1, 0, stream, &pointers[..], In::NULL)?)
}

/// In the current context.
pub fn uses_matrix_units(kernel: impl Kernel) -> Result<bool> {
    let kernel = loaded(kernel)?;
    Ok(ask::<i32>(|answer| ptxvk_uses_matrix_units(answer, kernel))? != 0)
}

fn loaded<K: Kernel>(kernel: K) -> Result<Handle> {
    /// A `HashMap<K, Handle>` for each `K`.
    static LOADED: Mutex<BTreeMap<TypeId, Box<dyn Any + Send>>> = Mutex::new(BTreeMap::new());
    let mut families = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let family = families.entry(TypeId::of::<K>()).or_insert_with(|| Box::new(HashMap::<K, Handle>::new()));
    let family = family.downcast_mut::<HashMap<K, Handle>>().expect("its key is its type");
    if let Some(&handle) = family.get(&kernel) {
        return Ok(handle);
    }
    let handle = load(&kernel.ptx(), &kernel.name())?;
    family.insert(kernel, handle);
    Ok(handle)
}

fn load(ptx: &str, name: &str) -> Result<Handle> {
    let [ptx, name] = [ptx, name].map(|text| [text.as_bytes(), b"\0"].concat());
    let library: Handle = ask(|library| {
        cuLibraryLoadData(library, &ptx[..], In::NULL, abi::Out::NULL, 0, In::NULL, In::NULL, 0)
    })?;
    Ok(ask(|kernel| cuLibraryGetKernel(kernel, library, &name[..]))?)
}
