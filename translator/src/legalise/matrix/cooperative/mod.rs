//! Products on cooperative matrices.
//!
//! PTX fixes which lane holds which element, and Vulkan hides it, so a fragment and a matrix can meet only in memory.
//! Each product first gathers its operands from fragments, and scatters its result to one. The passes here then avoid
//! most of that, and [`staging`] leads what is left through workgroup memory.

mod elementwise;
mod lane_offsets;
mod operands;
mod pairs;
mod placement;
mod rows;
mod staging;
mod tiles;

use std::collections::BTreeSet;

use super::batches::as_product;
use super::{meet, warpgroup};
use crate::analysis::Cfg;
use crate::ir::{Builder, Function, Op};
use crate::legalise::Demand;
use crate::passes::{Declined, simplify};
use crate::ptx::WARP_SIZE;
use crate::{Capability, Math, Target, threads};
pub use staging::stage_matrices;
use tiles::Tiling;

/// With the first, the lanes that PTX has converged are so in divergent code too. The second aligns workgroup memory.
const NEEDED: [Capability; 2] = [Capability::MaximalReconvergence, Capability::SharedLayout];

/// Uses cooperative matrices for the products that fit, and gives what that needs of the target. The result is right
/// only in the direct form on subgroups.
pub fn cooperate(
    f: &mut Function,
    math: Math,
    demand: &Demand,
    target: &Target,
) -> Result<BTreeSet<Capability>, Declined> {
    let tiling = |product| Tiling::new(product, math, target);
    warpgroup::split_into_tiles(f, |product| tiling(product).is_some());
    let order = Cfg::new(f).order;
    let products = f.code_of(&order).filter_map(|value| as_product(f, value));
    let tilings: Vec<_> = products.filter_map(tiling).collect();
    let has_partial_warp = f.threads().is_some_and(|threads| !threads.is_multiple_of(WARP_SIZE));
    let target_is_able = target.subgroup_size == Some(WARP_SIZE)
        && NEEDED.iter().all(|needed| target.capabilities.contains(needed));
    if tilings.is_empty() || !target_is_able || has_partial_warp {
        return Err(Declined("no product fits the cooperative matrices of the target"));
    }

    pairs::pair_products(f, |product| tiling(product).is_some_and(|tiling| tiling.is_half_empty(product)));
    placement::split_loop_exits(f);
    let divergence = threads::divergence_in_warps(f, WARP_SIZE);
    let gathers = tiles::multiply_tiles(f, tiling);
    let sum_types: Vec<_> = tilings.iter().map(|tiling| tiling.sum).collect();
    operands::avoid_gathers(f, gathers, &sum_types, &divergence);
    simplify::remove_dead_code(f);
    placement::move_out_of_loops(f, &divergence);
    keep_warps_together(f);

    if !staging::fits(f, demand, target) {
        return Err(Declined("workgroup memory has no room for the matrices"));
    }
    Ok(tilings.iter().map(|tiling| tiling.capability).collect())
}

/// Puts a meeting wherever a matrix is used, so that the thread form knows that the whole warp must be there.
fn keep_warps_together(f: &mut Function) {
    for block in Cfg::new(f).order {
        let data = &f.blocks[block];
        let has_operation = data.code.iter().any(|&value| matches!(f.op(value), Op::Cooperative(_)));
        if has_operation || data.exit.uses().any(|used| f.ty(used).as_matrix().is_some()) {
            let mut code = std::mem::take(&mut f.blocks[block].code);
            meet(&mut Builder::new(f, block), &[]);
            f.blocks[block].code.append(&mut code);
        }
    }
}
