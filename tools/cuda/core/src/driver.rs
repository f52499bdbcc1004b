//! What `cuInit` makes: the settings, and the devices that the program may see.

use std::any::Any;
use std::sync::Arc;

use abi::Status;
use ptxvk_device::Identity;

use crate::attachments::Attachments;
use crate::device::{Candidate, Device, open_backend};
use crate::error::{Error, Result};
use crate::log;
use crate::settings::Settings;

/// The root of all state but the table of handles. A process has one, and a test may have its own.
pub struct Driver {
    settings: Arc<Settings>,
    devices: Vec<Arc<Device>>,
    attachments: Attachments,
}

impl Driver {
    /// Finds the devices that the settings ask for.
    pub fn start(settings: Settings) -> Result<Arc<Driver>> {
        let mut found = log::phase("finding", "devices", || candidates(&settings))
            .map_err(|error| Error::new(Status::NO_DEVICE, error))?;
        if settings.orders_by_pci {
            found.sort_by_key(|device| (device.identity.pci_address.is_none(), device.identity.pci_address));
        }
        if let Some(list) = &settings.visible_devices {
            found = only_visible(found, list)?;
        }
        if found.is_empty() {
            return Err(Error::new(Status::NO_DEVICE, "no device is usable; `ptxvk devices` says why"));
        }
        let settings = Arc::new(settings);
        let devices =
            (0..).zip(found).map(|(ordinal, device)| Device::new(ordinal, device, settings.clone()));
        let devices = devices.map(Arc::new).collect();
        Ok(Arc::new(Driver { settings, devices, attachments: Attachments::default() }))
    }

    /// What the user has asked for.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// By their ordinals.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// The device that a program names.
    pub fn device(&self, ordinal: i32) -> Result<&Arc<Device>> {
        let device = usize::try_from(ordinal).ok().and_then(|index| self.devices.get(index));
        device.ok_or_else(|| {
            let last = self.devices.len() - 1;
            Error::new(
                Status::INVALID_DEVICE,
                format_args!("there is no device {ordinal}; the last is {last}"),
            )
        })
    }

    /// A higher layer's state.
    pub fn attached<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.attachments.get()
    }
}

fn candidates(settings: &Settings) -> ptxvk_device::Result<Vec<Candidate>> {
    let open = |selector: &str| {
        let backend = open_backend(selector, settings)?;
        Ok(Candidate { identity: backend.facts().identity.clone(), backend: Some(backend) })
    };
    match settings.selector.as_deref() {
        None => Ok(ptxvk_device::list()?
            .into_iter()
            .map(|identity| Candidate { identity, backend: None })
            .collect()),
        // Beneath this library, NVIDIA's driver would be this library again.
        Some("cuda") => Err(ptxvk_device::Error::NoDriver(
            "PTXVK_DEVICE is `cuda`, but the driver library that is loaded is ptxvk's".to_owned(),
        )),
        // A device's name may hold a comma too.
        Some(selector) => match open(selector) {
            Err(_) if selector.contains(',') => selector.split(',').map(open).collect(),
            whole => Ok(vec![whole?]),
        },
    }
}

/// Applies `CUDA_VISIBLE_DEVICES`. Its list ends before the first entry that names no device.
fn only_visible(devices: Vec<Candidate>, list: &str) -> Result<Vec<Candidate>> {
    let identities: Vec<_> = devices.iter().map(|device| &device.identity).collect();
    let indices: Vec<_> = list.split(',').map_while(|entry| index_of(entry.trim(), &identities)).collect();
    if indices.is_empty() {
        let why = format!("CUDA_VISIBLE_DEVICES is `{list}`, which hides every device");
        // These two are how users say so on purpose.
        let refuse = if matches!(list, "" | "-1") { Error::quiet } else { Error::new };
        return Err(refuse(Status::NO_DEVICE, why));
    }
    let mut devices: Vec<_> = devices.into_iter().map(Some).collect();
    let visible: Option<Vec<_>> = indices.into_iter().map(|index| devices[index].take()).collect();
    visible.ok_or_else(|| {
        Error::new(
            Status::INVALID_DEVICE,
            format_args!("CUDA_VISIBLE_DEVICES is `{list}`, which has a device twice"),
        )
    })
}

/// An entry is an index, or `GPU-` and enough of a UUID to tell one device from the others.
fn index_of(entry: &str, devices: &[&Identity]) -> Option<usize> {
    let Some(start) = entry.strip_prefix("GPU-") else {
        return entry.parse().ok().filter(|&index| index < devices.len());
    };
    let start = start.replace('-', "").to_lowercase();
    let mut matching =
        (0..devices.len()).filter(|&index| hex::encode(devices[index].uuid).starts_with(&start));
    matching.next().filter(|_| !start.is_empty() && matching.next().is_none())
}
