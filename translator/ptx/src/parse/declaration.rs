//! Declarations of registers, variables and parameters.

use cranelift_entity::EntityRef;

use super::Parser;
use super::linkage::Linkage;
use super::scope::{Name, Symbol, new_register};
use crate::diagnostic::{Problem, Result, Span};
use crate::{Keyword, Parameter, RegisterId, Space, Type, Variable, VariableId, VariableKind};
use ptxvk_abi::limits;
use ptxvk_abi::texture::{self, Sampler};

/// What stands before the names of a declaration.
#[derive(Clone, Copy)]
struct Prefix {
    /// Absent for `.reg`.
    space: Option<Space>,
    /// Data holds its element type; the rest of it is filled in for each name.
    kind: VariableKind,
    lanes: u32,
    align: u64,
    managed: bool,
}

impl<'a> Parser<'a> {
    /// Reads a whole declaration, with its `;`, and returns the `.param` variables that it declares.
    pub(super) fn declaration(&mut self, linkage: Linkage) -> Result<Vec<Parameter>> {
        let prefix = self.prefix()?;
        let mut parameters = Vec::new();
        loop {
            let declared = self.declarator(prefix, linkage)?;
            if prefix.space == Some(Space::Param) {
                parameters.extend(declared);
            }
            if !self.cursor.eat(",") {
                return self.cursor.expect(";").map(|()| parameters);
            }
        }
    }

    /// A vector register is as many parameters as it has lanes.
    pub(super) fn parameter(&mut self) -> Result<Vec<Parameter>> {
        let start = self.cursor.span();
        let mut prefix = self.prefix()?;
        if prefix.space.is_some_and(|space| space != Space::Param) {
            return Err(Problem::invalid(start, "a parameter is declared with `.param` or `.reg`"));
        }
        // A texture, a sampler or a surface is passed as its handle.
        if !matches!(prefix.kind, VariableKind::Data { .. }) {
            prefix.kind = VariableKind::Data { element: Type::U64, aggregate: false, stride: 0 };
        }
        self.named(prefix, Linkage::Private)
    }

    fn prefix(&mut self) -> Result<Prefix> {
        let mut managed = self.attribute()?;
        let cursor = &mut self.cursor;
        let is_old_texture = cursor.eat(".tex");
        let start = cursor.span();
        let space = match cursor.eat_keyword() {
            Some(Space::Cluster) => {
                return Err(Problem::invalid(start, "a shared variable is declared with `.shared`"));
            }
            _ if is_old_texture => Some(Space::Global),
            Some(space) => Some(space),
            None if cursor.eat(".reg") => None,
            None => return Err(cursor.unexpected("a declaration")),
        };
        // Constant banks are not told apart: each variable has an address of its own.
        if space == Some(Space::Const) && cursor.eat("[") {
            cursor.count()?;
            cursor.expect("]")?;
        }

        let mut kind = None;
        let mut lanes = 1;
        let mut align = 1;
        let mut describes_pointee = false;
        loop {
            managed |= self.attribute()?;
            let cursor = &mut self.cursor;
            let span = cursor.span();
            if kind.is_none()
                && let Some(element) = cursor.eat_keyword::<Type>()
            {
                if element == Type::Tf32 || element.narrow().is_some() {
                    let problem =
                        Problem::invalid(span, format!("nothing can be declared `.{}`", element.name()));
                    return Err(problem.help(format!("such values are held in `.b{}`", element.bits())));
                }
                kind = Some(VariableKind::Data { element, aggregate: false, stride: 0 });
                continue;
            }
            if describes_pointee && cursor.eat_keyword::<Space>().is_some() {
                continue;
            }
            match cursor.peek() {
                ".align" => {
                    cursor.advance();
                    let bytes = cursor.count()?;
                    if !bytes.is_power_of_two() || bytes > limits::DATA_BYTES {
                        return Err(Problem::invalid(
                            cursor.since(span),
                            "an alignment must be a power of two",
                        ));
                    }
                    align = if describes_pointee { align } else { bytes };
                    continue;
                }

                ".ptr" => describes_pointee = true,
                ".v2" if lanes == 1 => lanes = 2,
                ".v4" if lanes == 1 => lanes = 4,
                ".texref" => kind = Some(VariableKind::Texture),
                ".samplerref" => kind = Some(VariableKind::Sampler(Sampler::default())),
                ".surfref" => kind = Some(VariableKind::Surface),
                _ => break,
            }
            cursor.advance();
        }
        if let Some(VariableKind::Data { element, .. }) = kind
            && lanes > 1
            && (element == Type::Pred || element.bits() * lanes > 128)
        {
            let message = "a vector has at most 128 bits, and no predicates";
            return Err(Problem::invalid(self.cursor.since(start), message));
        }
        let kind = if is_old_texture { Some(VariableKind::Texture) } else { kind };
        Ok(Prefix {
            space,
            kind: kind.ok_or_else(|| self.cursor.unexpected("a type"))?,
            lanes,
            align,
            managed,
        })
    }

