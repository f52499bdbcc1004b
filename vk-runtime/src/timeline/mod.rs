//! Runs a stream's work in order, while the program goes on.
//!
//! Work is pushed on a backlog, and taken from there in batches, of which a few are in flight at a time.
//! Three kinds of thread move it along, and each does whatever is due:
//!
//! - One that queues work submits it at once, if the ring of batches has room.
//! - The timeline's own waits for the oldest batch, submits what has gathered meanwhile, and runs host functions.
//! - One that waits for the timeline lands batches itself, which spares it a second wake-up.
//!
//! Nothing that waits for another timeline or for the host is ever submitted, so it cannot block a queue that others
//! share. The lock is never held during a Vulkan call, a wait, a host function, or the dropping of work.

mod backlog;
mod batch;
mod calls;
pub mod exit;
mod flight;
mod progress;
mod state;
mod steps;
mod thread;
mod work;

pub use state::{Outcome, Timeline};
pub use thread::Owner;
pub use work::{Command, Launch, Parameters, Staged, Work};
