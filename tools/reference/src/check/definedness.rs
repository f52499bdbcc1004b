//! Follows undefined bits from where they are read to a store to global memory, an address or a branch. They may
//! be copied, computed with and thrown away without a word.

use std::collections::VecDeque;
use std::ops::Range;

use ptxvk_ptx::{
    AsyncOp, AtomicOp, BitOp, Destination, DestinationKind, Instruction, Logic, Op, Source, SourceKind,
    Space, VariableId, WarpOp,
};
use smallvec::{SmallVec, smallvec};

use super::findings::{Actor, Findings, Kind};
use crate::arithmetic;
use crate::launch::Launch;
use crate::location::{Effect, Touch};
use crate::meeting::{self, Meeting, members};
use crate::thread::Thread;
use crate::words::{Values, join, low, number};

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
        first(bytes).with(join(bytes.iter().take(8).map(|byte| byte.bits), 8))
    }
}

/// The first that has an undefined bit.
fn first(taints: &[Taint]) -> Taint {
    taints.iter().copied().find(|taint| taint.bits != 0).unwrap_or_default()
}

/// The taints of one thread.
#[derive(Default)]
struct Own {
    registers: Vec<Taint>,
    local: Vec<Taint>,
}

#[derive(Default)]
pub struct Definedness {
    threads: Vec<Own>,
    shared: Vec<Taint>,
    /// The sources of the instruction that is running.
    sources: SmallVec<[Taint; 4]>,
    /// The bytes that it has loaded.
    loaded: Vec<Taint>,
    /// The bytes of the arguments or the results of a call.
    passed: VecDeque<Vec<Taint>>,
}

impl Definedness {
    pub fn start_cluster(&mut self, launch: &Launch, threads: &[Thread]) {
        for own in &mut self.threads {
            own.registers.clear();
            own.local.clear();
        }
        self.threads.resize_with(threads.len(), Own::default);
        self.shared = vec![Taint::unset(Cause::Shared); launch.cluster_shared_bytes() as usize];
    }

