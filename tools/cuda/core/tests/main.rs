//! CUDA's rules, on the interpreter and without the C face.

mod clusters;
mod contexts;
mod devices;
mod events;
mod faults;
mod graphs;
mod launches;
mod lazy_loading;
mod limits;
mod memory;
mod modules;
mod printing;
mod streams;
mod support;
mod textures;
