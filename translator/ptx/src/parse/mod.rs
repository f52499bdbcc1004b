//! The grammar of a module.
//!
//! The parser recovers at the next statement and keeps each error with the function that holds it, so that
//! one broken kernel does not cost the others. Only a missing or broken header, or a preprocessor
//! directive that could change any later line, costs the whole module.

mod arguments;
mod body;
mod cursor;
mod declaration;
mod expression;
mod function;
mod helpers;
mod initialiser;
mod library;
mod linkage;
mod operand;
mod scope;

use super::lexer::Kind;
use super::{FunctionId, Header, Module, Op, SourceKind, Space};
use crate::diagnostic::{DiagnosticKind, Problem, Result};
pub(super) use body::LabelMention;
use cursor::Cursor;
use helpers::Helpers;
use linkage::Exports;
pub(super) use operand::{Operand, OperandKind};
use ptxvk_abi::limits;
pub(super) use scope::Registers;
use scope::Scopes;

struct Parser<'a> {
    cursor: Cursor<'a>,
    scopes: Scopes<'a>,
    module: Module,
    exports: Exports<'a>,
    /// The function that is being read.
    current: Option<FunctionId>,
    /// The function whose `}` was the last thing read.
    just_closed: Option<FunctionId>,
    initialised_bytes: u64,
    /// How many variables `name<N>` has declared.
    numbered_names: u64,
    helpers: Helpers,
}

