//! A job: buffers, variables, textures and launches, checked against their module and ready for any device.

mod argument;
mod command_line;
mod data;
mod execute;
mod expect;
mod file;
mod fingerprint;
mod texture;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ptxvk_runtime::Shape;
use ptxvk_translator::Module;
use ptxvk_translator::description::VariableKind;
use toml::Spanned;

use crate::array::Array;
use crate::files;
use crate::number::Element;
use crate::report::{Failure, Report, Result};
pub use command_line::from_command_line;
pub use execute::{Session, execute};
pub use expect::{Difference, Tolerance};
use file::LaunchFile;
pub use texture::{Texels, Texture};

pub struct Job {
    pub module: Arc<Module>,

    pub buffers: Vec<Memory>,
    pub variables: Vec<Memory>,
    pub textures: Vec<Texture>,
    pub launches: Vec<Launch>,
    /// What the kernels must print.
    pub stdout: Option<String>,
}

/// A buffer or a variable.
pub struct Memory {
    pub name: String,
    pub element: Element,
    pub shape: Vec<u64>,
    /// Laid over zeros, or over a variable's initial value.
    pub contents: Vec<Patch>,
    /// Whether the launch file has it as a PNG.
    pub is_image: bool,
    pub expected: Option<Array>,
    pub tolerance: Tolerance,
}

impl Memory {
    pub fn holding(&self, bytes: Vec<u8>) -> Array {
        Array { element: self.element, shape: self.shape.clone(), bytes }
    }

    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.element.bytes as u64, |bytes, &length| bytes.saturating_mul(length))
    }
}

/// Something to put at an offset.
pub struct Patch {
    pub at: u64,
    pub value: PatchValue,
}

pub enum PatchValue {
    Bytes(Vec<u8>),
    /// An element, over and over.
    Fill(Vec<u8>),
    /// The pointer to a buffer, or a texture's handle, plus an offset.
    Pointer {
        name: String,
        offset: u64,
        bytes: usize,
    },
}

pub struct Launch {
    pub kernel: String,
    pub shape: Shape,
    /// The size and the contents of each parameter.
    pub arguments: Vec<(u64, Vec<Patch>)>,
}

/// Pads one to three sizes with ones.
pub fn dimensions(sizes: &[u32]) -> Result<[u32; 3], String> {
    if !(1..=3).contains(&sizes.len()) || sizes.contains(&0) {
        return Err(format!("{sizes:?} must be one to three sizes, none of them zero"));
    }
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

impl Job {
    pub fn from_file(path: &Path, linked: &[PathBuf], report: &mut Report) -> Result<Job> {
        let text = files::read_text(path)?;
        let text = text.trim_end_matches('\0');
        let locate = |offset: usize, message: &str| {
            let before = &text[..text.floor_char_boundary(offset)];
            let (line, column) = (
                before.split('\n').count(),
                before.rsplit('\n').next().map_or(0, |line| line.chars().count()),
            );
            Failure::from(format!("{}:{line}:{}: {message}", files::display(path), column + 1))
        };
        let file: LaunchFile = toml::from_str(text)
            .map_err(|error| locate(error.span().map_or(0, |span| span.start), error.message()))?;
        if file.format > file::FORMAT {
            return Err(locate(
                0,
                &format!(
                    "this file has format {}, and this release reads format {}",
                    file.format,
                    file::FORMAT
                ),
            ));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        let linked = file.link.iter().map(|path| folder.join(path)).chain(linked.iter().cloned());
        let mut job = Job::for_module(&folder.join(&file.module), &linked.collect::<Vec<_>>(), report)?;
        let blame = |what: &str, name: &Spanned<String>| {
            let (start, what) = (name.span().start, format!("{what} `{}`", name.get_ref()));
            move |why: String| locate(start, &format!("{what}: {why}"))
        };

        job.stdout = file.stdout;
        for (name, spec) in &file.buffers {
            job.buffers.push(data::buffer(name.get_ref(), spec, folder).map_err(blame("buffer", name))?);
        }
        for (name, spec) in file.textures.iter().chain(&file.surfaces) {
            let texture = texture::texture(&job, name.get_ref(), spec, folder);
            job.textures.push(texture.map_err(blame("texture", name))?);
        }
        for (index, (name, spec)) in file.buffers.iter().enumerate() {
            let fields =
                data::fields(&job, spec, job.buffers[index].bytes()).map_err(blame("buffer", name))?;
            job.buffers[index].contents.extend(fields);
        }
        for (name, spec) in &file.variables {
            let variable = data::variable(&job, name.get_ref(), spec, folder);
            job.variables.push(variable.map_err(blame("variable", name))?);
        }
        for spec in &file.launch {
            let launch =
                dimensions(&spec.grid).and_then(|grid| Ok(Shape::new(grid, dimensions(&spec.block)?)));
            let shape = launch.map_err(blame("launch of", &spec.kernel))?.with_shared(spec.shared);
            let parameters = job.module.parameters(spec.kernel.get_ref())?;
            let arguments = argument::encode_all(&job, &parameters, &spec.args)
                .map_err(blame("launch of", &spec.kernel))?;
            job.launches.push(Launch { kernel: spec.kernel.get_ref().clone(), shape, arguments });
        }
        Ok(job)
    }

    /// Reads a module, and shows its warnings. An error outside its functions costs no kernel that does
    /// without what it declares, so it does not stop a job.
    fn for_module(path: &Path, linked: &[PathBuf], report: &mut Report) -> Result<Job> {
        let Ok([module]) = <[_; 1]>::try_from(files::read_modules(path, linked)?) else {
            return Err(format!("{} holds several modules, and a launch takes one", path.display()).into());
        };
        report.diagnose_module(&module);
        let (buffers, variables, textures, launches) = Default::default();
        Ok(Job { module: Arc::new(module), buffers, variables, textures, launches, stdout: None })
    }

    fn declared(
        &self,
        name: &str,
        kinds: &[VariableKind],
    ) -> Option<&ptxvk_translator::description::Variable> {
        self.module
            .data()
            .variables
            .iter()
            .find(|variable| variable.name == name && kinds.contains(&variable.kind))
    }

    /// The buffers, and then the variables.
    pub fn memories(&self) -> impl Iterator<Item = &Memory> {
        self.buffers.iter().chain(&self.variables)
    }
}
