//! Passes that change the function without regard to any device.

pub mod arrays;
pub mod closing_barriers;
pub mod clusters;
pub mod locals;
pub mod narrow;
pub mod reducible;
pub mod simplify;
pub mod spaces;
pub mod ssa;
pub mod structure;
pub mod top_tests;

/// Why a pass cannot do its work on a function, as a clause. The pipeline then goes another way.
#[derive(Clone, Copy, Debug)]
pub struct Declined(pub &'static str);
