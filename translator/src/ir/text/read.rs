//! Reads a function. It checks the syntax and the names; whether the code makes sense is for the verifier to say.

use rustc_hash::FxHashMap;

use super::spelling::Spelling;
use crate::diagnostic::Span;
use crate::ir::{Block, Edge, Exit, Function, Input, Op, Type, Value, Values};

type Result<T> = std::result::Result<T, String>;

pub struct Parsed<'t> {
    /// The span of a value is that of its name in the text. Block 0 is not used.
    pub function: Function,
    pub blocks: FxHashMap<&'t str, Block>,
}

pub fn read(text: &str) -> Result<Parsed<'_>> {
    let mut reader = Reader {
        text,
        f: Function::new(),
        blocks: FxHashMap::default(),
        values: FxHashMap::default(),
        open_block: None,
    };
    let in_line = |index: usize, line: &str, error| format!("line {}, `{}`: {error}", index + 1, line.trim());

    // A name may be used above its definition, so operands wait until all lines have been seen.
    let mut waiting = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let uses = reader.define(line).map_err(|error| in_line(index, line, error))?;
        waiting.extend(uses.map(|uses| (index, line, uses)));
    }
    if reader.open_block.is_some() || reader.blocks.is_empty() {
        return Err("the text must end in `jump`, `branch` or `return`".to_owned());
    }
    for (index, line, uses) in waiting {
        reader.resolve(uses).map_err(|error| in_line(index, line, error))?;
    }
    Ok(Parsed { function: reader.f, blocks: reader.blocks })
}

/// The part of a line that names other things.
enum Uses<'t> {
    Arguments(Value, &'t str),
    Exit { block: Block, keyword: &'t str, operands: &'t str },
}

struct Reader<'t> {
    text: &'t str,
    f: Function,
    blocks: FxHashMap<&'t str, Block>,
    values: FxHashMap<&'t str, Value>,
    /// The block whose label has been read, and whose exit has not.
    open_block: Option<Block>,
}