/// Reads and links the modules that end at these places in the text, with a byte after each.
pub fn parse(text: &str, ends: &[usize]) -> Result<Module> {
    let mut parser = Parser::new("", Module::default())?;
    let mut headers = Vec::new();
    for (start, &end) in [0].into_iter().chain(ends.iter().map(|end| end + 1)).zip(ends) {
        parser.cursor = Cursor::new(&text[..end], start)?;
        parser.scopes = Scopes::default();
        parser.exports.text_start = start as u32;
        parser.module.header = Header::default();
        parser.header()?;
        parser.statements();
        headers.push(parser.module.header);
    }
    let mut module = parser.module;
    module.conflict = parser.exports.conflict;
    if module.functions.values().filter(|function| function.is_kernel).count() > limits::KERNELS {
        return Err(Problem::limit(None, format!("the module has more than {} kernels", limits::KERNELS)));
    }
    module.header = headers.into_iter().min_by_key(|header| header.architecture).unwrap_or_default();
    if module.address_bits == 0 {
        module.address_bits = infer_address_bits(&module, &parser.helpers);
    }
    arguments::size_open_arrays(&mut module);
    super::contract::contract(&mut module);
    library::link(module, text.len())
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, module: Module) -> Result<Self> {
        Ok(Parser {
            cursor: Cursor::new(text, 0)?,
            scopes: Scopes::default(),
            module,
            exports: Exports::default(),
            current: None,
            just_closed: None,
            initialised_bytes: 0,
            numbered_names: 0,
            helpers: Helpers::default(),
        })
    }

    fn header(&mut self) -> Result<()> {
        while self.skip_annotation() {}
        let cursor = &mut self.cursor;
        let first = cursor.position;
        let start = cursor.span();
        while cursor.peek() != ".version" {
            if cursor.at_end() || cursor.at_function() {
                let place = (start.start > 0 && !self.module.functions.is_empty()).then_some(start);
                let problem = Problem::invalid(place, "no `.version` directive starts the text");
                return Err(problem.help("PTX begins with lines such as `.version 7.0` and `.target sm_70`"));
            }
            cursor.advance();
        }
        if cursor.position > first {
            self.module
                .problems
                .push(Problem::warning(cursor.since(start), "ignoring text before `.version`"));
        }

        cursor.advance();
        let header = &mut self.module.header;
        let version =
            cursor.peek().split_once('.').and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
        header.version = version.ok_or_else(|| cursor.unexpected("a version such as 7.0"))?;
        if !(1..=9).contains(&header.version.0) {
            return Err(Problem::unsupported(cursor.span(), format_args!("PTX version {}", cursor.peek())));
        }
        cursor.advance();
        while self.skip_annotation() {}
        self.target()?;
        if self.cursor.eat(".address_size") {
            let bits = match self.cursor.peek() {
                "32" => 32,
                "64" => 64,
                _ => return Err(self.cursor.unexpected("32 or 64")),
            };
            if ![0, bits].contains(&std::mem::replace(&mut self.module.address_bits, bits)) {
                return Err(Problem::invalid(
                    self.cursor.span(),
                    "modules that are linked must have one address size",
                ));
            }
            self.cursor.advance();
        }
        Ok(())
    }

    fn target(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let header = &mut self.module.header;
        let start = cursor.span();
        cursor.expect(".target")?;
        loop {
            let span = cursor.span();
            match cursor.name()? {
                "texmode_independent" => header.independent_textures = true,
                "map_f64_to_f32" => header.map_f64_to_f32 = true,
                "texmode_unified" | "debug" => {}
                name => {
                    let number = name.strip_prefix("sm_").or(name.strip_prefix("compute_"));
                    let number =
                        number.and_then(|number| number.trim_end_matches(['a', 'f']).parse::<u32>().ok());
                    let number =
                        number.ok_or_else(|| Problem::invalid(span, format!("unknown target `{name}`")))?;
                    header.architecture = header.architecture.max(number);
                }
            }
            if !cursor.eat(",") {
                break;
            }
        }
        if header.architecture == 0 {
            return Err(Problem::invalid(
                cursor.since(start),
                "`.target` names no architecture, such as `sm_70`",
            ));
        }
        Ok(())
    }

    fn statements(&mut self) {
        while !self.cursor.at_end() {
            let start = self.cursor.position;
            let Err(problem) = self.statement() else { continue };
            report(&mut self.module.problems, problem);
            self.cursor.position = start;
            self.cursor.advance();
            // Whatever follows up to the next directive is more of the same.
            self.cursor.skip_statement();
            while !matches!(self.cursor.kind(), Kind::Dotted | Kind::End) {
                self.cursor.advance();
            }
        }
    }

    fn statement(&mut self) -> Result<()> {
        if self.skip_annotation() || self.cursor.eat(";") {
            return Ok(());
        }
        let just_closed = self.just_closed.take();
        if self.cursor.kind() != Kind::Dotted {
            return self.stray_text(just_closed);
        }
        match self.cursor.peek() {
            ".section" => return self.skip_section(),
            ".nv_intermediate_source_section" => return self.skip_embedded_source(),
            ".target" => return self.target(),
            ".alias" => return self.alias(),
            _ => {}
        }
        let linkage = self.linkage();
        if self.cursor.at_function() { self.function(linkage) } else { self.declaration(linkage).map(drop) }
    }

    /// Bytes that a cache or a C string left after the module are dropped. Anything that looks like code is
    /// an error, which the function before it shares: a `}` too many may have cut that short.
    fn stray_text(&mut self, just_closed: Option<FunctionId>) -> Result<()> {
        let cursor = &mut self.cursor;
        let start = cursor.span();
        let problem = cursor.unexpected("a declaration or a function");
        // A comment that is never closed may have swallowed kernels.
        let is_code = |cursor: &Cursor| {
            cursor.at_function()
                || cursor.kind() == Kind::UnclosedComment
                || matches!(cursor.peek(), ";" | "}")
        };
        while !cursor.at_end() && !is_code(cursor) {
            cursor.advance();
        }
        if cursor.at_end() {
            self.module
                .problems
                .push(Problem::warning(cursor.since(start), "ignoring text after the module"));
            return Ok(());
        }
        if let Some(function) = just_closed.filter(|_| cursor.kind() == Kind::Symbol) {
            let cut_short = problem.clone().help("is there a `}` too many in the function before this?");
            report(&mut self.module.functions[function].errors, cut_short);
        }
        Err(problem)
    }

    /// Skips a line marker, a pragma or a line of debugging data, none of which affects what code does.
    fn skip_annotation(&mut self) -> bool {
        let cursor = &mut self.cursor;
        match cursor.peek() {
            "@@" | "#" => cursor.skip_line(),
            ".pragma" => cursor.skip_statement(),
            ".file" | ".loc" | ".loc_intermediate" => {
                // These have no `;`, and an instruction may follow on the same line.
                cursor.advance();
                while !cursor.ahead(0).starts_line {
                    match (cursor.kind(), cursor.peek()) {
                        (_, "function_name") => {
                            cursor.position += usize::from(cursor.ahead(1).kind != Kind::End)
                        }
                        (Kind::Number | Kind::String, _) | (_, "," | "+") => {}
                        (
                            _,
                            "inlined_at" | "is_stmt" | "prologue_end" | "epilogue_begin" | "discriminator",
                        ) => {}
                        _ => break,
                    }
                    cursor.advance();
                }
            }
            _ => return false,
        }
        true
    }

    /// The lexer has dropped the source itself, which may be any text.
    fn skip_embedded_source(&mut self) -> Result<()> {
        self.cursor.advance();
        self.cursor.expect("{")?;
        while self.cursor.peek() == ".code_block" {
            self.skip_section()?;
        }
        self.cursor.expect("}")
    }

    fn skip_section(&mut self) -> Result<()> {
        while !self.cursor.at_end() && !self.cursor.at_function() && self.cursor.peek() != "}" {
            self.cursor.advance();
        }
        self.cursor.expect("}")
    }
}

/// A problem that is there already only gains a place, so that a thousand uses of one opcode hide no other.
fn report(problems: &mut Vec<Problem>, problem: Problem) {
    if let Some(known) = problems.iter_mut().find(|known| known.message == problem.message) {
        return known.repeat_at(problem.span);
    }
    let errors = problems.iter().filter(|known| known.kind != DiagnosticKind::Warning).count();
    if errors < limits::REPORTED_ERRORS {
        problems.push(problem);
    } else if errors == limits::REPORTED_ERRORS {
        let message = format!("after {errors} different errors, those from here on are left out");
        problems.push(Problem::limit(problem.span, message));
    }
}

/// Without `.address_size`, only the registers that serve as global addresses tell how wide those are.
fn infer_address_bits(module: &Module, helpers: &Helpers) -> u32 {
    let bodies = module.functions.values().filter_map(|function| function.body.as_ref());
    let widths = bodies.flat_map(|body| &body.instructions).filter_map(|instruction| {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) = instruction.op else {
            return None;
        };
        let base = instruction.sources[0];
        let is_global = matches!(access.space, None | Some(Space::Global));
        let is_written = matches!(base.kind, SourceKind::Register(id) if !helpers.is_element_address(id));
        (is_global && is_written).then(|| base.ty.bits())
    });
    // The manual's default.
    widths.max().unwrap_or(32)
}
