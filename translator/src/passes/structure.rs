//! Reshapes a reducible graph into nested selections and loops, without copying code.
//!
//! Each block is placed by its immediate dominator. If that branches to it and nothing else does, it nests in
//! the branch's arm. Otherwise it *follows* the dominator's selection, or the outermost loop that it leaves.
//! An edge to a follower sets the follower's flag and falls out of the constructs around it; such an edge is
//! *pending*. A follower runs under `if (flag)`, unless every pending edge is its own. A loop's back edges are
//! pending edges to the end of its body, and its exits are breaks that are pending after it.
//!
//! So threads meet again in the first block that their paths share, which is no later than the immediate
//! post-dominator, and at the end of each iteration. The function has one return, at its end.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{simplify, ssa};
use crate::analysis::{Cfg, Dominators, Loops};
use crate::ir::{Block, Builder, Exit, Function, Op, Type, Value, Variable};
use crate::{Target, Workaround};

/// From this depth on, what would nest follows instead. See [`super::reducible::DEEPEST_LOOP`].
const DEEPEST_NESTING: usize = 24;

/// Where a construct ends, for the block that opens it.
#[derive(Clone, Copy)]
pub enum Merge {
    Selection(Block),
    Loop { merge: Block, latch: Block, is_kept_rolled: bool },
}

#[derive(Default)]
pub struct Structure {
    /// The blocks in the order of the nested text.
    pub order: Vec<Block>,
    pub merges: SecondaryMap<Block, Option<Merge>>,
}

pub fn structure(f: &mut Function, target: &Target) -> Structure {
    let parameters = ssa::parameters_to_variables(f);
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg);
    let kept_rolled = take_hints(f, &cfg, &loops);
    let first = f.entry;
    let entry = f.new_block();
    f.entry = entry;
    let mut writer = Writer {
        b: Builder::new(f, entry),
        places: Places::new(&cfg, &loops),
        cfg: &cfg,
        loops: &loops,
        parameters,
        kept_rolled,
        avoids_else: target.workarounds.contains(&Workaround::SlowElse),
        flags: SecondaryMap::new(),
        structure: Structure { order: vec![entry], ..Structure::default() },
        steps: vec![Step::Enter(first)],
        pending: vec![0],
        open_loops: Vec::new(),
    };
    while let Some(step) = writer.steps.pop() {
        writer.take(step);
    }
    let structure = writer.structure;
    ssa::registers_to_variables(f, &structure.order);
    ssa::repair(f);
    ssa::remove_idle_parameters(f);
    simplify::remove_dead_code(f);
    structure
}

/// Removes every [`Op::KeepRolled`], and gives the headers of their loops.
fn take_hints(f: &mut Function, cfg: &Cfg, loops: &Loops) -> EntitySet<Block> {
    let mut headers = EntitySet::new();
    for &block in &cfg.order {
        for _ in f.blocks[block].code.extract_if(.., |&mut value| f.values[value].op == Op::KeepRolled) {
            headers.extend(loops.around(block).next());
        }
    }
    headers
}

/// Where each block goes. Followers are in the order of the graph.
#[derive(Default)]
struct Places {
    nested: EntitySet<Block>,
    after_block: SecondaryMap<Block, Vec<Block>>,
    after_loop: SecondaryMap<Block, Vec<Block>>,
    forward_edges: SecondaryMap<Block, usize>,
}

impl Places {
    fn new(cfg: &Cfg, loops: &Loops) -> Places {
        let dominators = Dominators::new(cfg);
        let mut places = Places::default();
        for &block in &cfg.order {
            let Some(dominator) = dominators.parent[block] else { continue };
            places.forward_edges[block] = cfg.predecessors[block].len() - Loops::latches(cfg, block).count();
            match loops.around(dominator).take_while(|&header| !loops.contains(header, block)).last() {
                Some(left) => places.after_loop[left].push(block),
                None if places.forward_edges[block] == 1 => drop(places.nested.insert(block)),
                None => places.after_block[dominator].push(block),
            }
        }
        places
    }

    /// Takes the blocks that nest in `block` or follow it.
    fn take_children(&mut self, cfg: &Cfg, block: Block) -> Vec<Block> {
        let mut children = std::mem::take(&mut self.after_block[block]);
        let forward = cfg.successors[block].iter().filter(|&&next| !cfg.goes_backwards(block, next));
        children.extend(forward.filter(|&&next| self.nested.remove(next)));
        children
    }

