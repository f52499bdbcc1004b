//! `ptxvk inspect PROGRAM`: whether `ptxvk exec` can run it.

use std::collections::{BTreeSet, HashSet};

use object::Object;
use ptxvk_cuda_redirect::plain_name;
use ptxvk_fatbin::{self as fatbin, Entry, Kind};
use ptxvk_launch_file::{input, names, parallel};
use serde::Serialize;
use serde_json::json;

use super::kernels::describe_all;
use crate::args::{Common, Inspect};
use crate::program::elf::STATIC_RUNTIME;
use crate::program::libraries;
use crate::program::linked::{Linked, Part};
use crate::report::{Report, Result};

/// Up to so much PTX, a program's kernels are described as those of a PTX file are. Of more, none is parsed.
const DESCRIBED_BYTES: u64 = 256 << 10;

/// Reports on a file if it is a program or a library that uses CUDA, and tells whether it is.
pub fn survey(file: &[u8], args: &Inspect, common: &Common, report: &mut Report) -> Result<bool> {
    let Some(program) = Linked::of(&args.input, file) else { return Ok(false) };
    let survey = Survey::of(&program)?;
    if survey.libraries.is_empty() && survey.code.is_empty() {
        return Ok(false);
    }
    report.set("variables", json!([]));
    report.set("kernels", json!(survey.kernels));
    let own = fatbin::best_entries(file, input::ARCHITECTURE).unwrap_or_default();
    let own_bytes = own.iter().map(Entry::text_bytes).fold(0, u64::saturating_add);
    if !own.is_empty() && own_bytes <= DESCRIBED_BYTES && !survey.kernels.is_empty() {
        let modules = input::modules_in(&args.input, file, &common.link, None);
        let described = modules.map_err(Into::into).and_then(|all| describe_all(&all, args, common, report));
        described.unwrap_or_else(|failure| report.fail(failure));
    }
    survey.show(report);
    if !survey.code.is_empty() && survey.code.iter().all(|code| code.ptx_targets.is_empty()) {
        return Err(input::cannot_read(&args.input, fatbin::Error::OnlyMachineCode).into());
    }
    Ok(true)
}

#[derive(Serialize)]
struct Library {
    name: String,
    support: Support,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Support {
    Implemented,
    /// It loads, and refuses every call.
    StandIn,
    Absent,
}

/// The device code of one file.
#[derive(Serialize)]
struct Code {
    file: String,
    modules: usize,
    modules_without_ptx: usize,
    ptx_targets: BTreeSet<u32>,
    machine_targets: BTreeSet<u32>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    demangled: String,
}

/// What can be told of a program beforehand.
#[derive(Serialize)]
struct Survey {
    libraries: Vec<Library>,
    libraries_not_found: BTreeSet<String>,
    code: Vec<Code>,
    /// It imports these, and they return "not supported".
    refused_calls: BTreeSet<String>,
    /// Why it cannot run, if it cannot.
    obstacles: Vec<String>,
    kernels: Vec<Kernel>,
}

impl Survey {
    fn of(program: &Linked) -> Result<Survey> {
        let mut survey = Survey {
            libraries: Vec::new(),
            libraries_not_found: program.not_found.clone(),
            code: Vec::new(),
            refused_calls: BTreeSet::new(),
            obstacles: Vec::new(),
            kernels: Vec::new(),
        };
        survey.add_libraries(program);
        for part in &program.parts {
            survey.add_code(part).map_err(|error| input::cannot_read(&part.path, error))?;
        }
        Ok(survey)
    }

    fn add_libraries(&mut self, program: &Linked) {
        let ours = libraries::all();
        let mut exported = HashSet::new();
        let mut implemented = HashSet::new();
        for name in &program.cuda_libraries {
            let plain = plain_name(name).unwrap_or_default();
            let library = ours.iter().find(|library| plain == library.soname || plain == library.link_name());
            let support = match library {
                Some(library) if library.is_stand_in() => Support::StandIn,
                Some(_) => Support::Implemented,
                None => Support::Absent,
            };
            self.libraries.push(Library { name: name.clone(), support });
            match library {
                Some(library) => {
                    exported.extend(exports(library.bytes));
                    implemented.extend(library.implemented());
                }
                None => self.obstacles.push(format!("it links {name}, which ptxvk lacks")),
            }
        }

        // A library that has not been read may define any name.
        let has_read_all = program.not_found.is_empty()
            && self.libraries.iter().all(|library| library.support != Support::Absent);
        let own: HashSet<_> = program.parts.iter().flat_map(|part| exports(&part.bytes)).collect();
        let imports = program.parts.iter().flat_map(|part| &part.needs.imports);
        for name in imports.filter(|&name| is_cuda_call(name) && !own.contains(name)).collect::<BTreeSet<_>>()
        {
            if !exported.contains(name) && has_read_all {
                self.obstacles.push(format!("it imports `{name}`, which ptxvk's libraries do not export"));
            } else if exported.contains(name) && !implemented.contains(name) {
                self.refused_calls.insert(name.clone());
            }
        }
    }

