//! Keeps a block or a warp together although some of its threads exit while the rest go on to anchors.
//!
//! PTX's barriers and warp instructions do not wait for threads that have exited; Vulkan's need them all, and
//! lavapipe drops the whole workgroup otherwise. So a thread that exits only clears its `alive` flag. It
//! follows the uniform branches with the others, skips everything else, and arrives at every anchor.
//!
//! A dead thread must not loop or read without end. Where it could, all vote after each place at which threads exit,
//! and end if none is alive. Whatever a dead thread computes or reads to find its way is then also computed and read
//! by a living one. If the way depends on what only the living know, they vote on that too.

mod tails;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::vote::{self, Ballot};
use super::padding::Padding;
use super::uniformity::{Level, Uniformity, anchors_are_uniform};
use super::{Anchors, mute};
use crate::analysis::{Cfg, Divergence, Loops, Source, flows_through_cells};
use crate::ir::{Block, Builder, Edge, Exit, Function, Memory, Op, Type, Value, Values, Variable};
use crate::passes::ssa;
use crate::ptx::Order;
use tails::only_returns;

/// Who is kept together, and for what.
#[derive(Clone, Copy)]
pub struct Group {
    pub level: Level,
    pub anchors: Anchors,
    /// Whether nothing will have to prove the anchors uniform again.
    pub is_final: bool,
    /// Given only if it leaves the group some thread.
    pub padding: Option<Padding>,
}

impl Group {
    pub fn block(anchors: Anchors) -> Group {
        Group { level: Level::Block, anchors, is_final: false, padding: None }
    }
}

/// What to do about a branch on a value that only living threads have.
#[derive(Clone, Copy, PartialEq)]
enum Unknowns {
    /// Dead threads skip to its join, as for any divergent branch.
    Skip,
    /// The living tell them the way, which costs a vote.
    Vote,
}

/// An edge by which a thread leaves the anchors behind.
struct EarlyExit {
    from: Block,
    /// An empty block that stands in the edge's place, and leads where the other threads go.
    stand_in: Block,
    edge: Edge,
}

/// The rewritten function, if its anchors are uniform among the threads that have not exited.
pub fn keep_exited_threads(
    original: &Function,
    cfg: &Cfg,
    uniformity: &Uniformity,
    group: Group,
) -> Option<Function> {
    [Unknowns::Skip, Unknowns::Vote]
        .into_iter()
        .find_map(|unknowns| rewrite(original, cfg, uniformity, group, unknowns))
}

fn rewrite(
    original: &Function,
    cfg: &Cfg,
    uniformity: &Uniformity,
    group: Group,
    unknowns: Unknowns,
) -> Option<Function> {
    let mut f = original.clone();
    let source = |f: &Function, value: Value| match unknowns {
        Unknowns::Skip if is_for_the_living(f.op(value), group.anchors) => Source::Starts,
        _ => uniformity.source(f, value),
    };
    let mut exits = detach_exits(&mut f, cfg, group.anchors, source);
    let staying = Cfg::new(&f);
    let loops = Loops::new(&staying);
    let mut divergence = Divergence::new(&f, &staying, &loops, |value| source(&f, value));
    if !anchors_are_uniform(&f, &staying, &divergence, group.anchors) {
        return None;
    }
    let tails = tails::private_tails(&mut f, &staying, &mut exits)?;
    let after_exits = staying.reached_from(exits.iter().map(|exit| exit.stand_in));
    let mut affected = staying.order.clone();
    affected.retain(|&block| after_exits.contains(block) && !divergence.blocks.contains(block));

    let is_of_padding = |exit: &EarlyExit| group.padding.is_some_and(|padding| padding.block == exit.from);
    let only_padding = group.padding.filter(|_| group.is_final && exits.iter().all(is_of_padding));
    let mut rewriter = Rewriter {
        only_padding,
        unknown: unknown_to_the_dead(&f, &staying, &affected, group.anchors),
        alive: f.variables.push(Type::Bool),
        f: &mut f,
        divergence: &mut divergence,
        group,
        ballot: None,
        meetings: SecondaryMap::new(),
        end: None,
    };
    let is_risky = |&block: &Block| loops.is_header(block) || rewriter.may_harm_the_dead(block);
    let before_risk = staying.reaching(affected.iter().copied().filter(is_risky));
    for &block in &staying.order {
        rewriter.lead_to_meetings(block);
    }
    let mut voting = EntitySet::new();
    for (exit, tail) in exits.into_iter().zip(tails) {
        let needs_vote = before_risk.contains(exit.stand_in) && !is_of_padding(&exit);
        let meeting = rewriter.attach_tail(exit, &tail);
        if needs_vote && voting.insert(meeting.target) {
            rewriter.end_unless_any_is_alive(meeting.target);
        }
    }
    affected.into_iter().for_each(|block| rewriter.bypass(block));

    let Rewriter { alive, ballot, .. } = rewriter;
    let mut b = Builder::new(&mut f, original.entry);
    let first = b.start_anew();
    b.set(alive, 1);
    if let Some(ballot) = ballot {
        let may_be_dead = may_be_dead(&mut b, only_padding);
        b.when(may_be_dead, |b| ballot.start(b));
    }
    b.finish(Exit::jump(first), first);
    ssa::repair_past_guards(&mut f);
    Some(f)
}

