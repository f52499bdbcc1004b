//! The benchmark's problems: their sizes, their inputs, and their results as the CPU computes them.

use ptxvk_runtime::Shape;

/// A kernel, its twin in GLSL, and a problem for both.
pub struct Workload {
    /// Of the kernel in `kernels.ptx`, and of the shader.
    pub name: &'static str,
    /// The shader's source.
    pub glsl: &'static str,
    /// The launch.
    pub shape: Shape,
    /// The arguments are these, then the output, then the scalars.
    pub inputs: Vec<Vec<f32>>,
    /// Their bits.
    pub scalars: Vec<u32>,
    /// The output.
    pub expected: Vec<f64>,
    /// Relative to a result, or to 1 for a smaller one; it allows for any order of rounding in f32.
    pub tolerance: f64,
}

impl Workload {
    /// Fails at the first result that is beyond the tolerance; `side` names what computed them.
    pub fn check(&self, side: &str, results: &[f32]) -> Result<(), String> {
        for (index, (&got, &expected)) in results.iter().zip(&self.expected).enumerate() {
            let tolerance = self.tolerance;
            if !approx::relative_eq!(f64::from(got), expected, epsilon = tolerance, max_relative = tolerance)
            {
                return Err(format!("{} ({side}): [{index}] is {got}, expected {expected}", self.name));
            }
        }
        Ok(())
    }
}

/// Each computes its expected results when it is called.
pub const ALL: [fn() -> Workload; 14] = [
    saxpy,
    matmul,
    matmul_blocked,
    reduction,
    scan,
    histogram,
    stencil,
    nbody,
    hash,
    softmax,
    layer_norm,
    mma,
    sort,
    divergent,
];

/// Numbers in [0, 1), the same on every run.
fn noise(count: usize, seed: u32) -> Vec<f32> {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453))
    });
    states.skip(1).take(count).map(|state| (state >> 8) as f32 / (1 << 24) as f32).collect()
}

fn saxpy() -> Workload {
    const N: usize = 1 << 22;
    let (x, y, a) = (noise(N, 1), noise(N, 2), 2.5_f32);
    Workload {
        name: "saxpy",
        glsl: include_str!("../kernels/saxpy.comp"),
        shape: Shape::linear(N as u32 / 256, 256),
        expected: x.iter().zip(&y).map(|(&x, &y)| f64::from(a) * f64::from(x) + f64::from(y)).collect(),
        inputs: vec![x, y],
        scalars: vec![N as u32, a.to_bits()],
        tolerance: 1e-6,
    }
}

fn matmul() -> Workload {
    const N: usize = 256;
    let (a, b) = (noise(N * N, 3), noise(N * N, 4));
    let element = |index: usize| {
        (0..N).map(|k| f64::from(a[index / N * N + k]) * f64::from(b[k * N + index % N])).sum()
    };
    Workload {
        name: "matmul",
        glsl: include_str!("../kernels/matmul.comp"),
        shape: Shape::new([N as u32 / 16, N as u32 / 16, 1], [16, 16, 1]),
        expected: (0..N * N).map(element).collect(),
        inputs: vec![a, b],
        scalars: vec![N as u32],
        tolerance: 2e-5,
    }
}

fn reduction() -> Workload {
    const N: usize = (1 << 22) - 100;
    let x = noise(N, 5);
    Workload {
        name: "reduction",
        glsl: include_str!("../kernels/reduction.comp"),
        shape: Shape::linear(N.div_ceil(1024) as u32, 256),
        expected: x.chunks(1024).map(|chunk| chunk.iter().copied().map(f64::from).sum()).collect(),
        inputs: vec![x],
        scalars: vec![N as u32],
        tolerance: 1e-6,
    }
}

