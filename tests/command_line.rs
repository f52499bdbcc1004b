//! The command line as users meet it: its outputs, its messages and its exit statuses.

use std::fs;
use std::process::Command;

use crate::support::folder::{Folder, HEADER, LAUNCH, STORE};
use crate::support::{finish, ptxvk, succeed, validate_file};
use serde_json::{Value, json};

fn without_drivers(mut command: Command) -> Command {
    command.env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json");
    command
}

#[test]
fn translate_needs_no_driver_and_a_broken_kernel_costs_only_itself() {
    let folder =
        Folder::with(&format!(".entry broken() {{\n    frobnicate.u32 1;\n}}\n{STORE}.entry cut() {{ ret;"));
    let outcome = finish(&mut without_drivers(folder.command("translate k.ptx -o new/out")));
    assert_eq!(outcome.status, Some(2));
    for part in ["unknown instruction `frobnicate`", "k.ptx:5:5", "frobnicate.u32 1;", "`cut` is cut off"] {
        assert!(outcome.stderr.contains(part), "{}", outcome.stderr);
    }
    assert_eq!(folder.list("new/out"), ["store.json", "store.spv"]);
    validate_file(&folder.0.path().join("new/out/store.spv"));
    succeed(&mut folder.command("run launch.toml"));
}

#[test]
fn translate_takes_one_file_standard_input_a_block_and_text() {
    let folder = Folder::with(STORE);
    succeed(&mut folder.command("translate k.ptx -o one.spv --block 8,4"));
    let description: Value = serde_json::from_slice(&folder.read("one.json")).unwrap();
    assert_eq!((&description["format"], &description["block"]), (&json!(1), &json!([8, 4, 1])));
    assert_eq!(
        description["parameters"][2],
        json!({"name": "x", "type": "f32", "is_array": false, "offset": 12, "size": 4})
    );

    let input = fs::File::open(folder.0.path().join("k.ptx")).unwrap();
    let text = succeed(folder.command("translate - --emit spvasm --block 8,4 -o -").stdin(input)).stdout;
    assert!(text.contains("LocalSize 32 1 1"), "{text}");
    assert!(
        succeed(&mut folder.command("translate k.ptx --emit ir -o -")).stdout.contains("store.global.b32x2")
    );
}

#[test]
fn bad_usage_names_its_cause() {
    let folder = Folder::with(&format!("{STORE}.entry other() {{}}"));
    let run = "run k.ptx -k store --grid 1";
    for (words, cause) in [
        ("translate missing.ptx -o out", "cannot read missing.ptx"),
        ("translate k.ptx -o out -k nope", "no kernel `nope`; the module has `store`, `other`"),
        ("translate k.ptx -o one.spv", "has 2 kernels"),
        ("translate k.ptx -o out --target voodoo", "no profile `voodoo`"),
        ("translate k.ptx -o out --block 2048", "1 to 1024 threads"),
        ("translate launch.toml -o out", "no `.version`"),
        ("translate k.ptx -o launch.toml/out", "cannot write"),
        ("frobnicate", "frobnicate"),
        ("run k.ptx --grid 1 --block 1", "choose a kernel"),
        ("run k.ptx", "`--grid` and `--block`"),
        ("run launch.toml --device 99", "no device `99`"),
        (&format!("{run} --block 1 out=u32:2 1"), "takes 3 arguments (.u64, .u16, .f32), not 2"),
        (&format!("{run} --block 1 out=u32:2 65536 1"), "65536 does not fit in u16"),
        (&format!("{run} --block 1 out=u32:2 1.5 1"), "1.5 is a float"),
        (&format!("{run} --block 1 out=u32:2 1 1e60"), "does not fit in f32"),
        (&format!("{run} --block 1 out=u33:2 1 1"), "unknown type `u33`"),
        (&format!("{run} --block 1 gone.npy 1 1"), "cannot read gone.npy"),
        (&format!("{run} --block 64,64 out=u32:2 1 1"), "block of [64, 64, 1] is too large"),
        (&format!("{run} --block 0 out=u32:2 1 1"), "none of them zero"),
        (&format!("{run} --block 1 --shared 99999999 out=u32:2 1 1"), "99999999 bytes of shared memory"),
        (&format!("{run} --block 1 ../out=u32:2 1 1 --save out"), "not a plain file name"),
    ] {
        folder.fails(words, 2, cause);
    }
    assert_eq!(folder.list("."), ["k.ptx", "launch.toml"]);
}

