//! Translates NVIDIA's PTX to SPIR-V for Vulkan. It opens no device and no file.
//!
//! ```
//! use ptxvk_translator::{Module, Options};
//!
//! let text = "
//!     .version 7.0
//!     .target sm_70
//!     .address_size 64
//!     .entry answer(.param .u64 out) {
//!         .reg .u64 %address;
//!         ld.param.u64 %address, [out];
//!         st.global.u32 [%address], 42;
//!     }";
//! let module = Module::parse("answer.ptx", text)?;
//! let kernel = module.translate("answer", &Options::default())?;
//! assert_eq!(kernel.spirv[0], 0x0723_0203);
//! assert_eq!(kernel.description.parameters[0].size, 8);
//! # Ok::<(), ptxvk_translator::Error>(())
//! ```

mod addressing;
mod analysis;
mod data;
mod descriptor;
mod emulation;
mod ir;
mod legalise;
mod lower;
mod passes;
mod pipeline;
mod spirv;
mod target;
mod tensor_memory;
mod threads;
mod uses;

use std::collections::BTreeSet;
use std::sync::Arc;

use description::{Data, Description, Parameter, ThreadForm};
pub use diagnostic::{Diagnostic, DiagnosticKind, Error};
pub use emulation::Emulation;
pub use ptxvk_abi::{cluster, description, fault, heap, limits, printing, texture};
use ptxvk_ptx::{self as ptx, diagnostic};
pub use target::{Capability, Feature, Math, MatrixProduct, MatrixSums, Target, Workaround};
pub use uses::Uses;

/// Differs between any two builds that may translate differently; for the keys of caches.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("PTXVK_SOURCES"));

/// How to translate. The default is exact arithmetic for [`Target::portable`], at any block size.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What the device can do.
    pub target: Target,
    /// How closely arithmetic follows PTX.
    pub math: Math,
    /// Fixes the block size, which is otherwise a specialisation constant.
    pub block: Option<[u32; 3]>,
    /// The blocks of a cluster in x, y and z. By default those of `.reqnctapercluster`, or else the kernel is for launches
    /// without clusters.
    pub cluster: Option<[u32; 3]>,
    /// The most dynamic shared memory that a launch will ask for. If that does not fit the target beside the
    /// rest, the kernel keeps its shared memory in global scratch.
    pub dynamic_shared_bytes: u32,
    /// A thread form to use if the kernel and the target allow it, in place of the one expected to be fastest.
    pub thread_form: Option<ThreadForm>,
    /// A thread's stack, for recursion and `alloca`. By default it holds 256 calls and 8 KiB, up to 64 KiB.
    pub stack_bytes: Option<u32>,
    /// Lets the host choose the heap and the size of the log at each launch, by [`description::LaunchValue::HeapAddress`]
    /// and the two values after it. Otherwise both have their default sizes, and the heap is in the module's data.
    pub host_limits: bool,
    /// Promises one dispatch for the grid, of at most [`limits::SMALL_GRID`] blocks each way. The description does
    /// not record that, so it suits only a host that translates for each launch.
    pub small_grid: bool,
    /// Lanes in a warp in place of 32: 2, 4, 8 or 16. That is not PTX any more: it lets a device with narrow
    /// subgroups test the code that wide ones get.
    pub warp_size: Option<u32>,
    /// Threads that write each arithmetic instruction to the log; see [`printing::Printed::steps`].
    pub trace: Option<printing::Traced>,
}

/// A parsed PTX module, whose kernels are translated one at a time.
pub struct Module {
    ptx: Arc<ptx::Module>,
    layout: data::Layout,
}

/// A translated kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// A module with one compute entry point: SPIR-V 1.5 for Vulkan 1.2, or 1.3 for 1.1 if the target lacks every [`Feature`].
    pub spirv: Vec<u32>,
    /// All that a host needs to launch it.
    pub description: Description,
    /// What its target does not do by itself. It is empty for a kernel that comes from [`Kernel::new`].
    pub emulations: BTreeSet<Emulation>,
}

impl Module {
    /// Reads PTX text; `name` stands for it in messages.
    ///
    /// This fails only if nothing in the text can be used. An error within a function is reported when a
    /// kernel that reaches it is translated, and any other by [`Module::diagnostics`].
    pub fn parse(name: &str, text: &str) -> Result<Module, Error> {
        Module::link(&[(name, text)])
    }

    /// Reads several texts, each after its name, as one module. What one declares `.extern`, another may
    /// define `.visible` or `.weak`. A name that two of them define, neither as `.weak`, costs only what uses it.
    pub fn link(texts: &[(&str, &str)]) -> Result<Module, Error> {
        Module::new(ptx::Module::link(texts)?)
    }

    /// Like [`Module::link`], but a fault names its text even if there is only one. That serves a host of many modules.
    pub fn link_keeping_names(texts: &[(&str, &str)]) -> Result<Module, Error> {
        let mut ptx = ptx::Module::link(texts)?;
        ptx.sources.keeps_lone_name = true;
        Module::new(ptx)
    }

