//! What is the same for all threads of a launch: its shape, and where its registers and variables live.

use std::cmp::Reverse;
use std::time::Duration;

use ptxvk_abi::limits;
use ptxvk_ptx::{
    Destination, Function, FunctionId, Module, RegisterId, Source, SourceKind, Space, VariableId,
};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::memory::PARAMETERS;
use crate::order::Order;
use crate::program::Program;
use crate::reach;

/// The threads of a launch, and its dynamic shared memory.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The blocks of a cluster, if the launch names them.
    pub cluster: Option<[u32; 3]>,
}

impl Shape {
    /// A grid of blocks, without dynamic shared memory or clusters.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Shape {
        Shape { grid, block, shared_bytes: 0, cluster: None }
    }

    /// Refuses a block or a cluster that a kernel cannot have. Gives the shape as its cluster directives make it.
    pub fn check(self, kernel: &Function) -> Result<Shape> {
        let block = self.block;
        let threads = block.into_iter().fold(1, u32::saturating_mul);
        let most = kernel.max_threads.unwrap_or(u32::MAX).min(limits::BLOCK_THREADS);
        if (1..=most).contains(&threads) && kernel.required_block.is_none_or(|required| required == block) {
            let refusal = |why| Error::Invalid(format!("cannot launch `{}`: {why}", kernel.name));
            let (grid, cluster) = kernel.clusters.resolve(self.grid, self.cluster).map_err(refusal)?;
            return Ok(Shape { grid, cluster, ..self });
        }
        Err(Error::Invalid(format!("a block of {block:?} is too large or wrong for `{}`", kernel.name)))
    }
}

/// How the interpreter runs it; see [`crate::Interpreter`].
#[derive(Clone, Copy)]
pub struct Settings {
    pub warp_size: u32,
    pub is_reversed: bool,
    pub stack_bytes: Option<u32>,
    pub patience: Duration,
}

/// What one call of a function has to itself.
#[derive(Clone, Copy, Default)]
pub struct FrameSize {
    pub registers: usize,
    pub bytes: u64,
    pub align: u64,
}

pub struct Launch<'a> {
    pub program: &'a Program,
    pub module: &'a Module,
    pub kernel: FunctionId,
    pub shape: Shape,
    pub settings: Settings,
    /// By a register's number, its place among those of its frame.
    slots: Vec<Option<usize>>,
    /// By a function's number.
    orders: Vec<Order>,
    /// What is declared outside any function is in the frame of none.
    pub frames: FxHashMap<Option<FunctionId>, FrameSize>,
    /// A variable's address in its own space.
    pub addresses: FxHashMap<VariableId, u64>,
    /// For one that has no such address, its offset in its function's frame.
    pub offsets: FxHashMap<VariableId, u64>,
    pub parameter_bytes: u64,
    /// Static and dynamic.
    pub shared_bytes: u64,
}

