//! Finds the PTX in fat binaries, and in the executables and shared libraries that embed them.
//!
//! A fat binary is a header and a row of entries, each a header and one module's PTX or machine code for one
//! architecture. Listing them unpacks nothing.

mod entry;
mod error;
mod field;

use object::{Object, ObjectSection};

pub use entry::{Entry, Kind, LARGEST_TEXT};
pub use error::Error;
use field::{Field, split};

/// The first bytes of a fat binary.
pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
/// The bytes that tell a fat binary's [`size`].
pub const HEADER_BYTES: usize = 16;
/// The first bytes of an ELF file, which a cubin is too.
pub const ELF_MAGIC: [u8; 4] = *b"\x7fELF";

const OWN_BYTES: Field = Field { at: 6, bytes: 2 };
const ENTRIES_BYTES: Field = Field { at: 8, bytes: 8 };
const ELF_MACHINE: Field = Field { at: 18, bytes: 2 };
const CUDA_MACHINE: u64 = 190;

/// One module, for each architecture that it was built for.
pub struct FatBinary<'a> {
    /// In the file's order.
    pub entries: Vec<Entry<'a>>,
}

impl<'a> FatBinary<'a> {
    /// The PTX for the latest architecture up to this one, or else the earliest.
    pub fn best_ptx(&self, architecture: u32) -> Option<&Entry<'a>> {
        let rank =
            |entry: &&Entry| (entry.architecture > architecture, entry.architecture.abs_diff(architecture));
        self.entries.iter().filter(|entry| entry.kind == Kind::Ptx).min_by_key(rank)
    }
}

/// Whether a file is one that [`modules`] reads, rather than text.
pub fn is_binary(file: &[u8]) -> bool {
    file.starts_with(&MAGIC) || file.starts_with(&ELF_MAGIC)
}

/// The fat binaries of a file, which may be none.
pub fn list(file: &[u8]) -> Result<Vec<FatBinary<'_>>, Error> {
    let mut binaries = Vec::new();
    for mut section in sections(file)? {
        // Linkers put them side by side, with padding.
        while let Some(start) = section.iter().position(|&byte| byte != 0) {
            let (binary, rest) = split(&section[start..], size(&section[start..])?)?;
            let (_header, entries) = split(binary, OWN_BYTES.read(binary)?)?;
            binaries.push(FatBinary { entries: entry::read_all(entries)? });
            section = rest;
        }
    }
    Ok(binaries)
}

/// The [best](FatBinary::best_ptx) PTX of each module in a file, still packed.
pub fn best_entries(file: &[u8], architecture: u32) -> Result<Vec<Entry<'_>>, Error> {
    let binaries = list(file)?;
    if binaries.is_empty() {
        return Err(Error::NoCode);
    }
    let best: Vec<_> = binaries.iter().filter_map(|binary| binary.best_ptx(architecture).copied()).collect();
    if best.is_empty() { Err(Error::OnlyMachineCode) } else { Ok(best) }
}

/// The same as texts, if they have at most [`LARGEST_TEXT`] bytes together.
pub fn modules(file: &[u8], architecture: u32) -> Result<Vec<Vec<u8>>, Error> {
    let entries = best_entries(file, architecture)?;
    if entries.iter().map(Entry::text_bytes).fold(0, u64::saturating_add) > LARGEST_TEXT {
        return Err(Error::TooLarge);
    }
    entries.iter().map(Entry::unpack).collect()
}

/// The size of the fat binary that starts with these bytes.
pub fn size(header: &[u8]) -> Result<u64, Error> {
    let own = OWN_BYTES.read(header)?;
    let is_sound = header.starts_with(&MAGIC) && own >= HEADER_BYTES as u64;
    own.checked_add(ENTRIES_BYTES.read(header)?).filter(|_| is_sound).ok_or(Error::Damaged)
}

fn sections(file: &[u8]) -> Result<Vec<&[u8]>, Error> {
    if !file.starts_with(&ELF_MAGIC) {
        return Ok(vec![file]);
    }
    if ELF_MACHINE.read(file)? == CUDA_MACHINE {
        return Err(Error::OnlyMachineCode);
    }
    let program = object::File::parse(file).map_err(|_| Error::Damaged)?;
    let embedded =
        program.sections().filter(|section| matches!(section.name(), Ok(".nv_fatbin" | "__nv_relfatbin")));
    embedded.map(|section| section.data().map_err(|_| Error::Damaged)).collect()
}
