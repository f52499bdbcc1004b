//! Clusters of blocks: which sizes a kernel allows, and how a translated kernel's clusters map to workgroups.
//!
//! The PTX manual's sections are "Cluster Dimension Directives" and "Miscellaneous Directives".

use serde::{Deserialize, Serialize};

use crate::limits;

/// Blocks that share a workgroup each start at a multiple of this many threads, so that no warp holds two.
pub const THREAD_ALIGNMENT: u32 = 32;

/// What a kernel's heading says of its clusters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Directives {
    /// `.reqnctapercluster`
    pub required: Option<[u32; 3]>,
    /// `.explicitcluster`: it cannot be launched without clusters.
    pub is_explicit: bool,
    /// `.maxclusterrank`
    pub most_blocks: Option<u32>,
    /// `.blocksareclusters`: a launch's grid counts clusters.
    pub grid_counts_clusters: bool,
}

impl Directives {
    /// The blocks of a cluster in x, y and z, if a launch asks for these or for none. The error says what is wrong.
    pub fn size(&self, asked: Option<[u32; 3]>) -> Result<Option<[u32; 3]>, String> {
        let Some(size) = asked.or(self.required) else { return Ok(None) };
        let most = self.most_blocks.unwrap_or(u32::MAX).min(limits::CLUSTER_BLOCKS);
        match self.required {
            Some(required) if required != size => {
                Err(format!("its cluster is fixed at {required:?}, not {size:?}"))
            }
            _ if !(1..=most).contains(&count(size)) => {
                Err(format!("a cluster may have 1 to {most} blocks, and not {size:?}"))
            }
            _ => Ok(Some(size)),
        }
    }

    /// Checks a launch. Gives its grid in blocks, and its [size of cluster](Directives::size).
    pub fn resolve(
        &self,
        grid: [u32; 3],
        asked: Option<[u32; 3]>,
    ) -> Result<([u32; 3], Option<[u32; 3]>), String> {
        let Some(size) = self.size(asked)? else {
            if self.is_explicit {
                return Err("it has `.explicitcluster`, and the launch gives no size of cluster".to_owned());
            }
            return Ok((grid, None));
        };
        if self.grid_counts_clusters {
            return Ok((std::array::from_fn(|axis| grid[axis].saturating_mul(size[axis])), Some(size)));
        }
        if std::iter::zip(grid, size).any(|(blocks, side)| !blocks.is_multiple_of(side)) {
            return Err(format!("a grid of {grid:?} is not made of whole clusters of {size:?}"));
        }
        Ok((grid, Some(size)))
    }
}

/// The clusters of a translated kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clusters {
    /// What its text says.
    pub directives: Directives,
    /// The only size of cluster that it may be launched with. Without one, it is for launches without clusters.
    pub size: Option<[u32; 3]>,
    /// Whether the blocks of a cluster reach each other's shared memory, or wait for each other. A workgroup then runs
    /// a whole cluster, since Vulkan promises no two workgroups progress together.
    pub blocks_interact: bool,
}

impl Clusters {
    /// The blocks that a workgroup runs, in x, y and z.
    pub fn per_workgroup(&self) -> [u32; 3] {
        self.size.filter(|_| self.blocks_interact).unwrap_or([1; 3])
    }

    /// Their number.
    pub fn workgroup_blocks(&self) -> u32 {
        count(self.per_workgroup())
    }

    /// The threads that a workgroup runs, if a block has this many.
    pub fn workgroup_threads(&self, threads: u32) -> u32 {
        match self.workgroup_blocks() {
            1 => threads,
            blocks => {
                threads.div_ceil(THREAD_ALIGNMENT).saturating_mul(THREAD_ALIGNMENT).saturating_mul(blocks)
            }
        }
    }

    /// Refuses blocks of this many threads, if a cluster of them must fit a workgroup of `most` and does not.
    pub fn check_fit(&self, threads: u32, most: u32) -> Result<(), String> {
        let blocks = self.workgroup_blocks();
        if blocks == 1 || self.workgroup_threads(threads) <= most {
            return Ok(());
        }
        Err(format!(
            "the blocks of its clusters interact, so each cluster must fit one workgroup of {most} threads, and \
             {blocks} blocks of {threads} threads take {}",
            self.workgroup_threads(threads)
        ))
    }

    /// Whether a host that knows nothing of clusters would launch the kernel wrongly.
    pub(crate) fn concern_host(&self) -> bool {
        self.workgroup_blocks() > 1 || self.directives.grid_counts_clusters
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Clusters::default()
    }
}

/// The blocks in a cluster of this size.
pub fn count(size: [u32; 3]) -> u32 {
    size.into_iter().fold(1, u32::saturating_mul)
}
