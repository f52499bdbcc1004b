//! Reading sources and writing results.
//!
//! A register's variable holds its bits and zeros above them. A value that is read at a type narrower than
//! 32 bits is extended as that type says, so that 32-bit operations serve for it.

use super::Lowering;
use crate::description::LaunchValue;
use crate::ir::{Binary, Input, Type, Value, Variable};
use crate::ptx::{
    Axis, CLOCK_STEP, Destination, DestinationKind, RegisterId, Source, SourceKind, Space, Special,
    VariableId,
};

impl Lowering<'_> {
    fn register(&mut self, id: RegisterId) -> Variable {
        let register = self.module.ptx.registers[id];
        let known =
            if register.module_scope { &mut self.module_registers } else { &mut self.frame.registers };
        *known.entry(id).or_insert_with(|| self.b.f.variables.push(Type::holding(register.ty.bits())))
    }

    pub(super) fn read(&mut self, source: Source) -> Value {
        let (bits, ty) = (source.ty.bits(), Type::holding(source.ty.bits()));
        let value = match source.kind {
            SourceKind::Register(id) => {
                let variable = self.register(id);
                self.b.get(variable)
            }
            SourceKind::Negated(id) => {
                let value = self.read(Source { kind: SourceKind::Register(id), ..source });
                self.b.not(value)
            }
            SourceKind::Immediate(bits) => self.b.constant(ty, bits),
            SourceKind::Special(special) => self.special(special),
            SourceKind::Variable(id, offset) => {
                let address = self.address_of(id);
                let address = self.b.resize(address, ty, false);
                self.b.add(address, offset as u64)
            }
        };
        let value = self.b.resize(value, ty, false);
        self.b.extend_from(value, bits, source.ty.is_signed())
    }

    /// Writes a value of which only the low bits of the result's type count, if the guard holds.
    pub(super) fn write(&mut self, result: Destination, value: Value, guard: Option<Value>) {
        let DestinationKind::Register(id) = result.kind else { return };
        let (variable, width) = (self.register(id), self.module.ptx.registers[id].ty.bits());
        let b = &mut self.b;
        let extends_sign = result.ty.is_signed() && width > result.ty.bits();
        let value = b.extend_from(value, result.ty.bits(), extends_sign);
        let value = b.resize(value, Type::holding(width), extends_sign);
        let mut value = b.extend_from(value, width, false);
        if let Some(guard) = guard {
            let old = b.get(variable);
            value = b.select(guard, value, old);
        }
        b.set(variable, value);
    }

    /// A variable's address in its own space.
    pub(super) fn address_of(&mut self, id: VariableId) -> Value {
        let offset = self.plan.places.get(&id).map_or(self.module.layout.offsets[id], |&(_, offset)| offset);
        let variable = &self.module.ptx.variables[id];
        let is_framed = variable.owner.is_some_and(|owner| self.plan.calls.callees[owner].is_recursive);
        if is_framed && matches!(variable.space, Space::Local | Space::Param) {
            let base = self.b.get(self.frame.base);
            return self.b.add(base, offset);
        }
        if variable.space == Space::Shared {
            return self.b.input(Input::SharedVariable(offset as u32));
        }
        if let Some((crate::ir::Memory::Local, _)) = self.plan.places.get(&id) {
            return self.b.input(Input::LocalVariable(offset as u32));
        }
        if variable.space != Space::Global {
            return self.b.word(offset);
        }
        let data = self.data_pointer();
        self.b.add(data, offset)
    }

    pub(super) fn data_pointer(&mut self) -> Value {
        let address = self.b.launch(LaunchValue::DataAddress);
        self.plan.addressing.pointer(&mut self.b, address)
    }

    pub(super) fn special(&mut self, special: Special) -> Value {
        use LaunchValue::*;
        let index = self.b.input(Input::ThreadIndex);
        match special {
            Special::ThreadId(axis) => self.thread_id(index, axis),
            Special::BlockSize(axis) => self.b.block_size(axis),
            Special::BlockId(axis) => self.b.block_id(axis),
            Special::GridSize(axis) => self.b.launch([GridX, GridY, GridZ][axis as usize]),
            Special::LaneId => self.b.and(index, u64::from(self.plan.warp_size - 1)),
            Special::WarpId => self.b.shr(index, u64::from(self.plan.warp_size.ilog2())),
            Special::LaneMask(relations) => {
                let (lane, one) = (self.special(Special::LaneId), self.b.word(1));
                let own = self.b.shl(one, lane);
                let below = self.b.sub(own, 1);
                let up_to = self.b.or(own, below);
                let parts =
                    [(relations.less, below), (relations.equal, own), (relations.greater, self.b.not(up_to))];
                let zero = self.b.word(0);
                parts.into_iter().filter(|part| part.0).fold(zero, |mask, part| self.b.or(mask, part.1))
            }
            Special::DynamicSharedSize => self.b.input(Input::DynamicSharedBytes),
            Special::SharedSize => {
                let dynamic = self.special(Special::DynamicSharedSize);
                self.b.add(dynamic, u64::from(self.plan.shared_bytes))
            }
            Special::Clock(shift) => {
                let before = self.b.get(self.clock);
                let now = self.b.add(before, CLOCK_STEP);
                self.b.set(self.clock, now);
                self.b.shr(now, u64::from(shift))
            }
            Special::Fixed(bits) => self.b.word(bits.into()),
        }
    }

    /// The workgroup is always one-dimensional: lavapipe 22 starts a new subgroup for each row of any other.
    fn thread_id(&mut self, index: Value, axis: Axis) -> Value {
        let mut id = index;
        for lower in [Axis::X, Axis::Y].into_iter().filter(|&lower| lower < axis) {
            let size = self.special(Special::BlockSize(lower));
            id = self.b.binary(Binary::Divide { signed: false }, id, size);
        }
        let b = &mut self.b;
        let (size, one) = (b.block_size(axis), b.word(1));
        let higher = [Axis::Y, Axis::Z].into_iter().filter(|&higher| higher > axis);
        let rows = higher.fold(one, |rows, higher| {
            let size = b.block_size(higher);
            b.mul(rows, size)
        });
        // The last axis needs no remainder, unless that shows it to be zero. Where the sizes are specialisation
        // constants, it is the driver that decides this.
        let (is_last, is_used) = (b.eq(rows, 1), b.ne(size, 1));
        let (is_whole, within) = (b.and(is_last, is_used), b.binary(Binary::Remainder, id, size));
        b.select(is_whole, id, within)
    }
}
