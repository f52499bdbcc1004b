#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
NO_SCALARS;
INPUT(0, vec4, x);
INPUT(1, vec4, weights);
OUTPUT(2, vec4, result);

#include "block_sum.glsl"

void main() {
    uint first = EACH * gl_GlobalInvocationID.x, t = EACH * gl_LocalInvocationID.x;
    vec4 v[EACH], sums = vec4(0);
    [[unroll]] for (uint e = 0; e < EACH; e++) v[e] = x.at[first + e], sums += v[e];
    float mean = block_sum(sums.x + sums.y + sums.z + sums.w, 0) / 1024, squares = 0;
    [[unroll]] for (uint e = 0; e < EACH; e++) v[e] -= mean, squares += dot(v[e], v[e]);
    float scale = inversesqrt(block_sum(squares, 1) / 1024 + 1e-5);
    [[unroll]] for (uint e = 0; e < EACH; e++) result.at[first + e] = v[e] * scale * weights.at[t + e];
}
