//! Special registers.

/// A dimension of a grid or a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Axis {
    X,
    Y,
    Z,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Special {
    ThreadId(Axis),
    BlockSize(Axis),
    BlockId(Axis),
    GridSize(Axis),
    LaneId,
    WarpId,
    /// The lanes that stand in these relations to this one.
    LaneMask(super::Relations),
    DynamicSharedSize,
    Environment(u32),
}

/// Special registers of the manual that have no translation.
const UNSUPPORTED: &[&str] = &[
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%gridid",
    "%clock",
    "%globaltimer",
    "%pm",
    "%total_smem_size",
    "%aggr_smem_size",
    "%reserved_smem_offset",
    "%current_graph_exec",
    "%is_explicit_cluster",
    "%cluster",
    "%nclusterid",
];

impl Special {
    /// The register with this name, and this component if it is a vector.
    pub(super) fn find(name: &str, axis: Option<Axis>) -> Option<Special> {
        if let Some(axis) = axis {
            return match name {
                "%tid" => Some(Special::ThreadId(axis)),
                "%ntid" => Some(Special::BlockSize(axis)),
                "%ctaid" => Some(Special::BlockId(axis)),
                "%nctaid" => Some(Special::GridSize(axis)),
                _ => None,
            };
        }
        if let Some(number) = name.strip_prefix("%envreg") {
            return number.parse().ok().filter(|&number| number < 32).map(Special::Environment);
        }
        match name {
            "%laneid" => Some(Special::LaneId),
            "%warpid" => Some(Special::WarpId),
            "%dynamic_smem_size" => Some(Special::DynamicSharedSize),
            "%lanemask_eq" | "%lanemask_lt" | "%lanemask_le" | "%lanemask_gt" | "%lanemask_ge" => {
                super::Relations::from_name(&name["%lanemask_".len()..]).map(Special::LaneMask)
            }
            _ => None,
        }
    }

    pub(super) fn is_unsupported(name: &str) -> bool {
        UNSUPPORTED.iter().any(|prefix| name.starts_with(prefix))
    }
}
