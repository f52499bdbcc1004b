//! `exec --timeout`: notices a kernel that runs for too long.
//!
//! A launch is put between two events, and is running while only the first is done. So neither compiling counts, nor
//! the time for which a stream is held up by others.

use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ptxvk_device::{Event, Timing};

use crate::error::Result;
use crate::log;
use crate::settings::Timeout;
use crate::stream::Stream;

const PAUSE: Duration = Duration::from_millis(50);

/// The launches of a driver that have not been seen to end.
struct Watchdog {
    launches: Mutex<Vec<Watched>>,
    thread: Once,
}

struct Watched {
    kernel: String,
    start: Arc<dyn Event>,
    end: Arc<dyn Event>,
    running_since: Option<Instant>,
}

impl Default for Watchdog {
    fn default() -> Watchdog {
        Watchdog { launches: Mutex::default(), thread: Once::new() }
    }
}

/// Watches what `launch` queues.
pub fn watch(timeout: &Timeout, stream: &Stream, kernel: &str, launch: impl FnOnce() -> Result) -> Result {
    let start = stream.enqueue(|queue| queue.record(Timing::Untimed))?;
    launch()?;
    let end = stream.enqueue(|queue| queue.record(Timing::Untimed))?;
    let watchdog = stream.context().driver().attached::<Watchdog>();
    watchdog.launches.lock().push(Watched { kernel: kernel.to_owned(), start, end, running_since: None });
    watchdog.thread.call_once(|| {
        let watchdog = Arc::downgrade(&watchdog);
        let timeout = timeout.clone();
        let thread = std::thread::Builder::new().name("ptxvk timeout".to_owned());
        if let Err(error) = thread.spawn(move || patrol(&watchdog, &timeout)) {
            log::warn(format_args!("cannot keep the timeout: {error}"));
        }
    });
    Ok(())
}

fn patrol(watchdog: &Weak<Watchdog>, timeout: &Timeout) {
    // A fault ends a launch too.
    let is_past = |event: &Arc<dyn Event>| event.is_done().unwrap_or(true);
    let mut launches = Vec::new();
    while let Some(watchdog) = watchdog.upgrade() {
        launches.append(&mut watchdog.launches.lock());
        launches.retain(|launch| !is_past(&launch.end));
        for launch in launches.iter_mut().filter(|launch| is_past(&launch.start)) {
            if launch.running_since.get_or_insert_with(Instant::now).elapsed() >= timeout.limit {
                let seconds = timeout.limit.as_secs();
                let kernel = ptxvk_launch_file::names::demangle(&launch.kernel);
                return (timeout.give_up)(&format!(
                    "`{kernel}` is still running after {seconds} seconds; `--timeout` allows more"
                ));
            }
        }
        std::thread::sleep(PAUSE);
    }
}
