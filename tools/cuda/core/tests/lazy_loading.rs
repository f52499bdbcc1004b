//! Libraries from fat binaries, whose kernels are parsed one at a time.

use std::sync::Arc;

use abi::Status;
use ptxvk_cuda_core::modules::library::Library;
use ptxvk_cuda_core::modules::source::Source;
use ptxvk_cuda_core::submit::{submit, synchronize_context};

use crate::support::{Fixture, HEADER, line_of_fault, status};

const KERNELS: &str = "
    .global .u32 total = 5;
    .visible .entry add() { call add_two; }
    .visible .entry fail() {
        trap;
    }
    .visible .entry report(.param .u64 word) {
        .reg .b64 %word;
        .reg .b32 %total;
        ld.param.u64 %word, [word];
        ld.global.u32 %total, [total];
        st.global.u32 [%word], %total;
    }";
const ADD_TWO: &str = ".func add_two() { red.global.add.u32 [total], 2; }";

fn on_vulkan() -> Fixture {
    Fixture::with(|settings| settings.selector = None)
}

/// A fat binary of one text for sm_70, which is not compressed.
fn library(cuda: &Fixture, more: &str) -> Arc<Library> {
    let (declaration, definition) = (".func add_two();", ADD_TWO);
    let text = format!("{HEADER}{declaration}{KERNELS}{definition}{more}\0");
    let bytes = text.len() as u64;
    let headers = [0x0010_0001_ba55_ed50, 64 + bytes, 1 | 64 << 32, bytes, 0, 70 << 32, 0, 0, 0, 0];
    let binary: Vec<_> = headers.into_iter().flat_map(u64::to_le_bytes).chain(text.bytes()).collect();
    Library::load(Source::parse_lazily(binary.into(), cuda.driver.settings()).unwrap())
}

fn launch(cuda: &Fixture, library: &Arc<Library>, name: &str, arguments: &[u64]) {
    let function = library.kernel(name).unwrap().function(&cuda.context).unwrap();
    submit(&cuda.legacy_stream(), cuda.launch(&function, arguments)).unwrap();
}

#[test]
fn kernels_that_are_parsed_apart_share_their_variables() {
    for cuda in [Fixture::new(), on_vulkan()] {
        let (library, word) = (library(&cuda, ""), cuda.word());
        assert_eq!(library.source().kernel_names().unwrap(), ["add", "fail", "report"]);
        launch(&cuda, &library, "add", &[]);
        launch(&cuda, &library, "report", &[word]);
        synchronize_context(&cuda.context).unwrap();
        assert_eq!(cuda.word_at(word), 7);
        assert_eq!(status(library.kernel("add_two")), Status::NOT_FOUND);
    }
}

#[test]
fn a_kernel_is_not_parsed_until_it_is_asked_for() {
    let cuda = on_vulkan();
    let library = library(&cuda, ".entry broken() { odd; }");
    let function = library.kernel("add").unwrap().function(&cuda.context).unwrap();
    assert_eq!(function.source().kernel_names().collect::<Vec<_>>(), ["add"]);
    assert_eq!(status(library.kernel("broken")), Status::INVALID_PTX);
}

#[test]
fn what_follows_the_module_is_ignored_in_an_excerpt_too() {
    let cuda = on_vulkan();
    launch(&cuda, &library(&cuda, " the end"), "add", &[]);
    synchronize_context(&cuda.context).unwrap();
}

#[test]
fn a_fault_points_into_the_excerpt() {
    let cuda = on_vulkan();
    launch(&cuda, &library(&cuda, ""), "fail", &[]);
    assert_eq!(line_of_fault(&synchronize_context(&cuda.context).unwrap_err()), "trap;");
}
