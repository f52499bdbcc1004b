//! A module on a device: its variables, and the way to its kernels.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use ptxvk_translator::description::{Data, LaunchValue, VariableKind};
use ptxvk_translator::{self as translator, heap, limits, printing};

use crate::cache::Source;
use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::kernel::{KernelOptions, Origin, Resources};
use crate::memory::ALIGN;
use crate::timeline::{Command, Work};
use crate::{Buffer, Device, Kernel, Stream, Texture};

/// A loaded module. Its kernels share its variables, and keep them alive.
pub struct Module {
    device: Device,
    code: Code,
    variables: Arc<Variables>,
    watch: Watch,
}

/// Whom to tell of a kernel that is slow to translate or to compile.
#[derive(Clone, Copy, Default)]
pub(crate) struct Watch(Option<fn(&str)>);

impl Watch {
    const PATIENCE: Duration = Duration::from_secs(2);

    pub fn during<T>(self, kernel: &str, work: impl FnOnce() -> T) -> T {
        let Some(report) = self.0 else { return work() };
        thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            let wait = move || {
                if ended.recv_timeout(Watch::PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    report(kernel);
                }
            };
            // Without a thread, only the report is lost.
            let _ = thread::Builder::new().spawn_scoped(scope, wait);
            work()
        })
    }
}

enum Code {
    Source(Box<Source>),
    Translated(Vec<translator::Kernel>),
}

pub(crate) struct Variables {
    layout: Arc<Data>,
    address_bits: u32,
    pub memory: Buffer,
    bound_textures: Mutex<HashMap<String, Texture>>,
    /// For the kernels that are given none. It is made for the first of those that asks for a heap.
    heap: Mutex<Option<Buffer>>,
}

impl Module {
    pub(crate) fn from_source(
        device: &Device,
        module: Arc<translator::Module>,
        mut options: translator::Options,
    ) -> Result<Module> {
        options.host_limits = true;
        let variables = Variables::new(device, module.data_for(&options), module.address_bits())?;
        let source = Source::new(module, options, device.context.gpu.cache.clone());
        Ok(Module {
            device: device.clone(),
            code: Code::Source(source.into()),
            variables,
            watch: Watch::default(),
        })
    }

    pub(crate) fn from_translated(device: &Device, kernels: Vec<translator::Kernel>) -> Result<Module> {
        let address_bits = kernels.first().map_or(64, |kernel| kernel.description.address_bits);
        let are_alike = kernels.iter().all(|kernel| kernel.description.address_bits == address_bits);
        let Some(data) =
            Data::join(kernels.iter().map(|kernel| &kernel.description.data)).filter(|_| are_alike)
        else {
            return Err(Error::Invalid(
                "translated kernels must be at least one, and from one module".to_owned(),
            ));
        };
        let variables = Variables::new(device, &data, address_bits)?;
        Ok(Module {
            device: device.clone(),
            code: Code::Translated(kernels),
            variables,
            watch: Watch::default(),
        })
    }

    /// The width of its pointers: 32 or 64.
    pub fn address_bits(&self) -> u32 {
        self.variables.address_bits
    }

    /// Has `report` called with a kernel's name, on another thread, once translating or compiling it has taken two
    /// seconds. It applies to the kernels that are made from now on.
    pub fn on_slow_compilation(&mut self, report: fn(&str)) {
        self.watch = Watch(Some(report));
    }

