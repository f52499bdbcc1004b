//! Sets one run's results against another's.

use super::{Outcome, Run};
use ptxvk_launch_file::{Array, Job, Memory};

use crate::suite::{Buffer, Row, Verdict};

/// A heat map has at most this many tiles each way.
const TILES: u64 = 48;

pub fn judge(job: &Job, run: &Run, baseline: Option<&Run>) -> Row {
    let row = |verdict, message, buffers| Row { device: run.device.clone(), verdict, message, buffers };
    let (results, expected) = match (&run.outcome, baseline.map(|baseline| &baseline.outcome)) {
        (Outcome::Unsupported(why), _) => return row(Verdict::Unsupported, Some(why.clone()), Vec::new()),
        (Outcome::Failed(why), _) => return row(Verdict::Failed, Some(why.clone()), Vec::new()),
        (
            Outcome::Finished { buffers, stdout },
            Some(Outcome::Finished { buffers: others, stdout: other }),
        ) => ((buffers, stdout), (others, other)),
        _ => return row(Verdict::Baseline, None, Vec::new()),
    };
    if !job.memories().map(Memory::bytes).eq(results.0.iter().map(|bytes| bytes.contents.len() as u64)) {
        return row(
            Verdict::Failed,
            Some("its results do not have the sizes of the buffers".to_owned()),
            Vec::new(),
        );
    }
    let pairs = job
        .memories()
        .zip(results.0.iter().zip(expected.0))
        .filter(|(_, (got, expected))| got.contents != expected.contents);
    let buffers: Vec<_> = pairs
        .filter_map(|(memory, (got, expected))| {
            buffer(memory, &memory.holding(got.contents.clone()), &memory.holding(expected.contents.clone()))
        })
        .collect();
    // Threads print in any order.
    let [printed, wanted] = [results.1, expected.1].map(|text| {
        let mut lines: Vec<_> = text.as_deref()?.lines().collect();
        lines.sort_unstable();
        Some(lines)
    });
    let message = printed
        .zip(wanted)
        .filter(|(printed, wanted)| printed != wanted)
        .map(|_| "it prints other lines".to_owned());
    row(
        if buffers.is_empty() && message.is_none() { Verdict::Agrees } else { Verdict::Differs },
        message,
        buffers,
    )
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
