//! What all objects of a device share.

use std::sync::{Arc, Mutex};

use crate::adapter::DeviceInfo;
use crate::error::{Error, Result};
use crate::gpu::{Gpu, lock};
use crate::memory::arena::Arena;
use crate::memory::{ALIGN, Allocation, Allocator, Block, Location};
use crate::retire::Retirement;
use crate::texture_revisions::Revisions;

pub struct Context {
    pub gpu: Arc<Gpu>,
    pub allocator: Arc<Allocator>,
    pub info: DeviceInfo,
    pub retirement: Arc<Retirement>,
    pub textures: Arc<Revisions>,
    arena: Mutex<Option<Arc<Arena>>>,
    arena_bytes: u64,
    nowhere: Mutex<Option<Arc<Block>>>,
    /// Keeps one block of staging memory, so that streams still work when a program has filled the heap.
    staging_reserve: Allocation,
}

impl Context {
    pub fn new(gpu: Gpu, info: DeviceInfo, arena_bytes: u64) -> Result<Context> {
        let gpu = Arc::new(gpu);
        let allocator = Arc::new(Allocator::new(&gpu));
        Ok(Context {
            staging_reserve: allocator.allocate(Location::Staging, 1, ALIGN)?,
            gpu,
            allocator,
            info,
            retirement: Arc::default(),
            textures: Arc::default(),
            arena: Mutex::new(None),
            arena_bytes,
            nowhere: Mutex::new(None),
        })
    }

    /// Whether mapped memory has one address for the host and for kernels.
    pub fn is_unified(&self) -> bool {
        let region = self.staging_reserve.region();
        region.host_pointer().is_some_and(|pointer| pointer.addr() as u64 == region.address)
    }

    /// A small block that holds nothing, for the bindings of pointers that lead nowhere.
    pub fn nowhere(&self) -> Result<Arc<Block>> {
        let mut nowhere = lock(&self.nowhere);
        if let Some(block) = &*nowhere {
            return Ok(block.clone());
        }
        Ok(nowhere.insert(Arc::new(Block::new(&self.gpu, Location::Device, ALIGN)?)).clone())
    }

    pub fn arena(&self) -> Result<Arc<Arena>> {
        let mut arena = lock(&self.arena);
        if let Some(arena) = &*arena {
            return Ok(arena.clone());
        }
        Ok(arena.insert(Arc::new(Arena::new(&self.allocator, self.arena_bytes)?)).clone())
    }

    pub fn check_owns(self: &Arc<Self>, other: &Arc<Context>, what: &str) -> Result<()> {
        if Arc::ptr_eq(self, other) {
            Ok(())
        } else {
            Err(Error::Invalid(format!("the {what} belongs to another device")))
        }
    }
}
