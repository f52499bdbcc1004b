#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint n;);
INPUT(0, floats, x);
OUTPUT(1, float, result);

shared float partial[64 / EACH];

// n is a multiple of 4.
void main() {
    floats sums = floats(0);
    [[unroll]] for (uint k = 0; k < 4; k++) {
        uint i = (gl_WorkGroupID.x * 4 + k) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
        if (EACH * i < n) sums += x.at[i];
    }
    float sum = subgroup_sum(sum_of(sums));
    if (gl_SubgroupInvocationID == 0) partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_SubgroupID == 0 && gl_SubgroupInvocationID == 0) {
        for (uint k = 1; k < SUBGROUPS; k++) sum += partial[k];
        result.at[gl_WorkGroupID.x] = sum;
    }
}
