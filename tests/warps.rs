//! Warp instructions and barriers, in every thread form.

use crate::support::both::{DEVICE, FORMS, Trial, kernel};
use ptxvk_translator::description::ThreadForm;

#[track_caller]
fn check(threads: u32, body: &str, expected: impl Fn(u32) -> u32) {
    let trial = Trial::new(&[&kernel(".shared .u32 s[128];", body)], threads, vec![0; threads as usize]);
    assert_eq!(
        trial.agreed(&FORMS, body).unwrap().0,
        (0..threads).map(expected).collect::<Vec<_>>(),
        "{body}"
    );
}

#[test]
fn shuffles_read_the_lane_that_the_manual_says() {
    check(64, "shfl.sync.idx.b32 %out, %t, 33, 31, -1;", |t| t / 32 * 32 + 1);
    check(64, "add.u32 %r0, %t, 7; shfl.sync.idx.b32 %out, %r0, 0, 31, -1;", |t| t / 32 * 32 + 7);
    check(32, "shfl.sync.up.b32 %out|%p0, %t, 3, 0x1800, -1; @!%p0 mov.u32 %out, 99;", |t| {
        if t % 8 < 3 { 99 } else { t - 3 }
    });
    check(32, "mul.lo.u32 %r0, %t, 5; shfl.idx.b32 %out, %t, %r0, 31;", |t| t * 5 % 32);
}

#[test]
fn exited_and_absent_lanes_are_not_waited_for() {
    check(40, "vote.sync.ballot.b32 %out, 1, -1;", |t| if t < 32 { u32::MAX } else { 0xff });
    let odd_ones_exit = "and.b32 %r0, %t, 1; setp.ne.u32 %p0, %r0, 0; @%p0 exit;";
    check(32, &format!("{odd_ones_exit} activemask.b32 %out;"), |t| if t % 2 == 0 { 0x5555_5555 } else { 0 });
    check(70, &format!("{odd_ones_exit} bar.red.popc.u32 %out, 0, 1;"), |t| if t % 2 == 0 { 35 } else { 0 });
    check(32, "setp.lt.u32 %p0, %t, 3; @%p0 exit; elect.sync %out|%p1, -1;", |t| if t < 3 { 0 } else { 3 });
}

/// The last thread has the first ticket, and the loop that waits shares its header with the one that counts.
#[test]
fn threads_take_turns_by_tickets() {
    let body = "
        st.shared.u32 [s], 0; bar.sync 0;
        sub.u32 %r0, 39, %t;
    again:
        add.u32 %r1, %r0, 1; atom.shared.cas.b32 %r2, [s], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0; @%p0 bra again;
        add.u32 %r0, %r0, 40; setp.lt.u32 %p0, %r0, 80; @%p0 bra again;
        mov.u32 %out, %r2;";
    check(40, body, |t| 79 - t);
}

#[test]
fn lanes_meet_again_after_a_cycle_with_two_entries_inside_a_loop() {
    let body = "
    again:
        activemask.b32 %r0; add.u32 %out, %out, %r0;
        mov.u32 %r1, 3; setp.lt.u32 %p0, %lane, 7; @%p0 bra first; bra second;
    first:
        sub.u32 %r1, %r1, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra joined;
    second:
        sub.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra first;
    joined:
        add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 3; @%p0 bra again;";
    check(32, body, |_| u32::MAX.wrapping_mul(3));
    check(32, &body.replace("bra first; bra second", "bra second; bra first"), |_| u32::MAX.wrapping_mul(3));
}

#[test]
fn converged_lanes_shared_atomics_keep_their_order() {
    let start = "
        .shared .align 4 .b32 words[2];
        shr.u32 %r0, %t, 5; mov.u32 %r1, words; mad.lo.u32 %r0, %r0, 4, %r1;
        st.shared.u32 [%r0], 0; bar.sync 0;
        setp.eq.u32 %p0, %lane, 31;";
    check(
        64,
        &format!("{start} @%p0 atom.shared.exch.b32 %r2, [%r0], 7; atom.shared.max.u32 %out, [%r0], 0;"),
        |_| 7,
    );
    let mixed = "@%p0 red.shared.max.u32 [%r0], 100; red.shared.add.u32 [%r0], 1; bar.sync 0; ld.shared.u32 %out, [%r0];";
    check(64, &format!("{start} {mixed}"), |_| 132);
}

