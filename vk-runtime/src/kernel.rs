//! A kernel that is ready to launch.

use std::sync::{Arc, Mutex};

use ash::vk;
use ptxvk_translator as translator;
use ptxvk_translator::description::{Bindings, Description, LaunchValue, Pointer};
use ptxvk_translator::limits::SMALL_GRID;

use crate::cache::{Memo, Source};
use crate::descriptors::{POOL_SIZE, SetLayout, Sets, record_binding};
use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::module::{Variables, Watch};
use crate::pacing::Paces;
use crate::pipeline::{Shader, record_dispatch};
use crate::shape::Part;
use crate::texture_revisions::OlderKernel;
use crate::timeline::{Command, Work, exit};
use crate::variant::{Constants, Variant};
use crate::{Buffer, Device, DeviceKind, Shape, assumptions};

/// What may differ between two uses of one kernel.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct KernelOptions {
    /// A thread's stack, in place of that of the module's options.
    pub stack_bytes: Option<u32>,
    /// What `malloc` takes from, in place of the module's own heap: a buffer of [`translator::heap::allocation_bytes`]
    /// that holds zeros at first. The kernels of any modules may share one.
    pub heap: Option<Buffer>,
    /// The characters that a launch may print, if more than [`translator::printing::LOG_WORDS`]. Beyond
    /// [`translator::printing::MOST_LOG_WORDS`], it is that.
    pub printf_bytes: Option<u64>,
    /// Where the kernel's text is, if the module was loaded without it. It must declare the same variables.
    pub excerpt: Option<Arc<translator::Module>>,
    /// Spares the translation for a block of any size, which no launch uses. Errors are found all the same, but
    /// [`Kernel::description`] has only what [`translator::Module::check`] gives.
    pub defers_translation: bool,
}

/// What a kernel's launches are given, of the things whose sizes [`KernelOptions`] sets.
pub(crate) struct Resources {
    /// Absent if the kernel asks for none.
    pub heap: Option<Buffer>,
    pub prints: bool,
    pub log_words: usize,
}

/// A kernel on a device. It is translated and compiled for each block size at that size's first launch.
pub struct Kernel {
    pub(crate) device: Device,
    pub(crate) description: Description,
    pub(crate) variables: Arc<Variables>,
    pub(crate) resources: Resources,
    pub(crate) paces: Paces,
    pub(crate) older: Option<OlderKernel>,
    origin: Origin,
    watch: Watch,
    variants: Memo<VariantKey, Arc<Variant>>,
    /// Most launches have the shape of the one before.
    last_prepared: Mutex<Option<Prepared>>,
}

/// A kernel that is compiled for a shape.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub shape: Shape,
    /// The same as it is dispatched; see [`Shape::in_workgroups`].
    pub dispatched: Shape,
    pub variant: Arc<Variant>,
    /// Absent if compiling is left to the stream; see [`Kernel::compilation`].
    pub pipeline: Option<vk::Pipeline>,
}

/// What a translation depends on, of a launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct VariantKey {
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    small_grid: bool,
    /// The dynamic shared memory that the translator is told of.
    dynamic_shared_bytes: u32,
}

pub(crate) enum Origin {
    Source(Box<Source>),
    Stored(Vec<u32>),
}

impl Kernel {
    pub(crate) fn new(
        device: &Device,
        description: Description,
        origin: Origin,
        variables: Arc<Variables>,
        resources: Resources,
        watch: Watch,
    ) -> Result<Kernel> {
        check_layout(&description)?;
        assumptions::check(&description, device)?;
        let older = match &origin {
            Origin::Stored(spirv) => OlderKernel::of(&description, spirv),
            Origin::Source(_) => None,
        };
        Ok(Kernel {
            device: device.clone(),
            description,
            variables,
            resources,
            paces: Paces::default(),
            older,
            origin,
            watch,
            variants: Memo::default(),
            last_prepared: Mutex::default(),
        })
    }

