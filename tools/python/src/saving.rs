//! A launch as a launch file.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ptxvk_device::Shape;
use ptxvk_launch_file::file::{self, Field, LaunchFile, LaunchSpec, MemorySpec, Struct};
use ptxvk_launch_file::{Code, Element, Number, input};
use ptxvk_translator::description::Relocation;
use pyo3::exceptions::PyFileExistsError;
use pyo3::prelude::*;

use crate::arguments::{Arguments, Piece, Value};
use crate::array::{Array, Texture, helpers, packed};
use crate::backend::lock;
use crate::errors::OrRaise;
use crate::launch::Kernel;
use crate::module::Loaded;

/// For the arrays of floats.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub atol: Option<f64>,
    pub rtol: Option<f64>,
    pub ulp: Option<u64>,
}

/// Gives the launch file's path, which is `launch.toml` in `path` unless that ends in `.toml`.
pub fn save(
    py: Python,
    path: &Path,
    kernel: &Kernel,
    shape: Shape,
    arguments: &Arguments,
    tolerance: Tolerance,
    may_overwrite: bool,
) -> PyResult<PathBuf> {
    let path = if input::has_extension(path, "toml") { path.to_owned() } else { path.join("launch.toml") };
    let folder = path.with_extension("files");
    if let Some(taken) = [&path, &folder].into_iter().find(|path| path.exists() && !may_overwrite) {
        return Err(PyFileExistsError::new_err(format!("{} is there already", taken.display())));
    }
    let mut snapshot = Snapshot {
        py,
        folder: folder.file_name().unwrap_or_default().into(),
        file: LaunchFile::new(""),
        files: Vec::new(),
        buffers: HashMap::new(),
        tolerance,
    };
    snapshot.add_module(&kernel.loaded)?;
    let values = snapshot.add_arguments(arguments, kernel.parameters.len())?;
    snapshot.file.launch.push(LaunchSpec::new(&kernel.name, shape, values));

    let text = snapshot.file.to_toml().or_raise()?;
    fs::create_dir_all(&folder)?;
    remove_stored_kernels(&folder)?;
    snapshot.files.iter().try_for_each(|(name, contents)| fs::write(folder.join(name), contents))?;
    fs::write(&path, text)?;
    Ok(path)
}

struct Snapshot<'py> {
    py: Python<'py>,
    /// From that of the launch file.
    folder: PathBuf,
    file: LaunchFile,
    /// The names and the contents of those in the folder.
    files: Vec<(String, Vec<u8>)>,
    /// The names of the device's arrays, by their addresses.
    buffers: HashMap<u64, String>,
    tolerance: Tolerance,
}

