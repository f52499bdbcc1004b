//! One thread: its registers, its control flow and its accesses to memory.

use ptxvk_translator::Module;
use ptxvk_translator::ptx::{
    Access, AtomicOp, Destination, DestinationKind, FloatMode, FloatOp, FunctionId, Instruction, Op,
    Parameter, Source, SourceKind, Space, Special, Type, VariableKind,
};

use crate::launch::Launch;
use crate::memory::{LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES};
use crate::warps::WARP_SIZE;
use crate::{Error, Interpreter, Result, bits, convert, float, integer, join, low, number, video};

/// Iterations with a racing read after which a lane counts as spinning.
const PATIENCE: u32 = 64;

/// What the threads of a block share.
pub struct Context<'a> {
    pub machine: &'a mut Interpreter,
    pub module: &'a Module,
    pub launch: &'a Launch,
    pub block: [u32; 3],
    pub shared: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    Spinning,
    AtBarrier(u64),
    Exited,
}

pub struct Thread {
    pub state: State,
    /// The index of the next instruction, after those of the calls that led here.
    pub position: Vec<usize>,
    functions: Vec<FunctionId>,
    index: u32,
    registers: Vec<u64>,
    carry: bool,
    local: Vec<u8>,
    has_raced: bool,
    spins: u32,
}

impl Thread {
    pub fn new(launch: &Launch, kernel: FunctionId, index: u32) -> Thread {
        let (registers, local) =
            (vec![0; launch.registers], vec![0; launch.local_bytes.next_multiple_of(16) as usize]);
        let (position, functions) = (vec![0], vec![kernel]);
        Thread {
            state: State::Ready,
            position,
            functions,
            index,
            registers,
            carry: false,
            local,
            has_raced: false,
            spins: 0,
        }
    }

    fn next(&mut self) -> &mut usize {
        self.position.last_mut().expect("a thread that runs is somewhere")
    }