    /// Reads an `.attribute` if there is one, and tells whether it says `.managed`. `.unified` concerns other devices.
    pub(super) fn attribute(&mut self) -> Result<bool> {
        if !self.cursor.eat(".attribute") {
            return Ok(false);
        }
        self.cursor.expect("(")?;
        let mut managed = false;
        loop {
            if self.cursor.eat(".unified") {
                self.argument_list()?;
            } else {
                self.cursor.expect(".managed")?;
                managed = true;
            }
            if !self.cursor.eat(",") {
                return self.cursor.expect(")").map(|()| managed);
            }
        }
    }

    /// Reads one name with its dimensions and initialiser, or a family of registers, of which none is made yet.
    fn declarator(&mut self, prefix: Prefix, linkage: Linkage) -> Result<Vec<Parameter>> {
        if let (None, VariableKind::Data { element, .. }, "<") =
            (prefix.space, prefix.kind, self.cursor.text_ahead(1))
        {
            let name = self.cursor.name()?;
            let count = self.cursor.family_size()?;
            self.scopes.declare_family(name, element, prefix.lanes, count);
            return Ok(Vec::new());
        }
        self.named(prefix, linkage)
    }

    /// Reads one name, or `name<N>`, and makes all that it declares.
    fn named(&mut self, prefix: Prefix, linkage: Linkage) -> Result<Vec<Parameter>> {
        let span = self.cursor.span();
        let name = self.cursor.name()?;
        if self.cursor.peek() != "<" {
            return self.register_or_variable(name.into(), span, prefix, linkage);
        }
        let count = self.cursor.family_size()?;
        if matches!(self.cursor.peek(), "[" | "=") {
            let message = format!("`{name}<{count}>` can have neither dimensions nor an initialiser");
            return Err(Problem::invalid(self.cursor.span(), message));
        }
        self.numbered_names = self.numbered_names.saturating_add(count);
        if self.numbered_names > limits::NUMBERED_NAMES {
            let message = format!("more than {} variables are declared as `name<N>`", limits::NUMBERED_NAMES);
            return Err(Problem::limit(span, message));
        }
        let mut declared = Vec::new();
        for number in 0..count {
            declared.extend(self.register_or_variable(
                format!("{name}{number}").into(),
                span,
                prefix,
                linkage,
            )?);
        }
        Ok(declared)
    }

    fn register_or_variable(
        &mut self,
        name: Name<'a>,
        span: Span,
        prefix: Prefix,
        linkage: Linkage,
    ) -> Result<Vec<Parameter>> {
        match (prefix.space, prefix.kind) {
            (Some(space), _) => {
                Ok(vec![Parameter::Variable(self.variable(name, span, space, prefix, linkage)?)])
            }
            (None, VariableKind::Data { element, .. }) => self.register(name, span, element, prefix.lanes),
            (None, _) => Err(Problem::invalid(span, "a register cannot have an opaque type")),
        }
    }

    fn register(&mut self, name: Name<'a>, span: Span, ty: Type, lanes: u32) -> Result<Vec<Parameter>> {
        if self.cursor.peek() == "[" {
            return Err(Problem::unsupported(span, "an array of registers").help("declare it in `.local`"));
        }
        if name != "_" && self.scopes.declared_here(&name).is_some() {
            return Err(declared_twice(&name, span));
        }
        let first = self.module.registers.len();
        let symbol = new_register(&mut self.module.registers, ty, lanes, self.scopes.depth());
        self.scopes.declare(name, symbol);
        Ok((first..self.module.registers.len()).map(RegisterId::new).map(Parameter::Register).collect())
    }

