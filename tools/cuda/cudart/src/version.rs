//! The versions of the runtime.

/// A major version of CUDA, which has a library of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Major {
    /// `libcudart.so.12`
    Twelve,
    /// `libcudart.so.13`
    Thirteen,
}

/// That of the library which is being built.
pub const MAJOR: Major = if cfg!(cuda13) { Major::Thirteen } else { Major::Twelve };

/// As `cudaRuntimeGetVersion` gives it.
pub const VERSION: i32 = match MAJOR {
    Major::Twelve => 12090,
    Major::Thirteen => 13000,
};