    fn current<'m>(&self, module: &'m Module) -> Option<&'m Instruction> {
        module.typed().functions[*self.functions.last()?]
            .body
            .as_ref()?
            .instructions
            .get(*self.position.last()?)
    }

    pub fn step(&mut self, context: &mut Context) -> Result<()> {
        let Some(instruction) = self.current(context.module) else { return self.leave_function(context) };
        if instruction.guard.is_some_and(|guard| self.read(context, guard) == 0) {
            *self.next() += 1;
            return Ok(());
        }
        self.execute(context, instruction).map_err(|error| {
            let (kernel, line) = (
                &context.module.typed().functions[self.functions[0]].name,
                context.module.line_of(instruction),
            );
            let place = format!(
                "in the kernel `{kernel}`, on line {line}, thread {} of block {:?}",
                self.index, context.block
            );
            match error {
                Error::Invalid(why) => Error::Invalid(format!("{place}: {why}")),
                Error::Fault(why) => Error::Fault(format!("{place}: {why}")),
            }
        })
    }

    fn execute(&mut self, context: &mut Context, instruction: &Instruction) -> Result<()> {
        let sources: Vec<_> = instruction.sources.iter().map(|&source| self.read(context, source)).collect();
        let ty = || instruction.sources[0].ty;
        let results = match instruction.op {
            Op::Branch(label) => {
                let function = &context.module.typed().functions[self.functions[self.functions.len() - 1]];
                self.branch(function.body.as_ref().map_or(0, |body| body.labels[label]));
                return Ok(());
            }
            Op::Call(callee) => return self.call(context, callee, instruction),
            Op::Return => return self.leave_function(context),
            Op::Trap => return Err(Error::Fault("it ran `trap`".to_owned())),
            Op::Exit | Op::Barrier => {
                self.state = sources.first().map_or(State::Exited, |number| State::AtBarrier(number % 16));
                Vec::new()
            }
            // Every access takes effect at once.
            Op::Fence { .. } | Op::Hint => Vec::new(),

            Op::Integer(op) => vec![integer::compute(op, instruction, &sources, &mut self.carry)],
            Op::Bits(op) => bits::compute(op, ty(), &sources),
            Op::Float(op, mode) => vec![float::compute(op, mode, ty(), &sources)],
            Op::Test(class) => vec![float::test(class, ty(), sources[0]).into()],
            Op::Compare { relations, flush, combine } => {
                float::set(relations, flush, combine, instruction, &sources)
            }
            Op::Select => vec![sources[usize::from(sources[2] == 0)]],
            Op::SelectBySign { flush } => {
                let order = float::order(instruction.sources[2].ty, flush, sources[2], 0);
                vec![sources[usize::from(!order.is_some_and(|order| order.is_ge()))]]
            }
            Op::Convert(conversion) => {
                vec![convert::compute(conversion, instruction.results[0].ty, ty(), &sources)]
            }
            Op::Pack { bits, signed } => vec![convert::pack(bits, signed, &sources)],
            Op::Video(video) => vec![video::compute(&video, instruction, &sources)],
            Op::Move if sources.len() == instruction.results.len() => sources,
            Op::Move => {
                let whole = join(sources, ty().bits());
                (0..)
                    .zip(&instruction.results)
                    .map(|(index, result): (u32, _)| whole >> (index * result.ty.bits()))
                    .collect()
            }

            Op::ToGeneric(space) => vec![window(space, sources[0]).wrapping_add(sources[0])],
            Op::FromGeneric(space) => {
                vec![sources[0].wrapping_sub(window(space, sources[0].wrapping_sub(LOCAL_WINDOW)))]
            }
            Op::IsSpace(space) => vec![is_in_space(context, space, sources[0]).into()],
            Op::Load(access) => {
                let size = instruction.results[0].ty.bytes() as usize;
                self.access(context, access, instruction, size * instruction.results.len())?
                    .0
                    .chunks(size)
                    .map(from_bytes)
                    .collect()
            }
            Op::Store(access) => {
                let size = instruction.sources[1].ty.bytes() as usize;
                let (bytes, _) = self.access(context, access, instruction, size * (sources.len() - 1))?;
                bytes.chunks_mut(size).zip(&sources[1..]).for_each(|(place, &value)| put(place, value));
                Vec::new()
            }
            Op::Atomic(op, access) => {
                let ty = instruction.sources[1].ty;
                let (bytes, space) = self.access(context, access, instruction, ty.bytes() as usize)?;
                let old = from_bytes(bytes);
                put(bytes, atomic(op, ty, space, old, &sources[1..]));
                vec![old]
            }
            Op::Texture { has_sampler } => sample(context, instruction, &sources, has_sampler)?,
        };
        instruction
            .results
            .iter()
            .zip(results)
            .for_each(|(&result, value)| self.write(context, result, value));
        *self.next() += 1;
        Ok(())
    }

    /// A lane that goes back waits, half a step on, for those that are still in its iteration.
    fn branch(&mut self, target: usize) {
        let depth = self.functions.len();
        if target <= self.position[depth - 1] {
            if self.position.len() == depth {
                return self.position.push(self.position[depth - 1]);
            }
            self.position.pop();
            self.spins += u32::from(std::mem::take(&mut self.has_raced));
            if self.spins == PATIENCE {
                (self.state, self.spins) = (State::Spinning, 0);
            }
        }
        *self.next() = target;
    }

    fn call(&mut self, context: &mut Context, callee: FunctionId, call: &Instruction) -> Result<()> {
        let function = &context.module.typed().functions[callee];
        if self.functions.contains(&callee) {
            return Err(Error::Invalid(format!("the recursion in `{}` is not supported", function.name)));
        }
        for (&argument, &formal) in call.sources.iter().zip(&function.parameters) {
            let kind = match formal {
                Parameter::Register(id) => DestinationKind::Register(id),
                Parameter::Variable(id) => DestinationKind::Variable(id),
            };
            self.pass(context, argument, Destination { ty: argument.ty, kind })?;
        }
        self.functions.push(callee);
        self.position.push(0);
        Ok(())
    }

    fn leave_function(&mut self, context: &mut Context) -> Result<()> {
        if self.functions.len() == 1 {
            self.state = State::Exited;
            return Ok(());
        }
        self.position.pop();
        let formals =
            self.functions.pop().map_or(&[][..], |callee| &context.module.typed().functions[callee].results);
        for (&formal, &result) in
            formals.iter().zip(self.current(context.module).iter().flat_map(|call| &call.results))
        {
            let kind = match formal {
                Parameter::Register(id) => SourceKind::Register(id),
                Parameter::Variable(id) => SourceKind::Variable(id, 0),
            };
            self.pass(context, Source { ty: result.ty, kind }, result)?;
        }
        *self.next() += 1;
        Ok(())
    }

    fn pass(&mut self, context: &mut Context, from: Source, to: Destination) -> Result<()> {
        let bytes = match from.kind {
            SourceKind::Variable(id, _) => {
                let (address, size) =
                    (context.launch.addresses[&id], context.module.typed().variables[id].size);
                self.bytes(context, Some(Space::Param), address, size as usize)?.0.to_vec()
            }
            _ => self.read(context, from).to_le_bytes()[..from.ty.bytes() as usize].to_vec(),
        };
        match to.kind {
            DestinationKind::Variable(id) => {
                let address = context.launch.addresses[&id];
                self.bytes(context, Some(Space::Param), address, bytes.len())?.0.copy_from_slice(&bytes);
            }
            _ => self.write(context, to, from_bytes(&bytes)),
        }
        Ok(())
    }

    fn read(&self, context: &Context, source: Source) -> u64 {
        let value = match source.kind {
            SourceKind::Register(id) => self.registers[context.launch.slot(id)],
            SourceKind::Negated(id) => !self.registers[context.launch.slot(id)],
            SourceKind::Immediate(bits) => bits,
            SourceKind::Special(special) => self.special(context, special).into(),
            SourceKind::Variable(id, offset) => context.launch.addresses[&id].wrapping_add_signed(offset),
        };
        low(value, source.ty.bits())
    }

    fn write(&mut self, context: &Context, result: Destination, value: u64) {
        if let DestinationKind::Register(id) = result.kind {
            let extended = number(value, result.ty.bits(), result.ty.is_signed()) as u64;
            self.registers[context.launch.slot(id)] =
                low(extended, context.module.typed().registers[id].ty.bits());
        }
    }

    fn special(&self, context: &Context, special: Special) -> u32 {
        let Launch { grid, block, dynamic_shared_bytes, .. } = *context.launch;
        let lane = self.index % WARP_SIZE as u32;
        match special {
            Special::ThreadId(axis) => {
                self.index / block[..axis as usize].iter().product::<u32>() % block[axis as usize]
            }
            Special::BlockSize(axis) => block[axis as usize],
            Special::BlockId(axis) => context.block[axis as usize],
            Special::GridSize(axis) => grid[axis as usize],
            Special::LaneId => lane,
            Special::WarpId => self.index / WARP_SIZE as u32,
            Special::LaneMask(relations) => (0..WARP_SIZE as u32)
                .map(|other| u32::from(float::holds(relations, Some(other.cmp(&lane)))) << other)
                .sum(),
            Special::DynamicSharedSize => dynamic_shared_bytes,
            Special::Environment(number @ 6..=8) => grid[number as usize - 6],
            Special::Environment(_) => 0,
        }
    }

    fn access<'s>(
        &'s mut self,
        context: &'s mut Context,
        access: Access,
        instruction: &Instruction,
        count: usize,
    ) -> Result<(&'s mut [u8], Space)> {
        let is_pointer = matches!(access.space, None | Some(Space::Global));
        let address = self.read(context, instruction.sources[0]).wrapping_add_signed(access.offset);
        let address = low(address, if is_pointer { context.module.address_bits() } else { 32 });
        if !address.is_multiple_of(count as u64) && access.space != Some(Space::Param) {
            return Err(Error::Fault(format!("{address:#x} is not aligned to {count} bytes")));
        }
        self.has_raced |= access.order.is_strong() && !matches!(instruction.op, Op::Store(_));
        self.bytes(context, access.space, address, count)
    }

    fn bytes<'s>(
        &'s mut self,
        context: &'s mut Context,
        space: Option<Space>,
        address: u64,
        count: usize,
    ) -> Result<(&'s mut [u8], Space)> {
        let (space, offset) = match space {
            None if is_in_space(context, Space::Shared, address) => (Space::Shared, address - SHARED_WINDOW),
            None if is_in_space(context, Space::Local, address) => (Space::Local, address - LOCAL_WINDOW),
            Some(Space::Param) if address < WINDOW_BYTES => (Space::Local, address),
            // The low word is enough: the parameters are allocated last, and span no multiple of 2^32.
            Some(Space::Param) => (Space::Global, context.launch.parameters.start >> 32 << 32 | address),
            _ => (space.unwrap_or(Space::Global), address),
        };
        let (name, memory) = match space {
            Space::Shared => ("shared", &mut context.shared),
            Space::Local => ("local", &mut self.local),
            _ => return Ok((context.machine.memory.bytes(offset, count)?, space)),
        };
        let bytes = memory.get_mut(offset as usize..offset as usize + count);
        Ok((
            bytes.ok_or_else(|| {
                Error::Fault(format!("{count} bytes at {offset} are outside {name} memory"))
            })?,
            space,
        ))
    }
}

