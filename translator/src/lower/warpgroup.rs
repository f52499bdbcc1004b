//! `wgmma`. A warp makes its 16 rows of a product at once, and needs nothing from the other three.
//!
//! PTX manual: 9.7.16, "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions".

use rustc_hash::FxHashSet;

use super::cluster::Rank;
use super::{Lowering, matrix};
use crate::descriptor::shared_words;
use crate::diagnostic::Result;
use crate::ir::{self, Access, Exit, Input, Matrix, Memory, Type, Value};
use crate::ptx::{
    self, BarrierOp, Body, Instruction, Op, Space, WARP_SIZE, WARPGROUP_SIZE, WarpgroupOp, WarpgroupProduct,
};

impl Lowering<'_> {
    pub(super) fn warpgroup(
        &mut self,
        op: WarpgroupOp,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Result<Vec<Value>> {
        self.require_whole_warps(instruction)?;
        match op {
            WarpgroupOp::Multiply(product) => return Ok(self.warpgroup_product(product, sources)),
            WarpgroupOp::Wait(_) if self.may_release_factors(instruction) => self.await_warpgroup(),
            WarpgroupOp::Wait(_) | WarpgroupOp::Fence | WarpgroupOp::Commit => {}
        }
        Ok(Vec::new())
    }

    /// The address of byte 0 of a block's shared memory, for accesses that a later pass makes.
    pub(super) fn shared_origin(&mut self, block: Rank) -> Value {
        let memory = if self.plan.addressing.has_ranks { Memory::Cluster } else { Memory::Shared };
        let zero = self.b.word(0);
        let start = block.counterpart(&mut self.b, zero);
        self.b.matrix(Matrix::Locate(Access { memory, ..shared_words(1) }), 1, &[start])[0]
    }

    /// Which of its warpgroup's four warps this is.
    pub(super) fn warp_in_group(&mut self) -> Value {
        let thread = self.b.input(Input::ThreadIndex);
        self.b.field(thread, u64::from(WARP_SIZE.ilog2()), 2, false)
    }

    fn warpgroup_product(&mut self, product: WarpgroupProduct, sources: &[Value]) -> Vec<Value> {
        let block = self.own_rank();
        let origin = self.shared_origin(block);
        let warp = self.warp_in_group();
        let b = &mut self.b;
        let mut args = [sources, &[origin, warp]].concat();
        let op = Matrix::Warpgroup(WarpgroupProduct { saturates: false, ..product });
        if !product.saturates {
            return b.matrix(op, product.registers(), &args);
        }

        let operands = product.operands(sources);
        let accumulates = sources.len() - 1;
        args[accumulates] = b.boolean(false);
        let sums = b.matrix(op, product.registers(), &args);
        let add = |(sum, &addend): (Value, &Value)| {
            let addend = b.bits_if(*operands.accumulates, Type::I32, addend);
            matrix::add_saturating(b, sum, addend)
        };
        sums.into_iter().zip(operands.sums).map(add).collect()
    }

    /// A group of products is the warpgroup's. Once any thread has awaited it, no warp reads its factors any more,
    /// which is why CUTLASS lets one thread of the 128 hand them back to their producer.
    fn await_warpgroup(&mut self) {
        if self.plan.threads() == Some(WARPGROUP_SIZE) {
            return self.b.barrier();
        }
        // A barrier that counts needs the scheduled form. One for the whole block does as well, if that is all here.
        let is_whole_block = self.b.emit(ir::Op::Matrix(Matrix::IsWholeBlock), Type::Bool, &[]);
        let [whole, part, after] = [(); 3].map(|()| self.b.f.new_block());
        self.b.finish(Exit::branch(is_whole_block, whole, part), whole);
        self.b.barrier();
        self.b.finish(Exit::jump(after), part);
        self.warpgroup_barrier();
        self.b.finish(Exit::jump(after), after);
    }

    /// Whether a thread may overwrite shared memory after this wait, or let another do so, before the block's next
    /// barrier.
    fn may_release_factors(&self, wait: &Instruction) -> bool {
        let is_kernel = self.frame.function == self.plan.kernel;
        let Some(body) = &self.module.ptx.functions[self.frame.function].body else { return true };
        let start = body.instructions.iter().position(|instruction| std::ptr::eq(instruction, wait));
        let mut work = Vec::from_iter(start.map(|position| position + 1));
        let mut seen = FxHashSet::default();
        while let Some(position) = work.pop() {
            match step(body, position) {
                _ if !seen.insert(position) => {}
                Step::Goes(next) => work.extend(next),
                Step::Returns(next) if is_kernel => work.extend(next),
                Step::Returns(_) | Step::MayRelease => return true,
            }
        }
        false
    }
}

/// What an instruction means for the factors of earlier products.
enum Step {
    /// Nothing yet. These may follow it before a barrier.
    Goes(Vec<usize>),
    /// The function ends, unless a guard fails and this follows.
    Returns(Option<usize>),
    MayRelease,
}

fn step(body: &Body, position: usize) -> Step {
    let Some(instruction) = body.instructions.get(position) else { return Step::Returns(None) };
    let if_skipped = instruction.guard.map(|_| position + 1);
    let is_plain_elsewhere = |access: ptx::Access| {
        matches!(access.space, Some(Space::Global | Space::Local | Space::Param)) && !access.order.is_strong()
    };
    match instruction.op {
        Op::Barrier { op: BarrierOp::Sync, counted: false, .. } | Op::Exit | Op::Trap => {
            Step::Goes(Vec::from_iter(if_skipped))
        }
        Op::Branch(label) => Step::Goes(if_skipped.into_iter().chain([body.labels[label]]).collect()),
        Op::Return => Step::Returns(if_skipped),
        Op::Store(access) if is_plain_elsewhere(access) => Step::Goes(vec![position + 1]),
        Op::Integer(_)
        | Op::Bits(_)
        | Op::Float(..)
        | Op::Compare { .. }
        | Op::Select
        | Op::Convert(_)
        | Op::Move
        | Op::ToGeneric(_)
        | Op::FromGeneric(_)
        | Op::Load(_)
        | Op::Warp { .. }
        | Op::Matrix(ptx::MatrixOp::LoadRows { .. })
        | Op::Warpgroup(_)
        | Op::Hint => Step::Goes(vec![position + 1]),
        // To take any other for a release costs only a barrier.
        _ => Step::MayRelease,
    }
}
