//! `ptxvk check` finds each kind of fault at its line, and nothing in the repaired twin.

use crate::support::both::kernel;
use crate::support::folder::Folder;
use crate::support::{finish, ptxvk, succeed, tests_folder};

const DECLARATIONS: &str = ".shared .align 8 .b32 tile[64];
    .extern .func (.param .b64 pointer) malloc(.param .b64 size);
    .extern .func free(.param .b64 pointer);";

/// `%r1` is the thread's word of `tile`, and `%r2` that of its twin in the other warp.
const SETUP: &str = "mov.u32 %out, 0; mov.u32 %r0, tile; mad.lo.u32 %r1, %t, 4, %r0;
    xor.b32 %r2, %t, 32; mad.lo.u32 %r2, %r2, 4, %r0; mov.u32 %r3, %ctaid.x;
    mad.wide.u32 %own, %r3, 256, %own; setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 16;\n";

/// `body` runs in two blocks of 64 threads, with `faulty` and then `repaired` in place of its `?`. A finding of
/// the kind must name a line that holds `blamed`.
#[track_caller]
pub fn twins(kind: &str, blamed: &str, body: &str, [faulty, repaired]: [&str; 2]) {
    let folder = Folder::with("");
    folder.write(
        "launch.toml",
        "module = 'k.ptx'\nbuffers.data = { type = 'u32', count = 130 }\n\
         launch = [{ kernel = 'k', grid = [2], block = [64], args = ['data'] }]",
    );
    let check = |filling: &str, status: i32| {
        let lines = format!("{SETUP}{}", body.replace('?', filling).replace("; ", ";\n"));
        folder.write("k.ptx", kernel(DECLARATIONS, &lines));
        folder.report("check launch.toml", status)["cases"][0]["findings"].take()
    };
    let findings = check(faulty, 1);
    let of_kind = findings.as_array().unwrap().iter().filter(|finding| finding["kind"] == kind);
    let mut places = of_kind.flat_map(|finding| finding["places"].as_array().unwrap());
    assert!(places.any(|place| place["text"].as_str().unwrap().contains(blamed)), "{findings:#}");
    assert_eq!(check(repaired, 0), serde_json::json!([]));
}

#[test]
fn races() {
    twins("race", "ld.shared", "st.shared.u32 [%r1], %t; ? ld.shared.u32 %out, [%r2];", ["", "bar.sync 0;"]);
    twins("race", "+512]", "@%p0 ?.u32 [%data+512], %r3;", ["st.global", "red.global.add"]);
    // The last block to arrive reads what the first has written.
    let message = "@!%p0 bra done; setp.eq.u32 %p2, %r3, 0; @%p2 st.global.u32 [%data+516], 7; ?
        atom.global.add.u32 %r4, [%data+512], 1; setp.eq.u32 %p2, %r4, 1; ? @%p2 ld.global.u32 %out, [%data+516]; done:";
    twins("race", "ld.global", message, ["", "membar.gl;"]);
    twins("race", "ld.global", message, ["membar.cta;", "membar.sys;"]);
}

/// The first block releases a word through a counter, and the second reads it after `?`.
const MESSAGE: &str = "setp.eq.u32 %p2, %r3, 0; @!%p2 bra second;
    @%p0 st.global.u32 [%data+516], 7; @%p0 red.release.gpu.global.add.u32 [%data+512], 1; bra done;
    second: ? @%p0 ld.global.u32 %out, [%data+516]; done:";

#[test]
fn a_reader_needs_an_acquire_pattern() {
    let atom = |order: &str| format!("@%p0 atom{order}.global.add.u32 %r4, [%data+512], 1;");
    let fenced = |fence: &str| format!("{} {fence};", atom(""));
    for pair in [
        [atom(""), atom(".acquire.gpu")],
        [atom(".acquire.cta"), atom(".acq_rel.sys")],
        [fenced("fence.acq_rel.cta"), fenced("fence.acq_rel.gpu")],
        [fenced("fence.release.gpu"), fenced("fence.acquire.gpu")],
        ["@%p0 red.global.add.u32 [%data+512], 1; membar.gl;".to_owned(), fenced("membar.gl")],
    ] {
        twins("race", "ld.global", MESSAGE, pair.each_ref().map(String::as_str));
    }
    // Another thread takes the ticket.
    let ticket = "setp.eq.u32 %p3, %t, 63; @%p3 atom.global.add.u32 %r4, [%data+512], 1; bar.sync 0; ?";
    twins("race", "ld.global", &MESSAGE.replace('?', ticket), ["", "membar.gl;"]);
}

