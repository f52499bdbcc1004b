//! All calls.

use crate::declare::{Symbol, Symbols};
use crate::version::Major;
use crate::{
    devices, entry_points, errors, events, functions, graphs, launch, libraries, memory, properties, refused,
    registration, streams, textures,
};

/// A section of the manual.
pub struct Group {
    pub title: &'static str,
    pub declarations: &'static [Symbols],
}

pub const IMPLEMENTED: &[Group] = &[
    Group { title: "Devices", declarations: &[devices::CALLS, devices::FORWARDED, properties::CALLS] },
    Group { title: "Errors and versions", declarations: &[errors::CALLS] },
    Group { title: "Registration", declarations: &[registration::CALLS] },
    Group { title: "Functions and launches", declarations: &[functions::CALLS, launch::CALLS] },
    Group {
        title: "Libraries and the driver's functions",
        declarations: &[libraries::CALLS, libraries::FORWARDED, entry_points::CALLS],
    },
    Group {
        title: "Streams and events",
        declarations: &[streams::CALLS, streams::FORWARDED, events::CALLS, events::FORWARDED],
    },
    Group { title: "Memory, copies and sets", declarations: memory::DECLARATIONS },
    Group { title: "Arrays, textures and surfaces", declarations: textures::DECLARATIONS },
    Group { title: "Graphs and capture", declarations: graphs::DECLARATIONS },
];

pub const REFUSED: Group = Group { title: "Not supported", declarations: &[refused::CALLS] };

impl Group {
    pub fn symbols(&self) -> impl Iterator<Item = &'static Symbol> + use<> {
        self.declarations.iter().copied().flatten().copied().flatten()
    }
}

/// A symbol of a library's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Export {
    /// Its name, without the version.
    pub symbol: &'static str,
    /// If not, it returns `cudaErrorNotSupported`.
    pub is_implemented: bool,
}

/// All that one version's library exports.
pub fn calls(major: Major) -> impl Iterator<Item = Export> {
    let exports = move |group: &Group, is_implemented| {
        let symbols = group.symbols().filter(move |symbol| symbol.major == major);
        let names = symbols.flat_map(|symbol| [Some(symbol.name), symbol.twin]).flatten();
        names.map(move |symbol| Export { symbol, is_implemented })
    };
    IMPLEMENTED.iter().flat_map(move |group| exports(group, true)).chain(exports(&REFUSED, false))
}
