//! The exported functions, a file for each group.

pub mod library;

mod arguments;
mod gemm;
mod handles;
mod prelude;
mod refused;

use crate::declare::Call;

pub struct Group {
    pub title: &'static str,
    pub files: &'static [&'static [Call]],
}

pub const IMPLEMENTED: &[Group] = &[
    Group { title: "Handles and settings", files: &[handles::CALLS, library::CALLS] },
    Group { title: "Products of matrices", files: &[gemm::CALLS] },
];

pub const REFUSED: &[Call] = refused::CALLS;
