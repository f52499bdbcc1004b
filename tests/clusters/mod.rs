//! Clusters, on the device and on the interpreter.

mod checking;
pub mod generated;
mod signals;

use ptxvk_reference::Interpreter;
use ptxvk_runtime::Shape;
use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Module, Options};

use crate::matrices::generated::seeds;
use crate::support::both::{DEVICE, Trial};
use crate::support::folder::Folder;
use crate::support::validate;

/// Of the shared array `words`.
const WORDS: u32 = 96;

const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// A module whose kernel has a word of its data for each thread, cluster after cluster and rank after rank. That is
/// `%out` before and after the body. `%words` are the cluster's, and `%mine` is the thread's word of shared memory.
fn kernel(directives: &str, body: &str) -> String {
    format!(
        ".version 8.6\n.target sm_90\n.address_size 64
        .extern .shared .align 4 .b32 dynamic[]; .global .align 128 .b8 map[128];
        .visible .entry k(.param .u64 data) {directives} {{
            .shared .align 128 .b32 words[{WORDS}]; .shared .align 128 .b32 inbox[{WORDS}];
            .shared .b32 total; .shared .b64 gate;
            .reg .pred %first, %p<4>; .reg .b64 %words, %own, %d<4>;
            .reg .b32 %t, %threads, %rank, %blocks, %mine, %peer, %partner, %partners, %theirs, %out, %r<8>;
            mad.lo.u32 %t, %tid.z, %ntid.y, %tid.y; mad.lo.u32 %t, %t, %ntid.x, %tid.x; setp.eq.u32 %first, %t, 0;
            mul.lo.u32 %threads, %ntid.x, %ntid.y; mul.lo.u32 %threads, %threads, %ntid.z;
            mov.u32 %rank, %cluster_ctarank; mov.u32 %blocks, %cluster_nctarank;
            mad.lo.u32 %r0, %clusterid.z, %nclusterid.y, %clusterid.y; mad.lo.u32 %r0, %r0, %nclusterid.x, %clusterid.x;
            mul.lo.u32 %r0, %r0, %blocks; mul.lo.u32 %r0, %r0, %threads;
            ld.param.u64 %words, [data]; mad.wide.u32 %words, %r0, 4, %words;
            mad.lo.u32 %r0, %rank, %threads, %t; mad.wide.u32 %own, %r0, 4, %words; ld.global.u32 %out, [%own];
            mov.u32 %mine, words; mad.lo.u32 %mine, %t, 4, %mine;
            {body}
            st.global.u32 [%own], %out;
            {SYNC}
        }}"
    )
}

fn trial(directives: &str, body: &str, shape: Shape) -> Trial {
    let threads = shape.grid.iter().chain(&shape.block).product::<u32>();
    Trial { shape, ..Trial::new(&[&kernel(directives, body)], 1, vec![0; threads as usize]) }
}

/// On the interpreter, and in the form that the device chooses.
#[track_caller]
fn agreed(trial: &Trial) -> Vec<u32> {
    trial.agreed(&[ThreadForm::Direct], "").unwrap().0
}

/// The message with which the device refuses a launch.
fn refusal(trial: &Trial) -> String {
    let kernel = DEVICE.load(trial.module.clone(), DEVICE.options()).unwrap().kernel("k");
    kernel.and_then(|kernel| kernel.prepare(trial.shape)).unwrap_err().to_string()
}

/// `PTXVK_SEEDS` asks for more.
#[test]
fn generated_kernels_agree_with_their_simulation() {
    for seed in seeds(7) {
        let (mut trial, expected, name) = generated::trial(seed);
        if seed % 4 == 3 {
            // Shared memory is then in scratch.
            trial.options.target.shared_bytes = 1024;
        }
        let form = [ThreadForm::Packed, ThreadForm::Direct, ThreadForm::Scheduled][seed as usize % 3];
        assert!(trial.agreed(&[form], &name).unwrap().0 == expected, "{name}");
    }
}

