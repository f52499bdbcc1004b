//! `libcudart.so.12`

use ptxvk_cudart as _;