#[test]
fn lanes_meet_again_after_some_have_recursed() {
    let function = ".func (.reg .b32 %sum) triangle(.reg .b32 %n) {
        .reg .pred %more; .reg .b32 %fewer;
        mov.u32 %sum, 0; setp.ne.u32 %more, %n, 0; sub.u32 %fewer, %n, 1;
        @%more call (%sum), triangle, (%fewer);
        add.u32 %sum, %sum, %n; ret;
    }";
    let body = "
        setp.lt.u32 %p0, %lane, 5;
        @%p0 call (%r0), triangle, (%lane);
        activemask.b32 %r1;
        call (%r2), triangle, (3);
        add.u32 %r0, %r0, %r2; xor.b32 %out, %r0, %r1;";
    let (words, _) = Trial::new(&[&kernel(function, body)], 32, vec![0; 32]).agreed(&FORMS, body).unwrap();
    let expected = |lane: u32| !(6 + if lane < 5 { lane * (lane + 1) / 2 } else { 0 });
    assert_eq!(words, Vec::from_iter((0..32).map(expected)));
}

#[test]
fn lanes_meet_by_their_masks_from_different_instructions() {
    let two_sites =
        "setp.lt.u32 %p0, %lane, 5; @%p0 bra few; shfl.sync.bfly.b32 %out, %t, 4, 31, -1; bra done;
        few: add.u32 %r0, %t, 100; shfl.sync.bfly.b32 %out, %r0, 4, 31, -1; done:";
    check(32, two_sites, |t| (t ^ 4) + if t ^ 4 < 5 { 100 } else { 0 });
    // Lane 1 meets lane 2 first, while lane 0 is already waiting for it.
    let chain =
        "setp.gt.u32 %p0, %t, 2; @%p0 exit; mov.u32 %out, %t; setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p2, %t, 2;
        @!%p0 redux.sync.add.u32 %out, %out, 6; @!%p2 redux.sync.add.u32 %out, %out, 3;";
    check(8, chain, |t| if t < 3 { 3 } else { 0 });
}

/// The same as [`check`], for a kernel that must do without the scheduled form unless that is asked for.
#[track_caller]
fn check_unscheduled(threads: u32, body: &str, expected: impl Fn(u32) -> u32) {
    let mut trial = Trial::new(&[&kernel(".shared .u32 s[128];", body)], threads, Vec::new());
    trial.options.block = Some([threads, 1, 1]);
    let description = trial.module.translate("k", &trial.options).unwrap().description;
    assert_ne!(description.thread_form, ThreadForm::Scheduled, "{body}");
    check(threads, body, expected);
}

#[test]
fn warps_meet_at_one_barrier_from_different_arms() {
    // The second warp reads what the first has written, and after another barrier the first reads the answer.
    let there_and_back = "mov.u32 %r0, s; mad.lo.u32 %r0, %lane, 4, %r0; setp.lt.u32 %p0, %t, 32; @%p0 bra first;
        bar.sync 0; ld.shared.u32 %out, [%r0]; add.u32 %r1, %out, 100; st.shared.u32 [%r0+128], %r1; bar.sync 0; bra done;
        first: shfl.sync.bfly.b32 %r2, %t, 1, 31, -1; st.shared.u32 [%r0], %r2; bar.sync 0;
        bar.sync 0; ld.shared.u32 %r3, [%r0+128]; add.u32 %out, %r2, %r3; done:";
    check_unscheduled(64, there_and_back, |t| if t < 32 { 2 * (t ^ 1) + 100 } else { (t - 32) ^ 1 });
    // One arm's barrier is in a loop, and the other's are written out.
    let rolled = "setp.lt.u32 %p0, %t, 32; @%p0 bra again; bar.sync 0; bar.sync 0; ld.shared.u32 %out, [s]; bra done;
        again: add.u32 %out, %out, 1; st.shared.u32 [s], %out; bar.sync 0; setp.lt.u32 %p1, %out, 2; @%p1 bra again; done:";
    check(64, rolled, |_| 2);
}

