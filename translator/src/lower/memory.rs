//! Loads, stores, atomics, and conversions between address spaces.
//!
//! PTX manual: from 9.7.9, "Data Movement and Conversion Instructions", `ld`, `st`, `isspacep` and `cvta`; and 9.7.14.5
//! and 9.7.14.6, `atom` and `red`.

use super::{Lowering, bits, named_variable};
use crate::description::LaunchValue;
use crate::diagnostic::{Problem, Result};
use crate::ir::{Access, Atomic, Binary, Builder, FloatOp, Memory, Type, Value};
use crate::ptx::{self, AtomicOp, Instruction, Order, Space, VariableId};

/// How a PTX access of several elements is cut into accesses of the IR.
struct Pieces {
    /// Each piece; it holds `count` scalars, into each of which `packed` elements are packed.
    access: Access,
    packed: usize,
}

impl Pieces {
    /// A vector is aligned to its whole size, so narrow elements travel together in words.
    fn new(mut access: Access, ty: ptx::Type, elements: usize) -> Pieces {
        let element_bytes = ty.bytes() as usize;
        let total_bytes = element_bytes * elements;
        let scalar_bytes = if element_bytes < 4 { total_bytes.min(4) } else { element_bytes };
        // Only plain accesses to words can be vectors.
        let is_vector = scalar_bytes == 4 && !access.order.is_strong();
        access.bytes = scalar_bytes as u8;
        access.count = if is_vector { (total_bytes / 4).min(4) as u8 } else { 1 };
        Pieces { access, packed: scalar_bytes / element_bytes }
    }

    fn elements(&self) -> usize {
        self.packed * usize::from(self.access.count)
    }

    fn stride(&self) -> u64 {
        u64::from(self.access.bytes * self.access.count)
    }
}

/// Shared memory is made of words, so a vector of 64-bit elements is one of words there.
fn travels_in_words(kind: Access, ty: ptx::Type, count: usize) -> bool {
    matches!(kind.memory, Memory::Shared | Memory::Cluster)
        && !kind.order.is_strong()
        && ty.bits() == 64
        && count > 1
}

/// The bits above each element may be anything.
pub fn load_elements(b: &mut Builder, kind: Access, start: Value, ty: ptx::Type, count: usize) -> Vec<Value> {
    if travels_in_words(kind, ty, count) {
        let words = load_elements(b, kind, start, ptx::Type::B32, 2 * count);
        return words.chunks(2).map(|halves| b.pack(halves, 32)).collect();
    }
    let pieces = Pieces::new(kind, ty, count);
    let mut elements = Vec::new();
    for index in 0..(count / pieces.elements()) as u64 {
        let address = b.add(start, index * pieces.stride());
        let piece = b.load(pieces.access, address);
        for scalar in b.scalars(piece) {
            for index in 0..pieces.packed as u64 {
                elements.push(b.shr(scalar, index * u64::from(ty.bits())));
            }
        }
    }
    elements
}

pub fn store_elements(b: &mut Builder, kind: Access, start: Value, ty: ptx::Type, values: &[Value]) {
    if travels_in_words(kind, ty, values.len()) {
        let words: Vec<_> = values.iter().flat_map(|&value| bits::words(b, value)).collect();
        return store_elements(b, kind, start, ptx::Type::B32, &words);
    }
    let pieces = Pieces::new(kind, ty, values.len());
    for (index, piece) in (0..).zip(values.chunks(pieces.elements())) {
        let scalars: Vec<_> =
            piece.chunks(pieces.packed).map(|elements| b.pack(elements, ty.bits())).collect();
        let address = b.add(start, index * pieces.stride());
        b.store(pieces.access, address, &scalars);
    }
}

pub fn atomic(op: AtomicOp, ty: ptx::Type) -> Atomic {
    let signed = ty.is_signed();
    let either =
        |float, integer| ty.format().map_or(Atomic::Integer(integer), |format| Atomic::Float(float, format));
    match op {
        AtomicOp::Add => either(FloatOp::Add, Binary::Add),
        AtomicOp::AddKeepingSubnormals => Atomic::AddKeepingSubnormals,
        AtomicOp::Minimum => either(FloatOp::Minimum, Binary::Minimum { signed }),
        AtomicOp::Maximum => either(FloatOp::Maximum, Binary::Maximum { signed }),
        AtomicOp::And => Atomic::Integer(Binary::And),
        AtomicOp::Or => Atomic::Integer(Binary::Or),
        AtomicOp::Xor => Atomic::Integer(Binary::Xor),
        AtomicOp::Increment => Atomic::Increment,
        AtomicOp::Decrement => Atomic::Decrement,
        AtomicOp::Exchange => Atomic::Exchange,
        AtomicOp::CompareExchange => Atomic::CompareExchange,
    }
}