    /// Its parameters and limits, and how it is translated for a block of any size.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Whether a launch of it may print.
    pub fn prints(&self) -> bool {
        self.resources.prints
    }

    /// How it is translated for a launch.
    pub fn description_for(&self, shape: Shape) -> Result<Description> {
        Ok(self.variant(shape)?.0.description.clone())
    }

    /// Translates and compiles it for a launch, which otherwise does that itself. Threads can prepare several kernels, or
    /// several shapes, at once. On lavapipe, while launches are unfinished, it only translates.
    pub fn prepare(&self, shape: Shape) -> Result<()> {
        self.prepared(shape).map(drop)
    }

    pub(crate) fn prepared(&self, shape: Shape) -> Result<Prepared> {
        self.device.context.gpu.check_alive()?;
        if let Some(last) = lock(&self.last_prepared).as_ref().filter(|last| last.shape == shape) {
            return Ok(last.clone());
        }
        let (variant, dispatched) = self.variant(shape)?;
        let prepared = Prepared { shape, dispatched, pipeline: self.pipeline(&variant, shape)?, variant };
        if prepared.pipeline.is_some() {
            *lock(&self.last_prepared) = Some(prepared.clone());
        }
        Ok(prepared)
    }

    /// Also gives the shape that is dispatched.
    fn variant(&self, shape: Shape) -> Result<(Arc<Variant>, Shape)> {
        let shape = shape.check(&self.description, &self.device.info().limits)?;
        let variant = self.variant_for_grid(shape)?;
        self.check_workgroup(&variant.description, shape)?;
        let dispatched = shape.in_workgroups(&variant.description);
        Ok((variant, dispatched))
    }

    fn check_workgroup(&self, translated: &Description, shape: Shape) -> Result<()> {
        let clusters = translated.clusters;
        let refusal = |why| Error::Invalid(format!("cannot launch `{}`: {why}", translated.kernel));
        if clusters.size != shape.cluster {
            let [own, asked] = [clusters.size, shape.cluster]
                .map(|size| size.map_or("no clusters".to_owned(), |size| format!("clusters of {size:?}")));
            return Err(refusal(format!("it was translated for {own}, and the launch has {asked}")));
        }
        let limits = &self.device.info().limits;
        clusters.check_fit(shape.threads(), limits.block_threads).map_err(refusal)?;
        let (needed, most) = (translated.invocations(shape.threads()), limits.invocations);
        if needed > most {
            return Err(refusal(format!(
                "as it was translated, it needs {needed} invocations, and `maxComputeWorkGroupInvocations` is {most}; \
                 translate it for this device or for `minimal`"
            )));
        }
        Ok(())
    }

    /// It counts a workgroup for each block. There are fewer if one runs a cluster, and then they fit all the more.
    fn variant_for_grid(&self, shape: Shape) -> Result<Arc<Variant>> {
        let info = self.device.info();
        let is_whole =
            |scratch_bytes| shape.parts(0..shape.blocks(), &info.limits, scratch_bytes).nth(1).is_none();
        if shape.grid.iter().all(|&blocks| blocks <= SMALL_GRID) && is_whole(0) {
            let small = self.roomy_variant(shape, true)?;
            let scratch_bytes = small.scratch_bytes(shape);
            // A workgroup finds its scratch by its id, so ids must then start from zero in every dispatch.
            let is_one_slice = shape.blocks() <= small.slices(shape, info).blocks;
            if scratch_bytes == 0 || (is_one_slice && is_whole(scratch_bytes)) {
                return Ok(small);
            }
        }
        self.roomy_variant(shape, false)
    }

