//! The `wmma` instructions, on fragments of 16 by 16. Strides are in elements.

use std::fmt;

use crate::ptx::{Type, Value, braces};

pub const WARP: u32 = 32;
/// The side of a fragment.
pub const FRAGMENT: u32 = 16;
/// The registers of a fragment of sums.
pub const SUM_WORDS: u32 = 8;
const SHAPE: &str = "m16n16k16";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Factor {
    A,
    B,
}

/// What is adjacent in memory.
#[derive(Clone, Copy)]
pub enum Order {
    Rows,
    Columns,
}

impl fmt::Display for Order {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Order::Rows => "row",
            Order::Columns => "col",
        })
    }
}

/// Of a factor.
pub struct Fragment<'w> {
    order: Order,
    words: Vec<Value<'w>>,
}

/// The type is f16 or s8.
pub fn load<'w>(factor: Factor, ty: Type, order: Order, address: Value<'w>, stride: Value) -> Fragment<'w> {
    let w = address.writer;
    let count = if ty == Type::S8 { 2 } else { 8 };
    let words = Vec::from_iter((0..count).map(|_| w.register(Type::U32)));
    let letter = if factor == Factor::A { 'a' } else { 'b' };
    let form = format!("{order}.{SHAPE}.{}.{ty}", address.space());
    w.statement(format!("wmma.load.{letter}.sync.aligned.{form} {}, [{address}], {stride}", braces(&words)));
    Fragment { order, words }
}

/// `sums += a b`
pub fn multiply(a: &Fragment, b: &Fragment, sums: &[Value]) {
    let types = if sums[0].ty == Type::S32 { "s32.s8.s8.s32" } else { "f32.f32" };
    let form = format!("{}.{}.{SHAPE}.{types}", a.order, b.order);
    let [a, b, c] = [braces(&a.words), braces(&b.words), braces(sums)];
    sums[0].writer.statement(format!("wmma.mma.sync.aligned.{form} {c}, {a}, {b}, {c}"));
}

/// By columns.
pub fn store(address: Value, sums: &[Value], stride: Value) {
    let form = format!("{}.{SHAPE}.{}.{}", Order::Columns, address.space(), sums[0].ty);
    address
        .writer
        .statement(format!("wmma.store.d.sync.aligned.{form} [{address}], {}, {stride}", braces(sums)));
}
