//! A kernel of a module: its translation, and its attributes.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use abi::launch::{CLUSTER_SIDES, FunctionAttribute};
use abi::{Handle, Status};
use parking_lot::{Mutex, RwLock};
use ptxvk_device::{Kernel, KernelOptions, Shape};
use ptxvk_ptx::{Space, WARP_SIZE};
use ptxvk_translator::Uses;
use ptxvk_translator::cluster::Directives;
use ptxvk_translator::description::{Parameter, VariableKind};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result, invalid, require};
use crate::handles::{self, Object};
use crate::limits::are_alike;
use crate::log;
use crate::modules::module::Module;

use crate::settings::{MOST_SHARED_BYTES, PLAIN_SHARED_BYTES};

/// Vulkan does not tell how many registers a shader has. This many never limit a block.
const REPORTED_REGISTERS: u32 = 32;
/// `CU_SHAREDMEM_CARVEOUT_DEFAULT`
const NO_CARVEOUT: i32 = -1;

/// `CUfunction`
pub struct Function {
    handle: Handle,
    module: Arc<Module>,
    /// The module's PTX, or an excerpt of it.
    source: Arc<ptxvk_translator::Module>,
    name: String,
    c_name: CString,
    parameters: Vec<Parameter>,
    /// `.reqntid`
    required_block: Option<[u32; 3]>,
    most_threads: u32,
    /// What its text says, and the sides of a cluster that the program has set.
    clusters: Directives,
    cluster_sides: [AtomicU32; 3],
    static_shared_bytes: u32,
    most_dynamic_bytes: AtomicU32,
    local_bytes: u32,
    uses: Uses,
    /// The attributes that the program has set.
    attributes: Mutex<FxHashMap<FunctionAttribute, Setting>>,
    translation: RwLock<Translation>,
}

impl Object for Function {
    const NAME: &str = "function";
}

#[derive(Clone, Copy)]
struct Setting {
    value: i32,
    /// Whether it was set on a library's kernel, and so gives way to what is set on the function.
    is_inherited: bool,
}

#[derive(Clone)]
struct Translation {
    kernel: Arc<dyn Kernel>,
    options: KernelOptions,
    /// The version of the context's limits under which it was last launched.
    limits: Option<u64>,
}

/// The functions of a module that have been asked for, by their names.
#[derive(Default)]
struct Known(Mutex<FxHashMap<String, Arc<Function>>>);

impl Function {
    /// `cuModuleGetFunction`. The first call reports what is unsupported, and leaves translating to the first launch.
    pub fn get(module: &Arc<Module>, name: &str) -> Result<Arc<Function>> {
        let known = module.attached::<Known>();
        if let Some(function) = known.0.lock().get(name) {
            return Ok(function.clone());
        }
        let fresh = Arc::new(Function::new(module, name)?);
        // Another thread may have been quicker.
        let function = known.0.lock().entry(name.to_owned()).or_insert(fresh).clone();
        handles::insert(function.handle, module.handle(), function.clone());
        Ok(function)
    }

    fn new(module: &Arc<Module>, name: &str) -> Result<Function> {
        let absent = || Error::quiet(Status::NOT_FOUND, format_args!("the module has no kernel `{name}`"));
        let source = module.source().holding(name)?.ok_or_else(absent)?;
        let id = source.typed().kernel(name)?;
        let declared = &source.typed().functions[id];
        let variables = source.typed().variables.values();
        let locals =
            variables.filter(|variable| variable.owner == Some(id) && variable.space == Space::Local);
        let parameters = source.parameters(name).map_err(|error| module.explain(error))?;
        let uses = source.uses(name).map_err(|error| module.explain(error))?;
        let options = module.context().limits().options(uses);
        let kernel = on_device(module, &source, name, &options)?;
        let static_shared_bytes = kernel.static_shared_bytes();
        let own_threads = declared.required_block.map(threads_in).or(declared.max_threads);
        Ok(Function {
            handle: handles::fresh(),
            module: module.clone(),
            source: source.clone(),
            name: name.to_owned(),
            c_name: CString::new(name).unwrap_or_default(),
            parameters,
            required_block: declared.required_block,
            most_threads: own_threads.unwrap_or(u32::MAX).min(module.context().facts().block_threads),
            clusters: declared.clusters,
            cluster_sides: Default::default(),
            static_shared_bytes,
            most_dynamic_bytes: AtomicU32::new(PLAIN_SHARED_BYTES.saturating_sub(static_shared_bytes)),
            local_bytes: locals.map(|variable| variable.size as u32).sum(),
            uses,
            attributes: Mutex::default(),
            translation: RwLock::new(Translation { kernel, options, limits: None }),
        })
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The module that it is in.
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// PTX that holds it, and all that it needs.
    pub fn source(&self) -> &ptxvk_translator::Module {
        &self.source
    }

    /// Its name in PTX.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same for C, which may keep it for as long as the module is loaded.
    pub fn c_name(&self) -> &CStr {
        &self.c_name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The bytes from the start of the first parameter to the end of the last.
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| (last.offset + last.size) as usize)
    }

