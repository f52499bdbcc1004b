//! Lays out a module's constant and global variables in one allocation.
//!
//! The address of a constant in its own space is its offset there, so it fits any register.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::description::{Data, Relocation, Variable, VariableKind};
use crate::diagnostic::{Problem, Result};
use crate::ptx::{self, Keyword, Service, Space, VariableId};
use crate::{heap, limits, texture};

/// The word that sequentially consistent fences order themselves by.
pub const FENCE_WORD: u64 = 0;

/// Keeps the fence word clear of variables, and no constant's address null.
pub const FIRST_VARIABLE: u64 = 16;

const HEAP_BYTES: u64 = heap::allocation_bytes(limits::HEAP_BYTES).expect("the default is allowed");

pub struct Layout {
    pub variables: Arc<Data>,
    /// The same, and after them a heap of the default size if the module declares `malloc` or `free`.
    pub with_heap: Arc<Data>,
    pub offsets: SecondaryMap<VariableId, u64>,
    /// Each variable's place in the list of `variables`.
    indices: SecondaryMap<VariableId, usize>,
    /// Constants come first, and end here.
    pub constants_end: u64,
    /// Where that heap starts.
    pub heap: u64,
}

impl Layout {
    pub fn new(module: &ptx::Module) -> Result<Layout> {
        let in_space = |space| {
            module.variables.iter().filter(move |(_, variable)| variable.space == space && !variable.external)
        };
        let placed = || in_space(Space::Const).chain(in_space(Space::Global));

        let mut data = Data::default();
        data.bytes = FIRST_VARIABLE;
        data.align = 256;
        let mut offsets = SecondaryMap::new();
        let mut constants_end = FIRST_VARIABLE;
        for (id, variable) in placed() {
            offsets[id] = data.bytes.next_multiple_of(variable.align);
            data.bytes = offsets[id] + variable.size;
            data.align = data.align.max(variable.align);
            if variable.space == Space::Const {
                constants_end = data.bytes;
            }
            if data.bytes > limits::DATA_BYTES {
                let message =
                    format!("the module's variables take more than {} GiB", limits::DATA_BYTES >> 30);
                return Err(Problem::limit(variable.span, message));
            }
        }
        let mut indices = SecondaryMap::new();
        for (id, variable) in placed() {
            indices[id] = data.variables.len();
            let mut described = describe(variable, offsets[id]);
            for address in &variable.addresses {
                let value = offsets[address.target].wrapping_add_signed(address.offset).to_le_bytes();
                let (at, bytes) = (address.at as usize, address.bytes as usize);
                described.initial[at..at + bytes].copy_from_slice(&value[..bytes]);
                if address.generic || module.variables[address.target].space == Space::Global {
                    data.relocations.push(Relocation::new(offsets[id] + address.at, address.bytes));
                }
            }
            data.variables.push(described);
        }
        let heap = data.bytes.next_multiple_of(256);
        let variables = Arc::new(data);
        let mut with_heap = variables.clone();
        let mut services = module.functions.keys().filter_map(|id| module.service(id));
        if services.any(|service| matches!(service, Service::Allocate | Service::Free)) {
            Arc::make_mut(&mut with_heap).bytes = heap + HEAP_BYTES;
        }
        Ok(Layout { variables, with_heap, offsets, indices, constants_end, heap })
    }

    /// For each of some kernels, which of the listed variables its description must have. The first also gets those that
    /// none reaches, since a host may still use them. None if whole lists would cost little more.
    pub fn shares(&self, reached: &[Vec<VariableId>]) -> Option<Vec<Vec<usize>>> {
        /// Hosts of earlier formats take only whole lists, so those are kept unless they waste this much.
        const TOLERATED_BYTES: usize = 1 << 20;
        /// Of a variable's JSON, besides its name and its initial value.
        const ENTRY_BYTES: usize = 150;

        let variables = &self.variables.variables;
        let indices_of = |ids: &Vec<VariableId>| ids.iter().map(|&id| self.indices[id]).collect();
        let mut shares: Vec<Vec<usize>> = reached.iter().map(indices_of).collect();
        let listed: FxHashSet<usize> = shares.iter().flatten().copied().collect();
        shares.first_mut()?.extend((0..variables.len()).filter(|index| !listed.contains(index)));

        let bytes = |variable: &Variable| ENTRY_BYTES + variable.name.len() + 2 * variable.initial.len();
        let in_wholes = shares.len() * variables.iter().map(bytes).sum::<usize>();
        let in_shares: usize = shares.iter().flatten().map(|&index| bytes(&variables[index])).sum();
        (in_wholes > in_shares + TOLERATED_BYTES).then_some(shares)
    }
}

/// The same allocation, with only these of its variables listed.
pub fn part(whole: &Data, mut indices: Vec<usize>) -> Data {
    let mut part = Data::default();
    part.bytes = whole.bytes;
    part.align = whole.align;
    part.partial = true;
    indices.sort_unstable();
    for variable in indices.into_iter().map(|index| &whole.variables[index]) {
        let before = |offset| whole.relocations.partition_point(|relocation| relocation.offset < offset);
        part.relocations
            .extend(&whole.relocations[before(variable.offset)..before(variable.offset + variable.size)]);
        part.variables.push(variable.clone());
    }
    part
}

fn describe(variable: &ptx::Variable, offset: u64) -> Variable {
    let (kind, ty, initial) = match variable.kind {
        ptx::VariableKind::Data { element, .. } => {
            let kind =
                if variable.space == Space::Const { VariableKind::Const } else { VariableKind::Global };
            (kind, element, variable.initial.clone())
        }
        ptx::VariableKind::Sampler(sampler) => {
            let padding = [0; texture::layout::SAMPLER as usize];
            (VariableKind::Sampler, ptx::Type::B32, [&padding[..], &sampler.encode().to_le_bytes()].concat())
        }
        ptx::VariableKind::Surface => (VariableKind::Surface, ptx::Type::B32, Vec::new()),
        ptx::VariableKind::Texture => (VariableKind::Texture, ptx::Type::B32, Vec::new()),
    };
    let mut described = Variable::new(&variable.name, kind, ty.name(), offset, variable.size);
    described.initial = initial;
    described.managed = variable.managed;
    described
}
