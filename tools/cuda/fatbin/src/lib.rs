//! Finds the PTX in fat binaries, and in the executables and shared libraries that embed them.
//!
//! A fat binary is a header and a row of entries, each a header and one module's PTX or machine code for one
//! architecture.

use std::io::Read;

use object::{Object, ObjectSection};

/// The first bytes of a fat binary.
pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
/// The bytes that tell a fat binary's [`size`].
pub const HEADER_BYTES: usize = 16;
/// The first bytes of an ELF file, which a cubin is too.
pub const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// The most PTX that is unpacked from one file.
pub const LARGEST_TEXT: u64 = 256 << 20;

const PTX: u64 = 1;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const CUDA_MACHINE: u64 = 190;

/// Why no PTX was found.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "it holds machine code for NVIDIA's GPUs, and no PTX; build it with PTX, as in `-gencode arch=compute_80,code=compute_80`"
    )]
    OnlyMachineCode,
    #[error("it embeds no CUDA code")]
    NoCode,
    #[error("it is damaged or cut off")]
    Damaged,
    #[error("its PTX unpacks to more than {} MiB", LARGEST_TEXT >> 20)]
    TooLarge,
}

/// Whether a file is one that [`modules`] reads, rather than text.
pub fn is_binary(file: &[u8]) -> bool {
    file.starts_with(&MAGIC) || file.starts_with(&ELF_MAGIC)
}

/// The PTX of each module in a file. Of several, it is that for the latest architecture up to this one, or else
/// the earliest.
pub fn modules(file: &[u8], architecture: u32) -> Result<Vec<Vec<u8>>, Error> {
    let (mut texts, mut room, mut has_code) = (Vec::new(), LARGEST_TEXT, false);
    for mut section in sections(file)? {
        // Linkers put them side by side, with padding.
        while let Some(start) = section.iter().position(|&byte| byte != 0) {
            let (binary, rest) = split(&section[start..], size(&section[start..])?)?;
            (section, has_code) = (rest, true);
            let rank = |entry: &Entry| {
                (entry.architecture > architecture.into(), entry.architecture.abs_diff(architecture.into()))
            };
            if let Some(best) = entries(binary)?.into_iter().min_by_key(rank) {
                room -= texts.push_mut(best.unpack(room)?).len() as u64;
            }
        }
    }
    match (texts.is_empty(), has_code) {
        (true, true) => Err(Error::OnlyMachineCode),
        (true, false) => Err(Error::NoCode),
        (false, _) => Ok(texts),
    }
}

/// The size of the fat binary that starts with these bytes.
pub fn size(header: &[u8]) -> Result<u64, Error> {
    let (own, entries) = (field(header, 6, 2)?, field(header, 8, 8)?);
    own.checked_add(entries)
        .filter(|_| header.starts_with(&MAGIC) && own >= HEADER_BYTES as u64)
        .ok_or(Error::Damaged)
}

fn sections(file: &[u8]) -> Result<Vec<&[u8]>, Error> {
    if !file.starts_with(&ELF_MAGIC) {
        return Ok(vec![file]);
    }
    if field(file, 18, 2)? == CUDA_MACHINE {
        return Err(Error::OnlyMachineCode);
    }
    let program = object::File::parse(file).map_err(|_| Error::Damaged)?;
    let embedded =
        program.sections().filter(|section| matches!(section.name(), Ok(".nv_fatbin" | "__nv_relfatbin")));
    embedded.map(|section| section.data().map_err(|_| Error::Damaged)).collect()
}

struct Entry<'a> {
    architecture: u64,
    header: &'a [u8],
    payload: &'a [u8],
}

/// Those that hold PTX.
fn entries(binary: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let (mut found, (_, mut rest)) = (Vec::new(), split(binary, field(binary, 6, 2)?)?);
    while !rest.is_empty() {
        let (header, after) = split(rest, field(rest, 4, 4)?)?;
        let (payload, architecture);
        ((payload, rest), architecture) = (split(after, field(header, 8, 8)?)?, field(header, 28, 4)?);
        found.extend((field(header, 0, 2)? == PTX).then_some(Entry { architecture, header, payload }));
    }
    Ok(found)
}

impl Entry<'_> {
    fn unpack(&self, room: u64) -> Result<Vec<u8>, Error> {
        let packing = field(self.header, 40, 8)? & (LZ4 | ZSTD);
        let size = if packing == 0 { self.payload.len() as u64 } else { field(self.header, 56, 8)? };
        if size > room {
            return Err(Error::TooLarge);
        }
        let (packed, mut text) =
            (split(self.payload, field(self.header, 16, 4)?).map(|parts| parts.0), Vec::new());
        match packing {
            0 => text.extend(self.payload),
            LZ4 => text = lz4_flex::block::decompress(packed?, size as usize).map_err(|_| Error::Damaged)?,
            _ => {
                let decoder = ruzstd::decoding::StreamingDecoder::new(packed?).map_err(|_| Error::Damaged)?;
                decoder.take(size).read_to_end(&mut text).map_err(|_| Error::Damaged)?;
            }
        }
        Ok(text)
    }
}

fn split(bytes: &[u8], at: u64) -> Result<(&[u8], &[u8]), Error> {
    usize::try_from(at).ok().and_then(|at| bytes.split_at_checked(at)).ok_or(Error::Damaged)
}

/// A little-endian integer.
fn field(bytes: &[u8], at: usize, size: usize) -> Result<u64, Error> {
    Ok(bytes
        .get(at..at + size)
        .ok_or(Error::Damaged)?
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
