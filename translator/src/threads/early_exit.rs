//! Keeps a block or a warp together although some of its threads exit while the rest go on to anchors.
//!
//! PTX's barriers and warp instructions do not wait for threads that have exited; Vulkan's need them all, and
//! lavapipe drops the whole workgroup otherwise. So a thread that exits only clears its `alive` flag. It
//! follows the uniform branches with the others, skips everything else, and arrives at every anchor.
//!
//! After each place where threads can exit, all vote, and end if none is alive. Whatever a dead thread
//! computes or reads to find its way is therefore also computed and read by a living one.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::ballot::{self, Ballot};
use super::is_anchor;
use super::uniformity::{Level, Uniformity, anchors_are_uniform};
use crate::analysis::{Cfg, Divergence, Loops, Source};
use crate::ir::{Block, Builder, Edge, Exit, Function, Memory, Op, Type, Value, Values, Variable, Warp};
use crate::passes::ssa;
use crate::ptx::Order;

/// An edge by which a thread leaves the anchors behind.
struct EarlyExit {
    /// An empty block that stands in the edge's place, and leads where the other threads go.
    stand_in: Block,
    edge: Edge,
}

/// The rewritten function, if its anchors are uniform among the threads that have not exited.
pub fn keep_exited_threads(original: &Function, cfg: &Cfg, uniformity: &Uniformity) -> Option<Function> {
    let mut f = original.clone();
    let exits = detach_exits(&mut f, cfg, uniformity);
    let staying = Cfg::new(&f);
    let mut divergence =
        Divergence::new(&f, &staying, &Loops::new(&staying), |value| source(&f, uniformity, value));
    if !anchors_are_uniform(&f, &staying, &divergence) {
        return None;
    }
    let tails = private_tails(&f, &staying, &exits)?;
    let affected = staying.reached_from(exits.iter().map(|exit| exit.stand_in));

    let alive = f.variables.push(Type::Bool);
    let ballot = (uniformity.level == Level::Block).then(|| Ballot::new(&mut f));
    let mut rewriter =
        Rewriter { f: &mut f, divergence: &mut divergence, alive, meetings: SecondaryMap::new(), end: None };
    for &block in &staying.order {
        rewriter.lead_to_meetings(block);
    }
    let mut voting = EntitySet::new();
    for (exit, tail) in exits.into_iter().zip(tails) {
        let meeting = rewriter.attach_tail(exit, &tail);
        if voting.insert(meeting.target) {
            vote(rewriter.f, meeting.target, alive, ballot);
        }
    }
    for &block in staying.order.iter().filter(|&&block| affected.contains(block)) {
        if !rewriter.divergence.blocks.contains(block) {
            rewriter.bypass(block);
        }
    }

    let mut b = Builder::new(&mut f, original.entry);
    let first = b.start_anew();
    b.set(alive, 1);
    ballot.into_iter().for_each(|ballot| ballot.start(&mut b));
    b.finish(Exit::jump(first), first);
    ssa::repair(&mut f);
    Some(f)
}

/// A dead thread would race with the living for any memory that can change.
fn source(f: &Function, uniformity: &Uniformity, value: Value) -> Source {
    match f.op(value) {
        Op::Load(access) if access.order != Order::ReadOnly && access.memory != Memory::Control => {
            Source::Starts
        }
        _ => uniformity.source(f, value),
    }
}