impl<'a> Launch<'a> {
    pub fn new(program: &'a Program, kernel: &str, shape: Shape, settings: Settings) -> Result<Launch<'a>> {
        let module = &*program.module;
        let kernel = reach::find_kernel(module, kernel).map_err(|error| Error::Invalid(error.to_string()))?;
        let mut launch = Launch {
            program,
            module,
            kernel,
            shape,
            settings,
            slots: vec![None; module.registers.len()],
            orders: module.functions.values().map(|_| Order::default()).collect(),
            frames: FxHashMap::default(),
            addresses: program.addresses.clone(),
            offsets: FxHashMap::default(),
            parameter_bytes: 0,
            shared_bytes: 0,
        };
        launch.place_parameters();
        let variables = launch.place_functions();
        launch.place_variables(variables)?;
        Ok(launch)
    }

    pub fn name(&self) -> &str {
        &self.module.functions[self.kernel].name
    }

    /// The memory of the parameters, from the bytes of each.
    pub fn lay_out(&self, arguments: &[Vec<u8>]) -> Result<Vec<u8>> {
        let parameters = reach::parameters(self.module, self.kernel);
        let sizes = parameters.iter().map(|&id| self.module.variables[id].size as usize);
        if !sizes.eq(arguments.iter().map(Vec::len)) {
            let name = self.name();
            return Err(Error::Invalid(format!("the arguments do not fit the parameters of `{name}`")));
        }
        let mut bytes = vec![0; self.padded_parameter_bytes() as usize];
        for (id, argument) in parameters.iter().zip(arguments) {
            let offset = self.addresses[id] - PARAMETERS.start;
            bytes[offset as usize..][..argument.len()].copy_from_slice(argument);
        }
        Ok(bytes)
    }

    /// Compilers read small parameters by whole vectors.
    pub fn padded_parameter_bytes(&self) -> u64 {
        self.parameter_bytes.next_multiple_of(16)
    }

    pub fn blocks(&self) -> usize {
        self.shape.grid.into_iter().fold(1, |count: usize, size| count.saturating_mul(size as usize))
    }

    /// The `%ctaid` of a block.
    pub fn block_at(&self, number: usize) -> [u32; 3] {
        position(number, self.shape.grid)
    }

    /// Without clusters, each block is one.
    pub fn cluster_size(&self) -> [u32; 3] {
        self.shape.cluster.unwrap_or([1; 3])
    }

    pub fn cluster_blocks(&self) -> usize {
        ptxvk_abi::cluster::count(self.cluster_size()) as usize
    }

    pub fn clusters(&self) -> usize {
        self.blocks() / self.cluster_blocks()
    }

    /// The number of the block that has a rank in a cluster.
    pub fn block_in(&self, cluster: usize, rank: usize) -> usize {
        let size = self.cluster_size();
        let clusters = std::array::from_fn(|axis| self.shape.grid[axis] / size[axis]);
        let first = position(cluster, clusters);
        let within = position(rank, size);
        number(std::array::from_fn(|axis| first[axis] * size[axis] + within[axis]), self.shape.grid)
    }

    /// The `%clusterid` of a block.
    pub fn cluster_of(&self, block: usize) -> [u32; 3] {
        let block = self.block_at(block);
        std::array::from_fn(|axis| block[axis] / self.cluster_size()[axis])
    }

    pub fn rank_of(&self, block: usize) -> usize {
        let size = self.cluster_size();
        let block = self.block_at(block);
        number(std::array::from_fn(|axis| block[axis] % size[axis]), size)
    }

    /// The blocks of a cluster have their shared memory this far apart, which keeps all its alignment.
    pub fn shared_stride(&self) -> u64 {
        let align = if self.cluster_blocks() == 1 { 16 } else { 1024 };
        self.shared_bytes.next_multiple_of(align)
    }

    /// The shared memory of all those.
    pub fn cluster_shared_bytes(&self) -> u64 {
        self.shared_stride() * self.cluster_blocks() as u64
    }

    /// The numbers below `count`, in the order in which they take their turns.
    pub fn turns(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let is_reversed = self.settings.is_reversed;
        (0..count).map(move |index| if is_reversed { count - 1 - index } else { index })
    }

    pub fn order(&self, function: FunctionId) -> &Order {
        &self.orders[function.as_u32() as usize]
    }

    pub fn slot(&self, id: RegisterId) -> usize {
        self.slots[id.as_u32() as usize].expect("every register that is reached has a slot")
    }

    fn place_parameters(&mut self) {
        for id in reach::parameters(self.module, self.kernel) {
            let variable = &self.module.variables[id];
            let offset = self.parameter_bytes.next_multiple_of(variable.align);
            self.addresses.insert(id, PARAMETERS.start + offset);
            self.parameter_bytes = offset + variable.size;
        }
    }

    /// Gives each function that the kernel reaches its order and its registers. Returns the variables that they name.
    fn place_functions(&mut self) -> Vec<VariableId> {
        let module = self.module;
        let mut variables = Vec::new();
        self.frames.insert(None, FrameSize::default());
        for id in module.reached_from(self.kernel) {
            let function = &module.functions[id];
            self.frames.insert(Some(id), FrameSize::default());
            if let Some(body) = &function.body {
                self.orders[id.as_u32() as usize] = Order::new(body);
            }
            for operand in operands(module, function) {
                match operand.kind {
                    SourceKind::Register(register) | SourceKind::Negated(register) => {
                        self.place_register(id, register)
                    }
                    SourceKind::Variable(variable, _) => variables.push(variable),
                    SourceKind::Immediate(_) | SourceKind::Special(_) => {}
                }
            }
        }
        variables
    }

    fn place_register(&mut self, function: FunctionId, id: RegisterId) {
        let owner = (!self.module.registers[id].module_scope).then_some(function);
        self.slots[id.as_u32() as usize].get_or_insert_with(|| {
            let frame = self.frames.entry(owner).or_default();
            frame.registers += 1;
            frame.registers - 1
        });
    }

    fn place_variables(&mut self, mut variables: Vec<VariableId>) -> Result<()> {
        // Dynamic arrays come last. They take no room, so all get the address that suits the most aligned.
        variables.sort_by_key(|&id| {
            let variable = &self.module.variables[id];
            (variable.external.then_some(Reverse(variable.align)), id.as_u32())
        });
        variables.dedup();
        let functions = self.frames.keys().flatten().map(|&id| &self.module.functions[id]);
        let instructions = functions.flat_map(Function::instructions);
        let dynamic_align = instructions.map(|instruction| instruction.op.dynamic_shared_align()).max();
        for id in variables {
            let variable = &self.module.variables[id];
            if variable.external && variable.space == Space::Shared {
                self.shared_bytes = self.shared_bytes.next_multiple_of(dynamic_align.unwrap_or(1));
            }
            self.place_variable(id);
        }
        self.shared_bytes += u64::from(self.shape.shared_bytes);
        if self.shared_bytes > limits::SHARED_BYTES {
            return Err(Error::Invalid(format!("{} bytes of shared memory are too many", self.shared_bytes)));
        }
        Ok(())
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

/// Where a number is in a box that is counted with x fastest.
fn position(number: usize, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(|side| side as usize);
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}

/// The reverse.
fn number(position: [u32; 3], size: [u32; 3]) -> usize {
    std::iter::zip(position, size)
        .rev()
        .fold(0, |above, (index, side)| above * side as usize + index as usize)
}

/// All that a function names: its parameters and results, and the operands of its instructions.
fn operands(module: &Module, function: &Function) -> impl Iterator<Item = Source> {
    let formals = function.parameters.iter().chain(&function.results);
    let of_instructions = function.instructions().iter().flat_map(|instruction| {
        let results = instruction.results.iter().copied().map(Destination::as_source);
        instruction.sources.iter().copied().chain(instruction.guard).chain(results)
    });
    formals.map(|&formal| module.formal(formal).as_source()).chain(of_instructions)
}
