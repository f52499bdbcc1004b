//! Follows undefined bits from where they are read to a store to global memory, an address or a branch. They may
//! be copied, computed with and thrown away without a word.

use ptxvk_ptx::{
    AtomicOp, BitOp, Destination, DestinationKind, Instruction, Logic, Op, Source, SourceKind, Space, WarpOp,
};
use smallvec::SmallVec;

use super::{Actor, Checker, Kind};
use crate::access::{Effect, Touch};
use crate::launch::Launch;
use crate::thread::{Thread, Values};
use crate::warp::{Meeting, members, shuffle_source};
use crate::{execute, low, number};

/// What was read that had no value.
#[derive(Clone, Copy, Default, PartialEq)]
enum Cause {
    #[default]
    Register,
    Shared,
    Local,
    AbsentLane,
}

/// The bits of a value that are undefined, and the site that first read them, unless none has yet.
#[derive(Clone, Copy, Default)]
struct Taint {
    bits: u64,
    site: Option<u32>,
    cause: Cause,
}

impl Taint {
    fn unset(cause: Cause) -> Taint {
        Taint { bits: u64::MAX, site: None, cause }
    }

    fn with(self, bits: u64) -> Taint {
        Taint { bits, ..self }
    }

    fn read_at(self, site: u32) -> Taint {
        Taint { site: self.site.or(Some(site)), ..self }
    }

    fn bytes(self, count: u64) -> impl Iterator<Item = Taint> {
        (0..count).map(move |index| self.with(low(self.bits >> (8 * index), 8)))
    }

    fn of_bytes(bytes: &[Taint]) -> Taint {
        first(bytes).with(crate::join(bytes.iter().take(8).map(|byte| byte.bits), 8))
    }
}

fn first(taints: &[Taint]) -> Taint {
    taints.iter().copied().find(|taint| taint.bits != 0).unwrap_or_default()
}

#[derive(Default)]
struct Own {
    registers: Vec<Taint>,
    local: Vec<Taint>,
}

#[derive(Default)]
pub struct Shadows {
    threads: Vec<Own>,
    shared: Vec<Taint>,
    /// Of the instruction that is running: its sources, and the bytes that it has loaded.
    sources: SmallVec<[Taint; 4]>,
    loaded: Vec<Taint>,
    /// The bytes of the arguments or the results of a call.
    passed: std::collections::VecDeque<Vec<Taint>>,
}

impl Shadows {
    pub fn start_block(&mut self, launch: &Launch, threads: &[Thread]) {
        self.threads.iter_mut().for_each(|own| {
            own.registers.clear();
            own.local.clear();
        });
        self.threads.resize_with(threads.len(), Own::default);
        self.shared = vec![Taint::unset(Cause::Shared); launch.shared_bytes as usize];
    }

    /// What a thread has gained since it was last looked at has no value.
    fn own(&mut self, thread: &Thread) -> &mut Own {
        let own = &mut self.threads[thread.index as usize];
        own.registers.resize(thread.registers.len(), Taint::unset(Cause::Register));
        own.local.resize(thread.local.len(), Taint::unset(Cause::Local));
        own
    }

    fn read(&mut self, launch: &Launch, thread: &Thread, source: Source, site: u32) -> Taint {
        let (SourceKind::Register(id) | SourceKind::Negated(id)) = source.kind else {
            return Taint::default();
        };
        let taint = self.own(thread).registers[thread.slot(launch, id)];
        taint.with(low(taint.bits, source.ty.bits())).read_at(site)
    }

    fn write(&mut self, launch: &Launch, thread: &Thread, result: Destination, taint: Taint) {
        if let DestinationKind::Register(id) = result.kind {
            self.own(thread).registers[thread.slot(launch, id)] =
                taint.with(number(taint.bits, result.ty.bits(), result.ty.is_signed()) as u64);
        }
    }
}

