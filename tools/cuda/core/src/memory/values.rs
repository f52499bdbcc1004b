//! Stream memory operations: writing a word, and waiting until a word has some value.
//!
//! Vulkan has no command that waits on memory, and a shader that spun would hold the queue. So a wait is a
//! host function that polls, which holds up its own stream alone.

use std::sync::Arc;
use std::time::Duration;

use abi::memory::values::{Comparison, OperationType, ValueOperation, WAIT_FLUSH, WRITE_WITHOUT_BARRIER};
use abi::{Handle, Raw};

use crate::context::Context;
use crate::error::{Result, require, unsupported};
use crate::memory::allocation::Span;
use crate::memory::host::HostBytes;
use crate::memory::table::find;
use crate::memory::transfer::enqueue_on;
use crate::stream::Stream;

const MOST_OPERATIONS: usize = 255;

/// The pause between two polls doubles from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_micros(4);
const LONGEST_PAUSE: Duration = Duration::from_micros(500);

/// Operations that have been checked, and can run any number of times.
#[derive(Clone)]
pub struct ValueBatch {
    context: Handle,
    description: Arc<[ValueOperation]>,
    steps: Arc<[Step]>,
}

enum Step {
    Write { word: Span, value: u64 },
    Wait { word: Span, condition: Condition },
}

#[derive(Clone, Copy)]
struct Condition {
    comparison: Comparison,
    value: u64,
    /// How many high bits of 64 the word lacks.
    missing_bits: u32,
}

impl Condition {
    fn holds_for(self, word: u64) -> bool {
        // With the word's top bit at the top, a difference has the sign that it has at the word's own width.
        let widen = |bits: u64| bits << self.missing_bits;
        match self.comparison {
            Comparison::AtLeast => widen(word.wrapping_sub(self.value)).cast_signed() >= 0,
            Comparison::Equal => widen(word) == widen(self.value),
            Comparison::And => widen(word & self.value) != 0,
            Comparison::Nor => widen(!(word | self.value)) != 0,
        }
    }
}

impl ValueBatch {
    /// Refuses a count before its operations are read.
    pub fn check_count(count: usize) -> Result {
        require(count <= MOST_OPERATIONS, "a batch has at most 255 operations")
    }

    /// Checks every operation.
    pub fn new(context: &Context, operations: &[ValueOperation]) -> Result<ValueBatch> {
        ValueBatch::check_count(operations.len())?;
        let steps = operations.iter().filter_map(|operation| step(context, operation).transpose());
        Ok(ValueBatch {
            context: context.handle(),
            description: operations.into(),
            steps: steps.collect::<Result<_>>()?,
        })
    }

    /// What it was made from.
    pub fn description(&self) -> &[ValueOperation] {
        &self.description
    }

    /// The context that it was checked in.
    pub fn context(&self) -> Handle {
        self.context
    }

    /// Queues it without waiting.
    pub fn run(&self, stream: &Stream) -> Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Write { word, value } => queue_write(stream, word, *value),
            Step::Wait { word, condition } => queue_wait(stream, word, *condition),
        })
    }
}

fn step(context: &Context, operation: &ValueOperation) -> Result<Option<Step>> {
    Ok(match operation.kind.known()? {
        OperationType::Write32 => Some(write(context, operation, 4)?),
        OperationType::Write64 => Some(write(context, operation, 8)?),
        OperationType::Wait32 => Some(wait(context, operation, 4)?),
        OperationType::Wait64 => Some(wait(context, operation, 8)?),
        // Each command of a stream already sees all that came before it.
        OperationType::Barrier => operation.scope.known().map(|_| None)?,
        OperationType::FlushRemoteWrites => return Err(unsupported("flushing remote writes")),
    })
}

fn word_at(context: &Context, address: u64, bytes: u64) -> Result<Span> {
    require(address.is_multiple_of(bytes), "the word is not aligned")?;
    let word = find(context, address, bytes)?;
    require(!word.allocation.is_managed(), "a stream cannot write or wait on managed memory")?;
    Ok(word)
}

