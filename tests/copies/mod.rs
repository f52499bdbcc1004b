//! Bulk copies and the mbarriers that count their bytes, on the device and on the interpreter.

mod checking;
mod forms;
mod launch_files;
mod tensors;

use ptxvk_translator::description::ThreadForm;

use crate::support::both::{FORMS, Trial, kernel};

const THREADS: u32 = 64;
const DECLARATIONS: &str = ".shared .align 1024 .b8 tile[4096]; .shared .align 8 .b64 full;";

/// `%p0` holds in the thread that issues copies, and `full` expects one arrival.
const SETUP: &str = "mov.u32 %out, 0; setp.eq.u32 %p0, %t, 37; @%p0 mbarrier.init.shared.b64 [full], 1;
    fence.proxy.async; bar.sync 0;";
const LOAD: &str = "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes";
const AWAIT: &str = "{ again: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra again; }";
const DRAIN: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0;";

fn module(body: &str) -> String {
    let text = kernel(DECLARATIONS, &format!("{SETUP}\n{body}"));
    text.replace(".version 8.3\n.target sm_90", ".version 8.8\n.target sm_100a")
}

/// The threads' own words come first, and the kernel finds `rest` at `%data+256`.
fn trial(body: &str, rest: &[u32]) -> Trial {
    Trial::new(&[&module(body)], THREADS, [&[0; THREADS as usize], rest].concat())
}

/// Loads the first half of `rest` into the tile, and runs `copy` with `%d0` at the second. Gives what is there afterwards.
#[track_caller]
fn after_store(copy: &str, rest: &[u32]) -> Vec<u32> {
    let bytes = 2 * rest.len();
    let body = format!(
        "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], {bytes}; @%p0 {LOAD} [tile], [%data+256], {bytes}, [full];
        {AWAIT} add.u64 %d0, %data, {}; @%p0 {copy}; {DRAIN}",
        256 + bytes
    );
    let (mut words, _) = trial(&body, rest).agreed(&[ThreadForm::Direct], copy).unwrap();
    words.split_off(THREADS as usize + rest.len() / 2)
}

#[test]
fn a_phase_waits_for_its_bytes_whether_they_come_early_or_late() {
    let body = format!(
        "@%p0 {LOAD} [tile], [%data+256], 1040, [full];
        @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 1072;
        bar.sync 0; mbarrier.test_wait.parity.shared.b64 %p2, [full], 0; bar.sync 0;
        setp.eq.u32 %p3, %t, 1; @%p3 {LOAD} [tile+1040], [%data+1296], 16, [full];
        setp.eq.u32 %p3, %t, 2; @%p3 mbarrier.complete_tx.shared.b64 [full], 16;
        {AWAIT} mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 16, %r0; ld.shared.u32 %out, [%r0+44]; @%p2 mov.u32 %out, 0;"
    );
    let source: Vec<_> = (1000..1264).collect();
    let (words, _) = trial(&body, &source).agreed(&FORMS, "bytes").unwrap();
    assert_eq!(words[..64], (0..64).map(|thread| 1011 + 4 * thread).collect::<Vec<_>>());
}

#[test]
fn lanes_that_issue_copies_together_each_make_their_own() {
    let body = format!(
        "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 240; setp.lt.u32 %p2, %t, 3;
        mov.u32 %r0, tile; mad.lo.u32 %r1, %t, -80, %r0; mad.wide.u32 %d0, %t, 80, %data;
        @%p2 {LOAD} [%r1+160], [%d0+256], 80, [full];
        {AWAIT} rem.u32 %r1, %t, 60; mad.lo.u32 %r1, %r1, 4, %r0; ld.shared.u32 %out, [%r1];"
    );
    let (words, _) = trial(&body, &(0..60).collect::<Vec<_>>()).agreed(&FORMS, "three copies").unwrap();
    assert_eq!(words[..60], (40..60).chain(20..40).chain(0..20).collect::<Vec<_>>());
}