#[test]
fn generated_kernels_raise_no_alarm_in_either_order() {
    for seed in seeds(28) {
        let (trial, expected, name) = generated::trial(seed);
        let mut machine = Interpreter::new(64);
        machine.checker = Some(Box::default());
        machine.is_reversed = seed % 2 == 1;
        assert!(trial.interpret_on(&mut machine).unwrap().0 == expected, "{name}");
        let findings = machine.checker.unwrap().into_findings();
        assert!(findings.is_empty(), "{} at {}: {name}", findings[0].message, findings[0].places[0].0);
    }
}

#[test]
fn registers_tell_a_block_its_place() {
    let digits =
        ["%ctaid.x", "%ctaid.y", "%ctaid.z", "%cluster_ctaid.x", "%cluster_ctaid.y", "%cluster_ctaid.z"];
    let digits = digits.into_iter().chain(["%nctaid.x", "%cluster_nctaid.y", "%r1"]);
    let body: String = digits.map(|digit| format!("mad.lo.u32 %out, %out, 10, {digit};")).collect();
    let body = format!("mov.pred %p0, %is_explicit_cluster; selp.u32 %r1, 1, 0, %p0; {body}");
    let mut expected = Vec::new();
    for [first_x, first_z] in [[0, 0], [2, 0], [0, 2], [2, 2]] {
        for rank in 0..12 {
            let [x, y, z] = [rank % 2, rank / 2 % 3, rank / 6];
            let digits = [first_x + x, y, first_z + z, x, y, z, 4, 3, 1];
            expected.extend([digits.into_iter().fold(0, |number, digit| 10 * number + digit); 3]);
        }
    }
    let shape = Shape::new([4, 3, 4], [3, 1, 1]);
    assert_eq!(agreed(&trial("", &body, shape.with_cluster([2, 3, 2]))), expected);
    assert_eq!(agreed(&trial(".reqnctapercluster 2, 3, 2", &format!("{SYNC} {body}"), shape)), expected);
    let mut of_clusters = trial(".reqntid 3 .reqnctapercluster 2, 3, 2 .blocksareclusters", &body, shape);
    of_clusters.shape.grid = [2, 1, 2];
    assert_eq!(agreed(&of_clusters), expected);
    assert_eq!(agreed(&trial("", &body, Shape::linear(2, 1))), [210, 100_000_210]);
}

#[test]
fn addresses_tell_whose_they_are() {
    let digit =
        |test: &str| format!("{test} %p0, %d1; selp.u32 %r1, 1, 0, %p0; mad.lo.u32 %out, %out, 10, %r1;");
    let spaces = ["shared::cta", "shared::cluster", "global", "local"]
        .map(|space| digit(&format!("isspacep.{space}")));
    let body = format!(
        "cvta.shared.u64 %d0, total; mapa.u64 %d1, %d0, 1; getctarank.u64 %out, %d0; {}
        cvta.to.shared::cluster.u64 %d2, %d1; getctarank.shared::cluster.u64 %r1, %d2; mad.lo.u32 %out, %out, 10, %r1;
        setp.eq.u64 %p0, %d0, %d1; selp.u32 %r1, 1, 0, %p0; mad.lo.u32 %out, %out, 10, %r1;",
        spaces.concat()
    );
    assert_eq!(agreed(&trial(".reqnctapercluster 3", &body, Shape::linear(3, 1))), [10010, 1110011, 2010010]);
}

#[test]
fn a_block_may_wait_for_another_of_its_cluster_through_global_memory() {
    // The first block waits for the second.
    let body = "setp.eq.u32 %p0, %rank, 1; @%p0 mov.u32 %out, 7; @%p0 st.release.cluster.global.u32 [%own], %out;
        again: ld.acquire.cluster.global.u32 %r0, [%words+4]; setp.eq.u32 %p1, %r0, 0; @%p1 bra again; @%p0 ret;
        add.u32 %out, %r0, 1;";
    assert_eq!(agreed(&trial(".reqnctapercluster 2", body, Shape::linear(4, 1))), [8, 7, 8, 7]);
}

#[test]
fn a_fault_names_the_block_and_the_thread_within_the_cluster() {
    let body = format!("{SYNC} setp.eq.u32 %p0, %ctaid.y, 3; setp.eq.and.u32 %p0, %t, 34, %p0; @%p0 trap;");
    let trial = trial(".reqnctapercluster 1, 2", &body, Shape::new([1, 4, 1], [40, 1, 1]));
    let message = trial.agreed(&[ThreadForm::Direct], "").unwrap_err();
    assert!(message.contains("thread [34, 0, 0] of block [0, 3, 0]"), "{message}");
}

