//! What the libraries write to standard error.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// A mistake in a loop would otherwise fill the terminal, and the memory that keeps what has been said.
const MOST_MESSAGES: usize = 200;

/// Tells the user something, unless it has been said before.
pub fn say_once(message: impl Display) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let line = format!("ptxvk: {message}\n");
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if said.len() < MOST_MESSAGES && !said.contains(&line) {
        // In one piece, so that the lines of two threads do not mix.
        let _ = std::io::stderr().write_all(line.as_bytes());
        said.push(line);
    }
}