    /// The only block that it may have, if it says so.
    pub fn required_block(&self) -> Option<[u32; 3]> {
        self.required_block
    }

    /// What its text says of clusters, with the size that its attributes require.
    pub fn cluster_directives(&self) -> Directives {
        let sides = self.cluster_sides.each_ref().map(|side| side.load(Ordering::Relaxed));
        let mut directives = self.clusters;
        directives.required = directives.required.or((sides != [0; 3]).then_some(sides));
        directives
    }

    /// Whether the blocks of its clusters interact, so that each cluster must fit a workgroup.
    pub fn blocks_interact(&self) -> bool {
        self.uses.cluster
    }

    /// The most threads in a block of its.
    pub fn most_threads(&self) -> u32 {
        self.most_threads
    }

    /// The shared memory that its variables take.
    pub fn static_shared_bytes(&self) -> u32 {
        self.static_shared_bytes
    }

    /// The dynamic shared memory that a launch may have, as its attribute stands.
    pub fn most_dynamic_bytes(&self) -> u32 {
        self.most_dynamic_bytes.load(Ordering::Relaxed)
    }

    /// All the shared memory that it can ask for. That may be more than the device is said to have, so that programs
    /// which do not look still run.
    pub fn most_shared_bytes(&self) -> u32 {
        MOST_SHARED_BYTES.max(self.module.context().facts().shared_bytes)
    }

    /// What to launch, under the context's limits as they are now.
    pub(crate) fn kernel(&self) -> Result<Arc<dyn Kernel>> {
        let context = self.module.context();
        let limits = Some(context.limits().version());
        let known = self.translation.read();
        if known.limits == limits {
            return Ok(known.kernel.clone());
        }
        let earlier = known.clone();
        drop(known);

        context.limits().fix(self.uses, &**context.backend())?;
        let options = context.limits().options(self.uses);
        let kernel = if are_alike(&options, &earlier.options) {
            earlier.kernel
        } else {
            on_device(&self.module, &self.source, &self.name, &options)?
        };
        *self.translation.write() = Translation { kernel: kernel.clone(), options, limits };
        Ok(kernel)
    }

    /// `cuFuncGetAttribute`
    pub fn attribute(&self, attribute: FunctionAttribute) -> i32 {
        let setting = self.attributes.lock().get(&attribute).copied();
        setting.map_or_else(|| self.default_attribute(attribute), |setting| setting.value)
    }

    pub(crate) fn default_attribute(&self, attribute: FunctionAttribute) -> i32 {
        use FunctionAttribute::*;
        let number = match attribute {
            MaxThreadsPerBlock => self.most_threads,
            SharedSizeBytes => self.static_shared_bytes,
            ConstSizeBytes => {
                let constants =
                    self.module.variables().filter(|variable| variable.kind == VariableKind::Const);
                constants.map(|variable| variable.size as u32).sum()
            }
            LocalSizeBytes => self.local_bytes,
            NumRegs => REPORTED_REGISTERS,
            PtxVersion => self.source.typed().header.architecture,
            BinaryVersion => self.module.context().driver().settings().architecture,
            MaxDynamicSharedSizeBytes => PLAIN_SHARED_BYTES.saturating_sub(self.static_shared_bytes),
            PreferredSharedMemoryCarveout => return NO_CARVEOUT,
            ClusterSizeMustBeSet => self.clusters.is_explicit.into(),
            RequiredClusterWidth => self.clusters.required.map_or(0, |size| size[0]),
            RequiredClusterHeight => self.clusters.required.map_or(0, |size| size[1]),
            RequiredClusterDepth => self.clusters.required.map_or(0, |size| size[2]),
            CacheModeCa | NonPortableClusterSizeAllowed | ClusterSchedulingPolicyPreference => 0,
        };
        number.cast_signed()
    }

