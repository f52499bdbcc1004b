//! Makes a job of a launch file.

use std::path::{Path, PathBuf};

use ptxvk_device::Shape;
use ptxvk_translator::Module;

use crate::code::Code;
use crate::error::{Error, Result};
use crate::file::{FORMAT, LaunchFile, LaunchSpec, Name};
use crate::input;
use crate::job::{Job, Launch};
use crate::{argument, data, names, read_files, tensor_map, texture};

/// Pads one to three sizes with ones.
pub fn dimensions(sizes: &[u32]) -> Result<[u32; 3], String> {
    if !(1..=3).contains(&sizes.len()) || sizes.contains(&0) {
        return Err(format!("{sizes:?} must be one to three sizes, none of them zero"));
    }
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

/// A launch file's text, for messages that point into it.
struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Source<'_> {
    fn error_at(&self, offset: usize, message: &str) -> Error {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.split('\n').count();
        let column = 1 + before.rsplit('\n').next().map_or(0, |line| line.chars().count());
        Error::Input(format!("{}:{line}:{column}: {message}", input::display(self.path)))
    }

    /// Turns a reason into an error at a name.
    fn blame(&self, what: &str, name: &Name) -> impl Fn(String) -> Error {
        move |why| self.error_at(name.offset(), &format!("{what} `{}`: {why}", name.as_str()))
    }
}

impl Job {
    /// Reads a launch file, and all that it names. `show` is given its PTX as soon as that is read, for its warnings.
    pub fn from_file(path: &Path, linked: &[PathBuf], show: impl FnOnce(&Module)) -> Result<Job> {
        Job::from_file_with(path, None, linked, show)
    }

    /// The same, with another module in place of the one that it names, if one is given.
    pub fn from_file_with(
        path: &Path,
        module: Option<&Path>,
        linked: &[PathBuf],
        show: impl FnOnce(&Module),
    ) -> Result<Job> {
        let text = input::read_text(path)?;
        let source = Source { path, text: text.trim_end_matches('\0') };
        Job::from_source(source, module, linked, show).inspect_err(|_| protect_named_files(path, &text))
    }

    fn from_source(
        source: Source,
        module: Option<&Path>,
        linked: &[PathBuf],
        show: impl FnOnce(&Module),
    ) -> Result<Job> {
        let file: LaunchFile = toml::from_str(source.text)
            .map_err(|error| source.error_at(error.span().map_or(0, |span| span.start), error.message()))?;
        if file.format > FORMAT {
            let message =
                format!("this file has format {}, and this release reads format {FORMAT}", file.format);
            return Err(source.error_at(0, &message));
        }
        let folder = source.path.parent().unwrap_or(Path::new(""));
        let linked: Vec<_> =
            file.link.iter().map(|path| folder.join(path)).chain(linked.iter().cloned()).collect();
        let module = module.map_or_else(|| folder.join(&file.module), Path::to_owned);
        let first_kernel = file.launch.first().map(|launch| launch.kernel.as_str());
        let mut job = Job::new(Code::read(&module, &linked, first_kernel)?);
        if let Some(module) = job.code.ptx() {
            show(module);
        }

        job.stdout = file.stdout;
        job.accepted = file.accept;
        for (name, spec) in &file.buffers {
            job.buffers
                .push(data::buffer(name.as_str(), spec, folder).map_err(source.blame("buffer", name))?);
        }
        for (name, spec) in file.textures.iter().chain(&file.surfaces) {
            let texture = texture::texture(&job, name.as_str(), spec, folder);
            job.textures.push(texture.map_err(source.blame("texture", name))?);
        }
        for (name, spec) in &file.tensor_maps {
            let map = tensor_map::tensor_map(&job, name.as_str(), spec);
            job.tensor_maps.push(map.map_err(source.blame("tensor map", name))?);
        }
        // Fields come last, since they may name any of those.
        for (index, (name, spec)) in file.buffers.iter().enumerate() {
            let fields = data::fields(&job, spec, job.buffers[index].bytes());
            job.buffers[index].contents.extend(fields.map_err(source.blame("buffer", name))?);
        }
        for (name, spec) in &file.variables {
            let variable = data::variable(&job, name.as_str(), spec, folder);
            job.variables.push(variable.map_err(source.blame("variable", name))?);
        }
        for spec in &file.launch {
            job.launches.push(launch(&job, spec, &source)?);
        }
        Ok(job)
    }
}

/// A launch file that is refused has inputs all the same, which no output may replace. Any string may name one.
fn protect_named_files(path: &Path, text: &str) {
    for string in text.split(['"', '\'']) {
        read_files::note(&path.with_file_name("").join(string));
    }
}

fn launch(job: &Job, spec: &LaunchSpec, source: &Source) -> Result<Launch> {
    let blame = source.blame("launch of", &spec.kernel);
    let grid = dimensions(&spec.grid).map_err(&blame)?;
    let block = dimensions(&spec.block).map_err(&blame)?;
    let kernel = names::find(&job.code.kernel_names(), spec.kernel.as_str());
    let kernel = kernel.map_err(|why| source.error_at(spec.kernel.offset(), &why))?.to_owned();
    let parameters = job.code.parameters(&kernel)?;
    let arguments = argument::encode_all(job, &parameters, &spec.args).map_err(&blame)?;
    let mut shape = Shape::new(grid, block).with_shared(spec.shared);
    shape.cluster = spec.cluster.as_deref().map(dimensions).transpose().map_err(&blame)?;
    Ok(Launch { kernel, shape, parameters, arguments })
}
