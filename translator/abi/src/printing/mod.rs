//! What kernels print: the log that they append to, and its reading on the host.
//!
//! The log at [`crate::description::LaunchValue::LogAddress`] is [`LOG_WORDS`] words, unless the kernel asks
//! how many. The first [`HEADER_WORDS`] are zero to begin with, and again after the host has read the log.

mod format;
mod number;

pub use format::{Argument, Wanted, format};

/// The size of the log. A character takes a word.
pub const LOG_WORDS: usize = 4 << 20;
/// The most that a host may give as [`crate::description::LaunchValue::LogWords`].
pub const MOST_LOG_WORDS: usize = 64 << 20;
/// The words before the first record.
pub const HEADER_WORDS: usize = 2;

/// A record is its length in words, and then items, each of which starts with a word that holds a tag.
pub mod layout {
    /// The byte offset of the number of words that calls have asked for.
    pub const USED: u64 = 0;
    /// The byte offset of the number of calls that found no room.
    pub const DROPPED: u64 = 4;

    /// With a byte of the format.
    pub const FORMAT: u64 = 0;
    /// With a byte of a string; a zero ends it.
    pub const TEXT: u64 = 1 << 8;
    /// Before the low and the high word of an argument.
    pub const NUMBER: u64 = 2 << 8;
    /// The same for an argument of 32 bits.
    pub const SHORT: u64 = 3 << 8;
    /// Before an instruction's offset in the text, the block, the thread, and its sources and results.
    pub const STEP: u64 = 4 << 8;

    /// What stands between `%` and the conversion.
    pub const WITHIN_SPECIFICATION: &[u8] = b" #'*+-.0123456789Lhjltz";
    /// One of these makes an integer as wide as a pointer. Two, or `j`, make it 64 bits.
    pub const LONG: &[u8] = b"Ljltz";
    /// The conversions that take an integer.
    pub const INTEGERS: &[u8] = b"Xcdioux";
    /// The conversions that take a `double`.
    pub const FLOATS: &[u8] = b"AEFGaefg";
}

/// What kernels have printed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    /// The text, in the order in which the calls reserved their room.
    pub bytes: Vec<u8>,
    /// How many calls of `printf` found the log full, and printed nothing.
    pub dropped_calls: u64,
    /// What traced threads have done.
    pub steps: Vec<Step>,
}

/// The threads that log their arithmetic, to find where a device departs from PTX.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traced {
    /// One block, or else all.
    pub block: Option<[u32; 3]>,
    /// One thread of a block, by its index, or else all.
    pub thread: Option<u32>,
}

/// An instruction as a device ran it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// Where the instruction starts, in bytes through all linked texts.
    pub offset: u32,
    /// `%ctaid`
    pub block: [u32; 3],
    /// The thread's index in the block.
    pub thread: u32,
    /// Its sources, and then its results.
    pub values: Vec<u64>,
}

impl Printed {
    /// Adds what a log holds.
    pub fn read(&mut self, log: &[u32]) {
        let Some((&[used, dropped], records)) = log.split_first_chunk::<HEADER_WORDS>() else { return };
        self.dropped_calls += u64::from(dropped);
        let mut records = records.get(..used as usize).unwrap_or(records);
        // A record that did not fit has a length that runs past the end.
        while let Some((record, rest)) =
            records.first().and_then(|&length| records.split_at_checked(length.max(1) as usize))
        {
            self.read_record(&record[1..]);
            records = rest;
        }
    }

    fn read_record(&mut self, record: &[u32]) {
        if let Some((&[tag, offset, x, y, z, thread], words)) = record.split_first_chunk()
            && u64::from(tag) == layout::STEP
        {
            let values = words
                .as_chunks()
                .0
                .iter()
                .map(|&[low, high]| u64::from(low) | u64::from(high) << 32)
                .collect();
            return self.steps.push(Step { offset, block: [x, y, z], thread, values });
        }
        let mut pattern = Vec::new();
        let mut arguments = Vec::new();
        let mut text = Vec::new();
        let mut words = record.iter().map(|&word| u64::from(word));
        while let Some(word) = words.next() {
            match word & !0xff {
                layout::FORMAT => pattern.push(word as u8),
                layout::TEXT if word as u8 == 0 => arguments.push(Argument::Text(std::mem::take(&mut text))),
                layout::TEXT => text.push(word as u8),
                layout::SHORT => arguments.push(Argument::Short(words.by_ref().take(2).sum::<u64>() as u32)),
                _ => arguments
                    .push(Argument::Bits(words.next().unwrap_or(0) | words.next().unwrap_or(0) << 32)),
            }
        }
        let mut arguments = arguments.into_iter();
        self.bytes.extend(format(&pattern, |_| arguments.next().unwrap_or(Argument::Bits(0))));
    }
}
