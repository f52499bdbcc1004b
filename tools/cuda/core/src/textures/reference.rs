//! The deprecated texture and surface references.
//!
//! A reference only collects what it is told, in any order. A launch reads it as it is then.

use std::sync::Arc;

use abi::textures::array::{ArrayDescription2d, ArrayFlags, Channels};
use abi::textures::format::ArrayFormat;
use abi::textures::resource::Resource;
use abi::textures::sampling::{
    AddressMode, DEFAULT_TEXTURE_UNIT, FilterMode, OVERRIDE_FORMAT, Sampling, SamplingFlags,
};
use abi::{Handle, Known, Status};
use parking_lot::Mutex;
use ptxvk_translator::description::VariableKind;
use rustc_hash::FxHashMap;

use super::array::{self, Array, MipmappedArray};
use super::format::Format;
use super::limits::{ALIGNMENT, LINEAR_TEXELS};
use super::sampling;
use super::texels::Texels;
use crate::context::Context;
use crate::error::{Error, Result, invalid, require};
use crate::handles::{self, Object};
use crate::memory::allocation::Span;
use crate::memory::table;
use crate::modules::module::Module;

const MOST_ANISOTROPY: u32 = 16;

/// `CUtexref`
pub struct TextureReference {
    handle: Handle,
    /// Whether it is a module's variable. One that `cuTexRefCreate` has made is read by no kernel.
    is_variable: bool,
    state: Mutex<State>,
}

impl Object for TextureReference {
    const NAME: &str = "texture reference";
    const INVALID: Status = Status::INVALID_VALUE;
}

struct State {
    target: Option<Target>,
    channels: Channels,
    sampling: Sampling,
}

/// What a texture reference is bound to.
enum Target {
    Array(Handle, Texels),
    MipmappedArray(Handle, Texels),
    Pitched(u64, Texels),
    /// How many texels it holds depends on the format, which may come later.
    Linear(u64, Span),
}

/// `CUsurfref`
pub struct SurfaceReference {
    handle: Handle,
    target: Mutex<Option<(Handle, Texels)>>,
}

impl Object for SurfaceReference {
    const NAME: &str = "surface reference";
    const INVALID: Status = Status::INVALID_VALUE;
}

/// Those of a module's references that the program has asked for.
#[derive(Default)]
pub(super) struct References {
    pub textures: Mutex<FxHashMap<String, Arc<TextureReference>>>,
    pub surfaces: Mutex<FxHashMap<String, Arc<SurfaceReference>>>,
}

impl TextureReference {
    /// `cuModuleGetTexRef`
    pub fn of_module(module: &Module, name: &str) -> Result<Arc<TextureReference>> {
        check_declared::<Self>(module, name, VariableKind::Texture)?;
        let references = module.attached::<References>();
        let mut known = references.textures.lock();
        Ok(known
            .entry(name.to_owned())
            .or_insert_with(|| TextureReference::new(module.handle(), true))
            .clone())
    }

    /// `cuTexRefCreate`
    pub fn create(context: &Context) -> Arc<TextureReference> {
        TextureReference::new(context.handle(), false)
    }

    fn new(owner: Handle, is_variable: bool) -> Arc<TextureReference> {
        let state = State {
            target: None,
            channels: Channels { format: ArrayFormat::Float.into(), count: 1 },
            sampling: Sampling {
                address_modes: [AddressMode::Clamp.into(); 3],
                max_anisotropy: 1,
                ..Sampling::default()
            },
        };
        let reference =
            Arc::new(TextureReference { handle: handles::fresh(), is_variable, state: Mutex::new(state) });
        handles::insert(reference.handle, owner, reference.clone());
        reference
    }

