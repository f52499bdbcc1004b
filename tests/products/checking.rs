//! `check` finds what is used before its product was awaited, in generated kernels and in Triton's pipelines.

use std::fs;

use ptxvk_reference::check::Kind;

use super::{Generated, tensor_memory, warpgroup};
use crate::support::folder::Folder;
use crate::support::tests_folder;

/// The findings once `sound` has become `faulty`.
fn findings(mut generated: Generated, sound: &str, faulty: &str) -> Vec<Kind> {
    assert!(generated.body.contains(sound));
    generated.body = generated.body.replace(sound, faulty);
    let (mut kinds, _) = generated.checked();
    kinds.dedup();
    kinds
}

/// In the tile's B, which is awaited only afterwards.
fn overwrite_before(wait: &str) -> String {
    format!("st.shared.u32 [%origin+{}], 7; {wait}", super::B_START)
}

#[test]
fn a_warpgroups_sums_and_factors_are_in_flight_until_its_wait() {
    use warpgroup::{WAIT, generate};
    assert_eq!(findings(generate(0), WAIT, &WAIT.replace('0', "1")), [Kind::NotAwaited]);
    assert_eq!(findings(generate(0), "wgmma.commit_group.sync.aligned;", ""), [Kind::NotAwaited]);
    assert_eq!(
        findings(generate(0), WAIT, &format!("bar.sync 0; @%first {}", overwrite_before(WAIT))),
        [Kind::OverwrittenEarly]
    );
    // A move takes the product's place.
    let moved = "mov.b32 %r0, %v0; mov.b32 %v0, 0;";
    assert_eq!(findings(generate(0), WAIT, &format!("{moved} {WAIT} add.u32 %v0, %r0, 0;")), []);
    assert_eq!(
        findings(generate(0), WAIT, &format!("{moved} add.u32 %v0, %r0, 0; {WAIT}")),
        [Kind::NotAwaited]
    );
}

#[test]
fn tensor_memory_and_factors_are_in_flight_until_the_commits_phase() {
    use tensor_memory::{WAIT, WAIT_FOR_STORES, generate};
    let sync = "barrier.cluster.arrive; barrier.cluster.wait;";
    for seed in [0, 7, 14] {
        assert!(findings(generate(seed), WAIT, sync).contains(&Kind::NotAwaited));
        assert!(findings(generate(seed), WAIT_FOR_STORES, "").contains(&Kind::OverwrittenEarly));
        let early = format!("{sync} @%first {}", overwrite_before(WAIT));
        assert_eq!(findings(generate(seed), WAIT, &early), [Kind::OverwrittenEarly]);
    }
}

/// The kinds that `check` reports for a case, with each `sound` in its text changed to `faulty`.
fn kinds_in_case(name: &str, sound: &str, faulty: &str) -> Vec<String> {
    let folder = Folder::with("");
    for file in fs::read_dir(tests_folder().join("cases").join(name)).unwrap().map(Result::unwrap) {
        folder.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    let text = String::from_utf8(folder.read("kernel.ptx")).unwrap();
    assert!(text.contains(sound), "{name} has no `{sound}`");
    folder.write("kernel.ptx", text.replace(sound, faulty));
    let report = folder.report("check launch.toml", i32::from(sound != faulty));
    let findings = report["cases"][0]["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn faulty_twins_of_pipelines_are_reported() {
    let by_parity = "@!complete bra.uni waitLoop;";
    for (name, sound, faulty, kind) in [
        ("hopper/matmul_f16", "cp.async.wait_group 2", "cp.async.wait_group 4", "not_awaited"),
        ("hopper/matmul_f16", "wait_group.sync.aligned 0", "wait_group.sync.aligned 1", "not_awaited"),
        ("hopper/tma_matmul", "wgmma.commit_group.sync.aligned;", "", "overwritten_early"),
        ("hopper/tma_matmul", "fence.proxy.async.shared::cta;", "", "missing_proxy_fence"),
        ("hopper/warp_specialised", by_parity, "", "not_awaited"),
        (
            "blackwell/matmul_f16",
            "mbarrier.try_wait.parity.shared::cta.b64 complete,",
            "mov.pred complete, 1; //",
            "not_awaited",
        ),
    ] {
        let kinds = kinds_in_case(name, sound, faulty);
        assert!(kinds.iter().any(|found| found == kind), "{name} without `{sound}`: {kinds:?}");
    }
}

#[test]
fn sound_pipelines_are_not() {
    for name in ["hopper/matmul_f16", "hopper/tma_matmul", "hopper/warp_specialised", "blackwell/matmul_f16"]
    {
        assert_eq!(kinds_in_case(name, "ret;", "ret;"), [""; 0], "{name}");
    }
}
