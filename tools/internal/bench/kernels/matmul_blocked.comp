#version 460
#include "twin.glsl"

layout(local_size_x = 256) in;
SCALARS(uint n;);
INPUT(0, vec4, a);
INPUT(1, vec4, b);
OUTPUT(2, vec4, result);

shared vec4 ta[64][4], tb[16][16];

void main() {
    uint t = gl_LocalInvocationID.x, tx = t % 16, ty = t / 16, quads = n / 4;
    vec4 sums[4] = {vec4(0), vec4(0), vec4(0), vec4(0)};
    for (uint start = 0; start < quads; start += 4) {
        ta[t / 4][t % 4] = a.at[(gl_WorkGroupID.y * 64 + t / 4) * quads + start + t % 4];
        tb[ty][tx] = b.at[(4 * start + ty) * quads + gl_WorkGroupID.x * 16 + tx];
        barrier();
        [[dont_unroll]] for (uint k = 0; k < 4; k++) {
            vec4 rows[4] = {tb[4 * k][tx], tb[4 * k + 1][tx], tb[4 * k + 2][tx], tb[4 * k + 3][tx]};
            [[unroll]] for (uint i = 0; i < 4; i++) {
                vec4 left = ta[4 * ty + i][k];
                [[unroll]] for (uint j = 0; j < 4; j++) sums[i] = fma(vec4(left[j]), rows[j], sums[i]);
            }
        }
        barrier();
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        result.at[(gl_WorkGroupID.y * 64 + 4 * ty + i) * quads + gl_WorkGroupID.x * 16 + tx] = sums[i];
    }
}
