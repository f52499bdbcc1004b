//! The compilers, and how each driver is made to believe in a chip.

use ptxvk_translator::Target;

pub struct Compiler {
    pub name: &'static str,
    /// Whether a run passes although it cannot be opened: some of Debian's builds lack it.
    pub is_optional: bool,
    pub kind: Kind,
}

pub enum Kind {
    Driver(Driver),
    /// SPIRV-Cross, with which MoltenVK makes Metal source. Apple's compiler for that source cannot be had.
    Metal,
    /// `spirv-val`
    Validator,
}

/// One of Mesa's Vulkan drivers, over a mock of its kernel driver.
pub struct Driver {
    /// As in `libvulkan_NAME.so`.
    pub library: &'static str,
    /// A library to preload.
    pub mock: &'static str,
    /// The environment that tells the mock its chip.
    pub chip: &'static [(&'static str, &'static str)],
    /// The profiles that stand for this device. Kernels are translated for the first.
    pub profiles: &'static [&'static str],
    pub statistics: &'static StatisticNames,
}

/// What a driver calls its statistics, in any release and in any case. A figure is the sum of those that it has.
pub struct StatisticNames {
    pub instructions: &'static [&'static str],
    pub registers: &'static [&'static str],
    pub spills: &'static [&'static str],
}

const INSTRUCTIONS: &[&str] = &["instructions", "instruction count"];
const RADV: &StatisticNames = &StatisticNames {
    instructions: INSTRUCTIONS,
    registers: &["vgprs"],
    spills: &["spilled sgprs", "spilled vgprs"],
};
const NVK: &StatisticNames = &StatisticNames {
    instructions: INSTRUCTIONS,
    registers: &["number of gprs"],
    spills: &["spills to memory"],
};
const ANV: &StatisticNames = &StatisticNames {
    instructions: INSTRUCTIONS,
    registers: &["max live registers"],
    spills: &["spills", "spill count"],
};
/// Turnip counts stores to private memory, of which spills are only some.
const TURNIP: &StatisticNames =
    &StatisticNames { instructions: INSTRUCTIONS, registers: &["registers used"], spills: &["stp count"] };
const HONEYKRISP: &StatisticNames =
    &StatisticNames { instructions: INSTRUCTIONS, registers: &["gprs"], spills: &["spills"] };

pub const ALL: &[Compiler] = &[
    Compiler { name: "spirv-val", is_optional: false, kind: Kind::Validator },
    Compiler { name: "metal", is_optional: false, kind: Kind::Metal },
    Compiler {
        name: "radv",
        is_optional: false,
        kind: Kind::Driver(Driver {
            library: "radeon",
            mock: "libamdgpu_noop_drm_shim.so",
            // RX 7900
            chip: &[("AMDGPU_GPU_ID", "navi31")],
            profiles: &["rdna3", "amd", "portable"],
            statistics: RADV,
        }),
    },
    Compiler {
        name: "radv-gcn",
        is_optional: false,
        kind: Kind::Driver(Driver {
            library: "radeon",
            mock: "libamdgpu_noop_drm_shim.so",
            // RX Vega, which has only subgroups of 64
            chip: &[("AMDGPU_GPU_ID", "vega10")],
            profiles: &["amd", "portable"],
            statistics: RADV,
        }),
    },
    Compiler {
        name: "nvk",
        is_optional: false,
        kind: Kind::Driver(Driver {
            library: "nouveau",
            mock: "libnouveau_noop_drm_shim.so",
            // GA102, of the RTX 30 series
            chip: &[("NOUVEAU_CHIPSET", "172")],
            profiles: &["nvk", "nvidia", "portable"],
            statistics: NVK,
        }),
    },
    Compiler {
        name: "anv",
        is_optional: false,
        kind: Kind::Driver(Driver {
            library: "intel",
            mock: "libi915_mock.so",
            // Arc A770
            chip: &[("PTXVK_INTEL_PCI_ID", "56a0")],
            profiles: &["arc", "intel", "portable"],
            statistics: ANV,
        }),
    },
    Compiler {
        name: "anv-xe",
        is_optional: false,
        kind: Kind::Driver(Driver {
            library: "intel",
            mock: "libi915_mock.so",
            // Iris Xe, of Tiger Lake
            chip: &[("PTXVK_INTEL_PCI_ID", "9a49")],
            profiles: &["intel", "portable"],
            statistics: ANV,
        }),
    },
    Compiler {
        name: "turnip",
        is_optional: true,
        kind: Kind::Driver(Driver {
            library: "freedreno",
            mock: "libfreedreno_noop_drm_shim.so",
            // Adreno 740
            chip: &[("FD_GPU_ID", "740")],
            profiles: &["adreno", "portable"],
            statistics: TURNIP,
        }),
    },
    Compiler {
        name: "honeykrisp",
        is_optional: true,
        kind: Kind::Driver(Driver {
            library: "asahi",
            // It is always an M1.
            mock: "libasahi_noop_drm_shim.so",
            chip: &[],
            profiles: &["apple", "portable"],
            statistics: HONEYKRISP,
        }),
    },
];

impl Compiler {
    /// The profiles that its kernels are translated for.
    pub fn profiles(&self) -> &'static [&'static str] {
        match &self.kind {
            Kind::Driver(driver) => &driver.profiles[..1],
            Kind::Metal => &["apple"],
            Kind::Validator => Target::PROFILES,
        }
    }
}

/// Those with these names, or all if there are none.
pub fn chosen(names: &[String]) -> Result<Vec<&'static Compiler>, String> {
    let known: Vec<_> = ALL.iter().map(|compiler| compiler.name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("there is no compiler `{unknown}`; choose from {}", known.join(", ")));
    }
    let is_chosen = |compiler: &&Compiler| names.is_empty() || names.iter().any(|name| name == compiler.name);
    Ok(ALL.iter().filter(is_chosen).collect())
}
