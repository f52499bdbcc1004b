//! Seeded kernels whose blocks trade words in every way that a cluster allows, with a direct simulation of each.

use ptxvk_reference::forms::Random;
use ptxvk_runtime::Shape;

use super::{SYNC, WORDS, kernel};
use crate::support::both::Trial;

/// Each with a block. Most blocks are not whole warps.
const SHAPES: [([u32; 3], [u32; 3]); 7] = [
    ([2, 1, 1], [64, 1, 1]),
    ([2, 2, 1], [5, 4, 2]),
    ([3, 1, 1], [32, 1, 1]),
    ([2, 1, 2], [33, 1, 1]),
    ([2, 2, 2], [7, 1, 1]),
    ([1, 3, 1], [16, 5, 1]),
    ([1, 1, 1], [40, 1, 1]),
];

/// Each thread has a word, `%out`. Its *peer* is the block so many ranks on, and its *partner* the thread so many on.
#[derive(Clone, Copy, Debug)]
struct Step {
    kind: Kind,
    ranks_on: usize,
    threads_on: usize,
    /// A bit for each rank.
    mask: u32,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Reads the partner's word in the peer.
    Pull,
    /// The same by generic pointers, in dynamic shared memory.
    PullGeneric,
    /// The same through global memory.
    PullGlobal,
    /// Writes its own there. The first warp waits for the cluster before a block barrier, and the others after it.
    Push,
    /// The same with no cluster barrier, but an arrival at the peer's mbarrier.
    PushAndArrive,
    /// All add to a word of one block, and read it.
    Sum,
    /// The blocks of the mask trade words within themselves, each another number of times.
    TradeInSomeBlocks,
    /// `bar.red`, and a barrier with a count.
    CountInBlock,
    Ballot,
}

const KINDS: [Kind; 9] = {
    use Kind::*;
    [Pull, PullGeneric, PullGlobal, Push, PushAndArrive, Sum, TradeInSomeBlocks, CountInBlock, Ballot]
};

impl Step {
    /// It leaves what it has got in `%r0`, and no thread still using memory.
    fn ptx(self, number: usize) -> String {
        let Step { kind, ranks_on, threads_on, mask } = self;
        let awaits_bytes = |expectation: &str, sending: &str| {
            format!(
                "@%first mbarrier.init.shared.b64 [gate], %threads; {SYNC}
                mapa.shared::cluster.u32 %r2, gate, %peer; {expectation} {sending}
                again{number}: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p0, [gate], 0;
                @!%p0 bra again{number}; ld.shared.u32 %r0, [%mine]; {SYNC} @%first mbarrier.inval.shared.b64 [gate];"
            )
        };
        let body = match kind {
            Kind::Pull => format!("st.shared.u32 [%mine], %out; {SYNC} ld.shared::cluster.u32 %r0, [%theirs]; {SYNC}"),
            Kind::PullGeneric => format!(
                "cvta.shared.u64 %d0, dynamic; mad.wide.u32 %d1, %t, 4, %d0; st.u32 [%d1], %out; {SYNC}
                mad.wide.u32 %d1, %partner, 4, %d0; mapa.u64 %d1, %d1, %peer; ld.u32 %r0, [%d1]; {SYNC}"
            ),
            Kind::PullGlobal => format!(
                "st.global.u32 [%own], %out; {SYNC}
                mad.lo.u32 %r1, %peer, %threads, %partner; mad.wide.u32 %d0, %r1, 4, %words; ld.global.u32 %r0, [%d0]; {SYNC}"
            ),
            Kind::Push => format!(
                "st.shared::cluster.u32 [%theirs], %out; barrier.cluster.arrive.aligned; setp.lt.u32 %p0, %t, 32;
                @%p0 barrier.cluster.wait.aligned; bar.sync 1; @!%p0 barrier.cluster.wait.aligned;
                ld.shared.u32 %r0, [%mine]; {SYNC}"
            ),
            Kind::PushAndArrive => awaits_bytes(
                "",
                "st.shared::cluster.u32 [%theirs], %out; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r2];",
            ),
            Kind::Sum => format!(
                "@%first st.shared.u32 [total], 0; {SYNC} rem.u32 %r1, {ranks_on}, %blocks;
                mapa.shared::cluster.u32 %r1, total, %r1; atom.relaxed.cluster.shared::cluster.add.u32 %r2, [%r1], %out;
                {SYNC} ld.shared::cluster.u32 %r0, [%r1]; {SYNC}"
            ),
            Kind::TradeInSomeBlocks => format!(
                "mov.u32 %r0, %out; shr.u32 %r1, {mask}, %rank; and.b32 %r1, %r1, 1; setp.eq.u32 %p0, %r1, 0;
                @%p0 bra after{number}; rem.u32 %r1, %rank, 3;
                again{number}: st.shared.u32 [%mine], %r0; bar.sync 0; ld.shared.u32 %r0, [%partners]; bar.sync 0;
                setp.ne.u32 %p0, %r1, 0; sub.u32 %r1, %r1, 1; @%p0 bra again{number}; after{number}: {SYNC}"
            ),
            Kind::CountInBlock => "and.b32 %r1, %out, 4; setp.ne.u32 %p0, %r1, 0; bar.red.popc.u32 %r0, 2, %p0;
                add.u32 %r1, %threads, 31; and.b32 %r1, %r1, -32; bar.sync 3, %r1;"
                .to_owned(),
            Kind::Ballot => "and.b32 %r1, %out, 4; setp.ne.u32 %p0, %r1, 0; vote.sync.ballot.b32 %r0, %p0, -1;".to_owned(),
        };
        format!(
            "add.u32 %peer, %rank, {ranks_on}; rem.u32 %peer, %peer, %blocks;
            add.u32 %partner, %t, {threads_on}; rem.u32 %partner, %partner, %threads;
            mov.u32 %partners, words; mad.lo.u32 %partners, %partner, 4, %partners;
            mapa.shared::cluster.u32 %theirs, %partners, %peer;
            {body}
            mad.lo.u32 %out, %out, 33, %r0;\n"
        )
    }

