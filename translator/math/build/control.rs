//! Blocks, conditionals and loops.

use std::mem;

use syn::{Block, Expr, Item, Pat, RangeLimits, Stmt};

use crate::code::Line;
use crate::expressions::{Compiler, Variable};
use crate::value::{Scalar, Type, UNIT, Value};

/// The arms of an `if` both run, and their results are selected, if they have at most so many instructions.
const SPECULATED: usize = 6;

/// One side of an `if`.
struct Arm {
    lines: Vec<Line>,
    /// The values of all variables after it, and last its own.
    outcome: Value,
}

impl Compiler<'_> {
    pub fn block(&mut self, block: &Block) -> Value {
        let outer = self.variables.len();
        let mut result = UNIT;
        for statement in &block.stmts {
            match statement {
                Stmt::Local(local) => {
                    let value =
                        self.evaluate(&local.init.as_ref().expect("a variable starts with a value").expr);
                    self.bind(&local.pat, value);
                }
                Stmt::Item(Item::Const(constant)) => {
                    let value = self.evaluate(&constant.expr);
                    let value = self.declared(value, &constant.ty);
                    self.variables.push(Variable {
                        name: constant.ident.to_string(),
                        is_mutable: false,
                        value,
                    });
                }
                Stmt::Expr(expression, None) => result = self.evaluate(expression),
                Stmt::Expr(expression, Some(_)) => drop(self.evaluate(expression)),
                Stmt::Item(_) | Stmt::Macro(_) => panic!("a statement is outside the subset"),
            }
        }
        self.variables.truncate(outer);
        result
    }

    pub fn bind(&mut self, pattern: &Pat, value: Value) {
        match pattern {
            Pat::Ident(binding) => {
                let is_mutable = binding.mutability.is_some();
                self.variables.push(Variable { name: binding.ident.to_string(), is_mutable, value });
            }
            Pat::Tuple(tuple) => {
                for (pattern, element) in tuple.elems.iter().zip(value.elements()) {
                    self.bind(pattern, element);
                }
            }
            Pat::Type(typed) => self.bind(&typed.pat, self.declared(value, &typed.ty)),
            Pat::Reference(reference) => self.bind(&reference.pat, value),
            Pat::Wild(_) => {}
            _ => panic!("a pattern is outside the subset"),
        }
    }

    pub fn conditional(&mut self, conditional: &syn::ExprIf) -> Value {
        let condition = self.evaluate(&conditional.cond).scalar();
        let then = |compiler: &mut Self| compiler.block(&conditional.then_branch);
        let otherwise = |compiler: &mut Self| match &conditional.else_branch {
            Some((_, expression)) => compiler.evaluate(expression),
            None => UNIT,
        };
        if let Some(truth) = condition.as_integer() {
            return if truth != 0 { then(self) } else { otherwise(self) };
        }

        let then = self.arm(then);
        let otherwise = self.arm(otherwise);
        let is_short = then.lines.len() + otherwise.lines.len() <= SPECULATED;
        let is_pure =
            then.lines.iter().chain(&otherwise.lines).all(|line| matches!(line, Line::Compute { .. }));
        let outcome = if is_short && is_pure {
            self.code.lines.extend(then.lines.into_iter().chain(otherwise.lines));
            then.outcome.zip(&otherwise.outcome, &mut |a, b| self.code.select(condition, a, b))
        } else {
            self.branch(condition, then, otherwise)
        };

        let mut values = outcome.elements();
        let result = values.pop().expect("an arm has a value");
        for (variable, value) in self.variables.iter_mut().zip(values) {
            variable.value = value;
        }
        result
    }

    /// Compiles something on the side.
    fn arm(&mut self, compile: impl FnOnce(&mut Self) -> Value) -> Arm {
        let lines_before = mem::take(&mut self.code.lines);
        let variables_before = self.variables.clone();
        let result = compile(self);
        let variables = mem::replace(&mut self.variables, variables_before);
        let values = variables.into_iter().map(|variable| variable.value).chain([result]);
        Arm {
            lines: mem::replace(&mut self.code.lines, lines_before),
            outcome: Value::Aggregate(None, values.collect()),
        }
    }

    /// Where the outcomes differ, each arm ends by copying its own to one register.
    fn branch(&mut self, condition: Scalar, mut then: Arm, mut otherwise: Arm) -> Value {
        let outcome = then.outcome.zip(&otherwise.outcome, &mut |a, b| {
            let (a, b) = Scalar::unify(a, b);
            if a == b {
                return a;
            }
            let joined = self.code.register(a.ty);
            then.lines.push(Line::copy(joined, a));
            otherwise.lines.push(Line::copy(joined, b));
            joined
        });
        let second = self.code.label();
        let end = self.code.label();
        self.code.jump_unless(condition, &second);
        self.code.lines.extend(then.lines);
        self.code.jump(&end);
        self.code.place(&second);
        self.code.lines.extend(otherwise.lines);
        self.code.place(&end);
        outcome
    }

    pub fn unrolled(&mut self, each: &syn::ExprForLoop) -> Value {
        let elements = match &*each.expr {
            Expr::Range(syn::ExprRange {
                start: Some(start),
                limits: RangeLimits::HalfOpen(_),
                end: Some(end),
                ..
            }) => {
                let numbers = self.integer(start)..self.integer(end);
                numbers.map(|number| Value::Scalar(Scalar::integer(Type::Literal, number))).collect()
            }
            table => self.evaluate(table).elements(),
        };
        let outer = self.variables.len();
        for element in elements {
            self.bind(&each.pat, element);
            self.block(&each.body);
            self.variables.truncate(outer);
        }
        UNIT
    }

    /// Each mutable variable is carried around the loop in registers of its own.
    pub fn repeated(&mut self, repeated: &syn::ExprWhile) -> Value {
        self.copy_mutable_variables();
        let carried = self.variables.clone();
        let top = self.code.label();
        let end = self.code.label();
        self.code.place(&top);
        let condition = self.evaluate(&repeated.cond).scalar();
        self.code.jump_unless(condition, &end);
        self.block(&repeated.body);

        // One variable's new value may be in another's registers.
        self.copy_mutable_variables();
        for (old, new) in carried.iter().zip(&self.variables).filter(|(old, _)| old.is_mutable) {
            old.value.zip(&new.value, &mut |register, value| {
                self.code.lines.push(Line::copy(register, value));
                register
            });
        }
        self.code.jump(&top);
        self.code.place(&end);
        self.variables = carried;
        UNIT
    }

    fn copy_mutable_variables(&mut self) {
        for variable in self.variables.iter_mut().filter(|variable| variable.is_mutable) {
            variable.value = variable.value.map(|scalar| self.code.copy(scalar));
        }
    }
}
