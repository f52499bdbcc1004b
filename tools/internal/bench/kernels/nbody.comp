#version 460
#include "twin.glsl"

layout(local_size_x = 64 / EACH) in;
SCALARS(uint n; float softening;);
INPUT(0, vec4, bodies);
OUTPUT(1, vec4, result);

shared vec4 tile[64];

void main() {
    uint own = EACH * gl_GlobalInvocationID.x, t = EACH * gl_LocalInvocationID.x;
    vec3 me[EACH], pull[EACH];
    [[unroll]] for (uint e = 0; e < EACH; e++) me[e] = bodies.at[own + e].xyz, pull[e] = vec3(0);
    for (uint start = 0; start < n; start += 64) {
        [[unroll]] for (uint e = 0; e < EACH; e++) tile[t + e] = bodies.at[start + t + e];
        barrier();
        [[dont_unroll]] for (uint first = 0; first < 64; first += 4) {
            [[unroll]] for (uint k = 0; k < 4; k++) {
                vec4 other = tile[first + k];
                [[unroll]] for (uint e = 0; e < EACH; e++) {
                    vec3 d = other.xyz - me[e];
                    float inverse = inversesqrt(fma(d.z, d.z, fma(d.y, d.y, fma(d.x, d.x, softening))));
                    pull[e] = fma(d, vec3(other.w * inverse * inverse * inverse), pull[e]);
                }
            }
        }
        barrier();
    }
    [[unroll]] for (uint e = 0; e < EACH; e++) result.at[own + e] = vec4(pull[e], 0);
}
