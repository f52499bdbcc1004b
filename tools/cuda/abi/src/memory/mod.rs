//! The types of the calls that allocate, describe, copy and set memory.

pub mod allocation;
pub mod copy;
pub mod managed;
pub mod pointer;
pub mod pool;
pub mod values;
