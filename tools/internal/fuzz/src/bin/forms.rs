//! Writes every instruction form as launch files, a folder for each batch, to run on another device.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use ptxvk_launch_file::file::{LaunchFile, LaunchSpec, MemorySpec, Value};
use ptxvk_launch_file::{Class, Element, Number};
use ptxvk_reference::forms::{BLOCK, Batch, ROWS, batches};
use ptxvk_runtime::Shape;

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: forms DIR")?);
    for (index, batch) in batches().iter().enumerate() {
        let folder = root.join(format!("{index:03}"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("kernel.ptx"), batch.ptx())?;
        fs::write(folder.join("launch.toml"), launch_file(batch).to_toml()?)?;
    }
    Ok(())
}

fn launch_file(batch: &Batch) -> LaunchFile {
    let values = batch.operands(0).into_iter().map(|bits| Number::Integer((bits as i64).into()));
    let operands = MemorySpec {
        element: Some(Element { class: Class::Signed, bytes: 8 }),
        values: Some(values.collect()),
        ..MemorySpec::default()
    };
    let results = MemorySpec {
        element: Some(Element { class: Class::Unsigned, bytes: 8 }),
        count: Some(batch.results() as u64),
        ..MemorySpec::default()
    };
    let arguments = ["operands", "results"].map(|name| Value::Text(name.to_owned()));

    let mut file = LaunchFile::new("kernel.ptx");
    file.buffers.insert("operands".into(), operands);
    file.buffers.insert("results".into(), results);
    file.launch.push(LaunchSpec::new("forms", Shape::linear(ROWS as u32 / BLOCK, BLOCK), arguments.into()));
    file
}
