//! The attributes of streams. All are wishes that CUDA lets a driver ignore, and so are only kept.

use abi::Raw;
use abi::launch::{LaunchAttributeId, LaunchAttributeValue, SynchronizationPolicy};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::error::{Result, invalid, require};
use crate::stream::Stream;

/// A Vulkan queue's priority is fixed with the device. So there is one, to which any other is clamped.
pub const PRIORITY: i32 = 0;

#[derive(Default)]
struct Values(Mutex<FxHashMap<LaunchAttributeId, LaunchAttributeValue>>);

/// `cuStreamGetAttribute`
pub fn get(stream: &Stream, id: LaunchAttributeId) -> Result<LaunchAttributeValue> {
    let default = default(id)?;
    Ok(stream.attached::<Values>().0.lock().get(&id).copied().unwrap_or(default))
}

/// `cuStreamSetAttribute`
pub fn set(stream: &Stream, id: LaunchAttributeId, value: LaunchAttributeValue) -> Result {
    default(id)?;
    match id {
        LaunchAttributeId::Priority => return Ok(()),
        LaunchAttributeId::SynchronizationPolicy => {
            _ = Raw::<SynchronizationPolicy>::new(value.int()).known()?
        }
        LaunchAttributeId::MemSyncDomain => require(matches!(value.int(), 0 | 1), "there is no such domain")?,
        _ => {}
    }
    stream.attached::<Values>().0.lock().insert(id, value);
    Ok(())
}

/// `cuStreamCopyAttributes`
pub fn copy(to: &Stream, from: &Stream) -> Result {
    require(to.context().id() == from.context().id(), "the streams are in different contexts")?;
    let values = from.attached::<Values>().0.lock().clone();
    *to.attached::<Values>().0.lock() = values;
    Ok(())
}

fn default(id: LaunchAttributeId) -> Result<LaunchAttributeValue> {
    use LaunchAttributeId as Id;
    match id {
        Id::AccessPolicyWindow | Id::MemSyncDomainMap | Id::MemSyncDomain => {
            Ok(LaunchAttributeValue::default())
        }
        Id::SynchronizationPolicy => Ok(LaunchAttributeValue::from_int(SynchronizationPolicy::Auto as i32)),
        Id::Priority => Ok(LaunchAttributeValue::from_int(PRIORITY)),
        _ => Err(invalid(format_args!("a stream has no attribute {id:?}"))),
    }
}
