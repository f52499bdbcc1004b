//! Calls. A caller fills the callee's inbox and jumps to it, and afterwards reads its outbox.
//!
//! Most calls get a copy of the callee to themselves. Those of a large or recursive function share one, which
//! returns by the number of the call.
//!
//! PTX manual: 9.7.13.5, `call`, and 7.1, "Function Declarations and Definitions".

use rustc_hash::FxHashMap;

use super::{Lowering, named_variable};
use crate::diagnostic::{Problem, Result, Span};
use crate::fault::FaultKind;
use crate::ir::{Access, Block, Exit, Function, Memory, Type, Value, Variable, Words};
use crate::limits;
use crate::ptx::{
    self, Destination, FunctionId, Instruction, Op, Order, Parameter, RegisterId, Service, Source, VariableId,
};

/// One copy of a function.
pub struct Frame {
    pub function: FunctionId,
    pub entry: Block,
    /// Its first call.
    span: Span,
    /// Changes wherever threads may meet. Calls share a body only within one, so that the way back from it
    /// leads around no barrier.
    epoch: usize,
    pub registers: FxHashMap<RegisterId, Variable>,
    /// The `.param` variables that have no place in memory.
    parameters: FxHashMap<VariableId, Words>,
    /// The top of the stack when it was called, and where its variables on the stack start.
    pub stack_mark: Variable,
    pub base: Variable,
}

/// How a copy is called.
pub struct Linkage {
    pub entry: Block,
    /// Set once the body is lowered.
    pub exit: Block,
    /// The arguments, one after another.
    inbox: Words,
    /// The results.
    outbox: Words,
    /// The number of the call, on the way in and on the way out.
    pub caller: Variable,
    pub sites: Vec<Site>,
}

/// Until the calls are connected, the first block jumps straight to the second.
#[derive(Clone, Copy)]
pub struct Site {
    pub before: Block,
    pub after: Block,
    pub span: Span,
    /// Whether the caller may run again before this call returns.
    pub reenters: bool,
}

#[derive(Default)]
pub struct Calls {
    pub linkages: Vec<Linkage>,
    /// What belongs to the activation of some function, rather than to the thread.
    pub private: Vec<Variable>,
    /// That of the current frame, unless it is the kernel's.
    current: Option<usize>,
    /// The linkage of each body that calls share, by its function and its epoch.
    shared: FxHashMap<(FunctionId, usize), usize>,
    /// The copies that are yet to be lowered, each with its linkage.
    waiting: Vec<(usize, Frame)>,
    epochs: usize,
}

/// A part of an argument or a result that travels as one value.
#[derive(Clone, Copy)]
struct Piece {
    /// The index of its operand.
    operand: usize,
    /// Where it starts in that.
    offset: u64,
    bytes: u64,
    /// Where it starts in the inbox or the outbox.
    place: u64,
}

impl Frame {
    pub fn new(f: &mut Function, function: FunctionId, span: Span, epoch: usize) -> Frame {
        Frame {
            function,
            span,
            epoch,
            registers: FxHashMap::default(),
            parameters: FxHashMap::default(),
            stack_mark: f.variables.push(Type::I32),
            base: f.variables.push(Type::I32),
            entry: f.new_block(),
        }
    }

    fn variables(&self) -> Vec<Variable> {
        let words = self.parameters.values().flat_map(Words::variables);
        let mut all: Vec<_> =
            self.registers.values().copied().chain(words).chain([self.stack_mark, self.base]).collect();
        all.sort();
        all
    }
}

