//! A kernel that is being written: its declarations and its control flow.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;

use super::{Type, Value};

#[derive(Default)]
pub struct Writer {
    parameters: RefCell<Vec<Declaration>>,
    /// How many there are of each type.
    registers: RefCell<BTreeMap<&'static str, u32>>,
    labels: Cell<u32>,
    body: RefCell<String>,
}

struct Declaration {
    name: &'static str,
    ty: Type,
}

/// A parameter of the kernel. It gets its type when it is read.
#[derive(Clone, Copy)]
pub struct Parameter<'w> {
    writer: &'w Writer,
    index: usize,
}

impl<'w> Parameter<'w> {
    pub fn read(self, ty: Type) -> Value<'w> {
        let declaration = &mut self.writer.parameters.borrow_mut()[self.index];
        declaration.ty = ty;
        self.writer.compute(ty, format!("ld.param.{}", ty.in_memory()), format!("[{}]", declaration.name))
    }
}

#[derive(Clone, Copy)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    fn letter(self) -> char {
        match self {
            Axis::X => 'x',
            Axis::Y => 'y',
            Axis::Z => 'z',
        }
    }
}

impl Writer {
    /// The module, whose one kernel has blocks of so many threads.
    pub fn finish(self, name: &str, threads: u32) -> String {
        let parameter = |it: &Declaration| format!("  .param .{} {}", it.ty.in_memory(), it.name);
        let parameters = Vec::from_iter(self.parameters.borrow().iter().map(parameter)).join(",\n");
        let registers = |(ty, count)| format!("  .reg .{ty} %{ty}_<{count}>;\n");
        let registers = String::from_iter(self.registers.take().into_iter().map(registers));
        let body = self.body.take();
        format!(
            ".version 7.1\n.target sm_80\n.address_size 64\n\n\
             .visible .entry {name}(\n{parameters}\n)\n.reqntid {threads}, 1, 1\n{{\n{registers}{body}  ret;\n}}\n"
        )
    }

    pub fn parameter(&self, name: &'static str) -> Parameter<'_> {
        let mut parameters = self.parameters.borrow_mut();
        parameters.push(Declaration { name, ty: Type::U32 });
        Parameter { writer: self, index: parameters.len() - 1 }
    }

    /// Declares shared memory, and gives its address.
    pub fn shared(&self, name: &str, bytes: u32) -> Value<'_> {
        self.statement(format!(".shared .align 32 .b8 {name}[{bytes}]"));
        self.compute(Type::U32, "mov.u32", name)
    }

    /// The thread's index in its block.
    pub fn thread(&self) -> Value<'_> {
        self.compute(Type::U32, "mov.u32", "%tid.x")
    }

    /// The block's index in the grid.
    pub fn block(&self, axis: Axis) -> Value<'_> {
        self.compute(Type::U32, "mov.u32", format!("%ctaid.{}", axis.letter()))
    }

    /// The size of the grid.
    pub fn blocks(&self, axis: Axis) -> Value<'_> {
        self.compute(Type::U32, "mov.u32", format!("%nctaid.{}", axis.letter()))
    }

    /// A new register that holds these bits.
    pub fn bits(&self, ty: Type, bits: u64) -> Value<'_> {
        let literal = match ty {
            Type::F32 => format!("0f{bits:08x}"),
            Type::F64 => format!("0d{bits:016x}"),
            _ => bits.to_string(),
        };
        self.compute(ty, format!("mov.{}", ty.in_register()), literal)
    }

    pub fn zero(&self, ty: Type) -> Value<'_> {
        self.bits(ty, 0)
    }

    pub fn zeros(&self, ty: Type, count: u32) -> Vec<Value<'_>> {
        (0..count).map(|_| self.zero(ty)).collect()
    }

    pub fn barrier(&self) {
        self.statement("bar.sync 0");
    }

    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        let end = self.label();
        self.statement(format!("@!{condition} bra {end}"));
        body();
        self.place(&end);
    }

    /// For a condition that a specialised kernel need not test.
    pub fn when_any(&self, condition: Option<Value>, body: impl FnOnce()) {
        match condition {
            Some(condition) => self.when(condition, body),
            None => body(),
        }
    }

    /// `for (index = start; index < end; index += step)`, which drivers are asked not to unroll.
    pub fn repeat<'w>(
        &'w self,
        start: Value<'w>,
        end: Value<'w>,
        step: Value<'w>,
        body: impl FnOnce(Value<'w>),
    ) {
        let index = start.copy();
        let head = self.label();
        self.place(&head);
        self.statement(".pragma \"nounroll\"");
        self.when(index.lt(end), || {
            body(index);
            index.set(index + step);
            self.statement(format!("bra {head}"));
        });
    }

    /// An instruction with one result.
    pub fn compute(&self, ty: Type, opcode: impl Display, operands: impl Display) -> Value<'_> {
        let result = self.register(ty);
        self.statement(format!("{opcode} {result}, {operands}"));
        result
    }

    pub fn register(&self, ty: Type) -> Value<'_> {
        let mut registers = self.registers.borrow_mut();
        let count = registers.entry(ty.in_register()).or_default();
        *count += 1;
        Value { writer: self, ty, number: *count - 1 }
    }

    pub fn statement(&self, text: impl Display) {
        *self.body.borrow_mut() += &format!("  {text};\n");
    }

    fn label(&self) -> String {
        format!("$L{}", self.labels.replace(self.labels.get() + 1))
    }

    fn place(&self, label: &str) {
        *self.body.borrow_mut() += &format!("{label}:\n");
    }
}
