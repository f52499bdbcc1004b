//! `tcgen05`. Every operation is made when it is issued.
//!
//! One control word is the allocator. It has a bit for each granule that is taken, and one for a permit that has been
//! given up. A block gets only as many columns as its kernel can ask for.
//!
//! PTX manual: 9.7.17, "TensorCore 5th Generation Family Instructions".

use super::Lowering;
use super::cluster::Rank;
use super::warp::Group;
use crate::diagnostic::Result;
use crate::fault::FaultKind;
use crate::ir::{Access, Atomic, Binary, Builder, Issued, Matrix, Memory, Type, Unary, Value, low_bits};
use crate::ptx::{
    self, Body, CopyShape, Instruction, Op, Order, SourceKind, Special, TENSOR_COLUMNS, TENSOR_GRANULE,
    TENSOR_LANES, TensorMemoryOp, TensorOperands, TensorProduct, Transfer, TransferShape, WARP_SIZE,
};
use crate::tensor_memory::{
    COLUMN_BYTES, SCALE_BYTE_BITS, cell, cell_at, is_layout_supported, is_supported, lane_and_column,
};

const RELINQUISHED: u64 = 1 << 31;

impl Lowering<'_> {
    /// All but products, which [`Lowering::issue`] takes with their guards.
    pub(super) fn tensor_memory(
        &mut self,
        op: TensorMemoryOp,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Result<Vec<Value>> {
        self.require_whole_warps(instruction)?;
        match op {
            TensorMemoryOp::Allocate(access) => {
                self.in_first_lane(|this| this.allocate_columns(access, sources[0], sources[1]));
            }
            TensorMemoryOp::Free => self.in_first_lane(|this| this.free_columns(sources[0], sources[1])),
            TensorMemoryOp::Relinquish => self.in_first_lane(|this| {
                let allocator = this.allocator();
                let bit = this.b.word(RELINQUISHED);
                this.b.atomic(Atomic::Integer(Binary::Or), allocator_access(), allocator, &[bit]);
            }),
            TensorMemoryOp::Load(transfer) => {
                let addresses = self.transferred_cells(transfer, sources, instruction.results.len());
                return Ok(addresses
                    .into_iter()
                    .map(|address| load(&mut self.b, transfer, address))
                    .collect());
            }
            TensorMemoryOp::Store(transfer) => {
                let words = &sources[2..];
                for (address, &word) in
                    self.transferred_cells(transfer, sources, words.len()).into_iter().zip(words)
                {
                    store(&mut self.b, transfer, address, word);
                }
            }
            // One lane may go on to tell other warps that the whole warp's accesses are done.
            TensorMemoryOp::WaitForLoads | TensorMemoryOp::WaitForStores => self.sync_warp(),
            TensorMemoryOp::Copy { shape, is_paired } => {
                self.copy_to_tensor_memory(shape, is_paired, sources)
            }
            TensorMemoryOp::Multiply(_) => unreachable!("`body` lowers these"),
        }
        Ok(Vec::new())
    }

    /// `tcgen05.mma`. The lanes whose guard fails stay, since they can help the one whose guard holds.
    pub(super) fn issue(
        &mut self,
        product: TensorProduct,
        instruction: &Instruction,
        guard: Option<Value>,
    ) -> Result<()> {
        self.require_whole_warps(instruction)?;
        let sources: Vec<_> = instruction.sources.iter().map(|&source| self.read(source)).collect();
        let operands = TensorOperands::new(&sources);
        let blocks = self.blocks(product.is_paired);
        let shared_origins = blocks.map(|block| self.shared_origin(block));
        let tensor_origins = blocks.map(|block| self.tensor_origin(block));
        let has_blocks = self.has_blocks(product.is_paired);
        let b = &mut self.b;
        let guard = guard.unwrap_or(b.boolean(true));

        let a = if product.a_in_tensor_memory {
            [b.add(operands.a[0], operands.a[1]), b.word(0)]
        } else {
            [b.low_word(operands.a[0]), b.high_word(operands.a[0])]
        };
        let right = [b.low_word(operands.b), b.high_word(operands.b)];
        let has_form = is_supported(b, product, operands.instruction);
        let mut supported = b.and(has_form, has_blocks);
        for [_, high] in [a, right] {
            let has_layout = is_layout_supported(b, high);
            supported = b.and(supported, has_layout);
        }
        let unsupported = b.not(supported);
        let fails = b.and(guard, unsupported);
        self.note_fault_if(fails, FaultKind::BadDescriptor);

        let b = &mut self.b;
        let mut scales_or_mask = operands.scales_or_mask;
        let mut form = operands.instruction;
        if product.kind.is_scaled() {
            let [a_base, a_offset, b_base, b_offset, ..] = scales_or_mask;
            let [a_byte, b_byte] = [29, 4].map(|position| b.field(form, position, 2, false));
            scales_or_mask[..4].copy_from_slice(&[
                b.add(a_base, a_offset),
                a_byte,
                b.add(b_base, b_offset),
                b_byte,
            ]);
            form = b.and(form, !SCALE_BYTE_BITS);
        }
        let issued = Issued {
            issues: b.and(guard, supported),
            form,
            d: b.add(operands.d[0], operands.d[1]),
            shared_origins,
            tensor_origins,
            accumulates: b.bits_if(operands.accumulates, Type::I32, 1),
            a,
            b: right,
            scales_or_mask,
        };
        b.matrix(Matrix::Issue(product), 0, &issued.to_args());
        Ok(())
    }

    /// Gives tensor memory its place, if the kernel uses it. It comes after the words that are cleared.
    pub(super) fn reserve_tensor_memory(&mut self) {
        let Some(variable) = self.tensor_start else { return };
        let start = self.b.f.reserve_control(u64::from(TENSOR_LANES * self.most_tensor_columns()));
        self.b.set(variable, start);
    }

    /// The control address of lane 0 of column 0, for this function's own accesses.
    fn tensor_start(&mut self) -> Value {
        let variable = *self.tensor_start.get_or_insert_with(|| self.b.f.variables.push(Type::I32));
        self.b.get(variable)
    }

    /// The same for those that a later pass makes.
    fn tensor_origin(&mut self, block: Rank) -> Value {
        let own = self.tensor_start();
        let start = block.counterpart(&mut self.b, own);
        self.b.matrix(Matrix::Locate(cell()), 1, &[start])[0]
    }

    /// The even and the odd block of the thread's pair, or else its own twice.
    fn blocks(&mut self, is_paired: bool) -> [Rank; 2] {
        let own = self.own_rank();
        let sides = [0, 1].map(|side| self.b.word(side));
        if is_paired { sides.map(|side| own.in_pair(&mut self.b, side)) } else { [own; 2] }
    }

    /// Whether those all exist.
    fn has_blocks(&mut self, is_paired: bool) -> Value {
        self.b.boolean(!is_paired || self.plan.clusters.workgroup_blocks().is_multiple_of(2))
    }

    fn allocator(&mut self) -> Value {
        self.cleared_words(|barriers| &mut barriers.tensor_allocator, 1)
    }

    /// The first fit for any allocation ends within the sum of all, if none of them can run twice.
    fn most_tensor_columns(&self) -> u32 {
        let mut total: u32 = 0;
        for &id in &self.plan.calls.functions {
            let Some(body) = &self.module.ptx.functions[id].body else { continue };
            for (position, instruction) in body.instructions.iter().enumerate() {
                if !matches!(instruction.op, Op::TensorMemory(TensorMemoryOp::Allocate(_))) {
                    continue;
                }
                let runs_once = id == self.plan.kernel && !may_repeat(body, position);
                match instruction.sources[1].kind {
                    SourceKind::Immediate(columns) if runs_once => {
                        total = total.saturating_add(columns as u32)
                    }
                    _ => return TENSOR_COLUMNS,
                }
            }
        }
        total.clamp(TENSOR_GRANULE, TENSOR_COLUMNS)
    }

    fn sync_warp(&mut self) {
        Group::whole_warp(&mut self.b).sync(&mut self.b);
    }

    /// For what a warp does once, as a whole.
    fn in_first_lane(&mut self, lower: impl FnOnce(&mut Self)) {
        self.sync_warp();
        let lane = self.special(Special::LaneId);
        let is_other = self.b.ne(lane, 0);
        let after = self.b.f.new_block();
        self.b.leave_if(is_other, after);
        lower(self);
        self.leave(None, after);
        self.b.block = after;
        self.sync_warp();
    }

    fn allocate_columns(&mut self, access: ptx::Access, target: Value, columns: Value) {
        let allocator = self.allocator();
        let available = low_bits(self.most_tensor_columns() / TENSOR_GRANULE);
        let b = &mut self.b;
        let (is_valid, run) = granules(b, columns);
        let guess = b.word(0);
        let outcome = b.repeat(&[guess, guess], |b, state| {
            let taken = state[0];
            let lowest = first_fit(b, taken, available, columns);
            let lowest = b.bits_if(is_valid, Type::I32, lowest);
            let claimed = b.mul(lowest, run);
            let new = b.or(taken, claimed);
            let found = b.atomic(Atomic::CompareExchange, allocator_access(), allocator, &[taken, new]);
            (b.ne(found, taken), vec![found, lowest])
        });
        let lowest = outcome[1];
        let fails = b.eq(lowest, 0);
        // Even after a failure the address must be within tensor memory, since the block runs on.
        let at_least_first = b.binary(Binary::Maximum { signed: false }, lowest, 1);
        let granule = b.unary(Unary::TopBit, at_least_first);
        let address = b.mul(granule, u64::from(TENSOR_GRANULE));
        let (access, target) = self.locate(access, target, 4);
        self.b.store(access, target, &[address]);
        self.note_fault_if(fails, FaultKind::BadAllocation);
    }

    fn free_columns(&mut self, address: Value, columns: Value) {
        let allocator = self.allocator();
        let b = &mut self.b;
        let (is_valid, run) = granules(b, columns);
        let first = b.field(address, u64::from(TENSOR_GRANULE.ilog2()), 4, false);
        let freed = b.shl(run, first);
        let kept = b.not(freed);
        let before = b.atomic(Atomic::Integer(Binary::And), allocator_access(), allocator, &[kept]);
        let held = b.and(before, freed);
        let was_taken = b.eq(held, freed);
        let stray_bits = b.and(address, !u64::from(TENSOR_COLUMNS - TENSOR_GRANULE));
        let is_aligned = b.eq(stray_bits, 0);
        let is_granules = b.and(is_valid, is_aligned);
        let succeeds = b.and(is_granules, was_taken);
        let fails = b.not(succeeds);
        self.note_fault_if(fails, FaultKind::BadAllocation);
    }

    /// The control address of each register's cell, or of the first of its two. A warp can reach only its own quarter of
    /// the lanes, whichever the address names.
    fn transferred_cells(&mut self, transfer: Transfer, sources: &[Value], registers: usize) -> Vec<Value> {
        self.sync_warp();
        let start = self.tensor_start();
        let warp = self.warp_in_group();
        let thread = self.special(Special::LaneId);
        let b = &mut self.b;
        let mut address = b.add(sources[0], sources[1]);
        let quad = b.shr(thread, 2);
        let in_quad = b.and(thread, 3);
        let (own_lane, own_column) = match transfer.shape {
            TransferShape::Lanes32 => (thread, b.word(0)),
            TransferShape::Halves => {
                let half = b.shr(thread, 4);
                let split = b.mul(half, u64::from(transfer.split));
                address = b.add(address, split);
                (b.and(thread, 15), b.word(0))
            }
            TransferShape::Pairs => {
                let is_odd = b.and(thread, 1);
                let below = b.shl(is_odd, 3);
                (b.or(quad, below), b.shr(in_quad, 1))
            }
            TransferShape::Quads => (quad, in_quad),
            TransferShape::Octets => (quad, b.shl(in_quad, 1)),
        };

        let width = 1 + u64::from(transfer.is_packed);
        let [lane, column] = lane_and_column(b, address);
        let in_quarter = b.and(lane, u64::from(WARP_SIZE - 1));
        let quarter = b.mul(warp, u64::from(WARP_SIZE));
        let first_lane = b.or(quarter, in_quarter);
        let lane = b.add(first_lane, own_lane);
        let own_cells = b.mul(own_column, width);
        let column = b.add(column, own_cells);
        let first = cell_at(b, start, lane, column);
        let address = |i: u64| {
            let (lane, column) = match transfer.shape {
                TransferShape::Lanes32 | TransferShape::Halves => (0, i),
                TransferShape::Pairs => (0, 2 * i),
                TransferShape::Quads => (i % 2 * 8, i / 2 * 4),
                TransferShape::Octets => (i / 2 % 2 * 8, i / 4 * 8 + i % 2),
            };
            let lane = b.word(lane);
            cell_at(b, first, lane, column * width)
        };
        (0..registers as u64).map(address).collect()
    }

    /// `tcgen05.cp`
    fn copy_to_tensor_memory(&mut self, shape: CopyShape, is_paired: bool, sources: &[Value]) {
        let has_blocks = self.has_blocks(is_paired);
        let b = &mut self.b;
        let address = b.add(sources[0], sources[1]);
        let [low, high] = [b.low_word(sources[2]), b.high_word(sources[2])];
        let has_layout = is_layout_supported(b, high);
        let supported = b.and(has_layout, has_blocks);
        let fails = b.not(supported);
        self.note_fault_if(fails, FaultKind::BadDescriptor);

        for block in self.blocks(is_paired).into_iter().take(if is_paired { 2 } else { 1 }) {
            let args = [self.shared_origin(block), self.tensor_origin(block), address, low, high];
            self.b.matrix(Matrix::CopyToTensorMemory(shape), 0, &args);
        }
    }
}

