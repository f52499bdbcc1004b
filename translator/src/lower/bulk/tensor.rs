//! Tensor copies: what is done to each column of a box.
//!
//! PTX manual: 5.5, "Tensors".

use ptxvk_abi::tensor_map::Element;

use super::map::Map;
use super::share::Share;
use super::walk::{Chunk, Column, Walk};
use super::{CHUNK, Outcome, Transfer, chunks};
use crate::ir::{Builder, FloatBits, Type, Value, low_bits};
use crate::lower::asynchronous::clear_past;
use crate::ptx::{AtomicOp, Extent, Format, Reduction};

/// Each way to join elements, with the types of element that take it.
type Reductions = Vec<(Reduction, Vec<Element>)>;

pub(super) fn copy(b: &mut Builder, transfer: Transfer, coordinates: &[Value]) -> Outcome {
    let Transfer { copy, to, from, .. } = transfer;
    let is_load = copy.mbarrier.is_some();
    let (map, tile) = if is_load { (from, to) } else { (to, from) };
    let has_four_rows = copy.extent == Extent::FourRows;
    let rank = if has_four_rows { 2 } else { coordinates.len() };
    let map = Map::read(b, map, rank, transfer.addressing);
    let walk = Walk::new(b, &map, tile, coordinates, has_four_rows);
    let reductions = copy.reduction.map(|op| reductions(op, transfer.has_wide_atomics));

    let mut is_valid = b.and(map.is_valid, walk.is_valid);
    if !is_load {
        let can_store = b.not(map.is_padded);
        is_valid = b.and(is_valid, can_store);
    }
    if let Some(reductions) = &reductions {
        let elements: Vec<_> = reductions.iter().flat_map(|(_, elements)| elements.clone()).collect();
        let can_reduce = map.holds_any(b, &elements);
        is_valid = b.and(is_valid, can_reduce);
    }
    let (columns, rows) = transfer.share.of_table(b, walk.columns);
    let width = b.bits_if(is_valid, Type::I32, walk.columns);
    columns.for_each(b, width, |b, number| {
        let column = walk.column(b, number);
        if is_load {
            return load(b, &map, &walk, &column, rows, transfer.batch);
        }
        rows.for_each(b, walk.rows, |b, row| {
            let chunk = walk.chunk(b, &column, row);
            b.when(chunk.is_inside, |b| match &reductions {
                Some(reductions) => reduce(b, &map, &chunk, column.bytes, reductions),
                None => store(b, &chunk, column.bytes),
            });
        });
    });
    Outcome { is_valid, bytes: walk.bytes(b) }
}

fn reductions(op: AtomicOp, has_wide_atomics: bool) -> Reductions {
    let mut reductions = Reductions::new();
    for element in Element::ALL.into_iter().filter(|element| element.bytes() < 8 || has_wide_atomics) {
        let Some(reduction) = Reduction::of_tensor(op, element) else { continue };
        match reductions.iter_mut().find(|known| known.0 == reduction) {
            Some((_, elements)) => elements.push(element),
            None => reductions.push((reduction, vec![element])),
        }
    }
    reductions
}

/// A column that is rounded or padded, or that the tensor's edge cuts, has a slower loop of its own.
fn load(b: &mut Builder, map: &Map, walk: &Walk, column: &Column, rows: Share, batch: u64) {
    let rounds = map.holds_any(b, &[Element::Tf32, Element::Tf32Ftz]);
    let odd_bytes = b.and(column.bytes, CHUNK - 1);
    let is_cut = b.ne(odd_bytes, 0);
    let needs_mending = b.or(rounds, is_cut);
    let mended = |b: &mut Builder| {
        rows.for_each(b, walk.rows, |b, row| {
            let chunk = walk.chunk(b, column, row);
            let inside = |b: &mut Builder| load_and_mend(b, map, &chunk, column.bytes, rounds);
            let words = b.if_else(chunk.is_inside, inside, |_| vec![map.fill; 4]);
            chunk.shared.store_chunk(b, &words);
        });
        Vec::new()
    };
    b.if_else(needs_mending, mended, |b| {
        let load = |b: &mut Builder, row, exists| {
            let chunk = walk.chunk(b, column, row);
            let is_read = b.and(exists, chunk.is_inside);
            (chunk.shared, chunk.global.load_chunk_if(b, is_read, map.fill))
        };
        rows.in_batches(b, walk.rows, batch, load, |b, (shared, words)| shared.store_chunk(b, &words));
        Vec::new()
    });
}

fn load_and_mend(b: &mut Builder, map: &Map, chunk: &Chunk, bytes: Value, rounds: Value) -> Vec<Value> {
    let words = chunk.global.load_start(b, bytes);
    let mend = |(end, word): (u64, Value)| {
        let rounded = to_tf32(b, word);
        let word = b.select(rounds, rounded, word);
        let difference = b.xor(word, map.fill);
        let difference = clear_past(b, difference, end, bytes);
        b.xor(difference, map.fill)
    };
    (4..).step_by(4).zip(words).map(mend).collect()
}

/// To the nearest, and ties to even. Infinities and NaNs keep their bits.
fn to_tf32(b: &mut Builder, word: Value) -> Value {
    let dropped_bits = Format::F32.fraction_bits() - Format::Tf32.fraction_bits();
    let kept = b.shr(word, u64::from(dropped_bits));
    let is_odd = b.and(kept, 1);
    let bias = b.add(is_odd, low_bits(dropped_bits - 1));
    let raised = b.add(word, bias);
    let rounded = b.and(raised, !low_bits(dropped_bits));
    let magnitude = Format::F32.magnitude(b, word);
    let is_finite = b.below(magnitude, Format::F32.infinity());
    b.select(is_finite, rounded, word)
}

fn store(b: &mut Builder, chunk: &Chunk, bytes: Value) {
    let one = b.word(1);
    let past_last = b.shl(one, bytes);
    let mask = b.sub(past_last, 1);
    chunks::copy_masked(b, chunk.global, chunk.shared, mask);
}

fn reduce(b: &mut Builder, map: &Map, chunk: &Chunk, bytes: Value, reductions: &Reductions) {
    for (reduction, elements) in reductions {
        let applies = map.holds_any(b, elements);
        let bytes = b.bits_if(applies, Type::I32, bytes);
        Share::every(b, reduction.ty.bytes()).for_each(b, bytes, |b, offset| {
            let to = chunk.global.plus(b, offset);
            let from = chunk.shared.plus(b, offset);
            chunks::reduce_element(b, *reduction, to, from);
        });
    }
}
