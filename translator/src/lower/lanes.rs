//! Packed types such as `f16x2`, whose registers hold several *lanes* (5.2.5, "Packed Data Types").

use crate::ir::{Builder, Value};
use crate::ptx;

/// One lane of each source, extended as its type says.
pub fn lane_of(b: &mut Builder, ty: ptx::Type, sources: &[Value], index: u32) -> Vec<Value> {
    if ty.lanes() == 1 {
        return sources.to_vec();
    }
    let bits = ty.lane_bits();
    let position = u64::from(index * bits);
    sources.iter().map(|&source| b.field(source, position, bits, ty.lane().is_signed())).collect()
}

/// A value of this type, from its lanes.
pub fn join_lanes(b: &mut Builder, ty: ptx::Type, lanes: &[Value]) -> Value {
    match lanes {
        [only] => *only,
        _ => b.pack(lanes, ty.lane_bits()),
    }
}

/// Applies a scalar operation to each lane of a packed type, or once to any other.
pub fn by_lane(
    b: &mut Builder,
    ty: ptx::Type,
    sources: &[Value],
    scalar: impl Fn(&mut Builder, &[Value]) -> Value,
) -> Value {
    let mut results = Vec::new();
    for index in 0..ty.lanes() {
        let lane = lane_of(b, ty, sources, index);
        results.push(scalar(b, &lane));
    }
    join_lanes(b, ty, &results)
}