/// Whether any branch goes back over an instruction.
fn may_repeat(body: &Body, position: usize) -> bool {
    let goes_back = |label: ptx::Label| body.labels[label] <= position;
    body.instructions[position..].iter().any(|instruction| match instruction.op {
        Op::Branch(label) => goes_back(label),
        Op::BranchIndexed { first, count } => {
            (first.as_u32()..).take(count).map(ptx::Label::from_u32).any(goes_back)
        }
        _ => false,
    })
}

fn allocator_access() -> Access {
    Access::new(Memory::Control, 4, Order::Relaxed)
}

/// Whether so many columns can be allocated at once, and a low bit for each of their granules.
fn granules(b: &mut Builder, columns: Value) -> (Value, Value) {
    let less_one = b.sub(columns, 1);
    let other_bits = b.and(columns, less_one);
    let is_power_of_two = b.eq(other_bits, 0);
    let above_least = b.sub(columns, u64::from(TENSOR_GRANULE));
    let is_in_range = b.below(above_least, u64::from(TENSOR_COLUMNS));
    let count = b.field(columns, u64::from(TENSOR_GRANULE.ilog2()), 5, false);
    let one = b.word(1);
    let past = b.shl(one, count);
    (b.and(is_power_of_two, is_in_range), b.sub(past, 1))
}

