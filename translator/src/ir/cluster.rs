//! A workgroup that runs a whole cluster: where each of its threads belongs, and the barriers that span it.

use super::{Binary, Builder, Value};
use crate::cluster::{self, THREAD_ALIGNMENT};
use crate::ptx::Axis;

/// The numbers of [`super::Op::Barrier`] that stand for `barrier.cluster`, after those of a block's own. Only the
/// scheduled form tells them apart: in the others, all threads of the workgroup reach every barrier together.
pub mod cluster_barrier {
    /// An arrival, and the wait for it.
    pub const SYNC: u64 = 16;
    pub const ARRIVE: u64 = 17;
    pub const WAIT: u64 = 18;
}

impl super::Function {
    /// The blocks that a workgroup runs.
    pub fn workgroup_blocks(&self) -> u32 {
        self.cluster.map_or(1, cluster::count)
    }
}

impl Builder<'_> {
    /// The threads from the start of one block of a cluster to that of the next.
    pub fn block_stride(&mut self) -> Value {
        let threads = self.threads_of_one_block();
        let raised = self.add(threads, u64::from(THREAD_ALIGNMENT - 1));
        self.and(raised, !u64::from(THREAD_ALIGNMENT - 1))
    }

    /// The rank of the block, and the index in it, of a thread of a workgroup that runs a cluster.
    pub fn split_thread_index(&mut self, index: Value) -> (Value, Value) {
        let stride = self.block_stride();
        let rank = self.binary(Binary::Divide { signed: false }, index, stride);
        (rank, self.binary(Binary::Remainder, index, stride))
    }

    /// `%cluster_ctaid` of the block with a rank.
    pub fn place_in_cluster(&mut self, size: [u32; 3], rank: Value, axis: Axis) -> Value {
        let stride: u32 = size[..axis.index()].iter().product();
        let row = self.binary(Binary::Divide { signed: false }, rank, u64::from(stride));
        self.binary(Binary::Remainder, row, u64::from(size[axis.index()]))
    }

    /// `%ctaid` of the block with a rank, in a workgroup that runs a cluster.
    pub fn block_id_in_cluster(&mut self, size: [u32; 3], rank: Value, axis: Axis) -> Value {
        let cluster = self.block_id(axis);
        let first = self.mul(cluster, u64::from(size[axis.index()]));
        let place = self.place_in_cluster(size, rank, axis);
        self.add(first, place)
    }
}