    /// What a thread has gained since it was last looked at has no value.
    fn own(&mut self, thread: &Thread) -> &mut Own {
        let own = &mut self.threads[thread.index_in_cluster];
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

    /// Before each instruction: notes its sources, and reports those that must be defined.
    pub fn before(
        &mut self,
        findings: &mut Findings,
        launch: &Launch,
        thread: &Thread,
        instruction: &Instruction,
        runs: bool,
    ) {
        let site = instruction.span.start;
        self.sources =
            instruction.sources.iter().map(|&source| self.read(launch, thread, source, site)).collect();
        self.loaded.clear();
        if let Some(guard) = instruction.guard {
            report_use(findings, launch, thread, self.read(launch, thread, guard, site), "branches on it");
        }
        let (count, role) = match instruction.op {
            _ if !runs => return,
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => (1, "uses it as an address"),
            Op::Clear(_) | Op::Copy { .. } => (2, "uses it as an address"),
            Op::Async(AsyncOp::Bulk(_)) => (self.sources.len(), "uses it as an address"),
            Op::BranchIndexed { .. } | Op::CallIndirect => (1, "branches on it"),
            // Any other instruction may take undefined bits.
            _ => return,
        };
        report_use(findings, launch, thread, first(&self.sources[..count]), role);
    }

    /// The bytes that the running instruction stores, or none if all are defined.
    fn stored(&self, instruction: &Instruction) -> SmallVec<[Taint; 8]> {
        if !matches!(instruction.op, Op::Store(_) | Op::Atomic(..)) || first(&self.sources).bits == 0 {
            return SmallVec::new();
        }
        let values = instruction.sources.iter().zip(&self.sources).skip(1);
        values.flat_map(|(source, taint)| taint.bytes(source.ty.bytes())).collect()
    }

    /// After each access.
    pub fn follow_bytes(&mut self, findings: &mut Findings, launch: &Launch, thread: &Thread, touch: Touch) {
        let Some(instruction) = thread.instruction(launch) else { return };
        let site = instruction.span.start;
        let stored = self.stored(instruction);
        let memory = match touch.location.space {
            Space::Shared | Space::Cluster => &mut self.shared,
            Space::Local => {
                self.own(thread);
                &mut self.threads[thread.index_in_cluster].local
            }
            Space::Global | Space::Const | Space::Param => {
                return report_use(findings, launch, thread, first(&stored), "stores it");
            }
        };
        let bytes = &mut memory[touch.location.address as usize..][..touch.count];
        self.loaded.extend(bytes.iter().map(|byte| byte.with(low(byte.bits, 8)).read_at(site)));
        if touch.effect == Effect::Write || matches!(instruction.op, Op::Atomic(AtomicOp::Exchange, _)) {
            overwrite(bytes, &stored);
        } else if touch.effect == Effect::Update {
            bytes.iter_mut().for_each(|byte| *byte = first(&[byte.read_at(site), first(&stored)]));
        }
    }

    /// Before the results of an instruction are written, unless it has met other threads.
    pub fn after(&mut self, launch: &Launch, thread: &Thread, instruction: &Instruction, values: &[u64]) {
        let origin = first(&self.sources);
        let masks = (origin.bits != 0).then(|| {
            let masks: Values = self.sources.iter().map(|taint| taint.bits).collect();
            spread(instruction, values, &masks)
                .unwrap_or_else(|| smallvec![u64::MAX; instruction.results.len()])
        });
        for (index, &result) in instruction.results.iter().enumerate() {
            let taint = if let Op::Load(_) | Op::Atomic(..) = instruction.op {
                let bytes = self.loaded.chunks(result.ty.bytes() as usize).nth(index);
                bytes.map(Taint::of_bytes).unwrap_or_default()
            } else {
                origin.with(masks.as_ref().map_or(0, |masks| masks[index]))
            };
            self.write(launch, thread, result, taint);
        }
    }

    pub fn define_results(&mut self, launch: &Launch, thread: &Thread) {
        for &result in thread.instruction(launch).into_iter().flat_map(|instruction| &instruction.results) {
            self.write(launch, thread, result, Taint::default());
        }
    }

    /// Only a shuffle passes undefined bits on. What else lanes compute together counts as defined.
    pub fn follow_meeting(&mut self, launch: &Launch, warp: &[Thread], meeting: &Meeting) {
        // All are read before any is written, since a result may be another lane's source.
        let shuffled: Vec<_> =
            members(meeting.lanes).map(|lane| self.shuffled(launch, warp, meeting, lane)).collect();
        for (lane, shuffled) in members(meeting.lanes).zip(shuffled) {
            self.define_results(launch, &warp[lane]);
            if let Some((result, taint)) = shuffled {
                self.write(launch, &warp[lane], result, taint);
            }
        }
        self.sources.clear();
    }

    /// The result of a lane's instruction and its taint, if that is a shuffle.
    fn shuffled(
        &mut self,
        launch: &Launch,
        warp: &[Thread],
        meeting: &Meeting,
        lane: usize,
    ) -> Option<(Destination, Taint)> {
        let instruction = warp[lane].instruction(launch)?;
        let Op::Warp { op: WarpOp::Shuffle(mode), .. } = instruction.op else { return None };
        let site = instruction.span.start;
        let source = meeting.shuffle_source(mode, lane, launch.settings.warp_size).unwrap_or(lane);
        let taint = if meeting::contains(meeting.lanes, source)
            && let Some(&shown) = warp[source].instruction(launch).and_then(|theirs| theirs.sources.first())
        {
            self.read(launch, &warp[source], shown, site)
        } else {
            Taint::unset(Cause::AbsentLane).read_at(site)
        };
        Some((instruction.results[0], taint))
    }

    /// Before the arguments or the results of a call are taken.
    pub fn start_passing(&mut self) {
        self.passed.clear();
    }

    pub fn take(&mut self, launch: &Launch, thread: &Thread, operand: Source) {
        let bytes = if let SourceKind::Variable(id, _) = operand.kind {
            self.own(thread).local[local_range(launch, thread, id)].to_vec()
        } else {
            let site = Actor::of(launch, thread).site;
            self.read(launch, thread, operand, site).bytes(operand.ty.bytes()).collect()
        };
        self.passed.push_back(bytes);
    }

    pub fn give(&mut self, launch: &Launch, thread: &Thread, operand: Destination) {
        let bytes = self.passed.pop_front().unwrap_or_default();
        if let DestinationKind::Variable(id) = operand.kind {
            overwrite(&mut self.own(thread).local[local_range(launch, thread, id)], &bytes);
        }
        self.write(launch, thread, operand, Taint::of_bytes(&bytes));
    }

    /// After a return, so that the next call finds nothing left.
    pub fn leave(&mut self, thread: &Thread) {
        self.own(thread);
    }
}

/// What a `.param` variable has of local memory: nothing, if it is the kernel's.
fn local_range(launch: &Launch, thread: &Thread, id: VariableId) -> Range<usize> {
    let start = thread.address_of(launch, id) as usize;
    let end = start + launch.module.variables[id].size as usize;
    start.min(thread.local.len())..end.min(thread.local.len())
}

/// Bytes for which `new` has no taint are defined.
fn overwrite(bytes: &mut [Taint], new: &[Taint]) {
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = new.get(index).copied().unwrap_or_default();
    }
}

