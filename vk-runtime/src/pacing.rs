//! Sizes submissions by measured time, so that none meets a GPU's watchdog. The shortest, on Windows, allows 2 s.
//!
//! Each submission is timed as a whole. That bounds the time of every launch in it from above, and costs a launch nothing
//! on the device. Nothing here can see into a block, or foresee a cost that lies in memory's contents.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ptxvk_translator::description::{Parameter, ThreadForm};
use rustc_hash::{FxHashMap, FxHasher};

use crate::gpu::lock;
use crate::shape::Shape;

/// The time that a submission should take. Work is counted in shares of it.
const BUDGET: Duration = Duration::from_millis(200);

/// How far one measurement is extrapolated, since blocks differ.
const GROWTH: f64 = 4.0;

/// By how much a submission may exceed its estimate before the estimate is given up.
const TOLERANCE: f64 = 2.0;

/// The threads for each multiprocessor in the first slice of a grid.
const FIRST_THREADS: u32 = 256;

/// The same for a kernel whose blocks may wait for each other. Programs size such a grid to fill the device once, and
/// CUDA's occupancy counts this many threads a multiprocessor.
const RESIDENT_THREADS: u32 = 2048;

/// And it counts no more blocks than this, however small they are.
const RESIDENT_BLOCKS: u32 = 32;

/// The bytes that one submission copies or fills. Even a bus of 1 GB/s moves them in about half a second.
pub const TRANSFER_BYTES: u64 = 512 << 20;

/// The most classes that are remembered for a kernel.
const CLASSES: usize = 4096;

/// The blocks that fit a submission, if so many took so long.
fn fitting(blocks: u64, time: Duration) -> f64 {
    blocks as f64 * BUDGET.div_duration_f64(time)
}

/// The blocks that fit a submission, for one class of launches. It is zero until they have been measured.
#[derive(Default)]
pub struct Pace(Mutex<f64>);

impl Pace {
    pub fn blocks_per_batch(&self) -> f64 {
        *lock(&self.0)
    }

    /// So many blocks have taken at most so long. Unless the old pace is in doubt, that can only raise it.
    fn learn(&self, blocks: u64, time: Duration, is_in_doubt: bool) {
        let mut pace = lock(&self.0);
        let shown = fitting(blocks, time).min(GROWTH * pace.max(blocks as f64));
        *pace = if is_in_doubt { shown } else { shown.max(*pace) };
    }
}

/// The paces of one kernel.
///
/// Launches are of one class if they have the same block and shared memory, and their numbers of blocks and their
/// integer arguments have the same numbers of bits. For an argument is often a loop's count, and a small grid may
/// take as long as one that fills the device.
#[derive(Default)]
pub struct Paces(Mutex<FxHashMap<u64, Arc<Pace>>>);

impl Paces {
    pub fn of(&self, shape: Shape, parameters: &[Parameter], arguments: &[u8]) -> Arc<Pace> {
        let mut class = FxHasher::default();
        (shape.block, shape.cluster, shape.shared_bytes, shape.blocks().leading_zeros()).hash(&mut class);
        for parameter in parameters.iter().filter(|one| !one.is_array && !one.ty.starts_with('f')) {
            let bytes = &arguments[parameter.offset as usize..][..parameter.size as usize];
            let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            class.write_u8(value.leading_zeros() as u8);
        }
        let mut paces = lock(&self.0);
        if paces.len() > CLASSES {
            paces.clear();
        }
        paces.entry(class.finish()).or_default().clone()
    }
}

/// The sizes of the slices in which a launch goes if it is not known to fit a submission.
pub struct Slices {
    least: u64,
    /// Of the next slice.
    pub blocks: u64,
    /// The blocks and the time of those so far.
    pub finished_blocks: u64,
    pub elapsed: Duration,
}

impl Slices {
    /// No slice has fewer blocks than the device has multiprocessors, since it would end no sooner.
    pub fn new(multiprocessors: u32, block_threads: u32, form: ThreadForm) -> Slices {
        // Every kernel with a loop that polls is scheduled.
        let threads = if form == ThreadForm::Scheduled { RESIDENT_THREADS } else { FIRST_THREADS };
        let least =
            u64::from(multiprocessors) * u64::from((threads / block_threads).clamp(1, RESIDENT_BLOCKS));
        Slices { least, blocks: least, finished_blocks: 0, elapsed: Duration::ZERO }
    }

    /// Sizes the next slice by the last, in which so many blocks took so long.
    pub fn advance(&mut self, blocks: u64, time: Duration) {
        let next = fitting(blocks, time).min(GROWTH * blocks as f64);
        self.blocks = (next as u64).max(self.least);
        self.finished_blocks += blocks;
        self.elapsed += time;
    }
}

/// What a submission holds, and whose paces its time will tell of.
#[derive(Default)]
pub struct Load {
    share: f64,
    /// The blocks of each class, by the address of its pace.
    launches: FxHashMap<usize, (Arc<Pace>, u64)>,
    /// If it ends a launch that went in slices, the time of those before.
    earlier_slices: Option<Duration>,
}

impl Load {
    pub fn has_room_for(&self, share: f64) -> bool {
        self.share == 0.0 || self.share + share <= 1.0
    }

    pub fn add(&mut self, share: f64) {
        self.share += share;
    }