    /// Makes followers of `followers` and of all that they hold, short of the insides of loops.
    fn flatten(&mut self, cfg: &Cfg, loops: &Loops, followers: &mut Vec<Block>) {
        let mut index = 0;
        while let Some(&block) = followers.get(index) {
            let is_loop = loops.is_header(block);
            followers.extend(if is_loop {
                std::mem::take(&mut self.after_loop[block])
            } else {
                self.take_children(cfg, block)
            });
            index += 1;
        }
        followers.sort_by_key(|&block| cfg.rank[block]);
    }
}

enum Step {
    /// A block, as a loop if it is a header, and all that it holds.
    Enter(Block),
    Follow(Block),
    Edge {
        from: Block,
        to: Block,
    },
    Else {
        start: Block,
        merge: Block,
    },
    /// An edge under a condition of its own, in place of an `Else`.
    If {
        condition: Value,
        from: Block,
        to: Block,
    },
    EndIf {
        merge: Block,
    },
    EndLoop,
}

struct OpenLoop {
    header: Block,
    /// The new blocks of the construct.
    top: Block,
    latch: Block,
    merge: Block,
    continues: Variable,
    breaks: usize,
}

struct Writer<'a> {
    b: Builder<'a>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    places: Places,
    kept_rolled: EntitySet<Block>,
    /// Whether a selection in a loop must have only one arm.
    avoids_else: bool,
    parameters: SecondaryMap<Block, Vec<Variable>>,
    flags: SecondaryMap<Block, Option<Variable>>,
    structure: Structure,
    /// What is left to write, last first.
    steps: Vec<Step>,
    /// The number of pending edges in each open construct.
    pending: Vec<usize>,
    open_loops: Vec<OpenLoop>,
}

