//! What the libraries export is what the command and the manual say.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;

use abi::Status;
use ptxvk_cudart::{Major, calls};

type Function = extern "C" fn() -> Status;

/// A library that Cargo has built beside this test, and a way to find its symbols as a program's loader would.
fn open(number: u32) -> impl Fn(&str) -> Option<Function> {
    let path = std::env::current_exe().unwrap().with_file_name(format!("libptxvk_cudart_{number}.so"));
    let path = CString::new(path.into_os_string().into_vec()).unwrap();
    let version = CString::new(format!("libcudart.so.{number}")).unwrap();
    // SAFETY: the path is a C string, and the library has no constructor.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null());
    move |name| {
        let name = CString::new(name).unwrap();
        // SAFETY: the library is open, and all its symbols are functions. Only those that take nothing are called.
        unsafe { std::mem::transmute(libc::dlvsym(library, name.as_ptr(), version.as_ptr())) }
    }
}

#[test]
fn each_library_has_its_own_calls_under_its_version() {
    let majors = [(Major::Twelve, 12), (Major::Thirteen, 13)];
    let all: BTreeSet<_> =
        majors.iter().flat_map(|&(major, _)| calls(major)).map(|call| call.symbol).collect();
    for (major, number) in majors {
        let find = open(number);
        let found: Vec<_> = all.iter().copied().filter(|symbol| find(symbol).is_some()).collect();
        let mut listed: Vec<_> = calls(major).map(|call| call.symbol).collect();
        listed.sort();
        assert_eq!(found, listed);

        for call in calls(major).filter(|call| !call.is_implemented) {
            assert_eq!(find(call.symbol).unwrap()(), Status::NOT_SUPPORTED, "{}", call.symbol);
        }
    }
}

/// `PTXVK_BLESS=1` writes the page.
#[test]
fn the_manual_lists_the_calls() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/runtime-calls.md");
    let page = ptxvk_cudart::manual();
    if std::env::var_os("PTXVK_BLESS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with PTXVK_BLESS=1");
}
