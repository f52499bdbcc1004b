//! What the library writes to standard error: warnings, and under `PTXVK_LOG` the calls and where the time went.

use std::collections::BTreeMap;
use std::fmt::{Display, Write as _};
use std::io::Write;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ptxvk_launch_file::names;

use crate::threads;

/// A mistake in a loop would otherwise fill the terminal, and the memory that keeps what has been said.
const MOST_WARNINGS: usize = 200;

/// A part of a call that is quicker has found its work done already.
const SHORTEST_PHASE: Duration = Duration::from_micros(50);

static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var("PTXVK_LOG").as_deref() {
    Err(_) | Ok("" | "0" | "off") => Level::Off,
    Ok("time") => Level::Time,
    Ok(_) => Level::Calls,
});
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static CALLS: Totals = Totals(Mutex::new(BTreeMap::new()));
static PHASES: Totals = Totals(Mutex::new(BTreeMap::new()));

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Off,
    /// Only the totals, at exit.
    Time,
    Calls,
}

struct Totals(Mutex<BTreeMap<&'static str, Total>>);

#[derive(Clone, Copy, Default)]
struct Total {
    count: u64,
    time: Duration,
}

impl Totals {
    fn add(&self, name: &'static str, time: Duration) {
        let mut totals = self.0.lock();
        let total = totals.entry(name).or_default();
        total.count += 1;
        total.time += time;
    }

    fn table(&self, heading: &str) -> String {
        let mut rows: Vec<_> = self.0.lock().clone().into_iter().collect();
        rows.sort_by_key(|(_, total)| std::cmp::Reverse(total.time));
        let mut table = format!("{:>12} {:>9}  {heading}\n", "ms", "count");
        for (name, Total { count, time }) in rows {
            let _ = writeln!(table, "{:>12.3} {count:>9}  {name}", milliseconds(time));
        }
        table
    }
}

/// Tells the user something, unless it has been said before.
pub fn warn(message: impl Display) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let message = names::demangle_quoted(&message.to_string());
    let mut said = SAID.lock();
    if said.len() == MOST_WARNINGS || said.contains(&message) {
        return;
    }
    said.push(message.clone());
    let is_last = said.len() == MOST_WARNINGS;
    drop(said);
    write(message);
    if is_last {
        write("further warnings are left out; PTXVK_LOG=calls shows every refusal");
    }
}

/// Whether the user has asked for a log.
pub fn is_on() -> bool {
    *LEVEL != Level::Off
}

/// The time at which something that the log measures begins, if there is a log.
pub fn begin() -> Option<Instant> {
    is_on().then(|| {
        LazyLock::force(&START);
        Instant::now()
    })
}

/// Notes a call that has returned.
pub fn call(name: &'static str, began: Instant, details: impl Display) {
    note(&CALLS, name, began, details);
}

/// Runs a part of a call that may be slow, and notes its time.
pub fn phase<T>(name: &'static str, subject: &str, run: impl FnOnce() -> T) -> T {
    let began = begin();
    let outcome = run();
    if let Some(began) = began.filter(|began| began.elapsed() >= SHORTEST_PHASE) {
        note(&PHASES, name, began, format_args!(" {}", names::demangle(subject)));
    }
    outcome
}

fn note(totals: &Totals, name: &'static str, began: Instant, details: impl Display) {
    let time = began.elapsed();
    totals.add(name, time);
    if *LEVEL == Level::Calls {
        let at = began.duration_since(*START).as_secs_f64();
        write(format_args!(
            "{at:.6} s, thread {}: {name}{details} [{:.3} ms]",
            threads::id(),
            milliseconds(time)
        ));
    }
}

/// Writes the totals, if there is a log.
pub fn summarise() {
    if is_on() {
        let whole = milliseconds(START.elapsed());
        let tables = CALLS.table("call") + &PHASES.table("within those");
        write(format_args!(
            "where the time went, of {whole:.3} ms since the first call:\n{}",
            tables.trim_end()
        ));
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// In one piece, so that the lines of two threads do not mix.
fn write(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("ptxvk: {message}\n").as_bytes());
}
