//! The values that follow `=` in a declaration.

use super::Parser;
use super::expression::Literal;
use super::scope::Symbol;
use crate::diagnostic::{Problem, Result};
use crate::lexer::Kind;
use crate::{InitialAddress, Keyword, Space, Type, Variable, VariableId, VariableKind};
use ptxvk_abi::limits;
use ptxvk_abi::texture::{AddressMode, Filter};

/// The variable that is being initialised.
struct Filling<'v> {
    variable: &'v mut Variable,
    id: VariableId,
    element: Type,
}

impl Parser<'_> {
    /// A first dimension of zero is open, and gets the length of the initialiser.
    pub(super) fn initialiser(
        &mut self,
        variable: &mut Variable,
        id: VariableId,
        element: Type,
        dimensions: &mut [u64],
    ) -> Result<()> {
        if !matches!(variable.space, Space::Global | Space::Const) {
            let message = format!("a `.{}` variable cannot have an initialiser", variable.space.name());
            return Err(Problem::invalid(variable.span, message));
        }
        if variable.external {
            return Err(Problem::invalid(variable.span, "an `.extern` variable cannot have an initialiser"));
        }
        if matches!(element, Type::F16 | Type::F16x2) {
            let message = format!("a `.{}` variable cannot have an initialiser", element.name());
            return Err(
                Problem::invalid(variable.span, message).help(format!("declare it `.b{}`", element.bits()))
            );
        }
        let length = self.initial_values(&mut Filling { variable, id, element }, dimensions, 0)?;
        if let Some(open @ 0) = dimensions.first_mut() {
            *open = length;
        }
        self.initialised_bytes += variable.initial.len() as u64;
        Ok(())
    }

    /// Reads the part of the variable that starts `at` bytes in, and returns how many items it lists.
    fn initial_values(&mut self, filling: &mut Filling, dimensions: &[u64], at: u64) -> Result<u64> {
        let Some((&length, inner)) = dimensions.split_first() else {
            let braced = self.cursor.eat("{");
            self.initial_value(filling, at)?;
            return if braced { self.cursor.expect("}").map(|()| 1) } else { Ok(1) };
        };
        let stride =
            inner.iter().fold(filling.element.bytes(), |bytes, &length| bytes.saturating_mul(length));
        self.cursor.expect("{")?;
        let mut count = 0;
        while !self.cursor.eat("}") {
            if count == length && length > 0 {
                return Err(Problem::invalid(self.cursor.span(), format!("more than {length} values")));
            }
            self.initial_values(filling, inner, at.saturating_add(stride.saturating_mul(count)))?;
            count += 1;
            if self.cursor.peek() != "}" {
                self.cursor.expect(",")?;
            }
        }
        Ok(count)
    }

    fn initial_value(&mut self, filling: &mut Filling, at: u64) -> Result<()> {
        let start = self.cursor.span();
        let bytes = filling.element.bytes();
        if at.saturating_add(self.initialised_bytes) >= limits::INITIALISED_BYTES {
            let message = format!("initialisers cover more than {} MiB", limits::INITIALISED_BYTES >> 20);
            return Err(Problem::limit(start, message));
        }
        let bits: u128 = if self.cursor.at_identifier() {
            if !matches!(bytes, 4 | 8) {
                return Err(Problem::invalid(start, "an address needs a 32-bit or 64-bit element"));
            }
            self.initial_address(filling, at, bytes)?.into()
        } else if bytes == 1 && self.cursor.kind() == Kind::Number && self.cursor.text_ahead(1) == "(" {
            self.masked_byte(filling, at)?.into()
        } else {
            match (self.cursor.expression()?, filling.element) {
                (Literal::Integer { bits, unsigned: true }, Type::B128) => bits.into(),
                (Literal::Integer { bits, unsigned: false }, Type::B128) => bits as i64 as u128,
                (literal, element) => literal.bits(element, self.cursor.since(start))?.into(),
            }
        };
        filling.variable.initial.resize(at as usize, 0);
        filling.variable.initial.extend(&bits.to_le_bytes()[..bytes as usize]);
        Ok(())
    }

    /// Reads `0xff00(value)`. Compilers spell a pointer in a packed struct so, a byte at a time, lowest first.
    fn masked_byte(&mut self, filling: &mut Filling, at: u64) -> Result<u64> {
        let start = self.cursor.span();
        let mask = self.cursor.integer()? as u64;
        let index = u64::from(mask.trailing_zeros() / 8);
        if mask == 0 || mask != 0xff << (8 * index) {
            return Err(Problem::invalid(start, "a mask selects one byte"));
        }
        self.cursor.expect("(")?;
        let addresses = filling.variable.addresses.len();
        let bits = match self.cursor.at_identifier() {
            true => self.initial_address(filling, at, 1)?,
            false => self.cursor.integer()? as u64,
        };
        self.cursor.expect(")")?;
        if let Some(byte) = filling.variable.addresses.split_off(addresses).pop() {
            let continues = |last: &&mut InitialAddress| {
                (last.at + index, last.bytes, last.target, last.offset, last.generic)
                    == (at, index, byte.target, byte.offset, byte.generic)
            };
            match filling.variable.addresses.last_mut().filter(continues) {
                Some(last) => last.bytes += 1,
                None if index == 0 => filling.variable.addresses.push(byte),
                None => {
                    return Err(Problem::unsupported(start, "a byte of an address without those below it"));
                }
            }
        }
        Ok(bits >> (8 * index))
    }

    /// Reads `name`, `name + 4` or `generic(name) + 4`, and returns the bits that are known already.
    fn initial_address(&mut self, filling: &mut Filling, at: u64, bytes: u64) -> Result<u64> {
        let generic = self.cursor.text_ahead(1) == "(" && self.cursor.eat("generic") && self.cursor.eat("(");
        let span = self.cursor.span();
        let name = self.cursor.name()?;
        if generic {
            self.cursor.expect(")")?;
        }
        let offset = self.cursor.offset()?;
        let target = match self.scopes.find(name, &mut self.module.registers) {
            _ if name == filling.variable.name => filling.id,
            Some(Symbol::Function(function)) => {
                self.module.addressed.insert(function);
                return Ok(function.address());
            }
            Some(Symbol::Variable(id))
                if matches!(self.module.variables[id].space, Space::Global | Space::Const) =>
            {
                id
            }
            Some(_) => {
                return Err(Problem::invalid(span, format!("`{name}` is not in global or constant memory")));
            }
            None => return Err(Problem::invalid(span, format!("`{name}` is not declared"))),
        };
        filling.variable.addresses.push(InitialAddress { at, bytes, target, offset, generic });
        Ok(0)
    }

    /// Reads `{ filter_mode = nearest, … }`.
    pub(super) fn sampler_fields(&mut self, variable: &mut Variable) -> Result<()> {
        let cursor = &mut self.cursor;
        let VariableKind::Sampler(sampler) = &mut variable.kind else {
            return Err(Problem::unsupported(variable.span, "an initialiser on a texture or a surface"));
        };
        cursor.expect("{")?;
        while !cursor.eat("}") {
            let start = cursor.span();
            let field = cursor.name()?;
            cursor.expect("=")?;
            let value = cursor.advance();
            let mode = match value {
                "wrap" => Some(AddressMode::Wrap),
                "mirror" => Some(AddressMode::Mirror),
                "clamp_to_edge" | "clamp_ogl" => Some(AddressMode::Clamp),
                "clamp_to_border" => Some(AddressMode::Border),
                _ => None,
            };
            match (field, value, mode) {
                ("filter_mode", "nearest", _) => sampler.filter = Filter::Nearest,
                ("filter_mode", "linear", _) => sampler.filter = Filter::Linear,
                ("force_unnormalized_coords", "0" | "1", _) => sampler.force_unnormalized = value == "1",
                ("addr_mode_0", _, Some(mode)) => sampler.address[0] = mode,
                ("addr_mode_1", _, Some(mode)) => sampler.address[1] = mode,
                ("addr_mode_2", _, Some(mode)) => sampler.address[2] = mode,
                _ => {
                    return Err(Problem::unsupported(
                        cursor.since(start),
                        format_args!("`{field} = {value}`"),
                    ));
                }
            }
            if cursor.peek() != "}" {
                cursor.expect(",")?;
            }
        }
        Ok(())
    }
}