#[test]
fn a_bad_launch_file_names_its_line_and_cause() {
    let folder = Folder::with(STORE);
    for (from, to, cause) in [
        ("count", "cuont", "launch.toml:4:1: unknown field `cuont`"),
        ("count = 2", "count = 3", "launch.toml:2:10: buffer `out`: it is 3 of u32, but `expect` has 2"),
        ("count = 2", "count = 2\nfill = -1", "-1 does not fit in u32"),
        ("count = 2", "fill = 1\nvalues = [1, 2]", "only one of"),
        ("count = 2", "file = \"k.ptx\"", "not a .npy file"),
        (
            "\"out\", -1",
            "\"in\", -1",
            "launch.toml:7:10: launch of `store`: argument 1 (`out`, .u64): there is no buffer",
        ),
        ("\"out\", -1", "\"out+9\", -1", "from 0 to 8"),
        ("\"out\", -1", "{ fields = [{ at = 4, ptr = \"out\" }] }, -1", "does not fit in 8 bytes"),
        ("\"out\", -1", "{ feilds = [] }, -1", "unknown field `feilds`"),
        ("[[launch]]", "[variables.v]\n[[launch]]", "variable `v`: the module has no"),
        ("module", "format = 2\nmodule", "format 2"),
    ] {
        folder.write("launch.toml", LAUNCH.replace(from, to));
        folder.fails("run launch.toml", 2, cause);
    }
}

#[test]
fn arrays_as_numpy_saves_them_are_read_or_refused_with_the_cause() {
    let folder = Folder::with(".entry k(.param .u64 x) { ret; }");
    for (ty, fortran, shape, data, status, wanted) in [
        (">i2", "False", "(2,)", &[0, 1, 255, 254][..], 0, "2 of s16: [1, -2]"),
        ("|b1", "False", "(2,)", &[1, 0], 0, "2 of u8: [1, 0]"),
        ("<f4", "False", "(0, 3)", &[], 0, "0 of f32: []"),
        ("<u2", "False", "()", &[7, 0], 0, "1 of u16: [7]"),
        ("|u1", "True", "(1, 2)", &[3, 4], 0, "2 of u8: [3, 4]"),
        ("|u1", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6], 0, "6 of u8: [1, 2, 3, 4, 5, 6]"),
        ("<c8", "False", "(1,)", &[0, 0, 0, 64, 0, 0, 0, 192], 0, "2 of f32: [2.0, -2.0]"),
        ("<f16", "False", "(1,)", &[0; 16], 2, "nothing like its type"),
        ("|O", "False", "(1,)", &[0; 8], 2, "nothing like its type"),
    ] {
        let header = format!("{{'descr': '{ty}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
        folder.write(
            "x.npy",
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:<117}\n").as_bytes(), data].concat(),
        );
        let outcome = crate::support::finish(&mut folder.command("run k.ptx --grid 1 --block 1 x.npy"));
        let said = outcome.stdout + &outcome.stderr;
        assert!(outcome.status == Some(status) && said.contains(wanted), "{header}: {said}");
    }
}

#[test]
fn run_saves_and_reads_npy_files() {
    let folder = Folder::with(STORE);
    succeed(&mut folder.command("run k.ptx --grid 1 --block 1 out=u32:3 -2 -1.5 --save first"));
    let saved = folder.read("first/out.npy");
    assert!(saved.ends_with(&[0xfe, 0xff, 0, 0, 0, 0, 0xc0, 0xbf, 0, 0, 0, 0]));
    let outcome = succeed(&mut folder.command("run k.ptx --grid 1 --block 1 first/out.npy 7 0"));
    assert_eq!(outcome.stdout, "out: 3 of u32: [7, 0, 0]\n");

    folder.write("short.npy", &saved[..saved.len() - 1]);
    folder.fails("run k.ptx --grid 1 --block 1 short.npy 7 0", 2, "promises 12 bytes");
}

#[test]
fn a_difference_gives_status_1_and_is_saved_and_reported() {
    let folder = Folder::with(STORE);
    folder.write("launch.toml", LAUNCH.replace("65535", "65533"));
    let outcome = finish(&mut folder.command("run launch.toml --json --save out"));
    assert!(outcome.stderr.contains("`out` differs in 1 of 2 elements; [0] is 65535, expected 65533"));
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(
        (outcome.status, &report["status"], &report["results"][0]["matches"]),
        (Some(1), &json!(1), &json!(false))
    );
    assert_eq!(folder.list("out"), ["out.npy"]);
}