    /// `cuFuncSetAttribute`
    pub fn set_attribute(&self, attribute: FunctionAttribute, value: i32) -> Result {
        self.change_attribute(attribute, Setting { value, is_inherited: false })
    }

    /// Whether it multiplies on the device's cooperative matrices, in the block that it requires or else in one warp.
    /// Only a translation can tell, so this makes one.
    pub fn uses_matrix_units(&self) -> Result<bool> {
        let block = self.required_block.unwrap_or([WARP_SIZE, 1, 1]);
        let kernel = self.translation.read().kernel.clone();
        kernel.uses_matrix_units(Shape::new([1; 3], block)).map_err(|error| self.module.note(error))
    }

    /// Takes on an attribute of its library's kernel.
    pub(crate) fn inherit_attribute(&self, attribute: FunctionAttribute, value: i32) -> Result {
        self.change_attribute(attribute, Setting { value, is_inherited: true })
    }

    fn change_attribute(&self, attribute: FunctionAttribute, setting: Setting) -> Result {
        self.check_attribute(attribute, setting.value)?;
        let mut attributes = self.attributes.lock();
        if setting.is_inherited && attributes.get(&attribute).is_some_and(|earlier| !earlier.is_inherited) {
            return Ok(());
        }
        attributes.insert(attribute, setting);
        if attribute == FunctionAttribute::MaxDynamicSharedSizeBytes {
            self.most_dynamic_bytes.store(setting.value.cast_unsigned(), Ordering::Relaxed);
        }
        if let Some(axis) = CLUSTER_SIDES.iter().position(|&side| side == attribute) {
            self.cluster_sides[axis].store(setting.value.cast_unsigned(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn check_attribute(&self, attribute: FunctionAttribute, value: i32) -> Result {
        use FunctionAttribute::*;
        let allowed = match attribute {
            MaxDynamicSharedSizeBytes => {
                0..=self.most_shared_bytes().saturating_sub(self.static_shared_bytes) as i32
            }
            PreferredSharedMemoryCarveout => NO_CARVEOUT..=100,
            RequiredClusterWidth | RequiredClusterHeight | RequiredClusterDepth
                if self.clusters.required.is_some() =>
            {
                let why = format_args!("the text of `{}` fixes the size of its clusters", self.name);
                return Err(Error::new(Status::NOT_PERMITTED, why));
            }
            RequiredClusterWidth | RequiredClusterHeight | RequiredClusterDepth => 0..=i32::MAX,
            NonPortableClusterSizeAllowed => 0..=1,
            ClusterSchedulingPolicyPreference => 0..=2,
            MaxThreadsPerBlock | SharedSizeBytes | ConstSizeBytes | LocalSizeBytes | NumRegs | PtxVersion
            | BinaryVersion | CacheModeCa | ClusterSizeMustBeSet => {
                return Err(invalid(format_args!("{attribute:?} can only be read")));
            }
        };
        require(
            allowed.contains(&value),
            format_args!("{attribute:?} must be in {allowed:?}, and is {value}"),
        )
    }
}

/// The threads in a block of this size.
pub fn threads_in(block: [u32; 3]) -> u32 {
    block.into_iter().fold(1, u32::saturating_mul)
}

fn on_device(
    module: &Module,
    source: &Arc<ptxvk_translator::Module>,
    name: &str,
    options: &KernelOptions,
) -> Result<Arc<dyn Kernel>> {
    let is_excerpt = !Arc::ptr_eq(source, module.source().parsed());
    let options = KernelOptions { excerpt: is_excerpt.then(|| source.clone()), ..options.clone() };
    log::phase("checking", name, || module.backend().kernel(name, &options))
        .map_err(|error| module.note(error))
}
