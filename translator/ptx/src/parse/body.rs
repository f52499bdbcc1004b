//! The statements of a function: scopes, labels, declarations and instructions.

use rustc_hash::FxHashMap;

use super::scope::Symbol;
use super::{Operand, OperandKind, Parser, report};
use crate::decode::{Decoder, Modifier};
use crate::diagnostic::{Problem, Result, Span};
use crate::lexer::Kind;
use crate::{Body, Function, Instruction};
use ptxvk_abi::limits;

/// Where a label is named. One of `name<N>` has its number apart.
#[derive(Clone, Copy)]
pub struct LabelMention {
    span: Span,
    number: Option<u64>,
}

impl From<&Operand> for LabelMention {
    fn from(operand: &Operand) -> LabelMention {
        let number = if let OperandKind::NumberedLabel(number) = operand.kind { Some(number) } else { None };
        LabelMention { span: operand.span, number }
    }
}

/// Labels are used before they are defined, so they are resolved when the function ends.
#[derive(Default)]
struct Labels<'a> {
    /// The scope around each scope.
    parents: Vec<Option<usize>>,
    scope: Option<usize>,
    defined: FxHashMap<(usize, &'a str), usize>,
    mentions: Vec<LabelMention>,
    mention_scopes: Vec<Option<usize>>,
}

impl<'a> Parser<'a> {
    pub(super) fn body(&mut self, function: &mut Function) {
        let mut body = Body::default();
        let mut labels = Labels::default();
        loop {
            if self.cursor.at_end() || self.cursor.at_function() {
                let problem = Problem::invalid(function.span, format!("`{}` is cut off", function.name));
                function.errors.push(problem.help("its body has no closing `}`"));
                break;
            }
            if body.instructions.len() > limits::INSTRUCTIONS {
                let message =
                    format!("`{}` has more than {} instructions", function.name, limits::INSTRUCTIONS);
                function.errors.push(Problem::limit(function.span, message));
                while !self.cursor.at_end() && !self.cursor.at_function() {
                    self.cursor.advance();
                }
                function.body = Some(Body::default());
                return;
            }
            let start = self.cursor.position;
            if let Err(problem) = self.body_statement(function, &mut body, &mut labels) {
                report(&mut function.errors, problem);
                self.cursor.position = start;
                self.cursor.advance();
                self.cursor.skip_statement();
            }
            if labels.scope.is_none() {
                break;
            }
        }

        for (&LabelMention { span, number }, &scope) in labels.mentions.iter().zip(&labels.mention_scopes) {
            let written = &self.cursor.text[span.range()];
            let numbered = number.map(|number| format!("{written}{number}"));
            let name = numbered.as_deref().unwrap_or(written);
            let mut outwards = std::iter::successors(scope, |&scope| labels.parents[scope]);
            match outwards.find_map(|scope| labels.defined.get(&(scope, name))) {
                Some(&position) => drop(body.labels.push(position)),
                None => report(
                    &mut function.errors,
                    Problem::invalid(span, format!("there is no label `{name}`")),
                ),
            }
        }
        function.body = Some(body);
    }

    fn body_statement(
        &mut self,
        function: &mut Function,
        body: &mut Body,
        labels: &mut Labels<'a>,
    ) -> Result<()> {
        let span = self.cursor.span();
        if (self.cursor.peek(), self.cursor.text_ahead(1)) == (".pragma", "\"nounroll\"") {
            body.kept_rolled.push(body.instructions.len());
        }
        if self.skip_annotation() || self.cursor.eat(";") {
        } else if self.cursor.eat("{") {
            self.cursor.check_depth(self.scopes.depth())?;
            self.scopes.set_depth(self.scopes.depth() + 1);
            labels.parents.push(labels.scope);
            labels.scope = Some(labels.parents.len() - 1);
        } else if self.cursor.eat("}") {
            self.scopes.set_depth(self.scopes.depth() - 1);
            labels.scope = labels.scope.and_then(|scope| labels.parents[scope]);
        } else if self.cursor.kind() == Kind::Name && self.cursor.text_ahead(1) == ":" {
            let name = self.cursor.advance();
            self.cursor.advance();
            if let Some(symbol) = self.targets(name)? {
                self.scopes.declare(name, symbol);
            } else if labels
                .defined
                .insert((labels.scope.unwrap_or(0), name), body.instructions.len())
                .is_some()
            {
                report(
                    &mut function.errors,
                    Problem::invalid(span, format!("the label `{name}` is defined twice")),
                );
            }
        } else if self.cursor.kind() == Kind::Dotted {
            let linkage = self.linkage();
            let parameters = self.declaration(linkage)?;
            // Before PTX 1.4 a kernel declares its parameters in its body.
            if function.is_kernel && self.module.header.version < (2, 0) {
                function.parameters.extend(parameters);
            }
        } else {
            let instructions = self.instruction(&mut labels.mentions);
            labels.mention_scopes.resize(labels.mentions.len(), labels.scope);
            body.instructions.extend(instructions?);
        }
        Ok(())
    }