    fn add_code(&mut self, part: &Part) -> Result<(), fatbin::Error> {
        let file = input::display(&part.path);
        if part.needs.has_static_runtime {
            self.obstacles.push(format!("{file} {STATIC_RUNTIME}"));
        }
        let modules = fatbin::list(&part.bytes)?;
        if modules.is_empty() {
            return Ok(());
        }
        let best: Vec<_> = modules.iter().filter_map(|module| module.best_ptx(input::ARCHITECTURE)).collect();
        if best.is_empty() {
            self.obstacles.push(format!("{file}: {}", fatbin::Error::OnlyMachineCode));
        }
        for found in parallel::map(&best, |entry| kernel_names(entry)) {
            let kernel = |name: String| Kernel { demangled: names::demangle(&name).into_owned(), name };
            self.kernels.extend(found?.into_iter().map(kernel));
        }
        let targets = |kind| {
            let entries = modules.iter().flat_map(|module| &module.entries);
            entries.filter(|entry| entry.kind == kind).map(|entry| entry.architecture).collect()
        };
        self.code.push(Code {
            file,
            modules: modules.len(),
            modules_without_ptx: modules.len() - best.len(),
            ptx_targets: targets(Kind::Ptx),
            machine_targets: targets(Kind::MachineCode),
        });
        Ok(())
    }

    /// The verdict comes last, where a reader of thousands of kernels finds it.
    fn show(&self, report: &mut Report) {
        for Kernel { demangled, .. } in &self.kernels {
            report.say(format_args!("kernel {demangled}"));
        }
        self.code.iter().for_each(|code| report.say(code));
        for Library { name, support } in &self.libraries {
            let support = match support {
                Support::Implemented => "ptxvk has it",
                Support::StandIn => "it loads, and refuses every call",
                Support::Absent => "ptxvk lacks it",
            };
            report.say(format_args!("library {name}: {support}"));
        }
        for name in &self.libraries_not_found {
            report.say(format_args!("library {name}: not found, and so not inspected"));
        }
        if !self.refused_calls.is_empty() {
            report.say(format_args!("calls that are not supported: {}", listed(&self.refused_calls)));
        }
        for obstacle in &self.obstacles {
            report.say(format_args!("cannot run: {obstacle}"));
        }
        if self.obstacles.is_empty() {
            report.say(format_args!("it can run under `ptxvk exec`{}", self.provisos()));
        }
        let mut entry = json!(self);
        entry["can_run"] = self.obstacles.is_empty().into();
        report.set("program", entry);
    }

    fn provisos(&self) -> String {
        let mut provisos = String::new();
        if !self.libraries_not_found.is_empty() {
            provisos += &format!(", if the loader finds {}", listed(&self.libraries_not_found));
        }
        if !self.refused_calls.is_empty() {
            provisos += ", unless it makes those calls";
        }
        provisos
    }
}

fn listed(names: &BTreeSet<String>) -> String {
    Vec::from_iter(names.iter().map(String::as_str)).join(", ")
}

impl std::fmt::Display for Code {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "code in {}: {} modules", self.file, self.modules)?;
        for (what, targets) in [("PTX", &self.ptx_targets), ("machine code", &self.machine_targets)] {
            if !targets.is_empty() {
                let names = Vec::from_iter(targets.iter().map(|number| format!("sm_{number}")));
                write!(out, "; {what} for {}", names.join(", "))?;
            }
        }
        if self.modules_without_ptx > 0 {
            write!(out, "; {} have no PTX, and cannot be loaded", self.modules_without_ptx)?;
        }
        Ok(())
    }
}

/// The names that a shared library defines.
fn exports(library: &[u8]) -> Vec<String> {
    let exports = object::File::parse(library).and_then(|file| file.exports()).unwrap_or_default();
    exports.iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect()
}

/// By the naming of NVIDIA's libraries, such as `cuInit`, `cublasSgemm_v2` or `__cudaRegisterVar`.
fn is_cuda_call(name: &str) -> bool {
    let prefix = name.trim_start_matches('_').split(char::is_uppercase).next().unwrap_or_default();
    matches!(prefix, "cu" | "cuda" | "cublas" | "cufft" | "curand" | "cusolver" | "cusparse")
}

fn kernel_names(module: &Entry) -> Result<Vec<String>, fatbin::Error> {
    Ok(names::kernels_in(&String::from_utf8_lossy(&module.unpack()?)).map(str::to_owned).collect())
}
