//! A launch: where its registers and variables live, and its blocks one after another.

use std::collections::HashMap;

use ptxvk_translator::limits;
use ptxvk_translator::ptx::{
    DestinationKind, FunctionId, Op, Parameter, RegisterId, SourceKind, Space, VariableId,
};

use crate::{Error, Interpreter, Result, warps};

/// What is the same for all threads. There is no recursion, so each register and variable has one place.
#[derive(Default)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// By a register's number, its place among a thread's.
    slots: Vec<Option<usize>>,
    pub registers: usize,
    /// In a variable's own space. A kernel's parameters are in global memory, and a function's in local.
    pub addresses: HashMap<VariableId, u64>,
    pub parameters: std::ops::Range<u64>,
    pub local_bytes: u64,
    pub shared_bytes: u64,
}

impl Launch {
    pub fn slot(&self, id: RegisterId) -> usize {
        self.slots[id.as_u32() as usize].expect("every register that is reached has a slot")
    }

    fn reserve_register(&mut self, id: RegisterId) {
        self.slots[id.as_u32() as usize].get_or_insert_with(|| {
            self.registers += 1;
            self.registers - 1
        });
    }
}

impl Interpreter {
    /// Runs a kernel to its end. Each argument is the bytes of its parameter.
    pub fn run(
        &mut self,
        kernel: &str,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        let module = self.module.clone();
        let parameters = module.parameters(kernel).map_err(|error| Error::Invalid(error.to_string()))?;
        let found = module
            .typed()
            .functions
            .iter()
            .find(|(_, function)| function.is_kernel && function.name == kernel);
        let (id, function) = found.expect("the kernel has parameters");
        let threads = block.into_iter().fold(1, u32::saturating_mul);
        let most = function.max_threads.unwrap_or(u32::MAX).min(limits::BLOCK_THREADS);
        if !(1..=most).contains(&threads) || function.required_block.is_some_and(|required| required != block)
        {
            return Err(Error::Invalid(format!("a block of {block:?} is too large or wrong for `{kernel}`")));
        }
        if !parameters.iter().map(|parameter| parameter.size as usize).eq(arguments.iter().map(Vec::len)) {
            return Err(Error::Invalid(format!("the arguments do not fit the parameters of `{kernel}`")));
        }

        let size = parameters.last().map_or(0, |last| u64::from(last.offset + last.size));
        let start = self.memory.allocate(size, 256)?;
        let mut launch = Launch {
            grid,
            block,
            dynamic_shared_bytes: shared_bytes,
            parameters: start..start + size,
            ..Launch::default()
        };
        launch.addresses.clone_from(&self.addresses);
        for ((formal, parameter), argument) in function.parameters.iter().zip(&parameters).zip(arguments) {
            let address = start + u64::from(parameter.offset);
            self.memory.bytes(address, argument.len())?.copy_from_slice(argument);
            if let Parameter::Variable(id) = *formal {
                launch.addresses.insert(id, address);
            }
        }
        self.lay_out(&mut launch, id)?;

        let mut blocks =
            (0..grid[2]).flat_map(|z| (0..grid[1]).flat_map(move |y| (0..grid[0]).map(move |x| [x, y, z])));
        let outcome = blocks.try_for_each(|block| warps::run_block(self, &module, &launch, id, block));
        self.memory.free(start);
        outcome
    }

    fn lay_out(&self, launch: &mut Launch, kernel: FunctionId) -> Result<()> {
        let module = self.module.typed();
        launch.slots = vec![None; module.registers.len()];
        let (mut functions, mut variables) = (vec![kernel], Vec::new());
        let mut index = 0;
        while let Some(function) = functions.get(index).map(|&id| &module.functions[id]) {
            index += 1;
            for parameter in function.parameters.iter().chain(&function.results) {
                match *parameter {
                    Parameter::Register(id) => launch.reserve_register(id),
                    Parameter::Variable(id) => variables.push(id),
                }
            }
            for instruction in function.body.iter().flat_map(|body| &body.instructions) {
                for source in instruction.sources.iter().chain(&instruction.guard) {
                    match source.kind {
                        SourceKind::Register(id) | SourceKind::Negated(id) => launch.reserve_register(id),
                        SourceKind::Variable(id, _) => variables.push(id),
                        _ => {}
                    }
                }
                for result in &instruction.results {
                    match result.kind {
                        DestinationKind::Register(id) => launch.reserve_register(id),
                        DestinationKind::Variable(id) => variables.push(id),
                        DestinationKind::Sink => {}
                    }
                }
                if let Op::Call(callee) = instruction.op
                    && !functions.contains(&callee)
                {
                    functions.push(callee);
                }
            }
        }

        // Dynamic arrays come last, all at the address that suits the most aligned.
        variables.sort_by_key(|&id| {
            let variable = &module.variables[id];
            (variable.external, if variable.external { u64::MAX - variable.align } else { 0 }, id.as_u32())
        });
        for id in variables {
            let variable = &module.variables[id];
            let used = if variable.space == Space::Shared {
                &mut launch.shared_bytes
            } else {
                &mut launch.local_bytes
            };
            launch.addresses.entry(id).or_insert_with(|| {
                let start = used.next_multiple_of(variable.align);
                *used = start + if variable.external { 0 } else { variable.size };
                start
            });
        }
        launch.shared_bytes += u64::from(launch.dynamic_shared_bytes);
        if launch.shared_bytes > limits::SHARED_BYTES || launch.local_bytes > 2 * limits::LOCAL_BYTES {
            let (shared, local) = (launch.shared_bytes, launch.local_bytes);
            return Err(Error::Invalid(format!(
                "{shared} bytes of shared memory or {local} of local memory are too many"
            )));
        }
        Ok(())
    }
}
