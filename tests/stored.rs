//! What `translate` has written runs under `run`, `bench` and `compare`.

use serde_json::{Value, json};

use crate::support::folder::{Folder, HEADER, LAUNCH, STORE};

#[test]
fn a_stored_module_stands_for_the_ptx() {
    let folder = Folder::with(STORE);
    folder.report("translate k.ptx -o out", 0);
    folder.write("stored.toml", LAUNCH.replace("k.ptx", "out/store.spv"));
    folder.report("run out/store.spv --grid 1 --block 1 out=u32:2 1 1", 0);
    for command in ["run", "bench", "compare"] {
        folder.report(&format!("{command} stored.toml"), 0);
        folder.report(&format!("{command} launch.toml --stored out"), 0);
    }
    folder.fails("run stored.toml --math fast", 0, "`--math` does not change it");
    folder.fails("run stored.toml --device reference", 3, "not SPIR-V");
    folder.fails("compare launch.toml --stored out --device reference", 2, "needs a Vulkan device");
    folder.fails("check stored.toml", 2, "interprets PTX");

    // One that is out of date.
    folder.write("old.ptx", format!("{HEADER}{}", STORE.replace("{%n, %x}", "{%x, %n}")));
    folder.report("translate old.ptx -o out", 0);
    folder.report("run launch.toml --stored out/store.spv", 1);
    let rows = folder.report("compare launch.toml --stored out", 1)["cases"][0]["rows"].take();
    assert_eq!(
        [&rows[0]["verdict"], &rows[1]["verdict"], &rows[1]["stored"]],
        [&json!("baseline"), &json!("differs"), &json!(true)]
    );
}

#[test]
fn a_damaged_module_is_refused() {
    let folder = Folder::with(STORE);
    folder.report("translate k.ptx -o k.spv", 0);
    let module = folder.read("k.spv");
    folder.write("alone.spv", &module);
    folder.fails("run launch.toml --stored alone.spv", 2, "cannot read alone.json");
    folder.write("k.spv", &module[..module.len() - 8]);
    folder.fails("run launch.toml --stored k.spv", 2, "cut off");
    folder.write("k.spv", STORE);
    folder.fails("run launch.toml --stored k.spv", 2, "not SPIR-V");
}

/// Each kernel adds to `total` the variable to which one of its own points.
fn with_many_variables(count: usize) -> Folder {
    let kernel = |index| {
        format!(
            ".global .u32 g{index} = {index}; .global .u64 p{index} = g{index};
            .entry k{index}() {{ .reg .b64 %p; .reg .b32 %x;
                ld.global.u64 %p, [p{index}]; ld.global.u32 %x, [%p]; red.global.add.u32 [total], %x; }}\n"
        )
    };
    let folder = Folder::with(&format!(
        ".global .u32 unused = 9, total = 1000;\n{}",
        String::from_iter((0..count).map(kernel))
    ));
    folder.report("translate k.ptx -o out", 0);
    folder
}

#[test]
fn the_descriptions_of_a_large_module_share_out_its_variables() {
    let description = |folder: &Folder| serde_json::from_slice::<Value>(&folder.read("out/k3.json")).unwrap();
    let variables = |description: &Value| description["data"]["variables"].as_array().unwrap().len();
    let small = description(&with_many_variables(10));
    assert_eq!((&small["format"], variables(&small)), (&json!(1), 22));

    let folder = with_many_variables(100);
    let large = description(&folder);
    assert_eq!((&large["format"], variables(&large)), (&json!(3), 3));
    folder.write(
        "launch.toml",
        "module = 'out'\nvariables = { total.expect = [1102], unused.expect = [9] }
        launch = [{ kernel = 'k3', grid = [1], block = [1] }, { kernel = 'k99', grid = [1], block = [1] }]",
    );
    folder.report("run launch.toml", 0);
    folder.report("run out/k7.spv --grid 1 --block 1", 0);
}
