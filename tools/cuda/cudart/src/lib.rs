//! The CUDA runtime API, over the driver API.
