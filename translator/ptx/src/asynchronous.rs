//! Operations that go on after their instruction, and the ways to wait for them: groups and mbarriers.
//!
//! The manual lets each be done at once, and both the interpreter and the translator do so. Commits, waits and proxy
//! fences then matter only to the checker.

use ptxvk_abi::tensor_map::Element;

use super::{Access, AtomicOp, Op, TensorMemoryOp, Type};

#[derive(Clone, Copy)]
pub enum AsyncOp {
    /// Makes a group of the thread's operations since its last commit.
    Commit(Queue),
    /// Waits for all but the latest `pending` groups. If it `commits`, it does that first.
    Wait {
        queue: Queue,
        pending: u32,
        commits: bool,
    },
    /// `fence.proxy.async`
    ProxyFence,
    Bulk(BulkCopy),
    Store(SignallingStore),
    /// An operation on the same mbarrier of several blocks. A further, last source has a bit for each of their ranks.
    Multicast(MbarrierOp, Access),
    /// `tensormap.cp_fenceproxy`, which a whole warp runs. The sources are the two addresses.
    CopyTensorMap {
        to: Access,
        from: Access,
    },
}

/// The operations of a thread that are committed and awaited together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Queue {
    /// `cp.async`
    Copies,
    /// Bulk copies to global memory.
    Bulk,
    /// Their reads alone, which `wait_group.read` waits for.
    BulkReads,
    /// Matrix products, and `tcgen05.cp`.
    Products,
    /// `tcgen05.st`
    TensorStores,
}

/// `st.async` and `red.async`, which complete their bytes on an mbarrier. The sources are the two addresses and the values.
#[derive(Clone, Copy)]
pub struct SignallingStore {
    pub to: Access,
    pub mbarrier: Access,
    pub reduction: Option<AtomicOp>,
    /// Whether it is made in every block of the cluster.
    pub reaches_all: bool,
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`, with or without `.tensor`. [`BulkOperands`] names its sources.
#[derive(Clone, Copy)]
pub struct BulkCopy {
    pub to: Access,
    pub from: Access,
    /// Where a copy into shared memory completes its bytes. One to global memory has none, and joins [`Queue::Bulk`].
    pub mbarrier: Option<Access>,
    pub extent: Extent,
    /// What joins each element to the one that is there.
    pub reduction: Option<AtomicOp>,
    /// Whether it goes to the same place in several blocks, and completes on the mbarrier of each.
    pub multicasts: bool,
    /// `.cta_group::2`: the mbarrier is that of the even or of the odd block of a pair, whichever its address names.
    pub is_paired: bool,
}

/// What a bulk copy moves.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Consecutive bytes, which a reduction takes as elements of this type.
    Bytes(Type),
    /// The box of a tensor. Its global address is that of the tensor map.
    Box,
    /// Four rows of a matrix: `.tile::gather4` and `.tile::scatter4`.
    FourRows,
}

/// The sources of a [`BulkCopy`], or their values.
pub struct BulkOperands<'a, T> {
    pub to: T,
    pub from: T,
    /// Zero if it has none.
    pub mbarrier: T,
    /// For a multicast, a bit for each block that it goes to.
    pub ranks: T,
    /// For consecutive bytes, their number and a bit for each byte of a chunk that is copied. For a box, its coordinates,
    /// and for four rows, the column and then the rows.
    pub extent: &'a [T],
}

impl<'a, T: Copy> BulkOperands<'a, T> {
    pub fn new(sources: &'a [T]) -> Self {
        BulkOperands {
            to: sources[0],
            from: sources[1],
            mbarrier: sources[2],
            ranks: sources[3],
            extent: &sources[4..],
        }
    }
}

/// The mask of a copy that has no `.cp_mask`.
pub const WHOLE_CHUNK: u64 = 0xffff;

/// How each element of a bulk reduction joins the one that is there, in the terms of `red`.
#[derive(Clone, Copy, PartialEq)]
pub struct Reduction {
    pub op: AtomicOp,
    pub ty: Type,
}

impl Reduction {
    /// Unlike `red`, a bulk sum of f32 keeps subnormals.
    pub fn new(op: AtomicOp, ty: Type) -> Reduction {
        let is_float_sum = op == AtomicOp::Add && ty == Type::F32;
        Reduction { op: if is_float_sum { AtomicOp::AddKeepingSubnormals } else { op }, ty }
    }

    /// That of `cp.reduce.async.bulk.tensor`, if the tensor's elements have one.
    pub fn of_tensor(op: AtomicOp, element: Element) -> Option<Reduction> {
        use AtomicOp::*;
        let ty = match (op, element) {
            (And | Or | Xor, _) if element.bytes() == 4 => Type::B32,
            (And | Or | Xor, _) if element.bytes() == 8 => Type::B64,
            (Add | Minimum | Maximum | Increment | Decrement, Element::U32) | (Add, Element::S32) => {
                Type::U32
            }
            (Add | Minimum | Maximum, Element::U64) | (Add, Element::S64) => Type::U64,
            (Minimum | Maximum, Element::S32) => Type::S32,
            (Minimum | Maximum, Element::S64) => Type::S64,
            (Add | Minimum | Maximum, Element::F16) => Type::F16,
            (Add | Minimum | Maximum, Element::Bf16) => Type::Bf16,
            (Add, Element::F32) => Type::F32,
            (Add, Element::F32Ftz) => return Some(Reduction { op, ty: Type::F32 }),
            _ => return None,
        };
        Some(Reduction::new(op, ty))
    }
}

/// The first source is the object's address, except for `PendingCount`.
#[derive(Clone, Copy, PartialEq)]
pub enum MbarrierOp {
    Initialise,
    /// Takes a count, and the bytes that it expects first. With `drops`, later phases expect that many fewer arrivals.
    Arrive {
        drops: bool,
    },
    /// Takes a count. It arrives once the thread's earlier operations of a queue are complete, and gives no state.
    ArriveAfter(Queue),
    /// `expect_tx` and `complete_tx`, which take a number of bytes.
    Expect,
    Complete,
    /// `test_wait` and `try_wait`, which take a state or the parity of a phase.
    Test {
        by_parity: bool,
    },
    /// Takes a state.
    PendingCount,
}

/// The swizzles of shared memory go by its addresses, and repeat after this many bytes.
const SWIZZLE_PERIOD: u64 = 1024;

impl Op {
    /// What dynamic shared memory must be aligned to for this instruction. Compilers count on more than they declare.
    pub fn dynamic_shared_align(self) -> u64 {
        let swizzles = matches!(
            self,
            Op::Async(AsyncOp::Bulk(BulkCopy { extent: Extent::Box | Extent::FourRows, .. }))
                | Op::Warpgroup(_)
                | Op::TensorMemory(TensorMemoryOp::Copy { .. } | TensorMemoryOp::Multiply(_))
        );
        if swizzles { SWIZZLE_PERIOD } else { 1 }
    }
}
