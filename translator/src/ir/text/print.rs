//! Prints a function.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;

use super::spelling::Spelling;
use crate::analysis::Cfg;
use crate::description::Reserved;
use crate::ir::{Block, Cooperative, Edge, Exit, Function, Matrix, Op, Type, Value};

/// Numbers nearer to zero than this, on either side, are decimal.
const SMALL: u64 = 4096;

/// A function with a name for each block and value. They are numbered in order, so the text does not depend on what
/// passes have made and dropped.
pub struct Listing<'a> {
    f: &'a Function,
    order: Vec<Block>,
    pub blocks: SecondaryMap<Block, String>,
    pub values: SecondaryMap<Value, String>,
}

impl<'a> Listing<'a> {
    pub fn new(f: &'a Function) -> Self {
        let order = Cfg::new(f).order;
        let mut blocks = SecondaryMap::new();
        for (number, &block) in order.iter().enumerate() {
            blocks[block] = format!("block{number}");
        }
        let mut values = SecondaryMap::with_default("undefined".to_owned());
        let defined = order.iter().flat_map(|&block| f.defined_in(block));
        for (number, value) in defined.filter(|&value| f.ty(value) != Type::Void).enumerate() {
            values[value] = format!("v{number}");
        }
        Listing { f, order, blocks, values }
    }

    pub fn instruction(&self, value: Value) -> String {
        let mut text = self.f.op(value).to_string();
        if !self.f.args(value).is_empty() {
            text = format!("{text} {}", self.operands(self.f.args(value)));
        }
        if self.f.ty(value) == Type::Void { text } else { format!("{} = {text}", self.definition(value)) }
    }

    fn definition(&self, value: Value) -> String {
        format!("{}: {}", self.values[value], self.f.ty(value))
    }

    fn operands(&self, values: &[Value]) -> String {
        let operands: Vec<_> = values.iter().map(|&value| self.operand(value)).collect();
        operands.join(", ")
    }

    fn operand(&self, value: Value) -> String {
        let ty = self.f.ty(value);
        let (text, usual_type) = match self.f.op(value) {
            Op::Const(bits) if ty == Type::Bool => return (bits != 0).to_string(),
            Op::Const(bits) => (number(bits, ty), Type::I32),
            Op::Input(input) => (format!("%{}", input.spelled()), input.usual_type()),
            _ => return self.values[value].clone(),
        };
        if ty == usual_type { text } else { format!("{text}:{ty}") }
    }

    fn edge(&self, edge: &Edge) -> String {
        with_list(&self.blocks[edge.target], &self.operands(&edge.args))
    }

    fn exit(&self, exit: &Exit) -> String {
        match exit {
            Exit::Jump(edge) => format!("jump {}", self.edge(edge)),
            Exit::Branch(condition, [when_true, when_false]) => {
                format!(
                    "branch {}, {}, {}",
                    self.operand(*condition),
                    self.edge(when_true),
                    self.edge(when_false)
                )
            }
            Exit::Return => "return".to_owned(),
        }
    }

    fn write_directives(&self, out: &mut Formatter) -> fmt::Result {
        let Function { block, cluster, small_grid, local_bytes, control, .. } = *self.f;
        let Reserved { bytes, bytes_per_warp, in_scratch, .. } = control;
        if let Some([x, y, z]) = block {
            writeln!(out, ".block {x}, {y}, {z}")?;
        }
        if let Some([x, y, z]) = cluster {
            writeln!(out, ".cluster {x}, {y}, {z}")?;
        }
        if small_grid {
            writeln!(out, ".small_grid")?;
        }
        let sizes = [
            ("local_bytes", local_bytes),
            ("control_bytes", bytes),
            ("control_bytes_per_warp", bytes_per_warp),
        ];
        for (name, size) in sizes {
            if size != 0 {
                writeln!(out, ".{name} {size}")?;
            }
        }
        if in_scratch {
            writeln!(out, ".control_in_scratch")?;
        }
        Ok(())
    }
}

fn number(bits: u64, ty: Type) -> String {
    let negated = bits.wrapping_neg() & ty.all_ones();
    if bits < SMALL {
        bits.to_string()
    } else if negated < SMALL {
        format!("-{negated}")
    } else {
        format!("{bits:#x}")
    }
}

fn with_list(name: &str, list: &str) -> String {
    if list.is_empty() { name.to_owned() } else { format!("{name}({list})") }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.write_directives(out)?;
        for &block in &self.order {
            let data = &self.f.blocks[block];
            let parameters: Vec<_> = data.parameters.iter().map(|&value| self.definition(value)).collect();
            writeln!(out, "{}:", with_list(&self.blocks[block], &parameters.join(", ")))?;
            for &value in &data.code {
                writeln!(out, "    {}", self.instruction(value))?;
            }
            writeln!(out, "    {}", self.exit(&data.exit))?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        Listing::new(self).fmt(out)
    }
}

/// For messages.
macro_rules! display_as_spelled {
    ($($ty:ty),*) => {$(
        impl Display for $ty {
            fn fmt(&self, out: &mut Formatter) -> fmt::Result {
                out.write_str(&self.spelled())
            }
        }
    )*};
}
display_as_spelled!(Type, Op, Matrix, Cooperative);
