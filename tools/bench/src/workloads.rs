//! The benchmark's problems: their sizes, their inputs, and their results as the CPU computes them.

use ptxvk_runtime::Shape;

pub struct Workload {
    /// Of the kernel in `kernels.ptx`, and of the shader.
    pub name: &'static str,
    pub glsl: &'static str,
    pub shape: Shape,
    /// The arguments are these, then the output, then the scalars.
    pub inputs: Vec<Vec<f32>>,
    pub scalars: Vec<u32>,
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

pub const ALL: [fn() -> Workload; 5] = [saxpy, matmul, reduction, stencil, nbody];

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
