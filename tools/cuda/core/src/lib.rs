//! CUDA's objects and the rules between them, over any kind of device. A C face only turns arguments into values.
//!
//! The files form layers, and none imports one above it:
//!
//! 1. [`error`], [`handles`], [`attachments`], [`settings`], [`log`] and [`threads`] know no object.
//! 2. A [`driver`] has [`device`]s, a [`context`] is on one of them, and [`stream`]s and [`event`]s are in a context.
//! 3. [`memory`], [`textures`], [`tensor_maps`] and [`modules`] hold what work uses.
//! 4. [`work`] is all that a stream can be given, a [`launch`] for one, and [`graphs`] are made of it.
//! 5. [`submit`] hands work to a stream or to its capture, and [`lifecycle`] begins and ends contexts.
//!
//! No lock is held while waiting, translating or compiling, or while a function of the program's runs.

#![deny(unsafe_code)]

pub mod attachments;
pub mod attributes;
pub mod clusters;
pub mod context;
pub mod device;
pub mod driver;
pub mod error;
pub mod event;
pub mod graphs;
pub mod handles;
pub mod launch;
mod launch_files;
pub mod lifecycle;
pub mod limits;
pub mod log;
pub mod memory;
pub mod modules;
pub mod occupancy;
mod printing;
mod queues;
pub mod settings;
pub mod staged;
pub mod stream;
pub mod stream_attributes;
pub mod submit;
pub mod tensor_maps;
pub mod textures;
pub mod threads;
mod watchdog;
pub mod work;
