//! `exec --capture`: writes launches as launch files, with the memory that they can reach.
//!
//! An aligned 64-bit word whose value lies within an allocation is taken for a pointer, and so relocated. Aligned bytes
//! that are exactly a tensor map of such an allocation are written as one.

use std::path::Path;

use abi::Status;
use parking_lot::Mutex;
use ptxvk_abi::tensor_map;
use ptxvk_device::{Memory, Shape};
use ptxvk_launch_file::file::{Field, LaunchFile, LaunchSpec, MemorySpec, Struct, TensorMapSpec, Value};
use ptxvk_launch_file::{Array, Element, Number, names};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::modules::function::Function;
use crate::modules::module::Module;
use crate::settings::CaptureSettings;
use crate::stream::Stream;
use crate::{log, memory, textures};

const POINTER_BYTES: usize = 8;
/// A mangled name can be longer than that of a folder.
const LONGEST_NAME: usize = 200;

/// How often each kernel has been launched.
#[derive(Default)]
struct Counts(Mutex<FxHashMap<String, usize>>);

/// Writes a launch that is about to be queued, if it is wanted. That waits for the stream.
pub fn write(
    settings: &CaptureSettings,
    stream: &Stream,
    function: &Function,
    shape: Shape,
    parameters: &[u8],
) -> Result {
    let name = function.name();
    if !names::holds(name, &settings.pattern) || earlier_launches(stream, name) >= settings.count {
        return Ok(());
    }
    let mut snapshot = Snapshot {
        stream,
        files: Vec::new(),
        buffers: Vec::new(),
        tensor_maps: Vec::new(),
        has_texture: false,
    };
    let launch_file = snapshot.describe(function, shape, parameters)?;
    if snapshot.has_texture || function.module().has_references() {
        log::warn(format_args!("`{name}` may use a texture or a surface, so its launch is not captured"));
        return Ok(());
    }
    let failure = |why: &dyn std::fmt::Display| {
        let folder = settings.folder.display();
        Error::new(Status::OPERATING_SYSTEM, format_args!("cannot capture a launch in {folder}: {why}"))
    };
    snapshot.add_file("launch.toml", launch_file.to_toml().map_err(|why| failure(&why))?.into_bytes());
    let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
    write_folder(&settings.folder, name, &snapshot.files).map_err(|why| failure(&why))
}

fn earlier_launches(stream: &Stream, kernel: &str) -> usize {
    let counts = stream.context().driver().attached::<Counts>();
    let mut counts = counts.0.lock();
    let count = counts.entry(kernel.to_owned()).or_default();
    std::mem::replace(count, *count + 1)
}

/// A launch's files, and the allocations that it has been found to reach.
struct Snapshot<'a> {
    stream: &'a Stream,
    files: Vec<File>,
    buffers: Vec<Memory>,
    tensor_maps: Vec<(String, TensorMapSpec)>,
    has_texture: bool,
}

struct File {
    name: String,
    contents: Vec<u8>,
}

