//! The two ways in which the simulator refuses to go on.

use std::fmt::{self, Display};

/// Ends the process, for a use of Vulkan that is invalid or that the simulator does not know.
///
/// No error code would do: a program could take it for a fault of the device, and carry on.
pub fn stop(reason: impl Display) -> ! {
    eprintln!("simulated GPU: {reason}");
    std::process::abort()
}

/// Stops for something that is valid, and not simulated.
pub fn unknown(what: impl Display) -> ! {
    stop(format_args!("{what} is not simulated"))
}

/// Stops unless a rule of the specification holds.
pub fn require(holds: bool, rule: impl Display) {
    if !holds {
        stop(format_args!("invalid use of Vulkan: {rule}"));
    }
}

/// Why the device is lost: undefined behaviour in a command, or the watchdog.
#[derive(Debug)]
pub struct Fault(pub String);

pub type Result<T = ()> = std::result::Result<T, Fault>;

#[cold]
pub fn fault<T>(reason: fmt::Arguments) -> Result<T> {
    Err(Fault(reason.to_string()))
}
