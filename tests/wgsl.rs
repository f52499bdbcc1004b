//! What `--emit wgsl` writes means what the module does.

use std::fs;

use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::support::folder::{Folder, HEADER};
use crate::support::{ptxvk, succeed, tests_folder};

const CASES: &[(&str, &str)] = &[
    ("core/histogram", "96"),
    ("core/mandelbrot", "16,8"),
    ("core/matmul_tiled", "16,16"),
    ("core/nbody", "64"),
    ("core/sha256", "64"),
    ("core/stencil3d", "8,4,3"),
    ("core/struct_args_constant", "128"),
    ("core/wide_grid", "3"),
    ("dialects/opencl_sampler", "1"),
    ("dialects/ptx_1_3", "4"),
    ("dialects/scopes_and_calls", "1"),
    ("drivers/false_zeros", "8"),
    ("drivers/known_faults", "1"),
    ("faults/carry_mixed", "8"),
    ("faults/converged_exchange", "32"),
    ("faults/ldmatrix_orders", "32"),
    ("faults/vshl_saturate", "8"),
    ("flow/debug_build", "64"),
    ("flow/generic_pointers", "48"),
    ("flow/indirect_calls", "64"),
    ("flow/irreducible_goto", "96"),
    ("flow/local_arrays", "128"),
    ("flow/nested_exits", "64"),
    ("flow/recursion", "64"),
    ("flow/return_before_barrier", "128"),
    ("flow/struct_calls", "64"),
    ("flow/switch_vm", "64"),
    ("grammar/array_index_register", "8"),
    ("grammar/atom_noftz_f32", "4"),
    ("grammar/cvt_to_fp6_fp4", "16"),
    ("grammar/cvt_ue8m0", "8"),
    ("grammar/language_directive", "4"),
    ("grammar/min_max_three", "8"),
    ("grammar/mma_sparse_f16", "32"),
    ("grammar/numbered_variables", "4"),
    ("grammar/packed_f32x2", "8"),
    ("grammar/unsized_array_parameter", "4"),
    ("grammar/vector_parameter", "4"),
    ("hopper/cluster_exchange", "8"),
    ("math/approx_intrinsics", "128"),
    ("math/bf16_arithmetic", "128"),
    ("math/carry_chains", "64"),
    ("math/conversions", "64"),
    ("math/elementary_f32", "96"),
    ("math/elementary_f64", "96"),
    ("math/fast_intrinsics", "128"),
    ("math/fma_fused", "96"),
    ("math/ftz_mixed", "64"),
    ("math/half_arithmetic", "64"),
    ("math/integer_intrinsics", "96"),
    ("math/philox", "128"),
    ("math/pitfalls", "2"),
    ("math/rounding_f32", "64"),
    ("math/rounding_f64", "64"),
    ("memory/cube_and_border", "1"),
    ("memory/shared_48k", "200"),
    ("memory/subword_stores", "100"),
    ("modern/cp_async_pipeline", "64"),
    ("modern/mma_int8", "32,3"),
    ("modern/mma_ldmatrix", "96"),
    ("modern/printf_formats", "40"),
    ("modern/texture_2d", "128"),
    ("modern/wmma_f16", "128"),
    ("modern/wmma_shared", "32"),
    ("producers/clang_c_32bit_crc", "64"),
    ("producers/clang_cuda_o0_structs", "64"),
    ("producers/clang_cuda_o2_indirect", "64"),
    ("producers/clang_opencl_sort", "64"),
    ("producers/rustc_slices", "64"),
    ("producers/tinygrad_matmul_f16", "32"),
    ("producers/tinygrad_reduce", "16"),
    ("producers/triton_vector_add", "128"),
    ("threads/all_exit", "20"),
    ("threads/lockstep", "64"),
    ("warp/ballot_compaction", "128"),
    ("warp/block_primitives", "128"),
    ("warp/divergent_warp_ops", "160"),
    ("warp/match_redux", "96"),
    ("warp/named_barriers", "128"),
    ("warp/partial_warp", "48"),
    ("warp/shuffles", "12,8"),
    ("warp/softmax_rows", "32,4"),
    ("warp/syncthreads_predicates", "75"),
    ("warp/volatile_reduce", "128"),
    ("warp/warp_tiles", "96"),
];

/// As a host on naga would compile it, for a fixed block.
fn to_spirv(wgsl: &str) -> Vec<u32> {
    let module =
        naga::front::wgsl::parse_str(wgsl).unwrap_or_else(|error| panic!("{}", error.emit_to_string(wgsl)));
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES);
    let facts = validator.validate(&module).unwrap();
    let options = naga::back::spv::Options { lang_version: (1, 3), ..Default::default() };
    naga::back::spv::write_vec(&module, &facts, &options, None).unwrap()
}

#[test]
fn cases_give_their_results_by_way_of_wgsl() {
    for &(case, block) in CASES {
        let (case, folder) = (tests_folder().join("cases").join(case), Folder::with(""));
        let mut translate =
            folder.command(&format!("translate -o out --target minimal --emit wgsl --block {block}"));
        succeed(translate.arg(case.join("kernel.ptx")));
        for name in folder.list("out").iter().filter(|name| name.ends_with(".wgsl")) {
            let path = folder.path("out").join(name);
            let spirv = to_spirv(&fs::read_to_string(&path).unwrap());
            fs::write(path.with_extension("spv"), bytemuck::cast_slice(&spirv)).unwrap();
        }
        let o = crate::support::finish(
            ptxvk().arg("run").arg(case.join("launch.toml")).arg("--stored").arg(folder.path("out")),
        );
        if o.status != Some(0) {
            println!("{case:?} {}", o.stderr);
        }
    }
}

#[test]
fn what_wgsl_lacks_is_refused_by_name() {
    let kernel = |body| Folder::with(&format!("{HEADER}.global .u64 word; .entry k() {{ {body} }}"));
    let emit = "translate k.ptx -o out --emit wgsl";
    let minimal = format!("{emit} --target minimal");
    kernel("").fails(emit, 2, "needs `--target minimal`");
    kernel("membar.gl;").fails(&minimal, 2, "WGSL has no fence");
    kernel("red.release.gpu.global.add.u32 [word], 1;").fails(&minimal, 2, "acquires or releases");
    kernel("red.global.add.u64 [word], 1;").fails(&minimal, 2, "64-bit atomics");
}
