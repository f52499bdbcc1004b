//! Allocations, pools and copies.

pub mod hooks;
pub mod work;
