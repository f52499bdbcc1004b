//! Modules, libraries and links.

use abi::Status;
use abi::launch::FunctionAttribute;
use ptxvk_cuda_core::error::Error;
use ptxvk_cuda_core::handles::Object;
use ptxvk_cuda_core::lifecycle;
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::modules::image::{self, Text};
use ptxvk_cuda_core::modules::library::{Kernel, Library, function_for};
use ptxvk_cuda_core::modules::link::Link;
use ptxvk_cuda_core::modules::module::Module;
use ptxvk_cuda_core::modules::source::Source;
use ptxvk_cuda_core::submit::{submit, synchronize_context};

use crate::support::{ADD_ONE, Fixture, Gate, HEADER, status};

const CALLER: &str = ".extern .func linked();\n.visible .entry caller() { call linked; }";
const CALLEE: &str = ".visible .func linked() { ret; }";

fn texts(ptx: &str) -> Vec<Text> {
    vec![Text { path: None, ptx: format!("{HEADER}{ptx}") }]
}

/// The line of a file that a message points to.
fn line_pointed_to(error: &Error) -> String {
    let place = error.message.split_whitespace().find(|word| word.contains(".ptx:")).expect(&error.message);
    let [path, line, _] = place.split(':').collect::<Vec<_>>()[..] else { panic!("{place}") };
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().to_owned()
}

#[test]
fn an_error_points_into_a_file() {
    let cuda = Fixture::new();
    let error = cuda.source(".entry k() {\nodd;\n}").err().unwrap();
    assert_eq!((error.status, &*line_pointed_to(&error)), (Status::INVALID_PTX, "odd;"));
}

#[test]
fn what_is_unsupported_costs_only_its_own_kernel() {
    let cuda = Fixture::new();
    let module =
        cuda.module(&format!("{ADD_ONE}\n.extern .func _optix_x();\n.entry k() {{\ncall _optix_x;\n}}"));
    let error = Function::get(&module, "k").err().unwrap();
    assert_eq!(error.status, Status::INVALID_PTX);
    assert!(line_pointed_to(&error).contains("_optix_x"));
    Function::get(&module, "add_one").unwrap();
}

#[test]
fn each_kind_of_bad_image_has_its_code() {
    let settings = Default::default();
    let load =
        |bytes: &[u8]| status(image::in_bytes(bytes, 80).and_then(|texts| Source::parse(texts, &settings)));
    assert_eq!(load(b""), Status::INVALID_IMAGE);
    assert_eq!(load(b"no code at all"), Status::INVALID_IMAGE);
    assert_eq!(status(image::in_file("/no/such/file".as_ref(), 80)), Status::FILE_NOT_FOUND);
    let cuda = Fixture::new();
    let later = vec![Text { path: None, ptx: ".version 99.0\n.target sm_70\n.address_size 64".to_owned() }];
    assert_eq!(status(Source::parse(later, cuda.driver.settings())), Status::UNSUPPORTED_PTX_VERSION);
    assert_eq!(status(cuda.source(CALLER)), Status::INVALID_PTX);
}

#[test]
fn a_text_ends_at_its_first_zero() {
    Fixture::new().function(&format!("{ADD_ONE}\0what the buffer held before"), "add_one");
}

#[test]
fn names_are_found_once_and_end_with_their_module() {
    let cuda = Fixture::new();
    let module = cuda.module(&format!(".global .u32 table[3];\n{CALLEE}{ADD_ONE}"));
    let function = Function::get(&module, "add_one").unwrap();
    assert_eq!(Function::get(&module, "add_one").unwrap().handle(), function.handle());
    assert_eq!(module.global("table").unwrap().bytes, 12);
    assert_eq!(status(Function::get(&module, "linked")), Status::NOT_FOUND);
    assert_eq!(status(module.global("add_one")), Status::NOT_FOUND);

    let word = cuda.word();
    let gate = Gate::hold(&cuda.legacy_stream());
    submit(&cuda.legacy_stream(), cuda.launch(&function, &[word])).unwrap();
    Module::unload(module.handle()).unwrap();
    assert_eq!(status(Function::find(function.handle())), Status::INVALID_HANDLE);
    drop((module, function));
    gate.open();
    synchronize_context(&cuda.context).unwrap();
    assert_eq!(cuda.word_at(word), 1);
}

