//! `ptxvk check` finds what is used before its copy was awaited, and nothing in the repaired twin.

use super::{AWAIT, LOAD};
use crate::checking::twins;

/// `full` expects one arrival. Thread 0 is `%p0`, and `%d0` is the block's part of the data.
const SETUP: &str = ".shared .b64 full, empty; @%p0 mbarrier.init.shared.b64 [full], 1;
    @%p0 mbarrier.init.shared.b64 [empty], 32; fence.proxy.async; bar.sync 0; mad.wide.u32 %d0, %r3, 256, %data;";
const STORE: &str = "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%d0], [tile], 256;";

fn fetch() -> String {
    format!(
        "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 256; @%p0 {LOAD} [tile], [%d0], 256, [full];"
    )
}

fn wait(mbarrier: &str, parity: u32) -> String {
    AWAIT.replace("[full], 0", &format!("[{mbarrier}], {parity}"))
}

#[test]
fn a_tile_that_is_read_before_its_copy_was_awaited() {
    let body = format!("{SETUP} {} ? ld.shared.u32 %out, [%r1]; {AWAIT}", fetch());
    twins("not_awaited", "ld.shared", &body, ["bar.sync 0;", AWAIT]);
    // A copy is complete at once here, so a wait for the wrong phase never ends.
    twins("deadlock", "try_wait", &body, [&format!("bar.sync 0; {}", wait("full", 1)), AWAIT]);
    // One thread may wait for all.
    let by_one = format!("@!%p0 bra past; {AWAIT} past:");
    twins("not_awaited", "ld.shared", &body, [&by_one, &format!("{by_one} bar.sync 0;")]);
}

#[test]
fn groups_are_awaited_in_their_order() {
    let groups = "cp.async.ca.shared.global [%r1], [%own], 4; cp.async.commit_group; cp.async.commit_group;
        cp.async.wait_group ?; ld.shared.u32 %out, [%r1]; cp.async.wait_all;";
    twins("not_awaited", "ld.shared", groups, ["2", "1"]);
    let uncommitted = "cp.async.ca.shared.global [%r1], [%own], 4; cp.async.?; ld.shared.u32 %out, [%r1];";
    twins("not_awaited", "ld.shared", uncommitted, ["wait_group 0", "wait_all"]);
    // A thread waits for its own copies alone.
    let of_another = "cp.async.ca.shared.global [%r1], [%own], 4; ? ld.shared.u32 %out, [%r2];";
    twins(
        "not_awaited",
        "ld.shared",
        of_another,
        ["bar.sync 0; cp.async.wait_all;", "cp.async.wait_all; bar.sync 0;"],
    );
}

#[test]
fn a_tile_that_is_overwritten_while_it_is_stored() {
    let body = format!(
        "{SETUP} st.shared.u32 [%r1], %t; fence.proxy.async; bar.sync 0; {STORE} cp.async.bulk.commit_group;
        cp.async.bulk.wait_group.read ?; bar.sync 0; st.shared.u32 [%r1], 99; cp.async.bulk.wait_group 0; ret;"
    );
    twins("overwritten_early", "[%r1], 99", &body, ["1", "0"]);
}

#[test]
fn a_store_whose_reads_alone_were_awaited() {
    let body = format!(
        "{SETUP} st.shared.u32 [%r1], %t; fence.proxy.async; bar.sync 0; {STORE} cp.async.bulk.commit_group;
        cp.async.bulk.wait_group? 0; bar.sync 0; ld.global.u32 %out, [%own];"
    );
    twins("not_awaited", "ld.global", &body, [".read", ""]);
}

/// One warp fetches, and the other reads.
#[test]
fn a_stage_that_is_filled_again_before_it_was_released() {
    let release = "mbarrier.arrive.shared.b64 _, [empty];";
    let read = "ld.shared.u32 %out, [%r1];";
    let body = format!(
        "{SETUP} setp.lt.u32 %p2, %t, 32; @%p2 bra producer; {AWAIT} ? {} ret;
        producer: @!%p0 ret; {fetch} {} {fetch} ret;",
        wait("full", 1),
        wait("empty", 0),
        fetch = fetch(),
    );
    let late = "nanosleep.u32 1; ".repeat(20);
    let twins_of = [format!("{release} {read}"), format!("{read} {release}")];
    twins("overwritten_early", "cp.async.bulk", &body, [&twins_of[0], &twins_of[1]]);
    // Here the read comes second, so it is the one that is too early.
    twins("not_awaited", "ld.shared", &body, [&format!("{release} {late} {read}"), &twins_of[1]]);
}

#[test]
fn a_store_of_what_no_proxy_fence_has_followed() {
    let body =
        format!("{SETUP} ? bar.sync 0; {STORE} cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;");
    let write = "st.shared.u32 [%r1], %t;";
    let fence = "fence.proxy.async.shared::cta;";
    twins(
        "missing_proxy_fence",
        "st.shared",
        &body,
        [&format!("{fence} {write}"), &format!("{write} {fence}")],
    );
}
