//! PTX that has been read and linked, before any device has it.
//!
//! A message about a text points into a file. Where the program gave none, a copy is written when a message first
//! needs it.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::sync::Arc;

use abi::Status;
use ptxvk_translator::DiagnosticKind;

use crate::error::{Error, Result};
use crate::log;
use crate::modules::image::{self, Text};
use crate::settings::Settings;

/// The parser refuses any later one, and reads a later minor version in the hope that it uses nothing new.
const LATEST_MAJOR_VERSION: u32 = 9;

/// A parsed module.
pub struct Source {
    parsed: Arc<ptxvk_translator::Module>,
    /// One for each of its texts.
    files: Vec<File>,
}

/// What messages call a text.
struct File {
    path: String,
    is_copy: bool,
}

impl Source {
    /// Reads texts as one module. What is only unsupported costs no other kernel, and is reported when its own is
    /// asked for.
    pub fn parse(mut texts: Vec<Text>, settings: &Settings) -> Result<Arc<Source>> {
        if texts.iter().any(|text| text.ptx.contains(".extern")) {
            for path in &settings.linked {
                texts.extend(image::in_file(path, settings.architecture)?);
            }
        }
        let files: Vec<_> = texts.iter().map(|text| File::of(text, settings)).collect();
        let named: Vec<_> =
            std::iter::zip(&files, &texts).map(|(file, text)| (&*file.path, &*text.ptx)).collect();
        let subject = files.first().map_or("", |file| &file.path);
        let parsed = log::phase("parsing", subject, || link(&named)).inspect_err(|_| {
            std::iter::zip(&files, &texts).for_each(|(file, text)| file.provide(&text.ptx));
        })?;
        Ok(Arc::new(Source { parsed: Arc::new(parsed), files }))
    }

    /// Finds the mistakes of one text that linking it with others cannot mend.
    pub fn check_alone(text: &Text, settings: &Settings) -> Result {
        let file = File::of(text, settings);
        let check = || {
            let module = ptxvk_ptx::Module::parse(&file.path, &text.ptx)
                .map_err(|error| unreadable(error, [&*text.ptx]))?;
            let mut problems = module.kernels().flat_map(|(_, kernel)| &kernel.errors);
            let mistake = problems.find(|problem| problem.kind == DiagnosticKind::Invalid);
            mistake.map_or(Ok(()), |mistake| Err(module.sources.error([mistake]).into()))
        };
        log::phase("parsing", &file.path, check).inspect_err(|_| file.provide(&text.ptx))
    }

    /// As the translator has it.
    pub fn parsed(&self) -> &Arc<ptxvk_translator::Module> {
        &self.parsed
    }

    /// Passes on an error, and sees to it that the files which it points into exist.
    pub fn explain(&self, error: impl Into<Error>) -> Error {
        let error = error.into();
        if error.status == Status::INVALID_PTX {
            self.provide_files();
        }
        error
    }

    /// Whether it has several texts, so that a fault in it names the file as well as the line.
    pub fn is_linked(&self) -> bool {
        self.files.len() > 1
    }

    /// Writes the copies of its texts.
    pub fn provide_files(&self) {
        for (file, (_, ptx)) in std::iter::zip(&self.files, self.parsed.texts()) {
            file.provide(ptx);
        }
    }
}

fn link(texts: &[(&str, &str)]) -> Result<ptxvk_translator::Module> {
    let module = ptxvk_translator::Module::link(texts)
        .map_err(|error| unreadable(error, texts.iter().map(|text| text.1)))?;
    let of_kernels = module
        .kernel_names()
        .filter_map(|name| module.parameters(name).err())
        .flat_map(|error| error.diagnostics);
    let mistake = module
        .link_conflict()
        .into_iter()
        .chain(module.diagnostics())
        .chain(of_kernels)
        .find(|found| found.kind == DiagnosticKind::Invalid);
    if let Some(mistake) = mistake {
        return Err(Error::new(Status::INVALID_PTX, mistake));
    }
    if module.address_bits() != 64 {
        return Err(Error::new(Status::INVALID_PTX, "the module has 32-bit addresses, and the program 64"));
    }
    Ok(module)
}

/// CUDA has a code of its own for PTX that is too new, on which programs try an older version.
fn unreadable<'a>(error: ptxvk_translator::Error, texts: impl IntoIterator<Item = &'a str>) -> Error {
    let major_version =
        |ptx: &str| ptx.split_once(".version")?.1.split_once('.')?.0.trim().parse::<u32>().ok();
    let is_too_new = texts.into_iter().filter_map(major_version).any(|major| major > LATEST_MAJOR_VERSION);
    Error::new(if is_too_new { Status::UNSUPPORTED_PTX_VERSION } else { Status::INVALID_PTX }, error)
}

impl File {
    fn of(text: &Text, settings: &Settings) -> File {
        if let Some(path) = &text.path {
            return File { path: path.clone(), is_copy: false };
        }
        // One name for one text, so that a program which fails again leaves no more files.
        let mut hasher = DefaultHasher::new();
        hasher.write(text.ptx.as_bytes());
        let path = settings.sources_folder.join(format!("{:016x}.ptx", hasher.finish()));
        File { path: path.display().to_string(), is_copy: true }
    }

    fn provide(&self, ptx: &str) {
        if !self.is_copy {
            return;
        }
        let path = Path::new(&self.path);
        let written =
            path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, ptx));
        if let Err(error) = written {
            log::warn(format_args!("cannot keep a module's text in {}: {error}", self.path));
        }
    }
}
