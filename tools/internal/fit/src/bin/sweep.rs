//! Checks the approximate instructions on all 2^32 operands against the sums in `tests/approx`.
//!
//! Arguments: `model` or `shader`, and the opcodes to check if not all. With `division`, it checks the correctly rounded
//! instructions against the host's instead. `PTXVK_DEVICE` picks the device.

use std::thread;
use std::time::Instant;

use ptxvk_fit::recorded::{self, FUNCTIONS, Model};
use ptxvk_fit::{Result, device, division};
use ptxvk_runtime::{Device, DeviceOptions};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (subject, opcodes) = (arguments.next(), arguments.collect::<Vec<_>>());
    if let Some(unknown) = opcodes.iter().find(|&opcode| FUNCTIONS.iter().all(|(known, _)| known != opcode)) {
        return Err(format!("there are no sums for `{unknown}`").into());
    }
    let device = match subject.as_deref() {
        Some("model") => None,
        Some("shader") => Some(open_device()?),
        Some("division") => return check_division(&open_device()?),
        _ => return Err("the first argument must be `model`, `shader` or `division`".into()),
    };

    let mut all_match = true;
    for (opcode, model) in FUNCTIONS {
        if !opcodes.is_empty() && !opcodes.iter().any(|wanted| wanted == opcode) {
            continue;
        }
        let (expected, start) = (recorded::sums(opcode)?, Instant::now());
        let found = match &device {
            Some(device) => device::sums(device, &format!("{opcode}.approx"))?,
            None => model_sums(model),
        };
        let wrong: Vec<_> = (0..expected.len()).filter(|&line| found[line] != expected[line]).collect();
        println!("{opcode}: {} of 512 sums match, in {:.0?}", 512 - wrong.len(), start.elapsed());
        if !wrong.is_empty() {
            println!("  the others have these signs and exponents: {wrong:03x?}");
            all_match = false;
        }
    }
    if all_match { Ok(()) } else { Err("some results differ from the known ones".into()) }
}

fn check_division(device: &Device) -> Result<()> {
    fn bits(result: f32) -> u32 {
        if result.is_nan() { 0x7fff_ffff } else { result.to_bits() }
    }
    let functions: [(&str, Model); 2] = [
        ("rcp.rn", |x, _| bits(f32::from_bits(x).recip())),
        ("sqrt.rn", |x, _| bits(f32::from_bits(x).sqrt())),
    ];
    let expected = functions.map(|(instruction, model)| (instruction, model_sums(model)));
    let pairs = Vec::from_iter(division::hard_cases((1..1 << 23).step_by(2)));
    let mut faults = 0;
    for error in division::ERRORS {
        let wrong = division::wrong_quotients(device, &pairs, error)?;
        println!("with estimates off by {error}: {wrong} of {} hard quotients are wrong", pairs.len());
        faults += wrong;
        for (instruction, expected) in &expected {
            let found =
                device::run_checksum(device, division::translate(device, "checksum", instruction, error)?)?;
            let wrong = found.iter().zip(expected).filter(|(found, expected)| found != expected).count();
            println!("  {instruction}: {} of 512 sums match", 512 - wrong);
            faults += wrong;
        }
    }
    if faults == 0 { Ok(()) } else { Err("some results are not correctly rounded".into()) }
}

fn open_device() -> Result<Device> {
    let mut options = DeviceOptions::default();
    options.selector = std::env::var("PTXVK_DEVICE").ok();
    let device = Device::open_with(&options)?;
    println!("{} ({})", device.info().name, device.info().driver);
    Ok(device)
}

fn model_sums(model: Model) -> Vec<u64> {
    let mut sums = vec![0; 512];
    let share = sums.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        for (first, sums) in (0..).step_by(share).zip(sums.chunks_mut(share)) {
            scope.spawn(move || (first..).zip(sums).for_each(|(line, sum)| *sum = checksum(model, line)));
        }
    });
    sums
}

fn checksum(model: Model, line: u32) -> u64 {
    let term = |fraction| u64::from(model(line << 23 | fraction, false)) * u64::from(2 * fraction + 1);
    (0..1 << 23).map(term).fold(0, u64::wrapping_add)
}
