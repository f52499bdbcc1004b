//! What every file of calls uses.

pub(crate) use abi::{Handle, In, Out, Raw, Status};
pub(crate) use client::ask;
pub(crate) use client::driver::*;

pub(crate) use crate::call::{Call, DeviceCall, EarlyCall};
pub(crate) use crate::codes;
pub(crate) use crate::declare::{calls, forwarded};
pub(crate) use crate::error::{Error, Result, invalid, require, unsupported};
