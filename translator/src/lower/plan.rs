//! What a kernel reaches, and where its parameters and its shared and local variables go.

use rustc_hash::{FxHashMap, FxHashSet};

use super::call_graph::CallGraph;
use super::interaction::blocks_interact;
use crate::addressing::Addressing;
use crate::cluster::Clusters;
use crate::description::Parameter;
use crate::diagnostic::{Problem, Result, Span};
use crate::ir::{self, Memory};
use crate::ptx::{self, FunctionId, Keyword, Op, SourceKind, Space, VariableId, VariableKind};
use crate::{Module, Options, limits};

/// Where a variable starts.
#[derive(Clone, Copy)]
pub struct Place {
    pub memory: Memory,
    pub offset: u64,
}

pub struct Plan {
    pub kernel: FunctionId,
    pub addressing: Addressing,
    pub block: Option<[u32; 3]>,
    pub clusters: Clusters,
    pub warp_size: u32,
    pub calls: CallGraph,
    /// The bytes and the alignment of the local variables of each recursive function, which are on the stack.
    pub frames: FxHashMap<FunctionId, (u32, u64)>,
    /// For a variable in such a frame, its offset there. A `.param` variable of a call has no place, unless its
    /// address is taken: that puts it in local memory.
    pub places: FxHashMap<VariableId, Place>,
    pub parameters: Vec<Parameter>,
    pub parameter_bytes: u32,
    /// Dynamic shared memory starts here.
    pub shared_bytes: u32,
    pub local_bytes: u32,
    pub textures: Vec<String>,
    /// The variables of the module's data that it reaches.
    pub data_variables: Vec<VariableId>,
    pub has_dynamic_shared: bool,
}

impl Plan {
    /// Fails with the errors of every function that the kernel reaches.
    pub fn new(module: &Module, kernel: FunctionId, options: &Options) -> Result<Plan, Vec<Problem>> {
        let module = &module.ptx;

        let mut plan = Plan {
            kernel,
            addressing: Addressing { ty: ir::Type::holding(module.address_bits), has_ranks: false },
            calls: CallGraph::new(module, kernel)?,
            warp_size: warp_size(options.warp_size).map_err(|problem| vec![problem])?,
            frames: FxHashMap::default(),
            block: fixed_block(&module.functions[kernel], options.block).map_err(|problem| vec![problem])?,
            clusters: Clusters::default(),
            places: FxHashMap::default(),
            parameters: Vec::new(),
            parameter_bytes: 0,
            shared_bytes: 0,
            local_bytes: 0,
            textures: Vec::new(),
            data_variables: Vec::new(),
            has_dynamic_shared: false,
        };
        plan.choose_clusters(module, options.cluster).map_err(|problem| vec![problem])?;
        plan.place_parameters(module).map_err(|problem| vec![problem])?;
        plan.place_variables(module).map_err(|problem| vec![problem])?;
        Ok(plan)
    }

    /// The threads of a block, if that is fixed.
    pub fn threads(&self) -> Option<u32> {
        self.block.map(|block| block.iter().product())
    }

    /// The size of the cluster, if a workgroup runs several blocks.
    pub fn joined_cluster(&self) -> Option<[u32; 3]> {
        self.clusters.size.filter(|_| self.clusters.workgroup_blocks() > 1)
    }

    /// A workgroup's shared memory besides the static part of its first block.
    pub fn further_shared_bytes(&self, dynamic_bytes: u32) -> u32 {
        let padded = self.shared_bytes.saturating_add(dynamic_bytes).div_ceil(16).saturating_mul(16);
        dynamic_bytes.saturating_add(padded.saturating_mul(self.clusters.workgroup_blocks() - 1))
    }