/// Finds the branches on thread-dependent data at which one way leads to an anchor and the other does not.
fn detach_exits(f: &mut Function, cfg: &Cfg, uniformity: &Uniformity) -> Vec<EarlyExit> {
    let has_anchor = |&block: &Block| f.blocks[block].code.iter().any(|&value| is_anchor(f.op(value)));
    let before_anchor = cfg.reaching(cfg.order.iter().copied().filter(has_anchor));
    // A guess, which the analysis that follows confirms or refutes; one sweep is enough for it.
    let mut varies = EntitySet::new();
    varies.extend(f.values.keys().filter(|&value| source(f, uniformity, value) == Source::Starts));
    let mut exits = Vec::new();
    for &block in &cfg.order {
        let data = &f.blocks[block];
        for &value in &data.code {
            if f.args(value).iter().any(|&arg| varies.contains(arg))
                && source(f, uniformity, value) != Source::Stops
            {
                varies.insert(value);
            }
        }
        for edge in data.exit.edges() {
            for (&arg, &parameter) in edge.args.iter().zip(&f.blocks[edge.target].parameters) {
                if varies.contains(arg) {
                    varies.insert(parameter);
                }
            }
        }
        if let Exit::Branch(condition, edges) = &data.exit
            && let [stays, other_stays] = edges.each_ref().map(|edge| before_anchor.contains(edge.target))
            && stays != other_stays
            && varies.contains(*condition)
        {
            let (leaving, staying) = (usize::from(stays), edges[usize::from(!stays)].clone());
            let stand_in = f.new_block();
            f.blocks[stand_in].exit = Exit::Jump(staying);
            let edge = std::mem::replace(&mut f.blocks[block].exit.edges_mut()[leaving], stand_in.into());
            exits.push(EarlyExit { stand_in, edge });
        }
    }
    exits
}

fn only_returns(f: &Function, block: Block) -> bool {
    f.blocks[block].code.is_empty() && matches!(f.blocks[block].exit, Exit::Return)
}

/// The blocks that each exit leads through, unless it shares any that does more than return.
fn private_tails(f: &Function, staying: &Cfg, exits: &[EarlyExit]) -> Option<Vec<Vec<Block>>> {
    let mut owner = SecondaryMap::new();
    staying.order.iter().for_each(|&block| owner[block] = Some(usize::MAX));
    let tail = |(index, exit): (usize, &EarlyExit)| {
        let (mut tail, mut work) = (vec![exit.stand_in], vec![exit.edge.target]);
        while let Some(block) = work.pop() {
            if only_returns(f, block) {
                continue;
            }
            match owner[block].replace(index) {
                None => tail.push(block),
                Some(earlier) if earlier == index => continue,
                Some(_) => return None,
            }
            work.extend(f.blocks[block].exit.edges().iter().map(|edge| edge.target));
        }
        Some(tail)
    };
    exits.iter().enumerate().map(tail).collect()
}

struct Rewriter<'a> {
    f: &'a mut Function,
    divergence: &'a mut Divergence,
    alive: Variable,
    /// For a uniform block at which divergent ways join, how a dead thread gets to the block just before it.
    meetings: SecondaryMap<Block, Option<Edge>>,
    end: Option<Block>,
}

