//! PTX that has been read and linked, before any device has it.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use abi::Status;
use ptxvk_translator::DiagnosticKind;

use crate::error::{Error, Result};
use crate::log;
use crate::modules::image::{self, Text};
use crate::settings::Settings;

/// A parsed module.
#[derive(Clone)]
pub struct Source {
    parsed: Arc<ptxvk_translator::Module>,
    /// For each of its texts that is in no file, the file that messages name. It is written when one first does.
    copies: Arc<[Option<PathBuf>]>,
}

impl Source {
    /// Reads texts as one module. What is only unsupported costs no other kernel, and is reported when its own is
    /// asked for.
    pub fn parse(mut texts: Vec<Text>, settings: &Settings) -> Result<Source> {
        if texts.iter().any(|text| text.ptx.contains(".extern")) {
            for path in &settings.linked {
                texts.extend(image::in_file(path, settings.architecture)?);
            }
        }
        let copy_of =
            |text: &Text| text.path.is_none().then(|| settings.sources_folder.join(file_name(&text.ptx)));
        let copies: Arc<[_]> = texts.iter().map(copy_of).collect();
        let names: Vec<String> = std::iter::zip(&texts, &*copies)
            .filter_map(|(text, copy)| {
                text.path.clone().or_else(|| Some(copy.as_ref()?.display().to_string()))
            })
            .collect();
        let named: Vec<_> =
            std::iter::zip(&names, &texts).map(|(name, text)| (&**name, &*text.ptx)).collect();
        match log::phase("parsing", names.first().map_or("", String::as_str), || parse_and_check(&named)) {
            Ok(parsed) => Ok(Source { parsed: Arc::new(parsed), copies }),
            Err(error) => {
                write_copies(&copies, texts.iter().map(|text| text.ptx.as_str()));
                Err(error)
            }
        }
    }

    /// As the translator has it.
    pub fn parsed(&self) -> &Arc<ptxvk_translator::Module> {
        &self.parsed
    }

    /// Passes on an error, and sees to it that the files which it points into exist.
    pub fn explain(&self, error: impl Into<Error>) -> Error {
        let error = error.into();
        if error.status == Status::INVALID_PTX {
            write_copies(&self.copies, self.parsed.texts().map(|(_, ptx)| ptx));
        }
        error
    }
}

fn parse_and_check(texts: &[(&str, &str)]) -> Result<ptxvk_translator::Module> {
    let module = ptxvk_translator::Module::link(texts)?;
    let of_kernels = module
        .kernel_names()
        .filter_map(|name| module.parameters(name).err())
        .flat_map(|error| error.diagnostics);
    let mut diagnostics = module.diagnostics().into_iter().chain(of_kernels);
    if let Some(error) = diagnostics.find(|found| found.kind == DiagnosticKind::Invalid) {
        return Err(Error::new(Status::INVALID_PTX, error));
    }
    drop(diagnostics);
    if module.address_bits() != 64 {
        return Err(Error::new(Status::INVALID_PTX, "the module has 32-bit addresses, and the program 64"));
    }
    Ok(module)
}

/// The same for the same text, so that a program which fails again leaves no more files.
fn file_name(ptx: &str) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(ptx.as_bytes());
    format!("{:016x}.ptx", hasher.finish())
}

fn write_copies<'a>(copies: &[Option<PathBuf>], texts: impl Iterator<Item = &'a str>) {
    for (copy, ptx) in std::iter::zip(copies, texts) {
        let Some(path) = copy else { continue };
        let written =
            path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, ptx));
        if let Err(error) = written {
            log::warn(format_args!("cannot keep a module's text in {}: {error}", path.display()));
        }
    }
}