    fn choose_clusters(&mut self, module: &ptx::Module, asked: Option<[u32; 3]>) -> Result<()> {
        let kernel = &module.functions[self.kernel];
        let refusal = |why| format!("`{}` cannot have these clusters: {why}", kernel.name);
        self.clusters.directives = kernel.clusters;
        self.clusters.size =
            kernel.clusters.size(asked).map_err(|why| Problem::invalid(kernel.span, refusal(why)))?;
        // Older targets have no clusters that a loop could count on.
        let may_have_clusters = module.header.architecture >= 90 || self.clusters.size.is_some();
        self.clusters.blocks_interact =
            blocks_interact(module, self.kernel, &self.calls.functions, may_have_clusters);
        if self.clusters.size.is_some_and(|size| size != [1; 3]) && module.address_bits != 64 {
            return Err(Problem::unsupported(kernel.span, "a cluster in a 32-bit module"));
        }
        self.addressing.has_ranks = self.joined_cluster().is_some();
        let fit = self.clusters.check_fit(self.threads().unwrap_or(1), limits::BLOCK_THREADS);
        fit.map_err(|why| Problem::limit(kernel.span, refusal(why)))
    }

    fn place_parameters(&mut self, module: &ptx::Module) -> Result<()> {
        for parameter in &module.functions[self.kernel].parameters {
            let &ptx::Parameter::Variable(id) = parameter else { continue };
            let variable = &module.variables[id];
            let VariableKind::Data { element, aggregate, .. } = variable.kind else { continue };
            let offset = reserve(&mut self.parameter_bytes, variable, limits::PARAMETER_BYTES, "parameters")?;
            self.places.insert(id, Place { memory: Memory::Parameters, offset: offset.into() });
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
            if self.places.contains_key(&id) {
                continue;
            }
            match variable.space {
                Space::Shared if variable.external => dynamic.push(id),
                _ if variable.external => return Err(ptx::undefined(&variable.name, span)),
                // These have their places in the module's data.
                Space::Global | Space::Const => {
                    self.data_variables.push(id);
                    if matches!(variable.kind, VariableKind::Texture | VariableKind::Surface) {
                        self.textures.push(variable.name.clone());
                    }
                }
                Space::Shared | Space::Cluster => {
                    let offset =
                        reserve(&mut self.shared_bytes, variable, limits::SHARED_BYTES, "shared memory")?;
                    self.places.insert(id, Place { memory: Memory::Shared, offset: offset.into() });
                }
                Space::Local | Space::Param => {
                    let offset = self.reserve_local(variable)?;
                    self.places.insert(id, Place { memory: Memory::Local, offset: offset.into() });
                }
            }
        }
        self.has_dynamic_shared = !dynamic.is_empty();
        // All dynamic arrays share one address.
        let instructions = self.calls.functions.iter().flat_map(|&id| module.functions[id].instructions());
        let least = instructions.map(|instruction| instruction.op.dynamic_shared_align()).max().unwrap_or(1);
        let align = dynamic.iter().map(|&id| module.variables[id].align.max(least)).max().unwrap_or(1);
        let start = u64::from(self.shared_bytes).next_multiple_of(align);
        for id in dynamic {
            self.places.insert(id, Place { memory: Memory::Shared, offset: start });
        }
        self.shared_bytes = start as u32;
        Ok(())
    }

    /// In its function's frame if that is recursive, and else in the thread's local memory.
    fn reserve_local(&mut self, variable: &ptx::Variable) -> Result<u32> {
        let used = match variable.owner.filter(|&owner| self.calls.callees[owner].is_recursive) {
            Some(owner) => {
                let (bytes, align) = self.frames.entry(owner).or_default();
                *align = variable.align.max(*align);
                bytes
            }
            None => &mut self.local_bytes,
        };
        reserve(used, variable, limits::LOCAL_BYTES, "local memory")
    }
}

/// Adds a variable to the bytes that are `used`, and returns its offset.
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

fn warp_size(asked: Option<u32>) -> Result<u32> {
    match asked.unwrap_or(ptx::WARP_SIZE) {
        size @ (2 | 4 | 8 | 16 | 32) => Ok(size),
        size => Err(Problem::invalid(None, format!("a warp has 2, 4, 8, 16 or 32 lanes, and not {size}"))),
    }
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
            // A `.param` variable that is only passed, loaded and stored by its name needs no address.
            let is_call = matches!(instruction.op, Op::Call(_) | Op::CallIndirect);
            let is_accessed = matches!(instruction.op, Op::Load(_) | Op::Store(_)) && index == 0;
            let is_by_name = is_call || is_accessed;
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
