//! Lets a test decide how long something takes: for as long as a file exists.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use crate::settings::Settings;
use crate::stop::stop;

const POLL: Duration = Duration::from_millis(2);

/// If the folder of holds has this file, writes the note to it, and waits until it is removed.
pub fn hold(settings: &Settings, name: &str, note: &str) {
    let Some(path) = settings.holds.as_ref().map(|folder| folder.join(name)) else { return };
    // The file is never created here, or a hold that is being lifted could come back.
    match std::fs::File::options()
        .write(true)
        .open(&path)
        .and_then(|mut file| file.write_all(note.as_bytes()))
    {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::NotFound => return,
        Err(error) => stop(format_args!("{}: {error}", path.display())),
    }
    while path.exists() {
        std::thread::sleep(POLL);
    }
}
