//! Keeps the device addresses of a process apart, from each other and from the host's pointers.
//!
//! Each Vulkan device has an address space of its own, and two GPUs of one driver hand out the same addresses. A CUDA
//! program tells by a pointer alone whose memory it is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use crate::gpu::lock;

/// The end of each claimed range, by its start.
static CLAIMED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// Device addresses that no other device has. They are free again when this is dropped.
pub struct Claim {
    start: u64,
    reservation: Option<Reservation>,
    can_be_hosts: bool,
}

impl Claim {
    /// Gives nothing if a part of the range is claimed already.
    pub fn new(range: Range<u64>) -> Option<Claim> {
        /// No system hands out pointers above this unasked.
        const HOST_ADDRESSES: u64 = 1 << 48;
        let mut claimed = lock(&CLAIMED);
        if claimed.range(..range.end).next_back().is_some_and(|(_, &end)| end > range.start) {
            return None;
        }
        claimed.insert(range.start, range.end);
        let can_be_hosts = range.start < HOST_ADDRESSES;
        let reservation = can_be_hosts.then(|| Reservation::new(&range)).flatten();
        Some(Claim { start: range.start, reservation, can_be_hosts })
    }

    /// Whether the host will never have memory at these addresses.
    pub fn excludes_host(&self) -> bool {
        self.reservation.is_some() || !self.can_be_hosts
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claimed = lock(&CLAIMED);
        self.reservation = None;
        claimed.remove(&self.start);
    }
}

/// Addresses of the host's that lead nowhere.
#[cfg(unix)]
struct Reservation {
    start: usize,
    bytes: usize,
}

#[cfg(unix)]
impl Reservation {
    /// Of the whole pages that a range touches, if the host has nothing there.
    fn new(range: &Range<u64>) -> Option<Reservation> {
        // SAFETY: it only asks.
        let page_bytes = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
        let start = usize::try_from(range.start).ok()? / page_bytes * page_bytes;
        let bytes = usize::try_from(range.end).ok()? - start;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the address is only a wish, so no mapping is replaced.
        let mapped = unsafe {
            libc::mmap(std::ptr::without_provenance_mut(start), bytes, libc::PROT_NONE, flags, -1, 0)
        };
        let reservation =
            (mapped != libc::MAP_FAILED).then(|| Reservation { start: mapped.addr(), bytes })?;
        (reservation.start == start).then_some(reservation)
    }
}

#[cfg(unix)]
impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the mapping is this one's own, and nothing points into it.
        unsafe { libc::munmap(std::ptr::without_provenance_mut(self.start), self.bytes) };
    }
}

#[cfg(not(unix))]
enum Reservation {}

#[cfg(not(unix))]
impl Reservation {
    fn new(_: &Range<u64>) -> Option<Reservation> {
        None
    }
}
