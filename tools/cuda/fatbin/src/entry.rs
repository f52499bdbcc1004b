//! One module for one architecture.

use std::io::Read;

use crate::error::Error;
use crate::field::{Field, split};

/// The most PTX that is unpacked at once.
pub const LARGEST_TEXT: u64 = 256 << 20;

const KIND: Field = Field { at: 0, bytes: 2 };
const HEADER_BYTES: Field = Field { at: 4, bytes: 4 };
const PAYLOAD_BYTES: Field = Field { at: 8, bytes: 8 };
/// Without the payload's padding.
const PACKED_BYTES: Field = Field { at: 16, bytes: 4 };
const ARCHITECTURE: Field = Field { at: 28, bytes: 4 };
const FLAGS: Field = Field { at: 40, bytes: 8 };
const UNPACKED_BYTES: Field = Field { at: 56, bytes: 8 };

const PTX: u64 = 1;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

/// What an entry holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// What ptxvk can run.
    Ptx,
    /// A cubin, or another form that only NVIDIA's tools read.
    MachineCode,
}

/// An entry of a fat binary.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// What it holds.
    pub kind: Kind,
    /// 80 for `sm_80`.
    pub architecture: u32,
    header: &'a [u8],
    payload: &'a [u8],
}

pub fn read_all(mut rest: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (header, after_header) = split(rest, HEADER_BYTES.read(rest)?)?;
        let (payload, after_payload) = split(after_header, PAYLOAD_BYTES.read(header)?)?;
        let kind = if KIND.read(header)? == PTX { Kind::Ptx } else { Kind::MachineCode };
        entries.push(Entry { kind, architecture: ARCHITECTURE.read(header)? as u32, header, payload });
        rest = after_payload;
    }
    Ok(entries)
}

impl Entry<'_> {
    /// Its size when it is unpacked, as it says itself.
    pub fn text_bytes(&self) -> u64 {
        match self.packing() {
            Ok(0) | Err(_) => self.payload.len() as u64,
            Ok(_) => UNPACKED_BYTES.read(self.header).unwrap_or(0),
        }
    }

    fn packing(&self) -> Result<u64, Error> {
        Ok(FLAGS.read(self.header)? & (LZ4 | ZSTD))
    }

    /// The text of an entry that holds PTX.
    pub fn unpack(&self) -> Result<Vec<u8>, Error> {
        let size = self.text_bytes();
        if size > LARGEST_TEXT {
            return Err(Error::TooLarge);
        }
        let packed = || Ok(split(self.payload, PACKED_BYTES.read(self.header)?)?.0);
        let mut text = match self.packing()? {
            0 => self.payload.to_vec(),
            LZ4 => lz4_flex::block::decompress(packed()?, size as usize).map_err(|_| Error::Damaged)?,
            _ => {
                let decoder =
                    ruzstd::decoding::StreamingDecoder::new(packed()?).map_err(|_| Error::Damaged)?;
                let mut text = Vec::new();
                decoder.take(size).read_to_end(&mut text).map_err(|_| Error::Damaged)?;
                text
            }
        };
        // It is a C string, and whatever follows that is padding.
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
        Ok(text)
    }
}
