//! What a compiler has embedded in the program: fat binaries, and the kernels and variables in each.
//!
//! Registering runs in static constructors, and only records. A binary becomes a library of the driver's when one of
//! its kernels or variables is first used. The driver gives a library a module in each context that uses it, and so
//! a new one after a reset.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use abi::module::LibraryOption;
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::prelude::*;

/// By their handles, which are their addresses.
static BINARIES: Mutex<FxHashMap<Handle, Arc<Binary>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
/// By the addresses of their stubs.
static KERNELS: Table<Kernel> = Table::new();
/// By the addresses of their shadows on the host.
static VARIABLES: Table<Variable> = Table::new();
/// The libraries of binaries that have been unregistered. That mostly happens at exit, when the Vulkan driver's
/// destructors may have run. So they are unloaded only when the program shows that it goes on, by loading another.
static RETIRED: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

/// A fat binary.
#[repr(C)]
pub struct Binary {
    /// It comes first, since tools read the wrapper through the handle.
    wrapper: In<u8>,
    library: OnceLock<Result<Handle, Status>>,
    members: Mutex<Members>,
}

#[derive(Default)]
struct Members {
    stubs: Vec<usize>,
    shadows: Vec<usize>,
    managed: Vec<Managed>,
}

struct Kernel {
    name: In<u8>,
    handle: OnceLock<Handle>,
}

struct Variable {
    name: In<u8>,
}

/// A `__managed__` variable.
#[derive(Clone, Copy)]
struct Managed {
    name: In<u8>,
    /// The host's code reaches it through this pointer.
    pointer: Out<u64>,
    is_bound: bool,
}

/// Where a variable lies in the current context.
#[derive(Clone, Copy)]
pub struct Global {
    pub address: u64,
    pub bytes: u64,
}

struct Member<T> {
    binary: Arc<Binary>,
    item: T,
}

/// Each binary that instantiates a template registers it, under the one address that the linker has kept.
type Instances<T> = SmallVec<[Arc<Member<T>>; 1]>;

struct Table<T>(RwLock<FxHashMap<usize, Instances<T>>>);

impl<T> Table<T> {
    const fn new() -> Self {
        Table(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    fn insert(&self, address: usize, binary: &Arc<Binary>, item: T) {
        self.0.write().entry(address).or_default().push(Arc::new(Member { binary: binary.clone(), item }));
    }

    fn find(&self, address: usize) -> Option<Arc<Member<T>>> {
        self.0.read().get(&address)?.first().cloned()
    }

    fn remove(&self, addresses: &[usize], binary: &Arc<Binary>) {
        let mut table = self.0.write();
        for address in addresses {
            let Some(instances) = table.get_mut(address) else { continue };
            instances.retain(|member| !Arc::ptr_eq(&member.binary, binary));
            if instances.is_empty() {
                table.remove(address);
            }
        }
    }
}

impl Binary {
    pub fn register(wrapper: In<u8>) -> Handle {
        let binary = Arc::new(Binary { wrapper, library: OnceLock::new(), members: Mutex::default() });
        let handle = Handle(Arc::as_ptr(&binary).expose_provenance());
        BINARIES.lock().insert(handle, binary);
        handle
    }

    pub fn find(handle: Handle) -> Option<Arc<Binary>> {
        BINARIES.lock().get(&handle).cloned()
    }

    pub fn unregister(handle: Handle) {
        let Some(binary) = BINARIES.lock().remove(&handle) else { return };
        let members = std::mem::take(&mut *binary.members.lock());
        KERNELS.remove(&members.stubs, &binary);
        VARIABLES.remove(&members.shadows, &binary);
        if let Some(&Ok(library)) = binary.library.get() {
            RETIRED.lock().push(library);
        }
    }

    pub fn add_kernel(self: &Arc<Self>, stub: usize, name: In<u8>) {
        self.members.lock().stubs.push(stub);
        KERNELS.insert(stub, self, Kernel { name, handle: OnceLock::new() });
    }

    pub fn add_variable(self: &Arc<Self>, shadow: usize, name: In<u8>) {
        self.members.lock().shadows.push(shadow);
        VARIABLES.insert(shadow, self, Variable { name });
    }

    pub fn add_managed(&self, pointer: Out<u64>, name: In<u8>) {
        self.members.lock().managed.push(Managed { name, pointer, is_bound: false });
    }

    /// Points the host's code at the managed variables. Without any, it loads nothing.
    pub fn bind_managed(self: &Arc<Self>) -> Result {
        let mut members = self.members.lock();
        let Members { shadows, managed, .. } = &mut *members;
        for variable in managed {
            client::context::current()?;
            let library = self.library()?;
            let address: u64 =
                ask(|address| cuLibraryGetManaged(address, Out::NULL, library, variable.name))?;
            variable.pointer.set(address)?;
            variable.is_bound = true;
            // To the calls that take a symbol, such a variable is its own shadow.
            let shadow = address as usize;
            VARIABLES.0.write().remove(&shadow);
            VARIABLES.insert(shadow, self, Variable { name: variable.name });
            shadows.push(shadow);
        }
        Ok(())
    }

    fn library(&self) -> Result<Handle> {
        let outcome = *self.library.get_or_init(|| {
            unload_retired();
            // The binary stays mapped for as long as its kernels are registered, so the driver needs no copy.
            let key = Raw::from(LibraryOption::BinaryIsPreserved);
            ask(|library| cuLibraryLoadData(library, self.wrapper, In::NULL, Out::NULL, 0, &key, &1_usize, 1))
        });
        outcome.map_err(|status| match status {
            Status::NO_BINARY_FOR_GPU => {
                Error::new(status, format_args!("{} must be rebuilt with PTX", self.file_name()))
            }
            _ => status.into(),
        })
    }

    /// The executable or the shared library that it is in.
    fn file_name(&self) -> String {
        let address = std::ptr::without_provenance(self.wrapper.address() as usize);
        // SAFETY: the structure is plain data, and `dladdr` takes any address and gives a C string or null.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address, &mut found) == 0 || found.dli_fname.is_null() {
                return "the program".to_owned();
            }
            CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned()
        }
    }
}

