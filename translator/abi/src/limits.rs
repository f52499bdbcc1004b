//! The limits on input. Each is far above what real files hold; past one, the answer is a quick refusal.

/// Bytes of PTX text.
pub const TEXT_BYTES: usize = 256 << 20;
/// Depth of `{ }` scopes and of parentheses.
pub const NESTING: usize = 256;
/// Instructions in a function, and in a kernel once its calls are inlined.
pub const INSTRUCTIONS: usize = 1_000_000;
/// Kernels in a module.
pub const KERNELS: usize = 16 << 10;
/// Variables and parameters that a module declares as `name<N>`, and labels that one list names so.
pub const NUMBERED_NAMES: u64 = 1 << 16;
/// Bytes of one variable, and of a module's global and constant variables together.
pub const DATA_BYTES: u64 = 1 << 31;
/// Bytes that a module's initialisers cover.
pub const INITIALISED_BYTES: u64 = 256 << 20;
/// Bytes of parameters, for a kernel or a function.
pub const PARAMETER_BYTES: u64 = 32 << 10;
/// Bytes of local memory for a thread, as on NVIDIA's devices.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// Bytes of static shared memory; an address in it must fit its generic window.
pub const SHARED_BYTES: u64 = 16 << 20;
/// Different errors reported for one function, and for the text outside functions.
pub const REPORTED_ERRORS: usize = 200;
/// Threads in a block, as on NVIDIA's devices.
pub const BLOCK_THREADS: u32 = 1024;
/// Blocks in a cluster, as on NVIDIA's devices.
pub const CLUSTER_BLOCKS: u32 = 16;
/// Tokens in a text, and that its macros expand to.
pub const TOKENS: usize = 16 << 20;
/// Calls of its largest recursive function that a thread's stack holds by default.
pub const CALL_DEPTH: u64 = 256;
/// Bytes of stack for `alloca`, by default.
pub const ALLOCA_BYTES: u64 = 8 << 10;
/// Bytes of stack at most, by default.
pub const STACK_BYTES: u64 = 64 << 10;
/// Bytes that `malloc` hands out unless the host gives a heap, as on NVIDIA's devices by default.
pub const HEAP_BYTES: u64 = 8 << 20;
/// Blocks along an axis, up to which a thread's offset in an array of the whole grid fits 32 bits.
pub const SMALL_GRID: u32 = 1 << 16;
