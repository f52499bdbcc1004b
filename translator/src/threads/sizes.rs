//! How large a kernel may be for packing, which copies its code for each slot. Drivers are slow to compile large code.

use crate::Math;
use crate::analysis::Cfg;
use crate::ir::{FloatOp, Function, Op};
use crate::ptx::Format;

#[derive(Clone, Copy)]
pub enum Limit {
    /// For a kernel without warp instructions, which gains little.
    Plain,
    /// Past this, packing is the second choice.
    Preferred,
    /// Past this, it has to be asked for.
    Bearable,
}

impl Limit {
    pub fn allows(self, f: &Function, slots: usize, math: Math) -> bool {
        let (most_instructions, weighs_floats) = match self {
            Limit::Plain => (3_000, true),
            Limit::Preferred => (20_000, math == Math::Exact),
            Limit::Bearable => (100_000, false),
        };
        let size_of = |value| if weighs_floats { weight(f.op(value), math) } else { 1 };
        let size: usize = f.code_of(&Cfg::new(f).order).map(size_of).sum();
        size * slots <= most_instructions
    }
}

/// Roughly how much an instruction may grow when its arithmetic is legalised.
fn weight(op: Op, math: Math) -> usize {
    let Op::Float(float) = op else { return 1 };
    let is_long = matches!(float.op, FloatOp::Divide | FloatOp::Sqrt | FloatOp::Approx(_));
    match math {
        _ if is_long || float.format != Format::F32 => 20,
        Math::Fast => 2,
        _ => 7,
    }
}