#[test]
fn tolerances_allow_what_they_say_and_no_more() {
    let folder = Folder::with(STORE);
    for (x, expectation, status) in [
        ("2.0", "[0, 2.0000005]\nulp = 2", 0),
        ("2.0", "[0, 2.0000005]\nulp = 1", 1),
        ("2.0", "[0, 2.5]\nrtol = 0.1\natol = 0.25", 0),
        ("2.0", "[0, 2.5]\nrtol = 0.1\natol = 0.24", 1),
        ("-0.0", "[0, 0]", 1),
        ("nan", "[0, -nan]", 0),
        ("inf", "[0, 3e38]\nrtol = inf", 1),
    ] {
        let launch = LAUNCH.replace("u32", "f32").replace("-1, 2]", &format!("0, {x}]"));
        folder.write("launch.toml", launch.replace("[65535, 0x40000000]", expectation));
        assert_eq!(
            finish(&mut folder.command("run launch.toml")).status,
            Some(status),
            "{x} against {expectation}"
        );
    }
}

#[test]
fn files_as_editors_save_them_give_the_same_result() {
    let folder = Folder::with(STORE);
    succeed(&mut folder.command("translate k.ptx -o clean.spv"));
    let ptx = format!("{HEADER}{STORE}");
    let forms: [fn(&str, &str) -> Vec<u8>; 4] = [
        |text, _| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text, _| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text, comment| [comment.as_bytes(), b" 4\xd74\n", text.as_bytes()].concat(),
        |text, _| format!("{}\0\0", text.trim_end()).into_bytes(),
    ];
    for form in forms {
        folder.write("k.ptx", form(&ptx, "//"));
        folder.write("launch.toml", form(LAUNCH, "#"));
        succeed(&mut folder.command("translate k.ptx -o saved.spv"));
        assert_eq!(folder.read("saved.spv"), folder.read("clean.spv"));
        succeed(&mut folder.command("run launch.toml"));
    }
}