    fn roomy_variant(&self, shape: Shape, small_grid: bool) -> Result<Arc<Variant>> {
        let room = self.room();
        let mut shortage = String::new();
        // Most launches share the first translation or the last, whose shared memory is in scratch. If only what the
        // translator reserves is in the way, it may do with less once it knows the size.
        let own_bytes = u64::from(self.description.static_shared_bytes) + u64::from(shape.shared_bytes);
        let sizes: &[u32] =
            if own_bytes <= room.into() { &[0, shape.shared_bytes, u32::MAX] } else { &[u32::MAX] };
        for &dynamic_shared_bytes in sizes {
            let key =
                VariantKey { block: shape.block, cluster: shape.cluster, small_grid, dynamic_shared_bytes };
            let variant = self.variants.get_or_make(key, || self.translate(key).map(Arc::new))?;
            let asked = shape.shared_bytes;
            let needs = variant.description.workgroup_bytes(shape.threads(), asked);
            shortage = match variant.description.dynamic_shared_room {
                _ if needs > room.into() => {
                    format!("needs {needs} bytes of shared memory, and the device has {room}")
                }
                Some(own) if asked > own => {
                    format!("has {own} bytes of dynamic shared memory, and not {asked}")
                }
                Some(_) | None => return Ok(variant),
            };
        }
        let name = &self.description.kernel;
        Err(Error::Invalid(format!("cannot launch `{name}`: as it was translated, it {shortage}")))
    }

    /// The workgroup memory that it may use.
    fn room(&self) -> u32 {
        let device = self.device.target.shared_bytes;
        if let Origin::Source(source) = &self.origin {
            source.options.target.shared_bytes.min(device)
        } else {
            device
        }
    }

    fn translate(
        &self,
        VariantKey { block, cluster, small_grid, dynamic_shared_bytes }: VariantKey,
    ) -> Result<Variant> {
        let device = &self.device;
        let translator::Kernel { spirv, description, .. } = match &self.origin {
            Origin::Stored(spirv) => translator::Kernel::new(spirv.clone(), self.description.clone()),
            Origin::Source(source) => {
                let mut options = source.options.clone();
                options.target.shared_bytes = self.room();
                options.small_grid = small_grid;
                options.block = Some(block);
                options.cluster = cluster;
                options.dynamic_shared_bytes = dynamic_shared_bytes;
                let name = &self.description.kernel;
                self.watch.during(name, || source.translate(name, &options))?
            }
        };
        assumptions::check(&description, device)?;
        if description.bindings.is_some() != device.target.binds_memory() {
            return Err(damaged(&description));
        }
        let bindings = description.bindings.as_ref().map(Bindings::count).filter(|&count| count > 0);
        let set_layout = bindings.map(|count| SetLayout::new(&device.context.gpu, count)).transpose()?;
        let shader = Shader::new(
            &device.context.gpu,
            &spirv,
            &description.entry_point,
            description.push_constants.bytes,
            set_layout.as_ref().map(|layout| layout.raw).as_slice(),
        )?;
        let tables =
            (!description.tables.is_empty()).then(|| upload(device, &description.tables)).transpose()?;
        Ok(Variant {
            can_fail: description.push_constants.has(LaunchValue::FaultAddress),
            prints: description.push_constants.has(LaunchValue::LogAddress),
            description,
            shader: Arc::new(shader),
            set_layout,
            keeper: self.is_on_cpu().then(|| device.context.retirement.clone()),
            tables,
            small_grid,
            ready_pipelines: Memo::default(),
        })
    }

    fn is_on_cpu(&self) -> bool {
        self.device.info().kind == DeviceKind::Cpu
    }

    fn pipeline(&self, variant: &Arc<Variant>, shape: Shape) -> Result<Option<vk::Pipeline>> {
        let constants = variant.constants(shape);
        // lavapipe creates no pipeline while it runs a kernel, and that kernel may be waiting for this thread.
        if self.is_on_cpu() && self.device.context.retirement.has_unfinished_launches() {
            return Ok(variant.ready_pipelines.get(&constants));
        }
        let compile = || self.watch.during(&self.description.kernel, || self.compile(variant, &constants));
        variant.ready_pipelines.get_or_make(constants, compile).map(Some)
    }

