//! Problems in which each thread works alone.

use ptxvk_runtime::Shape;

use super::{Problem, Size, halves_between, noise, noise_between, words, words_of_halves};

fn a_thread_each(count: usize) -> Shape {
    Shape::linear(count as u32 / 256, 256)
}

pub fn saxpy(size: Size) -> Problem {
    let n = size.pick(1 << 22, 1 << 10);
    let (x, y) = (noise(n, 1), noise(n, 2));
    let a = 2.5_f32;
    Problem {
        shape: a_thread_each(n),
        inputs: vec![words(&x), words(&y)],
        scalars: vec![n as u32, a.to_bits()],
        expected: x.iter().zip(&y).map(|(&x, &y)| f64::from(a) * f64::from(x) + f64::from(y)).collect(),
        tolerance: 1e-6,
    }
}

pub fn stencil(size: Size) -> Problem {
    let n = size.pick(1536, 64);
    let u = noise(n * n, 6);
    let rate = 0.125_f32;
    let at = |index: usize| f64::from(u[index]);
    let step = |i: usize| {
        let inside = 1..n - 1;
        if !inside.contains(&(i % n)) || !inside.contains(&(i / n)) {
            return 0.0;
        }
        at(i) + f64::from(rate) * (at(i - 1) + at(i + 1) + at(i - n) + at(i + n) - 4.0 * at(i))
    };
    Problem {
        shape: Shape::new([n as u32 / 32, n as u32 / 8, 1], [32, 8, 1]),
        inputs: vec![words(&u)],
        scalars: vec![n as u32, rate.to_bits()],
        expected: (0..n * n).map(step).collect(),
        tolerance: 1e-6,
    }
}

pub fn hash(size: Size) -> Problem {
    const ROUNDS: u32 = 64;
    let n = size.pick(1 << 18, 1 << 9);
    let mix = |h: u32, round| {
        (h ^ h >> 16).wrapping_mul(0x7feb_352d).wrapping_add(round).rotate_left(13).wrapping_mul(0x846c_a68b)
    };
    Problem {
        shape: a_thread_each(n),
        inputs: vec![],
        scalars: vec![ROUNDS],
        expected: (0..n as u32).map(|i| f64::from((0..ROUNDS).fold(i, mix) >> 8)).collect(),
        tolerance: 0.0,
    }
}

pub fn divergent(size: Size) -> Problem {
    // Up to here no step overflows.
    let n = size.pick(1 << 17, 1 << 9);
    let step = |&x: &u32| (x != 1).then(|| if x % 2 == 1 { 3 * x + 1 } else { x / 2 });
    Problem {
        shape: a_thread_each(n),
        inputs: vec![],
        scalars: vec![],
        expected: (1..=n as u32).map(|x| std::iter::successors(Some(x), step).count() as f64 - 1.0).collect(),
        tolerance: 0.0,
    }
}

/// The kernel's approximation of the normal distribution.
fn normal(d: f64) -> f64 {
    const SERIES: [f64; 5] = [0.319_381_53, -0.356_563_782, 1.781_477_937, -1.821_255_978, 1.330_274_429];
    let t = 1.0 / (1.0 + 0.231_641_9 * d.abs());
    let series = SERIES.iter().rev().fold(0.0, |sum, factor| t * (factor + sum));
    let tail = (-0.5 * d * d).exp() / std::f64::consts::TAU.sqrt() * series;
    if d > 0.0 { 1.0 - tail } else { tail }
}

