//! The stack, which is in local memory and grows upwards, and what is kept while a shared body runs.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::call::{Linkage, Site};
use crate::diagnostic::{Problem, Result, Span};
use crate::fault::FaultKind;
use crate::ir::{self, Access, Block, Exit, Function, Memory, Type, Value, Variable};
use crate::limits;
use crate::passes::ssa::Uses;
use crate::ptx::{Op, Order};

/// A variable that is live at one call of a body needs a parameter there, with an argument at every call. With
/// more calls than this, they take turns with the same few.
const FEW_CALLS: usize = 16;

pub struct Stack {
    pub top: Variable,
    limit: Variable,
    /// The most that any function's variables take of it.
    largest_frame: u64,
    /// The most that any call saves on it.
    largest_save: u64,
    has_alloca: bool,
}

impl Stack {
    pub fn new(f: &mut Function) -> Stack {
        let [top, limit] = [(); 2].map(|()| f.variables.push(Type::I32));
        Stack { top, limit, largest_frame: 0, largest_save: 0, has_alloca: false }
    }
}

impl Lowering<'_> {
    /// Returns where the room starts. The top stays a multiple of 4.
    fn push(&mut self, bytes: Value, align: u64) -> Value {
        let b = &mut self.b;
        let stack = &self.stack;
        let top = b.get(stack.top);
        let limit = b.get(stack.limit);
        let slack = if align > 4 { align - 1 } else { 0 };
        let raised = b.add(top, slack);
        let padded = b.add(bytes, 3);
        let start = b.and(raised, !slack);
        let words = b.and(padded, !3);
        let end = b.add(start, words);
        b.set(stack.top, end);
        let fits = b.compare(ir::Compare::LessOrEqual { signed: false }, end, limit);
        self.fail_unless(fits, FaultKind::StackOverflow);
        start
    }

    /// `alloca`
    pub(super) fn allocate(&mut self, bytes: Value, align: u64) -> Value {
        let bounded = self.b.umin(bytes, 2 * limits::LOCAL_BYTES);
        let bytes = self.b.low_word(bounded);
        self.stack.has_alloca = true;
        self.push(bytes, align)
    }

    /// Makes room for the current function's variables. Tells whether it must put the top back on return.
    pub(super) fn enter_stack(&mut self) -> bool {
        let top = self.b.get(self.stack.top);
        self.b.set(self.frame.stack_mark, top);
        let frame = self.plan.frames.get(&self.frame.function);
        if let Some(&(bytes, align)) = frame {
            self.stack.largest_frame = self.stack.largest_frame.max(u64::from(bytes) + align.max(4));
            let bytes = self.b.word(bytes.into());
            let base = self.push(bytes, align);
            self.b.set(self.frame.base, base);
        }
        let mut instructions = self.module.ptx.functions[self.frame.function].instructions().iter();
        frame.is_some() || instructions.any(|instruction| matches!(instruction.op, Op::Allocate { .. }))
    }

    /// Puts the stack after the other local memory, once all that uses it is known.
    pub(super) fn size_stack(&mut self, kernel: Span) -> Result<()> {
        let Stack { top, limit, largest_frame, largest_save, has_alloca } = self.stack;
        let wanted = limits::CALL_DEPTH * (largest_frame + largest_save)
            + if has_alloca { limits::ALLOCA_BYTES } else { 0 };
        let bytes = self
            .options
            .stack_bytes
            .filter(|_| wanted > 0)
            .map_or(wanted.min(limits::STACK_BYTES), u64::from);
        let start = u64::from(self.plan.local_bytes).next_multiple_of(16);
        if start + bytes > limits::LOCAL_BYTES {
            let most = limits::LOCAL_BYTES >> 10;
            return Err(Problem::limit(
                kernel,
                format!("with its stack, the kernel needs more than {most} KiB of local memory"),
            ));
        }
        self.b.set(top, start);
        self.b.set(limit, start + bytes);
        self.b.f.local_bytes = (start + bytes) as u32;
        Ok(())
    }

    /// Leads each call to its callee and back.
    pub(super) fn connect_calls(&mut self) {
        let linkages = std::mem::take(&mut self.calls.linkages);
        let (inlined, shared): (Vec<_>, Vec<_>) = linkages
            .into_iter()
            .partition(|linkage| matches!(linkage.sites[..], [Site { reenters: false, .. }]));
        inlined.iter().for_each(|linkage| self.connect(linkage, &SecondaryMap::new()));
        let keeping = shared.iter().flat_map(|linkage| {
            linkage.sites.iter().filter(|site| site.reenters || linkage.sites.len() > FEW_CALLS)
        });
        let mut returns = EntitySet::new();
        returns.extend(keeping.map(|site| site.after));
        let live = live_at(self.b.f, &returns, &self.calls.private);
        shared.iter().for_each(|linkage| self.connect(linkage, &live));
    }

    fn connect(&mut self, linkage: &Linkage, live: &SecondaryMap<Block, Vec<Variable>>) {
        let mut slots = FxHashMap::default();
        for (number, site) in (0_u64..).zip(&linkage.sites) {
            (self.b.block, self.b.span) = (site.before, site.span);
            if site.reenters {
                self.keep_on_stack(site.after, &live[site.after]);
            } else {
                self.keep_in_slots(site.after, &live[site.after], &mut slots);
            }
            self.b.set(linkage.caller, number);
            self.b.finish(Exit::jump(linkage.entry), linkage.exit);
        }
        let number = self.b.get(linkage.caller);
        self.b.dispatch(number, &linkage.sites.iter().map(|site| site.after).collect::<Vec<_>>());
    }

    fn keep_in_slots(
        &mut self,
        after: Block,
        live: &[Variable],
        slots: &mut FxHashMap<(Type, usize), Variable>,
    ) {
        let b = &mut self.b;
        let mut taken = FxHashMap::default();
        for &variable in live {
            let ty = b.f.variables[variable];
            let index = *taken.entry(ty).and_modify(|count| *count += 1).or_insert(0);
            let slot = *slots.entry((ty, index)).or_insert_with(|| b.f.variables.push(ty));
            for (block, from, to) in [(b.block, variable, slot), (after, slot, variable)] {
                let mut b = ir::Builder::new(b.f, block);
                let value = b.get(from);
                b.set(to, value);
            }
        }
    }

    /// A word at a time, since the stack is aligned to no more.
    fn keep_on_stack(&mut self, after: Block, live: &[Variable]) {
        let access = Access::new(Memory::Local, 4, Order::Weak);
        let mut words = Vec::new();
        for &variable in live {
            let value = self.b.get(variable);
            let is_flag = self.b.f.ty(value) == Type::Bool;
            let value = if is_flag { self.b.bits_if(value, Type::I32, 1) } else { value };
            words.extend(super::bits::words(&mut self.b, value));
        }
        let bytes = 4 * words.len() as u64;
        self.stack.largest_save = self.stack.largest_save.max(bytes);
        let size = self.b.word(bytes);
        let start = self.push(size, 4);
        for (offset, word) in (0_u64..).step_by(4).zip(words) {
            let address = self.b.add(start, offset);
            self.b.store(access, address, &[word]);
        }

        let mut b = ir::Builder::new(self.b.f, after);
        let top = b.get(self.stack.top);
        let start = b.sub(top, bytes);
        let mut offsets = (0_u64..).step_by(4);
        for &variable in live {
            let ty = b.f.variables[variable];
            let load = |offset| {
                let address = b.add(start, offset);
                b.load(access, address)
            };
            let words: Vec<_> = offsets.by_ref().take(ty.bits().div_ceil(32) as usize).map(load).collect();
            let value = b.pack(&words, 32);
            let value = if ty == Type::Bool { b.ne(value, 0) } else { value };
            b.set(variable, value);
        }
        b.set(self.stack.top, start);
    }
}

/// Those of the variables that are live on entry to each of some blocks.
fn live_at(
    f: &Function,
    wanted: &EntitySet<Block>,
    variables: &[Variable],
) -> SecondaryMap<Block, Vec<Variable>> {
    let mut live: SecondaryMap<_, Vec<_>> = SecondaryMap::new();
    if wanted.is_empty() {
        return live;
    }
    // No edge leads to a shared body yet, so the graph is that of all blocks.
    let (blocks, mut predecessors) =
        (f.blocks.keys().collect::<Vec<_>>(), SecondaryMap::<_, crate::analysis::Blocks>::new());
    for &block in &blocks {
        f.blocks[block].exit.edges().iter().for_each(|edge| predecessors[edge.target].push(block));
    }
    let mut uses = Uses::new(f, &blocks);
    for &variable in variables {
        uses.mark_live(variable, &predecessors, |block| {
            if wanted.contains(block) {
                live[block].push(variable);
            }
            true
        });
    }
    live
}
