//! Products of matrices: dense, sparse, quantised and of f16.

use ptxvk_runtime::Shape;

use super::{Problem, Size, halves_between, noise, noise_between, random_words, words, words_of_halves};

/// Of two square matrices, which are given by row and column.
fn product(n: usize, a: impl Fn(usize, usize) -> f64, b: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..n * n).map(|index| (0..n).map(|k| a(index / n, k) * b(k, index % n)).sum()).collect()
}

/// Each block makes so many columns and rows of the n by n results.
fn tiled(n: usize, [columns, rows]: [u32; 2], block: [u32; 3]) -> Shape {
    Shape::new([n as u32 / columns, n as u32 / rows, 1], block)
}

fn of_singles(n: usize, shape: Shape) -> Problem {
    let (a, b) = (noise(n * n, 3), noise(n * n, 4));
    Problem {
        shape,
        inputs: vec![words(&a), words(&b)],
        scalars: vec![n as u32],
        expected: product(n, |row, k| a[row * n + k].into(), |k, column| b[k * n + column].into()),
        tolerance: 2e-5,
    }
}

pub fn matmul(size: Size) -> Problem {
    let n = size.pick(256, 64);
    of_singles(n, tiled(n, [16, 16], [16, 16, 1]))
}

pub fn matmul_blocked(size: Size) -> Problem {
    let n = size.pick(256, 64);
    of_singles(n, tiled(n, [64, 64], [256, 1, 1]))
}

/// `place_in_b` gives the index of an element of the right factor, from its row and column.
fn of_halves(n: usize, tile: [u32; 2], place_in_b: impl Fn(usize, usize) -> usize) -> Problem {
    let [a, b] = [13, 14].map(|seed| halves_between(0.0, 1.0, n * n, seed));
    Problem {
        shape: tiled(n, tile, [128, 1, 1]),
        inputs: vec![words_of_halves(&a), words_of_halves(&b)],
        scalars: vec![n as u32],
        expected: product(n, |row, k| a[row * n + k].to_f64(), |k, column| b[place_in_b(k, column)].to_f64()),
        tolerance: 2e-5,
    }
}

pub fn mma(size: Size) -> Problem {
    let n = size.pick(256, 128);
    of_halves(n, [32, 64], |row, column| column * n + row)
}

pub fn tensor_tiles(size: Size) -> Problem {
    let n = size.pick(256, 128);
    of_halves(n, [64, 64], |row, column| row * n + column)
}

pub fn wmma(size: Size) -> Problem {
    scaled(tensor_tiles(size))
}

fn scaled(mut problem: Problem) -> Problem {
    let scale = 0.75_f32;
    problem.scalars.push(scale.to_bits());
    problem.expected.iter_mut().for_each(|result| *result *= f64::from(scale));
    problem
}

pub fn cublas_sgemm(size: Size) -> Problem {
    let n = size.pick(512, 128);
    of_singles(n, tiled(n, [64, 64], [256, 1, 1]))
}

pub fn cublas_f16_tiles(size: Size) -> Problem {
    let n = size.pick(512, 128);
    of_halves(n, [64, 64], |row, column| row * n + column)
}

pub fn cublas_f16_wmma(size: Size) -> Problem {
    scaled(cublas_f16_tiles(size))
}

pub fn sparse(size: Size) -> Problem {
    const LONGEST_ROW: f32 = 200.0;
    let rows = size.pick(1 << 14, 1 << 5) - 1;
    let mut starts = vec![0];
    for length in noise_between(0.0, LONGEST_ROW, rows, 26) {
        starts.push(starts[starts.len() - 1] + length as u32);
    }
    let count = starts[rows] as usize;
    let columns: Vec<_> = random_words(27).take(count).map(|word| (word >> 8) % rows as u32).collect();
    let values = noise(count, 28);
    let x = noise(rows, 29);
    let term = |k: u32| f64::from(values[k as usize]) * f64::from(x[columns[k as usize] as usize]);
    Problem {
        shape: Shape::linear(rows.div_ceil(4) as u32, 128),
        inputs: vec![words(&starts), words(&columns), words(&values), words(&x)],
        scalars: vec![rows as u32],
        expected: starts.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect(),
        tolerance: 1e-5,
    }
}

pub fn quantised(size: Size) -> Problem {
    const GROUPS: usize = 128;
    let rows = size.pick(2048, 4);
    let bytes = |count, seed| Vec::from_iter(random_words(seed).take(count).map(|word| (word >> 24) as u8));
    let weights = bytes(rows * GROUPS * 16, 30);
    let scales = halves_between(-1.0 / 1024.0, 1.0 / 1024.0, rows * GROUPS * 2, 31);
    let x = bytes(GROUPS * 32, 32);
    let term = |row: usize, column: usize| {
        let group = row * GROUPS + column / 32;
        let nibble = weights[16 * group + column % 16] >> (column % 32 / 16 * 4) & 0xf;
        let weight = scales[2 * group].to_f64() * f64::from(nibble) + scales[2 * group + 1].to_f64();
        weight * f64::from(x[column].cast_signed())
    };
    Problem {
        shape: Shape::linear(rows as u32 / 4, 128),
        inputs: vec![words(&weights), words_of_halves(&scales), words(&x)],
        scalars: vec![GROUPS as u32],
        expected: (0..rows).map(|row| (0..32 * GROUPS).map(|column| term(row, column)).sum()).collect(),
        tolerance: 2e-5,
    }
}

pub fn attention(size: Size) -> Problem {
    const WIDTH: usize = 32;
    const SCALE: f64 = 0.5;
    let heads = size.pick(8, 1);
    let n = size.pick(256, 128);
    let [queries, keys, values] = [33, 34, 35].map(|seed| noise_between(-1.0, 1.0, heads * n * WIDTH, seed));
    let attend = |(index, query): (usize, &[f32])| {
        let head = index / n * n * WIDTH..(index / n + 1) * n * WIDTH;
        let mut mixed = [0.0; WIDTH];
        let mut total = 0.0;
        for (key, value) in keys[head.clone()].chunks(WIDTH).zip(values[head].chunks(WIDTH)) {
            let score: f64 = query.iter().zip(key).map(|(&q, &k)| f64::from(q) * f64::from(k)).sum();
            let weight = (SCALE * score).exp2();
            total += weight;
            mixed.iter_mut().zip(value).for_each(|(sum, &value)| *sum += weight * f64::from(value));
        }
        mixed.map(|sum| sum / total)
    };
    Problem {
        shape: Shape::new([n as u32 / 64, heads as u32, 1], [64, 1, 1]),
        inputs: vec![words(&queries), words(&keys), words(&values)],
        scalars: vec![n as u32, (SCALE as f32).to_bits()],
        expected: queries.chunks(WIDTH).enumerate().flat_map(attend).collect(),
        tolerance: 1e-5,
    }
}