fn may_be_dead(b: &mut Builder, only_padding: Option<Padding>) -> Value {
    let Some(padding) = only_padding else { return b.boolean(true) };
    let is_empty = padding.is_empty(b);
    b.not(is_empty)
}

/// A dead thread would race with the living for any memory that can change. It meets other lanes only at anchors.
fn is_for_the_living(op: Op, anchors: Anchors) -> bool {
    match op {
        Op::Load(access) => access.order != Order::ReadOnly && access.memory != Memory::Control,
        Op::Warp(_) => !anchors.include(op),
        _ => false,
    }
}

/// The values that follow from what only the living do in these blocks.
fn unknown_to_the_dead(f: &Function, cfg: &Cfg, blocks: &[Block], anchors: Anchors) -> EntitySet<Value> {
    let mut users: SecondaryMap<Value, Values> = SecondaryMap::new();
    f.passed_from(&cfg.order).for_each(|(arg, parameter)| users[arg].push(parameter));
    flows_through_cells(f, cfg).into_iter().for_each(|(from, to)| users[from].push(to));
    // The dead learn what the living do from a meeting that they attend.
    let tells_all = |op: Op| anchors.include(op) && op.lanes().is_some();
    for value in f.code_of(&cfg.order).filter(|&value| !tells_all(f.op(value))) {
        f.args(value).iter().for_each(|&arg| users[arg].push(value));
    }
    let mut unknown = EntitySet::new();
    let mut work: Vec<_> =
        f.code_of(blocks).filter(|&value| is_for_the_living(f.op(value), anchors)).collect();
    while let Some(value) = work.pop() {
        if unknown.insert(value) {
            work.extend(&users[value]);
        }
    }
    unknown
}

