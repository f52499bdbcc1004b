#version 460
#include "twin.glsl"

layout(local_size_x = 128 / EACH) in;
SCALARS(uint rows;);
INPUT(0, uint, starts);
INPUT(1, uint, columns);
INPUT(2, float, values);
INPUT(3, float, x);
OUTPUT(4, float, result);

// A subgroup takes a row.
void main() {
    FOR_OWN_WARPS(warp, 4) {
        uint row = gl_WorkGroupID.x * 4 + warp;
        if (row < rows) {
            uint end = starts.at[row + 1];
            float sum = 0;
            for (uint k = starts.at[row] + gl_SubgroupInvocationID; k < end; k += LANES) {
                sum = fma(values.at[k], x.at[columns.at[k]], sum);
            }
            sum = subgroupAdd(sum);
            if (subgroupElect()) result.at[row] = sum;
        }
    }
}
