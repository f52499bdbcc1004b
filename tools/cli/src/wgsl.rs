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
    let text = text.map_err(|error| format!("naga cannot write it: {}", with_causes(&error)))?;
    text.lines().map(|line| strengthen_exchange(line).map(|line| line + "\n")).collect()
}

/// WGSL's compare-exchange may fail although it has found what it expects. PTX's may not, so it is tried again.
fn strengthen_exchange(line: &str) -> Result<String, String> {
    const WEAK: &str = "atomicCompareExchangeWeak(";
    if !line.contains(WEAK) {
        return Ok(line.to_owned());
    }
    let strengthened = || {
        let (indent, statement) = line.split_once("let ")?;
        let (result, call) = statement.split_once(" = ")?;
        let expected = *arguments(call.strip_prefix(WEAK)?).get(1)?;
        let is_spurious = format!("!{result}.exchanged && {result}.old_value == {}", expected.trim());
        Some(format!("{indent}var {result} = {call}\n{indent}while {is_spurious} {{ {result} = {call} }}"))
    };
    strengthened().ok_or_else(|| format!("naga writes a compare-exchange in an unknown way: {}", line.trim()))
}

/// Splits a list at the commas that are in no parentheses.
fn arguments(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    list.split(is_separator).collect()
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
