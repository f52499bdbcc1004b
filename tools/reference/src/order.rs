//! The order in which the lanes of a warp take a function's instructions, so that those that part meet again.
//!
//! It follows the flow and not the text, since compilers move rare blocks to the end and latches to the top: an
//! instruction comes after all that lead to it, and what follows a loop comes after the whole loop.

use ptxvk_ptx::{Body, Label, Op};
use smallvec::SmallVec;

type Instructions = SmallVec<[usize; 2]>;

/// Places, by the index of an instruction. The function's end counts as one.
#[derive(Default)]
pub struct Order {
    places: Vec<u32>,
    /// Where a lane waits that goes back to an instruction: behind its loop, for the lanes still in that iteration.
    turning_places: Vec<u32>,
}

impl Order {
    pub fn new(body: &Body) -> Order {
        let successors: Vec<_> = (0..=body.instructions.len()).map(|index| successors(body, index)).collect();
        let sorted = reverse_postorder(&successors);
        let headers = loop_headers(&successors, &sorted);
        let mut members = vec![Vec::new(); successors.len()];
        let mut work = Vec::new();
        for &index in sorted.iter().rev() {
            match headers[index] {
                Some(header) => members[header].push(Visit::Enter(index)),
                None => work.push(Visit::Enter(index)),
            }
        }

        let mut order =
            Order { places: vec![0; successors.len()], turning_places: vec![0; successors.len()] };
        for place in 0.. {
            match work.pop() {
                Some(Visit::Enter(index)) => {
                    order.places[index] = place;
                    work.push(Visit::Leave(index));
                    work.append(&mut members[index]);
                }
                Some(Visit::Leave(index)) => order.turning_places[index] = place,
                None => break,
            }
        }
        order
    }

    pub fn place(&self, index: usize) -> u32 {
        self.places[index]
    }

    /// The place of a lane that has just gone from one instruction to another.
    pub fn place_after(&self, from: usize, to: usize) -> u32 {
        if self.places[to] > self.places[from] { self.places[to] } else { self.turning_places[to] }
    }
}

#[derive(Clone)]
enum Visit {
    Enter(usize),
    Leave(usize),
}

/// In the order of the text.
fn successors(body: &Body, index: usize) -> Instructions {
    let Some(instruction) = body.instructions.get(index) else { return Instructions::new() };
    let mut targets: Instructions = match instruction.op {
        Op::Branch(label) => [body.labels[label]].into_iter().collect(),
        Op::BranchIndexed { first, count } => {
            (first.as_u32()..).take(count).map(|label| body.labels[Label::from_u32(label)]).collect()
        }
        Op::Return | Op::Exit | Op::Trap => Instructions::new(),
        Op::Call(_)
        | Op::CallIndirect
        | Op::Allocate { .. }
        | Op::StackSave
        | Op::StackRestore
        | Op::Integer(_)
        | Op::Bits(_)
        | Op::Float(..)
        | Op::Mixed(..)
        | Op::Compare { .. }
        | Op::Select
        | Op::SelectBySign { .. }
        | Op::Test(_)
        | Op::Convert(_)
        | Op::Pack { .. }
        | Op::Video(_)
        | Op::Sparsity(_)
        | Op::Move
        | Op::ToGeneric(_)
        | Op::FromGeneric(_)
        | Op::IsSpace(_)
        | Op::Load(_)
        | Op::Store(_)
        | Op::Clear(_)
        | Op::Atomic(..)
        | Op::Fence { .. }
        | Op::Copy { .. }
        | Op::Async(_)
        | Op::Mbarrier(..)
        | Op::Barrier { .. }
        | Op::Cluster(_)
        | Op::Warp { .. }
        | Op::Matrix(_)
        | Op::Warpgroup(_)
        | Op::TensorMemory(_)
        | Op::Texture(_)
        | Op::Surface(_)
        | Op::Query(_)
        | Op::Hint => [index + 1].into_iter().collect(),
    };
    if instruction.guard.is_some() {
        targets.push(index + 1);
    }
    targets.sort_unstable();
    targets
}

/// The instructions that can be reached. The sides of a branch keep the order of the text.
fn reverse_postorder(successors: &[Instructions]) -> Vec<usize> {
    let mut is_seen = vec![false; successors.len()];
    let mut finished = Vec::new();
    let mut stack = vec![(0, successors[0].clone())];
    is_seen[0] = true;
    while let Some((index, remaining)) = stack.last_mut() {
        match remaining.pop() {
            Some(next) if !is_seen[next] => {
                is_seen[next] = true;
                stack.push((next, successors[next].clone()));
            }
            Some(_) => {}
            None => {
                finished.push(*index);
                stack.pop();
            }
        }
    }
    finished.reverse();
    finished
}

/// For each instruction, the header of the innermost loop around it, other than its own. Inner loops are found first,
/// and then count as their header alone (Havlak, "Nesting of reducible and irreducible loops", 1997).
fn loop_headers(successors: &[Instructions], sorted: &[usize]) -> Vec<Option<usize>> {
    let mut rank = vec![0; successors.len()];
    let mut predecessors = vec![Instructions::new(); successors.len()];
    for (position, &index) in sorted.iter().enumerate() {
        rank[index] = position;
        successors[index].iter().for_each(|&next| predecessors[next].push(index));
    }
    let mut headers = vec![None; successors.len()];
    let mut outermost: Vec<_> = (0..successors.len()).collect();
    for &header in sorted.iter().rev() {
        let mut work = std::mem::take(&mut predecessors[header]);
        while let Some(mut index) = work.pop() {
            while outermost[index] != index {
                outermost[index] = outermost[outermost[index]];
                index = outermost[index];
            }
            if rank[index] > rank[header] {
                headers[index] = Some(header);
                outermost[index] = header;
                work.extend_from_slice(&predecessors[index]);
            } else if index != header {
                // Every way into the loop, at its side too, leads to what now stands for it.
                predecessors[header].push(index);
            }
        }
    }
    headers
}
