#version 460
#include "twin.glsl"

layout(local_size_x = 256) in;
NO_SCALARS;
OUTPUT(0, float, result);

void main() {
    uint steps = 0;
    for (uint x = gl_GlobalInvocationID.x + 1; x != 1; steps++) x = x % 2 == 1 ? 3 * x + 1 : x / 2;
    result.at[gl_GlobalInvocationID.x] = steps;
}