    /// Notes blocks whose share has been added.
    pub fn note(&mut self, pace: &Arc<Pace>, blocks: u64) {
        if blocks == 0 {
            return;
        }
        let entry = self.launches.entry(Arc::as_ptr(pace).addr()).or_insert_with(|| (pace.clone(), 0));
        entry.1 += blocks;
    }

    /// Notes a whole launch, of which this submission holds the last slice and is then full.
    pub fn note_sliced(&mut self, pace: &Arc<Pace>, blocks: u64, earlier_slices: Duration) {
        self.add(1.0);
        self.note(pace, blocks);
        self.earlier_slices = Some(earlier_slices);
    }

    /// If the submission took far too long, any launch in it may be the cause, so each is charged with all of it.
    /// The others then run in a short submission once, which corrects their paces.
    pub fn learn(&self, time: Duration) {
        let is_late = time.div_duration_f64(BUDGET) > TOLERANCE * self.share;
        let is_in_doubt = is_late || self.earlier_slices.is_some();
        let time = time + self.earlier_slices.unwrap_or_default();
        for (pace, blocks) in self.launches.values() {
            pace.learn(*blocks, time, is_in_doubt);
        }
    }
}

#[cfg(test)]
mod tests {
    use ptxvk_translator::Module;

    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    impl Pace {
        /// The share of a submission that so many blocks take.
        fn share(&self, blocks: u64) -> f64 {
            blocks as f64 / self.blocks_per_batch()
        }
    }

    /// Launches single blocks of these costs by turns, as a stream would. Gives the time of each submission.
    fn submissions(kernels: &[(&Arc<Pace>, Duration)], rounds: usize) -> Vec<Duration> {
        let mut times = Vec::new();
        let mut load = Load::default();
        let mut time = Duration::ZERO;
        for &(pace, cost) in kernels.iter().cycle().take(rounds * kernels.len()) {
            if !load.has_room_for(pace.share(1)) {
                std::mem::take(&mut load).learn(time);
                times.push(std::mem::take(&mut time));
            }
            if pace.share(1) > 1.0 {
                load.note_sliced(pace, 1, Duration::ZERO);
            } else {
                load.add(pace.share(1));
                load.note(pace, 1);
            }
            time += cost;
        }
        load.learn(time);
        times.push(time);
        times
    }

    #[test]
    fn slices_grow_to_the_budget_and_shrink_at_once() {
        let mut slices = Slices::new(8, 128, ThreadForm::Direct);
        let mut sizes = Vec::new();
        for block_time in [1, 1, 1, 1, 4, 1000, 1].map(|times| times * MILLISECOND) {
            sizes.push(slices.blocks);
            slices.advance(slices.blocks, block_time * slices.blocks as u32);
        }
        assert_eq!(sizes, [16, 64, 200, 200, 200, 50, 16]);
        slices.advance(slices.blocks, Duration::ZERO);
        assert_eq!(slices.blocks, 256);
    }

    #[test]
    fn many_launches_keep_to_the_budget_in_few_submissions() {
        let paces: [Arc<Pace>; 3] = Default::default();
        let kernels =
            [(&paces[0], MILLISECOND / 100), (&paces[1], 30 * MILLISECOND), (&paces[2], MILLISECOND)];
        let times = submissions(&kernels, 1000);
        assert!(times.iter().all(|&time| time <= BUDGET), "{times:?}");
        // Each kernel is charged for its company too, so submissions are not full.
        let mean = times.iter().sum::<Duration>() / times.len() as u32;
        assert!(mean > BUDGET / 3, "{mean:?}");
        assert!(submissions(&[(&Arc::default(), MILLISECOND / 100)], 20_000).len() < 10);
    }

    #[test]
    fn a_kernel_that_slows_down_is_noticed_and_its_company_is_cleared() {
        let paces: [Arc<Pace>; 2] = Default::default();
        submissions(&[(&paces[0], MILLISECOND), (&paces[1], MILLISECOND)], 500);
        let slowed = [(&paces[0], MILLISECOND), (&paces[1], 500 * MILLISECOND)];
        submissions(&slowed, 1);
        assert!(submissions(&slowed, 10).iter().all(|&time| time <= 500 * MILLISECOND));
        assert!(paces[0].share(1) < 0.01 && paces[1].share(1) > 1.0);
    }

    #[test]
    fn a_sliced_launch_is_judged_by_all_its_slices() {
        let (pace, mut load) = (Arc::default(), Load::default());
        load.note_sliced(&pace, 1000, 10 * BUDGET);
        load.learn(Duration::ZERO);
        assert!(pace.share(1000) > 9.0);
    }

    #[test]
    fn a_count_of_another_size_is_measured_anew() {
        let text = ".version 7.0 .target sm_70 .entry k(.param .u32 count, .param .f32 scale) {}";
        let parameters = Module::parse("k", text).unwrap().parameters("k").unwrap();
        let paces = Paces::default();
        let of = |blocks, count: u32, scale: f32| {
            let arguments = [count.to_le_bytes(), scale.to_le_bytes()].concat();
            Arc::as_ptr(&paces.of(Shape::linear(blocks, 64), &parameters, &arguments))
        };
        assert_eq!(of(100, 1000, 0.0), of(101, 1001, 2.0));
        assert_ne!(of(100, 1000, 0.0), of(100, 2000, 0.0));
        assert_ne!(of(100, 1000, 0.0), of(1, 1000, 0.0));
    }
}
