//! The edits that lead dead threads through a function.
//!
//! A *landing pad* is a block just before a join of divergent flow. A dead thread jumps there instead of entering
//! that flow.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::exits::EarlyExit;
use super::group::Group;
use super::tails::only_returns;
use super::unknowns::is_only_for_the_living;
use crate::analysis::Divergence;
use crate::ir::{Block, Builder, Edge, Exit, Function, Op, Type, Value, Values, Variable};
use crate::threads::convergent::mask_off;
use crate::threads::guarded::Guarded;
use crate::threads::padding::Padding;
use crate::threads::uniformity::Level;
use crate::threads::vote::{self, BlockVote};

pub struct Rewriter<'a> {
    f: &'a mut Function,
    divergence: Divergence,
    /// The values that dead threads lack.
    unknown: EntitySet<Value>,
    group: Group,
    /// Present if no other thread exits. Without padding lanes, there is then nothing to vote on.
    only_padding: Option<Padding>,
    alive: Variable,
    /// Made at a block's first vote.
    block_vote: Option<BlockVote>,
    /// For a join, the edge by which a dead thread gets to its landing pad.
    pads: SecondaryMap<Block, Option<Edge>>,
    /// Where dead threads go if no join is left. It only returns.
    end: Option<Block>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        f: &'a mut Function,
        divergence: Divergence,
        unknown: EntitySet<Value>,
        group: Group,
        only_padding: Option<Padding>,
    ) -> Self {
        let alive = f.variables.push(Type::Bool);
        let pads = SecondaryMap::new();
        Rewriter { f, divergence, unknown, group, only_padding, alive, block_vote: None, pads, end: None }
    }

    /// Whether a uniform block loads or divides for all threads, which is safe only if a living one does the same.
    pub fn needs_a_living_thread(&self, block: Block) -> bool {
        self.f.code_of(&[block]).any(|value| self.is_for_all(value) && !self.f.is_harmless(value))
    }

    /// Whether dead threads run an instruction of a uniform block too: what is harmless, or uniform and known to them.
    fn is_for_all(&self, value: Value) -> bool {
        let op = self.f.op(value);
        if is_only_for_the_living(op, self.group.convergent) {
            return false;
        }
        let is_same_for_all = !self.divergence.values.contains(value) && !self.unknown.contains(value);
        self.f.is_harmless(value) || (is_same_for_all && !op.has_effect())
    }

    /// Leads through landing pads the edges of a block that leave divergent flow.
    pub fn add_landing_pads(&mut self, block: Block) {
        if !self.divergence.exits.contains(block) {
            return;
        }
        let mut exit = std::mem::take(&mut self.f.blocks[block].exit);
        for edge in exit.edges_mut() {
            if !self.divergence.blocks.contains(edge.target) {
                edge.target = self.landing_pad(edge);
            }
        }
        self.f.blocks[block].exit = exit;
    }

    /// All edges to a join pass the same to its uniform parameters, so those of any one serve for a dead thread.
    fn landing_pad(&mut self, to_join: &Edge) -> Block {
        let join = to_join.target;
        if let Some(to_pad) = &self.pads[join] {
            return to_pad.target;
        }
        let pad = self.f.new_block();
        let mut onward = Values::new();
        let mut of_the_dead = to_join.args.clone();
        for (parameter, arg) in self.f.blocks[join].parameters.clone().into_iter().zip(&mut of_the_dead) {
            let ty = self.f.ty(parameter);
            onward.push(self.f.new_parameter(pad, ty));
            if self.divergence.values.contains(parameter) {
                *arg = self.f.constant(ty, 0);
            }
        }
        self.f.blocks[pad].exit = Exit::Jump(Edge { target: join, args: onward });
        self.pads[join] = Some(Edge { target: pad, args: of_the_dead });
        pad
    }

    /// Where a dead thread goes instead of into the divergent flow at `block`.
    fn way_past(&mut self, block: Block) -> Edge {
        if let Some(join) = self.divergence.join(block)
            && let Some(to_pad) = &self.pads[join]
        {
            return to_pad.clone();
        }
        Edge::from(*self.end.get_or_insert_with(|| self.f.new_block()))
    }

    /// Lets an exiting thread run its tail, and then clear its flag. Returns the block at which it goes on.
    pub fn attach_tail(&mut self, exit: EarlyExit, tail: &[Block]) -> Block {
        let way = self.way_past(exit.stand_in);
        let next = way.target;
        let clears_flag = self.f.new_block();
        Builder::new(self.f, clears_flag).set(self.alive, 0);
        self.f.blocks[clears_flag].exit = Exit::Jump(way);

        self.f.blocks[exit.stand_in].exit = Exit::Jump(exit.edge);
        for &block in tail {
            let mut exit = self.f.blocks[block].exit.clone();
            if let Exit::Return = exit {
                exit = Exit::jump(clears_flag);
            }
            for edge in exit.edges_mut().iter_mut().filter(|edge| only_returns(self.f, edge.target)) {
                *edge = clears_flag.into();
            }
            self.f.blocks[block].exit = exit;
        }
        next
    }

    pub fn end_unless_any_is_alive(&mut self, pad: Block) {
        let Exit::Jump(onward) = self.f.blocks[pad].exit.clone() else { return };
        let alive = Builder::new(self.f, pad).get(self.alive);
        let (any_alive, last) = self.vote(pad, alive);
        let end = self.f.new_block();
        self.f.blocks[last].exit = Exit::Branch(any_alive, [onward, end.into()]);
    }

    /// Makes a uniform block fit for dead threads to walk.
    pub fn admit_dead_threads(&mut self, block: Block) {
        let exit = std::mem::take(&mut self.f.blocks[block].exit);
        let exit = self.skip_divergent_flow(block, exit);
        let (alive, last) = self.guard_code(block);
        self.end_with_known_way(last, exit, alive);
    }

    /// Gives an exit that keeps dead threads out of the divergent flow after a block.
    fn skip_divergent_flow(&mut self, block: Block, mut exit: Exit) -> Exit {
        if self.divergence.exits.contains(block) {
            return self.if_alive(exit, block);
        }
        for edge in exit.edges_mut() {
            if self.divergence.blocks.contains(edge.target) {
                let guard = self.f.new_block();
                self.f.blocks[guard].exit = self.if_alive(Exit::Jump(edge.clone()), edge.target);
                *edge = guard.into();
            }
        }
        exit
    }

    /// An exit that takes `exit` if the thread is alive, and otherwise skips the divergent flow at `block`.
    fn if_alive(&mut self, exit: Exit, block: Block) -> Exit {
        let test = self.f.new_block();
        let taken = self.f.new_block();
        let way = self.way_past(block);
        self.f.blocks[taken].exit = exit;
        let alive = Builder::new(self.f, test).get(self.alive);
        self.f.blocks[test].exit = Exit::Branch(alive, [taken.into(), way]);
        Exit::jump(test)
    }

    /// Puts under `if (alive)` the instructions of a block that dead threads must skip. Gives the flag, and the block
    /// in which the code now ends.
    ///
    /// What is for all is moved ahead of the rest unless it depends on that, so that one guard serves from each
    /// convergent operation to the next.
    fn guard_code(&mut self, block: Block) -> (Value, Block) {
        let code = std::mem::take(&mut self.f.blocks[block].code);
        let are_for_all: Vec<_> = code.iter().map(|&value| self.is_for_all(value)).collect();
        let mut b = Builder::new(self.f, block);
        let alive = b.get(self.alive);
        let mut guarded = Guarded::default();
        for (value, is_for_all) in code.into_iter().zip(are_for_all) {
            let op = b.f.op(value);
            // A register that only the living wrote would seem to be live around every loop.
            let uses_register = matches!(op, Op::Save(_) | Op::Restore(_));
            if uses_register || self.group.convergent.includes(op) {
                guarded.flush(&mut b, alive);
                mask_off(&mut b, value, alive);
                b.f.blocks[b.block].code.push(value);
            } else if is_for_all && !guarded.defines_any(b.f.args(value)) {
                b.f.blocks[b.block].code.push(value);
            } else {
                guarded.push(value);
            }
        }
        guarded.flush(&mut b, alive);
        (alive, b.block)
    }

    /// Ends a block. If dead threads lack the exit's condition, the living first tell them by a vote.
    fn end_with_known_way(&mut self, mut block: Block, mut exit: Exit, alive: Value) {
        if let Exit::Branch(condition, _) = &mut exit
            && self.unknown.contains(*condition)
        {
            let holds = Builder::new(self.f, block).and(*condition, alive);
            (*condition, block) = self.vote(block, holds);
        }
        self.f.blocks[block].exit = exit;
    }

    /// Appends a vote on what all living threads agree on. Gives whether that holds for any thread, and the block in
    /// which the vote ends.
    fn vote(&mut self, block: Block, holds: Value) -> (Value, Block) {
        if self.group.level == Level::Block && self.block_vote.is_none() {
            self.block_vote = Some(BlockVote::new(self.f));
        }
        let mut b = Builder::new(self.f, block);
        let may_be_dead = may_any_be_dead(&mut b, self.only_padding);
        let result = b.unless(may_be_dead, holds, |b| vote::any(b, self.block_vote, holds));
        (result, b.block)
    }

    /// Starts every thread alive.
    pub fn add_prologue(self) {
        let mut b = Builder::new(self.f, self.f.entry);
        let first = b.start_anew();
        b.set(self.alive, 1);
        if let Some(block_vote) = self.block_vote {
            let may_be_dead = may_any_be_dead(&mut b, self.only_padding);
            b.when(may_be_dead, |b| block_vote.initialise(b));
        }
        b.finish(Exit::jump(first), first);
    }
}

fn may_any_be_dead(b: &mut Builder, only_padding: Option<Padding>) -> Value {
    let Some(padding) = only_padding else { return b.boolean(true) };
    let is_empty = padding.is_empty(b);
    b.not(is_empty)
}
