//! What went wrong while a kernel ran, and the record in which the kernel says so.

use std::fmt;

use crate::description::Source;

/// The size of the record at [`crate::description::LaunchValue::FaultAddress`], which is aligned to 4 bytes.
pub const RECORD_BYTES: usize = 1024;
/// This much of it must be zero before a dispatch. If it is zero afterwards, nothing went wrong.
pub const HEADER_BYTES: usize = 8;

/// Byte offsets in a record.
pub mod layout {
    /// The kind and the line of the first fault of a thread: see [`super::FaultKind::code`].
    pub const CODE: u64 = 0;
    /// The kind of a fault that is no one thread's; of several, the greatest number.
    pub const OF_DISPATCH: u64 = 4;
    /// That thread's index in its block.
    pub const THREAD: u64 = 8;
    /// Its `%ctaid`.
    pub const BLOCK: [u64; 3] = [12, 16, 20];
    /// An assertion's line in its own source.
    pub const ASSERTION_LINE: u64 = 24;
    /// An assertion's condition, its file and its function, each ended by a zero.
    pub const TEXTS: [u64; 3] = [64, 384, 704];
    /// The room for each of those.
    pub const TEXT_BYTES: u64 = 320;
    /// The low bits of a code, which hold the line.
    pub const LINE_BITS: u32 = 28;
}

/// What sort of thing went wrong. The numbers are those in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A thread ran `trap`.
    Trap = 1,
    /// A thread called `__assertfail`.
    Assertion = 2,
    /// Recursion or `alloca` used up a thread's stack.
    StackOverflow = 3,
    /// An indirect call or branch had no valid target.
    BadTarget = 4,
    /// A surface was accessed outside its bounds, under `.trap`.
    OutsideSurface = 5,
    /// `free` was given what `malloc` had not handed out.
    BadFree = 6,
    /// A block's threads wait for each other.
    Deadlock = 7,
    /// The driver ended a loop early; see [`crate::Workaround::LoopBudget`].
    LoopCutShort = 8,
    /// An access was outside every allocation, or outside shared or local memory. A translated kernel does not
    /// notice this or the next two.
    WildAccess = 9,
    /// An access was not aligned to its size.
    MisalignedAccess = 10,
    /// A thread polls memory that nothing will write.
    EndlessWait = 11,
    /// A bulk copy, its tensor map or an mbarrier broke a rule of PTX, or is of a kind that is not supported.
    BadCopy = 12,
    /// Tensor memory was allocated or freed against the rules of `tcgen05`.
    BadAllocation = 13,
    /// A descriptor of `tcgen05` is invalid, or asks for what is not supported.
    BadDescriptor = 14,
}

impl FaultKind {
    /// Of those that a kernel writes.
    fn from_number(number: u32) -> Option<FaultKind> {
        use FaultKind::*;
        let all = [
            Trap,
            Assertion,
            StackOverflow,
            BadTarget,
            OutsideSurface,
            BadFree,
            Deadlock,
            LoopCutShort,
            BadCopy,
            BadAllocation,
            BadDescriptor,
        ];
        all.into_iter().find(|&kind| kind as u32 == number)
    }

    /// The word at [`layout::CODE`] for such a fault on this line.
    pub fn code(self, line: u32) -> u64 {
        (self as u64) << layout::LINE_BITS | u64::from(line).min((1 << layout::LINE_BITS) - 1)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            FaultKind::Trap => "it ran `trap`",
            FaultKind::Assertion => "an assertion failed",
            FaultKind::StackOverflow => "its stack overflowed",
            FaultKind::BadTarget => "an indirect call or branch has no valid target",
            FaultKind::OutsideSurface => "it went outside a surface",
            FaultKind::BadFree => "`free` was given memory that is not allocated",
            FaultKind::Deadlock => "the threads of a block wait for each other at different barriers",
            FaultKind::LoopCutShort => {
                "the driver cut a loop short, as old versions of lavapipe do after 65,535 iterations in \
                 total; use lavapipe 26 or another driver"
            }
            FaultKind::BadCopy => "a bulk copy, its tensor map or its mbarrier is invalid or not supported",
            FaultKind::BadAllocation => "tensor memory cannot be allocated or freed so",
            FaultKind::BadDescriptor => "a descriptor of `tcgen05` is invalid or not supported",
            FaultKind::WildAccess => "an address is out of bounds",
            FaultKind::MisalignedAccess => "an address is misaligned",
            FaultKind::EndlessWait => {
                "it waits for what no thread of its block will write, and blocks run one at a time"
            }
        })
    }
}

