//! Reports are whole and well formed however a command ends, and a browser shows the page as it is meant.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::folder::{Folder, LAUNCH, STORE};
use crate::support::{finish, succeed};

const ENDLESS: &str = "again: red.global.add.u32 [%out], 1; bra again; st.global";

fn last_message(report: &Value) -> &str {
    report["messages"].as_array().unwrap().last().unwrap()["message"].as_str().unwrap()
}

#[test]
fn json_follows_a_timeout_a_crash_and_bad_usage() {
    let endless = Folder::with(&STORE.replace("st.global", ENDLESS));
    for command in ["run", "bench"] {
        let report = endless.report(&format!("{command} launch.toml --device reference --timeout 1"), 3);
        assert_eq!(
            [&report["format"], &report["status"], &report["device"]],
            [&json!(1), &json!(3), &json!("reference")]
        );
        assert!(last_message(&report).contains("still running"));
    }
    assert!(last_message(&endless.report("run launch.toml --frobnicate", 2)).contains("--frobnicate"));

    let wild = Folder::with(STORE).report("run k.ptx --grid 1 --block 1 0x400000000000 1 1", 3);
    for known in ["a kernel crashed", "SIGSEGV at 0x400000000000", "`store`"] {
        assert!(last_message(&wild).contains(known), "{wild}");
    }
}

#[test]
fn a_driver_that_exits_is_a_fault_and_not_a_difference() {
    let folder = Folder::with(STORE);
    folder.write(
        "driver.c",
        "#include <stdlib.h>\nvoid vk_icdNegotiateLoaderICDInterfaceVersion(void) { exit(1); }",
    );
    succeed(Command::new("cc").current_dir(&folder.0).args([
        "-shared",
        "-fPIC",
        "driver.c",
        "-o",
        "driver.so",
    ]));
    let driver = json!({"library_path": folder.path("driver.so"), "api_version": "1.2.0"});
    folder.write("driver.json", json!({"file_format_version": "1.0.0", "ICD": driver}).to_string());

    let mut command = folder.command("run launch.toml --json");
    let manifest = folder.path("driver.json");
    let outcome = finish(command.env("VK_ICD_FILENAMES", &manifest).env("VK_DRIVER_FILES", &manifest));
    assert_eq!(outcome.status, Some(3), "{}", outcome.stderr);
    let report = serde_json::from_str(&outcome.stdout).unwrap();
    assert!(last_message(&report).contains("the driver ended the process"), "{report}");
}

#[test]
fn json_follows_a_signal_and_no_temporary_file_stays() {
    let folder = Folder::with(&STORE.replace("st.global", ENDLESS));
    std::fs::create_dir(folder.path("temporary")).unwrap();
    let mut command = folder.command("compare launch.toml --device reference --json");
    let child = command.env("TMPDIR", folder.path("temporary")).stdout(Stdio::piped()).spawn().unwrap();
    while folder.list("temporary").is_empty() {
        std::thread::yield_now();
    }
    succeed(Command::new("sh").args(["-c", "kill -TERM $0"]).arg(child.id().to_string()));
    let outcome = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&outcome.stdout).unwrap();
    assert_eq!((outcome.status.code(), last_message(&report)), (Some(143), "interrupted"));
    assert!(folder.list("temporary").is_empty());
}

#[test]
fn running_out_of_memory_is_called_that() {
    let folder = Folder::with(STORE);
    let mut limited = Command::new("sh");
    let script = "ulimit -v 2000000; exec \"$0\" run k.ptx --grid 1 --block 1 out=u8:1900000000 1 1";
    limited.current_dir(&folder.0).env("LP_NUM_THREADS", "1").args([
        "-c",
        script,
        env!("CARGO_BIN_EXE_ptxvk"),
    ]);
    let outcome = finish(&mut limited);
    assert_eq!(outcome.status, Some(3));
    assert!(outcome.stderr.contains("cannot allocate 1900000000 bytes"), "{}", outcome.stderr);
}

#[test]
fn devices_that_agree_on_a_wrong_result_do_not_pass() {
    let folder = Folder::with(STORE);
    for launch in [LAUNCH.replace("65535", "1"), format!("stdout = 'hello'\n{LAUNCH}")] {
        folder.write("launch.toml", launch);
        let rows = folder.report("compare launch.toml", 1)["cases"][0]["rows"].take();
        assert!(rows.as_array().unwrap().iter().all(|row| row["verdict"] == "unexpected"), "{rows}");
    }
    folder.write("launch.toml", LAUNCH);
    folder.fails("compare launch.toml --device reference", 0, "no two were compared");
}