impl Rewriter<'_> {
    /// Puts a meeting block on the edges that leave divergent flow. Their arguments for the uniform
    /// parameters agree, so any of them serves for a dead thread.
    fn lead_to_meetings(&mut self, block: Block) {
        if !self.divergence.exits.contains(block) {
            return;
        }
        let mut exit = std::mem::take(&mut self.f.blocks[block].exit);
        for edge in exit.edges_mut().iter_mut().filter(|edge| !self.divergence.blocks.contains(edge.target)) {
            let meeting = self.meetings[edge.target].get_or_insert_with(|| {
                let (meeting, parameters) =
                    (self.f.new_block(), self.f.blocks[edge.target].parameters.clone());
                let (mut onward, mut dead) = (Values::new(), edge.args.clone());
                for (&parameter, arg) in parameters.iter().zip(&mut dead) {
                    onward.push(self.f.new_parameter(meeting, self.f.ty(parameter)));
                    if self.divergence.values.contains(parameter) {
                        *arg = self.f.constant(self.f.ty(parameter), 0);
                    }
                }
                self.f.blocks[meeting].exit = Exit::Jump(Edge { target: edge.target, args: onward });
                Edge { target: meeting, args: dead }
            });
            edge.target = meeting.target;
        }
        self.f.blocks[block].exit = exit;
    }

    /// Where a dead thread goes instead of into the divergent flow at `block`.
    fn way_past(&mut self, block: Block) -> Edge {
        let meeting = self.divergence.join(block).and_then(|join| self.meetings[join].clone());
        meeting.unwrap_or_else(|| (*self.end.get_or_insert_with(|| self.f.new_block())).into())
    }

    /// Lets an exiting thread run its tail, and then die. Returns its way on.
    fn attach_tail(&mut self, exit: EarlyExit, tail: &[Block]) -> Edge {
        let (way, death) = (self.way_past(exit.stand_in), self.f.new_block());
        Builder::new(self.f, death).set(self.alive, 0);
        self.f.blocks[death].exit = Exit::Jump(way.clone());
        self.f.blocks[exit.stand_in].exit = Exit::Jump(exit.edge);
        for &block in tail {
            let mut exit = self.f.blocks[block].exit.clone();
            if let Exit::Return = exit {
                exit = Exit::jump(death);
            }
            for edge in exit.edges_mut().iter_mut().filter(|edge| only_returns(self.f, edge.target)) {
                *edge = death.into();
            }
            self.f.blocks[block].exit = exit;
        }
        way
    }

    /// Keeps dead threads from the effects of a uniform block, and out of the divergent flow after it.
    fn bypass(&mut self, block: Block) {
        let data = &mut self.f.blocks[block];
        let (code, mut exit) = (std::mem::take(&mut data.code), std::mem::take(&mut data.exit));
        if self.divergence.exits.contains(block) {
            exit = self.if_alive(exit, block);
        } else {
            for index in 0..exit.edges().len() {
                let edge = exit.edges()[index].clone();
                if self.divergence.blocks.contains(edge.target) {
                    let gate = self.f.new_block();
                    self.f.blocks[gate].exit = self.if_alive(Exit::Jump(edge.clone()), edge.target);
                    exit.edges_mut()[index] = gate.into();
                }
            }
        }

        let (mut b, mut living, mut is_living) =
            (Builder::new(self.f, block), Vec::new(), rustc_hash::FxHashSet::default());
        let alive = b.get(self.alive);
        let flush = |b: &mut Builder, living: &mut Vec<Value>| {
            if !living.is_empty() {
                b.when(alive, |b| b.f.blocks[b.block].code.append(living));
            }
        };
        for value in code {
            let op = b.f.op(value);
            // All threads compute what is uniform or harmless, ahead of the rest unless it depends on that.
            let is_for_all =
                b.f.is_harmless(value) || !(self.divergence.values.contains(value) || op.has_effect());
            if is_anchor(op) {
                flush(&mut b, &mut living);
                is_living.clear();
            } else if !is_for_all || b.f.args(value).iter().any(|arg| is_living.contains(arg)) {
                is_living.insert(*living.push_mut(value));
                continue;
            }
            if let Op::Warp(Warp::Vote(_)) = op {
                b.f.values[value].args[1] = b.and(b.f.args(value)[1], alive);
            }
            b.f.blocks[b.block].code.push(value);
        }
        flush(&mut b, &mut living);
        b.f.blocks[b.block].exit = exit;
    }

    /// An exit that takes `exit` if the thread is alive, and otherwise skips the divergent flow at `block`.
    fn if_alive(&mut self, exit: Exit, block: Block) -> Exit {
        let (test, taken, way) = (self.f.new_block(), self.f.new_block(), self.way_past(block));
        self.f.blocks[taken].exit = exit;
        let alive = Builder::new(self.f, test).get(self.alive);
        self.f.blocks[test].exit = Exit::Branch(alive, [taken.into(), way]);
        Exit::jump(test)
    }
}

/// Ends the threads at `meeting` if none is alive.
fn vote(f: &mut Function, meeting: Block, alive: Variable, ballot: Option<Ballot>) {
    let Exit::Jump(onward) = f.blocks[meeting].exit.clone() else { return };
    let mut b = Builder::new(f, meeting);
    let (alive, end) = (b.get(alive), b.f.new_block());
    let any_alive = ballot::any(&mut b, ballot, alive);
    b.finish(Exit::Branch(any_alive, [onward, end.into()]), end);
}