#[test]
fn converged_lanes_meet_in_divergent_code() {
    // Each lane keeps what the vote gave in its own last iteration.
    let leave_in_turn = "again: activemask.b32 %r0; redux.sync.add.u32 %out, %lane, %r0;
        setp.lt.u32 %p0, %r1, %lane; add.u32 %r1, %r1, 1; @%p0 bra again;";
    check_unscheduled(40, leave_in_turn, |t| (t % 32..if t < 32 { 32 } else { 8 }).sum());
    let by_ballot = "again: add.u32 %r2, %lane, %r1; rem.u32 %r2, %r2, 3; setp.eq.u32 %p0, %r2, 0;
        vote.sync.ballot.b32 %r0, %p0, -1; @%p0 redux.sync.max.u32 %out, %lane, %r0;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 3; @%p1 bra again;";
    check_unscheduled(64, by_ballot, |t| [30, 31, 29][t as usize % 32 % 3]);
    let by_tiles = "and.b32 %r0, %lane, 24; shl.b32 %r1, 255, %r0; setp.eq.u32 %p0, %r0, 8; @%p0 bra other;
        shfl.sync.bfly.b32 %r2, %t, 7, 31, %r1; bra joined; other: redux.sync.min.u32 %r2, %t, %r1;
        joined: shfl.sync.bfly.b32 %out, %r2, 8, 31, -1;";
    check_unscheduled(64, by_tiles, |t| if t % 32 < 8 { t / 32 * 32 + 8 } else { t ^ 15 });
}

#[test]
fn trees_of_shuffles_give_what_their_steps_do() {
    let steps = |distances: &[u32], step: &str| -> String {
        let each = distances.iter().map(|distance| step.replace('#', &distance.to_string()));
        format!("mul.lo.u32 %r0, %t, %t; {}", each.collect::<String>())
    };
    let squares = |lanes: std::ops::Range<u32>| lanes.map(|t| t * t).sum::<u32>();
    let butterfly = "shfl.sync.bfly.b32 %r1, %r0, #, 31, -1; add.u32 %r0, %r0, %r1;";
    check(96, &(steps(&[1, 16, 2, 8, 4], butterfly) + "mov.u32 %out, %r0;"), |t| {
        squares(t & !31..(t | 31) + 1)
    });
    check(40, &(steps(&[4, 2, 1], butterfly) + "mov.u32 %out, %r0;"), |t| squares(t & !7..(t | 7) + 1));
    let down = steps(&[4, 2, 1], "shfl.sync.down.b32 %r1, %r0, #, 31, -1; add.u32 %r0, %r1, %r0;");
    for first in [0, 1] {
        let body = format!(
            "{down} and.b32 %r2, %t, 7; setp.ne.u32 %p0, %r2, {first}; @%p0 exit; mov.u32 %out, %r0;"
        );
        // Lane 25 would need a word from beyond its warp.
        let in_lane = |t: u32| if t % 32 == 25 { None } else { Some(squares(t..t + 8)) };
        let trial = Trial::new(&[&kernel("", &body)], 64, vec![0; 64]);
        let (words, _) = trial.agreed(&FORMS, &body).unwrap();
        assert!((first..64).step_by(8).all(|t| in_lane(t).is_none_or(|sum| sum == words[t as usize])));
    }
    let scan = "shfl.sync.up.b32 %r1|%p0, %r0, #, 0, -1; @%p0 add.u32 %r0, %r0, %r1;";
    check(64, &(steps(&[1, 2, 4, 8, 16], scan) + "mov.u32 %out, %r0;"), |t| squares(t & !31..t + 1));
    let by_tiles = "and.b32 %r0, %lane, 28; shl.b32 %r0, 15, %r0; setp.eq.u32 %p0, %lane, 6; @%p0 exit;
        redux.sync.and.b32 %out, %t, %r0;";
    check(64, by_tiles, |t| if t % 32 == 6 { 0 } else { t & !3 });
}

