//! Results as a file. It is a line that names the format, a line of JSON, and the bytes that this refers to.

use std::path::Path;

use ptxvk_launch_file::{input, read_files};
use serde::{Deserialize, Serialize};

use crate::suite::Device;

const MAGIC: &str = "ptxvk recording ";
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Recording {
    pub cases: Vec<Recorded>,
}

#[derive(Serialize, Deserialize)]
pub struct Recorded {
    pub name: String,
    /// See [`ptxvk_launch_file::Job::fingerprint`].
    pub inputs: String,
    pub runs: Vec<Run>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    #[serde(flatten)]
    pub device: Device,
    pub outcome: Outcome,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Finished { buffers: Vec<Bytes>, stdout: Option<String> },
    Unsupported(String),
    Failed(String),
}

/// In the file, equal bytes are stored once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bytes {
    start: usize,
    end: usize,
    #[serde(skip)]
    pub contents: Vec<u8>,
}

impl From<Vec<u8>> for Bytes {
    fn from(contents: Vec<u8>) -> Bytes {
        Bytes { start: 0, end: 0, contents }
    }
}

impl Recording {
    fn buffers(&mut self) -> impl Iterator<Item = &mut Bytes> {
        self.cases.iter_mut().flat_map(|case| &mut case.runs).flat_map(|run| match &mut run.outcome {
            Outcome::Finished { buffers, .. } => &mut buffers[..],
            _ => &mut [],
        })
    }

    pub fn encode(mut self) -> Vec<u8> {
        let (mut data, mut starts) = (Vec::new(), std::collections::HashMap::new());
        for buffer in self.buffers() {
            let length = buffer.contents.len();
            buffer.start = *starts.entry(std::mem::take(&mut buffer.contents)).or_insert_with_key(
                |contents: &Vec<u8>| {
                    data.extend(contents);
                    data.len() - length
                },
            );
            buffer.end = buffer.start + length;
        }
        [format!("{MAGIC}{FORMAT}\n{}\n", serde_json::json!(self)).into_bytes(), data].concat()
    }

    pub fn decode(file: &[u8]) -> Result<Recording, String> {
        /// What a file's buffers may come to, however much they share.
        const LARGEST: usize = 16 << 30;
        let mut parts = file.splitn(3, |&byte| byte == b'\n');
        let format = parts
            .next()
            .and_then(|line| str::from_utf8(line).ok()?.strip_prefix(MAGIC))
            .ok_or("it is not a recording")?;
        if format.ends_with('\r') {
            return Err("its line ends have been changed, as if it were text".to_owned());
        } else if format != FORMAT.to_string() {
            return Err(format!("it has format {format}, and this release reads format {FORMAT}"));
        }
        let mut recording: Recording = serde_json::from_slice(parts.next().unwrap_or_default())
            .map_err(|error| format!("it is damaged ({error})"))?;
        let (data, mut total) = (parts.next().unwrap_or_default(), 0);
        for buffer in recording.buffers() {
            let contents = data.get(buffer.start..buffer.end).ok_or("it is cut off")?;
            total += contents.len();
            buffer.contents = Some(contents)
                .filter(|_| total <= LARGEST)
                .ok_or("its results are larger than 16 GiB")?
                .to_vec();
        }
        Ok(recording)
    }

    pub fn read(path: &Path) -> Result<Recording, String> {
        let file = read_files::read(path).map_err(|error| input::cannot_read(path, error))?;
        Recording::decode(&file).map_err(|why| input::cannot_read(path, why))
    }
}
