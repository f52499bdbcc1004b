#version 460
#include "twin.glsl"

#if NATIVE
#extension GL_EXT_integer_dot_product : require
#define dot_bytes dotPacked4x8EXT
#else
int dot_bytes(int a, int b) {
    int sum = 0;
    [[unroll]] for (int bit = 0; bit < 32; bit += 8) sum += bitfieldExtract(a, bit, 8) * bitfieldExtract(b, bit, 8);
    return sum;
}
#endif

layout(local_size_x = 128 / EACH) in;
SCALARS(uint groups;);
INPUT(0, ivec4, weights);
INPUT(1, uint, scales);
INPUT(2, ivec4, x);
OUTPUT(3, float, result);

// A subgroup takes a row.
void main() {
    FOR_OWN_WARPS(warp, 4) {
        uint row = gl_WorkGroupID.x * 4 + warp;
        float sum = 0;
        for (uint group = gl_SubgroupInvocationID; group < groups; group += LANES) {
            ivec4 words = weights.at[row * groups + group], low = x.at[2 * group], high = x.at[2 * group + 1];
            int product = 0, total = 0;
            [[unroll]] for (uint k = 0; k < 4; k++) {
                product += dot_bytes(words[k] & 0x0f0f0f0f, low[k]);
                product += dot_bytes(words[k] >> 4 & 0x0f0f0f0f, high[k]);
                total += dot_bytes(0x01010101, low[k]);
                total += dot_bytes(0x01010101, high[k]);
            }
            vec2 scale = unpackHalf2x16(scales.at[row * groups + group]);
            sum = fma(scale.y, float(total), fma(scale.x, float(product), sum));
        }
        sum = subgroup_sum(sum);
        if (gl_SubgroupInvocationID == 0) result.at[row] = sum;
    }
}
