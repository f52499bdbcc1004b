//! What loading and linking read from the program: images whose size is not given, and lists of options.

use std::path::Path;
use std::time::{Duration, Instant};

use abi::module::{FatBinaryWrapper, JitOption, LinkedWrapper};
use cuda::modules::image::{self, Text};
use ptxvk_fatbin as fatbin;

use crate::prelude::*;

/// The highest `CU_JIT_OPTIMIZATION_LEVEL`.
const FULL_OPTIMISATION: u32 = 4;

/// The texts of the image at a pointer.
pub fn texts_at(call: Call, image: In<u8>) -> Result<Vec<Text>> {
    if !starts_with(image, FatBinaryWrapper::MAGIC) {
        return unwrapped_texts(call, image);
    }
    let wrapper = image.cast::<FatBinaryWrapper>().get()?;
    match unwrapped_texts(call, wrapper.image) {
        // A link leaves machine code, and the PTX stays in its parts.
        Err(error)
            if error.status == Status::NO_BINARY_FOR_GPU && wrapper.version == FatBinaryWrapper::LINKED =>
        {
            let texts = texts_of_parts(call, image.cast::<LinkedWrapper>().get()?.parts)?;
            if texts.is_empty() { Err(error) } else { Ok(texts) }
        }
        texts => texts,
    }
}

/// The fat binary at a pointer, unless the image is anything else, or linked from parts. It must not be kept past the
/// call, unless the program has allowed that.
pub fn fat_binary_at<'a>(mut image: In<u8>) -> Result<Option<&'a [u8]>> {
    if starts_with(image, FatBinaryWrapper::MAGIC) {
        let wrapper = image.cast::<FatBinaryWrapper>().get()?;
        if wrapper.version == FatBinaryWrapper::LINKED {
            return Ok(None);
        }
        image = wrapper.image;
    }
    starts_with(image, fatbin::MAGIC).then(|| whole_fat_binary(image)).transpose()
}

fn whole_fat_binary<'a>(image: In<u8>) -> Result<&'a [u8]> {
    Ok(image.slice(fatbin::size(image.slice(fatbin::HEADER_BYTES)?)? as usize)?)
}

/// A part without PTX is left out. A kernel that needs something of it is refused when it is asked for.
fn texts_of_parts(call: Call, parts: In<In<u8>>) -> Result<Vec<Text>> {
    let mut texts = Vec::new();
    for part in (0..).map_while(|index| parts.at(index).and_then(In::required).ok()) {
        match texts_at(call, part) {
            Err(error) if error.status == Status::NO_BINARY_FOR_GPU => {}
            found => texts.extend(found?),
        }
    }
    Ok(texts)
}

fn unwrapped_texts(call: Call, image: In<u8>) -> Result<Vec<Text>> {
    let bytes = if starts_with(image, fatbin::ELF_MAGIC) {
        return Err(fatbin::Error::OnlyMachineCode.into());
    } else if starts_with(image, fatbin::MAGIC) {
        whole_fat_binary(image)?
    } else {
        image.until_zero()?
    };
    image::in_bytes(bytes, call.driver().settings().architecture)
}

/// Byte by byte, since a text may be shorter than the magic number. None of those holds a zero.
fn starts_with(image: In<u8>, magic: [u8; 4]) -> bool {
    magic.into_iter().enumerate().all(|(index, byte)| image.at(index) == Ok(byte))
}

/// The texts of the image in a file.
pub fn texts_in(call: Call, path: In<u8>) -> Result<Vec<Text>> {
    image::in_file(Path::new(&path.text()?), call.driver().settings().architecture)
}

/// The options through which a compilation answers. The others tune machine code, and mean nothing here.
#[derive(Clone, Copy, Default)]
pub struct Options {
    info_log: Log,
    error_log: Log,
    wall_time: Out<f32>,
}

#[derive(Clone, Copy, Default)]
struct Log {
    buffer: Out<u8>,
    room: u32,
    /// The option that gave the room, and takes the length.
    length: Out<usize>,
}

impl Options {
    /// Each value is as wide as a pointer, and holds either one or a narrower number.
    pub fn read(count: u32, keys: In<Raw<JitOption>>, values: Out<usize>) -> Result<Options> {
        let mut options = Options::default();
        for index in 0..count as usize {
            let slot = values.required()?.element(index);
            let number = slot.as_in().get()? as u32;
            let pointer = slot.as_in().cast::<Out<u8>>().get()?;
            match keys.at(index)?.known()? {
                JitOption::InfoLogBuffer => options.info_log.buffer = pointer,
                JitOption::ErrorLogBuffer => options.error_log.buffer = pointer,
                JitOption::InfoLogBufferSizeBytes => options.info_log.set_room(number, slot),
                JitOption::ErrorLogBufferSizeBytes => options.error_log.set_room(number, slot),
                JitOption::WallTime => options.wall_time = slot.cast(),
                JitOption::OptimizationLevel => {
                    require(number <= FULL_OPTIMISATION, "the level of optimisation is above 4")?;
                }
                JitOption::GlobalSymbolCount if number > 0 => {
                    return Err(unsupported("binding a module's variables to the host's"));
                }
                _ => {}
            }
        }
        Ok(options)
    }

    /// Runs a compilation, and writes its logs and its time.
    pub fn report<T>(self, compile: impl FnOnce() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        let outcome = compile();
        let mut report = Report::default();
        report.add(began, &outcome);
        self.write(&report);
        outcome
    }

    pub fn write(self, report: &Report) {
        self.wall_time.offer(report.time.as_secs_f32() * 1e3);
        self.info_log.write("");
        self.error_log.write(&report.errors.join("\n"));
    }
}

/// What compilations have to tell.
#[derive(Default)]
pub struct Report {
    time: Duration,
    errors: Vec<String>,
}

impl Report {
    pub fn add<T>(&mut self, began: Instant, outcome: &Result<T>) {
        self.time += began.elapsed();
        self.errors.extend(outcome.as_ref().err().map(|error| error.message.clone()));
    }
}

impl Log {
    fn set_room(&mut self, room: u32, length: Out<usize>) {
        self.room = room;
        self.length = length;
    }

    fn write(self, text: &str) {
        self.length.offer(self.buffer.set_text(self.room as usize, text).unwrap_or(0));
    }
}
