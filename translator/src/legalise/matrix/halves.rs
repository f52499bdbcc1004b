//! Passes whole words between blocks, where a fragment's words were split only to be joined again.
//!
//! Triton loads the factors of an iteration in the one before, and carries them as separate f16. That takes twice the
//! registers, and hides where they come from.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::batches::as_product;
use crate::analysis::Cfg;
use crate::ir::{Binary, Block, Builder, Function, Op, Type, Value};

const HALF_BITS: u64 = 16;
const LOW_HALF: u64 = 0xffff;

/// Which parameter a value is.
#[derive(Clone, Copy)]
struct Parameter {
    block: Block,
    index: usize,
}

pub fn pass_whole_words(f: &mut Function) {
    let cfg = Cfg::new(f);
    let mut parameters = SecondaryMap::new();
    for &block in &cfg.order {
        for (index, &value) in f.blocks[block].parameters.iter().enumerate() {
            parameters[value] = Some(Parameter { block, index });
        }
    }
    let products = f.code_of(&cfg.order).filter(|&value| as_product(f, value).is_some());
    let words: Vec<_> = products.flat_map(|product| f.args(product).to_vec()).collect();

    let mut replaced = FxHashSet::default();
    for word in words {
        let b = Builder::new(f, f.entry);
        let Some([low, high]) = halves(&b, word) else { continue };
        let (Some(low), Some(high)) = (parameters[low], parameters[high]) else { continue };
        let block = low.block;
        if high.block != block {
            continue;
        }
        // Every predecessor must have the whole word, and one edge to pass it on.
        let whole_from = |&from: &Block| {
            let mut edges = b.f.blocks[from].exit.edges().iter().filter(|edge| edge.target == block);
            let only = edges.next().filter(|_| edges.next().is_none())?;
            whole(&b, only.args[low.index], only.args[high.index])
        };
        let Some(args) = cfg.predecessors[block].iter().map(whole_from).collect::<Option<Vec<_>>>() else {
            continue;
        };

        for (&from, arg) in cfg.predecessors[block].iter().zip(args) {
            let edge = f.blocks[from].exit.edges_mut().iter_mut().find(|edge| edge.target == block);
            edge.expect("it has been found above").args.push(arg);
        }
        let parameter = f.new_parameter(block, Type::I32);
        f.alias(word, parameter);
        replaced.insert(word);
    }
    for block in cfg.order {
        f.blocks[block].code.retain(|value| !replaced.contains(value));
    }
    f.resolve_aliases();
}

/// The two values whose low halves a word is made of.
fn halves(b: &Builder, word: Value) -> Option<[Value; 2]> {
    let (Op::Binary(Binary::Or), &[low, raised]) = (b.f.op(word), b.f.args(word)) else { return None };
    let (Binary::ShiftLeft, high, HALF_BITS) = b.with_constant(raised)? else { return None };
    Some([masked(b, low)?, masked(b, high).unwrap_or(high)])
}

/// The word that these are the halves of.
fn whole(b: &Builder, low: Value, high: Value) -> Option<Value> {
    let (Binary::ShiftRight { .. }, word, HALF_BITS) = b.with_constant(high)? else { return None };
    (masked(b, low).unwrap_or(low) == word).then_some(word)
}

/// The value that this is the low half of.
fn masked(b: &Builder, half: Value) -> Option<Value> {
    let (Binary::And, word, LOW_HALF) = b.with_constant(half)? else { return None };
    Some(word)
}