impl Writer<'_> {
    fn take(&mut self, step: Step) {
        match step {
            Step::Enter(block) if self.loops.is_header(block) => self.open_loop(block),
            Step::Enter(block) => self.block(block),
            Step::Follow(block) => self.follow(block),
            Step::Edge { from, to } => self.edge(from, to),
            Step::Else { start, merge } => {
                self.close_arm(merge, start);
                self.pending.push(0);
            }
            Step::If { condition, from, to } => {
                self.open_if(condition);
                self.steps.push(Step::Edge { from, to });
            }
            Step::EndIf { merge } => self.close_arm(merge, merge),
            Step::EndLoop => self.close_loop(),
        }
    }

    fn pending(&mut self) -> &mut usize {
        self.pending.last_mut().expect("the function's own level is never closed")
    }

    fn is_too_deep(&self) -> bool {
        self.pending.len() > DEEPEST_NESTING
    }

    /// Ends the current block with `exit`, unless a break has ended it, and goes on in `next`.
    fn go_on(&mut self, exit: Exit, next: Block) {
        if let current @ Exit::Return = &mut self.b.f.blocks[self.b.block].exit {
            *current = exit;
        }
        self.b.block = next;
        self.structure.order.push(next);
    }

    /// Schedules followers, and clears their flags on the path that leads to them.
    fn expect(&mut self, mut followers: Vec<Block>) {
        if self.is_too_deep() {
            self.places.flatten(self.cfg, self.loops, &mut followers);
        }
        for &follower in followers.iter().rev() {
            let flag = *self.flags[follower].insert(self.b.f.variables.push(Type::Bool));
            // Clearing the parameters as well shows that no earlier iteration's value is read.
            for &variable in self.parameters[follower].iter().chain([&flag]) {
                self.b.set(variable, 0);
            }
            self.steps.push(Step::Follow(follower));
        }
    }

    fn block(&mut self, block: Block) {
        let followers = match self.is_too_deep() {
            true => self.places.take_children(self.cfg, block),
            false => std::mem::take(&mut self.places.after_block[block]),
        };
        self.expect(followers);
        let data = std::mem::take(&mut self.b.f.blocks[block]);
        self.b.f.blocks[self.b.block].code.extend(data.code);
        let edge = |to| Step::Edge { from: block, to };
        match data.exit {
            Exit::Return => *self.pending() += 1,
            Exit::Jump(to) => self.steps.push(edge(to.target)),
            // Two pending edges need no selection. No flag is set yet, or the thread would not be here.
            Exit::Branch(condition, [first, second])
                if [&first, &second]
                    .iter()
                    .all(|edge| !self.nests(block, edge.target) && !self.breaks(edge.target)) =>
            {
                let opposite = self.b.not(condition);
                self.b.set(self.flag_of(first.target), condition);
                self.b.set(self.flag_of(second.target), opposite);
                *self.pending() += 2;
            }
            Exit::Branch(condition, [first, second]) => {
                // `if (c) break;` needs no second arm to hold the rest of the loop.
                let leaves = |edge: &crate::ir::Edge| self.breaks(edge.target);
                let (condition, first, second) = match leaves(&second) {
                    true => (self.b.not(condition), second.target, first.target),
                    false => (condition, first.target, second.target),
                };
                if self.breaks(first) {
                    self.steps.push(edge(second));
                    self.open_if(condition);
                } else if self.avoids_else && !self.open_loops.is_empty() {
                    self.steps.push(Step::If { condition: self.b.not(condition), from: block, to: second });
                    self.open_if(condition);
                } else {
                    let [start, other, merge] = [(); 3].map(|()| self.b.f.new_block());
                    self.open_selection(Exit::branch(condition, start, other), start, merge);
                    self.steps.extend([edge(second), Step::Else { start: other, merge }]);
                }
                self.steps.push(edge(first));
            }
        }
    }

    fn breaks(&self, target: Block) -> bool {
        self.open_loops.last().is_some_and(|open| !self.loops.contains(open.header, target))
    }

    fn nests(&self, from: Block, to: Block) -> bool {
        !self.cfg.goes_backwards(from, to) && self.places.nested.contains(to)
    }

    /// What an edge sets that does not nest.
    fn flag_of(&self, target: Block) -> Variable {
        let continued = self.open_loops.iter().find(|open| open.header == target).map(|open| open.continues);
        continued.or(self.flags[target]).expect("an edge leads to a follower or an open loop")
    }

    fn edge(&mut self, from: Block, to: Block) {
        if self.nests(from, to) {
            return self.steps.push(Step::Enter(to));
        }
        self.b.set(self.flag_of(to), 1);
        if self.breaks(to) { self.break_out(1) } else { *self.pending() += 1 }
    }

    fn break_out(&mut self, edges: usize) {
        let open = self.open_loops.last_mut().expect("a break is in a loop");
        open.breaks += edges;
        self.b.f.blocks[self.b.block].exit = Exit::jump(open.merge);
    }

    fn follow(&mut self, block: Block) {
        *self.pending() -= self.places.forward_edges[block];
        if let (1.., Some(flag)) = (*self.pending(), self.flags[block]) {
            let is_due = self.b.get(flag);
            self.open_if(is_due);
        }
        self.steps.push(Step::Enter(block));
    }

    fn open_if(&mut self, condition: Value) {
        let [start, merge] = [(); 2].map(|()| self.b.f.new_block());
        self.open_selection(Exit::branch(condition, start, merge), start, merge);
    }

    fn open_selection(&mut self, branch: Exit, start: Block, merge: Block) {
        self.structure.merges[self.b.block] = Some(Merge::Selection(merge));
        self.go_on(branch, start);
        self.pending.push(0);
        self.steps.push(Step::EndIf { merge });
    }

    fn close_arm(&mut self, merge: Block, next: Block) {
        self.go_on(Exit::jump(merge), next);
        let inside = self.pending.pop().unwrap_or(0);
        *self.pending() += inside;
    }

    fn open_loop(&mut self, header: Block) {
        let followers = std::mem::take(&mut self.places.after_loop[header]);
        self.expect(followers);
        let [top, body, latch, merge] = [(); 4].map(|()| self.b.f.new_block());
        self.go_on(Exit::jump(top), top);
        self.structure.merges[top] =
            Some(Merge::Loop { merge, latch, is_kept_rolled: self.kept_rolled.contains(header) });
        self.go_on(Exit::jump(body), body);
        let continues = self.b.f.variables.push(Type::Bool);
        self.b.set(continues, 0);
        self.open_loops.push(OpenLoop { header, top, latch, merge, continues, breaks: 0 });
        self.pending.push(0);
        self.steps.push(Step::EndLoop);
        self.block(header);
    }

    fn close_loop(&mut self) {
        let Some(OpenLoop { header, top, latch, merge, continues, breaks }) = self.open_loops.pop() else {
            return;
        };
        // What is pending here and does not lead back has left an inner loop and this one at once.
        let leaving = self.pending.pop().unwrap_or(0) - Loops::latches(self.cfg, header).count();
        self.go_on(Exit::jump(latch), latch);
        // An endless loop gets this test too, so that the blocks after it can be reached.
        let back = match leaving > 0 || breaks == 0 {
            true => Exit::branch(self.b.get(continues), top, merge),
            false => Exit::jump(top),
        };
        self.go_on(back, merge);
        *self.pending() += breaks + leaving;
    }
}