fn write(context: &Context, operation: &ValueOperation, bytes: u64) -> Result<Step> {
    require(operation.flags & !WRITE_WITHOUT_BARRIER == 0, "a write has an unknown flag")?;
    Ok(Step::Write { word: word_at(context, operation.address, bytes)?, value: operation.value })
}

fn wait(context: &Context, operation: &ValueOperation, bytes: u64) -> Result<Step> {
    let comparison = Raw::<Comparison>::new((operation.flags & !WAIT_FLUSH).cast_signed()).known()?;
    if operation.flags & WAIT_FLUSH != 0 {
        return Err(unsupported("flushing remote writes"));
    }
    let condition =
        Condition { comparison, value: operation.value, missing_bits: u64::BITS - 8 * bytes as u32 };
    Ok(Step::Wait { word: word_at(context, operation.address, bytes)?, condition })
}

fn queue_write(stream: &Stream, word: &Span, value: u64) -> Result {
    let memory = word.memory()?;
    let bytes = &value.to_le_bytes()[..word.bytes as usize];
    enqueue_on(word.allocation.device(), stream, |queue| queue.write(&memory, bytes))
}

/// Reads a word, or gives nothing once its device has failed.
type Reader = Box<dyn Fn() -> Option<u64> + Send>;

fn reader(word: &Span) -> Result<Reader> {
    let memory = word.memory()?;
    if word.allocation.host_address().is_some() {
        let bytes = HostBytes::of_pinned(&memory)?;
        return Ok(Box::new(move || Some(bytes.load())));
    }
    let side = word.allocation.device().backend()?.stream()?;
    Ok(Box::new(move || {
        let mut bytes = [0; size_of::<u64>()];
        side.read(&memory, &mut bytes[..memory.bytes() as usize]).ok()?;
        Some(u64::from_le_bytes(bytes))
    }))
}

fn queue_wait(stream: &Stream, word: &Span, condition: Condition) -> Result {
    let read = reader(word)?;
    let context = Arc::downgrade(stream.context());
    let poll = move |fault: Option<&ptxvk_device::Error>| {
        // After a fault the work that would write the word may never run.
        let is_sound = || fault.is_none() && context.upgrade().is_some_and(|context| context.check().is_ok());
        let mut pause = SHORTEST_PAUSE;
        while read().is_some_and(|word| !condition.holds_for(word)) && is_sound() {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    };
    stream.enqueue(|queue| queue.call(Box::new(poll)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(bits: u32, word: u64, comparison: Comparison, value: u64) -> bool {
        Condition { comparison, value, missing_bits: u64::BITS - bits }.holds_for(word)
    }

    #[test]
    fn at_least_wraps_around_at_the_words_width() {
        assert!(holds(32, 5, Comparison::AtLeast, 5));
        assert!(!holds(32, 4, Comparison::AtLeast, 5));
        assert!(holds(32, 1, Comparison::AtLeast, 0xffff_fffe));
        assert!(!holds(32, 0xffff_fffe, Comparison::AtLeast, 1));
        assert!(!holds(64, 1, Comparison::AtLeast, 0xffff_fffe));
        assert!(holds(64, 1, Comparison::AtLeast, u64::MAX));
    }

    #[test]
    fn the_other_comparisons_see_only_the_words_bits() {
        let high = 1 << 32;
        assert!(holds(32, 7, Comparison::Equal, high | 7));
        assert!(!holds(64, 7, Comparison::Equal, high | 7));
        assert!(holds(64, high, Comparison::And, high | 1));
        assert!(!holds(32, 6, Comparison::And, 9));
        assert!(holds(32, 0xffff_fff0, Comparison::Nor, 7));
        assert!(!holds(32, 0xffff_fff8, Comparison::Nor, 7));
        assert!(holds(64, 0xffff_fff8, Comparison::Nor, 7));
    }
}
