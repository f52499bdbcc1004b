//! A driver for each test, and a way to keep a stream's work unfinished.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use abi::Status;
use abi::context::ContextFlags;
use abi::stream::{EventFlags, StreamFlags};
use parking_lot::Mutex;
use ptxvk_cuda_core::context::Context;
use ptxvk_cuda_core::driver::Driver;
use ptxvk_cuda_core::error::{Error, Result};
use ptxvk_cuda_core::event::Event;
use ptxvk_cuda_core::launch::{Launch, Parameters};
use ptxvk_cuda_core::lifecycle;
use ptxvk_cuda_core::memory::{allocating, hooks};
use ptxvk_cuda_core::modules::function::Function;
use ptxvk_cuda_core::modules::image;
use ptxvk_cuda_core::modules::module::Module;
use ptxvk_cuda_core::modules::source::Source;
use ptxvk_cuda_core::settings::Settings;
use ptxvk_cuda_core::stream::Stream;
use ptxvk_cuda_core::submit;
use ptxvk_cuda_core::work::{HostCall, Work};
use ptxvk_device::Shape;

/// What [`Fixture::module`] puts before a text.
pub const HEADER: &str = ".version 7.0\n.target sm_70\n.address_size 64\n";

/// Ends a test that would otherwise hang.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Adds one to the word that its argument points to.
pub const ADD_ONE: &str = "
    .visible .entry add_one(.param .u64 word) {
        .reg .b64 %word;
        ld.param.u64 %word, [word];
        red.global.add.u32 [%word], 1;
    }";

/// A driver on the interpreter, with a context that is current.
pub struct Fixture {
    pub driver: Arc<Driver>,
    pub context: Arc<Context>,
    printed: Arc<Mutex<Vec<u8>>>,
    _folder: tempfile::TempDir,
}

impl Fixture {
    pub fn new() -> Fixture {
        Fixture::with_devices(1)
    }

    pub fn with_devices(count: usize) -> Fixture {
        Fixture::with(|settings| settings.selector = Some(vec!["reference"; count].join(",")))
    }

    pub fn with(change: impl FnOnce(&mut Settings)) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let printed = Arc::new(Mutex::new(Vec::new()));
        let sink = printed.clone();
        let mut settings = Settings {
            selector: Some("reference".to_owned()),
            sources_folder: folder.path().to_owned(),
            printer: Arc::new(move |bytes| sink.lock().extend(bytes)),
            ..Settings::default()
        };
        change(&mut settings);
        let driver = Driver::start(settings).unwrap();
        let context = lifecycle::create(&driver, &driver.devices()[0], ContextFlags::empty()).unwrap();
        Fixture { driver, context, printed, _folder: folder }
    }

    /// Another context, which becomes current.
    pub fn context_on(&self, ordinal: i32) -> Arc<Context> {
        lifecycle::create(&self.driver, self.driver.device(ordinal).unwrap(), ContextFlags::empty()).unwrap()
    }

    pub fn legacy_stream(&self) -> Stream {
        Stream::legacy(&self.context)
    }

    /// A blocking stream.
    pub fn stream(&self) -> Stream {
        Stream::create(&self.context, StreamFlags::empty()).unwrap()
    }

    pub fn non_blocking_stream(&self) -> Stream {
        Stream::create(&self.context, StreamFlags::NON_BLOCKING).unwrap()
    }

    pub fn event(&self) -> Arc<Event> {
        Event::create(&self.context, EventFlags::empty()).unwrap()
    }

    pub fn source(&self, ptx: &str) -> Result<Arc<Source>> {
        let settings = self.driver.settings();
        Source::parse(image::in_bytes(format!("{HEADER}{ptx}").as_bytes(), settings.architecture)?, settings)
    }

    pub fn module(&self, ptx: &str) -> Arc<Module> {
        Module::load(&self.context, self.source(ptx).unwrap()).unwrap()
    }

    pub fn function(&self, ptx: &str, name: &str) -> Arc<Function> {
        Function::get(&self.module(ptx), name).unwrap()
    }

    /// A launch of one thread. Each argument is cut to its parameter's size.
    pub fn launch(&self, function: &Arc<Function>, arguments: &[u64]) -> Work {
        let mut parameters = Parameters::from_elem(0, function.parameter_bytes());
        for (parameter, argument) in std::iter::zip(function.parameters(), arguments) {
            let size = parameter.size as usize;
            parameters[parameter.offset as usize..][..size].copy_from_slice(&argument.to_le_bytes()[..size]);
        }
        Work::Launch(Launch { function: function.clone(), shape: Shape::linear(1, 1), parameters })
    }

    /// A word of device memory that is zero.
    pub fn word(&self) -> u64 {
        let pointer = allocating::allocate(&self.context, 4).unwrap();
        let memory = hooks::allocation_at(&self.context, pointer).unwrap();
        self.legacy_stream().enqueue(|queue| queue.fill(&memory, 0)).unwrap();
        self.legacy_stream().wait().unwrap();
        pointer
    }

    /// What such a word holds now, whatever is queued.
    pub fn word_at(&self, pointer: u64) -> u32 {
        let memory = hooks::allocation_at(&self.context, pointer).unwrap();
        let mut bytes = [0; 4];
        Stream::internal(&self.context).unwrap().enqueue(|queue| queue.read(&memory, &mut bytes)).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// What has been shown of the kernels' output since the last call.
    pub fn take_printed(&self) -> String {
        String::from_utf8(std::mem::take(&mut *self.printed.lock())).unwrap()
    }
}

/// A host function that holds up its stream until this is opened or dropped.
pub struct Gate(mpsc::Sender<()>);

impl Gate {
    pub fn hold(stream: &Stream) -> Gate {
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        host(move || _ = receiver.lock().recv()).run(stream).unwrap();
        Gate(sender)
    }

    pub fn open(self) {
        drop(self.0);
    }
}

/// Work that calls a closure.
pub fn host(function: impl Fn() + Send + Sync + 'static) -> Work {
    Work::Host(HostCall::Own(Arc::new(function)))
}

/// Asks about an event until its work is over, and gives the last answer.
pub fn poll(event: &Event) -> Status {
    loop {
        match status(submit::query_event(event)) {
            Status::NOT_READY => std::thread::sleep(Duration::from_millis(1)),
            answer => return answer,
        }
    }
}

/// The code that a call would return.
pub fn status<T>(result: Result<T>) -> Status {
    result.map_or_else(|error| error.status, |_| Status::SUCCESS)
}

/// The line that a fault points to, from the file that it names.
pub fn line_of_fault(error: &Error) -> String {
    let place = error.message.split_once("on line ").and_then(|(_, rest)| rest.split_once(", thread"));
    let (line, path) = place.and_then(|(place, _)| place.split_once(" of ")).expect(&error.message);
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().trim().to_owned()
}
