//! From texts to a module, and from places in the module back to the texts.

use ptxvk_abi::fault::Place;
use ptxvk_abi::limits;

use crate::diagnostic::{Error, Problem, Sources};
use crate::{Function, FunctionId, Module};

impl Module {
    /// Reads one text; `name` stands for it in messages.
    pub fn parse(name: &str, text: &str) -> Result<Module, Error> {
        Module::link(&[(name, text)])
    }

    /// Reads several texts, each after its name, as one module. This fails only if nothing in them can be used.
    pub fn link(texts: &[(&str, &str)]) -> Result<Module, Error> {
        let mut sources = Sources::default();
        if texts.is_empty() || texts.iter().map(|(_, text)| text.len()).sum::<usize>() > limits::TEXT_BYTES {
            sources.push(texts.first().map_or("module", |first| first.0), "", 0);
            let message = format!("the text is absent, or larger than {} MiB", limits::TEXT_BYTES >> 20);
            return Err(sources.error([&Problem::limit(None, message)]));
        }
        let mut whole = String::new();
        let mut ends = Vec::new();
        for (name, text) in texts {
            sources.push(name, text, whole.len());
            ends.push(whole.len() + text.len());
            whole.extend([text, "\n"]);
        }
        match crate::parse::parse(&whole, &ends) {
            Ok(module) => {
                sources.library = module.sources.library;
                Ok(Module { sources, ..module })
            }
            Err(problem) => Err(sources.error([&problem])),
        }
    }

    /// The kernels that it defines, in order, those with errors too.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        let is_defined = |function: &Function| function.body.is_some() || !function.errors.is_empty();
        self.functions.iter().filter(move |(_, function)| function.is_kernel && is_defined(function))
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<FunctionId, Error> {
        let Some((id, _)) = self.kernels().find(|(_, kernel)| kernel.name == name) else {
            let names: Vec<_> = self.kernels().map(|(_, kernel)| format!("`{}`", kernel.name)).collect();
            let has = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            let problem =
                Problem::invalid(None, format!("there is no kernel `{name}`; the module has {has}"));
            return Err(self.sources.error([&problem]));
        };
        Ok(id)
    }

    /// A thread, by its index in a block of this size, at the instruction whose span starts at `offset`.
    pub fn place(&self, offset: u32, block: [u32; 3], thread: u32, block_size: [u32; 3]) -> Place {
        Place::new(self.sources.linked(), self.sources.line_at(offset as usize), block, thread, block_size)
    }
}
