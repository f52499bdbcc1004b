//! The parts of `compare`: runs in child processes, their recordings, and the search for a wrong instruction.

mod judge;
mod locate;
mod recording;
mod worker;

pub use judge::judge;
pub use recording::{Outcome, Recorded, Recording, Run};
pub use worker::{Setup, work};
