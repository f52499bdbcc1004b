//! Evaluates expressions and calls. A variable names its latest value, so only `control.rs` ever emits a copy.

use syn::{BinOp, Expr, FnArg, Lit, Member, ReturnType, UnOp};

use crate::code::{Code, Line};
use crate::items::{Export, Items, method_name, name_of};
use crate::scalars::from_bits;
use crate::value::{Operand, Scalar, Type, UNIT, Value};
use crate::{Definition, PARAMETERS, Parameter};

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub is_mutable: bool,
    pub value: Value,
}

pub struct Compiler<'a> {
    items: &'a Items,
    pub code: Code,
    /// Those of the function that is being inlined, with the innermost last.
    pub variables: Vec<Variable>,
}

impl<'a> Compiler<'a> {
    pub fn compile(items: &'a Items, export: &Export) -> Definition {
        // Cargo shows this only if the build fails.
        eprintln!("compiling `{}`", export.name);
        let mut compiler = Compiler { items, code: Code::default(), variables: Vec::new() };
        let inputs = &items.functions[&export.function].signature.inputs;
        let parameters: Vec<_> = inputs.iter().map(|input| compiler.parameter(input)).collect();
        let arguments = parameters.iter().zip(PARAMETERS).map(|(&parameter, name)| match parameter {
            Parameter::Value(ty) => Value::Scalar(Scalar { ty, operand: Operand::Named(name) }),
            Parameter::Output(ty) | Parameter::Array(ty) => Value::Pointer(name, ty),
            Parameter::Ignored => UNIT,
        });
        let returned = compiler.call(&export.function, arguments.collect());
        let result = (returned != UNIT).then(|| returned.scalar());
        if let Some(result) = result {
            compiler.code.lines.push(Line::copy(Scalar { operand: Operand::Named("%y"), ..result }, result));
        }
        let result = result.map(|result| result.ty);
        Definition { name: export.name.clone(), parameters, result, body: compiler.code.finish() }
    }

    fn parameter(&self, input: &FnArg) -> Parameter {
        let FnArg::Typed(input) = input else { panic!("a method cannot be exported") };
        let scalar = |ty| self.scalar_type(ty).expect("an exported function takes numbers");
        match &*input.ty {
            syn::Type::Reference(reference) => match &*reference.elem {
                syn::Type::Slice(slice) => Parameter::Array(scalar(&slice.elem)),
                pointee => Parameter::Output(scalar(pointee)),
            },
            ty => Parameter::Value(scalar(ty)),
        }
    }

    fn scalar_type(&self, ty: &syn::Type) -> Option<Type> {
        self.items.scalar_type(&name_of(ty)?)
    }

    /// Gives the literals in a value the type that is declared for it.
    pub fn declared(&self, value: Value, ty: &syn::Type) -> Value {
        match ty {
            syn::Type::Reference(reference) => self.declared(value, &reference.elem),
            syn::Type::Slice(slice) => self.declared(value, &slice.elem),
            syn::Type::Array(array) => self.declared(value, &array.elem),
            _ => match self.scalar_type(ty) {
                Some(ty) => value.map(|scalar| scalar.with_type(ty)),
                None => value,
            },
        }
    }

