//! The functions that the device provides: `vprintf`, `__assertfail`, `malloc` and `free`.

use ptxvk_abi::fault::{self, FaultKind};
use ptxvk_abi::printing::{self, Argument, Wanted};
use ptxvk_ptx::Service;

use crate::access;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::location::PLAIN;
use crate::thread::Thread;

const NULL: u64 = 0;

pub fn serve(context: &mut Context, thread: &mut Thread, service: Service, arguments: &[u64]) -> Result<u64> {
    match (service, arguments[0]) {
        (Service::Print, NULL) => Ok(u64::MAX),
        (Service::Print, format) => print(context, thread, format, arguments[1]),
        (Service::AssertFail, condition) => {
            let file = arguments[1];
            let line = arguments[2];
            let function = arguments[3];
            // The assertion is the fault to report, even if one of its texts cannot be read.
            let [condition, file, function] =
                [condition, file, function].map(|pointer| text(context, thread, pointer).unwrap_or_default());
            Err(Error::fault(
                FaultKind::Assertion,
                fault::assertion([&condition, &file, &function], line as u32),
            ))
        }
        (Service::Allocate, bytes) => context.heap.allocate(bytes),
        (Service::Free, NULL) => Ok(0),
        (Service::Free, pointer) => {
            let bytes = context.heap.free(pointer)?;
            context.watch(|checker, _| checker.bounds.free(pointer, bytes));
            Ok(0)
        }
    }
}

/// A C string, without its final zero.
fn text(context: &mut Context, thread: &mut Thread, start: u64) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        match access::load_one(context, thread, PLAIN, start.wrapping_add(text.len() as u64), 1)? {
            0 => return Ok(text),
            byte => text.push(byte as u8),
        }
    }
}

/// Returns how many arguments there were.
fn print(context: &mut Context, thread: &mut Thread, format: u64, arguments: u64) -> Result<u64> {
    let pattern = text(context, thread, format)?;
    let mut next = arguments;
    let mut count = 0;
    let mut failure = None;
    let printed = printing::format(&pattern, |wanted| {
        count += 1;
        argument(context, thread, wanted, &mut next).unwrap_or_else(|error| {
            failure = Some(error);
            Argument::Bits(0)
        })
    });
    context.printed.extend(printed);
    failure.map_or(Ok(count), Err)
}

/// Reads the argument at or after `next`, and moves that past it. Each is aligned to its size.
fn argument(context: &mut Context, thread: &mut Thread, wanted: Wanted, next: &mut u64) -> Result<Argument> {
    let size = match wanted {
        Wanted::Word => 4,
        Wanted::Wide => 8,
        Wanted::Long | Wanted::Text => u64::from(context.launch.module.address_bits / 8),
    };
    let padding = next.wrapping_neg() % size;
    let address = next.wrapping_add(padding);
    *next = address.wrapping_add(size);
    Ok(match access::load_one(context, thread, PLAIN, address, size as usize)? {
        pointer if wanted == Wanted::Text && pointer != NULL => {
            Argument::Text(text(context, thread, pointer)?)
        }
        bits if size == 4 => Argument::Short(bits as u32),
        bits => Argument::Bits(bits),
    })
}
