//! Memory: what a program has, and the work on it.
//!
//! 1. An [`allocation`] is listed in the [`table`], by which every pointer is checked. It may come from a [`pool`].
//! 2. A [`copy`], a [`set`] or a batch of [`values`] is checked once, and is then [`work`] for any stream or graph.
//! 3. The calls are in [`allocating`], [`ordered`], [`copying`], [`batches`], [`pointers`], [`managed`] and [`peers`].

pub mod allocating;
pub mod allocation;
mod arena;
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
pub mod set;
pub mod supply;
pub mod table;
mod transfer;
pub mod values;
pub mod work;
