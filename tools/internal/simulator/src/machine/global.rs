//! Global memory as shaders see it, with the model's state since the last pipeline barrier.
//!
//! The model knows memory by its device address, also where no shader can. So descriptors that overlap meet in it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::access::Cells;
use crate::memory::{AddressSpace, Binding};
use crate::model::{Class, Location, Releases};
use crate::stop::{Result, fault};

/// Small, since a kernel may touch a word here and there.
const LINE_BYTES: usize = 256;
const RECENT_BUFFERS: usize = 8;

pub struct GlobalMemory<'a> {
    addresses: &'a AddressSpace,
    recent: Vec<Arc<Binding>>,
    /// The locations of each line that has been accessed: one for each word, or for each byte once a part of a word has
    /// been accessed.
    lines: FxHashMap<u64, Box<[Location]>>,
    pub releases: Releases,
    pub last_agent: u32,
}

impl<'a> GlobalMemory<'a> {
    pub fn new(addresses: &'a AddressSpace) -> Self {
        GlobalMemory {
            addresses,
            recent: Vec::new(),
            lines: FxHashMap::default(),
            releases: Releases::default(),
            last_agent: 0,
        }
    }

    /// A pipeline barrier has made all that shaders wrote visible to later ones.
    pub fn settle(&mut self) {
        *self = GlobalMemory::new(self.addresses);
    }

    /// The buffer that a shader reaches by a device address.
    fn buffer_at(&mut self, address: u64, count: usize) -> Result<&Binding> {
        let holds = |binding: &Arc<Binding>| binding.offset_of(address, count as u64).is_some();
        let position = match self.recent.iter().position(holds) {
            Some(position) => position,
            None => {
                let Some(binding) = self.addresses.buffer_at(address).filter(holds) else {
                    return fault(format_args!(
                        "a page fault: no buffer holds the {count} bytes at {address:#x}"
                    ));
                };
                self.recent.truncate(RECENT_BUFFERS - 1);
                self.recent.insert(0, binding);
                0
            }
        };
        Ok(&self.recent[position])
    }

    /// `described` is the buffer, if a descriptor has named it.
    pub(super) fn cells(
        &mut self,
        address: u64,
        count: usize,
        described: Option<&Binding>,
    ) -> Result<Cells<'_>> {
        let binding = match described {
            Some(binding) => binding,
            None => self.buffer_at(address, count)?,
        };
        let start = binding.bytes(address - binding.address, count as u64)?;
        // SAFETY: the binding keeps its memory, and is itself kept by `self` or by the running command. Only one
        // queue's thread accesses that memory while a command runs, and the result borrows `self`.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, count) };

        let by_words = || vec![Location::default(); LINE_BYTES / 4].into();
        let line = self.lines.entry(address / LINE_BYTES as u64).or_insert_with(by_words);
        let within = address as usize % LINE_BYTES;
        if count < 4 && line.len() < LINE_BYTES {
            *line = line.iter().flat_map(|word| [0, 8, 16, 24].map(|position| word.byte(position))).collect();
        }
        let size = LINE_BYTES / line.len();
        let locations = &mut line[within / size..(within + count) / size];
        Ok(Cells { bytes, locations, releases: &mut self.releases, class: Class::Uniform })
    }
}
