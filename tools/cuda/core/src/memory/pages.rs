//! What a program has said of the pages of managed memory.
//!
//! That memory lies in one place that all processors reach, so nothing moves. The program can still ask what
//! it said.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const PAGE_BYTES: u64 = 4096;

/// A processor, or the memory next to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Processor {
    Device(i32),
    Host,
    HostNode(i32),
}

/// What holds for a page.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Hints {
    pub is_read_mostly: bool,
    pub preferred: Option<Processor>,
    pub accessed_by: BTreeSet<Processor>,
    pub last_prefetch: Option<Processor>,
}

/// The hints of one allocation.
pub struct Pages {
    /// By the first of some pages, which reach to the next entry. Page zero always has one.
    runs: BTreeMap<u64, Hints>,
}

impl Default for Pages {
    fn default() -> Pages {
        Pages { runs: BTreeMap::from([(0, Hints::default())]) }
    }
}

fn touched_pages(bytes: Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)
}

impl Pages {
    fn of_page(&self, page: u64) -> Hints {
        self.runs.range(..=page).next_back().map(|(_, hints)| hints.clone()).unwrap_or_default()
    }

    /// Changes the hints of every page that a range of bytes touches.
    pub(crate) fn change(&mut self, bytes: Range<u64>, change: impl Fn(&mut Hints)) {
        let pages = touched_pages(bytes);
        for edge in [pages.start, pages.end] {
            self.runs.insert(edge, self.of_page(edge));
        }
        self.runs.range_mut(pages).for_each(|(_, hints)| change(hints));
    }

    /// What holds for all pages that a range of bytes touches.
    pub(crate) fn common(&self, bytes: Range<u64>) -> Hints {
        let pages = touched_pages(bytes);
        let mut common = self.of_page(pages.start);
        for (_, hints) in self.runs.range(pages) {
            common.is_read_mostly &= hints.is_read_mostly;
            common.preferred.take_if(|processor| hints.preferred != Some(*processor));
            common.accessed_by.retain(|processor| hints.accessed_by.contains(processor));
            common.last_prefetch.take_if(|processor| hints.last_prefetch != Some(*processor));
        }
        common
    }
}
