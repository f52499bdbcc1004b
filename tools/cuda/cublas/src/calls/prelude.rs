//! What every file of calls needs.

pub use abi::{Handle, In, Out, Raw};

pub use super::arguments::{Data, float_type, nonzero, same_type, size};
pub(crate) use crate::declare::{Int, calls};
pub use crate::kernels::scalar::Scalar;
pub use crate::ptx::Type::{self, *};
pub use crate::session::Session;
pub use crate::status::{Result, invalid, unsupported};
pub use crate::types::*;
