//! A module for the target `minimal` as WGSL, by way of naga.

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{Block, Statement};

/// The error names what WGSL or naga cannot express.
pub fn from_spirv(spirv: &[u32]) -> Result<String, String> {
    let options = naga::front::spv::Options::default();
    let module = naga::front::spv::Frontend::new(spirv.iter().copied(), &options).parse();
    let mut module = module.map_err(|error| format!("naga does not read it: {}", with_causes(&error)))?;

    // naga would write a barrier in its place, which all threads must reach.
    if module.functions.iter().any(|(_, function)| has_fence(&function.body)) {
        return Err("WGSL has no fence, and no atomic that acquires or releases".to_owned());
    }
    // Without fences, coherence serves only barriers, and WGSL's need no such attribute.
    for (_, variable) in module.global_variables.iter_mut() {
        variable.memory_decorations = naga::MemoryDecorations::empty();
    }

    let facts = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    let facts = facts.map_err(|error| format!("naga refuses it: {}", with_causes(&error)))?;
    let text = naga::back::wgsl::write_string(&module, &facts, naga::back::wgsl::WriterFlags::empty());
    text.map_err(|error| format!("naga cannot write it: {}", with_causes(&error)))
}

/// It recurses only as deep as the translator nests code.
fn has_fence(block: &Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::MemoryBarrier(_) => true,
        Statement::Block(inner) => has_fence(inner),
        Statement::If { accept, reject, .. } => has_fence(accept) || has_fence(reject),
        Statement::Loop { body, continuing, .. } => has_fence(body) || has_fence(continuing),
        Statement::Switch { cases, .. } => cases.iter().any(|case| has_fence(&case.body)),
        _ => false,
    })
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}
