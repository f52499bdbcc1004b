//! Bulk copies and reductions, which are made at once, a chunk of 16 bytes at a time.
//!
//! A copy that breaks a rule moves nothing, and the launch fails. Its accesses are the translator's own, since PTX does not
//! order them by lockstep.
//!
//! PTX manual: 9.7.9.26, "Asynchronous copy", and 9.7.14.17, `tensormap.cp_fenceproxy`.

mod chunks;
mod crew;
mod map;
mod share;
mod tensor;
mod walk;

use ptxvk_abi::tensor_map::{self, CHUNK_BYTES};

use super::Lowering;
use super::cluster::Ranks;
use super::warp::Group;
use crate::addressing::Addressing;
use crate::fault::FaultKind;
use crate::ir::{Access, Builder, Type, Value};
use crate::ptx::{self, BulkCopy, BulkOperands, Extent, Instruction, Reduction, SourceKind, Space, Special};
use crate::{Capability, limits};
use chunks::Pointer;
use crew::Crew;
use share::Share;

const CHUNK: u64 = CHUNK_BYTES as u64;
const CHUNK_SHIFT: u64 = CHUNK.ilog2() as u64;
/// A copy of no more bytes than this is not worth sharing out.
const SHORT_BYTES: u64 = 4 * CHUNK;

/// The loads from global memory that a lane has in flight.
const BATCH: u64 = 4;

/// A copy, as one lane of its crew sees it.
#[derive(Clone, Copy)]
struct Transfer {
    copy: BulkCopy,
    to: Pointer,
    from: Pointer,
    share: Share,
    /// The loads from global memory that come before the first store.
    batch: u64,
    addressing: Addressing,
    /// A map's type is not known yet, and a device without these should still reduce narrower elements.
    has_wide_atomics: bool,
}

/// What a copy has come to.
struct Outcome {
    is_valid: Value,
    bytes: Value,
}

impl Lowering<'_> {
    /// This takes its own guard, since the lanes that fail it may help.
    pub(super) fn bulk_copy(&mut self, copy: BulkCopy, instruction: &Instruction, guard: Option<Value>) {
        let sources: Vec<_> = instruction.sources.iter().map(|&source| self.read(source)).collect();
        let operands = BulkOperands::new(&sources);
        let to = self.bulk_pointer(copy.to, operands.to);
        let from = self.bulk_pointer(copy.from, operands.from);
        let mbarrier = copy.mbarrier.map(|access| self.locate_mbarrier(access, operands.mbarrier));

        let first_extent = BulkOperands::new(&instruction.sources).extent[0].kind;
        let is_short =
            matches!((copy.extent, first_extent), (Extent::Bytes(_), SourceKind::Immediate(..=SHORT_BYTES)));
        let issues = guard.unwrap_or(self.b.boolean(true));
        let mut values = [&[to.address, from.address, operands.ranks], operands.extent].concat();
        let crew = if guard.is_some() && !is_short {
            let lane = self.special(Special::LaneId);
            Crew::gather(&mut self.b, lane, self.plan.warp_size, issues, &mut values)
        } else {
            Crew::alone(&mut self.b, issues)
        };
        let to = Pointer { address: values[0], ..to };
        let from = Pointer { address: values[1], ..from };
        let ranks = copy.multicasts.then(|| Ranks::new(self.plan, values[2]));
        let extent = &values[3..];

        let capabilities = &self.options.target.capabilities;
        // Lavapipe waits for each load, so it would only compile more code.
        let is_batched = !is_short && !capabilities.contains(&Capability::AlwaysReconverges);
        let transfer = Transfer {
            copy,
            to,
            from,
            share: crew.share,
            batch: if is_batched { BATCH } else { 1 },
            addressing: self.plan.addressing,
            has_wide_atomics: capabilities.contains(&Capability::GlobalAtomics64),
        };
        let b = &mut self.b;
        let idle = vec![b.boolean(true), b.word(0)];
        let work = |b: &mut Builder| {
            let Outcome { is_valid, bytes } = match ranks {
                Some(ranks) => multicast(b, transfer, extent, ranks),
                None => copy_once(b, transfer, extent),
            };
            vec![is_valid, bytes]
        };
        let results = b.if_else(crew.works, work, |_| idle);
        let outcome = Outcome { is_valid: results[0], bytes: results[1] };
        crew.part(b);

        if let Some(mbarrier) = mbarrier {
            let completes = b.and(issues, outcome.is_valid);
            b.when(completes, |b| match ranks {
                Some(ranks) => ranks.for_each(b, |b, rank| {
                    let signalled = if copy.is_paired {
                        mbarrier.in_pair_of(b, rank)
                    } else {
                        mbarrier.in_block(b, rank)
                    };
                    signalled.complete_bytes(b, outcome.bytes);
                }),
                None => mbarrier.complete_bytes(b, outcome.bytes),
            });
        }
        let is_invalid = b.not(outcome.is_valid);
        let fails = b.and(issues, is_invalid);
        self.note_fault_if(fails, FaultKind::BadCopy);
    }

    /// `tensormap.cp_fenceproxy`. The warp's first lane copies for all.
    pub(super) fn copy_tensor_map(&mut self, to: ptx::Access, from: ptx::Access, sources: &[Value]) {
        let target = self.bulk_pointer(to, sources[0]);
        let source = self.bulk_pointer(from, sources[1]);
        let lane = self.special(Special::LaneId);
        let b = &mut self.b;
        let warp = Group::whole_warp(b);
        let leader = warp.leader(b);
        let is_leader = b.eq(lane, leader);
        warp.sync(b);
        b.when(is_leader, |b| {
            for offset in (0..tensor_map::BYTES as u64).step_by(CHUNK as usize) {
                let offset = b.word(offset);
                let words = source.plus(b, offset).load_chunk(b);
                target.plus(b, offset).store_chunk(b, &words);
            }
        });
        warp.sync(b);
        self.fence(to.scope, false);
    }

    fn bulk_pointer(&mut self, access: ptx::Access, base: Value) -> Pointer {
        let (access, address) = self.locate(access, base, 4);
        Pointer { access: Access { is_own: true, ..access }, address }
    }
}

