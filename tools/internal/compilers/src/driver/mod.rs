//! Asks a driver questions. Each is answered by a child process, since a mock has to be preloaded and a compiler may
//! crash. The runtime is not used: its probe needs a device that executes.

mod extensions;
mod features;
mod pipeline;

use ash::vk;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compilers::Driver;
use crate::installation::Installation;
use features::Features;
pub use features::Reported;
pub use pipeline::{Compiled, Pipeline};

/// Where this is set, the process is a child, and this is its request.
pub const REQUEST_VARIABLE: &str = "PTXVK_COMPILERS_REQUEST";

#[derive(Serialize, Deserialize)]
enum Request {
    Describe,
    Compile(Pipeline),
}

pub fn describe(installation: &Installation, driver: &Driver) -> Result<Reported> {
    ask(installation, driver, &Request::Describe)
}

pub fn compile(installation: &Installation, driver: &Driver, pipeline: &Pipeline) -> Result<Compiled> {
    ask(installation, driver, &Request::Compile(pipeline.clone()))
}

fn ask<T: DeserializeOwned>(installation: &Installation, driver: &Driver, request: &Request) -> Result<T> {
    let output = installation.run_on_driver(driver, REQUEST_VARIABLE, &serde_json::to_string(request)?)?;
    // A driver may have printed something first.
    let answer = output.lines().last().unwrap_or_default();
    Ok(serde_json::from_str(answer).map_err(|_| format!("it gave no answer, but printed {output:?}"))?)
}

/// The child's side. It destroys nothing, since it ends at once.
pub fn serve(request: &str) -> Result<()> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let description = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the loader is Debian's, and is never unloaded. The description outlives the call.
    let (loader, instance, devices) = unsafe {
        let loader = Box::leak(Box::new(ash::Entry::load()?));
        let instance = loader.create_instance(&description, None)?;
        let devices = instance.enumerate_physical_devices()?;
        (loader, instance, devices)
    };
    let physical = *devices.first().ok_or("the driver found no device")?;
    let features = Features::query(loader, &instance, physical)?;
    let answer = match serde_json::from_str(request)? {
        Request::Describe => serde_json::to_string(&features.reported())?,
        Request::Compile(pipeline) => {
            serde_json::to_string(&pipeline.compile(&instance, physical, &features)?)?
        }
    };
    println!("\n{answer}");
    Ok(())
}
