//! The two blocks of a cluster use each other's memory, between two of its barriers.

use crate::generator::{Generator, Place, Together};
use crate::program::{CLUSTER_SYNC, Statement, THREAD_WORDS};

impl Generator {
    /// Every thread of the cluster comes here once.
    pub fn in_cluster(&mut self, place: Place) -> Statement {
        let accesses = match self.random.below(7) {
            0 => return self.split_barrier(place),
            1 => self.peers_global_bytes(),
            2 => self.peers_counter(),
            3 => self.signalled_bytes(),
            _ => self.peers_shared_bytes(),
        };
        // `%a3` is the other block's rank.
        format!("{CLUSTER_SYNC} xor.b32 %a3, %cluster_ctarank, 1; {accesses} {CLUSTER_SYNC}").into()
    }

    /// Other statements come between the arrival and the wait.
    fn split_barrier(&mut self, place: Place) -> Statement {
        Statement {
            text: "barrier.cluster.arrive.aligned;\n?    barrier.cluster.wait.aligned;".to_owned(),
            bodies: vec![self.body(place.inside(Together::Block))],
        }
    }

    /// Leaves in `%a1` the index of a thread, which is another for each.
    fn rotated_thread(&mut self) -> String {
        format!("add.u32 %a1, %t, {}; rem.u32 %a1, %a1, %ntid.x;", self.random.below(96))
    }

    fn load_or_store(&mut self, space: &str) -> String {
        let (ty, bytes, registers) = self.data();
        let offset = self.offset(bytes);
        match self.one_in(2) {
            true => format!("{offset} ld{space}.{ty} {registers}, [%q0];"),
            false => format!("{offset} st{space}.{ty} [%q0], {registers};"),
        }
    }

    fn peers_shared_bytes(&mut self) -> String {
        let (convert, space) = self.pick(&[("mov", ".shared::cluster"), ("cvta.shared", "")]);
        format!(
            "{} {convert}.u64 %q0, tile; mad.wide.u32 %q0, %a1, 16, %q0; mapa{space}.u64 %q0, %q0, %a3;{}",
            self.rotated_thread(),
            self.load_or_store(space)
        )
    }

    fn peers_global_bytes(&mut self) -> String {
        format!(
            "{} sub.u32 %a0, %a3, %cluster_ctarank; mad.lo.u32 %a1, %a0, %ntid.x, %a1; sub.u32 %a1, %a1, %t; \
             mad.wide.s32 %q0, %a1, {}, %global;{}",
            self.rotated_thread(),
            4 * THREAD_WORDS,
            self.load_or_store(".global")
        )
    }

    /// Each thread sends a word to the other block, or one thread sends global bytes to both blocks.
    fn signalled_bytes(&mut self) -> String {
        let completes = "mbarrier::complete_tx::bytes";
        let operation =
            self.pick(&["st.async", "red.async.relaxed.cluster.add", "red.async.relaxed.cluster.max"]);
        let store = format!(
            "{} mov.u32 %a0, tile; mad.lo.u32 %a0, %a1, 16, %a0; mapa.shared::cluster.u32 %a0, %a0, %a3; \
             mapa.shared::cluster.u32 %a1, gate, %a3; {operation}.shared::cluster.{completes}.u32 [%a0+4], {}, [%a1];",
            self.rotated_thread(),
            self.any('r')
        );
        let multicast = format!(
            "setp.eq.and.u32 %c0, %a3, 1, %c1; \
             @%c0 cp.async.bulk.shared::cluster.global.{completes}.multicast::cluster [tile], [%global], %a2, [gate], 3;"
        );
        let (bytes, send) = self.pick(&[(4, store), (16, multicast)]);
        let label = self.label();
        format!(
            "setp.eq.u32 %c1, %t, 0; mul.lo.u32 %a2, %ntid.x, {bytes}; @%c1 mbarrier.init.shared.b64 [gate], 1; \
             @%c1 mbarrier.arrive.expect_tx.shared.b64 _, [gate], %a2; fence.proxy.async; {CLUSTER_SYNC} {send} \
             wait{label}: mbarrier.try_wait.parity.shared.b64 %c0, [gate], 0; @!%c0 bra wait{label};"
        )
    }

    /// Each thread adds to the first counter of either block.
    fn peers_counter(&mut self) -> String {
        format!(
            "and.b32 %a3, {}, 1; mapa.shared::cluster.u32 %a0, counters, %a3; \
             red.relaxed.cluster.shared::cluster.add.u32 [%a0], {};",
            self.any('r'),
            self.any('r')
        )
    }
}