#[test]
fn only_blocks_that_interact_must_fit_one_workgroup() {
    let shape = Shape::linear(8, 512).with_cluster([4, 1, 1]);
    let apart = trial("", "mov.u32 %out, %rank;", shape);
    assert!(agreed(&apart).chunks(512).enumerate().all(|(block, words)| words == [block as u32 % 4; 512]));
    let message = refusal(&trial("", SYNC, shape));
    assert!(
        message.contains("one workgroup of 1024 threads, and 4 blocks of 512 threads take 2048"),
        "{message}"
    );
}

#[test]
fn a_closing_barrier_costs_nothing() {
    let text = kernel(".reqnctapercluster 2", "");
    let [with, without] = [text.clone(), text.replace(SYNC, "")]
        .map(|text| Module::parse("k.ptx", &text).unwrap().translate("k", &Options::default()).unwrap());
    assert!(with.spirv == without.spirv && with.description.format == 1);
}

#[test]
fn a_launch_must_have_clusters_that_its_kernel_allows() {
    let four = Shape::linear(4, 1);
    for (directives, shape, cause) in [
        (".explicitcluster", four, "gives no size of cluster"),
        (".reqnctapercluster 2", four.with_cluster([4, 1, 1]), "fixed at [2, 1, 1]"),
        (".maxclusterrank 2", four.with_cluster([4, 1, 1]), "1 to 2 blocks"),
        ("", four.with_cluster([3, 1, 1]), "whole clusters"),
        ("", four.with_cluster([2, 0, 1]), "1 to 16 blocks"),
        ("", Shape::linear(32, 1).with_cluster([32, 1, 1]), "1 to 16 blocks"),
    ] {
        let trial = trial(directives, "", shape);
        for message in [refusal(&trial), trial.interpret().unwrap_err()] {
            assert!(message.contains(cause), "{message}");
        }
    }
}

#[test]
fn a_stored_module_runs_with_the_clusters_that_it_was_translated_for() {
    let (trial, expected, _) = generated::trial(1);
    let mut options = Options::default();
    options.cluster = trial.shape.cluster;
    let mut stored = trial.module.translate("k", &options).unwrap();
    validate(&stored.spirv);
    stored.description =
        ptxvk_translator::description::Description::from_json(&stored.description.to_json()).unwrap();
    assert_eq!(stored.description.format, 2);

    let kernel = DEVICE.load_translated(vec![stored]).unwrap().kernel("k").unwrap();
    let data = DEVICE.allocate(4 * expected.len() as u64).unwrap();
    let mut stream = DEVICE.stream().unwrap();
    stream.write(&data, &trial.data).unwrap();
    stream.launch(&kernel, trial.shape, &[(&data).into()]).unwrap();
    assert!(stream.read::<u32>(&data).unwrap() == expected);
    let message = kernel.prepare(trial.shape.with_cluster([2, 1, 1])).unwrap_err().to_string();
    assert!(message.contains("translated for clusters of [2, 2, 1]"), "{message}");
}

#[test]
fn the_command_and_launch_files_give_clusters() {
    let folder = Folder::with("");
    folder.write("k.ptx", kernel(".explicitcluster", "mov.u32 %out, %rank;"));
    folder.write(
        "launch.toml",
        "module = 'k.ptx'\nbuffers.data = { type = 'u32', expect = [0, 1, 2, 0, 1, 2] }\n\
         launch = [{ kernel = 'k', grid = [6], block = [1], cluster = [3], args = ['data'] }]",
    );
    folder.report("run launch.toml --device reference", 0);
    folder.fails(
        "run k.ptx --device reference --grid 6 --block 1 --cluster 4 data=u32:6",
        2,
        "whole clusters",
    );
    folder.report("translate k.ptx -o out --cluster 1,3", 0);
    let description: serde_json::Value = serde_json::from_slice(&folder.read("out/k.json")).unwrap();
    assert_eq!(description["clusters"]["size"], serde_json::json!([1, 3, 1]));
}
