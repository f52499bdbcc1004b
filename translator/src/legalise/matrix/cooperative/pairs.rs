//! Joins two products that share A into one of twice the width, for a target whose own are that wide.
//!
//! A product waits for a partner until something needs its result. The fragments of the wider B, C and result are
//! those of the two, one after the other.

use cranelift_entity::EntitySet;

use super::super::batches::as_product;
use crate::analysis::Cfg;
use crate::ir::{Builder, Function, Matrix, Op, Product, Value};

/// Bounds the search for a partner.
const MOST_WAITING: usize = 64;

pub fn pair_products(f: &mut Function, wants_partner: impl Fn(Product) -> bool) {
    for block in Cfg::new(f).order {
        let code = std::mem::take(&mut f.blocks[block].code);
        let mut b = Builder::new(f, block);
        let mut queue = Queue::default();
        for value in code {
            b.f.resolve_args(value);
            if as_product(b.f, value).is_some_and(&wants_partner) {
                queue.add_product(&mut b, value);
            } else {
                queue.add_other(&mut b, value);
            }
        }
        queue.release(&mut b);
    }
    f.resolve_aliases();
}

/// A product that has been taken out of its block.
struct Waiting {
    product: Value,
    /// The extractions of its words.
    extractions: Vec<Value>,
}

/// A product that has found a partner. The extractions of its words are yet to come.
struct Joined {
    product: Value,
    /// Its half of the wider product's result.
    words: Vec<Value>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<Waiting>,
    /// The extractions of all that wait.
    words: EntitySet<Value>,
    latest_joined: Option<Joined>,
}

impl Queue {
    /// Whether an instruction needs nothing that waits.
    fn is_ready(&self, f: &Function, value: Value) -> bool {
        !f.args(value).iter().any(|&arg| self.words.contains(arg))
    }

    fn add_product(&mut self, b: &mut Builder, value: Value) {
        let product = as_product(b.f, value).expect("it is a product");
        if let Some(index) = self.find_partner(b.f, product, value) {
            let first = self.waiting.remove(index);
            self.join(b, product, first, value);
            return;
        }
        if self.waiting.len() == MOST_WAITING {
            self.release(b);
        }
        self.waiting.push(Waiting { product: value, extractions: Vec::new() });
    }

    fn find_partner(&self, f: &Function, product: Product, second: Value) -> Option<usize> {
        if !self.is_ready(f, second) {
            return None;
        }
        let left_of = |value| product.operands(f.args(value))[0].iter().map(|&word| f.resolve(word));
        self.waiting.iter().position(|&Waiting { product: first, .. }| {
            f.op(first) == f.op(second) && left_of(first).eq(left_of(second)) && self.is_ready(f, first)
        })
    }

    fn join(&mut self, b: &mut Builder, product: Product, first: Waiting, second: Value) {
        b.f.resolve_args(first.product);
        let [left, first_right, first_sum] = product.operands(b.f.args(first.product));
        let [_, second_right, second_sum] = product.operands(b.f.args(second));
        let args = [left, first_right, second_right, first_sum, second_sum].concat();
        let half = second_sum.len();
        let [m, n, k] = product.size;
        let wider = Product { size: [m, 2 * n, k], ..product };
        b.span = b.f.values[second].span;
        let words = b.matrix(Matrix::Product(wider), 2 * half, &args);
        for extraction in first.extractions {
            self.words.remove(extraction);
            extract_from(b.f, extraction, &words);
        }
        self.latest_joined = Some(Joined { product: second, words: words[half..].to_vec() });
    }

    /// The extractions of a product's words directly follow it.
    fn add_other(&mut self, b: &mut Builder, value: Value) {
        if let Some(joined) = &self.latest_joined
            && b.f.args(value) == [joined.product]
        {
            extract_from(b.f, value, &joined.words);
            return;
        }
        if let Some(last) = self.waiting.last_mut()
            && b.f.args(value) == [last.product]
        {
            self.words.insert(value);
            last.extractions.push(value);
            return;
        }
        // A peek needs its meeting to be the latest, so no product may move past one.
        if !self.is_ready(b.f, value) || b.f.op(value).is_warp() {
            self.release(b);
        }
        b.f.blocks[b.block].code.push(value);
    }

    /// Appends all that wait to the block, as they are.
    fn release(&mut self, b: &mut Builder) {
        let code = &mut b.f.blocks[b.block].code;
        for Waiting { product, extractions } in self.waiting.drain(..) {
            code.push(product);
            code.extend(extractions);
        }
        self.words.clear();
    }
}

fn extract_from(f: &mut Function, extraction: Value, words: &[Value]) {
    let Op::Extract(index) = f.op(extraction) else { unreachable!("a vector is used only by extractions") };
    f.alias(extraction, words[usize::from(index)]);
}
