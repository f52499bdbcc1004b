//! Keeps the code of a kernel's scalar products small.
//!
//! Drivers inline everything, so only a loop makes code once for many products. A *batch* is the products of one kind
//! that follow each other in a block, and need nothing of each other but a sum to add to. One loop goes through them.
//! It chooses among the operands of a few, and reads those of many from a table in local memory.

use cranelift_entity::EntitySet;

use super::product::{Steps, has_long_steps, multiply};
use crate::Math;
use crate::analysis::Cfg;
use crate::ir::{Access, Block, Builder, Function, Matrix, Memory, Op, Product, Type, Value};
use crate::ptx::{Order, WARP_SIZE};

/// The multiplications that one invocation may have in its code, if products are to be written out.
const MOST_UNROLLED_TERMS: u32 = 2048;
/// The most members that do without a table. RADV makes a tree of branches of each access to so small a one.
const MOST_SELECTED: usize = 8;
/// The most that an invocation's tables may take. Drivers are slow to compile larger private arrays.
const MOST_TABLE_BYTES: u32 = 4 << 10;

pub fn expand_products(f: &mut Function, math: Math, subgroup_size: Option<u32>) {
    let order = Cfg::new(f).order;
    let is_local = |op: Op| op.access().is_some_and(|access| access.memory == Memory::Local);
    if !f.any_in(&order, is_local) {
        // All of it has been promoted to values, so the table can take its place.
        f.local_bytes = 0;
    }
    let threads_per_invocation = subgroup_size.map_or(1, |size| WARP_SIZE.div_ceil(size));
    // Written out, products share their peeks and their conversions. Without subgroups, peeks are too long for that.
    let are_few =
        subgroup_size.is_some_and(|size| count_terms(f, &order) / size.min(WARP_SIZE) <= MOST_UNROLLED_TERMS);
    let mut batch = Batch {
        math,
        has_subgroups: subgroup_size.is_some(),
        are_few,
        table_start: f.local_bytes.next_multiple_of(4),
        most_table_bytes: (MOST_TABLE_BYTES / threads_per_invocation).into(),
        ..Batch::default()
    };

    for block in order {
        let code = std::mem::take(&mut f.blocks[block].code);
        let exit = std::mem::take(&mut f.blocks[block].exit);
        let mut b = Builder::new(f, block);
        for value in code {
            batch.offer(&mut b, value);
        }
        batch.emit(&mut b);
        b.f.blocks[b.block].exit = exit;
    }
    f.resolve_aliases();
}

pub fn as_product(f: &Function, value: Value) -> Option<Product> {
    if let Op::Matrix(Matrix::Product(product)) = f.op(value) { Some(product) } else { None }
}

/// The multiplications in all products.
fn count_terms(f: &Function, blocks: &[Block]) -> u32 {
    let products = f.code_of(blocks).filter_map(|value| as_product(f, value));
    products.map(|product| product.size.map(u32::from).iter().product()).fold(0, u32::saturating_add)
}

/// Whether a product's result has the type of its addend, so that it can be another's.
fn keeps_sum_type(product: Product) -> bool {
    let [_, _, addend, result] = product.elements;
    addend == result
}

#[derive(Default)]
struct Batch {
    math: Math,
    has_subgroups: bool,
    /// Whether the kernel has few enough products to write them all out.
    are_few: bool,
    /// In local memory.
    table_start: u32,
    most_table_bytes: u64,
    members: Vec<Member>,
    /// The arithmetic on the members' results, which waits with them.
    dependents: Vec<Value>,
    /// The members and their dependents.
    waiting: EntitySet<Value>,
}

struct Member {
    value: Value,
    /// The instructions of the block that come before it.
    position: usize,
    /// The earlier member whose result it adds to.
    continues: Option<usize>,
}

impl Batch {
    /// Appends an instruction to the block, now or with the batch.
    fn offer(&mut self, b: &mut Builder, value: Value) {
        if let Some(product) = as_product(b.f, value) {
            return self.add(b, value, product);
        }
        let op = b.f.op(value);
        let depends = self.holds_any(b.f.args(value));
        // A peek needs its meeting to be the latest, so no product may move past one.
        if op.is_warp() || (depends && !op.is_pure()) {
            self.emit(b);
        } else if depends {
            self.waiting.insert(value);
            self.dependents.push(value);
            return;
        }
        b.f.blocks[b.block].code.push(value);
    }

