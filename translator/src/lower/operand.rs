//! Reading sources and writing results.
//!
//! A register's variable holds its bits and zeros above them. A value that is read at a type narrower than
//! 32 bits is extended as that type says, so that 32-bit operations serve for it.
//!
//! PTX manual: 6, "Instruction Operands", and 10, "Special Registers".

use super::Lowering;
use super::plan::Place;
use crate::description::LaunchValue;
use crate::ir::{Binary, Input, Memory, Type, Value, Variable};
use crate::ptx::{
    Axis, CLOCK_STEP, Destination, DestinationKind, RegisterId, Relations, Source, SourceKind, Space,
    Special, VariableId,
};

impl Lowering<'_> {
    fn register(&mut self, id: RegisterId) -> Variable {
        let register = self.module.ptx.registers[id];
        let known =
            if register.module_scope { &mut self.module_registers } else { &mut self.frame.registers };
        *known.entry(id).or_insert_with(|| self.b.f.variables.push(Type::holding(register.ty.bits())))
    }

    pub(super) fn read(&mut self, source: Source) -> Value {
        let bits = source.ty.bits();
        let ty = Type::holding(source.ty.bits());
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
            SourceKind::Special(special) if ty == Type::Bool => {
                let word = self.special(special);
                self.b.ne(word, 0)
            }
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
        let variable = self.register(id);
        let width = self.module.ptx.registers[id].ty.bits();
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
        let place = self.plan.places.get(&id);
        let offset = place.map_or(self.module.layout.offsets[id], |place| place.offset);
        let variable = &self.module.ptx.variables[id];
        let is_on_stack = variable.owner.is_some_and(|owner| self.plan.calls.callees[owner].is_recursive);
        match variable.space {
            Space::Local | Space::Param if is_on_stack => {
                let base = self.b.get(self.frame.base);
                self.b.add(base, offset)
            }
            Space::Local | Space::Param if matches!(place, Some(Place { memory: Memory::Local, .. })) => {
                self.b.input(Input::LocalVariable(offset as u32))
            }
            Space::Local | Space::Param | Space::Const => self.b.word(offset),
            Space::Shared | Space::Cluster => self.shared_variable(offset as u32),
            Space::Global => {
                let data = self.data_pointer();
                self.b.add(data, offset)
            }
        }
    }

    pub(super) fn data_pointer(&mut self) -> Value {
        let address = self.b.launch(LaunchValue::DataAddress);
        self.plan.addressing.pointer(&mut self.b, address)
    }

    pub(super) fn special(&mut self, special: Special) -> Value {
        let index = self.b.input(Input::ThreadIndex);
        match special {
            Special::ThreadId(axis) => self.thread_id(index, axis),
            Special::BlockSize(axis) => self.b.block_size(axis),
            Special::BlockId(axis) => self.block_id(axis),
            Special::Cluster(register) => self.cluster_register(register),
            Special::GridSize(Axis::X) => self.b.launch(LaunchValue::GridX),
            Special::GridSize(Axis::Y) => self.b.launch(LaunchValue::GridY),
            Special::GridSize(Axis::Z) => self.b.launch(LaunchValue::GridZ),
            Special::LaneId => self.b.and(index, u64::from(self.plan.warp_size - 1)),
            Special::WarpId => self.b.shr(index, u64::from(self.plan.warp_size.ilog2())),
            Special::LaneMask(relations) => self.lane_mask(relations),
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

    /// The lanes whose numbers stand in these relations to this one's.
    fn lane_mask(&mut self, relations: Relations) -> Value {
        let lane = self.special(Special::LaneId);
        let b = &mut self.b;
        let one = b.word(1);
        let own = b.shl(one, lane);
        let below = b.sub(own, 1);
        let up_to = b.or(own, below);
        let above = b.not(up_to);
        let mut mask = b.word(0);
        for (is_wanted, lanes) in
            [(relations.less, below), (relations.equal, own), (relations.greater, above)]
        {
            if is_wanted {
                mask = b.or(mask, lanes);
            }
        }
        mask
    }

    /// The workgroup is always one-dimensional: lavapipe 22 starts a new subgroup for each row of any other.
    fn thread_id(&mut self, index: Value, axis: Axis) -> Value {
        // The axes that vary faster than this one, and those that vary slower.
        let (faster, slower): (&[Axis], &[Axis]) = match axis {
            Axis::X => (&[], &[Axis::Y, Axis::Z]),
            Axis::Y => (&[Axis::X], &[Axis::Z]),
            Axis::Z => (&[Axis::X, Axis::Y], &[]),
        };
        let b = &mut self.b;
        let mut id = index;
        for &other in faster {
            let size = b.block_size(other);
            id = b.binary(Binary::Divide { signed: false }, id, size);
        }
        let size = b.block_size(axis);
        let mut rows = b.word(1);
        for &other in slower {
            let size = b.block_size(other);
            rows = b.mul(rows, size);
        }
        // The last axis needs no remainder, unless that shows it to be zero. Where the sizes are specialisation
        // constants, it is the driver that decides this.
        let is_last = b.eq(rows, 1);
        let is_used = b.ne(size, 1);
        let is_whole = b.and(is_last, is_used);
        let within = b.binary(Binary::Remainder, id, size);
        b.select(is_whole, id, within)
    }
}
