//! Which lanes of a subgroup run next, and whether Vulkan promises that they are together.
//!
//! Lanes are kept on a stack of the constructs that they are in. One arm runs to its end before the other starts, so a
//! lane that waits for another never ends. They always meet again at merge blocks and continue targets, but that counts
//! only where the module has secured it. Elsewhere each lane is taken to be alone.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Mask;

/// A hash of the decisions that have led to a point. Those inside a construct that all lanes have left through its
/// merge block drop out. So subgroups with one path are at one dynamic instance, in uniform control flow.
pub type Path = u64;

fn extend(path: Path, step: usize) -> Path {
    FxBuildHasher.hash_one((path, step))
}

struct Construct {
    /// Where it ends. For a call, that is where it returns to.
    merge: usize,
    latch: Option<usize>,
    is_call: bool,
    /// The lanes that entered it, and their path.
    entered: Mask,
    path: Option<Path>,
    /// The lanes that wait at its merge block and at its continue target.
    at_merge: Mask,
    at_latch: Mask,
    /// The arms inside it that have yet to run.
    deferred: Vec<(usize, Mask)>,
}

#[derive(Default)]
pub struct Flow {
    /// The next instruction.
    pub next: usize,
    /// The lanes that execute it. It is empty once all have returned.
    pub active: Mask,
    /// Absent while the subgroup's control flow is not uniform.
    pub path: Option<Path>,
    stack: Vec<Construct>,
}

impl Flow {
    pub fn start(&mut self, entry: usize, lanes: Mask) {
        (self.next, self.active, self.path) = (entry, lanes, Some(0));
        self.stack.clear();
        self.call(entry);
    }

    fn push(&mut self, merge: usize, latch: Option<usize>, is_call: bool) {
        let (entered, path) = (self.active, self.path);
        self.stack.push(Construct {
            merge,
            latch,
            is_call,
            entered,
            path,
            at_merge: 0,
            at_latch: 0,
            deferred: Vec::new(),
        });
    }

    /// A loop's header is executed again in each iteration, and opens nothing then.
    pub fn open(&mut self, merge: usize, latch: Option<usize>) {
        if self.stack.last().is_none_or(|open| open.is_call || open.merge != merge) {
            self.push(merge, latch, false);
        }
    }

    pub fn call(&mut self, function: usize) {
        self.push(self.next, None, true);
        self.next = function;
    }

    pub fn leave_function(&mut self) {
        let depth = self.stack.iter().rposition(|open| open.is_call).expect("the entry point is a call");
        self.arrive(depth, self.stack[depth].merge);
    }

    /// All active lanes go to a block.
    pub fn jump(&mut self, target: usize) {
        match self.ending_at(target) {
            Some(depth) => self.arrive(depth, target),
            None => self.next = target,
        }
    }

    /// The same, by a conditional branch.
    pub fn branch_together(&mut self, target: usize) {
        self.path = self.path.map(|path| extend(path, target));
        self.jump(target);
    }

    /// The active lanes part. The first arm runs first.
    pub fn diverge(&mut self, arms: &[(usize, Mask)]) {
        self.path = None;
        for &(target, lanes) in arms.iter().rev() {
            match self.ending_at(target) {
                Some(depth) => self.stack[depth].wait(target, lanes),
                None => self.innermost().deferred.push((target, lanes)),
            }
        }
        self.resume();
    }

    fn innermost(&mut self) -> &mut Construct {
        self.stack.last_mut().expect("the entry point is a call")
    }

    /// The construct of this function of which a block is the merge block or the continue target.
    fn ending_at(&self, target: usize) -> Option<usize> {
        let mut inside = self.stack.iter().enumerate().rev().take_while(|(_, open)| !open.is_call);
        inside.find(|(_, open)| open.merge == target || open.latch == Some(target)).map(|(depth, _)| depth)
    }

    fn arrive(&mut self, depth: usize, target: usize) {
        if self.path.is_some() {
            // All lanes are here, so nothing is left to run in the constructs that they leave.
            self.stack.truncate(depth + 1);
        }
        self.stack[depth].wait(target, self.active);
        self.resume();
    }

    /// Finds the lanes to run when the active ones have to wait.
    fn resume(&mut self) {
        while let Some(open) = self.stack.last_mut() {
            if let Some(arm) = open.deferred.pop() {
                (self.next, self.active) = arm;
                return;
            }
            if let (Some(latch), 1..) = (open.latch, open.at_latch) {
                (self.next, self.active) = (latch, std::mem::take(&mut open.at_latch));
                return;
            }
            let Construct { merge, entered, path, at_merge, .. } = *open;
            self.stack.pop();
            self.path = path.filter(|_| at_merge == entered).map(|path| extend(path, merge));
            if at_merge != 0 && !self.stack.is_empty() {
                (self.next, self.active) = (merge, at_merge);
                return;
            }
        }
        self.active = 0;
    }
}

impl Construct {
    fn wait(&mut self, target: usize, lanes: Mask) {
        *(if target == self.merge { &mut self.at_merge } else { &mut self.at_latch }) |= lanes;
    }
}
