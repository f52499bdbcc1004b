//! A device as a program sees it. It is opened only when it is first needed.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use abi::Status;
use ptxvk_device::{Facts, Identity};

use crate::attachments::Attachments;
use crate::error::{Error, Result};
use crate::log;
use crate::settings::{HOPPER_SHARED_BYTES, PLAIN_SHARED_BYTES, Settings};

/// `CUdevice`
pub struct Device {
    ordinal: i32,
    identity: Identity,
    settings: Arc<Settings>,
    opened: OnceLock<Result<Opened>>,
    /// Once it is lost, no context on it works again.
    loss: OnceLock<Error>,
    attachments: Attachments,
}

struct Opened {
    backend: Arc<dyn ptxvk_device::Device>,
    /// The backend's, but for what the user wants reported otherwise.
    facts: Facts,
}

/// A device that has no number yet.
pub(crate) struct Candidate {
    pub identity: Identity,
    /// Present if it had to be opened to be found.
    pub backend: Option<Arc<dyn ptxvk_device::Device>>,
}

pub(crate) fn open_backend(
    selector: &str,
    settings: &Settings,
) -> ptxvk_device::Result<Arc<dyn ptxvk_device::Device>> {
    ptxvk_device::open(Some(selector), &settings.device).inspect(|_| (settings.after_opening)())
}

impl Opened {
    fn new(backend: Arc<dyn ptxvk_device::Device>, settings: &Settings) -> Opened {
        let mut facts = backend.facts().clone();
        // Programs have no kernels for less than a GPU of NVIDIA's has. What the device lacks is emulated.
        let least = if settings.architecture >= 90 { HOPPER_SHARED_BYTES } else { PLAIN_SHARED_BYTES };
        facts.shared_bytes = settings.shared_bytes.unwrap_or(facts.shared_bytes.max(least));
        Opened { backend, facts }
    }
}

impl Device {
    pub(crate) fn new(ordinal: i32, candidate: Candidate, settings: Arc<Settings>) -> Device {
        let opened = match candidate.backend {
            Some(backend) => OnceLock::from(Ok(Opened::new(backend, &settings))),
            None => OnceLock::new(),
        };
        Device {
            ordinal,
            identity: candidate.identity,
            settings,
            opened,
            loss: OnceLock::new(),
            attachments: Attachments::default(),
        }
    }

    /// Its number among the visible devices.
    pub fn ordinal(&self) -> i32 {
        self.ordinal
    }

    /// What is known without opening it.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The driver's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What does the work.
    pub fn backend(&self) -> Result<&Arc<dyn ptxvk_device::Device>> {
        Ok(&self.open()?.backend)
    }

    /// Its limits.
    pub fn facts(&self) -> Result<&Facts> {
        Ok(&self.open()?.facts)
    }

    /// Whether anything has needed it yet.
    pub fn is_open(&self) -> bool {
        matches!(self.opened.get(), Some(Ok(_)))
    }

    /// A higher layer's state.
    pub fn attached<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.attachments.get()
    }

    pub(crate) fn loss(&self) -> &OnceLock<Error> {
        &self.loss
    }

    fn open(&self) -> Result<&Opened> {
        let opened = self.opened.get_or_init(|| {
            let open = || open_backend(&self.identity.selector, &self.settings);
            let backend = log::phase("opening", &self.identity.name, open)
                .map_err(|error| Error::new(Status::DEVICE_UNAVAILABLE, error))?;
            Ok(Opened::new(backend, &self.settings))
        });
        opened.as_ref().map_err(Error::clone)
    }
}
