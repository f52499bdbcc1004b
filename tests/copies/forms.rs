//! Rare forms of the instructions of sm_90 and later: each is translated, refused by name, or invalid.

use ptxvk_translator::DiagnosticKind::{self, Invalid, Unsupported};
use ptxvk_translator::description::ThreadForm;
use ptxvk_translator::{Module, Options};

use super::{THREADS, module, trial};

fn first_error(instruction: &str) -> Option<(DiagnosticKind, String)> {
    let text = module(instruction).replace(".version 8.8\n.target sm_100a", ".version 9.4\n.target sm_107a");
    let translated =
        Module::parse("k.ptx", &text).and_then(|module| module.translate("k", &Options::default()));
    translated.err().map(|error| (error.diagnostics[0].kind, error.diagnostics[0].message.clone()))
}

#[test]
fn advice_and_weaker_promises_are_translated() {
    for instruction in [
        "applypriority.async.bulk.global.bulk_group.L2::evict_normal [%data], 128;",
        "applypriority.async.bulk.tensor.2d.global.bulk_group.tile.L2::evict_normal [%data, {%t, 0}];",
        "tcgen05.commit.cta_group::1.mbarrier::arrive::one.sync_restrict::shared::read::mma::a.b64 [full];",
        "tcgen05.mma.cta_group::1.kind::f16.collector::a::fill.collector::b::use [%t], %own, %own, 0x08020010, %p0;",
    ] {
        assert_eq!(first_error(instruction), None, "{instruction}");
    }
}

#[test]
fn others_are_refused_by_name_or_invalid() {
    let signalled = "mbarrier::complete_tx::bytes [tile], [tile+16], 16, [full];";
    for (instruction, kind, cause) in [
        ("mbarrier.check_layout.layout::v0.shared::cta.b64 %p1, [full];", Unsupported, "check_layout"),
        (
            "tcgen05.mma.cta_group::1.kind::f8f6f4.decompress::lut::b [%t], %own, %own, [%t], %t, %p0;",
            Unsupported,
            "decompresses",
        ),
        ("mbarrier.init.shared::cluster.b64 [full], 1;", Invalid, "`.shared::cluster`"),
        ("mbarrier.try_wait.parity.shared::cluster.b64 %p1, [full], 0;", Invalid, "`.shared::cluster`"),
        ("mbarrier.arrive.noComplete.shared.b64 %d0, [full];", Invalid, "too few operands"),
        ("mbarrier.arrive.shared.multicast::cluster::32b.b64 _, [full], 1;", Invalid, "`.multicast"),
        ("cp.async.bulk.global.shared::cluster.bulk_group [%data], [tile], 16;", Invalid, "there is no copy"),
        (&format!("cp.async.bulk.shared::cta.shared::cluster.{signalled}"), Invalid, "there is no copy"),
        ("red.async.release.gpu.global.min.u32 [%data], 1;", Invalid, "`.min`"),
    ] {
        let (found, message) = first_error(instruction).expect(instruction);
        assert!(found == kind && message.contains(cause), "{instruction}: {message}");
    }
}

#[test]
fn a_releasing_sum_may_be_of_signed_double_words() {
    let trial = trial("red.async.mmio.release.sys.global.add.s64 [%data+256], -1;", &[0, 1]);
    let (words, _) = trial.agreed(&[ThreadForm::Direct], "sum").unwrap();
    assert_eq!(words[THREADS as usize..], [THREADS.wrapping_neg(), 0]);
}
