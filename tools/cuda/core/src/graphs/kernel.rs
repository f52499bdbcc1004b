//! What a kernel node holds: a launch, and attributes that are kept for the program to read back.

use std::sync::Arc;

use abi::launch::{LaunchAttribute, LaunchAttributeId, LaunchAttributeValue};

use crate::clusters;
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::launch::{Launch, check_attribute};

/// How the program gave a kernel its arguments, and so how it is given them back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// As a pointer to each, in `kernelParams`.
    Pointers,
    /// In one buffer, in `extra`.
    Buffer,
}

/// The work of a kernel node.
#[derive(Clone)]
pub struct Kernel {
    pub(super) launch: Launch,
    pub(super) passing: Passing,
    pub(super) attributes: Attributes,
}

impl Kernel {
    /// Checks a launch. Its grid may be empty, since programs add a node first and give it a grid later.
    pub fn new(launch: Launch, passing: Passing) -> Result<Kernel> {
        let mut trial = launch.clone();
        trial.shape.grid = trial.shape.grid.map(|blocks| blocks.max(1));
        trial.check_blocks()?;
        Ok(Kernel::checked(launch, passing))
    }

    pub(super) fn checked(launch: Launch, passing: Passing) -> Kernel {
        Kernel { launch, passing, attributes: Attributes::default() }
    }

    /// A checked launch, with those of its attributes that a node can have.
    pub(super) fn captured(launch: Launch, attributes: &[LaunchAttribute]) -> Result<Kernel> {
        let mut kernel = Kernel::checked(launch, Passing::Pointers);
        for attribute in attributes {
            let id = attribute.id.known()?;
            if value_words(id).is_ok() {
                kernel.attributes.set(id, attribute.value)?;
            }
        }
        Ok(kernel)
    }

    pub(super) fn set_attribute(&mut self, id: LaunchAttributeId, value: LaunchAttributeValue) -> Result {
        let mut attributes = self.attributes.clone();
        attributes.set(id, value)?;
        self.set_attributes(attributes);
        Ok(())
    }

    /// Its clusters are checked when its graph is instantiated.
    pub(super) fn set_attributes(&mut self, attributes: Attributes) {
        self.launch.shape.cluster =
            attributes.get(LaunchAttributeId::ClusterDimension).ok().and_then(clusters::size_in);
        self.attributes = attributes;
    }

    /// What it launches.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// The context of its function.
    pub fn context(&self) -> &Arc<Context> {
        self.launch.function.module().context()
    }

    pub(super) fn has_blocks(&self) -> bool {
        !self.launch.shape.grid.contains(&0)
    }
}

/// Those that have been set. Only the size of clusters changes what a launch does.
#[derive(Clone, Default)]
pub(super) struct Attributes(Vec<(LaunchAttributeId, LaunchAttributeValue)>);

impl Attributes {
    pub fn get(&self, id: LaunchAttributeId) -> Result<LaunchAttributeValue> {
        value_words(id)?;
        Ok(self.0.iter().find(|(other, _)| *other == id).map(|&(_, value)| value).unwrap_or_default())
    }

    pub fn set(&mut self, id: LaunchAttributeId, mut value: LaunchAttributeValue) -> Result {
        // The rest of the union is whatever the program's stack held.
        value.words[value_words(id)?..].fill(0);
        check_attribute(&LaunchAttribute { id: id.into(), value })?;
        self.0.retain(|(other, _)| *other != id);
        self.0.push((id, value));
        Ok(())
    }

    pub fn priority(&self) -> i32 {
        self.get(LaunchAttributeId::Priority).map_or(0, LaunchAttributeValue::int)
    }
}

/// The size of an attribute's member of the union, if kernel nodes have that attribute.
fn value_words(id: LaunchAttributeId) -> Result<usize> {
    use LaunchAttributeId::*;
    match id {
        AccessPolicyWindow => Ok(7),
        ClusterDimension | PreferredClusterDimension => Ok(3),
        Cooperative
        | ClusterSchedulingPolicyPreference
        | Priority
        | MemSyncDomainMap
        | MemSyncDomain
        | DeviceUpdatableKernelNode
        | PreferredSharedMemoryCarveout => Ok(1),
        Ignore
        | SynchronizationPolicy
        | ProgrammaticStreamSerialization
        | ProgrammaticEvent
        | LaunchCompletionEvent => Err(invalid(format_args!("a kernel node has no attribute `{id:?}`"))),
    }
}