impl<'t> Reader<'t> {
    fn define(&mut self, line: &'t str) -> Result<Option<Uses<'t>>> {
        let line = line.split_once("//").map_or(line, |(code, _comment)| code).trim();
        if line.is_empty() {
            Ok(None)
        } else if let Some(directive) = line.strip_prefix('.') {
            self.directive(directive).map(|()| None)
        } else if let Some(label) = line.strip_suffix(':') {
            self.label(label).map(|()| None)
        } else {
            self.instruction(line).map(Some)
        }
    }

    fn directive(&mut self, line: &str) -> Result<()> {
        let (name, operands) = first_word(line);
        let parse = |number: &str| number.parse().map_err(|_| format!("`{number}` is not a size"));
        let sizes: Vec<u32> = list(operands).into_iter().map(parse).collect::<Result<_>>()?;
        match (name, &sizes[..]) {
            ("block", &[x, y, z]) => self.f.block = Some([x, y, z]),
            ("cluster", &[x, y, z]) => self.f.cluster = Some([x, y, z]),
            ("small_grid", []) => self.f.small_grid = true,
            ("local_bytes", &[bytes]) => self.f.local_bytes = bytes,
            ("control_bytes", &[bytes]) => self.f.control.bytes = bytes,
            ("control_bytes_per_warp", &[bytes]) => self.f.control.bytes_per_warp = bytes,
            ("control_in_scratch", []) => self.f.control.in_scratch = true,
            _ => return Err("there is no such directive".to_owned()),
        }
        Ok(())
    }

    fn label(&mut self, label: &'t str) -> Result<()> {
        let (name, parameters) = name_and_list(label);
        let block = self.f.new_block();
        if self.blocks.is_empty() {
            self.f.entry = block;
        }
        if self.blocks.insert(name, block).is_some() {
            return Err(format!("`{name}` is defined twice"));
        }
        if self.open_block.replace(block).is_some() {
            return Err("the block above has no exit".to_owned());
        }
        for parameter in parameters {
            let value = self.named_value(parameter, Op::Parameter)?;
            self.f.blocks[block].parameters.push(value);
        }
        Ok(())
    }

    fn instruction(&mut self, line: &'t str) -> Result<Uses<'t>> {
        let block = self.open_block.ok_or("this is in no block")?;
        let (result, operation) = match line.split_once('=') {
            Some((result, operation)) => (Some(result), operation),
            None => (None, line),
        };
        let (keyword, operands) = first_word(operation);
        if result.is_none() && matches!(keyword, "jump" | "branch" | "return") {
            self.open_block = None;
            return Ok(Uses::Exit { block, keyword, operands });
        }
        let op = spelled(keyword, "operation")?;
        let value = match result {
            Some(result) => self.named_value(result, op)?,
            None => self.f.new_value(op, Type::Void, &[]),
        };
        self.f.blocks[block].code.push(value);
        Ok(Uses::Arguments(value, operands))
    }

    /// Takes `name: type`.
    fn named_value(&mut self, definition: &'t str, op: Op) -> Result<Value> {
        let (name, ty) = definition.split_once(':').ok_or("a value needs a type")?;
        let name = name.trim();
        let value = self.f.new_value(op, spelled(ty.trim(), "type")?, &[]);
        let start = name.as_ptr().addr() - self.text.as_ptr().addr();
        self.f.values[value].span = Span { start: start as u32, end: (start + name.len()) as u32 };
        match self.values.insert(name, value) {
            Some(_) => Err(format!("`{name}` is defined twice")),
            None => Ok(value),
        }
    }

    fn resolve(&mut self, uses: Uses) -> Result<()> {
        match uses {
            Uses::Arguments(value, operands) => {
                self.f.values[value].args = self.operands(&list(operands))?;
                self.declare_variable(value);
            }
            Uses::Exit { block, keyword, operands } => {
                self.f.blocks[block].exit = match (keyword, &list(operands)[..]) {
                    ("jump", [edge]) => Exit::Jump(self.edge(edge)?),
                    ("branch", [condition, when_true, when_false]) => Exit::Branch(
                        self.operand(condition)?,
                        [self.edge(when_true)?, self.edge(when_false)?],
                    ),
                    ("return", []) => Exit::Return,
                    _ => return Err(format!("`{keyword}` has the wrong number of operands")),
                };
            }
        }
        Ok(())
    }

    /// A variable has the type with which it is used.
    fn declare_variable(&mut self, access: Value) {
        let (variable, ty) = match (self.f.op(access), self.f.args(access)) {
            (Op::Get(variable), _) => (variable, self.f.ty(access)),
            (Op::Set(variable), &[stored]) => (variable, self.f.ty(stored)),
            _ => return,
        };
        while !self.f.variables.is_valid(variable) {
            self.f.variables.push(Type::Void);
        }
        self.f.variables[variable] = ty;
    }

    fn edge(&mut self, text: &str) -> Result<Edge> {
        let (name, args) = name_and_list(text);
        let target = *self.blocks.get(name).ok_or(format!("there is no block `{name}`"))?;
        Ok(Edge { target, args: self.operands(&args)? })
    }

    fn operands(&mut self, operands: &[&str]) -> Result<Values> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    fn operand(&mut self, text: &str) -> Result<Value> {
        let (text, ty) = match text.split_once(':') {
            Some((text, ty)) => (text, Some(spelled(ty, "type")?)),
            None => (text, None),
        };
        if let Some(input) = text.strip_prefix('%') {
            let input: Input = spelled(input, "input")?;
            Ok(self.f.floating(Op::Input(input), ty.unwrap_or(input.usual_type())))
        } else if let Ok(holds) = text.parse::<bool>() {
            Ok(self.f.constant(Type::Bool, holds.into()))
        } else if let Some(bits) = number(text) {
            Ok(self.f.constant(ty.unwrap_or(Type::I32), bits))
        } else {
            self.values.get(text).copied().ok_or(format!("there is no value `{text}`"))
        }
    }
}

fn spelled<T: Spelling>(text: &str, kind: &str) -> Result<T> {
    T::from_spelling(text).ok_or(format!("there is no {kind} `{text}`"))
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok().map(i64::cast_unsigned),
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(' ').unwrap_or((text, ""))
}

/// Takes `name` or `name(a, b)`.
fn name_and_list(text: &str) -> (&str, Vec<&str>) {
    match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        Some((name, items)) => (name, list(items)),
        None => (text, Vec::new()),
    }
}

/// Splits at the commas that are not in parentheses.
fn list(text: &str) -> Vec<&str> {
    let mut is_inside = false;
    let separates = |letter| {
        is_inside = (is_inside || letter == '(') && letter != ')';
        letter == ',' && !is_inside
    };
    text.split(separates).map(str::trim).filter(|item| !item.is_empty()).collect()
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, message) in [
        ("a:\n x: i32 = sum 1, 2\n return", "line 2, `x: i32 = sum 1, 2`: there is no operation `sum`"),
        ("a:\n x: i32 = add.signed 1, 2\n return", "there is no operation `add.signed`"),
        ("a:\n x: i32 = add y, 2\n return", "there is no value `y`"),
        ("a:\n x = add 1, 2\n return", "a value needs a type"),
        ("a:\n x: i32 = not 1\n x: i32 = not 2\n return", "line 3, `x: i32 = not 2`: `x` is defined twice"),
        ("a:\n jump b", "there is no block `b`"),
        ("a:\nb:\n return", "the block above has no exit"),
        ("a:\n return\n barrier 0", "this is in no block"),
        ("a:\n barrier 0", "must end in"),
        (".block 64\na:\n return", "there is no such directive"),
    ] {
        let error = read(text).err().unwrap_or_default();
        assert!(error.contains(message), "{text}\ngives: {error}");
    }
}
