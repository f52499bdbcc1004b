//! How a device is opened, and how it translates.

use std::collections::BTreeSet;

use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::printing::Traced;
use ptxvk_translator::{Feature, Math, Options, Target};

/// What the common flags say. A kind of device ignores what has no meaning for it.
#[derive(Clone, Default)]
pub struct Settings {
    /// How closely arithmetic follows PTX.
    pub math: Math,
    /// Removes features from the device, and lowers its limits.
    pub profile: Option<Target>,
    /// Features to leave unused whatever the profile, as stored modules may need.
    pub does_without: BTreeSet<Feature>,
    /// A thread form to use where it is possible.
    pub thread_form: Option<ThreadForm>,
    /// Narrower warps, for testing.
    pub warp_size: Option<u32>,
    /// Threads that write their arithmetic to the log.
    pub trace: Option<Traced>,
    /// Present if the modules have 32-bit addresses.
    pub low_memory: Option<LowMemory>,
    /// Whether no device pointer may equal a pointer to other memory of the host's. Without that, the interpreter
    /// hands out the same addresses in every run.
    pub distinct_addresses: bool,
    /// Is called with the name of a kernel that is slow to compile.
    pub on_slow_compilation: Option<fn(&str)>,
}

/// The room that modules with 32-bit addresses need.
#[derive(Clone, Copy)]
pub struct LowMemory {
    /// For their variables and all allocations.
    pub bytes: u64,
}

impl Settings {
    /// The translation that these ask for, on a device's target or offline.
    pub fn options(&self, device: Option<&Target>) -> Options {
        let mut options = Options::default();
        options.target = match (device, &self.profile) {
            (Some(device), Some(profile)) => device.restricted_to(profile),
            (Some(only), None) | (None, Some(only)) => only.clone(),
            (None, None) => Target::portable(),
        };
        options.math = self.math;
        options.thread_form = self.thread_form;
        options.warp_size = self.warp_size;
        options.trace = self.trace;
        options
    }
}
