//! The file that a message about a text points into. Where the program gave none, it is a copy, which is written when a
//! message first needs it.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use crate::log;
use crate::modules::image::Text;

pub struct File {
    pub path: String,
    is_copy: bool,
}

impl File {
    pub fn of(text: &Text, sources_folder: &Path) -> File {
        if let Some(path) = &text.path {
            return File { path: path.clone(), is_copy: false };
        }
        // One name for one text, so that a program which fails again leaves no more files.
        let mut hasher = DefaultHasher::new();
        hasher.write(text.ptx.as_bytes());
        let path = sources_folder.join(format!("{:016x}.ptx", hasher.finish()));
        File { path: path.display().to_string(), is_copy: true }
    }

    /// Writes the copy, if it is one.
    pub fn provide(&self, ptx: &str) {
        if !self.is_copy {
            return;
        }
        let path = Path::new(&self.path);
        let written =
            path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, ptx));
        if let Err(error) = written {
            log::warn(format_args!("cannot keep a module's text in {}: {error}", self.path));
        }
    }
}