fn stencil() -> Workload {
    const N: usize = 1536;
    let (u, rate) = (noise(N * N, 6), 0.125_f32);
    let step = |i: usize| {
        let (at, inside) = (|index: usize| f64::from(u[index]), 1..N - 1);
        if !inside.contains(&(i % N)) || !inside.contains(&(i / N)) {
            return 0.0;
        }
        at(i) + f64::from(rate) * (at(i - 1) + at(i + 1) + at(i - N) + at(i + N) - 4.0 * at(i))
    };
    Workload {
        name: "stencil",
        glsl: include_str!("../kernels/stencil.comp"),
        shape: Shape::new([N as u32 / 32, N as u32 / 8, 1], [32, 8, 1]),
        expected: (0..N * N).map(step).collect(),
        inputs: vec![u],
        scalars: vec![N as u32, rate.to_bits()],
        tolerance: 1e-6,
    }
}

fn nbody() -> Workload {
    const N: usize = 4096;
    let (bodies, softening) = (noise(4 * N, 7), 0.25_f32);
    let pull = |me: &[f32]| {
        bodies.chunks(4).fold([0.0; 4], |pull, other| {
            let d = [0, 1, 2].map(|axis| f64::from(other[axis]) - f64::from(me[axis]));
            let strength = f64::from(other[3])
                * (d.iter().map(|d| d * d).sum::<f64>() + f64::from(softening)).powf(-1.5);
            [pull[0] + d[0] * strength, pull[1] + d[1] * strength, pull[2] + d[2] * strength, 0.0]
        })
    };
    Workload {
        name: "nbody",
        glsl: include_str!("../kernels/nbody.comp"),
        shape: Shape::linear(N as u32 / 64, 64),
        expected: bodies.chunks(4).flat_map(pull).collect(),
        inputs: vec![bodies],
        scalars: vec![N as u32, softening.to_bits()],
        // Thousands of terms near 1 cancel.
        tolerance: 1e-3,
    }
}

fn matmul_blocked() -> Workload {
    Workload {
        name: "matmul_blocked",
        glsl: include_str!("../kernels/matmul_blocked.comp"),
        shape: Shape::new([4, 4, 1], [256, 1, 1]),
        ..matmul()
    }
}

fn scan() -> Workload {
    const N: usize = 1 << 21;
    let x = noise(N, 8);
    let running = |sum: &mut f64, &x: &f32| {
        *sum += f64::from(x);
        Some(*sum)
    };
    Workload {
        name: "scan",
        glsl: include_str!("../kernels/scan.comp"),
        shape: Shape::linear(N as u32 / 256, 256),
        expected: x.chunks(256).flat_map(|chunk| chunk.iter().scan(0.0, running)).collect(),
        inputs: vec![x],
        scalars: vec![],
        tolerance: 1e-5,
    }
}

fn histogram() -> Workload {
    const BLOCKS: usize = 256;
    const EACH: usize = 8192;
    let (x, mut bins) = (noise(BLOCKS * EACH, 9), vec![0.0; 256 * BLOCKS]);
    x.iter().enumerate().for_each(|(i, x)| bins[i / EACH * 256 + (256.0 * x) as usize] += 1.0);
    Workload {
        name: "histogram",
        glsl: include_str!("../kernels/histogram.comp"),
        shape: Shape::linear(BLOCKS as u32, 256),
        expected: bins,
        inputs: vec![x],
        scalars: vec![EACH as u32],
        tolerance: 0.0,
    }
}

fn hash() -> Workload {
    const N: u32 = 1 << 18;
    const ROUNDS: u32 = 64;
    let mix = |h: u32, round| {
        (h ^ h >> 16).wrapping_mul(0x7feb_352d).wrapping_add(round).rotate_left(13).wrapping_mul(0x846c_a68b)
    };
    Workload {
        name: "hash",
        glsl: include_str!("../kernels/hash.comp"),
        shape: Shape::linear(N / 256, 256),
        expected: (0..N).map(|i| f64::from((0..ROUNDS).fold(i, mix) >> 8)).collect(),
        inputs: vec![],
        scalars: vec![ROUNDS],
        tolerance: 0.0,
    }
}

