//! An auditor for glibc's dynamic loader, which `LD_AUDIT` names; see rtld-audit(7).
//!
//! `LD_LIBRARY_PATH` loses against a program's `RPATH`, and against a `dlopen` of a whole path. The loader asks an auditor
//! about every name before it searches. `LD_PRELOAD` would win too, but load every library into every child process.

#![cfg(target_os = "linux")]

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The variable that names the folder of our libraries.
pub const FOLDER_VARIABLE: &str = "PTXVK_LIBRARIES";

/// `LA_SER_ORIG`: the name is the one that the program gave.
const ORIGINAL_NAME: c_uint = 1;

/// The file of ours that would stand for a library: `/opt/libcudart-9a8b.so.12.9.79` gives `libcudart.so.12`.
///
/// Python's packages put a hash into the names of the libraries that they bring.
pub fn plain_name(path: &str) -> Option<String> {
    let file = path.rsplit('/').next()?;
    let (stem, versions) = file.split_once(".so")?;
    let stem = stem.split('-').next().filter(|stem| stem.starts_with("libcu"))?;
    Some(match versions.split('.').nth(1) {
        // The file of NVIDIA's driver has the number of its release, which is no major version.
        Some(_) if stem == "libcuda" => "libcuda.so.1".to_owned(),
        Some(major) => format!("{stem}.so.{major}"),
        None => format!("{stem}.so{versions}"),
    })
}

fn ours(name: &CStr) -> Option<CString> {
    let file = plain_name(&name.to_string_lossy())?;
    let path = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?).join(file);
    if path.exists() { CString::new(path.into_os_string().into_vec()).ok() } else { None }
}

/// Every version of the interface has the one call that we use.
#[unsafe(no_mangle)]
extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// # Safety
///
/// The name must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, flag: c_uint) -> *const c_char {
    if flag != ORIGINAL_NAME {
        return name;
    }
    // SAFETY: the loader passes a C string. It never frees the result, which a process gets a few times at most.
    ours(unsafe { CStr::from_ptr(name) }).map_or(name, |path| path.into_raw())
}

#[cfg(test)]
mod tests {
    use super::plain_name;

    #[test]
    fn a_name_loses_its_folder_its_hash_and_its_minor_versions() {
        assert_eq!(plain_name("libcudart.so.12").unwrap(), "libcudart.so.12");
        assert_eq!(plain_name("/a.so/libcudart-9a8b.so.12.9.79").unwrap(), "libcudart.so.12");
        assert_eq!(plain_name("libcuda.so").unwrap(), "libcuda.so");
        assert_eq!(plain_name("/usr/lib/libcuda.so.570.86.15").unwrap(), "libcuda.so.1");
        assert_eq!(plain_name("/libcuda.so/libm.so.6"), None);
    }
}
