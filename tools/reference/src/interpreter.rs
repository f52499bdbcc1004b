//! The interpreter as its users see it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ptxvk_abi::limits;
use ptxvk_abi::texture::Descriptor;
use ptxvk_ptx::{Module, WARP_SIZE};

use crate::bindings::Bindings;
use crate::block;
use crate::check::Checker;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::heap::Heap;
use crate::launch::{Launch, Settings, Shape};
use crate::memory::Memory;
use crate::program::Program;
use crate::texture::Texture;

/// Runs kernels on the calling thread, a cluster at a time. Its [siblings](Interpreter::sibling) can run others meanwhile.
pub struct Interpreter {
    /// Holds the modules' variables, and whatever the host allocates.
    pub memory: Arc<Memory>,
    textures: Arc<Bindings>,
    /// What `malloc` takes from.
    pub heap: Arc<Heap>,

    /// The lanes of a warp: 32, unless a test asks for fewer.
    pub warp_size: u32,
    /// Whether blocks, warps and lanes take their turns from the last to the first.
    pub is_reversed: bool,
    /// Lets calls nest at least as deep as they can in a translated kernel with this stack.
    pub stack_bytes: Option<u32>,
    /// How long a block that only polls global memory waits for a sibling or a copy to write it, before that is a
    /// fault. For memory that the host has mapped, it waits without end.
    pub patience: Duration,
    /// Another thread may set this, to end the launch where it is with [`Error::Abandoned`].
    pub is_abandoned: Arc<AtomicBool>,

    /// What kernels have printed.
    pub printed: Vec<u8>,
    /// Watches the kernels that run, and lets them go on after a bad access.
    pub checker: Option<Box<Checker>>,
    /// A global address.
    pub watched: Option<u64>,
    /// The block and the thread that have written there last.
    pub writer: Option<([u32; 3], u32)>,
}

impl Interpreter {
    /// For modules whose pointers have this many bits.
    pub fn new(address_bits: u32) -> Interpreter {
        let memory = Arc::new(Memory::new(address_bits));
        Interpreter {
            heap: Arc::new(Heap::new(memory.clone(), limits::HEAP_BYTES)),
            memory,
            textures: Arc::default(),
            warp_size: WARP_SIZE,
            is_reversed: false,
            stack_bytes: None,
            patience: Duration::ZERO,
            is_abandoned: Arc::default(),
            printed: Vec::new(),
            checker: None,
            watched: None,
            writer: None,
        }
    }

    /// Another with the same memory, textures, heap and settings, which has printed nothing and watches nothing.
    pub fn sibling(&self) -> Interpreter {
        Interpreter {
            memory: self.memory.clone(),
            textures: self.textures.clone(),
            heap: self.heap.clone(),
            is_abandoned: Arc::default(),
            printed: Vec::new(),
            checker: None,
            watched: None,
            writer: None,
            ..*self
        }
    }

    /// Allocates and initialises a module's variables.
    pub fn load(&self, module: Arc<Module>) -> Result<Program> {
        Program::load(&self.memory, module)
    }

    /// Frees a module's variables.
    pub fn unload(&self, program: &Program) {
        program.addresses.values().for_each(|&address| self.destroy(address));
    }

    /// Makes a texture or a surface of the texels at an address, and returns its handle. That is the address
    /// of a reference if one is given, which is then bound.
    pub fn create_texture(
        &self,
        descriptor: &Descriptor,
        texels: u64,
        reference: Option<u64>,
    ) -> Result<u64> {
        self.memory.hold(texels, descriptor.bytes().map_err(Error::Invalid)?)?;
        let handle = reference.map_or_else(|| self.memory.allocate(0, 1), Ok)?;
        self.textures.bind(handle, Texture { descriptor: *descriptor, texels });
        Ok(handle)
    }

    /// Ends the allocation or the texture object at an address.
    pub fn destroy(&self, address: u64) {
        self.textures.unbind(address);
        self.memory.free(address);
    }

    /// The shared memory that a kernel's variables take.
    pub fn static_shared_bytes(&self, program: &Program, kernel: &str) -> Result<u32> {
        let smallest = Shape::new([1; 3], [1; 3]);
        Ok(Launch::new(program, kernel, smallest, self.settings())?.shared_bytes as u32)
    }

    fn settings(&self) -> Settings {
        let Interpreter { warp_size, is_reversed, stack_bytes, patience, .. } = *self;
        Settings { warp_size, is_reversed, stack_bytes, patience }
    }

    /// Runs a kernel to its end. Each argument is the bytes of its parameter.
    pub fn run(
        &mut self,
        program: &Program,
        kernel: &str,
        shape: Shape,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        let mut launch = Launch::new(program, kernel, shape, self.settings())?;
        launch.shape = shape.check(&launch.module.functions[launch.kernel])?;
        if launch.cluster_blocks() > 1 && launch.module.address_bits != 64 {
            return Err(Error::Invalid("a cluster in a 32-bit module is not supported".to_owned()));
        }
        let mut context = Context {
            launch: &launch,
            memory: &self.memory,
            textures: &self.textures,
            heap: &self.heap,
            parameters: launch.lay_out(arguments)?,
            shared: Vec::new(),
            tensor_cells: Vec::new(),
            changes: 0,
            is_abandoned: &self.is_abandoned,
            printed: &mut self.printed,
            checker: self.checker.as_deref_mut(),
            watched: self.watched,
            writer: &mut self.writer,
        };
        context.watch(Checker::start_launch);
        launch.turns(launch.clusters()).try_for_each(|number| block::run(&mut context, number))
    }
}
