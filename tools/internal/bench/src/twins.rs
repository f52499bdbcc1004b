//! The variants of a kernel's twin in GLSL, and their SPIR-V. `kernels/twin.glsl` is the shaders' side of this.

use std::fs;
use std::path::Path;
use std::process::Command;

use ptxvk_runtime::translator::{Capability, MatrixProduct, MatrixSums, Target};

use crate::Result;
use crate::workloads::{Feature, Workload};

const INCLUDED: [(&str, &str); 3] = [
    ("twin.glsl", include_str!("../kernels/twin.glsl")),
    ("block_sum.glsl", include_str!("../kernels/block_sum.glsl")),
    ("matrices.glsl", include_str!("../kernels/matrices.glsl")),
];

/// The factors of a twin's cooperative products share this dimension.
const TILE_DEPTH: u8 = 16;

/// Where the buffers' addresses start among the push constants, and how many there is room for.
const ADDRESS_OFFSET: usize = 16;
const ADDRESSES: usize = 5;

/// How a twin finds its buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    /// As storage buffers in set 0.
    Descriptors,
    /// By device addresses among the push constants.
    Addresses,
}

/// What a twin makes of its workload's [`Feature`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Usage {
    Nothing,
    Capability,
    /// Cooperative matrices whose results have so many rows and columns.
    Tile(u8, u8),
}

/// One way to compile a twin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// An invocation does the work of this many threads.
    each: u32,
    /// How it finds its buffers.
    pub addressing: Addressing,
    /// Whether it counts on full subgroups of 32.
    pub has_warps: bool,
    /// Whether a subgroup sums by shuffles.
    shuffles: bool,
    usage: Usage,
}

impl Variant {
    /// Those whose instructions are counted, of which the fewest count. In each, an invocation does a thread's work with
    /// all that the device offers.
    pub fn to_count(workload: &Workload, device: &Target, addressings: &[Addressing]) -> Vec<Variant> {
        let has_warps = has_warps(device);
        let mut usages = usages(workload, Some(device));
        if usages.is_empty() {
            usages.push(Usage::Nothing);
        }
        let mut variants = Vec::new();
        for usage in usages {
            for &addressing in addressings {
                let variant = |&shuffles| Variant { each: 1, addressing, has_warps, shuffles, usage };
                variants.extend(ways_to_sum(workload).iter().map(variant));
            }
        }
        variants
    }

    /// Those that are timed on a device, or with `None` on any. The fastest counts.
    pub fn to_time(workload: &Workload, device: Option<&Target>) -> Vec<Variant> {
        let widths: &[u32] = if workload.glsl.contains("EACH") { &[1, 4] } else { &[1] };
        let mut variants = Vec::new();
        for usage in [Usage::Nothing].into_iter().chain(usages(workload, device)) {
            let has_warps = matches!(usage, Usage::Tile(..));
            let addressing = Addressing::Descriptors;
            for &shuffles in ways_to_sum(workload) {
                variants.extend(widths.iter().map(|&each| Variant {
                    each,
                    addressing,
                    has_warps,
                    shuffles,
                    usage,
                }));
            }
        }
        variants
    }

    /// The addresses are those of the inputs and the output.
    pub fn push_constants(&self, scalars: &[u32], addresses: &[u64]) -> Vec<u8> {
        let mut bytes = bytemuck::cast_slice(scalars).to_vec();
        if self.addressing == Addressing::Addresses {
            bytes.resize(ADDRESS_OFFSET, 0);
            bytes.extend(bytemuck::cast_slice(addresses));
            bytes.resize(ADDRESS_OFFSET + ADDRESSES * size_of::<u64>(), 0);
        }
        bytes
    }

    fn definitions(&self) -> Vec<(&'static str, u32)> {
        let mut definitions = vec![
            ("EACH", self.each),
            ("BY_ADDRESS", (self.addressing == Addressing::Addresses).into()),
            ("WARPS", self.has_warps.into()),
            ("SHUFFLES", self.shuffles.into()),
            ("NATIVE", (self.usage != Usage::Nothing).into()),
        ];
        if let Usage::Tile(rows, columns) = self.usage {
            definitions.extend([("TILE_M", rows.into()), ("TILE_N", columns.into())]);
        }
        definitions
    }

    fn file_name(&self, workload: &Workload) -> String {
        let values = self.definitions().into_iter().map(|(_, value)| format!("-{value}"));
        format!("{}{}.spv", workload.name, String::from_iter(values))
    }

    /// From a folder that [`write_timed`] has filled, or else compiled now by the tools on the path.
    pub fn spirv(&self, workload: &Workload, precompiled: Option<&Path>) -> Result<Vec<u32>> {
        let bytes = match precompiled.map(|folder| folder.join(self.file_name(workload))) {
            Some(file) => {
                fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?
            }
            None => self.compile(workload, &|tool| Command::new(tool))?,
        };
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    /// `command` says how to start glslang and `spirv-opt`.
    pub fn compile(&self, workload: &Workload, command: &dyn Fn(&str) -> Command) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        for (name, text) in [("shader.comp", workload.glsl)].into_iter().chain(INCLUDED) {
            fs::write(folder.path().join(name), text)?;
        }
        let mut glslang = command("glslangValidator");
        glslang.args(["--quiet", "--target-env", "vulkan1.2", "shader.comp", "-o", "plain.spv"]);
        glslang.arg("-P#extension GL_GOOGLE_include_directive : require");
        glslang.args(self.definitions().iter().map(|(name, value)| format!("-D{name}={value}")));
        let mut optimiser = command("spirv-opt");
        optimiser.args(["-O", "--target-env=vulkan1.2", "plain.spv", "-o", "shader.spv"]);

        for (tool, mut command) in [("glslangValidator", glslang), ("spirv-opt", optimiser)] {
            let status = command.current_dir(&folder).status();
            if !status.map_err(|error| format!("cannot run {tool}: {error}"))?.success() {
                return Err(format!("{tool} failed on {}", workload.name).into());
            }
        }
        Ok(fs::read(folder.path().join("shader.spv"))?)
    }
}

/// The values of [`Variant::shuffles`] that make a difference.
fn ways_to_sum(workload: &Workload) -> &'static [bool] {
    let sums = ["subgroup_", "block_sum"].iter().any(|name| workload.glsl.contains(name));
    if sums { &[false, true] } else { &[false] }
}

fn has_warps(device: &Target) -> bool {
    device.subgroup_size == Some(32)
}

/// The ways in which a twin can use its feature on a device, or with `None` on any.
fn usages(workload: &Workload, device: Option<&Target>) -> Vec<Usage> {
    let has = |capability| device.is_none_or(|device| device.capabilities.contains(&capability));
    match workload.feature {
        Some(Feature::Capability(needed)) if has(needed) => vec![Usage::Capability],
        Some(Feature::Matrices) if device.is_none_or(has_warps) => {
            let tile = |product: &MatrixProduct| match (product.sums, product.size) {
                (MatrixSums::Single, [rows, columns, TILE_DEPTH]) if has(product.capability) => {
                    Some(Usage::Tile(rows, columns))
                }
                _ => None,
            };
            Capability::MATRIX_PRODUCTS.iter().filter_map(tile).collect()
        }
        _ => Vec::new(),
    }
}

/// Compiles into the folder each variant that any device would time, for a machine that has no compiler.
pub fn write_timed(workload: &Workload, folder: &Path) -> Result<()> {
    for variant in Variant::to_time(workload, None) {
        let file = folder.join(variant.file_name(workload));
        let bytes = variant.compile(workload, &|tool| Command::new(tool))?;
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&file, bytes))
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    Ok(())
}
