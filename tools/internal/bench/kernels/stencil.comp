#version 460
#include "twin.glsl"

layout(local_size_x = 32, local_size_y = 8 / EACH) in;
SCALARS(uint n; float rate;);
INPUT(0, float, u);
OUTPUT(1, float, result);

void main() {
    [[unroll]] for (uint e = 0; e < EACH; e++) {
        uvec2 at = uvec2(gl_GlobalInvocationID.x, EACH * gl_GlobalInvocationID.y + e);
        if (all(lessThan(at - 1, uvec2(n - 2)))) {
            uint i = at.y * n + at.x;
            float centre = u.at[i];
            result.at[i] = fma(rate, fma(-4, centre, u.at[i - 1] + u.at[i + 1] + u.at[i - n] + u.at[i + n]), centre);
        }
    }
}
