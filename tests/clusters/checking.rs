//! `check` finds each fault between the blocks of a cluster, and nothing in the repaired twin.

use ptxvk_reference::Interpreter;
use ptxvk_reference::check::Kind;
use ptxvk_runtime::Shape;

use super::{SYNC, kernel};
use crate::support::both::Trial;

const RELAXED: &str = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";

/// The body runs in two clusters of two blocks. `%theirs` is the thread's word in the other block.
fn findings(body: &str) -> Vec<Kind> {
    let body =
        format!("xor.b32 %peer, %rank, 1; mapa.shared::cluster.u32 %theirs, %mine, %peer; {body} ret;");
    let text = kernel(".reqnctapercluster 2", &body.replace("; ", ";\n"));
    let trial = Trial { shape: Shape::linear(4, 40), ..Trial::new(&[&text], 1, vec![1; 161]) };
    let mut machine = Interpreter::new(64);
    machine.checker = Some(Box::default());
    let outcome = trial.interpret_on(&mut machine);
    let kinds: Vec<_> = machine.checker.unwrap().into_findings().iter().map(|finding| finding.kind).collect();
    assert!(outcome.is_ok() || kinds.contains(&Kind::Deadlock) || kinds.contains(&Kind::WaitsForBlock));
    kinds
}

#[track_caller]
fn twins(kind: Kind, body: &str, [faulty, repaired]: [&str; 2]) {
    let found = findings(&body.replace('?', faulty));
    assert!(found.contains(&kind), "{found:?}");
    assert_eq!(findings(&body.replace('?', repaired)), []);
}

#[test]
fn races_between_blocks() {
    let exchange = format!("st.shared.u32 [%mine], %t; ? ld.shared::cluster.u32 %r0, [%theirs]; {SYNC}");
    twins(Kind::Race, &exchange, ["bar.sync 0;", SYNC]);
    twins(Kind::Race, &exchange, [RELAXED, &format!("fence.acq_rel.cluster; {RELAXED}")]);
    twins(Kind::Race, &exchange, [&format!("fence.acq_rel.cta; {RELAXED}"), SYNC]);
    let late = format!("? barrier.cluster.wait; ld.shared::cluster.u32 %r0, [%theirs]; {SYNC}");
    let [store, arrive] = ["st.shared.u32 [%mine], %t;", "barrier.cluster.arrive;"];
    twins(Kind::Race, &late, [&format!("{arrive} {store}"), &format!("{store} {arrive}")]);
}

#[test]
fn scopes_that_are_too_narrow() {
    let sum = format!(
        "st.shared.u32 [%mine], 0; {SYNC} mapa.shared::cluster.u32 %r0, words, 0;
        red.relaxed.?.shared::cluster.add.u32 [%r0], 1; {SYNC}"
    );
    twins(Kind::Race, &sum, ["cta", "cluster"]);
    twins(
        Kind::Race,
        "ld.param.u64 %d0, [data]; red.relaxed.?.global.add.u32 [%d0+640], 1;",
        ["cluster", "gpu"],
    );
}

#[test]
fn the_memory_of_a_block_that_may_have_exited() {
    let start = format!("st.shared.u32 [%mine], 0; {SYNC}");
    let read = format!("{start} ld.shared::cluster.u32 %r0, [%theirs]; ?");
    twins(Kind::ExitedBlock, &read, ["", SYNC]);
    twins(Kind::ExitedBlock, &read, ["barrier.cluster.arrive;", RELAXED]);
    let poll = "again: ld.relaxed.cluster.shared.u32 %r0, [%mine]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;";
    twins(
        Kind::ExitedBlock,
        &format!("{start} red.relaxed.cluster.shared::cluster.add.u32 [%theirs], 1; ?"),
        ["", poll],
    );
}

#[test]
fn bad_addresses_and_values_in_other_blocks() {
    let store =
        format!("{SYNC} mapa.shared::cluster.u32 %r0, %mine, ?; st.shared::cluster.u32 [%r0], 1; {SYNC}");
    twins(Kind::OutOfBounds, &store, ["2", "%peer"]);
    twins(
        Kind::OutOfBounds,
        &format!("{SYNC} st.?.u32 [%theirs], 1; {SYNC}"),
        ["shared::cta", "shared::cluster"],
    );
    let read = format!(
        "? st.shared.u32 [%mine], 1; {SYNC} ld.shared::cluster.u32 %r0, [%theirs]; st.global.u32 [%own], %r0; {SYNC}"
    );
    twins(Kind::Uninitialised, &read, ["setp.eq.u32 %p0, %rank, 0; @%p0", ""]);
}

#[test]
fn barriers_that_wait_for_each_other() {
    let body =
        "setp.lt.u32 %p0, %t, 32; @%p0 barrier.cluster.arrive; ? @%p0 barrier.cluster.wait; barrier.sync 0;";
    twins(Kind::Deadlock, body, ["", "@!%p0 barrier.cluster.arrive;"]);
}
