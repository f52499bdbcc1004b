//! Clusters: their registers, their barrier, and addresses in other blocks.
//!
//! Where a workgroup runs a block, that block's place in its cluster follows from `%ctaid`, and all shared addresses are
//! its own. Where it runs a cluster, the rank is an input, which [`crate::passes::clusters`] then computes.
//!
//! PTX manual: 9.7.9.24, `mapa`; 9.7.9.25, `getctarank`; 9.7.14.3, `barrier.cluster`; and 10.11 to 10.17.

use super::warp::Group;
use super::{Lowering, Plan};
use crate::cluster;
use crate::diagnostic::Result;
use crate::ir::{Binary, Builder, Class, Input, Op, Type, Value, cluster_barrier, low_bits};
use crate::ptx::{self, Axis, ClusterOp, ClusterRegister, RANK_SHIFT, Scope, Space, Special};

/// A block of the cluster.
#[derive(Clone, Copy)]
pub struct Rank {
    pub number: Value,
    /// Otherwise the workgroup runs one block, whose addresses have no rank.
    is_in_addresses: bool,
}

impl Rank {
    pub fn new(plan: &Plan, number: Value) -> Rank {
        Rank { number, is_in_addresses: plan.addressing.has_ranks }
    }

    /// The address in this block that corresponds to one in any.
    pub fn counterpart(self, b: &mut Builder, address: Value) -> Value {
        if !self.is_in_addresses {
            return address;
        }
        let low = b.low_word(address);
        let offset = b.and(low, low_bits(RANK_SHIFT));
        let rank_bits = b.shl(self.number, u64::from(RANK_SHIFT));
        let mapped = b.or(offset, rank_bits);
        b.resize(mapped, b.f.ty(address), false)
    }

    /// The even block of its pair, or for a `side` of one the odd.
    pub fn in_pair(self, b: &mut Builder, side: Value) -> Rank {
        let even = b.and(self.number, !1);
        Rank { number: b.or(even, side), ..self }
    }
}

/// The blocks that a multicast goes to.
#[derive(Clone, Copy)]
pub struct Ranks {
    mask: Value,
    cluster_blocks: u32,
}

impl Ranks {
    pub fn new(plan: &Plan, mask: Value) -> Ranks {
        Ranks { mask, cluster_blocks: plan.clusters.workgroup_blocks() }
    }

    pub fn for_each(self, b: &mut Builder, body: impl FnOnce(&mut Builder, Rank)) {
        let count = b.word(self.cluster_blocks.into());
        b.count_to(count, &[], |b, number, _| {
            b.emit(Op::KeepRolled, Type::Void, &[]);
            let bit = b.field(self.mask, number, 1, false);
            let is_named = b.ne(bit, 0);
            b.when(is_named, |b| body(b, Rank { number, is_in_addresses: self.cluster_blocks > 1 }));
            Vec::new()
        });
    }
}