/// A thread at an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The name of the PTX text. It may be absent if the module has only one.
    pub file: Option<String>,
    /// The line in it.
    pub line: u32,
    /// `%ctaid`
    pub block: [u32; 3],
    /// `%tid`
    pub thread: [u32; 3],
}

impl Place {
    /// From a line that counts through all `sources`, and a thread's index in a block of this size.
    pub fn new(sources: &[Source], line: u32, block: [u32; 3], thread: u32, size: [u32; 3]) -> Place {
        let source = sources.iter().rfind(|source| source.first_line <= line);
        let [width, height, _] = size.map(|length| length.max(1));
        Place {
            file: source.map(|source| source.name.clone()),
            line: source.map_or(line, |source| line - source.first_line + 1),
            block,
            thread: [thread % width, thread / width % height, thread / width / height],
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Place { file, line, block, thread } = self;
        let file = file.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        write!(out, "on line {line}{file}, thread {thread:?} of block {block:?}")
    }
}

/// Something that went wrong while a kernel ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What it was.
    pub kind: FaultKind,
    /// Where, if it was one thread's doing. Of several such threads, any may be named.
    pub place: Option<Place>,
    /// For an assertion, its place in the source and its condition. For a bad access, its address.
    pub message: Option<String>,
}

impl Fault {
    /// One of which nothing else is known.
    pub fn new(kind: FaultKind) -> Fault {
        Fault { kind, place: None, message: None }
    }

    /// Reads the record of a dispatch whose blocks have this size.
    pub fn read(record: &[u8; RECORD_BYTES], sources: &[Source], block_size: [u32; 3]) -> Option<Fault> {
        let word = |offset: u64| u32::from_le_bytes(record.as_chunks().0[offset as usize / 4]);
        let of_dispatch = FaultKind::from_number(word(layout::OF_DISPATCH));
        // A loop that is cut short may cause any other fault, and a thread that stops may cause a deadlock.
        let of_thread = FaultKind::from_number(word(layout::CODE) >> layout::LINE_BITS);
        let Some(kind) = of_thread.filter(|_| of_dispatch != Some(FaultKind::LoopCutShort)) else {
            return of_dispatch.map(Fault::new);
        };
        let line = word(layout::CODE) % (1 << layout::LINE_BITS);
        let block = layout::BLOCK.map(word);
        let message = (kind == FaultKind::Assertion).then(|| {
            let texts = layout::TEXTS.map(|at| &record[at as usize..][..layout::TEXT_BYTES as usize]);
            assertion(
                texts.map(|text| text.split(|&byte| byte == 0).next().unwrap_or_default()),
                word(layout::ASSERTION_LINE),
            )
        });
        Some(Fault {
            kind,
            place: Some(Place::new(sources, line, block, word(layout::THREAD), block_size)),
            message,
        })
    }
}

/// The message for the arguments of `__assertfail`: the condition, the file and the function, and the line.
pub fn assertion(texts: [&[u8]; 3], line: u32) -> String {
    let [condition, file, function] = texts.map(String::from_utf8_lossy);
    format!("{file}:{line}: {function}: `{condition}`")
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.place.iter().try_for_each(|place| write!(out, "{place}: "))?;
        write!(out, "{}", self.kind)?;
        self.message.iter().try_for_each(|message| write!(out, ": {message}"))
    }
}
