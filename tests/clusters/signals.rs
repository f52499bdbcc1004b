//! Multicasts, and stores that tell another block's mbarrier.

use ptxvk_reference::Interpreter;
use ptxvk_reference::check::Kind;
use ptxvk_runtime::Shape;

use super::{SYNC, trial};
use crate::support::both::{FORMS, Trial};

const THREADS: u32 = 32;
const BLOCKS: u32 = 4;
const COMPLETES: &str = "mbarrier::complete_tx::bytes";
const AWAIT: &str = "{ again: mbarrier.try_wait.parity.shared.b64 %p0, [gate], 0; @!%p0 bra again; }";

/// Each block's `gate` expects so many arrivals, and its `inbox` is zeros. A thread's word of the data is its number.
fn signalling(arrivals: u32, body: &str) -> Trial {
    let body = format!(
        "@%first mbarrier.init.shared.b64 [gate], {arrivals}; mov.u32 %theirs, inbox; mad.lo.u32 %theirs, %t, 4, %theirs;
        st.shared.u32 [%theirs], 0; fence.proxy.async; {SYNC} {body}"
    );
    let mut trial = trial("", &body, Shape::linear(BLOCKS, THREADS).with_cluster([BLOCKS, 1, 1]));
    trial.data = (0..BLOCKS * THREADS).collect();
    trial
}

fn findings(trial: &Trial) -> Vec<Kind> {
    let mut machine = Interpreter::new(64);
    machine.checker = Some(Box::default());
    trial.interpret_on(&mut machine).unwrap();
    machine.checker.unwrap().into_findings().iter().map(|finding| finding.kind).collect()
}

/// The word of each block's thread 5.
#[track_caller]
fn results(arrivals: u32, body: &str) -> Vec<u32> {
    let trial = signalling(arrivals, body);
    assert_eq!(findings(&trial), []);
    trial.agreed(&FORMS, body).unwrap().0.into_iter().skip(5).step_by(THREADS as usize).collect()
}

/// Block 0 sends the data of block 2 to blocks 1 and 3.
fn multicast(wait: &str) -> String {
    format!(
        "and.b32 %r0, %rank, 1; shl.b32 %r0, %r0, 7; @%first mbarrier.arrive.expect_tx.shared.b64 _, [gate], %r0;
        setp.eq.and.u32 %p1, %rank, 0, %first;
        @%p1 cp.async.bulk.shared::cluster.global.{COMPLETES}.multicast::cluster [inbox], [%words+256], 128, [gate], 10;
        {wait} ld.shared.u32 %out, [%theirs]; {AWAIT} {SYNC}"
    )
}

#[test]
fn a_copy_goes_to_the_blocks_of_its_mask() {
    assert_eq!(results(1, &multicast(AWAIT)), [0, 69, 0, 69]);
    assert_eq!(findings(&signalling(1, &multicast(SYNC))), [Kind::NotAwaited]);
}

#[test]
fn a_copy_for_pairs_tells_the_block_on_its_mbarriers_side() {
    let fields = [
        ("global_address", "b64 [words], %words"),
        ("global_dim", "b32 [words], 0, 128"),
        ("box_dim", "b32 [words], 0, 32"),
        ("element_stride", "b32 [words], 0, 1"),
        ("elemtype", "b32 [words], 2"),
    ];
    let map: String = fields
        .map(|(field, rest)| format!("@%p1 tensormap.replace.tile.{field}.shared::cta.b1024.{rest}; "))
        .concat();
    let body = format!(
        "st.shared.u32 [%mine], 0; bar.sync 0; setp.eq.and.u32 %p1, %rank, 1, %first; {map} bar.sync 0;
        setp.eq.u32 %p2, %rank, 1; mov.u64 %d0, map; cvta.global.u64 %d1, %d0;
        @%p2 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%d0], [words], 128;
        and.b32 %r0, %rank, 1; mad.lo.u32 %r0, %r0, -256, 256; @%first mbarrier.arrive.expect_tx.shared.b64 _, [gate], %r0;
        mov.u32 %r1, gate; and.b32 %r1, %r1, 0xfeffffff;
        @%p1 cp.async.bulk.tensor.1d.shared::cluster.global.{COMPLETES}.multicast::cluster.cta_group::2
            [inbox], [%d1, {{64}}], [%r1], 15;
        {AWAIT} {SYNC} ld.shared.u32 %out, [%theirs];"
    );
    assert_eq!(results(1, &body), [69; 4]);
}

#[test]
fn stores_and_reductions_complete_their_bytes() {
    let to_next = "add.u32 %peer, %rank, 1; rem.u32 %peer, %peer, %blocks; mapa.shared::cluster.u32 %r1, %theirs, %peer;
        mapa.shared::cluster.u32 %r2, gate, %peer; @%first mbarrier.arrive.expect_tx.shared.b64 _, [gate], 128;";
    for send in ["st.async.shared::cluster", "red.async.relaxed.cluster.shared::cluster.add"] {
        let body = format!(
            "{to_next} {send}.{COMPLETES}.u32 [%r1], %out, [%r2]; {AWAIT} ld.shared.u32 %out, [%theirs];"
        );
        assert_eq!(results(1, &body), [101, 5, 37, 69]);
        assert_eq!(findings(&signalling(1, &body.replace(AWAIT, SYNC))), [Kind::NotAwaited]);
    }
}

#[test]
fn an_arrival_goes_to_the_blocks_of_its_mask() {
    let body = format!(
        "mov.b32 %r0, 1; shl.b32 %r0, %r0, %rank; or.b32 %r0, %r0, 4;
        @%first mbarrier.arrive.shared::cluster.multicast::cluster::32b.b64 _, [gate], %r0; {SYNC}
        mbarrier.test_wait.parity.shared.b64 %p0, [gate], 0; selp.u32 %out, 1, 0, %p0;"
    );
    assert_eq!(results(BLOCKS, &body), [0, 0, 1, 0]);
}

#[test]
fn no_cluster_is_ever_cancelled() {
    let body = format!(
        ".reg .b128 %response; @%first mbarrier.arrive.expect_tx.shared.b64 _, [gate], 16; setp.eq.and.u32 %p1, %rank, 0, %first;
        @%p1 clusterlaunchcontrol.try_cancel.async.shared::cta.{COMPLETES}.multicast::cluster::all.b128 [words], [gate];
        {AWAIT} ld.shared.b128 %response, [words]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p2, %response;
        @%p2 clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {{%out, _, _, _}}, %response;"
    );
    assert_eq!(results(1, &body), [5, 37, 69, 101]);
}