impl Lowering<'_> {
    pub(super) fn start_epoch(&mut self) {
        self.calls.epochs += 1;
        self.frame.epoch = self.calls.epochs;
    }

    /// Tells whether there is another.
    pub(super) fn next_function(&mut self) -> bool {
        let Some((linkage, frame)) = self.calls.waiting.pop() else { return false };
        self.calls.current = Some(linkage);
        self.frame = frame;
        true
    }

    /// Lowers the current frame's function.
    pub(super) fn function(&mut self) -> Result<()> {
        let module = &self.module.ptx;
        let function = &module.functions[self.frame.function];
        let start = self.b.f.new_block();
        let exit = self.b.f.new_block();
        // The linkage's number would not outlast a recursive call.
        let caller = self.b.f.variables.push(Type::I32);
        self.b.block = start;
        self.b.span = self.frame.span;
        let uses_stack = self.enter_stack();
        let formals =
            |formals: &[Parameter]| formals.iter().map(|&formal| module.formal(formal)).collect::<Vec<_>>();
        let parameters = formals(&function.parameters);
        let results = formals(&function.results);

        if let Some(index) = self.calls.current {
            let number = self.b.get(self.calls.linkages[index].caller);
            self.b.set(caller, number);
            self.receive(&parameters, index, |linkage| &mut linkage.inbox);
        }
        if let Some(body) = &function.body {
            self.body(body, exit)?;
        } else if let Some(service) = module.service(self.frame.function) {
            self.serve(service, &parameters, &results);
        }
        if let Some(index) = self.calls.current {
            let results: Vec<_> = results.iter().map(|result| result.as_source()).collect();
            self.send(&results, index, |linkage| &mut linkage.outbox);
            if uses_stack {
                let mark = self.b.get(self.frame.stack_mark);
                self.b.set(self.stack.top, mark);
            }
            let number = self.b.get(caller);
            let linkage = &mut self.calls.linkages[index];
            self.b.set(linkage.caller, number);
            linkage.exit = self.b.block;
        } else {
            self.b.finish(Exit::jump(self.end), self.end);
        }

        // Only now are its variables known. The entry clears them, so that nothing is left over from an earlier call.
        let variables = self.frame.variables();
        self.b.block = self.frame.entry;
        if !function.is_kernel {
            for &variable in &variables {
                self.b.set(variable, 0);
            }
        }
        self.b.finish(Exit::jump(start), start);
        self.calls.private.extend(variables.into_iter().chain([caller]));
        Ok(())
    }

    /// Stands for the body of a function that CUDA provides.
    fn serve(&mut self, service: Service, parameters: &[Destination], results: &[Destination]) {
        let arguments: Vec<_> =
            parameters.iter().map(|formal| self.piece_of(formal.as_source(), None)).collect();
        let result = match service {
            Service::Print => self.print(arguments[0], arguments[1]),
            Service::Allocate => self.malloc(arguments[0]),
            Service::Free => return self.free(arguments[0]),
            Service::AssertFail => {
                let [message, file, line, function] = [0, 1, 2, 3].map(|index| arguments[index]);
                let [message, file, function] =
                    [message, file, function].map(|text| self.global_or_null(text));
                return self.fail(FaultKind::Assertion, &[line, message, file, function]);
            }
        };
        self.set_piece(results[0], None, result);
    }

    /// An indirect call compares its pointer with each function that it may reach.
    pub(super) fn call(&mut self, call: &Instruction) -> Result<()> {
        let callees = self.module.ptx.callees(call);
        let done = self.b.f.new_block();
        let pointer = matches!(call.op, Op::CallIndirect).then(|| self.read(call.sources[0]));
        for &(address, callee) in &callees {
            let other = self.b.f.new_block();
            if let Some(pointer) = pointer {
                let is_other = self.b.ne(pointer, address);
                self.b.leave_if(is_other, other);
            }
            self.call_directly(callee, call)?;
            self.b.finish(Exit::jump(done), other);
        }
        self.fail(FaultKind::BadTarget, &[]);
        self.b.block = done;
        if callees.iter().any(|&(_, callee)| self.plan.calls.callees[callee].synchronises) {
            self.start_epoch();
        }
        Ok(())
    }

    fn call_directly(&mut self, id: FunctionId, call: &Instruction) -> Result<()> {
        let module = &self.module.ptx;
        // The call was checked against a prototype, from which the definition may differ.
        if !module.fits(call, id) {
            let message = format!("this call does not fit the definition of `{}`", module.functions[id].name);
            return Err(Problem::invalid(call.span, message));
        }
        let mut passed =
            call.arguments().iter().copied().chain(call.results.iter().map(|result| result.as_source()));
        if passed.any(|source| module.bits_of(source) > 8 * limits::PARAMETER_BYTES) {
            return Err(Problem::limit(
                call.span,
                format!("a parameter is larger than {} KiB", limits::PARAMETER_BYTES >> 10),
            ));
        }
        let index = self.linkage_for(id, call.span);
        self.send(call.arguments(), index, |linkage| &mut linkage.inbox);
        let [before, after, next] = [(); 3].map(|()| self.b.f.new_block());
        for block in [before, after, next] {
            self.b.finish(Exit::jump(block), block);
        }
        let callees = &self.plan.calls.callees;
        let reenters = callees[id].cycle == callees[self.frame.function].cycle;
        self.calls.linkages[index].sites.push(Site { before, after, span: call.span, reenters });
        self.receive(&call.results, index, |linkage| &mut linkage.outbox);
        Ok(())
    }

    /// The linkage of the body that a call shares, or else of a new copy.
    fn linkage_for(&mut self, id: FunctionId, span: Span) -> usize {
        let callee = self.plan.calls.callees[id];
        let fresh = self.calls.linkages.len();
        let epoch = if callee.has_one_body { 0 } else { self.frame.epoch };
        let index =
            if callee.is_shared { *self.calls.shared.entry((id, epoch)).or_insert(fresh) } else { fresh };
        if index == fresh {
            let frame = Frame::new(self.b.f, id, span, epoch);
            let caller = self.b.f.variables.push(Type::I32);
            self.calls.linkages.push(Linkage {
                entry: frame.entry,
                exit: frame.entry,
                inbox: Words::default(),
                outbox: Words::default(),
                caller,
                sites: Vec::new(),
            });
            self.calls.waiting.push((index, frame));
        }
        index
    }

    fn pieces(&self, operands: impl Iterator<Item = Source>) -> Vec<Piece> {
        /// The most that a value holds. Each operand starts at a multiple of that.
        const WIDEST: u64 = 8;

        let mut pieces = Vec::new();
        let mut start = 0;
        for (index, operand) in operands.enumerate() {
            let size = self.module.ptx.bits_of(operand).div_ceil(8);
            // Only a variable in memory has an alignment to respect.
            let align = named_variable(operand)
                .filter(|(id, _)| self.plan.places.contains_key(id))
                .map_or(WIDEST, |(id, _)| self.module.ptx.variables[id].align);
            // The greatest power of two that divides all three.
            let bytes = 1 << (size | align | WIDEST).trailing_zeros();
            for offset in (0..size).step_by(bytes as usize) {
                pieces.push(Piece { operand: index, offset, bytes, place: start + offset });
            }
            start += size.next_multiple_of(WIDEST);
        }
        pieces
    }

    fn send(&mut self, operands: &[Source], linkage: usize, to: fn(&mut Linkage) -> &mut Words) {
        for piece in self.pieces(operands.iter().copied()) {
            let value = self.piece_of(operands[piece.operand], Some(piece));
            to(&mut self.calls.linkages[linkage]).write(&mut self.b, piece.place, piece.bytes, value);
        }
    }

    fn receive(&mut self, operands: &[Destination], linkage: usize, from: fn(&mut Linkage) -> &mut Words) {
        for piece in self.pieces(operands.iter().map(|operand| operand.as_source())) {
            let value = from(&mut self.calls.linkages[linkage]).read(&mut self.b, piece.place, piece.bytes);
            self.set_piece(operands[piece.operand], Some(piece), value);
        }
    }

    /// A piece of an operand, or all of a scalar. A predicate travels as a word.
    fn piece_of(&mut self, operand: Source, piece: Option<Piece>) -> Value {
        let Some((id, _)) = named_variable(operand) else {
            let value = self.read(operand);
            return if operand.ty == ptx::Type::Pred { self.b.bits_if(value, Type::I32, 1) } else { value };
        };
        match piece {
            Some(piece) => self.read_parameter(id, piece.offset, piece.bytes),
            None => self.read_parameter(id, 0, self.module.ptx.variables[id].size),
        }
    }

    fn set_piece(&mut self, operand: Destination, piece: Option<Piece>, value: Value) {
        let Some((id, _)) = named_variable(operand.as_source()) else {
            let value = if operand.ty == ptx::Type::Pred { self.b.ne(value, 0) } else { value };
            return self.write(operand, value, None);
        };
        match piece {
            Some(piece) => self.write_parameter(id, piece.offset, piece.bytes, value),
            None => self.write_parameter(id, 0, self.module.ptx.variables[id].size, value),
        }
    }

    pub(super) fn read_parameter(&mut self, id: VariableId, offset: u64, bytes: u64) -> Value {
        let Some(memory) = self.plan.places.get(&id).map(|place| place.memory) else {
            return self.frame.parameters.entry(id).or_default().read(&mut self.b, offset, bytes);
        };
        let start = self.address_of(id);
        let address = self.b.add(start, offset);
        self.b.load(Access::new(memory, bytes as u8, Order::Weak), address)
    }

    pub(super) fn write_parameter(&mut self, id: VariableId, offset: u64, bytes: u64, value: Value) {
        if !self.plan.places.contains_key(&id) {
            // What replaces a whole variable need not keep the rest of its word.
            let bytes = if bytes == self.module.ptx.variables[id].size { bytes.max(4) } else { bytes };
            return self.frame.parameters.entry(id).or_default().write(&mut self.b, offset, bytes, value);
        }
        let start = self.address_of(id);
        let address = self.b.add(start, offset);
        self.b.store(Access::new(Memory::Local, bytes as u8, Order::Weak), address, &[value]);
    }

    /// Where a `.param` address in a register points. In a function that takes the address of a parameter of
    /// its own, that is local memory.
    pub(super) fn parameter_memory(&self) -> Memory {
        let function = &self.module.ptx.functions[self.frame.function];
        let place = |formal: &Parameter| {
            if let Parameter::Variable(id) = formal { self.plan.places.get(id) } else { None }
        };
        let mut places = function.parameters.iter().chain(&function.results).filter_map(place);
        places.next().map_or(Memory::Parameters, |place| place.memory)
    }
}
