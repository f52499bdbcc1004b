//! Writes launches as launch files, with the memory that they can reach.
//!
//! An aligned 64-bit word whose value lies within an allocation is taken for a pointer, and so relocated.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use npyz::WriterBuilder;
use ptxvk_translator::description::VariableKind;

use crate::driver::Driver;
use crate::engine::setting;
use crate::error::{INVALID_VALUE, Result, UNKNOWN, unsupported};
use crate::memory::{Allocation, Kind};
use crate::work::Launch;

pub struct Capture {
    folder: PathBuf,
    /// A part of the names of the kernels that are wanted, and how many launches of each.
    pattern: String,
    count: usize,
    seen: HashMap<String, usize>,
}

impl Capture {
    pub fn from_settings() -> Result<Option<Capture>> {
        let count = setting("CAPTURE_COUNT").map_or(Ok(1), |count| count.parse());
        let count = count.map_err(|_| INVALID_VALUE.because("PTXVK_CAPTURE_COUNT is not a number"))?;
        let pattern = setting("CAPTURE_KERNEL").unwrap_or_default();
        Ok(std::env::var_os("PTXVK_CAPTURE").map(|folder| Capture {
            folder: folder.into(),
            pattern,
            count,
            seen: HashMap::new(),
        }))
    }

    fn wants(&mut self, kernel: &str) -> bool {
        let seen = self.seen.entry(kernel.to_owned()).or_default();
        *seen += 1;
        kernel.contains(&self.pattern) && *seen <= self.count
    }
}

/// A launch's files, and the allocations that it has been found to reach.
#[derive(Default)]
struct Snapshot {
    files: Vec<(String, Vec<u8>)>,
    buffers: Vec<Allocation>,
    has_texture: bool,
}

impl Driver {
    pub fn capture_launch(&mut self, launch: &Launch) -> Result {
        let name = self.objects.functions.get(launch.function)?.name.clone();
        let Some(folder) =
            self.capture.as_mut().and_then(|capture| capture.wants(&name).then(|| capture.folder.clone()))
        else {
            return Ok(());
        };
        let mut snapshot = Snapshot::default();
        let text = self.describe(launch, &name, &mut snapshot)?;
        if snapshot.has_texture {
            return Err(unsupported(format_args!("capturing `{name}`, which takes a texture or a surface,")));
        }
        snapshot.files.push(("launch.toml".to_owned(), text.into_bytes()));
        let written = write_whole(&folder, &name[..name.floor_char_boundary(200)], &snapshot.files);
        written.map_err(|error| {
            UNKNOWN.because(format_args!("cannot capture a launch in {}: {error}", folder.display()))
        })
    }

    fn describe(&mut self, launch: &Launch, kernel: &str, snapshot: &mut Snapshot) -> Result<String> {
        let handle = self.objects.functions.get(launch.function)?.module;
        let loaded = self.objects.modules.get(handle)?;
        let (module, mut text) = (loaded.module.clone(), String::new());
        snapshot.files.extend(
            loaded
                .texts
                .iter()
                .enumerate()
                .map(|(index, text)| (format!("module{index}.ptx"), text.clone().into_bytes())),
        );
        let names: Vec<_> = snapshot.files.iter().map(|file| &file.0).collect();
        let _ = writeln!(text, "module = {:?}\nlink = {:?}", names[0], &names[1..]);

        let arguments: Vec<_> = launch.arguments.iter().map(|bytes| self.argument(bytes, snapshot)).collect();
        let is_data = |kind| matches!(kind, VariableKind::Global | VariableKind::Const);
        // A variable that starts with an address keeps that, since a launch file cannot point to a variable.
        for (index, variable) in
            module.data().variables.iter().enumerate().filter(|(_, variable)| is_data(variable.kind))
        {
            let range = variable.offset..variable.offset + variable.size;
            if !range.is_empty()
                && !module.data().relocations.iter().any(|relocation| range.contains(&relocation.offset))
            {
                let (address, bytes) = self.variable(handle, &variable.name)?;
                text += &self.table(
                    &format!("variables.{:?}", variable.name),
                    &format!("variable{index}"),
                    address,
                    bytes,
                    snapshot,
                )?;
            }
        }
        let mut index = 0;
        while let Some(&Allocation { address, bytes, .. }) = snapshot.buffers.get(index) {
            text += &self.table(
                &format!("buffers.buffer{index}"),
                &format!("buffer{index}"),
                address,
                bytes,
                snapshot,
            )?;
            index += 1;
        }
        let (shape, arguments) = (launch.shape, arguments.join(", "));
        let _ = write!(
            text,
            "\n[[launch]]\nkernel = {kernel:?}\ngrid = {:?}\nblock = {:?}\n",
            shape.grid, shape.block
        );
        Ok(text + &format!("shared = {}\nargs = [{arguments}]\n", shape.shared_bytes))
    }

