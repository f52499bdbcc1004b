//! What every file of calls uses.

pub(crate) use abi::{Handle, In, Known, Out, Raw, Status};
pub(crate) use cuda::error::{Error, Result, invalid, require, unsupported};
pub(crate) use cuda::handles::Object;

pub(crate) use crate::call::Call;
pub(crate) use crate::declare::{calls, refused};
