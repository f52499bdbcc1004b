//! `libcudart.so.13`

use ptxvk_cudart as _;
