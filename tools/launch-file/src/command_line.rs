//! A launch from the words of a command line.

use std::path::{Path, PathBuf};

use ptxvk_device::Shape;

use crate::error::Result;
use crate::file::{MemorySpec, Value};
use crate::input;
use crate::job::{Job, Launch};
use crate::{argument, data};

impl Job {
    /// Adds a launch whose arguments are numbers, `FILE.npy`, `NAME=FILE.npy` or `NAME=TYPE:COUNT`, with their buffers.
    pub fn add_launch(&mut self, kernel: String, shape: Shape, words: &[String]) -> Result<()> {
        let parameters = self.code.parameters(&kernel)?;
        let mut values = Vec::new();
        for (index, word) in words.iter().enumerate() {
            if let Ok(number) = word.parse() {
                values.push(Value::Number(number));
                continue;
            }
            let blame = |why| format!("argument {} (`{word}`): {why}", index + 1);
            let (name, spec) = buffer_spec(word).map_err(blame)?;
            // The same words twice are the same buffer.
            if !words[..index].contains(word) {
                self.add_buffer(&name, &spec).map_err(blame)?;
            }
            values.push(Value::Text(name));
        }
        let arguments =
            argument::encode_all(self, &parameters, &values).map_err(|why| format!("`{kernel}`: {why}"))?;
        self.launches.push(Launch { kernel, shape, parameters, arguments });
        Ok(())
    }

    fn add_buffer(&mut self, name: &str, spec: &MemorySpec) -> Result<(), String> {
        if self.buffers.iter().any(|buffer| buffer.name == name) {
            return Err(format!("another buffer is called `{name}`; write NAME=FILE.npy to tell them apart"));
        }
        self.buffers.push(data::buffer(name, spec, Path::new(""))?);
        Ok(())
    }
}

/// Reads `FILE.npy`, `NAME=FILE.npy` or `NAME=TYPE:COUNT`.
fn buffer_spec(text: &str) -> Result<(String, MemorySpec), String> {
    let named = text.split_once('=').filter(|_| !Path::new(text).exists());
    let path = PathBuf::from(named.map_or(text, |(_, rest)| rest));
    if ["npy", "png"].iter().any(|extension| input::has_extension(&path, extension)) {
        let name = named.map_or_else(
            || path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            |(name, _)| name.to_owned(),
        );
        return Ok((name, MemorySpec { file: Some(path), ..MemorySpec::default() }));
    }
    let Some((name, (element, count))) = named.and_then(|(name, rest)| Some((name, rest.split_once(':')?)))
    else {
        return Err("expected a number, a .npy or .png file, or NAME=TYPE:COUNT".to_owned());
    };
    let shape = count
        .split('x')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|_| format!("`{count}` is not a count, or a shape such as 480x640"))?;
    Ok((
        name.to_owned(),
        MemorySpec { element: Some(element.parse()?), shape: Some(shape), ..MemorySpec::default() },
    ))
}
