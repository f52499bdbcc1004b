//! Small test dispatches that find out what a device's reports do not say.

mod apply;
mod arithmetic;
mod bounds;
mod float;
mod known;
mod proof;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use ptxvk_translator::Capability::{self, *};
use ptxvk_translator::{self as translator, Math, Target, Workaround};

use crate::error::Result;
use crate::gpu::lock;
use crate::{Device, Shape};

/// The threads in a block of each test.
const BLOCK: usize = 64;

/// The behaviours that are probed under float controls, each with those controls.
const CONTROLS: [(&[Capability], &[Capability]); 3] = [
    (&[Arithmetic32], &[SpecialValues32, RoundToNearest32]),
    (&[Arithmetic64], &[SpecialValues64, RoundToNearest64]),
    (
        &[
            FusedFma16,
            FusedFma32,
            FusedFma64,
            CloseDivision32,
            CloseSqrt32,
            CloseInverseSqrt32,
            CloseExp2,
            CloseLog2,
            CloseSine,
        ],
        &[FloatControls2],
    ),
];

pub struct Probe {
    reported: Target,
    is_nvidia: bool,
    /// The device's capabilities if a module leaves out these controls.
    without_controls: Mutex<HashMap<Vec<Capability>, BTreeSet<Capability>>>,
}

impl Probe {
    pub fn new(reported: &Target, is_nvidia: bool) -> Probe {
        Probe { reported: reported.clone(), is_nvidia, without_controls: Mutex::default() }
    }

    /// The device's target, with what the tests show.
    pub fn run(&self, device: &Device) -> Result<Target> {
        let mut target = arithmetic::probe(device, &self.reported)?;
        if !target.capabilities.contains(&Arithmetic32) {
            let mut helped = self.reported.clone();
            helped.workarounds.insert(Workaround::ZeroProducts);
            let second_try = arithmetic::probe(device, &helped)?;
            if second_try.capabilities.contains(&Arithmetic32) {
                target = second_try;
            }
        }
        add_functions(device, &mut target)?;
        let mut converting = self.reported.clone();
        converting.capabilities.extend(target.capabilities.get(&Arithmetic32));
        target.workarounds.extend(faults(device, &converting)?);
        if self.is_nvidia {
            target.capabilities.extend(proof::probe(device, &target)?);
        }
        Ok(target)
    }

    /// The requirements of a kernel that the device meets only under float controls which the kernel leaves out.
    ///
    /// A module for a wider class of devices declares fewer controls than the probe ran with, and a driver may then
    /// compile it with fast math. So the probe is run again as that module would be, once for each such class.
    pub fn lost_without_controls(
        &self,
        device: &Device,
        requires: &BTreeSet<Capability>,
    ) -> Result<Vec<Capability>> {
        let relevant = CONTROLS
            .into_iter()
            .filter(|(behaviours, _)| behaviours.iter().any(|behaviour| requires.contains(behaviour)));
        let is_left_out = |control: &Capability| {
            device.target.capabilities.contains(control) && !requires.contains(control)
        };
        let left_out: Vec<_> =
            relevant.flat_map(|(_, controls)| controls).copied().filter(is_left_out).collect();
        if left_out.is_empty() {
            return Ok(Vec::new());
        }
        let known = lock(&self.without_controls).get(&left_out).cloned();
        let shown = match known {
            Some(shown) => shown,
            None => {
                let mut reported = self.reported.clone();
                reported.capabilities.retain(|capability| !left_out.contains(capability));
                reported.workarounds.clone_from(&device.target.workarounds);
                let mut target = arithmetic::probe(device, &reported)?;
                add_functions(device, &mut target)?;
                target.capabilities
            }
        };
        let lost = requires.difference(&shown).copied().collect();
        lock(&self.without_controls).insert(left_out, shown);
        Ok(lost)
    }
}

/// What can be tried once the basic arithmetic is known.
fn add_functions(device: &Device, target: &mut Target) -> Result<()> {
    known::probe(device, target)?;
    let close = bounds::probe(device, target)?;
    target.capabilities.extend(close);
    Ok(())
}

/// The faults that the device has not shown itself to be free of.
fn faults(device: &Device, target: &Target) -> Result<impl Iterator<Item = Workaround>> {
    /// More than lavapipe 22 allows.
    const ITERATIONS: i32 = 70_000;
    /// Rounding its lower 31 bits first would make a tie of it.
    const LARGE: u32 = 0xc000_0081;
    let words = [ITERATIONS, -1, LARGE.cast_signed(), 0, 0, 0, 0, 0];
    let results = run(device, target, Math::Fast, include_str!("faults.ptx"), 1, &words)?;
    let is_misrounded = results[2].cast_unsigned() != (LARGE as f32).to_bits();
    let faults = [
        (Workaround::UnsignedConversions, is_misrounded),
        (Workaround::TripCounts, results[3] != 3),
        (Workaround::LoopResults, results[4] != -1),
        (Workaround::WideComparisons, results[5] != 1),
        (Workaround::LoopBudget, results[6] != ITERATIONS),
    ];
    Ok(faults.into_iter().filter_map(|(workaround, shows)| shows.then_some(workaround)))
}

/// Runs the kernel `probe` on a buffer.
fn run<T: Pod>(
    device: &Device,
    target: &Target,
    math: Math,
    text: &str,
    blocks: u32,
    data: &[T],
) -> Result<Vec<T>> {
    let mut device = device.clone();
    device.target = target.clone();
    let mut options = device.options();
    options.math = math;
    let kernel =
        device.load(Arc::new(translator::Module::parse("probe", text)?), options)?.kernel("probe")?;
    let buffer = device.allocate(size_of_val(data) as u64)?;
    let mut stream = device.stream()?;
    stream.write(&buffer, data)?;
    stream.launch(&kernel, Shape::linear(blocks, BLOCK as u32), &[(&buffer).into()])?;
    stream.read(&buffer)
}
