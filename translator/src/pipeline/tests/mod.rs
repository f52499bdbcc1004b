//! Tests that need the IR itself, which is private to this crate.

mod round_trip;
mod settings;
mod snapshots;
