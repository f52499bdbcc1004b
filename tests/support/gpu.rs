//! A simulated GPU for a child process.

use std::process::Command;

/// A profile, and settings without their prefix `PTXVK_SIMULATOR_`.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub profile: &'static str,
    settings: Vec<(&'static str, String)>,
}

impl Gpu {
    pub fn new(profile: &'static str) -> Gpu {
        Gpu { profile, settings: Vec::new() }
    }

    pub fn all() -> impl Iterator<Item = Gpu> {
        ptxvk_simulator::profiles().map(Gpu::new)
    }

    /// All but `minimal`.
    pub fn with_addresses() -> impl Iterator<Item = Gpu> {
        Gpu::all().filter(|gpu| gpu.profile != "minimal")
    }

    /// Apple's, with the faults of MoltenVK.
    pub fn metal() -> Gpu {
        Gpu::new("apple").with("FAULTS", "metal")
    }

    pub fn with(mut self, setting: &'static str, value: impl ToString) -> Gpu {
        self.settings.push((setting, value.to_string()));
        self
    }

    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        // Debian 12's validation layer refuses a device with maximal reconvergence, which all the others have.
        let layers =
            if ["adreno", "minimal"].contains(&self.profile) { "VK_LAYER_KHRONOS_validation" } else { "" };
        command.env("VK_INSTANCE_LAYERS", layers);
        command.envs(ptxvk_simulator::environment(self.profile).unwrap()).env_remove("PTXVK_DEVICE");
        command.envs(self.settings.iter().map(|(name, value)| (format!("PTXVK_SIMULATOR_{name}"), value)))
    }
}
