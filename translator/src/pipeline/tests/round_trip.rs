//! The IR's text reads back as the function that it was printed from, after every pass.

use std::path::Path;

use crate::analysis::Cfg;
use crate::description::ThreadForm;
use crate::ir::{self, Function, Op, Type};
use crate::pipeline::pass::Pass;
use crate::pipeline::runner::Outcome;
use crate::pipeline::translate_observed;
use crate::{Math, Module, Options, Target};

/// Cases of `tests/cases`, each with a profile and the form that it is asked to take.
const SAMPLE: &[(&str, &str, Option<ThreadForm>)] = &[
    ("flow/struct_calls", "portable", None),
    ("core/matmul_tiled", "minimal", None),
    ("hopper/bulk_copy", "minimal", Some(ThreadForm::Scheduled)),
    ("blackwell/matmul_f16", "nvidia", None),
    ("hopper/cluster_exchange", "portable", None),
    ("hopper/matmul_f16", "nvk", None),
    ("modern/mma_int8", "portable", None),
    ("modern/mma_ldmatrix", "nvk", None),
    ("modern/wmma_shared", "rdna3", None),
    ("threads/lockstep", "portable", None),
    ("warp/match_redux", "nvidia", None),
    ("warp/named_barriers", "portable", None),
    ("warp/softmax_rows", "adreno", None),
    ("warp/spin_lock", "portable", None),
    ("warp/volatile_reduce", "nvidia", Some(ThreadForm::Scheduled)),
];

/// Both come from the text alone, so comparing texts would miss two operations that were spelled alike.
fn operations(f: &Function) -> Vec<(Op, Type)> {
    let order = Cfg::new(f).order;
    f.code_of(&order).chain(f.uses_in(&order)).map(|value| (f.op(value), f.ty(value))).collect()
}

#[test]
fn the_text_reads_back_after_every_pass() {
    let mut seen = Vec::new();
    for &(case, profile, thread_form) in SAMPLE {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases").join(case).join("kernel.ptx");
        let module = Module::parse(case, &std::fs::read_to_string(path).unwrap()).unwrap();
        let target = Target::profile(profile).unwrap();
        let math = if profile == "portable" { Math::Exact } else { Math::Fast };
        let options = Options { target, math, thread_form, ..Options::default() };
        let mut check = |pass: Pass, outcome: Outcome| {
            let Outcome::Done(function) = outcome else { return };
            let place = format!("{case} after `{}`", pass.name());
            let text = function.to_string();
            let read = ir::text::read(&text).unwrap_or_else(|error| panic!("{place}: {error}")).function;
            assert!(read.to_string() == text, "{place} prints differently once it has been read");
            assert!(operations(&read) == operations(function), "{place} reads as other operations");
            seen.push(pass);
        };
        for name in module.kernel_names() {
            assert!(
                translate_observed(&module, module.ptx.kernel(name).unwrap(), &options, &mut check).is_ok()
            );
        }
    }
    let missed: Vec<_> =
        Pass::ALL.iter().filter(|pass| !seen.contains(pass)).map(|pass| pass.name()).collect();
    assert!(missed.is_empty(), "no case of the sample comes to {missed:?}");
}
