//! Our CUDA libraries, which the binary holds because `cargo install` copies nothing else.

use std::collections::HashSet;

use ptxvk_cuda_absent::STAND_INS;
use ptxvk_cudart::Major;

/// The bytes of a dependency's shared library.
macro_rules! embedded {
    ($dependency:ident) => {{
        mod file {
            std::arch::global_asm!(
                ".pushsection .rodata.embedded, \"a\"",
                concat!(".globl ", stringify!($dependency), "_start, ", stringify!($dependency), "_end"),
                concat!(".hidden ", stringify!($dependency), "_start, ", stringify!($dependency), "_end"),
                concat!(stringify!($dependency), "_start:"),
                ptxvk_embed::include_cdylib!($dependency),
                concat!(stringify!($dependency), "_end:"),
                ".popsection",
            );
        }
        unsafe extern "C" {
            #[link_name = concat!(stringify!($dependency), "_start")]
            static START: [u8; 0];
            #[link_name = concat!(stringify!($dependency), "_end")]
            static END: [u8; 0];
        }
        let (start, end) = (&raw const START, &raw const END);
        // SAFETY: the two labels enclose bytes that never change.
        unsafe { std::slice::from_raw_parts(start.cast::<u8>(), end.addr() - start.addr()) }
    }};
}

/// A shared library of ours.
pub struct Library {
    pub soname: &'static str,
    pub bytes: &'static [u8],
    api: Api,
}

enum Api {
    Driver,
    Runtime(Major),
    Blas,
    /// It refuses every call.
    Absent,
}

/// All of them. Of several versions of one, the oldest comes first.
pub fn all() -> Vec<Library> {
    let library = |soname, bytes, api| Library { soname, bytes, api };
    let mut all = vec![
        library("libcuda.so.1", embedded!(ptxvk_libcuda), Api::Driver),
        library("libcudart.so.12", embedded!(ptxvk_cudart_12), Api::Runtime(Major::Twelve)),
        library("libcudart.so.13", embedded!(ptxvk_cudart_13), Api::Runtime(Major::Thirteen)),
        library("libcublas.so.12", embedded!(ptxvk_cublas_12), Api::Blas),
        library("libcublas.so.13", embedded!(ptxvk_cublas_13), Api::Blas),
    ];
    all.extend(STAND_INS.iter().map(|stand_in| library(stand_in.soname, stand_in.bytes, Api::Absent)));
    all
}

/// What has the loader take ours in place of NVIDIA's.
pub fn auditor() -> &'static [u8] {
    embedded!(ptxvk_cuda_redirect)
}

impl Library {
    /// The name without a version, as a linker looks for it.
    pub fn link_name(&self) -> &'static str {
        self.soname.rsplit_once('.').map_or(self.soname, |(name, _major)| name)
    }

    /// Whether it only lets a program start.
    pub fn is_stand_in(&self) -> bool {
        matches!(self.api, Api::Absent)
    }

    /// Those of its symbols that do their work.
    pub fn implemented(&self) -> HashSet<String> {
        match self.api {
            Api::Driver => ptxvk_libcuda::manual::implemented().map(Into::into).collect(),
            Api::Runtime(major) => {
                let calls = ptxvk_cudart::calls(major).filter(|call| call.is_implemented);
                calls.map(|call| call.symbol.into()).collect()
            }
            Api::Blas => {
                ptxvk_cublas::calls().filter(|call| call.is_implemented).map(|call| call.symbol).collect()
            }
            Api::Absent => HashSet::new(),
        }
    }
}