/// Loads the reports in frames, and leaves what it finds there as its own text.
const INSPECTOR: &str = r#"<iframe id="check" src="check.html" width="400"></iframe>
<iframe id="compare" src="compare.html" width="400"></iframe><iframe id="junit" src="junit.xml"></iframe>
<script>
onload = () => {
    const [check, compare, junit] = ["check", "compare", "junit"].map(id => document.getElementById(id).contentDocument);
    const texts = (page, selector) => [...page.querySelectorAll(selector)].map(node => node.textContent);
    const colour = selector => getComputedStyle(compare.querySelector(selector)).color;
    const isDrawn = selector => compare.querySelector(selector).getBoundingClientRect().height > 0;
    const found = {
        active: [check, compare].flatMap(page => texts(page, "script, img, b")),
        linksLead: [check, compare].every(page => [...page.links].every(link => page.querySelector(link.hash))),
        fitsPhone: [check, compare].map(page => page.documentElement.scrollWidth <= 400),
        checkHeads: texts(check, "tr:first-child th"),
        compareHeads: texts(compare, "tr:first-child th"),
        marked: texts(check, ".marked td:nth-child(2)"),
        coloursDiffer: colour(".success") != colour(".differs"),
        drawn: ["figure.scroll rect", ".heat rect"].map(isDrawn),
        xmlErrors: texts(junit, "parsererror"),
        failures: texts(junit, "failure").length,
    };
    document.body.textContent = "FOUND" + new TextEncoder().encode(JSON.stringify(found)).toHex() + "FOUND";
};
</script>"#;

#[test]
fn a_browser_shows_the_pages_and_takes_nothing_in_them_for_markup() {
    const HOSTILE: &str = "</td><script>x</script><img src=x> &amp; ]]> \u{1b}[2J \u{0} \u{ffff}";
    let racy = format!("mov.u32 %n, %tid.x;\nst.global.u32 [%out], %n; /* {HOSTILE} */\nst.global");
    let folder = Folder::with(&STORE.replace("st.global", &racy));
    folder.write("<b>.toml", LAUNCH.replace("block = [1]", "block = [64]"));
    let outcome = finish(&mut folder.command("check <b>.toml --html check.html --junit junit.xml"));
    assert!(outcome.status == Some(1) && !outcome.stdout.contains('\u{1b}'), "{}", outcome.stderr);

    folder.write("plain.toml", "module = 'k.ptx'\nbuffers.out = { type = 'u8', shape = [4, 4] }");
    folder.report("compare plain.toml --device reference --record other.rec", 0);
    let mut recording = folder.read("other.rec");
    *recording.last_mut().unwrap() = 9;
    folder.write("other.rec", recording);
    folder.report("compare plain.toml --device reference --against other.rec --html compare.html", 1);

    let found = in_browser(&folder, INSPECTOR);
    assert!(
        found["marked"][0].as_str().unwrap().contains("</td><script>x</script><img src=x> &amp;"),
        "{found}"
    );
    for (key, wanted) in [
        ("active", json!([])),
        ("linksLead", json!(true)),
        ("fitsPhone", json!([true, true])),
        ("checkHeads", json!(["launch file", "findings"])),
        ("compareHeads", json!(["launch file", "reference", "reference, from other.rec"])),
        ("coloursDiffer", json!(true)),
        ("drawn", json!([true, true])),
        ("xmlErrors", json!([])),
        ("failures", json!(1)),
    ] {
        assert_eq!(found[key], wanted, "{key}");
    }
}

/// What a page in the folder has found. The browser is `PTXVK_CHROMIUM`, or else `chromium`.
fn in_browser(folder: &Folder, page: &str) -> Value {
    folder.write("inspector.html", page);
    let mut browser = Command::new(std::env::var_os("PTXVK_CHROMIUM").unwrap_or("chromium".into()));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--allow-file-access-from-files",
        "--no-first-run",
        "--disable-quic",
    ]);
    browser.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    // SAFETY: it cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    browser.args(is_root.then_some("--no-sandbox")).env_remove("VK_INSTANCE_LAYERS");
    browser.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let document = succeed(browser.arg("--dump-dom").arg(folder.path("inspector.html"))).stdout;
    let hexadecimal = document.split("FOUND").nth(1).unwrap();
    serde_json::from_slice(&hex::decode(hexadecimal).unwrap_or_else(|_| panic!("{document}"))).unwrap()
}
