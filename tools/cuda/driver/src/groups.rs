//! All calls but those that find the others.

use crate::declare::Symbols;
use crate::{
    contexts, devices, events, export_tables, functions, graphs, launch, libraries, linking, memory, modules,
    refused, staged, streams, tensor_maps, textures,
};

/// A section of the manual.
pub struct Group {
    pub title: &'static str,
    pub files: &'static [Symbols],
}

pub const IMPLEMENTED: &[Group] = &[
    Group { title: "Devices", files: &[devices::CALLS] },
    Group { title: "Contexts", files: &[contexts::CALLS] },
    Group {
        title: "Modules, libraries and linking",
        files: &[modules::CALLS, libraries::CALLS, linking::CALLS],
    },
    Group { title: "Functions and launches", files: &[functions::CALLS, launch::CALLS, staged::CALLS] },
    Group { title: "Streams and events", files: &[streams::CALLS, events::CALLS] },
    Group { title: "Memory, copies and sets", files: memory::FILES },
    Group { title: "Arrays, textures and surfaces", files: textures::FILES },
    Group { title: "Tensor maps", files: &[tensor_maps::CALLS] },
    Group { title: "Graphs and capture", files: graphs::FILES },
];

pub const REFUSED: &[Symbols] = &[
    refused::CALLS,
    export_tables::CALLS,
    memory::refused::CALLS,
    textures::refused::CALLS,
    graphs::refused::CALLS,
];
