//! The size of a launch's clusters, which its function's text, that function's attributes and its own may each give.

use abi::Status;
use abi::launch::{FunctionAttribute, LaunchAttribute, LaunchAttributeId, LaunchAttributeValue};
use ptxvk_device::Shape;
use ptxvk_translator::cluster::{self, Directives};
use ptxvk_translator::limits::CLUSTER_BLOCKS;

use crate::error::{Error, Result};
use crate::modules::function::Function;

/// The blocks that a cluster may have unless its function allows sizes that are not portable.
const PORTABLE_BLOCKS: u32 = 8;

/// What a launch's attribute asks for. Zeros mean that it has no clusters.
pub fn size_in(value: LaunchAttributeValue) -> Option<[u32; 3]> {
    Some(value.dimensions()).filter(|&size| size != [0; 3])
}

/// What the last such among some attributes asks for.
pub fn size_among(attributes: &[LaunchAttribute]) -> Option<[u32; 3]> {
    let is_size =
        |attribute: &&LaunchAttribute| attribute.id.known() == Ok(LaunchAttributeId::ClusterDimension);
    size_in(attributes.iter().rfind(is_size)?.value)
}

/// Checks the clusters of a shape, and gives it those that its function requires.
pub fn resolve(function: &Function, mut shape: Shape) -> Result<Shape> {
    let directives = function.cluster_directives();
    if shape.cluster.is_none() && directives == Directives::default() {
        return Ok(shape);
    }
    shape.cluster = size(function, shape.cluster)?;
    // The device makes blocks of a grid that counts clusters.
    directives.resolve(shape.grid, shape.cluster).map_err(|why| refusal(function, why))?;
    Ok(shape)
}

/// The size of a function's clusters, if a launch asks for this one or for none.
pub fn size(function: &Function, asked: Option<[u32; 3]>) -> Result<Option<[u32; 3]>> {
    let size = function.cluster_directives().size(asked).map_err(|why| refusal(function, why))?;
    if size.is_some_and(|size| cluster::count(size) > most_blocks(function)) {
        let why = format!(
            "a cluster of more than {PORTABLE_BLOCKS} blocks is not portable; allow that by its attribute"
        );
        return Err(refusal(function, why));
    }
    Ok(size)
}

/// The most blocks that a function allows a cluster.
pub fn most_blocks(function: &Function) -> u32 {
    let is_portable = function.attribute(FunctionAttribute::NonPortableClusterSizeAllowed) == 0;
    let most = if is_portable { PORTABLE_BLOCKS } else { CLUSTER_BLOCKS };
    function.cluster_directives().most_blocks.map_or(most, |own| own.min(most))
}

/// The error for clusters that a function cannot have.
pub fn refusal(function: &Function, why: impl std::fmt::Display) -> Error {
    Error::new(Status::INVALID_CLUSTER_SIZE, format_args!("cannot launch `{}`: {why}", function.name()))
}
