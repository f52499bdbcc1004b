#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
NO_SCALARS;
INPUT(0, floats, x);
OUTPUT(1, floats, result);

shared float totals[64 / EACH];

void main() {
    uint i = gl_WorkGroupID.x * gl_WorkGroupSize.x + gl_SubgroupID * LANES + gl_SubgroupInvocationID;
#if EACH == 4
    vec4 v = x.at[i];
    v.y += v.x, v.z += v.y, v.w += v.z;
#if SHUFFLES
    v += subgroup_scan(v.w) - v.w;
#else
    v += subgroupExclusiveAdd(v.w);
#endif
    float last = v.w;
#else
    float v = subgroup_scan(x.at[i]), last = v;
#endif
    if (gl_SubgroupInvocationID == LANES - 1) totals[gl_SubgroupID] = last;
    barrier();
    float before = 0;
    for (uint k = 0; k < gl_SubgroupID; k++) before += totals[k];
    result.at[i] = v + before;
}