pub fn options(size: Size) -> Problem {
    const RATE: f64 = 0.03125;
    const VOLATILITY: f64 = 0.375;
    let n = size.pick(1 << 19, 1 << 10);
    let spots = noise_between(1.0, 3.0, n, 16);
    let strikes = noise_between(1.0, 3.0, n, 17);
    let terms = noise_between(0.25, 5.0, n, 18);
    let call_and_put = |i: usize| {
        let [spot, strike, years] = [spots[i], strikes[i], terms[i]].map(f64::from);
        let spread = VOLATILITY * years.sqrt();
        let d = ((spot / strike).ln() + RATE * years) / spread + spread / 2.0;
        let discounted = strike * (-RATE * years).exp();
        let call = spot * normal(d) - discounted * normal(d - spread);
        (call, call - spot + discounted)
    };
    let (calls, puts): (Vec<_>, Vec<_>) = (0..n).map(call_and_put).unzip();
    Problem {
        shape: a_thread_each(n),
        inputs: vec![words(&spots), words(&strikes), words(&terms)],
        scalars: vec![n as u32, (RATE as f32).to_bits(), (VOLATILITY as f32).to_bits()],
        expected: [calls, puts].concat(),
        tolerance: 2e-5,
    }
}

pub fn ftz_chain(size: Size) -> Problem {
    const ROUNDS: u32 = 8;
    const STEP: f64 = 0.0625;
    const DAMPING: f64 = 0.875;
    let n = size.pick(1 << 18, 1 << 9);
    let positions = noise_between(-1.0, 1.0, n, 19);
    let stiffnesses = noise_between(0.5, 4.0, n, 20);
    let swing = |(&start, &stiffness): (&f32, &f32)| {
        let mut position = f64::from(start);
        let mut velocity = 0.0;
        for _ in 0..ROUNDS {
            for _ in 0..8 {
                velocity -= STEP * f64::from(stiffness) * position;
                position += STEP * velocity;
            }
            velocity *= DAMPING;
        }
        position
    };
    Problem {
        shape: a_thread_each(n),
        inputs: vec![words(&positions), words(&stiffnesses)],
        scalars: vec![ROUNDS, (STEP as f32).to_bits(), (DAMPING as f32).to_bits()],
        expected: positions.iter().zip(&stiffnesses).map(swing).collect(),
        tolerance: 1e-5,
    }
}

pub fn half_pairs(size: Size) -> Problem {
    const GAIN: f64 = 1.5;
    const CURVE: [f64; 5] = [0.03125, -0.125, 0.25, 0.75, -0.25];
    let n = size.pick(1 << 18, 1 << 9);
    let x = halves_between(-0.5, 1.0, 8 * n, 21);
    let gates = halves_between(0.0, 1.0, 8 * n, 22);
    let term = |index: usize| {
        let curve = CURVE.iter().fold(0.0, |sum, factor| sum * GAIN * x[index].to_f64() + factor);
        curve.max(0.0) * gates[index].to_f64()
    };
    let sum = |result: usize| (0..4).map(|pair| term(result / 2 * 8 + 2 * pair + result % 2)).sum();
    Problem {
        shape: a_thread_each(n),
        inputs: vec![words_of_halves(&x), words_of_halves(&gates)],
        scalars: vec![(GAIN as f32).to_bits()],
        expected: (0..2 * n).map(sum).collect(),
        // A few units in the last place of f16.
        tolerance: 4e-3,
    }
}

pub fn deposit(size: Size) -> Problem {
    let count = size.pick(1 << 18, 1 << 9);
    let n = size.pick(256, 128);
    let particles = noise_between(0.0, n as f32 - 1.5, 4 * count, 23);
    let mut grid = vec![0.0; n * n];
    for particle in particles.chunks(4) {
        let [x, y, mass] = [particle[0], particle[1], particle[2]].map(f64::from);
        for (row, tall) in [(y as usize, 1.0 - y.fract()), (y as usize + 1, y.fract())] {
            for (column, wide) in [(x as usize, 1.0 - x.fract()), (x as usize + 1, x.fract())] {
                grid[row * n + column] += mass * tall * wide;
            }
        }
    }
    Problem {
        shape: a_thread_each(count),
        inputs: vec![words(&particles)],
        scalars: vec![n as u32],
        expected: grid,
        // A share is a difference of masses of up to 256.
        tolerance: 5e-5,
    }
}