/// Of the last warp's four groups of 8 lanes, one is partial and two are absent.
#[test]
fn a_reduction_leaves_out_the_lanes_that_the_block_lacks() {
    check_unscheduled(43, "neg.s32 %r0, %t; redux.sync.max.s32 %out, %r0, -1;", |t| (t & !31).wrapping_neg());
    check_unscheduled(43, "redux.sync.add.u32 %out, %t, -1;", |t| if t < 32 { 0..32 } else { 32..43 }.sum());
}

#[test]
fn large_local_arrays_are_each_threads_own() {
    let body = ".local .u32 array[2048]; mov.u32 %r0, array; mad.lo.u32 %r1, %lane, 264, %r0;
        st.local.u32 [%r0+8188], %t; st.local.u32 [%r1], %t; bar.sync 0; shfl.sync.bfly.b32 %r2, %t, 1, 31, -1;
        ld.local.u32 %r3, [%r1]; ld.local.u32 %r4, [%r0+8188]; add.u32 %out, %r3, %r4; add.u32 %out, %out, %r2;";
    check(72, body, |t| 2 * t + (t ^ 1));
}

#[test]
fn lanes_that_exit_or_wait_at_a_barrier_are_not_waited_for() {
    let second_warp =
        "ld.global.u32 %r0, [%own]; add.u32 %r0, %r0, %t; setp.lt.u32 %p0, %r0, 32; @%p0 bra joined;
        shfl.sync.idx.b32 %r1, %t, 5, 31, -1; joined: bar.sync 0; shfl.sync.bfly.b32 %out, %r1, 1, 31, -1;";
    check_unscheduled(64, second_warp, |t| if t < 32 { 0 } else { 37 });
    let stores_and_exits = format!(
        "{NEIGHBOURS} and.b32 %r3, %t, 1; setp.ne.u32 %p0, %r3, 0; @%p0 exit;
        bar.warp.sync -1; ld.shared.u32 %out, [%r2];"
    );
    check_unscheduled(64, &stores_and_exits, |t| if t % 2 == 0 { t ^ 1 } else { 0 });
}

#[test]
fn exited_threads_follow_the_others_through_barriers() {
    let leave_in_turn = "setp.eq.u32 %p0, %t, 70; @%p0 bra done;
        again: bar.sync 0; add.u32 %out, %out, 5; setp.lt.u32 %p0, %out, %t; @%p0 bra again; done: add.u32 %out, %out, 1;";
    check_unscheduled(72, leave_in_turn, |t| if t == 70 { 1 } else { t.max(1).next_multiple_of(5) + 1 });
    // The only living thread changes the word that decides its way.
    let by_memory = "setp.ne.u32 %p0, %t, 33; @%p0 exit; st.shared.u32 [s], 3;
        again: bar.sync 0; ld.shared.u32 %r0, [s]; sub.u32 %r0, %r0, 1; st.shared.u32 [s], %r0; add.u32 %out, %out, 7;
        ld.shared.u32 %r0, [s]; setp.ne.u32 %p0, %r0, 0; @%p0 bra again; bar.sync 0;";
    check_unscheduled(64, by_memory, |t| if t == 33 { 21 } else { 0 });
    // The same for the lanes that pad a block, if it has any.
    let with_shuffle = "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [s], 3;
        again: bar.sync 0; ld.shared.u32 %r0, [s]; bar.sync 0; sub.u32 %r0, %r0, 1; @%p1 st.shared.u32 [s], %r0;
        shfl.sync.idx.b32 %r1, %r0, 0, 31, -1; add.u32 %out, %out, %r1; setp.ne.u32 %p0, %r0, 0; @%p0 bra again; bar.sync 0;";
    for threads in [1, 2, 9, 40, 64] {
        let mut trial =
            Trial::new(&[&kernel(".shared .u32 s[1];", with_shuffle)], threads, vec![0; threads as usize]);
        // lavapipe 22 runs a lone thread's loop only if the translator knows that it is alone.
        trial.options.block = (threads == 1).then_some([1; 3]);
        let translated = trial.module.translate("k", &trial.options).unwrap();
        assert_ne!(translated.description.thread_form, ThreadForm::Scheduled);
        let kernel = DEVICE.load_translated(vec![translated]).unwrap().kernel("k").unwrap();
        let (data, mut stream) = (DEVICE.allocate(4 * u64::from(threads)).unwrap(), DEVICE.stream().unwrap());
        stream.launch(&kernel, trial.shape, &[(&data).into()]).unwrap();
        assert_eq!(stream.read::<u32>(&data).unwrap(), vec![3; threads as usize]);
    }
}

