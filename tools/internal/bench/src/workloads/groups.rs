//! Problems in which the threads of a warp or of a block work together.

use ptxvk_runtime::Shape;

use super::{Problem, Size, noise, noise_between, words};

pub fn reduction(size: Size) -> Problem {
    let n = size.pick(1 << 22, 1 << 13) - 100;
    let x = noise(n, 5);
    Problem {
        shape: Shape::linear(n.div_ceil(1024) as u32, 256),
        inputs: vec![words(&x)],
        scalars: vec![n as u32],
        expected: x.chunks(1024).map(|chunk| chunk.iter().copied().map(f64::from).sum()).collect(),
        tolerance: 1e-6,
    }
}

pub fn scan(size: Size) -> Problem {
    let n = size.pick(1 << 21, 1 << 10);
    let x = noise(n, 8);
    let running = |sum: &mut f64, &x: &f32| {
        *sum += f64::from(x);
        Some(*sum)
    };
    Problem {
        shape: Shape::linear(n as u32 / 256, 256),
        inputs: vec![words(&x)],
        scalars: vec![],
        expected: x.chunks(256).flat_map(|chunk| chunk.iter().scan(0.0, running)).collect(),
        tolerance: 1e-5,
    }
}

pub fn histogram(size: Size) -> Problem {
    const EACH: usize = 8192;
    let blocks = size.pick(256, 1);
    let x = noise(blocks * EACH, 9);
    let mut bins = vec![0.0; 256 * blocks];
    x.iter().enumerate().for_each(|(i, x)| bins[i / EACH * 256 + (256.0 * x) as usize] += 1.0);
    Problem {
        shape: Shape::linear(blocks as u32, 256),
        inputs: vec![words(&x)],
        scalars: vec![EACH as u32],
        expected: bins,
        tolerance: 0.0,
    }
}

pub fn sort(size: Size) -> Problem {
    let n = size.pick(1 << 17, 1 << 9);
    let x = noise(n, 15);
    let mut sorted: Vec<_> = x.iter().copied().map(f64::from).collect();
    sorted.chunks_mut(512).for_each(|chunk| chunk.sort_by(f64::total_cmp));
    Problem {
        shape: Shape::linear(n as u32 / 512, 256),
        inputs: vec![words(&x)],
        scalars: vec![],
        expected: sorted,
        tolerance: 0.0,
    }
}

pub fn softmax(size: Size) -> Problem {
    const N: usize = 1024;
    let rows = size.pick(1024, 4);
    let x = noise(rows * N, 10);
    let row = |row: &[f32]| {
        let powers: Vec<_> = row.iter().map(|&x| f64::from(x).exp()).collect();
        let scale = N as f64 / powers.iter().sum::<f64>();
        powers.into_iter().map(move |power| power * scale)
    };
    Problem {
        shape: Shape::linear(rows as u32 / 4, 128),
        inputs: vec![words(&x)],
        scalars: vec![N as u32],
        expected: x.chunks(N).flat_map(row).collect(),
        tolerance: 1e-5,
    }
}

pub fn layer_norm(size: Size) -> Problem {
    let rows = size.pick(2048, 2);
    let x = noise(rows * 1024, 11);
    let weights = noise(1024, 12);
    let row = |row: &[f32]| -> Vec<f64> {
        let mean = row.iter().copied().map(f64::from).sum::<f64>() / 1024.0;
        let centred = row.iter().map(|&x| f64::from(x) - mean);
        let spread = (centred.clone().map(|x| x * x).sum::<f64>() / 1024.0 + 1e-5).sqrt();
        centred.zip(&weights).map(|(x, &weight)| x / spread * f64::from(weight)).collect()
    };
    Problem {
        shape: Shape::linear(rows as u32, 256),
        inputs: vec![words(&x), words(&weights)],
        scalars: vec![],
        expected: x.chunks(1024).flat_map(row).collect(),
        tolerance: 1e-5,
    }
}

pub fn triton_norm(size: Size) -> Problem {
    const WIDTH: usize = 1008;
    const SHARED_BYTES: u32 = 16;
    let rows = size.pick(1024, 2);
    let x = noise_between(-1.0, 1.0, rows * WIDTH, 24);
    let weights = noise_between(0.5, 2.0, WIDTH, 25);
    let row = |row: &[f32]| -> Vec<f64> {
        let mean_square = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / WIDTH as f64;
        let scale = (mean_square + 1e-5).powf(-0.5);
        let weighed = row.iter().zip(&weights).map(|(&x, &weight)| f64::from(x) * scale * f64::from(weight));
        weighed.map(|x| x / (1.0 + (-x).exp())).collect()
    };
    Problem {
        shape: Shape::linear(rows as u32, 128).with_shared(SHARED_BYTES),
        inputs: vec![words(&x), words(&weights)],
        scalars: vec![WIDTH as u32],
        expected: x.chunks(WIDTH).flat_map(row).collect(),
        tolerance: 1e-5,
    }
}

pub fn random_bits(size: Size) -> Problem {
    const SEED: u32 = 0x1234_5678;
    let n = size.pick(1 << 20, 1 << 9) as u32;
    let round = |(left, right): (u32, u32), round: u32| {
        let product = u64::from(left) * 0xd256_d193;
        let key = SEED.wrapping_add(round.wrapping_mul(0x9e37_79b9));
        ((product >> 32) as u32 ^ right ^ key, product as u32)
    };
    let score = |counter: u32| {
        let (left, right) = (0..10).fold((counter, 0), round);
        (left >> 5 & 0x7ff) + (left >> 20 & 0x3f) * right.count_ones() + (right | 1).leading_zeros()
    };
    let total = |warp: u32| f64::from((32 * warp..32 * (warp + 1)).map(score).sum::<u32>());
    Problem {
        shape: Shape::linear(n / 256, 256),
        inputs: vec![],
        scalars: vec![SEED],
        expected: (0..n / 32).map(total).collect(),
        tolerance: 0.0,
    }
}

pub fn nbody(size: Size) -> Problem {
    let n = size.pick(4096, 128);
    let bodies = noise(4 * n, 7);
    let softening = 0.25_f32;
    let pull = |me: &[f32]| {
        bodies.chunks(4).fold([0.0; 4], |pull, other| {
            let d = [0, 1, 2].map(|axis| f64::from(other[axis]) - f64::from(me[axis]));
            let square = d.iter().map(|d| d * d).sum::<f64>() + f64::from(softening);
            let strength = f64::from(other[3]) * square.powf(-1.5);
            [pull[0] + d[0] * strength, pull[1] + d[1] * strength, pull[2] + d[2] * strength, 0.0]
        })
    };
    Problem {
        shape: Shape::linear(n as u32 / 64, 64),
        inputs: vec![words(&bodies)],
        scalars: vec![n as u32, softening.to_bits()],
        expected: bodies.chunks(4).flat_map(pull).collect(),
        // Thousands of terms near 1 cancel.
        tolerance: 1e-3,
    }
}