impl Snapshot<'_> {
    fn add_file(&mut self, name: &str, contents: Vec<u8>) {
        self.files.push(File { name: name.to_owned(), contents });
    }

    fn describe(&mut self, function: &Function, shape: Shape, parameters: &[u8]) -> Result<LaunchFile> {
        let mut file = self.texts(function);
        let arguments = function
            .parameters()
            .iter()
            .map(|parameter| {
                self.argument(&parameters[parameter.offset as usize..][..parameter.size as usize])
            })
            .collect();
        file.launch.push(LaunchSpec::new(function.name(), shape, arguments));
        self.variables(function.module(), &mut file)?;
        // Reading a buffer may find more.
        let mut index = 0;
        while let Some(buffer) = self.buffers.get(index).cloned() {
            let name = format!("buffer{index}");
            file.buffers.insert(name.as_str().into(), self.contents(&name, &buffer)?);
            index += 1;
        }
        file.tensor_maps.extend(self.tensor_maps.drain(..).map(|(name, spec)| (name.as_str().into(), spec)));
        Ok(file)
    }

    fn texts(&mut self, function: &Function) -> LaunchFile {
        let mut file = LaunchFile::new("module0.ptx");
        for (index, (_, ptx)) in function.source().texts().enumerate() {
            let name = format!("module{index}.ptx");
            self.add_file(&name, ptx.into());
            if index > 0 {
                file.link.push(name.into());
            }
        }
        file
    }

    fn variables(&mut self, module: &Module, file: &mut LaunchFile) -> Result {
        let relocations = &module.data().relocations;
        for (index, variable) in module.variables().enumerate() {
            // One that starts with an address keeps that, since a launch file cannot point to a variable.
            let range = variable.offset..variable.offset + variable.size;
            if !relocations.iter().any(|relocation| range.contains(&relocation.offset)) {
                let memory = module.backend().variable(&variable.name)?;
                let contents = self.contents(&format!("variable{index}"), &memory)?;
                file.variables.insert(variable.name.as_str().into(), contents);
            }
        }
        Ok(())
    }

    /// How a launch file writes these bytes, if they are a pointer.
    fn pointer(&mut self, word: &[u8]) -> Option<String> {
        let pointer = u64::from_le_bytes(word.try_into().ok().filter(|word| *word != [0; POINTER_BYTES])?);
        let context = self.stream.context();
        self.has_texture |= textures::hooks::is_object(context, pointer);
        let allocation = memory::hooks::allocation_at(context, pointer)?;
        let offset = pointer - allocation.pointer();
        let known = self.buffers.iter().position(|buffer| buffer.pointer() == allocation.pointer());
        let index = known.unwrap_or_else(|| {
            self.buffers.push(allocation);
            self.buffers.len() - 1
        });
        Some(format!("buffer{index}+{offset}"))
    }

    /// Gives a field for each tensor map in these bytes, and zeroes it there.
    fn take_tensor_maps(&mut self, bytes: &mut [u8]) -> Vec<Field> {
        let mut fields = Vec::new();
        for at in (0..bytes.len()).step_by(abi::tensor_map::ALIGNMENT as usize) {
            let spec = TensorMapSpec::recognise(&bytes[at..], |address| self.pointer(&address.to_le_bytes()));
            if let Some(spec) = spec {
                let name = format!("tensor_map{}", self.tensor_maps.len());
                fields.push(Field::tensor_map(at as u64, name.clone()));
                self.tensor_maps.push((name, spec));
                bytes[at..][..tensor_map::BYTES].fill(0);
            }
        }
        fields
    }

    fn argument(&mut self, bytes: &[u8]) -> Value {
        let mut bytes = bytes.to_vec();
        let maps = self.take_tensor_maps(&mut bytes);
        let mut fields = Vec::new();
        for (at, word) in (0..).step_by(POINTER_BYTES).zip(bytes.chunks(POINTER_BYTES)) {
            match self.pointer(word) {
                Some(pointer) if bytes.len() == POINTER_BYTES => return Value::Text(pointer),
                Some(pointer) => fields.push(Field::pointer(at, pointer)),
                None if !maps.is_empty() && word == [0; POINTER_BYTES] => {}
                None => {
                    let array = untyped(word.to_vec());
                    let places = (at..).step_by(array.element.bytes);
                    let field = |(at, bits): (u64, u64)| {
                        Field::number(at, array.element, Number::Integer(bits.into()))
                    };
                    fields.extend(places.zip(array.bits()).map(field));
                }
            }
        }
        fields.extend(maps);
        Value::Struct(Struct { fields })
    }

    fn contents(&mut self, name: &str, memory: &Memory) -> Result<MemorySpec> {
        let mut bytes = vec![0; memory.bytes() as usize];
        self.stream.enqueue(|queue| queue.read(memory, &mut bytes))?;
        let mut pointers = self.take_tensor_maps(&mut bytes);
        for (at, word) in (0..).step_by(POINTER_BYTES).zip(bytes.chunks_mut(POINTER_BYTES)) {
            if let Some(pointer) = self.pointer(word) {
                pointers.push(Field::pointer(at, pointer));
                word.fill(0);
            }
        }
        let file = format!("{name}.npy");
        self.add_file(&file, untyped(bytes).to_npy());
        let fields = Some(pointers).filter(|pointers| !pointers.is_empty());
        Ok(MemorySpec { file: Some(file.into()), fields, ..MemorySpec::default() })
    }
}

/// As words if they are whole, since the types of memory are not known.
fn untyped(bytes: Vec<u8>) -> Array {
    let element = if bytes.len().is_multiple_of(Element::WORD.bytes) { Element::WORD } else { Element::BYTE };
    Array::flat(element, bytes)
}

/// Into the first of `NAME-0`, `NAME-1` and so on that is not there yet. A reader never sees a part of it.
fn write_folder(parent: &Path, name: &str, files: &[File]) -> std::io::Result<()> {
    std::fs::create_dir_all(parent)?;
    let folder = tempfile::tempdir_in(parent)?;
    for file in files {
        std::fs::write(folder.path().join(&file.name), &file.contents)?;
    }
    let mut number = 0;
    loop {
        // Another thread or process may take a name first.
        let path = parent.join(format!("{name}-{number}"));
        match std::fs::rename(&folder, &path) {
            Err(_) if path.exists() => number += 1,
            outcome => return outcome,
        }
    }
}
