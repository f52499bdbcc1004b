#version 460
#include "twin.glsl"

layout(local_size_x = 256 / EACH) in;
NO_SCALARS;
INPUT(0, float, x);
OUTPUT(1, float, result);

shared float keys[512];

void main() {
    uint t = EACH * gl_LocalInvocationID.x, first = gl_WorkGroupID.x * 512;
    [[unroll]] for (uint e = 0; e < EACH; e++) keys[t + e] = x.at[first + t + e], keys[t + e + 256] = x.at[first + t + e + 256];
    [[dont_unroll]] for (uint size = 2; size <= 512; size *= 2) {
        [[dont_unroll]] for (uint stride = size / 2; stride > 0; stride /= 2) {
            barrier();
            [[unroll]] for (uint e = 0; e < EACH; e++) {
                uint low = 2 * (t + e) - ((t + e) & (stride - 1));
                float p = keys[low], q = keys[low + stride];
                if ((p > q) == ((low & size) == 0)) keys[low] = q, keys[low + stride] = p;
            }
        }
    }
    barrier();
    [[unroll]] for (uint e = 0; e < EACH; e++) result.at[first + t + e] = keys[t + e], result.at[first + t + e + 256] = keys[t + e + 256];
}
