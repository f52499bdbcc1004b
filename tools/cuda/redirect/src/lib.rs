//! An auditor for glibc's dynamic loader, which `LD_AUDIT` names; see rtld-audit(7).
//!
//! `LD_LIBRARY_PATH` loses against a program's `RPATH`, and against a `dlopen` of a whole path. The loader asks an auditor
//! about every name, and every path that it tries. `LD_PRELOAD` would win too, but load every library into every child
//! process.

#![cfg(target_os = "linux")]

use std::ffi::{CStr, CString, c_char, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// The variable that names the folder of our libraries.
pub const FOLDER_VARIABLE: &str = "PTXVK_LIBRARIES";

/// Python's packages put so many hexadecimal digits of a hash into the names of the libraries that they bring.
const LEAST_HASH_DIGITS: usize = 8;

/// The file of ours that would stand for a library: `/opt/libcudart-9a8b7c6d.so.12.9.79` gives `libcudart.so.12`.
pub fn plain_name(path: &str) -> Option<String> {
    let file = path.rsplit('/').next()?;
    let (stem, versions) = file.split_once(".so")?;
    let mut parts = stem.split('-');
    let stem = parts.next().filter(|stem| stem.starts_with("libcu"))?;
    // A name such as `libcuda-kernels.so` is the program's own.
    if !parts.all(is_hash) {
        return None;
    }
    Some(match versions.split('.').nth(1) {
        // The file of NVIDIA's driver has the number of its release, which is no major version.
        Some(_) if stem == "libcuda" => "libcuda.so.1".to_owned(),
        Some(major) => format!("{stem}.so.{major}"),
        None => format!("{stem}.so{versions}"),
    })
}

fn is_hash(text: &str) -> bool {
    text.len() >= LEAST_HASH_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A toolkit's `libcudart.so` is a link to the version that the program expects, and versions differ in their structures.
fn versioned_name(name: &str) -> Option<String> {
    let is_plain_path = name.contains('/') && name.ends_with(".so");
    if !is_plain_path {
        return None;
    }
    plain_name(std::fs::canonicalize(name).ok()?.to_str()?)
}

fn ours(name: &str) -> Option<CString> {
    let file = plain_name(name)?;
    // The loader checks symbols' versions under the name that was linked, and aborts if no library has it. One that is
    // loaded already gets a further name only by a search. So an alias is left to that, which asks again with a path.
    let is_alias = !name.contains('/') && name != file;
    if is_alias {
        return None;
    }
    let file = versioned_name(name).unwrap_or(file);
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
unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, _stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let wanted = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    // The loader never frees the result, which a process gets a few times at most.
    ours(&wanted).map_or(name, |path| path.into_raw())
}

#[cfg(test)]
mod tests {
    use super::plain_name;

    #[test]
    fn a_name_loses_its_folder_its_hash_and_its_minor_versions() {
        assert_eq!(plain_name("libcudart.so.12").unwrap(), "libcudart.so.12");
        assert_eq!(plain_name("/a.so/libcudart-9a8b7c6d.so.12.9.79").unwrap(), "libcudart.so.12");
        assert_eq!(plain_name("libcuda.so").unwrap(), "libcuda.so");
        assert_eq!(plain_name("/usr/lib/libcuda.so.570.86.15").unwrap(), "libcuda.so.1");
        assert_eq!(plain_name("/libcuda.so/libm.so.6"), None);
        assert_eq!(plain_name("libcuda-kernels.so"), None);
    }
}
