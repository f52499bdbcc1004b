//! Clusters: their instructions and their special registers.

use crate::{Axis, Space};

/// In a cluster, a shared address has the rank of its block from this bit up, as on NVIDIA's devices.
pub const RANK_SHIFT: u32 = 24;

#[derive(Clone, Copy)]
pub enum ClusterOp {
    /// `barrier.cluster.arrive`
    Arrive { releases: bool },
    /// `barrier.cluster.wait`
    Wait,
    /// `mapa`, of an address in [`Space::Cluster`] or of a generic one. The second source is a rank.
    Map(Option<Space>),
    /// `getctarank`, likewise.
    RankOf(Option<Space>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClusterRegister {
    /// `%clusterid`
    Id(Axis),
    /// `%nclusterid`
    Count(Axis),
    /// `%cluster_ctaid`
    BlockId(Axis),
    /// `%cluster_nctaid`
    Size(Axis),
    /// `%cluster_ctarank`, which counts with x fastest.
    Rank,
    /// `%cluster_nctarank`
    Blocks,
    /// `%is_explicit_cluster`
    IsExplicit,
}

impl ClusterRegister {
    pub(crate) fn find(name: &str, axis: Option<Axis>) -> Option<ClusterRegister> {
        Some(match (name, axis) {
            ("%clusterid", Some(axis)) => ClusterRegister::Id(axis),
            ("%nclusterid", Some(axis)) => ClusterRegister::Count(axis),
            ("%cluster_ctaid", Some(axis)) => ClusterRegister::BlockId(axis),
            ("%cluster_nctaid", Some(axis)) => ClusterRegister::Size(axis),
            ("%cluster_ctarank", None) => ClusterRegister::Rank,
            ("%cluster_nctarank", None) => ClusterRegister::Blocks,
            ("%is_explicit_cluster", None) => ClusterRegister::IsExplicit,
            _ => return None,
        })
    }
}