impl Lowering<'_> {
    pub(super) fn cluster(&mut self, op: ClusterOp, sources: &[Value]) -> Result<Vec<Value>> {
        match op {
            ClusterOp::Arrive { .. } | ClusterOp::Wait if !self.plan.clusters.blocks_interact => {}
            ClusterOp::Arrive { .. } => meet_warp_at(&mut self.b, cluster_barrier::ARRIVE),
            ClusterOp::Wait => wait(&mut self.b),
            ClusterOp::Map(None) => {
                let address = self.out_of_generic(Space::Cluster, sources[0])?;
                let mapped = self.in_block(address, sources[1]);
                return Ok(vec![self.generic_pointer(Space::Cluster, mapped)?]);
            }
            ClusterOp::Map(Some(_)) => return Ok(vec![self.in_block(sources[0], sources[1])]),
            ClusterOp::RankOf(space) => return Ok(vec![self.rank_of(space, sources[0])?]),
        }
        Ok(Vec::new())
    }

    fn in_block(&mut self, address: Value, rank: Value) -> Value {
        Rank::new(self.plan, rank).counterpart(&mut self.b, address)
    }

    /// Restates an access to shared memory, which may be generic, as one to the cluster's.
    pub(super) fn in_cluster_space(
        &mut self,
        access: ptx::Access,
        base: Value,
    ) -> Result<(ptx::Access, Value)> {
        let base = if access.space.is_none() { self.out_of_generic(Space::Cluster, base)? } else { base };
        Ok((ptx::Access { space: Some(Space::Cluster), ..access }, base))
    }

    /// The address of a shared variable of this block.
    pub(super) fn shared_variable(&mut self, offset: u32) -> Value {
        let start = self.b.input(Input::SharedVariable(offset));
        if !self.plan.addressing.has_ranks {
            return start;
        }
        let rank = self.b.input(Input::ClusterRank);
        let rank_bits = self.b.shl(rank, u64::from(RANK_SHIFT));
        self.b.add(start, rank_bits)
    }

    /// Whether an offset into the generic window of shared memory is in this block's part of that.
    pub(super) fn is_in_own_block(&mut self, offset: Value) -> Value {
        let own = self.b.input(Input::ClusterRank);
        let own = self.b.resize(own, self.b.f.ty(offset), false);
        let rank = self.b.shr(offset, u64::from(RANK_SHIFT));
        self.b.eq(rank, own)
    }

    fn rank_of(&mut self, space: Option<Space>, address: Value) -> Result<Value> {
        if !self.plan.addressing.has_ranks {
            return Ok(self.cluster_register(ClusterRegister::Rank));
        }
        let address = if space.is_none() { self.out_of_generic(Space::Cluster, address)? } else { address };
        let low = self.b.low_word(address);
        Ok(self.b.shr(low, u64::from(RANK_SHIFT)))
    }

    /// The thread's own block.
    pub(super) fn own_rank(&mut self) -> Rank {
        let number =
            if self.plan.addressing.has_ranks { self.b.input(Input::ClusterRank) } else { self.b.word(0) };
        Rank::new(self.plan, number)
    }

    /// Vulkan has no scope between a workgroup and the device.
    pub(super) fn scope(&self, scope: Scope) -> Scope {
        match scope {
            Scope::Cluster if self.plan.joined_cluster().is_some() => Scope::Block,
            Scope::Cluster => Scope::Device,
            Scope::Block | Scope::Device => scope,
        }
    }

    /// `%ctaid`
    pub(super) fn block_id(&mut self, axis: Axis) -> Value {
        let Some(size) = self.plan.joined_cluster() else { return self.b.block_id(axis) };
        let rank = self.b.input(Input::ClusterRank);
        self.b.block_id_in_cluster(size, rank, axis)
    }

    pub(super) fn cluster_register(&mut self, register: ClusterRegister) -> Value {
        let size = self.plan.clusters.size.unwrap_or([1; 3]);
        let side = |axis: Axis| u64::from(size[axis.index()]);
        let is_joined = self.plan.joined_cluster().is_some();
        let b = &mut self.b;
        match register {
            ClusterRegister::Id(axis) if is_joined => b.block_id(axis),
            ClusterRegister::Id(axis) => {
                let block = b.block_id(axis);
                b.binary(Binary::Divide { signed: false }, block, side(axis))
            }
            ClusterRegister::Count(axis) => {
                let blocks = self.special(Special::GridSize(axis));
                self.b.binary(Binary::Divide { signed: false }, blocks, side(axis))
            }
            ClusterRegister::BlockId(axis) if side(axis) == 1 => b.word(0),
            ClusterRegister::BlockId(axis) if is_joined => {
                let rank = b.input(Input::ClusterRank);
                b.place_in_cluster(size, rank, axis)
            }
            ClusterRegister::BlockId(axis) => {
                let block = b.block_id(axis);
                b.binary(Binary::Remainder, block, side(axis))
            }
            ClusterRegister::Rank if is_joined => b.input(Input::ClusterRank),
            ClusterRegister::Rank => {
                let mut rank = b.word(0);
                for axis in [Axis::Z, Axis::Y, Axis::X] {
                    let place = self.cluster_register(ClusterRegister::BlockId(axis));
                    let before = self.b.mul(rank, side(axis));
                    rank = self.b.add(before, place);
                }
                rank
            }
            ClusterRegister::Size(axis) => b.word(side(axis)),
            ClusterRegister::Blocks => b.word(cluster::count(size).into()),
            ClusterRegister::IsExplicit => b.word(self.plan.clusters.size.is_some().into()),
        }
    }
}

fn barrier(b: &mut Builder, number: u64) {
    let number = b.word(number);
    b.emit(Op::Barrier, Type::Void, &[number]);
}

/// Either half of the barrier first waits for the thread's warp.
fn meet_warp_at(b: &mut Builder, number: u64) {
    Group::anywhere_in_warp(b).sync(b);
    barrier(b, number);
}

/// If the thread has met no other since it arrived, no other can tell when that was, and one barrier does for both.
fn wait(b: &mut Builder) {
    let code = &b.f.blocks[b.block].code;
    let meets = |&value: &Value| {
        b.f.op(value) == Op::Barrier || matches!(b.f.op(value).class(), Class::Warp | Class::Matrix)
    };
    let is_arrival = |&position: &usize| {
        let value = code[position];
        b.f.op(value) == Op::Barrier && b.f.as_constant(b.f.args(value)[0]) == Some(cluster_barrier::ARRIVE)
    };
    match code.iter().rposition(meets).filter(is_arrival) {
        Some(arrival) => {
            // The warp's meeting comes just before it.
            b.f.blocks[b.block].code.drain(arrival - 1..=arrival);
            barrier(b, cluster_barrier::SYNC);
        }
        None => meet_warp_at(b, cluster_barrier::WAIT),
    }
}
