//! Which blocks of memory a launch binds, on a device that does without addresses.

use std::sync::Arc;

use ptxvk_translator::description::{Bindings, LaunchValue, Pointer};

use crate::error::{Error, Result};
use crate::memory::{Allocator, Block};
use crate::timeline::{Launch, Staged};

/// What a binding holds.
#[derive(Clone)]
pub enum Slot {
    /// It is kept until the launch has run, even if the program frees all that is in it.
    Block(Arc<Block>),
    /// The staging memory of the batch that will run the launch. That also stands in where a pointer leads nowhere.
    Staging,
}

/// One for each binding, in order.
pub fn slots(launch: &Launch, bindings: &Bindings, allocator: &Allocator) -> Result<Vec<Slot>> {
    let slot_of = |&pointer: &Pointer| {
        let address = match pointer {
            Pointer::Launch(LaunchValue::ParameterAddress | LaunchValue::FaultAddress) => {
                return Ok(Some(Slot::Staging));
            }
            Pointer::Launch(value) => launch.value(value, [0; 3], &Staged::default())?,
            Pointer::ParameterAt(offset) => {
                let bytes = launch.parameters.get(offset as usize..).and_then(<[u8]>::first_chunk);
                bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes))
            }
            other => return Err(Error::Unsupported(format!("this runtime cannot bind {other:?}"))),
        };
        Ok(allocator.block_of(address).map(Slot::Block))
    };
    let direct: Vec<_> = bindings.direct.iter().map(slot_of).collect::<Result<_>>()?;
    let selected: Vec<_> = bindings.selected.iter().map(slot_of).collect::<Result<_>>()?;
    let mut reachable = Vec::from_iter(selected.into_iter().flatten());
    if bindings.follows_pointers {
        reachable.extend(allocator.blocks_in_use().into_iter().map(Slot::Block));
    }

    let mut spare: Vec<Slot> = Vec::new();
    for slot in reachable {
        if !direct.iter().flatten().chain(&spare).any(|bound| bound.is_same(&slot)) {
            spare.push(slot);
        }
    }
    if spare.len() > bindings.spare as usize {
        return Err(too_many(launch, bindings, spare.len()));
    }
    spare.resize(bindings.spare as usize, Slot::Staging);
    Ok(direct.into_iter().map(|slot| slot.unwrap_or(Slot::Staging)).chain(spare).collect())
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

impl Slot {
    pub fn or<'a>(&'a self, staging: &'a Block) -> &'a Block {
        match self {
            Slot::Block(block) => block,
            Slot::Staging => staging,
        }
    }

    fn is_same(&self, other: &Slot) -> bool {
        match (self, other) {
            (Slot::Block(one), Slot::Block(other)) => Arc::ptr_eq(one, other),
            (Slot::Staging, Slot::Staging) => true,
            (Slot::Block(_), Slot::Staging) | (Slot::Staging, Slot::Block(_)) => false,
        }
    }
}

/// [`LaunchValue::SpareHighWords`]
pub fn spare_high_words(spare: &[Slot], staging: &Block) -> u64 {
    let high_words = spare.iter().rev().map(|slot| u64::from(slot.or(staging).region.high_word()));
    high_words.fold(0, |above, high_word| above << Bindings::HIGH_WORD_BITS | high_word)
}
