//! The IR as text, for people.

use std::fmt::{self, Display, Formatter};

use super::*;
use crate::analysis::Cfg;
use crate::ptx::{Keyword, Order, Rounding};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for block in Cfg::new(self).order {
            let data = &self.blocks[block];
            let parameters = data.parameters.iter().map(|&value| format!("{value}: {}", self.ty(value)));
            writeln!(out, "{block}{}:", in_parentheses(parameters))?;
            for &value in &data.code {
                writeln!(out, "    {}", self.show_instruction(value))?;
            }
            let edge = |edge: &Edge| format!("{}{}", edge.target, in_parentheses(self.show_all(&edge.args)));
            match &data.exit {
                Exit::Jump(to) => writeln!(out, "    jump {}", edge(to))?,
                Exit::Branch(condition, [a, b]) => {
                    writeln!(out, "    branch {}, {}, {}", self.show(*condition), edge(a), edge(b))?;
                }
                Exit::Return => writeln!(out, "    return")?,
            }
        }
        Ok(())
    }
}

impl Function {
    pub(super) fn show_instruction(&self, value: Value) -> String {
        let args: Vec<_> = self.show_all(self.args(value)).collect();
        match self.ty(value) {
            Type::Void => format!("{} {}", self.op(value), args.join(", ")),
            ty => format!("{value}: {ty} = {} {}", self.op(value), args.join(", ")),
        }
    }

    fn show_all(&self, values: &[Value]) -> impl Iterator<Item = String> {
        values.iter().map(|&value| self.show(value))
    }

    fn show(&self, value: Value) -> String {
        if self.op(value).is_floating() { self.op(value).to_string() } else { value.to_string() }
    }
}

fn in_parentheses(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) }
}

/// A variant's debug form as a dotted name: `Less { signed: true }` is `less.signed`.
fn dotted(variant: impl fmt::Debug) -> String {
    let text = format!("{variant:?}").to_lowercase();
    let parts = text.split(['{', '}', '(', ')', ',']).map(str::trim);
    let kept = parts.filter(|part| !part.is_empty() && !part.ends_with(": false"));
    kept.map(|part| part.trim_end_matches(": true").replace(": ", "_")).collect::<Vec<_>>().join(".")
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Type::Matrix(matrix) => write!(out, "matrix.{matrix}"),
            other => out.write_str(&dotted(other)),
        }
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match *self {
            Op::Const(small @ ..4096) => write!(out, "{small}"),
            Op::Const(bits) => write!(out, "{bits:#x}"),
            Op::Input(input) => write!(out, "%{}", dotted(input)),
            Op::Unary(op) => out.write_str(&dotted(op)),
            Op::Binary(op) => out.write_str(&dotted(op)),
            Op::Compare(op) => out.write_str(&dotted(op)),
            Op::Float(float) => write!(out, "float.{float}"),
            Op::Native(float) => write!(out, "native.{float}"),
            Op::Call(routine) => write!(out, "call.{}", routine.name()),
            Op::Load(access) => write!(out, "load.{access}"),
            Op::Store(access) => write!(out, "store.{access}"),
            Op::Atomic(op, access) => write!(out, "atomic.{}.{access}", dotted(op)),
            Op::Matrix(op) => write!(out, "matrix.{op}"),
            Op::Cooperative(op) => write!(out, "cooperative.{op}"),
            other => out.write_str(&dotted(other)),
        }
    }
}

impl Display for Float {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}.{}", dotted(self.op), dotted(self.format))?;
        let flags = [
            (self.packed, "x2"),
            (self.rounding != Rounding::Nearest, self.rounding.name()),
            (self.sticky, "odd"),
            (self.flush, "ftz"),
            (self.loose, "loose"),
        ];
        flags.iter().filter(|flag| flag.0).try_for_each(|flag| write!(out, ".{}", flag.1))
    }
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}.b{}", dotted(self.memory), 8 * self.bytes)?;
        if self.count > 1 {
            write!(out, "x{}", self.count)?;
        }
        match self.order {
            Order::Weak => Ok(()),
            Order::ReadOnly => write!(out, ".nc"),
            order => write!(out, ".{}.{}", order.name(), self.scope.name()),
        }
    }
}
