//! Which processor a `CUmemLocation` names.

use abi::memory::pointer::{Location, LocationType};

use crate::driver::Driver;
use crate::error::{Result, invalid, require};
use crate::memory::pages::Processor;

/// Vulkan cannot place memory on a NUMA node, so the host counts as one.
const ONLY_NODE: i32 = 0;

pub(crate) fn processor(driver: &Driver, location: Location) -> Result<Processor> {
    match location.kind.known()? {
        LocationType::Invalid => Err(invalid("the location has no type")),
        LocationType::Device => Ok(Processor::Device(driver.device(location.id)?.ordinal())),
        LocationType::Host => Ok(Processor::Host),
        LocationType::HostNuma => {
            require(location.id == ONLY_NODE, "the host has only NUMA node 0")?;
            Ok(Processor::HostNode(ONLY_NODE))
        }
        LocationType::HostNumaCurrent => Ok(Processor::HostNode(ONLY_NODE)),
    }
}
