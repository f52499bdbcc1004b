//! cuBLAS, over the driver API.
