//! How long each test case takes when nothing of it has been compiled before. The `ptxvk` command beside this program
//! runs it, so a time holds opening the device, translating, the driver's compiling and a short run.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use ptxvk_bench::Result;
use ptxvk_bench::table::{Table, geometric_mean, ratio};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/cases");
/// Under `fast` a result may differ, for which the command exits with this.
const RESULT_DIFFERS: i32 = 1;

/// Takes the cases whose names hold one of the texts, or all if there are none. A text may also be a launch file.
pub fn run(texts: &[String]) -> Result<()> {
    let cases = chosen(texts)?;
    let cache = tempfile::tempdir()?;
    // This brings the driver into memory and the probe into the cache, so that the first case does not pay for that.
    ptxvk(cache.path())?.arg("devices").status()?;

    let mut measured = Vec::new();
    for (name, file) in cases {
        eprintln!("running {name}");
        let fast = seconds(&file, "fast", cache.path())?;
        let exact = seconds(&file, "exact", cache.path())?;
        measured.push((name, fast, exact, exact / fast));
    }
    measured.sort_by(|left, right| right.3.total_cmp(&left.3));

    let mut table = Table::new(["case", "`fast` seconds", "`exact` seconds", "`exact` over `fast`"]);
    for (name, fast, exact, over) in &measured {
        table.push([name.clone(), format!("{fast:.2}"), format!("{exact:.2}"), format!("{over:.2}")]);
    }
    let means = [
        geometric_mean(measured.iter().map(|case| case.1)),
        geometric_mean(measured.iter().map(|case| case.2)),
        geometric_mean(measured.iter().map(|case| case.3)),
    ];
    table.push([format!("geometric mean of {}", measured.len())].into_iter().chain(means.map(ratio)));
    print!("{table}");
    Ok(())
}

/// Each name is `GROUP/CASE`.
fn chosen(texts: &[String]) -> Result<Vec<(String, PathBuf)>> {
    let mut all = Vec::new();
    for group in Path::new(CASES).read_dir()? {
        for case in group?.path().read_dir().into_iter().flatten() {
            let folder = case?.path();
            all.push((folder.strip_prefix(CASES)?.display().to_string(), folder.join("launch.toml")));
        }
    }
    all.retain(|(_, file)| file.exists());
    all.sort();
    if texts.is_empty() {
        return Ok(all);
    }

    let mut cases = Vec::new();
    for text in texts {
        let named: Vec<_> = all.iter().filter(|(name, _)| name.contains(text)).cloned().collect();
        match (named.is_empty(), Path::new(text).is_file()) {
            (false, _) => cases.extend(named),
            (true, true) => cases.push((text.clone(), text.into())),
            (true, false) => return Err(format!("no case's name holds `{text}`, and it is no file").into()),
        }
    }
    Ok(cases)
}

fn seconds(file: &Path, math: &str, cache: &Path) -> Result<f64> {
    let mut command = ptxvk(cache)?;
    command.arg("run").arg(file).args(["--math", math, "--timeout", "0"]);
    let start = Instant::now();
    let output = command.output()?;
    let seconds = start.elapsed().as_secs_f64();
    if output.status.success() || (math == "fast" && output.status.code() == Some(RESULT_DIFFERS)) {
        return Ok(seconds);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(format!("{} failed under {math}, with {}: {}", file.display(), output.status, complaint.trim())
        .into())
}

fn ptxvk(cache: &Path) -> Result<Command> {
    let program = std::env::current_exe()?.with_file_name("ptxvk");
    if !program.exists() {
        return Err(
            format!("there is no {}; run `tools/dev bench --first-launches`", program.display()).into()
        );
    }
    let mut command = Command::new(program);
    command.env("PTXVK_CACHE", cache).env("MESA_SHADER_CACHE_DISABLE", "true").stdout(Stdio::null());
    Ok(command)
}
