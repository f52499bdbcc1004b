//! Facts about a function, as side tables. Nothing here changes the IR, and nothing recurses.

mod cfg;
mod divergence;
mod dominators;
mod loops;
mod ordering;
mod origins;

pub use cfg::{Blocks, Cfg};
pub use divergence::{Divergence, Source, flows_through_registers};
pub use dominators::Dominators;
pub use loops::Loops;
pub use ordering::{BarrierSemantics, Ordering};
pub use origins::{Origin, Origins, origins};