#[test]
fn faults_give_status_3_and_save_nothing() {
    let folder = Folder::with(
        ".entry traps(.param .u64 out) {\n trap; }
        .entry deadlocks() { .reg .u32 %warp; mov.u32 %warp, %warpid; barrier.sync %warp; }",
    );
    folder.fails(
        "run k.ptx -k traps --grid 1 --block 1 out=u8:1 --save out",
        3,
        "`traps`, on line 5, thread [0, 0, 0] of block [0, 0, 0]: it ran `trap`",
    );
    folder.fails("run k.ptx -k deadlocks --grid 1 --block 64", 3, "different barriers");
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_missing_driver_says_what_to_install() {
    let folder = Folder::with(STORE);
    for words in ["run launch.toml", "devices"] {
        let outcome = finish(&mut without_drivers(folder.command(words)));
        assert!(
            outcome.status == Some(3) && outcome.stderr.contains("apt install mesa-vulkan-drivers"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn devices_lists_features_and_a_profile_removes_some() {
    let feature = |flags: &[&str]| {
        let report: Value =
            serde_json::from_str(&succeed(ptxvk().args(["devices", "--json"]).args(flags)).stdout).unwrap();
        report["devices"][0]["features"]["8-bit global accesses"].clone()
    };
    assert_eq!((feature(&[]), feature(&["--target", "portable"])), (json!("native"), json!("emulated")));
}

/// A device as the first release's `devices --json` listed it.
fn listed_device(index: usize, shared_bytes: u32) -> Value {
    json!({
        "index": index, "name": format!("Chip {index}"), "driver": "radv, Mesa 26", "kind": "discrete",
        "missing": [], "subgroup_size": 64, "block_threads": 1024, "shared_bytes": shared_bytes, "features": {},
        "target": {
            "capabilities": ["float64", "storage8", "special_values32", "arithmetic32", "fused_fma32"],
            "workarounds": ["trip_counts"],
            "push_constant_bytes": 256, "shared_bytes": shared_bytes, "subgroup_size": 32,
        },
    })
}

/// Has 40,000 bytes of shared memory, which only some devices hold.
const ROOMY: &str = ".entry roomy(.param .u64 out) {
    .shared .b32 words[10000]; .reg .b64 %out; .reg .b32 %x;
    ld.param.u64 %out, [out]; atom.shared.add.u32 %x, [words + 39996], 1; st.global.b32 [%out], %x;
}\n";

fn description_for(folder: &Folder, target: &str) -> Value {
    folder.report(&format!("translate k.ptx -o k.spv --target {target}"), 0);
    serde_json::from_slice(&folder.read("k.json")).unwrap()
}

#[test]
fn a_target_is_read_from_a_list_of_devices_in_any_encoding() {
    let folder = Folder::with(ROOMY);
    let unusable = json!({ "index": 0, "name": "Old", "target": null });
    let text = json!({ "devices": [unusable, listed_device(1, 65536)] }).to_string();
    let marked = format!("\u{feff}{text}\r\n");
    let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [text.as_bytes(), marked.as_bytes(), &utf16] {
        folder.write("gpu.json", contents);
        let description = description_for(&folder, "gpu.json");
        assert_eq!(description["workarounds"], json!(["trip_counts"]));
        assert_eq!(description["shared_in_scratch"], false);
    }
    folder.write("gpu.json", &utf16[2..]);
    folder.fails("inspect k.ptx --target gpu.json", 2, "UTF-16 without a byte order mark");
}

#[test]
fn one_of_several_devices_is_chosen_by_its_index() {
    let folder = Folder::with(ROOMY);
    folder.write(
        "gpu.json",
        json!({ "devices": [listed_device(0, 32768), listed_device(3, u32::MAX)] }).to_string(),
    );
    assert_eq!(description_for(&folder, "gpu.json#0")["shared_in_scratch"], true);
    assert_eq!(description_for(&folder, "gpu.json#3")["shared_in_scratch"], false);
    folder.fails("inspect k.ptx --target gpu.json", 2, "#0 for Chip 0, or #3 for Chip 3");
    folder.fails("inspect k.ptx --target gpu.json#1", 2, "no device #1");
    folder.fails("inspect k.ptx --target none.json#1", 2, "cannot read none.json");
}

#[test]
fn a_faulty_list_of_devices_is_refused_with_its_cause() {
    let folder = Folder::with(STORE);
    let with = |key: &str, value: Value| {
        let mut device = listed_device(0, 32768);
        device["target"][key] = value;
        json!({ "devices": [device] }).to_string()
    };
    for (contents, cause) in [
        (String::new(), "not what `ptxvk devices --json` writes"),
        ("0: llvmpipe".to_owned(), "not what `ptxvk devices --json` writes"),
        (r#"{"kernels": []}"#.to_owned(), "missing field `devices`"),
        (r#"{"devices": []}"#.to_owned(), "lists no device"),
        (with("push_constant_bytes", json!(64)), "`push_constant_bytes` is 64"),
        (with("shared_bytes", json!(0)), "`shared_bytes` is 0"),
        (with("shared_bytes", json!(-1)), "`-1`"),
        (with("subgroup_size", json!(24)), "`subgroup_size` is 24"),
        (with("subgroup_size", json!(128)), "`subgroup_size` is 128"),
        (with("workarounds", json!(["from_the_future"])), "`from_the_future`"),
        (with("lanes", json!(32)), "unknown field `lanes`"),
    ] {
        folder.write("gpu.json", contents);
        folder.fails("translate k.ptx -o out --target gpu.json", 2, cause);
    }
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_listed_device_serves_every_command_as_the_device_itself_does() {
    let folder = Folder::with(STORE);
    folder.write("here.json", folder.report("devices --device 0", 0).to_string());
    folder.report("translate k.ptx -o device.spv --device 0", 0);
    succeed(&mut without_drivers(folder.command("translate k.ptx -o listed.spv --target here.json")));
    assert_eq!(folder.read("listed.spv"), folder.read("device.spv"));
    assert_eq!(folder.read("listed.json"), folder.read("device.json"));

    folder.report("run launch.toml --target here.json", 0);
    let report = folder.report("compare launch.toml --device 0 --target here.json", 0);
    let row = &report["cases"][0]["rows"][2];
    assert_eq!((&row["profile"], &row["verdict"]), (&json!("here.json"), &json!("agrees")));

    let passed = succeed(&mut folder.command("exec --target here.json -- printenv PTXVK_TARGET")).stdout;
    let listed: Value = serde_json::from_slice(&folder.read("here.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&passed).unwrap(), listed["devices"][0]["target"]);
}

#[test]
fn the_profiles_of_known_chips_assume_a_fused_fma_and_say_so() {
    let folder = Folder::with(&STORE.replace("st.global", "fma.rn.f32 %x, %x, %x, %n; st.global"));
    let listed = folder.report("inspect k.ptx", 0);
    let requires = |profile, capability: &str| {
        description_for(&folder, profile)["requires"].as_array().unwrap().contains(&json!(capability))
    };
    for profile in ["rdna3", "nvk", "arc"] {
        assert_eq!(listed["kernels"][0]["profiles"][profile]["support"], "native");
        let fuses = if profile == "arc" { "fused_fma32" } else { "fma_instruction32" };
        assert!(requires(profile, fuses) && requires(profile, "preserve_subnormals32"), "{profile}");
    }
    assert!(!requires("amd", "fused_fma32"));
    assert!(requires("amd", "special_values32") && !requires("apple", "special_values32"));
}

#[test]
fn run_shows_what_the_kernel_wrote_and_not_its_inputs() {
    let folder = Folder::with(
        ".entry k(.param .u64 x, .param .u64 y) { .reg .b64 %y; ld.param.u64 %y, [y]; st.global.u8 [%y+20], 7; }",
    );
    let outcome = succeed(&mut folder.command("run k.ptx --grid 1 --block 1 x=u8:4 y=u8:22"));
    assert_eq!(outcome.stdout, "y: 22 of u8: from [20] on, [7, 0]\n");
}

#[test]
fn dynamic_shared_memory_without_a_size_is_pointed_out() {
    let folder = Folder::with(".extern .shared .b32 dynamic[]; .entry k() { st.shared.u32 [dynamic], 1; }");
    folder.report("translate k.ptx -o k.spv --shared 4", 0);
    for module in ["k.ptx", "k.spv"] {
        let run = format!("run {module} --grid 1 --block 1");
        folder.fails(&run, 0, "launched with no `shared` bytes");
        assert_eq!(folder.report(&format!("{run} --shared 4"), 0)["messages"], json!([]));
    }
}

#[test]
fn one_run_shows_each_error_once() {
    let unknown = "frobnicate;\n".repeat(500);
    let others: String = (0..30).map(|number| format!("other{number};\n")).collect();
    let folder = Folder::with(&format!(
        ".func shared() {{\n{unknown}{others}}}\n.entry a() {{ call shared; }}\n.entry b() {{ call shared; frobnicate; }}"
    ));
    let report = folder.report("translate k.ptx -o out", 2);
    let messages = report["messages"].as_array().unwrap();
    assert_eq!((messages.len(), &messages[0]["line"], &messages[0]["repeats"]), (31, &json!(5), &json!(500)));
    assert_eq!(report["failed_kernels"], json!(["a", "b"]));
    folder.fails("inspect k.ptx", 2, "the same in 500 more places, on lines 6, 7");
}

#[test]
fn translate_says_that_a_target_cannot_run_a_kernel() {
    let folder = Folder::with(&STORE.replace("st.global", "red.global.add.u64 [%out], 1; st.global"));
    folder.fails(
        "translate k.ptx -o out --target apple",
        0,
        "without `global_atomics64`, which `apple` lacks",
    );
    assert_eq!(folder.report("translate k.ptx -o out --target nvidia", 0)["messages"], json!([]));
}

#[test]
fn inspect_names_just_what_is_emulated() {
    for (code, profile, wanted) in [
        ("add.u32 %x, %x, %n;", "portable", None),
        ("div.rn.f32 %x, %x, %n;", "intel", Some("division")),
        ("fma.rn.f32 %x, %x, %x, %n;", "apple", Some("fma")),
        ("add.f32 %x, %x, %n;", "mali", Some("subnormals")),
        ("add.rz.f32 %x, %x, %n;", "rdna3", Some("directed rounding")),
        ("sin.approx.f32 %x, %x;", "rdna3", Some("approximate functions")),
        ("add.f16x2 %x, %x, %n;", "adreno", Some("f16")),
        ("atom.global.add.f32 %x, [%out], %x;", "amd", Some("atomics")),
        ("sqrt.rn.f64 %out, %out;", "intel", Some("f64 in software")),
    ] {
        let folder = Folder::with(&STORE.replace("st.global", &format!("{code} st.global")));
        let profiles = folder.report("inspect k.ptx", 0)["kernels"][0]["profiles"].take();
        let Some(wanted) = wanted else {
            assert_eq!(profiles[profile]["support"], "native");
            continue;
        };
        assert_eq!(profiles[profile]["support"], "emulated", "{code}");
        assert!(profiles[profile]["emulated"].to_string().contains(wanted), "{code}: {}", profiles[profile]);
        assert_eq!(profiles.to_string().contains("f64 in software"), code.contains("f64"), "{code}");
    }
}

#[test]
fn inspect_leaves_the_profiles_of_a_large_module_until_asked() {
    let kernels: String = (0..40).map(|number| format!(".entry k{number}() {{ ret; }}\n")).collect();
    let folder = Folder::with(&kernels);
    let shows_profiles =
        |flags| succeed(&mut folder.command(&format!("inspect k.ptx{flags}"))).stdout.contains("adreno");
    assert_eq!(["", " -k k39", " --profiles", " --json"].map(shows_profiles), [false, true, true, true]);
}
