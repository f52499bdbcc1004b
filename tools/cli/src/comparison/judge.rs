//! Sets one run's results against another's, and against what the launch file expects.

use ptxvk_launch_file::{Array, Job, Memory};

use super::recording::{Bytes, Outcome, Run};
use crate::suite::{Buffer, Row, Verdict};

/// A heat map has at most this many tiles each way.
const TILES: u64 = 48;

pub fn judge(job: &Job, run: &Run, baseline: Option<&Run>) -> Row {
    let mut row = Row {
        device: run.device.clone(),
        verdict: Verdict::Failed,
        message: None,
        buffers: Vec::new(),
        misses: Vec::new(),
    };
    let results = match &run.outcome {
        Outcome::Unsupported(why) => {
            return Row { verdict: Verdict::Unsupported, message: Some(why.clone()), ..row };
        }
        Outcome::Failed(why) => return Row { message: Some(why.clone()), ..row },
        Outcome::Finished { buffers, stdout } => Results { buffers, stdout: stdout.as_deref() },
    };
    if !job.memories().map(Memory::bytes).eq(results.buffers.iter().map(|bytes| bytes.contents.len() as u64))
    {
        return Row { message: Some("its results do not have the sizes of the buffers".to_owned()), ..row };
    }
    row.misses = misses(job, results);
    if let Some(Outcome::Finished { buffers, stdout }) = baseline.map(|baseline| &baseline.outcome) {
        row.buffers = differences(job, results.buffers, buffers);
        row.message =
            prints_differ(results.stdout, stdout.as_deref()).then(|| "it prints other lines".to_owned());
    }
    row.verdict = match baseline {
        _ if !row.buffers.is_empty() || row.message.is_some() => Verdict::Differs,
        _ if !row.misses.is_empty() => Verdict::Unexpected,
        Some(_) => Verdict::Agrees,
        None => Verdict::Baseline,
    };
    row
}

#[derive(Clone, Copy)]
struct Results<'a> {
    buffers: &'a [Bytes],
    stdout: Option<&'a str>,
}

/// Where a run is not as the launch file expects.
fn misses(job: &Job, results: Results) -> Vec<String> {
    let miss = |(memory, got): (&Memory, &Bytes)| {
        let expected = memory.expected.as_ref()?;
        let first = memory.tolerance.difference(&memory.holding(got.contents.clone()), expected)?;
        Some(format!(
            "{}: {} of {} miss `expect`; [{}] is {}, expected {}",
            memory.name,
            first.count,
            expected.count(),
            first.index,
            first.got,
            first.expected
        ))
    };
    let of_text = prints_differ(results.stdout, job.stdout.as_deref());
    let of_text = of_text.then(|| "it prints other lines than `stdout` has".to_owned());
    job.memories().zip(results.buffers).filter_map(miss).chain(of_text).collect()
}

/// Threads print in any order. Nothing is known of a device that prints by itself.
fn prints_differ(one: Option<&str>, other: Option<&str>) -> bool {
    let [one, other] = [one, other].map(|text| {
        let mut lines: Vec<_> = text?.lines().collect();
        lines.sort_unstable();
        Some(lines)
    });
    one.zip(other).is_some_and(|(one, other)| one != other)
}

fn differences(job: &Job, results: &[Bytes], baseline: &[Bytes]) -> Vec<Buffer> {
    let difference = |(memory, (got, expected)): (&Memory, (&Bytes, &Bytes))| {
        buffer(memory, &memory.holding(got.contents.clone()), &memory.holding(expected.contents.clone()))
    };
    let pairs = job.memories().zip(results.iter().zip(baseline));
    pairs.filter(|(_, (got, expected))| got.contents != expected.contents).filter_map(difference).collect()
}

fn buffer(memory: &Memory, got: &Array, expected: &Array) -> Option<Buffer> {
    let (difference, elements) = (memory.tolerance.difference(got, expected)?, got.count());
    let (height, width) = if let [height, width, ..] = got.shape[..] { (height, width) } else { (0, 0) };
    let [tall, wide] = [height, width].map(|side| side.div_ceil(TILES).max(1));
    let (rows, columns) = (height.div_ceil(tall), width.div_ceil(wide));
    let (mut histogram, mut heat) = (Vec::new(), vec![vec![0.0; columns as usize]; rows as usize]);
    for outlier in memory.tolerance.outliers(got, expected) {
        let power = (u64::BITS - outlier.ulps.saturating_sub(1).leading_zeros()) as usize;
        histogram.resize(histogram.len().max(power + 1), 0);
        histogram[power] += 1;
        if let Some(channels) = elements.checked_div(height * width) {
            let pixel = outlier.index as u64 / channels;
            let (row, column) = (pixel / width / tall, pixel % width / wide);
            let size = tall.min(height - row * tall) * wide.min(width - column * wide) * channels;
            heat[row as usize][column as usize] += 1.0 / size as f64;
        }
    }
    Some(Buffer {
        name: memory.name.clone(),
        elements,
        difference,
        is_order_dependent: false,
        histogram,
        heat,
    })
}