    fn new(ptx: ptx::Module) -> Result<Module, Error> {
        let ptx = Arc::new(ptx);
        let layout = data::Layout::new(&ptx).map_err(|problem| ptx.sources.error([&problem]))?;
        Ok(Module { ptx, layout })
    }

    /// The name and the text of each part of the module.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.ptx.sources.texts()
    }

    /// Warnings, and errors in the text outside functions.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.ptx.sources.error(&self.ptx.problems).diagnostics
    }

    /// The first name that two linked texts both define, for a host that refuses such a link as a whole.
    pub fn link_conflict(&self) -> Option<Diagnostic> {
        self.ptx.sources.error(&self.ptx.conflict).diagnostics.pop()
    }

    /// The kernels that the module defines, in order, those with errors too.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.ptx.kernels().map(|(_, kernel)| kernel.name.as_str())
    }

    /// The width of the module's pointers: 32 or 64.
    pub fn address_bits(&self) -> u32 {
        self.ptx.address_bits
    }

    /// The module's variables, which all its kernels share.
    pub fn data(&self) -> &Arc<Data> {
        self.data_for(&Options::default())
    }

    /// The same for kernels that are translated with these options.
    pub fn data_for(&self, options: &Options) -> &Arc<Data> {
        if options.host_limits { &self.layout.variables } else { &self.layout.with_heap }
    }

    /// Readies descriptions of its kernels to be stored together. Where each having all variables would waste more than a
    /// megabyte, each keeps [a part](Data::partial) of them.
    pub fn divide_data(&self, descriptions: &mut [&mut Description]) -> Result<(), Error> {
        let reach = |description: &&mut Description| Ok(self.plan(&description.kernel)?.data_variables);
        let reached: Vec<_> = descriptions.iter().map(reach).collect::<Result<_, Error>>()?;
        for (description, share) in
            descriptions.iter_mut().zip(self.layout.shares(&reached).unwrap_or_default())
        {
            let whole = if description.data.bytes > self.layout.variables.bytes {
                &self.layout.with_heap
            } else {
                &self.layout.variables
            };
            description.set_data(Arc::new(data::part(whole, share)));
        }
        Ok(())
    }

    /// A kernel's parameters, or the errors in the text that it reaches.
    pub fn parameters(&self, kernel: &str) -> Result<Vec<Parameter>, Error> {
        Ok(self.plan(kernel)?.parameters)
    }

    /// Which of a host's limits concern a kernel, or the errors in the text that it reaches.
    pub fn uses(&self, kernel: &str) -> Result<Uses, Error> {
        Ok(Uses::of(&self.ptx, &self.plan(kernel)?))
    }

    fn plan(&self, kernel: &str) -> Result<lower::Plan, Error> {
        lower::Plan::new(self, self.ptx.kernel(kernel)?, &Options::default())
            .map_err(|problems| self.ptx.sources.error(&problems))
    }

    /// Finds every error that translating a kernel would, in a fraction of the time, and describes its interface: the
    /// parameters, the limits on its block, its static shared memory, its textures and the module's data.
    pub fn check(&self, kernel: &str, options: &Options) -> Result<Description, Error> {
        pipeline::check(self, self.ptx.kernel(kernel)?, options)
            .map_err(|problems| self.ptx.sources.error(&problems))
    }

    /// Translates one kernel. The same text and options always give the same bytes.
    pub fn translate(&self, kernel: &str, options: &Options) -> Result<Kernel, Error> {
        self.translate_traced(kernel, options, &mut |_, _| {})
    }

    /// Like [`Module::translate`], and shows `trace` the name of each pass and the intermediate
    /// representation after it. That text is for people, and may change in any release.
    pub fn translate_traced(
        &self,
        kernel: &str,
        options: &Options,
        trace: &mut dyn FnMut(&str, &dyn std::fmt::Display),
    ) -> Result<Kernel, Error> {
        pipeline::translate(self, self.ptx.kernel(kernel)?, options, trace)
            .map_err(|problems| self.ptx.sources.error(&problems))
    }

    /// The typed PTX, for a program that analyses or interprets it. Its types follow the version of `ptxvk-ptx`.
    pub fn typed(&self) -> &Arc<ptxvk_ptx::Module> {
        &self.ptx
    }
}

impl Kernel {
    /// Joins a stored module and its description.
    pub fn new(spirv: Vec<u32>, description: Description) -> Kernel {
        Kernel { spirv, description, emulations: BTreeSet::new() }
    }

    /// The SPIR-V as assembly text, or `None` if it is not SPIR-V.
    pub fn disassemble(&self) -> Option<String> {
        use rspirv::binary::Disassemble;
        Some(rspirv::dr::load_words(&self.spirv).ok()?.disassemble() + "\n")
    }
}