fn unload_retired() {
    let retired = std::mem::take(&mut *RETIRED.lock());
    for library in retired {
        // Nothing uses it, whether or not this succeeds.
        let _ = cuLibraryUnload(library);
    }
}

/// After a reset, the managed variables that the host's code has used lie elsewhere.
pub fn bind_managed_again() -> Result {
    let binaries: Vec<_> = BINARIES.lock().values().cloned().collect();
    let is_used =
        |binary: &&Arc<Binary>| binary.members.lock().managed.iter().any(|variable| variable.is_bound);
    binaries.iter().filter(is_used).try_for_each(Binary::bind_managed)
}

/// The driver's handle for what a program names a kernel by: a stub's address, or a handle already.
pub fn kernel(function: Handle) -> Result<Handle> {
    let Some(member) = KERNELS.find(function.0) else { return unregistered_kernel(function) };
    let Kernel { name, handle } = &member.item;
    if let Some(&handle) = handle.get() {
        return Ok(handle);
    }
    let library = member.binary.library()?;
    match ask(|kernel| cuLibraryGetKernel(kernel, library, *name)) {
        Ok(found) => Ok(*handle.get_or_init(|| found)),
        Err(Status::NOT_FOUND) => Err(absent(codes::INVALID_FUNCTION, &member.binary, *name)),
        Err(status) => Err(status.into()),
    }
}

fn unregistered_kernel(function: Handle) -> Result<Handle> {
    if function.is_null() {
        return Err(Error::new(codes::INVALID_FUNCTION, "the kernel is null"));
    }
    match cuFuncGetName(&mut std::ptr::null(), function) {
        Ok(()) => Ok(function),
        Err(Status::INVALID_HANDLE) => {
            Err(Error::new(codes::INVALID_FUNCTION, format_args!("no kernel is registered at {function:?}")))
        }
        Err(status) => Err(status.into()),
    }
}

/// The stub that a function of the driver's was loaded for, if there is one.
pub fn stub_of(function: Handle) -> Result<Option<Handle>> {
    let mut name = std::ptr::null();
    cuFuncGetName(&mut name, function)?;
    // SAFETY: the driver keeps the name for as long as the function is loaded.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    // Asking for a kernel's function loads its module, so only those of the right name are asked.
    let namesake = |(&stub, instances): (&usize, &Instances<Kernel>)| {
        let kernel = &instances.first()?.item;
        let handle = *kernel.handle.get()?;
        (kernel.name.until_zero() == Ok(name)).then_some((Handle(stub), handle))
    };
    let namesakes: Vec<_> = KERNELS.0.read().iter().filter_map(namesake).collect();
    for (stub, kernel) in namesakes {
        if ask::<Handle>(|found| cuKernelGetFunction(found, kernel))? == function {
            return Ok(Some(stub));
        }
    }
    Ok(None)
}

/// The variable that has its shadow at an address.
pub fn variable(shadow: usize) -> Result<Global> {
    let unknown =
        || Error::new(codes::INVALID_SYMBOL, format_args!("no variable is registered at {shadow:#x}"));
    let member = VARIABLES.find(shadow).ok_or_else(unknown)?;
    let mut global = Global { address: 0, bytes: 0 };
    match cuLibraryGetGlobal(
        &mut global.address,
        &mut global.bytes,
        member.binary.library()?,
        member.item.name,
    ) {
        Ok(()) => Ok(global),
        Err(Status::NOT_FOUND) => Err(absent(codes::INVALID_SYMBOL, &member.binary, member.item.name)),
        Err(status) => Err(status.into()),
    }
}

fn absent(status: Status, binary: &Binary, name: In<u8>) -> Error {
    let name = name.text().unwrap_or_default();
    Error::new(status, format_args!("the PTX in {} lacks `{name}`", binary.file_name()))
}
