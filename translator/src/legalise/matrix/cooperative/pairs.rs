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

#[derive(Default)]
struct Queue {
    /// The products that wait, each with the extractions of its words.
    products: Vec<(Value, Vec<Value>)>,
    /// Those extractions.
    words: EntitySet<Value>,
    /// The latest product to find a partner, and its words.
    joined: Option<(Value, Vec<Value>)>,
}

impl Queue {
    fn is_ready(&self, f: &Function, value: Value) -> bool {
        !f.args(value).iter().any(|&arg| self.words.contains(arg))
    }

    fn add_product(&mut self, b: &mut Builder, second: Value) {
        let product = as_product(b.f, second).expect("it is a product");
        let left_of = |value| product.operands(b.f.args(value))[0].iter().map(|&word| b.f.resolve(word));
        let is_partner = |&(first, _): &(Value, _)| {
            b.f.op(first) == b.f.op(second) && left_of(first).eq(left_of(second)) && self.is_ready(b.f, first)
        };
        let Some(index) = self.products.iter().position(is_partner).filter(|_| self.is_ready(b.f, second))
        else {
            if self.products.len() == MOST_WAITING {
                self.release(b);
            }
            return self.products.push((second, Vec::new()));
        };

        let (first, extractions) = self.products.remove(index);
        b.f.resolve_args(first);
        let [[left, first_right, first_sum], [_, right, sum]] =
            [first, second].map(|value| product.operands(b.f.args(value)));
        let (args, half) = ([left, first_right, right, first_sum, sum].concat(), sum.len());
        let [m, n, k] = product.size;
        b.span = b.f.values[second].span;
        let words = b.matrix(Matrix::Product(Product { size: [m, 2 * n, k], ..product }), 2 * half, &args);
        for extraction in extractions {
            self.words.remove(extraction);
            extract_from(b.f, extraction, &words);
        }
        self.joined = Some((second, words[half..].to_vec()));
    }

    fn add_other(&mut self, b: &mut Builder, value: Value) {
        let comes_from = |product: Value| b.f.args(value) == [product];
        if let Some((_, words)) = self.joined.as_ref().filter(|joined| comes_from(joined.0)) {
            return extract_from(b.f, value, words);
        }
        if let Some((_, extractions)) = self.products.last_mut().filter(|last| comes_from(last.0)) {
            self.words.insert(value);
            return extractions.push(value);
        }
        // A peek needs its meeting to be the latest, so no product may move past one.
        if !self.is_ready(b.f, value) || matches!(b.f.op(value), Op::Warp(_)) {
            self.release(b);
        }
        b.f.blocks[b.block].code.push(value);
    }

    fn release(&mut self, b: &mut Builder) {
        for (product, extractions) in self.products.drain(..) {
            b.f.blocks[b.block].code.extend([product].into_iter().chain(extractions));
        }
        self.words.clear();
    }
}

fn extract_from(f: &mut Function, extraction: Value, words: &[Value]) {
    let Op::Extract(index) = f.op(extraction) else { unreachable!("a vector is used only by extractions") };
    f.alias(extraction, words[usize::from(index)]);
}
