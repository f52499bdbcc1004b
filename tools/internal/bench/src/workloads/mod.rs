//! The benchmark's kernels, and for each a problem: its size, its inputs, and its results as the CPU computes them.

mod elements;
mod groups;
mod products;

use ptxvk_runtime::Shape;
use ptxvk_runtime::translator::Capability;

/// A kernel and its twin in GLSL.
pub struct Workload {
    /// Of the kernel, and of the twin's file.
    pub name: &'static str,
    /// A module that holds the kernel.
    pub ptx: &'static str,
    /// The twin's source.
    pub glsl: &'static str,
    /// What the twin uses where the device has it.
    pub feature: Option<Feature>,
    /// The kernel's last parameters are this many pointers that it never reads.
    pub unused_pointers: usize,
    /// Makes the inputs, and computes the expected results.
    pub problem: fn(Size) -> Problem,
    /// Present if what is measured is cuBLAS's kernel for the problem, and not the module's.
    pub cublas: Option<Factors>,
}

impl Workload {
    /// Whether it is one of the tensor kernels on floats, whose bits under `exact` no matrix unit gives.
    pub fn is_float_tensor(&self) -> bool {
        self.feature == Some(Feature::Matrices)
    }
}

/// The type of the matrices that cuBLAS multiplies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Factors {
    /// f32
    Singles,
    /// f16
    Halves,
}

/// Something that not every device has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// One that the translator knows by this name.
    Capability(Capability),
    /// Cooperative matrices of f16.
    Matrices,
}

/// How large a problem is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// For timing.
    Full,
    /// For a simulated GPU: a few blocks, whose loops are mostly as long as at full size.
    Small,
}

impl Size {
    fn pick(self, full: usize, small: usize) -> usize {
        if self == Size::Full { full } else { small }
    }
}

/// The kernel's arguments are the inputs, then the output, which starts as zeros, then the scalars.
pub struct Problem {
    /// The launch.
    pub shape: Shape,
    /// The words of each buffer.
    pub inputs: Vec<Vec<u32>>,
    /// Their bits.
    pub scalars: Vec<u32>,
    /// The output, which is of f32.
    pub expected: Vec<f64>,
    /// Relative to a result, or to 1 for a smaller one; it allows for any order of rounding.
    pub tolerance: f64,
}

impl Problem {
    /// Fails at the first result that is beyond the tolerance; `side` names what computed them.
    pub fn check(&self, side: &str, results: &[f32]) -> Result<(), String> {
        for (index, (&got, &expected)) in results.iter().zip(&self.expected).enumerate() {
            let tolerance = self.tolerance;
            if !approx::relative_eq!(f64::from(got), expected, epsilon = tolerance, max_relative = tolerance)
            {
                return Err(format!("{side}: [{index}] is {got}, expected {expected}"));
            }
        }
        Ok(())
    }
}

/// The workload whose problem this function makes. Its files have the function's name, unless its PTX is `in` another.
macro_rules! workload {
    ($family:ident::$name:ident) => {
        workload!($family::$name in $name)
    };
    ($family:ident::$name:ident in $module:ident) => {
        Workload {
            name: stringify!($name),
            ptx: include_str!(concat!("../../kernels/", stringify!($module), ".ptx")),
            glsl: include_str!(concat!("../../kernels/", stringify!($name), ".comp")),
            feature: None,
            unused_pointers: 0,
            problem: $family::$name,
            cublas: None,
        }
    };
}

const FLOAT_16: Option<Feature> = Some(Feature::Capability(Capability::Float16));
const DOT_PRODUCT: Option<Feature> = Some(Feature::Capability(Capability::DotProduct));
const FLOAT_ATOMICS: Option<Feature> = Some(Feature::Capability(Capability::GlobalFloatAdd32));
const MATRICES: Option<Feature> = Some(Feature::Matrices);

/// The simplest of all.
pub const SAXPY: Workload = workload!(elements::saxpy in kernels);

/// In the order of the reports.
pub const ALL: &[Workload] = &[
    SAXPY,
    workload!(elements::stencil in kernels),
    workload!(elements::hash in kernels),
    workload!(elements::divergent in kernels),
    workload!(elements::options),
    workload!(elements::ftz_chain),
    Workload { feature: FLOAT_16, ..workload!(elements::half_pairs) },
    Workload { feature: FLOAT_ATOMICS, ..workload!(elements::deposit) },
    workload!(groups::reduction in kernels),
    workload!(groups::scan in kernels),
    workload!(groups::histogram in kernels),
    workload!(groups::sort in kernels),
    workload!(groups::softmax in kernels),
    workload!(groups::layer_norm in kernels),
    // Triton adds two pointers to scratch memory.
    Workload { unused_pointers: 2, ..workload!(groups::triton_norm) },
    workload!(groups::random_bits),
    workload!(groups::nbody in kernels),
    workload!(products::matmul in kernels),
    workload!(products::matmul_blocked in kernels),
    workload!(products::sparse),
    Workload { feature: DOT_PRODUCT, ..workload!(products::quantised) },
    workload!(products::attention),
    Workload { feature: MATRICES, ..workload!(products::mma in kernels) },
    Workload { feature: MATRICES, ..workload!(products::tensor_tiles) },
    Workload { feature: MATRICES, ..workload!(products::wmma) },
];

/// cuBLAS beside the best twins of products. They are measured only when they are named, and count in no mean of the others.
pub const CUBLAS: &[Workload] = &[
    Workload {
        name: "cublas_sgemm",
        problem: products::cublas_sgemm,
        cublas: Some(Factors::Singles),
        ..workload!(products::matmul_blocked in kernels)
    },
    Workload {
        name: "cublas_f16_tiles",
        feature: MATRICES,
        problem: products::cublas_f16_tiles,
        cublas: Some(Factors::Halves),
        ..workload!(products::tensor_tiles)
    },
    Workload {
        name: "cublas_f16_wmma",
        feature: MATRICES,
        problem: products::cublas_f16_wmma,
        cublas: Some(Factors::Halves),
        ..workload!(products::wmma)
    },
];

/// Words whose high bits are random, and the same on every run.
fn random_words(seed: u32) -> impl Iterator<Item = u32> {
    let next = |state: &u32| Some(state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453));
    std::iter::successors(Some(seed), next).skip(1)
}

/// Numbers in [0, 1).
fn noise(count: usize, seed: u32) -> Vec<f32> {
    random_words(seed).take(count).map(|word| (word >> 8) as f32 / (1 << 24) as f32).collect()
}

/// Numbers in [low, high).
fn noise_between(low: f32, high: f32, count: usize, seed: u32) -> Vec<f32> {
    noise(count, seed).into_iter().map(|x| low + (high - low) * x).collect()
}

/// The same, rounded to f16.
fn halves_between(low: f32, high: f32, count: usize, seed: u32) -> Vec<half::f16> {
    noise_between(low, high, count, seed).into_iter().map(half::f16::from_f32).collect()
}

fn words<T: bytemuck::Pod>(numbers: &[T]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(numbers)
}

fn words_of_halves(halves: &[half::f16]) -> Vec<u32> {
    words(&Vec::from_iter(halves.iter().map(|half| half.to_bits())))
}