    /// Reads the directive after a label that marks no code, but says where a call or a branch may go.
    fn targets(&mut self, name: &str) -> Result<Option<Symbol>> {
        if self.cursor.eat(".callprototype") {
            return Ok(Some(Symbol::Function(self.prototype(name)?)));
        }
        let is_for_calls = self.cursor.eat(".calltargets");
        if !is_for_calls && !self.cursor.eat(".branchtargets") {
            return Ok(None);
        }
        let mut listed = Vec::new();
        while listed.is_empty() || self.cursor.eat(",") {
            let target = self.simple_operand()?;
            if is_for_calls || self.cursor.peek() != "<" {
                listed.push(target);
                continue;
            }
            let count = self.cursor.family_size()?;
            if count.saturating_add(listed.len() as u64) > limits::NUMBERED_NAMES {
                let message = format!("this list has more than {} labels", limits::NUMBERED_NAMES);
                return Err(Problem::limit(target.span, message));
            }
            listed.extend(
                (0..count).map(|number| Operand { kind: OperandKind::NumberedLabel(number), ..target }),
            );
        }
        match listed[0].kind {
            // They all have one prototype.
            OperandKind::Function(first) if is_for_calls => Ok(Some(Symbol::Function(first))),
            _ if is_for_calls => Err(Problem::invalid(listed[0].span, "this is not a function")),
            _ => Ok(Some(Symbol::Labels(self.scopes.new_list(listed)))),
        }
    }

    /// Reads one instruction, and gives those that stand for it.
    fn instruction(&mut self, label_mentions: &mut Vec<LabelMention>) -> Result<Vec<Instruction>> {
        self.helpers.before.clear();
        self.helpers.after.clear();
        let guard = if self.cursor.eat("@") { Some(self.simple_operand()?) } else { None };
        let start = self.cursor.span();
        if self.cursor.kind() != Kind::Name {
            return Err(self.cursor.unexpected("an instruction"));
        }
        let opcode = self.cursor.advance();
        let mut modifiers = Vec::new();
        while self.cursor.kind() == Kind::Dotted {
            let span = self.cursor.span();
            let name = &self.cursor.advance()[1..];
            // The bank in `ld.const[0].u32` adds nothing to the address.
            if name == "const" && self.cursor.peek() == "[" && self.cursor.ahead(3).kind == Kind::Dotted {
                self.cursor.position += 3;
            }
            modifiers.push(Modifier { name, span });
        }
        let span = self.cursor.since(start);
        let decode = Decoder::for_opcode(opcode, start)?;

        let is_call = opcode == "call";
        let reads_constant = opcode == "ld" && modifiers.iter().any(|modifier| modifier.name == "const");
        let mut operands = Vec::new();
        while !self.cursor.eat(";") {
            if !operands.is_empty() && !self.cursor.eat(",") {
                return Err(self.cursor.unexpected("`,` or `;`"));
            }
            operands.push(if is_call && self.cursor.peek() == "(" {
                self.argument_list()?
            } else {
                self.operand()?
            });
        }
        if is_call {
            self.match_vectors(&mut operands);
        } else {
            self.module.addressed.extend(operands.iter().filter_map(|operand| match operand.kind {
                OperandKind::Function(id) => Some(id),
                _ => None,
            }));
        }
        if reads_constant {
            self.declare_external_constant(&mut operands);
        }
        let decoder = Decoder::new(&self.module, self.cursor.text, span, modifiers, operands, label_mentions);
        let decoded = decoder.run(decode, guard)?;
        let guard = decoded.first().and_then(|instruction| instruction.guard);
        let after = self.helpers.after.drain(..).map(|helper| Instruction { guard, ..helper });
        Ok(self.helpers.before.drain(..).chain(decoded).chain(after).collect())
    }
}