    fn variable(
        &mut self,
        declared: Name<'a>,
        span: Span,
        space: Space,
        prefix: Prefix,
        linkage: Linkage,
    ) -> Result<VariableId> {
        let name = &*declared;
        let mut variable = Variable::new(name, span, space, prefix.kind);
        variable.external = linkage == Linkage::External;
        variable.managed = prefix.managed;
        variable.owner = self.current;
        if variable.managed && space != Space::Global {
            return Err(Problem::invalid(span, "only a `.global` variable can be `.managed`"));
        }
        let id = match self.earlier(name, linkage).filter(|_| name != "_") {
            None => self.module.variables.next_key(),
            Some(Symbol::Variable(id)) => id,
            Some(_) => return Err(self.clash(name, span, linkage)),
        };
        match prefix.kind {
            VariableKind::Data { element: Type::Pred, .. } => {
                return Err(Problem::invalid(
                    span,
                    format!("a `.{}` variable cannot be a predicate", space.name()),
                ));
            }
            VariableKind::Data { element, .. } => self.data(&mut variable, id, element, prefix)?,
            _ => {
                (variable.size, variable.align) = (texture::DESCRIPTOR_BYTES, 16);
                if self.cursor.eat("=") {
                    self.sampler_fields(&mut variable)?;
                }
            }
        }
        let before = self.export(declared.clone(), span, Symbol::Variable(id), linkage, true);
        match self.module.variables.get_mut(id) {
            None => drop(self.module.variables.push(variable)),
            Some(_) if variable.external => {}
            Some(earlier) if earlier.external || (before == Linkage::Weak && linkage.outranks(before)) => {
                *earlier = variable
            }
            Some(earlier) if before == Linkage::Weak => {
                earlier.size = earlier.size.max(variable.size);
                earlier.align = earlier.align.max(variable.align);
            }
            Some(_) if linkage == Linkage::Weak => {}
            Some(_) => return Err(declared_twice(name, span)),
        }
        self.scopes.declare(declared, Symbol::Variable(id));
        Ok(id)
    }

    /// Reads the dimensions and the initialiser of an ordinary variable.
    fn data(&mut self, variable: &mut Variable, id: VariableId, element: Type, prefix: Prefix) -> Result<()> {
        let mut dimensions = Vec::new();
        while self.cursor.eat("[") {
            self.cursor.check_depth(dimensions.len())?;
            let is_open = dimensions.is_empty() && self.cursor.peek() == "]";
            dimensions.push(if is_open { 0 } else { self.cursor.integer()? as u64 });
            self.cursor.expect("]")?;
        }
        let stride = element.bytes() * u64::from(prefix.lanes);
        if prefix.lanes > 1 {
            dimensions.push(u64::from(prefix.lanes));
        }
        let size = |dimensions: &[u64]| {
            let bytes =
                dimensions.iter().fold(element.bytes(), |bytes, &length| bytes.saturating_mul(length));
            if bytes <= limits::DATA_BYTES {
                return Ok(bytes);
            }
            Err(format!("is larger than {} GiB", limits::DATA_BYTES >> 30))
        };
        let name = variable.name.clone();
        let span = variable.span;
        let too_large = |why| Problem::limit(span, format!("`{name}` {why}"));
        size(dimensions.get(1..).unwrap_or_default()).map_err(too_large)?;
        if self.cursor.eat("=") {
            self.initialiser(variable, id, element, &mut dimensions)?;
        }
        variable.size = size(&dimensions).map_err(too_large)?;
        variable.align = prefix.align.max(stride);
        variable.kind = VariableKind::Data { element, aggregate: !dimensions.is_empty(), stride };
        Ok(())
    }
}

impl Variable {
    pub(super) fn new(name: &str, span: Span, space: Space, kind: VariableKind) -> Variable {
        Variable {
            name: name.to_owned(),
            span,
            space,
            kind,
            size: 0,
            align: 1,
            external: false,
            managed: false,
            owner: None,
            initial: Vec::new(),
            addresses: Vec::new(),
        }
    }
}

pub(super) fn declared_twice(name: &str, span: Span) -> Problem {
    Problem::invalid(span, format!("`{name}` is declared twice in one scope"))
}