/// The bit of the first granule from which so many columns are free, or zero.
fn first_fit(b: &mut Builder, taken: Value, available: u64, columns: Value) -> Value {
    let free = b.not(taken);
    let has_permit = b.below(taken, RELINQUISHED);
    let usable = b.bits_if(has_permit, Type::I32, available);
    let mut starts = b.and(free, usable);
    // Each step doubles the run that a bit stands for.
    for run in [1, 2, 4, 8] {
        let needs_more = b.above(columns, run * u64::from(TENSOR_GRANULE));
        let following = b.shr(starts, run);
        let doubled = b.and(starts, following);
        starts = b.select(needs_more, doubled, starts);
    }
    let negated = b.negate(starts);
    b.and(starts, negated)
}

fn load(b: &mut Builder, transfer: Transfer, address: Value) -> Value {
    let first = b.load(cell(), address);
    if !transfer.is_packed {
        return first;
    }
    let next = b.add(address, COLUMN_BYTES);
    let second = b.load(cell(), next);
    b.pack(&[first, second], 16)
}

fn store(b: &mut Builder, transfer: Transfer, address: Value, word: Value) {
    if !transfer.is_packed {
        return b.store(cell(), address, &[word]);
    }
    for half in 0..2 {
        let value = b.field(word, 16 * half, 16, false);
        let address = b.add(address, half * COLUMN_BYTES);
        b.store(cell(), address, &[value]);
    }
}
