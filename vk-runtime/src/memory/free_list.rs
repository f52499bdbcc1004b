//! The free ranges of an address space. Taking is by best fit; it and giving back cost O(log n).

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::gap;

#[derive(Default)]
pub struct FreeList {
    /// The end of each range, by its start. No two touch.
    ends: BTreeMap<u64, u64>,
    /// The size and the start of each.
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeList {
    /// Gives the start of so many bytes, at a multiple of the alignment.
    pub fn take(&mut self, bytes: u64, align: u64) -> Option<u64> {
        // The smallest range may start badly. Rather than search on, try one that fits wherever it starts.
        let (size, start) = [bytes, bytes.saturating_add(align - 1)]
            .into_iter()
            .filter_map(|least| self.by_size.range((least, 0)..).next().copied())
            .find(|&(size, start)| gap(start, align) <= size - bytes)?;
        self.remove(start..start + size);
        Some(self.take_from(start..start + size, bytes, align))
    }

    /// The same from a range that has room, and that neither is in the list nor touches one that is.
    /// The rest of it joins the list.
    pub fn take_from(&mut self, range: Range<u64>, bytes: u64, align: u64) -> u64 {
        let taken = range.start + gap(range.start, align);
        self.insert(range.start..taken);
        self.insert(taken + bytes..range.end);
        taken
    }

    /// Adds a range, and joins it to its neighbours.
    pub fn give(&mut self, mut range: Range<u64>) {
        if let Some(&end) = self.ends.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        if let Some((&start, &end)) = self.ends.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        self.insert(range);
    }

    /// Whether exactly this range is in the list.
    pub fn has(&self, range: &Range<u64>) -> bool {
        self.ends.get(&range.start) == Some(&range.end)
    }

    /// Drops a range that it [has](Self::has).
    pub fn remove(&mut self, range: Range<u64>) {
        self.ends.remove(&range.start);
        self.by_size.remove(&(range.end - range.start, range.start));
    }

    fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_size.insert((range.end - range.start, range.start));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(ranges: &[(u64, u64)]) -> FreeList {
        let mut list = FreeList::default();
        ranges.iter().for_each(|&(start, end)| list.give(start..end));
        list
    }

    #[test]
    fn the_smallest_range_that_fits_is_taken() {
        let mut list = list(&[(0, 100), (200, 220), (300, 330)]);
        assert_eq!(list.take(25, 1), Some(300));
        assert_eq!(list.take(20, 1), Some(200));
        assert_eq!(list.take(101, 1), None);
        assert_eq!(list.take(u64::MAX, u64::MAX), None);
    }

    #[test]
    fn what_alignment_skips_stays_free() {
        let mut list = list(&[(8, 72), (1000, 2000)]);
        assert_eq!(list.take(64, 64), Some(1024));
        assert_eq!(list.take(24, 8), Some(1000));
    }

    #[test]
    fn ranges_never_overlap_and_join_up_again() {
        // RADV's addresses have all their top bits set.
        let whole = u64::MAX - (1 << 24)..u64::MAX;
        let mut list = list(&[(whole.start, whole.end)]);
        let mut taken: Vec<Range<u64>> = Vec::new();
        let mut state = 1_u64;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 33) % below
        };
        for _ in 0..5000 {
            let (bytes, align) = (1 + random(5000), 1 << random(13));
            let start = list.take(bytes, align).unwrap();
            assert!(start.is_multiple_of(align) && start >= whole.start);
            assert!(taken.iter().all(|other| other.end <= start || start + bytes <= other.start));
            taken.push(start..start + bytes);
            if random(3) > 0 {
                list.give(taken.swap_remove(random(taken.len() as u64) as usize));
            }
        }
        taken.into_iter().for_each(|range| list.give(range));
        assert!(list.has(&whole));
        assert_eq!((list.ends.len(), list.by_size.len()), (1, 1));
    }
}