fn copy_once(b: &mut Builder, transfer: Transfer, extent: &[Value]) -> Outcome {
    match transfer.copy.extent {
        Extent::Bytes(ty) => copy_bytes(b, transfer, ty, extent),
        Extent::Box | Extent::FourRows => tensor::copy(b, transfer, extent),
    }
}

/// The copy is made once for each block. All come to the same, and one to no block is invalid.
fn multicast(b: &mut Builder, transfer: Transfer, extent: &[Value], ranks: Ranks) -> Outcome {
    let is_valid = b.f.variables.push(Type::Bool);
    let bytes = b.f.variables.push(Type::I32);
    b.set(is_valid, 0);
    b.set(bytes, 0);
    ranks.for_each(b, |b, rank| {
        let to = Pointer { address: rank.counterpart(b, transfer.to.address), ..transfer.to };
        let outcome = copy_once(b, Transfer { to, ..transfer }, extent);
        b.set(is_valid, outcome.is_valid);
        b.set(bytes, outcome.bytes);
    });
    Outcome { is_valid: b.get(is_valid), bytes: b.get(bytes) }
}

fn copy_bytes(b: &mut Builder, transfer: Transfer, ty: ptx::Type, extent: &[Value]) -> Outcome {
    let Transfer { copy, to, from, share, batch, .. } = transfer;
    let (bytes, mask) = (extent[0], extent[1]);
    let reduction = copy.reduction.map(|op| Reduction::new(op, ty));
    let are_aligned = chunks::are_aligned(b, &[to.address, from.address, bytes]);
    let fits = b.below(bytes, limits::SHARED_BYTES + 1);
    let is_valid = b.and(are_aligned, fits);
    let unit_shift = u64::from(reduction.map_or(CHUNK, |reduction| reduction.ty.bytes()).ilog2());
    let units = b.shr(bytes, unit_shift);
    let units = b.bits_if(is_valid, Type::I32, units);
    let unit = |b: &mut Builder, start: Pointer, index: Value| {
        let offset = b.shl(index, unit_shift);
        start.plus(b, offset)
    };

    if copy.from.space == Some(Space::Global) {
        let zero = b.word(0);
        let load =
            |b: &mut Builder, index, exists| (index, unit(b, from, index).load_chunk_if(b, exists, zero));
        share
            .in_batches(b, units, batch, load, |b, (index, words)| unit(b, to, index).store_chunk(b, &words));
    } else {
        share.for_each(b, units, |b, index| {
            let to = unit(b, to, index);
            let from = unit(b, from, index);
            match reduction {
                Some(reduction) => chunks::reduce_element(b, reduction, to, from),
                None => chunks::copy_masked(b, to, from, mask),
            }
        });
    }
    Outcome { is_valid, bytes }
}