/// The undefined bits of each result, for the instructions that let some bits be defined and others not.
fn spread(instruction: &Instruction, values: &[u64], masks: &[u64]) -> Option<Values> {
    // The first sources are moved about, as the others say.
    let moved = |data: usize| {
        let operands: Values = masks[..data].iter().chain(&values[data..]).copied().collect();
        execute::compute(instruction, &operands, &mut false)
            .filter(|_| masks[data..].iter().all(|&mask| mask == 0))
    };
    let one = |mask| Some([mask][..].into());
    match instruction.op {
        Op::Move => moved(masks.len()),
        Op::Select | Op::Bits(BitOp::Insert | BitOp::Permute(_) | BitOp::Funnel { .. }) => moved(2),
        Op::Bits(BitOp::ShiftLeft | BitOp::ShiftRight | BitOp::Extract) => moved(1),
        Op::Convert(_)
            if instruction.sources[0].ty.format().or(instruction.results[0].ty.format()).is_none() =>
        {
            one(masks[0])
        }
        Op::Bits(BitOp::Logic(Logic::And)) => {
            one((masks[0] | masks[1]) & (masks[0] | values[0]) & (masks[1] | values[1]))
        }
        Op::Bits(BitOp::Logic(Logic::Or)) => {
            one((masks[0] | masks[1]) & (masks[0] | !values[0]) & (masks[1] | !values[1]))
        }
        Op::Bits(BitOp::Logic(Logic::Xor) | BitOp::Not) => one(masks.iter().fold(0, |all, mask| all | mask)),
        _ => None,
    }
}

impl Checker {
    fn report_use(&mut self, launch: &Launch, thread: &Thread, taint: Taint, role: &'static str) {
        if let (1.., Some(site)) = (taint.bits, taint.site) {
            let (kind, what) = match taint.cause {
                Cause::Register => (Kind::Uninitialised, "a register is read before it is written"),
                Cause::Shared => (Kind::Uninitialised, "shared memory is read before it is written"),
                Cause::Local => (Kind::Uninitialised, "local memory is read before it is written"),
                Cause::AbsentLane => (Kind::MaskMismatch, "a shuffle reads a lane that does not take part"),
            };
            let user = self.actor(launch, thread);
            if !self.reported.contains(&(kind, site)) {
                self.report(launch, kind, &[(Actor { site, ..user }, "reads"), (user, role)], || {
                    format!("{what}, and the value matters")
                });
            }
        }
    }

    pub(super) fn check_uses(
        &mut self,
        launch: &Launch,
        thread: &Thread,
        instruction: &Instruction,
        runs: bool,
    ) {
        let (site, shadows) = (instruction.span.start, &mut self.definedness);
        let guard =
            instruction.guard.map(|guard| shadows.read(launch, thread, guard, site)).unwrap_or_default();
        shadows.sources =
            instruction.sources.iter().map(|&source| shadows.read(launch, thread, source, site)).collect();
        shadows.loaded.clear();
        let (count, role) = match instruction.op {
            _ if !runs => (0, ""),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => (1, "uses it as an address"),
            Op::Copy { .. } => (2, "uses it as an address"),
            Op::BranchIndexed { .. } | Op::CallIndirect => (1, "branches on it"),
            _ => (0, ""),
        };
        let used = first(&shadows.sources[..count]);
        self.report_use(launch, thread, guard, "branches on it");
        self.report_use(launch, thread, used, role);
    }

    pub(super) fn follow_bytes(&mut self, launch: &Launch, thread: &Thread, touch: Touch) {
        let (Some(instruction), shadows) = (thread.instruction(launch), &mut self.definedness) else {
            return;
        };
        let stored = || {
            instruction
                .sources
                .iter()
                .zip(&shadows.sources)
                .skip(1)
                .flat_map(|(source, taint)| taint.bytes(source.ty.bytes()))
        };
        let stored: SmallVec<[_; 8]> =
            if matches!(instruction.op, Op::Store(_) | Op::Atomic(..)) && first(&shadows.sources).bits != 0 {
                stored().collect()
            } else {
                SmallVec::new()
            };
        let (range, mut loaded) = (touch.location.address as usize.., std::mem::take(&mut shadows.loaded));
        let bytes = match touch.location.space {
            Space::Shared => &mut shadows.shared[range][..touch.count],
            Space::Local => &mut shadows.own(thread).local[range][..touch.count],
            _ => return self.report_use(launch, thread, first(&stored), "stores it"),
        };
        loaded.extend(bytes.iter().map(|byte| byte.with(low(byte.bits, 8)).read_at(instruction.span.start)));
        if touch.effect == Effect::Write || matches!(instruction.op, Op::Atomic(AtomicOp::Exchange, _)) {
            bytes
                .iter_mut()
                .enumerate()
                .for_each(|(index, byte)| *byte = stored.get(index).copied().unwrap_or_default());
        } else if touch.effect == Effect::Update {
            bytes
                .iter_mut()
                .for_each(|byte| *byte = first(&[byte.read_at(instruction.span.start), first(&stored)]));
        }
        shadows.loaded = loaded;
    }

