//! Special registers.

/// A dimension of a grid or a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Axis {
    X = 0,
    Y = 1,
    Z = 2,
}

impl Axis {
    /// Its place in a size or a position.
    pub fn index(self) -> usize {
        self as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Special {
    ThreadId(Axis),
    BlockSize(Axis),
    BlockId(Axis),
    GridSize(Axis),
    Cluster(super::ClusterRegister),
    LaneId,
    WarpId,
    /// The lanes that stand in these relations to this one.
    LaneMask(super::Relations),
    DynamicSharedSize,
    /// Static and dynamic.
    SharedSize,
    /// A count that every read by the thread advances by [`CLOCK_STEP`], shifted right by this much.
    Clock(u32),
    /// What has no counterpart in Vulkan, and is the same for every launch.
    Fixed(u32),
}

/// Large enough that a loop which waits for time to pass soon ends.
pub const CLOCK_STEP: u64 = 1 << 16;

/// A launch is on a device with one multiprocessor and no counters.
const FIXED: [(&str, u32); 10] = [
    ("%nwarpid", 64),
    ("%smid", 0),
    ("%nsmid", 1),
    ("%gridid", 0),
    ("%current_graph_exec", 0),
    ("%reserved_smem_offset_begin", 0),
    ("%reserved_smem_offset_end", 0),
    ("%reserved_smem_offset_cap", 0),
    ("%reserved_smem_offset_0", 0),
    ("%reserved_smem_offset_1", 0),
];

impl Special {
    /// The register with this name, and this component if it is a vector.
    pub(crate) fn find(name: &str, axis: Option<Axis>) -> Option<Special> {
        if let Some(register) = super::ClusterRegister::find(name, axis) {
            return Some(Special::Cluster(register));
        }
        if let Some(axis) = axis {
            return match name {
                "%tid" => Some(Special::ThreadId(axis)),
                "%ntid" => Some(Special::BlockSize(axis)),
                "%ctaid" => Some(Special::BlockId(axis)),
                "%nctaid" => Some(Special::GridSize(axis)),
                _ => None,
            };
        }
        let numbered = |prefix: &str, count: usize, suffix: &str| {
            let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
            (0..count).find(|number| number.to_string() == digits)
        };
        let counter = numbered("%pm", 8, "").or(numbered("%pm", 8, "_64"));
        Some(match (name, numbered("%envreg", 32, "")) {
            // NVIDIA's OpenCL reads the number of groups here. The others hold offsets, which are zero.
            (_, Some(number @ 6..=8)) => Special::GridSize([Axis::X, Axis::Y, Axis::Z][number - 6]),
            (_, number) if number.or(counter).is_some() => Special::Fixed(0),
            ("%laneid", _) => Special::LaneId,
            ("%warpid", _) => Special::WarpId,
            ("%dynamic_smem_size", _) => Special::DynamicSharedSize,
            ("%total_smem_size" | "%aggr_smem_size", _) => Special::SharedSize,
            ("%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", _) => Special::Clock(0),
            ("%clock_hi" | "%globaltimer_hi", _) => Special::Clock(32),
            ("%lanemask_eq" | "%lanemask_lt" | "%lanemask_le" | "%lanemask_gt" | "%lanemask_ge", _) => {
                Special::LaneMask(super::Relations::from_name(&name["%lanemask_".len()..])?)
            }
            _ => Special::Fixed(FIXED.iter().find(|fixed| fixed.0 == name)?.1),
        })
    }
}