#[test]
fn a_link_gives_an_image_that_loads() {
    let cuda = Fixture::new();
    let settings = cuda.driver.settings();
    let link = Link::default();
    link.add(texts(CALLER), settings).unwrap();
    assert_eq!(status(link.complete(settings)), Status::INVALID_PTX);
    assert_eq!(status(link.add(texts(".entry k() { odd; }"), settings)), Status::INVALID_PTX);
    link.add(texts(CALLEE), settings).unwrap();
    let source = Source::parse(image::in_bytes(&link.complete(settings).unwrap(), 80).unwrap(), settings);
    Function::get(&Module::load(&cuda.context, source.unwrap()).unwrap(), "caller").unwrap();
}

#[test]
fn a_link_fails_on_a_second_definition_that_no_kernel_uses() {
    let cuda = Fixture::new();
    let settings = cuda.driver.settings();
    let link = Link::default();
    link.add(texts(CALLEE), settings).unwrap();
    link.add(texts(CALLEE), settings).unwrap();
    assert_eq!(status(link.complete(settings)), Status::INVALID_PTX);
}

#[test]
fn the_users_files_define_what_a_module_lacks() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{HEADER}{CALLEE}")).unwrap();
    let cuda = Fixture::with(|settings| settings.linked = vec![file.path().to_owned()]);
    submit(&cuda.legacy_stream(), cuda.launch(&cuda.function(CALLER, "caller"), &[])).unwrap();
    synchronize_context(&cuda.context).unwrap();
    cuda.module(CALLEE);
}

#[test]
fn a_library_has_a_module_in_each_context_and_outlives_them() {
    let cuda = Fixture::new();
    let library = Library::load(cuda.source(&format!(".global .u32 counter;\n{ADD_ONE}")).unwrap());
    let kernel = library.kernel("add_one").unwrap();
    let other = cuda.context_on(0);
    let [here, there] = [&cuda.context, &other].map(|context| library.module(context).unwrap());
    assert_ne!(here.global("counter").unwrap(), there.global("counter").unwrap());
    assert_eq!(status(Module::unload(here.handle())), Status::NOT_PERMITTED);
    lifecycle::destroy(other.handle()).unwrap();
    assert_eq!(function_for(kernel.handle(), &cuda.context).unwrap().module().handle(), here.handle());
    Library::unload(library.handle()).unwrap();
    assert_eq!(status(Kernel::find(kernel.handle())), Status::INVALID_HANDLE);
    assert_eq!(status(Module::find(here.handle())), Status::INVALID_HANDLE);
}

#[test]
fn a_kernels_attribute_holds_for_its_device_unless_a_function_has_its_own() {
    const BYTES: FunctionAttribute = FunctionAttribute::MaxDynamicSharedSizeBytes;
    let cuda = Fixture::with_devices(2);
    let kernel = Library::load(cuda.source(ADD_ONE).unwrap()).kernel("add_one").unwrap();
    let own = kernel.function(&cuda.context).unwrap();
    own.set_attribute(BYTES, 100).unwrap();
    kernel.set_attribute(&cuda.context, BYTES, 200).unwrap();
    assert_eq!(own.most_dynamic_bytes(), 100);
    assert_eq!(kernel.attribute(&cuda.context, BYTES).unwrap(), 200);
    assert_eq!(kernel.function(&cuda.context_on(0)).unwrap().most_dynamic_bytes(), 200);
    assert_eq!(kernel.function(&cuda.context_on(1)).unwrap().most_dynamic_bytes(), 48 << 10);
}
