//! Loads and stores of fragments, as each lane's own accesses.

use rustc_hash::FxHashMap;

use super::layout::{Layout, per_register};
use super::{meet, own_lane};
use crate::analysis::Cfg;
use crate::ir::{
    Access, Block, Builder, Function, Instruction, Lanes, Matrix, Memory, Op, Stored, Type, Value, Warp,
    rewrite,
};

/// Where a lane's part of a matrix is, in pieces of equal size.
struct Places {
    access: Access,
    addresses: Vec<Value>,
}

/// The accesses to global memory that a [`Matrix::Sync`] may have to wait for. Each includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unordered {
    Nothing,
    /// A matrix store waits for these too, since it may overwrite what another lane has yet to read.
    Loads,
    Writes,
}

impl Unordered {
    fn of(op: Op) -> Unordered {
        match op {
            _ if op.access().is_none_or(|access| access.memory != Memory::Global) => Unordered::Nothing,
            Op::Load(_) | Op::Matrix(Matrix::Load(..)) => Unordered::Loads,
            _ => Unordered::Writes,
        }
    }
}

/// Makes each [`Matrix::Sync`] the warp's, or removes it if there is nothing to wait for.
pub fn settle_syncs(f: &mut Function) {
    let cfg = Cfg::new(f);
    let blocks_after = |accesses: Unordered| {
        let has_them =
            |block: &&Block| f.code_of(&[**block]).any(|value| Unordered::of(f.op(value)) == accesses);
        (
            accesses,
            cfg.reached_from(
                cfg.order.iter().filter(has_them).flat_map(|&block| cfg.successors[block].clone()),
            ),
        )
    };
    let earlier = [Unordered::Writes, Unordered::Loads].map(blocks_after);
    let (everyone, sync) = (f.constant(Type::I32, u64::MAX), Op::Warp(Warp::Sync(Lanes::Aligned)));
    for block in cfg.order {
        let on_entry = earlier.iter().find(|(_, blocks)| blocks.contains(block));
        let mut unordered = on_entry.map_or(Unordered::Nothing, |found| found.0);
        let mut code = std::mem::take(&mut f.blocks[block].code);
        code.retain(|&value| {
            if let Op::Matrix(Matrix::Sync { before_store }) = f.op(value) {
                if unordered < if before_store { Unordered::Loads } else { Unordered::Writes } {
                    return false;
                }
                f.values[value].op = sync;
                f.values[value].args.push(everyone);
            }
            let op = f.op(value);
            unordered = if op == sync || op == Op::Barrier {
                Unordered::Nothing
            } else {
                unordered.max(Unordered::of(op))
            };
            true
        });
        f.blocks[block].code = code;
    }
}

/// Inline assembly keeps compilers from seeing that two products load the same factor. Equal words are gathered once.
pub fn share_equal_loads(f: &mut Function) {
    for block in Cfg::new(f).order {
        let mut loads = FxHashMap::default();
        let mut code = std::mem::take(&mut f.blocks[block].code);
        code.retain(|&value| {
            f.resolve_args(value);
            if f.op(value).has_effect() {
                loads.clear();
            } else if f.op(value).access().is_some() || matches!(f.op(value), Op::Extract(_)) {
                let first = *loads.entry((f.op(value), f.ty(value), f.args(value).to_vec())).or_insert(value);
                if first != value {
                    f.alias(value, first);
                }
                return first == value;
            }
            true
        });
        f.blocks[block].code = code;
    }
    f.resolve_aliases();
}

pub fn expand_transfers(f: &mut Function) {
    rewrite(f, |b, value| {
        let Op::Matrix(op) = b.f.op(value) else { return None };
        let Instruction { ty, args, .. } = b.f.values[value].clone();
        Some(match op {
            Matrix::Load(stored, access) => Places::of_matrix(b, stored, access, &args).load(b),
            Matrix::Store(stored, access) => Places::of_matrix(b, stored, access, &args).store(b, &args[2..]),
            Matrix::LoadRows { transpose, access } => {
                Places::in_rows(b, access, transpose, ty.bits() / 32, args[0]).load(b)
            }
            Matrix::StoreRows { transpose, access } => {
                Places::in_rows(b, access, transpose, args.len() as u32 - 1, args[0]).store(b, &args[1..])
            }
            Matrix::Product(_) | Matrix::Sync { .. } => unreachable!("`{op}` is removed earlier"),
        })
    });
}

impl Places {
    /// A lane's registers, or if they are scattered, its elements. `args` start with the address and the stride.
    fn of_matrix(b: &mut Builder, stored: Stored, access: Access, args: &[Value]) -> Places {
        let (base, stride, element) = (args[0], args[1], stored.element);
        let layout = Layout::new(stored.fragment());
        let minor = usize::from(!stored.by_columns);
        let together = if layout.packs_along(minor, element) { per_register(element) } else { 1 };
        let (lane, ty) = (own_lane(b), b.f.ty(base));
        let address = |index: u32| {
            let index = b.word(index.into());
            let coordinates = layout.coordinates(b, lane, index);
            let [line, within, stride] =
                [coordinates[1 - minor], coordinates[minor], stride].map(|value| b.resize(value, ty, false));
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
        let (meeting, lane, first_word) = (meet(b, &[row]), own_lane(b), b.word(0));
        let (quad, in_quad) = (b.shr(lane, 2), b.and(lane, 3));
        let pair = b.shl(in_quad, 1);
        let (first_row, column, rows) = if transpose { (pair, quad, 2) } else { (quad, pair, 1) };
        let offset = b.shl(column, 1);
        let address = |step: u64| {
            let holder = b.or(first_row, step);
            let start = b.warp(Warp::Peek, &[meeting, first_word, holder]);
            b.add(start, offset)
        };
        let steps = (0..u64::from(matrices)).flat_map(|matrix| 8 * matrix..8 * matrix + rows);
        Places { access: Access { bytes: 4 / rows as u8, ..access }, addresses: steps.map(address).collect() }
    }

    fn load(&self, b: &mut Builder) -> Vec<Value> {
        let pieces: Vec<_> = self.addresses.iter().map(|&address| b.load(self.access, address)).collect();
        match usize::from(self.access.bytes) {
            8 => pieces.into_iter().flat_map(|piece| [b.low_word(piece), b.high_word(piece)]).collect(),
            bytes => pieces.chunks(4 / bytes).map(|word| b.pack(word, 8 * bytes as u32)).collect(),
        }
    }

    /// Gives the results, which are none.
    fn store(&self, b: &mut Builder, words: &[Value]) -> Vec<Value> {
        let bits = 8 * usize::from(self.access.bytes);
        for (position, &address) in (0..).step_by(bits).zip(&self.addresses) {
            let piece = match bits {
                64 => b.pack(&words[position / 32..][..2], 32),
                _ => b.shr(words[position / 32], position as u64 % 32),
            };
            b.store(self.access, address, &[piece]);
        }
        Vec::new()
    }
}