    /// How a launch file writes a pointer.
    fn pointer(&mut self, word: &[u8], snapshot: &mut Snapshot) -> Option<String> {
        let address = u64::from_le_bytes(word.try_into().ok()?);
        snapshot.has_texture |= self.objects.textures.get(address as usize).is_ok();
        let (allocation, offset) =
            self.allocations.on_device(address, 0).filter(|found| found.0.kind != Kind::Variable)?;
        let known = snapshot.buffers.iter().position(|buffer| buffer.id == allocation.id);
        snapshot.buffers.extend(known.is_none().then_some(allocation));
        Some(format!("\"buffer{}+{offset}\"", known.unwrap_or(snapshot.buffers.len() - 1)))
    }

    fn argument(&mut self, bytes: &[u8], snapshot: &mut Snapshot) -> String {
        let mut fields = Vec::new();
        for (at, word) in (0..).step_by(8).zip(bytes.chunks(8)) {
            match self.pointer(word, snapshot) {
                Some(pointer) if bytes.len() == 8 => return pointer,
                Some(pointer) => fields.push(format!("{{ at = {at}, ptr = {pointer} }}")),
                None => {
                    let size = 1 << (word.len() | 4).trailing_zeros();
                    let value =
                        |part: &[u8]| part.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
                    let parts = (at..).step_by(size).zip(word.chunks(size));
                    fields
                        .extend(parts.map(|(at, part)| {
                            format!("{{ at = {at}, u{} = {:#x} }}", 8 * size, value(part))
                        }));
                }
            }
        }
        format!("{{ fields = [{}] }}", fields.join(", "))
    }

    fn table(
        &mut self,
        heading: &str,
        file: &str,
        address: u64,
        size: u64,
        snapshot: &mut Snapshot,
    ) -> Result<String> {
        let (mut bytes, mut fields) = (vec![0; size as usize], String::new());
        self.engine.read(address, &mut bytes)?;
        for (at, word) in (0..).step_by(8).zip(bytes.chunks_mut(8)) {
            if let Some(pointer) = self.pointer(word, snapshot) {
                let _ = writeln!(fields, "    {{ at = {at}, ptr = {pointer} }},");
                word.fill(0);
            }
        }
        snapshot.files.push((format!("{file}.npy"), to_npy(&bytes)));
        let fields = if fields.is_empty() { fields } else { format!("fields = [\n{fields}]\n") };
        Ok(format!("\n[{heading}]\nfile = \"{file}.npy\"\n{fields}"))
    }
}

/// As words if they are whole, since the types of memory are not known.
fn to_npy(bytes: &[u8]) -> Vec<u8> {
    let (ty, size) = if bytes.len().is_multiple_of(4) { ("<u4", 4) } else { ("|u1", 1) };
    let ty = npyz::DType::Plain(ty.parse().expect("NumPy has this type"));
    let options = npyz::WriteOptions::new_header_only().dtype(ty).shape(&[bytes.len() as u64 / size]);
    [&options.writer(Vec::new()).write_header_only().expect("writing to memory succeeds"), bytes].concat()
}

/// Into the first of `NAME-0`, `NAME-1` and so on that is not there yet.
fn write_whole(parent: &Path, name: &str, files: &[(String, Vec<u8>)]) -> std::io::Result<()> {
    std::fs::create_dir_all(parent)?;
    let folder = tempfile::Builder::new().tempdir_in(parent)?;
    files.iter().try_for_each(|(name, contents)| std::fs::write(folder.path().join(name), contents))?;
    let free = (0..).map(|number| parent.join(format!("{name}-{number}"))).find(|path| !path.exists());
    std::fs::rename(&folder, free.unwrap_or_default())
}
