//! `libcublas.so.13`

ptxvk_cublas::export_version!(13, 0);
