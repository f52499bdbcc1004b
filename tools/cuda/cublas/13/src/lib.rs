//! `libcublas.so.13`

use ptxvk_cublas as _;
