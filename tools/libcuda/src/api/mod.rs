//! The exported functions, a file for each group. One leaves out the last of its arguments if it has no use for them.

#![allow(non_snake_case)]

/// Each symbol with its address.
type Calls = &'static [(&'static str, *const ())];

/// Lists a file's functions for `cuGetProcAddress` and for the manual.
macro_rules! calls {
    ($($name:ident)*) => {
        pub const CALLS: super::Calls = &[$((stringify!($name), $name as *const ())),*];
    };
}

pub mod context;
mod copy;
mod device;
mod function;
pub mod graph;
mod lookup;
mod memory;
mod missing;
pub mod module;
pub mod stream;
pub mod texture;

const GROUPS: [(&str, Calls); 10] = [
    ("Devices", device::CALLS),
    ("Contexts", context::CALLS),
    ("Modules, libraries and linking", module::CALLS),
    ("Functions and launches", function::CALLS),
    ("Memory", memory::CALLS),
    ("Copies and sets", copy::CALLS),
    ("Arrays, textures and surfaces", texture::CALLS),
    ("Streams and events", stream::CALLS),
    ("Graphs", graph::CALLS),
    ("Finding calls", lookup::CALLS),
];

/// The manual's page that lists the calls.
pub fn manual() -> String {
    let section = |(title, calls): &(&str, Calls)| {
        let mut names: Vec<_> = calls.iter().map(|call| format!("`{}`", call.0)).collect();
        names.sort();
        format!(
            "\n## {title}\n\n{}\n",
            names.chunks(3).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n")
        )
    };
    let heading = "# Driver calls\n\nThe calls that [the driver library](cuda-programs.md) implements. This page is generated from the code.\n";
    GROUPS.iter().map(section).fold(heading.to_owned(), |page, section| page + &section)
}
