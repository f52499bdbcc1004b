//! `compare`, its recordings and reports, `inspect` and `bench`.

use serde_json::{Value, json};

use crate::support::folder::{Folder, LAUNCH, STORE};
use crate::support::{succeed, tests_folder};

fn verdicts(report: &Value) -> Vec<&str> {
    report["cases"][0]["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["verdict"].as_str().unwrap())
        .collect()
}

/// Runs `body` in 64 threads. `%at` is the thread's word of `out`, an image of 8 by 8.
fn with_body(body: &str) -> Folder {
    let folder = Folder::with(&format!(
        ".file 1 \"<b>.cu\"\n.entry k(.param .u64 out) {{ .reg .b64 %out, %at; .reg .b32 %t, %x;
        ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 4, %out;\n{body}\n}}"
    ));
    folder.write(
        "launch.toml",
        "module = 'k.ptx'\nlaunch = [{ kernel = 'k', grid = [1], block = [64], args = ['out'] }]
        [buffers.out]\ntype = 'f32'\nshape = [8, 8]\n",
    );
    folder
}

/// The remainder of a product, which is lost where `fma` is two roundings or subnormals are flushed.
const REMAINDER: &str = "or.b32 %x, %t, 0x24123400; mul.rn.f32 %t, %x, %x; neg.f32 %t, %t;\n.loc 1 7 0
    fma.rn.f32 %x, %x, %x, %t; // </td><script>
    st.global.f32 [%at], %x;";

#[test]
fn profiles_agree_and_are_not_called_hardware() {
    let report = Folder::with(STORE).report("compare launch.toml --profiles --both-maths", 0);
    let verdicts = verdicts(&report);
    assert!(verdicts.len() > 16 && verdicts[1..].iter().all(|&verdict| verdict == "agrees"), "{report}");
    assert!(report["note"].as_str().unwrap().contains("not that vendor's hardware"));
}

#[test]
fn a_difference_is_located_and_reported_as_text() {
    let folder = with_body(REMAINDER);
    folder.report("compare launch.toml", 0);
    let report = folder.report("compare launch.toml --math fast --locate --html r.html --junit r.xml", 1);
    let place = &report["cases"][0]["findings"][0]["places"][0];
    assert!(
        place["text"].as_str().unwrap().contains("fma.rn") && place["source"].to_string().contains("<b>.cu"),
        "{report}"
    );
    let [page, junit] = ["r.html", "r.xml"].map(|name| String::from_utf8(folder.read(name)).unwrap());
    assert!(page.contains("&#60;script&#62;") && junit.contains("<failure"));
    assert!([page, junit].iter().all(|text| !text.contains("<script") && !text.contains("<b>.cu")));

    folder.write("launch.toml", [folder.read("launch.toml"), b"atol = 1e-30".to_vec()].concat());
    folder.report("compare launch.toml --math fast", 0);
}

#[test]
fn the_order_of_threads_is_not_blamed_on_a_device() {
    for (operation, verdict) in [("exch.b32", "order_dependent"), ("max.u32", "differs")] {
        let folder = with_body(&format!("atom.global.{operation} %x, [%out+252], %t;"));
        folder.report("compare launch.toml --device reference --record other.rec", 0);
        // A device on which another thread's number is left.
        let mut recording = folder.read("other.rec");
        *recording.iter_mut().nth_back(3).unwrap() ^= 1;
        folder.write("other.rec", recording);
        let report = folder.report("compare launch.toml --device reference --against other.rec", 1);
        assert_eq!(verdicts(&report), ["baseline", verdict]);
    }
}

#[test]
fn a_crash_or_a_hang_is_a_row() {
    let wild = with_body("xor.b64 %at, %at, 0x400000000000; st.global.u32 [%at], 1;");
    assert_eq!(verdicts(&wild.report("compare launch.toml", 3))[..2], ["failed"; 2]);
    let endless = with_body("again: st.volatile.global.u32 [%at], 1; bra again;");
    let report = endless.report("compare launch.toml --timeout 1 --device reference", 3);
    assert!(report["cases"][0]["rows"][0]["message"].as_str().unwrap().contains("1 second"), "{report}");
}

#[test]
fn recordings_carry_results_and_refuse_other_inputs() {
    let folder = with_body(REMAINDER);
    folder.report("compare launch.toml --math fast --record fast.rec", 1);
    let report = folder.report("compare launch.toml --device reference --against fast.rec", 1);
    assert_eq!(verdicts(&report)[..3], ["baseline", "agrees", "differs"]);

    let whole = folder.read("fast.rec");
    folder.write("cut.rec", &whole[..whole.len() - 1]);
    folder.fails("compare launch.toml --against cut.rec", 2, "cut off");
    folder.write("later.rec", "ptxvk recording 99\n");
    folder.fails("compare launch.toml --against later.rec", 2, "format 99");
    folder.write("launch.toml", [folder.read("launch.toml"), b"fill = 1".to_vec()].concat());
    folder.fails("compare launch.toml --against fast.rec", 2, "other inputs");
}

#[test]
fn stored_samples_still_open() {
    let samples = tests_folder().join("formats/1");
    succeed(Folder::with("").command("run").arg(samples.join("launch.toml")));
    let mut compare = Folder::with("").command("compare launch.toml --against results.rec");
    assert!(succeed(compare.current_dir(samples)).stdout.contains("from results.rec"));
}

#[test]
fn a_bad_launch_file_in_a_suite_costs_only_itself() {
    let folder = Folder::with(STORE);
    folder.write("bad.toml", LAUNCH.replace("k.ptx", "missing.ptx"));
    let report = folder.report("compare .", 2);
    assert!(report["cases"][0]["error"].is_string() && report["cases"][1]["rows"][1]["verdict"] == "agrees");
}

#[test]
fn inspect_writes_a_launch_file_that_runs() {
    let folder = Folder::with(STORE);
    assert_eq!(folder.report("inspect k.ptx --starter new.toml", 0)["kernels"][0]["name"], "store");
    folder.report("run new.toml", 0);
    folder.fails("inspect k.ptx --starter new.toml", 2, "new.toml");
    assert_eq!(folder.report("bench new.toml --rounds 2", 0)["launches"][0]["kernel"], json!("store"));
}

#[test]
fn pictures_go_out_and_come_back() {
    let folder = Folder::with(
        ".entry k(.param .u64 out) { .reg .b64 %at; .reg .b32 %t, %x; ld.param.u64 %at, [out]; mov.u32 %t, %tid.x;
        mad.wide.u32 %at, %t, 1, %at; ld.global.u8 %x, [%at]; add.u32 %x, %x, %t; st.global.u8 [%at], %x; }",
    );
    folder.report("run k.ptx --grid 1 --block 6 a=u8:2x3 --save . --png", 0);
    folder.report("run k.ptx --grid 1 --block 6 b=a.png --save .", 0);
    assert!(folder.read("b.npy").ends_with(&[0, 2, 4, 6, 8, 10]));
}

#[test]
fn a_heat_map_is_even_where_every_element_differs() {
    let folder = Folder::with(STORE);
    folder.write("launch.toml", "module = 'k.ptx'\nbuffers.out = { type = 'u8', shape = [2, 67] }");
    folder.report("compare launch.toml --device reference --record other.rec", 0);
    let mut recording = folder.read("other.rec");
    recording.last_chunk_mut::<{ 2 * 67 }>().unwrap().fill(1);
    folder.write("other.rec", recording);
    folder.report("compare launch.toml --device reference --against other.rec --html page.html", 1);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert_eq!(page.matches("opacity=\"1.00\"").count(), 2 * 34);
}
