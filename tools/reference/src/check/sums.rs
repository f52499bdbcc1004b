//! The registers that a `wgmma` may still be writing.
//!
//! Another product may take them as its sums. Compilers also move them about before the wait, and NVIDIA's assembler
//! makes nothing of that. Any other use is too early.

use ptxvk_ptx::{DestinationKind, Instruction, Op, SourceKind, WarpgroupOp};
use rustc_hash::FxHashMap;

use super::findings::{Actor, Findings, Kind};
use super::flights::Moment;
use super::races::History;
use crate::launch::Launch;
use crate::thread::Thread;

#[derive(Default)]
pub struct Sums {
    /// By a thread's index in the cluster and a register's slot: the product, and until when it writes.
    pending: FxHashMap<(usize, usize), (Actor, Moment)>,
}

impl Sums {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Before an instruction runs. For a product, `history` has the moment of its writes.
    pub fn follow(
        &mut self,
        findings: &mut Findings,
        launch: &Launch,
        history: History,
        thread: &Thread,
        instruction: &Instruction,
    ) {
        let key = |id| (thread.index_in_cluster, thread.slot(launch, id));
        let own_sums = match instruction.op {
            Op::Warpgroup(WarpgroupOp::Multiply(product)) => product.registers(),
            _ => 0,
        };
        let early = instruction.sources[own_sums..].iter().find_map(|source| {
            let SourceKind::Register(id) = source.kind else { return None };
            self.pending
                .get(&key(id))
                .copied()
                .filter(|&(product, until)| !history.has_passed(product, until))
        });

        let user = Actor::of(launch, thread);
        let is_move = matches!(instruction.op, Op::Move);
        if let Some((product, _)) = early.filter(|_| !is_move) {
            findings.report(
                launch,
                Kind::NotAwaited,
                &[(user, "reads"), (product, "may still write")],
                || "a register is read before the product that writes it has been awaited".to_owned(),
            );
        }
        let writer = if own_sums > 0 { Some((user, history.now)) } else { early.filter(|_| is_move) };
        for result in &instruction.results {
            let DestinationKind::Register(id) = result.kind else { continue };
            match writer {
                Some(writer) => self.pending.insert(key(id), writer),
                None => self.pending.remove(&key(id)),
            };
        }
    }
}