#[test]
fn a_mask_leaves_out_bytes_of_each_chunk() {
    let copy = "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%d0], [tile], 32, 0x80f5";
    let chunk = [0x0033_0011, 0x4433_2211, 0, 0x4400_0000];
    assert_eq!(after_store(copy, &[[0x4433_2211; 8], [0; 8]].concat()), [chunk, chunk].concat());
}

#[test]
fn reductions_join_each_element() {
    const MINUS_ONE: u32 = u32::MAX;
    for (operation, source, before, after) in [
        ("add.u64", [MINUS_ONE, 0, 1, 1], [1, 1, 2, 2], [0, 2, 3, 3]),
        ("min.s32", [MINUS_ONE, 5, 0, 9], [0, 6, MINUS_ONE, 7], [MINUS_ONE, 5, MINUS_ONE, 7]),
        ("inc.u32", [3, 3, 3, 0], [2, 3, 4, 0], [3, 0, 0, 0]),
        // Subnormals are kept, which `red` would flush.
        ("add.f32", [1, 2, 0x3f80_0000, 0], [1, 0x8000_0001, 0x3f80_0000, 7], [2, 1, 0x4000_0000, 7]),
        ("add.noftz.f16", [0x3c00_0001, 0, 0, 0], [0x3c00_0002, 1, 0, 0], [0x4000_0003, 1, 0, 0]),
        ("max.bf16", [0x3f80_c000, 0, 0, 0], [0x4000_bf80, 0, 0, 0], [0x4000_bf80, 0, 0, 0]),
    ] {
        let copy =
            format!("cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation} [%d0], [tile], 16");
        assert_eq!(after_store(&copy, &[source, before].concat()), after, "{operation}");
    }
}

/// The other threads wait for the copy, and must not do so for ever.
#[test]
fn a_copy_that_breaks_a_rule_is_a_fault() {
    let tensor = "cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes";
    for (copy, reason) in [
        (format!("{LOAD} [tile], [%data+264], 16, [full]"), "the address of the source"),
        (format!("{LOAD} [tile], [%data+256], %t, [full]"), "the size"),
        (format!("{tensor} [tile], [%d0, {{0}}], [full]"), "a box's size"),
    ] {
        let body = format!(
            "add.u64 %d0, %data, 256; @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 16; @%p0 {copy}; {AWAIT}"
        );
        let trial = trial(&body, &[0; 32]);
        let explained = trial.interpret().unwrap_err();
        assert!(explained.contains(reason), "{explained}");
        for form in [ThreadForm::Direct, ThreadForm::Scheduled] {
            let fault = trial.run(form).unwrap_err();
            assert!(fault.contains("thread [37, 0, 0]") && fault.contains("a bulk copy"), "{fault}");
        }
    }
}

#[test]
fn a_commit_without_a_state_space_takes_a_generic_address_or_a_shared_one() {
    for (address, register) in
        [("cvta.shared.u64 %d0, full", "%d0"), ("mov.u64 %d0, full", "%d0"), ("mov.u32 %r0, full", "%r0")]
    {
        let body = format!(
            "{address}; @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [{register}]; {AWAIT} mov.u32 %out, 1;"
        );
        let (words, _) = trial(&body, &[]).agreed(&[ThreadForm::Direct], address).unwrap();
        assert_eq!(words, [1; THREADS as usize]);
    }
}

#[test]
fn a_block_that_waits_for_bytes_that_never_come_is_a_deadlock() {
    let body = format!("@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], 16; {AWAIT}");
    let fault = trial(&body, &[]).run(ThreadForm::Direct).unwrap_err();
    assert!(fault.contains("wait"), "{fault}");
}

#[test]
fn dynamic_shared_memory_starts_where_a_swizzle_does() {
    let body = "mov.u32 %out, dynamic; setp.eq.u32 %p2, %t, 99;
        @%p2 cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%data, {0}], [dynamic];";
    let text =
        module(body).replace(DECLARATIONS, ".shared .b64 full; .extern .shared .align 16 .b8 dynamic[];");
    let mut trial = Trial::new(&[&text], THREADS, vec![0; THREADS as usize]);
    trial.shape.shared_bytes = 16;
    assert_eq!(trial.agreed(&[ThreadForm::Direct], "alignment").unwrap().0[0], 1024);
}
