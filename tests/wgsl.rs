//! What `--emit wgsl` writes means what the module does.

use std::fs;

use naga::back::pipeline_constants::process_overrides;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::support::folder::Folder;
use crate::support::{ptxvk, succeed, tests_folder};

/// Each with its block. They have signed arithmetic, comparisons of NaNs, routines on pairs, compare-exchanges, gaps among the
/// push constants, folded blocks and scheduled threads.
const CASES: [(&str, &str); 8] = [
    ("core/matmul_tiled", "16,16"),
    ("math/conversions", "64"),
    ("math/integer_intrinsics", "96"),
    ("math/pitfalls", "2"),
    ("grammar/atom_noftz_f32", "4"),
    ("flow/generic_pointers", "48"),
    ("memory/subword_stores", "100"),
    ("warp/divergent_warp_ops", "160"),
];

/// As a host on naga would compile it, for a fixed block.
fn to_spirv(wgsl: &str) -> Vec<u32> {
    let module =
        naga::front::wgsl::parse_str(wgsl).unwrap_or_else(|error| panic!("{}", error.emit_to_string(wgsl)));
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES);
    let facts = validator.validate(&module).unwrap();
    let (module, facts) = process_overrides(&module, &facts, None, &Default::default()).unwrap();
    let options = naga::back::spv::Options { lang_version: (1, 3), ..Default::default() };
    naga::back::spv::write_vec(&module, &facts, &options, None).unwrap()
}

#[test]
fn cases_give_their_results_by_way_of_wgsl() {
    for (case, block) in CASES {
        let (case, folder) = (tests_folder().join("cases").join(case), Folder::with(""));
        let mut translate =
            folder.command(&format!("translate -o out --target minimal --emit wgsl --block {block}"));
        succeed(translate.arg(case.join("kernel.ptx")));
        for name in folder.list("out").iter().filter(|name| name.ends_with(".wgsl")) {
            let path = folder.path("out").join(name);
            let spirv = to_spirv(&fs::read_to_string(&path).unwrap());
            fs::write(path.with_extension("spv"), bytemuck::cast_slice(&spirv)).unwrap();
        }
        succeed(ptxvk().arg("run").arg(case.join("launch.toml")).arg("--stored").arg(folder.path("out")));
    }
}

#[test]
fn wgsl_is_the_same_whatever_the_device() {
    let folder = Folder::with(
        ".global .u32 word; .entry k() {
            .reg .b32 %t; mov.u32 %t, %tid.x; shfl.sync.bfly.b32 %t, %t, 1, 31, -1; st.global.u32 [word], %t;
        }",
    );
    let translate = |flags| {
        let line = format!("translate k.ptx -o - --target minimal --block 256 --emit wgsl {flags}");
        succeed(&mut folder.command(line.trim_end())).stdout
    };
    assert_eq!(translate("--device 0"), translate(""));
}

#[test]
fn what_wgsl_lacks_is_refused_by_name() {
    let kernel = |body| Folder::with(&format!(".global .u64 word; .entry k() {{ {body} }}"));
    let emit = "translate k.ptx -o out --emit wgsl";
    let minimal = format!("{emit} --target minimal");
    kernel("").fails(emit, 2, "needs `--target minimal`");
    kernel("membar.gl;").fails(&minimal, 2, "WGSL has no fence");
    kernel("membar.gl;").fails(&format!("{minimal} --device 0"), 2, "WGSL has no fence");
    kernel("red.release.gpu.global.add.u32 [word], 1;").fails(&minimal, 2, "acquires or releases");
    kernel("red.global.add.u64 [word], 1;").fails(&minimal, 2, "64-bit atomics");
}
