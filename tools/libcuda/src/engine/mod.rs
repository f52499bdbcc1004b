//! What runs the work: a Vulkan device, or the interpreter.

mod reference;
mod vulkan;

use std::sync::Arc;

use ptxvk_runtime::Shape;
use ptxvk_translator::Module;
use ptxvk_translator::printing::Printed;
use ptxvk_translator::texture::Descriptor;

use crate::error::{INVALID_VALUE, Result};
use crate::ffi::Handle;

/// What a block may have of shared memory without asking, and at most, as at compute capability 8.0. Past the device's
/// own, it is emulated.
pub const SHARED_BYTES: u32 = 48 << 10;
pub const MOST_SHARED_BYTES: u32 = 163 << 10;

pub struct Facts {
    pub name: String,
    pub uuid: [u8; 16],
    pub memory_bytes: u64,
    pub block_threads: u32,
    /// What a block can have at full speed.
    pub shared_bytes: u32,
    pub multiprocessors: u32,
    pub is_discrete: bool,
    /// Whether memory that the host can reach has one address for both.
    pub is_unified: bool,
}

/// Its operations take effect in order. The driver has checked every range and handle that it passes.
pub trait Engine: Send {
    /// Gives the device address and, for mapped memory, the host's.
    fn allocate(&mut self, bytes: u64, is_mapped: bool) -> Result<(u64, Option<u64>)>;
    /// Also forgets a variable, or a texture by its handle.
    fn free(&mut self, address: u64);
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result;
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result;
    fn copy(&mut self, to: u64, from: u64, bytes: u64) -> Result;
    fn fill(&mut self, address: u64, bytes: u64, word: u32) -> Result;
    fn texture(&mut self, descriptor: &Descriptor, texels: u64, bytes: u64) -> Result<u64>;
    fn load(&mut self, handle: Handle, module: Arc<Module>, stack_bytes: Option<u32>) -> Result;
    fn unload(&mut self, module: Handle);
    fn variable(&mut self, module: Handle, name: &str) -> Result<u64>;
    /// Readies a kernel for `launch`, and gives its static shared memory.
    fn prepare(&mut self, module: Handle, kernel: &str) -> Result<u32>;
    fn launch(&mut self, module: Handle, kernel: &str, shape: Shape, arguments: &[Vec<u8>]) -> Result;
    fn wait(&mut self) -> Result;
    fn take_printed(&mut self) -> Printed;
}

/// One of the variables by which `ptxvk exec` passes on its flags.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(format!("PTXVK_{name}")).ok().filter(|value| !value.is_empty())
}

pub fn open() -> Result<(Box<dyn Engine>, Facts)> {
    let (engine, mut facts) = match setting("DEVICE") {
        Some(name) if name == "reference" => reference::open(),
        selector => vulkan::open(selector)?,
    };
    // For a program that refuses to launch what the device is not said to hold, as Triton does.
    if let Some(bytes) = setting("SHARED_BYTES") {
        facts.shared_bytes =
            bytes.parse().ok().filter(|&bytes| bytes <= MOST_SHARED_BYTES).ok_or_else(|| {
                INVALID_VALUE.because(format_args!(
                    "PTXVK_SHARED_BYTES is `{bytes}`, not a number up to {MOST_SHARED_BYTES}"
                ))
            })?;
    }
    Ok((engine, facts))
}
