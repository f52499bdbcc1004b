//! Which blocks of memory a launch binds, on a device that does without addresses.

use std::sync::Arc;

use ptxvk_translator::description::{Bindings, LaunchValue, Pointer};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::Block;
use crate::timeline::{Launch, Staged};

/// What a binding holds.
#[derive(Clone)]
pub enum Bound {
    /// It is kept until the launch has run, even if the program frees all that is in it.
    Block(Arc<Block>),
    /// The staging memory of the batch that will run the launch.
    Staging,
}

/// One for each binding, in order.
pub fn buffers(launch: &Launch, bindings: &Bindings, context: &Context) -> Result<Vec<Bound>> {
    let allocator = &context.allocator;
    let bound_for = |&pointer: &Pointer| {
        let address = match pointer {
            Pointer::Launch(LaunchValue::ParameterAddress | LaunchValue::FaultAddress) => {
                return Ok(Some(Bound::Staging));
            }
            Pointer::Launch(value) => launch.value(value, [0; 3], &Staged::default())?,
            Pointer::ParameterAt(offset) => {
                let bytes = launch.parameters.get(offset as usize..).and_then(<[u8]>::first_chunk);
                bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes))
            }
            other => return Err(Error::Unsupported(format!("this runtime cannot bind {other:?}"))),
        };
        Ok(allocator.block_of(address).map(Bound::Block))
    };
    let direct: Vec<_> = bindings.direct.iter().map(bound_for).collect::<Result<_>>()?;
    let selected: Vec<_> = bindings.selected.iter().map(bound_for).collect::<Result<_>>()?;
    let mut reachable = Vec::from_iter(selected.into_iter().flatten());
    if bindings.follows_pointers {
        reachable.extend(allocator.blocks_in_use().into_iter().map(Bound::Block));
    }

    let mut spare: Vec<Bound> = Vec::new();
    for buffer in reachable {
        if !direct.iter().flatten().chain(&spare).any(|bound| bound.is_same(&buffer)) {
            spare.push(buffer);
        }
    }
    if spare.len() > bindings.spare as usize {
        return Err(too_many(launch, bindings, spare.len()));
    }
    let nowhere = Bound::Block(context.nowhere()?);
    spare.resize(bindings.spare as usize, nowhere.clone());
    Ok(direct.into_iter().map(|buffer| buffer.unwrap_or_else(|| nowhere.clone())).chain(spare).collect())
}

fn too_many(launch: &Launch, bindings: &Bindings, wanted: usize) -> Error {
    let limit =
        if bindings.spare < Bindings::MOST_SPARE { "`maxPerStageDescriptorStorageBuffers`" } else { "ptxvk" };
    Error::Unsupported(format!(
        "cannot launch `{}`: its pointers may lead into {wanted} further storage buffers, and {limit} leaves room for {}; \
         without device addresses, it needs less memory to be allocated",
        launch.variant.description.kernel, bindings.spare
    ))
}

impl Bound {
    pub fn block<'a>(&'a self, staging: &'a Block) -> &'a Block {
        match self {
            Bound::Block(block) => block,
            Bound::Staging => staging,
        }
    }

    fn is_same(&self, other: &Bound) -> bool {
        match (self, other) {
            (Bound::Block(one), Bound::Block(other)) => Arc::ptr_eq(one, other),
            (Bound::Staging, Bound::Staging) => true,
            (Bound::Block(_), Bound::Staging) | (Bound::Staging, Bound::Block(_)) => false,
        }
    }
}

/// [`LaunchValue::SpareHighWords`]
pub fn spare_high_words(spare: &[Bound], staging: &Block) -> u64 {
    let high_words = spare.iter().rev().map(|buffer| u64::from(buffer.block(staging).region.high_word()));
    high_words.fold(0, |above, high_word| above << Bindings::HIGH_WORD_BITS | high_word)
}