    fn holds_any(&self, values: &[Value]) -> bool {
        values.iter().any(|&value| self.waiting.contains(value))
    }

    fn add(&mut self, b: &mut Builder, value: Value, product: Product) {
        let [left, right, addends] = product.operands(b.f.args(value));
        let is_result_of = |member: &Member| {
            let is_word =
                |(index, &addend)| b.f.op(addend) == Op::Extract(index) && b.f.args(addend) == [member.value];
            keeps_sum_type(product) && (0..).zip(addends).all(is_word)
        };
        let mut continues = self.members.iter().position(is_result_of);
        let is_same_kind =
            self.members.first().is_some_and(|first| as_product(b.f, first.value) == Some(product));
        let most_members = self.most_table_bytes / Table::new(product, self.table_start).row_bytes;
        let has_room = (self.members.len() as u64) < most_members;
        let needs_batch =
            self.holds_any(left) || self.holds_any(right) || (continues.is_none() && self.holds_any(addends));
        if !is_same_kind || !has_room || needs_batch {
            self.emit(b);
            continues = None;
        }
        self.members.push(Member { value, position: b.f.blocks[b.block].code.len(), continues });
        self.waiting.insert(value);
    }

    /// Appends the members and their dependents to the block, and leaves the batch empty.
    fn emit(&mut self, b: &mut Builder) {
        let members = std::mem::take(&mut self.members);
        let Some(first) = members.first() else { return };
        let product = as_product(b.f, first.value).expect("a member is a product");
        b.span = b.f.values[first.value].span;
        for member in &members {
            b.f.resolve_args(member.value);
        }
        let steps = if !self.has_subgroups {
            Steps::Rolled
        } else if has_long_steps(product, self.math) {
            Steps::RolledWithMeetings
        } else {
            Steps::Unrolled
        };
        let multiply = |b: &mut Builder, args: &[Value]| multiply(b, product, self.math, steps, args);
        let results = if members.len() == 1 || (steps == Steps::Unrolled && self.are_few) {
            one_by_one(b, product, &members, multiply)
        } else if members.len() <= MOST_SELECTED && keeps_sum_type(product) {
            with_selects(b, product, &members, multiply)
        } else {
            Table::new(product, self.table_start).multiply_all(b, &members, multiply)
        };

        for value in self.dependents.drain(..) {
            let owner = members.iter().position(|member| b.f.args(value) == [member.value]);
            match (b.f.op(value), owner) {
                (Op::Extract(index), Some(owner)) => b.f.alias(value, results[owner][usize::from(index)]),
                _ => b.f.blocks[b.block].code.push(value),
            }
        }
        self.waiting.clear();
    }
}

/// Gives each member's result.
fn one_by_one(
    b: &mut Builder,
    product: Product,
    members: &[Member],
    multiply: impl Fn(&mut Builder, &[Value]) -> Vec<Value>,
) -> Vec<Vec<Value>> {
    let mut results: Vec<Vec<Value>> = Vec::new();
    for member in members {
        let [left, right, addends] = product.operands(b.f.args(member.value));
        let addends = member.continues.map_or(addends, |earlier| &results[earlier]);
        let args = [left, right, addends].concat();
        results.push(multiply(b, &args));
    }
    results
}

/// The same in a loop, which carries a sum for each member: its own addend, and later its result.
fn with_selects(
    b: &mut Builder,
    product: Product,
    members: &[Member],
    multiply: impl Fn(&mut Builder, &[Value]) -> Vec<Value>,
) -> Vec<Vec<Value>> {
    let [.., result] = product.fragments();
    let words = result.words();
    let zero = b.word(0);
    let mut factors = Vec::new();
    let mut first_sums = Vec::new();
    for member in members {
        let [left, right, addends] = product.operands(b.f.args(member.value));
        factors.push([left, right].concat());
        first_sums
            .extend(addends.iter().map(|&addend| if member.continues.is_some() { zero } else { addend }));
    }

    let count = b.word(members.len() as u64);
    let last_sums = b.count_to(count, &first_sums, |b, number, sums| {
        b.emit(Op::KeepRolled, Type::Void, &[]);
        let sums: Vec<_> = sums.chunks(words).collect();
        let is_current: Vec<_> = (0..members.len() as u64).map(|member| b.eq(number, member)).collect();
        let operands = |index: usize| {
            let addends = sums[members[index].continues.unwrap_or(index)];
            [&factors[index], addends].concat()
        };
        let mut args = operands(0);
        for (index, &is_current) in is_current.iter().enumerate().skip(1) {
            args = select_each(b, is_current, &operands(index), &args);
        }
        let result = multiply(b, &args);
        let update = |(is_current, sum)| select_each(b, is_current, &result, sum);
        is_current.into_iter().zip(sums).flat_map(update).collect()
    });
    last_sums.chunks(words).map(<[Value]>::to_vec).collect()
}

