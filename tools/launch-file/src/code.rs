//! What a job runs: PTX, or kernels that were translated earlier.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ptxvk_device::Device;
use ptxvk_translator::description::{Data, Description, Parameter};
use ptxvk_translator::{Feature, Kernel, Module};

use crate::error::Result;
use crate::{input, names, read_files};

/// A module's kernels.
#[derive(Clone)]
pub enum Code {
    /// Linked with all that it needs.
    Ptx(Arc<Module>),
    /// As `ptxvk translate` has written them.
    Stored(Arc<Stored>),
}

/// At least one kernel, and all of one module.
pub struct Stored {
    /// In the order of their files' names.
    pub kernels: Vec<Kernel>,
    data: Arc<Data>,
}

impl Code {
    /// The features that a device must leave unused to run it.
    pub fn does_without(&self) -> BTreeSet<Feature> {
        match self {
            Code::Ptx(_) => BTreeSet::new(),
            Code::Stored(stored) => stored.kernels[0].description.does_without.clone(),
        }
    }

    /// Whether a path names stored kernels: a `.spv`, or a folder of them.
    pub fn is_stored(path: &Path) -> bool {
        input::has_extension(path, "spv") || path.is_dir()
    }

    /// Reads PTX, a fat binary or stored kernels. A folder may have those of several modules, if `kernel` is in the one
    /// that is wanted.
    ///
    /// An error outside a module's functions costs no kernel that does without what it declares, so it is none here.
    pub fn read(path: &Path, linked: &[PathBuf], kernel: Option<&str>) -> Result<Code> {
        if Code::is_stored(path) {
            return Ok(Code::Stored(Arc::new(Stored::read(path, kernel)?)));
        }
        Code::from_bytes(path, &input::read(path)?, linked)
    }

    /// From the bytes of a PTX file or a fat binary. `name` stands for them in messages.
    pub fn from_bytes(name: &Path, bytes: &[u8], linked: &[PathBuf]) -> Result<Code> {
        let Ok([module]) = <[_; 1]>::try_from(input::modules_in(name, bytes, linked, None)?) else {
            return Err(format!("{} holds several modules, and a launch takes one", name.display()).into());
        };
        Ok(Code::Ptx(Arc::new(module)))
    }

    /// Its PTX, unless it is stored.
    pub fn ptx(&self) -> Option<&Arc<Module>> {
        match self {
            Code::Ptx(module) => Some(module),
            Code::Stored(_) => None,
        }
    }

    /// The width of its pointers: 32 or 64.
    pub fn address_bits(&self) -> u32 {
        match self {
            Code::Ptx(module) => module.address_bits(),
            Code::Stored(stored) => stored.kernels[0].description.address_bits,
        }
    }

    /// Its variables.
    pub fn data(&self) -> &Data {
        match self {
            Code::Ptx(module) => module.data(),
            Code::Stored(stored) => &stored.data,
        }
    }

    /// As they are in PTX.
    pub fn kernel_names(&self) -> Vec<&str> {
        match self {
            Code::Ptx(module) => module.kernel_names().collect(),
            Code::Stored(stored) => kernel_names(&stored.kernels),
        }
    }

    /// A kernel's parameters, or the errors in the text that it reaches.
    pub fn parameters(&self, kernel: &str) -> Result<Vec<Parameter>> {
        match self {
            Code::Ptx(module) => Ok(module.parameters(kernel)?),
            Code::Stored(stored) => Ok(stored.description(kernel)?.parameters.clone()),
        }
    }

    /// What to tell a user who launches this kernel without dynamic shared memory, if it has any use for that. It is
    /// no error, since a kernel may leave such an array alone.
    pub fn warning_without_shared(&self, kernel: &str) -> Option<String> {
        let has_dynamic_shared = match self {
            Code::Ptx(module) => module.uses(kernel).ok()?.dynamic_shared,
            Code::Stored(stored) => stored.description(kernel).ok()?.has_dynamic_shared,
        };
        has_dynamic_shared.then(|| {
            format!(
                "`{kernel}` has an `.extern .shared` array, and is launched with no `shared` bytes for it; \
                 any access to the array gives undefined results"
            )
        })
    }

    /// Loads it, with fresh variables.
    pub fn load(&self, device: &dyn Device) -> ptxvk_device::Result<Arc<dyn ptxvk_device::Module>> {
        match self {
            Code::Ptx(module) => device.load(module.clone()),
            Code::Stored(stored) => device.load_stored(stored.kernels.clone()),
        }
    }
}

impl Stored {
    fn read(path: &Path, wanted: Option<&str>) -> Result<Stored, String> {
        let files = if path.is_dir() { modules_in_folder(path)? } else { vec![path.to_owned()] };
        let mut kernels: Vec<_> = files.iter().map(|file| read_kernel(file)).collect::<Result<_, _>>()?;
        let name = wanted.and_then(|wanted| names::find_by_part(&kernel_names(&kernels), wanted).ok());
        if let Some(own) = kernels.iter().find(|kernel| Some(&*kernel.description.kernel) == name) {
            let own = own.description.clone();
            kernels.retain(|other| is_of_one_module(&own, &other.description));
        }
        let Some(data) = Data::join(kernels.iter().map(|kernel| &kernel.description.data)) else {
            let why = if kernels.is_empty() { "no .spv file" } else { "the kernels of several modules" };
            return Err(format!("{} holds {why}", path.display()));
        };
        let mut sorted = kernel_names(&kernels);
        sorted.sort_unstable();
        if let Some([twice, _]) = sorted.array_windows().find(|[one, next]| one == next) {
            return Err(format!("{} holds several translations of `{twice}`; name one file", path.display()));
        }
        Ok(Stored { kernels, data })
    }

    fn description(&self, name: &str) -> Result<&Description, String> {
        let mut descriptions = self.kernels.iter().map(|kernel| &kernel.description);
        descriptions.find(|own| own.kernel == name).ok_or_else(|| format!("there is no kernel `{name}`"))
    }
}

fn kernel_names(kernels: &[Kernel]) -> Vec<&str> {
    kernels.iter().map(|kernel| kernel.description.kernel.as_str()).collect()
}

fn is_of_one_module(one: &Description, other: &Description) -> bool {
    one.address_bits == other.address_bits && Data::join([&one.data, &other.data]).is_some()
}

fn modules_in_folder(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let paths = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| input::cannot_read(folder, error))?;
    paths.retain(|path| input::has_extension(path, "spv"));
    paths.sort();
    Ok(paths)
}

/// A driver takes SPIR-V on trust, so this catches a file that is cut off, or is something else. The description is trusted to be its own.
fn read_kernel(path: &Path) -> Result<Kernel, String> {
    const MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
    const FUNCTION_END: [u8; 4] = 0x0001_0038_u32.to_le_bytes();

    let bytes = read_files::read(path).map_err(|error| input::cannot_read(path, error))?;
    if !bytes.starts_with(&MAGIC) {
        return Err(input::cannot_read(path, "it is not SPIR-V"));
    }
    if !bytes.ends_with(&FUNCTION_END) || !bytes.len().is_multiple_of(4) {
        return Err(input::cannot_read(path, "it is cut off"));
    }
    let beside = path.with_extension("json");
    let description = Description::from_json(&input::read_text(&beside)?)
        .map_err(|why| input::cannot_read(&beside, why))?;
    Ok(Kernel::new(bytemuck::pod_collect_to_vec(&bytes), description))
}
