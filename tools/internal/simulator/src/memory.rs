//! Heaps, allocations and the device's address space.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::vk::{self, MemoryPropertyFlags as Flags};

use crate::profile::Memory;
use crate::settings::Settings;
use crate::stop::{Result, fault};

/// What is promised of a mapped pointer and of an allocation's device address. Neither is aligned any further.
pub const MAP_ALIGNMENT: u64 = 64;
pub const ADDRESS_ALIGNMENT: u64 = 256;
pub const PAGE_BYTES: usize = 4096;
/// The addresses left free after each allocation.
const GAP_BYTES: u64 = 1 << 20;

pub fn properties(settings: &Settings) -> vk::PhysicalDeviceMemoryProperties {
    let (local, mapped) = (Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE | Flags::HOST_COHERENT);
    let own = vk::MemoryHeapFlags::DEVICE_LOCAL;
    let (heaps, types) = match settings.profile.memory {
        Memory::Discrete { video, window, system } => (
            vec![(video, own), (system, vk::MemoryHeapFlags::empty()), (window, own)],
            vec![(0, local), (1, mapped), (1, mapped | Flags::HOST_CACHED), (2, local | mapped)],
        ),
        Memory::Unified(size) => (
            vec![(size, own)],
            vec![(0, local), (0, local | mapped), (0, local | mapped | Flags::HOST_CACHED)],
        ),
    };
    let heap = |(size, flags): (u64, _)| vk::MemoryHeap { size: size.min(settings.heap_bytes), flags };
    let ty = |(heap_index, property_flags)| vk::MemoryType { heap_index, property_flags };
    vk::PhysicalDeviceMemoryProperties::default()
        .memory_heaps(&Vec::from_iter(heaps.into_iter().map(heap)))
        .memory_types(&Vec::from_iter(types.into_iter().map(ty)))
}

enum Storage {
    Own(*mut [u8]),
    Imported(*mut u8),
}

pub struct Allocation {
    storage: Storage,
    pub size: u64,
    pub address: u64,
    pub ty: vk::MemoryType,
    pub has_address: bool,
    /// Whether each page has been given its first contents.
    touched: Vec<AtomicBool>,
    is_freed: AtomicBool,
}

// SAFETY: the storage is only reached through raw pointers, under the synchronisation that Vulkan asks of its user.
unsafe impl Send for Allocation {}
// SAFETY: the same.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn is_imported(&self) -> bool {
        matches!(self.storage, Storage::Imported(_))
    }

    fn start(&self) -> *mut u8 {
        match self.storage {
            Storage::Own(storage) => {
                let storage = storage.cast::<u8>();
                storage
                    .wrapping_add(storage.align_offset(2 * MAP_ALIGNMENT as usize) + MAP_ALIGNMENT as usize)
            }
            Storage::Imported(start) => start,
        }
    }

    /// The host may write any of it from now on, so what has not been touched stays zero.
    pub fn map(&self) -> *mut u8 {
        self.touched.iter().for_each(|page| page.store(true, Relaxed));
        self.start()
    }

    /// Fresh memory holds noise. It is written at the first use, so that an allocation costs the host only that.
    fn touch(&self, offset: usize, count: usize) {
        for page in offset / PAGE_BYTES..(offset + count).div_ceil(PAGE_BYTES) {
            if !self.touched[page].load(Relaxed) {
                self.touched[page].store(true, Relaxed);
                // SAFETY: the storage has whole pages, and nothing has seen this one.
                let bytes = unsafe {
                    std::slice::from_raw_parts_mut(self.start().add(page * PAGE_BYTES), PAGE_BYTES)
                };
                fastrand::Rng::with_seed(page as u64).fill(bytes);
            }
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Storage::Own(storage) = self.storage {
            // SAFETY: it came from a box, and no binding is left that could reach it.
            drop(unsafe { Box::from_raw(storage) });
        }
    }
}

/// A buffer's part of an allocation.
pub struct Binding {
    allocation: Arc<Allocation>,
    pub address: u64,
    pub size: u64,
    is_destroyed: AtomicBool,
}

impl Binding {
    pub fn offset_of(&self, address: u64, count: u64) -> Option<u64> {
        address
            .checked_sub(self.address)
            .filter(|offset| offset.checked_add(count).is_some_and(|end| end <= self.size))
    }

