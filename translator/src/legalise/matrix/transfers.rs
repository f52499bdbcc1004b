//! Loads and stores of fragments, as each lane's own accesses, and the synchronisation that they need.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::layout::{Layout, major_and_minor, per_register};
use super::{meet, own_lane};
use crate::analysis::Cfg;
use crate::ir::{
    ALL_LANES, Access, Block, Builder, Function, Instruction, Lanes, Matrix, Memory, Op, Stored, Type, Value,
    Warp, rewrite,
};

/// Where a lane's part of a matrix is, in pieces of equal size.
struct Places {
    access: Access,
    addresses: Vec<Value>,
}

/// The accesses to global memory that no synchronisation has ordered yet.
#[derive(Clone, Copy, Default)]
struct Pending {
    loads: bool,
    writes: bool,
}

impl Pending {
    fn of(op: Op) -> Pending {
        let is_global = op.access().is_some_and(|access| access.memory == Memory::Global);
        let is_load = matches!(op, Op::Load(_) | Op::Matrix(Matrix::Load(..)));
        Pending { loads: is_global && is_load, writes: is_global && !is_load }
    }

    fn union(self, other: Pending) -> Pending {
        Pending { loads: self.loads || other.loads, writes: self.writes || other.writes }
    }
}

/// Makes each [`Matrix::Sync`] the warp's, or removes it if there is nothing to wait for.
pub fn settle_syncs(f: &mut Function) {
    let cfg = Cfg::new(f);
    let after_loads = blocks_after(f, &cfg, |op| Pending::of(op).loads);
    let after_writes = blocks_after(f, &cfg, |op| Pending::of(op).writes);
    let everyone = f.constant(Type::I32, ALL_LANES);
    let sync = Op::Warp(Warp::Sync(Lanes::Aligned));
    for block in cfg.order {
        let mut pending =
            Pending { loads: after_loads.contains(block), writes: after_writes.contains(block) };
        for value in std::mem::take(&mut f.blocks[block].code) {
            if let Op::Matrix(Matrix::Sync { before_store }) = f.op(value) {
                // A store waits for loads too, since it may overwrite what another lane has yet to read.
                let must_wait = pending.writes || (before_store && pending.loads);
                if !must_wait {
                    continue;
                }
                f.values[value].op = sync;
                f.values[value].args.push(everyone);
            }
            let op = f.op(value);
            pending = if op == sync || op == Op::Barrier {
                Pending::default()
            } else {
                pending.union(Pending::of(op))
            };
            f.blocks[block].code.push(value);
        }
    }
}

/// The blocks that may start after an operation of some kind has run.
fn blocks_after(f: &Function, cfg: &Cfg, is_of_kind: impl Fn(Op) -> bool) -> EntitySet<Block> {
    let has_one = |block: &Block| f.blocks[*block].code.iter().any(|&value| is_of_kind(f.op(value)));
    let blocks = cfg.order.iter().copied().filter(has_one);
    cfg.reached_from(blocks.flat_map(|block| cfg.successors[block].clone()))
}

/// Inline assembly keeps compilers from seeing that two products load the same factor. Equal words are gathered once.
pub fn share_equal_loads(f: &mut Function) {
    for block in Cfg::new(f).order {
        let mut loads = FxHashMap::default();
        for value in std::mem::take(&mut f.blocks[block].code) {
            f.resolve_args(value);
            let op = f.op(value);
            if op.has_effect() {
                loads.clear();
            } else if op.access().is_some() || matches!(op, Op::Extract(_)) {
                let key = (op, f.ty(value), f.args(value).to_vec());
                let first = *loads.entry(key).or_insert(value);
                if first != value {
                    f.alias(value, first);
                    continue;
                }
            }
            f.blocks[block].code.push(value);
        }
    }
    f.resolve_aliases();
}