    fn compile(&self, variant: &Arc<Variant>, constants: &Constants) -> Result<vk::Pipeline> {
        let pipeline = variant.pipeline(constants)?;
        // lavapipe generates code at a pipeline's first dispatch, even one of no workgroups.
        if self.is_on_cpu() {
            let timeline = self.device.setup.timeline.sibling();
            let position = timeline.push_to_wait(Work::Command(empty_dispatch(
                &self.device,
                variant.clone(),
                pipeline,
            )?))?;
            timeline.wait_until(position)?;
            timeline.take_fault()?;
        }
        Ok(pipeline)
    }

    /// Work that compiles on a stream's thread, for the launches after it. If it fails, so does their batch.
    pub(crate) fn compilation(&self, variant: Arc<Variant>, constants: Constants) -> Work {
        let watch = self.watch;
        Work::Call(Box::new(move |_| {
            let _busy = exit::Busy::new();
            let compile = || watch.during(&variant.description.kernel, || variant.pipeline(&constants));
            let _ = variant.ready_pipelines.get_or_make(constants, compile);
        }))
    }
}

fn empty_dispatch(device: &Device, variant: Arc<Variant>, pipeline: vk::Pipeline) -> Result<Command> {
    let context = &device.context;
    let mut sets = Sets::new(&context.gpu);
    let set = match variant.set_layout.as_ref().zip(variant.description.bindings.as_ref()) {
        Some((layout, bindings)) => {
            Some(sets.add(layout, &vec![context.nowhere()?.descriptor(); bindings.count() as usize])?)
        }
        None => None,
    };
    Ok(Command::new(move |device, commands| {
        let _owned = &sets;
        let push = vec![0; variant.description.push_constants.bytes as usize];
        let nothing = Part { first: [0; 3], size: [0; 3] };
        // SAFETY: this closure owns the set, and the variant, which owns the pipeline and its layout.
        unsafe {
            if let Some(set) = set {
                record_binding(device, commands, variant.shader.layout, set);
            }
            record_dispatch(device, commands, pipeline, variant.shader.layout, &push, nothing);
        }
    }))
}

fn upload(device: &Device, bytes: &[u8]) -> Result<Buffer> {
    let buffer = device.allocate(bytes.len() as u64)?;
    device.setup.write(&buffer, bytes)?;
    Ok(buffer)
}

/// A stored description may have been edited.
fn check_layout(description: &Description) -> Result<()> {
    let (push, parameter_bytes) = (&description.push_constants, description.parameter_bytes);
    let fits = |offset: u32, size: u32, whole: u32| offset.checked_add(size).is_some_and(|end| end <= whole);
    let is_given = |pointer: &Pointer| match *pointer {
        Pointer::ParameterAt(offset) => fits(offset, 8, parameter_bytes),
        Pointer::Launch(value) => value.bytes() == 8,
        _ => false,
    };
    let are_sound = |bindings: &Bindings| {
        bindings.spare <= Bindings::MOST_SPARE
            && bindings.count() <= POOL_SIZE
            && bindings.direct.iter().chain(&bindings.selected).all(is_given)
    };
    let is_sound = description
        .parameters
        .iter()
        .all(|parameter| fits(parameter.offset, parameter.size, parameter_bytes))
        && push.values.iter().all(|constant| fits(constant.offset, constant.value.bytes(), push.bytes))
        && parameter_bytes <= if push.hold_parameters { push.bytes } else { 1 << 16 }
        && description.subgroups.is_none_or(|subgroups| subgroups.threads >= subgroups.size)
        && description.clusters.directives.size(description.clusters.size) == Ok(description.clusters.size)
        && description.bindings.as_ref().is_none_or(are_sound)
        && description.workgroup != Some(0)
        && push.bytes.is_multiple_of(4)
        && push.has(LaunchValue::TableAddress) != description.tables.is_empty();
    if is_sound { Ok(()) } else { Err(damaged(description)) }
}

fn damaged(description: &Description) -> Error {
    Error::Invalid(format!("the description of `{}` is damaged", description.kernel))
}
