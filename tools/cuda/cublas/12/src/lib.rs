//! `libcublas.so.12`

use ptxvk_cublas as _;
