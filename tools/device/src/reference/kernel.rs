//! A module that is loaded on the interpreter, and a kernel of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ptxvk_reference::{Heap, Interpreter, Program};
use ptxvk_runtime::Shape;
use ptxvk_translator::description::Parameter;
use ptxvk_translator::limits;

use super::machine::Machine;
use super::memory::{self, Lease};
use crate::error::Result;
use crate::interface::{Kernel, KernelOptions, Texture};

/// What a module's kernels and variables keep alive.
pub struct Loaded {
    pub machine: Arc<Machine>,
    pub source: Arc<ptxvk_translator::Module>,
    pub program: Arc<Program>,
    /// For the kernels that are given none.
    heap: Arc<Heap>,
    /// By the addresses of their references.
    pub bound_textures: Mutex<HashMap<u64, Texture>>,
    _variables: Lease,
}

impl Loaded {
    pub fn new(machine: &Arc<Machine>, source: Arc<ptxvk_translator::Module>) -> Result<Loaded> {
        let program = Arc::new(machine.shared.load(source.typed().clone())?);
        let heap = Arc::new(Heap::new(machine.shared.memory.clone(), limits::HEAP_BYTES));
        let (kept_program, kept_heap) = (program.clone(), heap.clone());
        let variables = Lease::new(machine, move |interpreter| {
            interpreter.unload(&kept_program);
            drop(kept_heap);
        });
        Ok(Loaded {
            machine: machine.clone(),
            source,
            program,
            heap,
            bound_textures: Mutex::default(),
            _variables: variables,
        })
    }
}

pub struct ReferenceKernel {
    pub module: Arc<Loaded>,
    name: String,
    pub parameters: Vec<Parameter>,
    static_shared_bytes: u32,
    prints: bool,
    heap: Arc<Heap>,
    options: KernelOptions,
}

impl ReferenceKernel {
    /// What it prints is never dropped, so it needs no `printf_bytes`.
    pub fn new(module: &Arc<Loaded>, name: &str, options: &KernelOptions) -> Result<ReferenceKernel> {
        let heap = options.heap.as_ref().map(|heap| memory::heap_in(&module.machine, heap)).transpose()?;
        Ok(ReferenceKernel {
            module: module.clone(),
            name: name.to_owned(),
            parameters: module.source.parameters(name)?,
            static_shared_bytes: module.machine.shared.static_shared_bytes(&module.program, name)?,
            prints: module.source.uses(name)?.printf,
            heap: heap.unwrap_or_else(|| module.heap.clone()),
            options: options.clone(),
        })
    }

    pub fn run(&self, interpreter: &mut Interpreter, shape: Shape, arguments: &[Vec<u8>]) -> Result<()> {
        interpreter.heap = self.heap.clone();
        interpreter.stack_bytes = self.options.stack_bytes;
        Ok(interpreter.run(&self.module.program, &self.name, convert(shape), arguments)?)
    }
}

impl Kernel for ReferenceKernel {
    fn static_shared_bytes(&self) -> u32 {
        self.static_shared_bytes
    }

    fn prints(&self) -> bool {
        self.prints
    }

    fn prepare(&self, shape: Shape) -> Result<()> {
        let module = &self.module.program.module;
        convert(shape).check(&module.functions[module.kernel(&self.name)?])?;
        Ok(())
    }
}

fn convert(Shape { grid, block, shared_bytes, cluster, .. }: Shape) -> ptxvk_reference::Shape {
    ptxvk_reference::Shape { grid, block, shared_bytes, cluster }
}
