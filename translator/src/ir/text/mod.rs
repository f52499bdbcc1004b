//! The IR as text. Dumps print it, and tests also read it. It says all that a function holds, but for source spans.
//!
//! ```text
//! .block 64, 1, 1
//! entry:
//!     jump loop(0)
//! loop(index: i32):
//!     offset: i32 = shift_left index, 2
//!     store.shared.b32 offset, %thread_index      // It has no result, and so no name.
//!     next: i32 = add index, 1
//!     again: bool = less next, %parameter_word.0
//!     branch again, loop(next), done
//! done:
//!     return
//! ```
//!
//! - The first block is the entry. The printer numbers blocks and values in order; the reader takes any names.
//! - An operation is a row of dotted words, which [`operations`] lists. An integer operation is unsigned unless it
//!   says `signed`.
//! - Constants and inputs stand where they are used. A constant is `true`, `false` or an `i32`, unless a type follows
//!   it, as in `8:i64`.
//! - Directives give what the function knows besides its code: `.block`, `.cluster`, `.small_grid`, `.local_bytes`,
//!   `.control_bytes`, `.control_bytes_per_warp` and `.control_in_scratch`.

mod operations;
mod print;
#[cfg(test)]
mod read;
mod spelling;

pub use print::Listing;
#[cfg(test)]
pub use read::{Parsed, read};
