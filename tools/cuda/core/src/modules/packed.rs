//! A fat binary whose kernels stay packed until they are asked for.

use std::borrow::Cow;

use abi::Status;
use ptxvk_ptx::Outline;

use crate::error::{Error, Result};
use crate::log;
use crate::modules::image::{self, Text};

/// The program's own bytes if it keeps them, and otherwise a copy.
pub type FatBinary = Cow<'static, [u8]>;

/// Its text is unpacked anew for each use: that is quick beside compiling one kernel, and no memory is kept for the rest.
pub struct Packed {
    binary: FatBinary,
    architecture: u32,
    /// The size of the text.
    pub text_bytes: usize,
}

impl Packed {
    /// Also gives the excerpt without kernels. `text` is what the binary unpacks to.
    pub fn new(binary: FatBinary, architecture: u32, text: &Text) -> Option<(Packed, Text)> {
        let common = Outline::of(&text.ptx)?.excerpt(|_| false);
        Some((Packed { binary, architecture, text_bytes: text.ptx.len() }, Text { path: None, ptx: common }))
    }

    /// The kernels that are not in every excerpt.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.read(|outline| outline.kernel_names().map(str::to_owned).collect())
    }

    /// An excerpt with a kernel, alone or with all the others, if it is one of those.
    pub fn excerpt_for(&self, kernel: &str, with_others: bool) -> Result<Option<Text>> {
        self.read(|outline| {
            let is_there = outline.kernel_names().any(|name| name == kernel);
            is_there.then(|| Text { path: None, ptx: outline.excerpt(|name| with_others || name == kernel) })
        })
    }

    /// The excerpt with every kernel.
    pub fn whole(&self) -> Result<Text> {
        self.read(|outline| Text { path: None, ptx: outline.excerpt(|_| true) })
    }

    fn read<T>(&self, read: impl FnOnce(Outline) -> T) -> Result<T> {
        log::phase("unpacking", "a fat binary", || {
            let texts = image::in_bytes(&self.binary, self.architecture)?;
            let changed =
                || Error::new(Status::INVALID_IMAGE, "a fat binary has changed since it was loaded");
            texts.first().and_then(|text| Outline::of(&text.ptx)).map(read).ok_or_else(changed)
        })
    }
}
