#version 460
#include "twin.glsl"

#if WARPS
#extension GL_EXT_maximal_reconvergence : require
#define RECONVERGES [[maximally_reconverges]]
#else
#define RECONVERGES
#endif

layout(local_size_x = 128 / EACH) in;
SCALARS(uint rows;);
INPUT(0, uint, starts);
INPUT(1, uint, columns);
INPUT(2, float, values);
INPUT(3, float, x);
OUTPUT(4, float, result);

// A subgroup takes a row.
void main() RECONVERGES {
    FOR_OWN_WARPS(warp, 4) {
        uint row = gl_WorkGroupID.x * 4 + warp;
        if (row < rows) {
            uint end = starts.at[row + 1];
            float sum = 0;
            for (uint k = starts.at[row] + gl_SubgroupInvocationID; k < end; k += LANES) {
                sum = fma(values.at[k], x.at[columns.at[k]], sum);
            }
            sum = subgroup_sum(sum);
            if (gl_SubgroupInvocationID == 0) result.at[row] = sum;
        }
    }
}
