//! A module, with its variables in memory.

use std::sync::Arc;

use ptxvk_ptx::{Module, Space, Variable, VariableId};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::memory::Memory;
use crate::words::put;

/// A module whose variables are in an interpreter's memory.
pub struct Program {
    /// Its code.
    pub module: Arc<Module>,
    /// A constant has the same address in its own space as in the generic one.
    pub(crate) addresses: FxHashMap<VariableId, u64>,
}

impl Program {
    pub(crate) fn load(memory: &Memory, module: Arc<Module>) -> Result<Program> {
        let mut program = Program { module, addresses: FxHashMap::default() };
        match program.allocate(memory).and_then(|()| program.initialise(memory)) {
            Ok(()) => Ok(program),
            Err(error) => {
                program.addresses.values().for_each(|&address| memory.free(address));
                Err(error)
            }
        }
    }

    fn allocate(&mut self, memory: &Memory) -> Result<()> {
        let is_in_memory = |variable: &Variable| {
            matches!(variable.space, Space::Global | Space::Const) && !variable.external
        };
        for (id, variable) in self.module.variables.iter().filter(|(_, variable)| is_in_memory(variable)) {
            let address = if variable.managed && self.module.address_bits == 64 {
                memory.allocate_unified(variable.size, variable.align, true)?
            } else {
                memory.allocate(variable.size, variable.align)?
            };
            self.addresses.insert(id, address);
        }
        Ok(())
    }

    fn initialise(&self, memory: &Memory) -> Result<()> {
        for (&id, &start) in &self.addresses {
            let variable = &self.module.variables[id];
            let mut bytes = variable.initial.clone();
            for address in &variable.addresses {
                // No kernel may run that reaches a pointer to an undefined variable.
                let target = self.addresses.get(&address.target).copied().unwrap_or(0);
                let place = &mut bytes[address.at as usize..][..address.bytes as usize];
                put(place, target.wrapping_add_signed(address.offset));
            }
            memory.write(start, &bytes)?;
        }
        Ok(())
    }

    /// The address of a global or constant variable, or of a texture or surface reference. That of a managed variable
    /// is the host's too, if addresses have 64 bits.
    pub fn address_of(&self, name: &str) -> Result<u64> {
        let mut named = self.module.variables.iter().filter(|(_, variable)| variable.name == name);
        let address = named.find_map(|(id, _)| self.addresses.get(&id).copied());
        address.ok_or_else(|| Error::Invalid(format!("the module has no variable `{name}`")))
    }
}
