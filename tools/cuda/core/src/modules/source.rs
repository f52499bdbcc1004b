//! PTX that has been read and linked, before any device has it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use abi::Status;
use parking_lot::Mutex;
use ptxvk_translator::DiagnosticKind;

use crate::error::{Error, Result};
use crate::log;
use crate::modules::file::File;
use crate::modules::image::{self, Text};
use crate::modules::packed::{FatBinary, Packed};
use crate::settings::Settings;

/// The parser refuses any later one, and reads a later minor version in the hope that it uses nothing new.
const LATEST_MAJOR_VERSION: u32 = 9;
/// The excerpts of a small module may repeat this much.
const MOST_REPEATED_BYTES: usize = 1 << 20;

/// A parsed module, or the part of one that lies outside its kernels.
pub struct Source {
    parsed: Arc<ptxvk_translator::Module>,
    /// One for each of its texts.
    files: Vec<File>,
    deferred: Option<Deferred>,
}

/// The kernels that are parsed only when they are asked for, each in an excerpt.
struct Deferred {
    packed: Packed,
    sources_folder: PathBuf,
    excerpts: Mutex<Vec<Arc<Source>>>,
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
        Source::read(&texts, &settings.sources_folder).map(Arc::new)
    }

    /// Reads a fat binary but for its kernels. A mistake in one of those is reported when it is asked for, as under
    /// CUDA's lazy loading.
    pub fn parse_lazily(binary: FatBinary, settings: &Settings) -> Result<Arc<Source>> {
        let unpack = || image::in_bytes(&binary, settings.architecture);
        let texts = log::phase("unpacking", "a fat binary", unpack)?;
        if let [text] = &texts[..]
            && settings.linked.is_empty()
            && let Some((packed, common)) = Packed::new(binary, settings.architecture, text)
            // What lies outside the kernels may name one.
            && let Ok(source) = Source::read(&[common], &settings.sources_folder)
        {
            let sources_folder = settings.sources_folder.clone();
            let deferred = Deferred { packed, sources_folder, excerpts: Mutex::default() };
            return Ok(Arc::new(Source { deferred: Some(deferred), ..source }));
        }
        Source::parse(texts, settings)
    }

    fn read(texts: &[Text], sources_folder: &Path) -> Result<Source> {
        let files: Vec<_> = texts.iter().map(|text| File::of(text, sources_folder)).collect();
        let named: Vec<_> =
            std::iter::zip(&files, texts).map(|(file, text)| (&*file.path, &*text.ptx)).collect();
        let subject = files.first().map_or("", |file| &file.path);
        let link = || checked(ptxvk_translator::Module::link_keeping_names(&named), texts);
        let parsed = log::phase("parsing", subject, link).inspect_err(|_| {
            std::iter::zip(&files, texts).for_each(|(file, text)| file.provide(&text.ptx));
        })?;
        Ok(Source { parsed: Arc::new(parsed), files, deferred: None })
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.parsed.kernel_names().map(str::to_owned).collect();
        if let Some(deferred) = &self.deferred {
            names.extend(deferred.packed.kernel_names()?);
        }
        Ok(names)
    }

    /// The parsed module that has a kernel: this one, or an excerpt.
    pub fn holding(&self, kernel: &str) -> Result<Option<Arc<ptxvk_translator::Module>>> {
        let holds = |source: &Source| source.parsed.kernel_names().any(|name| name == kernel);
        let Some(deferred) = self.deferred.as_ref().filter(|_| !holds(self)) else {
            return Ok(holds(self).then(|| self.parsed.clone()));
        };
        let excerpts = deferred.excerpts.lock().clone();
        if let Some(known) = excerpts.iter().find(|excerpt| holds(excerpt)) {
            return Ok(Some(known.parsed.clone()));
        }
        // Each excerpt repeats what lies outside the kernels. Once those repeats outweigh the text, all is read at once.
        let repeated_bytes = excerpts.len() * self.parsed.texts().map(|(_, text)| text.len()).sum::<usize>();
        let reads_all = repeated_bytes > deferred.packed.text_bytes.max(MOST_REPEATED_BYTES);
        let Some(text) = deferred.packed.excerpt_for(kernel, reads_all)? else {
            return Ok(None);
        };
        let excerpt = Arc::new(Source::read(&[text], &deferred.sources_folder)?);
        deferred.excerpts.lock().push(excerpt.clone());
        Ok(holds(&excerpt).then(|| excerpt.parsed.clone()))
    }

    /// The same module with all its kernels.
    pub fn whole(self: Arc<Self>) -> Result<Arc<Source>> {
        let Some(deferred) = &self.deferred else { return Ok(self) };
        Source::read(&[deferred.packed.whole()?], &deferred.sources_folder).map(Arc::new)
    }

    /// Finds the mistakes of one text that linking it with others cannot mend.
    pub fn check_alone(text: &Text, settings: &Settings) -> Result {
        let file = File::of(text, &settings.sources_folder);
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
            self.provide_files(&|_| true);
        }
        error
    }

    /// Writes the copies of those of its texts whose paths are wanted.
    pub(crate) fn provide_files(&self, is_wanted: &dyn Fn(&str) -> bool) {
        for (file, (_, ptx)) in std::iter::zip(&self.files, self.parsed.texts()) {
            if is_wanted(&file.path) {
                file.provide(ptx);
            }
        }
        if let Some(deferred) = &self.deferred {
            deferred.excerpts.lock().iter().for_each(|excerpt| excerpt.provide_files(is_wanted));
        }
    }
}

/// Refuses what the parser has made of some texts, if any part of it is invalid.
fn checked(
    parsed: std::result::Result<ptxvk_translator::Module, ptxvk_translator::Error>,
    texts: &[Text],
) -> Result<ptxvk_translator::Module> {
    let module = parsed.map_err(|error| unreadable(error, texts.iter().map(|text| &*text.ptx)))?;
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