    fn call(&mut self, name: &str, arguments: Vec<Value>) -> Value {
        let function = self.items.functions.get(name).unwrap_or_else(|| panic!("there is no `{name}`"));
        let callers = std::mem::take(&mut self.variables);
        for (input, value) in function.signature.inputs.iter().zip(arguments) {
            match input {
                FnArg::Receiver(_) => {
                    self.variables.push(Variable { name: "self".into(), is_mutable: false, value })
                }
                FnArg::Typed(input) => self.bind(&input.pat, self.declared(value, &input.ty)),
            }
        }
        let result = self.block(&function.body);
        self.variables = callers;
        match &function.signature.output {
            ReturnType::Type(_, ty) => self.declared(result, ty),
            ReturnType::Default => UNIT,
        }
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Lit(literal) => Value::Scalar(self.literal(&literal.lit)),
            Expr::Path(path) => self.path(&path.path),
            Expr::Paren(inner) => self.evaluate(&inner.expr),
            Expr::Reference(inner) => self.evaluate(&inner.expr),
            Expr::Tuple(tuple) => Value::Aggregate(None, self.evaluate_all(&tuple.elems)),
            Expr::Array(array) => Value::Aggregate(None, self.evaluate_all(&array.elems)),
            Expr::Struct(literal) => self.structure(literal),
            Expr::Field(field) => self.field(field),
            Expr::Index(index) => self.index(index),
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => {
                let operand = self.evaluate(&cast.expr).scalar();
                let ty = self.scalar_type(&cast.ty).expect("a cast is to a number");
                Value::Scalar(self.code.cast(operand, ty))
            }
            Expr::Call(call) => self.function_call(call),
            Expr::MethodCall(call) => {
                let operands = self.evaluate_all([&*call.receiver].into_iter().chain(&call.args));
                self.method(&call.method.to_string(), operands)
            }
            Expr::Assign(assignment) => {
                let value = self.evaluate(&assignment.right);
                self.assign(&assignment.left, value)
            }
            Expr::Block(block) => self.block(&block.block),
            Expr::If(conditional) => self.conditional(conditional),
            Expr::ForLoop(each) => self.unrolled(each),
            Expr::While(repeated) => self.repeated(repeated),
            _ => panic!("an expression is outside the subset"),
        }
    }

    fn evaluate_all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<Value> {
        expressions.into_iter().map(|expression| self.evaluate(expression)).collect()
    }

    /// For an expression whose value is known while compiling.
    pub fn integer(&mut self, expression: &Expr) -> i128 {
        self.evaluate(expression).scalar().as_integer().expect("the end of a range is a constant")
    }

    fn literal(&self, literal: &Lit) -> Scalar {
        let float = self.items.scalar_type("Float").expect("the module defines `Float`");
        let parsed = match literal {
            Lit::Bool(truth) => Ok(Scalar::integer(Type::Bool, truth.value.into())),
            Lit::Int(digits) => digits.base10_parse().map(|number| Scalar::integer(Type::Literal, number)),
            Lit::Float(digits) if float == Type::F32 => {
                digits.base10_parse::<f32>().map(|number| Scalar::float(float, number.into()))
            }
            Lit::Float(digits) => digits.base10_parse().map(|number| Scalar::float(float, number)),
            _ => panic!("a literal is outside the subset"),
        };
        parsed.expect("the literal is in range")
    }

    fn path(&mut self, path: &syn::Path) -> Value {
        let (owner, name) = self.split_path(path);
        if let Some(ty) = owner {
            return Value::Scalar(match (name.as_str(), ty) {
                ("NAN", _) => Scalar::float(ty, f64::NAN),
                ("INFINITY", _) => Scalar::float(ty, f64::INFINITY),
                ("MIN", Type::I32 | Type::I64) => Scalar::integer(ty, 1 << (ty.bits() - 1)),
                ("MAX", Type::I32 | Type::I64) => Scalar::integer(ty, (1 << (ty.bits() - 1)) - 1),
                _ => panic!("the constant `{name}` is outside the subset"),
            });
        }
        if let Some(variable) = self.variables.iter().rfind(|variable| variable.name == name) {
            return variable.value.clone();
        }
        let (ty, definition) =
            self.items.constants.get(&name).unwrap_or_else(|| panic!("there is no `{name}`"));
        let users = std::mem::take(&mut self.variables);
        let value = self.evaluate(definition);
        self.variables = users;
        self.declared(value, ty)
    }

    /// `name`, or `Type::name`.
    fn split_path(&self, path: &syn::Path) -> (Option<Type>, String) {
        match &Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string()))[..] {
            [name] => (None, name.clone()),
            [owner, name] => (Some(self.items.scalar_type(owner).expect("a number's type")), name.clone()),
            _ => panic!("a path is outside the subset"),
        }
    }

    fn structure(&mut self, literal: &syn::ExprStruct) -> Value {
        let (_, name) = self.split_path(&literal.path);
        let mut fields = vec![UNIT; self.items.structs[&name].len()];
        assert_eq!(fields.len(), literal.fields.len(), "every field must be given");
        for field in &literal.fields {
            fields[self.position(Some(&name), &field.member)] = self.evaluate(&field.expr);
        }
        Value::Aggregate(Some(name), fields)
    }

    fn field(&mut self, field: &syn::ExprField) -> Value {
        let Value::Aggregate(owner, mut fields) = self.evaluate(&field.base) else { panic!("no aggregate") };
        fields.swap_remove(self.position(owner.as_ref(), &field.member))
    }

    fn position(&self, owner: Option<&String>, member: &Member) -> usize {
        match member {
            Member::Unnamed(index) => index.index as usize,
            Member::Named(name) => {
                let fields = &self.items.structs[owner.expect("only a struct has named fields")];
                fields.iter().position(|field| name == field).expect("the struct has the field")
            }
        }
    }

    /// A table is no memory: its elements are selected. So linking adds nothing to a module's data.
    fn index(&mut self, indexing: &syn::ExprIndex) -> Value {
        let base = self.evaluate(&indexing.expr);
        if let Expr::Range(syn::ExprRange { start: Some(start), end: None, .. }) = &*indexing.index {
            return Value::Aggregate(None, base.elements().split_off(self.integer(start) as usize));
        }
        let index = self.evaluate(&indexing.index).scalar();
        if let Value::Pointer(pointer, ty) = base {
            return Value::Scalar(self.code.load(pointer, ty, index));
        }
        let mut elements = base.elements();
        if let Some(index) = index.as_integer() {
            return elements.swap_remove(index as usize);
        }
        let mut chosen = elements.remove(0);
        for (position, element) in (1..).zip(elements) {
            let is_wanted = self.code.binary("eq", index, Scalar::integer(index.ty, position));
            chosen = element.zip(&chosen, &mut |a, b| self.code.select(is_wanted, a, b));
        }
        chosen
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Value {
        match (unary.op, self.evaluate(&unary.expr)) {
            (UnOp::Neg(_), Value::Scalar(x)) => Value::Scalar(self.code.negate(x)),
            (UnOp::Neg(_), operand) => self.method("neg", vec![operand]),
            (UnOp::Not(_), Value::Scalar(x)) => Value::Scalar(self.code.not(x)),
            _ => panic!("an operator is outside the subset"),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Value {
        let (op, assigns) = operator(binary.op);
        let result = match (self.evaluate(&binary.left), self.evaluate(&binary.right)) {
            (Value::Scalar(a), Value::Scalar(b)) => Value::Scalar(self.code.binary(op, a, b)),
            (a, b) => self.method(op, vec![a, b]),
        };
        if assigns { self.assign(&binary.left, result) } else { result }
    }

    fn function_call(&mut self, call: &syn::ExprCall) -> Value {
        let Expr::Path(callee) = &*call.func else { panic!("a call is outside the subset") };
        let arguments = self.evaluate_all(&call.args);
        match self.split_path(&callee.path) {
            (None, name) => self.call(&name, arguments),
            (Some(ty), name) if name == "from_bits" => Value::Scalar(from_bits(ty, arguments[0].scalar())),
            (Some(_), name) => panic!("`{name}` is outside the subset"),
        }
    }

    fn method(&mut self, name: &str, operands: Vec<Value>) -> Value {
        let Value::Aggregate(Some(owner), _) = &operands[0] else {
            return self.code.method(name, &Vec::from_iter(operands.iter().map(Value::scalar)));
        };
        let takes_owner = matches!(operands.get(1), Some(Value::Aggregate(..)));
        self.call(&method_name(owner, name, takes_owner), operands)
    }

    fn assign(&mut self, place: &Expr, value: Value) -> Value {
        match place {
            Expr::Path(path) => {
                let variable = self.variables.iter_mut().rfind(|variable| path.path.is_ident(&variable.name));
                variable.expect("only a variable is assigned to").value = value;
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                let Value::Pointer(pointer, ty) = self.evaluate(expr) else { panic!("no output") };
                self.code.store(pointer, value.scalar().with_type(ty));
            }
            _ => panic!("an assignment is outside the subset"),
        }
        UNIT
    }
}

/// PTX's name, which is also that of the method that overloads it; and whether it assigns.
fn operator(op: BinOp) -> (&'static str, bool) {
    let name = match op {
        BinOp::AddAssign(_) => return ("add", true),
        BinOp::SubAssign(_) => return ("sub", true),
        BinOp::MulAssign(_) => return ("mul", true),
        BinOp::Add(_) => "add",
        BinOp::Sub(_) => "sub",
        BinOp::Mul(_) => "mul",
        BinOp::Div(_) => "div",
        BinOp::Rem(_) => "rem",
        BinOp::And(_) | BinOp::BitAnd(_) => "and",
        BinOp::Or(_) | BinOp::BitOr(_) => "or",
        BinOp::BitXor(_) => "xor",
        BinOp::Shl(_) => "shl",
        BinOp::Shr(_) => "shr",
        BinOp::Eq(_) => "eq",
        BinOp::Ne(_) => "ne",
        BinOp::Lt(_) => "lt",
        BinOp::Le(_) => "le",
        BinOp::Gt(_) => "gt",
        BinOp::Ge(_) => "ge",
        _ => panic!("an operator is outside the subset"),
    };
    (name, false)
}