/// Finds the branches on thread-dependent data at which one way leads to an anchor and the other does not.
fn detach_exits(
    f: &mut Function,
    cfg: &Cfg,
    anchors: Anchors,
    source: impl Fn(&Function, Value) -> Source,
) -> Vec<EarlyExit> {
    let has_anchor = |&block: &Block| f.blocks[block].code.iter().any(|&value| anchors.include(f.op(value)));
    let before_anchor = cfg.reaching(cfg.order.iter().copied().filter(has_anchor));
    // A guess, which the analysis that follows confirms or refutes; one sweep is enough for it.
    let mut varies = EntitySet::new();
    varies.extend(f.values.keys().filter(|&value| source(f, value) == Source::Starts));
    let mut exits = Vec::new();
    for &block in &cfg.order {
        let data = &f.blocks[block];
        for &value in &data.code {
            if f.args(value).iter().any(|&arg| varies.contains(arg)) && source(f, value) == Source::Passes {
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
            // Both ways join at once, or else a loop that has lost its only exit would have two latches and no join.
            let [stand_in, join] = [(); 2].map(|()| f.new_block());
            f.blocks[join].exit = Exit::Jump(staying);
            f.blocks[stand_in].exit = Exit::jump(join);
            let edges = f.blocks[block].exit.edges_mut();
            edges[1 - leaving] = join.into();
            let edge = std::mem::replace(&mut edges[leaving], stand_in.into());
            exits.push(EarlyExit { from: block, stand_in, edge });
        }
    }
    exits
}

struct Rewriter<'a> {
    f: &'a mut Function,
    divergence: &'a mut Divergence,
    group: Group,
    /// Present if no other thread exits. Without padding lanes, there is then nothing to vote on.
    only_padding: Option<Padding>,
    unknown: EntitySet<Value>,
    alive: Variable,
    /// Made at a block's first vote.
    ballot: Option<Ballot>,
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

        let are_for_all: Vec<_> = code.iter().map(|&value| self.is_for_all(value)).collect();
        let (mut b, mut living, mut is_living) =
            (Builder::new(self.f, block), Vec::new(), rustc_hash::FxHashSet::default());
        let alive = b.get(self.alive);
        let flush = |b: &mut Builder, living: &mut Vec<Value>| {
            if !living.is_empty() {
                b.when(alive, |b| b.f.blocks[b.block].code.append(living));
            }
        };
        // What is for all comes ahead of the rest, unless it depends on that.
        for (value, is_for_all) in code.into_iter().zip(are_for_all) {
            // A cell that only the living wrote would seem to be live around every loop.
            let is_cell = matches!(b.f.op(value), Op::Save(_) | Op::Restore(_));
            if is_cell || self.group.anchors.include(b.f.op(value)) {
                flush(&mut b, &mut living);
                is_living.clear();
                mute(&mut b, value, alive);
            } else if !is_for_all || b.f.args(value).iter().any(|arg| is_living.contains(arg)) {
                is_living.insert(*living.push_mut(value));
                continue;
            }
            b.f.blocks[b.block].code.push(value);
        }
        flush(&mut b, &mut living);
        let mut last = b.block;
        if let Exit::Branch(condition, _) = &mut exit
            && self.unknown.contains(*condition)
        {
            let holds = b.and(*condition, alive);
            (*condition, last) = self.vote(last, holds);
        }
        self.f.blocks[last].exit = exit;
    }

    /// Whether dead threads run an instruction of a uniform block too: what is harmless, or uniform and known to them.
    fn is_for_all(&self, value: Value) -> bool {
        let op = self.f.op(value);
        let is_shared = !self.divergence.values.contains(value) && !self.unknown.contains(value);
        !is_for_the_living(op, self.group.anchors)
            && (self.f.is_harmless(value) || (is_shared && !op.has_effect()))
    }

    /// Whether a uniform block loads or divides for all, which is safe only if a living thread does the same.
    fn may_harm_the_dead(&self, block: Block) -> bool {
        self.f.code_of(&[block]).any(|value| self.is_for_all(value) && !self.f.is_harmless(value))
    }

    /// Appends a vote on what all living threads agree on. Gives whether that holds for any thread, and the block that comes next.
    fn vote(&mut self, block: Block, holds: Value) -> (Value, Block) {
        if self.group.level == Level::Block && self.ballot.is_none() {
            self.ballot = Some(Ballot::new(self.f));
        }
        let mut b = Builder::new(self.f, block);
        let may_be_dead = may_be_dead(&mut b, self.only_padding);
        (b.unless(may_be_dead, holds, |b| vote::any(b, self.ballot, holds)), b.block)
    }

    fn end_unless_any_is_alive(&mut self, meeting: Block) {
        let Exit::Jump(onward) = self.f.blocks[meeting].exit.clone() else { return };
        let alive = Builder::new(self.f, meeting).get(self.alive);
        let (any_alive, last) = self.vote(meeting, alive);
        let end = self.f.new_block();
        self.f.blocks[last].exit = Exit::Branch(any_alive, [onward, end.into()]);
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
