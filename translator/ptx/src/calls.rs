//! What a call can reach.

use cranelift_entity::{EntityRef, EntitySet};

use super::{
    Destination, DestinationKind, FunctionId, Instruction, Module, Op, Parameter, Source, SourceKind, Type,
};

use crate::diagnostic::{Problem, Span};

/// A function that the device provides to a module that declares it.
#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Print,
    AssertFail,
    Allocate,
    Free,
}

impl FunctionId {
    const SPACING: u64 = 16;

    /// What taking the function's address gives: a distinct number that is not null.
    pub fn address(self) -> u64 {
        (self.index() as u64 + 1) * Self::SPACING
    }

    /// The reverse, if the module has that many functions.
    pub(crate) fn at(address: u64, module: &Module) -> Option<FunctionId> {
        let index = (address / Self::SPACING).checked_sub(1)?;
        (index < module.functions.len() as u64).then(|| FunctionId::new(index as usize))
    }
}

impl Module {
    pub fn service(&self, id: FunctionId) -> Option<Service> {
        let function = &self.functions[id];
        let pointer = u64::from(self.address_bits);
        let (service, parameters, results): (_, &[u64], &[u64]) = match function.name.as_str() {
            _ if function.body.is_some() => return None,
            "vprintf" => (Service::Print, &[pointer, pointer], &[32]),
            "__assertfail" => (Service::AssertFail, &[pointer, pointer, 32, pointer, pointer], &[]),
            "malloc" => (Service::Allocate, &[pointer], &[pointer]),
            "free" => (Service::Free, &[pointer], &[]),
            _ => return None,
        };
        let fit = |formals: &[Parameter], bits: &[u64]| self.sizes(formals).eq(bits.iter().copied());
        (fit(&function.parameters, parameters) && fit(&function.results, results)).then_some(service)
    }

    /// The functions that an instruction may call, each with the pointer by which it does.
    pub fn callees(&self, instruction: &Instruction) -> Vec<(u64, FunctionId)> {
        let resolved = |id: FunctionId| (id.address(), self.functions[id].alias_of.unwrap_or(id));
        match instruction.op {
            Op::Call(id) => vec![resolved(id)],
            Op::CallIndirect => {
                let suits = |&(_, id): &(u64, FunctionId)| self.is_defined(id) && self.fits(instruction, id);
                self.addressed.iter().copied().map(resolved).filter(suits).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A function, and after it all that it may call by any way.
    pub fn reached_from(&self, root: FunctionId) -> Vec<FunctionId> {
        let mut reached = vec![root];
        let mut seen = EntitySet::new();
        seen.insert(root);
        let mut visited = 0;
        while let Some(&id) = reached.get(visited) {
            let calls = self.functions[id].instructions().iter().flat_map(|call| self.callees(call));
            reached.extend(calls.map(|(_, callee)| callee).filter(|&callee| seen.insert(callee)));
            visited += 1;
        }
        reached
    }

    /// A function with errors counts, so that they are reported.
    pub fn is_defined(&self, id: FunctionId) -> bool {
        let function = &self.functions[id];
        function.body.is_some() || !function.errors.is_empty() || self.service(id).is_some()
    }

    /// Whether a call's arguments and results have the sizes of the function's.
    pub fn fits(&self, call: &Instruction, id: FunctionId) -> bool {
        let function = &self.functions[id];
        let given = call.arguments().iter().map(|&source| self.bits_of(source));
        let taken = call.results.iter().map(|result| self.bits_of(result.as_source()));
        // An open array takes an argument of any size, or none.
        let fixed = function.parameters.len() - usize::from(function.has_open_array);
        !function.is_kernel
            && given.len() <= function.parameters.len()
            && given.take(fixed).eq(self.sizes(&function.parameters[..fixed]))
            && taken.eq(self.sizes(&function.results))
    }

    pub(crate) fn sizes(&self, formals: &[Parameter]) -> impl Iterator<Item = u64> {
        formals.iter().map(|&formal| self.bits_of(self.formal(formal).as_source()))
    }

    /// The size of an argument.
    pub fn bits_of(&self, argument: Source) -> u64 {
        match argument.kind {
            SourceKind::Variable(id, _) => 8 * self.variables[id].size,
            _ => argument.ty.bits().into(),
        }
    }

    /// A function's parameter or result, as an operand.
    pub fn formal(&self, formal: Parameter) -> Destination {
        match formal {
            Parameter::Register(id) => {
                Destination { ty: self.registers[id].ty, kind: DestinationKind::Register(id) }
            }
            Parameter::Variable(id) => Destination { ty: Type::B8, kind: DestinationKind::Variable(id) },
        }
    }
}

impl Instruction {
    /// What a call passes.
    pub fn arguments(&self) -> &[Source] {
        &self.sources[usize::from(matches!(self.op, Op::CallIndirect))..]
    }
}

impl Destination {
    pub fn as_source(self) -> Source {
        let kind = match self.kind {
            DestinationKind::Register(id) => SourceKind::Register(id),
            DestinationKind::Variable(id) => SourceKind::Variable(id, 0),
            DestinationKind::Sink => SourceKind::Immediate(0),
        };
        Source { ty: self.ty, kind }
    }
}

/// The error for a name that is used and has no definition.
pub fn undefined(name: &str, span: Span) -> Problem {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts(&["_rt_", "rt_", "_optix_"]) {
        Problem::unsupported(span, format_args!("the OptiX function `{name}`"))
    } else if starts(&["cudaLaunchDevice", "cudaGetParameterBuffer", "cudaDeviceSynchronize", "__cudaCDP"]) {
        Problem::unsupported(span, format_args!("dynamic parallelism, through `{name}`,"))
    } else if let Some(function) = ptxvk_math::Function::find(name) {
        let help = format!("with 64-bit addresses, the math library's is `{}`", function.declaration(64));
        Problem::invalid(span, format!("`{name}` is not declared as a function")).help(help)
    } else if name.starts_with(ptxvk_math::PREFIX) {
        let problem = Problem::invalid(span, format!("`{name}` is not defined"));
        problem.help("the math library has no such function; link a module that defines it")
    } else {
        Problem::invalid(span, format!("`{name}` is not defined")).help("link a module that defines it")
    }
}
