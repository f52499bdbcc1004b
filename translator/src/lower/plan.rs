//! What a kernel reaches, and where its parameters and its shared and local variables go.

use rustc_hash::{FxHashMap, FxHashSet};

use super::call_graph::CallGraph;
use crate::addressing::Addressing;
use crate::description::Parameter;
use crate::diagnostic::{Problem, Result, Span};
use crate::ir::{self, Memory};
use crate::ptx::{self, FunctionId, Keyword, Op, SourceKind, Space, VariableId, VariableKind};
use crate::{Module, Options, limits};

pub struct Plan {
    pub kernel: FunctionId,
    pub addressing: Addressing,
    pub block: Option<[u32; 3]>,
    pub warp_size: u32,
    pub calls: CallGraph,
    /// The bytes and the alignment of the local variables of each recursive function, which are on the stack.
    pub frames: FxHashMap<FunctionId, (u32, u64)>,
    /// For a variable in such a frame, its offset there. A `.param` variable of a call has no place, unless its
    /// address is taken: that puts it in local memory.
    pub places: FxHashMap<VariableId, (Memory, u64)>,
    pub parameters: Vec<Parameter>,
    pub parameter_bytes: u32,
    /// Dynamic shared memory starts here.
    pub shared_bytes: u32,
    pub local_bytes: u32,
    pub textures: Vec<String>,
}

impl Plan {
    /// Fails with the errors of every function that the kernel reaches.
    pub fn new(module: &Module, kernel: FunctionId, options: &Options) -> Result<Plan, Vec<Problem>> {
        let module = &module.ptx;

        let mut plan = Plan {
            kernel,
            addressing: Addressing { ty: ir::Type::holding(module.address_bits) },
            calls: CallGraph::new(module, kernel)?,
            warp_size: options.warp_size.unwrap_or(ptx::WARP_SIZE),
            frames: FxHashMap::default(),
            block: fixed_block(&module.functions[kernel], options.block).map_err(|problem| vec![problem])?,
            places: FxHashMap::default(),
            parameters: Vec::new(),
            parameter_bytes: 0,
            shared_bytes: 0,
            local_bytes: 0,
            textures: Vec::new(),
        };
        let placed = plan.place_parameters(module).and_then(|()| plan.place_variables(module));
        placed.map(|()| plan).map_err(|problem| vec![problem])
    }

    /// The threads of a block, if that is fixed.
    pub fn threads(&self) -> Option<u32> {
        self.block.map(|block| block.iter().product())
    }

    fn place_parameters(&mut self, module: &ptx::Module) -> Result<()> {
        for parameter in &module.functions[self.kernel].parameters {
            let &ptx::Parameter::Variable(id) = parameter else { continue };
            let variable = &module.variables[id];
            let VariableKind::Data { element, aggregate, .. } = variable.kind else { continue };
            let offset = reserve(&mut self.parameter_bytes, variable, limits::PARAMETER_BYTES, "parameters")?;
            self.places.insert(id, (Memory::Parameters, offset.into()));
            let size = variable.size as u32;
            self.parameters.push(Parameter::new(&variable.name, element.name(), aggregate, offset, size));
        }
        self.parameter_bytes = self.parameter_bytes.next_multiple_of(4);
        Ok(())
    }

    fn place_variables(&mut self, module: &ptx::Module) -> Result<()> {
        let mut dynamic = Vec::new();
        for (id, span) in mentioned_variables(module, &self.calls.functions) {
            let variable = &module.variables[id];
            let place = match variable.space {
                _ if self.places.contains_key(&id) => continue,
                Space::Shared if variable.external => {
                    dynamic.push(id);
                    continue;
                }
                _ if variable.external => return Err(ptx::undefined(&variable.name, span)),
                Space::Global | Space::Const => {
                    if matches!(variable.kind, VariableKind::Texture | VariableKind::Surface) {
                        self.textures.push(variable.name.clone());
                    }
                    continue;
                }
                Space::Shared => (
                    Memory::Shared,
                    reserve(&mut self.shared_bytes, variable, limits::SHARED_BYTES, "shared memory")?,
                ),
                Space::Local | Space::Param => {
                    let used = match variable.owner.filter(|&owner| self.calls.callees[owner].is_recursive) {
                        Some(owner) => {
                            let (bytes, align) = self.frames.entry(owner).or_default();
                            *align = variable.align.max(*align);
                            bytes
                        }
                        None => &mut self.local_bytes,
                    };
                    (Memory::Local, reserve(used, variable, limits::LOCAL_BYTES, "local memory")?)
                }
            };
            self.places.insert(id, (place.0, place.1.into()));
        }
        // All dynamic arrays share one address.
        let align = dynamic.iter().map(|&id| module.variables[id].align).max().unwrap_or(1);
        let start = u64::from(self.shared_bytes).next_multiple_of(align);
        self.places.extend(dynamic.into_iter().map(|id| (id, (Memory::Shared, start))));
        self.shared_bytes = start as u32;
        Ok(())
    }
}

fn reserve(used: &mut u32, variable: &ptx::Variable, limit: u64, what: &str) -> Result<u32> {
    let offset = u64::from(*used).next_multiple_of(variable.align);
    if offset + variable.size > limit {
        return Err(Problem::limit(
            variable.span,
            format!("the kernel needs more than {} KiB of {what}", limit >> 10),
        ));
    }
    *used = (offset + variable.size) as u32;
    Ok(offset as u32)
}

fn fixed_block(kernel: &ptx::Function, asked: Option<[u32; 3]>) -> Result<Option<[u32; 3]>> {
    let Some(block) = asked.or(kernel.required_block) else { return Ok(None) };
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    let most = kernel.max_threads.unwrap_or(u32::MAX).min(limits::BLOCK_THREADS);
    let why = match kernel.required_block {
        Some(required) if required != block => format!("its `.reqntid` is {required:?}"),
        _ if !(1..=most).contains(&threads) => format!("it takes 1 to {most} threads"),
        _ => return Ok(Some(block)),
    };
    Err(Problem::invalid(kernel.span, format!("`{}` cannot have a block of {block:?}: {why}", kernel.name)))
}

/// The variables whose addresses the functions need, in the order of their declarations, each with a use.
fn mentioned_variables(module: &ptx::Module, functions: &[FunctionId]) -> Vec<(VariableId, Span)> {
    let mut found = Vec::new();
    for instruction in functions.iter().flat_map(|&function| module.functions[function].instructions()) {
        for (index, source) in instruction.sources.iter().enumerate() {
            let SourceKind::Variable(id, _) = source.kind else { continue };
            let is_by_name = matches!(
                (instruction.op, index),
                (Op::Call(_) | Op::CallIndirect, _) | (Op::Load(_) | Op::Store(_), 0)
            );
            if module.variables[id].space != Space::Param || !is_by_name {
                found.push((id, instruction.span));
            }
        }
    }
    // A variable's initial value may point to others.
    let mut seen = FxHashSet::default();
    found.retain(|&(id, _)| seen.insert(id));
    let mut index = 0;
    while let Some(&(id, span)) = found.get(index) {
        let targets = module.variables[id].addresses.iter().map(|address| address.target);
        found.extend(targets.filter(|&target| seen.insert(target)).map(|target| (target, span)));
        index += 1;
    }
    found.sort_by_key(|&(id, _)| id.as_u32());
    found
}