    /// Makes a kernel ready to launch, which includes translating it; keep the result.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, &KernelOptions::default())
    }

    /// The same with options of its own. It shares the module's variables with the other kernels.
    pub fn kernel_with(&self, name: &str, options: &KernelOptions) -> Result<Kernel> {
        self.device.context.gpu.check_alive()?;
        let mut uses = None;
        let (description, origin) = match &self.code {
            Code::Source(source) => {
                let source = self.source_with(source, options)?;
                let description = if options.defers_translation {
                    uses = Some(source.module.uses(name)?);
                    source.check(name)?
                } else {
                    self.watch.during(name, || source.translate(name, &source.options))?.description
                };
                (description, Origin::Source(source.into()))
            }
            Code::Translated(_)
                if options.stack_bytes.is_some()
                    || options.excerpt.is_some()
                    || options.heap.is_some()
                    || options.printf_bytes.is_some() =>
            {
                return Err(Error::Unsupported(format!(
                    "`{name}` is translated already, so its limits are fixed"
                )));
            }
            Code::Translated(kernels) => {
                let found = kernels.iter().find(|kernel| kernel.description.kernel == name);
                let stored = found.ok_or_else(|| Error::Invalid(format!("there is no kernel `{name}`")))?;
                (stored.description.clone(), Origin::Stored(stored.spirv.clone()))
            }
        };
        let asks = |value| description.push_constants.has(value);
        let asks_for_heap = asks(LaunchValue::HeapAddress) || asks(LaunchValue::HeapUnits);
        let needs_heap = uses.map_or(asks_for_heap, |uses| uses.heap);
        let characters = options.printf_bytes.unwrap_or(0).min(printing::MOST_LOG_WORDS as u64) as usize;
        let resources = Resources {
            heap: needs_heap.then(|| self.heap(options)).transpose()?,
            prints: uses.map_or(asks(LaunchValue::LogAddress), |uses| uses.printf),
            log_words: characters.max(printing::LOG_WORDS),
        };
        Kernel::new(&self.device, description, origin, self.variables.clone(), resources, self.watch)
    }

    fn source_with(&self, own: &Source, options: &KernelOptions) -> Result<Source> {
        let mut source = match &options.excerpt {
            None => own.clone(),
            Some(excerpt) => Source::new(excerpt.clone(), own.options.clone(), own.cache.clone()),
        };
        let module = &source.module;
        if module.address_bits() != self.address_bits()
            || *module.data_for(&own.options) != self.variables.layout
        {
            return Err(Error::Invalid("an excerpt must have the variables of its module".to_owned()));
        }
        source.options.stack_bytes = options.stack_bytes.or(source.options.stack_bytes);
        Ok(source)
    }

    fn heap(&self, options: &KernelOptions) -> Result<Buffer> {
        let Some(heap) = &options.heap else { return self.variables.own_heap(&self.device) };
        self.device.context.check_owns(&heap.context, "heap")?;
        if !heap.pointer(self.address_bits())?.is_multiple_of(ALIGN) {
            return Err(Error::Invalid(format!("a heap must be aligned to {ALIGN} bytes")));
        }
        Ok(heap.clone())
    }

    /// The memory of a `.global` or `.const` variable, to read or write on a stream. On a device that
    /// [is unified](Device::is_unified), the host can use a managed one in place, at [`Buffer::host_pointer`].
    pub fn variable(&self, name: &str) -> Result<Buffer> {
        self.variables.find(name, "variable", &[VariableKind::Global, VariableKind::Const])
    }

    /// Binds a `.texref` or a `.surfref` at once, so wait first for any launch that uses the texture bound before.
    pub fn bind_texture(&self, name: &str, texture: &Texture) -> Result<()> {
        self.device.setup.write(&self.texture_reference(name, texture)?, &texture.encoded)?;
        lock(&self.variables.bound_textures).insert(name.to_owned(), texture.clone());
        Ok(())
    }

    /// Binds one in a stream's order, for the launches that the stream is given from now on.
    pub fn bind_texture_on(&self, stream: &mut Stream, name: &str, texture: &Texture) -> Result<()> {
        stream.write(&self.texture_reference(name, texture)?, &texture.encoded)?;
        let replaced = lock(&self.variables.bound_textures).insert(name.to_owned(), texture.clone());
        if let Some(replaced) = replaced {
            // Until the write has run, a launch on any stream may still find the old texels.
            let keep = Command::new(move |_, _| {
                let _kept = &replaced;
            });
            stream.timeline().push(Work::Command(keep))?;
        }
        Ok(())
    }

    /// The memory that holds the descriptor of the texture which is bound to a name.
    fn texture_reference(&self, name: &str, texture: &Texture) -> Result<Buffer> {
        let kinds = [VariableKind::Texture, VariableKind::Surface];
        let reference = self.variables.find(name, "texture reference", &kinds)?;
        self.device.context.check_owns(&texture.texels.context, "texture")?;
        Ok(reference)
    }
}

impl Variables {
    fn new(device: &Device, layout: &Arc<Data>, address_bits: u32) -> Result<Arc<Variables>> {
        let align = layout.align.max(ALIGN);
        let is_mapped = layout.has_managed() && address_bits == 64 && device.is_unified();
        let memory = if is_mapped {
            device.allocate_mapped_to(layout.bytes, align)?
        } else {
            device.allocate_for(address_bits, layout.bytes, align)?
        };
        let base = memory.pointer(address_bits)?;
        let mut relocations = layout.relocations.iter().peekable();
        for variable in layout.variables.iter().filter(|variable| !variable.initial.is_empty()) {
            let mut bytes = variable.initial.clone();
            let range = variable.offset..variable.offset.saturating_add(bytes.len() as u64);
            while let Some(relocation) = relocations.next_if(|relocation| range.contains(&relocation.offset))
            {
                let field = bytes.iter_mut().skip((relocation.offset - range.start) as usize);
                add_to(field.take(relocation.bytes as usize), base);
            }
            device.setup.write(&memory.slice(range)?, &bytes)?;
        }
        Ok(Arc::new(Variables {
            layout: layout.clone(),
            address_bits,
            memory,
            bound_textures: Mutex::default(),
            heap: Mutex::default(),
        }))
    }

    fn own_heap(&self, device: &Device) -> Result<Buffer> {
        let mut own = lock(&self.heap);
        if let Some(heap) = &*own {
            return Ok(heap.clone());
        }
        let bytes = heap::allocation_bytes(limits::HEAP_BYTES).expect("the default is allowed");
        Ok(own.insert(device.allocate_for(self.address_bits, bytes, ALIGN)?).clone())
    }

    pub fn is_bound(&self, texture: &str) -> bool {
        lock(&self.bound_textures).contains_key(texture)
    }

    pub fn revision_bound_to(&self, name: &str) -> Option<u32> {
        lock(&self.bound_textures).get(name).map(|texture| texture.listing.revision)
    }

    fn find(&self, name: &str, what: &str, kinds: &[VariableKind]) -> Result<Buffer> {
        let found = self
            .layout
            .variables
            .iter()
            .find(|variable| variable.name == name && kinds.contains(&variable.kind));
        let variable = found.ok_or_else(|| Error::Invalid(format!("the module has no {what} `{name}`")))?;
        self.memory.slice(variable.offset..variable.offset.saturating_add(variable.size))
    }
}

/// Adds to a little-endian integer of any length.
fn add_to<'a>(integer: impl Iterator<Item = &'a mut u8>, addend: u64) {
    let mut carry = u128::from(addend);
    for byte in integer {
        carry += u128::from(*byte);
        *byte = carry as u8;
        carry >>= 8;
    }
}