pub fn select_each(
    b: &mut Builder,
    condition: Value,
    when_true: &[Value],
    when_false: &[Value],
) -> Vec<Value> {
    when_true.iter().zip(when_false).map(|(&x, &y)| b.select(condition, x, y)).collect()
}

/// Each member has a row: the words of A and B, a *link*, which is the address of the sum that it adds to, and a sum.
/// That is its own addend, if it has one, and later its result.
struct Table {
    product: Product,
    start: u32,
    link_offset: u64,
    sum_offset: u64,
    row_bytes: u64,
}

impl Table {
    fn new(product: Product, start: u32) -> Table {
        let [a, b, c, d] = product.fragments().map(|fragment| 4 * fragment.words() as u64);
        let link_offset = a + b;
        let sum_offset = link_offset + 4;
        Table { product, start, link_offset, sum_offset, row_bytes: sum_offset + c.max(d) }
    }

    fn row_address(&self, number: usize) -> u64 {
        u64::from(self.start) + number as u64 * self.row_bytes
    }

    /// A row is written where its product was, so that its operands need no registers meanwhile.
    fn write_rows(&self, b: &mut Builder, members: &[Member]) {
        let code = std::mem::take(&mut b.f.blocks[b.block].code);
        let mut copied = 0;
        for (number, member) in members.iter().enumerate() {
            b.f.blocks[b.block].code.extend(&code[copied..member.position]);
            copied = member.position;

            let link = b.word(self.row_address(member.continues.unwrap_or(number)) + self.sum_offset);
            let [left, right, addends] = self.product.operands(b.f.args(member.value));
            let own_addends = if member.continues.is_some() { &[] } else { addends };
            let words = [left, right, &[link], own_addends].concat();
            let address = b.word(self.row_address(number));
            write(b, address, &words);
        }
        b.f.blocks[b.block].code.extend(&code[copied..]);
    }

    /// Gives each member's result.
    fn multiply_all(
        &self,
        b: &mut Builder,
        members: &[Member],
        multiply: impl Fn(&mut Builder, &[Value]) -> Vec<Value>,
    ) -> Vec<Vec<Value>> {
        b.f.local_bytes = b.f.local_bytes.max(self.row_address(members.len()) as u32);
        self.write_rows(b, members);

        let [_, _, c, d] = self.product.fragments();
        let count = b.word(members.len() as u64);
        b.count_to(count, &[], |b, number, _| {
            b.emit(Op::KeepRolled, Type::Void, &[]);
            let offset = b.mul(number, self.row_bytes);
            let [factors_address, link_address, sum_address] = [0, self.link_offset, self.sum_offset]
                .map(|field| b.add(offset, self.row_address(0) + field));
            let factors = read(b, factors_address, self.link_offset as usize / 4);
            let link = read(b, link_address, 1)[0];
            let addends = read(b, link, c.words());
            let result = multiply(b, &[factors, addends].concat());
            write(b, sum_address, &result);
            Vec::new()
        });

        let result = |number| {
            let address = b.word(self.row_address(number) + self.sum_offset);
            read(b, address, d.words())
        };
        (0..members.len()).map(result).collect()
    }
}

fn local_word() -> Access {
    Access::new(Memory::Local, 4, Order::Weak)
}

fn read(b: &mut Builder, start: Value, words: usize) -> Vec<Value> {
    let word = |index: u64| {
        let address = b.add(start, 4 * index);
        b.load(local_word(), address)
    };
    (0..words as u64).map(word).collect()
}

fn write(b: &mut Builder, start: Value, words: &[Value]) {
    for (offset, &word) in (0_u64..).step_by(4).zip(words) {
        let address = b.add(start, offset);
        b.store(local_word(), address, &[word]);
    }
}
