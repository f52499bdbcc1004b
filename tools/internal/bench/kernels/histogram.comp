#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint n;);
INPUT(0, float, x);
OUTPUT(1, float, result);

shared uint bins[256];

void main() {
    uint t = EACH * gl_LocalInvocationID.x;
    [[unroll]] for (uint e = 0; e < EACH; e++) bins[t + e] = 0;
    barrier();
    for (uint start = 0; start < n; start += 256) {
        [[unroll]] for (uint e = 0; e < EACH; e++) atomicAdd(bins[uint(256 * x.at[gl_WorkGroupID.x * n + start + t + e])], 1);
    }
    barrier();
    [[unroll]] for (uint e = 0; e < EACH; e++) result.at[EACH * gl_GlobalInvocationID.x + e] = bins[t + e];
}
