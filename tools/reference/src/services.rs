//! The functions that the device provides: `vprintf`, `__assertfail`, `malloc` and `free`.

use ptxvk_abi::fault::{self, FaultKind};
use ptxvk_abi::limits;
use ptxvk_abi::printing::{self, Argument, Wanted};
use ptxvk_ptx::Service;

use crate::access::PLAIN;
use crate::block::Context;
use crate::thread::Thread;
use crate::{Error, Result};

impl Thread {
    pub fn serve(&mut self, context: &mut Context, service: Service, arguments: &[u64]) -> Result<u64> {
        let machine = &mut *context.machine;
        match (service, arguments[0]) {
            (Service::Print, 0) => Ok(u64::MAX),
            (Service::Print, format) => self.print(context, format, arguments[1]),
            (Service::AssertFail, _) => {
                let [condition, file, function] =
                    [0, 1, 3].map(|index| self.text(context, arguments[index]).unwrap_or_default());
                let message = fault::assertion([&condition, &file, &function], arguments[2] as u32);
                Err(Error::Fault(format!("{}: {message}", FaultKind::Assertion)))
            }
            (Service::Allocate, bytes) if bytes >= limits::HEAP_BYTES - machine.heap_bytes => Ok(0),
            (Service::Allocate, bytes) => {
                let pointer = machine.memory.allocate(bytes, 16)?;
                machine.heap.insert(pointer, bytes);
                machine.heap_bytes += bytes;
                Ok(pointer)
            }
            (Service::Free, 0) => Ok(0),
            (Service::Free, pointer) => {
                let bytes = machine.heap.remove(&pointer).ok_or(FaultKind::BadFree)?;
                machine.heap_bytes -= bytes;
                machine.memory.free(pointer);
                context.watch(|checker, _| checker.free(pointer, bytes));
                Ok(0)
            }
        }
    }

    fn text(&mut self, context: &mut Context, start: u64) -> Result<Vec<u8>> {
        let letters =
            (0..).map(|offset| Ok(self.load(context, PLAIN, start.wrapping_add(offset), 1, 1)?[0] as u8));
        letters.take_while(|letter| !matches!(letter, Ok(0))).collect()
    }

    /// Each argument is aligned to its size. Returns how many there were.
    fn print(&mut self, context: &mut Context, format: u64, mut next: u64) -> Result<u64> {
        let (pattern, pointer_bytes) =
            (self.text(context, format)?, u64::from(context.launch.module.address_bits / 8));
        let (mut count, mut failure) = (0, None);
        let mut fetch = |wanted| {
            let size = match wanted {
                Wanted::Word => 4,
                Wanted::Wide => 8,
                Wanted::Long | Wanted::Text => pointer_bytes,
            };
            let address = next.wrapping_add(next.wrapping_neg() % size);
            (next, count) = (address.wrapping_add(size), count + 1);
            Ok(match self.load(context, PLAIN, address, size as usize, 1)?[0] {
                pointer @ 1.. if wanted == Wanted::Text => Argument::Text(self.text(context, pointer)?),
                bits if size == 4 => Argument::Short(bits as u32),
                bits => Argument::Bits(bits),
            })
        };
        let text = printing::format(&pattern, |wanted| {
            fetch(wanted).map_err(|error| failure = Some(error)).unwrap_or(Argument::Bits(0))
        });
        context.machine.printed.extend(text);
        failure.map_or(Ok(count), Err)
    }
}