    /// What a thread gets. `words` are by rank and by thread.
    fn simulate(self, words: &[Vec<u32>], rank: usize, thread: usize) -> u32 {
        let Step { kind, ranks_on, threads_on, mask } = self;
        let blocks = words.len();
        let threads = words[0].len();
        let votes = |word: &u32| word >> 2 & 1;
        match kind {
            Kind::Pull | Kind::PullGeneric | Kind::PullGlobal => {
                words[(rank + ranks_on) % blocks][(thread + threads_on) % threads]
            }
            Kind::Push | Kind::PushAndArrive => {
                words[(rank + blocks - ranks_on) % blocks][(thread + threads - threads_on) % threads]
            }
            Kind::Sum => words.iter().flatten().fold(0, |sum, &word| word.wrapping_add(sum)),
            Kind::TradeInSomeBlocks => {
                let trades = if mask >> rank & 1 == 1 { rank % 3 + 1 } else { 0 };
                words[rank][(thread + trades * threads_on) % threads]
            }
            Kind::CountInBlock => words[rank].iter().map(votes).sum(),
            Kind::Ballot => {
                let warp = words[rank].chunks(32).nth(thread / 32).unwrap();
                warp.iter().enumerate().map(|(lane, word)| votes(word) << lane).sum()
            }
        }
    }
}

/// A launch of two clusters, with what it must give and its text.
pub fn trial(seed: u64) -> (Trial, Vec<u32>, String) {
    let mut random = Random(seed);
    let (cluster, block) = SHAPES[seed as usize % SHAPES.len()];
    let [blocks, threads] = [cluster, block].map(|size| size.iter().product::<u32>() as usize);
    // The first kinds come in turn, so that a few seeds have all.
    let steps: Vec<_> = (0..2 + random.index(2))
        .map(|index| Step {
            kind: KINDS
                [if index < 2 { 2 * seed as usize + index } else { random.index(KINDS.len()) } % KINDS.len()],
            ranks_on: random.index(blocks),
            threads_on: random.index(threads),
            mask: random.below(256) as u32,
        })
        .collect();
    let body: String = steps.iter().enumerate().map(|(number, step)| step.ptx(number)).collect();
    // A block may write to another only once that has started.
    let text = kernel("", &format!("{SYNC}\n{body}"));

    let data: Vec<_> = (0..2 * blocks * threads).map(|_| random.below(1 << 32) as u32).collect();
    let mut expected = Vec::new();
    for of_cluster in data.chunks(blocks * threads) {
        let mut words: Vec<_> = of_cluster.chunks(threads).map(<[u32]>::to_vec).collect();
        for step in &steps {
            let before = words.clone();
            for (rank, of_block) in words.iter_mut().enumerate() {
                for (thread, word) in of_block.iter_mut().enumerate() {
                    *word = word.wrapping_mul(33).wrapping_add(step.simulate(&before, rank, thread));
                }
            }
        }
        expected.extend(words.concat());
    }

    let mut grid = cluster;
    grid[random.index(3)] *= 2;
    let mut trial = Trial::new(&[&text], 1, data);
    trial.shape = Shape::new(grid, block).with_cluster(cluster).with_shared(4 * WORDS + 4);
    (trial, expected, format!("seed {seed}, {steps:?}:\n{text}"))
}
