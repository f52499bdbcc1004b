//! Which devices a program sees, and what they say of themselves.

use abi::device::DeviceAttribute;
use abi::{Named, Status};
use ptxvk_cuda_core::attributes::{attribute, ordinal_at, pci_bus_id};
use ptxvk_cuda_core::driver::Driver;
use ptxvk_cuda_core::settings::Settings;

use crate::support::{Fixture, status};

/// How many of so many devices are left.
fn visible(devices: usize, list: &str) -> Result<usize, Status> {
    let selector = Some(vec!["reference"; devices].join(","));
    let driver =
        Driver::start(Settings { selector, visible_devices: Some(list.to_owned()), ..Settings::default() });
    driver.map(|driver| driver.devices().len()).map_err(|error| error.status)
}

#[test]
fn the_list_of_visible_devices_ends_before_an_invalid_entry() {
    assert_eq!(visible(3, "2,0,1"), Ok(3));
    assert_eq!(visible(3, "2, 0"), Ok(2));
    assert_eq!(visible(3, "0,2,-1,1"), Ok(2));
    assert_eq!(visible(3, "1,3,0"), Ok(1));
    for hiding in ["", "-1", "3", "none", "GPU-"] {
        assert_eq!(visible(3, hiding), Err(Status::NO_DEVICE), "{hiding}");
    }
    assert_eq!(visible(3, "1,1"), Err(Status::INVALID_DEVICE));
}

#[test]
fn the_start_of_a_uuid_names_a_device_unless_it_fits_several() {
    let uuid = hex::encode(Fixture::new().context.device().identity().uuid);
    let entry = format!("GPU-{}-{}", &uuid[..8], &uuid[8..10]);
    assert_eq!(visible(1, &entry), Ok(1));
    assert_eq!(visible(2, &entry), Err(Status::NO_DEVICE));
    assert_eq!(visible(1, "GPU-0000"), Err(Status::NO_DEVICE));
}

#[test]
fn each_device_is_found_by_its_pci_address() {
    let cuda = Fixture::with_devices(2);
    for device in cuda.driver.devices() {
        let bus_id = pci_bus_id(device);
        assert_eq!(ordinal_at(&cuda.driver, &bus_id).unwrap(), device.ordinal());
        let [domain, bus, slot] =
            [DeviceAttribute::PciDomainId, DeviceAttribute::PciBusId, DeviceAttribute::PciDeviceId]
                .map(|part| attribute(device, part).unwrap());
        assert_eq!(
            ordinal_at(&cuda.driver, &format!("{domain:08x}:{bus:x}:{slot:x}")).unwrap(),
            device.ordinal()
        );
    }
    assert_eq!(status(ordinal_at(&cuda.driver, "7f:00.0")), Status::INVALID_DEVICE);
    assert_eq!(status(ordinal_at(&cuda.driver, "nowhere")), Status::INVALID_VALUE);
    assert_eq!(status(cuda.driver.device(2)), Status::INVALID_DEVICE);
    assert_eq!(status(cuda.driver.device(-1)), Status::INVALID_DEVICE);
}

#[test]
fn every_attribute_has_a_value_and_what_is_refused_is_said_to_be_absent() {
    let cuda = Fixture::with(|settings| settings.architecture = 75);
    let get = |which| attribute(cuda.context.device(), which).unwrap();
    assert!((1..=143).all(|number| get(DeviceAttribute::from_number(number).unwrap()) >= -1));
    assert_eq!(
        [DeviceAttribute::ComputeCapabilityMajor, DeviceAttribute::ComputeCapabilityMinor].map(get),
        [7, 5]
    );
    assert_eq!([DeviceAttribute::CooperativeLaunch, DeviceAttribute::ClusterLaunch].map(get), [0, 0]);
}
