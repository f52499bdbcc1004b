//! The exported functions, a file for each group.

pub mod library;

mod arguments;
mod gemm;
mod gemv;
mod handles;
mod matrices;
mod prelude;
mod reductions;
mod refused;
mod transfers;
mod trsm;
mod vectors;

use crate::declare::Call;

pub struct Group {
    pub title: &'static str,
    pub files: &'static [&'static [Call]],
}

pub const IMPLEMENTED: &[Group] = &[
    Group { title: "Handles and settings", files: &[handles::CALLS, library::CALLS] },
    Group { title: "Copies", files: &[transfers::CALLS] },
    Group { title: "Vectors", files: &[vectors::CALLS, reductions::CALLS] },
    Group { title: "Products of matrices and vectors", files: &[gemv::CALLS] },
    Group { title: "Products of matrices", files: &[gemm::CALLS] },
    Group { title: "Other routines on matrices", files: &[matrices::CALLS, trsm::CALLS] },
];

pub const REFUSED: &[Call] = refused::CALLS;