    /// `cuTexRefDestroy`
    pub fn destroy(handle: Handle) -> Result {
        require(
            !TextureReference::find(handle)?.is_variable,
            "a module's texture reference ends with the module",
        )?;
        TextureReference::remove(handle).map(drop)
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// `cuTexRefSetArray`, which also sets the format.
    pub fn bind_array(&self, array: Handle, flags: u32) -> Result {
        check_overrides_format(flags)?;
        let found: Arc<Array> = array::argument(array)?;
        self.bind(Target::Array(array, Texels::of_array(&found)), found.description().channels);
        Ok(())
    }

    /// `cuTexRefSetMipmappedArray`, which also sets the format.
    pub fn bind_mipmapped_array(&self, array: Handle, flags: u32) -> Result {
        check_overrides_format(flags)?;
        let found: Arc<MipmappedArray> = array::argument(array)?;
        self.bind(Target::MipmappedArray(array, Texels::of_mipmaps(&found)), found.description().channels);
        Ok(())
    }

    /// `cuTexRefSetAddress2D`, which also sets the format.
    pub fn bind_pitched(
        &self,
        context: &Context,
        shape: ArrayDescription2d,
        pointer: u64,
        pitch: usize,
    ) -> Result {
        let ArrayDescription2d { width, height, channels } = shape;
        let texels =
            Texels::of_resource(context, Resource::Pitched { pointer, channels, width, height, pitch })?;
        self.bind(Target::Pitched(pointer, texels), channels);
        Ok(())
    }

    fn bind(&self, target: Target, channels: Channels) {
        let mut state = self.state.lock();
        state.target = Some(target);
        state.channels = channels;
    }

    /// `cuTexRefSetAddress`. A null pointer unbinds it.
    ///
    /// The texture starts at an aligned address. This returns the bytes from there to the pointer, which must be 0
    /// unless the caller `takes_offset`.
    pub fn bind_linear(
        &self,
        context: &Context,
        pointer: u64,
        bytes: u64,
        takes_offset: bool,
    ) -> Result<u64> {
        if pointer == 0 {
            self.state.lock().target = None;
            return Ok(0);
        }
        let count = bytes / u64::from(Format::new(self.channels())?.texel_bytes());
        require(
            count <= LINEAR_TEXELS.into(),
            format_args!("a texture in linear memory has at most {LINEAR_TEXELS} texels, not {count}"),
        )?;
        let at_pointer = table::find(context, pointer, 1)?;
        // Registered memory of the host's may itself start anywhere.
        let offset = (pointer % u64::from(ALIGNMENT)).min(at_pointer.offset);
        require(
            offset == 0 || takes_offset,
            "the pointer is not aligned, and there is no place for its offset",
        )?;
        // Programs that do not know the size give a large one.
        let start = pointer - offset;
        let span = table::find(context, start, offset + bytes.min(at_pointer.bytes_left()))?;
        self.state.lock().target = Some(Target::Linear(start, span));
        Ok(offset)
    }

    /// `cuTexRefGetArray`
    pub fn array(&self) -> Result<Handle> {
        match self.state.lock().target {
            Some(Target::Array(array, _)) => Ok(array),
            _ => Err(not_bound_to("an array")),
        }
    }

    /// `cuTexRefGetMipmappedArray`
    pub fn mipmapped_array(&self) -> Result<Handle> {
        match self.state.lock().target {
            Some(Target::MipmappedArray(array, _)) => Ok(array),
            _ => Err(not_bound_to("a mipmapped array")),
        }
    }

    /// `cuTexRefGetAddress`
    pub fn address(&self) -> Result<u64> {
        match self.state.lock().target {
            Some(Target::Linear(start, _) | Target::Pitched(start, _)) => Ok(start),
            _ => Err(not_bound_to("an address")),
        }
    }

    /// `cuTexRefGetFormat`
    pub fn channels(&self) -> Channels {
        self.state.lock().channels
    }

    /// `cuTexRefSetFormat`
    pub fn set_channels(&self, channels: Channels) -> Result {
        Format::new(channels)?;
        self.state.lock().channels = channels;
        Ok(())
    }

    /// What the other getters give.
    pub fn sampling(&self) -> Sampling {
        self.state.lock().sampling
    }

    /// `cuTexRefGetAddressMode`
    pub fn address_mode(&self, dimension: i32) -> Result<AddressMode> {
        Ok(self.sampling().address_modes[axis(dimension)?].known()?)
    }

    /// What the other setters do.
    pub fn set(&self, setting: Setting) -> Result {
        let sampling = &mut self.state.lock().sampling;
        match setting {
            Setting::AddressMode { dimension, mode } => {
                sampling.address_modes[axis(dimension)?] = mode.into()
            }
            Setting::Filter(mode) => sampling.filter = mode.into(),
            Setting::Flags(flags) => sampling.flags = flags.known()?,
            Setting::Border(colour) => sampling.border = colour,
            Setting::MaxAnisotropy(ratio) => sampling.max_anisotropy = ratio.clamp(1, MOST_ANISOTROPY),
            Setting::LevelFilter(mode) => sampling.level_filter = mode.into(),
            Setting::LevelBias(bias) => sampling.level_bias = bias,
            Setting::LevelRange { lowest, highest } => {
                sampling.lowest_level = lowest;
                sampling.highest_level = highest;
            }
        }
        Ok(())
    }

    /// `cuParamSetTexRef`, which has nothing to do, since every launch sees all references of its module.
    pub fn check_as_parameter(&self, unit: i32) -> Result {
        require(unit == DEFAULT_TEXTURE_UNIT, "the only texture unit is the default")?;
        require(self.is_variable, "a kernel can only use a texture reference of a module")
    }

    /// What a launch would read now, if there is any texel.
    pub(super) fn texels(&self) -> Result<Option<Texels>> {
        let state = self.state.lock();
        let format = Format::new(state.channels)?;
        let mut texels = match &state.target {
            None => return Ok(None),
            Some(Target::Linear(_, span)) if span.bytes < format.texel_bytes().into() => return Ok(None),
            Some(Target::Linear(_, span)) => Texels::linear(span.clone(), state.channels)?,
            Some(
                Target::Array(_, texels) | Target::MipmappedArray(_, texels) | Target::Pitched(_, texels),
            ) => texels.clone(),
        };
        format.reinterpret(&mut texels.descriptor)?;
        sampling::apply(&state.sampling, &mut texels)?;
        Ok(Some(texels))
    }
}

/// One thing that can be said of how a texture reference is sampled.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Setting {
    AddressMode { dimension: i32, mode: AddressMode },
    Filter(FilterMode),
    Flags(SamplingFlags),
    Border([u32; 4]),
    MaxAnisotropy(u32),
    LevelFilter(FilterMode),
    LevelBias(f32),
    LevelRange { lowest: f32, highest: f32 },
}

