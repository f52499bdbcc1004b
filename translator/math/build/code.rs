//! The instructions of a function, as they are emitted.

use std::collections::HashSet;

use crate::value::{Operand, Scalar, Type};

pub enum Line {
    /// An instruction that does nothing but compute its result.
    Compute { opcode: String, result: Scalar, sources: Vec<Scalar> },
    /// An access, a branch or a label, and the operand that its text reads.
    Effect(String, Option<Scalar>),
}

#[derive(Default)]
pub struct Code {
    pub lines: Vec<Line>,
    /// The registers and labels so far.
    names: usize,
}

impl Line {
    pub fn copy(result: Scalar, source: Scalar) -> Line {
        let sources = vec![source.with_type(result.ty)];
        Line::Compute { opcode: format!("mov.{}", result.ty.name()), result, sources }
    }

    fn sources(&self) -> &[Scalar] {
        match self {
            Line::Compute { sources, .. } => sources,
            Line::Effect(_, source) => source.as_slice(),
        }
    }
}

impl Code {
    pub fn register(&mut self, ty: Type) -> Scalar {
        self.names += 1;
        Scalar {
            ty: if ty == Type::Literal { Type::I32 } else { ty },
            operand: Operand::Register(self.names),
        }
    }

    pub fn label(&mut self) -> String {
        self.names += 1;
        format!("L{}", self.names)
    }

    pub fn compute(&mut self, opcode: String, ty: Type, sources: &[Scalar]) -> Scalar {
        let result = self.register(ty);
        self.lines.push(Line::Compute { opcode, result, sources: sources.to_vec() });
        result
    }

    /// The value that a scalar has now, in a new register.
    pub fn copy(&mut self, source: Scalar) -> Scalar {
        let result = self.register(source.ty);
        self.lines.push(Line::copy(result, source));
        result
    }

    pub fn place(&mut self, label: &str) {
        self.lines.push(Line::Effect(format!("{label}:"), None));
    }

    pub fn jump(&mut self, label: &str) {
        self.lines.push(Line::Effect(format!("bra {label};"), None));
    }

    pub fn jump_unless(&mut self, condition: Scalar, label: &str) {
        self.lines.push(Line::Effect(format!("@!{condition} bra {label};"), Some(condition)));
    }

    pub fn store(&mut self, pointer: &str, value: Scalar) {
        self.lines.push(Line::Effect(format!("st.{} [{pointer}], {value};", value.ty.name()), Some(value)));
    }

    pub fn load(&mut self, pointer: &str, ty: Type, index: Scalar) -> Scalar {
        let result = self.register(ty);
        let bytes = ty.bits() / 8;
        let text = format!(
            "cvt.uPOINTER.u32 %at, {index}; mad.lo.uPOINTER %at, %at, {bytes}, {pointer}; ld.{} {result}, [%at];",
            ty.name()
        );
        self.lines.push(Line::Effect(text, Some(index)));
        result
    }

    /// The function's body. The caller of a helper often wants only a part of what that computes.
    pub fn finish(mut self) -> String {
        while self.remove_unread() {}
        let count = self.names + 1;
        let mut text = format!(".reg .pred %p<{count}>; .reg .b32 %r<{count}>; .reg .b64 %w<{count}>;\n");
        text += ".reg .bPOINTER %at;\n";
        for line in &self.lines {
            text += &match line {
                Line::Compute { opcode, result, sources } => {
                    let sources: String = sources.iter().map(|source| format!(",{source}")).collect();
                    format!("{opcode} {result}{sources};\n")
                }
                Line::Effect(text, _) => format!("{text}\n"),
            };
        }
        text
    }

    /// Tells whether there was any such instruction.
    fn remove_unread(&mut self) -> bool {
        let read: HashSet<_> =
            self.lines.iter().flat_map(Line::sources).map(|source| source.operand).collect();
        let before = self.lines.len();
        self.lines.retain(|line| match line {
            Line::Compute { result, .. } => {
                matches!(result.operand, Operand::Named(_)) || read.contains(&result.operand)
            }
            Line::Effect(..) => true,
        });
        self.lines.len() < before
    }
}