#[test]
fn a_lock_needs_both_fences() {
    let locked = "@!%p0 bra done; spin: atom.global.cas.b32 %r4, [%data+512], 0, 1; setp.ne.u32 %p2, %r4, 0;
        @%p2 bra spin; ? ld.global.u32 %r5, [%data+516]; add.u32 %r5, %r5, 1; st.global.u32 [%data+516], %r5;
        membar.gl; atom.global.exch.b32 %r4, [%data+512], 0; done:";
    twins("race", "ld.global", locked, ["", "membar.gl;"]);
}

#[test]
fn a_plain_read_may_seed_a_compare_exchange_and_do_nothing_else() {
    let update = "ld.global.u32 %r4, [%data+512]; ? again: mov.u32 %r5, %r4; mad.lo.u32 %r6, %r5, 3, 1;
        atom.global.cas.b32 %r4, [%data+512], %r5, %r6; setp.ne.u32 %p2, %r4, %r5; @%p2 bra again; done:";
    twins("race", "ld.global", update, ["st.global.u32 [%own], %r4;", ""]);
    twins("race", "ld.global", update, ["setp.eq.u32 %p3, %r4, 9; @%p3 bra done;", ""]);
    let then_store = update.replace('?', "mov.u32 %r7, %r4;") + "st.global.u32 [%own], ?;";
    twins("race", "ld.global", &then_store, ["%r7", "%r4"]);
}

/// One race that a compiler has unrolled, and another after a barrier.
fn with_two_races(first_origin: &str, second_origin: &str) -> Folder {
    let folder = Folder::with("");
    let words = |line: &str| [0, 4, 8].map(|offset| line.replace('?', &offset.to_string()) + "\n").concat();
    let body = format!(
        "mov.u32 %out, 0;\n{first_origin}\n{}bar.sync 0;\n{second_origin}\n{}",
        words("st.shared.u32 [tile+?], %t;"),
        words("st.shared.u32 [tile+16+?], %t;")
    );
    folder.write("k.ptx", kernel(&format!(".file 1 \"/gone/k.cu\"\n{DECLARATIONS}"), &body));
    folder.write("k.cu", "// A kernel.\n  tile[i] = threadIdx.x;\n  other[i] = 1;\n");
    folder.write(
        "launch.toml",
        "module = 'k.ptx'\nbuffers.data = { type = 'u32', count = 64 }\n\
         launch = [{ kernel = 'k', grid = [1], block = [64], args = ['data'] }]",
    );
    folder
}

#[test]
fn findings_are_grouped_by_cause_and_show_their_source() {
    for origins in [["", ""], [".loc 1 2 3", ".loc 1 3 3"]] {
        let outcome = finish(&mut with_two_races(origins[0], origins[1]).command("check launch.toml"));
        assert_eq!(outcome.stdout.matches("race in `k`").count(), 2, "{}", outcome.stdout);
        assert_eq!(outcome.stdout.contains("k.cu:2: tile[i] = threadIdx.x;"), !origins[0].is_empty());
    }
}

#[test]
fn a_known_finding_can_be_accepted_and_hides_no_other() {
    let folder = with_two_races(".loc 1 2 3", ".loc 1 3 3");
    let case = folder.report("check launch.toml --accept race@k.cu:2", 1)["cases"][0].take();
    assert_eq!(
        [&case["accepted"][0]["places"][0]["source"], &case["findings"][0]["places"][0]["source"]],
        ["/gone/k.cu:2", "/gone/k.cu:3"]
    );
    folder.report("check launch.toml --accept race@k --accept lockstep", 0);
    folder.fails("check launch.toml --accept deadlock", 1, "matches no finding");
    folder.fails("check launch.toml --accept rce", 2, "cannot accept `rce`");
    folder
        .write("launch.toml", [b"accept = ['race', 'lockstep']\n", &folder.read("launch.toml")[..]].concat());
    folder.report("check launch.toml", 0);
}

