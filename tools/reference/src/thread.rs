//! One thread: where it is, its stack, and its operands.
//!
//! The manual's sections are "Operand Size Exceeding Instruction-Type Size" and "Special Registers".

use std::cmp::Ordering;
use std::hash::BuildHasher;

use ptxvk_abi::fault::FaultKind;
use ptxvk_abi::limits;
use ptxvk_ptx::{
    CLOCK_STEP, ClusterRegister, Destination, DestinationKind, FunctionId, Instruction, RANK_SHIFT,
    RegisterId, Source, SourceKind, Space, Special, VariableId,
};
use smallvec::SmallVec;

use crate::arithmetic::float;
use crate::error::{Error, Result};
use crate::launch::{Launch, Shape};
use crate::words::{Values, low, number};

/// How many barriers a block has.
pub const BARRIERS: usize = 16;
/// With those that follow them, one for each warpgroup.
pub const ALL_BARRIERS: usize = BARRIERS + (limits::BLOCK_THREADS / ptxvk_ptx::WARPGROUP_SIZE) as usize;
/// Deeper than a translated kernel's stack is by default.
const DEEPEST_CALL: usize = 16 * limits::CALL_DEPTH as usize;
/// What a call takes of a translated kernel's stack at least.
const SMALLEST_FRAME: usize = 4;
/// Iterations with a racing read after which a lane counts as spinning.
const SPIN_ITERATIONS: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// Ready once no other lane of its warp is.
    Spinning,
    /// At a warp instruction, for the lanes of this mask.
    Meeting(u32),
    /// At the barrier with this number, for the rest of its warp.
    Gathering(usize),
    /// There with its whole warp, for other warps.
    Arrived(usize),
    /// At either half of the cluster's barrier, for the rest of its warp.
    GatheringForCluster,
    /// At its wait, for the other warps of the cluster.
    AwaitingCluster,
    Exited,
}

/// One call of a function.
#[derive(Clone, Copy)]
pub struct Frame {
    pub function: FunctionId,
    /// The index of its next instruction.
    pub next: usize,
    /// Where that is in the function's [`crate::order::Order`].
    place: u32,
    first_register: usize,
    /// Where its variables start in local memory.
    base: u64,
    /// Where local memory ended before it.
    caller_top: usize,
}

/// Who besides the block's own threads can write what a thread has been polling.
#[derive(Clone, Copy, Default)]
pub struct Writers {
    /// Other launches and copies.
    pub device: bool,
    pub host: bool,
}

/// Notices a loop that goes round and round on reads that are meant to race.
#[derive(Default)]
pub struct Spin {
    /// Whether this iteration has made such a read.
    has_raced: bool,
    iterations: u32,
    /// For the reads of those iterations.
    writers: Writers,
    /// The thread when it last gave way.
    last: Snapshot,
    /// Whether that was just as it had been the time before.
    is_repeating: bool,
    /// For the reads between those two times.
    pub awaited: Writers,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Snapshot {
    hash: u64,
    /// See [`crate::context::Context::changes`].
    changes: u64,
}

impl Spin {
    pub fn note_racing_read(&mut self, writers: Writers) {
        self.has_raced = true;
        self.writers.device |= writers.device;
        self.writers.host |= writers.host;
    }

    /// Whether the thread will spin for ever, unless memory changes.
    pub fn is_stuck(&self, changes: u64) -> bool {
        self.is_repeating && self.last.changes == changes
    }

    /// Makes it look again, in case something outside its block has changed memory.
    pub fn wake(&mut self) {
        self.is_repeating = false;
    }
}

pub struct Thread {
    pub state: State,
    /// Its block's number in the grid.
    pub block: usize,
    /// Its own in the block.
    pub index: u32,
    /// Its block's in the cluster.
    pub rank: usize,
    /// Its own among all threads of the cluster, block after block.
    pub index_in_cluster: usize,
    /// The kernel's comes first.
    pub frames: SmallVec<[Frame; 2]>,
    pub registers: Vec<u64>,
    pub local: Vec<u8>,
    pub carry: bool,
    clock: u64,
    pub spin: Spin,
}

impl Thread {
    pub fn new(launch: &Launch, block: usize, index: u32) -> Result<Thread> {
        let outermost = launch.frames[&None];
        let rank = launch.rank_of(block);
        let block_threads: u32 = launch.shape.block.iter().product();
        let mut thread = Thread {
            state: State::Ready,
            block,
            index,
            rank,
            index_in_cluster: rank * block_threads as usize + index as usize,
            frames: SmallVec::new(),
            registers: vec![0; outermost.registers],
            local: Vec::new(),
            carry: false,
            clock: 0,
            spin: Spin::default(),
        };
        thread.push(outermost.bytes, 1)?;
        thread.enter(launch, launch.kernel)?;
        Ok(thread)
    }

