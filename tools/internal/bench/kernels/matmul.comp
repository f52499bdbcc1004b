#version 460
#include "twin.glsl"

layout(local_size_x = 16, local_size_y = 16 / EACH) in;
SCALARS(uint n;);
INPUT(0, float, a);
INPUT(1, float, b);
OUTPUT(2, float, result);

shared float ta[16][16], tb[16][16];

void main() {
    uint tx = gl_LocalInvocationID.x, ty = EACH * gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = EACH * gl_GlobalInvocationID.y;
    float sums[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++) sums[e] = 0;
    for (uint start = 0; start < n; start += 16) {
        [[unroll]] for (uint e = 0; e < EACH; e++) {
            ta[ty + e][tx] = a.at[(row + e) * n + start + tx];
            tb[ty + e][tx] = b.at[(start + ty + e) * n + column];
        }
        barrier();
        [[unroll]] for (uint k = 0; k < 16; k++) {
            float factor = tb[k][tx];
            [[unroll]] for (uint e = 0; e < EACH; e++) sums[e] = fma(ta[ty + e][k], factor, sums[e]);
        }
        barrier();
    }
    [[unroll]] for (uint e = 0; e < EACH; e++) result.at[(row + e) * n + column] = sums[e];
}