fn from_bytes(bytes: &[u8]) -> u64 {
    join(bytes.iter().take(8).map(|&byte| byte.into()), 8)
}

fn put(place: &mut [u8], value: u64) {
    place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
}

/// What makes an address in a space generic.
fn window(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Param if address < WINDOW_BYTES => LOCAL_WINDOW,
        _ => 0,
    }
}

fn is_in_space(context: &Context, space: Space, pointer: u64) -> bool {
    match space {
        Space::Shared | Space::Local => pointer.wrapping_sub(window(space, 0)) < WINDOW_BYTES,
        Space::Param => context.launch.parameters.contains(&pointer),
        Space::Const => context.machine.addresses.iter().any(|(&id, &start)| {
            let variable = &context.module.typed().variables[id];
            variable.space == Space::Const && (start..start + variable.size).contains(&pointer)
        }),
        Space::Global => ![Space::Shared, Space::Local, Space::Const]
            .into_iter()
            .any(|other| is_in_space(context, other, pointer)),
    }
}

fn atomic(op: AtomicOp, ty: Type, space: Space, old: u64, operands: &[u64]) -> u64 {
    let (b, value) = (operands[0], |bits| number(bits, ty.bits(), ty.is_signed()));
    match op {
        AtomicOp::Add if ty.format().is_some() => {
            let mode = FloatMode { flush: ty == Type::F32 && space == Space::Global, ..FloatMode::default() };
            float::compute(FloatOp::Add, mode, ty, &[old, b])
        }
        AtomicOp::Add => old.wrapping_add(b),
        AtomicOp::Minimum => value(old).min(value(b)) as u64,
        AtomicOp::Maximum => value(old).max(value(b)) as u64,
        AtomicOp::Increment => {
            if old >= b {
                0
            } else {
                old + 1
            }
        }
        AtomicOp::Decrement => {
            if old == 0 || old > b {
                b
            } else {
                old - 1
            }
        }
        AtomicOp::And => old & b,
        AtomicOp::Or => old | b,
        AtomicOp::Xor => old ^ b,
        AtomicOp::Exchange => b,
        AtomicOp::CompareExchange => {
            if old == b {
                operands[1]
            } else {
                old
            }
        }
    }
}

fn sample(
    context: &Context,
    instruction: &Instruction,
    sources: &[u64],
    has_sampler: bool,
) -> Result<Vec<u64>> {
    let unbound = |what: &str| Error::Invalid(format!("its {what} is not bound"));
    let texture = context.machine.textures.get(&sources[0]).ok_or_else(|| unbound("texture"))?;
    // Handle 0 stands for the module's first sampler.
    let declared = || {
        context.module.typed().variables.iter().find_map(|(id, variable)| match variable.kind {
            VariableKind::Sampler(sampler)
                if sources[1] == 0 || context.machine.addresses.get(&id) == Some(&sources[1]) =>
            {
                Some(sampler)
            }
            _ => None,
        })
    };
    let sampler = has_sampler.then(|| declared().ok_or_else(|| unbound("sampler"))).transpose()?;
    let coordinate_type = instruction.sources[sources.len() - 1].ty;
    Ok(texture.sample(
        sampler,
        instruction.results[0].ty,
        coordinate_type,
        &sources[1 + usize::from(has_sampler)..],
    ))
}