pub fn expand_transfers(f: &mut Function) {
    rewrite(f, |b, value| {
        let Op::Matrix(op) = b.f.op(value) else { return None };
        let Instruction { ty, args, .. } = b.f.values[value].clone();
        Some(match op {
            Matrix::Load(stored, access) => Places::of_matrix(b, stored, access, &args).load(b),
            Matrix::Store(stored, access) => {
                Places::of_matrix(b, stored, access, &args).store(b, &args[2..]);
                Vec::new()
            }
            Matrix::LoadRows { transpose, access } => {
                let matrices = ty.bits() / 32;
                Places::in_rows(b, access, transpose, matrices, args[0]).load(b)
            }
            Matrix::StoreRows { transpose, access } => {
                let words = &args[1..];
                Places::in_rows(b, access, transpose, words.len() as u32, args[0]).store(b, words);
                Vec::new()
            }
            Matrix::CopyToTensorMemory(shape) => {
                super::tensor_copy::copy(b, shape, &args);
                Vec::new()
            }
            Matrix::Product(_)
            | Matrix::Sync { .. }
            | Matrix::Issue(_)
            | Matrix::Warpgroup(_)
            | Matrix::Locate(_)
            | Matrix::IsWholeBlock => unreachable!("`{op}` is removed earlier"),
        })
    });
}

impl Places {
    /// A lane's registers, or if they are scattered, its elements. `args` start with the address and the stride.
    fn of_matrix(b: &mut Builder, stored: Stored, access: Access, args: &[Value]) -> Places {
        let base = args[0];
        let stride = args[1];
        let element = stored.element;
        let layout = Layout::new(stored.fragment());
        let [major, minor] = major_and_minor(stored.by_columns);
        let together = if layout.packs_along(minor, element) { per_register(element) } else { 1 };
        let lane = own_lane(b);
        let ty = b.f.ty(base);
        let address = |index: u32| {
            let index = b.word(index.into());
            let coordinates = layout.coordinates(b, lane, index);
            let [line, within, stride] =
                [coordinates[major], coordinates[minor], stride].map(|value| b.resize(value, ty, false));
            let start = b.mul(line, stride);
            let number = b.add(start, within);
            let offset = match element.bits() {
                bits @ ..8 => b.shr(number, u64::from((8 / bits).ilog2())),
                bits => b.mul(number, u64::from(bits / 8)),
            };
            b.add(base, offset)
        };
        Places {
            access: Access { bytes: (together * element.bits() / 8) as u8, ..access },
            addresses: (0..stored.fragment().elements()).step_by(together as usize).map(address).collect(),
        }
    }

    /// The same for matrices of eight rows, each of which a lane points to.
    fn in_rows(b: &mut Builder, access: Access, transpose: bool, matrices: u32, row: Value) -> Places {
        let meeting = meet(b, &[row]);
        let lane = own_lane(b);
        let first_word = b.word(0);
        let quad = b.shr(lane, 2);
        let in_quad = b.and(lane, 3);
        // A lane has two elements of 16 bits from each matrix: neighbours in a row or, transposed, in a column.
        let pair = b.shl(in_quad, 1);
        let (first_row, column) = if transpose { (pair, quad) } else { (quad, pair) };
        let rows = if transpose { 2 } else { 1 };
        let offset = b.shl(column, 1);
        let mut addresses = Vec::new();
        for matrix in 0..u64::from(matrices) {
            for next_row in 0..rows {
                let holder = b.or(first_row, 8 * matrix + next_row);
                let start = b.warp(Warp::Peek, &[meeting, first_word, holder]);
                addresses.push(b.add(start, offset));
            }
        }
        Places { access: Access { bytes: 4 / rows as u8, ..access }, addresses }
    }

    fn load(&self, b: &mut Builder) -> Vec<Value> {
        let pieces: Vec<_> = self.addresses.iter().map(|&address| b.load(self.access, address)).collect();
        match usize::from(self.access.bytes) {
            8 => pieces.into_iter().flat_map(|piece| [b.low_word(piece), b.high_word(piece)]).collect(),
            bytes => pieces.chunks(4 / bytes).map(|word| b.pack(word, 8 * bytes as u32)).collect(),
        }
    }

    fn store(&self, b: &mut Builder, words: &[Value]) {
        let bits = 8 * usize::from(self.access.bytes);
        for (position, &address) in (0..).step_by(bits).zip(&self.addresses) {
            let piece = match bits {
                64 => b.pack(&words[position / 32..][..2], 32),
                _ => b.shr(words[position / 32], position as u64 % 32),
            };
            b.store(self.access, address, &[piece]);
        }
    }
}
