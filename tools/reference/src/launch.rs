//! A launch: where its registers and variables live, and its blocks one after another.

use ptxvk_abi::limits;
use ptxvk_ptx::{self as ptx, Destination, FunctionId, RegisterId, SourceKind, Space, VariableId};
use rustc_hash::FxHashMap;

use crate::memory::PARAMETERS;
use crate::order::Order;
use crate::{Error, Interpreter, Program, Result, block};

/// The threads of a launch, and its dynamic shared memory.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// What one call of a function has to itself.
#[derive(Clone, Copy, Default)]
pub struct FrameSize {
    pub registers: usize,
    pub bytes: u64,
    pub align: u64,
}

/// What is the same for all threads.
pub struct Launch<'a> {
    pub program: &'a Program,
    pub module: &'a ptx::Module,
    pub kernel: FunctionId,
    pub shape: Shape,
    /// By a register's number, its place among those of its frame.
    slots: Vec<Option<usize>>,
    /// By a function's number.
    orders: Vec<Order>,
    /// What is declared outside any function is in the frame of none.
    pub frames: FxHashMap<Option<FunctionId>, FrameSize>,
    /// A variable's address in its own space, or else its offset in its function's frame.
    pub addresses: FxHashMap<VariableId, u64>,
    pub offsets: FxHashMap<VariableId, u64>,
    pub parameter_bytes: u64,
    pub shared_bytes: u64,
}

impl Interpreter {
    /// Runs a kernel to its end. Each argument is the bytes of its parameter.
    pub fn run(
        &mut self,
        program: &Program,
        kernel: &str,
        shape: Shape,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        let module = &*program.module;
        let id =
            crate::reach::find_kernel(module, kernel).map_err(|error| Error::Invalid(error.to_string()))?;
        let function = &module.functions[id];
        let parameters = crate::reach::parameters(module, id);
        let Shape { grid, block, .. } = shape;
        let threads = block.into_iter().fold(1, u32::saturating_mul);
        let most = function.max_threads.unwrap_or(u32::MAX).min(limits::BLOCK_THREADS);
        if !(1..=most).contains(&threads) || function.required_block.is_some_and(|required| required != block)
        {
            return Err(Error::Invalid(format!("a block of {block:?} is too large or wrong for `{kernel}`")));
        }
        if !parameters.iter().map(|&id| module.variables[id].size as usize).eq(arguments.iter().map(Vec::len))
        {
            return Err(Error::Invalid(format!("the arguments do not fit the parameters of `{kernel}`")));
        }
        let (mut bytes, mut addresses) = (Vec::new(), program.addresses.clone());
        for (&id, argument) in parameters.iter().zip(arguments) {
            bytes.resize(bytes.len().next_multiple_of(module.variables[id].align as usize), 0);
            addresses.insert(id, PARAMETERS + bytes.len() as u64);
            bytes.extend(argument);
        }
        let (slots, frames, offsets) =
            (vec![None; module.registers.len()], Default::default(), Default::default());
        let parameter_bytes = bytes.len() as u64;
        let mut launch = Launch {
            program,
            module,
            kernel: id,
            shape,
            slots,
            orders: module.functions.values().map(|_| Order::default()).collect(),
            frames,
            addresses,
            offsets,
            parameter_bytes,
            shared_bytes: 0,
        };
        self.memory.set_parameters(bytes);
        launch.lay_out()?;
        self.checker.iter_mut().for_each(|checker| checker.start_launch(&launch));
        let blocks = grid.into_iter().fold(1, |count: usize, size| count.saturating_mul(size as usize));
        crate::turns(blocks, self.is_reversed).try_for_each(|number| block::run(self, &launch, number))
    }
}

impl Launch<'_> {
    pub fn block_at(&self, number: usize) -> [u32; 3] {
        let [width, height, _] = self.shape.grid.map(|size| size as usize);
        [number % width, number / width % height, number / width / height].map(|index| index as u32)
    }

    pub fn order(&self, function: FunctionId) -> &Order {
        &self.orders[function.as_u32() as usize]
    }

    pub fn slot(&self, id: RegisterId) -> usize {
        self.slots[id.as_u32() as usize].expect("every register that is reached has a slot")
    }

    fn lay_out(&mut self) -> Result<()> {
        let (module, mut work, mut variables) = (self.module, vec![self.kernel], Vec::new());
        self.frames.extend([(None, FrameSize::default()), (Some(self.kernel), FrameSize::default())]);
        while let Some(id) = work.pop() {
            let function = &module.functions[id];
            if let Some(body) = &function.body {
                self.orders[id.as_u32() as usize] = Order::new(body);
            }
            let formals = function
                .parameters
                .iter()
                .chain(&function.results)
                .map(|&formal| module.formal(formal).as_source());
            let operands = function.instructions().iter().flat_map(|instruction| {
                let results = instruction.results.iter().copied().map(Destination::as_source);
                instruction.sources.iter().copied().chain(instruction.guard).chain(results)
            });
            for operand in formals.chain(operands) {
                match operand.kind {
                    SourceKind::Register(register) | SourceKind::Negated(register) => {
                        self.place_register(id, register)
                    }
                    SourceKind::Variable(variable, _) => variables.push(variable),
                    _ => {}
                }
            }
            for (_, callee) in
                function.instructions().iter().flat_map(|instruction| module.callees(instruction))
            {
                self.frames.entry(Some(callee)).or_insert_with(|| {
                    work.push(callee);
                    FrameSize::default()
                });
            }
        }
        // Dynamic arrays come last, all at the address that suits the most aligned.
        variables.sort_by_key(|&id| {
            let variable = &module.variables[id];
            (variable.external, if variable.external { u64::MAX - variable.align } else { 0 }, id.as_u32())
        });
        variables.dedup();
        variables.into_iter().for_each(|id| self.place_variable(id));
        self.shared_bytes += u64::from(self.shape.shared_bytes);
        if self.shared_bytes > limits::SHARED_BYTES {
            return Err(Error::Invalid(format!("{} bytes of shared memory are too many", self.shared_bytes)));
        }
        Ok(())
    }

    fn place_register(&mut self, function: FunctionId, id: RegisterId) {
        let owner = (!self.module.registers[id].module_scope).then_some(function);
        self.slots[id.as_u32() as usize].get_or_insert_with(|| {
            let frame = self.frames.entry(owner).or_default();
            frame.registers += 1;
            frame.registers - 1
        });
    }

    fn place_variable(&mut self, id: VariableId) {
        let variable = &self.module.variables[id];
        let take = |used: &mut u64| {
            let start = used.next_multiple_of(variable.align);
            *used = start + if variable.external { 0 } else { variable.size };
            start
        };
        if variable.space == Space::Shared {
            self.addresses.insert(id, take(&mut self.shared_bytes));
        } else if !self.addresses.contains_key(&id) {
            let frame = self.frames.entry(variable.owner).or_default();
            frame.align = frame.align.max(variable.align);
            let places = if variable.owner.is_some() { &mut self.offsets } else { &mut self.addresses };
            places.insert(id, take(&mut frame.bytes));
        }
    }
}
