//! What the environment asks for. It is read whenever an instance is created.

use std::env::{self, VarError};
use std::path::PathBuf;

use crate::profile::{PROFILES, Profile};

/// The variable that names the profile.
pub const PROFILE_VARIABLE: &str = "PTXVK_SIMULATOR_PROFILE";

/// The most GPUs, and the most queues in a family.
const MOST_OF_A_KIND: u64 = 16;

#[derive(Clone)]
pub struct Settings {
    pub profile: &'static Profile,
    /// Decides every interleaving and all noise.
    pub seed: u64,
    pub accuracy: Accuracy,
    /// Whether f32 is rounded toward zero, unless a module asks for `RoundingModeRTE`.
    pub truncates: bool,
    pub races: Races,
    /// Whether it departs from the specification as MoltenVK does, through SPIRV-Cross. Every atomic is then relaxed,
    /// and a product with `NoContraction` has +0 added to it.
    pub has_metal_faults: bool,
    /// The time that a subgroup takes for one instruction, on the device's clock.
    pub step_nanoseconds: u64,
    /// The size of every heap, where that is less than the profile's.
    pub heap_bytes: u64,
    /// A file that gets a line for each dispatch, with the instructions that its subgroups executed.
    pub counts: Option<PathBuf>,
    /// A folder whose files hold up compilations and submissions.
    pub holds: Option<PathBuf>,
    /// The queues of each family, in place of the profile's.
    pub queues: Option<u32>,
    /// How many GPUs there are, and which of them this is.
    pub devices: u8,
    pub device_index: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Accuracy {
    /// At the edge of what Vulkan allows.
    Worst,
    /// As the profile's vendor documents.
    Vendor,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Races {
    /// A read that is not ordered after a write sees what was there before.
    Stale,
    /// A race that could change a value loses the device, with a message.
    Report,
}

impl Settings {
    pub fn from_environment(profile: &str) -> Result<Settings, String> {
        let profiles = PROFILES.iter().map(|profile| (profile.name, profile));
        let accuracies = [("worst", Accuracy::Worst), ("vendor", Accuracy::Vendor)];
        let races = [("stale", Races::Stale), ("report", Races::Report)];
        Ok(Settings {
            profile: choose("the profile", profile, profiles)?,
            seed: number("PTXVK_SIMULATOR_SEED", 1)?,
            accuracy: choice("PTXVK_SIMULATOR_ARITHMETIC", accuracies)?,
            truncates: choice("PTXVK_SIMULATOR_ROUNDING", [("nearest", false), ("zero", true)])?,
            races: choice("PTXVK_SIMULATOR_RACES", races)?,
            has_metal_faults: choice("PTXVK_SIMULATOR_FAULTS", [("none", false), ("metal", true)])?,
            step_nanoseconds: number("PTXVK_SIMULATOR_STEP_NS", 1)?.max(1),
            heap_bytes: number("PTXVK_SIMULATOR_HEAP_MIB", u64::MAX)?.saturating_mul(1 << 20),
            counts: variable("PTXVK_SIMULATOR_COUNTS")?.map(PathBuf::from),
            holds: variable("PTXVK_SIMULATOR_HOLDS")?.map(PathBuf::from),
            queues: Some(number("PTXVK_SIMULATOR_QUEUES", 0)?.min(MOST_OF_A_KIND) as u32)
                .filter(|&count| count > 0),
            devices: number("PTXVK_SIMULATOR_DEVICES", 1)?.clamp(1, MOST_OF_A_KIND) as u8,
            device_index: 0,
        })
    }
}

fn variable(name: &str) -> Result<Option<String>, String> {
    match env::var(name) {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(error) => Err(format!("{name}: {error}")),
    }
}

fn number(name: &str, default: u64) -> Result<u64, String> {
    let Some(text) = variable(name)? else { return Ok(default) };
    text.parse().map_err(|_| format!("{name} is `{text}`, which is not a whole number"))
}

/// The first choice is the default.
fn choice<T>(name: &str, choices: [(&'static str, T); 2]) -> Result<T, String> {
    choose(name, variable(name)?.as_deref().unwrap_or(choices[0].0), choices)
}

fn choose<T>(
    what: &str,
    wanted: &str,
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> Result<T, String> {
    let mut names = Vec::new();
    for (name, value) in choices {
        if name == wanted {
            return Ok(value);
        }
        names.push(name);
    }
    Err(format!("{what} is `{wanted}`, and must be one of {}", names.join(", ")))
}