/// `%r1` is the thread's word of `s`, which holds its index, and `%r2` is its neighbour's.
const NEIGHBOURS: &str =
    "mov.u32 %r0, s; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %t, 1; mad.lo.u32 %r2, %r2, 4, %r0;
    st.shared.u32 [%r1], %t;";

#[test]
fn converged_lanes_keep_their_shared_accesses_in_order() {
    let swap = "ld.shared.u32 %out, [%r2]; add.u32 %out, %out, 100; st.shared.u32 [%r1], %out;";
    let after_swaps = |t: u32, swaps: u32| (t ^ (swaps % 2)) + 100 * swaps;
    let in_half =
        format!("{NEIGHBOURS} setp.ge.u32 %p0, %lane, 16; @%p0 bra done; {swap} {swap} {swap} done:");
    check(64, &in_half, |t| if t % 32 < 16 { after_swaps(t, 3) } else { 0 });
    let in_loop = format!(
        "{NEIGHBOURS} shr.u32 %r3, %t, 2; again: {swap} setp.ne.u32 %p0, %r3, 0; sub.u32 %r3, %r3, 1; @%p0 bra again;"
    );
    check(72, &in_loop, |t| after_swaps(t, t / 4 + 1));
    // Lanes that leave the loop early read what the last to leave has written.
    check(64, &format!("{in_loop} or.b32 %r1, %r1, 124; ld.shared.u32 %out, [%r1];"), |t| {
        after_swaps(t | 31, (t | 31) / 4 + 1)
    });
    let after_exits =
        format!("{NEIGHBOURS} setp.ge.u32 %p0, %t, 50; @%p0 exit; {swap} bar.sync 0; {swap} {swap}");
    check(96, &after_exits, |t| if t < 50 { after_swaps(t, 3) } else { 0 });
    let across = "mov.u32 %r0, s; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %r1, 124;
        st.shared.u32 [%r1], 7; st.shared.u32 [%r2], %t; ld.shared.u32 %out, [%r1];";
    check(64, across, |t| t ^ 31);
}

#[test]
fn old_scheduled_kernels_may_count_on_warps_keeping_pace() {
    let body = "mov.u32 %r0, s; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %r1, 128;
        st.shared.u32 [%r1], %t; ld.shared.u32 %out, [%r2];";
    let text = kernel(".shared .u32 s[64];", body).replace("sm_90", "sm_60");
    let outcome = Trial::new(&[&text], 64, vec![0; 64]).agreed(&[ThreadForm::Scheduled], body);
    assert_eq!(outcome.unwrap().0, Vec::from_iter((0..64).map(|t| t ^ 32)));
}

