//! Graphs, their executables, and the capture of streams into them.
//!
//! A [`graph`] is a [`dag`] of [`task`]s and child graphs. An [`executable`] holds a snapshot of one, and queues its
//! nodes one after another in the stream that it is launched in. [`capture`] builds graphs from the work that streams
//! are given, and [`hooks`] is where other calls meet its rules. All takes time near-linear in nodes and edges.

pub mod capture;
mod captures;
pub mod dag;
pub mod dot;
pub mod executable;
pub mod graph;
pub mod heap;
pub mod hooks;
pub mod kernel;
mod lent;
mod mark;
pub mod node;
mod plan;
mod replay;
pub mod task;
pub mod update;
pub mod user_object;