#[test]
fn accepting_a_line_of_ptx_leaves_the_other_lines_of_its_cause() {
    let folder = with_two_races("", "");
    let all = folder.report("check launch.toml", 1)["cases"][0]["findings"].take();
    let flag = format!("--accept race@{}", all[0]["places"][0]["line"]);
    let case = folder.report(&format!("check launch.toml {flag}"), 1)["cases"][0].take();
    assert_eq!(case["findings"].as_array().unwrap().len(), all.as_array().unwrap().len() - 1);
}

#[test]
fn bad_addresses() {
    twins("out_of_bounds", "ld.global", "ld.global.u32 %out, [%data+?];", ["520", "516"]);
    twins("out_of_bounds", "st.shared", "st.shared.u32 [%r1+?], %t;", ["4", "0"]);
    twins("out_of_bounds", "st.local", ".local .b32 own[4]; st.local.u32 [own+?], %t;", ["16", "12"]);
    twins("misaligned", "ld.global", "ld.global.u16 %h0, [%data+?];", ["513", "514"]);
    let load = "wmma.load.c.sync.aligned.row.m16n16k16.shared.f16 {%r4, %r5, %r6, %r7},";
    twins("misaligned", "wmma.load", &format!("{load} [tile+?], 0;"), ["8", "16"]);
    twins("misaligned", "wmma.load", &format!("{load} [tile], ?;"), ["4", "0"]);
    let heap = "call (%d0), malloc, (16); ? st.u32 [%d0], 1;";
    twins("use_after_free", "st.u32", heap, ["call free, (%d0);", ""]);
}

#[test]
fn uninitialised_values_that_matter() {
    twins("uninitialised", "ld.shared", "? ld.shared.u32 %out, [%r1];", ["", "st.shared.u32 [%r1], 1;"]);
    let local = ".local .b32 own[2]; st.local.u32 [own], 1; ld.local.u32 %out, [own+?];";
    twins("uninitialised", "ld.local", local, ["4", "0"]);
    let branch = "? mov.u32 %r5, 1; setp.eq.u32 %p2, %r5, 1; @%p2 bra done; mov.u32 %out, 1; done:";
    twins("uninitialised", "setp.eq", branch, ["@%p1", ""]);
    twins("uninitialised", "selp", "setp.? %p2, %t, 99; selp.u32 %out, %t, %r9, %p2;", ["gt.u32", "lt.u32"]);
}

#[test]
fn threads_that_do_not_meet() {
    let sides = "@? bra other; bar.sync 0; bra done; other: bar.sync 0; done: bar.sync 0;";
    twins("divergent_barrier", "bar.sync", &format!("setp.eq.u32 %p2, %r3, 0; {sides}"), ["%p1", "%p2"]);
    twins("deadlock", "barrier.sync", "shr.u32 %r4, %t, ?; barrier.sync %r4, 64;", ["5", "6"]);
    let vote = "and.b32 %r4, %t, 31; setp.lt.u32 %p2, %r4, 16; @%p2 vote.sync.ballot.b32 %out, %p1, ?;";
    twins("mask_mismatch", "vote", vote, ["0xff", "0xffff"]);
}

#[test]
fn what_only_nvidia_forgives() {
    let exchange =
        "st.volatile.shared.u32 [%r1], %t; ? xor.b32 %r4, %r1, 4; ld.volatile.shared.u32 %out, [%r4];";
    twins("lockstep", "ld.volatile", exchange, ["", "bar.warp.sync -1;"]);
    twins("lockstep", "ld.shared", &exchange.replace(".volatile", ""), ["", "bar.warp.sync -1;"]);
    let wait = "@%p0 red.global.add.u32 [%data+512], 1; again: ld.volatile.global.u32 %r4, [%data+512];
        setp.eq.u32 %p2, %r4, 1; ?";
    twins("waits_for_block", "ld.volatile", wait, ["@%p2 bra again;", ""]);
}

#[test]
fn sound_kernels_raise_no_alarm() {
    succeed(
        ptxvk()
            .arg("check")
            .args(["core", "flow", "hopper", "memory"].map(|group| tests_folder().join("cases").join(group))),
    );
}