impl Snapshot<'_> {
    fn add_file(&mut self, name: String, contents: impl Into<Vec<u8>>) -> PathBuf {
        let path = self.folder.join(&name);
        self.files.push((name, contents.into()));
        path
    }

    /// Its code, and its variables and textures as they are now.
    fn add_module(&mut self, loaded: &Loaded) -> PyResult<()> {
        self.add_code(&loaded.code);
        for (index, variable) in loaded.variables().enumerate() {
            let contents = loaded.array_of(self.py, variable, None)?.numpy(self.py)?;
            let range = variable.offset..variable.offset + variable.size;
            let relocations = loaded.code.data().relocations.iter().filter(|one| range.contains(&one.offset));
            let start = |relocation: &Relocation| (relocation.offset - variable.offset) as usize;
            let addresses =
                Vec::from_iter(relocations.map(|one| start(one)..start(one) + one.bytes as usize));
            let spec = if addresses.is_empty() {
                self.contents(&format!("variable{index}"), &contents)?
            } else {
                around_addresses(&packed(&contents)?, addresses)
            };
            self.file.variables.insert(variable.name.as_str().into(), spec);
        }
        let bound = Vec::from_iter(
            lock(&loaded.textures).iter().map(|(name, own)| (name.clone(), own.clone_ref(self.py))),
        );
        bound.iter().try_for_each(|(name, texture)| self.add_texture(name, texture.get()))
    }

    fn add_code(&mut self, code: &Code) {
        match code {
            Code::Ptx(module) => {
                let add = |(index, (_, text))| self.add_file(format!("module{index}.ptx"), text as &str);
                self.file.link = module.texts().enumerate().map(add).collect();
                self.file.module = self.file.link.remove(0);
            }
            Code::Stored(stored) => {
                for (index, kernel) in stored.kernels.iter().enumerate() {
                    let words = kernel.spirv.iter().flat_map(|word| word.to_le_bytes());
                    self.add_file(format!("kernel{index}.spv"), Vec::from_iter(words));
                    self.add_file(format!("kernel{index}.json"), kernel.description.to_json());
                }
                self.file.module = self.folder.clone();
            }
        }
    }

    fn add_arguments(&mut self, arguments: &Arguments, count: usize) -> PyResult<Vec<file::Value>> {
        let mut values =
            Vec::from_iter((0..count).map(|_| file::Value::Struct(Struct { fields: Vec::new() })));
        let mut host_names = vec![None; arguments.host_arrays.len()];
        for piece @ Piece { parameter, at, .. } in &arguments.pieces {
            let name = if *at == 0 {
                format!("argument{}", parameter + 1)
            } else {
                format!("argument{}_{at}", parameter + 1)
            };
            let fields = match &piece.value {
                Value::Number(number, _) => {
                    values[*parameter] = file::Value::Number(*number);
                    continue;
                }
                Value::Bytes(bytes) => byte_fields(*at, bytes),
                &Value::HostArray(index) => {
                    if host_names[index].is_none() {
                        self.add_buffer(&name, &arguments.host_arrays[index])?;
                    }
                    vec![Field::pointer(*at as u64, host_names[index].get_or_insert(name).clone())]
                }
                Value::Array(array) => vec![Field::pointer(*at as u64, self.add_array(name, array.get())?)],
                Value::Texture(texture) => {
                    self.add_texture(&name, texture.get())?;
                    vec![Field::pointer(*at as u64, name)]
                }
            };
            if let file::Value::Struct(whole) = &mut values[*parameter] {
                whole.fields.extend(fields);
            }
        }
        Ok(values)
    }

    /// Gives its name, which is another if it is there already.
    fn add_array(&mut self, name: String, array: &Array) -> PyResult<String> {
        if let Some(known) = self.buffers.get(&array.memory.pointer()) {
            return Ok(known.clone());
        }
        self.add_buffer(&name, &array.numpy(self.py)?)?;
        self.buffers.insert(array.memory.pointer(), name.clone());
        Ok(name)
    }

    fn add_buffer(&mut self, name: &str, array: &Bound<PyAny>) -> PyResult<()> {
        let spec = self.contents(name, array)?;
        self.file.buffers.insert(name.into(), spec);
        Ok(())
    }

    fn add_texture(&mut self, name: &str, texture: &Texture) -> PyResult<()> {
        let mut spec = texture.spec()?;
        let texels = format!("texels{}", self.file.textures.len());
        if texture.is_shared {
            spec.buffer = Some(self.add_array(texels, texture.texels.get())?);
        } else {
            spec.file = self.contents(&texels, &texture.texels.get().numpy(self.py)?)?.file;
        }
        self.file.textures.insert(name.into(), spec);
        Ok(())
    }

    /// Adds a NumPy array as a file.
    fn contents(&mut self, name: &str, array: &Bound<PyAny>) -> PyResult<MemorySpec> {
        let (npy, has_floats): (Vec<u8>, bool) =
            helpers(self.py)?.call_method1("as_npy", (array,))?.extract()?;
        let spec =
            MemorySpec { file: Some(self.add_file(format!("{name}.npy"), npy)), ..MemorySpec::default() };
        let Tolerance { atol, rtol, ulp } = self.tolerance;
        Ok(if has_floats { MemorySpec { atol, rtol, ulp, ..spec } } else { spec })
    }
}

/// A variable keeps the addresses that it starts with, since a launch file cannot point to another variable.
fn around_addresses(bytes: &[u8], mut addresses: Vec<Range<usize>>) -> MemorySpec {
    addresses.sort_by_key(|address| address.start);
    addresses.push(bytes.len()..bytes.len());
    let mut fields = Vec::new();
    let mut start = 0;
    for address in addresses {
        fields.extend(byte_fields(start, &bytes[start..address.start]));
        start = address.end;
    }
    MemorySpec { fields: Some(fields), ..MemorySpec::default() }
}

/// All stored kernels in a folder are loaded, so those of an earlier save must go.
fn remove_stored_kernels(folder: &Path) -> io::Result<()> {
    let paths = (0..).map(|index| folder.join(format!("kernel{index}.spv")));
    for path in paths.take_while(|path| path.exists()) {
        fs::remove_file(path.with_extension("json"))?;
        fs::remove_file(path)?;
    }
    Ok(())
}

/// As words if they are whole.
fn byte_fields(at: usize, bytes: &[u8]) -> Vec<Field> {
    let element = if bytes.len().is_multiple_of(Element::WORD.bytes) { Element::WORD } else { Element::BYTE };
    let array = ptxvk_launch_file::Array::flat(element, bytes.to_vec());
    let places = (at as u64..).step_by(element.bytes);
    places
        .zip(array.bits())
        .map(|(at, bits)| Field::number(at, element, Number::Integer(bits.into())))
        .collect()
}