    pub fn check_alive(&self) -> Result {
        if self.is_destroyed.load(Relaxed) || self.allocation.is_freed.load(Relaxed) {
            return fault(format_args!(
                "a buffer was destroyed, or its memory freed, before the device was done with it"
            ));
        }
        Ok(())
    }

    /// Where some of its bytes are on the host.
    pub fn bytes(&self, offset: u64, count: u64) -> Result<*mut u8> {
        self.check_alive()?;
        if offset.checked_add(count).is_none_or(|end| end > self.size) {
            return fault(format_args!("{count} bytes at {offset} are outside a buffer of {}", self.size));
        }
        let start = (self.address - self.allocation.address + offset) as usize;
        self.allocation.touch(start, count as usize);
        Ok(self.allocation.start().wrapping_add(start))
    }
}

pub struct AddressSpace {
    settings: Settings,
    state: Mutex<State>,
}

struct State {
    /// No address is used twice, so that a stale one always faults. Every device starts with the same.
    next_address: u64,
    allocations: u32,
    heap_usage: [u64; vk::MAX_MEMORY_HEAPS],
    /// Those that shaders can reach by their device addresses.
    buffers: BTreeMap<u64, Arc<Binding>>,
}

impl AddressSpace {
    pub fn new(settings: &Settings) -> AddressSpace {
        let state = State {
            next_address: settings.profile.first_address,
            allocations: 0,
            heap_usage: Default::default(),
            buffers: BTreeMap::new(),
        };
        AddressSpace { settings: settings.clone(), state: Mutex::new(state) }
    }

    pub fn allocate(
        &self,
        size: u64,
        type_index: u32,
        has_address: bool,
        imported: Option<*mut u8>,
    ) -> ash::prelude::VkResult<Arc<Allocation>> {
        let (properties, profile) = (properties(&self.settings), self.settings.profile);
        let ty = properties.memory_types_as_slice()[type_index as usize];
        let (heap, mut state) = (ty.heap_index as usize, crate::lock(&self.state));
        if state.allocations >= profile.allocations {
            return Err(vk::Result::ERROR_TOO_MANY_OBJECTS);
        }
        if size > profile.allocation_bytes
            || state.heap_usage[heap] + size > properties.memory_heaps[heap].size
        {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        state.allocations += 1;
        state.heap_usage[heap] += size;
        let address = state.next_address + ADDRESS_ALIGNMENT;
        state.next_address = (address + size + GAP_BYTES).next_multiple_of(GAP_BYTES);
        let pages = (size as usize).div_ceil(PAGE_BYTES);
        let own = || Storage::Own(Box::into_raw(vec![0; (pages + 1) * PAGE_BYTES].into_boxed_slice()));
        Ok(Arc::new(Allocation {
            storage: imported.map_or_else(own, Storage::Imported),
            size,
            address,
            ty,
            has_address,
            touched: (0..pages).map(|_| AtomicBool::new(imported.is_some())).collect(),
            is_freed: AtomicBool::new(false),
        }))
    }

    pub fn free(&self, allocation: &Allocation) {
        allocation.is_freed.store(true, Relaxed);
        let mut state = crate::lock(&self.state);
        state.allocations -= 1;
        state.heap_usage[allocation.ty.heap_index as usize] -= allocation.size;
    }

    pub fn bind(
        &self,
        allocation: Arc<Allocation>,
        offset: u64,
        size: u64,
        has_address: bool,
    ) -> Arc<Binding> {
        let address = allocation.address + offset;
        let binding = Arc::new(Binding { allocation, address, size, is_destroyed: AtomicBool::new(false) });
        if has_address && crate::lock(&self.state).buffers.insert(address, binding.clone()).is_some() {
            crate::stop::unknown("a second buffer at one address");
        }
        binding
    }

    pub fn unbind(&self, binding: &Binding) {
        binding.is_destroyed.store(true, Relaxed);
        crate::lock(&self.state).buffers.remove(&binding.address);
    }

    /// The last buffer that starts at or before an address.
    pub fn buffer_at(&self, address: u64) -> Option<Arc<Binding>> {
        crate::lock(&self.state).buffers.range(..=address).next_back().map(|(_, binding)| binding.clone())
    }
}
