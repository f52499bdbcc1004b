//! What the user has asked for, by the variables through which `ptxvk exec` passes on its flags.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ptxvk_translator::Math;
use ptxvk_translator::description::ThreadForm;

use crate::error::{Result, invalid};

/// The shared memory that a block may have without asking, as at compute capability 8.0.
pub const PLAIN_SHARED_BYTES: u32 = 48 << 10;
/// What it may ask for there. Past the device's own, it is emulated.
pub const MOST_SHARED_BYTES: u32 = 163 << 10;
/// What it may ask for from compute capability 9.0 on.
pub const HOPPER_SHARED_BYTES: u32 = 227 << 10;

/// Writes what kernels have printed.
pub type Printer = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// The settings of a driver.
#[derive(Clone)]
pub struct Settings {
    /// The devices to use, in place of all of Vulkan's.
    pub selector: Option<String>,
    /// `CUDA_VISIBLE_DEVICES`
    pub visible_devices: Option<String>,
    /// Whether devices are numbered by their PCI addresses, and not best first.
    pub orders_by_pci: bool,
    /// Whether a launch returns only once it is done.
    pub launches_block: bool,
    /// How devices translate.
    pub device: ptxvk_device::Settings,
    /// 80 for compute capability 8.0.
    pub architecture: u32,
    /// The shared memory to report, for a program that launches no more than that, as Triton does.
    pub shared_bytes: Option<u32>,
    /// A thread's stack, until the program sets that limit.
    pub stack_bytes: Option<u32>,
    /// PTX files in which `.extern` names are looked for.
    pub linked: Vec<PathBuf>,
    /// How long a kernel may run.
    pub timeout: Option<Timeout>,
    /// Present if launches are written to launch files.
    pub capture: Option<CaptureSettings>,
    /// Where the PTX that a message points into is written.
    pub sources_folder: PathBuf,
    /// Where `printf` goes.
    pub printer: Printer,
    /// Is called whenever a Vulkan driver may have started threads, and registered exit handlers.
    pub after_opening: fn(),
}

/// What becomes of a kernel that runs for too long.
#[derive(Clone)]
pub struct Timeout {
    /// How long is too long.
    pub limit: Duration,
    /// Is told why. Vulkan cannot stop a kernel, so this is where the process ends.
    pub give_up: fn(&str),
}

/// Which launches are written to launch files.
#[derive(Clone)]
pub struct CaptureSettings {
    /// Where to.
    pub folder: PathBuf,
    /// A part of the names of the kernels.
    pub pattern: String,
    /// How many launches of each.
    pub count: usize,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            selector: None,
            visible_devices: None,
            orders_by_pci: false,
            launches_block: false,
            // A copy that names no direction tells the sides apart by their pointers.
            device: ptxvk_device::Settings { distinct_addresses: true, ..Default::default() },
            architecture: 80,
            shared_bytes: None,
            stack_bytes: None,
            linked: Vec::new(),
            timeout: None,
            capture: None,
            sources_folder: dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("ptxvk/modules"),
            after_opening: || {},
            printer: Arc::new(|bytes| {
                let mut out = std::io::stdout();
                let _ = out.write_all(bytes).and_then(|()| out.flush());
            }),
        }
    }
}

impl Settings {
    /// Reads the process's environment.
    pub fn from_environment(give_up: fn(&str)) -> Result<Settings> {
        let defaults = Settings::default();
        let shared_bytes = |text: &str| number(text).filter(|&bytes| bytes <= HOPPER_SHARED_BYTES);
        let seconds = read("PTXVK_TIMEOUT", "a number of seconds", number)?;
        let timeout = |seconds| Timeout { limit: Duration::from_secs(seconds), give_up };
        Ok(Settings {
            selector: text("PTXVK_DEVICE"),
            // Here an empty value has a meaning: it hides every device.
            visible_devices: std::env::var("CUDA_VISIBLE_DEVICES").ok(),
            orders_by_pci: text("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID"),
            launches_block: text("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"),
            device: device_settings(defaults.device.clone())?,
            architecture: read("PTXVK_CAPABILITY", "a compute capability", architecture)?
                .unwrap_or(defaults.architecture),
            shared_bytes: read(
                "PTXVK_SHARED_BYTES",
                &format!("a number up to {HOPPER_SHARED_BYTES}"),
                shared_bytes,
            )?,
            stack_bytes: read("PTXVK_STACK", "a number of bytes", number)?,
            linked: variable("PTXVK_LINK").iter().flat_map(std::env::split_paths).collect(),
            timeout: seconds.filter(|&seconds| seconds > 0).map(timeout),
            capture: capture_settings()?,
            ..defaults
        })
    }
}

fn device_settings(defaults: ptxvk_device::Settings) -> Result<ptxvk_device::Settings> {
    let math = |text: &str| match text {
        "exact" => Some(Math::Exact),
        "fast" => Some(Math::Fast),
        _ => None,
    };
    let thread_form = |text: &str| match text {
        "direct" => Some(ThreadForm::Direct),
        "packed" => Some(ThreadForm::Packed),
        "scheduled" => Some(ThreadForm::Scheduled),
        _ => None,
    };
    let announce: fn(&str) = |kernel| _ = writeln!(std::io::stderr(), "ptxvk: compiling `{kernel}`");
    Ok(ptxvk_device::Settings {
        math: read("PTXVK_MATH", "`exact` or `fast`", math)?.unwrap_or_default(),
        profile: text("PTXVK_TARGET").map(|name| name.parse()).transpose().map_err(invalid)?,
        thread_form: read("PTXVK_THREADS", "`direct`, `packed` or `scheduled`", thread_form)?,
        on_slow_compilation: std::io::stderr().is_terminal().then_some(announce),
        ..defaults
    })
}

fn capture_settings() -> Result<Option<CaptureSettings>> {
    let count = read("PTXVK_CAPTURE_COUNT", "a number", number)?.unwrap_or(1);
    let pattern = text("PTXVK_CAPTURE_KERNEL").unwrap_or_default();
    Ok(variable("PTXVK_CAPTURE").map(|folder| CaptureSettings { folder: folder.into(), pattern, count }))
}

/// Of `7.5`, or of `75`.
fn architecture(capability: &str) -> Option<u32> {
    let has_one_minor_digit = capability.split_once('.').is_none_or(|(_, minor)| minor.len() == 1);
    number(&capability.replace('.', "")).filter(|&architecture| architecture >= 10 && has_one_minor_digit)
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn read<T>(name: &str, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
    let Some(value) = text(name) else { return Ok(None) };
    parse(&value).map(Some).ok_or_else(|| invalid(format_args!("{name} is `{value}`, not {wanted}")))
}

fn text(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().into_owned())
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