fn softmax() -> Workload {
    const ROWS: usize = 1024;
    const N: usize = 1024;
    let x = noise(ROWS * N, 10);
    let row = |row: &[f32]| {
        let powers: Vec<_> = row.iter().map(|&x| f64::from(x).exp()).collect();
        let scale = N as f64 / powers.iter().sum::<f64>();
        powers.into_iter().map(move |power| power * scale)
    };
    Workload {
        name: "softmax",
        glsl: include_str!("../kernels/softmax.comp"),
        shape: Shape::linear(ROWS as u32 / 4, 128),
        expected: x.chunks(N).flat_map(row).collect(),
        inputs: vec![x],
        scalars: vec![N as u32],
        tolerance: 1e-5,
    }
}

fn layer_norm() -> Workload {
    const ROWS: usize = 2048;
    let (x, weights) = (noise(ROWS * 1024, 11), noise(1024, 12));
    let row = |row: &[f32]| -> Vec<f64> {
        let mean = row.iter().copied().map(f64::from).sum::<f64>() / 1024.0;
        let centred = row.iter().map(|&x| f64::from(x) - mean);
        let spread = (centred.clone().map(|x| x * x).sum::<f64>() / 1024.0 + 1e-5).sqrt();
        centred.zip(&weights).map(|(x, &weight)| x / spread * f64::from(weight)).collect()
    };
    Workload {
        name: "layer_norm",
        glsl: include_str!("../kernels/layer_norm.comp"),
        shape: Shape::linear(ROWS as u32, 256),
        expected: x.chunks(1024).flat_map(row).collect(),
        inputs: vec![x, weights],
        scalars: vec![],
        tolerance: 1e-5,
    }
}

fn mma() -> Workload {
    const N: usize = 256;
    let [a, b] = [13, 14].map(|seed| Vec::from_iter(noise(N * N, seed).into_iter().map(half::f16::from_f32)));
    let element =
        |index: usize| (0..N).map(|k| a[index / N * N + k].to_f64() * b[index % N * N + k].to_f64()).sum();
    let paired = |halves: &[half::f16]| {
        bytemuck::pod_collect_to_vec(&Vec::from_iter(halves.iter().map(|half| half.to_bits())))
    };
    Workload {
        name: "mma",
        glsl: include_str!("../kernels/mma.comp"),
        shape: Shape::new([N as u32 / 32, N as u32 / 64, 1], [128, 1, 1]),
        expected: (0..N * N).map(element).collect(),
        inputs: vec![paired(&a), paired(&b)],
        scalars: vec![N as u32],
        tolerance: 2e-5,
    }
}

fn sort() -> Workload {
    const N: usize = 1 << 17;
    let x = noise(N, 15);
    let mut sorted: Vec<_> = x.iter().copied().map(f64::from).collect();
    sorted.chunks_mut(512).for_each(|chunk| chunk.sort_by(f64::total_cmp));
    Workload {
        name: "sort",
        glsl: include_str!("../kernels/sort.comp"),
        shape: Shape::linear(N as u32 / 512, 256),
        expected: sorted,
        inputs: vec![x],
        scalars: vec![],
        tolerance: 0.0,
    }
}

fn divergent() -> Workload {
    // Up to here no step overflows.
    const N: u32 = 1 << 17;
    let step = |&x: &u32| (x != 1).then(|| if x % 2 == 1 { 3 * x + 1 } else { x / 2 });
    Workload {
        name: "divergent",
        glsl: include_str!("../kernels/divergent.comp"),
        shape: Shape::linear(N / 256, 256),
        expected: (1..=N).map(|x| std::iter::successors(Some(x), step).count() as f64 - 1.0).collect(),
        inputs: vec![],
        scalars: vec![],
        tolerance: 0.0,
    }
}
