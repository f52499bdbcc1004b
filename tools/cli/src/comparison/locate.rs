//! Finds an instruction whose result on a device is not PTX's.
//!
//! The interpreter tells which thread wrote an element that differs. The device runs the job again while that
//! thread logs its arithmetic, and each logged instruction is judged on the operands that it had. If all are
//! right, the search widens to the thread's block, and then to every thread of every launch up to that one.

use ptxvk_device::{Reference, Settings, Vulkan};
use ptxvk_launch_file::{Job, Launch};
use ptxvk_reference::ptx::{Keyword, Type};
use ptxvk_reference::replay::{self, Departure};
use ptxvk_translator::Module;
use ptxvk_translator::printing::Traced;
use serde::{Deserialize, Serialize};

use crate::args::Common;
use crate::findings::Finding;
use crate::listing::Listing;
use crate::report::Result;
use crate::{device, guard};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Element {
    /// Among [`Job::memories`].
    pub memory: usize,
    pub index: usize,
}

pub fn locate(job: &Job, common: &Common, element: Element) -> Result<Option<Finding>> {
    let module = job.code.ptx().ok_or("a stored module cannot be traced".to_owned())?;
    let mut searches = vec![(0..job.launches.len(), Traced::default())];
    if let Some((launch, block, thread)) = last_writer(job, common, element)? {
        let [of_thread, of_block] =
            [Some(thread), None].map(|thread| (launch..launch + 1, Traced { block: Some(block), thread }));
        searches = vec![of_thread, of_block, (0..launch + 1, Traced::default())];
    }
    for (launches, traced) in searches {
        let settings = Settings { trace: Some(traced), ..device::settings_for(job, common) };
        let open = || Vulkan::open(device::selector(common).as_deref(), &settings);
        let tracing = guard::compiling(common.timeout_seconds(), open)?;
        let session = device::start(job, &job.launches[..launches.end], &tracing, common)?;
        for (index, launch) in job.launches[..launches.end].iter().enumerate() {
            session.launch(launch)?;
            session.wait()?;
            let steps =
                session.take_printed().filter(|_| launches.contains(&index)).unwrap_or_default().steps;
            if let Some(departure) = replay::first_departure(module.typed(), &steps) {
                return Ok(Some(describe(module, launch, &departure)));
            }
        }
    }
    Ok(None)
}

/// Its launch, its block, and its index there.
fn last_writer(job: &Job, common: &Common, element: Element) -> Result<Option<(usize, [u32; 3], u32)>> {
    let reference = Reference::open(&device::settings_for(job, common));
    let session = device::start(job, &job.launches, &reference, common)?;
    let size = job.memories().nth(element.memory).map_or(0, |memory| memory.element.bytes);
    let address = session.pointer(element.memory).map(|start| start + (element.index * size) as u64);
    reference.with_interpreter(|interpreter| interpreter.watched = address);
    let mut writer = None;
    for (index, launch) in job.launches.iter().enumerate() {
        session.launch(launch)?;
        session.wait()?;
        if let Some((block, thread)) = reference.with_interpreter(|interpreter| interpreter.writer.take()) {
            writer = Some((index, block, thread));
        }
    }
    Ok(writer)
}

fn describe(module: &Module, launch: &Launch, departure: &Departure) -> Finding {
    let step = departure.step;
    let place = module.typed().place(step.offset, step.block, step.thread, launch.shape.block);
    let operands: Vec<_> = departure.operands.iter().map(|&(ty, bits)| show(ty, bits)).collect();
    let [got, expected] = [departure.got, departure.expected].map(|bits| show(departure.result, bits));
    let message =
        format!("from {} the device gets {got}, and the interpreter {expected}", operands.join(", "));
    let places = vec![Listing::new(module).spot(&place, "computes it")];
    Finding::new("first_difference", departure.function, message, places)
}

fn show(ty: Type, bits: u64) -> String {
    let is_subnormal = ty
        .format()
        .is_some_and(|format| (1..format.smallest_normal()).contains(&(bits & !format.sign_bit())));
    let value = ty
        .name()
        .parse::<ptxvk_launch_file::Element>()
        .map(|element| format!(" ({}{})", element.show(bits), if is_subnormal { ", subnormal" } else { "" }));
    format!("{bits:#0width$x}{}", value.unwrap_or_default(), width = 2 + 2 * ty.bytes() as usize)
}
