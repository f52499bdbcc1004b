//! A Vulkan driver whose GPU is simulated: it interprets SPIR-V, as the least kind device that its reports allow.
//!
//! It follows the Vulkan and SPIR-V specifications, and knows nothing of PTX or of the translator. It takes valid
//! SPIR-V. What it does not simulate ends the process by name, and undefined behaviour loses the device.
//!
//! | module | holds |
//! | --- | --- |
//! | `api` | the functions that the loader calls |
//! | `profile`, `settings` | which GPU it is, and how it behaves |
//! | `memory`, `queue` | allocations, and the threads that execute commands |
//! | `descriptors` | the ranges of buffers that a dispatch has bound |
//! | `holds` | how a test holds up a compilation or a queue |
//! | `program` | SPIR-V, decoded |
//! | `machine` | workgroups, subgroups and their control flow |
//! | `model` | the memory model |
//! | `arithmetic` | what instructions compute |

mod api;
mod arithmetic;
mod descriptors;
mod features;
mod holds;
mod machine;
mod memory;
mod model;
mod profile;
mod program;
mod queue;
mod settings;
mod stop;

use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The names of the simulated GPUs.
pub fn profiles() -> impl Iterator<Item = &'static str> {
    profile::PROFILES.iter().map(|profile| profile.name)
}

/// The environment in which a simulated GPU is the only Vulkan device. It checks the settings of the present one.
///
/// The calling program must be one that Cargo has built with this crate. The driver is found beside it, and a manifest
/// for the loader is written there.
pub fn environment(profile: &str) -> Result<[(&'static str, OsString); 3], Box<dyn Error>> {
    settings::Settings::from_environment(profile)?;
    let program = std::env::current_exe()?;
    let folder = program.parent().ok_or("the program is in no folder")?;
    let name = format!("{}ptxvk_simulator{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    // Cargo puts tests beside the libraries, and commands one folder up.
    let library =
        [folder.join("deps").join(&name), folder.join(&name)].into_iter().find(|path| path.exists());
    let library = library.ok_or_else(|| format!("there is no {name} beside {}", program.display()))?;

    let driver = serde_json::json!({ "library_path": format!("./{name}"), "api_version": "1.3.0" });
    let manifest = library.with_file_name("ptxvk_simulator.json");
    // Another process may be reading it.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    write!(file, "{}", serde_json::json!({ "file_format_version": "1.0.0", "ICD": driver }))?;
    file.persist(&manifest)?;
    Ok([
        ("VK_DRIVER_FILES", manifest.clone().into()),
        ("VK_ICD_FILENAMES", manifest.into()),
        (settings::PROFILE_VARIABLE, profile.into()),
    ])
}

/// A panic ends the process, so no lock is ever seen half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
