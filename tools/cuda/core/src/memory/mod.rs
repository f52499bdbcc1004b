//! Memory: what a program has, and the work on it.
//!
//! 1. Every pointer is checked in the [`table`] of [`allocation`]s, some of which come from a [`pool`].
//! 2. A [`copy`], a [`set`] or a batch of [`values`] is checked once, and is then [`work`] for any stream.
//! 3. The calls are in [`allocating`], [`ordered`], [`copying`], [`batches`], [`pointers`], [`managed`] and
//!    [`peers`].

pub mod allocating;
pub mod allocation;
mod arena;
mod backing;
pub mod batches;
pub mod copy;
pub mod copying;
pub mod hooks;
mod host;
mod layout;
mod location;
pub mod managed;
pub mod ordered;
pub mod owned;
mod pages;
pub mod peers;
pub(crate) mod place;
pub mod pointers;
pub mod pool;
mod release;
pub mod reserve;
pub mod set;
pub mod supply;
pub mod table;
mod transfer;
pub mod values;
pub mod work;