#[test]
fn lanes_meet_again_whatever_the_order_of_the_text() {
    let rare_block_last = format!(
        "{NEIGHBOURS} and.b32 %r3, %t, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra rare;
        join: ld.shared.u32 %out, [%r2]; bra done; rare: st.shared.u32 [%r1], 500; bra join; done:"
    );
    check(32, &rare_block_last, |t| if t % 2 == 0 { 500 } else { t ^ 1 });
    // Even lanes go back early, and must wait for what the odd ones add.
    let two_latches = format!(
        "{NEIGHBOURS} and.b32 %r3, %t, 1; setp.eq.u32 %p0, %r3, 0;
        again: ld.shared.u32 %r4, [%r2]; add.u32 %out, %out, %r4; add.u32 %r5, %r5, 1;
        setp.eq.u32 %p1, %r5, 3; @%p1 bra done; @%p0 bra again; red.shared.add.u32 [%r1], 100; bra again; done:"
    );
    check(32, &two_latches, |t| 3 * (t ^ 1) + if t % 2 == 0 { 300 } else { 0 });
}

#[test]
fn threads_that_wait_for_each_other_get_a_report() {
    for body in [
        "mov.u32 %r0, %warpid; barrier.sync %r0;",
        "bar.sync 1, 96;",
        "setp.eq.u32 %p0, %lane, 0; @%p0 barrier.sync 0; bar.warp.sync -1;",
    ] {
        let trial = Trial::new(&[&kernel("", body)], 64, vec![0; 64]);
        for outcome in [trial.interpret(), trial.run(ThreadForm::Direct)] {
            assert!(outcome.unwrap_err().contains("wait for each other"), "{body}");
        }
    }
}

/// The code for subgroups of 32 and 64, with warps as wide as the device's subgroups and half as wide.
#[test]
fn narrow_warps_run_directly_on_subgroups() {
    let size = DEVICE.target().subgroup_size.expect("the device has full subgroups").min(32);
    let body = "rem.u32 %r0, %t, 7; setp.eq.u32 %p0, %r0, 6; @%p0 exit;
        mul.lo.u32 %r1, %t, %t; redux.sync.add.u32 %r2, %r1, -1; setp.lt.u32 %p1, %r0, 3; vote.sync.ballot.b32 %r3, %p1, -1;
        match.any.sync.b32 %r4, %r3, -1; bfind.u32 %r5, %r4; shfl.sync.idx.b32 %r6, %r1, %r5, 31, -1;
        mad.lo.u32 %r7, %t, 4, s; st.shared.u32 [%r7], %r2; bar.sync 0; ld.shared.u32 %r8, [s];
        mov.u32 %r9, %warpid; and.b32 %r9, %r9, 1; setp.eq.u32 %p2, %r9, 0; @%p2 redux.sync.max.u32 %r8, %t, -1;
        mad.lo.u32 %out, %r2, 31, %r3; mad.lo.u32 %out, %out, 31, %r6; mad.lo.u32 %out, %out, 31, %r8;";
    for (width, threads) in [(size, 64), (size, 45), (size / 2, 64), (size / 2, 45)] {
        let mut trial = Trial::new(&[&kernel(".shared .u32 s[64];", body)], threads, vec![0; 64]);
        (trial.options.warp_size, trial.options.block) = (Some(width), Some([threads, 1, 1]));
        let description = trial.module.translate("k", &trial.options).unwrap().description;
        assert!(
            description.thread_form == ThreadForm::Direct && description.subgroups.is_some(),
            "{}",
            description.thread_form_reason
        );
        trial.agreed(&[ThreadForm::Direct, ThreadForm::Scheduled], &format!("{width} of {threads}")).unwrap();
    }
}

/// lavapipe 22 takes a block's fence for a barrier, at which the other warps would never arrive.
#[test]
fn warps_may_fence_different_numbers_of_times() {
    for fence in
        ["membar.cta;", "atom.acq_rel.cta.shared.add.u32 %r1, [s], 0;", "ld.acquire.cta.shared.u32 %r1, [s];"]
    {
        let body = format!(
            "shr.u32 %r0, %t, 5; again: {fence} add.u32 %out, %out, 1; setp.le.u32 %p0, %out, %r0; @%p0 bra again;
             bar.sync 0;"
        );
        let trial = Trial::new(&[&kernel(".shared .u32 s[1];", &body)], 96, vec![0; 96]);
        trial.agreed(&FORMS, fence).unwrap();
    }
}