impl Lowering<'_> {
    /// The kind of an access, and its address there.
    pub(super) fn locate(&mut self, access: ptx::Access, base: Value, bytes: u64) -> (Access, Value) {
        let memory = match access.space {
            None => Memory::Generic,
            Some(Space::Global | Space::Const) => Memory::Global,
            Some(Space::Cluster) if self.plan.addressing.has_ranks => Memory::Cluster,
            Some(Space::Shared | Space::Cluster) => Memory::Shared,
            Some(Space::Local) => Memory::Local,
            Some(Space::Param) => self.parameter_memory(),
        };
        let is_pointer = matches!(access.space, None | Some(Space::Global));
        let base = self.b.resize(base, if is_pointer { self.plan.addressing.ty } else { Type::I32 }, false);
        let address = self.b.add(base, access.offset as u64);
        let address = match access.space {
            Some(Space::Global) => self.plan.addressing.device_address(&mut self.b, address),
            Some(Space::Const) => self.in_data(address),
            Some(Space::Shared | Space::Cluster | Space::Local | Space::Param) | None => address,
        };
        let order = if access.space == Some(Space::Const) { Order::ReadOnly } else { access.order };
        let kind = Access::new(memory, bytes as u8, order);
        (Access { scope: self.scope(access.scope), is_own: false, ..kind }, address)
    }

    /// The device address of an offset into the module's data.
    pub(super) fn in_data(&mut self, offset: Value) -> Value {
        let data = self.b.launch(LaunchValue::DataAddress);
        let offset = self.b.widen(offset);
        self.b.add(data, offset)
    }

    /// The `.param` variable that an access names, and the offset in it.
    fn named_parameter(
        &self,
        access: ptx::Access,
        instruction: &Instruction,
        bytes: u64,
    ) -> Result<Option<(VariableId, u64)>> {
        let named = named_variable(instruction.sources[0]).filter(|_| access.space == Some(Space::Param));
        let Some((id, offset)) = named else { return Ok(None) };
        let variable = &self.module.ptx.variables[id];
        let offset = offset.wrapping_add(access.offset) as u64;
        // Compilers may read a struct's last bytes together with its padding.
        if offset >= variable.size || offset + bytes > variable.size.next_multiple_of(variable.align.max(4)) {
            return Err(Problem::invalid(
                instruction.span,
                format!("this access is outside `{}`", variable.name),
            ));
        }
        Ok(Some((id, offset)))
    }

    pub(super) fn load(&mut self, access: ptx::Access, instruction: &Instruction) -> Result<Vec<Value>> {
        let ty = instruction.results[0].ty;
        let count = instruction.results.len();
        if let Some((id, offset)) = self.named_parameter(access, instruction, ty.bytes() * count as u64)? {
            let element = |index| self.read_parameter(id, offset + index * ty.bytes(), ty.bytes());
            return Ok((0..count as u64).map(element).collect());
        }
        let base = self.read(instruction.sources[0]);
        let (kind, start) = self.locate(access, base, ty.bytes());
        Ok(load_elements(&mut self.b, kind, start, ty, count))
    }

    pub(super) fn store(&mut self, access: ptx::Access, instruction: &Instruction) -> Result<()> {
        let ty = instruction.sources[1].ty;
        let values: Vec<_> = instruction.sources[1..].iter().map(|&source| self.read(source)).collect();
        let read_only = || Err(Problem::invalid(instruction.span, "a kernel's parameters cannot be written"));
        if let Some((id, offset)) =
            self.named_parameter(access, instruction, ty.bytes() * values.len() as u64)?
        {
            if self.plan.places.get(&id).is_some_and(|place| place.memory == Memory::Parameters) {
                return read_only();
            }
            for (index, value) in (0..).zip(values) {
                self.write_parameter(id, offset + index * ty.bytes(), ty.bytes(), value);
            }
            return Ok(());
        }
        let base = self.read(instruction.sources[0]);
        let (kind, start) = self.locate(access, base, ty.bytes());
        if kind.memory == Memory::Parameters {
            return read_only();
        }
        store_elements(&mut self.b, kind, start, ty, &values);
        Ok(())
    }

    /// `st.bulk`
    pub(super) fn clear(&mut self, access: ptx::Access, base: Value, bytes: Value) {
        let (kind, start) = self.locate(access, base, 4);
        let b = &mut self.b;
        let bounded = b.umin(bytes, crate::limits::SHARED_BYTES);
        let bytes = b.low_word(bounded);
        let words = b.shr(bytes, 2);
        let has_any = b.ne(words, 0);
        b.when(has_any, |b| {
            b.count_to(words, &[], |b, index, _| {
                let offset = b.shl(index, 2);
                let offset = b.resize(offset, b.f.ty(start), false);
                let address = b.add(start, offset);
                let zero = b.word(0);
                b.store(kind, address, &[zero]);
                Vec::new()
            });
        });
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        access: ptx::Access,
        instruction: &Instruction,
        sources: &[Value],
    ) -> Vec<Value> {
        let ty = instruction.sources[1].ty;
        let (kind, start) = self.locate(access, sources[0], ty.bytes());
        // Each element of a vector has an atomic of its own.
        let operands = &sources[1..];
        let operands_per_element = operands.len() / instruction.results.len();
        let mut results = Vec::new();
        for (index, operands) in (0..).zip(operands.chunks(operands_per_element)) {
            let address = self.b.add(start, index * ty.bytes());
            results.push(self.b.atomic(atomic(op, ty), kind, address, operands));
        }
        results
    }

    /// The device address of a generic pointer, or null if it points to shared or local memory.
    pub(super) fn global_or_null(&mut self, pointer: Value) -> Value {
        let b = &mut self.b;
        let addressing = self.plan.addressing;
        let [shared, local] =
            [Memory::Shared, Memory::Local].map(|memory| addressing.is_in_window(b, pointer, memory));
        let is_in_window = b.or(shared, local);
        let is_null = b.eq(pointer, 0);
        let has_none = b.or(is_in_window, is_null);
        let address = addressing.device_address(b, pointer);
        b.select(has_none, 0, address)
    }

    /// The generic pointer to byte 0 of a space other than global memory.
    fn generic_base(&mut self, space: Space) -> Result<Value> {
        let ty = self.plan.addressing.ty;
        match space {
            Space::Shared | Space::Cluster => Ok(self.b.window(Memory::Shared, ty)),
            Space::Const => Ok(self.data_pointer()),
            Space::Param if self.parameter_memory() == Memory::Parameters => {
                if ty != Type::I64 {
                    let what = "a generic pointer to a parameter in a 32-bit module";
                    return Err(Problem::unsupported(self.b.span, what));
                }
                Ok(self.b.launch(LaunchValue::ParameterAddress))
            }
            Space::Local | Space::Param => Ok(self.b.window(Memory::Local, ty)),
            Space::Global => unreachable!("a global pointer is a generic one"),
        }
    }

    fn check_width(&self, pointer: Value) -> Result<()> {
        let bits = self.b.f.ty(pointer).bits();
        let expected = self.plan.addressing.ty.bits();
        if bits != expected {
            return Err(Problem::invalid(
                self.b.span,
                format!("this module's pointers have {expected} bits, not {bits}"),
            ));
        }
        Ok(())
    }

    /// `cvta`
    pub(super) fn generic_pointer(&mut self, space: Space, address: Value) -> Result<Value> {
        self.check_width(address)?;
        if space == Space::Global {
            return Ok(address);
        }
        let base = self.generic_base(space)?;
        let low = self.b.low_word(address);
        let offset = self.b.resize(low, self.plan.addressing.ty, true);
        Ok(self.b.add(base, offset))
    }

    /// `cvta.to`
    pub(super) fn out_of_generic(&mut self, space: Space, pointer: Value) -> Result<Value> {
        self.check_width(pointer)?;
        if space == Space::Global {
            return Ok(pointer);
        }
        let base = self.generic_base(space)?;
        Ok(self.b.sub(pointer, base))
    }

    /// `isspacep`
    pub(super) fn is_in_space(&mut self, space: Space, pointer: Value) -> Result<Value> {
        let offset = self.out_of_generic(space, pointer)?;
        let size = match space {
            Space::Const => self.module.layout.constants_end,
            Space::Param => self.plan.parameter_bytes.into(),
            Space::Shared if self.plan.addressing.has_ranks => return Ok(self.is_in_own_block(offset)),
            Space::Cluster => self.plan.addressing.window_bytes(Memory::Shared),
            Space::Shared | Space::Local => crate::limits::SHARED_BYTES,
            // The window of the parameters lies within the global one.
            Space::Global => {
                let mut elsewhere = self.b.boolean(false);
                for other in [Space::Cluster, Space::Local, Space::Const] {
                    let is_there = self.is_in_space(other, pointer)?;
                    elsewhere = self.b.or(elsewhere, is_there);
                }
                return Ok(self.b.not(elsewhere));
            }
        };
        Ok(self.b.below(offset, size))
    }
}