    pub fn frame(&self) -> Frame {
        self.frames[self.frames.len() - 1]
    }

    /// None at the end of a function.
    pub fn instruction<'m>(&self, launch: &Launch<'m>) -> Option<&'m Instruction> {
        let frame = self.frame();
        launch.module.functions[frame.function].instructions().get(frame.next)
    }

    pub fn go_to(&mut self, launch: &Launch, next: usize) {
        let frame = self.frames.last_mut().expect("a thread that runs is somewhere");
        frame.place = launch.order(frame.function).place_after(frame.next, next);
        frame.next = next;
    }

    pub fn advance(&mut self, launch: &Launch) {
        self.go_to(launch, self.frame().next + 1);
    }

    /// Counts a branch back to `target`, and gives way if the thread has polled for long.
    pub fn note_iteration(&mut self, target: usize, changes: u64) {
        self.spin.iterations += u32::from(std::mem::take(&mut self.spin.has_raced));
        if self.spin.iterations < SPIN_ITERATIONS {
            return;
        }
        let hash = rustc_hash::FxBuildHasher.hash_one((&self.registers, &self.local, target));
        let now = Snapshot { hash, changes };
        let is_repeating = now == self.spin.last;
        self.spin = Spin { last: now, is_repeating, awaited: self.spin.writers, ..Spin::default() };
        self.state = State::Spinning;
    }

    /// Which of two threads is earlier in the program.
    pub fn compare_place(&self, other: &Thread) -> Ordering {
        let place = |frame: &Frame| (frame.function, frame.place);
        self.frames.iter().map(place).cmp(other.frames.iter().map(place))
    }

    /// Whether two threads are at one instruction, by the same calls.
    pub fn is_beside(&self, other: &Thread) -> bool {
        let site = |frame: &Frame| (frame.function, frame.next);
        self.frames.iter().map(site).eq(other.frames.iter().map(site))
    }

    /// Says where in the launch an error has come about.
    pub fn blame(&self, launch: &Launch, instruction: &Instruction, error: Error) -> Error {
        let block = launch.block_at(self.block);
        error.at(
            launch.name(),
            launch.module.place(instruction.span.start, block, self.index, launch.shape.block),
        )
    }

    /// Takes zeroed room on the stack, and returns where it starts.
    pub fn push(&mut self, bytes: u64, align: u64) -> Result<u64> {
        let start = (self.local.len() as u64).next_multiple_of(align.max(1));
        if start.saturating_add(bytes) > 2 * limits::LOCAL_BYTES {
            return Err(FaultKind::StackOverflow.into());
        }
        self.local.resize((start + bytes).next_multiple_of(16) as usize, 0);
        Ok(start)
    }

    /// Starts a call.
    pub fn enter(&mut self, launch: &Launch, function: FunctionId) -> Result<()> {
        let asked_depth = launch.settings.stack_bytes.unwrap_or(0) as usize / SMALLEST_FRAME;
        if self.frames.len() > DEEPEST_CALL.max(asked_depth) {
            return Err(FaultKind::StackOverflow.into());
        }
        let size = launch.frames[&Some(function)];
        let first_register = self.registers.len();
        let caller_top = self.local.len();
        let base = self.push(size.bytes, size.align)?;
        self.registers.resize(first_register + size.registers, 0);
        // A call that starts an iteration is no longer behind the loop, or lanes that return would run ahead.
        if let Some(caller) = self.frames.last_mut() {
            caller.place = launch.order(caller.function).place(caller.next);
        }
        self.frames.push(Frame { function, next: 0, place: 0, first_register, base, caller_top });
        Ok(())
    }

    /// Ends a call, and is then at the instruction that made it.
    pub fn leave(&mut self) {
        let frame = self.frames.pop().expect("a thread that runs is somewhere");
        self.registers.truncate(frame.first_register);
        self.local.truncate(frame.caller_top);
    }

    pub fn slot(&self, launch: &Launch, id: RegisterId) -> usize {
        let first = if launch.module.registers[id].module_scope { 0 } else { self.frame().first_register };
        first + launch.slot(id)
    }

    /// In the variable's own space.
    pub fn address_of(&self, launch: &Launch, id: VariableId) -> u64 {
        let address =
            launch.addresses.get(&id).copied().unwrap_or_else(|| self.frame().base + launch.offsets[&id]);
        let is_shared = launch.module.variables[id].space == Space::Shared;
        if is_shared { address + ((self.rank as u64) << RANK_SHIFT) } else { address }
    }

    pub fn read(&mut self, launch: &Launch, source: Source) -> u64 {
        let value = match source.kind {
            SourceKind::Register(id) => self.registers[self.slot(launch, id)],
            SourceKind::Negated(id) => !self.registers[self.slot(launch, id)],
            SourceKind::Immediate(bits) => bits,
            SourceKind::Special(special) => self.special(launch, special),
            SourceKind::Variable(id, offset) => self.address_of(launch, id).wrapping_add_signed(offset),
        };
        low(value, source.ty.bits())
    }

    pub fn sources(&mut self, launch: &Launch, instruction: &Instruction) -> Values {
        instruction.sources.iter().map(|&source| self.read(launch, source)).collect()
    }

    /// Whether an instruction is one that it runs.
    pub fn passes_guard(&mut self, launch: &Launch, instruction: &Instruction) -> bool {
        instruction.guard.is_none_or(|guard| self.read(launch, guard) != 0)
    }

    pub fn write(&mut self, launch: &Launch, result: Destination, value: u64) {
        if let DestinationKind::Register(id) = result.kind {
            let extended = number(value, result.ty.bits(), result.ty.is_signed()) as u64;
            let slot = self.slot(launch, id);
            self.registers[slot] = low(extended, launch.module.registers[id].ty.bits());
        }
    }

    /// Writes an instruction's results, and goes on to the next.
    pub fn complete(&mut self, launch: &Launch, instruction: &Instruction, results: &[u64]) {
        for (&result, &value) in instruction.results.iter().zip(results) {
            self.write(launch, result, value);
        }
        self.state = State::Ready;
        self.advance(launch);
    }

    fn cluster_register(&self, launch: &Launch, register: ClusterRegister) -> u32 {
        let size = launch.cluster_size();
        match register {
            ClusterRegister::Id(axis) => launch.cluster_of(self.block)[axis.index()],
            ClusterRegister::Count(axis) => launch.shape.grid[axis.index()] / size[axis.index()],
            ClusterRegister::BlockId(axis) => launch.block_at(self.block)[axis.index()] % size[axis.index()],
            ClusterRegister::Size(axis) => size[axis.index()],
            ClusterRegister::Rank => self.rank as u32,
            ClusterRegister::Blocks => launch.cluster_blocks() as u32,
            ClusterRegister::IsExplicit => launch.shape.cluster.is_some().into(),
        }
    }

    fn special(&mut self, launch: &Launch, special: Special) -> u64 {
        let Shape { grid, block, shared_bytes, .. } = launch.shape;
        let lane = self.index % launch.settings.warp_size;
        u64::from(match special {
            Special::ThreadId(axis) => {
                let stride: u32 = block[..axis.index()].iter().product();
                self.index / stride % block[axis.index()]
            }
            Special::BlockSize(axis) => block[axis.index()],
            Special::BlockId(axis) => launch.block_at(self.block)[axis.index()],
            Special::GridSize(axis) => grid[axis.index()],
            Special::Cluster(register) => self.cluster_register(launch, register),
            Special::LaneId => lane,
            Special::WarpId => self.index / launch.settings.warp_size,
            Special::LaneMask(relations) => {
                let related = (0..u32::BITS).filter(|other| float::holds(relations, Some(other.cmp(&lane))));
                related.map(|other| 1 << other).sum()
            }
            Special::DynamicSharedSize => shared_bytes,
            Special::SharedSize => launch.shared_bytes as u32,
            Special::Fixed(bits) => bits,
            Special::Clock(shift) => {
                self.clock += CLOCK_STEP;
                return self.clock >> shift;
            }
        })
    }
}
