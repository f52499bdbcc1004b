//! One thread: where it is, and its operands.

use std::cmp::Ordering;

use ptxvk_ptx::{
    CLOCK_STEP, Destination, DestinationKind, FunctionId, Instruction, RegisterId, Source, SourceKind,
    Special, VariableId,
};
use smallvec::SmallVec;

use crate::block::Context;
use crate::control::Spin;
use crate::launch::{Launch, Shape};
use crate::{Error, Result, float, low, number};

pub type Values = SmallVec<[u64; 4]>;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// Ready once no other lane of its warp is.
    Spinning,
    /// At a warp instruction, for the lanes of this mask.
    Meeting(u32),
    /// At a barrier: for the rest of its warp, and then for other warps.
    Gathering(usize),
    Arrived(usize),
    Exited,
}

/// One call of a function.
#[derive(Clone, Copy)]
pub struct Frame {
    pub function: FunctionId,
    /// The index of its next instruction.
    pub next: usize,
    /// Where that is in the function's [`crate::order::Order`].
    pub place: u32,
    /// Where its registers and its variables start, and where local memory ended before it.
    pub registers: usize,
    pub base: u64,
    pub mark: usize,
}

pub struct Thread {
    pub state: State,
    pub index: u32,
    /// The kernel's comes first.
    pub frames: SmallVec<[Frame; 2]>,
    pub registers: Vec<u64>,
    pub local: Vec<u8>,
    pub carry: bool,
    pub clock: u64,
    pub spin: Spin,
}

impl Thread {
    pub fn new(launch: &Launch, index: u32) -> Result<Thread> {
        let outermost = launch.frames[&None];
        let mut thread = Thread {
            state: State::Ready,
            index,
            frames: SmallVec::new(),
            registers: Vec::new(),
            local: Vec::new(),
            carry: false,
            clock: 0,
            spin: Spin::default(),
        };
        thread.registers.resize(outermost.registers, 0);
        thread.push(outermost.bytes, 1)?;
        thread.enter(launch, launch.kernel).map(|()| thread)
    }

    pub fn frame(&self) -> Frame {
        self.frames[self.frames.len() - 1]
    }

    pub fn go_to(&mut self, launch: &Launch, next: usize) {
        let frame = self.frames.last_mut().expect("a thread that runs is somewhere");
        frame.place = launch.order(frame.function).place_after(frame.next, next);
        frame.next = next;
    }

    /// None at the end of a function.
    pub fn instruction<'m>(&self, launch: &Launch<'m>) -> Option<&'m Instruction> {
        launch.module.functions[self.frame().function].instructions().get(self.frame().next)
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
    pub fn blame(&self, context: &Context, instruction: &Instruction, error: Error) -> Error {
        let launch = context.launch;
        let place =
            launch.module.place(instruction.span.start, context.block, self.index, launch.shape.block);
        let placed =
            |why| format!("in the kernel `{}`, {place}: {why}", launch.module.functions[launch.kernel].name);
        match error {
            Error::Invalid(why) => Error::Invalid(placed(why)),
            Error::Fault(why) => Error::Fault(placed(why)),
        }
    }

    pub fn slot(&self, launch: &Launch, id: RegisterId) -> usize {
        launch.slot(id) + if launch.module.registers[id].module_scope { 0 } else { self.frame().registers }
    }

    pub fn address_of(&self, launch: &Launch, id: VariableId) -> u64 {
        launch.addresses.get(&id).copied().unwrap_or_else(|| self.frame().base + launch.offsets[&id])
    }

    pub fn read(&mut self, context: &Context, source: Source) -> u64 {
        let value = match source.kind {
            SourceKind::Register(id) => self.registers[self.slot(context.launch, id)],
            SourceKind::Negated(id) => !self.registers[self.slot(context.launch, id)],
            SourceKind::Immediate(bits) => bits,
            SourceKind::Special(Special::Clock(shift)) => {
                self.clock += CLOCK_STEP;
                self.clock >> shift
            }
            SourceKind::Special(special) => self.special(context, special).into(),
            SourceKind::Variable(id, offset) => {
                self.address_of(context.launch, id).wrapping_add_signed(offset)
            }
        };
        low(value, source.ty.bits())
    }

    pub fn sources(&mut self, context: &Context, instruction: &Instruction) -> Values {
        instruction.sources.iter().map(|&source| self.read(context, source)).collect()
    }

    pub fn write(&mut self, launch: &Launch, result: Destination, value: u64) {
        if let DestinationKind::Register(id) = result.kind {
            let (extended, slot) =
                (number(value, result.ty.bits(), result.ty.is_signed()) as u64, self.slot(launch, id));
            self.registers[slot] = low(extended, launch.module.registers[id].ty.bits());
        }
    }

    /// Writes an instruction's results, and goes on to the next.
    pub fn complete(&mut self, launch: &Launch, instruction: &Instruction, results: &[u64]) {
        instruction
            .results
            .iter()
            .zip(results)
            .for_each(|(&result, &value)| self.write(launch, result, value));
        self.state = State::Ready;
        self.go_to(launch, self.frame().next + 1);
    }

    fn special(&self, context: &Context, special: Special) -> u32 {
        let (Shape { grid, block, shared_bytes }, width) = (context.launch.shape, context.machine.warp_size);
        let lane = self.index % width;
        match special {
            Special::ThreadId(axis) => {
                self.index / block[..axis as usize].iter().product::<u32>() % block[axis as usize]
            }
            Special::BlockSize(axis) => block[axis as usize],
            Special::BlockId(axis) => context.block[axis as usize],
            Special::GridSize(axis) => grid[axis as usize],
            Special::LaneId => lane,
            Special::WarpId => self.index / width,
            Special::LaneMask(relations) => {
                (0..32).map(|other| u32::from(float::holds(relations, Some(other.cmp(&lane)))) << other).sum()
            }
            Special::DynamicSharedSize => shared_bytes,
            Special::SharedSize => context.launch.shared_bytes as u32,
            Special::Fixed(bits) | Special::Clock(bits) => bits,
        }
    }
}
