//! What can be told of a crash from within its signal's handler.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::io::{self, Write};

use super::ending::KERNELS;

pub struct Crash {
    signal: i32,
    /// What a faulting access was for.
    address: usize,
    culprit: Culprit,
    is_compiling: bool,
    is_out_of_memory: bool,
}

/// Whose code was running.
enum Culprit {
    Library(&'static CStr),
    /// Code of no file, as that of a kernel on a CPU is.
    Generated,
    Unknown,
}

impl Crash {
    /// # Safety
    ///
    /// The pointers must be those that a handler with `SA_SIGINFO` is given.
    pub unsafe fn new(
        signal: i32,
        info: *mut libc::siginfo_t,
        context: *mut c_void,
        is_compiling: bool,
    ) -> Crash {
        // Rust aborts when an allocation fails, however much is left for a smaller one.
        let has_failed_to_allocate =
            signal == libc::SIGABRT && io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
        // SAFETY: the caller vouches for both.
        let (address, counter) = unsafe { ((*info).si_addr().addr(), program_counter(context)) };
        let culprit = counter.map_or(Culprit::Unknown, culprit_at);
        let is_out_of_memory = has_failed_to_allocate || is_out_of_memory();
        Crash { signal, address, culprit, is_compiling, is_out_of_memory }
    }

    /// As much of the message as fits.
    pub fn describe<'a>(&self, buffer: &'a mut [u8]) -> &'a str {
        let room = buffer.len();
        let mut rest = &mut *buffer;
        let _ = write!(rest, "{self}");
        let length = room - rest.len();
        buffer[..length].utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Crash { signal, address, .. } = *self;
        match self.culprit {
            _ if self.is_out_of_memory => write!(out, "the process ran out of memory")?,
            Culprit::Generated => write!(out, "a kernel crashed the driver")?,
            Culprit::Library(_) | Culprit::Unknown => write!(out, "the driver crashed")?,
        }
        match signal {
            libc::SIGSEGV => write!(out, " (SIGSEGV at {address:#x}")?,
            libc::SIGBUS => write!(out, " (SIGBUS at {address:#x}")?,
            libc::SIGILL => write!(out, " (SIGILL")?,
            libc::SIGFPE => write!(out, " (SIGFPE")?,
            _ => write!(out, " (SIGABRT")?,
        }
        // `abort` is the C library's, whoever has called it.
        if let Culprit::Library(path) = self.culprit
            && signal != libc::SIGABRT
        {
            write!(out, ", in {}", path.to_str().unwrap_or("a library"))?;
        }
        let advice = match self.culprit {
            _ if self.is_out_of_memory => "",
            _ if self.is_compiling => ", before any kernel ran",
            Culprit::Generated => ", as a wild access does on a CPU; `ptxvk check` finds the line",
            Culprit::Library(_) | Culprit::Unknown => {
                "; `ptxvk check` tells whether a wild access is to blame"
            }
        };
        let doing = if self.is_compiling { "started or compiled" } else { "ran" };
        write!(out, ") while it {doing}{advice}")?;
        if KERNELS.get().is_empty() { Ok(()) } else { write!(out, "; it was given {}", KERNELS.get()) }
    }
}

/// # Safety
///
/// As for [`Crash::new`].
unsafe fn program_counter(_context: *mut c_void) -> Option<usize> {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => {
            // SAFETY: the caller vouches for it.
            Some(unsafe { (*_context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] } as usize)
        }
        all(target_os = "linux", target_arch = "aarch64") => {
            // SAFETY: the caller vouches for it.
            Some(unsafe { (*_context.cast::<libc::ucontext_t>()).uc_mcontext.pc } as usize)
        }
        _ => None,
    }
}

fn culprit_at(counter: usize) -> Culprit {
    // SAFETY: `dladdr` takes any address, and its names live as long as their library, which nothing unloads any more.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        match libc::dladdr(std::ptr::without_provenance(counter), &mut found) {
            0 if counter == 0 => Culprit::Unknown,
            0 => Culprit::Generated,
            _ if found.dli_fname.is_null() => Culprit::Unknown,
            _ => Culprit::Library(CStr::from_ptr(found.dli_fname)),
        }
    }
}

/// Whether the process could not have a modest further allocation. A driver seldom checks that it got one.
fn is_out_of_memory() -> bool {
    const MODEST_BYTES: usize = 128 << 20;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping disturbs no other, and the process is about to end.
    let mapped = unsafe {
        libc::mmap(std::ptr::null_mut(), MODEST_BYTES, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0)
    };
    mapped == libc::MAP_FAILED
}
