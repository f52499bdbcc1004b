#version 460
#include "twin.glsl"

layout(local_size_x = EACH == 1 ? 128 : 64) in;
SCALARS(uint n;);
INPUT(0, floats, x);
OUTPUT(1, floats, result);

// A subgroup takes a row.
void main() {
    FOR_OWN_WARPS(row, 4) {
        uint count = n / EACH, first = (gl_WorkGroupID.x * 4 + row) * count + gl_SubgroupInvocationID;
        floats tops = floats(-1e30), sums = floats(0);
        for (uint k = 0; k < count; k += LANES) tops = max(tops, x.at[first + k]);
        float top = subgroup_max(max_of(tops));
        for (uint k = 0; k < count; k += LANES) sums += exp(x.at[first + k] - top);
        float scale = n / subgroup_sum(sum_of(sums));
        for (uint k = 0; k < count; k += LANES) result.at[first + k] = exp(x.at[first + k] - top) * scale;
    }
}
