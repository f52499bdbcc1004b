#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
SCALARS(uint rounds;);
OUTPUT(0, float, result);

void main() {
    uint first = EACH * gl_GlobalInvocationID.x, h[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++) h[e] = first + e;
    for (uint k = 0; k < rounds; k++) {
        [[unroll]] for (uint e = 0; e < EACH; e++) {
            h[e] = (h[e] ^ h[e] >> 16) * 0x7feb352du + k;
            h[e] = (h[e] << 13 | h[e] >> 19) * 0x846ca68bu;
        }
    }
    [[unroll]] for (uint e = 0; e < EACH; e++) result.at[first + e] = h[e] >> 8;
}