impl SurfaceReference {
    /// `cuModuleGetSurfRef`
    pub fn of_module(module: &Module, name: &str) -> Result<Arc<SurfaceReference>> {
        check_declared::<Self>(module, name, VariableKind::Surface)?;
        let make = || {
            let reference = Arc::new(SurfaceReference { handle: handles::fresh(), target: Mutex::new(None) });
            handles::insert(reference.handle, module.handle(), reference.clone());
            reference
        };
        Ok(module
            .attached::<References>()
            .surfaces
            .lock()
            .entry(name.to_owned())
            .or_insert_with(make)
            .clone())
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// `cuSurfRefSetArray`
    pub fn bind_array(&self, array: Handle, flags: u32) -> Result {
        require(flags == 0, "the flags must be 0")?;
        let found: Arc<Array> = array::argument(array)?;
        let is_for_surfaces = found.description().flags.contains(ArrayFlags::SURFACE_LDST);
        require(is_for_surfaces, "the array was made without `CUDA_ARRAY3D_SURFACE_LDST`")?;
        *self.target.lock() = Some((array, Texels::of_array(&found).for_surface()));
        Ok(())
    }

    /// `cuSurfRefGetArray`
    pub fn array(&self) -> Result<Handle> {
        self.target.lock().as_ref().map(|(array, _)| *array).ok_or_else(|| not_bound_to("an array"))
    }

    pub(super) fn texels(&self) -> Option<Texels> {
        self.target.lock().as_ref().map(|(_, texels)| texels.clone())
    }
}

fn check_declared<T: Object>(module: &Module, name: &str, kind: VariableKind) -> Result {
    if module.data().variables.iter().any(|variable| variable.name == name && variable.kind == kind) {
        return Ok(());
    }
    Err(Error::quiet(Status::NOT_FOUND, format_args!("the module has no {} `{name}`", T::NAME)))
}

fn check_overrides_format(flags: u32) -> Result {
    require(flags == OVERRIDE_FORMAT, "the flags must be `CU_TRSA_OVERRIDE_FORMAT`")
}

fn axis(dimension: i32) -> Result<usize> {
    require((0..3).contains(&dimension), format_args!("a texture has no dimension {dimension}"))?;
    Ok(dimension as usize)
}

/// Programs ask each getter in turn to learn what is bound.
fn not_bound_to(what: &str) -> Error {
    Error { is_quiet: true, ..invalid(format_args!("the reference is not bound to {what}")) }
}
