//! `libcublas.so.12`

ptxvk_cublas::export_version!(12, 9);