    /// Before the results of an instruction are written, unless it has met other threads.
    pub(crate) fn after(
        &mut self,
        launch: &Launch,
        thread: &Thread,
        instruction: &Instruction,
        values: &[u64],
    ) {
        let (origin, shadows) = (first(&self.definedness.sources), &mut self.definedness);
        let masks = (origin.bits != 0)
            .then(|| {
                spread(
                    instruction,
                    values,
                    &shadows.sources.iter().map(|taint| taint.bits).collect::<Values>(),
                )
            })
            .flatten();
        for (index, &result) in instruction.results.iter().enumerate() {
            let taint = match instruction.op {
                Op::Load(_) | Op::Atomic(..) => shadows
                    .loaded
                    .chunks(result.ty.bytes() as usize)
                    .nth(index)
                    .map(Taint::of_bytes)
                    .unwrap_or_default(),
                _ => origin.with(
                    masks.as_ref().map_or(if origin.bits == 0 { 0 } else { u64::MAX }, |masks| masks[index]),
                ),
            };
            shadows.write(launch, thread, result, taint);
        }
    }

    pub(super) fn define_results(&mut self, launch: &Launch, thread: &Thread) {
        let results = thread.instruction(launch).into_iter().flat_map(|instruction| &instruction.results);
        results.for_each(|&result| self.definedness.write(launch, thread, result, Taint::default()));
    }

    /// Only a shuffle passes undefined bits on. What else lanes compute together counts as defined.
    pub(super) fn follow_meeting(&mut self, launch: &Launch, warp: &[Thread], meeting: &Meeting, width: u32) {
        let shuffled = |lane: usize| {
            let instruction = warp[lane].instruction(launch)?;
            let (Op::Warp { op: WarpOp::Shuffle(mode), .. }, site) = (instruction.op, instruction.span.start)
            else {
                return None;
            };
            let source = shuffle_source(mode, lane, &meeting.sources[lane], width).unwrap_or(lane);
            let shown = (meeting.lanes >> source & 1 == 1)
                .then(|| warp[source].instruction(launch)?.sources.first().copied())
                .flatten();
            let taint = shown.map_or(Taint::unset(Cause::AbsentLane).read_at(site), |shown| {
                self.definedness.read(launch, &warp[source], shown, site)
            });
            Some((lane, instruction.results[0], taint))
        };
        let shuffled: Vec<_> = members(meeting.lanes).filter_map(shuffled).collect();
        members(meeting.lanes).for_each(|lane| self.define_results(launch, &warp[lane]));
        shuffled
            .into_iter()
            .for_each(|(lane, result, taint)| self.definedness.write(launch, &warp[lane], result, taint));
        self.definedness.sources.clear();
    }

    pub(crate) fn start_passing(&mut self) {
        self.definedness.passed.clear();
    }

    pub(crate) fn take(&mut self, launch: &Launch, thread: &Thread, operand: Source) {
        let (site, shadows) = (self.actor(launch, thread).site, &mut self.definedness);
        let bytes = match operand.kind {
            SourceKind::Variable(id, _) => {
                let (start, size) =
                    (thread.address_of(launch, id) as usize, launch.module.variables[id].size as usize);
                shadows.own(thread).local.iter().skip(start).take(size).copied().collect()
            }
            _ => shadows.read(launch, thread, operand, site).bytes(operand.ty.bytes()).collect(),
        };
        shadows.passed.push_back(bytes);
    }

    pub(crate) fn give(&mut self, launch: &Launch, thread: &Thread, operand: Destination) {
        let (bytes, shadows) =
            (self.definedness.passed.pop_front().unwrap_or_default(), &mut self.definedness);
        if let DestinationKind::Variable(id) = operand.kind {
            let (start, size) =
                (thread.address_of(launch, id) as usize, launch.module.variables[id].size as usize);
            let places = shadows.own(thread).local.iter_mut().skip(start).take(size);
            places
                .enumerate()
                .for_each(|(index, place)| *place = bytes.get(index).copied().unwrap_or_default());
        }
        shadows.write(launch, thread, operand, Taint::of_bytes(&bytes));
    }

    /// After a return, so that the next call finds nothing left.
    pub(crate) fn leave(&mut self, thread: &Thread) {
        self.definedness.own(thread);
    }
}