/// The undefined bits of each result, for the instructions that let some bits be defined and others not.
fn spread(instruction: &Instruction, values: &[u64], masks: &[u64]) -> Option<Values> {
    // The first sources are moved about, as the others say.
    let moved = |data: usize| {
        let operands: Values = masks[..data].iter().chain(&values[data..]).copied().collect();
        let is_defined_how = masks[data..].iter().all(|&mask| mask == 0);
        arithmetic::compute(instruction, &operands, &mut false).filter(|_| is_defined_how)
    };
    let either = masks.iter().fold(0, |all, mask| all | mask);
    let is_of_integers =
        || instruction.sources[0].ty.format().or(instruction.results[0].ty.format()).is_none();
    match instruction.op {
        Op::Move => moved(masks.len()),
        Op::Select | Op::Bits(BitOp::Insert | BitOp::Permute(_) | BitOp::Funnel { .. }) => moved(2),
        Op::Bits(BitOp::ShiftLeft | BitOp::ShiftRight | BitOp::Extract) => moved(1),
        Op::Convert(_) if is_of_integers() => Some(smallvec![masks[0]]),
        // A defined zero decides `and`, and a defined one decides `or`.
        Op::Bits(BitOp::Logic(Logic::And)) => {
            Some(smallvec![either & (masks[0] | values[0]) & (masks[1] | values[1])])
        }
        Op::Bits(BitOp::Logic(Logic::Or)) => {
            Some(smallvec![either & (masks[0] | !values[0]) & (masks[1] | !values[1])])
        }
        Op::Bits(BitOp::Logic(Logic::Xor) | BitOp::Not) => Some(smallvec![either]),
        // Any other result is undefined as a whole.
        _ => None,
    }
}

/// A thread does something with a value that needs it to be defined.
fn report_use(findings: &mut Findings, launch: &Launch, thread: &Thread, taint: Taint, role: &'static str) {
    let Some(site) = taint.site.filter(|_| taint.bits != 0) else { return };
    let (kind, what) = match taint.cause {
        Cause::Register => (Kind::Uninitialised, "a register is read before it is written"),
        Cause::Shared => (Kind::Uninitialised, "shared memory is read before it is written"),
        Cause::Local => (Kind::Uninitialised, "local memory is read before it is written"),
        Cause::AbsentLane => (Kind::MaskMismatch, "a shuffle reads a lane that does not take part"),
    };
    if !findings.has(kind, site) {
        let user = Actor::of(launch, thread);
        let actors = [(Actor { site, ..user }, "reads"), (user, role)];
        findings.report(launch, kind, &actors, || format!("{what}, and the value matters"));
    }
}
