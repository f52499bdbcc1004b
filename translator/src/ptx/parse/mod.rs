//! The grammar of a module.
//!
//! The parser recovers at the next statement and keeps each error with the function that holds it, so that
//! one broken kernel does not cost the others. Only a missing or broken header, or a preprocessor
//! directive that could change any later line, costs the whole module.

mod body;
mod cursor;
mod declaration;
mod expression;
mod function;
mod initialiser;
mod operand;
mod scope;

use super::lexer::Kind;
use super::{FunctionId, Module, Op, SourceKind, Space};
use crate::diagnostic::{DiagnosticKind, Problem, Result};
use crate::limits;
use cursor::Cursor;
pub(super) use operand::{Operand, OperandKind};
pub(super) use scope::Registers;
use scope::Scopes;

struct Parser<'a> {
    cursor: Cursor<'a>,
    scopes: Scopes<'a>,
    module: Module,
    /// The function whose `}` was the last thing read.
    just_closed: Option<FunctionId>,
    initialised_bytes: u64,
}

pub fn parse(text: &str) -> Result<Module> {
    if text.len() > limits::TEXT_BYTES {
        return Err(Problem::limit(
            None,
            format!("the text is larger than {} MiB", limits::TEXT_BYTES >> 20),
        ));
    }
    let mut parser = Parser {
        cursor: Cursor::new(text),
        scopes: Scopes::default(),
        module: Module::default(),
        just_closed: None,
        initialised_bytes: 0,
    };
    parser.refuse_preprocessor()?;
    parser.header()?;
    parser.statements();
    let mut module = parser.module;
    if module.address_bits == 0 {
        module.address_bits = infer_address_bits(&module);
    }
    super::contract::contract(&mut module);
    Ok(module)
}

impl Parser<'_> {
    fn refuse_preprocessor(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        while !cursor.at_end() {
            let directive = cursor.text_ahead(1);
            if cursor.peek() == "#" && matches!(directive, "define" | "include" | "if" | "ifdef" | "ifndef") {
                let problem =
                    Problem::unsupported(cursor.span(), format_args!("the directive `#{directive}`"));
                return Err(problem.help("run the file through a C preprocessor, such as `cpp -P`, first"));
            }
            cursor.skip_line();
        }
        cursor.position = 0;
        Ok(())
    }

    fn header(&mut self) -> Result<()> {
        while self.skip_annotation() {}
        let cursor = &mut self.cursor;
        let (first, start) = (cursor.position, cursor.span());
        while cursor.peek() != ".version" {
            if cursor.at_end() || cursor.at_function() {
                let problem = Problem::invalid(None, "no `.version` directive starts the text");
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
            self.module.address_bits = match self.cursor.peek() {
                "32" => 32,
                "64" => 64,
                _ => return Err(self.cursor.unexpected("32 or 64")),
            };
            self.cursor.advance();
        }
        Ok(())
    }

    fn target(&mut self) -> Result<()> {
        let (cursor, header) = (&mut self.cursor, &mut self.module.header);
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
            ".target" => return self.target(),
            ".alias" => return Err(Problem::unsupported(self.cursor.span(), "`.alias`")),
            _ => {}
        }
        let external = self.linkage();
        if self.cursor.at_function() { self.function() } else { self.declaration(external).map(drop) }
    }

    /// Reads the linking directives before a declaration, and tells whether `.extern` is among them.
    fn linkage(&mut self) -> bool {
        let mut external = false;
        while matches!(self.cursor.peek(), ".extern" | ".visible" | ".weak" | ".common") {
            external |= self.cursor.advance() == ".extern";
        }
        external
    }

    /// Bytes that a cache or a C string left after the module are dropped. Anything that looks like code is
    /// an error, which the function before it shares: a `}` too many may have cut that short.
    fn stray_text(&mut self, just_closed: Option<FunctionId>) -> Result<()> {
        let cursor = &mut self.cursor;
        let (start, problem) = (cursor.span(), cursor.unexpected("a declaration or a function"));
        while !cursor.at_end() && !cursor.at_function() && !matches!(cursor.peek(), ";" | "}") {
            cursor.advance();
        }
        if cursor.at_end() {
            self.module
                .problems
                .push(Problem::warning(cursor.since(start), "ignoring text after the module"));
            return Ok(());
        }
        if let Some(function) = just_closed.filter(|_| !cursor.at_function()) {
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
            ".file" | ".loc" => {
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

    fn skip_section(&mut self) -> Result<()> {
        while !self.cursor.at_end() && !self.cursor.at_function() && self.cursor.peek() != "}" {
            self.cursor.advance();
        }
        self.cursor.expect("}")
    }
}

fn report(problems: &mut Vec<Problem>, problem: Problem) {
    if problems.iter().filter(|found| found.kind != DiagnosticKind::Warning).count() < limits::REPORTED_ERRORS
    {
        problems.push(problem);
    }
}

/// Without `.address_size`, only the registers that serve as global addresses tell how wide those are.
fn infer_address_bits(module: &Module) -> u32 {
    let bodies = module.functions.values().filter_map(|function| function.body.as_ref());
    let widths = bodies.flat_map(|body| &body.instructions).filter_map(|instruction| {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) = instruction.op else {
            return None;
        };
        let base = instruction.sources[0];
        let is_global = matches!(access.space, None | Some(Space::Global));
        (is_global && matches!(base.kind, SourceKind::Register(_))).then(|| base.ty.bits())
    });
    // The manual's default.
    widths.max().unwrap_or(32)
}
