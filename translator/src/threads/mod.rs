//! How a kernel's threads map to invocations. [`choice`] proposes forms, and the other modules hold the passes and
//! analyses that rewrite a kernel for one. `pipeline::forms` has their order.
//!
//! Vulkan has one barrier, which the whole workgroup must reach together, and promises no invocation progress while
//! another spins. In every form, each barrier that is left is such a barrier, and no warp operation is left.

mod carried;
pub mod choice;
pub mod common_stacks;
mod control;
mod convergent;
pub mod early_exit;
pub mod exchange;
pub mod folded;
pub mod frames;
mod guarded;
mod lanes;
pub mod lockstep;
pub mod meetings;
pub mod packed;
mod padding;
pub mod pauses;
pub mod phases;
mod reconvergence;
pub mod reductions;
mod retry;
pub mod scheduled;
mod scheduler;
mod sizes;
mod slots;
pub mod spin_waits;
mod subgroup_ops;
pub mod twin_barriers;
mod uniformity;
mod vote;

pub use convergent::Convergent;
pub use padding::Padding;
pub use reconvergence::Reconvergence;
pub use uniformity::{Level, divergence_in_block, divergence_in_warps};
